//! The combiner: removes dead instructions, and merges live ones with their operands' producers.
//!
//! It walks backwards, so by the time it reaches an instruction, every user has been combined or
//! removed, and the use counts say exactly whether anything still wants the result. Nothing is
//! noted on a producer ahead of time on behalf of a consumer that might die.

mod fields;
mod float;
mod integer;
mod packed;
mod shared;

use super::counters::Counters;
use super::ir::FloatRules;
use super::mir::{Instr, Opcode, Operand, Program, Pseudo, Source};
use crate::isa::{Fields, Op};

/// A block, and an instruction in it.
#[derive(Clone, Copy, Default)]
struct At(u32, u32);

struct Combiner<'a> {
    program: &'a mut Program,
    floats: FloatRules,
    uses: Vec<u32>,
    producers: Vec<At>,
    widens_halves: bool,
}

/// Removes dead code in any case, and combines if asked to. Gives the uses of the temporaries.
pub fn run(
    program: &mut Program,
    floats: FloatRules,
    combines: bool,
    counters: &mut Counters,
) -> Vec<u32> {
    let uses = remove_dead_code(program);
    if !combines {
        return uses;
    }
    let mut producers = vec![At::default(); uses.len()];
    let mut widens_halves = false;
    for (block, instrs) in program.blocks.iter().map(|block| &block.instrs).enumerate() {
        for (index, instr) in instrs.iter().enumerate() {
            widens_halves |= instr.machine_op() == Some(Op::v_cvt_f32_f16);
            instr
                .defs
                .iter()
                .for_each(|def| producers[def.temp.index()] = At(block as u32, index as u32));
        }
    }
    let mut combiner = Combiner { program, floats, uses, producers, widens_halves };
    for block in (0..combiner.program.blocks.len()).rev() {
        for index in (0..combiner.program.blocks[block].instrs.len()).rev() {
            combiner.visit(At(block as u32, index as u32), counters);
        }
        combiner.program.blocks[block].instrs.retain(|instr| !is_removed(instr));
    }
    let mut uses = combiner.uses;
    if packed::run(program) {
        uses = remove_dead_code(program);
    }
    shared::run(program);
    uses
}

/// Gives the number of uses of each temporary.
pub fn remove_dead_code(program: &mut Program) -> Vec<u32> {
    let mut uses = vec![0; program.classes.len()];
    let count = |uses: &mut [u32], instr: &Instr| {
        instr.operands.iter().filter_map(Operand::temp).for_each(|temp| uses[temp.index()] += 1);
    };
    // A loop's phis read what comes after them. The IR has no dead ones.
    let headers: Vec<bool> =
        (0..program.blocks.len()).map(|block| program.latch_of(block).is_some()).collect();
    for (block, _) in program.blocks.iter().zip(&headers).filter(|&(_, &is_header)| is_header) {
        block.instrs[..block.phi_count()].iter().for_each(|phi| count(&mut uses, phi));
    }
    for (block, &is_header) in program.blocks.iter_mut().zip(&headers).rev() {
        let counted = if is_header { block.phi_count() } else { 0 };
        for instr in block.instrs[counted..].iter_mut().rev() {
            if is_dead(instr, &uses) {
                remove(instr);
            } else {
                count(&mut uses, instr);
            }
        }
        block.instrs.retain(|instr| !is_removed(instr));
    }
    uses
}

fn is_dead(instr: &Instr, uses: &[u32]) -> bool {
    !instr.has_side_effect() && instr.defs.iter().all(|def| uses[def.temp.index()] == 0)
}

/// Leaves a copy of nothing, so that the block's other instructions keep their positions.
fn remove(instr: &mut Instr) -> Instr {
    std::mem::replace(instr, Instr::pseudo(Pseudo::Copy, &[], &[]))
}

fn is_removed(instr: &Instr) -> bool {
    instr.defs.is_empty() && matches!(instr.opcode, Opcode::Pseudo(Pseudo::Copy))
}

impl std::ops::Index<At> for Combiner<'_> {
    type Output = Instr;

    fn index(&self, at: At) -> &Instr {
        &self.program.blocks[at.0 as usize].instrs[at.1 as usize]
    }
}

impl std::ops::IndexMut<At> for Combiner<'_> {
    fn index_mut(&mut self, at: At) -> &mut Instr {
        &mut self.program.blocks[at.0 as usize].instrs[at.1 as usize]
    }
}

