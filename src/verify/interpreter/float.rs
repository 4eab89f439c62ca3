//! Float operations on scalars, each with a bound on how far a legal implementation may stray.
//!
//! The bounds follow Vulkan's tables of precision. A sum's bound grows with its operands rather
//! than its result, which leaves room for fusing and reassociating. An exact sum has no error, but
//! remembers what [`Cancelled`] in it for the first operation that rounds.

use std::f64::consts::{LN_2, PI};

use super::cell::{
    Cancelled, Cell, ERROR_MARGIN, Kind, Rows, Trust, each, from_real, mask, signed, to_real,
};

/// A float type, and the rules that the module sets for an operation on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Float {
    pub width: u8,
    /// `NoContraction`: each operation rounds once, in its place.
    pub precise: bool,
    /// The module names a rounding mode, so a conversion has no choice.
    pub fixed_rounding: bool,
    pub toward_zero: bool,
    pub keeps_denormals: bool,
    pub flushes_denormals: bool,
    /// `SignedZeroInfNanPreserve`.
    pub keeps_specials: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Mix,
    Negate,
    Abs,
    Sign,
    Min,
    Max,
    /// Of a NaN and a number, the number.
    NumberMin,
    NumberMax,
    Floor,
    Ceil,
    Trunc,
    Round,
    RoundEven,
    Fract,
    Sqrt,
    InverseSqrt,
    Exp2,
    Log2,
    Pow,
    Sin,
    Cos,
    Tanh,
    Asinh,
    Asin,
    Acos,
    Atan2,
    Ldexp,
    Significand,
    Exponent,
    /// The result if the operands are less, equal, greater, unordered: bits 0 to 3.
    Compare(u8),
    IsNan,
    IsInf,
    /// From a float of this width.
    Convert(u8),
    FromInteger {
        width: u8,
        signed: bool,
    },
    ToInteger {
        width: u8,
        signed: bool,
    },
    QuantizeToHalf,
}

pub const LESS: u8 = 1;
pub const EQUAL: u8 = 2;
pub const GREATER: u8 = 4;
pub const UNORDERED: u8 = 8;

#[derive(Clone, Copy)]
struct Real {
    value: f64,
    error: f64,
    cancelled: f64,
}

impl Real {
    fn new(value: f64, error: f64) -> Self {
        Self { value, error, cancelled: 0.0 }
    }

    /// The sum of the sizes of its terms.
    #[inline(always)]
    fn size(self) -> f64 {
        self.value.abs() + self.cancelled
    }

    /// The least size that it can have, and whether that is clear of zero. Near a pole, only an
    /// operand that is clear of it even with the margin gives a bound on the result.
    #[inline(always)]
    fn least(self) -> (f64, bool) {
        let (least, limit) =
            (self.value.abs() - ERROR_MARGIN * self.error, self.value.abs() * 0.01);
        (least.max(limit), self.error == 0.0 || least > limit)
    }
}

/// A result before it is rounded, and the doubt that the operation itself adds.
struct Estimate {
    value: f64,
    error: f64,
    cancelled: f64,
    trust: Trust,
}

#[inline]
fn sure(value: f64, error: f64) -> Estimate {
    Estimate { value, error, cancelled: 0.0, trust: Trust::Sure }
}

/// `size` is the sum of the sizes of its terms.
#[inline]
fn exact(value: f64, size: f64) -> Estimate {
    Estimate { cancelled: (size - value.abs()).max(0.0), ..sure(value, 0.0) }
}

#[inline]
fn sure_if(holds: bool, value: f64, error: f64) -> Estimate {
    Estimate { trust: if holds { Trust::Sure } else { Trust::Unsure }, ..sure(value, error) }
}

const UNDEFINED: Estimate =
    Estimate { value: f64::NAN, error: 0.0, cancelled: 0.0, trust: Trust::Undefined };

