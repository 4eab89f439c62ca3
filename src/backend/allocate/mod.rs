//! The register allocator: one walk over the blocks, after spilling has made the demand fit.
//!
//! For each instruction, [`choose`] makes a [`Plan`] without changing anything, and
//! [`Allocator::commit`] carries it out as at most one parallel copy. A value that moves keeps its
//! name; [`edges`] reconciles the places that blocks end and begin with, and replaces the phis.

mod affinity;
mod choose;
mod compact;
mod edges;
mod file;
mod moves;
mod plan;
mod pressure;
mod simple;
#[cfg(test)]
mod tests;
mod vacancy;
mod wishes;

pub use pressure::live_vgprs;

use super::counters::Counters;
use super::legalize::with_insertions;
use super::liveness::{Demand, Liveness, vgpr_granule};
use super::mir::{
    Bank, Class, Constraint, Def, Instr, Operand, Place, Program, Pseudo, Source, Temp,
};
use super::options::{ForcedPath, Options};
use crate::isa::{Fields, Reg};
use affinity::Affinities;
use choose::{Chooser, is_misplaced};
use edges::Edges;
use file::{File, Span};
use plan::{Phase, Plan, Search};
use wishes::Wishes;

/// One more than the highest register that the code touches, `vcc` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub sgprs: u32,
    pub vgprs: u32,
}

struct Allocator<'a> {
    liveness: &'a Liveness,
    options: &'a Options,
    counters: &'a mut Counters,
    classes: Vec<Class>,
    /// Names the register through which a copy breaks cycles of SGPRs.
    spare: Temp,
    files: [File; 2],
    /// Where each live value is now.
    places: Vec<Place>,
    wishes: Wishes,
    edges: Edges,
    plan: Plan,
    /// The copy that goes before the current instruction.
    copy: Instr,
}

pub fn run(
    program: &mut Program,
    liveness: &Liveness,
    options: &Options,
    counters: &mut Counters,
) -> Allocation {
    let budget = budget(program, liveness, options);
    let spare = program.new_temp(Class::sgprs(1));
    let affinities = Affinities::find(program, liveness, options.phi_affinity, counters);
    let mut allocator = Allocator {
        liveness,
        options,
        counters,
        spare,
        files: Bank::ALLOCATED.map(|bank| File::new(bank, budget.in_bank(bank))),
        places: vec![Place::of(Reg::SCC); program.classes.len()],
        wishes: Wishes::new(affinities),
        edges: Edges::new(program, liveness),
        plan: Plan::default(),
        copy: Instr::pseudo(Pseudo::Copy, &[], &[]),
        classes: std::mem::take(&mut program.classes),
    };
    for block in 0..program.blocks.len() {
        let phis = allocator.enter_block(program, block);
        allocator.allocate_body(&mut program.blocks[block].instrs, phis);
        allocator.leave_block(program, block);
    }
    allocator.replace_phis(program);

    program.classes = allocator.classes;
    let [sgprs, vgprs] = allocator.files.each_ref().map(File::registers_used);
    program.first_whole_wave_vgpr = vgprs as u16;
    Allocation { sgprs, vgprs: vgprs + u32::from(program.whole_wave_vgprs) }
}

/// SGPRs are free of charge, and VGPRs up to the end of the last granule that the demand begins.
fn budget(program: &Program, liveness: &Liveness, options: &Options) -> Demand {
    let mut needed = liveness.needed();
    for def in
        program.blocks[0].instrs[0].defs.iter().filter(|def| def.constraint == Constraint::Fixed)
    {
        let class = program.class(def.temp);
        let end = u32::from(def.place.reg().0) + class.dwords();
        match class.bank {
            Bank::Vgpr => needed.vgprs = needed.vgprs.max(end - u32::from(Reg::vgpr(0).0)),
            Bank::Sgpr if def.place.reg() < Reg::VCC => needed.sgprs = needed.sgprs.max(end),
            _ => {}
        }
    }
    let whole_wave = u32::from(program.whole_wave_vgprs);
    assert!(
        needed.fits(Demand { sgprs: Reg::VCC.0.into(), vgprs: 256 - whole_wave }),
        "one instruction needs more registers than there are"
    );
    if options.forced_path != ForcedPath::None {
        return needed;
    }
    let limit = Demand::limit(program, options);
    let paid_for = (needed.vgprs + whole_wave).next_multiple_of(vgpr_granule(program)) - whole_wave;
    needed.max(Demand { sgprs: limit.sgprs, vgprs: paid_for.min(limit.vgprs) })
}

