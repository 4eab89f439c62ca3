//! While reading, a pointer is a description of a place, of one of a few kinds.

use ::spirv::{Decoration, StorageClass};
use smallvec::{SmallVec, smallvec};

use super::cells::CellPointer;
use super::instruction::Instruction;
use super::interface::PortPointer;
use super::items::{Item, Scalars, expected, mismatch, no_variable_pointer};
use super::memory::{Base, Memory, operands_of_copy};
use super::resources::Handle;
use super::types::{Kind, TypeId};
use super::{Id, Reader};
use crate::backend::ir::{Alu, Value};
use crate::backend::optimize::max_value;
use crate::backend::{Error, Result};

#[derive(Clone, Copy)]
pub struct Pointer {
    pub pointee: TypeId,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub enum Place {
    /// In a function's variable, or a private one.
    Cells(CellPointer),
    /// In an input or an output.
    Ports(PortPointer),
    Memory(Memory),
    /// An image, a sampler, or an array of those or of buffers.
    Descriptors(Handle),
    /// By the offset of its `OpImageTexelPointer`.
    Texel {
        offset: usize,
        is_non_uniform: bool,
    },
}

/// A run-time index into something that has no addresses, and so takes a chain of selections.
#[derive(Clone, Copy)]
pub struct Choice {
    index: Value,
    count: u32,
    stride: u32,
    outer: Option<u32>,
}

/// A position in a list of scalars: a constant, plus the choices that end with this one.
#[derive(Clone, Copy)]
pub struct Position {
    pub first: u32,
    choice: Option<u32>,
}

impl Position {
    pub fn new(first: usize) -> Self {
        Self { first: first as u32, choice: None }
    }

    pub fn known(self) -> Option<usize> {
        self.choice.is_none().then_some(self.first as usize)
    }
}

impl Reader<'_> {
    pub fn pointer(&mut self, id: Id) -> Result<Pointer> {
        let pointer = match self.item(id) {
            Item::Pointer(_, index) => self.pointers[index as usize],
            Item::Global(offset) => {
                return self.global_variable(Instruction::at(self.words, offset as usize)?);
            }
            Item::Value(ty, _) => self.pointer_from_scalars(id, ty)?,
            _ => return Err(expected(id, "a pointer")),
        };
        Ok(if self.is_non_uniform(id) {
            self.with_non_uniform_descriptor(pointer)
        } else {
            pointer
        })
    }

    /// Vulkan asks for the decoration only on the pointer that an access is given.
    pub fn with_non_uniform_descriptor(&mut self, mut pointer: Pointer) -> Pointer {
        match &mut pointer.place {
            Place::Descriptors(handle)
            | Place::Memory(Memory { base: Base::Buffer(handle), .. }) => {
                let index = self.ir.carry_out(handle.index);
                handle.index = self.mark_non_uniform(index);
            }
            Place::Texel { is_non_uniform, .. } => *is_non_uniform = true,
            _ => {}
        }
        pointer
    }

    pub fn pointee(&self, pointer: TypeId) -> Result<TypeId> {
        match self.types[pointer].kind {
            Kind::Pointer(0, _) => Ok(TypeId::UNKNOWN),
            Kind::Pointer(pointee, _) => self.ty(pointee),
            _ => Err(mismatch()),
        }
    }

    pub fn bind_pointer(&mut self, inst: Instruction, pointer: Pointer) -> Result<()> {
        if pointer.pointee == TypeId::UNKNOWN && pointer.has_fixed_type() {
            return Err(mismatch());
        }
        self.pointers.push(pointer);
        self.define(inst[1], Item::Pointer(self.ty(inst[0])?, self.pointers.len() as u32 - 1))
    }

