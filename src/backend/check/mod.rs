//! The symbolic checker: proves that every operand reads the value that it named.
//!
//! [`Expected`] is taken from the program before it is scheduled, spilled and allocated. The
//! finished program is then run on symbols, along every path until nothing changes. Copies and
//! spill code are run as the machine instructions that they lower to, and the names on them are
//! ignored, so nothing that those passes or liveness analysis believe is taken on trust.

mod constraints;
mod machine;
mod symbols;
#[cfg(test)]
mod tests;

use super::copies;
use super::mir::{Bank, Home, Instr, Opcode, Operand, Place, Program, Pseudo, Source, Temp};
use crate::isa::{Instruction, Op};
use machine::{Contents, Machine};
use symbols::{Symbol, Symbols};

/// What is wrong, for a developer of the backend.
type Verdict<T = ()> = Result<T, String>;

/// What the program computes, whatever registers it is given.
pub struct Expected {
    symbols: Symbols,
    /// By block.
    phis: Vec<Vec<Instr>>,
    /// What spill code must leave alone: private memory, and the VGPRs of reductions.
    scratch_bytes: u32,
    whole_wave_vgprs: u16,
}

impl Expected {
    pub fn of(program: &Program) -> Expected {
        Expected {
            symbols: Symbols::of(program),
            phis: program
                .blocks
                .iter()
                .map(|block| block.instrs[..block.phi_count()].to_vec())
                .collect(),
            scratch_bytes: program.scratch_bytes_per_lane,
            whole_wave_vgprs: program.whole_wave_vgprs,
        }
    }

    pub fn verify(&self, program: &Program) -> Verdict {
        let mut homes = vec![None; program.classes.len()];
        program.phi_homes.iter().for_each(|&(phi, home)| homes[phi.index()] = Some(home));
        let mut checker = Checker {
            expected: self,
            program,
            homes,
            machine: Machine::new(program, self.scratch_bytes, self.whole_wave_vgprs),
            entries: vec![[None, None]; program.blocks.len()],
            is_due: vec![true; program.blocks.len()],
            code: Vec::new(),
        };
        while checker.is_due.contains(&true) {
            for block in 0..program.blocks.len() {
                if std::mem::take(&mut checker.is_due[block]) {
                    checker.run_block(block).map_err(|fault| format!("block {block}, {fault}"))?;
                }
            }
        }
        Ok(())
    }
}

struct Checker<'a> {
    expected: &'a Expected,
    program: &'a Program,
    homes: Vec<Option<Home>>,
    machine: Machine,
    /// For each block and bank, what all the paths that have reached it agree on.
    entries: Vec<[Option<Contents>; 2]>,
    is_due: Vec<bool>,
    code: Vec<Instruction>,
}

impl Checker<'_> {
    fn run_block(&mut self, block: usize) -> Verdict {
        let here = &self.program.blocks[block];
        self.machine.load(&self.entries[block]);
        let restores = |instr: &Instr| instr.opcode == Opcode::Pseudo(Pseudo::RestoreExec);
        let has_lanes = block == 0 || !here.logical_preds.is_empty();
        let body = here.instrs.iter().position(restores).unwrap_or(0);
        for (index, instr) in here.instrs.iter().enumerate() {
            self.machine.has_lanes = has_lanes && index >= body;
            self.run(instr)
                .map_err(|fault| format!("instruction {index} ({:?}): {fault}", instr.opcode))?;
        }
        for bank in Bank::ALLOCATED {
            for successor in here.succs(bank).iter().map(|successor| successor.index()) {
                let arriving = self
                    .cross_edge(block, successor, bank)
                    .map_err(|fault| format!("on the way to block {successor}: {fault}"))?;
                self.is_due[successor] |=
                    machine::merge(&mut self.entries[successor][bank as usize], arriving);
            }
        }
        Ok(())
    }

    /// Each phi's home must hold its operand, which from here on counts as the phi.
    fn cross_edge(&self, from: usize, to: usize, bank: Bank) -> Verdict<Contents> {
        let edge = self.program.blocks[to].edge_from(from, bank);
        let mut contents = self.machine.contents(bank).clone();
        for phi in self.expected.phis[to].iter().filter(|phi| phi.is_phi_of(bank)) {
            let (temp, operand) = (phi.defs[0].temp, &phi.operands[edge]);
            let Some(home) = self.homes[temp.index()] else { continue };
            for half in 0..self.program.class(temp).halves {
                let cell = self.machine.cell_of(home, half)?;
                let wanted = self.expected.symbols.of_operand(operand, half);
                if !wanted.accepts(self.machine.contents(bank)[cell]) {
                    return Err(format!("phi %{} lacks its operand in {home:?}", temp.0));
                }
                contents[cell] = self.expected.symbols.of_temp(temp, half);
            }
        }
        Ok(contents)
    }

    fn run(&mut self, instr: &Instr) -> Verdict {
        constraints::check(instr, self.program)?;
        let is_indexed = match instr.opcode {
            Opcode::Pseudo(Pseudo::Phi | Pseudo::LinearPhi) => return Err("a phi is left".into()),
            Opcode::Pseudo(Pseudo::Copy | Pseudo::Collect | Pseudo::Split) => false,
            Opcode::Pseudo(Pseudo::Spill(_) | Pseudo::Reload(_)) => false,
            Opcode::Pseudo(Pseudo::ArrayRead(_)) => instr.operands.len() > 1,
            Opcode::Pseudo(Pseudo::ArrayWrite(_)) => instr.operands.len() > 2,
            _ => return self.compute(instr),
        };
        self.code.clear();
        copies::lower(instr, self.program, &mut self.code);
        if is_indexed {
            constraints::check_indexed_access(instr, &self.code)?;
            return self.compute(instr);
        }
        // `exec` is a new value each time that it is saved.
        for (def, operand) in instr.defs.iter().zip(&instr.operands) {
            if matches!(operand.source, Source::Reg(_))
                && self.expected.symbols.is_saved_register(def.temp)
            {
                self.define(def.temp, operand.place)?;
            }
        }
        self.machine.run(&self.code)?;
        self.machine.forget_exec();
        Ok(())
    }

    /// An instruction that makes new values.
    fn compute(&mut self, instr: &Instr) -> Verdict {
        for (index, operand) in instr.operands.iter().enumerate() {
            self.read(operand).map_err(|fault| format!("operand {index} {fault}"))?;
        }
        if instr.machine_op().is_some_and(Op::writes_scc) {
            self.machine.clobber_scc();
        }
        instr.defs.iter().try_for_each(|def| self.define(def.temp, def.place))?;
        self.machine.forget_exec();
        Ok(())
    }

    fn read(&self, operand: &Operand) -> Verdict {
        let Some(temp) = operand.temp() else { return Ok(()) };
        for half in 0..operand.halves {
            let found = self.machine.read(Place(operand.place.0 + half));
            if !self.expected.symbols.of_temp(temp, half).accepts(found) {
                let found = self.expected.symbols.describe(found);
                return Err(format!(
                    "names half {half} of %{}, and {:?} has {found}",
                    temp.0, operand.place
                ));
            }
        }
        Ok(())
    }

    fn define(&mut self, temp: Temp, place: Place) -> Verdict {
        (0..self.program.class(temp).halves).try_for_each(|half| {
            let symbol: Symbol = self.expected.symbols.of_temp(temp, half);
            self.machine.write(Place(place.0 + half), symbol)
        })
    }
}
