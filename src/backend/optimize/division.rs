//! Unsigned division, which the hardware lacks.

use super::max_value;
use crate::backend::ir::Alu::*;
use crate::backend::ir::{Builder, Function, Type, Value};

pub fn divide(b: &mut Builder, x: Value, y: Value) -> Value {
    let is_narrow = |b: &Builder, value| max_value(b, value) <= u32::MAX.into();
    match (b.as_const(y), b[x].ty) {
        (Some(0), ty) => b.constant(ty, u64::MAX),
        (_, Type::B64) if is_narrow(b, x) && is_narrow(b, y) => {
            let [x, y] = [x, y].map(|value| b.extract(value, 0));
            let quotient = divide(b, x, y);
            b.convert(ZeroExtend, Type::B64, quotient)
        }
        (Some(divisor), _) => by_constant(b, x, divisor),
        (None, Type::B64) => bit_by_bit(b, x, y),
        (None, _) => by_reciprocal(b, x, y).0,
    }
}

/// The dividend and the divisor, if `value` is `x - x / y * y` in dwords.
pub fn as_remainder(function: &Function, value: Value) -> Option<[Value; 2]> {
    let &[x, product] = function.as_alu(value, ISub)? else { return None };
    let &[first, second] = function.as_alu(product, IMul)? else { return None };
    let is_quotient = |&(quotient, y): &(_, _)| function.as_alu(quotient, UDiv) == Some(&[x, y]);
    let (_, y) = [(first, second), (second, first)].into_iter().find(is_quotient)?;
    (function[value].ty == Type::B32).then_some([x, y])
}

/// Granlund and Montgomery's method: multiply by a reciprocal that is rounded up.
fn by_constant(b: &mut Builder, x: Value, divisor: u64) -> Value {
    let (ty, log, most) = (b[x].ty, divisor.ilog2(), u128::from(max_value(b, x)));
    if divisor.is_power_of_two() {
        return b.alu_with(UShr, x, log);
    }
    let multiply_high = |b: &mut Builder, factor: u128| {
        let factor = b.constant(ty, factor as u64);
        if ty == Type::B64 { b.multiply_high_64(x, factor) } else { b.alu(UMulHigh, &[x, factor]) }
    };
    let wide = u128::from(divisor);
    let reciprocal = |power: u32| {
        let factor = (1u128 << power).div_ceil(wide);
        ((factor * wide - (1 << power)) * most < 1 << power).then_some(factor)
    };
    // A small dividend's product fits, and multiplying 24 bits is four times as quick.
    if let Some((power, factor)) = (log..24).find_map(|power| Some((power, reciprocal(power)?)))
        && factor * most <= u32::MAX.into()
    {
        let factor = b.constant(ty, factor as u64);
        let product = b.alu(IMul, &[x, factor]);
        return b.alu_with(UShr, product, power);
    }
    if let Some((shift, factor)) =
        (0..=log).find_map(|shift| Some((shift, reciprocal(ty.bits() + shift)?)))
    {
        let high = multiply_high(b, factor);
        return b.alu_with(UShr, high, shift);
    }
    if divisor.is_multiple_of(2) {
        let half = b.alu_with(UShr, x, divisor.trailing_zeros());
        return by_constant(b, half, divisor >> divisor.trailing_zeros());
    }
    // The reciprocal has one bit too many. Its top bit stands for adding `x`, without overflow.
    let high = multiply_high(b, (((2 << log) - wide) << ty.bits()) / wide + 1);
    let rest = b.alu(ISub, &[x, high]);
    let half = b.alu_with(UShr, rest, 1);
    let sum = b.alu(IAdd, &[half, high]);
    b.alu_with(UShr, sum, log)
}

/// Rodeheffer's method: after one Newton step on a float reciprocal, the quotient is at most 2 low.
/// Gives the remainder too.
pub fn by_reciprocal(b: &mut Builder, x: Value, y: Value) -> (Value, Value) {
    /// A little under 2³², so that the estimate is never too large.
    const SCALE: u32 = 0x4f7f_fffe;
    b.exact = true;
    let float = b.convert(UToF, Type::B32, y);
    let reciprocal = b.alu(FRcp, &[float]);
    let scaled = b.alu_with(FMul, reciprocal, SCALE);
    let estimate = b.convert(FToU, Type::B32, scaled);
    b.exact = false;
    let zero = b.u32(0);
    let negative = b.alu(ISub, &[zero, y]);
    let error = b.alu(IMul, &[negative, estimate]);
    let correction = b.alu(UMulHigh, &[estimate, error]);
    let inverse = b.alu(IAdd, &[estimate, correction]);
    let mut quotient = b.alu(UMulHigh, &[x, inverse]);
    let product = b.alu(IMul, &[quotient, y]);
    let mut remainder = b.alu(ISub, &[x, product]);
    for _ in 0..2 {
        let is_done = b.alu(ULt, &[remainder, y]);
        let (more, less) = (b.alu_with(IAdd, quotient, 1), b.alu(ISub, &[remainder, y]));
        (quotient, remainder) =
            (b.select(is_done, quotient, more), b.select(is_done, remainder, less));
    }
    (quotient, remainder)
}

/// Long division: the dividend is shifted out into the remainder, and the quotient in behind it.
fn bit_by_bit(b: &mut Builder, x: Value, y: Value) -> Value {
    let firsts = [x, b.constant(Type::B64, 0), b.u32(64)];
    let variables = firsts.map(|first| b.variable_since(first, b.loop_depth(), true));
    b.begin_loop();
    let [bits, remainder, count] = variables.map(|variable| b.get(variable));
    let (kept, top) = (b.alu_with(Shl, remainder, 1), b.alu_with(UShr, bits, 63));
    let remainder = b.alu(Or, &[kept, top]);
    let (is_short, less) = (b.alu(ULt, &[remainder, y]), b.alu(ISub, &[remainder, y]));
    let (shifted, one) = (b.alu_with(Shl, bits, 1), b.constant(Type::B64, 1));
    let raised = b.alu(Or, &[shifted, one]);
    let nexts = [
        b.select(is_short, shifted, raised),
        b.select(is_short, remainder, less),
        b.alu_with(ISub, count, 1),
    ];
    variables.into_iter().zip(nexts).for_each(|(variable, next)| b.set(variable, next));
    let is_last = b.alu_with(IEq, nexts[2], 0);
    b.break_if(is_last);
    b.end_loop();
    let quotient = b.get(variables[0]);
    variables.into_iter().for_each(|variable| b.release(variable));
    quotient
}
