//! Two accesses to shared memory through one address register, as one instruction.

use smallvec::SmallVec;

use crate::backend::legalize::with_insertions;
use crate::backend::mir::{Class, Def, Instr, Opcode, Operand, Order, Program, Pseudo};
use crate::isa::Op::{self, *};
use crate::isa::{Fields, Modifiers};

/// How far apart the two may be. The later load's result is live that much longer.
const REACH: usize = 64;
/// Offsets that are too long for a pair lose a multiple of this, which an addition makes up for.
const WINDOW: u16 = 512;

/// The bytes of an element, and the forms for two: near each other, and in steps of 64 elements.
fn paired_forms(instr: &Instr) -> Option<(u16, [Op; 2])> {
    Some(match instr.machine_op().filter(|_| !instr.masked)? {
        ds_read_b32 if instr.order != Order::Write => (4, [ds_read2_b32, ds_read2st64_b32]),
        ds_read_b64 if instr.order != Order::Write => (8, [ds_read2_b64, ds_read2st64_b64]),
        ds_write_b32 => (4, [ds_write2_b32, ds_write2st64_b32]),
        ds_write_b64 => (8, [ds_write2_b64, ds_write2st64_b64]),
        _ => return None,
    })
}

struct Form {
    op: Op,
    fields: Fields,
    /// To be added to the address.
    base: u16,
}

fn paired(first: &Instr, second: &Instr) -> Option<Form> {
    let (bytes, ops) = paired_forms(second)?;
    let (Fields::Lds { offset0: a, .. }, Fields::Lds { offset0: b, .. }) =
        (first.fields, second.fields)
    else {
        return None;
    };
    if first.opcode != second.opcode || first.operands[0] != second.operands[0] || a == b {
        return None;
    }
    let forms =
        [(0, bytes, ops[0]), (0, 64 * bytes, ops[1]), (a.min(b) / WINDOW * WINDOW, bytes, ops[0])];
    forms.into_iter().find_map(|(base, step, op)| {
        let steps =
            |offset: u16| u8::try_from(offset / step).ok().filter(|_| offset.is_multiple_of(step));
        let fields = Fields::Lds { offset0: steps(a - base)?.into(), offset1: steps(b - base)? };
        Some(Form { op, fields, base })
    })
}

struct Pairing<'a> {
    program: &'a mut Program,
    instrs: Vec<Instr>,
    /// Each goes before the instruction at its index.
    added: Vec<(usize, Instr)>,
    any_paired: bool,
}

pub fn run(program: &mut Program) {
    for block in 0..program.blocks.len() {
        let instrs = std::mem::take(&mut program.blocks[block].instrs);
        let mut pairing = Pairing { program, instrs, added: Vec::new(), any_paired: false };
        pairing.search();
        let Pairing { mut instrs, mut added, any_paired, .. } = pairing;
        if any_paired {
            added.sort_by_key(|(at, instr)| (*at, instr.machine_op().is_some()));
            instrs = with_insertions(instrs, added);
            instrs.retain(|instr| !super::is_removed(instr));
        }
        program.blocks[block].instrs = instrs;
    }
}

impl Pairing<'_> {
    /// A load joins an earlier one; a store waits for the next. Neither passes any other write.
    fn search(&mut self) {
        let mut waiting = SmallVec::<[usize; 16]>::new();
        for at in 0..self.instrs.len() {
            let (instrs, instr) = (&self.instrs, &self.instrs[at]);
            if instr.order == Order::Free {
                continue;
            }
            waiting.retain(|&mut earlier| at - earlier <= REACH);
            let partner = |(place, &earlier): (usize, &usize)| {
                Some((place, paired(&instrs[earlier], instr)?))
            };
            let found = waiting.iter().enumerate().find_map(partner);
            let found = found.map(|(place, form)| (waiting.remove(place), form));
            waiting.retain(|&mut earlier| [instr.order, instrs[earlier].order] == [Order::Read; 2]);
            match found {
                Some((earlier, form)) => self.join(earlier, at, form),
                None => waiting.extend(paired_forms(instr).map(|_| at)),
            }
        }
    }

    fn join(&mut self, earlier: usize, later: usize, Form { op, fields, base }: Form) {
        let is_store = self.instrs[later].defs.is_empty();
        let (kept, dropped) = if is_store { (later, earlier) } else { (earlier, later) };
        let other = super::remove(&mut self.instrs[dropped]);
        let address = self.rebased(other.operands[0], base, kept);
        let instr = &mut self.instrs[kept];
        (instr.opcode, instr.fields, instr.operands[0]) = (Opcode::Machine(op), fields, address);
        self.any_paired = true;
        if is_store {
            return instr.operands.insert(1, other.operands[1]);
        }
        let class = Class::vgprs(op.result_dwords().into());
        let both = self.program.new_temp(class);
        let defs = [std::mem::replace(&mut instr.defs[0], Def::new(both)), other.defs[0]];
        self.added
            .push((kept + 1, Instr::pseudo(Pseudo::Split, &defs, &[Operand::of(both, class)])));
    }

    fn rebased(&mut self, address: Operand, base: u16, user: usize) -> Operand {
        let terms = [address, Operand::constant(base.into())];
        let class = Class::vgprs(1);
        let serves = |(at, sum): &&(usize, Instr)| {
            (*at..at + 2 * REACH).contains(&user) && sum.operands[..] == terms
        };
        match (address.as_constant(), self.added.iter().rev().take(REACH).find(serves)) {
            _ if base == 0 => address,
            (Some(bytes), _) => Operand::constant(bytes.wrapping_add(base.into())),
            (None, Some((_, sum))) => Operand::of(sum.defs[0].temp, class),
            (None, None) => {
                let temp = self.program.new_temp(class);
                let sum = Instr::new(Opcode::Machine(v_add_nc_u32), &[Def::new(temp)], &terms);
                self.added
                    .push((user, Instr { fields: Fields::Vop3(Modifiers::default()), ..sum }));
                Operand::of(temp, class)
            }
        }
    }
}
