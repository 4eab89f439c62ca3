//! Integer, boolean and bit operations on scalars.

use super::cell::{Cell, Kind, Rows, Trust, each, mask, signed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    UMulHigh,
    SMulHigh,
    UDiv,
    SDiv,
    URem,
    SRem,
    SMod,
    UAddSaturate,
    SAddSaturate,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    UMin,
    UMax,
    SMin,
    SMax,
    Equal,
    NotEqual,
    ULess,
    SLess,
    ULessEqual,
    SLessEqual,
    BitCount,
    BitReverse,
    LowestBit,
    HighestBit,
    HighestSignedBit,
    /// Base, insert, offset, count.
    Insert,
    /// Base, offset, count.
    UExtract,
    SExtract,
    /// To this width.
    UConvert(u8),
    SConvert(u8),
    /// Two values of the width side by side, the first one low.
    Join,
    /// The low or the high half.
    Half(bool),
    Copy,
    /// Condition, if true, if false.
    Select,
    /// The first operand, undefined unless the second is true.
    Require,
    /// An index into something of this length.
    Index(u32),
    /// A 64-bit address plus an index times this stride.
    Offset {
        stride: u32,
        /// The address is in a descriptor's buffer, where a wild index must not reach another.
        bound: bool,
    },
}

/// `None` is undefined.
#[inline]
fn lift<const N: usize>(rows: Rows, width: u8, operation: impl Fn([u64; N]) -> Option<u64>) {
    let mask = mask(width);
    rows.map(|cells: [Cell; N]| {
        let mut trust = Trust::Sure;
        for cell in &cells {
            trust = trust.max(cell.bit_trust());
        }
        match operation(each(cells, |cell| cell.bits)) {
            Some(bits) => Cell { trust, ..Cell::exact(bits & mask) },
            None => Cell::UNDEFINED,
        }
    });
}

/// For an operation whose result one operand decides alone when it has this value.
#[inline]
fn absorbing(rows: Rows, width: u8, absorber: u64, operation: impl Fn(u64, u64) -> u64) {
    rows.map(|[a, b]| {
        let trust = |cell: Cell| cell.bit_trust();
        let decides = |cell: Cell| cell.bits == absorber && trust(cell) == Trust::Sure;
        let trust = if decides(a) || decides(b) { Trust::Sure } else { trust(a).max(trust(b)) };
        Cell { trust, ..Cell::exact(operation(a.bits, b.bits) & mask(width)) }
    });
}

/// A minimum or a maximum. Positive floats are ordered as their bits are, and shaders use that for
/// atomics on depths, so such a float keeps its error.
#[inline]
fn extreme(rows: Rows, first_wins: impl Fn(u64, u64) -> bool) {
    rows.map(|[a, b]| {
        let (won, lost) = if first_wins(a.bits, b.bits) { (a, b) } else { (b, a) };
        let trust = a.bit_trust().max(b.bit_trust());
        let real = |cell: Cell| f32::from_bits(cell.bits as u32);
        let is_ordered = |cell: Cell| match cell.kind {
            Kind::F32 => real(cell) > cell.error,
            kind => kind == Kind::Bits,
        };
        if trust != Trust::Unsure
            || a.trust.max(b.trust) != Trust::Sure
            || !is_ordered(a)
            || !is_ordered(b)
        {
            return Cell { trust, ..Cell::exact(won.bits) };
        }
        // Bits that are no finite float are far from any that are, and `max` ignores their NaN.
        let error = won.error.max(lost.error - (real(won) - real(lost)).abs());
        if error == 0.0 { Cell::exact(won.bits) } else { Cell { error, kind: Kind::F32, ..won } }
    });
}

