//! Seeded random machine IR, with far more tuples, halves and constraints than shaders have.

use super::{Builder, read};
use crate::backend::mir::*;
use crate::isa::{Op, Reg};

pub fn program(seed: u64) -> Program {
    let (mut builder, scope) = Builder::new(&[1, 2, 1]);
    // Private memory pushes the spill slots out of an instruction's reach.
    builder.program.scratch_bytes_per_lane = if seed.is_multiple_of(5) { 2024 } else { 0 };
    let mut generator = Generator { builder, scope, state: seed, width: 4 << (seed % 5) };
    generator.region(30, 3);
    let Generator { mut builder, scope, .. } = generator;
    builder.store(&scope);
    builder.finish()
}

struct Generator {
    builder: Builder,
    /// The values that may be read here.
    scope: Vec<Temp>,
    width: usize,
    state: u64,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn class(&mut self) -> Class {
        match self.below(16) {
            0..3 => Class::HALF,
            3..7 => Class::vgprs(1),
            7..10 => Class::vgprs([2, 2, 3, 4, 4, 8][self.below(6)]),
            10..12 => Class::sgprs(1),
            _ => Class::sgprs([2, 2, 2, 4, 8][self.below(5)]),
        }
    }

    /// Often its last use.
    fn pick(&mut self, wanted: impl Fn(Class) -> bool) -> Option<Temp> {
        let is_wanted = |&index: &usize| wanted(self.builder.program.class(self.scope[index]));
        let choices: Vec<usize> = (0..self.scope.len()).filter(is_wanted).collect();
        let index = *choices.get(self.below(choices.len().max(1)))?;
        let dies = self.below(self.width) < self.scope.len() / 2;
        Some(if dies { self.scope.swap_remove(index) } else { self.scope[index] })
    }

    fn constant(&mut self, halves: u16) -> Operand {
        let bits =
            [0, 1, u32::MAX, 0x3f80_0000, 0x8000_0000, 0xff00, 1000, 0x1234_5678][self.below(8)];
        Operand::new(Source::Constant(bits), halves)
    }

    /// Anything that a copy to this class may read.
    fn source(&mut self, class: Class) -> Operand {
        let fits = |other: Class| {
            other.halves == class.halves && (other.bank == class.bank || other.bank == Bank::Sgpr)
        };
        match (self.below(12), self.pick(fits)) {
            (0, _) => Operand::new(Source::Undef, class.halves),
            (1, _) | (_, None) => self.constant(class.halves),
            (_, Some(temp)) => read(&self.builder.program, temp),
        }
    }

    fn def(&mut self, class: Class) -> Def {
        let def = Def { any_half: self.below(2) == 0, ..self.builder.def(class) };
        if self.below(12) > 0 {
            self.scope.push(def.temp);
        }
        def
    }

    fn region(&mut self, length: usize, depth: u32) {
        for _ in 0..length {
            match self.below(24) {
                0 | 1 if depth > 0 => self.branch(depth - 1),
                2 if depth > 0 => self.repeat(depth - 1),
                3..6 => self.collect(),
                6..8 => self.split(),
                8 => self.copy(),
                9..11 => self.access_array(),
                11 => self.select(),
                12 => {
                    let value = self.pick(|class| class.bank == Bank::Vgpr);
                    self.builder.store(value.as_slice());
                }
                _ => self.compute(),
            }
        }
    }

    fn compute(&mut self) {
        let class = self.class();
        let mut operands = Vec::new();
        let mut constraint =
            [Constraint::Any, Constraint::EarlyClobber][usize::from(self.below(6) == 0)];
        if let (kind @ 0..2, Some(temp)) = (self.below(6), self.pick(|other| other == class)) {
            operands.push(read(&self.builder.program, temp));
            constraint = [Constraint::Tied(0), Constraint::PreferOperand(0)][kind];
        }
        for _ in 0..self.below(3) {
            let Some(temp) = self.pick(|class| class.dwords() <= 4) else { break };
            operands.push(Operand {
                any_half: self.below(2) == 0,
                ..read(&self.builder.program, temp)
            });
        }
        let (op, order) = match (self.below(5), class.bank) {
            (0, Bank::Vgpr) => (Op::buffer_load_dword, Order::Read),
            (1, Bank::Vgpr) => (Op::ds_read_b32, Order::Read),
            (_, Bank::Vgpr) => (Op::v_add_f32, Order::Free),
            (0 | 1, _) => (Op::s_load_dword, Order::Free),
            _ => (Op::s_add_u32, Order::Free),
        };
        let mut defs = vec![self.def(class).with(constraint)];
        if constraint == Constraint::Tied(0) {
            operands[0].any_half = defs[0].any_half;
        }
        defs.extend(op.writes_scc().then(|| self.builder.def(Class::SCC)));
        self.builder.push(Instr { order, ..Instr::new(Opcode::Machine(op), &defs, &operands) });
    }

