//! Image instructions that need no sampler: loads, stores and queries.

use ::spirv::{Dim, ImageOperands, Op as SpirvOp};

use super::instruction::Instruction;
use super::items::{Scalars, expected, mismatch};
use super::pointers::{Place, Pointer};
use super::resources::Handle;
use super::types::{Class, ImageType, Kind, TypeId};
use super::{Id, Reader};
use crate::backend::ir::{
    Alu, AtomicOp, DescriptorPart, Image, ImageKind, Lod, Op, System, Type, Value,
};
use crate::backend::{Error, Result};
use crate::isa::ImageDim;
use crate::pipeline::StageKind;

/// The ids of an instruction's optional operands.
#[derive(Clone, Copy, Default)]
pub struct Operands {
    pub bias: Option<Id>,
    pub lod: Option<Id>,
    pub gradients: Option<[Id; 2]>,
    pub offset: Option<Id>,
    /// Four, for a gather.
    pub offsets: Option<Id>,
    pub sample: Option<Id>,
    pub min_lod: Option<Id>,
    pub coherent: bool,
}

impl Operands {
    pub fn parse(words: &[u32]) -> Self {
        use ImageOperands as Has;
        let mut words = words.iter().copied();
        let mask = Has::from_bits_truncate(words.next().unwrap_or(0));
        let mut take = |flags| mask.intersects(flags).then(|| words.next().unwrap_or(0));
        Self {
            bias: take(Has::BIAS),
            lod: take(Has::LOD),
            gradients: take(Has::GRAD).zip(take(Has::GRAD)).map(<[Id; 2]>::from),
            offset: take(Has::CONST_OFFSET | Has::OFFSET),
            offsets: take(Has::CONST_OFFSETS),
            sample: take(Has::SAMPLE),
            min_lod: take(Has::MIN_LOD),
            coherent: mask.intersects(
                Has::MAKE_TEXEL_AVAILABLE | Has::MAKE_TEXEL_VISIBLE | Has::VOLATILE_TEXEL,
            ),
        }
    }
}

impl ImageType {
    /// How many coordinates address a texel of one layer; for a cube, of one face.
    pub fn axes(self) -> usize {
        match self.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D => 3,
            _ => 2,
        }
    }

    pub fn hardware_dim(self) -> Option<ImageDim> {
        let is_layered = self.arrayed || matches!(self.dim, Dim::DimSubpassData | Dim::DimCube);
        Some(match (self.dim, self.multisampled, is_layered) {
            (Dim::DimBuffer, ..) => return None,
            (Dim::Dim1D, _, false) => ImageDim::D1,
            (Dim::Dim1D, _, true) => ImageDim::D1Array,
            (Dim::Dim3D, ..) => ImageDim::D3,
            (Dim::DimCube, ..) if !self.is_storage => ImageDim::Cube,
            (_, false, false) => ImageDim::D2,
            (_, false, true) => ImageDim::D2Array,
            (_, true, false) => ImageDim::D2Msaa,
            (_, true, true) => ImageDim::D2MsaaArray,
        })
    }

    pub fn operation(self, kind: ImageKind, channels: u8) -> Image {
        Image {
            kind,
            dim: self.hardware_dim(),
            channels,
            lod: Lod::Zero,
            has_offset: false,
            has_compare: false,
            has_min_lod: false,
            read_only: !self.is_storage,
            coherent: false,
        }
    }
}

/// A texel's place: the operation's arguments, but for the data.
struct Texel {
    handle: Handle,
    image: Image,
    args: Scalars,
}

