//! Descriptor heaps, in which a descriptor has a byte offset and the type that it is read as.

use anyhow::{Context, Result, bail};
use spirv::{Decoration, StorageClass};

use super::Decoder;
use super::builder::Repeatable;
use super::module::Id;
use super::pointers::{Bytes, Place, Pointer};
use super::types::Type;
use crate::isa::abi::heap;
use crate::pipeline::DescriptorKind;
use crate::verify::interpreter::program::{Slot, Space};
use crate::verify::texture::{ImageType, Shape};

impl Decoder<'_> {
    pub(super) fn descriptor_bytes(&self, ty: Id) -> Result<u32> {
        Ok(match self.types.get(ty)? {
            Type::Image { .. } => heap::IMAGE_BYTES,
            Type::Buffer => heap::BUFFER_BYTES,
            Type::Sampler => heap::SAMPLER_BYTES,
            _ => bail!("%{ty} is not the type of a descriptor"),
        })
    }

    /// The offset of a member of the structure or array at `offset`.
    pub(super) fn heap_member(&mut self, ty: Id, offset: Slot, index: Slot) -> Result<Slot> {
        let (member, given, by_id) = match self.types.get(ty)? {
            Type::Struct(_) => (
                self.b.known(index).map(|it| it as u32),
                Decoration::Offset,
                Decoration::OffsetIdEXT,
            ),
            _ => (None, Decoration::ArrayStride, Decoration::ArrayStrideIdEXT),
        };
        let bytes = match self.module.decoration(ty, member, by_id) {
            Some(id) => self.literal(id)? as u32,
            None => self.module.decoration(ty, member, given).context("a heap without a layout")?,
        };
        let count = if member.is_some() { self.b.bits(1) } else { index };
        Ok(self.multiply_add(count, bytes, Some(offset)))
    }

    /// The id of the image or sampler at an offset.
    pub(super) fn heap_descriptor(&mut self, ty: Id, offset: Slot) -> Result<Slot> {
        use DescriptorKind::*;
        let (kind, declared) = match *self.types.get(ty)? {
            Type::Sampler => (Sampler, ImageType::default()),
            Type::Image { declared, storage, .. } => match (declared.shape, storage) {
                (Shape::Buffer, true) => (StorageTexelBuffer, declared),
                (Shape::Buffer, false) => (UniformTexelBuffer, declared),
                (_, true) => (StorageImage, declared),
                (_, false) => (SampledImage, declared),
            },
            _ => bail!("a load of something other than an image or a sampler from a heap"),
        };
        let resource = self.world.heap_resource(kind, declared);
        Ok(self.b.emit_once(Repeatable::Descriptor { resource, non_uniform: true }, &[offset]))
    }

    /// `OpBufferPointerEXT`.
    pub(super) fn heap_buffer(&mut self, ty: Id, descriptor: Id) -> Result<Pointer> {
        let Place::Heap(offset) = self.pointer(descriptor)?.place else {
            bail!("a buffer pointer from outside a heap")
        };
        let (class, pointee) = self.types.pointee(ty)?;
        let kind = match class {
            StorageClass::Uniform => DescriptorKind::UniformBuffer,
            _ => DescriptorKind::StorageBuffer,
        };
        let resource = self.world.heap_resource(kind, ImageType::default());
        let id =
            self.b.emit_once(Repeatable::Descriptor { resource, non_uniform: true }, &[offset]);
        let address = self.b.emit_once(Repeatable::BufferAddress, &[id]);
        let place = Place::Bytes(Bytes::new(Space::Buffer(Some(resource)), address, 0));
        Ok(Pointer { ty, pointee, place })
    }
}
