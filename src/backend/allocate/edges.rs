//! What happens between blocks: the places that a block begins with, its phis' places, and the
//! copies with which each predecessor puts everything there.

use super::choose::Chooser;
use super::file::{Halves, Span};
use super::plan::Search;
use super::{Allocator, moves};
use crate::backend::liveness::Liveness;
use crate::backend::mir::{Bank, Class, Def, Home, Instr, Operand, Place, Program, Pseudo, Source};
use crate::backend::options::PhiAffinity;

/// For each block and bank, rows of places, one place for each live-in value: a row for the end
/// of each predecessor, and after a merge or phis one more for the block's beginning.
pub struct Edges {
    starts: Vec<[u32; 2]>,
    places: Vec<Place>,
}

impl Edges {
    pub fn new(program: &Program, liveness: &Liveness) -> Edges {
        let mut size = 0;
        let starts = program.blocks.iter().enumerate().map(|(index, block)| {
            Bank::ALLOCATED.map(|bank| {
                let start = size;
                size +=
                    ((block.preds(bank).len() + 1) * liveness.live_in(index, bank).len()) as u32;
                start
            })
        });
        Edges { starts: starts.collect(), places: vec![Place(0); size as usize] }
    }

    fn row(&mut self, block: usize, bank: Bank, row: usize, width: usize) -> &mut [Place] {
        &mut self.places[self.starts[block][bank as usize] as usize + row * width..][..width]
    }
}

