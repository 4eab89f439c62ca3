//! Subgroup operations on a value that all active lanes agree on.

use crate::backend::ir::{Alu, Builder, Op, Reduction, ReductionKind, Type, Value};

pub fn crosses_lanes(op: Op) -> bool {
    matches!(op, Op::ReadFirstLane | Op::Shuffle | Op::QuadSwizzle(_) | Op::Reduce(_))
}

/// The result of such an operation on `x`, if it can be had without moving anything between lanes.
pub fn on_uniform(b: &mut Builder, op: Op, x: Value, wave_size: u32) -> Option<Value> {
    let Op::Reduce(reduction @ Reduction { op: alu, kind }) = op else { return Some(x) };
    let is_counted = matches!(alu, Alu::IAdd | Alu::FAdd | Alu::Xor);
    match kind {
        _ if matches!(alu, Alu::IMul | Alu::FMul) => return None,
        ReductionKind::Clusters(_) | ReductionKind::InclusiveScan if !is_counted => return Some(x),
        ReductionKind::Clusters(size) if u32::from(size) != wave_size => return None,
        _ => {}
    }
    let (ty, count) = (b[x].ty, count_terms(b, kind));
    let total = match alu {
        Alu::FAdd => {
            let factor = b.convert(Alu::UToF, ty, count);
            b.alu(Alu::FMul, &[x, factor])
        }
        Alu::IAdd | Alu::Xor => {
            let factor = if alu == Alu::Xor { b.alu_with(Alu::And, count, 1) } else { count };
            let factor = b.convert(Alu::ZeroExtend, ty, factor);
            return Some(b.alu(Alu::IMul, &[x, factor]));
        }
        _ => x,
    };
    if kind != ReductionKind::ExclusiveScan {
        return Some(total);
    }
    let is_first = b.alu_with(Alu::IEq, count, 0);
    let identity = b.constant(ty, reduction.identity(ty.bits()));
    Some(b.select(is_first, identity, total))
}

/// How many active lanes go into this lane's result.
fn count_terms(b: &mut Builder, kind: ReductionKind) -> Value {
    let all = b.bool(true);
    let lanes = b.emit(Op::Ballot, Type::B64, &[all]);
    if let ReductionKind::Clusters(_) = kind {
        return b.count_bits(lanes);
    }
    let earlier = b.emit(Op::CountEarlier, Type::B32, &[lanes]);
    b.alu_with(Alu::IAdd, earlier, (kind == ReductionKind::InclusiveScan).into())
}
