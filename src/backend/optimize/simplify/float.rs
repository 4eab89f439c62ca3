//! Rules for floats. Most need the freedom that Vulkan gives by default: to reassociate, and to
//! ignore NaN, infinity and the sign of zero.

use super::evaluate::to_float;
use super::unary;
use crate::backend::ir::Alu::{self, *};
use crate::backend::ir::{Builder, Op, Type, Value};

pub fn simplify(b: &mut Builder, alu: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    always(b, alu, ty, args).or_else(|| match (b.floats.keep_special_values, b.exact) {
        (true, _) => None,
        (_, true) => legacy_product(b, alu, ty, args),
        _ => relaxed(b, alu, ty, args),
    })
}

/// The value and the factor, if `guarded` is `factor == 0 ? 0 : value`.
fn zero_guard(b: &Builder, guarded: Value) -> Option<(Value, Value)> {
    let &[condition, zero, value] = b.as_alu(guarded, Select)? else { return None };
    let &[factor, other] = b.as_alu(condition, FEq)? else { return None };
    [zero, other].iter().all(|&it| constant(b, it) == Some(0.0)).then_some((value, factor))
}

/// Direct3D 9's product, where 0 wins over infinity and NaN, as translators write it out. Only the
/// sign of a zero differs.
fn legacy_product(b: &mut Builder, alu: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    if !matches!((alu, ty), (FMul | FFma, Type::B32)) {
        return None;
    }
    let is_like = |x, y| magnitude(b, x) == magnitude(b, y);
    let factors = match [args[0], args[1]].map(|arg| zero_guard(b, arg)) {
        [Some((x, of_x)), Some((y, of_y))] if is_like(x, of_y) && is_like(y, of_x) => [x, y],
        // A constant that is not 0 has made the other guard fold away.
        [Some((k, of_k)), None] if b.as_const(k).is_some() && is_like(args[1], of_k) => {
            [args[1], k]
        }
        [None, Some((k, of_k))] if b.as_const(k).is_some() && is_like(args[0], of_k) => {
            [args[0], k]
        }
        _ => return None,
    };
    let is_plain = constant(b, factors[1]).is_some_and(f64::is_normal);
    Some(match args.get(2) {
        None => b.alu(if is_plain { FMul } else { FMulLegacy }, &factors),
        Some(&addend) => {
            b.alu(if is_plain { FFma } else { FFmaLegacy }, &[factors[0], factors[1], addend])
        }
    })
}

fn magnitude(b: &Builder, value: Value) -> Value {
    let inner = unary(b, value, FNeg).or_else(|| unary(b, value, FAbs));
    inner.map_or(value, |inner| magnitude(b, inner))
}

fn constant(b: &Builder, value: Value) -> Option<f64> {
    b.as_const(value).map(|bits| to_float(b[value].ty, bits))
}

/// The arguments of `value`, if it is `alu` and may be rearranged.
fn loose(b: &Builder, value: Value, alu: Alu) -> Option<(Value, Value)> {
    let args = b.as_alu(value, alu).filter(|_| !b[value].exact)?;
    Some((args[0], args[args.len() - 1]))
}

fn loose_with_constant(b: &Builder, value: Value, alu: Alu) -> Option<(Value, f64)> {
    let (x, k) = loose(b, value, alu)?;
    Some((x, constant(b, k)?))
}

/// Rules that keep every bit.
fn always(b: &mut Builder, alu: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    let (x, y) = (args[0], args[args.len() - 1]);
    if x == y && matches!(alu, FLt | FLessOrGreater) {
        return Some(b.bool(false));
    }
    let Op::Alu(inner) = b[x].op else { return None };
    let operand = b.args(x)[0];
    match (alu, inner) {
        (FNeg, FNeg) => Some(operand),
        (FAbs, FAbs | FSaturate) | (FSaturate, FSaturate) => Some(x),
        (FAbs, FNeg) => Some(b.alu(FAbs, &[operand])),
        (FFloor | FCeil | FTrunc | FRoundEven, FFloor | FCeil | FTrunc | FRoundEven)
        | (FFloor | FCeil | FTrunc | FRoundEven, IToF | UToF) => Some(x),
        (FToI | FToU, FTrunc) => Some(b.convert(alu, ty, operand)),
        (FToF, FToF) if b[operand].ty == ty && b[x].ty.bits() > ty.bits() => Some(operand),
        (FMul, FNeg | FAbs) if x == y => Some(b.alu(FMul, &[operand, operand])),
        (FMul, FNeg) if b.as_const(y).is_some() || b[y].op == Op::Alu(FNeg) => {
            let negated = b.alu(FNeg, &[y]);
            Some(b.alu(FMul, &[operand, negated]))
        }
        (FMin, FMax) if constant(b, y) == Some(1.0) && b.as_const(b.args(x)[1]) == Some(0) => {
            Some(b.alu(FSaturate, &[operand]))
        }
        _ => None,
    }
}

