//! What each VALU opcode computes in one lane, whatever its width.
//!
//! A kernel sees floats as `f64` and integers extended to 64 bits, so that one serves
//! `v_add_f16`, `v_add_f64` and `v_pk_add_f16` alike.

use super::float::{self, from_half};
use super::scalar::signed_field;
use super::word::low_bits;
use crate::isa::{Format, Op};
use std::sync::LazyLock;

/// Takes three sources and the width of the result, and fills in the result for every lane.
pub type Kernel = fn([&[u64]; 3], u32, &mut [u64]);

#[derive(Clone, Copy)]
pub struct Semantics {
    pub kernel: Kernel,
    /// What takes its place when the mode rounds toward zero.
    pub truncating: Option<Kernel>,
    /// The second result, a lane mask.
    pub carry: Option<Kernel>,
    pub signed_sources: bool,
    pub signed_result: bool,
    /// Whether the kernel takes float sources as their bits.
    pub raw: bool,
    /// Whether sources 0 and 1 are converted on their own, into the two halves of the result.
    pub packs: bool,
}

pub fn semantics(op: Op) -> Option<&'static Semantics> {
    static TABLE: LazyLock<Vec<Option<Semantics>>> =
        LazyLock::new(|| Op::ALL.iter().map(|&op| describe(op)).collect());
    TABLE[op as usize].as_ref()
}

trait Lane {
    fn read(bits: u64) -> Self;
    fn write(self) -> u64;
}

macro_rules! lane_types {
    ($($ty:ty: $read:expr, $write:expr;)*) => {
        $(impl Lane for $ty {
            fn read(bits: u64) -> Self {
                $read(bits)
            }

            fn write(self) -> u64 {
                $write(self)
            }
        })*
    };
}

lane_types! {
    f64: f64::from_bits, f64::to_bits;
    u64: u64::from, u64::from;
    i64: u64::cast_signed, i64::cast_unsigned;
    u32: |bits| bits as u32, u64::from;
    bool: |bits| bits != 0, u64::from;
}

/// A [`Kernel`] from a closure over one lane. Sources without a type have that of the first.
macro_rules! kernel {
    ($($width:ident =>)? |$a:ident: $ty:ty $(, $b:ident $(, $c:ident)?)?| $body:expr) => {
        kernel!($($width =>)? [$a: $ty $(, $b: $ty $(, $c: $ty)?)?] $body)
    };
    ($($width:ident =>)? [$($source:ident: $ty:ty),*] $body:expr) => {
        (|[$($source,)* ..], _width, results| {
            $(let $width = _width;)?
            $(let $source = &$source[..results.len()];)*
            for (lane, result) in results.iter_mut().enumerate() {
                $(let $source = <$ty>::read($source[lane]);)*
                *result = Lane::write($body);
            }
        }) as Kernel
    };
}

fn describe(op: Op) -> Option<Semantics> {
    // `v_pk_add_f16` is the stem `add` with the type `f16`.
    let is_type = |part: &&str| {
        part.len() > 1 && part.starts_with(['f', 'i', 'u', 'b']) && part[1..].parse::<u8>().is_ok()
    };
    let name = op.name().strip_prefix("v_pk_").or(op.name().strip_prefix("v_"))?;
    let (types, stem): (Vec<&str>, Vec<&str>) = name.split('_').partition(is_type);
    let (stem, result, source) = (stem.join("_"), *types.first()?, *types.last()?);
    let stem = stem.as_str();
    let kernel = match (op.format(), op.operands().first()?.is_float()) {
        (Format::Vopc, _) => compare(stem.split_once('_')?.1, source)?,
        _ if stem.starts_with("cvt") => conversion(stem, result, source)?,
        _ if stem.starts_with("dot") => dot(source)?,
        (_, true) => float_kernel(stem, source)?,
        (_, false) => integer_kernel(stem, source)?,
    };
    Some(Semantics {
        kernel,
        truncating: truncating(stem).filter(|_| source.starts_with('f')),
        carry: (op.defs().len() == 2).then(|| carry(stem, result)),
        signed_sources: source.starts_with('i') || stem == "ldexp",
        signed_result: result.starts_with('i'),
        raw: stem.ends_with("class") || stem == "pack",
        packs: stem == "pack" || (stem.starts_with("cvt_pk") && result != "u8"),
    })
}

