//! Memory that has addresses: buffers, push constants and shared variables.

use ::spirv::{MemoryAccess, StorageClass};
use smallvec::SmallVec;

use super::decorations::Qualifiers;
use super::instruction::Instruction;
use super::items::{Scalars, mismatch, no_variable_pointer};
use super::pointers::{Place, Pointer};
use super::resources::Handle;
use super::types::{Class, Kind, Member, Scalar, TypeId};
use super::{Id, Reader};
use crate::backend::ir::{Access, Alu, Barrier, DescriptorPart, Op, Shader, Space, Type, Value};
use crate::backend::{Error, Result};
use crate::pipeline::StageKind;

#[derive(Clone, Copy)]
pub struct Memory {
    pub base: Base,
    /// The byte offset is the sum of these two.
    dynamic: Value,
    constant: u32,
    layout: Layout,
    pub qualifiers: Qualifiers,
    /// What the instruction says that the address is a multiple of, or 0.
    align: u8,
}

#[derive(Clone, Copy)]
pub enum Base {
    Buffer(Handle),
    Address(Value),
    Shared,
    PushConstants,
}

#[derive(Clone, Copy, Default)]
struct Layout {
    /// Shared variables have no offsets and strides of their own, unless they are blocks.
    is_ours: bool,
    matrix_stride: u32,
    row_major: bool,
    /// The pointee is a column of a row-major matrix.
    is_scattered: bool,
}

/// A scalar of a value in memory, with its constant offset.
type Part = (Scalar, u32, Qualifiers);
type Parts = SmallVec<[Part; 16]>;

impl Memory {
    fn new(base: Base, dynamic: Value) -> Self {
        let (layout, qualifiers) = Default::default();
        Self { base, dynamic, constant: 0, layout, qualifiers, align: 0 }
    }

    pub fn at_address(address: Value, zero: Value) -> Self {
        Self::new(Base::Address(address), zero)
    }

    pub fn push_constants(zero: Value) -> Self {
        Self::new(Base::PushConstants, zero)
    }

    pub fn in_buffer(handle: Handle, qualifiers: Qualifiers, offset: Value) -> Self {
        Self { qualifiers, ..Self::new(Base::Buffer(handle), offset) }
    }

    pub fn shared(has_our_layout: bool, offset: Value) -> Self {
        Self {
            layout: Layout { is_ours: has_our_layout, ..Layout::default() },
            ..Self::new(Base::Shared, offset)
        }
    }

    pub fn is_addressed(&self) -> bool {
        matches!(self.base, Base::Address(_))
    }

    pub fn apply_operands(&mut self, operands: &[u32]) {
        let Some(&mask) = operands.first() else { return };
        let mask = MemoryAccess::from_bits_truncate(mask);
        let is_shared = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
        self.qualifiers.volatile |= mask.contains(MemoryAccess::VOLATILE);
        self.qualifiers.coherent |= mask.intersects(is_shared | MemoryAccess::VOLATILE);
        if let (true, Some(align)) = (mask.contains(MemoryAccess::ALIGNED), operands.get(1)) {
            self.align = 1 << align.trailing_zeros().min(4);
        }
    }
}

/// The memory operands of the target, and those of the source. A single set is for both.
pub fn operands_of_copy(words: &[u32]) -> [&[u32]; 2] {
    let bare =
        MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
    let arguments = words.first().map_or(0, |mask| (mask & !bare.bits()).count_ones());
    match words.split_at_checked(1 + arguments as usize) {
        Some((target, source @ [_, ..])) => [target, source],
        _ => [words; 2],
    }
}

