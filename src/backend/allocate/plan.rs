//! Plans for one instruction in one bank, and the search that makes room in them.
//!
//! A [`Search`] only borrows the allocator's state, so trying a plan out changes nothing. A plan
//! records where each displaced value ends up, not how it got there: displacing it again
//! redirects its one move.

use smallvec::SmallVec;

use super::file::{File, Halves, Shape, Span};
use crate::backend::mir::{Class, Instr, Place, Temp};
use crate::backend::options::ForcedPath;

/// How many of the most promising places are worked out in full: for a result, and for a value
/// that it displaces.
const TRIALS: [usize; 2] = [4, 2];
/// The longest chain of values that displace each other.
const MAX_DEPTH: usize = 3;

/// When a value needs its registers: while the instruction reads, once it has written, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Reading,
    Writing,
    Both,
}

impl Phase {
    fn meets(self, other: Phase) -> bool {
        self == other || self == Phase::Both || other == Phase::Both
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub shape: Shape,
    pub phase: Phase,
}

impl Request {
    /// A value may only displace those of lower rank, so the search ends.
    fn rank(self) -> (Phase, u16) {
        (self.phase, self.shape.halves)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    reading: Halves,
    writing: Halves,
    /// The new place of each value that moves. No value is here twice.
    pub moves: Vec<(Temp, Place)>,
    /// Each def's index and place.
    pub results: Vec<(usize, Place)>,
    /// Results and constrained operands, which nothing may displace.
    pinned: Vec<(Span, Phase)>,
    pub displaced_twice: u32,
    pub discarded: u32,
}

impl Plan {
    pub fn reset(&mut self, used: Halves) {
        (self.reading, self.writing) = (used, used);
        self.moves.clear();
        self.results.clear();
        self.pinned.clear();
        (self.displaced_twice, self.discarded) = (0, 0);
    }

    #[inline]
    pub fn busy(&self, phase: Phase) -> Halves {
        match phase {
            Phase::Reading => self.reading,
            Phase::Writing => self.writing,
            Phase::Both => self.reading | self.writing,
        }
    }

    #[inline]
    pub fn is_free(&self, span: Span, phase: Phase) -> bool {
        (phase == Phase::Writing || !self.reading.touches(span))
            && (phase == Phase::Reading || !self.writing.touches(span))
    }

    #[inline]
    pub fn take(&mut self, span: Span, phase: Phase) {
        if phase != Phase::Writing {
            self.reading.insert(span);
        }
        if phase != Phase::Reading {
            self.writing.insert(span);
        }
    }

    #[inline]
    pub fn release(&mut self, span: Span, phase: Phase) {
        if phase != Phase::Writing {
            self.reading.remove(span);
        }
        if phase != Phase::Reading {
            self.writing.remove(span);
        }
    }

    #[inline]
    pub fn pin(&mut self, span: Span, phase: Phase) {
        self.take(span, phase);
        self.pinned.push((span, phase));
    }

    pub fn is_pinned(&self, span: Span, phase: Phase) -> bool {
        self.pinned.iter().any(|&(pinned, when)| pinned.overlaps(span) && when.meets(phase))
    }

    pub fn destination(&self, temp: Temp) -> Option<Place> {
        self.moves.iter().find(|(moved, _)| *moved == temp).map(|&(_, place)| place)
    }
}

/// A place, and what taking it costs apart from making room, in halves copied.
pub type Candidate = (Place, u32);

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub file: &'a File,
    pub places: &'a [Place],
    pub classes: &'a [Class],
    pub instr: &'a Instr,
    pub forced: ForcedPath,
}

impl Search<'_> {
    /// Starts a plan in which nothing moves.
    #[inline]
    pub fn begin(&self, plan: &mut Plan) {
        plan.reset(self.file.used);
        if self.instr.is_phi() {
            return;
        }
        // The moves for a copy join it, so its dying operands are in nobody's way.
        let released = if self.instr.is_parallel_copy() { Phase::Both } else { Phase::Writing };
        for operand in self.instr.operands.iter().filter(|operand| operand.kill) {
            if let Some(temp) = operand.temp().filter(|&temp| self.is_in_bank(temp)) {
                let halves = self.classes[temp.index()].halves;
                plan.release(Span::new(self.places[temp.index()], halves), released);
            }
        }
    }

    #[inline]
    pub fn is_in_bank(&self, temp: Temp) -> bool {
        self.classes[temp.index()].bank == self.file.bank
    }

    pub fn place_of(&self, plan: &Plan, temp: Temp) -> Place {
        plan.destination(temp).unwrap_or(self.places[temp.index()])
    }

    /// What a live value needs; nothing, if it is a dying operand of a copy.
    pub fn request_of(&self, temp: Temp) -> Option<Request> {
        let operands = if self.instr.is_phi() { &[][..] } else { &self.instr.operands };
        let dies = operands.iter().any(|operand| operand.kill && operand.temp() == Some(temp));
        let phase = match dies {
            true if self.instr.is_parallel_copy() => return None,
            true => Phase::Reading,
            false => Phase::Both,
        };
        Some(Request { shape: Shape::of(self.classes[temp.index()]), phase })
    }

