//! Subgroup operations that are better done without the instructions that cross lanes.

use super::max_value;
use crate::backend::ir::{
    Access, Alu, Builder, Function, Op, Reduction, ReductionKind, Shader, Space, System, Type,
    Value,
};
use crate::pipeline::StageKind;

/// A dword for each lane.
const EXCHANGE_BYTES_PER_WAVE: u32 = 4 * 64;

pub fn crosses_lanes(op: Op) -> bool {
    matches!(op, Op::ReadFirstLane | Op::Shuffle | Op::QuadSwizzle(_) | Op::Reduce(_))
}

/// The result of such an operation on a uniform `x`, if it can be had without moving anything between lanes.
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

/// The bits in which a lane's number differs from the reader's own, if it is written that way.
pub fn flipped_bits(function: &Function, lane: Value) -> Option<Value> {
    match *function.as_alu(lane, Alu::Xor)? {
        [own, bits] | [bits, own] if function[own].op == Op::LaneId => Some(bits),
        _ => None,
    }
}

/// Whether each lane of a wave64 is known to name one in its own half.
pub fn stays_in_half(function: &Function, lane: Value) -> bool {
    let is_low = |value| max_value(function, value) < 32;
    let has_own_half = |value| match function.as_alu(value, Alu::And) {
        Some(&[own, mask]) => {
            function[own].op == Op::LaneId && function.as_const(mask).is_some_and(|it| it & 32 != 0)
        }
        _ => false,
    };
    match function.as_alu(lane, Alu::Or) {
        Some(&[x, y]) => (has_own_half(x) && is_low(y)) || (has_own_half(y) && is_low(x)),
        _ => flipped_bits(function, lane).is_some_and(is_low),
    }
}

/// Shared memory, after the shader's own, through which the halves of a wave64 reach each other.
pub struct Exchange {
    start: u32,
    waves: u32,
    is_used: bool,
}

impl Exchange {
    pub fn for_shader(shader: &Shader) -> Option<Self> {
        let waves = shader.workgroup_size.iter().product::<u32>().div_ceil(64);
        let exchange = Self { start: shader.shared_bytes, waves, is_used: false };
        let fits = exchange.end() <= Shader::MAX_SHARED_BYTES;
        (shader.stage == StageKind::Compute && shader.wave_size == 64 && fits).then_some(exchange)
    }

    fn end(&self) -> u32 {
        self.start + self.waves * EXCHANGE_BYTES_PER_WAVE
    }

    pub fn shared_bytes(&self) -> u32 {
        if self.is_used { self.end() } else { self.start }
    }

    /// A wave's accesses to shared memory happen in order, so this needs no barrier.
    pub fn shuffle(&mut self, b: &mut Builder, dword: Value, lane: Value) -> Value {
        self.is_used = true;
        let wave = match self.waves {
            1 => b.u32(0),
            _ => b.emit(Op::System(System::SubgroupId), Type::B32, &[]),
        };
        let first = b.alu_with(Alu::IMul, wave, EXCHANGE_BYTES_PER_WAVE);
        let lanes = [b.emit(Op::LaneId, Type::B32, &[]), b.alu_with(Alu::And, lane, 63)];
        let [own, source] = lanes.map(|lane| {
            let offset = b.alu_with(Alu::Shl, lane, 2);
            b.alu(Alu::IAdd, &[offset, first])
        });
        let (access, none) = (Access::new(Space::Shared, self.start), b.undef(Type::B32));
        b.emit(Op::Store(access), Type::Void, &[none, own, dword]);
        b.emit(Op::Load(access), Type::B32, &[none, source])
    }
}