impl Reader<'_> {
    pub fn declare_shared(&mut self, inst: Instruction, ty: TypeId) -> Result<Memory> {
        self.require_stage(StageKind::Compute)?;
        let (info, mut memory) = (self.types[ty], Memory::new(Base::Shared, self.ir.u32(0)));
        // Blocks all begin at the same address.
        let bytes = if info.is_block { self.extent(ty)? } else { info.bytes };
        self.resources.has_shared_blocks |= info.is_block;
        if !info.is_block {
            let align = if bytes >= 16 { 16 } else { info.align.max(4) };
            memory.constant = self.shader.shared_bytes.next_multiple_of(align);
            memory.layout.is_ours = true;
        }
        let end = memory.constant.saturating_add(bytes);
        if end > Shader::MAX_SHARED_BYTES {
            return Err(Error::invalid("the shared variables take more than 64 KiB"));
        }
        self.shader.shared_bytes = self.shader.shared_bytes.max(end.next_multiple_of(4));
        if inst.initializer() != 0 {
            self.clear_shared(memory.constant, end);
        }
        Ok(memory)
    }

    fn extent(&mut self, block: TypeId) -> Result<u32> {
        let parts = self.parts(Memory::new(Base::Shared, Value(0)), block)?;
        let ends = parts.iter().map(|(scalar, offset, _)| offset.saturating_add(scalar.bytes()));
        Ok(ends.max().unwrap_or(0))
    }

    fn clear_shared(&mut self, start: u32, end: u32) {
        let lanes: u32 = self.shader.workgroup_size.iter().product();
        let (lane, offset) = (self.local_index(), self.ir.variable(Type::B32));
        let ir = &mut self.ir;
        let first = ir.alu_with(Alu::Shl, lane, 2);
        ir.set(offset, first);
        ir.begin_loop();
        let current = ir.get(offset);
        let is_inside = ir.alu_with(Alu::ULt, current, end - start);
        let is_done = ir.not(is_inside);
        ir.break_if(is_done);
        let args = [ir.undef(Type::B32), current, ir.u32(0)];
        ir.emit(Op::Store(Access::new(Space::Shared, start)), Type::Void, &args);
        let next = ir.alu_with(Alu::IAdd, current, 4 * lanes);
        ir.set(offset, next);
        ir.release(offset);
        ir.end_loop();
        let barrier =
            Barrier { workgroup: true, shared: true, acquire: true, ..Barrier::default() };
        ir.emit(Op::Barrier(barrier), Type::Void, &[]);
    }

    /// The member at an index that [`Self::step`] has checked.
    pub fn member(&self, structure: TypeId, index: Value) -> Member {
        match (self.types[structure].kind, self.ir.as_const(index)) {
            (Kind::Struct(first, _), Some(index)) => {
                self.types.members[first as usize + index as usize]
            }
            _ => unreachable!("a constant index into a structure"),
        }
    }

    fn enter_member(memory: &mut Memory, member: Member) -> Result<()> {
        let offset = match member.traits.offset {
            _ if memory.layout.is_ours => member.first_byte,
            Some(offset) => offset,
            None => return Err(Error::invalid("a member of a block has no offset")),
        };
        memory.constant = memory.constant.wrapping_add(offset);
        memory.qualifiers |= member.traits.memory;
        memory.layout.matrix_stride = member.traits.matrix_stride;
        memory.layout.row_major = member.traits.row_major;
        Ok(())
    }

    /// The distance between the parts of an array, matrix or vector; `layout` becomes theirs.
    fn enter_sequence(&self, layout: &mut Layout, ty: TypeId, part: TypeId) -> u32 {
        let info = &self.types[ty];
        match info.kind {
            _ if layout.is_ours => self.types[part].bytes,
            Kind::Matrix(..) if layout.row_major => {
                layout.is_scattered = true;
                info.scalar.bytes()
            }
            Kind::Matrix(..) => layout.matrix_stride,
            Kind::Vector(..) if layout.is_scattered => layout.matrix_stride,
            Kind::Vector(..) => info.scalar.bytes(),
            _ => info.stride,
        }
    }

    fn add_offset(&mut self, memory: &mut Memory, index: Value, stride: u32) {
        if let Some(index) = self.ir.as_const(index) {
            memory.constant = memory.constant.wrapping_add(stride.wrapping_mul(index as u32));
        } else {
            let terms =
                [self.ir.carry_out(memory.dynamic), self.op_with(Alu::IMul, index, stride.into())];
            memory.dynamic = self.op(Alu::IAdd, terms);
        }
    }

    pub fn step_in_memory(
        &mut self,
        mut memory: Memory,
        ty: TypeId,
        index: Value,
    ) -> Result<Memory> {
        match self.types[ty].kind {
            Kind::Vector(part, _) | Kind::Matrix(part, _) | Kind::Array(part, _) => {
                let stride = self.enter_sequence(&mut memory.layout, ty, part);
                self.add_offset(&mut memory, index, stride);
            }
            _ => Self::enter_member(&mut memory, self.member(ty, index))?,
        }
        Ok(memory)
    }

    /// Moves a pointer by a signed number of elements.
    pub fn step_to_element(
        &mut self,
        pointer: Pointer,
        element: Id,
        stride: u32,
    ) -> Result<Pointer> {
        let (index, bits) = (self.value(element)?, self.scalar_of(element)?.bits);
        let mut memory = match pointer.place {
            _ if self.ir.as_const(index) == Some(0) => return Ok(pointer),
            Place::Memory(memory) => memory,
            _ => return Err(no_variable_pointer()),
        };
        let stride = if memory.layout.is_ours { self.types[pointer.pointee].bytes } else { stride };
        if let Base::Address(address) = memory.base {
            let index = self.resize(index, bits, 64, true);
            let terms = [self.ir.carry_out(address), self.op_with(Alu::IMul, index, stride.into())];
            memory.base = Base::Address(self.op(Alu::IAdd, terms));
        } else {
            // The index may be negative, so the sum has to be able to wrap.
            let terms = [self.whole_offset(memory), self.resize(index, bits, 32, true)];
            let step = self.op_with(Alu::IMul, terms[1], stride.into());
            (memory.dynamic, memory.constant) = (self.op(Alu::IAdd, [terms[0], step]), 0);
        }
        Ok(Pointer { place: Place::Memory(memory), ..pointer })
    }

    pub fn whole_offset(&mut self, memory: Memory) -> Value {
        let dynamic = self.ir.carry_out(memory.dynamic);
        self.op_with(Alu::IAdd, dynamic, memory.constant.into())
    }

    pub fn array_length(&mut self, inst: Instruction) -> Result<()> {
        let (block, member) = match inst.op {
            ::spirv::Op::ArrayLength => (self.pointer(inst[2])?, inst[3]),
            _ => (Pointer { pointee: self.ty(inst[2])?, ..self.pointer(inst[3])? }, inst[4]),
        };
        let Place::Memory(_) = block.place else { return Err(mismatch()) };
        let member = self.ir.u32(member);
        let array = self.step(block, member)?;
        let Place::Memory(Memory { base: Base::Buffer(handle), constant, .. }) = array.place else {
            return Err(mismatch());
        };
        let descriptor = self.descriptor(handle, DescriptorPart::Buffer);
        let size = self.ir.extract(descriptor, 2);
        let end = self.ir.alu_with(Alu::UMax, size, constant);
        let bytes = self.ir.alu_with(Alu::ISub, end, constant);
        let length = self.ir.alu_with(Alu::UDiv, bytes, self.types[array.pointee].stride);
        let length = self.resize(length, 32, self.result_shape(inst)?.0.bits, false);
        self.result(inst, &[length])
    }

    fn parts(&mut self, memory: Memory, ty: TypeId) -> Result<Parts> {
        self.spend(self.types[ty].scalars)?;
        let mut parts = Parts::new();
        self.list_parts(memory, ty, &mut parts)?;
        Ok(parts)
    }

    fn list_parts(&self, mut memory: Memory, ty: TypeId, parts: &mut Parts) -> Result<()> {
        match self.types[ty].kind {
            _ if self.types[ty].scalars == 0 => {}
            Kind::Vector(part, count) | Kind::Matrix(part, count) | Kind::Array(part, count) => {
                let stride = self.enter_sequence(&mut memory.layout, ty, part);
                for _ in 0..count {
                    self.list_parts(memory, part, parts)?;
                    memory.constant = memory.constant.wrapping_add(stride);
                }
            }
            Kind::Struct(first, count) => {
                for &member in &self.types.members[first as usize..][..count as usize] {
                    let mut memory = memory;
                    Self::enter_member(&mut memory, member)?;
                    self.list_parts(memory, member.ty, parts)?;
                }
            }
            Kind::Scalar | Kind::Pointer(_, StorageClass::PhysicalStorageBuffer) => {
                parts.push((self.types[ty].scalar, memory.constant, memory.qualifiers));
            }
            _ => {
                return Err(Error::invalid(
                    "memory cannot hold an image, a sampler or a variable pointer",
                ));
            }
        }
        Ok(())
    }

    /// The base and the offset argument of an access.
    pub fn address(&mut self, memory: Memory) -> [Value; 2] {
        let base = match memory.base {
            Base::Buffer(handle) => self.descriptor(handle, DescriptorPart::Buffer),
            Base::Address(address) => self.ir.carry_out(address),
            Base::Shared | Base::PushConstants => self.ir.undef(Type::B32),
        };
        [base, self.ir.carry_out(memory.dynamic)]
    }

    /// The load becomes a read-only one if nothing turns out to write this memory.
    pub fn note_read(&mut self, memory: Memory, load: Value) {
        match memory.base {
            Base::Buffer(handle) => self.resources.note_read(load, Some(handle)),
            Base::Address(_) => self.resources.note_read(load, None),
            _ => {}
        }
    }

    pub fn note_write(&mut self, memory: Memory) -> Result<()> {
        match memory.base {
            Base::Buffer(handle) => self.resources.note_write(Some(handle)),
            Base::Address(_) => self.resources.note_write(None),
            Base::Shared => {}
            Base::PushConstants => return Err(Error::invalid("push constants cannot be written")),
        }
        Ok(())
    }

    pub fn load_memory(&mut self, memory: Memory, ty: TypeId) -> Result<Scalars> {
        if matches!(self.types[ty].kind, Kind::Image(_) | Kind::Sampler) {
            let handle = self.in_heap(memory)?;
            return Ok(Scalars::from_slice(&self.scalars_of(handle)));
        }
        let (address, mut values) = (self.address(memory), Scalars::new());
        for part in self.parts(memory, ty)? {
            values.push(self.load_scalar(memory, address, part));
        }
        Ok(values)
    }

    fn load_scalar(&mut self, memory: Memory, address: [Value; 2], part: Part) -> Value {
        let (scalar, mut access) = (part.0, memory.access(part));
        access.read_only = access.space == Space::PushConstant
            || (part.2.is_constant() && !access.coherent && access.space != Space::Shared);
        if access.space == Space::PushConstant && scalar.bytes() < 4 {
            return self.narrow_push_constant(address, access.offset, scalar);
        }
        let is_bool = scalar.class == Class::Bool;
        let ty = if is_bool { Type::B32 } else { scalar.ty() };
        let value = self.ir.emit(Op::Load(access), ty, &address);
        if !access.read_only && !access.coherent {
            self.note_read(memory, value);
        }
        if is_bool { self.ir.dword_to_bool(value) } else { value }
    }

    /// Push constants may be in registers, so they are read in whole dwords.
    fn narrow_push_constant(&mut self, address: [Value; 2], offset: u32, scalar: Scalar) -> Value {
        let ir = &mut self.ir;
        let byte = ir.alu_with(Alu::IAdd, address[1], offset);
        let (access, aligned) = match ir.as_const(byte) {
            Some(byte) => (Access::read_only(Space::PushConstant, byte as u32 & !3), ir.u32(0)),
            None => (Access::read_only(Space::PushConstant, 0), ir.alu_with(Alu::And, byte, !3)),
        };
        let dword = ir.emit(Op::Load(access), Type::B32, &[address[0], aligned]);
        let shift = ir.alu_with(Alu::Shl, byte, 3);
        let shifted = ir.alu(Alu::UShr, &[dword, shift]);
        self.resize(shifted, 32, scalar.bits, false)
    }

    /// `OpCopyMemorySized`, as a loop over the widest pieces that its operands allow.
    pub fn copy_bytes(&mut self, inst: Instruction) -> Result<()> {
        let places = (self.pointer(inst[0])?.place, self.pointer(inst[1])?.place);
        let (Place::Memory(mut target), Place::Memory(mut source)) = places else {
            return Err(mismatch());
        };
        let size = self.index(inst[2])?;
        let [of_target, of_source] = operands_of_copy(inst.from(3));
        target.apply_operands(of_target);
        source.apply_operands(of_source);
        let is_whole = target.align.min(source.align) >= 4
            && self.ir.as_const(size).is_some_and(|size| size % 4 == 0);
        let piece = Scalar { class: Class::Unsigned, bits: if is_whole { 32 } else { 8 } };
        self.note_write(target)?;
        let zero = self.ir.u32(0);
        let done = self.ir.variable_since(zero, self.ir.loop_depth(), true);
        self.ir.begin_loop();
        let offset = self.ir.get(done);
        let is_over = self.negated(Alu::ULt, [offset, size]);
        self.ir.break_if(is_over);
        self.add_offset(&mut source, offset, 1);
        self.add_offset(&mut target, offset, 1);
        let address = self.address(source);
        let data = self.load_scalar(source, address, (piece, source.constant, source.qualifiers));
        let [base, at] = self.address(target);
        self.ir.emit(Op::Store(target.scalar_access(piece)), Type::Void, &[base, at, data]);
        let next = self.ir.alu_with(Alu::IAdd, offset, piece.bytes());
        self.ir.set(done, next);
        self.ir.release(done);
        self.ir.end_loop();
        Ok(())
    }

    pub fn store_memory(&mut self, memory: Memory, ty: TypeId, values: &[Value]) -> Result<()> {
        self.note_write(memory)?;
        let [base, offset] = self.address(memory);
        for (part, &value) in self.parts(memory, ty)?.into_iter().zip(values) {
            let data =
                if part.0.class == Class::Bool { self.ir.bool_to_dword(value) } else { value };
            self.ir.emit(Op::Store(memory.access(part)), Type::Void, &[base, offset, data]);
        }
        Ok(())
    }
}

impl Memory {
    fn access(&self, (scalar, offset, qualifiers): Part) -> Access {
        let bytes = scalar.bytes() as u8;
        let (space, align) = match self.base {
            Base::Buffer(_) => (Space::Buffer, bytes.min(4)),
            Base::PushConstants => (Space::PushConstant, bytes.min(4)),
            Base::Shared => (Space::Shared, bytes),
            Base::Address(_) => {
                let within = offset.wrapping_sub(self.constant).trailing_zeros().min(4);
                (Space::Global, self.align.min(1 << within).max(bytes.min(4)))
            }
        };
        Access {
            narrow_bytes: if bytes < 4 { bytes } else { 0 },
            align,
            coherent: qualifiers.coherent && space != Space::Shared,
            volatile: qualifiers.volatile,
            ..Access::new(space, offset)
        }
    }

    /// An access to the one scalar that this points to.
    pub fn scalar_access(&self, scalar: Scalar) -> Access {
        self.access((scalar, self.constant, self.qualifiers))
    }
}
