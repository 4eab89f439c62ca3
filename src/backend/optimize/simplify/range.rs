//! An upper bound on an integer and on its bits, from the few operations behind it.

use crate::backend::ir::Alu::*;
use crate::backend::ir::{Function, Op, System, Value};
use crate::isa::abi::VgprInput;

/// The value, read as unsigned, is at most this.
pub fn max_value(function: &Function, value: Value) -> u64 {
    bound(function, value, 5)
}

/// The bits that may be set.
pub fn possible_bits(function: &Function, value: Value) -> u64 {
    bits(function, value, 5)
}

fn bits(function: &Function, value: Value, depth: u32) -> u64 {
    let (inst, args) = (&function[value], function.args(value));
    let of = |index: usize| bits(function, args[index], depth - 1);
    let low_zeros = |index: usize| of(index).trailing_zeros();
    let from = |bit: u32| u64::MAX.checked_shl(bit).unwrap_or(0);
    let below_bound = || !from(64 - bound(function, value, depth).leading_zeros());
    let mask = match inst.op {
        Op::Const(bits) => bits,
        _ if depth == 0 => below_bound(),
        Op::Alu(And) => of(0) & of(1),
        Op::Alu(Or | Xor) => of(0) | of(1),
        Op::Alu(Select) => of(1) | of(2),
        Op::Alu(Shl) => match function.as_const(args[1]) {
            Some(count) => of(0) << (count % u64::from(inst.ty.bits())),
            None => from(low_zeros(0)),
        },
        Op::Alu(IMul) => from(low_zeros(1) + low_zeros(0)) & below_bound(),
        Op::Alu(IAdd | ISub) => from(low_zeros(1).min(low_zeros(0))) & below_bound(),
        _ => below_bound(),
    };
    mask & inst.ty.mask()
}

fn bound(function: &Function, value: Value, depth: u32) -> u64 {
    let (inst, args) = (&function[value], function.args(value));
    let any = inst.ty.mask();
    let of = |index: usize| bound(function, args[index], depth - 1);
    let count = |index: usize| Some(function.as_const(args[index])? % u64::from(inst.ty.bits()));
    let signed = |limit: u64| (limit <= any >> 1).then_some(limit);
    let limit = match inst.op {
        Op::Const(bits) => Some(bits),
        Op::LaneId => Some(63),
        Op::System(System::SampleId) => Some(15),
        Op::System(System::SubgroupId | System::ViewIndex | System::InvocationId) => Some(127),
        Op::System(System::LocalId(_)) | Op::Vgpr(VgprInput::LocalId(_)) => Some(1023),
        Op::Vgpr(VgprInput::RelativeVertex | VgprInput::RelativePatch) => Some(255),
        Op::Load(access) if access.narrow_bytes != 0 => Some((1 << (8 * access.narrow_bytes)) - 1),
        _ if depth == 0 => None,
        Op::ReadFirstLane => Some(of(0)),
        Op::Alu(alu) => match alu {
            And | UMin => Some(of(0).min(of(1))),
            UMax => Some(of(0).max(of(1))),
            Select => Some(of(1).max(of(2))),
            Or | Xor => u64::MAX.checked_shr((of(0) | of(1)).leading_zeros()),
            IAdd => of(1).checked_add(of(0)),
            IMul => of(1).checked_mul(of(0)),
            Shl => count(1).and_then(|count| of(0).checked_mul(1 << count)),
            UShr => Some(of(0) >> count(1).unwrap_or(0)),
            UDiv => function.as_const(args[1]).and_then(|divisor| of(0).checked_div(divisor)),
            UMulHigh => Some((of(0) * of(1)) >> 32),
            UBitField => count(2).map(|count| (1 << count) - 1),
            BitCount => Some(32),
            ZeroExtend | Truncate => Some(of(0)),
            IMin => signed(of(0)).zip(signed(of(1))).map(|(x, y)| x.min(y)),
            // One side that is not negative is enough to make the result so.
            IMax => signed(of(1)).map(|floor| floor.max(signed_ceiling(function, args[0], depth))),
            _ => None,
        },
        _ => None,
    };
    limit.unwrap_or(any).min(any)
}

/// The most that a value can be when it is read as signed, or 0 if that is more.
fn signed_ceiling(function: &Function, value: Value, depth: u32) -> u64 {
    let highest = function[value].ty.mask() >> 1;
    let clamp = function.as_alu(value, IMin).and_then(|args| function.as_const(args[1]));
    clamp.unwrap_or_else(|| bound(function, value, depth - 1)).min(highest)
}
