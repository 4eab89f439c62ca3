//! Builds machine IR with the shapes of control flow that instruction selection makes.

use crate::backend::mir::*;
use crate::isa::{Op, Reg};

pub struct Builder {
    pub program: Program,
    depth: u16,
}

/// The blocks of an `if` that later parts of it need.
pub struct Branch {
    head: usize,
    /// The saved mask, if lanes diverge.
    saved: Option<Temp>,
    /// Where the then side ends, and the block that begins the else side for the wave.
    then_end: usize,
    linear_head: usize,
}

pub struct Loop {
    header: usize,
    saved: Temp,
    /// Each break's last block in the logical and in the linear graph.
    breaks: Vec<(usize, usize)>,
}

pub fn read(program: &Program, temp: Temp) -> Operand {
    Operand::new(Source::Temp(temp), program.class(temp).halves)
}

impl Builder {
    /// Starts a program whose VGPRs from `v0` hold inputs of these sizes in dwords.
    pub fn new(inputs: &[u32]) -> (Builder, Vec<Temp>) {
        let program = Program { wave_size: 64, workgroup_lanes: 64, ..Program::default() };
        let mut builder = Builder { program, depth: 0 };
        builder.block(&[], &[]);
        let mut defs = vec![builder.def(Class::sgprs(2)).fixed_to(Reg::sgpr(0))];
        defs.push(builder.def(Class::sgprs(1)).fixed_to(Reg::sgpr(2)));
        let mut next = 0;
        for &dwords in inputs {
            defs.push(builder.def(Class::vgprs(dwords)).fixed_to(Reg::vgpr(next)));
            next += dwords as u16;
        }
        builder.pseudo(Pseudo::Start, &defs, &[]);
        (builder, defs[2..].iter().map(|def| def.temp).collect())
    }

    pub fn finish(mut self) -> Program {
        self.pseudo(Pseudo::End, &[], &[]);
        self.program
    }

    pub fn def(&mut self, class: Class) -> Def {
        Def::new(self.program.new_temp(class))
    }

    pub fn reads(&self, temps: &[Temp]) -> Vec<Operand> {
        temps.iter().map(|&temp| read(&self.program, temp)).collect()
    }

    pub fn push(&mut self, instr: Instr) {
        self.program.blocks.last_mut().unwrap().instrs.push(instr);
    }

    pub fn pseudo(&mut self, pseudo: Pseudo, defs: &[Def], operands: &[Operand]) {
        self.push(Instr::pseudo(pseudo, defs, operands));
    }

    /// The register passes only look at an opcode for its timing.
    pub fn op(&mut self, op: Op, class: Class, constraint: Constraint, operands: &[Temp]) -> Temp {
        let def = self.def(class).with(constraint);
        self.push(Instr::new(Opcode::Machine(op), &[def], &self.reads(operands)));
        def.temp
    }

    pub fn compute(&mut self, class: Class, operands: &[Temp]) -> Temp {
        let op = if class.bank == Bank::Vgpr { Op::v_add_f32 } else { Op::s_mul_i32 };
        self.op(op, class, Constraint::Any, operands)
    }

    /// Reads the values one by one, in this order.
    pub fn store(&mut self, temps: &[Temp]) {
        for operand in self.reads(temps) {
            let store = Instr::new(Opcode::Machine(Op::buffer_store_dword), &[], &[operand]);
            self.push(Instr { order: Order::Write, ..store });
        }
    }

    pub fn collect(&mut self, bank: Bank, parts: &[Operand]) -> Temp {
        let def = self.def(Class { bank, halves: parts.iter().map(|part| part.halves).sum() });
        self.pseudo(Pseudo::Collect, &[def], parts);
        def.temp
    }

    /// Goes before all else in the current block.
    pub fn phi(&mut self, class: Class, operands: &[Operand]) -> Temp {
        let phi = if class.bank == Bank::Vgpr { Pseudo::Phi } else { Pseudo::LinearPhi };
        let def = self.def(class);
        let block = self.program.blocks.last_mut().unwrap();
        block.instrs.insert(block.phi_count(), Instr::pseudo(phi, &[def], operands));
        def.temp
    }

    fn current(&self) -> usize {
        self.program.blocks.len() - 1
    }

    fn block(&mut self, logical_preds: &[usize], linear_preds: &[usize]) -> usize {
        let weight = 8f32.powi(self.depth.into());
        self.program.blocks.push(Block { loop_depth: self.depth, weight, ..Block::default() });
        self.link(logical_preds, linear_preds, self.current());
        self.current()
    }