/// The limits of one width.
#[derive(Clone, Copy)]
pub struct Precision {
    /// One unit in the last place, relative to the value, at its widest.
    pub unit: f64,
    pub smallest_normal: f64,
    pub largest: f64,
    /// The absolute error of a sine, and the relative one of an arc tangent.
    pub angle: f64,
    /// Low bits of an `f64` that are 0 in a number so short that sums of such are exact in any order.
    long_bits: u64,
}

impl Precision {
    #[inline(always)]
    pub fn of(width: u8) -> Self {
        let (unit, smallest_normal, largest, angle, short) = match width {
            32 => {
                (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), f32::MAX.into(), 1.0 / 2048.0, 15)
            }
            16 => (1.0 / 1024.0, 1.0 / 16384.0, 65504.0, 1.0 / 128.0, 5),
            _ => (f64::EPSILON, f64::MIN_POSITIVE, f64::MAX, 1.0 / 2048.0, 23),
        };
        Self { unit, smallest_normal, largest, angle, long_bits: mask(52 - short) }
    }

    #[inline(always)]
    fn all_short<const N: usize>(self, values: [f64; N]) -> bool {
        let mut bits = 0;
        for value in &values {
            bits |= value.to_bits();
        }
        bits & self.long_bits == 0
    }

    /// Whether these lose no digit in a sum whose terms have this size in all.
    #[inline(always)]
    fn all_fit<const N: usize>(self, values: [f64; N], size: f64) -> bool {
        let last_place = f64::from_bits(size.to_bits() & !mask(52)) * self.unit;
        let fits = |value: &f64| (value / last_place) as i64 as f64 * last_place == *value;
        last_place == 0.0 || values.iter().all(fits)
    }
}

#[inline]
fn is_power_of_two(real: Real) -> bool {
    real.error + real.cancelled == 0.0 && real.value.to_bits() << 12 == 0
}

impl Float {
    #[inline]
    pub fn plain(width: u8) -> Self {
        Self { width, ..Self::default() }
    }

    #[inline(always)]
    fn read(self, cell: Cell, limits: Precision) -> Real {
        let (value, error) = (to_real(cell.bits, self.width), cell.error.into());
        let cancelled = if self.precise { 0.0 } else { cell.cancelled.size() };
        if value.abs() < limits.smallest_normal && value != 0.0 && !self.keeps_denormals {
            return Real { value, error: error + limits.smallest_normal, cancelled };
        }
        Real { value, error, cancelled }
    }

    /// What one step can lose among terms of this size in all, in whatever order they are taken.
    /// `may_vanish` says that a term or a partial sum may be a denormal.
    #[inline(always)]
    fn rounding(self, size: f64, may_vanish: bool, limits: Precision) -> f64 {
        if size >= limits.largest {
            // A partial result may overflow.
            return size;
        }
        let underflow = match (may_vanish && size != 0.0, self.keeps_denormals) {
            (false, _) => 0.0,
            (true, false) => limits.smallest_normal,
            (true, true) => limits.smallest_normal * limits.unit,
        };
        (limits.unit * size).max(underflow)
    }

    #[inline(always)]
    fn read_all<const N: usize>(self, cells: [Cell; N], limits: Precision) -> [Real; N] {
        each(
            cells,
            #[inline(always)]
            |cell| self.read(cell, limits),
        )
    }

    #[inline(always)]
    fn write(self, estimate: Estimate, trust: Trust, limits: Precision) -> Cell {
        let Estimate { value, error, cancelled, .. } = estimate;
        let trust = trust.max(estimate.trust);
        let ordinary =
            value.abs() >= limits.smallest_normal && value.abs() + error < limits.largest;
        if (ordinary || value == 0.0 && error < 1.0) && !self.toward_zero && !self.keeps_specials {
            // Without an error, only the bits of a precise result are certain to be these.
            let kind = match self.precise && error == 0.0 && value != 0.0 {
                true => Kind::Bits,
                false => Kind::of_float(self.width),
            };
            let (bits, cancelled) = (from_real(value, self.width), Cancelled::at_least(cancelled));
            return Cell { bits, error: error as f32, cancelled, trust, kind };
        }
        self.write_unusual(Estimate { trust, ..estimate }, limits)
    }

