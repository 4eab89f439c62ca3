//! The rules that the builder applies to each new instruction.
//!
//! A rule sees arguments that are already simple, with a commutative constant second. It knows no
//! use counts, so it must not make the program longer when the arguments have other uses.

mod evaluate;
mod float;
mod integer;
mod logic;
mod range;
#[cfg(test)]
mod tests;

pub use evaluate::evaluate;
pub use range::{max_value, possible_bits};

use crate::backend::ir::{Alu, Builder, Image, ImageKind, Lod, Op, Type, Value};

/// A simpler value that equals this instruction's, if there is one. It is no arithmetic.
#[inline]
pub fn simplify(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    match op {
        Op::Tuple => tuple(b, ty, args),
        Op::Extract(first) => extract(b, first.into(), ty, args[0]),
        Op::ArrayGet(offset) => {
            let index = b.as_const(args[1])? as u32 + u32::from(offset);
            Some(b.extract(args[0], index.min(b[args[0]].ty.dwords() - 1)))
        }
        Op::Demote if b.as_const(args[0]) == Some(0) => Some(b.undef(ty)),
        Op::Output(_) | Op::Store(_) if b.is_undef(args[args.len() - 1]) => Some(b.undef(ty)),
        Op::OutputAt(_) if b.is_undef(args[1]) => Some(b.undef(ty)),
        Op::InputAt(span) | Op::OutputAt(span) | Op::ReadOutputAt(span) => {
            let (&index, rest) = args.split_last()?;
            let slot = span.slot(b.as_const(index)?);
            let op = match op {
                Op::InputAt(_) => Op::Input(slot),
                Op::OutputAt(_) => Op::Output(slot),
                _ => Op::ReadOutput(slot),
            };
            Some(b.emit(op, ty, rest))
        }
        Op::NonUniform => b.as_const(args[0]).map(|_| args[0]),
        Op::Image(image) if image.lod == Lod::Explicit && image.kind != ImageKind::QuerySize => {
            let (&level, rest) = args.split_last()?;
            let at_first_level = Op::Image(Image { lod: Lod::Zero, ..image });
            (b.as_const(level) == Some(0)).then(|| b.emit(at_first_level, ty, rest))
        }
        Op::Ballot if b.as_const(args[0]) == Some(0) => Some(b.constant(ty, 0)),
        Op::Derivative { .. } if b.as_const(args[0]).is_some() => Some(b.constant(ty, 0)),
        Op::ReadFirstLane | Op::Shuffle | Op::QuadSwizzle(_) => {
            matches!(b[args[0]].op, Op::Const(_) | Op::Undef).then_some(args[0])
        }
        _ => None,
    }
}

#[inline(always)]
pub fn simplify_arithmetic(b: &mut Builder, alu: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    use Alu::*;
    if alu == Select {
        return logic::select(b, ty, args[0], args[1], args[2]);
    }
    let may_be_known = |arg: Value| matches!(b[arg].op, Op::Const(_) | Op::Undef | Op::Alu(Select));
    if may_be_known(args[0])
        && may_be_known(args[args.len() - 1])
        && let Some(folded) = fold(b, alu, ty, args)
    {
        return Some(folded);
    }
    match alu {
        And | Or | Xor | Not => logic::bitwise(b, alu, ty, args),
        FAdd | FMul | FFma | FNeg | FAbs | FMin | FMax | FSaturate | FFloor | FCeil | FTrunc
        | FRoundEven | FRcp | FExp2 | FLog2 | FEq | FLt | FLe | FLessOrGreater | FToF | FToI
        | FToU => float::simplify(b, alu, ty, args),
        _ => integer::simplify(b, alu, ty, args),
    }
}

