//! Built-in variables: which slot each is, or how its value is computed.

use ::spirv::BuiltIn;

use super::Reader;
use super::declarations::DerivativeGroup;
use super::decorations::Sampling;
use super::interface::Source;
use crate::backend::ir::{Alu, Op, Slot, System, Type, Value};
use crate::backend::{Error, Result};
use crate::pipeline::StageKind;

fn unsupported(built_in: BuiltIn) -> Error {
    Error::unsupported(format!("the built-in {built_in:?}"))
}

/// Where one of AMD's pairs of barycentrics is taken.
fn amd_sampling(built_in: BuiltIn) -> Option<Sampling> {
    let index = (built_in as u32).wrapping_sub(BuiltIn::BaryCoordNoPerspAMD as u32);
    let (linear, centroid, sample) = (index < 3, index % 3 == 1, index % 3 == 2);
    (index < 6).then_some(Sampling { flat: false, linear, centroid, sample })
}

/// Whether a stage has a built-in input, and how many components that has at most.
fn components_in(stage: StageKind, built_in: BuiltIn) -> u32 {
    use BuiltIn::*;
    use StageKind as In;
    match (built_in, stage) {
        (VertexIndex | VertexId | InstanceIndex | InstanceId, In::Vertex)
        | (BaseVertex | BaseInstance | DrawIndex, In::Vertex)
        | (PatchVertices | PrimitiveId, In::TessellationControl | In::TessellationEvaluation)
        | (InvocationId, In::TessellationControl | In::Geometry)
        | (PrimitiveId, In::Geometry)
        | (FrontFacing | SampleId | SampleMask | HelperInvocation | Layer, In::Fragment)
        | (ShadingRateKHR | FullyCoveredEXT | FragInvocationCountEXT, In::Fragment)
        | (LocalInvocationIndex | NumSubgroups | SubgroupId, In::Compute)
        | (ViewIndex | DeviceIndex | SubgroupSize | SubgroupLocalInvocationId, _) => 1,
        (PointCoord | SamplePosition | FragSizeEXT, In::Fragment) => 2,
        (BaryCoordKHR | BaryCoordNoPerspKHR, In::Fragment) => 3,
        (_, In::Fragment) if amd_sampling(built_in).is_some() => 2,
        (TessCoord, In::TessellationEvaluation)
        | (NumWorkgroups | WorkgroupSize | WorkgroupId, In::Compute)
        | (LocalInvocationId | GlobalInvocationId, In::Compute) => 3,
        (FragCoord, In::Fragment)
        | (SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask, _) => {
            4
        }
        _ => 0,
    }
}

