//! Rules for integer arithmetic, shifts, comparisons and changes of width.
//!
//! A constant term moves outwards, where it can join another or an access's offset.

use super::logic::{as_field, packed_halves, part_with_bits};
use super::{max_value, unary, with_constant};
use crate::backend::ir::Alu::{self, *};
use crate::backend::ir::{Builder, Op, Type, Value};

pub fn simplify(b: &mut Builder, alu: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    let (x, y) = (args[0], args[args.len().min(2) - 1]);
    let k = b.as_const(y);
    match alu {
        IAdd => add(b, ty, x, y),
        ISub => subtract(b, ty, x, y),
        IMul => multiply(b, ty, x, k?),
        UMulHigh if matches!(k, Some(0 | 1)) => Some(b.constant(ty, 0)),
        UDiv if k.is_some_and(u64::is_power_of_two) => Some(b.alu_with(UShr, x, k?.ilog2())),
        Shl | UShr | IShr => shift(b, alu, ty, x, y),
        IMin | IMax | UMin | UMax if x == y => Some(x),
        UMin if max_value(b, x) <= k? => Some(x),
        UMin if k == Some(0) => Some(y),
        UMax if k == Some(0) => Some(x),
        IMin if k? <= ty.mask() >> 1 && max_value(b, x) <= k? => Some(x),
        IMax if k == Some(0) && is_positive(b, x) => Some(x),
        IAbs if is_positive(b, x) => Some(x),
        IEq | ILt | ULt => compare(b, alu, x, y),
        UBitField | IBitField if args[1..].iter().any(|&arg| unmasked(b, arg, 31).is_some()) => {
            let [offset, count] = [y, args[2]].map(|arg| unmasked(b, arg, 31).unwrap_or(arg));
            Some(b.alu(alu, &[x, offset, count]))
        }
        UBitField | IBitField => bit_field(b, alu, x, k? as u32 & 31, b.as_const(args[2])? as u32),
        ZeroExtend | SignExtend | Truncate => resize(b, alu, ty, x),
        FLdexp if k == Some(0) => Some(x),
        IToF if is_positive(b, x) => Some(b.convert(UToF, ty, x)),
        Pack => {
            let whole = unary(b, x, Truncate).filter(|&whole| b[whole].ty == ty)?;
            (with_constant(b, unary(b, y, Truncate)?, UShr)? == (whole, 16)).then_some(whole)
        }
        _ => None,
    }
}

fn is_positive(b: &Builder, value: Value) -> bool {
    max_value(b, value) <= b[value].ty.mask() >> 1
}

fn with(b: &mut Builder, alu: Alu, x: Value, constant: u64) -> Value {
    let constant = b.constant(b[x].ty, constant);
    b.alu(alu, &[x, constant])
}

/// `x`, if `value` is `0 - x`.
fn negated(b: &Builder, value: Value) -> Option<Value> {
    let args = b.as_alu(value, ISub)?;
    (b.as_const(args[0]) == Some(0)).then_some(args[1])
}

fn add(b: &mut Builder, ty: Type, x: Value, y: Value) -> Option<Value> {
    if let Some(k) = b.as_const(y) {
        if k == 0 {
            return Some(x);
        }
        if let Some(&[first, subtrahend]) = b.as_alu(x, ISub) {
            let sum = b.constant(ty, b.as_const(first)?.wrapping_add(k));
            return Some(b.alu(ISub, &[sum, subtrahend]));
        }
        let (inner, first) = with_constant(b, x, IAdd)?;
        return Some(with(b, IAdd, inner, first.wrapping_add(k)));
    }
    for (term, other) in [(x, y), (y, x)] {
        if let Some(packed) = packed_halves(b, term, other) {
            return Some(packed);
        }
        if let Some(subtrahend) = negated(b, term) {
            return Some(b.alu(ISub, &[other, subtrahend]));
        }
        if let Some(&[minuend, subtrahend]) = b.as_alu(term, ISub)
            && subtrahend == other
        {
            return Some(minuend);
        }
        if let Some((inner, k)) = with_constant(b, term, IAdd) {
            let sum = b.alu(IAdd, &[inner, other]);
            return Some(with(b, IAdd, sum, k));
        }
    }
    None
}