#[inline(never)]
fn fold(b: &mut Builder, alu: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    let source = b[args[0]].ty;
    let mut bits = [0; 3];
    let (mut variables, mut last_variable) = (0, 0);
    for (index, &arg) in args.iter().enumerate() {
        match b[arg].op {
            Op::Const(value) => bits[index] = value,
            Op::Undef => {}
            _ => (variables, last_variable) = (variables + 1, index),
        }
    }
    let mode = b.floats.mode;
    let evaluate = |bits| evaluate::evaluate(alu, source, ty, bits, mode);
    if variables == 0 {
        return evaluate(bits).map(|result| b.constant(ty, result));
    }
    // An operation on a choice between two constants is a choice between two others.
    if variables == 1
        && let Some((condition, constants)) = as_flag(b, args[last_variable])
        && let [Some(if_false), Some(if_true)] = constants.map(|chosen| {
            bits[last_variable] = chosen;
            evaluate(bits)
        })
        && (ty == Type::Bool || args.len() == 1 || if_true == 0 || if_false == 0)
    {
        let (if_true, if_false) = (b.constant(ty, if_true), b.constant(ty, if_false));
        return Some(b.select(condition, if_true, if_false));
    }
    match *args {
        [x, y] if variables == 2 => logic::on_two_flags(b, ty, [x, y], |x, y| evaluate([x, y, 0])),
        _ => None,
    }
}

/// The condition of a choice between two constants, and what it gives if that is false and if true.
fn as_flag(b: &Builder, value: Value) -> Option<(Value, [u64; 2])> {
    let &[condition, if_true, if_false] = b.as_alu(value, Alu::Select)? else { return None };
    Some((condition, [b.as_const(if_false)?, b.as_const(if_true)?]))
}

/// The other argument and the constant of `value`, if it is `alu` with a constant second.
#[inline]
fn with_constant(b: &Builder, value: Value, alu: Alu) -> Option<(Value, u64)> {
    let args = b.as_alu(value, alu)?;
    Some((args[0], b.as_const(args[1])?))
}

#[inline]
fn unary(b: &Builder, value: Value, alu: Alu) -> Option<Value> {
    b.as_alu(value, alu).map(|args| args[0])
}

fn tuple(b: &mut Builder, ty: Type, parts: &[Value]) -> Option<Value> {
    if parts.iter().all(|&part| b.is_undef(part)) {
        return Some(b.undef(ty));
    }
    if let (Type::B64, &[low, high]) = (ty, parts)
        && let (Some(low), Some(high)) = (b.as_const(low), b.as_const(high))
    {
        return Some(b.constant(ty, low | high << 32));
    }
    let Op::Extract(first) = b[parts[0]].op else { return None };
    let whole = b.args(parts[0])[0];
    let mut next = first;
    for &part in parts {
        if b[part].op != Op::Extract(next) || b.args(part)[0] != whole {
            return None;
        }
        next += b[part].ty.dwords() as u8;
    }
    (b[whole].ty == ty).then_some(whole)
}

fn extract(b: &mut Builder, first: u32, ty: Type, whole: Value) -> Option<Value> {
    if b[whole].ty == ty {
        return Some(whole);
    }
    match b[whole].op {
        Op::Undef => Some(b.undef(ty)),
        Op::Const(bits) if ty == Type::B32 => Some(b.constant(ty, bits >> (32 * first))),
        Op::Extract(outer) => {
            let whole = b.args(whole)[0];
            Some(b.emit(Op::Extract(outer + first as u8), ty, &[whole]))
        }
        Op::Alu(Alu::ZeroExtend) if ty == Type::B32 => match b.args(whole)[0] {
            _ if first == 1 => Some(b.u32(0)),
            narrow => (b[narrow].ty == ty).then_some(narrow),
        },
        Op::Tuple => {
            let mut start = 0;
            let part = *b.args(whole).iter().find(|&&part| {
                start += b[part].ty.dwords();
                start > first
            })?;
            let offset = (first + b[part].ty.dwords() - start) as u8;
            (first + ty.dwords() <= start).then(|| b.emit(Op::Extract(offset), ty, &[part]))
        }
        _ => None,
    }
}