    /// Gives a global variable its place, when it is first used.
    fn global_variable(&mut self, inst: Instruction) -> Result<Pointer> {
        let declared = self.pointee(self.ty(inst[0])?)?;
        let pointee =
            if declared == TypeId::UNKNOWN && inst[3] != 0 { self.ty(inst[3])? } else { declared };
        let class = StorageClass::from_u32(inst[2]).ok_or_else(mismatch)?;
        let place = match class {
            StorageClass::Private => Place::Cells(self.declare_cells(pointee, false)?),
            StorageClass::Input | StorageClass::Output => {
                Place::Ports(self.declare_ports(inst[1], pointee, class == StorageClass::Output)?)
            }
            StorageClass::Workgroup => Place::Memory(self.declare_shared(inst, pointee)?),
            StorageClass::PushConstant => Place::Memory(Memory::push_constants(self.ir.u32(0))),
            StorageClass::UniformConstant if self.decorations.has(inst[1], Decoration::BuiltIn) => {
                Place::Memory(self.declare_heap(inst[1])?)
            }
            StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer => {
                let handle = self.declare_resource(inst[1], pointee, class)?;
                self.place_of_descriptor(handle, pointee)
            }
            _ => return Err(Error::unsupported(format!("the storage class {class:?}"))),
        };
        let pointer = Pointer { pointee, place };
        self.bind_pointer(inst, Pointer { pointee: declared, place })?;
        if matches!(class, StorageClass::Private | StorageClass::Output) {
            self.initialize(pointer, inst.initializer())?;
        }
        Ok(pointer)
    }

    pub fn local_variable(&mut self, inst: Instruction) -> Result<()> {
        let pointee = self.pointee(self.ty(inst[0])?)?;
        let pointer = Pointer { pointee, place: Place::Cells(self.declare_cells(pointee, true)?) };
        self.bind_pointer(inst, pointer)?;
        self.initialize(pointer, inst[3])
    }

    fn initialize(&mut self, pointer: Pointer, initializer: Id) -> Result<()> {
        if initializer == 0 {
            return Ok(());
        }
        // Variables that point to each other could be nested without end.
        if let Item::Global(offset) = self.item(initializer)
            && Instruction::at(self.words, offset as usize)?.initializer() != 0
        {
            return Err(no_variable_pointer());
        }
        let values = self.values(initializer)?;
        self.store_through(pointer, &values)
    }

    /// Makes `id` another name for a value or a pointer.
    pub fn copy(&mut self, id: Id, source: Id) -> Result<()> {
        if let Item::Global(_) = self.item(source) {
            self.pointer(source)?;
        }
        self.type_of(source)?;
        self.define(id, self.item(source))?;
        if self.is_non_uniform(source) && !self.is_non_uniform(id) {
            self.decorations.add(id, None, Decoration::NonUniform, 0)?;
        }
        Ok(())
    }

    pub fn access_chain(&mut self, inst: Instruction, has_element: bool) -> Result<()> {
        let pointer = self.pointer(inst[2])?;
        let pointer = self.follow_chain(pointer, inst.from(2), has_element)?;
        self.bind_pointer(inst, pointer)
    }

    pub fn untyped_access_chain(&mut self, inst: Instruction, has_element: bool) -> Result<()> {
        let pointer = Pointer { pointee: self.ty(inst[2])?, ..self.pointer(inst[3])? };
        if pointer.has_fixed_type() {
            return Err(mismatch());
        }
        let pointer = self.follow_chain(pointer, inst.from(3), has_element)?;
        self.bind_pointer(inst, Pointer { pointee: self.pointee(self.ty(inst[0])?)?, ..pointer })
    }