fn subtract(b: &mut Builder, ty: Type, x: Value, y: Value) -> Option<Value> {
    if x == y {
        return Some(b.constant(ty, 0));
    }
    if let Some(k) = b.as_const(y) {
        return Some(with(b, IAdd, x, k.wrapping_neg()));
    }
    if let Some(term) = negated(b, y) {
        return Some(b.alu(IAdd, &[x, term]));
    }
    match *b.as_alu(x, IAdd)? {
        [same, other] | [other, same] if same == y => Some(other),
        _ => None,
    }
}

fn multiply(b: &mut Builder, ty: Type, x: Value, k: u64) -> Option<Value> {
    if k == 0 {
        return Some(b.constant(ty, 0));
    }
    if k == ty.mask() {
        let zero = b.constant(ty, 0);
        return Some(b.alu(ISub, &[zero, x]));
    }
    if k.is_power_of_two() {
        return Some(b.alu_with(Shl, x, k.ilog2()));
    }
    scale(b, x, k)
}

/// `x * k`, if `x` is itself a multiple of something or has a constant term.
fn scale(b: &mut Builder, x: Value, k: u64) -> Option<Value> {
    let Op::Alu(inner @ (IMul | Shl | IAdd)) = b[x].op else { return None };
    let (operand, first) = with_constant(b, x, inner)?;
    Some(match inner {
        IMul => with(b, IMul, operand, first.wrapping_mul(k)),
        Shl => with(b, IMul, operand, k << first),
        _ => {
            let product = with(b, IMul, operand, k);
            with(b, IAdd, product, first.wrapping_mul(k))
        }
    })
}

/// A count without a mask that keeps all of the bits that are read.
fn unmasked(b: &Builder, count: Value, read: u64) -> Option<Value> {
    with_constant(b, count, And).filter(|(_, mask)| mask & read == read).map(|(inner, _)| inner)
}

fn shift(b: &mut Builder, alu: Alu, ty: Type, x: Value, count: Value) -> Option<Value> {
    let last = u64::from(ty.bits() - 1);
    if b.as_const(x) == Some(0) {
        return Some(x);
    }
    let Some(k) = b.as_const(count) else {
        return unmasked(b, count, last).map(|count| b.alu(alu, &[x, count]));
    };
    match alu {
        _ if k == 0 => Some(x),
        _ if k > last => Some(b.alu_with(alu, x, (k & last) as u32)),
        Shl => scale(b, x, 1 << k).or_else(|| {
            let (inner, first) = with_constant(b, x, UShr)?;
            (first == k).then(|| with(b, And, inner, u64::MAX << k))
        }),
        IShr if is_positive(b, x) => Some(b.alu(UShr, &[x, count])),
        UShr if max_value(b, x) >> k == 0 => Some(b.constant(ty, 0)),
        _ => {
            if alu == UShr
                && let Some(field) = upper_part_of_field(b, x, k as u32)
            {
                return Some(field);
            }
            if let Some((inner, first)) = with_constant(b, x, alu) {
                return Some(b.alu_with(alu, inner, (first + k).min(last) as u32));
            }
            let (inner, left) = with_constant(b, x, Shl).filter(|&(_, left)| left <= k)?;
            (ty == Type::B32).then(|| {
                let args = [inner, b.u32((k - left) as u32), b.u32(32 - k as u32)];
                b.alu(if alu == UShr { UBitField } else { IBitField }, &args)
            })
        }
    }
}

/// `x >> k`, if `x` is an unsigned field.
fn upper_part_of_field(b: &mut Builder, x: Value, k: u32) -> Option<Value> {
    let (inner, offset, count) = match with_constant(b, x, And) {
        Some((inner, mask)) if b[x].ty == Type::B32 && (mask + 1).is_power_of_two() => {
            (inner, 0, mask.count_ones())
        }
        _ => as_field(b, x).filter(|_| b[x].op == Op::Alu(UBitField))?,
    };
    Some(b.bit_field(inner, offset + k, count.checked_sub(k)?))
}

