//! The inputs of one trial. Each place that a shader reads has a gene that decides its values,
//! so a search can change some inputs and keep the rest.

use super::interpreter::cell::{from_real, mask};
use super::interpreter::hints::*;
use super::interpreter::program::{Class, Site};
use super::random::{Random, mix};
use super::world::DEVICE_MEMORY;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temper {
    /// Positive floats below 1, on which most formulas are defined.
    Mild,
    Signed,
    /// Floats of either sign up to 4, longer loops, and bit fields that are full.
    Large,
    /// Floats of either sign that are all far above 1, or far below it, where guards begin to act.
    Huge,
    Tiny,
    /// Multiples of an eighth, on which much arithmetic is exact.
    Round,
    /// Zeros, large and tiny values, and those that the shader compares with.
    Bold,
}

/// How long the loops are that an integer input ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Loops {
    Any,
    Short,
    Empty,
}

#[derive(Clone, Copy, Debug)]
struct Gene {
    seed: u32,
    temper: Temper,
}

#[derive(Clone, Debug)]
pub struct Choices {
    genes: [Gene; u128::BITS as usize],
    /// Decides the images, and the ids and positions of the invocations.
    pub seed: u64,
    /// Whether to fill a wave or more, where the number of invocations is free.
    pub crowded: bool,
    loops: Loops,
    is_reckless: bool,
}

impl Choices {
    pub fn new(random: &mut Random, temper: Temper) -> Self {
        let gene = Gene { seed: random.bits() as u32, temper };
        Self {
            genes: [gene; _],
            seed: random.bits(),
            crowded: false,
            loops: Loops::Any,
            is_reckless: random.one_in(3),
        }
    }

    pub fn mutate(&mut self, random: &mut Random, genes: u128) {
        for (_, gene) in
            self.genes.iter_mut().enumerate().filter(|(index, _)| genes >> index & 1 != 0)
        {
            use Temper::*;
            let temper =
                random.pick(&[Bold, Bold, Bold, Bold, Signed, Signed, Large, Large, Huge, Tiny]);
            *gene = Gene { seed: random.bits() as u32, temper };
        }
    }

    /// The same inputs with shorter loops, if there can be any.
    pub fn shortened(&self) -> Option<Self> {
        let loops = match self.loops {
            Loops::Any => Loops::Short,
            Loops::Short => Loops::Empty,
            Loops::Empty => return None,
        };
        Some(Self { loops, crowded: false, ..self.clone() })
    }

    /// Draws the images anew, or some of the other values.
    pub fn shake(&mut self, random: &mut Random) {
        self.crowded = false;
        if random.one_in(2) {
            self.seed = random.bits();
        }
        let rarity = random.pick(&[3, 8]);
        for index in 0..self.genes.len() {
            match random.below(2 * rarity) {
                0 => self.genes[index].seed = random.bits() as u32,
                1 => self.mutate(random, 1 << index),
                _ => {}
            }
        }
    }

    /// The bits of one of a site's values. `instance` tells them apart, as an address does.
    pub fn value(&self, site: &Site, instance: u64) -> u64 {
        let (Gene { seed, temper }, hint) = (self.genes[site.gene()], &site.hint);
        let seed = mix(site.key, seed.into());
        let own = Random::new(mix(seed, if hint.has(UNIFORM) { 0 } else { instance }));
        let mut draw = Draw {
            hint,
            temper,
            loops: self.loops,
            is_reckless: self.is_reckless,
            common: Random::new(seed),
            own,
        };
        let width = site.scalar.width;
        let is_float = match site.scalar.class {
            Class::Float => hint.has(FLOAT | HALVES) || !hint.has(INDEXES | STEERS | BIT_FIELDS),
            _ => width >= 32 && hint.has(FLOAT) && !hint.has(INDEXES | ENDS_LOOP),
        };
        let address =
            |draw: &mut Draw| DEVICE_MEMORY.start + (1 << 40) + (draw.own.bits() >> 32 << 8);
        mask(width)
            & if site.scalar.class == Class::Address || hint.has(ADDRESS) && width == 64 {
                address(&mut draw)
            } else if hint.has(ADDRESS_LOW | ADDRESS_HIGH) {
                address(&mut draw) >> if hint.has(ADDRESS_HIGH) { 32 } else { 0 }
            } else if is_float {
                from_real(draw.float(), width)
            } else if hint.has(HALVES) && !hint.has(INDEXES) {
                (0..4).fold(0, |bits, _| bits << 16 | from_real(draw.float(), 16))
            } else {
                draw.integer(width) as u64
            }
    }
}

struct Draw<'a> {
    hint: &'a Hint,
    temper: Temper,
    loops: Loops,
    is_reckless: bool,
    /// The same for all of a site's values, and different for each.
    common: Random,
    own: Random,
}

