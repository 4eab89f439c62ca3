//! One scalar of one invocation, and how far another legal execution may differ from it.

use half::f16;

use super::machine::lanes_of;

/// The interpreter's own result may be as far off as the machine's, to the other side.
pub const ERROR_MARGIN: f64 = 2.0;

/// Ordered so that the greater of two is what a value made from both deserves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// Every legal execution gives this value, give or take [`Cell::error`].
    #[default]
    Sure,
    /// Rounding or timing may tip a decision on the way, and then the value is another.
    Unsure,
    /// Any value is right.
    Undefined,
    /// Nothing was ever put here.
    Unset,
}

/// What last computed the bits. A bit cast or a trip through memory does not change it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Bits,
    F16,
    F32,
    F64,
    /// Two 16-bit floats.
    Pair,
}

/// How much of an exact float's terms cancelled out. A later operation may be done on those terms
/// first, and then rounds at their size. It is half an `f32`, so that a cell fits in 16 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cancelled(u16);

impl Cancelled {
    pub const NOTHING: Self = Self(0);

    #[inline(always)]
    pub fn at_least(size: f64) -> Self {
        Self((size as f32).abs().to_bits().div_ceil(1 << 16).min(f32::MAX.to_bits() >> 16) as u16)
    }

    #[inline(always)]
    pub fn size(self) -> f64 {
        f32::from_bits(u32::from(self.0) << 16).into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    /// Zero-extended. A boolean is 0 or 1.
    pub bits: u64,
    /// A bound on the absolute error of a float.
    pub error: f32,
    pub cancelled: Cancelled,
    pub trust: Trust,
    pub kind: Kind,
}

impl Cell {
    pub const UNSET: Cell = Cell::exact(0).with(Trust::Unset);
    pub const UNDEFINED: Cell = Cell::exact(0).with(Trust::Undefined);

    pub const fn exact(bits: u64) -> Self {
        Self {
            bits,
            error: 0.0,
            cancelled: Cancelled::NOTHING,
            trust: Trust::Sure,
            kind: Kind::Bits,
        }
    }

    pub fn float(value: f32) -> Self {
        Self::exact(value.to_bits().into())
    }

    const fn with(self, trust: Trust) -> Self {
        Self { trust, ..self }
    }

    /// The cell, trusted no more than something else that it depends on.
    #[inline(always)]
    pub fn doubted(self, trust: Trust) -> Self {
        self.with(self.trust.max(trust.min(Trust::Undefined)))
    }

    /// Whether a fault would have to be gross to show in it.
    #[inline]
    pub fn is_vague(self) -> bool {
        let size = || f32::from_bits(self.bits as u32).abs() + 1.0 / 16.0;
        self.trust != Trust::Sure || self.kind == Kind::F32 && self.error > size() / 256.0
    }

    /// How far the very bits can be relied on: a computed zero may have either sign.
    #[inline(always)]
    pub fn bit_trust(self) -> Trust {
        let trust = self.trust.min(Trust::Undefined);
        let zero = match self.kind {
            Kind::Bits => return trust,
            Kind::F16 => self.bits << 49 == 0,
            Kind::F32 => self.bits << 33 == 0,
            Kind::F64 => self.bits << 1 == 0,
            Kind::Pair => self.bits & 0x7fff == 0 || self.bits & 0x7fff_0000 == 0,
        };
        if zero || self.error != 0.0 { trust.max(Trust::Unsure) } else { trust }
    }
}

impl Kind {
    #[inline]
    pub fn of_float(width: u8) -> Self {
        match width {
            32 => Self::F32,
            16 => Self::F16,
            _ => Self::F64,
        }
    }
}

#[inline]
pub fn mask(width: u8) -> u64 {
    u64::MAX >> (64 - width)
}

#[inline]
pub fn signed(bits: u64, width: u8) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width)
}

#[inline(always)]
pub fn to_real(bits: u64, width: u8) -> f64 {
    match width {
        32 => f32::from_bits(bits as u32).into(),
        16 => half_to_real(bits),
        _ => f64::from_bits(bits),
    }
}

/// Rounds to nearest even.
#[inline(always)]
pub fn from_real(value: f64, width: u8) -> u64 {
    match width {
        32 => (value as f32).to_bits().into(),
        16 => half_from_real(value),
        _ => value.to_bits(),
    }
}

#[inline(never)]
fn half_to_real(bits: u64) -> f64 {
    f16::from_bits(bits as u16).to_f64()
}

#[inline(never)]
fn half_from_real(value: f64) -> u64 {
    f16::from_f64_const(value).to_bits().into()
}

/// `array::map`, which is not reliably inlined into a loop over the lanes.
#[inline(always)]
pub fn each<T: Copy, U: Copy, const N: usize>(items: [T; N], function: impl Fn(T) -> U) -> [U; N] {
    let mut results = [function(items[0]); N];
    for index in 1..N {
        results[index] = function(items[index]);
    }
    results
}

/// The rows of the register file that one scalar operation reads and writes.
pub struct Rows<'a> {
    pub cells: &'a mut [Cell],
    pub width: usize,
    pub lanes: u64,
    pub result: usize,
    pub operands: [usize; 4],
}

impl Rows<'_> {
    /// The result of an operation on one lane.
    pub fn single(operands: &[Cell], operation: impl FnOnce(Rows)) -> Cell {
        let mut cells = [Cell::UNDEFINED; 5];
        cells[..operands.len()].copy_from_slice(operands);
        let operands = [0, 1, 2, 3];
        operation(Rows { cells: &mut cells, width: 1, lanes: 1, result: 4, operands });
        cells[4]
    }

    #[inline(always)]
    pub fn map<const N: usize>(mut self, operation: impl Fn([Cell; N]) -> Cell) {
        self.try_map(
            #[inline(always)]
            |operands| Some(operation(operands)),
        );
    }

    /// Returns the lanes that got no result.
    #[inline(always)]
    pub fn try_map<const N: usize>(
        &mut self,
        operation: impl Fn([Cell; N]) -> Option<Cell>,
    ) -> u64 {
        // Rows of one length need one check of bounds between them.
        let cells = std::cell::Cell::from_mut(self.cells).as_slice_of_cells();
        let row = |first: usize| &cells[first..first + self.width];
        let operands: [usize; N] = *self.operands.first_chunk().expect("at most four operands");
        let (operands, result) = (each(operands, row), row(self.result));
        let mut rest = 0;
        for lane in lanes_of(self.lanes) {
            match operation(each(operands, |row| row[lane].get())) {
                Some(cell) => result[lane].set(cell),
                None => rest |= 1 << lane,
            }
        }
        rest
    }
}
