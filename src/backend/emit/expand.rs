//! Replaces each pseudo-instruction with what the hardware has for it.

use super::{Block, Code, Item, forms, reduce};
use crate::backend::copies;
use crate::backend::ir::Barrier;
use crate::backend::lower::Lowered;
use crate::backend::mir::{self, Instr, Opcode, Program, Pseudo};
use crate::isa::Op::{self, *};
use crate::isa::abi::{HardwareStage, ring};
use crate::isa::{Cache, Export, Fields, Instruction, Operand, Reg, Type, Wait};

/// `s_sendmsg`'s word that overlapping waves may go on.
const ORDERED_PS_DONE: u16 = 7;
/// `s_setreg_b32`'s names for all 32 bits of the low and the high half of `FLAT_SCRATCH`.
const FLAT_SCRATCH: [u16; 2] = [31 << 11 | 20, 31 << 11 | 21];

pub fn run(program: &Program, lowered: &Lowered, pressure: &[Vec<u16>]) -> Code {
    let mut expander = Expander { program, lowered, out: Vec::new(), exits_with_lanes: false };
    let mut blocks = Vec::with_capacity(program.blocks.len() + 1);
    for (index, block) in program.blocks.iter().enumerate() {
        let mut items = Vec::with_capacity(block.instrs.len() + block.instrs.len() / 4);
        for (position, instr) in block.instrs.iter().enumerate() {
            let pressure = pressure.get(index).map_or(0, |counts| counts[position]);
            if let Some(op) = instr.machine_op().filter(|&op| op != exp && !instr.masked) {
                items.push(item(forms::instruction(program, instr, op), pressure));
                continue;
            }
            let all_copy = expander.instr(instr, index);
            items.extend(expander.out.drain(..).map(|instruction| Item {
                is_copy: all_copy || is_plain_move(&instruction),
                // The only branch inside a block is the one to the early exit.
                target: program.blocks.len() as u32,
                ..Item::new(instruction, pressure)
            }));
        }
        blocks.push(Block { items, ..ending(block, index) });
    }
    expander.early_exit();
    blocks.push(Block {
        items: expander.out.into_iter().map(|instruction| item(instruction, 0)).collect(),
        weight: 1.0,
        ..Block::default()
    });
    Code { blocks, wave_size: program.wave_size }
}

#[inline]
fn item(instruction: Instruction, pressure: u16) -> Item {
    Item { is_copy: is_plain_move(&instruction), ..Item::new(instruction, pressure) }
}

fn is_plain_move(instruction: &Instruction) -> bool {
    match instruction.op {
        s_mov_b32 | s_mov_b64 | s_movk_i32 => true,
        v_mov_b32 => !matches!(instruction.fields, Fields::Dpp(_)),
        s_bfm_b32 | s_bfm_b64 => {
            !instruction.operands.iter().any(|it| matches!(it, Operand::Reg(..)))
        }
        _ => false,
    }
}

/// A block with no instructions yet, which ends as this one does.
fn ending(block: &mir::Block, index: usize) -> Block {
    let terminator = block.instrs.last().map(|instr| instr.opcode);
    let (op, may_drop_branch) = match terminator {
        Some(Opcode::Pseudo(Pseudo::JumpIfScc(true))) => (s_cbranch_scc1, false),
        Some(Opcode::Pseudo(Pseudo::JumpIfScc(false))) => (s_cbranch_scc0, false),
        Some(Opcode::Pseudo(Pseudo::DropBreakingLanes)) => (s_cbranch_execnz, false),
        _ => (s_cbranch_execz, true),
    };
    Block {
        items: Vec::new(),
        branch: block.linear_succs.get(1).map(|target| (op, target.index())),
        next: block.linear_succs.first().map(|next| next.index()),
        may_drop_branch,
        is_bypass: index > 0 && block.logical_preds.is_empty() && block.linear_preds.len() == 1,
        weight: block.weight,
    }
}

pub struct Expander<'a> {
    pub program: &'a Program,
    lowered: &'a Lowered,
    pub out: Vec<Instruction>,
    /// Some branch to the early exit leaves helper lanes active.
    exits_with_lanes: bool,
}

pub fn constant(bits: u32) -> Operand {
    Operand::constant(bits.into(), Type::I32).expect("any dword has a form")
}

