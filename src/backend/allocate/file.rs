//! One bank of the register file, in 16-bit halves.

use std::ops::{BitOr, Range};

use crate::backend::mir::{Bank, Class, Place, Temp};
use crate::isa::Reg;

/// Both banks begin at a multiple of this.
const HALVES: usize = 512;

/// Adjacent halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub place: Place,
    pub halves: u16,
}

impl Span {
    pub fn new(place: Place, halves: u16) -> Span {
        Span { place, halves }
    }

    pub fn end(self) -> u16 {
        self.place.0 + self.halves
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.place.0 < other.end() && other.place.0 < self.end()
    }

    fn indices(self) -> Range<usize> {
        let start = usize::from(self.place.0) % HALVES;
        start..start + usize::from(self.halves)
    }
}

/// The size and alignment of a value.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub halves: u16,
    /// A power of two.
    pub alignment: u16,
}

impl Shape {
    /// A 16-bit value goes to a low half, which every instruction can read.
    pub fn of(class: Class) -> Shape {
        let alignment = match class.bank {
            Bank::Sgpr => class.halves.next_power_of_two().min(8),
            _ => 2,
        };
        Shape { halves: class.halves, alignment }
    }

    pub fn in_any_half(self) -> Shape {
        if self.halves == 1 { Shape { alignment: 1, ..self } } else { self }
    }

    pub fn at(self, place: Place) -> Span {
        Span::new(place, self.halves)
    }
}

/// A set of one bank's halves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Halves([u64; HALVES / 64]);

impl Halves {
    /// Visits each word that a span touches, with the span's bits in it.
    #[inline]
    fn for_each_word(span: Span, mut visit: impl FnMut(usize, u64)) {
        let Range { mut start, end } = span.indices();
        if start % 64 + usize::from(span.halves) < 64 {
            return visit(start / 64, ((1 << span.halves) - 1) << (start % 64));
        }
        while start < end {
            let count = (end - start).min(64 - start % 64);
            visit(start / 64 % (HALVES / 64), u64::MAX >> (64 - count) << (start % 64));
            start += count;
        }
    }

    #[inline]
    pub fn insert(&mut self, span: Span) {
        Self::for_each_word(span, |word, bits| self.0[word] |= bits);
    }

    #[inline]
    pub fn remove(&mut self, span: Span) {
        Self::for_each_word(span, |word, bits| self.0[word] &= !bits);
    }

    #[inline]
    pub fn touches(&self, span: Span) -> bool {
        let mut common = 0;
        Self::for_each_word(span, |word, bits| common |= self.0[word] & bits);
        common != 0
    }

    /// How many registers have a half in the set.
    pub fn registers(&self) -> u16 {
        self.0.iter().map(|word| ((word | word >> 1) & (u64::MAX / 3)).count_ones() as u16).sum()
    }

    /// The first index in `from..end` whose membership is `member`, or else `end`.
    #[inline]
    fn next(&self, member: bool, mut from: usize, end: usize) -> usize {
        while from < end {
            let word = self.0[from / 64 % (HALVES / 64)];
            let rest = (if member { word } else { !word }) >> (from % 64);
            if rest != 0 {
                return end.min(from + rest.trailing_zeros() as usize);
            }
            from = (from | 63) + 1;
        }
        end
    }

    /// The places in `bounds` where a shape fits outside the set: the lowest in each gap, with
    /// the gap's size.
    #[inline]
    pub fn gaps(&self, bounds: Span, shape: Shape) -> impl Iterator<Item = (Place, u16)> {
        let (mut from, end) = (0, usize::from(bounds.halves));
        let slack = usize::from(shape.alignment) - 1;
        std::iter::from_fn(move || {
            while from < end {
                let start = self.next(false, from, end);
                from = self.next(true, start, end);
                let aligned = (start + slack) & !slack;
                if aligned + usize::from(shape.halves) <= from {
                    return Some((Place(bounds.place.0 + aligned as u16), (from - start) as u16));
                }
            }
            None
        })
    }

    /// A place in the smallest gap that will do, which keeps the large ones for tuples.
    pub fn best_gap(&self, bounds: Span, shape: Shape) -> Option<Place> {
        let mut best = (None, u16::MAX);
        for (place, size) in self.gaps(bounds, shape) {
            if size == shape.halves {
                return Some(place);
            } else if size < best.1 {
                best = (Some(place), size);
            }
        }
        best.0
    }
}

impl BitOr for Halves {
    type Output = Halves;

    fn bitor(self, other: Halves) -> Halves {
        Halves(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

pub struct File {
    pub bank: Bank,
    /// Where values may go. `vcc` and `m0` lie outside, and are only taken on request.
    pub bounds: Span,
    pub used: Halves,
    /// Meaningful for the halves in `used`.
    owners: [Temp; HALVES],
    /// The end of the highest register that has been used within the bounds.
    high_water: u16,
}

impl File {
    pub fn new(bank: Bank, registers: u32) -> File {
        let first = Place::of(if bank == Bank::Vgpr { Reg::vgpr(0) } else { Reg::sgpr(0) });
        let bounds = Span::new(first, 2 * registers as u16);
        File {
            bank,
            bounds,
            used: Halves::default(),
            owners: [Temp(0); HALVES],
            high_water: first.0,
        }
    }

    /// Whether a value may begin at `place`, which can be anything that offsets add up to.
    pub fn admits(&self, place: i32, shape: Shape) -> Option<Place> {
        let inside = place >= self.bounds.place.0.into()
            && place + i32::from(shape.halves) <= self.bounds.end().into();
        (inside && place as u16 & (shape.alignment - 1) == 0).then_some(Place(place as u16))
    }

    /// Every place where a shape may begin.
    pub fn places(&self, shape: Shape) -> impl Iterator<Item = Place> {
        let end = (self.bounds.end() + 1).saturating_sub(shape.halves);
        (self.bounds.place.0..end).step_by(shape.alignment.into()).map(Place)
    }

    /// Records whose halves these are, if they are used.
    #[inline]
    pub fn assign(&mut self, temp: Temp, span: Span) {
        self.set_owner(temp, span);
        self.touch(span);
    }

    #[inline]
    pub fn set_owner(&mut self, temp: Temp, span: Span) {
        match &mut self.owners[span.indices()] {
            [low, high] => (*low, *high) = (temp, temp),
            owners => owners.fill(temp),
        }
    }

    /// Counts registers among those that the code uses.
    #[inline]
    pub fn touch(&mut self, span: Span) {
        if span.end() <= self.bounds.end() {
            self.high_water = self.high_water.max(span.end());
        }
    }

    /// The values in a span, each once.
    pub fn owners_in(&self, span: Span) -> impl Iterator<Item = Temp> {
        let mut previous = None;
        let used = span.indices().filter(|&half| self.used.0[half / 64] >> (half % 64) & 1 != 0);
        used.map(|half| self.owners[half]).filter(move |&temp| previous.replace(temp) != Some(temp))
    }

    pub fn owners(&self) -> impl Iterator<Item = Temp> {
        self.owners_in(Span::new(self.bounds.place, HALVES as u16))
    }

    pub fn registers_used(&self) -> u32 {
        u32::from(self.high_water - self.bounds.place.0).div_ceil(2)
    }
}