fn float_kernel(stem: &str, ty: &str) -> Option<Kernel> {
    Some(match stem {
        "add" => kernel!(|a: f64, b| a + b),
        "sub" => kernel!(|a: f64, b| a - b),
        "subrev" => kernel!(|a: f64, b| b - a),
        "mul" => kernel!(|a: f64, b| a * b),
        "mul_legacy" => kernel!(|a: f64, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        "fma" | "div_fmas" if ty == "f64" => kernel!(|a: f64, b, c| a.mul_add(b, c)),
        // The product of two narrower floats is exact.
        "fma" | "fmac" | "fmaak" | "fmamk" | "fma_mix" | "fma_mixlo" | "fma_mixhi" | "div_fmas" => {
            kernel!(|a: f64, b, c| a * b + c)
        }
        "fma_legacy" | "fmac_legacy" => {
            kernel!(|a: f64, b, c| if a == 0.0 || b == 0.0 { c } else { a * b + c })
        }
        "min" => kernel!(|a: f64, b| float::min(a, b)),
        "max" => kernel!(|a: f64, b| float::max(a, b)),
        "min3" => kernel!(|a: f64, b, c| float::min(float::min(a, b), c)),
        "max3" => kernel!(|a: f64, b, c| float::max(float::max(a, b), c)),
        "med3" => kernel!(|a: f64, b, c| float::median(a, b, c)),
        "trunc" => kernel!(|a: f64| a.trunc()),
        "ceil" => kernel!(|a: f64| a.ceil()),
        "floor" => kernel!(|a: f64| a.floor()),
        "rndne" => kernel!(|a: f64| a.round_ties_even()),
        "fract" => kernel!(width => |a: f64| float::fract(a, width)),
        "rcp" | "rcp_iflag" => kernel!(|a: f64| 1.0 / a),
        "rsq" => kernel!(|a: f64| 1.0 / a.sqrt()),
        "sqrt" => kernel!(|a: f64| a.sqrt()),
        "exp" => kernel!(|a: f64| a.exp2()),
        "log" => kernel!(|a: f64| a.log2()),
        "sin" => kernel!(|a: f64| float::sine(a)),
        "cos" => kernel!(|a: f64| float::sine(a.fract() + 0.25)),
        "ldexp" => kernel!([a: f64, b: i64] float::ldexp(a, b)),
        "frexp_mant" => kernel!(|a: f64| float::frexp(a).0),
        "frexp_exp" => kernel!(|a: f64| float::frexp(a).1),
        "cubeid" => kernel!(|a: f64, b, c| float::cube(a, b, c)[0]),
        "cubesc" => kernel!(|a: f64, b, c| float::cube(a, b, c)[1]),
        "cubetc" => kernel!(|a: f64, b, c| float::cube(a, b, c)[2]),
        "cubema" => kernel!(|a: f64, b, c| float::cube(a, b, c)[3]),
        "div_fixup" => kernel!(width => |a: f64, b, c| float::fix_quotient(a, b, c, width)),
        "div_scale" | "pack" => kernel!(|a: u64| a),
        _ => return None,
    })
}

fn truncating(stem: &str) -> Option<Kernel> {
    Some(match stem {
        "add" => kernel!(|a: f64, b| float::truncated_fma(a, 1.0, b)),
        "sub" => kernel!(|a: f64, b| float::truncated_fma(a, 1.0, -b)),
        "subrev" => kernel!(|a: f64, b| float::truncated_fma(b, 1.0, -a)),
        "mul" => kernel!(|a: f64, b| float::truncated_fma(a, b, -0.0)),
        "fma" | "fmac" | "fmaak" | "fmamk" => kernel!(|a: f64, b, c| float::truncated_fma(a, b, c)),
        _ => return None,
    })
}

/// An integer result keeps its bits above its width, so that `clamp` can saturate it.
fn integer_kernel(stem: &str, ty: &str) -> Option<Kernel> {
    fn signed_24(value: u64) -> i64 {
        signed_field(value as i64, 24) as i64
    }
    fn first_set(count: u32) -> u32 {
        if count == 32 { u32::MAX } else { count }
    }
    Some(match (stem, ty) {
        ("mov", _) => kernel!(|a: u64| a),
        ("cndmask", _) => kernel!(|a: u64, b, c| if c != 0 { b } else { a }),
        ("add" | "add_nc" | "add_co", _) => kernel!(|a: i64, b| a + b),
        ("sub" | "sub_nc" | "sub_co", _) => kernel!(|a: i64, b| a - b),
        ("subrev_nc" | "subrev_co", _) => kernel!(|a: i64, b| b - a),
        ("add3" | "add_co_ci", _) => kernel!(|a: i64, b, c| a + b + c),
        ("sub_co_ci", _) => kernel!(|a: i64, b, c| a - b - c),
        ("subrev_co_ci", _) => kernel!(|a: i64, b, c| b - a - c),
        ("mul", "u24") => kernel!(|a: u64, b| (a & 0xff_ffff) * (b & 0xff_ffff)),
        ("mul", "i24") => kernel!(|a: u64, b| signed_24(a) * signed_24(b)),
        ("mul_hi", "u24") => kernel!(|a: u64, b| ((a & 0xff_ffff) * (b & 0xff_ffff)) >> 32),
        ("mul_hi", "i24") => kernel!(|a: u64, b| (signed_24(a) * signed_24(b)) >> 32),
        ("mad", "u24") => kernel!(|a: u64, b, c| (a & 0xff_ffff) * (b & 0xff_ffff) + c),
        ("mad", "i24") => kernel!(|a: u64, b, c| signed_24(a) * signed_24(b) + c as i64),
        ("mul_lo", _) => kernel!(|a: u64, b| a * b),
        ("mul_hi", _) => kernel!(|a: u64, b| a.wrapping_mul(b) >> 32),
        ("mad", _) => kernel!(|a: u64, b, c| a.wrapping_mul(b).wrapping_add(c)),
        ("min", _) => kernel!(|a: i64, b| a.min(b)),
        ("max", _) => kernel!(|a: i64, b| a.max(b)),
        ("min3", _) => kernel!(|a: i64, b, c| a.min(b).min(c)),
        ("max3", _) => kernel!(|a: i64, b, c| a.max(b).max(c)),
        ("med3", _) => kernel!(|a: i64, b, c| a.min(b).max(a.max(b).min(c))),
        ("not", _) => kernel!(|a: u64| !a),
        ("and", _) => kernel!(|a: u64, b| a & b),
        ("or", _) => kernel!(|a: u64, b| a | b),
        ("xor", _) => kernel!(|a: u64, b| a ^ b),
        ("xnor", _) => kernel!(|a: u64, b| !(a ^ b)),
        ("or3", _) => kernel!(|a: u64, b, c| a | b | c),
        ("xor3", _) => kernel!(|a: u64, b, c| a ^ b ^ c),
        ("and_or", _) => kernel!(|a: u64, b, c| a & b | c),
        ("xad", _) => kernel!(|a: u64, b, c| (a ^ b) + c),
        ("lshlrev", _) => kernel!(width => |a: u64, b| b << (a as u32 & (width - 1))),
        ("lshrrev", _) => kernel!(width => |a: u64, b| b >> (a as u32 & (width - 1))),
        ("ashrrev", _) => kernel!(width => |a: i64, b| b >> (a as u32 & (width - 1))),
        ("lshl_add", _) => kernel!(|a: u32, b, c| (a << (b % 32)).wrapping_add(c)),
        ("add_lshl", _) => kernel!(|a: u32, b, c| a.wrapping_add(b) << (c % 32)),
        ("lshl_or", _) => kernel!(|a: u32, b, c| a << (b % 32) | c),
        ("bfe", "u32") => kernel!(|a: u32, b, c| a >> (b % 32) & ((1 << (c % 32)) - 1)),
        ("bfe", _) => kernel!([a: i64, b: u32, c: u32] signed_field(a >> (b % 32), c % 32)),
        ("bfi", _) => kernel!(|a: u64, b, c| a & b | !a & c),
        ("bfm", _) => kernel!(|a: u32, b| low_bits(a % 32) << (b % 32)),
        ("alignbit", _) => kernel!(|a: u64, b, c| (a << 32 | b) >> (c % 32)),
        ("alignbyte", _) => kernel!(|a: u64, b, c| (a << 32 | b) >> (c % 4 * 8)),
        ("perm", _) => kernel!(|a: u64, b, c| permute_bytes(a << 32 | b, c as u32)),
        ("bfrev", _) => kernel!(|a: u32| a.reverse_bits()),
        ("bcnt", _) => kernel!(|a: u32, b| a.count_ones().wrapping_add(b)),
        ("ffbl", _) => kernel!(|a: u32| first_set(a.trailing_zeros())),
        ("ffbh", "u32") => kernel!(|a: u32| first_set(a.leading_zeros())),
        ("ffbh", _) => kernel!(|a: u32| first_set((a as i32 ^ a as i32 >> 31).leading_zeros())),
        ("mbcnt_lo", _) => |sources, _, results| count_lanes_below(sources, 0, results),
        ("mbcnt_hi", _) => |sources, _, results| count_lanes_below(sources, 32, results),
        ("sad", "u8") => {
            kernel!(|a: u64, b, c| parts(a, b, 8).map(|(a, b)| a.abs_diff(b)).sum::<u64>() + c)
        }
        ("sad_hi", _) => {
            kernel!(
                |a: u64, b, c| (parts(a, b, 8).map(|(a, b)| a.abs_diff(b)).sum::<u64>() << 16) + c
            )
        }
        ("sad", "u16") => {
            kernel!(|a: u64, b, c| parts(a, b, 16).map(|(a, b)| a.abs_diff(b)).sum::<u64>() + c)
        }
        ("sad", _) => kernel!(|a: u64, b, c| a.abs_diff(b) + c),
        ("msad", _) => kernel!(|a: u64, b, c| {
            parts(a, b, 8).filter(|&(_, b)| b != 0).map(|(a, b)| a.abs_diff(b)).sum::<u64>() + c
        }),
        ("lerp", _) => kernel!(|a: u64, b, c| {
            let means = parts(a, b, 8).zip([0, 8, 16, 24]);
            means.map(|((a, b), shift)| ((a + b + (c >> shift & 1)) / 2) << shift).sum::<u64>()
        }),
        _ => return None,
    })
}

fn carry(stem: &str, result: &str) -> Kernel {
    match (stem, result) {
        ("add_co" | "add_co_ci", _) => kernel!(|a: u64, b, c| (a + b + c) >> 32),
        ("sub_co" | "sub_co_ci", _) => kernel!(|a: u64, b, c| a < b + c),
        ("subrev_co" | "subrev_co_ci", _) => kernel!(|a: u64, b, c| b < a + c),
        ("mad", "u64") => kernel!(|a: u64, b, c| (a * b).overflowing_add(c).1),
        ("mad", _) => kernel!(|a: i64, b, c| i128::from(a * b) + i128::from(c) < 0),
        // A division is never scaled.
        _ => |_, _, results| results.fill(0),
    }
}

/// The fields of two dwords, side by side.
fn parts(a: u64, b: u64, bits: u32) -> impl Iterator<Item = (u64, u64)> {
    (0..32)
        .step_by(bits as usize)
        .map(move |shift| (a >> shift & low_bits(bits), b >> shift & low_bits(bits)))
}

fn permute_bytes(bytes: u64, selectors: u32) -> u32 {
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match selector {
        0..8 => (bytes >> (8 * selector)) as u8,
        8..12 => (bytes >> (16 * (selector - 8) + 15) & 1) as u8 * 0xff,
        12 => 0,
        _ => 0xff,
    }))
}