    fn link(&mut self, logical_preds: &[usize], linear_preds: &[usize], to: usize) {
        let blocks = &mut self.program.blocks;
        for &pred in logical_preds {
            blocks[pred].logical_succs.push(BlockId(to as u32));
            blocks[to].logical_preds.push(BlockId(pred as u32));
        }
        for &pred in linear_preds {
            blocks[pred].linear_succs.push(BlockId(to as u32));
            blocks[to].linear_preds.push(BlockId(pred as u32));
        }
    }

    fn jump(&mut self) -> usize {
        self.pseudo(Pseudo::Jump, &[], &[]);
        self.current()
    }

    /// Ends a side of a divergent `if`, and begins the block where the wave's two ways meet.
    fn rejoin(&mut self, head: usize) -> [usize; 2] {
        let end = self.jump();
        self.block(&[], &[head]);
        [end, self.jump()]
    }

    pub fn begin_if(&mut self, divergent: bool) -> Branch {
        let scc = self.def(Class::SCC);
        let saved = divergent.then(|| self.def(Class::sgprs(2)));
        if let Some(saved) = saved {
            let condition = self.op(Op::v_cmp_eq_u32, Class::sgprs(2), Constraint::PreferVcc, &[]);
            self.pseudo(
                Pseudo::NarrowExec { negate: false },
                &[saved, scc],
                &self.reads(&[condition]),
            );
        } else {
            self.push(Instr::new(Opcode::Machine(Op::s_cmp_eq_u32), &[scc], &[]));
            self.pseudo(Pseudo::JumpIfScc(false), &[], &self.reads(&[scc.temp]));
        }
        let head = self.current();
        self.block(&[head], &[head]);
        Branch { head, saved: saved.map(|def| def.temp), then_end: head, linear_head: head }
    }

    pub fn begin_else(&mut self, branch: &mut Branch) {
        if let Some(saved) = branch.saved {
            let ends = self.rejoin(branch.head);
            (branch.then_end, branch.linear_head) = (ends[0], self.block(&[], &ends));
            let scc = self.def(Class::SCC);
            self.pseudo(Pseudo::InvertExec, &[scc], &self.reads(&[saved]));
        } else {
            branch.then_end = self.jump();
        }
        self.block(&[branch.head], &[branch.linear_head]);
    }

    pub fn end_if(&mut self, branch: Branch) {
        if let Some(saved) = branch.saved {
            let ends = self.rejoin(branch.linear_head);
            self.block(&[branch.then_end, ends[0]], &ends);
            self.pseudo(Pseudo::RestoreExec, &[], &self.reads(&[saved]));
        } else {
            let ends = [branch.then_end, self.jump()];
            self.block(&ends, &ends);
        }
    }

    pub fn begin_loop(&mut self) -> Loop {
        let saved = self.def(Class::sgprs(2));
        self.pseudo(Pseudo::Copy, &[saved], &[Operand::new(Source::Reg(Reg::EXEC), 4)]);
        let preheader = self.jump();
        self.depth += 1;
        Loop {
            header: self.block(&[preheader], &[preheader]),
            saved: saved.temp,
            breaks: Vec::new(),
        }
    }

    /// Some lanes leave here.
    pub fn break_some(&mut self, repeat: &mut Loop) {
        let (saved, scc) = (self.def(Class::sgprs(2)), self.def(Class::SCC));
        let condition = self.op(Op::v_cmp_eq_u32, Class::sgprs(2), Constraint::PreferVcc, &[]);
        self.pseudo(Pseudo::NarrowExec { negate: false }, &[saved, scc], &self.reads(&[condition]));
        let head = self.current();
        let breaking = self.block(&[head], &[head]);
        let scc = self.def(Class::SCC);
        self.pseudo(Pseudo::DropBreakingLanes, &[scc], &self.reads(&[saved.temp]));
        self.block(&[], &[breaking]);
        repeat.breaks.push((breaking, self.jump()));
        self.block(&[head], &[breaking]);
    }

    /// `carried` is the second operand of each of the header's phis.
    pub fn end_loop(&mut self, repeat: Loop, carried: &[Operand]) {
        let latch = self.jump();
        self.link(&[latch], &[latch], repeat.header);
        for (phi, &operand) in self.program.blocks[repeat.header].instrs.iter_mut().zip(carried) {
            phi.operands.push(operand);
        }
        self.depth -= 1;
        let (logical, linear): (Vec<_>, Vec<_>) = repeat.breaks.into_iter().unzip();
        self.block(&logical, &linear);
        self.pseudo(Pseudo::RestoreExec, &[], &self.reads(&[repeat.saved]));
    }
}
