//! Constant folding: what the hardware would compute, or `None` to leave it to the hardware.

use std::f64::consts::TAU;

use half::f16;

use crate::backend::ir::{Alu, Type};
use crate::isa::abi::FloatMode;

pub fn to_float(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::B16 => f16::from_bits(bits as u16).to_f64(),
        Type::B32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn from_float(ty: Type, value: f64) -> u64 {
    match ty {
        Type::B16 => f16::from_f64(value).to_bits().into(),
        Type::B32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

pub fn to_signed(ty: Type, bits: u64) -> i64 {
    let unused = 64 - ty.bits();
    (bits << unused) as i64 >> unused
}

fn flush(ty: Type, bits: u64, mode: FloatMode) -> u64 {
    let (keeps, exponent) = match ty {
        Type::B16 => (mode.keep_denormals_16_64, 0x7c00),
        Type::B32 => (mode.keep_denormals_32, 0x7f80_0000),
        _ => (mode.keep_denormals_16_64, 0x7ff << 52),
    };
    if keeps || bits & exponent != 0 { bits } else { bits & sign_bit(ty) }
}

/// `source` is the type of the first argument. The result may have stray bits above its width.
pub fn evaluate(alu: Alu, source: Type, ty: Type, args: [u64; 3], mode: FloatMode) -> Option<u64> {
    let result = integer(alu, source, args).or_else(|| float(alu, source, ty, args, mode))?;
    Some(result & ty.mask())
}

fn integer(alu: Alu, ty: Type, [a, b, c]: [u64; 3]) -> Option<u64> {
    use Alu::*;
    let (signed_a, signed_b) = (to_signed(ty, a), to_signed(ty, b));
    let count = b & u64::from(ty.bits() - 1);
    let position = |bits: u64, found: u32| if bits as u32 == 0 { u64::MAX } else { found.into() };
    let field = || a >> count & ((1 << (c & 31)) - 1);
    Some(match alu {
        IAdd => a.wrapping_add(b),
        ISub => a.wrapping_sub(b),
        IMul => a.wrapping_mul(b),
        IMin => signed_a.min(signed_b) as u64,
        IMax => signed_a.max(signed_b) as u64,
        UMin => a.min(b),
        UMax => a.max(b),
        IAbs => signed_a.unsigned_abs(),
        UDiv => a.checked_div(b).unwrap_or(u64::MAX),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        Shl => a << count,
        UShr => a >> count,
        IShr => (signed_a >> count) as u64,
        IEq => (a == b).into(),
        ILt => (signed_a < signed_b).into(),
        ULt => (a < b).into(),
        UMulHigh => (a * b) >> 32,
        IMulHigh => ((signed_a * signed_b) >> 32) as u64,
        UBitField => field(),
        IBitField if c & 31 == 0 => 0,
        IBitField => ((signed_a >> count) << (64 - (c & 31)) >> (64 - (c & 31))) as u64,
        BitCount => a.count_ones().into(),
        BitReverse => (a as u32).reverse_bits().into(),
        TrailingZeros => position(a, a.trailing_zeros()),
        LeadingZeros => position(a, (a as u32).leading_zeros()),
        LeadingSignBits => {
            let differing = if signed_a < 0 { !a } else { a };
            position(differing, (differing as u32).leading_zeros())
        }
        PackUint => a.min(0xffff) | b.min(0xffff) << 16,
        PackSint => {
            let [low, high] = [signed_a, signed_b].map(|x| x.clamp(-0x8000, 0x7fff) as u64);
            low & 0xffff | high << 16
        }
        Pack => a | b << 16,
        FNeg => a ^ sign_bit(ty),
        FAbs => a & !sign_bit(ty),
        ZeroExtend | Truncate => a,
        SignExtend => signed_a as u64,
        _ => return None,
    })
}

fn float(alu: Alu, source: Type, ty: Type, args: [u64; 3], mode: FloatMode) -> Option<u64> {
    use Alu::*;
    let [a, b, c] = args.map(|bits| to_float(source, flush(source, bits, mode)));
    let pack = |half: &dyn Fn(f64) -> u16| Some(u64::from(half(a)) | u64::from(half(b)) << 16);
    let result = match alu {
        FEq => return Some((a == b).into()),
        FLt => return Some((a < b).into()),
        FLe => return Some((a <= b).into()),
        FLessOrGreater => return Some(a.partial_cmp(&b).is_some_and(|by| by.is_ne()).into()),
        FToI => return Some(a as i32 as u64),
        FToU => return Some((a as u32).into()),
        PackHalfTowardZero => return pack(&half_toward_zero),
        PackUnorm => return pack(&|x| (x.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u16),
        PackSnorm => {
            return pack(&|x| (x.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16);
        }
        _ if mode.round_to_zero_32 || mode.round_to_zero_16_64 => return None,
        FAdd => a + b,
        FMulLegacy if a == 0.0 || b == 0.0 => 0.0,
        FMul | FMulLegacy => a * b,
        FFma if ty == Type::B32 => (a as f32).mul_add(b as f32, c as f32).into(),
        FFma => a.mul_add(b, c),
        FMin => a.min(b),
        FMax => a.max(b),
        FSaturate if a.is_nan() => 0.0,
        FSaturate => a.clamp(0.0, 1.0),
        FFloor => a.floor(),
        FCeil => a.ceil(),
        FTrunc => a.trunc(),
        FRoundEven => a.round_ties_even(),
        FFract => a - a.floor(),
        FRcp => a.recip(),
        FRsq => a.sqrt().recip(),
        FSqrt => a.sqrt(),
        FExp2 => a.exp2(),
        FLog2 => a.log2(),
        FSin => sine_of_turns(a),
        FCos => sine_of_turns(a + 0.25),
        FLdexp => a * 2f64.powi(args[1] as i32),
        FToF => a,
        IToF => to_signed(source, args[0]) as f64,
        UToF => args[0] as f64,
        _ => return None,
    };
    Some(flush(ty, from_float(ty, result), mode))
}

/// Exactly 0 at whole and half turns, where the rounding of π would leave a trace.
fn sine_of_turns(turns: f64) -> f64 {
    if (2.0 * turns).fract() == 0.0 { 0.0 } else { (turns.fract() * TAU).sin() }
}

fn half_toward_zero(value: f64) -> u16 {
    let nearest = f16::from_f64(value);
    nearest.to_bits() - u16::from(nearest.to_f64().abs() > value.abs())
}
