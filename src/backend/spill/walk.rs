//! Walks one bank's values through the program, keeping no more in registers than the limit.

use super::distances::Distances;
use super::slots::slot_of;
use crate::backend::counters::Counters;
use crate::backend::liveness::{Demand, Liveness, is_early, is_written};
use crate::backend::mir::{Bank, Constraint, Def, Instr, Operand, Program, Pseudo, Source, Temp};

/// A constant comes back without a store, and without a wait: it counts as this much further away.
const CONSTANT_HANDICAP: u32 = 8;

#[derive(Clone, Default)]
struct Value {
    block: usize,
    /// The instruction that makes it from constants.
    recipe: Option<Box<Instr>>,
    in_register: bool,
    stored: bool,
    reloaded: bool,
}

pub struct Spiller<'a> {
    pub program: &'a mut Program,
    pub liveness: &'a Liveness,
    pub bank: Bank,
    pub limit: u32,
    /// What is in registers as each block begins and ends, in ascending order.
    pub entries: Vec<Vec<Temp>>,
    pub exits: Vec<Vec<Temp>>,
    counters: &'a mut Counters,
    distances: Distances<'a>,
    values: Vec<Value>,
    /// What is in registers now, and the sum of its sizes.
    held: Vec<Temp>,
    demand: u32,
    /// For each block, new instructions, each with the index of the one that it precedes.
    insertions: Vec<Vec<(usize, Instr)>>,
}

/// Gives the phis that were left in slots, each with its block.
pub fn spill_bank(
    program: &mut Program,
    liveness: &Liveness,
    bank: Bank,
    limit: u32,
    counters: &mut Counters,
) -> Vec<(Temp, usize)> {
    let blocks = program.blocks.len();
    let mut spiller = Spiller {
        distances: Distances::new(program, liveness, bank),
        values: values_of(program),
        program,
        liveness,
        bank,
        limit,
        entries: Vec::with_capacity(blocks),
        exits: Vec::with_capacity(blocks),
        counters,
        held: Vec::new(),
        demand: 0,
        insertions: vec![Vec::new(); blocks],
    };
    (0..blocks).for_each(|block| spiller.walk(block));
    let edges: Vec<_> = (0..blocks).map(|block| spiller.edge_code(block)).collect();
    spiller.store_the_rest();
    let mut phis = Vec::new();
    for (block, edge) in edges.into_iter().enumerate() {
        spiller.rewrite(block, edge, &mut phis);
    }
    phis
}

fn values_of(program: &Program) -> Vec<Value> {
    let mut values = vec![Value::default(); program.classes.len()];
    for (index, block) in program.blocks.iter().enumerate() {
        for instr in &block.instrs {
            instr.defs.iter().for_each(|def| values[def.temp.index()].block = index);
            let is_constant =
                |operand: &Operand| matches!(operand.source, Source::Constant(_) | Source::Undef);
            if let [def] = instr.defs[..]
                && def.constraint != Constraint::Fixed
                && instr.is_parallel_copy()
                && instr.operands.iter().all(is_constant)
            {
                values[def.temp.index()].recipe = Some(Box::new(instr.clone()));
            }
        }
    }
    values
}