impl Expander<'_> {
    pub fn exec(&self) -> Operand {
        self.mask_at(Reg::EXEC)
    }

    pub fn mask_at(&self, reg: Reg) -> Operand {
        Operand::Reg(reg, Type::Mask.dwords(self.program.wave_size))
    }

    pub fn push(&mut self, op: Op, defs: &[Operand], operands: &[Operand]) {
        self.out.push(Instruction::new(op, defs, operands, Fields::None));
    }

    fn control(&mut self, op: Op, immediate: u16, operands: &[Operand]) {
        self.out.push(Instruction::new(op, &[], operands, Fields::Immediate(immediate)));
    }

    pub fn mask_op(&mut self, ops: [Op; 2], def: Operand, operands: &[Operand]) {
        self.push(self.program.mask_op(ops), &[def], operands);
    }

    pub fn set_exec(&mut self, mask: Operand) {
        self.mask_op([s_mov_b32, s_mov_b64], self.exec(), &[mask]);
    }

    /// Keeps the active lanes that are in the mask, or those that are not.
    fn keep_lanes(&mut self, mask: Operand, inside: bool) {
        let ops = if inside { [s_and_b32, s_and_b64] } else { [s_andn2_b32, s_andn2_b64] };
        self.mask_op(ops, self.exec(), &[self.exec(), mask]);
    }

    /// Gives whether all of the code counts as copies.
    fn instr(&mut self, instr: &Instr, block: usize) -> bool {
        let (program, exec) = (self.program, self.exec());
        let mask =
            |index: usize| forms::source(&instr.operands[index], Type::Mask, program.wave_size);
        let def = |index: usize| instr.defs[index].place.reg();
        let pseudo = match instr.opcode {
            Opcode::Machine(op) => {
                self.machine(instr, op);
                return false;
            }
            Opcode::Pseudo(pseudo) => pseudo,
        };
        match pseudo {
            Pseudo::Start if matches!(self.lowered.abi.stage, HardwareStage::Ngg(_)) => {
                // The rasterizer waits for this stage, so it goes before the others.
                self.control(s_setprio, 3, &[]);
            }
            Pseudo::Start | Pseudo::Jump | Pseudo::JumpIfScc(_) => {}
            Pseudo::End => self.end(),
            Pseudo::RestoreExec | Pseudo::SetExec | Pseudo::EnterLanes => self.set_exec(mask(0)),
            Pseudo::WholeQuads => {
                self.mask_op([s_mov_b32, s_mov_b64], self.mask_at(def(0)), &[exec]);
                self.mask_op([s_wqm_b32, s_wqm_b64], exec, &[exec]);
            }
            Pseudo::NarrowExec { negate } if self.is_bare_break(block + 1) => {
                self.keep_lanes(mask(0), negate)
            }
            Pseudo::NarrowExec { negate } => {
                let ops = [
                    [s_and_saveexec_b32, s_and_saveexec_b64],
                    [s_andn1_saveexec_b32, s_andn1_saveexec_b64],
                ];
                self.mask_op(ops[usize::from(negate)], self.mask_at(def(0)), &[mask(0)]);
            }
            Pseudo::DropBreakingLanes if self.is_bare_break(block) => {}
            Pseudo::InvertExec | Pseudo::DropBreakingLanes => {
                self.mask_op([s_andn2_b32, s_andn2_b64], exec, &[mask(0), exec]);
            }
            Pseudo::DropLanes { negate } => {
                self.keep_lanes(mask(0), negate);
                self.control(s_cbranch_execz, 0, &[]);
            }
            Pseudo::ExitUnless => {
                self.exits_with_lanes = true;
                self.control(s_cbranch_scc0, 0, &[]);
            }
            Pseudo::InitScratch => self.init_scratch(instr),
            Pseudo::ConstantDataAddress => {
                // The assembler fills in the distance.
                self.push(s_getpc_b64, &[Operand::Reg(def(0), 2)], &[]);
                self.add_to_pair(def(0), Operand::Literal(0));
            }
            Pseudo::Barrier(barrier) => self.barrier(barrier),
            Pseudo::Reduce(reduction) => reduce::expand(self, instr, reduction),
            _ => return copies::lower(instr, program, &mut self.out) > 0,
        }
        false
    }

    fn machine(&mut self, instr: &Instr, op: Op) {
        let instruction = forms::instruction(self.program, instr, op);
        if let (Fields::Export(export), HardwareStage::Ngg(ngg)) =
            (instr.fields, &self.lowered.abi.stage)
            && export.done
            && export.target != Export::PRIMITIVE
            && ngg.parameters.is_empty()
        {
            // With no parameter to wait for, fragment shaders start at this export.
            self.control(s_waitcnt_vscnt, 0, &[Operand::Reg(Reg::NULL, 1)]);
        }
        if !instr.masked {
            return self.out.push(instruction);
        }
        let saved = self.mask_at(instr.defs[instr.defs.len() - 2].place.reg());
        let exact = self.mask_at(instr.operands[instr.operands.len() - 1].place.reg());
        self.mask_op([s_and_saveexec_b32, s_and_saveexec_b64], saved, &[exact]);
        self.out.push(instruction);
        self.set_exec(saved);
    }

    /// A break whose lanes take nothing with them that needs moving just leaves `exec`.
    fn is_bare_break(&self, block: usize) -> bool {
        matches!(
            self.program.blocks[block].instrs[..],
            [Instr { opcode: Opcode::Pseudo(Pseudo::DropBreakingLanes), .. }]
        )
    }

    fn add_to_pair(&mut self, pair: Reg, addend: Operand) {
        let [low, high] = [0, 1].map(|dword| Operand::Reg(Reg(pair.0 + dword), 1));
        self.push(s_add_u32, &[low], &[low, addend]);
        self.push(s_addc_u32, &[high], &[high, constant(0)]);
    }

    fn init_scratch(&mut self, instr: &Instr) {
        let (base, table) =
            (instr.defs[0].place.reg(), Operand::Reg(instr.operands[0].place.reg(), 2));
        let fields = Fields::Memory { offset: ring::SCRATCH as i32, cache: Cache::default() };
        self.out.push(Instruction::new(s_load_dwordx2, &[Operand::Reg(base, 2)], &[table], fields));
        self.add_to_pair(base, Operand::Reg(instr.operands[1].place.reg(), 1));
        for (dword, register) in (0..).zip(FLAT_SCRATCH) {
            self.control(s_setreg_b32, register, &[Operand::Reg(Reg(base.0 + dword), 1)]);
        }
    }

    /// Its waits are requests: those for which nothing is outstanding are dropped later.
    fn barrier(&mut self, barrier: Barrier) {
        let has_other_waves = self.program.workgroup_lanes > self.program.wave_size;
        // These stages' workgroups span two processors, each with a cache of its own.
        let spans_caches = has_other_waves
            && matches!(
                self.lowered.abi.stage,
                HardwareStage::Compute { .. } | HardwareStage::Hull { .. }
            );
        let orders_memory = barrier.memory && (barrier.device || spans_caches);
        let vm = if orders_memory { 0 } else { Wait::NONE.vm };
        let lgkm = if barrier.shared && has_other_waves { 0 } else { Wait::NONE.lgkm };
        self.control(s_waitcnt, Wait { vm, lgkm, ..Wait::NONE }.pack(), &[]);
        if orders_memory {
            self.control(s_waitcnt_vscnt, 0, &[Operand::Reg(Reg::NULL, 1)]);
        }
        if barrier.workgroup && has_other_waves {
            self.control(s_barrier, 0, &[]);
        }
        if orders_memory && barrier.acquire {
            if barrier.device {
                self.push(buffer_gl1_inv, &[], &[]);
            }
            self.push(buffer_gl0_inv, &[], &[]);
        }
    }

    fn early_exit(&mut self) {
        if self.exits_with_lanes {
            self.set_exec(constant(0));
        }
        let null =
            Export { target: Export::NULL, done: true, valid_mask: true, ..Export::default() };
        self.out.push(Instruction::new(exp, &[], &[], Fields::Export(null)));
        self.end();
    }

    fn end(&mut self) {
        if matches!(&self.lowered.abi.stage, HardwareStage::Fragment(abi) if abi.ordered) {
            self.barrier(Barrier { memory: true, device: true, ..Barrier::default() });
            self.control(s_sendmsg, ORDERED_PS_DONE, &[]);
        }
        self.control(s_endpgm, 0, &[]);
    }
}
