//! Variables that descriptors stand behind, and which of them the shader writes.

use ::spirv::{BuiltIn, Decoration, StorageClass};

use super::decorations::Qualifiers;
use super::instruction::Instruction;
use super::items::{Scalars, mismatch};
use super::memory::{Base, Memory};
use super::pointers::{Place, Pointer};
use super::types::{Kind, TypeId};
use super::variable_pointers::{Choices, Wanted};
use super::{Id, Reader};
use crate::backend::ir::{
    DescriptorPart, Function, HEAP_DATA, Op, RESOURCE_HEAP, SAMPLER_HEAP, Type, Value,
};
use crate::backend::{Error, Result};
use crate::isa::abi::heap;

const MAX_SETS: u32 = 32;

/// One descriptor. As a value, it is two scalars: one more than the resource, and the index.
#[derive(Clone, Copy)]
pub struct Handle {
    pub resource: u32,
    pub index: Value,
}

#[derive(Clone, Copy)]
pub struct Resource {
    pub variable: Id,
    /// Of one descriptor; unknown in a heap.
    pub ty: TypeId,
    /// Whether a value may stand for it.
    pub is_value: bool,
    pub set: u8,
    binding: u32,
    pub qualifiers: Qualifiers,
    is_aliased: bool,
    is_written: bool,
}

#[derive(Default)]
pub struct Resources {
    pub list: Vec<Resource>,
    pub choices: Choices,
    pub has_shared_blocks: bool,
    /// Loads that would be read-only if nothing wrote their resource; `None` is any address.
    reads: Vec<(Value, Option<u32>)>,
    writes_addresses: bool,
    /// A barrier may make another dispatch's stores visible.
    pub acquires_from_device: bool,
}

impl Resources {
    pub fn qualifiers(&self, handle: Handle) -> Qualifiers {
        self.list[handle.resource as usize].qualifiers
    }

    pub fn note_read(&mut self, load: Value, handle: Option<Handle>) {
        self.reads.push((load, handle.map(|handle| handle.resource)));
    }

    pub fn note_write(&mut self, handle: Option<Handle>) {
        match handle {
            Some(handle) => self.list[handle.resource as usize].is_written = true,
            None => self.writes_addresses = true,
        }
    }

    /// Different bindings are different memory, unless they are declared to be aliased.
    pub fn mark_read_only(&self, function: &mut Function) {
        let written = self.list.iter().filter(|resource| resource.is_written);
        let mut bindings: Vec<_> =
            written.map(|resource| (resource.set, resource.binding)).collect();
        bindings.sort_unstable();
        for &(load, resource) in self.reads.iter().filter(|_| !self.writes_addresses) {
            let may_change = match resource.map(|index| self.list[index as usize]) {
                Some(Resource { set, binding, is_aliased: false, .. }) => {
                    bindings.binary_search(&(set, binding)).is_ok()
                }
                _ => !bindings.is_empty(),
            };
            let mut op = function[load].op;
            match &mut op {
                Op::Load(access)
                    if access.coherent && (may_change || self.acquires_from_device) => {}
                Op::Load(access) => {
                    (access.read_only, access.coherent, access.volatile) =
                        (!may_change, false, false);
                }
                Op::Image(image) => image.read_only = !may_change,
                _ => {}
            }
            function.set_op(load, op);
        }
    }
}