impl Allocator<'_> {
    fn span_of(&self, temp: Temp) -> Span {
        Span::new(self.places[temp.index()], self.classes[temp.index()].halves)
    }

    fn allocate_body(&mut self, instrs: &mut Vec<Instr>, phis: usize) {
        let is_forced = self.options.forced_path != ForcedPath::None;
        let end = self.wishes.now + (instrs.len() - phis) as u32;
        let mut copies = Vec::new();
        for (index, instr) in instrs.iter_mut().enumerate().skip(phis) {
            if (is_forced || self.allocate_simply(instr).is_none())
                && let Some(copy) = self.allocate_instr(instr)
            {
                copies.push((index, copy));
            }
            // An export reads its registers late, so to overwrite one costs a wait.
            if let Fields::Export(_) = instr.fields {
                for temp in instr.operands.iter().filter_map(Operand::temp) {
                    let (bank, span) = (self.classes[temp.index()].bank, self.span_of(temp));
                    self.wishes.claim(bank, span, self.wishes.now..end);
                }
            }
            self.wishes.advance();
        }
        *instrs = with_insertions(std::mem::take(instrs), copies);
    }

    /// Gives the copy that must go before the instruction, if any.
    fn allocate_instr(&mut self, instr: &mut Instr) -> Option<Instr> {
        let in_copy = instr.is_parallel_copy();
        let mut needs_plan = [false; 3];
        for def in &mut instr.defs {
            let bank = self.classes[def.temp.index()].bank;
            needs_plan[bank as usize] = true;
            if bank == Bank::Scc {
                def.place = Place::of(Reg::SCC);
            }
        }
        for operand in &mut instr.operands {
            match operand.source {
                Source::Temp(temp) if is_misplaced(operand, self.places[temp.index()], in_copy) => {
                    needs_plan[self.classes[temp.index()].bank as usize] = true;
                }
                Source::Temp(temp) => operand.place = self.places[temp.index()],
                Source::Reg(reg) => operand.place = Place::of(reg),
                _ => {}
            }
        }
        // SGPRs come last, so that their plan is at hand for finding a spare one.
        for bank in [Bank::Vgpr, Bank::Sgpr] {
            if needs_plan[bank as usize] {
                self.make_plan(instr, bank);
                self.commit(instr, bank);
                if bank == Bank::Vgpr && !in_copy {
                    let used = self.plan.busy(Phase::Reading);
                    moves::widen_halves(&mut self.copy, &self.classes, &used);
                }
            } else {
                self.release_operands(instr, bank);
            }
        }
        if in_copy {
            if !self.copy.defs.is_empty() {
                moves::absorb(instr, &mut self.copy, &self.classes);
            }
            if needs_plan[Bank::Sgpr as usize] {
                self.provide_spare(instr, self.plan.busy(Phase::Writing));
            }
            moves::widen_halves(instr, &self.classes, &self.files[Bank::Vgpr as usize].used);
            None
        } else if self.copy.defs.is_empty() {
            None
        } else {
            let mut copy = std::mem::replace(&mut self.copy, Instr::pseudo(Pseudo::Copy, &[], &[]));
            if needs_plan[Bank::Sgpr as usize] {
                self.provide_spare(&mut copy, self.plan.busy(Phase::Reading));
            }
            Some(copy)
        }
    }

    #[inline]
    fn release_operands(&mut self, instr: &Instr, bank: Bank) {
        for temp in instr.operands.iter().filter(|operand| operand.kill).filter_map(Operand::temp) {
            if self.classes[temp.index()].bank == bank {
                let span = self.span_of(temp);
                self.files[bank as usize].used.remove(span);
            }
        }
    }

    #[inline]
    fn make_plan(&mut self, instr: &Instr, bank: Bank) {
        let (file, forced) = (&self.files[bank as usize], self.options.forced_path);
        let search = Search { file, places: &self.places, classes: &self.classes, instr, forced };
        let chooser = Chooser { search, wishes: &self.wishes };
        if chooser.choose(&mut self.plan).is_none() {
            self.counters.compactions += 1;
            self.counters.discarded_plans += 1;
            chooser.search.compact(&mut self.plan);
        }
    }

    /// Carries out the plan: the only step that changes the register file or the instruction.
    #[inline]
    fn commit(&mut self, instr: &mut Instr, bank: Bank) {
        self.counters.displaced_twice += self.plan.displaced_twice;
        self.counters.discarded_plans += self.plan.discarded;
        let (is_phi, in_copy) = (instr.is_phi(), instr.is_parallel_copy());
        if !is_phi {
            self.record_moves(instr);
        }
        let file = &mut self.files[bank as usize];
        file.used = self.plan.busy(Phase::Writing);
        for &(temp, place) in &self.plan.moves {
            self.places[temp.index()] = place;
            file.assign(temp, Span::new(place, self.classes[temp.index()].halves));
            if !is_phi && !in_copy {
                let naming =
                    instr.operands.iter_mut().filter(|operand| operand.temp() == Some(temp));
                naming.for_each(|operand| operand.place = place);
            }
        }
        for &(index, place) in &self.plan.results {
            let def = &mut instr.defs[index];
            def.place = place;
            self.places[def.temp.index()] = place;
            let span = Span::new(place, self.classes[def.temp.index()].halves);
            file.assign(def.temp, span);
            if def.dead {
                file.used.remove(span);
            }
            if let Constraint::Tied(operand) = def.constraint {
                instr.operands[usize::from(operand)].place = place;
            }
        }
        if !is_phi {
            for &(index, place) in &self.plan.results {
                self.wishes.settle(file, instr.defs[index].temp, place);
            }
        }
    }

    /// Each copy reads a value where it was before this instruction, so none reads another's.
    #[inline]
    fn record_moves(&mut self, instr: &Instr) {
        for index in 0..self.plan.moves.len() {
            let (temp, place) = self.plan.moves[index];
            self.record_move(temp, place);
        }
        for index in 0..self.plan.results.len() {
            let (def, place) = self.plan.results[index];
            // A result that is tied to a value that lives on overwrites a duplicate.
            if let Constraint::Tied(operand) = instr.defs[def].constraint
                && let Operand { source: Source::Temp(temp), kill: false, .. } =
                    instr.operands[usize::from(operand)]
            {
                self.record_move(temp, place);
            }
        }
    }

    fn record_move(&mut self, temp: Temp, to: Place) {
        let from = self.span_of(temp);
        self.counters.moved_arrays += u32::from(self.wishes.affinities.of(temp).is_array);
        self.copy.defs.push(Def { place: to, ..Def::new(temp) });
        self.copy
            .operands
            .push(Operand { place: from.place, ..Operand::new(Source::Temp(temp), from.halves) });
    }
}
