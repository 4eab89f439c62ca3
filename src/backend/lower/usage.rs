//! What the live code of a shader asks of the API.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::backend::ir::{
    Access, Effect, Function, Op, Shader, Slot, Space, Span, System, Type, Uses, Value,
};

#[derive(Default)]
pub struct Usage {
    pub inputs: BTreeMap<Slot, Reading>,
    /// Those that are read at a run-time index. All their slots are in `inputs`.
    pub input_spans: BTreeSet<Span>,
    pub systems: Vec<System>,
    /// By set and binding.
    pub bindings: BTreeSet<(u8, u32)>,
    /// The dwords that are read at constant offsets.
    pub push_constants: BTreeSet<u32>,
    pub indexes_push_constants: bool,
    pub discards: bool,
    pub writes_memory: bool,
}

/// How an input is read. In this order, the fewest parameters hold inputs of both kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reading {
    Interpolated,
    Both,
    Flat,
}

impl Usage {
    pub fn of(shader: &Shader) -> Self {
        let (function, uses) = (&shader.function, Uses::of(&shader.function));
        let mut usage = Self::default();
        for value in function.values().filter(|&value| uses.is_live(value)) {
            usage.note(function, value);
        }
        usage
    }

    fn note(&mut self, function: &Function, value: Value) {
        let op = function[value].op;
        match op {
            Op::Input(slot) => self.read(slot, Reading::Flat),
            Op::InputAt(span) if self.input_spans.insert(span) => {
                span.slots().for_each(|slot| self.read(slot, Reading::Flat));
            }
            Op::Interpolate(slot) => self.read(slot, Reading::Interpolated),
            Op::System(system) if !self.systems.contains(&system) => self.systems.push(system),
            Op::Descriptor { set, binding, .. } => _ = self.bindings.insert((set, binding)),
            Op::Load(access) if access.space == Space::PushConstant => {
                match fixed_bytes(function, access, function[value].ty, function.args(value)[1]) {
                    Some(bytes) => self.push_constants.extend(dwords_of(&bytes)),
                    None => self.indexes_push_constants = true,
                }
            }
            Op::Demote => self.discards = true,
            Op::Store(access) | Op::Atomic(access, _) => {
                self.writes_memory |= matches!(access.space, Space::Buffer | Space::Global);
            }
            Op::Image(_) => self.writes_memory |= op.effect() == Effect::Writes,
            _ => {}
        }
    }

    fn read(&mut self, slot: Slot, reading: Reading) {
        let noted = self.inputs.entry(slot).or_insert(reading);
        if *noted != reading {
            *noted = Reading::Both;
        }
    }
}

/// The bytes that a load reads, if its offset is constant and aligned.
pub fn fixed_bytes(
    function: &Function,
    access: Access,
    ty: Type,
    offset: Value,
) -> Option<Range<u32>> {
    let start = access.offset.checked_add(function.as_const(offset)? as u32)?;
    let size = if access.narrow_bytes == 0 { 4 * ty.dwords() } else { access.narrow_bytes.into() };
    start.is_multiple_of(size.min(4)).then_some(start..start.checked_add(size)?)
}

pub fn dwords_of(bytes: &Range<u32>) -> Range<u32> {
    bytes.start / 4..bytes.end.div_ceil(4)
}
