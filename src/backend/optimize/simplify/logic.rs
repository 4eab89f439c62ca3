//! Rules for booleans, bitwise operations and selections.

use super::{as_flag, possible_bits, unary, with_constant};
use crate::backend::ir::Alu::{self, *};
use crate::backend::ir::{Builder, Op, Type, Value};

pub fn select(b: &mut Builder, ty: Type, condition: Value, x: Value, y: Value) -> Option<Value> {
    if let Some(known) = b.as_bool(condition) {
        return Some(if known { x } else { y });
    }
    if x == y || b.is_undef(y) || b.is_undef(condition) {
        return Some(x);
    }
    if b.is_undef(x) {
        return Some(y);
    }
    if ty == Type::Bool {
        return select_boolean(b, condition, x, y);
    }
    if let Some(opposite) = unary(b, condition, Not) {
        return Some(b.select(opposite, y, x));
    }
    match (b.as_alu(x, Select), b.as_alu(y, Select)) {
        (Some(&[inner, x, _]), _) if inner == condition => Some(b.select(condition, x, y)),
        (_, Some(&[inner, _, y])) if inner == condition => Some(b.select(condition, x, y)),
        (Some(&[inner, x, same]), _) if same == y && b.as_const(y).is_some() => {
            let both = b.alu(And, &[condition, inner]);
            Some(b.select(both, x, y))
        }
        _ => extremum(b, condition, x, y),
    }
}

fn select_boolean(b: &mut Builder, condition: Value, x: Value, y: Value) -> Option<Value> {
    let known = |value, holds: bool| match b.as_bool(value) {
        None if value == condition => Some(holds),
        None if are_opposite(b, value, condition) => Some(!holds),
        known => known,
    };
    let (alu, negates, other) = match (known(x, true), known(y, false)) {
        (Some(true), _) => (Or, false, y),
        (Some(false), _) => (And, true, y),
        (_, Some(true)) => (Or, true, x),
        (_, Some(false)) => (And, false, x),
        _ => return None,
    };
    let condition = if negates { b.not(condition) } else { condition };
    Some(b.alu(alu, &[condition, other]))
}

/// Code from DXBC keeps booleans as masks or floats. If an operation on two of those has only two
/// results, it is logic on their conditions.
pub fn on_two_flags(
    b: &mut Builder,
    ty: Type,
    flags: [Value; 2],
    evaluate: impl Fn(u64, u64) -> Option<u64>,
) -> Option<Value> {
    let ((first, xs), (second, ys)) = (as_flag(b, flags[0])?, as_flag(b, flags[1])?);
    let result = |case: usize| evaluate(xs[case & 1], ys[case >> 1]);
    let results = [result(0)?, result(1)?, result(2)?, result(3)?];
    let count = |wanted: u64| results.iter().filter(|&&result| result == wanted).count();
    let (condition, case, otherwise) = match results {
        [neither, one, other, both] if neither == both && one == other => {
            (b.alu(Xor, &[first, second]), 1, neither)
        }
        _ => {
            let usual = results.into_iter().find(|&result| count(result) == 3)?;
            let case = results.iter().position(|&result| result != usual)?;
            let terms = [(first, case & 1), (second, case & 2)]
                .map(|(term, holds)| if holds == 0 { b.not(term) } else { term });
            (b.alu(And, &terms), case, usual)
        }
    };
    let [if_true, if_false] = [results[case], otherwise].map(|bits| b.constant(ty, bits));
    Some(b.select(condition, if_true, if_false))
}

/// How HLSL packs two halves: each alone, and one of them shifted.
pub fn packed_halves(b: &mut Builder, low: Value, high: Value) -> Option<Value> {
    let alone = |packed| with_constant(b, packed, PackHalfTowardZero).filter(|it| it.1 == 0);
    let (high, _) = with_constant(b, high, Shl).filter(|&(_, count)| count == 16)?;
    let halves = [alone(low)?.0, alone(high)?.0];
    Some(b.alu(PackHalfTowardZero, &halves))
}

/// `a < b ? a : b`, and its like.
fn extremum(b: &mut Builder, condition: Value, x: Value, y: Value) -> Option<Value> {
    let floats_are_free = !b.exact && !b.floats.keep_special_values && !b[condition].exact;
    let kinds = [(ILt, IMin, IMax), (ULt, UMin, UMax), (FLt, FMin, FMax), (FLe, FMin, FMax)];
    for &(less, minimum, maximum) in &kinds[..if floats_are_free { 4 } else { 2 }] {
        match b.as_alu(condition, less) {
            Some(args) if args == [x, y] => return Some(b.alu(minimum, &[x, y])),
            Some(args) if args == [y, x] => return Some(b.alu(maximum, &[x, y])),
            _ => {}
        }
    }
    None
}

