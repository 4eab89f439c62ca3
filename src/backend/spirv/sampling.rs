//! Sampling and gathering, with addresses in the order and the form that the hardware takes.

use ::spirv::{Dim, Op as SpirvOp};

use super::image::Operands;
use super::instruction::Instruction;
use super::items::{Scalars, mismatch};
use super::types::ImageType;
use super::{Id, Reader};
use crate::backend::Result;
use crate::backend::ir::Alu::*;
use crate::backend::ir::{self, DescriptorPart, Image, ImageKind, Lod, Op, Type, Value};

fn without_residency(op: SpirvOp) -> SpirvOp {
    use SpirvOp::*;
    match op {
        ImageSparseSampleImplicitLod => ImageSampleImplicitLod,
        ImageSparseSampleExplicitLod => ImageSampleExplicitLod,
        ImageSparseSampleDrefImplicitLod => ImageSampleDrefImplicitLod,
        ImageSparseSampleDrefExplicitLod => ImageSampleDrefExplicitLod,
        ImageSparseGather => ImageGather,
        ImageSparseDrefGather => ImageDrefGather,
        other => other,
    }
}

impl Reader<'_> {
    /// The first components of a vector of floats, as 32 bits each.
    pub fn singles(&mut self, id: Id, count: usize) -> Result<Scalars> {
        let values = self.at_least(id, count)?;
        Ok(values[..count].iter().map(|&x| self.resize_float(x, Type::B32)).collect())
    }

    pub fn sample(&mut self, inst: Instruction) -> Result<()> {
        use SpirvOp::*;
        let inst = inst.with(without_residency(inst.op), inst.from(0));
        let (texel_type, sparse) = self.texel_type(inst)?;
        let mut ty = self.image_type(self.type_of(inst[2])?)?;
        if ty.multisampled || ty.dim == Dim::DimSubpassData || ty.dim == Dim::DimBuffer {
            return Err(mismatch());
        }
        ty.arrayed &= inst.op != ImageQueryLod && ty.dim != Dim::Dim3D;
        ty.is_storage = false;
        let count = self.channel_count(texel_type)?;
        let mut image = match inst.op {
            ImageGather => ty.operation(ImageKind::Gather, 1 << (self.literal(inst[4])? & 3)),
            ImageDrefGather => ty.operation(ImageKind::Gather, 1),
            ImageQueryLod => ty.operation(ImageKind::QueryLod, 0b11),
            _ => ty.operation(ImageKind::Sample, (1 << count) - 1),
        };
        image.sparse = sparse && inst.op != ImageQueryLod;
        image.has_compare =
            matches!(
                inst.op,
                ImageSampleDrefImplicitLod | ImageSampleDrefExplicitLod | ImageDrefGather
            ) || matches!(inst.op, ImageSampleProjDrefImplicitLod | ImageSampleProjDrefExplicitLod);
        let operands = Operands::parse(
            inst.from(4 + usize::from(image.has_compare || inst.op == ImageGather)),
        );
        let address = self.sample_address(inst, ty, operands, &mut image)?;

        let [texture, sampler] = self.handles(inst[2])?;
        let mut args = Scalars::new();
        args.push(self.descriptor(texture, DescriptorPart::Image));
        args.push(self.descriptor(sampler, DescriptorPart::Sampler));
        args.push(self.ir.undef(Type::B32));
        let dwords = if image.kind == ImageKind::Gather { 4 } else { image.channels.count_ones() };
        let dwords = dwords + u32::from(image.sparse);
        let emit = |reader: &mut Self, offset: &[Value]| {
            let (mut args, offset) = (args.clone(), reader.pack_offset(offset));
            args.extend(offset);
            args.extend_from_slice(&address);
            let op = Op::Image(ir::Image { has_offset: offset.is_some(), ..image });
            let texel = reader.ir.emit(op, Type::of_dwords(dwords), &args);
            reader.channels_of(texel)
        };
        let channels = match (operands.offsets, operands.offset) {
            (Some(offsets), _) if image.kind == ImageKind::Gather => {
                // A gather's last channel is the texel at the offset itself.
                let offsets = self.dwords(offsets, 8)?;
                let gathers: Vec<_> = offsets.chunks(2).map(|offset| emit(self, offset)).collect();
                let codes = gathers.iter().filter_map(|gather| gather.get(4).copied());
                let code = codes.reduce(|x, y| self.op(Or, [x, y]));
                gathers.iter().map(|gather| gather[3]).chain(code).collect()
            }
            (_, Some(offset)) => {
                let offset = self.dwords(offset, ty.axes())?;
                emit(self, &offset)
            }
            _ => emit(self, &[]),
        };
        self.texel_result(inst, channels)
    }

    fn pack_offset(&mut self, offset: &[Value]) -> Option<Value> {
        let mut packed = None;
        for (axis, &x) in (0..).zip(offset) {
            let field = self.op_with(And, x, 0x3f);
            let shifted = self.op_with(Shl, field, 8 * axis);
            packed = Some(packed.map_or(shifted, |packed| self.op(Or, [packed, shifted])));
        }
        packed.filter(|&packed| self.ir.as_const(packed) != Some(0))
    }

    /// All that follows the offset: bias, reference, gradients, coordinates and level.
    fn sample_address(
        &mut self,
        inst: Instruction,
        ty: ImageType,
        operands: Operands,
        image: &mut Image,
    ) -> Result<Scalars> {
        let is_projective = (SpirvOp::ImageSampleProjImplicitLod
            ..=SpirvOp::ImageSampleProjDrefExplicitLod)
            .contains(&inst.op);
        let axes = if ty.dim == Dim::DimCube { 3 } else { ty.axes() };
        let mut coordinates =
            self.singles(inst[3], axes + usize::from(ty.arrayed) + usize::from(is_projective))?;
        let mut reference =
            if image.has_compare { self.singles(inst[4], 1)? } else { Scalars::new() };
        if let Some(divisor) = is_projective.then(|| coordinates.pop()).flatten() {
            for x in coordinates[..axes].iter_mut().chain(&mut reference) {
                *x = self.divide(*x, divisor);
            }
        }
        if ty.arrayed {
            coordinates[axes] = self.op(FRoundEven, [coordinates[axes]]);
        }
        let (mut address, mut gradients) = (Scalars::new(), Scalars::new());
        let mut last = operands.min_lod;
        image.lod = match operands {
            Operands { gradients: Some(ids), .. } if image.kind == ImageKind::Sample => {
                for id in ids {
                    gradients.extend(self.singles(id, axes)?);
                }
                Lod::Gradient
            }
            Operands { lod: Some(lod), .. } => {
                last = Some(lod);
                Lod::Explicit
            }
            _ if !self.has_quads() => Lod::Zero,
            Operands { bias: Some(bias), .. } => {
                address = self.singles(bias, 1)?;
                Lod::Bias
            }
            _ if image.kind == ImageKind::Gather => Lod::Zero,
            _ => Lod::Implicit,
        };
        if image.kind == ImageKind::QueryLod && image.lod != Lod::Implicit {
            return Err(mismatch());
        }
        if ty.dim == Dim::DimCube {
            (coordinates, gradients) = self.project_on_cube(&coordinates, &gradients);
        }
        address.extend(reference.into_iter().chain(gradients).chain(coordinates));
        if let Some(last) = last.filter(|_| image.lod != Lod::Zero) {
            image.has_min_lod = image.lod != Lod::Explicit;
            address.extend(self.singles(last, 1)?);
        }
        Ok(address)
    }

    /// The hardware takes coordinates in [1, 2] on a face, and eight faces to a layer.
    fn project_on_cube(
        &mut self,
        coordinates: &[Value],
        gradients: &[Value],
    ) -> (Scalars, Scalars) {
        let direction = [coordinates[0], coordinates[1], coordinates[2]];
        let [s, t, major, face] =
            [CubeS, CubeT, CubeMajor, CubeFace].map(|alu| self.op(alu, direction));
        let size = self.op(FAbs, [major]);
        let centered = [s, t].map(|x| self.divide(x, size));
        let mut on_face = Scalars::new();
        for gradient in gradients.chunks_exact(3) {
            let [ds, dt, growth] =
                self.turn_to_face([gradient[0], gradient[1], gradient[2]], face, major);
            for (slope, x) in [ds, dt].into_iter().zip(centered) {
                let shrinkage = self.op(FMul, [growth, x]);
                let difference = self.subtract(slope, shrinkage);
                on_face.push(self.divide(difference, size));
            }
        }
        let mut address: Scalars =
            centered.iter().map(|&x| self.float_op_with(FAdd, x, 1.5)).collect();
        address.push(coordinates.get(3).map_or(face, |&layer| {
            let first = self.float_op_with(FMul, layer, 8.0);
            self.op(FAdd, [first, face])
        }));
        (address, on_face)
    }

    /// How a change of direction changes `CubeS`, `CubeT` and the size of `CubeMajor`.
    fn turn_to_face(&mut self, [x, y, z]: [Value; 3], face: Value, major: Value) -> [Value; 3] {
        let [is_x, is_x_or_y] = [2.0, 4.0].map(|first| self.float_op_with(FLt, face, first));
        let choice = [
            self.float_op_with(FLt, major, 0.0),
            self.float_like(x, -1.0),
            self.float_like(x, 1.0),
        ];
        let sign = self.op(Select, choice);
        let [signed_x, signed_y, signed_z] = [x, y, z].map(|d| self.op(FMul, [d, sign]));
        let [minus_y, minus_signed_z] = [y, signed_z].map(|d| self.op(FNeg, [d]));
        let by_axis = [
            [minus_signed_z, x, signed_x],
            [minus_y, signed_z, minus_y],
            [signed_x, signed_y, signed_z],
        ];
        let [s, t, along] = by_axis.map(|[on_x, on_y, on_z]| {
            let other = self.op(Select, [is_x_or_y, on_y, on_z]);
            self.op(Select, [is_x, on_x, other])
        });
        [s, t, self.float_op_with(FMul, along, 2.0)]
    }
}
