//! Image instructions that need no sampler: loads, stores and queries.

use ::spirv::{Dim, ImageOperands, Op as SpirvOp};

use super::instruction::Instruction;
use super::items::{Scalars, expected, mismatch};
use super::pointers::{Place, Pointer};
use super::resources::Handle;
use super::types::{Class, ImageType, Kind, Scalar, TypeId};
use super::{Id, Reader};
use crate::backend::Result;
use crate::backend::ir::{
    Alu, AtomicOp, DescriptorPart, Image, ImageKind, Lod, Op, System, Type, Value,
};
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
    /// The sample is the number of a stored colour.
    pub is_fragment: bool,
}

impl Operands {
    pub fn parse(words: &[u32]) -> Self {
        use ImageOperands as Has;
        let mut words = words.iter().copied();
        let mask = Has::from_bits_truncate(words.next().unwrap_or(0));
        let mut take = |flags| mask.intersects(flags).then(|| words.next().unwrap_or(0));
        let first = Self {
            bias: take(Has::BIAS),
            lod: take(Has::LOD),
            gradients: take(Has::GRAD).zip(take(Has::GRAD)).map(<[Id; 2]>::from),
            offset: take(Has::CONST_OFFSET | Has::OFFSET),
            offsets: take(Has::CONST_OFFSETS),
            sample: take(Has::SAMPLE),
            min_lod: take(Has::MIN_LOD),
            is_fragment: false,
            coherent: mask.intersects(
                Has::MAKE_TEXEL_AVAILABLE | Has::MAKE_TEXEL_VISIBLE | Has::VOLATILE_TEXEL,
            ),
        };
        // The scopes of those come before it.
        let offsets = mask.contains(Has::OFFSETS).then(|| words.last().unwrap_or(0));
        Self { offsets: first.offsets.or(offsets), ..first }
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
            sparse: false,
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
            let fragment = if ty.is_storage || operands.is_fragment {
                sample
            } else {
                self.fragment_of(handle, ty, &address, sample)
            };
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

    /// A compressed image stores each colour once, and its FMASK says which one each sample has.
    fn fragment_mask(&mut self, handle: Handle, ty: ImageType, address: &[Value]) -> Value {
        let load = ImageType { multisampled: false, ..ty }.operation(ImageKind::Load, 1);
        let (descriptor, none) =
            (self.descriptor(handle, DescriptorPart::Fmask), self.ir.undef(Type::B32));
        let ir = &mut self.ir;
        let mask =
            ir.emit(Op::Image(load), Type::B32, &[&[descriptor, none, none], address].concat());
        let (format, identity) = (ir.extract(descriptor, 1), ir.u32(0x7654_3210));
        let is_absent = ir.alu_with(Alu::IEq, format, 0);
        ir.select(is_absent, identity, mask)
    }

    fn fragment_of(
        &mut self,
        handle: Handle,
        ty: ImageType,
        address: &[Value],
        sample: Value,
    ) -> Value {
        let mask = self.fragment_mask(handle, ty, address);
        let args = [mask, self.ir.alu_with(Alu::Shl, sample, 2), self.ir.u32(3)];
        self.ir.alu(Alu::UBitField, &args)
    }

    /// The two instructions of SPV_AMD_shader_fragment_mask.
    pub fn fetch_fragment(&mut self, inst: Instruction) -> Result<()> {
        let (handle, ty) = self.image_operand(inst[2])?;
        if !ty.multisampled || ty.is_storage {
            return Err(mismatch());
        }
        if inst.op == SpirvOp::FragmentFetchAMD {
            let operands =
                Operands { sample: Some(inst[4]), is_fragment: true, ..Operands::default() };
            return self.read_texel_with(inst, operands);
        }
        let address = match ty.dim {
            Dim::DimSubpassData => self.attachment_address(inst[3])?,
            _ => self.dwords(inst[3], 2 + usize::from(ty.arrayed))?,
        };
        let mask = self.fragment_mask(handle, ty, &address);
        self.result(inst, &[mask])
    }

    fn image_operand(&mut self, id: Id) -> Result<(Handle, ImageType)> {
        Ok((self.handles(id)?[0], self.image_type(self.type_of(id)?)?))
    }

    fn query_result(&mut self, inst: Instruction, dwords: &[Value]) -> Result<()> {
        let bits = self.result_shape(inst)?.0.bits;
        let values: Scalars =
            dwords.iter().map(|&dword| self.resize(dword, 32, bits, false)).collect();
        self.result(inst, &values)
    }

    /// The type of an instruction's texel, and whether a residency code comes before it.
    pub fn texel_type(&self, inst: Instruction) -> Result<(TypeId, bool)> {
        let ty = self.ty(inst[0])?;
        Ok(match self.types[ty].kind {
            Kind::Struct(..) => (self.types.part(ty, 1)?.0, true),
            _ => (ty, false),
        })
    }

    /// Gives an instruction the dwords that an image operation returned.
    pub fn texel_result(&mut self, inst: Instruction, mut dwords: Scalars) -> Result<()> {
        let (ty, sparse) = self.texel_type(inst)?;
        let (scalar, count) = (self.types[ty].scalar, self.types[ty].scalars as usize);
        let mut values: Scalars = sparse.then(|| dwords.pop()).flatten().into_iter().collect();
        if let (64, &[low, high]) = (scalar.bits, &dwords[..]) {
            let rest = [0, 0, 1].map(|missing| self.ir.constant(Type::B64, missing));
            values.extend([self.ir.pair(low, high)].into_iter().chain(rest).take(count));
        } else {
            values.extend(dwords.iter().map(|&dword| match scalar.class {
                Class::Float => self.resize_float(dword, scalar.ty()),
                _ => self.resize(dword, 32, scalar.bits, false),
            }));
        }
        self.result(inst, &values)
    }

    /// How many channels the hardware sees in a texel of this type. A 64-bit image has one of 64 bits.
    pub fn channel_count(&self, ty: TypeId) -> Result<u32> {
        match (self.types[ty].scalar, self.types[ty].scalars) {
            (Scalar { bits: 64, class: Class::Float }, _) => Err(mismatch()),
            (Scalar { bits: 64, .. }, 1..=4) => Ok(2),
            (_, count @ 1..=4) => Ok(count),
            _ => Err(mismatch()),
        }
    }

    pub fn channels_of(&mut self, texel: Value) -> Scalars {
        (0..self.ir[texel].ty.dwords()).map(|channel| self.ir.extract(texel, channel)).collect()
    }

    fn load_texel(&mut self, Texel { handle, mut image, args }: Texel, count: u32) -> Value {
        image.channels = (1 << count) - 1;
        image.read_only |= self.resources.qualifiers(handle).is_constant() && !image.coherent;
        let texel =
            self.ir.emit(Op::Image(image), Type::of_dwords(count + u32::from(image.sparse)), &args);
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
        self.read_texel_with(inst, Operands::parse(inst.from(4)))
    }

    fn read_texel_with(&mut self, inst: Instruction, operands: Operands) -> Result<()> {
        let (image, (ty, sparse)) = (self.image_operand(inst[2])?, self.texel_type(inst)?);
        let mut texel = self.texel(image, inst[3], operands, ImageKind::Load)?;
        texel.image.sparse = sparse;
        let texel = self.load_texel(texel, self.channel_count(ty)?);
        let channels = self.channels_of(texel);
        self.texel_result(inst, channels)
    }

    pub fn write_texel(&mut self, inst: Instruction) -> Result<()> {
        let (image, count) =
            (self.image_operand(inst[0])?, self.channel_count(self.type_of(inst[2])?)?);
        let texel = self.texel(image, inst[1], Operands::parse(inst.from(3)), ImageKind::Store)?;
        let data = match self.scalar_of(inst[2])? {
            Scalar { bits: 64, .. } => {
                let red = self.at_least(inst[2], 1)?[0];
                Scalars::from_slice(&self.halves(red))
            }
            Scalar { class: Class::Float, .. } => self.singles(inst[2], count as usize)?,
            _ => self.dwords(inst[2], count as usize)?,
        };
        self.change_texel(texel, &data, Type::Void);
        Ok(())
    }

    pub fn texel_pointer(&mut self, inst: Instruction) -> Result<()> {
        let pointee = self.pointee(self.ty(inst[0])?)?;
        let place = Place::Texel { offset: inst.offset, is_non_uniform: false };
        self.bind_pointer(inst, Pointer { pointee, place })
    }

    /// An atomic operation through the `OpImageTexelPointer` at `offset`; without one, a load.
    pub fn texel_atomic(
        &mut self,
        (offset, is_non_uniform): (usize, bool),
        ty: Type,
        op: Option<AtomicOp>,
        data: &[Value],
    ) -> Result<Value> {
        let inst = Instruction::at(self.words, offset)?;
        let is_untyped = inst.op == SpirvOp::UntypedImageTexelPointerEXT;
        let [image, coordinates, sample] = [2, 3, 4].map(|at| inst[at + usize::from(is_untyped)]);
        let mut pointer = self.pointer(image)?;
        if is_non_uniform {
            pointer = self.with_non_uniform_descriptor(pointer);
        }
        let image_type =
            self.image_type(if is_untyped { self.ty(inst[2])? } else { pointer.pointee })?;
        let handle = match pointer.place {
            Place::Descriptors(handle) => handle,
            Place::Memory(memory) => self.in_heap(memory)?,
            _ => return Err(expected(image, "an image variable")),
        };
        let operands =
            Operands { sample: Some(sample), coherent: op.is_none(), ..Operands::default() };
        let kind = match op {
            None => ImageKind::Load,
            Some(AtomicOp::FAdd) => ImageKind::Atomic(AtomicOp::CompareSwap),
            Some(op) => ImageKind::Atomic(op),
        };
        let texel = self.texel((handle, image_type), coordinates, operands, kind)?;
        let data: Scalars = data.iter().map(|&x| self.checked(x, ty)).collect();
        Ok(match op {
            Some(AtomicOp::FAdd) => {
                self.add_by_swapping(data[0], |reader, data| reader.change_texel(texel, &data, ty))
            }
            Some(_) => self.change_texel(texel, &data, ty),
            None => {
                let loaded = self.load_texel(texel, ty.dwords());
                let dwords = self.channels_of(loaded);
                self.ir.join_dwords(&dwords, ty)
            }
        })
    }

    pub fn query_image(&mut self, inst: Instruction) -> Result<()> {
        let (handle, ty) = self.image_operand(inst[2])?;
        let mut args = self.image_args(handle, ty);
        if ty.dim == Dim::DimBuffer {
            let elements = self.ir.extract(args[0], 2);
            return self.query_result(inst, &[elements]);
        }
        if inst.op == SpirvOp::ImageQuerySamples {
            // A multisampled image has the logarithm in place of its last level.
            let dword = self.ir.extract(args[0], 3);
            let power = [self.ir.u32(1), self.ir.bit_field(dword, 16, 4)];
            let samples = self.op(Alu::Shl, power);
            return self.query_result(inst, &[samples]);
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
        self.query_result(inst, &sizes)
    }
}