impl Reader<'_> {
    pub fn declare_resource(
        &mut self,
        id: Id,
        mut ty: TypeId,
        class: StorageClass,
    ) -> Result<Handle> {
        while let Kind::Array(element, _) = self.types[ty].kind {
            ty = element;
        }
        let is_opaque =
            matches!(self.types[ty].kind, Kind::Image(_) | Kind::Sampler | Kind::SampledImage(_));
        if is_opaque != (class == StorageClass::UniformConstant) {
            return Err(Error::invalid(format!(
                "%{id} is neither a block nor an image or sampler"
            )));
        }
        let set = self.decorations.get(id, Decoration::DescriptorSet).unwrap_or(0);
        if set >= MAX_SETS {
            return Err(Error::invalid(format!(
                "%{id} is in set {set}, past the last of {MAX_SETS}"
            )));
        }
        let mut qualifiers = self.decorations.traits(id).memory;
        qualifiers.non_writable |=
            class == StorageClass::Uniform && !self.types[ty].is_buffer_block;
        self.resources.list.push(Resource {
            variable: id,
            ty,
            is_value: is_opaque,
            set: set as u8,
            binding: self.decorations.get(id, Decoration::Binding).unwrap_or(0),
            qualifiers,
            is_aliased: qualifiers.aliased,
            is_written: false,
        });
        Ok(Handle { resource: self.resources.list.len() as u32 - 1, index: self.ir.u32(0) })
    }

    /// A heap is two resources: its descriptors, and after them its bytes.
    pub fn declare_heap(&mut self, id: Id) -> Result<Memory> {
        let set = match self.decorations.get(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32) {
            Some(BuiltIn::ResourceHeapEXT) => RESOURCE_HEAP,
            Some(BuiltIn::SamplerHeapEXT) => SAMPLER_HEAP,
            _ => return Err(mismatch()),
        };
        let (ty, qualifiers) = (TypeId::UNKNOWN, Qualifiers::default());
        let descriptors = Resource {
            variable: id,
            ty,
            is_value: true,
            set,
            binding: 0,
            qualifiers,
            is_aliased: true,
            is_written: false,
        };
        self.resources
            .list
            .extend([descriptors, Resource { binding: HEAP_DATA, is_value: false, ..descriptors }]);
        let (resource, zero) = (self.resources.list.len() as u32 - 1, self.ir.u32(0));
        let qualifiers = Qualifiers { non_writable: true, ..qualifiers };
        Ok(Memory::in_buffer(Handle { resource, index: zero }, qualifiers, zero))
    }

    pub fn descriptor_bytes(&self, ty: TypeId) -> Result<u32> {
        match self.types[ty].kind {
            Kind::Image(_) => Ok(heap::IMAGE_BYTES),
            Kind::Buffer => Ok(heap::BUFFER_BYTES),
            Kind::Sampler => Ok(heap::SAMPLER_BYTES),
            _ => Err(mismatch()),
        }
    }

    /// The descriptor at a place in a heap.
    pub fn in_heap(&mut self, memory: Memory) -> Result<Handle> {
        let Base::Buffer(Handle { resource, .. }) = memory.base else { return Err(mismatch()) };
        let Resource { set: RESOURCE_HEAP.., binding: HEAP_DATA, .. } =
            self.resources.list[resource as usize]
        else {
            return Err(mismatch());
        };
        let offset = self.whole_offset(memory);
        Ok(Handle { resource: resource - 1, index: self.mark_non_uniform(offset) })
    }

    pub fn buffer_in_heap(&mut self, inst: Instruction) -> Result<()> {
        let Place::Memory(descriptor) = self.pointer(inst[2])?.place else {
            return Err(mismatch());
        };
        let (handle, ty) = (self.in_heap(descriptor)?, self.ty(inst[0])?);
        let (pointee, mut qualifiers) =
            (self.pointee(ty)?, self.decorations.traits(inst[1]).memory);
        qualifiers.non_writable |=
            matches!(self.types[ty].kind, Kind::Pointer(_, StorageClass::Uniform))
                && !self.types[pointee].is_buffer_block;
        let place = Place::Memory(Memory::in_buffer(handle, qualifiers, self.ir.u32(0)));
        self.bind_pointer(inst, Pointer { pointee, place })
    }

    pub fn scalars_of(&mut self, handle: Handle) -> [Value; 2] {
        [self.ir.u32(handle.resource + 1), self.ir.carry_out(handle.index)]
    }

    pub fn place_of_descriptor(&mut self, handle: Handle, ty: TypeId) -> Place {
        match self.types[ty].kind {
            Kind::Struct(..) => {
                let qualifiers = self.resources.qualifiers(handle);
                Place::Memory(Memory::in_buffer(handle, qualifiers, self.ir.u32(0)))
            }
            _ => Place::Descriptors(handle),
        }
    }

    pub fn step_in_descriptors(
        &mut self,
        handle: Handle,
        ty: TypeId,
        index: Value,
    ) -> Result<Handle> {
        let Kind::Array(_, length) = self.types[ty].kind else { return Err(mismatch()) };
        let is_marked = [handle.index, index].iter().any(|&x| self.ir[x].op == Op::NonUniform);
        let index = self.nested_index(handle.index, length, index);
        Ok(Handle { index: if is_marked { self.mark_non_uniform(index) } else { index }, ..handle })
    }

    pub fn is_non_uniform(&self, id: Id) -> bool {
        self.decorations.has(id, Decoration::NonUniform)
    }

    pub fn mark_non_uniform(&mut self, index: Value) -> Value {
        match self.ir[index].op {
            Op::Const(_) | Op::NonUniform => index,
            _ => self.ir.emit(Op::NonUniform, Type::B32, &[index]),
        }
    }

    pub fn load_handles(&mut self, handle: Handle, ty: TypeId) -> Result<Scalars> {
        let info = self.types[ty];
        if let Kind::Array(element, length) = info.kind {
            let mut values = Scalars::new();
            for index in (0..length).take(info.scalars as usize) {
                let index = self.ir.u32(index);
                let handle = self.step_in_descriptors(handle, ty, index)?;
                values.extend(self.load_handles(handle, element)?);
            }
            return Ok(values);
        }
        let scalars = self.scalars_of(handle);
        Ok(scalars.into_iter().cycle().take(info.scalars as usize).collect())
    }

    /// The scalars of an image, a sampler or both, with the id's decoration applied.
    fn handle_scalars(&mut self, id: Id) -> Result<Scalars> {
        let mut scalars = self.at_least(id, 2)?;
        for (position, scalar) in scalars.iter_mut().enumerate() {
            *scalar = self.checked(*scalar, Type::B32);
            if position % 2 == 1 && self.is_non_uniform(id) {
                *scalar = self.mark_non_uniform(*scalar);
            }
        }
        Ok(scalars)
    }

    /// The handle of an image, and that of its sampler; without one, the image's again.
    pub fn handles(&mut self, id: Id) -> Result<[Handle; 2]> {
        let scalars = self.handle_scalars(id)?;
        let wanted = Wanted::Image(self.image_type(self.type_of(id)?)?);
        let image = self.handle(scalars[0], scalars[1], wanted)?;
        Ok(match scalars[2..] {
            [resource, index] => [image, self.handle(resource, index, Wanted::Sampler)?],
            _ => [image; 2],
        })
    }

    /// `OpSampledImage` and `OpImage`.
    pub fn regroup_handles(&mut self, inst: Instruction) -> Result<()> {
        let mut scalars = self.handle_scalars(inst[2])?;
        scalars.truncate(2);
        if inst.op == ::spirv::Op::SampledImage {
            scalars.extend(self.handle_scalars(inst[3])?);
        }
        self.result(inst, &scalars)
    }

    pub fn descriptor(&mut self, handle: Handle, part: DescriptorPart) -> Value {
        let Resource { set, binding, .. } = self.resources.list[handle.resource as usize];
        let dwords =
            if matches!(part, DescriptorPart::Image | DescriptorPart::Fmask) { 8 } else { 4 };
        let mut index = self.ir.carry_out(handle.index);
        if self.ir[handle.index].op == Op::NonUniform {
            index = self.mark_non_uniform(index);
        }
        self.ir.emit(Op::Descriptor { set, binding, part }, Type::Tuple(dwords), &[index])
    }
}