impl Allocator<'_> {
    /// Gives the number of phis.
    pub(super) fn enter_block(&mut self, program: &mut Program, block: usize) -> usize {
        let phis = program.blocks[block].phi_count();
        for bank in Bank::ALLOCATED {
            self.inherit(program, block, bank);
            if phis > 0 {
                self.place_phis(program, block, bank, phis);
            }
            let preds = program.blocks[block].preds(bank).len();
            if preds > 1 || phis > 0 {
                let live = self.liveness.live_in(block, bank);
                for (place, temp) in
                    self.edges.row(block, bank, preds, live.len()).iter_mut().zip(live)
                {
                    *place = self.places[temp.index()];
                }
            }
        }
        (0..phis).for_each(|_| self.wishes.advance());
        phis
    }

    /// Live values stay where the most frequent predecessor left them.
    fn inherit(&mut self, program: &Program, block: usize, bank: Bank) {
        let file = &mut self.files[bank as usize];
        file.used = Halves::default();
        let preds = program.blocks[block].preds(bank).iter().enumerate();
        let weight = |pred: usize| program.blocks[pred].weight;
        let Some((edge, _)) = preds
            .filter(|(_, pred)| pred.index() < block)
            .max_by(|(_, a), (_, b)| weight(a.index()).total_cmp(&weight(b.index())))
        else {
            return;
        };
        let live = self.liveness.live_in(block, bank);
        let values = live.iter().zip(&*self.edges.row(block, bank, edge, live.len()));
        let (places, classes) = (&mut self.places[..], &self.classes[..]);
        if program.blocks[block].only_jumps() {
            return values.for_each(|(temp, &place)| places[temp.index()] = place);
        }
        for (&temp, &place) in values {
            let span = Span::new(place, classes[temp.index()].halves);
            places[temp.index()] = place;
            file.used.insert(span);
            file.set_owner(temp, span);
        }
    }

    /// Making room for a phi needs no copy of its own: it changes what the edges have to do.
    fn place_phis(&mut self, program: &mut Program, block: usize, bank: Bank, count: usize) {
        let is_wanted = |phi: &Instr| phi.is_phi_of(bank) && !phi.defs[0].dead;
        let mut homeless = Vec::new();
        for index in 0..count {
            if !is_wanted(&program.blocks[block].instrs[index]) {
                continue;
            }
            match self.operands_place(program, block, bank, index) {
                Some(place) => {
                    let temp = program.blocks[block].instrs[index].defs[0].temp;
                    self.places[temp.index()] = place;
                    let span = self.span_of(temp);
                    self.files[bank as usize].used.insert(span);
                    self.files[bank as usize].assign(temp, span);
                }
                None => homeless.push(index),
            }
        }
        let phis = &mut program.blocks[block].instrs[..count];
        for index in homeless {
            self.make_plan(&phis[index], bank);
            self.commit(&mut phis[index], bank);
        }
        for def in phis.iter_mut().filter(|phi| is_wanted(phi)).map(|phi| &mut phi.defs[0]) {
            def.place = self.places[def.temp.index()];
            self.wishes.settle_phi(&self.files[bank as usize], def.temp, def.place);
        }
    }

    fn operands_place(
        &mut self,
        program: &Program,
        block: usize,
        bank: Bank,
        phi: usize,
    ) -> Option<Place> {
        if self.options.phi_affinity == PhiAffinity::None {
            return None;
        }
        let instr = &program.blocks[block].instrs[phi];
        let (file, forced) = (&self.files[bank as usize], self.options.forced_path);
        let search = Search { file, places: &self.places, classes: &self.classes, instr, forced };
        search.begin(&mut self.plan);
        let edges = instr.operands.iter().zip(program.blocks[block].preds(bank));
        let arrived =
            edges.filter(|(_, pred)| pred.index() < block).filter_map(|(operand, pred)| {
                Some((operand.temp()?, operand.place, program.blocks[pred.index()].weight))
            });
        Chooser { search, wishes: &self.wishes }.operands_place(&self.plan, arrived)
    }

    /// Notes where the successors find their values.
    pub(super) fn leave_block(&mut self, program: &mut Program, block: usize) {
        for bank in Bank::ALLOCATED {
            for index in 0..program.blocks[block].succs(bank).len() {
                let successor = program.blocks[block].succs(bank)[index].index();
                let edge = program.blocks[successor].edge_from(block, bank);
                let live = self.liveness.live_in(successor, bank);
                for (place, temp) in
                    self.edges.row(successor, bank, edge, live.len()).iter_mut().zip(live)
                {
                    *place = self.places[temp.index()];
                }
                let phis = program.blocks[successor].instrs.iter_mut().take_while(|it| it.is_phi());
                for operand in
                    phis.filter(|phi| phi.is_phi_of(bank)).map(|phi| &mut phi.operands[edge])
                {
                    match operand.source {
                        Source::Temp(temp) => operand.place = self.places[temp.index()],
                        Source::Reg(reg) => operand.place = Place::of(reg),
                        _ => {}
                    }
                }
            }
        }
    }

    /// Ends each predecessor of a merge with one copy, unless everything is in place.
    pub(super) fn replace_phis(&mut self, program: &mut Program) {
        for block in 0..program.blocks.len() {
            let mut copy = Instr::pseudo(Pseudo::Copy, &[], &[]);
            for bank in Bank::ALLOCATED {
                let &[successor] = program.blocks[block].succs(bank) else { continue };
                self.edge_moves(program, block, successor.index(), bank, &mut copy);
            }
            let is_half = |def: &Def| self.classes[def.temp.index()] == Class::HALF;
            if copy.defs.iter().any(is_half) {
                let used = self.used_after(program, block, Bank::Vgpr);
                moves::widen_halves(&mut copy, &self.classes, &used);
            }
            if copy.defs.get(1).is_some_and(|def| !def.place.reg().is_vgpr()) {
                let used = self.used_after(program, block, Bank::Sgpr);
                self.provide_spare(&mut copy, used);
            }
            if !copy.defs.is_empty() {
                let instrs = &mut program.blocks[block].instrs;
                instrs.insert(instrs.len() - 1, copy);
            }
        }
        for block in &mut program.blocks {
            let count = block.phi_count();
            let live = block.instrs.drain(..count).map(|phi| phi.defs[0]).filter(|def| !def.dead);
            program.phi_homes.extend(live.map(|def| (def.temp, Home::Register(def.place))));
        }
    }

    fn edge_moves(
        &mut self,
        program: &Program,
        from: usize,
        to: usize,
        bank: Bank,
        copy: &mut Instr,
    ) {
        let successor = &program.blocks[to];
        let preds = successor.preds(bank).len();
        if preds == 1 && !successor.instrs[0].is_phi() {
            return;
        }
        let edge = successor.edge_from(from, bank);
        let live = self.liveness.live_in(to, bank);
        let mut push = |def: Def, operand: Operand| {
            let is_array = |temp| self.wishes.affinities.of(temp).is_array;
            self.counters.moved_arrays += u32::from(operand.temp().is_some() && is_array(def.temp));
            copy.defs.push(def);
            copy.operands.push(operand);
        };
        let rows = &self.edges.places[self.edges.starts[to][bank as usize] as usize..];
        let (left, wanted) = (&rows[edge * live.len()..], &rows[preds * live.len()..]);
        let moved = if left[..live.len()] == wanted[..live.len()] { &[] } else { live };
        for ((&temp, &left), &wanted) in moved.iter().zip(left).zip(wanted) {
            if left != wanted {
                let value = Operand::new(Source::Temp(temp), self.classes[temp.index()].halves);
                push(Def { place: wanted, ..Def::new(temp) }, Operand { place: left, ..value });
            }
        }
        for phi in successor.phis(bank).filter(|phi| !phi.defs[0].dead) {
            let (def, operand) = (phi.defs[0], phi.operands[edge]);
            let halves = self.classes[def.temp.index()].halves;
            match operand.source {
                Source::Undef => {}
                Source::Temp(_) if operand.place == def.place => {}
                _ => push(def, Operand { halves, ..operand }),
            }
        }
    }

    /// The registers with which the only successor of a block begins.
    fn used_after(&mut self, program: &Program, block: usize, bank: Bank) -> Halves {
        let block = program.blocks[block].succs(bank)[0].index();
        let live = self.liveness.live_in(block, bank);
        let row = program.blocks[block].preds(bank).len();
        let values =
            live.iter().copied().zip(self.edges.row(block, bank, row, live.len()).iter().copied());
        let phis = program.blocks[block].phis(bank).map(|phi| phi.defs[0]).filter(|def| !def.dead);
        let mut used = Halves::default();
        for (temp, place) in values.chain(phis.map(|def| (def.temp, def.place))) {
            used.insert(Span::new(place, self.classes[temp.index()].halves));
        }
        used
    }
}