    /// The operands begin with the base.
    fn follow_chain(
        &mut self,
        mut pointer: Pointer,
        operands: &[Id],
        has_element: bool,
    ) -> Result<Pointer> {
        let indices = match (has_element, operands) {
            (true, &[base, element, ref indices @ ..]) => {
                let stride = self.types[self.type_of(base)?].stride;
                pointer = self.step_to_element(pointer, element, stride)?;
                indices
            }
            (false, [_, indices @ ..]) => indices,
            _ => return Err(mismatch()),
        };
        for &id in indices {
            if let (Place::Memory(memory), Kind::Array(element, length)) =
                (pointer.place, self.types[pointer.pointee].kind)
                && memory.is_addressed()
                && self.may_reach_far(id, length, self.types[pointer.pointee].stride)?
            {
                let stride = self.types[pointer.pointee].stride;
                pointer =
                    self.step_to_element(Pointer { pointee: element, ..pointer }, id, stride)?;
                continue;
            }
            let mut index = self.index(id)?;
            if matches!(pointer.place, Place::Descriptors(_)) && self.is_non_uniform(id) {
                index = self.mark_non_uniform(index);
            }
            pointer = self.step(pointer, index)?;
        }
        Ok(pointer)
    }

    /// Whether an index into an array at an address needs more than a 32-bit offset.
    fn may_reach_far(&mut self, id: Id, length: u32, stride: u32) -> Result<bool> {
        if self.scalar_of(id)?.bits == 64 {
            return Ok(true);
        }
        let index = self.index(id)?;
        Ok(length == 0 && max_value(&self.ir, index) * u64::from(stride) > i32::MAX as u64)
    }

    /// The pointer to a part of a composite.
    pub fn step(&mut self, pointer: Pointer, index: Value) -> Result<Pointer> {
        let ty = pointer.pointee;
        let pointee = match self.types[ty].kind {
            Kind::Vector(part, _) | Kind::Matrix(part, _) | Kind::Array(part, _) => part,
            _ => {
                let member = self.ir.as_const(index).ok_or_else(mismatch)?;
                self.types.part(ty, member as u32)?.0
            }
        };
        let place = match pointer.place {
            Place::Cells(cells) => Place::Cells(self.step_in_cells(cells, ty, index)),
            Place::Ports(ports) => Place::Ports(self.step_in_ports(ports, ty, index)?),
            Place::Memory(memory) => Place::Memory(self.step_in_memory(memory, ty, index)?),
            Place::Descriptors(handle) => {
                let handle = self.step_in_descriptors(handle, ty, index)?;
                self.place_of_descriptor(handle, pointee)
            }
            Place::Texel { .. } => return Err(mismatch()),
        };
        Ok(Pointer { pointee, place })
    }

    /// Moves on by `index` times `stride`. An index that is out of range stays within `count`.
    pub fn advance(
        &mut self,
        position: Position,
        index: Value,
        count: u32,
        stride: u32,
    ) -> Position {
        if let Some(index) = self.ir.as_const(index) {
            let index = (index as u32).min(count.saturating_sub(1));
            return Position { first: position.first + index * stride, ..position };
        }
        self.choices.push(Choice { index, count, stride, outer: position.choice });
        Position { choice: Some(self.choices.len() as u32 - 1), ..position }
    }

    /// Each position that this one may be, with the condition under which it is.
    pub fn alternatives(&mut self, position: Position) -> Result<SmallVec<[(Value, usize); 4]>> {
        let Some(choice) = position.choice else {
            return Ok(smallvec![(self.ir.bool(true), position.first as usize)]);
        };
        let Choice { index, count, stride, outer } = self.choices[choice as usize];
        let index = self.ir.carry_out(index);
        let mut found = SmallVec::new();
        for (is_outer, first) in self.alternatives(Position { choice: outer, ..position })? {
            self.spend(count)?;
            for element in 0..count.max(1) {
                let is_inner = self.op_with(Alu::IEq, index, element.into());
                found.push((
                    self.op(Alu::And, [is_outer, is_inner]),
                    first + (element * stride) as usize,
                ));
            }
        }
        Ok(found)
    }