impl IntOp {
    /// `width` is that of the first operand; for `Offset`, of the index.
    pub fn apply(self, width: u8, rows: Rows) {
        let s = move |bits: u64| signed(bits, width);
        let bits = u64::from(width);
        let lowest = s(1 << (width - 1));
        let divisible = move |a: u64, b: u64| b != 0 && !(s(a) == lowest && s(b) == -1);
        let fits = move |offset: u64, count: u64| offset.saturating_add(count) <= bits;
        let field = |count: u64| if count == 0 { 0 } else { mask(count as u8) };
        let highest = |value: u64| Some(value.checked_ilog2().map_or(u64::MAX, u64::from));
        match self {
            Self::Add => lift(rows, width, |[a, b]| Some(a.wrapping_add(b))),
            Self::Sub => lift(rows, width, |[a, b]| Some(a.wrapping_sub(b))),
            Self::Mul => absorbing(rows, width, 0, u64::wrapping_mul),
            Self::UMulHigh => {
                lift(rows, width, |[a, b]| Some(((u128::from(a) * u128::from(b)) >> width) as u64));
            }
            Self::SMulHigh => lift(rows, width, |[a, b]| {
                Some(((i128::from(s(a)) * i128::from(s(b))) >> width) as u64)
            }),
            Self::UDiv => lift(rows, width, |[a, b]| a.checked_div(b)),
            Self::URem => lift(rows, width, |[a, b]| a.checked_rem(b)),
            Self::SDiv => lift(rows, width, |[a, b]| divisible(a, b).then(|| (s(a) / s(b)) as u64)),
            Self::SRem => lift(rows, width, |[a, b]| divisible(a, b).then(|| (s(a) % s(b)) as u64)),
            Self::SMod => lift(rows, width, |[a, b]| {
                let rest = divisible(a, b).then(|| s(a) % s(b))?;
                Some(if rest != 0 && (rest < 0) != (s(b) < 0) { rest + s(b) } else { rest } as u64)
            }),
            Self::UAddSaturate => {
                lift(rows, width, |[a, b]| Some(a.saturating_add(b).min(mask(width))));
            }
            Self::SAddSaturate => lift(rows, width, |[a, b]| {
                Some(s(a).saturating_add(s(b)).clamp(lowest, !lowest) as u64)
            }),
            Self::And => absorbing(rows, width, 0, |a, b| a & b),
            Self::Or => absorbing(rows, width, mask(width), |a, b| a | b),
            Self::Xor => lift(rows, width, |[a, b]| Some(a ^ b)),
            Self::ShiftLeft => lift(rows, width, |[a, b]| (b < bits).then(|| a << b)),
            Self::ShiftRight => lift(rows, width, |[a, b]| (b < bits).then(|| a >> b)),
            Self::ShiftRightSigned => {
                lift(rows, width, |[a, b]| (b < bits).then(|| (s(a) >> b) as u64));
            }
            Self::UMin => extreme(rows, |a, b| a <= b),
            Self::UMax => extreme(rows, |a, b| a >= b),
            Self::SMin => extreme(rows, |a, b| s(a) <= s(b)),
            Self::SMax => extreme(rows, |a, b| s(a) >= s(b)),
            Self::Equal => lift(rows, 1, |[a, b]| Some((a == b).into())),
            Self::NotEqual => lift(rows, 1, |[a, b]| Some((a != b).into())),
            Self::ULess => lift(rows, 1, |[a, b]| Some((a < b).into())),
            Self::SLess => lift(rows, 1, |[a, b]| Some((s(a) < s(b)).into())),
            Self::ULessEqual => lift(rows, 1, |[a, b]| Some((a <= b).into())),
            Self::SLessEqual => lift(rows, 1, |[a, b]| Some((s(a) <= s(b)).into())),
            Self::BitCount => lift(rows, width, |[a]| Some(a.count_ones().into())),
            Self::BitReverse => lift(rows, width, |[a]| Some(a.reverse_bits() >> (64 - width))),
            Self::LowestBit => lift(rows, width, |[a]| highest(a & a.wrapping_neg())),
            Self::HighestBit => lift(rows, width, |[a]| highest(a)),
            Self::HighestSignedBit => lift(rows, width, |[a]| highest((s(a) ^ s(a) >> 63) as u64)),
            Self::Insert => lift(rows, width, |[base, insert, offset, count]| {
                let field = fits(offset, count).then(|| field(count) << (offset % 64))?;
                Some(base & !field | insert << (offset % 64) & field)
            }),
            Self::UExtract => lift(rows, width, |[base, offset, count]| {
                fits(offset, count).then(|| base >> (offset % 64) & field(count))
            }),
            Self::SExtract => lift(rows, width, |[base, offset, count]| match count {
                _ if !fits(offset, count) => None,
                0 => Some(0),
                _ => Some(signed(base >> offset, count as u8) as u64),
            }),
            Self::UConvert(to) => lift(rows, to, |[a]| Some(a)),
            Self::SConvert(to) => lift(rows, to, |[a]| Some(s(a) as u64)),
            Self::Join => rows.map(|[low, high]| join(low, high, width)),
            Self::Half(high) => rows.map(|[whole]| half(whole, width / 2, high)),
            Self::Copy => rows.map(|[a]| a),
            Self::Select => rows.map(|[condition, yes, no]| {
                let chosen = if condition.bits != 0 { yes } else { no };
                if condition.trust == Trust::Sure || yes == no {
                    return chosen;
                }
                let either = either(chosen, if condition.bits != 0 { no } else { yes });
                let either = either.filter(|_| condition.trust == Trust::Unsure);
                either.unwrap_or(chosen.doubted(condition.trust))
            }),
            Self::Require => rows.map(|[value, condition]| {
                value.doubted(if condition.bits == 0 { Trust::Undefined } else { condition.trust })
            }),
            Self::Index(length) => lift(rows, 32, |[a]| (a < length.into()).then_some(a)),
            Self::Offset { stride, bound } => lift(rows, 64, |[address, index]| {
                let offset = s(index).wrapping_mul(stride.into()) as u64;
                (!bound || offset < 1 << 30).then(|| address.wrapping_add(offset))
            }),
        }
    }
}

/// `chosen`, with an error that reaches as far as `other`, if they are floats that lie close.
fn either(chosen: Cell, other: Cell) -> Option<Cell> {
    let [a, b] = [chosen, other].map(|cell| f32::from_bits(cell.bits as u32));
    let error = chosen.error.max(other.error + (a - b).abs() * (1.0 + f32::EPSILON));
    let are_floats = matches!(
        (chosen.kind, other.kind),
        (Kind::F32, Kind::F32 | Kind::Bits) | (Kind::Bits, Kind::F32)
    );
    (are_floats && (a - b).abs() <= 1.0 / 256.0)
        .then(|| Cell { error, kind: Kind::F32, ..chosen }.doubted(other.trust))
}

/// Two packed halves keep their error, since packing is how they are stored.
pub fn join(low: Cell, high: Cell, width: u8) -> Cell {
    let bits = low.bits | high.bits << width;
    if low.kind == Kind::F16 || high.kind == Kind::F16 {
        let trust = low.trust.max(high.trust).min(Trust::Undefined);
        return Cell {
            error: low.error.max(high.error),
            trust,
            kind: Kind::Pair,
            ..Cell::exact(bits)
        };
    }
    Cell { trust: low.bit_trust().max(high.bit_trust()), ..Cell::exact(bits) }
}

pub fn half(whole: Cell, width: u8, high: bool) -> Cell {
    let bits = if high { whole.bits >> width } else { whole.bits } & mask(width);
    match whole.kind {
        Kind::Pair => Cell { bits, kind: Kind::F16, ..whole },
        _ => Cell { trust: whole.bit_trust(), ..Cell::exact(bits) },
    }
}