    /// The values in the way, unless one of them cannot move.
    fn occupants(
        &self,
        plan: &Plan,
        span: Span,
        phase: Phase,
    ) -> Option<SmallVec<[(Temp, Request); 8]>> {
        if plan.is_pinned(span, phase) {
            return None;
        }
        let staying = self.file.owners_in(span).filter(|&temp| plan.destination(temp).is_none());
        let arriving = plan.moves.iter().filter_map(|&(temp, place)| {
            Span::new(place, self.classes[temp.index()].halves).overlaps(span).then_some(temp)
        });
        let mut occupants = SmallVec::new();
        for temp in staying.chain(arriving) {
            let request = self.request_of(temp).filter(|request| request.phase.meets(phase));
            occupants.extend(request.map(|request| (temp, request)));
        }
        Some(occupants)
    }

    /// Takes `place`, moving whatever is there. After a failure the plan is of no use.
    pub fn seize(&self, plan: &mut Plan, place: Place, request: Request) -> Option<()> {
        self.seize_at_depth(plan, place, request, 0)
    }

    fn seize_at_depth(
        &self,
        plan: &mut Plan,
        place: Place,
        request: Request,
        depth: usize,
    ) -> Option<()> {
        let span = request.shape.at(place);
        let mut occupants = self.occupants(plan, span, request.phase)?;
        for &(temp, _) in &occupants {
            self.lift(plan, temp);
        }
        let pins = plan.pinned.len();
        plan.pin(span, request.phase);
        occupants.sort_by_key(|(_, request)| std::cmp::Reverse(request.rank()));
        if self.forced == ForcedPath::Evict {
            // The worst order, in which large values push small ones aside again.
            occupants.reverse();
        }
        for (temp, request) in occupants {
            let place = self.find_room(plan, request, depth + 1)?;
            self.set_down(plan, temp, place);
        }
        plan.pinned.truncate(pins);
        Some(())
    }

    /// Takes a value out of the plan's registers, until it is set down again.
    pub fn lift(&self, plan: &mut Plan, temp: Temp) {
        if let Some(request) = self.request_of(temp) {
            plan.release(request.shape.at(self.place_of(plan, temp)), request.phase);
        }
        match plan.moves.iter_mut().find(|(moved, _)| *moved == temp) {
            Some((_, place)) => {
                *place = NOWHERE;
                plan.displaced_twice += 1;
            }
            None => plan.moves.push((temp, NOWHERE)),
        }
    }

    pub fn set_down(&self, plan: &mut Plan, temp: Temp, place: Place) {
        let index = plan.moves.iter().position(|(moved, _)| *moved == temp).expect("lifted");
        if place == self.places[temp.index()] {
            plan.moves.remove(index);
        } else {
            plan.moves[index].1 = place;
        }
    }

    /// Takes a free place if there is one, or else the one that is cheapest to clear.
    pub fn find_room(&self, plan: &mut Plan, request: Request, depth: usize) -> Option<Place> {
        if let Some(place) = plan.busy(request.phase).best_gap(self.file.bounds, request.shape) {
            plan.take(request.shape.at(place), request.phase);
            return Some(place);
        }
        if depth > MAX_DEPTH {
            return None;
        }
        self.cheapest(plan, request, self.file.places(request.shape).map(|place| (place, 0)), depth)
    }

    /// Works out the most promising candidates, each on a copy of the plan, and keeps the best.
    pub fn cheapest(
        &self,
        plan: &mut Plan,
        request: Request,
        candidates: impl Iterator<Item = Candidate>,
        depth: usize,
    ) -> Option<Place> {
        let mut promising: SmallVec<[(u32, Candidate); 8]> = SmallVec::new();
        for (place, cost) in candidates {
            let Some(occupants) = self.occupants(plan, request.shape.at(place), request.phase)
            else {
                continue;
            };
            if depth == 0 || occupants.iter().all(|(_, other)| other.rank() < request.rank()) {
                let moving: u32 =
                    occupants.iter().map(|&(temp, _)| self.cost_of_moving(temp)).sum();
                let at = promising.partition_point(|&(least, _)| least <= cost + moving);
                promising.insert(at, (cost + moving, (place, cost)));
                promising.truncate(TRIALS[depth.min(1)]);
            }
        }

        let spent = self.cost(plan);
        let mut best: Option<(u32, Place, Plan)> = None;
        let mut tried = 0;
        for (least, (place, cost)) in promising {
            if best.as_ref().is_some_and(|(lowest, ..)| *lowest <= spent + least) {
                break;
            }
            tried += 1;
            let mut trial = plan.clone();
            if self.seize_at_depth(&mut trial, place, request, depth).is_some() {
                let total = cost + self.cost(&trial);
                if best.as_ref().is_none_or(|(lowest, ..)| total < *lowest) {
                    best = Some((total, place, trial));
                }
            }
        }
        let (_, place, trial) = best?;
        *plan = trial;
        plan.discarded += tried - 1;
        Some(place)
    }

    /// More than its size: a value that leaves its place may have to come back at the next edge.
    fn cost_of_moving(&self, temp: Temp) -> u32 {
        u32::from(self.classes[temp.index()].halves) + 1
    }

    pub fn cost(&self, plan: &Plan) -> u32 {
        plan.moves.iter().map(|&(temp, _)| self.cost_of_moving(temp)).sum()
    }
}

/// The place of a lifted value: beyond both banks.
const NOWHERE: Place = Place(2048);