    #[cold]
    fn write_unusual(self, estimate: Estimate, limits: Precision) -> Cell {
        let Estimate { value, mut error, cancelled, mut trust } = estimate;
        let mut bits = from_real(value, self.width);
        if self.toward_zero && to_real(bits, self.width).abs() > value.abs() {
            bits -= 1;
        }
        let rounded = to_real(bits, self.width);
        let mut kind = Kind::of_float(self.width);
        if !rounded.is_finite() {
            let is_certain = self.keeps_specials && (error == 0.0 || !error.is_finite());
            trust = if is_certain { trust } else { Trust::Undefined };
            // Which NaN it is, is left open.
            error = if rounded.is_nan() { f32::MIN_POSITIVE.into() } else { 0.0 };
        } else if error.is_nan() || error != 0.0 && value.abs() + error >= limits.largest {
            (trust, error) = (trust.max(Trust::Unsure), limits.largest);
        } else if value != 0.0 && value.abs() < limits.smallest_normal {
            match (self.keeps_denormals, self.flushes_denormals && error == 0.0) {
                (true, _) if error == 0.0 && (self.precise || rounded == value) => {}
                (true, _) => error += limits.smallest_normal * limits.unit,
                (_, true) if self.precise => bits = 0,
                _ => error += limits.smallest_normal,
            }
        }
        let is_zero = to_real(bits, self.width) == 0.0;
        if error == 0.0 && self.precise && (!is_zero || self.keeps_specials && value == 0.0) {
            kind = Kind::Bits;
        }
        let error =
            if error == 0.0 { 0.0 } else { (error as f32).clamp(f32::from_bits(1), f32::MAX) };
        Cell { bits, error, cancelled: Cancelled::at_least(cancelled), trust, kind }
    }

    #[inline(always)]
    fn lift<const N: usize>(self, rows: Rows, operation: impl Fn([Real; N]) -> Estimate) {
        let limits = Precision::of(self.width);
        rows.map(
            #[inline(always)]
            |cells: [Cell; N]| {
                let estimate = operation(self.read_all(cells, limits));
                self.write(estimate, worst(&cells), limits)
            },
        );
    }

    /// For an operation that gives an integer or a boolean, and whether that is certain.
    #[inline(always)]
    fn decide<const N: usize>(
        self,
        rows: Rows,
        operation: impl Fn([Real; N]) -> Option<(u64, bool)>,
    ) {
        let limits = Precision::of(self.width);
        rows.map(
            #[inline(always)]
            |cells: [Cell; N]| match operation(self.read_all(cells, limits)) {
                Some((bits, true)) => Cell::exact(bits).doubted(worst(&cells)),
                Some((bits, false)) => Cell::exact(bits).doubted(worst(&cells).max(Trust::Unsure)),
                None => Cell::UNDEFINED,
            },
        );
    }

    /// For a function that is constant between its steps.
    #[inline]
    fn stairs(self, rows: Rows, function: impl Fn(f64) -> f64) {
        self.lift(rows, |[x]| {
            let level =
                x.error == 0.0 || function(x.value - x.error) == function(x.value + x.error);
            sure_if(level, function(x.value), 0.0)
        });
    }

    /// `sign` is 1 for the maximum and -1 for the minimum.
    #[inline(always)]
    fn extreme(self, rows: Rows, sign: f64, ignores_nan: bool) {
        let limits = Precision::of(self.width);
        rows.map(
            #[inline(always)]
            |cells: [Cell; 2]| {
                let [a, b] = self.read_all(cells, limits);
                let lead = if a.value == b.value { 0.0 } else { sign * (a.value - b.value) };
                if lead.is_nan() && !(ignores_nan && self.keeps_specials) {
                    return Cell::UNDEFINED;
                }
                let (winner, won, lost) = if lead >= 0.0 || b.value.is_nan() {
                    (cells[0], a, b)
                } else {
                    (cells[1], b, a)
                };
                let error = won.error.max(lost.error - lead.abs()) as f32;
                let is_clear =
                    lead.abs() > won.error + lost.error && won.value != 0.0 && error == 0.0;
                let kind = if is_clear { winner.kind } else { Kind::of_float(self.width) };
                Cell { error, trust: worst(&cells), kind, ..winner }
            },
        );
    }
}

