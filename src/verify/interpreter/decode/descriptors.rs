//! The descriptors that variables name.
//!
//! `NonUniform` need only be on the pointer or the image that is finally used, so what is derived
//! from an undecorated element gets a twin for which the lanes may differ. Unused twins are dropped
//! with the other dead steps.

use spirv::Decoration;

use super::builder::Repeatable;
use super::module::Id;
use super::pointers::{Place, Pointer};
use super::{Decoder, Value};
use crate::verify::interpreter::program::Slot;

impl Decoder<'_> {
    pub(super) fn is_non_uniform(&self, id: Id) -> bool {
        self.decoration(id, Decoration::NonUniform).is_some()
    }

    /// Finds the resources that are [`crate::verify::world::Resource::is_aliased`].
    pub(super) fn note_variable(&mut self, resource: usize, variable: Id, ty: Id) {
        let has = |decoration| {
            let mut members = 0..self.types.length(ty).unwrap_or(0);
            self.decoration(variable, decoration).is_some()
                || members.any(|it| self.module.decoration(ty, Some(it), decoration).is_some())
        };
        let promises = has(Decoration::NonWritable) || has(Decoration::Restrict);
        let earlier = self.declared.get(&resource).copied();
        self.declared.insert(resource, promises || earlier == Some(true));
        self.world.resources[resource].is_aliased |= earlier.is_some_and(|it| it || promises);
    }

    /// The id of one element of a resource.
    pub(super) fn descriptor(&mut self, resource: u32, element: Slot, non_uniform: bool) -> Slot {
        let id = self.b.emit_once(Repeatable::Descriptor { resource, non_uniform }, &[element]);
        if !non_uniform && self.b.known(element).is_none() {
            let twin = self.descriptor(resource, element, true);
            self.non_uniform_twins.insert(id, twin);
        }
        id
    }

    /// Computes something from a value, and from its twin.
    pub(super) fn derive(&mut self, from: Slot, step: impl Fn(&mut Self, Slot) -> Slot) -> Slot {
        let derived = step(self, from);
        if let Some(&twin) = self.non_uniform_twins.get(&from) {
            let twin = step(self, twin);
            self.non_uniform_twins.insert(derived, twin);
        }
        derived
    }

    fn twin(&self, slot: Slot) -> Slot {
        self.non_uniform_twins.get(&slot).copied().unwrap_or(slot)
    }

    pub(super) fn non_uniform_pointer(&self, mut pointer: Pointer) -> Pointer {
        match &mut pointer.place {
            Place::Descriptor { non_uniform, .. } => *non_uniform = true,
            Place::Bytes(bytes) => bytes.address = self.twin(bytes.address),
            Place::Scalars(_) | Place::Heap(_) => {}
        }
        pointer
    }

    /// What a value becomes as the result `id`.
    pub(super) fn as_decorated(&self, id: Id, mut value: Value) -> Value {
        match &mut value {
            Value::Pointer(pointer) if self.is_non_uniform(id) => {
                *pointer = self.non_uniform_pointer(*pointer)
            }
            Value::Data(data) if !self.non_uniform_twins.is_empty() && self.is_non_uniform(id) => {
                data.slots.iter_mut().for_each(|slot| *slot = self.twin(*slot))
            }
            _ => {}
        }
        value
    }
}