impl Spiller<'_> {
    pub fn is_in_bank(&self, temp: Temp) -> bool {
        self.program.class(temp).bank == self.bank
    }

    pub fn size(&self, temp: Temp) -> u32 {
        Demand::of(self.program.class(temp)).in_bank(self.bank)
    }

    pub fn total(&self, temps: &[Temp]) -> u32 {
        temps.iter().map(|&temp| self.size(temp)).sum()
    }

    pub fn distance(&self, temp: Temp) -> u32 {
        self.distances.next_use[temp.index()]
    }

    fn walk(&mut self, block: usize) {
        self.distances.enter(self.program, block);
        let mut entry = self.choose_entry(block);
        entry.sort_unstable();
        entry.iter().for_each(|&temp| self.hold(temp));
        self.entries.push(entry);
        for phi in self.program.blocks[block].phis(self.bank) {
            let value = &mut self.values[phi.defs[0].temp.index()];
            value.stored = !value.in_register;
        }

        let instrs = std::mem::take(&mut self.program.blocks[block].instrs);
        for (index, instr) in instrs.iter().enumerate().filter(|(_, instr)| !instr.is_phi()) {
            self.step(block, index, instr);
        }
        self.program.blocks[block].instrs = instrs;

        let mut exit = std::mem::take(&mut self.held);
        exit.iter().for_each(|temp| self.values[temp.index()].in_register = false);
        exit.sort_unstable();
        self.exits.push(exit);
        self.demand = 0;
    }

    fn step(&mut self, block: usize, index: usize, instr: &Instr) {
        let read = || instr.operands.iter().filter_map(Operand::temp);
        let mut missing = Vec::new();
        for temp in read() {
            if self.is_in_bank(temp) && !self.values[temp.index()].in_register {
                self.hold(temp);
                missing.push(temp);
            }
        }
        let size_of = |wanted: fn(&Instr, &Def) -> bool| -> u32 {
            instr.defs.iter().filter(|def| wanted(instr, def)).map(|def| self.size(def.temp)).sum()
        };
        let (early, written) = (size_of(is_early), size_of(is_written));
        self.make_room(block, index, early, |temp| read().all(|operand| operand != temp));
        for temp in missing {
            let reload = self.bring_back(temp);
            self.insertions[block].push((index, reload));
        }

        read()
            .chain(instr.defs.iter().map(|def| def.temp))
            .for_each(|temp| self.distances.pass(temp));
        for temp in instr.operands.iter().filter(|operand| operand.kill).filter_map(Operand::temp) {
            self.release(temp);
        }
        self.make_room(block, index, written, |_| true);
        for def in &instr.defs {
            if !def.dead && self.is_in_bank(def.temp) {
                self.hold(def.temp);
            }
        }
    }

    fn hold(&mut self, temp: Temp) {
        self.values[temp.index()].in_register = true;
        self.held.push(temp);
        self.demand += self.size(temp);
    }

    fn release(&mut self, temp: Temp) {
        if std::mem::take(&mut self.values[temp.index()].in_register) {
            self.held.retain(|&other| other != temp);
            self.demand -= self.size(temp);
        }
    }

    fn make_room(
        &mut self,
        block: usize,
        index: usize,
        room: u32,
        may_leave: impl Fn(Temp) -> bool,
    ) {
        while self.demand + room > self.limit {
            let remoteness = |temp: &Temp| {
                let handicap =
                    if self.values[temp.index()].recipe.is_some() { CONSTANT_HANDICAP } else { 1 };
                (self.distance(*temp) - index as u32).saturating_mul(handicap)
            };
            let candidates = self.held.iter().copied().filter(|&temp| may_leave(temp));
            let Some(temp) = candidates.max_by_key(remoteness) else { return };
            self.release(temp);
            let value = &mut self.values[temp.index()];
            if value.block == block
                && value.recipe.is_none()
                && !std::mem::replace(&mut value.stored, true)
            {
                let store = self.store(temp, temp);
                self.insertions[block].push((index, store));
            }
        }
    }

    pub fn store(&self, value: Temp, owner: Temp) -> Instr {
        let operand = Operand::new(Source::Temp(value), self.program.class(value).halves);
        Instr::pseudo(
            Pseudo::Spill(slot_of(owner, self.bank)),
            &[],
            &[Operand { any_half: true, ..operand }],
        )
    }

    pub fn bring_back(&mut self, temp: Temp) -> Instr {
        let value = &mut self.values[temp.index()];
        if let Some(recipe) = &value.recipe {
            self.counters.rebuilt_constants += 1;
            return Instr::clone(recipe);
        }
        value.reloaded = true;
        Instr::pseudo(Pseudo::Reload(slot_of(temp, self.bank)), &[Def::new(temp)], &[])
    }

    /// Values that left their registers in a later block are stored as their own block ends, or
    /// as its successors begin if its terminator defines them.
    fn store_the_rest(&mut self) {
        for (temp, value) in (0..).map(Temp).zip(&self.values) {
            if !value.reloaded || value.stored {
                continue;
            }
            let store = self.store(temp, temp);
            let block = &self.program.blocks[value.block];
            let last = block.instrs.len() - 1;
            if block.instrs[last].defs.iter().all(|def| def.temp != temp) {
                self.insertions[value.block].push((last, store));
                continue;
            }
            for successor in block.succs(self.bank).iter().map(|successor| successor.index()) {
                if self.entries[successor].binary_search(&temp).is_ok() {
                    let first = self.program.blocks[successor].phi_count();
                    self.insertions[successor].insert(0, (first, store.clone()));
                }
            }
        }
    }

    fn rewrite(&mut self, block: usize, edge: Vec<Instr>, spilled_phis: &mut Vec<(Temp, usize)>) {
        let old = std::mem::take(&mut self.program.blocks[block].instrs);
        let last = old.len() - 1;
        let insertions = std::mem::take(&mut self.insertions[block]).into_iter();
        let mut insertions =
            insertions.chain(edge.into_iter().map(|instr| (last, instr))).peekable();
        let mut new = Vec::with_capacity(old.len() + insertions.size_hint().0);
        for (index, instr) in old.into_iter().enumerate() {
            while let Some((_, inserted)) = insertions.next_if(|(before, _)| *before == index) {
                new.push(inserted);
            }
            if !instr.is_phi_of(self.bank)
                || self.entries[block].binary_search(&instr.defs[0].temp).is_ok()
            {
                new.push(instr);
            } else if let Def { temp, dead: false, .. } = instr.defs[0] {
                self.counters.spilled_phis += 1;
                spilled_phis.push((temp, block));
            }
        }
        self.program.blocks[block].instrs = new;
    }
}
