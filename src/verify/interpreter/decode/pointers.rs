//! Variables, access chains, loads, stores and atomics.

use anyhow::{Context, Result, bail, ensure};
use smallvec::smallvec;
use spirv::{Decoration, MemoryAccess, Op, StorageClass};

use super::builder::{Repeatable, Role};
use super::module::{Id, Instruction};
use super::types::{Type, UNTYPED};
use super::{Data, Decoder, MAX_SCALARS, Value};
use crate::verify::interpreter::cell::Cell;
use crate::verify::interpreter::float::FloatOp;
use crate::verify::interpreter::integer::IntOp;
use crate::verify::interpreter::program::{
    ANY_VARIABLE, Access, Atomic, Class, Element, Operation, Pure, Scalar, Slot, Slots, Space, Tail,
};
use crate::verify::random::mix;
use crate::verify::world::PUSH_CONSTANTS;

#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    /// The pointer's own type, and that of what it points to.
    pub ty: Id,
    pub pointee: Id,
    pub place: Place,
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Scalars(Scalars),
    Bytes(Bytes),
    /// An element of one of the world's resources, by its index.
    Descriptor {
        resource: u32,
        element: Slot,
        non_uniform: bool,
    },
    /// A byte offset in a descriptor heap.
    Heap(Slot),
}

/// Into a variable that has no layout, and is counted in scalars. A variable pointer takes all the
/// shared scalars for one variable of [`ANY_VARIABLE`] scalars.
#[derive(Clone, Copy, Debug)]
pub struct Scalars {
    pub shared: bool,
    pub variable: u32,
    pub length: u32,
    pub offset: u32,
    pub index: Option<Slot>,
}

#[derive(Clone, Copy, Debug)]
pub struct Bytes {
    space: Space,
    pub address: Slot,
    offset: u32,
    alignment: u32,
    /// Of the matrix that is, or holds, the pointee.
    matrix_stride: u32,
    row_major: bool,
}

impl Bytes {
    pub fn new(space: Space, address: Slot, offset: u32) -> Self {
        Self { space, address, offset, alignment: 1, matrix_stride: 0, row_major: false }
    }
}

/// Where workgroup variables with an explicit layout lie.
const SHARED_BLOCK: u64 = 1 << 32;
/// What a pointer to the first shared scalar is as a value, which must differ from null.
const FIRST_SHARED: u64 = 1 << 24;