    fn select(&mut self) {
        let scc = self.builder.op(Op::s_cmp_eq_u32, Class::SCC, Constraint::Any, &[]);
        self.collect();
        let result = self.builder.op(Op::s_cselect_b32, Class::sgprs(1), Constraint::Any, &[scc]);
        self.scope.push(result);
    }

    fn copy(&mut self) {
        let class = self.class();
        let (source, def) = (self.source(class), self.def(class));
        self.builder.pseudo(Pseudo::Copy, &[def], &[source]);
    }

    fn parts(&mut self, whole: Class) -> Vec<Class> {
        let (mut parts, mut left) = (Vec::new(), whole.halves);
        while left > 0 {
            let (halves, count) = match self.below(4) {
                0 if whole.bank == Bank::Vgpr => (1, 2),
                1 if left.is_multiple_of(4) => (4, 1),
                _ => (2, 1),
            };
            parts.extend(vec![Class { halves, ..whole }; count]);
            left -= halves * count as u16;
        }
        parts
    }

    fn collect(&mut self) {
        let class = self.class();
        if class != Class::HALF {
            let parts: Vec<_> =
                self.parts(class).into_iter().map(|part| self.source(part)).collect();
            let tuple = self.builder.collect(class.bank, &parts);
            self.scope.push(tuple);
        }
    }

    fn split(&mut self) {
        let Some(tuple) = self.pick(|class| class != Class::HALF) else { return };
        let parts = self.parts(self.builder.program.class(tuple));
        let defs: Vec<_> = parts.into_iter().map(|part| self.def(part)).collect();
        self.builder.pseudo(Pseudo::Split, &defs, &self.builder.reads(&[tuple]));
    }

    fn access_array(&mut self) {
        let Some(array) = self.pick(|class| class.bank == Bank::Vgpr && class.dwords() >= 4) else {
            return;
        };
        let (class, element) =
            (self.builder.program.class(array), ElementOffset(self.below(4) as u8));
        let index = self.pick(|class| class == Class::sgprs(1));
        let mut operands = self.builder.reads(&[array]);
        let (pseudo, def) = if self.below(2) == 0 {
            (Pseudo::ArrayRead(element), self.def(Class::vgprs(1)))
        } else {
            let value = self.source(Class::vgprs(1));
            operands.push(if value.temp() == index { Operand::constant(7) } else { value });
            (Pseudo::ArrayWrite(element), self.def(class).with(Constraint::Tied(0)))
        };
        operands.extend(index.map(|index| read(&self.builder.program, index).fixed_to(Reg::M0)));
        self.builder.pseudo(pseudo, &[def], &operands);
    }

    fn phi_classes(&mut self, with_sgprs: bool) -> Vec<Class> {
        let classes: Vec<Class> =
            (0..self.below(self.width.min(20))).map(|_| self.class()).collect();
        classes.into_iter().filter(|class| with_sgprs || class.bank == Bank::Vgpr).collect()
    }

    fn sources(&mut self, classes: &[Class]) -> Vec<Operand> {
        classes.iter().map(|&class| self.source(class)).collect()
    }

    fn add_phis(&mut self, classes: &[Class], edges: &[Vec<Operand>]) {
        for (index, &class) in classes.iter().enumerate() {
            let operands: Vec<_> = edges.iter().map(|edge| edge[index]).collect();
            self.scope.push(self.builder.phi(class, &operands));
        }
    }

    /// Of the values from before a branch or a loop, those that it did not use up.
    fn leave_scope(&mut self, outer: &[Temp]) {
        self.scope.retain(|temp| outer.contains(temp));
    }

    fn branch(&mut self, depth: u32) {
        let divergent = self.below(2) == 0;
        let (classes, outer) = (self.phi_classes(!divergent), self.scope.clone());
        let mut branch = self.builder.begin_if(divergent);
        self.region(6, depth);
        let then_values = self.sources(&classes);
        self.scope.clone_from(&outer);
        self.builder.begin_else(&mut branch);
        self.region(3, depth);
        let else_values = self.sources(&classes);
        self.builder.end_if(branch);
        self.leave_scope(&outer);
        self.add_phis(&classes, &[then_values, else_values]);
    }

    fn repeat(&mut self, depth: u32) {
        let (carried, leaving) = (self.phi_classes(true), self.phi_classes(false));
        let (initial, outer) = (self.sources(&carried), self.scope.clone());
        let mut repeat = self.builder.begin_loop();
        self.add_phis(&carried, &[initial]);
        let mut results = Vec::new();
        for _ in 0..=self.below(2) {
            self.region(4, depth);
            results.push(self.sources(&leaving));
            self.builder.break_some(&mut repeat);
        }
        self.region(4, depth);
        let next = self.sources(&carried);
        self.builder.end_loop(repeat, &next);
        self.leave_scope(&outer);
        self.add_phis(&leaving, &results);
    }
}
