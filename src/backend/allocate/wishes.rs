//! Where the targets of [`Affinities`] are going to be.
//!
//! The first value that is placed for a target decides that, and claims the other seats. Claims
//! are soft: other values keep out of them as long as there is room elsewhere.

use std::ops::Range;

use super::affinity::{Affinities, HORIZON, Position};
use super::file::{File, Halves, Span};
use crate::backend::mir::{Bank, Place, Temp};

struct Claim {
    span: Span,
    from: Position,
    until: Position,
}

#[derive(Default)]
struct Claims {
    list: Vec<Claim>,
    halves: Halves,
    next_expiry: Position,
}

pub struct Wishes {
    pub affinities: Affinities,
    pub now: Position,
    bases: Vec<Option<Place>>,
    claims: [Claims; 2],
}

impl Wishes {
    pub fn new(affinities: Affinities) -> Wishes {
        let bases = vec![None; affinities.targets.len()];
        Wishes { affinities, now: 0, bases, claims: Default::default() }
    }

    /// Moves on to the next instruction.
    #[inline]
    pub fn advance(&mut self) {
        self.now += 1;
        if self.claims.iter().any(|claims| claims.next_expiry <= self.now) {
            self.expire();
        }
    }

    fn expire(&mut self) {
        for claims in self.claims.iter_mut().filter(|claims| claims.next_expiry <= self.now) {
            claims.list.retain(|claim| claim.until > self.now);
            claims.halves = Halves::default();
            claims.list.iter().for_each(|claim| claims.halves.insert(claim.span));
            claims.next_expiry =
                claims.list.iter().map(|claim| claim.until).min().unwrap_or(Position::MAX);
        }
    }

    /// The targets that a value leads to, each with the value's offset in it.
    #[inline]
    fn route(&self, temp: Temp) -> impl Iterator<Item = (usize, i32)> {
        std::iter::successors(self.affinities.bound_for(temp), |&(target, offset)| {
            let (next, further) =
                self.affinities.bound_for(self.affinities.targets[target].temp?)?;
            Some((next, offset + further))
        })
        .take(HORIZON)
    }

    /// Where a value should go, if that has been decided.
    #[inline]
    pub fn wish(&self, temp: Temp) -> Option<i32> {
        self.route(temp)
            .find_map(|(target, offset)| Some(i32::from(self.bases[target]?.0) + offset))
    }

    /// The widest tuple that a value leads to and that has no place yet.
    #[inline]
    pub fn open_tuple(&self, temp: Temp) -> Option<(usize, i32)> {
        let targets = &self.affinities.targets;
        self.route(temp)
            .take_while(|&(target, _)| self.bases[target].is_none())
            .filter(|&(target, _)| !targets[target].is_phi)
            .max_by_key(|&(target, _)| targets[target].shape.halves)
    }

    pub fn claimed(&self, file: &File) -> &Halves {
        &self.claims[file.bank as usize].halves
    }

    /// The claims that begin while a value is still live.
    pub fn claimed_during(&self, file: &File, temp: Temp) -> Halves {
        let end = self.affinities.of(temp).end;
        let mut halves = Halves::default();
        let claims = self.claims[file.bank as usize].list.iter();
        claims.filter(|claim| claim.from < end).for_each(|claim| halves.insert(claim.span));
        halves
    }

    /// Whether each seat of a tuple at `base` will be free by the time that it is needed.
    pub fn has_room(&self, file: &File, target: usize, base: Place) -> bool {
        self.affinities.seats_of(target).iter().all(|seat| {
            let span = Span::new(Place(base.0 + seat.offset), seat.halves);
            let needed = if seat.needed < self.now {
                self.affinities.targets[target].complete
            } else {
                seat.needed
            };
            let leaves = |temp| {
                self.affinities.of(temp).end <= needed
                    || self.route(temp).any(|(to, _)| to == target)
            };
            file.owners_in(span).all(leaves)
        })
    }

    /// Notes that a value has been placed, which decides the open targets that it leads to.
    #[inline]
    pub fn settle(&mut self, file: &File, temp: Temp, place: Place) {
        let mut next = self.affinities.bound_for(temp);
        let mut base = i32::from(place.0);
        while let Some((index, offset)) = next.filter(|&(target, _)| self.bases[target].is_none()) {
            let target = &self.affinities.targets[index];
            base -= offset;
            let Some(base) = file.admits(base, target.shape) else { break };
            let suits = match target.temp.filter(|_| target.is_phi) {
                // An operand that has missed its seat must not lead a phi away from the next one.
                Some(phi) => self.wish(phi).is_none_or(|wish| wish == i32::from(base.0)),
                None => self.has_room(file, index, base),
            };
            if !suits {
                break;
            }
            next = target.temp.and_then(|temp| self.affinities.bound_for(temp));
            self.decide(file, index, base);
        }
    }

    /// A loop's phi is placed before the values that its last block brings.
    pub fn settle_phi(&mut self, file: &File, temp: Temp, place: Place) {
        if let Some(target) = self.affinities.target_defining(temp) {
            self.decide(file, target, place);
        }
        self.settle(file, temp, place);
    }

    fn decide(&mut self, file: &File, target: usize, base: Place) {
        self.bases[target] = Some(base);
        let until = self.affinities.targets[target].complete;
        if until <= self.now {
            return;
        }
        for seat in self.affinities.targets[target].seats.clone() {
            let seat = &self.affinities.seats[seat as usize];
            let span = Span::new(Place(base.0 + seat.offset), seat.halves);
            let from = if seat.needed > self.now { seat.needed } else { until };
            self.claim(file.bank, span, from..until);
        }
    }

    /// Keeps other values out of a span: from now on if that is easy, and else during `time`.
    pub fn claim(&mut self, bank: Bank, span: Span, time: Range<Position>) {
        let claims = &mut self.claims[bank as usize];
        claims.next_expiry = claims.next_expiry.min(time.end);
        claims.halves.insert(span);
        // A chain of phis claims one register over and over.
        match claims.list.last_mut().filter(|last| last.span == span) {
            Some(last) => {
                (last.from, last.until) = (last.from.min(time.start), last.until.max(time.end))
            }
            None => claims.list.push(Claim { span, from: time.start, until: time.end }),
        }
    }
}