#[inline(always)]
pub fn worst(cells: &[Cell]) -> Trust {
    let mut trust = Trust::Sure;
    for cell in cells {
        trust = trust.max(cell.trust);
    }
    trust.min(Trust::Undefined)
}

fn exp2(x: Real, unit: f64) -> Estimate {
    let value = x.value.exp2();
    let spread = if x.error < 0.1 { x.error * LN_2 * 1.04 } else { x.error.exp2() - 1.0 };
    let error = value * (spread + (3.0 + 2.0 * x.value.abs()) * unit);
    sure(value, if value == 0.0 { (x.value + x.error).exp2() } else { error })
}

fn log2(x: Real, unit: f64) -> Estimate {
    let value = x.value.log2();
    let (least, is_clear) = x.least();
    let spread = x.error / (LN_2 * least);
    sure_if(x.value > 0.0 && is_clear, value, spread + unit * (3.0 * value.abs()).max(8.0))
}

fn pow(x: Real, y: Real, unit: f64) -> Estimate {
    if x.value < 0.0 || x.value == 0.0 && y.value <= y.error {
        return UNDEFINED;
    }
    if x.value == 0.0 {
        return sure_if(x.error == 0.0, 0.0, x.error.powf(y.value));
    }
    let log = log2(x, unit);
    let value = y.value * log.value;
    let error =
        log.error * (y.value.abs() + y.error) + log.value.abs() * y.error + unit * value.abs();
    Estimate { trust: log.trust, ..exp2(Real::new(value, error), unit) }
}

/// How far an arc sine or cosine moves, which is steep near 1.
fn arc_error(x: Real, limits: Precision) -> f64 {
    let error = x.error + 2.0 * limits.unit;
    let near_one = (x.value.abs() + error).min(1.0);
    near_one.asin() - (near_one - 2.0 * error).max(-1.0).asin() + limits.angle
}

impl FloatOp {
    /// `float` is the result's type, or the operands' where the result is not a float.
    pub fn apply(self, float: Float, rows: Rows) {
        // Most of the verifier's time goes here, so the usual type gets loops of its own.
        let usual = Float::plain(32);
        if float == usual { self.apply_as(usual, rows) } else { self.apply_as(float, rows) }
    }