impl Reader<'_> {
    pub fn image_type(&self, ty: TypeId) -> Result<ImageType> {
        match self.types[ty].kind {
            Kind::Image(image) | Kind::SampledImage(image) => Ok(image),
            _ => Err(mismatch()),
        }
    }

    /// The first three arguments of an operation without a sampler.
    fn image_args(&mut self, handle: Handle, ty: ImageType) -> Scalars {
        let part =
            if ty.dim == Dim::DimBuffer { DescriptorPart::Buffer } else { DescriptorPart::Image };
        let (descriptor, none) = (self.descriptor(handle, part), self.ir.undef(Type::B32));
        Scalars::from_slice(&[descriptor, none, none])
    }

    /// The first components of a vector of integers, as 32 bits each.
    pub fn dwords(&mut self, id: Id, count: usize) -> Result<Scalars> {
        let (values, scalar) = (self.at_least(id, count)?, self.scalar_of(id)?);
        let signed = scalar.class == Class::Signed;
        Ok(values[..count].iter().map(|&x| self.resize(x, scalar.bits, 32, signed)).collect())
    }

    fn texel(
        &mut self,
        (handle, ty): (Handle, ImageType),
        coordinates: Id,
        operands: Operands,
        kind: ImageKind,
    ) -> Result<Texel> {
        let mut image = ty.operation(kind, 0xf);
        image.coherent = operands.coherent || self.resources.qualifiers(handle).coherent;
        let has_sample = matches!(image.dim, Some(ImageDim::D2Msaa | ImageDim::D2MsaaArray));
        let count = image.dim.map_or(1, ImageDim::coordinates) - u8::from(has_sample);
        let mut address = match ty.dim {
            Dim::DimSubpassData => self.attachment_address(coordinates)?,
            _ => self.dwords(coordinates, count.into())?,
        };
        if let Some(offset) = operands.offset {
            for (x, offset) in address.iter_mut().zip(self.dwords(offset, ty.axes())?) {
                *x = self.op(Alu::IAdd, [*x, offset]);
            }
        }
        if has_sample {
            let sample = self.index(operands.sample.unwrap_or(0))?;
            let fragment =
                if ty.is_storage { sample } else { self.fragment_of(handle, ty, &address, sample) };
            address.push(fragment);
        } else if let (Some(lod), Some(_)) = (operands.lod, image.dim) {
            image.lod = Lod::Explicit;
            address.push(self.index(lod)?);
        }
        let mut args = self.image_args(handle, ty);
        args.extend(address);
        Ok(Texel { handle, image, args })
    }

    fn attachment_address(&mut self, offset: Id) -> Result<Scalars> {
        self.require_stage(StageKind::Fragment)?;
        let mut address = self.dwords(offset, 2)?;
        for (axis, x) in (0..).zip(&mut address) {
            let position = self.system(System::FragCoord(axis));
            let pixel = self.float_to_integer(position, 32, true);
            *x = self.op(Alu::IAdd, [pixel, *x]);
        }
        address.push(self.system(if self.has_views() { System::ViewIndex } else { System::Layer }));
        Ok(address)
    }

    /// A compressed image stores each colour once, and its FMASK says which one a sample has.
    fn fragment_of(
        &mut self,
        handle: Handle,
        ty: ImageType,
        address: &[Value],
        sample: Value,
    ) -> Value {
        let load = ImageType { multisampled: false, ..ty }.operation(ImageKind::Load, 1);
        let (descriptor, none) =
            (self.descriptor(handle, DescriptorPart::Fmask), self.ir.undef(Type::B32));
        let ir = &mut self.ir;
        let mask =
            ir.emit(Op::Image(load), Type::B32, &[&[descriptor, none, none], address].concat());
        let (format, identity) = (ir.extract(descriptor, 1), ir.u32(0x7654_3210));
        let is_absent = ir.alu_with(Alu::IEq, format, 0);
        let args =
            [ir.select(is_absent, identity, mask), ir.alu_with(Alu::Shl, sample, 2), ir.u32(3)];
        ir.alu(Alu::UBitField, &args)
    }

    fn image_operand(&mut self, id: Id) -> Result<(Handle, ImageType)> {
        Ok((self.handles(id)?[0], self.image_type(self.type_of(id)?)?))
    }

    /// Gives an instruction the channels that an image operation returned.
    pub fn texel_result(&mut self, inst: Instruction, channels: &[Value]) -> Result<()> {
        let scalar = self.result_shape(inst)?.0;
        let convert = |&dword: &Value| match scalar.class {
            Class::Float => self.resize_float(dword, scalar.ty()),
            _ => self.resize(dword, 32, scalar.bits, false),
        };
        let values: Scalars = channels.iter().map(convert).collect();
        self.result(inst, &values)
    }

    /// How many channels a texel of this type has.
    pub fn channel_count(&self, ty: TypeId) -> Result<u32> {
        match (self.types[ty].scalar.bits, self.types[ty].scalars) {
            (64, _) => Err(Error::unsupported("64-bit images")),
            (_, count @ 1..=4) => Ok(count),
            _ => Err(mismatch()),
        }
    }

    pub fn channels_of(&mut self, texel: Value) -> Scalars {
        (0..self.ir[texel].ty.dwords()).map(|channel| self.ir.extract(texel, channel)).collect()
    }

    fn load_texel(&mut self, Texel { handle, mut image, args }: Texel, count: u32) -> Value {
        image.channels = (1 << count) - 1;
        image.read_only |= self.resources.qualifiers(handle).non_writable && !image.coherent;
        let texel = self.ir.emit(Op::Image(image), Type::of_dwords(count), &args);
        if !image.read_only && !image.coherent {
            self.resources.note_read(texel, Some(handle));
        }
        texel
    }

    fn change_texel(&mut self, mut texel: Texel, data: &[Value], ty: Type) -> Value {
        self.resources.note_write(Some(texel.handle));
        texel.args[2] = self.ir.tuple(data);
        let image = Image { channels: (1 << data.len()) - 1, read_only: false, ..texel.image };
        self.ir.emit(Op::Image(image), ty, &texel.args)
    }

    pub fn read_texel(&mut self, inst: Instruction) -> Result<()> {
        let (image, count) = (self.image_operand(inst[2])?, self.channel_count(self.ty(inst[0])?)?);
        let texel = self.texel(image, inst[3], Operands::parse(inst.from(4)), ImageKind::Load)?;
        let texel = self.load_texel(texel, count);
        let channels = self.channels_of(texel);
        self.texel_result(inst, &channels)
    }

    pub fn write_texel(&mut self, inst: Instruction) -> Result<()> {
        let (image, count) =
            (self.image_operand(inst[0])?, self.channel_count(self.type_of(inst[2])?)?);
        let texel = self.texel(image, inst[1], Operands::parse(inst.from(3)), ImageKind::Store)?;
        let data = match self.scalar_of(inst[2])?.class {
            Class::Float => self.singles(inst[2], count as usize)?,
            _ => self.dwords(inst[2], count as usize)?,
        };
        self.change_texel(texel, &data, Type::Void);
        Ok(())
    }

    pub fn texel_pointer(&mut self, inst: Instruction) -> Result<()> {
        let pointee = self.pointee(self.ty(inst[0])?)?;
        self.bind_pointer(inst, Pointer { pointee, place: Place::Texel(inst.offset) })
    }

    /// An atomic operation through the `OpImageTexelPointer` at `offset`; without one, a load.
    pub fn texel_atomic(
        &mut self,
        offset: usize,
        op: Option<AtomicOp>,
        data: &[Value],
    ) -> Result<Value> {
        let inst = Instruction::at(self.words, offset)?;
        let pointer = self.pointer(inst[2])?;
        let Place::Descriptors(handle) = pointer.place else {
            return Err(expected(inst[2], "an image variable"));
        };
        self.channel_count(self.pointee(self.ty(inst[0])?)?)?;
        let operands =
            Operands { sample: Some(inst[4]), coherent: op.is_none(), ..Operands::default() };
        let kind = op.map_or(ImageKind::Load, ImageKind::Atomic);
        let texel =
            self.texel((handle, self.image_type(pointer.pointee)?), inst[3], operands, kind)?;
        let data: Scalars = data.iter().map(|&x| self.checked(x, Type::B32)).collect();
        Ok(if op.is_some() {
            self.change_texel(texel, &data, Type::B32)
        } else {
            self.load_texel(texel, 1)
        })
    }

    pub fn query_image(&mut self, inst: Instruction) -> Result<()> {
        let (handle, ty) = self.image_operand(inst[2])?;
        let mut args = self.image_args(handle, ty);
        if ty.dim == Dim::DimBuffer {
            let elements = self.ir.extract(args[0], 2);
            return self.texel_result(inst, &[elements]);
        }
        if inst.op == SpirvOp::ImageQuerySamples {
            // A multisampled image has the logarithm in place of its last level.
            let dword = self.ir.extract(args[0], 3);
            let power = [self.ir.u32(1), self.ir.bit_field(dword, 16, 4)];
            let samples = self.op(Alu::Shl, power);
            return self.texel_result(inst, &[samples]);
        }
        let count = match inst.op {
            SpirvOp::ImageQueryLevels => 1,
            _ => (ty.axes() as u32 + u32::from(ty.arrayed)).min(3),
        };
        let channels = if inst.op == SpirvOp::ImageQueryLevels { 8 } else { (1 << count) - 1 };
        args.push(if inst.op == SpirvOp::ImageQuerySizeLod {
            self.index(inst[3])?
        } else {
            self.ir.u32(0)
        });
        let query = Image {
            lod: Lod::Explicit,
            read_only: true,
            ..ty.operation(ImageKind::QuerySize, channels)
        };
        let sizes = self.ir.emit(Op::Image(query), Type::of_dwords(count), &args);
        let mut sizes = self.channels_of(sizes);
        if let (Dim::DimCube, Some(faces)) = (ty.dim, sizes.get_mut(2)) {
            *faces = self.op_with(Alu::UDiv, *faces, 6);
        }
        self.texel_result(inst, &sizes)
    }
}
