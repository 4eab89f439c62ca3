//! Gives a register to each input that optimized code still reads.

use std::ops::Range;

use super::Lowered;
use crate::backend::ir::{Op, Uses};
use crate::isa::abi::SgprInput::{self, *};
use crate::isa::abi::VgprInput::{self, *};
use crate::isa::abi::{HardwareStage, Interpolation};
use crate::pipeline::StageKind;

/// The SGPRs that the driver is free to fill, in an executable that holds this stage.
pub fn user_sgprs(stage: StageKind) -> Range<u8> {
    match stage {
        StageKind::Compute => 2..16,
        StageKind::Fragment => 2..32,
        _ => 8..40,
    }
}

pub fn assign(lowered: &mut Lowered) {
    let function = &lowered.shader.function;
    let uses = Uses::of(function);
    let (mut sgprs, mut vgprs) = (vec![RingTable, ScratchOffset], Vec::new());
    for value in function.values().filter(|&value| uses.is_live(value)) {
        match function[value].op {
            Op::Sgpr(input) if !sgprs.contains(&input) => sgprs.push(input),
            Op::Vgpr(input) if !vgprs.contains(&input) => vgprs.push(input),
            _ => {}
        }
    }
    let abi = &mut lowered.abi;
    (abi.sgpr_inputs, lowered.input_sgprs) = place_sgprs(lowered.shader.stage, &abi.stage, &sgprs);
    (abi.vgpr_inputs, lowered.input_vgprs) = match abi.stage {
        HardwareStage::Fragment(_) => pack_fragment_vgprs(&vgprs),
        _ => place_vgprs(&lowered.stages, &abi.stage, &vgprs),
    };
    abi.sgpr_inputs.sort_unstable_by_key(|&(register, _)| register);
    abi.vgpr_inputs.sort_unstable_by_key(|&(register, _)| register);
}

fn is_pointer(input: SgprInput) -> bool {
    matches!(
        input,
        DescriptorSet(_)
            | DescriptorSetTable
            | PushConstants
            | VertexBuffers
            | ResourceHeap
            | SamplerHeap
    )
}

/// The order of the user SGPRs that are not pointers.
fn user_rank(input: SgprInput) -> Option<(u8, u8)> {
    match input {
        PushConstant(dword) => Some((0, dword)),
        WorkgroupCount(axis) => Some((1, axis)),
        BaseVertex => Some((2, 0)),
        DrawIndex => Some((2, 1)),
        BaseInstance => Some((2, 2)),
        ViewIndex => Some((3, 0)),
        _ => None,
    }
}

fn place_sgprs(
    stage: StageKind,
    hardware: &HardwareStage,
    live: &[SgprInput],
) -> (Vec<(u8, SgprInput)>, u32) {
    let pointers = || live.iter().copied().filter(|&input| is_pointer(input));
    let mut scalars: Vec<_> = live.iter().copied().filter(|&s| user_rank(s).is_some()).collect();
    scalars.sort_unstable_by_key(|&input| user_rank(input));

    let user = user_sgprs(stage);
    let mut spare = (user.len().checked_sub(pointers().count() + scalars.len()))
        .expect("the plan of resources leaves room for every input");
    let (mut placed, mut next) = (vec![(0, RingTable)], user.start);
    for pointer in pointers() {
        placed.push((next, pointer));
        // With a free register after it, a pointer gets its high half without being moved.
        next += 1 + u8::from(spare > 0);
        spare = spare.saturating_sub(1);
    }
    let mut append = |input| {
        placed.push((next, input));
        next += 1;
    };
    scalars.into_iter().for_each(&mut append);

    let is_live = |input: &SgprInput| live.contains(input);
    let before_user: &[SgprInput] = match hardware {
        HardwareStage::Compute { .. } => {
            let system = [WorkgroupId(0), WorkgroupId(1), WorkgroupId(2), GroupInfo, ScratchOffset];
            system.into_iter().filter(is_live).for_each(append);
            &[]
        }
        HardwareStage::Fragment(abi) => {
            let collision = abi.ordered.then_some(Collision);
            [PrimitiveMask].into_iter().chain(collision).chain([ScratchOffset]).for_each(append);
            &[]
        }
        HardwareStage::Hull { .. } => &[OffChipOffset, WaveInfo, FactorOffset, ScratchOffset],
        HardwareStage::Ngg(_) => &[GroupInfo, WaveInfo, OffChipOffset, ScratchOffset],
    };
    placed.extend((2..).zip(before_user.iter().copied()));
    placed.retain(|(_, input)| is_live(input));
    (placed, next.into())
}

/// The hardware writes every register up to the last that is asked for, and some in any case.
fn place_vgprs(
    stages: &[StageKind],
    hardware: &HardwareStage,
    live: &[VgprInput],
) -> (Vec<(u8, VgprInput)>, u32) {
    let is_hull = matches!(hardware, HardwareStage::Hull { .. });
    let register = |input| match input {
        LocalId(axis) => axis,
        PatchId if is_hull => 0,
        PatchAndControlPoint => 1,
        VertexId if is_hull => 2,
        RelativeVertex => 3,
        InstanceId if is_hull => 5,
        PackedPrimitive | VertexPair(0) => 0,
        VertexPair(1) => 1,
        PrimitiveId => 2,
        InvocationId => 3,
        VertexPair(_) => 4,
        VertexId => 5,
        TessCoord(axis) => 5 + axis,
        RelativePatch => 7,
        InstanceId | PatchId => 8,
        _ => unreachable!("{input:?} is an input of the fragment stage"),
    };
    let always = match stages[0] {
        StageKind::Compute => 1,
        StageKind::TessellationEvaluation => 8,
        _ if is_hull => 4,
        _ => 6,
    };
    let placed: Vec<_> = live.iter().map(|&input| (register(input), input)).collect();
    let count = placed.iter().map(|&(register, _)| register + 1).fold(always, u8::max);
    (placed, count.into())
}

fn pack_fragment_vgprs(live: &[VgprInput]) -> (Vec<(u8, VgprInput)>, u32) {
    use Interpolation::*;
    let perspective = [PerspectiveSample, PerspectiveCenter, PerspectiveCentroid];
    let linear = [LinearSample, LinearCenter, LinearCentroid];
    let pair = |mode| [Barycentric(mode, 0), Barycentric(mode, 1)];
    let is_read = |&mode: &Interpolation| pair(mode).iter().any(|input| live.contains(input));
    // The hardware hangs unless some pair is enabled, and a perspective one if w is.
    let needs_filler = !perspective.iter().any(is_read)
        && (live.contains(&FragCoord(3)) || !linear.iter().any(is_read));
    let pairs = (perspective.into_iter().chain(linear))
        .filter(|mode| is_read(mode) || (needs_filler && *mode == PerspectiveCenter));
    let singles = (0..4).map(FragCoord).chain([FrontFace, Ancillary, Coverage]);
    let enabled = pairs.flat_map(pair).chain(singles.filter(|input| live.contains(input)));
    let placed: Vec<_> = (0..).zip(enabled).collect();
    let count = placed.len() as u32;
    (placed, count)
}