    #[inline(always)]
    fn apply_as(self, float: Float, rows: Rows) {
        let limits = Precision::of(float.width);
        let unit = limits.unit;
        // An `f64` holds enough of a narrower sum to round it to nearest, but not toward zero.
        let rounds_once = float.precise && !(float.toward_zero && float.width == 64);
        let add = move |a: Real, b: Real| {
            let (mut value, error) = (a.value + b.value, a.error + b.error);
            let size = a.size() + b.size();
            let is_short = || {
                limits.all_short([a.value, b.value, value])
                    && limits.all_fit([a.value, b.value], size)
            };
            if error == 0.0 && (rounds_once || is_short()) {
                let is_absorbed = value == a.value || value == b.value;
                if float.toward_zero && a.value * b.value < 0.0 && is_absorbed {
                    value *= 1.0 - f64::EPSILON;
                }
                return if float.precise { sure(value, 0.0) } else { exact(value, size) };
            }
            sure(value, error + float.rounding(size, size > value.abs(), limits))
        };
        let spread =
            |a: Real, b: Real| a.error * (b.value.abs() + b.error) + b.error * a.value.abs();
        let is_tiny = move |product: f64, spread: f64| {
            product != 0.0 && product.abs() * (1.0 - unit) - spread < limits.smallest_normal
        };
        match self {
            Self::Add => float.lift(rows, |[a, b]| add(a, b)),
            Self::Sub => float.lift(rows, |[a, b]| add(a, Real { value: -b.value, ..b })),
            Self::Mul => float.lift(rows, |[a, b]| {
                let (value, error, size) = (a.value * b.value, spread(a, b), a.size() * b.size());
                let is_exact = a.error + b.error == 0.0
                    && (rounds_once
                        || is_power_of_two(a)
                        || is_power_of_two(b)
                        || limits.all_short([a.value, b.value, value])
                            && limits.all_fit([value], size));
                if is_exact {
                    return exact(value, size);
                }
                sure(value, error + float.rounding(size, is_tiny(value, error), limits))
            }),
            Self::Div => float.lift(rows, |[a, b]| {
                let (value, divisor) = (a.value / b.value, b.value.abs());
                if divisor == 0.0 && !(float.keeps_specials && b.error + a.error == 0.0) {
                    return UNDEFINED;
                }
                let (size, (least, is_clear)) = (a.size() / divisor, b.least());
                // Doubles need only be as precise as floats, but every compiler refines them.
                let rounding = if is_power_of_two(b) { 0.0 } else { 2.5 * unit * size };
                let error = (a.error + value.abs() * b.error) / least + rounding;
                let in_range = divisor * limits.smallest_normal <= 1.0 || divisor.is_infinite();
                let cancelled = if error == 0.0 { a.cancelled / divisor } else { 0.0 };
                Estimate { cancelled, ..sure_if(is_clear && in_range, value, error) }
            }),
            Self::Fma => float.lift(rows, |[a, b, c]| {
                let (product, moved) = (a.value * b.value, spread(a, b));
                let (value, error) = (product + c.value, moved + c.error);
                let size = a.size() * b.size() + c.size();
                // Without fusing, or in another order, the product is a result of its own.
                let may_vanish = is_tiny(product, moved);
                if error == 0.0
                    && !may_vanish
                    && limits.all_short([a.value, b.value, c.value, product, value])
                    && limits.all_fit([product, c.value], size)
                {
                    return exact(value, size);
                }
                let rounding = float.rounding(size, may_vanish || size > value.abs(), limits);
                sure(value, error + rounding + unit * product.abs())
            }),
            Self::Mix => float.lift(rows, |[x, y, a]| {
                let value = x.value * (1.0 - a.value) + y.value * a.value;
                let error = x.error * (1.0 - a.value).abs()
                    + y.error * a.value.abs()
                    + a.error * ((y.value - x.value).abs() + x.error + y.error);
                // As x + (y - x) * a, it rounds at the size of x even where x has no weight.
                let size = x.size() + (x.size() + x.error + y.size()) * a.size();
                if error + x.error + a.error == 0.0
                    && limits.all_short([x.value, y.value, a.value, value])
                    && limits.all_fit([x.value, x.value * a.value, y.value * a.value], size)
                {
                    return exact(value, size);
                }
                sure(value, error + 2.0 * float.rounding(size, true, limits))
            }),
            Self::Negate => float
                .lift(rows, |[x]| Estimate { cancelled: x.cancelled, ..sure(-x.value, x.error) }),
            Self::Abs => float.lift(rows, |[x]| sure(x.value.abs(), x.error)),
            Self::Sign => Float { keeps_specials: false, ..float }
                .stairs(rows, |x| if x == 0.0 { 0.0 } else { x.signum() }),
            Self::Min => float.extreme(rows, -1.0, false),
            Self::Max => float.extreme(rows, 1.0, false),
            Self::NumberMin => float.extreme(rows, -1.0, true),
            Self::NumberMax => float.extreme(rows, 1.0, true),
            Self::Floor => float.stairs(rows, f64::floor),
            Self::Ceil => float.stairs(rows, f64::ceil),
            Self::Trunc => float.stairs(rows, f64::trunc),
            Self::RoundEven => float.stairs(rows, f64::round_ties_even),
            Self::Round => float.lift(rows, |[x]| {
                let value = x.value.round_ties_even();
                sure_if((x.value - value).abs() + x.error < 0.5, value, 0.0)
            }),
            Self::Fract => float.lift(rows, |[x]| {
                let value = x.value - x.value.floor();
                let is_exact = x.value >= 0.0 || limits.all_short([value]);
                let level = x.error == 0.0 || value >= x.error && value + x.error < 1.0;
                sure_if(level, value, x.error + if is_exact { 0.0 } else { unit })
            }),
            Self::Sqrt => float.lift(rows, |[x]| {
                let value = x.value.sqrt();
                let spread =
                    if x.value > 4.0 * x.error { 0.54 * x.error / value } else { x.error.sqrt() };
                sure_if(x.value >= ERROR_MARGIN * x.error, value, spread + 4.5 * unit * value)
            }),
            Self::InverseSqrt => float.lift(rows, |[x]| {
                let value = 1.0 / x.value.sqrt();
                let (least, is_clear) = x.least();
                let spread = 0.5 * x.error / least;
                sure_if(x.value > 0.0 && is_clear, value, value * (spread + 2.0 * unit))
            }),
            Self::Exp2 => float.lift(rows, |[x]| exp2(x, unit)),
            Self::Log2 => float.lift(rows, |[x]| log2(x, unit)),
            Self::Pow => float.lift(rows, |[x, y]| pow(x, y, unit)),
            Self::Sin | Self::Cos => float.lift(rows, |[x]| {
                let value = if self == Self::Sin { x.value.sin() } else { x.value.cos() };
                sure(value, (x.error + 2.0 * unit * x.value.abs() + limits.angle).min(2.0))
            }),
            Self::Tanh => float.lift(rows, |[x]| {
                let flat = (x.value.abs() - x.error).max(0.0).tanh();
                sure(x.value.tanh(), x.error * (1.0 - flat * flat) + 12.0 * unit)
            }),
            // Its error is that of log(x + sqrt(x * x + 1)), whose sum cancels for negative x.
            Self::Asinh => float.lift(rows, |[x]| {
                let (value, root) = (x.value.asinh(), x.value.hypot(1.0));
                let sum = Real::new(value.exp(), 2.2 * x.error + 8.0 * unit * root);
                let log = log2(sum, unit);
                let is_sure = log.trust == Trust::Sure && root * root < limits.largest;
                sure_if(is_sure, value, log.error * LN_2 + unit * value.abs())
            }),
            Self::Asin | Self::Acos => float.lift(rows, |[x]| {
                let value = if self == Self::Asin { x.value.asin() } else { x.value.acos() };
                let error = arc_error(x, limits) + limits.angle * value.abs();
                sure_if(x.value.abs() + x.error <= 1.0, value, error)
            }),
            Self::Atan2 => float.lift(rows, |[y, x]| {
                let (radius, moved) = (x.value.hypot(y.value), x.error + y.error);
                if radius == 0.0 {
                    return UNDEFINED;
                }
                let value = y.value.atan2(x.value);
                let on_cut = x.value < 0.0 && y.value.abs() <= y.error;
                let (least, is_clear) = Real::new(radius, moved).least();
                let spread = (moved / least).min(PI);
                let error = spread + limits.angle * value.abs() + 4.0 * unit;
                sure_if(is_clear && !on_cut, value, error)
            }),
            Self::Ldexp => rows.map(|[x, exponent]| {
                let (real, power) = (float.read(x, limits), signed(exponent.bits, 32) as f64);
                let scale = power.exp2();
                let in_range =
                    scale * 0.5 <= limits.largest && scale * 2.0 >= limits.smallest_normal;
                let estimate = sure_if(in_range, real.value * scale, real.error * scale);
                float.write(estimate, worst(&[x]).max(exponent.bit_trust()), limits)
            }),
            Self::Significand => float.lift(rows, |[x]| match exponent(x) {
                Some((power, level)) => {
                    let scale = (-f64::from(power)).exp2();
                    sure_if(level, x.value * scale, x.error * scale)
                }
                None => UNDEFINED,
            }),
            Self::Exponent => float.decide(rows, |[x]| {
                exponent(x).map(|(power, level)| ((power as u32).into(), level))
            }),
            Self::Compare(truth) => float.decide(rows, |[a, b]| {
                let outcome = match a.value.partial_cmp(&b.value) {
                    Some(order) => 1 << (order as i8 + 1),
                    None if float.keeps_specials => UNORDERED,
                    None => return None,
                };
                let error = a.error + b.error;
                let is_close = error != 0.0 && (a.value - b.value).abs() <= error;
                Some(((truth & outcome != 0).into(), !is_close))
            }),
            Self::IsNan | Self::IsInf => float.decide(rows, |[x]| {
                let answer =
                    if self == Self::IsNan { x.value.is_nan() } else { x.value.is_infinite() };
                (x.value.is_finite() || float.keeps_specials).then_some((answer.into(), true))
            }),
            Self::Convert(from) => {
                let source = Float { width: from, keeps_denormals: from == 16, ..float };
                let exact = Float { precise: true, ..float };
                rows.map(|[cell]| {
                    let x = source.read(cell, Precision::of(from));
                    let fits = to_real(from_real(x.value, float.width), float.width) == x.value;
                    let is_fixed = x.error == 0.0 && (fits || float.fixed_rounding);
                    let rounds = !is_fixed && from > float.width;
                    let error = x.error + if rounds { unit * x.value.abs() } else { 0.0 };
                    let writer = if cell.kind == Kind::Bits { exact } else { float };
                    writer.write(sure(x.value, error), worst(&[cell]), limits)
                });
            }
            Self::FromInteger { width, signed: is_signed } => rows.map(|[cell]| {
                let whole: i128 =
                    if is_signed { signed(cell.bits, width).into() } else { cell.bits.into() };
                let value = whole as f64;
                let fits = to_real(from_real(value, float.width), float.width) as i128 == whole;
                let is_fixed = fits || float.fixed_rounding && value as i128 == whole;
                let estimate = sure(value, if is_fixed { 0.0 } else { unit * value.abs() });
                Float { precise: true, ..float }.write(estimate, cell.bit_trust(), limits)
            }),
            Self::ToInteger { width, signed } => float.decide(rows, |[x]| {
                let span = f64::from(width - u8::from(signed)).exp2();
                let whole = x.value.trunc();
                let level = (x.value - x.error).trunc() == (x.value + x.error).trunc();
                let bits = if signed { whole as i64 as u64 } else { whole as u64 };
                (whole < span && whole >= if signed { -span } else { 0.0 })
                    .then_some((bits & mask(width), level))
            }),
            Self::QuantizeToHalf => float.lift(rows, |[x]| {
                let half = Precision::of(16);
                let value = to_real(from_real(x.value, 16), 16);
                match x.value.abs() + x.error < half.smallest_normal * (1.0 - half.unit) {
                    true => sure(0.0, 0.0),
                    false if value == x.value && x.error == 0.0 => sure(value, 0.0),
                    false => {
                        let is_normal = x.value.abs() - x.error >= half.smallest_normal;
                        sure_if(is_normal, value, x.error + half.unit * value.abs())
                    }
                }
            }),
        }
    }
}