fn count_lanes_below([masks, counts, _]: [&[u64]; 3], first_lane: u32, results: &mut [u64]) {
    for (lane, result) in results.iter_mut().enumerate() {
        let below = masks[lane] << first_lane & low_bits(lane as u32);
        *result = u64::from(below.count_ones()) + counts[lane];
    }
}

fn dot(ty: &str) -> Option<Kernel> {
    fn unsigned(a: u64, b: u64, bits: u32) -> u64 {
        parts(a, b, bits).map(|(a, b)| a * b).sum()
    }
    fn signed(a: u64, b: u64, bits: u32) -> i64 {
        let extend = |part: u64| signed_field(part as i64, bits) as i64;
        parts(a, b, bits).map(|(a, b)| extend(a) * extend(b)).sum()
    }
    Some(match ty {
        "f16" => {
            kernel!([a: u64, b: u64, c: f64] parts(a, b, 16).map(|(a, b)| from_half(a) * from_half(b)).sum::<f64>() + c)
        }
        "u16" => kernel!(|a: u64, b, c| unsigned(a, b, 16) + c),
        "u8" => kernel!(|a: u64, b, c| unsigned(a, b, 8) + c),
        "u4" => kernel!(|a: u64, b, c| unsigned(a, b, 4) + c),
        "i16" => kernel!(|a: u64, b, c| signed(a, b, 16) + c as i64),
        "i8" => kernel!(|a: u64, b, c| signed(a, b, 8) + c as i64),
        "i4" => kernel!(|a: u64, b, c| signed(a, b, 4) + c as i64),
        _ => return None,
    })
}

