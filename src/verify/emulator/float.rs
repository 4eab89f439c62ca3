//! Floats of every width, computed as `f64` and then rounded to their own.

use half::f16;

/// By its bits, as it is in a register.
pub fn from_half(bits: u64) -> f64 {
    f16::from_bits(bits as u16).to_f64()
}

pub fn from_single(bits: u64) -> f64 {
    f32::from_bits(bits as u32).into()
}

pub fn to_half(value: f64, toward_zero: bool) -> u64 {
    // Rounding to odd first keeps the second rounding from going the wrong way.
    let single = to_single(value, true) as u32;
    let sticky = u32::from(from_single(single.into()) != value && !value.is_nan());
    let nearest = f16::from_f32(f32::from_bits(single | sticky));
    u64::from(nearest.to_bits()) - u64::from(toward_zero && nearest.to_f64().abs() > value.abs())
}

pub fn to_single(value: f64, toward_zero: bool) -> u64 {
    let nearest = value as f32;
    u64::from(nearest.to_bits()) - u64::from(toward_zero && f64::from(nearest).abs() > value.abs())
}

/// The sign and the exponent of a float of this many bits.
pub const fn masks(width: u32) -> (u64, u64) {
    match width {
        16 => (1 << 15, 0x7c00),
        32 => (1 << 31, 0x7f80_0000),
        _ => (1 << 63, 0x7ff << 52),
    }
}

/// The bit that `v_cmp_class_*` tests for this float.
pub fn class(bits: u64, width: u32) -> u32 {
    let (sign, exponent) = masks(width);
    let magnitude = bits & !sign;
    let quiet = (exponent & exponent.wrapping_neg()) >> 1;
    let rank = match magnitude {
        _ if magnitude > exponent => return u32::from(magnitude & quiet != 0),
        _ if magnitude == exponent => 3,
        0 => 0,
        _ if magnitude & exponent == 0 => 1,
        _ => 2,
    };
    if bits & sign == 0 { 6 + rank } else { 5 - rank }
}

/// `a * b + c`, rounded toward zero.
pub fn truncated_fma(a: f64, b: f64, c: f64) -> f64 {
    let nearest = a.mul_add(b, c);
    let product = a * b;
    let sum = product + c;
    let part = sum - product;
    let error =
        (sum - nearest) + (((product - (sum - part)) + (c - part)) + a.mul_add(b, -product));
    let overflowed = nearest.is_infinite() && [a, b, c].iter().all(|value| value.is_finite());
    let too_far = nearest != 0.0 && error * nearest.signum() < 0.0;
    f64::from_bits(nearest.to_bits() - u64::from(overflowed || too_far))
}

/// Ignores a NaN, and puts -0 below +0.
pub fn min(a: f64, b: f64) -> f64 {
    if b.is_nan() || a < b || (a == b && a.is_sign_negative()) { a } else { b }
}

pub fn max(a: f64, b: f64) -> f64 {
    if b.is_nan() || a > b || (a == b && a.is_sign_positive()) { a } else { b }
}

pub fn median(a: f64, b: f64, c: f64) -> f64 {
    let any_nan = a.is_nan() || b.is_nan() || c.is_nan();
    if any_nan { min(min(a, b), c) } else { max(min(a, b), min(max(a, b), c)) }
}

/// To [0, 1]; a NaN becomes 0.
pub fn clamp(value: f64) -> f64 {
    if value > 0.0 { value.min(1.0) } else { 0.0 }
}

pub fn ldexp(value: f64, exponent: i64) -> f64 {
    let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    let exponent = exponent.clamp(-2200, 2200);
    value * power(exponent / 3) * power(exponent / 3) * power(exponent - exponent / 3 * 2)
}

/// A mantissa in [0.5, 1) and its exponent; the value itself and 0 if it is 0 or not finite.
pub fn frexp(value: f64) -> (f64, i64) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let boost = if value.is_subnormal() { 64 } else { 0 };
    let exponent = (ldexp(value, boost).to_bits() >> 52 & 0x7ff) as i64 - 1022 - boost;
    (ldexp(value, -exponent), exponent)
}

/// Never 1, even when rounded to `width` bits.
pub fn fract(value: f64, width: u32) -> f64 {
    let digits = match width {
        16 => f16::MANTISSA_DIGITS,
        32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    let (fraction, limit) = (value - value.floor(), 1.0 - 1.0 / (1u64 << digits) as f64);
    if fraction > limit { limit } else { fraction }
}

/// The sine of an angle in turns.
pub fn sine(turns: f64) -> f64 {
    let turns = turns - turns.round();
    let folded = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    (folded * std::f64::consts::TAU).sin()
}

/// What `v_cubeid`, `v_cubesc`, `v_cubetc` and `v_cubema` give.
pub fn cube(x: f64, y: f64, z: f64) -> [f64; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}

/// The end of a division. `v_div_scale_*` never scales here, so where the hardware would have, and
/// for the special values, this is the true quotient instead of the one that the code refined.
pub fn fix_quotient(quotient: f64, denominator: f64, numerator: f64, width: u32) -> f64 {
    let limit = if width == 64 { 1e100 } else { 1e12 };
    let ordinary = |value: f64| (1.0 / limit..limit).contains(&value.abs());
    let exact = numerator / denominator;
    if ordinary(denominator) && ordinary(numerator) { quotient.copysign(exact) } else { exact }
}