fn compare(b: &mut Builder, alu: Alu, x: Value, y: Value) -> Option<Value> {
    if x == y {
        return Some(b.bool(alu == IEq));
    }
    let is_unsigned = |b: &Builder| alu != ILt || (is_positive(b, x) && is_positive(b, y));
    match (b.as_const(x), b.as_const(y)) {
        (_, Some(k)) if max_value(b, x) < k && is_unsigned(b) => Some(b.bool(alu != IEq)),
        (_, Some(0)) if alu != IEq && is_unsigned(b) => Some(b.bool(false)),
        (_, Some(0)) if alu == IEq => match (b[x].op, b.args(x)) {
            (Op::Alu(ISub | Xor), &[first, second]) => Some(b.alu(IEq, &[first, second])),
            _ => None,
        },
        (Some(k), _) if max_value(b, y) <= k && is_unsigned(b) => Some(b.bool(false)),
        (Some(0), _) if alu == ULt => {
            let is_zero = b.alu(IEq, &[y, x]);
            Some(b.not(is_zero))
        }
        _ => None,
    }
}

fn bit_field(b: &mut Builder, alu: Alu, x: Value, offset: u32, count: u32) -> Option<Value> {
    match (alu, count & 31) {
        (_, 0) => Some(b.u32(0)),
        (_, count) if offset + count >= 32 => {
            Some(b.alu_with(if alu == UBitField { UShr } else { IShr }, x, offset))
        }
        (UBitField, count) if offset == 0 => Some(b.alu_with(And, x, (1 << count) - 1)),
        (UBitField, count) if max_value(b, x) >> (offset + count) == 0 => {
            Some(b.alu_with(UShr, x, offset))
        }
        (_, count) => {
            let (inner, offset) = match as_field(b, x) {
                Some((inner, first, width)) if offset + count <= width => (inner, first + offset),
                _ => match with_constant(b, x, Shl) {
                    Some((inner, left)) => (inner, offset.checked_sub(left as u32)?),
                    None => (part_with_bits(b, x, ((1 << count) - 1) << offset)?, offset),
                },
            };
            let args = [inner, b.u32(offset), b.u32(count)];
            Some(b.alu(alu, &args))
        }
    }
}

fn resize(b: &mut Builder, alu: Alu, ty: Type, x: Value) -> Option<Value> {
    match (alu, b[x].ty, ty) {
        (_, from, to) if from == to => Some(x),
        (SignExtend, ..) if is_positive(b, x) => Some(b.convert(ZeroExtend, ty, x)),
        (Truncate, Type::B64, _) => {
            let low = b.extract(x, 0);
            Some(b.convert(Truncate, ty, low))
        }
        (ZeroExtend | SignExtend, Type::B16, Type::B64) => {
            let dword = b.convert(alu, Type::B32, x);
            Some(b.convert(alu, ty, dword))
        }
        (ZeroExtend, Type::B16, _) => {
            let wide = unary(b, x, Truncate)?;
            Some(b.alu_with(And, wide, 0xffff))
        }
        (SignExtend, Type::B16, _) => {
            let args = [unary(b, x, Truncate)?, b.u32(0), b.u32(16)];
            Some(b.alu(IBitField, &args))
        }
        (Truncate, ..) => match (b[x].op, b.args(x)) {
            (Op::Alu(ZeroExtend | SignExtend | Pack), &[low, ..]) => Some(low),
            (Op::Alu(And), &[inner, mask]) if b.as_const(mask)? & 0xffff == 0xffff => {
                Some(b.convert(Truncate, ty, inner))
            }
            _ => Some(b.as_alu(with_constant(b, x, UShr).filter(|&(_, k)| k == 16)?.0, Pack)?[1]),
        },
        _ => None,
    }
}