fn relaxed(b: &mut Builder, alu: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    let (x, y) = (args[0], args[args.len() - 1]);
    let k = constant(b, y);
    match alu {
        FAdd => add(b, ty, x, y),
        FMul => multiply(b, ty, x, y).or_else(|| legacy_product(b, alu, ty, args)),
        // Apart, the product can be shared and simplified. The combiner fuses them again.
        FFma => {
            let product = b.alu(FMul, &args[..2]);
            Some(b.alu(FAdd, &[product, y]))
        }
        FAbs if is_non_negative(b, x, 4) => Some(x),
        FMin | FMax if x == y => Some(x),
        FMax if k.is_some_and(|k| k <= 0.0) && is_non_negative(b, x, 4) => Some(x),
        FMax if k == Some(0.0) => match loose_with_constant(b, x, FMin) {
            Some((inner, 1.0)) => Some(b.alu(FSaturate, &[inner])),
            _ => is_at_most_one(b, x).then(|| b.alu(FSaturate, &[x])),
        },
        FMin if k.is_some_and(|k| k >= 1.0) && b[x].op == Op::Alu(FSaturate) => Some(x),
        FMin if k == Some(1.0) && is_non_negative(b, x, 4) => Some(b.alu(FSaturate, &[x])),
        FMin | FMax => {
            let (inner, limit) = loose(b, x, alu).filter(|_| k.is_some())?;
            b.as_const(limit)?;
            let limit = b.alu(alu, &[limit, y]);
            Some(b.alu(alu, &[inner, limit]))
        }
        FSaturate => match loose_with_constant(b, x, FMax) {
            Some((inner, ..=0.0)) => Some(b.alu(FSaturate, &[inner])),
            _ => (is_non_negative(b, x, 4) && is_at_most_one(b, x)).then_some(x),
        },
        FRcp => match (b[x].op, b.args(x)) {
            (Op::Alu(FRcp), &[inner]) => Some(inner),
            (Op::Alu(FSqrt), &[inner]) => Some(b.alu(FRsq, &[inner])),
            (Op::Alu(FRsq), &[inner]) => Some(b.alu(FSqrt, &[inner])),
            _ => None,
        },
        FExp2 => unary(b, x, FLog2).or_else(|| power(b, x)),
        FLog2 => unary(b, x, FExp2),
        FLe if x == y => Some(b.bool(true)),
        FLt if k.is_some_and(|k| k <= 0.0) && is_non_negative(b, x, 4) => Some(b.bool(false)),
        FLe if constant(b, x).is_some_and(|k| k <= 0.0) && is_non_negative(b, y, 4) => {
            Some(b.bool(true))
        }
        FEq | FLt | FLe | FLessOrGreater => {
            let is_free = |side| b.as_const(side).is_some() || b[side].op == Op::Alu(FNeg);
            (is_free(x) && is_free(y)).then(|| {
                let swapped = [b.alu(FNeg, &[y]), b.alu(FNeg, &[x])];
                b.alu(alu, &swapped)
            })
        }
        _ => None,
    }
}

/// Two constants become one, unless that leaves the range in which the type is precise.
fn merged_constant(b: &mut Builder, ty: Type, value: f64) -> Option<Value> {
    let limit = if ty == Type::B16 { 1e4 } else { 1e30 };
    (value == 0.0 || (1.0 / limit..limit).contains(&value.abs())).then(|| b.float(ty, value))
}