/// A float that is out of range saturates, and a NaN gives 0, as with `as`.
fn conversion(stem: &str, result: &str, source: &str) -> Option<Kernel> {
    Some(match (stem, result) {
        ("cvt" | "cvt_pkrtz", "f16" | "f32" | "f64") if source.starts_with('f') => {
            kernel!(|a: f64| a)
        }
        ("cvt", "f16" | "f32" | "f64") => kernel!(|a: i64| a as f64),
        ("cvt", "i32") => kernel!(|a: f64| i64::from(a as i32)),
        ("cvt", "u32") => kernel!(|a: f64| a as u32),
        ("cvt", "i16") => kernel!(|a: f64| i64::from(a as i16)),
        ("cvt", "u16") => kernel!(|a: f64| u32::from(a as u16)),
        ("cvt_flr", _) => kernel!(|a: f64| i64::from(a.floor() as i32)),
        ("cvt_rpi", _) => kernel!(|a: f64| i64::from((a + 0.5).floor() as i32)),
        ("cvt_off", _) => kernel!(|a: i64| signed_field(a, 4) as i64 as f64 / 16.0),
        ("cvt_ubyte0", _) => kernel!(|a: u32| f64::from(a as u8)),
        ("cvt_ubyte1", _) => kernel!(|a: u32| f64::from((a >> 8) as u8)),
        ("cvt_ubyte2", _) => kernel!(|a: u32| f64::from((a >> 16) as u8)),
        ("cvt_ubyte3", _) => kernel!(|a: u32| f64::from((a >> 24) as u8)),
        ("cvt_pknorm", "u16") => {
            kernel!(|a: f64| (a.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u32)
        }
        ("cvt_pknorm", _) => {
            kernel!(|a: f64| (a.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i64)
        }
        ("cvt_pk", "u16") => kernel!(|a: i64| a.min(0xffff)),
        ("cvt_pk", "i16") => kernel!(|a: i64| a.clamp(-0x8000, 0x7fff)),
        ("cvt_pk", _) => kernel!([a: f64, b: u32, c: u32] {
            c & !(0xff << (b % 4 * 8)) | u32::from(a.round_ties_even() as u8) << (b % 4 * 8)
        }),
        _ => return None,
    })
}

fn compare(condition: &str, ty: &str) -> Option<Kernel> {
    macro_rules! ordered {
        ($ty:ty) => {
            match condition {
                "lt" => kernel!(|a: $ty, b| a < b),
                "le" => kernel!(|a: $ty, b| a <= b),
                "gt" => kernel!(|a: $ty, b| a > b),
                "ge" => kernel!(|a: $ty, b| a >= b),
                "eq" => kernel!(|a: $ty, b| a == b),
                "ne" | "neq" => kernel!(|a: $ty, b| a != b),
                _ => return None,
            }
        };
    }
    fn unordered(a: f64, b: f64) -> bool {
        a.is_nan() || b.is_nan()
    }
    Some(match (condition, ty) {
        ("f", _) => |_, _, results| results.fill(0),
        ("t" | "tru", _) => |_, _, results| results.fill(1),
        ("class", "f16") => kernel!(|a: u64, b| b >> float::class(a, 16) & 1),
        ("class", "f32") => kernel!(|a: u64, b| b >> float::class(a, 32) & 1),
        ("class", _) => kernel!(|a: u64, b| b >> float::class(a, 64) & 1),
        ("o", _) => kernel!(|a: f64, b| !unordered(a, b)),
        ("u", _) => kernel!(|a: f64, b| unordered(a, b)),
        ("lg", _) => kernel!(|a: f64, b| a != b && !unordered(a, b)),
        ("nlg", _) => kernel!(|a: f64, b| a == b || unordered(a, b)),
        ("nge", _) => kernel!(|a: f64, b| a < b || unordered(a, b)),
        ("ngt", _) => kernel!(|a: f64, b| a <= b || unordered(a, b)),
        ("nle", _) => kernel!(|a: f64, b| a > b || unordered(a, b)),
        ("nlt", _) => kernel!(|a: f64, b| a >= b || unordered(a, b)),
        _ if ty.starts_with('f') => ordered!(f64),
        _ if ty.starts_with('i') => ordered!(i64),
        _ => ordered!(u64),
    })
}