impl Combiner<'_> {
    fn visit(&mut self, at: At, counters: &mut Counters) {
        if is_dead(&self[at], &self.uses) && !self[at].is_phi() {
            counters.dead_multiplies += u32::from(self.as_output_modifier(at).is_some());
            return self.discard(at);
        }
        let Some(op) = self[at].machine_op().filter(|op| op.is_valu() || op.is_salu()) else {
            return;
        };
        if matches!(self[at].fields, Fields::Dpp(_) | Fields::Interp { .. } | Fields::Immediate(_))
            || self.fold_output_modifier(at)
        {
            return;
        }
        let combined = match op {
            Op::v_add_f32 | Op::v_add_f16 | Op::v_add_f64 => self.fused_multiply_add(at, op),
            Op::v_cvt_f16_f32 => self.narrowed(at),
            // Much of any shader, and the second half of no pair.
            Op::v_mul_f32 | Op::v_fma_f32 => None,
            _ => self.three_operands(at, op).or_else(|| self.special_form(at, op)),
        };
        if let Some(combined) = combined {
            self.replace(at, combined);
        }
        if self.widens_halves {
            self.mix_precisions(at);
        }
        self.fold_fields(at);
        self.prefer_short_select(at);
    }

    fn count(&mut self, at: At, change: i32) {
        let instr = &self.program.blocks[at.0 as usize].instrs[at.1 as usize];
        for temp in instr.operands.iter().filter_map(Operand::temp) {
            self.uses[temp.index()] = self.uses[temp.index()].wrapping_add_signed(change);
        }
    }

    fn discard(&mut self, at: At) {
        self.count(at, -1);
        remove(&mut self[at]);
    }

    fn replace(&mut self, at: At, instr: Instr) {
        self.count(at, -1);
        self[at] = instr;
        self.count(at, 1);
    }

    fn uses_of(&self, operand: &Operand) -> u32 {
        operand.temp().map_or(0, |temp| self.uses[temp.index()])
    }

    /// The ALU instruction behind a source, if its work could be done at the consumer instead: its
    /// other results are unused, it does not depend on `exec`, and it would not move into a loop.
    fn producer(&self, consumer: At, source: usize) -> Option<(At, Op)> {
        let temp = self[consumer].operands.get(source)?.temp()?;
        let at = self.producers[temp.index()];
        let (instr, depth) = (&self[at], |at: At| self.program.blocks[at.0 as usize].loop_depth);
        let op = instr
            .machine_op()
            .filter(|_| matches!(instr.fields, Fields::None | Fields::Vop3(_)))?;
        let is_movable = instr.defs[0].temp == temp
            && instr.defs[1..].iter().all(|def| self.uses[def.temp.index()] == 0)
            && !instr.operands.iter().any(|operand| matches!(operand.source, Source::Reg(_)))
            && depth(at) == depth(consumer);
        is_movable.then_some((at, op))
    }

    /// As [`Self::producer`], if nothing else uses it.
    fn sole_producer(&self, consumer: At, source: usize) -> Option<(At, Op)> {
        let operand = self[consumer].operands.get(source)?;
        if self.uses_of(operand) == 1 { self.producer(consumer, source) } else { None }
    }

    /// The consumer with another opcode and operands, if that needs no copy.
    fn rebuilt(&self, consumer: At, op: Op, operands: &[Operand], fields: Fields) -> Option<Instr> {
        let instr = self.rebuilt_anyhow(consumer, op, operands, fields);
        self.program.misfits(&instr).is_empty().then_some(instr)
    }

    fn rebuilt_anyhow(&self, consumer: At, op: Op, operands: &[Operand], fields: Fields) -> Instr {
        let old = &self[consumer];
        Instr { fields, exact: old.exact, ..Instr::new(Opcode::Machine(op), &old.defs, operands) }
    }

    /// Only the second source of the 4-byte `v_cndmask_b32` has to be a VGPR.
    fn prefer_short_select(&mut self, at: At) {
        let instr = &self[at];
        let is_vgpr = |source: usize| self.program.is_vgpr(&instr.operands[source]);
        if instr.machine_op() == Some(Op::v_cndmask_b32)
            && instr.fields == Fields::Vop3(Default::default())
            && is_vgpr(0)
            && !is_vgpr(1)
            && let Some((compare, op)) = self.sole_producer(at, 2)
            && let Some(inverse) = op.inverse().filter(|_| op.is_vector_compare())
        {
            self[compare].opcode = Opcode::Machine(inverse);
            self[at].operands.swap(0, 1);
        }
    }
}