    /// The run-time indices of a position, each with its count and its stride.
    pub fn indices(&self, position: Position) -> impl Iterator<Item = (Value, u32, u32)> {
        let choice = |link: Option<u32>| link.map(|index| self.choices[index as usize]);
        let choices =
            std::iter::successors(choice(position.choice), move |inner| choice(inner.outer));
        choices.map(|choice| (choice.index, choice.count, choice.stride))
    }

    /// What `read` gives at the position.
    pub fn choose(
        &mut self,
        position: Position,
        mut read: impl FnMut(&mut Self, usize) -> Result<Scalars>,
    ) -> Result<Scalars> {
        if let Some(first) = position.known() {
            return read(self, first);
        }
        let alternatives = self.alternatives(position)?;
        let mut chosen = read(self, alternatives[0].1)?;
        for &(condition, first) in &alternatives[1..] {
            self.spend(chosen.len() as u32)?;
            for (chosen, value) in chosen.iter_mut().zip(read(self, first)?) {
                *chosen = self.op(Alu::Select, [condition, value, *chosen]);
            }
        }
        Ok(chosen)
    }

    pub fn load(&mut self, inst: Instruction) -> Result<()> {
        let pointer = self.pointer(inst[2])?.accessed_with(inst.from(3)).or_to(self.ty(inst[0])?);
        let first = self.scalars.len();
        if let Place::Cells(cells) = pointer.place
            && self.try_push_cells(cells, pointer.pointee)
        {
            return self.bind_since(inst[1], self.ty(inst[0])?, first);
        }
        let values = self.load_through(pointer)?;
        self.result(inst, &values)
    }

    pub fn store(&mut self, inst: Instruction) -> Result<()> {
        let pointer = self.pointer(inst[0])?.accessed_with(inst.from(2));
        let values = self.values(inst[1])?;
        self.store_through(pointer.or_to(self.type_of(inst[1])?), &values)
    }

    pub fn copy_memory(&mut self, inst: Instruction) -> Result<()> {
        let (target, source) = (self.pointer(inst[0])?, self.pointer(inst[1])?);
        let (target, source) = (target.or_to(source.pointee), source.or_to(target.pointee));
        let [of_target, of_source] = operands_of_copy(inst.from(2));
        let values = self.load_through(source.accessed_with(of_source))?;
        self.store_through(target.accessed_with(of_target), &values)
    }

    pub fn load_through(&mut self, pointer: Pointer) -> Result<Scalars> {
        let ty = pointer.pointee;
        self.spend(self.types[ty].scalars)?;
        match pointer.place {
            Place::Cells(cells) => self.load_cells(cells, ty),
            Place::Ports(ports) => self.load_ports(ports, ty),
            Place::Memory(memory) => self.load_memory(memory, ty),
            Place::Descriptors(handle) => self.load_handles(handle, ty),
            Place::Texel { .. } => Err(mismatch()),
        }
    }

    pub fn store_through(&mut self, pointer: Pointer, values: &[Value]) -> Result<()> {
        let ty = pointer.pointee;
        if !self.fits(ty, values) {
            return Err(mismatch());
        }
        match pointer.place {
            Place::Cells(cells) => self.store_cells(cells, ty, values),
            Place::Ports(ports) => self.store_ports(ports, ty, values),
            Place::Memory(memory) => self.store_memory(memory, ty, values),
            Place::Descriptors(_) | Place::Texel { .. } => Err(mismatch()),
        }
    }
}

impl Pointer {
    fn has_fixed_type(self) -> bool {
        matches!(self.place, Place::Cells(_) | Place::Ports(_))
    }

    /// Gives an untyped pointer the type that it is used with.
    pub fn or_to(self, ty: TypeId) -> Self {
        if self.pointee == TypeId::UNKNOWN { Self { pointee: ty, ..self } } else { self }
    }

    fn accessed_with(mut self, memory_operands: &[u32]) -> Self {
        if let Place::Memory(memory) = &mut self.place {
            memory.apply_operands(memory_operands);
        }
        self
    }
}
