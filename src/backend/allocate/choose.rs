//! Chooses the places of one instruction's operands and results in one bank.

use smallvec::SmallVec;

use super::file::Shape;
use super::plan::{Candidate, Phase, Plan, Request, Search};
use super::vacancy::Vacancies;
use super::wishes::Wishes;
use crate::backend::liveness::{is_early, is_written};
use crate::backend::mir::{Constraint, Def, Opcode, Operand, Place, Pseudo, Temp};
use crate::backend::options::ForcedPath;

pub struct Chooser<'a> {
    pub search: Search<'a>,
    pub wishes: &'a Wishes,
}

/// Whether an operand cannot be read where its value is.
#[inline]
pub fn is_misplaced(operand: &Operand, place: Place, in_copy: bool) -> bool {
    if operand.fixed {
        operand.place != place
    } else {
        place.is_high_half() && !operand.any_half && !in_copy
    }
}

impl Chooser<'_> {
    /// Fills in the plan, unless the bank is too fragmented.
    pub fn choose(&self, plan: &mut Plan) -> Option<()> {
        let Search { instr, classes, .. } = self.search;
        self.search.begin(plan);
        if !instr.is_phi() {
            self.place_operands(plan)?;
        }
        // Results that have only one good place get it before the others choose.
        let mut others: SmallVec<[u16; 16]> = SmallVec::new();
        let mut offset = 0;
        for (index, def) in instr.defs.iter().enumerate() {
            if self.search.is_in_bank(def.temp) && is_written(instr, def) {
                match self.inherited_place(plan, index, offset) {
                    Some(place) => self.assign(plan, index, place),
                    None if def.constraint == Constraint::Fixed => {
                        let request = self.request(def);
                        if !plan.is_free(request.shape.at(def.place), request.phase) {
                            self.search.seize(plan, def.place, request)?;
                        }
                        self.assign(plan, index, def.place);
                    }
                    None => others.push(index as u16),
                }
            }
            offset += classes[def.temp.index()].halves;
        }
        for index in others.into_iter().map(usize::from) {
            let place = self.place_result(plan, &instr.defs[index])?;
            self.assign(plan, index, place);
        }
        Some(())
    }

    fn place_operands(&self, plan: &mut Plan) -> Option<()> {
        let search = &self.search;
        for operand in search.instr.operands.iter().filter(|it| it.fixed || it.halves == 1) {
            let Some(temp) = operand.temp().filter(|&temp| search.is_in_bank(temp)) else {
                continue;
            };
            let Some(request) = search.request_of(temp) else { continue };
            if is_misplaced(operand, search.place_of(plan, temp), search.instr.is_parallel_copy()) {
                search.lift(plan, temp);
                let place = match operand.fixed {
                    true => search.seize(plan, operand.place, request).map(|()| operand.place),
                    false => search.find_room(plan, request, 0),
                };
                search.set_down(plan, temp, place?);
            }
            if operand.fixed {
                plan.pin(request.shape.at(operand.place), request.phase);
            }
        }
        Some(())
    }

    #[inline]
    fn request(&self, def: &Def) -> Request {
        let phase = if is_early(self.search.instr, def) { Phase::Both } else { Phase::Writing };
        Request { shape: Shape::of(self.search.classes[def.temp.index()]), phase }
    }

    #[inline]
    fn assign(&self, plan: &mut Plan, index: usize, place: Place) {
        let def = &self.search.instr.defs[index];
        let Request { shape, phase } = self.request(def);
        // A tied operand must stay under its result.
        let phase = if matches!(def.constraint, Constraint::Tied(_)) { Phase::Both } else { phase };
        plan.pin(shape.at(place), phase);
        plan.results.push((index, place));
    }

    #[inline]
    fn dying_place(&self, plan: &Plan, operand: &Operand) -> Option<Place> {
        let temp = operand.temp().filter(|&temp| operand.kill && self.search.is_in_bank(temp))?;
        Some(self.search.place_of(plan, temp))
    }

    /// The place of a dying operand that the result must take over, or that saves a copy.
    #[inline]
    fn inherited_place(&self, plan: &Plan, index: usize, offset: u16) -> Option<Place> {
        let instr = self.search.instr;
        let def = &instr.defs[index];
        let (operand, offset) = match (def.constraint, instr.opcode) {
            (Constraint::Tied(operand), _) => {
                return self.dying_place(plan, &instr.operands[usize::from(operand)]);
            }
            (Constraint::Fixed, _) => return None,
            (_, Opcode::Pseudo(Pseudo::Copy)) => (index, 0),
            (_, Opcode::Pseudo(Pseudo::Split)) => (0, offset),
            _ => return None,
        };
        let place = self.dying_place(plan, &instr.operands[operand])?.0 + offset;
        self.vacancies(plan, def).at(place.into())
    }

    #[inline]
    fn vacancies<'a>(&'a self, plan: &Plan, def: &'a Def) -> Vacancies<'a> {
        let (Search { file, instr, .. }, Request { shape, phase }) =
            (self.search, self.request(def));
        Vacancies { file, wishes: self.wishes, instr, def, shape, busy: plan.busy(phase) }
    }

    fn place_result(&self, plan: &mut Plan, def: &Def) -> Option<Place> {
        let request = self.request(def);
        if self.search.forced == ForcedPath::Evict {
            let lowest = self
                .search
                .file
                .places(request.shape)
                .find(|&place| !plan.is_pinned(request.shape.at(place), request.phase))?;
            return self.search.seize(plan, lowest, request).map(|()| lowest);
        } else if self.search.instr.opcode == Opcode::Pseudo(Pseudo::Collect) {
            return self.place_tuple(plan, def, request);
        }
        let preferred = match def.constraint {
            Constraint::PreferOperand(operand) => {
                self.dying_place(plan, &self.search.instr.operands[usize::from(operand)])
            }
            _ => None,
        };
        let free = self.vacancies(plan, def).best(preferred);
        if free.is_some() || self.search.forced == ForcedPath::Compact {
            return free;
        }
        self.search.find_room(plan, request, 0)
    }

    /// Weighs leaving parts where they are, and moving what lies between them, against copying
    /// the parts to a free place.
    fn place_tuple(&self, plan: &mut Plan, def: &Def, request: Request) -> Option<Place> {
        let Search { file, instr, .. } = self.search;
        let wish = self.wishes.wish(def.temp);
        let mut bases: SmallVec<[(i32, u16); 8]> = wish.map(|base| (base, 0)).into_iter().collect();
        let mut offset = 0;
        for part in &instr.operands {
            if let Some(place) = self.dying_place(plan, part) {
                let base = i32::from(place.0) - offset;
                match bases.iter_mut().find(|(known, _)| *known == base) {
                    Some((_, in_place)) => *in_place += part.halves,
                    None => bases.push((base, part.halves)),
                }
            }
            offset += i32::from(part.halves);
        }
        let cost = |place: Place| {
            let base = i32::from(place.0);
            let in_place =
                bases.iter().find(|(known, _)| *known == base).map_or(0, |found| found.1);
            let copied_later =
                if wish.is_some_and(|wish| wish != base) { request.shape.halves } else { 0 };
            (place, u32::from(request.shape.halves.saturating_sub(in_place) + copied_later))
        };

        let mut candidates: SmallVec<[Candidate; 8]> = bases
            .iter()
            .filter_map(|&(base, _)| file.admits(base, request.shape))
            .map(cost)
            .collect();
        let is_free = |plan: &Plan, place| plan.is_free(request.shape.at(place), request.phase);
        let best = candidates.iter().min_by_key(|(_, cost)| *cost).map(|&(place, _)| place);
        if let Some(place) = best.filter(|&place| is_free(plan, place)) {
            return Some(place);
        }
        let free = self.vacancies(plan, def).anywhere();
        if best.is_none() && free.is_some() || self.search.forced == ForcedPath::Compact {
            return free;
        }
        match free {
            Some(place) => candidates.insert(0, cost(place)),
            None => candidates = file.places(request.shape).map(cost).collect(),
        }
        self.search.cheapest(plan, request, candidates.into_iter(), 0).or(free)
    }

    /// The free place that most of a phi's operands already have, by the weight of their edges.
    pub fn operands_place(
        &self,
        plan: &Plan,
        arrived: impl Iterator<Item = (Temp, Place, f32)>,
    ) -> Option<Place> {
        let def = &self.search.instr.defs[0];
        let wish = self.wishes.wish(def.temp);
        let mut votes: SmallVec<[(Place, f32); 4]> = SmallVec::new();
        for (_, place, weight) in arrived.filter(|&(temp, ..)| self.search.is_in_bank(temp)) {
            match votes.iter_mut().find(|(known, _)| *known == place) {
                Some((_, sum)) => *sum += weight,
                None => votes.push((
                    place,
                    if wish == Some(place.0.into()) { 2.0 * weight } else { weight },
                )),
            }
        }
        votes.retain(|(place, _)| self.vacancies(plan, def).at(place.0.into()).is_some());
        votes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| place)
    }
}
