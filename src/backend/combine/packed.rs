//! Two 16-bit operations of one kind as one packed instruction.
//!
//! The IR is scalar, so the components of a vector are neighbouring instructions. A pair is made
//! where its sources are already the halves of dwords, or nearly so. Its result is split again at
//! once, and the split dies if only other pairs use it.

use smallvec::SmallVec;

use crate::backend::legalize::with_insertions;
use crate::backend::mir::{Class, Def, Instr, Opcode, Operand, Program, Pseudo, Source, Temp};
use crate::isa::Op::{self, *};
use crate::isa::{Fields, Modifiers, OutputModifier};

/// How many instructions may wait for a partner.
const WAITING: usize = 8;
const DWORD: Class = Class::vgprs(1);

fn packed_form(instr: &Instr) -> Option<Op> {
    let Fields::Vop3(Modifiers { abs: 0, omod: OutputModifier::None, .. }) = instr.fields else {
        return None;
    };
    Some(match instr.machine_op()? {
        v_add_f16 => v_pk_add_f16,
        v_mul_f16 => v_pk_mul_f16,
        v_fma_f16 => v_pk_fma_f16,
        v_min_f16 => v_pk_min_f16,
        v_max_f16 => v_pk_max_f16,
        v_add_nc_u16 => v_pk_add_u16,
        v_sub_nc_u16 => v_pk_sub_u16,
        v_mul_lo_u16 => v_pk_mul_lo_u16,
        v_mad_u16 => v_pk_mad_u16,
        v_min_i16 => v_pk_min_i16,
        v_max_i16 => v_pk_max_i16,
        v_min_u16 => v_pk_min_u16,
        v_max_u16 => v_pk_max_u16,
        v_lshlrev_b16 => v_pk_lshlrev_b16,
        v_lshrrev_b16 => v_pk_lshrrev_b16,
        v_ashrrev_i16 => v_pk_ashrrev_i16,
        _ => return None,
    })
}

/// What is known of a 16-bit temporary.
#[derive(Clone, Copy, Default)]
enum Half {
    #[default]
    Alone,
    /// The result of a phi of this block, which could become half of a wider phi.
    Phi(usize),
    /// The low (0) or the high (1) half of a dword.
    Of(Operand, u8),
}

/// How a packed instruction gets one source for its two lanes.
enum Pair {
    /// From these halves of an operand.
    Ready(Operand, [u8; 2]),
    /// From two phis of this block, once they are one.
    Phis(usize),
    /// From a copy of both.
    Apart,
}

struct MergedPhi {
    block: usize,
    halves: [Operand; 2],
    dword: Temp,
}

struct Packer<'a> {
    program: &'a mut Program,
    halves: Vec<Half>,
    merged: Vec<MergedPhi>,
    /// The halves that were joined in this block, and are alone again outside it.
    collected: Vec<Temp>,
}

/// Gives whether anything was packed, which leaves dead code.
pub fn run(program: &mut Program) -> bool {
    let temps = program.classes.len();
    if !program.classes.contains(&Class::HALF) {
        return false;
    }
    let halves = vec![Half::Alone; temps];
    let mut packer = Packer { program, halves, merged: Vec::new(), collected: Vec::new() };
    (0..packer.program.blocks.len()).for_each(|block| packer.block(block));
    while let Some(merged) = packer.merged.pop() {
        packer.rewrite_phis(merged);
    }
    packer.bypass_collects() || packer.program.classes.len() > temps
}

fn half_of(def: &Def) -> Operand {
    Operand::of(def.temp, Class::HALF)
}

fn split(dword: Temp, halves: [Operand; 2]) -> Instr {
    let defs = halves.map(|half| Def::new(half.temp().expect("a result")));
    Instr::pseudo(Pseudo::Split, &defs, &[Operand::of(dword, DWORD)])
}