/// The power of two that brings a number into [0.5, 1), and whether its error leaves it the same.
fn exponent(x: Real) -> Option<(i32, bool)> {
    let power =
        |value: f64| if value == 0.0 { 0 } else { (value.to_bits() >> 52 & 0x7ff) as i32 - 1022 };
    let level = x.error == 0.0
        || x.value.abs() > x.error && power(x.value - x.error) == power(x.value + x.error);
    x.value.is_finite().then_some((power(x.value), level))
}

#[cfg(test)]
mod tests {
    use super::FloatOp::*;
    use super::*;
    use crate::verify::interpreter::program::Pure;
    use crate::verify::random::Random;

    fn run<const N: usize>(op: FloatOp, operands: [Cell; N]) -> Cell {
        Pure::Float(op, Float::plain(32)).evaluate(&operands)
    }

    fn dot(left: [f32; 3], right: [f32; 3]) -> Cell {
        let [a, b] = [left, right].map(|vector| vector.map(Cell::float));
        (1..3).fold(run(Mul, [a[0], b[0]]), |sum, n| run(Fma, [a[n], b[n], sum]))
    }

    fn allows(cell: Cell, actual: f32) -> bool {
        let distance = (to_real(cell.bits, 32) - f64::from(actual)).abs();
        cell.trust != Trust::Sure || distance <= ERROR_MARGIN * f64::from(cell.error)
    }

