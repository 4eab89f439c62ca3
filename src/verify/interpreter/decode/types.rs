//! SPIR-V types, and how their values split into scalars.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use spirv::{Dim, ImageFormat, Op, StorageClass};

use super::Decoder;
use super::module::{Id, Instruction};
use crate::verify::interpreter::program::{Class, Scalar};
use crate::verify::random::AddressMap;
use crate::verify::texture::{ImageType, Shape};

pub const UNTYPED: Id = 0;

#[derive(Clone, Debug)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Vector(Id, u32),
    Matrix(Id, u32),
    /// A length of 0 is one that is only known when the shader runs.
    Array(Id, u32),
    Struct(Rc<[Id]>),
    /// An untyped one points to [`UNTYPED`].
    Pointer(StorageClass, Id),
    Image {
        declared: ImageType,
        texel: Scalar,
        storage: bool,
    },
    Sampler,
    /// A buffer's descriptor in a heap.
    Buffer,
    SampledImage(Id),
}

/// Each type with the number of its scalars.
#[derive(Default)]
pub struct Types(AddressMap<Result<(Type, u32), String>>);

impl Types {
    fn entry(&self, id: Id) -> Result<&(Type, u32)> {
        match self.0.get(&id.into()) {
            Some(Ok(entry)) => Ok(entry),
            Some(Err(reason)) => bail!("{reason}"),
            None => bail!("%{id} is not a type"),
        }
    }

    pub fn get(&self, id: Id) -> Result<&Type> {
        Ok(&self.entry(id)?.0)
    }

    pub fn scalars(&self, id: Id) -> Result<u32> {
        Ok(self.entry(id)?.1)
    }

    /// The type of a scalar, or of the components of a vector or matrix.
    pub fn scalar(&self, id: Id) -> Result<Scalar> {
        match self.get(id)? {
            Type::Scalar(scalar) => Ok(*scalar),
            Type::Vector(element, _) | Type::Matrix(element, _) => self.scalar(*element),
            Type::Pointer(..) => Ok(Scalar::ADDRESS),
            _ => bail!("%{id} is not a numeric type"),
        }
    }

    /// A member's type, and the scalars before it.
    pub fn member(&self, id: Id, index: u32) -> Result<(Id, u32)> {
        match self.get(id)? {
            Type::Vector(element, _) | Type::Matrix(element, _) | Type::Array(element, _) => {
                Ok((*element, index.saturating_mul(self.scalars(*element)?)))
            }
            Type::Struct(members) => {
                let member = *members.get(index as usize).context("no such member")?;
                Ok((member, self.total(&members[..index as usize])?))
            }
            _ => bail!("%{id} is not a composite type"),
        }
    }

    /// How many members a composite has.
    pub fn length(&self, id: Id) -> Result<u32> {
        Ok(match self.get(id)? {
            Type::Vector(_, length) | Type::Matrix(_, length) | Type::Array(_, length) => *length,
            Type::Struct(members) => members.len() as u32,
            _ => 0,
        })
    }

    fn total(&self, members: &[Id]) -> Result<u32> {
        members.iter().try_fold(0, |sum: u32, &id| Ok(sum.saturating_add(self.scalars(id)?)))
    }

    pub fn pointee(&self, id: Id) -> Result<(StorageClass, Id)> {
        match self.get(id)? {
            Type::Pointer(class, pointee) => Ok((*class, *pointee)),
            _ => bail!("%{id} is not a pointer type"),
        }
    }

    pub fn image(&self, id: Id) -> Result<(ImageType, Scalar, bool)> {
        match self.get(id)? {
            Type::Image { declared, texel, storage } => Ok((*declared, *texel, *storage)),
            Type::SampledImage(inner) | Type::Array(inner, _) => self.image(*inner),
            _ => bail!("%{id} is not an image type"),
        }
    }
}

