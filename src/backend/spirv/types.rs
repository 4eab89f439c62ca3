//! SPIR-V's types, with their sizes in scalars, in cells and in bytes.

use ::spirv::{Decoration, Dim, Op, StorageClass};

use super::decorations::{Entry, Traits};
use super::instruction::Instruction;
use super::items::Item;
use super::{Id, Reader};
use crate::backend::ir::Type;
use crate::backend::{Error, Result};

/// The specification allows structures 255 deep; arrays may lie between them.
const MAX_DEPTH: u32 = 512;
/// Of a long vector.
const MAX_COMPONENTS: u32 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TypeId(u32);

impl TypeId {
    /// What an untyped pointer points to, until an instruction says what.
    pub const UNKNOWN: Self = Self(0);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Bool,
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scalar {
    pub class: Class,
    pub bits: u8,
}

impl Scalar {
    pub const U32: Self = Self { class: Class::Unsigned, bits: 32 };
    pub const U64: Self = Self { class: Class::Unsigned, bits: 64 };

    /// An 8-bit integer is kept in a dword, extended with zeros.
    pub fn ty(self) -> Type {
        match self.bits {
            1 => Type::Bool,
            16 => Type::B16,
            64 => Type::B64,
            _ => Type::B32,
        }
    }

    /// In memory, where a boolean takes a dword.
    pub fn bytes(self) -> u32 {
        if self.class == Class::Bool { 4 } else { u32::from(self.bits) / 8 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ImageType {
    pub dim: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    pub is_storage: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// Void, or a function.
    Nothing,
    Scalar,
    Vector(TypeId, u32),
    /// The column, and how many there are.
    Matrix(TypeId, u32),
    /// The length is 0 if it is known only at run time.
    Array(TypeId, u32),
    /// Its first member in [`Types::members`], and how many there are.
    Struct(u32, u32),
    /// What it points to may be declared later, and is 0 if it is untyped.
    Pointer(Id, StorageClass),
    /// A buffer's descriptor in a heap.
    Buffer,
    Image(ImageType),
    Sampler,
    SampledImage(ImageType),
}

#[derive(Clone, Copy)]
pub struct TypeInfo {
    pub kind: Kind,
    /// Of a scalar, vector or matrix; of the scalars that stand for a pointer or a descriptor.
    pub scalar: Scalar,
    /// In a value of this type. All sizes saturate.
    pub scalars: u32,
    /// The same, if each array had one element.
    pub leaves: u32,
    /// Where the layout is ours to choose.
    pub bytes: u32,
    pub align: u32,
    /// Its `ArrayStride`, or 0.
    pub stride: u32,
    pub is_block: bool,
    pub is_buffer_block: bool,
    depth: u32,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: TypeId,
    pub traits: Traits,
    /// The sizes of the members before it.
    pub first_scalar: u32,
    pub first_leaf: u32,
    pub first_byte: u32,
}

pub struct Types {
    infos: Vec<TypeInfo>,
    pub members: Vec<Member>,
}

impl Default for Types {
    fn default() -> Self {
        let mut infos = Vec::with_capacity(32);
        infos.push(TypeInfo::flat(Kind::Nothing, Scalar::U32, 0));
        Self { infos, members: Vec::new() }
    }
}

impl std::ops::Index<TypeId> for Types {
    type Output = TypeInfo;

    fn index(&self, ty: TypeId) -> &TypeInfo {
        &self.infos[ty.0 as usize]
    }
}

impl TypeInfo {
    fn flat(kind: Kind, scalar: Scalar, scalars: u32) -> Self {
        Self {
            kind,
            scalar,
            scalars,
            leaves: scalars,
            bytes: scalars * scalar.bytes(),
            align: scalar.bytes(),
            stride: 0,
            is_block: false,
            is_buffer_block: false,
            depth: 0,
        }
    }
}

impl Types {
    /// The type of a composite's part, and the first of that part's scalars.
    pub fn part(&self, ty: TypeId, index: u32) -> Result<(TypeId, u32)> {
        match self[ty].kind {
            Kind::Vector(part, count) | Kind::Matrix(part, count) | Kind::Array(part, count)
                if index < count =>
            {
                Ok((part, self[part].scalars.saturating_mul(index)))
            }
            Kind::Struct(first, count) if index < count => {
                let member = &self.members[(first + index) as usize];
                Ok((member.ty, member.first_scalar))
            }
            _ => Err(Error::invalid(format!("the composite has no part {index}"))),
        }
    }

    /// Calls `visit` for each scalar of a value of the type, in order.
    pub fn for_each_scalar(&self, ty: TypeId, visit: &mut impl FnMut(Scalar)) {
        let info = &self[ty];
        match info.kind {
            _ if info.scalars == 0 => {}
            Kind::Array(element, length) => {
                (0..length).for_each(|_| self.for_each_scalar(element, visit));
            }
            Kind::Struct(first, count) => {
                let members = &self.members[first as usize..][..count as usize];
                members.iter().for_each(|member| self.for_each_scalar(member.ty, visit));
            }
            _ => (0..info.scalars).for_each(|_| visit(info.scalar)),
        }
    }
}

impl Reader<'_> {
    pub fn declare_type(&mut self, inst: Instruction) -> Result<()> {
        let flat = TypeInfo::flat;
        let number = |class, widths: &[u32]| match widths.contains(&inst[1]) {
            true => Ok(flat(Kind::Scalar, Scalar { class, bits: inst[1] as u8 }, 1)),
            false => Err(Error::invalid(format!("no such number has {} bits", inst[1]))),
        };
        let mut info = match inst.op {
            Op::TypeVoid | Op::TypeFunction => flat(Kind::Nothing, Scalar::U32, 0),
            Op::TypeBool => flat(Kind::Scalar, Scalar { class: Class::Bool, bits: 1 }, 1),
            Op::TypeInt if inst[2] == 0 => number(Class::Unsigned, &[8, 16, 32, 64])?,
            Op::TypeInt => number(Class::Signed, &[8, 16, 32, 64])?,
            Op::TypeFloat if inst.from(2).is_empty() => number(Class::Float, &[16, 32, 64])?,
            Op::TypeFloat => return Err(Error::unsupported("bfloat16 and 8-bit floats")),
            Op::TypeVector | Op::TypeVectorIdEXT | Op::TypeMatrix => {
                let count =
                    if inst.op == Op::TypeVectorIdEXT { self.literal(inst[2])? } else { inst[2] };
                let part = self.ty(inst[1])?;
                let kind = match (inst.op, self.types[part].kind, count) {
                    (Op::TypeVector | Op::TypeVectorIdEXT, Kind::Scalar, 1..=MAX_COMPONENTS) => {
                        Kind::Vector(part, count)
                    }
                    (Op::TypeMatrix, Kind::Vector(_, ..=4), 2..=4) => Kind::Matrix(part, count),
                    _ => return Err(Error::invalid("it has the wrong kind or number of parts")),
                };
                flat(kind, self.types[part].scalar, self.types[part].scalars * count)
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let element = self.ty(inst[1])?;
                let length = if inst.op == Op::TypeArray { self.literal(inst[2])? } else { 0 };
                let info = self.types[element];
                TypeInfo {
                    kind: Kind::Array(element, length),
                    scalars: info.scalars.saturating_mul(length),
                    bytes: info.bytes.saturating_mul(length),
                    depth: info.depth + 1,
                    ..info
                }
            }
            Op::TypeStruct => self.structure(inst)?,
            Op::TypePointer | Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => {
                let class = StorageClass::from_u32(inst[1]);
                let class = class.ok_or_else(|| Error::invalid("unknown storage class"))?;
                let kind = Kind::Pointer(inst[2], class);
                match class {
                    StorageClass::PhysicalStorageBuffer => flat(kind, Scalar::U64, 1),
                    StorageClass::StorageBuffer | StorageClass::Workgroup => {
                        flat(kind, Scalar::U32, 3)
                    }
                    _ => flat(kind, Scalar::U64, 0),
                }
            }
            Op::TypeBufferEXT => flat(Kind::Buffer, Scalar::U32, 0),
            Op::TypeImage => {
                let image = ImageType {
                    dim: Dim::from_u32(inst[2]).ok_or_else(|| Error::invalid("unknown Dim"))?,
                    arrayed: inst[4] != 0,
                    multisampled: inst[5] != 0,
                    is_storage: inst[6] == 2 && inst[2] != Dim::DimSubpassData as u32,
                };
                flat(Kind::Image(image), Scalar::U32, 2)
            }
            Op::TypeSampler => flat(Kind::Sampler, Scalar::U32, 2),
            Op::TypeSampledImage => match self.types[self.ty(inst[1])?].kind {
                Kind::Image(image) => flat(Kind::SampledImage(image), Scalar::U32, 4),
                _ => return Err(Error::invalid("its operand is not an image type")),
            },
            _ => return Err(inst.unsupported()),
        };
        if info.depth > MAX_DEPTH {
            return Err(Error::invalid(format!("types are nested more than {MAX_DEPTH} deep")));
        }
        (info.stride, info.is_block, info.is_buffer_block) = (0, false, false);
        let mut stride_id = None;
        for entry in self.decorations.all(inst[0]) {
            match entry.kind {
                Decoration::ArrayStrideIdEXT => stride_id = Some(entry.value),
                Decoration::ArrayStride => info.stride = entry.value,
                Decoration::Block => info.is_block = true,
                Decoration::BufferBlock => info.is_buffer_block = true,
                _ => {}
            }
        }
        if let Some(id) = stride_id {
            info.stride = self.literal(id)?;
        }
        if let (Op::TypePointer, Item::Type(forward)) = (inst.op, self.item(inst[0]))
            && matches!(self.types[forward].kind, Kind::Pointer(..))
            && self.types[forward].scalars == info.scalars
        {
            self.types.infos[forward.0 as usize] = info;
            return Ok(());
        }
        self.types.infos.push(info);
        self.define(inst[0], Item::Type(TypeId(self.types.infos.len() as u32 - 1)))
    }

    fn structure(&mut self, inst: Instruction) -> Result<TypeInfo> {
        let first = self.types.members.len();
        let kind = Kind::Struct(first as u32, inst.from(1).len() as u32);
        let mut info = TypeInfo { align: 1, ..TypeInfo::flat(kind, Scalar::U32, 0) };
        let round_up = |bytes: u32, align| bytes.checked_next_multiple_of(align).unwrap_or(bytes);
        for &id in inst.from(1) {
            let ty = self.ty(id)?;
            let part = self.types[ty];
            let first_byte = round_up(info.bytes, part.align);
            self.types.members.push(Member {
                ty,
                traits: Traits::default(),
                first_scalar: info.scalars,
                first_leaf: info.leaves,
                first_byte,
            });
            info.scalars = info.scalars.saturating_add(part.scalars);
            info.leaves = info.leaves.saturating_add(part.leaves);
            info.bytes = first_byte.saturating_add(part.bytes);
            info.align = info.align.max(part.align);
            info.depth = info.depth.max(part.depth + 1);
        }
        info.bytes = round_up(info.bytes, info.align);
        let by_id = |entry: &Entry| entry.kind == Decoration::OffsetIdEXT;
        for entry in self.decorations.all(inst[0]).filter(by_id).collect::<Vec<_>>() {
            let offset = self.literal(entry.value)?;
            self.decorations.add(inst[0], entry.member, Decoration::Offset, offset)?;
        }
        let members = &mut self.types.members[first..];
        for entry in self.decorations.all(inst[0]) {
            if let Some(member) = entry.member.and_then(|index| members.get_mut(index as usize)) {
                member.traits.add(entry);
            }
        }
        Ok(info)
    }
}