impl Decoder<'_> {
    pub(super) fn pointer(&mut self, id: Id) -> Result<Pointer> {
        let data = match self.value(id)? {
            Value::Pointer(pointer) => return Ok(pointer),
            _ => self.data(id)?,
        };
        let (class, pointee) = self.types.pointee(data.ty)?;
        let space = match class {
            StorageClass::PhysicalStorageBuffer => Space::Device,
            StorageClass::StorageBuffer | StorageClass::Uniform => Space::Buffer(None),
            StorageClass::Workgroup if self.has_shared_blocks => Space::SharedBlock,
            StorageClass::Workgroup => {
                let index = Some(self.b.int_with(IntOp::Sub, 32, data.slots[0], FIRST_SHARED));
                let all =
                    Scalars { shared: true, variable: 0, length: ANY_VARIABLE, offset: 0, index };
                return Ok(Pointer { ty: data.ty, pointee, place: Place::Scalars(all) });
            }
            _ => bail!("a variable pointer to {class:?} memory"),
        };
        Ok(Pointer {
            ty: data.ty,
            pointee,
            place: Place::Bytes(Bytes::new(space, data.slots[0], 0)),
        })
    }

    pub(super) fn pointer_as_data(&mut self, pointer: Pointer) -> Result<Data> {
        if let Place::Scalars(Scalars { shared: true, variable, offset, index, .. }) = pointer.place
        {
            let (index, first) = (index.unwrap_or_else(|| self.b.bits(0)), variable + offset);
            let value = self.b.int_with(IntOp::Add, 32, index, FIRST_SHARED + u64::from(first));
            return Ok(Data { ty: pointer.ty, slots: smallvec![value] });
        }
        let bytes =
            self.bytes(pointer)?.context("a variable pointer to memory without a layout")?;
        let address = self.b.int_with(IntOp::Add, 64, bytes.address, bytes.offset.into());
        Ok(Data { ty: pointer.ty, slots: smallvec![address] })
    }

    fn bytes(&mut self, pointer: Pointer) -> Result<Option<Bytes>> {
        Ok(match (pointer.place, self.types.get(pointer.pointee)) {
            (Place::Bytes(bytes), _) => Some(bytes),
            (Place::Descriptor { resource, element, non_uniform }, Ok(Type::Struct(_))) => {
                let id = self.descriptor(resource, element, non_uniform);
                let address =
                    self.derive(id, |it, id| it.b.emit_once(Repeatable::BufferAddress, &[id]));
                Some(Bytes::new(Space::Buffer(Some(resource)), address, 0))
            }
            _ => None,
        })
    }

    /// An untyped pointer points to whatever it is used as.
    pub(super) fn used_as(&mut self, pointer: Pointer, pointee: Id) -> Result<Pointer> {
        if pointer.pointee == pointee || self.types.pointee(pointer.ty)?.1 != UNTYPED {
            return Ok(pointer);
        }
        let plain = |bytes| Place::Bytes(Bytes { matrix_stride: 0, row_major: false, ..bytes });
        Ok(Pointer { pointee, place: self.bytes(pointer)?.map_or(pointer.place, plain), ..pointer })
    }

    pub(super) fn global_variable(
        &mut self,
        id: Id,
        ty: Id,
        pointee: Id,
        initializer: Id,
    ) -> Result<Pointer> {
        let class = self.types.pointee(ty)?.0;
        let place = match class {
            StorageClass::UniformConstant if self.decoration(id, Decoration::BuiltIn).is_some() => {
                Place::Heap(self.b.bits(0))
            }
            StorageClass::PushConstant => {
                Place::Bytes(Bytes::new(Space::PushConstants, self.b.bits(PUSH_CONSTANTS), 0))
            }
            StorageClass::Workgroup if self.has_shared_blocks => {
                Place::Bytes(Bytes::new(Space::SharedBlock, self.b.bits(SHARED_BLOCK), 0))
            }
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant => {
                Place::Descriptor {
                    resource: self.resource(id, pointee)?,
                    element: self.b.bits(0),
                    non_uniform: false,
                }
            }
            StorageClass::Input => Place::Scalars(self.input_variable(id, pointee)?),
            StorageClass::Output | StorageClass::Private | StorageClass::Workgroup => {
                let shared = class == StorageClass::Workgroup
                    || class == StorageClass::Output && self.shares_outputs();
                let scalars = self.persistent_variable(pointee, initializer, shared)?;
                if class == StorageClass::Output {
                    self.output_variable(id, pointee, scalars.variable)?;
                }
                Place::Scalars(scalars)
            }
            _ => bail!("the storage class {class:?}"),
        };
        Ok(Pointer { ty, pointee, place })
    }

    fn persistent_variable(&mut self, ty: Id, initializer: Id, shared: bool) -> Result<Scalars> {
        let length = self.size(ty)?;
        let mut cells = vec![Cell::UNSET; length as usize];
        if initializer != 0 {
            for (cell, slot) in cells.iter_mut().zip(self.data(initializer)?.slots) {
                let Role::Constant(constant) = self.b.roles[slot as usize] else {
                    bail!("an initializer that is not a constant");
                };
                *cell = constant;
            }
        }
        let variable = if shared {
            self.program.shared.extend(cells);
            self.program.shared.len() as u32 - length
        } else {
            let first = self.b.allocate(Role::Pinned, length);
            self.program.initial.extend((first..).zip(cells));
            first
        };
        Ok(Scalars { shared, variable, length, offset: 0, index: None })
    }

    fn resource(&mut self, id: Id, mut ty: Id) -> Result<u32> {
        let number = |decoration| self.decoration(id, decoration).unwrap_or(0);
        let (set, binding) = (number(Decoration::DescriptorSet), number(Decoration::Binding));
        let index = self.world.resources.iter().position(|r| (r.set, r.binding) == (set, binding));
        let mut index =
            index.with_context(|| format!("the layout has no set {set}, binding {binding}"))?;
        while let Type::Array(element, _) = self.types.get(ty)? {
            ty = *element;
        }
        if let Ok((declared, ..)) = self.types.image(ty) {
            index = self.world.image_resource(index, declared);
        }
        self.note_variable(index, id, ty);
        let tail = self.unsized_array(ty, false);
        self.program.tails.extend(tail.map(|tail| (index as u32, tail)));
        Ok(index as u32)
    }

    fn unsized_array(&self, block: Id, is_measured: bool) -> Option<Tail> {
        let last = self.types.length(block).ok()?.checked_sub(1)?;
        let array = self.types.member(block, last).ok()?.0;
        let offset = self.module.decoration(block, Some(last), Decoration::Offset)?;
        let stride = self.decoration(array, Decoration::ArrayStride)?;
        (self.types.length(array).ok()? == 0).then_some(Tail { offset, stride, is_measured })
    }

    /// The bytes between the members of an array, matrix or vector.
    fn stride(&self, ty: Id, bytes: Bytes) -> Result<u32> {
        Ok(match self.types.get(ty)? {
            Type::Array(..) => {
                self.decoration(ty, Decoration::ArrayStride).context("no array stride")?
            }
            Type::Matrix(..) if !bytes.row_major => bytes.matrix_stride,
            Type::Vector(..) if bytes.row_major => bytes.matrix_stride,
            _ => u32::from(self.types.scalar(ty)?.width / 8),
        })
    }

    fn member_bytes(&self, ty: Id, index: u32, mut bytes: Bytes) -> Result<Bytes> {
        let offset = if let Type::Struct(_) = self.types.get(ty)? {
            let decoration = |decoration| self.module.decoration(ty, Some(index), decoration);
            let matrix_stride = decoration(Decoration::MatrixStride);
            bytes.matrix_stride = matrix_stride.unwrap_or(0);
            bytes.row_major = matrix_stride.and(decoration(Decoration::RowMajor)).is_some();
            decoration(Decoration::Offset).context("a member of a block has no offset")?
        } else {
            index.wrapping_mul(self.stride(ty, bytes)?)
        };
        Ok(Bytes { offset: bytes.offset.wrapping_add(offset), ..bytes })
    }

    fn advance(&mut self, bytes: Bytes, index: Slot, width: u8, stride: u32, bound: bool) -> Bytes {
        let offset = IntOp::Offset { stride, bound };
        let address =
            self.derive(bytes.address, |it, base| it.b.int(offset, width, &[base, index]));
        Bytes { address, ..bytes }
    }

    fn index(&mut self, pointer: Pointer, id: Id) -> Result<Pointer> {
        let (mut index, mut width) = self.numeric(id).map(|(slots, width)| (slots[0], width))?;
        let (ty, length) = (pointer.pointee, self.types.length(pointer.pointee)?);
        let limit = if length == 0 { 1 << 24 } else { length.into() };
        let known = self.b.known(index).filter(|&index| index < limit).map(|index| index as u32);
        let is_struct = matches!(self.types.get(ty)?, Type::Struct(_));
        ensure!(known.is_some() || !is_struct, "a member that the structure lacks");
        let (pointee, before) = self.types.member(ty, known.unwrap_or(0))?;
        let bytes = self.bytes(pointer)?;
        // An array in a buffer is often declared with one element and used with many.
        let is_open = bytes.is_some() && length == 1;
        if known.is_none() && length != 0 && !is_open {
            (index, width) = (self.b.int(IntOp::Index(length), width, &[index]), 32);
        }
        let place = match (pointer.place, bytes, known) {
            (_, Some(bytes), Some(known)) => Place::Bytes(self.member_bytes(ty, known, bytes)?),
            (_, Some(bytes), None) => {
                let stride = self.stride(ty, bytes)?;
                Place::Bytes(self.advance(
                    bytes,
                    index,
                    width,
                    stride,
                    bytes.space != Space::Device,
                ))
            }
            (Place::Scalars(scalars), _, Some(_)) => {
                Place::Scalars(Scalars { offset: scalars.offset + before, ..scalars })
            }
            (Place::Scalars(scalars), _, None) => {
                ensure!(length != 0, "an array of unknown length outside a buffer");
                let index = self.multiply_add(index, self.types.scalars(pointee)?, scalars.index);
                Place::Scalars(Scalars { index: Some(index), ..scalars })
            }
            (Place::Descriptor { resource, element, non_uniform }, ..) => {
                let outer = (self.b.known(element) != Some(0)).then_some(element);
                let element =
                    outer.map_or(index, |outer| self.multiply_add(outer, length, Some(index)));
                Place::Descriptor { resource, element, non_uniform }
            }
            (Place::Heap(offset), ..) => Place::Heap(self.heap_member(ty, offset, index)?),
            (Place::Bytes(_), None, _) => bail!("an index into memory of no known layout"),
        };
        Ok(Pointer { pointee, place, ..pointer })
    }

    pub(super) fn multiply_add(&mut self, value: Slot, factor: u32, addend: Option<Slot>) -> Slot {
        let product =
            if factor == 1 { value } else { self.b.int_with(IntOp::Mul, 32, value, factor.into()) };
        addend.map_or(product, |addend| self.b.int(IntOp::Add, 32, &[product, addend]))
    }

    /// The access and the address of each scalar behind a pointer to memory.
    fn accesses(&mut self, ty: Id, bytes: Bytes, all: &mut Vec<(Access, Slot)>) -> Result<()> {
        if let Type::Scalar(_) | Type::Pointer(..) = self.types.get(ty)? {
            let scalar = self.types.scalar(ty)?;
            ensure!(scalar.class != Class::Bool, "a boolean in a buffer");
            let Bytes { space, offset, .. } = bytes;
            let alignment = if all.is_empty() { bytes.alignment } else { 1 };
            let access = Access { alignment, ..self.scalar_access(space, offset, scalar, false) };
            all.push((access, bytes.address));
        }
        for index in 0..self.types.length(ty)? {
            let member = self.member_bytes(ty, index, bytes)?;
            self.accesses(self.types.member(ty, index)?.0, member, all)?;
        }
        Ok(())
    }

    /// `None` for a variable that only its own invocation sees.
    fn memory_accesses(&mut self, pointer: Pointer) -> Result<Option<Vec<(Access, Slot)>>> {
        let size = self.size(pointer.pointee)?;
        let mut all = Vec::new();
        match (pointer.place, self.bytes(pointer)?) {
            (_, Some(bytes)) => self.accesses(pointer.pointee, bytes, &mut all)?,
            (Place::Scalars(scalars @ Scalars { shared: true, .. }), _) => {
                let index = scalars.index.unwrap_or_else(|| self.b.bits(0));
                let first = scalars.variable + scalars.offset;
                let site =
                    if scalars.length == ANY_VARIABLE { ANY_VARIABLE } else { scalars.variable };
                let access =
                    |offset| Access { space: Space::Shared, offset, bytes: 1, alignment: 1, site };
                all.extend((first..first + size).map(|offset| (access(offset), index)));
            }
            _ => return Ok(None),
        }
        Ok(Some(all))
    }

    pub(super) fn load(&mut self, pointer: Pointer) -> Result<Slots> {
        if let Some(accesses) = self.memory_accesses(pointer)? {
            let load = |(access, address)| self.b.emit(Operation::Load(access), &[address]);
            return Ok(accesses.into_iter().map(load).collect());
        }
        let size = self.size(pointer.pointee)?;
        Ok(match pointer.place {
            Place::Scalars(Scalars { variable, length, offset, index, .. }) => {
                let slots = variable + offset..variable + offset + size;
                let Some(index) = index else {
                    return Ok(slots.map(|slot| self.b.read(slot)).collect());
                };
                self.b.pin(variable..variable + length);
                let load = |offset| Operation::LoadIndexed(Element { variable, length, offset });
                (offset..offset + size).map(|offset| self.b.emit(load(offset), &[index])).collect()
            }
            Place::Descriptor { resource, element, non_uniform } => {
                ensure!(
                    self.types.length(pointer.pointee)? == 0,
                    "a load of an array of descriptors"
                );
                smallvec![self.descriptor(resource, element, non_uniform); size as usize]
            }
            Place::Heap(offset) => smallvec![self.heap_descriptor(pointer.pointee, offset)?],
            Place::Bytes(_) => bail!("a load from memory of no known layout"),
        })
    }

    fn note_write(&mut self, access: Access) {
        if access.space != Space::Shared {
            self.program.granule = self.program.granule.min(access.bytes);
        }
        if !self.program.written.contains(&access.space) {
            self.program.written.push(access.space);
        }
    }

    pub(super) fn store(&mut self, pointer: Pointer, values: &[Slot]) -> Result<()> {
        ensure!(values.len() == self.size(pointer.pointee)? as usize, "a store of the wrong type");
        if let Some(accesses) = self.memory_accesses(pointer)? {
            for ((access, address), &value) in accesses.into_iter().zip(values) {
                self.note_write(access);
                self.b.push(Operation::Store(access), smallvec![], &[address, value]);
            }
            return Ok(());
        }
        let Place::Scalars(Scalars { variable, length, offset, index, .. }) = pointer.place else {
            bail!("a store to a descriptor");
        };
        if index.is_some() {
            self.b.pin(variable..variable + length);
        }
        for (offset, &value) in (offset..).zip(values) {
            match index {
                Some(index) => {
                    let element = Element { variable, length, offset };
                    self.b.push(Operation::StoreIndexed(element), smallvec![], &[index, value]);
                }
                None => self.b.write(variable + offset, value),
            }
        }
        Ok(())
    }

    pub(super) fn scalar_access(
        &mut self,
        space: Space,
        offset: u32,
        scalar: Scalar,
        writes: bool,
    ) -> Access {
        let site = self.site(mix(space.key(), offset.into()), scalar);
        let access = Access { space, offset, bytes: scalar.width / 8, alignment: 1, site };
        if writes {
            self.note_write(access);
        }
        access
    }

    fn aligned(&mut self, id: Id, pointee: Id, operands: &[u32]) -> Result<Pointer> {
        let pointer = self.pointer(id)?;
        let mut pointer = self.used_as(pointer, pointee)?;
        if let (Place::Bytes(bytes), &[flags, alignment, ..]) = (&mut pointer.place, operands)
            && flags & MemoryAccess::ALIGNED.bits() != 0
            && bytes.space == Space::Device
        {
            bytes.alignment = 1 << alignment.max(1).ilog2();
        }
        Ok(pointer)
    }

    /// How far apart a pointer's elements are: in bytes, or in scalars where there is no layout.
    fn pointer_stride(&self, pointer: Pointer) -> Result<u32> {
        match pointer.place {
            Place::Scalars(_) => self.types.scalars(pointer.pointee),
            _ => Ok(self.decoration(pointer.ty, Decoration::ArrayStride).unwrap_or(0)),
        }
    }

    /// `names_type` if the base's type comes first, and `steps` if the first index moves the base.
    fn chain(&mut self, instruction: Instruction, names_type: bool, steps: bool) -> Result<()> {
        let (word, base) = (|index| instruction.word(index), 2 + usize::from(names_type));
        let mut pointer = self.pointer(word(base))?;
        if names_type {
            pointer = self.used_as(pointer, word(2))?;
        }
        if steps {
            let (stride, (index, width)) =
                (self.pointer_stride(pointer)?, self.numeric(word(base + 1))?);
            pointer.place = match (pointer.place, self.bytes(pointer)?) {
                (_, Some(bytes)) => {
                    Place::Bytes(self.advance(bytes, index[0], width, stride, false))
                }
                (Place::Scalars(scalars @ Scalars { shared: true, .. }), _) => {
                    // The step may go back, so all of the offset joins the index.
                    let start = self.b.bits(scalars.offset.into());
                    let start = self.multiply_add(start, 1, scalars.index);
                    let index = self.b.int(IntOp::SConvert(32), width, &index[..1]);
                    let index = Some(self.multiply_add(index, stride, Some(start)));
                    Place::Scalars(Scalars { offset: 0, index, ..scalars })
                }
                _ => bail!("pointer arithmetic outside buffers and workgroup memory"),
            };
        }
        for &index in instruction.from(base + 1 + usize::from(steps)) {
            // Some compilers decorate only the index.
            if let Place::Descriptor { non_uniform, .. } = &mut pointer.place {
                *non_uniform |= self.is_non_uniform(index);
            }
            pointer = self.index(pointer, index)?;
        }
        self.set(word(1), Value::Pointer(Pointer { ty: word(0), ..pointer }))
    }

    fn copy_bytes(&mut self, to: Id, from: Id, size: Id) -> Result<()> {
        let (to, from, size) = (self.pointer(to)?, self.pointer(from)?, self.literal(size)?);
        let (to, from) =
            self.bytes(to)?.zip(self.bytes(from)?).context("a copy without a layout")?;
        ensure!(size <= MAX_SCALARS.into(), "a copy of more than {MAX_SCALARS} bytes");
        let piece = 1 << size.trailing_zeros().min(2);
        let scalar = Scalar { width: 8 * piece, ..Scalar::WORD };
        for offset in (0..size as u32).step_by(piece.into()) {
            let load =
                self.scalar_access(from.space, from.offset.wrapping_add(offset), scalar, false);
            let store = self.scalar_access(to.space, to.offset.wrapping_add(offset), scalar, true);
            let value = self.b.emit(Operation::Load(load), &[from.address]);
            self.b.push(Operation::Store(store), smallvec![], &[to.address, value]);
        }
        Ok(())
    }

    /// Returns whether the instruction was one of these.
    pub(super) fn memory(&mut self, instruction: Instruction) -> Result<bool> {
        let word = |index| instruction.word(index);
        match instruction.op {
            Op::Variable => {
                let pointee = self.types.pointee(word(0))?.1;
                let length = self.size(pointee)?;
                let variable = self.b.allocate(Role::Temporary, length);
                let scalars = Scalars { shared: false, variable, length, offset: 0, index: None };
                let pointer = Pointer { ty: word(0), pointee, place: Place::Scalars(scalars) };
                let initial = match word(3) {
                    0 => self.filled(pointee, Cell::UNSET)?,
                    initializer => self.data(initializer)?.slots,
                };
                self.store(pointer, &initial)?;
                self.set(word(1), Value::Pointer(pointer))?;
            }
            Op::AccessChain | Op::InBoundsAccessChain => self.chain(instruction, false, false)?,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                self.chain(instruction, false, true)?
            }
            Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => {
                self.chain(instruction, true, false)?
            }
            Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => {
                self.chain(instruction, true, true)?
            }
            Op::BufferPointerEXT => {
                let pointer = self.heap_buffer(word(0), word(2))?;
                self.set(word(1), Value::Pointer(pointer))?;
            }
            Op::PtrDiff => {
                let (pointer, width) = (self.pointer(word(2))?, self.types.scalar(word(0))?.width);
                let (stride, ends) =
                    (self.pointer_stride(pointer)?, [self.scalar(word(2))?, self.scalar(word(3))?]);
                let distance = self.b.int(IntOp::Sub, 64, &ends);
                let elements = self.b.int_with(IntOp::SDiv, 64, distance, stride.into());
                let elements = self.b.int(IntOp::SConvert(width), 64, &[elements]);
                self.define(instruction, smallvec![elements])?;
            }
            Op::Load => {
                let pointer = self.aligned(word(2), word(0), instruction.from(3))?;
                let slots = self.load(pointer)?;
                self.define(instruction, slots)?;
            }
            Op::Store => {
                let data = self.data(word(1))?;
                let pointer = self.aligned(word(0), data.ty, instruction.from(2))?;
                self.store(pointer, &data.slots)?;
            }
            Op::CopyMemory => {
                let (to, from) = (self.pointer(word(0))?, self.pointer(word(1))?);
                let ty = self.types.pointee(to.ty)?.1.max(self.types.pointee(from.ty)?.1);
                let (to, from) = (self.used_as(to, ty)?, self.used_as(from, ty)?);
                let slots = self.load(from)?;
                self.store(to, &slots)?;
            }
            Op::CopyMemorySized => self.copy_bytes(word(0), word(1), word(2))?,
            Op::ArrayLength | Op::UntypedArrayLengthKHR => {
                let pointer = match instruction.op {
                    Op::ArrayLength => self.pointer(word(2))?,
                    _ => self.aligned(word(3), word(2), &[])?,
                };
                let (Some(bytes), Some(tail @ Tail { offset, stride, .. })) =
                    (self.bytes(pointer)?, self.unsized_array(pointer.pointee, true))
                else {
                    bail!("OpArrayLength of something that has none");
                };
                if let Space::Buffer(Some(resource)) = bytes.space {
                    self.program.tails.push((resource, tail));
                }
                let start = self.b.int_with(IntOp::Add, 64, bytes.address, offset.into());
                let left = self.b.emit(Operation::BytesLeft, &[start]);
                let length = self.b.int_with(IntOp::UDiv, 32, left, stride.into());
                self.define(instruction, smallvec![length])?;
            }
            _ => return self.atomic(instruction),
        }
        Ok(true)
    }

    fn atomic(&mut self, instruction: Instruction) -> Result<bool> {
        let word = |index| instruction.word(index);
        let width = self.types.scalar(word(0)).map_or(32, |scalar| scalar.width);
        let int = |op| Atomic::Combine(Pure::Int(op, width));
        let float = |op| Atomic::Combine(Pure::Float(op, self.b.rules(width)));
        let (atomic, values): (Atomic, &[usize]) = match instruction.op {
            Op::AtomicLoad => (Atomic::Load, &[]),
            Op::AtomicStore => (Atomic::Store, &[3]),
            Op::AtomicExchange => (Atomic::Exchange, &[5]),
            Op::AtomicCompareExchange => (Atomic::CompareExchange, &[6, 7]),
            Op::AtomicIIncrement => (int(IntOp::Add), &[]),
            Op::AtomicIDecrement => (int(IntOp::Sub), &[]),
            Op::AtomicIAdd => (int(IntOp::Add), &[5]),
            Op::AtomicISub => (int(IntOp::Sub), &[5]),
            Op::AtomicSMin => (int(IntOp::SMin), &[5]),
            Op::AtomicUMin => (int(IntOp::UMin), &[5]),
            Op::AtomicSMax => (int(IntOp::SMax), &[5]),
            Op::AtomicUMax => (int(IntOp::UMax), &[5]),
            Op::AtomicAnd => (int(IntOp::And), &[5]),
            Op::AtomicOr => (int(IntOp::Or), &[5]),
            Op::AtomicXor => (int(IntOp::Xor), &[5]),
            Op::AtomicFAddEXT => (float(FloatOp::Add), &[5]),
            Op::AtomicFMinEXT => (float(FloatOp::Min), &[5]),
            Op::AtomicFMaxEXT => (float(FloatOp::Max), &[5]),
            _ => return Ok(false),
        };
        let pointer = match atomic {
            Atomic::Store => {
                self.data(word(3)).and_then(|data| self.aligned(word(0), data.ty, &[]))?
            }
            _ => self.aligned(word(2), word(0), &[])?,
        };
        let accesses = self.memory_accesses(pointer)?.unwrap_or_default();
        let &[(access, address)] = accesses.as_slice() else {
            bail!("an atomic on private memory")
        };
        let mut operands: Slots = smallvec![address];
        for &index in values {
            operands.push(self.scalar(word(index))?);
        }
        operands.resize(3, self.b.bits(1));
        self.note_write(access);
        let old = self.b.emit(Operation::Atomic(access, atomic), &operands);
        if atomic != Atomic::Store {
            self.define(instruction, smallvec![old])?;
        }
        Ok(true)
    }
}
