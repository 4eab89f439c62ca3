//! Which of the free places suits a result best.

use super::file::{File, Halves, Shape};
use super::wishes::Wishes;
use crate::backend::mir::{Def, Instr, Opcode, Place, Pseudo};
use crate::isa::{Op, Reg};

pub struct Vacancies<'a> {
    pub file: &'a File,
    pub wishes: &'a Wishes,
    pub instr: &'a Instr,
    pub def: &'a Def,
    pub shape: Shape,
    pub busy: Halves,
}

impl Vacancies<'_> {
    /// `preferred` is the place of a dying operand whose reuse gives a shorter encoding.
    #[inline]
    pub fn best(&self, preferred: Option<Place>) -> Option<Place> {
        self.named_register()
            .or_else(|| self.at(self.wishes.wish(self.def.temp)?))
            .or_else(|| self.unclaimed(preferred?))
            .or_else(|| self.anywhere())
    }

    /// A place that is asked for, if the result may and can go there.
    #[inline]
    pub fn at(&self, place: i32) -> Option<Place> {
        let any_half = self.def.any_half || self.instr.is_parallel_copy() || self.instr.is_phi();
        let shape = if any_half { self.shape.in_any_half() } else { self.shape };
        self.file.admits(place, shape).filter(|&place| !self.busy.touches(shape.at(place)))
    }

    #[inline]
    fn named_register(&self) -> Option<Place> {
        let register = self.wishes.affinities.of(self.def.temp).register?;
        let writes_m0 = match self.instr.opcode {
            Opcode::Machine(op) => op.is_salu() || op == Op::v_readfirstlane_b32,
            Opcode::Pseudo(pseudo) => pseudo == Pseudo::Copy,
        };
        let place = Place::of(register);
        let allowed = register == Reg::VCC || register == Reg::M0 && writes_m0;
        (allowed && !self.busy.touches(self.shape.at(place))).then_some(place)
    }

    /// A shorter encoding is not worth a copy, so it gives way to other values' claims.
    #[inline]
    fn unclaimed(&self, place: Place) -> Option<Place> {
        let span = self.shape.at(place);
        let claimed = self.wishes.claimed(self.file).touches(span)
            && self.wishes.claimed_during(self.file, self.def.temp).touches(span);
        self.at(place.0.into()).filter(|_| !claimed)
    }

    #[inline]
    pub fn anywhere(&self) -> Option<Place> {
        let Vacancies { file, wishes, def, shape, busy, .. } = *self;
        let avoided = busy | *wishes.claimed(file);
        self.seat_in_new_tuple(&avoided)
            .or_else(|| avoided.best_gap(file.bounds, shape))
            .or_else(|| (busy | wishes.claimed_during(file, def.temp)).best_gap(file.bounds, shape))
            .or_else(|| busy.best_gap(file.bounds, shape))
            .or_else(|| {
                let high = def.any_half && !wishes.affinities.of(def.temp).needs_low_half;
                busy.best_gap(file.bounds, shape.in_any_half()).filter(|_| high)
            })
    }

    /// The first part of a tuple looks for room for all of it.
    #[inline]
    fn seat_in_new_tuple(&self, avoided: &Halves) -> Option<Place> {
        let Vacancies { file, wishes, .. } = *self;
        let (target, offset) = wishes.open_tuple(self.def.temp)?;
        let shape = wishes.affinities.targets[target].shape;
        let seat = |base: Place| self.at(i32::from(base.0) + offset);
        avoided.best_gap(file.bounds, shape).and_then(seat).or_else(|| {
            let unclaimed = |base: &Place| !wishes.claimed(file).touches(shape.at(*base));
            let mut bases = file.places(shape).filter(unclaimed);
            bases.find_map(|base| seat(base).filter(|_| wishes.has_room(file, target, base)))
        })
    }
}