    #[test]
    fn terms_that_cancel_exactly_may_round_a_later_one() {
        let difference = run(Sub, [1024.0, 1023.0].map(Cell::float));
        assert_eq!(difference.error, 0.0);
        for small in [0.1, 1.0 / 32768.0] {
            let sum = run(Add, [difference, Cell::float(small)]);
            assert!(allows(sum, 1024.0 + small - 1023.0), "{sum:?}");
        }
        let [product, quotient] = [Mul, Div].map(|op| run(op, [difference, Cell::float(0.7)]));
        assert!(allows(product, 1024.0 * 0.7 - 1023.0 * 0.7), "{product:?}");
        assert!(allows(quotient, 1024.0 / 0.7 - 1023.0 / 0.7), "{quotient:?}");
    }

    #[test]
    fn a_counter_stays_exact_through_zero() {
        let count = |counter, _| run(Add, [counter, Cell::float(1.0)]);
        let last = (0..400).fold(Cell::float(-200.0), count);
        assert_eq!((to_real(last.bits, 32), last.error), (200.0, 0.0));
    }

    #[test]
    fn a_dot_product_may_take_any_order_and_flush_any_step() {
        let flush = |x: f32| if x.is_normal() { x } else { 0.0 };
        let mut random = Random::new(1);
        for _ in 0..50_000 {
            let scale = random.pick(&[1.0, 1.0, 1e-19, 2e-19, 2f64.powi(-63), 2e19]);
            let mut number = |_| {
                let x = random.between(-1.0, 1.0);
                (scale * random.pick(&[x, x / 2048.0, (x * 4.0).round() / 4.0])) as f32
            };
            let [a, b]: [[f32; 3]; 2] = [0; 2].map(|_| std::array::from_fn(&mut number));
            let expected = dot(a, b);
            for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
                let fused = order.iter().fold(0.0, |sum, &n| flush(a[n].mul_add(b[n], sum)));
                let apart = order.iter().fold(0.0, |sum, &n| flush(flush(a[n] * b[n]) + sum));
                assert!(
                    allows(expected, fused) && allows(expected, apart),
                    "{a:?} . {b:?} is {expected:?}, but may be {fused:e} or {apart:e}"
                );
            }
        }
    }

    #[test]
    fn a_mix_may_round_the_side_that_has_no_weight() {
        let x = run(Mul, [14.732142, 0.7].map(Cell::float));
        let mix = run(Mix, [x, Cell::float(0.0), Cell::float(1.0)]);
        assert!(allows(mix, 14.732142f32.mul_add(0.7, -14.732142 * 0.7)), "{mix:?}");
    }

    #[test]
    fn a_mix_with_a_huge_weight_may_lose_its_sides() {
        let mix = run(Mix, [4.0, 4.0, 2f32.powi(60)].map(Cell::float));
        assert!(allows(mix, 4.0) && allows(mix, 0.0), "{mix:?}");
    }

    #[test]
    fn an_operand_that_may_reach_a_pole_gives_nothing_sure() {
        for (error, trust) in [(0.4, Trust::Sure), (0.499, Trust::Unsure), (0.9, Trust::Unsure)] {
            let near = Cell { error, kind: Kind::F32, ..Cell::float(1.0) };
            let quotient = run(Div, [Cell::float(1.0), near]);
            assert!(allows(quotient, 1.0 / (1.0 - 1.99 * error)));
            for result in [quotient, run(InverseSqrt, [near]), run(Log2, [near])] {
                assert_eq!(result.trust, trust);
            }
        }
    }
}