impl Reader<'_> {
    pub fn built_in_source(&self, number: u32, component: u32, is_output: bool) -> Result<Source> {
        let built_in =
            BuiltIn::from_u32(number).ok_or_else(|| Error::invalid("unknown built-in"))?;
        let (stage, index) = (self.stage.kind, component as u8);
        if !is_output && component < components_in(stage, built_in) {
            return Ok(Source::BuiltIn(built_in, index));
        }
        Ok(Source::Slot(match (built_in, component) {
            _ if stage == StageKind::Compute => return Err(unsupported(built_in)),
            (BuiltIn::Position, ..4) => Slot::Position(index),
            (BuiltIn::PointSize, 0) => Slot::PointSize,
            (BuiltIn::ClipDistance, ..8) => Slot::ClipDistance(index),
            (BuiltIn::CullDistance, ..8) => Slot::CullDistance(index),
            (BuiltIn::PrimitiveId, 0) => Slot::PrimitiveId,
            (BuiltIn::Layer, 0) => Slot::Layer,
            (BuiltIn::ViewportIndex, 0) => Slot::Viewport,
            (BuiltIn::PrimitiveShadingRateKHR, 0) if is_output => Slot::ShadingRate,
            (BuiltIn::TessLevelOuter, ..4) => Slot::OuterLevel(index),
            (BuiltIn::TessLevelInner, ..2) => Slot::InnerLevel(index),
            (BuiltIn::FragDepth, 0) if is_output => Slot::Depth,
            (BuiltIn::FragStencilRefEXT, 0) if is_output => Slot::Stencil,
            (BuiltIn::SampleMask, 0) => Slot::SampleMask,
            // A block may declare what is never used.
            _ if !is_output => return Ok(Source::BuiltIn(built_in, u8::MAX)),
            _ => return Err(unsupported(built_in)),
        }))
    }

    pub fn system(&mut self, system: System) -> Value {
        let ty = if matches!(system, System::FrontFacing | System::FullyCovered) {
            Type::Bool
        } else {
            Type::B32
        };
        self.ir.emit(Op::System(system), ty, &[])
    }

    pub fn lane_id(&mut self) -> Value {
        self.ir.emit(Op::LaneId, Type::B32, &[])
    }

    pub fn has_views(&self) -> bool {
        self.pipeline.graphics.as_ref().is_some_and(|state| state.view_mask != 0)
    }

    /// As the hardware numbers the lanes.
    fn launch_id(&mut self, axis: u8) -> Value {
        match self.shader.workgroup_size[usize::from(axis)] {
            1 => self.ir.u32(0),
            _ => self.system(System::LocalId(axis)),
        }
    }

    fn local_id(&mut self, axis: u8) -> Value {
        if self.entry.derivatives != Some(DerivativeGroup::Quads) || axis == 2 {
            return self.launch_id(axis);
        }
        // Each two rows are dealt out anew, so that four lanes in a row make a square.
        let ([x, y], width) =
            ([0, 1].map(|axis| self.launch_id(axis)), self.shader.workgroup_size[0]);
        let odd_row = self.op_with(Alu::And, y, 1);
        let lane = self.nested_index(odd_row, width, x);
        let (pair, low_bit) = match axis {
            0 => (self.op_with(Alu::UShr, lane, 1), self.op_with(Alu::And, lane, 1)),
            _ => (y, self.ir.bit_field(lane, 1, 1)),
        };
        let even = self.op_with(Alu::And, pair, !1);
        self.op(Alu::Or, [even, low_bit])
    }

    pub fn local_index(&mut self) -> Value {
        let ([x, y, z], [width, height, _]) =
            ([0, 1, 2].map(|axis| self.local_id(axis)), self.shader.workgroup_size);
        let row = self.nested_index(z, height, y);
        self.nested_index(row, width, x)
    }

    pub fn built_in(&mut self, built_in: BuiltIn, axis: u8) -> Result<Value> {
        let size = self.shader.workgroup_size;
        let waves = size
            .iter()
            .fold(1u32, |lanes, &size| lanes.wrapping_mul(size))
            .div_ceil(self.shader.wave_size);
        self.shader.per_sample |= matches!(built_in, BuiltIn::SampleId | BuiltIn::SamplePosition);
        let system = match built_in {
            _ if axis == u8::MAX => return Err(unsupported(built_in)),
            BuiltIn::VertexIndex | BuiltIn::VertexId => System::VertexIndex,
            BuiltIn::InstanceIndex | BuiltIn::InstanceId => System::InstanceIndex,
            BuiltIn::BaseVertex => System::BaseVertex,
            BuiltIn::BaseInstance => System::BaseInstance,
            BuiltIn::DrawIndex => System::DrawIndex,
            BuiltIn::ViewIndex if self.has_views() => System::ViewIndex,
            BuiltIn::PrimitiveId => System::PrimitiveId,
            BuiltIn::InvocationId => System::InvocationId,
            BuiltIn::PatchVertices => System::PatchVertices,
            BuiltIn::TessCoord if axis < 2 => System::TessCoord(axis),
            BuiltIn::FragCoord => System::FragCoord(axis),
            BuiltIn::PointCoord => System::PointCoord(axis),
            BuiltIn::FrontFacing => System::FrontFacing,
            BuiltIn::SampleId => System::SampleId,
            BuiltIn::SampleMask => System::SampleMask,
            BuiltIn::Layer => System::Layer,
            BuiltIn::ShadingRateKHR => System::ShadingRate,
            BuiltIn::FullyCoveredEXT => System::FullyCovered,
            BuiltIn::FragSizeEXT | BuiltIn::FragInvocationCountEXT => return Ok(self.ir.u32(1)),
            BuiltIn::NumWorkgroups => System::WorkgroupCount(axis),
            BuiltIn::WorkgroupId => System::WorkgroupId(axis),
            BuiltIn::SubgroupId if waves > 1 => System::SubgroupId,
            BuiltIn::NumSubgroups => return Ok(self.ir.u32(waves)),
            _ => return Ok(self.derived_built_in(built_in, axis)),
        };
        Ok(self.system(system))
    }

    fn derived_built_in(&mut self, built_in: BuiltIn, axis: u8) -> Value {
        if let Some(sampling) = amd_sampling(built_in) {
            self.shader.per_sample |= sampling.sample;
            return self.barycentrics(sampling)[usize::from(axis)];
        }
        let size = self.shader.workgroup_size;
        match built_in {
            BuiltIn::SubgroupSize => self.ir.u32(self.shader.wave_size),
            BuiltIn::SubgroupLocalInvocationId => self.lane_id(),
            BuiltIn::WorkgroupSize => self.ir.u32(size[usize::from(axis)]),
            BuiltIn::LocalInvocationId => self.local_id(axis),
            BuiltIn::LocalInvocationIndex => self.local_index(),
            BuiltIn::GlobalInvocationId => {
                let (group, local) = (self.system(System::WorkgroupId(axis)), self.local_id(axis));
                self.nested_index(group, size[usize::from(axis)], local)
            }
            BuiltIn::HelperInvocation => self.ir.emit(Op::IsHelper, Type::Bool, &[]),
            BuiltIn::SamplePosition => {
                let sample = self.system(System::SampleId);
                self.ir.emit(Op::SamplePosition(axis), Type::B32, &[sample])
            }
            BuiltIn::TessCoord if self.tessellates_triangles() => {
                let [u, v] = [0, 1].map(|axis| self.system(System::TessCoord(axis)));
                let rest = self.affine(u, -1.0, 1.0);
                self.subtract(rest, v)
            }
            _ if (BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask).contains(&built_in)
                && axis < 2 =>
            {
                let mask = self.lane_mask(built_in);
                self.ir.extract(mask, axis.into())
            }
            _ => self.ir.u32(0),
        }
    }

    /// One of the `Subgroup..Mask` built-ins, in 64 bits.
    fn lane_mask(&mut self, built_in: BuiltIn) -> Value {
        let (pattern, inverted) = match built_in {
            BuiltIn::SubgroupEqMask => (1, false),
            BuiltIn::SubgroupGeMask => (!0, false),
            BuiltIn::SubgroupGtMask => (!1, false),
            BuiltIn::SubgroupLeMask => (!1, true),
            _ => (!0, true),
        };
        let ty = if self.shader.wave_size == 32 { Type::B32 } else { Type::B64 };
        let args = [self.ir.constant(ty, pattern), self.lane_id()];
        let shifted = self.op(Alu::Shl, args);
        let mask = if inverted { self.ir.not(shifted) } else { shifted };
        self.ir.convert(Alu::ZeroExtend, Type::B64, mask)
    }
}
