//! Pointers and descriptors as values, which selections, phis and variables may hold.
//!
//! Such a value names its binding by a number. Where that is known only at run time, the
//! instruction that needs it is translated once for each binding that it can be.

use ::spirv::{Op, StorageClass};

use super::instruction::Instruction;
use super::items::{Item, Scalars, expected, mismatch, no_variable_pointer};
use super::memory::{Base, Memory};
use super::pointers::{Place, Pointer};
use super::resources::{Handle, Resource};
use super::types::{ImageType, Kind, TypeId};
use super::{Id, Reader};
use crate::backend::ir::{Alu, SAMPLER_HEAP, Value};
use crate::backend::{Error, Result};

/// An instruction has an image and a sampler, or two pointers.
const MAX_CHOICES: usize = 2;

#[derive(Clone, Copy)]
pub enum Wanted {
    Buffer,
    Image(ImageType),
    Sampler,
}

#[derive(Default)]
pub struct Choices {
    /// What the instruction that has just failed needs to know.
    open: Option<(Value, Wanted)>,
    /// What is assumed in the branch that is being built.
    made: Vec<(Value, u32)>,
    /// If so, a binding that is met later may come round to it.
    pub any_in_loop: bool,
}

impl Reader<'_> {
    /// An address; or else a binding, an array index and a byte offset. All are 0 for null.
    pub fn pointer_scalars(&mut self, id: Id) -> Result<Scalars> {
        if !matches!(self.item(id), Item::Pointer(..) | Item::Global(_)) {
            return Err(expected(id, "a value"));
        }
        let Place::Memory(memory) = self.pointer(id)?.place else {
            return Err(no_variable_pointer());
        };
        let offset = self.whole_offset(memory);
        let [binding, index] = match memory.base {
            Base::Address(address) => {
                let terms = [self.ir.carry_out(address), self.resize(offset, 32, 64, false)];
                return Ok(Scalars::from_slice(&[self.op(Alu::IAdd, terms)]));
            }
            Base::Buffer(handle) => {
                let resource = &mut self.resources.list[handle.resource as usize];
                resource.is_value = true;
                resource.qualifiers.coherent |= memory.qualifiers.coherent;
                resource.qualifiers.volatile |= memory.qualifiers.volatile;
                self.scalars_of(handle)
            }
            Base::Shared => [1, 0].map(|number| self.ir.u32(number)),
            Base::PushConstants => return Err(no_variable_pointer()),
        };
        Ok(Scalars::from_slice(&[binding, index, offset]))
    }

    pub fn pointer_from_scalars(&mut self, id: Id, ty: TypeId) -> Result<Pointer> {
        let (pointee, scalars) = (self.pointee(ty)?, self.values(id)?);
        let memory = match (self.types[ty].kind, &scalars[..]) {
            (_, &[address]) => Memory::at_address(address, self.ir.u32(0)),
            (Kind::Pointer(_, StorageClass::Workgroup), &[_, _, offset]) => {
                self.require_stage(crate::pipeline::StageKind::Compute)?;
                Memory::shared(!self.resources.has_shared_blocks, offset)
            }
            (_, &[binding, index, offset]) => {
                let index = self.mark_non_uniform(index);
                let handle = self.handle(binding, index, Wanted::Buffer)?;
                Memory::in_buffer(handle, self.resources.qualifiers(handle), offset)
            }
            _ => return Err(no_variable_pointer()),
        };
        Ok(Pointer { pointee, place: Place::Memory(memory) })
    }

    /// Fails if the binding is not known, for [`Self::for_each_binding`] to take over.
    pub fn handle(&mut self, binding: Value, index: Value, wanted: Wanted) -> Result<Handle> {
        let resources = &mut self.resources;
        let known = self.ir.as_const(binding).and_then(|number| number.checked_sub(1));
        let known = known.filter(|&resource| resource < resources.list.len() as u64);
        let assumed = || resources.choices.made.iter().find(|made| made.0 == binding);
        match known.map(|resource| resource as u32).or_else(|| Some(assumed()?.1)) {
            Some(resource) => Ok(Handle { resource, index }),
            None => {
                resources.choices.open = Some((binding, wanted));
                Err(Error::invalid("its binding is not known"))
            }
        }
    }

    fn suits(&self, resource: &Resource, wanted: Wanted) -> bool {
        resource.is_value
            && match (self.types[resource.ty].kind, wanted) {
                (Kind::Nothing, _) => {
                    (resource.set == SAMPLER_HEAP) == matches!(wanted, Wanted::Sampler)
                }
                (Kind::Image(ty) | Kind::SampledImage(ty), Wanted::Image(wanted)) => ty == wanted,
                (Kind::Sampler | Kind::SampledImage(_), Wanted::Sampler) => true,
                (Kind::Struct(..), Wanted::Buffer) => true,
                _ => false,
            }
    }

    /// Takes up an instruction that has failed, if that was for want of a binding.
    #[cold]
    pub fn for_each_binding(&mut self, inst: Instruction, error: Error) -> Result<()> {
        let choices = &mut self.resources.choices;
        let open = choices.open.take().filter(|_| choices.made.len() < MAX_CHOICES);
        let (binding, wanted) = open.ok_or(error)?;
        choices.any_in_loop |= self.ir.loop_depth() > 0;

        let mut candidates = Vec::new();
        self.spend(self.resources.list.len() as u32)?;
        for resource in 0..self.resources.list.len() as u32 {
            if self.suits(&self.resources.list[resource as usize], wanted) {
                let is_this = self.ir.alu_with(Alu::IEq, binding, resource + 1);
                if self.ir.as_bool(is_this) != Some(false) {
                    candidates.push((resource, is_this));
                }
            }
        }
        if let [(only, _)] = candidates[..] {
            return self.translate_with(inst, binding, only);
        }

        let has_result = !matches!(
            inst.op,
            Op::Store | Op::AtomicStore | Op::ImageWrite | Op::CopyMemory | Op::CopyMemorySized
        );
        let ty = if has_result { self.ty(inst[0])? } else { TypeId::UNKNOWN };
        let first = self.declare_variables(ty, self.ir.loop_depth(), false)?;
        for (resource, is_this) in candidates {
            self.spend(16)?;
            self.ir.begin_if(is_this);
            self.translate_with(inst, binding, resource)?;
            if has_result {
                self.assign_variables(ty, first, inst[1])?;
            }
            self.ir.end_if();
        }
        if has_result { self.bind_variables(inst[1], ty, first, true) } else { Ok(()) }
    }

    fn translate_with(&mut self, inst: Instruction, binding: Value, resource: u32) -> Result<()> {
        self.resources.choices.made.push((binding, resource));
        let result = self.translate(inst).or_else(|error| self.for_each_binding(inst, error));
        self.resources.choices.made.pop();
        result
    }

    /// Declares what an earlier reading of the module has found values to stand for.
    pub fn foresee(&mut self, found: &[Resource]) -> Result<()> {
        for known in found.iter().filter(|resource| resource.is_value) {
            let before = self.resources.list.len();
            self.pointer(known.variable)?;
            if let Some(resource) = self.resources.list.get_mut(before) {
                (resource.is_value, resource.qualifiers) = (true, known.qualifiers);
            }
        }
        Ok(())
    }

    /// A cast between pointers keeps the place.
    pub fn try_cast_pointer(&mut self, inst: Instruction) -> Result<bool> {
        let ty = self.ty(inst[0])?;
        let is_cast = matches!(self.types[ty].kind, Kind::Pointer(..))
            && matches!(self.item(inst[2]), Item::Pointer(..) | Item::Global(_));
        if is_cast {
            let place @ Place::Memory(_) = self.pointer(inst[2])?.place else {
                return Err(mismatch());
            };
            self.bind_pointer(inst, Pointer { pointee: self.pointee(ty)?, place })?;
        }
        Ok(is_cast)
    }

    pub fn compare_pointers(&mut self, inst: Instruction) -> Result<()> {
        let left = self.values(inst[2])?;
        let mut equal = self.ir.bool(true);
        for (&x, y) in left.iter().zip(self.exactly(inst[3], left.len())?) {
            let is_same = self.op(Alu::IEq, [x, y]);
            equal = self.op(Alu::And, [equal, is_same]);
        }
        let result = if inst.op == Op::PtrEqual { equal } else { self.ir.not(equal) };
        self.result(inst, &[result])
    }

    /// In elements.
    pub fn pointer_distance(&mut self, inst: Instruction) -> Result<()> {
        let ends = [self.at_least(inst[2], 1)?, self.at_least(inst[3], 1)?];
        let bytes = self.op(Alu::ISub, ends.map(|scalars| scalars[scalars.len() - 1]));
        let ty = self.type_of(inst[2])?;
        let stride = match self.types[ty] {
            info if matches!(info.kind, Kind::Pointer(_, StorageClass::Workgroup))
                && !self.resources.has_shared_blocks =>
            {
                self.types[self.pointee(ty)?].bytes
            }
            info => info.stride,
        };
        // The division is exact, so the odd part of the stride has an inverse that does it.
        let shift = stride.max(1).trailing_zeros();
        let odd = u64::from(stride.max(1) >> shift);
        let inverse =
            (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
        let shifted = self.op_with(Alu::IShr, bytes, shift.into());
        let elements = self.op_with(Alu::IMul, shifted, inverse);
        let (from, to) = (self.types[ty].scalar.bits, self.result_shape(inst)?.0.bits);
        let distance = self.resize(elements, from, to, true);
        self.result(inst, &[distance])
    }
}