impl Decoder<'_> {
    /// A type that is not supported fails only where it is used.
    pub(super) fn declare_type(&mut self, instruction: Instruction) {
        let entry = self.read_type(instruction).map_err(|error| error.to_string());
        self.types.0.insert(instruction.word(0).into(), entry);
    }

    fn read_type(&mut self, instruction: Instruction) -> Result<(Type, u32)> {
        let word = |index| instruction.word(index);
        let scalar = |class| {
            ensure!([8, 16, 32, 64].contains(&word(1)), "a scalar of {} bits", word(1));
            Ok((Type::Scalar(Scalar { class, width: word(1) as u8 }), 1))
        };
        let class = || StorageClass::from_u32(word(1)).context("an unknown storage class");
        Ok(match instruction.op {
            Op::TypeVoid | Op::TypeFunction => (Type::Void, 0),
            Op::TypeBool => (Type::Scalar(Scalar { class: Class::Bool, width: 1 }), 1),
            Op::TypeInt => scalar(if word(2) == 0 { Class::Unsigned } else { Class::Signed })?,
            Op::TypeFloat if instruction.words.len() == 2 && word(1) != 8 => scalar(Class::Float)?,
            Op::TypeVector | Op::TypeMatrix => {
                ensure!((1..=16).contains(&word(2)), "a vector or matrix of {}", word(2));
                self.types.scalar(word(1))?;
                let make =
                    if instruction.op == Op::TypeVector { Type::Vector } else { Type::Matrix };
                (make(word(1), word(2)), self.types.scalars(word(1))?.saturating_mul(word(2)))
            }
            Op::TypeArray => {
                let length = (self.literal(word(2))? as u32).max(1);
                (Type::Array(word(1), length), self.types.scalars(word(1))?.saturating_mul(length))
            }
            Op::TypeRuntimeArray => {
                self.types.get(word(1)).map(|_| (Type::Array(word(1), 0), 0))?
            }
            Op::TypeStruct => {
                (Type::Struct(instruction.from(1).into()), self.types.total(instruction.from(1))?)
            }
            Op::TypePointer => (Type::Pointer(class()?, word(2)), 1),
            Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => {
                (Type::Pointer(class()?, UNTYPED), 1)
            }
            Op::TypeBufferEXT => (Type::Buffer, 1),
            Op::TypeSampler => (Type::Sampler, 1),
            Op::TypeSampledImage => {
                self.types.image(word(1))?;
                (Type::SampledImage(word(1)), 2)
            }
            Op::TypeImage => {
                let texel = self.types.scalar(word(1))?;
                let shape = match Dim::from_u32(word(2)) {
                    Some(Dim::Dim1D) => Shape::D1,
                    Some(Dim::Dim2D | Dim::DimRect) => Shape::D2,
                    Some(Dim::Dim3D) => Shape::D3,
                    Some(Dim::DimCube) => Shape::Cube,
                    Some(Dim::DimBuffer) => Shape::Buffer,
                    Some(Dim::DimSubpassData) => Shape::InputAttachment,
                    _ => bail!("image dimensionality {}", word(2)),
                };
                let storage = word(6) == 2 && shape != Shape::InputAttachment;
                let declared = ImageType {
                    shape,
                    arrayed: word(4) != 0,
                    multisampled: word(5) != 0,
                    integer: texel.class != Class::Float,
                    channels: match (texel.width, storage) {
                        (64, _) => 2,
                        (_, true) => channels(word(7)),
                        _ => 4,
                    },
                };
                (Type::Image { declared, texel, storage }, 1)
            }
            op => bail!("Op{op:?}"),
        })
    }
}

fn channels(format: u32) -> u8 {
    use ImageFormat::*;
    match ImageFormat::from_u32(format).unwrap_or(Unknown) {
        R32f | R16f | R16 | R8 | R16Snorm | R8Snorm | R32i | R16i | R8i | R32ui | R16ui | R8ui => 1,
        Rg32f | Rg16f | Rg16 | Rg8 | Rg16Snorm | Rg8Snorm | Rg32i | Rg16i | Rg8i | Rg32ui
        | Rg16ui | Rg8ui => 2,
        R11fG11fB10f => 3,
        _ => 4,
    }
}
