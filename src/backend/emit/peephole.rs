//! Scalar clean-up that needs to know which registers are live, `exec` among them: a mask that is
//! restored only to be replaced is not restored, and then need not be saved either.

use super::forms::shorten_vector;
use super::{Block, Code, Item};
use crate::isa::Op::{self, *};
use crate::isa::{Instruction, Operand, Reg, Type};

/// One bit for each scalar register.
type Set = u128;

/// No register has this number.
const SCC: Set = 1 << 108;
const VCC: Set = 3 << Reg::VCC.0;
const EXEC: Set = 3 << Reg::EXEC.0;

/// How many instructions may stand between two that are fused.
const REACH: usize = 8;

fn named(operand: Operand) -> Set {
    match operand {
        Operand::Reg(reg @ Reg(..128), dwords) if reg != Reg::NULL => ((1 << dwords) - 1) << reg.0,
        _ => 0,
    }
}

struct Peephole {
    /// Of `exec` and `vcc`, the registers that this wave size has.
    existing: Set,
    exec: Operand,
}

pub fn run(code: &mut Code) {
    let high_halves = if code.wave_size == 32 { 2 << Reg::VCC.0 | 2 << Reg::EXEC.0 } else { 0 };
    let peephole = Peephole {
        existing: !high_halves,
        exec: Operand::Reg(Reg::EXEC, Type::Mask.dwords(code.wave_size)),
    };
    let live_out =
        |block: &Block, live_in: &[Set]| block.successors().fold(0, |live, it| live | live_in[it]);

    // Without loops, the walk that improves the blocks finds what is live by itself.
    let mut live_in = vec![0; code.blocks.len()];
    if code.blocks.iter().enumerate().any(|(index, block)| block.successors().any(|it| it <= index))
    {
        let effects: Vec<_> = code.blocks.iter().map(|block| peephole.effect(block)).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, (block, (reads, writes))) in
                code.blocks.iter().zip(&effects).enumerate().rev()
            {
                let live = live_out(block, &live_in) & !writes | reads;
                changed |= std::mem::replace(&mut live_in[index], live) != live;
            }
        }
    }
    for (index, block) in code.blocks.iter_mut().enumerate().rev() {
        live_in[index] = peephole.improve(block, live_out(block, &live_in));
    }
}

impl Peephole {
    fn implicit_reads(&self, op: Op) -> Set {
        let when = |reads: bool, register: Set| if reads { register } else { 0 };
        let registers = when(op.reads_scc(), SCC)
            | when(op.reads_vcc(), VCC)
            | when(op.reads_exec(), EXEC)
            | when(op.reads_m0(), 1 << Reg::M0.0);
        registers & self.existing
    }

    #[inline]
    fn reads(&self, instruction: &Instruction) -> Set {
        let tied = if instruction.op.is_tied() { named(instruction.defs[0]) } else { 0 };
        let unnamed = tied | self.implicit_reads(instruction.op);
        instruction.operands.iter().fold(unnamed, |set, &it| set | named(it))
    }

    #[inline]
    fn writes(&self, instruction: &Instruction) -> Set {
        let scc = if instruction.op.writes_scc() { SCC } else { 0 };
        let exec = if instruction.op.writes_exec() { EXEC & self.existing } else { 0 };
        scc | exec | named(instruction.defs[0]) | named(instruction.defs[1])
    }

    fn branch_reads(&self, block: &Block) -> Set {
        block.branch.map_or(0, |(op, _)| self.implicit_reads(op))
    }

    /// What the block reads before writing it, and what it writes.
    fn effect(&self, block: &Block) -> (Set, Set) {
        block.items.iter().rev().fold((self.branch_reads(block), 0), |(reads, writes), item| {
            let written = self.writes(&item.instruction);
            (reads & !written | self.reads(&item.instruction), writes | written)
        })
    }