fn add(b: &mut Builder, ty: Type, x: Value, y: Value) -> Option<Value> {
    if let Some(k) = constant(b, y) {
        if k == 0.0 {
            return Some(x);
        }
        let (inner, first) = loose_with_constant(b, x, FAdd)?;
        let sum = merged_constant(b, ty, first + k)?;
        return Some(b.alu(FAdd, &[inner, sum]));
    }
    for (term, other) in [(x, y), (y, x)] {
        let Op::Alu(alu @ (FNeg | FAdd)) = b[term].op else { continue };
        let Some((first, second)) = loose(b, term, alu) else { continue };
        match alu {
            FNeg if first == other => return Some(b.constant(ty, 0)),
            FNeg if ty != Type::B64 && unary(b, first, FFloor) == Some(other) => {
                return Some(b.alu(FFract, &[other]));
            }
            FNeg if unary(b, first, FFract) == Some(other) => return Some(b.alu(FFloor, &[other])),
            FAdd if are_opposite(b, first, other) => return Some(second),
            FAdd if are_opposite(b, second, other) => return Some(first),
            _ => {}
        }
    }
    None
}

fn are_opposite(b: &Builder, x: Value, y: Value) -> bool {
    unary(b, y, FNeg) == Some(x) || unary(b, x, FNeg) == Some(y)
}

fn multiply(b: &mut Builder, ty: Type, x: Value, y: Value) -> Option<Value> {
    match constant(b, y) {
        Some(0.0) => return Some(b.constant(ty, 0)),
        Some(1.0) => return Some(x),
        Some(-1.0) => return Some(b.alu(FNeg, &[x])),
        Some(k) => {
            let (inner, first) = loose_with_constant(b, x, FMul)?;
            let product = merged_constant(b, ty, first * k)?;
            return Some(b.alu(FMul, &[inner, product]));
        }
        None if x == y => return unary(b, x, FSqrt),
        None => {}
    }
    for (factor, other) in [(x, y), (y, x)] {
        if let Some(&[condition, if_true, if_false]) = b.as_alu(factor, Select) {
            match (constant(b, if_true), constant(b, if_false)) {
                (Some(1.0), Some(0.0)) => return Some(b.select(condition, other, if_false)),
                (Some(0.0), Some(1.0)) => return Some(b.select(condition, if_true, other)),
                _ => {}
            }
        }
    }
    None
}

/// `exp2(log2(x) * k)`, for the `k` at which that is no longer than three operations.
fn power(b: &mut Builder, exponent: Value) -> Option<Value> {
    let (logarithm, k) = loose_with_constant(b, exponent, FMul)?;
    let x = unary(b, logarithm, FLog2)?;
    match k {
        0.5 => Some(b.alu(FSqrt, &[x])),
        -0.5 => Some(b.alu(FRsq, &[x])),
        2.0 | 3.0 | 4.0 | 5.0 | 6.0 | 8.0 => Some(whole_power(b, x, k as u32)),
        _ => None,
    }
}

fn whole_power(b: &mut Builder, x: Value, exponent: u32) -> Value {
    if exponent == 1 {
        return x;
    }
    let root = whole_power(b, x, exponent / 2);
    let square = b.alu(FMul, &[root, root]);
    if exponent % 2 == 1 { b.alu(FMul, &[square, x]) } else { square }
}

fn is_non_negative(b: &Builder, value: Value, depth: u32) -> bool {
    let check = |&arg: &Value| depth > 0 && is_non_negative(b, arg, depth - 1);
    let args = b.args(value);
    match b[value].op {
        Op::Const(_) => constant(b, value).is_some_and(f64::is_sign_positive),
        Op::Alu(FAbs | FSaturate | FSqrt | FRsq | FExp2 | FFract | UToF) => true,
        Op::Alu(FMul) if args[0] == args[1] => true,
        Op::Alu(FMax) => args.iter().rev().any(check),
        Op::Alu(FAdd | FMul | FMin | FRcp | FFloor | FCeil | FTrunc) => args.iter().all(check),
        Op::Alu(Select) => args[1..].iter().all(check),
        _ => false,
    }
}

fn is_at_most_one(b: &Builder, value: Value) -> bool {
    match b[value].op {
        Op::Alu(FSaturate | FFract | FSin | FCos) => true,
        Op::Alu(FAdd) => loose_with_constant(b, value, FAdd).is_some_and(|(term, k)| {
            k <= 1.0 && unary(b, term, FNeg).is_some_and(|term| is_non_negative(b, term, 4))
        }),
        _ => false,
    }
}