fn are_opposite(b: &Builder, x: Value, y: Value) -> bool {
    unary(b, x, Not) == Some(y) || unary(b, y, Not) == Some(x)
}

pub fn bitwise(b: &mut Builder, alu: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    let &[x, y] = args else { return unary(b, args[0], Not) };
    if let Some(k) = b.as_const(y) {
        return with_mask(b, alu, ty, x, k);
    }
    if x == y {
        return Some(if alu == Xor { b.constant(ty, 0) } else { x });
    }
    if are_opposite(b, x, y) {
        return Some(b.constant(ty, if alu == And { 0 } else { u64::MAX }));
    }
    let dual = match alu {
        And => Or,
        Or => And,
        _ => return None,
    };
    if let (Some(x), Some(y)) = (unary(b, x, Not), unary(b, y, Not)) {
        let joined = b.alu(dual, &[x, y]);
        return Some(b.not(joined));
    }
    for (outer, other) in [(x, y), (y, x)] {
        if alu == Or
            && let Some(packed) = packed_halves(b, outer, other)
        {
            return Some(packed);
        }
        if b.as_alu(outer, alu).is_some_and(|inner| inner.contains(&other)) {
            return Some(outer);
        }
        match b.as_alu(outer, dual) {
            Some(inner) if inner.contains(&other) => return Some(other),
            Some(&[first, rest] | &[rest, first]) if are_opposite(b, first, other) => {
                return Some(b.alu(alu, &[other, rest]));
            }
            _ => {}
        }
    }
    None
}

fn with_mask(b: &mut Builder, alu: Alu, ty: Type, x: Value, k: u64) -> Option<Value> {
    match (alu, k == 0, k == ty.mask()) {
        (And, true, _) | (Or, _, true) => return Some(b.constant(ty, k)),
        (And, _, true) | (_, true, _) => return Some(x),
        (Xor, _, true) => return Some(b.not(x)),
        _ => {}
    }
    if let Some(&[inner, first]) = b.as_alu(x, alu)
        && b.as_const(first).is_some()
    {
        let second = b.constant(ty, k);
        let mask = b.alu(alu, &[first, second]);
        return Some(b.alu(alu, &[inner, mask]));
    }
    if alu != And {
        return None;
    }
    let possible = possible_bits(b, x);
    if possible & !k == 0 {
        return Some(x);
    }
    if possible & k == 0 {
        return Some(b.constant(ty, 0));
    }
    if let Some(part) = part_with_bits(b, x, k) {
        let mask = b.constant(ty, k);
        return Some(b.alu(And, &[part, mask]));
    }
    let (inner, offset, count) = as_field(b, x)?;
    ((k + 1).is_power_of_two() && k.count_ones() <= count)
        .then(|| b.bit_field(inner, offset, k.count_ones()))
}

/// The argument of a bitwise operation that alone decides these bits of it.
pub fn part_with_bits(b: &Builder, value: Value, bits: u64) -> Option<Value> {
    match (b[value].op, b.args(value)) {
        (Op::Alu(And), &[x, mask]) => (b.as_const(mask)? & bits == bits).then_some(x),
        (Op::Alu(Or), &[x, y]) if possible_bits(b, y) & bits == 0 => Some(x),
        (Op::Alu(Or), &[x, y]) if possible_bits(b, x) & bits == 0 => Some(y),
        _ => None,
    }
}

/// If a dword's low bits are a field of another: that one, the field's offset and its width.
pub fn as_field(b: &Builder, value: Value) -> Option<(Value, u32, u32)> {
    let amount = |arg| b.as_const(arg).map(|bits| bits as u32 & 31);
    match (b[value].op, b[value].ty, b.args(value)) {
        (Op::Alu(UShr | IShr), Type::B32, &[x, offset]) => {
            amount(offset).map(|offset| (x, offset, 32 - offset))
        }
        (Op::Alu(UBitField | IBitField), _, &[x, offset, count]) => {
            Some((x, amount(offset)?, amount(count)?))
        }
        _ => None,
    }
}