    /// Gives what is live at the block's beginning.
    fn improve(&self, block: &mut Block, mut live: Set) -> Set {
        self.branch_on_vcc(block);
        live |= self.branch_reads(block);
        let mut index = block.items.len();
        while index > 0 {
            index -= 1;
            let instruction = &block.items[index].instruction;
            if instruction.op.is_salu() {
                let written = self.writes(instruction);
                if written != 0 && written & live == 0 {
                    block.items.remove(index);
                    continue;
                }
                self.drop_unused_save(&mut block.items[index].instruction, live);
                if self.fuse_with_producer(&mut block.items, index, live).is_some() {
                    continue;
                }
            }
            let instruction = &block.items[index].instruction;
            live = live & !self.writes(instruction) | self.reads(instruction);
        }
        live
    }

    fn branch_on_vcc(&self, block: &mut Block) {
        if let Some((branch @ (s_cbranch_scc0 | s_cbranch_scc1), _)) = &mut block.branch
            && let Some(Item { instruction: test, .. }) = block.items.last()
            && matches!(test.op, s_cmp_lg_u32 | s_cmp_lg_u64)
            && named(test.operands[0]) == VCC & self.existing
            && test.operands[1].constant_bits(Type::I32) == Some(0)
        {
            *branch = if *branch == s_cbranch_scc0 { s_cbranch_vccz } else { s_cbranch_vccnz };
            block.items.pop();
        }
    }

    fn drop_unused_save(&self, instruction: &mut Instruction, live: Set) {
        let op = match instruction.op {
            _ if named(instruction.defs[0]) & live != 0 => return,
            s_and_saveexec_b32 => s_and_b32,
            s_and_saveexec_b64 => s_and_b64,
            s_andn1_saveexec_b32 => s_andn2_b32,
            s_andn1_saveexec_b64 => s_andn2_b64,
            _ => return,
        };
        *instruction = Instruction::new(
            op,
            &[self.exec],
            &[self.exec, instruction.operands[0]],
            instruction.fields,
        );
    }

    /// Lets the instruction that makes a mask write `exec` itself, in the place of the one at
    /// `index` that does so. That place is then one earlier, and has yet to be visited.
    fn fuse_with_producer(&self, items: &mut Vec<Item>, index: usize, live: Set) -> Option<()> {
        let consumer = Some(items[index].instruction).filter(|it| it.defs[0] == self.exec)?;
        let mask = match (consumer.op, consumer.operands) {
            (s_mov_b32 | s_mov_b64, [mask, ..]) => mask,
            (s_and_b32 | s_and_b64 | s_andn2_b32 | s_andn2_b64, [exec, mask, ..])
                if exec == self.exec =>
            {
                mask
            }
            _ => return None,
        };
        (named(mask) != 0 && (named(mask) | SCC) & live == 0).then_some(())?;
        let earlier = index.saturating_sub(REACH)..index;
        let at =
            earlier.rev().find(|&at| self.writes(&items[at].instruction) & named(mask) != 0)?;
        let mut fused = Some(items[at].instruction).filter(|it| it.defs[0] == mask)?;

        let overlap = |a: Operand, b: Operand| {
            a.registers().start < b.registers().end && b.registers().start < a.registers().end
        };
        let can_pass = |item: &Item| {
            let between = &item.instruction;
            let spoils = |source: &Operand| between.defs.iter().any(|&def| overlap(def, *source));
            self.reads(between) & (named(mask) | self.writes(&fused)) == 0
                && self.writes(between) & (EXEC | self.reads(&fused)) == 0
                && !fused.operands.iter().any(spoils)
                && !matches!(between.op, v_swap_b32 | v_movreld_b32)
        };
        items[at + 1..index].iter().all(can_pass).then_some(())?;

        if matches!(consumer.op, s_mov_b32 | s_mov_b64) {
            let is_plain = fused.op.is_salu() && !fused.op.is_tied() && !fused.op.writes_exec();
            is_plain.then(|| fused.defs[0] = self.exec)?;
        } else {
            let negates = matches!(consumer.op, s_andn2_b32 | s_andn2_b64);
            fused.op = if negates { fused.op.inverse()? } else { fused.op }.exec_writing()?;
            fused.defs[0] = Operand::None;
            shorten_vector(&mut fused);
        }
        items[index] = Item { instruction: fused, ..items[at] };
        items.remove(at);
        Some(())
    }
}