impl Packer<'_> {
    fn half(&self, operand: Operand) -> Half {
        let known = operand.temp().and_then(|temp| self.halves.get(temp.index()));
        known.copied().unwrap_or_default()
    }

    fn note_halves(&mut self, dword: Operand, halves: [Operand; 2]) {
        for (position, temp) in (0..).zip(halves).filter_map(|(at, half)| Some((at, half.temp()?)))
        {
            self.halves[temp.index()] = Half::Of(dword, position);
        }
    }

    fn pair(&self, [low, high]: [Operand; 2]) -> Pair {
        match (self.half(low), self.half(high), low.as_constant().zip(high.as_constant())) {
            (.., Some((low, high))) if low as u16 == high as u16 => {
                Pair::Ready(Operand::constant(low & 0xffff), [0, 0])
            }
            (.., Some((low, high))) => {
                Pair::Ready(Operand::constant(low & 0xffff | high << 16), [0, 1])
            }
            (Half::Of(dword, first), Half::Of(other, second), _) if dword == other => {
                Pair::Ready(dword, [first, second])
            }
            _ if low == high => Pair::Ready(low, [0, 0]),
            (Half::Phi(block), Half::Phi(other), _) if block == other => Pair::Phis(block),
            _ => Pair::Apart,
        }
    }

    fn merge_phis(&mut self, block: usize, halves: [Operand; 2]) -> Operand {
        let dword = self.program.new_temp(DWORD);
        self.note_halves(Operand::of(dword, DWORD), halves);
        self.merged.push(MergedPhi { block, halves, dword });
        Operand::of(dword, DWORD)
    }

    fn collect(&mut self, halves: [Operand; 2], out: &mut Vec<Instr>) -> Operand {
        let dword = self.program.new_temp(DWORD);
        let halves = halves.map(|half| match half.source {
            Source::Temp(_) if half.halves > 1 => {
                let def = Def::new(self.program.new_temp(Class::HALF));
                out.push(Instr::pseudo(Pseudo::Copy, &[def], &[half]));
                half_of(&def)
            }
            _ => Operand { halves: 1, ..half },
        });
        out.push(Instr::pseudo(Pseudo::Collect, &[Def::new(dword)], &halves));
        Operand::of(dword, DWORD)
    }

    fn block(&mut self, block: usize) {
        let old = std::mem::take(&mut self.program.blocks[block].instrs);
        self.phis(block, &old);
        let mut out = Vec::with_capacity(old.len());
        let mut waiting = SmallVec::<[usize; WAITING + 1]>::new();
        for instr in old {
            waiting.retain(|&mut at| {
                let result: &Instr = &out[at];
                instr.operands.iter().all(|operand| operand.temp() != Some(result.defs[0].temp))
            });
            self.note_parts(&instr);
            if let Some(op) = packed_form(&instr) {
                let cost = |place: usize| Some((self.cost(&out[waiting[place]], &instr)?, place));
                if let Some((_, place)) = (0..waiting.len()).filter_map(cost).min() {
                    let first = super::remove(&mut out[waiting.remove(place)]);
                    self.pack(op, [&first, &instr], &mut out);
                    continue;
                }
                waiting.push(out.len());
                waiting.drain(..waiting.len().saturating_sub(WAITING));
            }
            out.push(instr);
        }
        self.program.blocks[block].instrs = out;
        self.collected.drain(..).for_each(|temp| self.halves[temp.index()] = Half::Alone);
    }

    fn note_parts(&mut self, instr: &Instr) {
        match (instr.opcode, &instr.defs[..], &instr.operands[..]) {
            (Opcode::Pseudo(Pseudo::Split), [low, high], &[dword]) if dword.halves == 2 => {
                self.note_halves(dword, [low, high].map(half_of));
            }
            (Opcode::Machine(s_lshr_b32), [high, _], &[dword, count])
                if count.as_constant() == Some(16) && dword.temp().is_some() =>
            {
                self.halves[high.temp.index()] = Half::Of(dword, 1);
                let low = dword.temp().expect("a temporary");
                if !matches!(self.half(dword), Half::Of(..)) {
                    self.halves[low.index()] = Half::Of(dword, 0);
                }
            }
            _ => {}
        }
    }

    /// Two phis become one at once if the dword that they take apart on some edge is known.
    fn phis(&mut self, block: usize, instrs: &[Instr]) {
        let phis = instrs.iter().take_while(|instr| instr.is_phi());
        let mut waiting = SmallVec::<[&Instr; WAITING + 1]>::new();
        for phi in phis {
            if self.program.class(phi.defs[0].temp) != Class::HALF {
                continue;
            }
            self.halves[phi.defs[0].temp.index()] = Half::Phi(block);
            let is_dword = |(&low, &high)| matches!(self.pair([low, high]), Pair::Ready(dword, [0, 1]) if dword.temp().is_some());
            match waiting
                .iter()
                .position(|low| low.operands.iter().zip(&phi.operands).any(is_dword))
            {
                Some(place) => {
                    let low = waiting.remove(place);
                    self.merge_phis(block, [low, phi].map(|phi| half_of(&phi.defs[0])));
                }
                None => {
                    waiting.push(phi);
                    waiting.drain(..waiting.len().saturating_sub(WAITING));
                }
            }
        }
    }

    /// What pairing would cost, if it is worth it. The instruction that it saves counts 2.
    fn cost(&self, first: &Instr, second: &Instr) -> Option<usize> {
        if first.opcode != second.opcode || first.modifiers().clamp != second.modifiers().clamp {
            return None;
        }
        let mut copies = 0;
        for (&low, &high) in first.operands.iter().zip(&second.operands) {
            if let Pair::Apart = self.pair([low, high]) {
                // What stands alone can be made in the right half to begin with.
                let must_move =
                    |half| !self.program.is_vgpr(&half) || matches!(self.half(half), Half::Of(..));
                copies += 1 + 2 * usize::from(must_move(low) || must_move(high));
            }
        }
        (copies <= 2).then_some(copies)
    }

    fn pack(&mut self, op: Op, lanes: [&Instr; 2], out: &mut Vec<Instr>) {
        let [low, high] = lanes.map(Instr::modifiers);
        let mut modifiers = Modifiers { abs: high.neg, ..low };
        let dword = self.program.new_temp(DWORD);
        let mut packed = Instr::new(Opcode::Machine(op), &[Def::new(dword)], &[]);
        for source in 0..op.operands().len() {
            let halves = lanes.map(|lane| lane.operands[source]);
            let (operand, [low, high]) = match self.pair(halves) {
                Pair::Ready(operand, selected) => (operand, selected),
                Pair::Phis(block) => (self.merge_phis(block, halves), [0, 1]),
                Pair::Apart => {
                    let copy = self.collect(halves, out);
                    // A phi that is half of nothing may yet become half of a wider one.
                    let alone = halves.map(|half| {
                        if matches!(self.half(half), Half::Alone) { half } else { Operand::undef() }
                    });
                    self.collected.extend(alone.iter().filter_map(Operand::temp));
                    self.note_halves(copy, alone);
                    (copy, [0, 1])
                }
            };
            packed.operands.push(operand);
            modifiers.op_sel |= low << source;
            modifiers.op_sel_hi |= high << source;
        }
        packed.fields = Fields::Vop3(modifiers);
        let results = lanes.map(|lane| half_of(&lane.defs[0]));
        self.note_halves(Operand::of(dword, DWORD), results);
        out.extend([packed, split(dword, results)]);
    }

    fn rewrite_phis(&mut self, MergedPhi { block, halves, dword }: MergedPhi) {
        let [low, high] = halves.map(|half| {
            let instrs = &mut self.program.blocks[block].instrs;
            let defines = |phi: &Instr| Some(phi.defs[0].temp) == half.temp();
            instrs.remove(instrs.iter().position(defines).expect("the phi is in this block"))
        });
        let mut phi = Instr::pseudo(Pseudo::Phi, &[Def::new(dword)], &[]);
        for (edge, (&low, &high)) in low.operands.iter().zip(&high.operands).enumerate() {
            phi.operands.push(
                match (self.pair([low, high]), low.as_constant().zip(high.as_constant())) {
                    (_, Some((low, high))) => Operand::constant(low & 0xffff | high << 16),
                    _ if [low.source, high.source] == [Source::Undef; 2] => Operand::undef(),
                    (Pair::Ready(dword, [0, 1]), _) => dword,
                    (Pair::Phis(block), _) => self.merge_phis(block, [low, high]),
                    _ => {
                        let mut copies = Vec::new();
                        let dword = self.collect([low, high], &mut copies);
                        let pred = self.program.blocks[block].logical_preds[edge].index();
                        let instrs = &mut self.program.blocks[pred].instrs;
                        instrs.splice(instrs.len() - 1..instrs.len() - 1, copies);
                        dword
                    }
                },
            );
        }
        let block = &mut self.program.blocks[block];
        let restores =
            block.instrs[block.phi_count()].opcode == Opcode::Pseudo(Pseudo::RestoreExec);
        let body = block.phi_count() + usize::from(restores);
        let new = vec![(0, phi), (body, split(dword, halves))];
        block.instrs = with_insertions(std::mem::take(&mut block.instrs), new);
    }

    /// What joins the halves of a dword again reads that dword instead.
    fn bypass_collects(&mut self) -> bool {
        let mut blocks = std::mem::take(&mut self.program.blocks);
        let mut wholes = vec![None; self.program.classes.len()];
        for instr in blocks.iter().flat_map(|block| &block.instrs) {
            if let (Opcode::Pseudo(Pseudo::Collect), &[low, high]) =
                (instr.opcode, &instr.operands[..])
                && low.halves == 1
                && let Pair::Ready(dword, [0, 1]) = self.pair([low, high])
                && self.program.is_vgpr(&dword)
            {
                wholes[instr.defs[0].temp.index()] = dword.temp();
            }
        }
        for operand in blocks
            .iter_mut()
            .flat_map(|block| &mut block.instrs)
            .flat_map(|instr| &mut instr.operands)
        {
            while let Some(whole) = operand.temp().and_then(|temp| wholes[temp.index()]) {
                operand.source = Source::Temp(whole);
            }
        }
        self.program.blocks = blocks;
        wholes.iter().any(Option::is_some)
    }
}