impl Draw<'_> {
    /// Usually one choice serves all of a site's values.
    fn mode(&mut self, count: u32) -> u32 {
        if self.common.one_in(4) { self.own.below(count) } else { self.common.below(count) }
    }

    fn target(&mut self) -> Option<f64> {
        let targets = self.hint.targets();
        (!targets.is_empty()).then(|| self.own.pick(targets))
    }

    fn float(&mut self) -> f64 {
        let hint = self.hint;
        let size = self.own.between(0.1, 1.0);
        // That a float must be positive is only a guess, which some trials do without.
        let is_free = !hint.has(POSITIVE) || self.is_reckless && !hint.has(INDEXES | ENDS_LOOP);
        let may_be_negative = self.temper != Temper::Mild && is_free;
        let sign = if may_be_negative && self.own.one_in(2) { -1.0 } else { 1.0 };
        if self.temper != Temper::Bold {
            return match self.temper {
                _ if hint.has(EXTENT) => (64.0 + size * 128.0).round(),
                _ if hint.has(SCALE) && !hint.has(ENDS_LOOP) => 1.0 / (64.0 + size * 128.0).round(),
                Temper::Round => sign * (size * 8.0).round() / 8.0,
                Temper::Large if !hint.has(ENDS_LOOP | INDEXES) => sign * size * 4.0,
                Temper::Huge if !hint.has(INDEXES) => sign * size * 32.0,
                Temper::Tiny if !hint.has(ENDS_LOOP) => sign * size / 2048.0,
                _ => sign * size,
            };
        }
        let value = match (self.mode(12), self.target()) {
            (0, Some(target)) => target,
            (1..=3, Some(target)) if target != 0.0 => target * self.own.between(0.3, 1.7),
            (0 | 4, _) if !hint.has(POSITIVE) => 0.0,
            (1 | 5, _) => 1.0,
            (2 | 6, _) => sign * size * 4.0,
            (7, _) => sign * size * 40.0,
            (8, _) => sign * size / 8.0,
            (9, _) => sign * size / 256.0,
            (10, _) => -size,
            _ => sign * size,
        };
        value.clamp(-1e4, 1e4)
    }

    fn integer(&mut self, width: u8) -> i64 {
        let hint = self.hint;
        let (is_bold, is_large) = (self.temper == Temper::Bold, self.temper == Temper::Large);
        let mode = self.mode(8);
        let aimed = self.target().map(|target| target.round() as i64);
        let mut range = |low: u32, high: u32| i64::from(low + self.own.below(high - low));
        let value = match (mode, aimed) {
            _ if self.loops != Loops::Any && hint.has(ENDS_LOOP) => {
                let aimed = aimed.filter(|&target| target < 64 && range(0, 2) == 0);
                aimed.unwrap_or(if self.loops == Loops::Short { range(1, 4) } else { 0 })
            }
            _ if hint.has(EXTENT) && !hint.has(ENDS_LOOP) && !(is_bold && mode < 4) => {
                range(256, 1024)
            }
            _ if hint.has(EXTENT) && (!is_bold || mode < 3) => range(4, 100),
            (0 | 1, Some(target)) if is_bold || !hint.has(ENDS_LOOP | BIT_FIELDS) => target,
            (2, Some(target)) if is_bold => target + range(0, 3) - 1,
            (3, _) if is_bold && !hint.has(POSITIVE) => 0,
            (4, _) if is_bold => range(0, 80),
            // A bound on the whole word is only a guess where its fields are used.
            _ if is_large && hint.has(BIT_FIELDS) && mode < 7 => return self.own.bits() as i64,
            _ if is_large && hint.has(ENDS_LOOP) => range(4, 12),
            _ if hint.has(ENDS_LOOP) && !(is_bold && hint.has(BIT_FIELDS)) => range(1, 5),
            // Small in each field, wherever the fields are.
            _ if hint.has(BIT_FIELDS) && hint.has(INDEXES | ENDS_LOOP) => {
                let fields = if is_bold { self.own.bits() } else { 0x0003_031f };
                (self.own.bits() & fields & 0x0fff_ffff) as i64
            }
            (6, _) if is_bold && hint.has(BIT_FIELDS) => -1,
            _ if hint.has(BIT_FIELDS) => self.own.bits() as i64,
            (5, _) if is_bold && !hint.has(INDEXES | POSITIVE) => -range(1, 9),
            _ if hint.has(STEERS) && hint.span > 0 => {
                range(hint.has(POSITIVE).into(), hint.span + 2)
            }
            _ if hint.has(STEERS) => range((hint.has(POSITIVE) || !is_bold).into(), 8),
            _ if hint.has(INDEXES | QUANTITY) => range(hint.has(POSITIVE).into(), 48),
            _ => match self.own.below(8) {
                0..3 => self.own.below(32).into(),
                3 => -i64::from(self.own.below(32)),
                4 => (1i64 << (width - 1)).wrapping_sub(self.own.below(2).into()),
                5 => (self.own.bits() >> self.own.below(64)) as i64,
                _ => self.own.bits() as i64,
            },
        };
        hint.bound.map_or(value, |bound| value.rem_euclid(bound.into()))
    }
}
