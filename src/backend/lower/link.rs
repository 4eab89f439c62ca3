//! What neighbouring stages learn of each other.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::usage::{Reading, Usage};
use crate::backend::ir::{
    Function, Op, Pass, Rewriter, Shader, Slot, Value, for_each_inst, rewrite,
};
use crate::backend::{Error, Result};
use crate::isa::abi::Varying;
use crate::pipeline::StageKind;

/// Of parameter exports, and of a fragment shader's attributes.
pub const MAX_PARAMETERS: usize = 32;

/// Each value that is written to a slot, after the number of `EmitVertex` before it.
type Writes = SmallVec<[(u32, Value); 1]>;

pub fn writes(function: &Function) -> BTreeMap<Slot, Writes> {
    let (mut writes, mut emitted) = (BTreeMap::<_, Writes>::new(), 0);
    for_each_inst(&function.body, &mut |value| match function[value].op {
        Op::Output(slot) => {
            writes.entry(slot).or_default().push((emitted, function.args(value)[1]))
        }
        Op::OutputAt(span) => span.slots().for_each(|slot| {
            writes.entry(slot).or_default().push((emitted, function.args(value)[1]));
        }),
        Op::EmitVertex => emitted += 1,
        _ => {}
    });
    writes
}

/// The one value of an output, if it has one.
pub fn constant(function: &Function, writes: &[(u32, Value)]) -> Option<u32> {
    let mut defined = writes.iter().map(|&(_, value)| value).filter(|&v| !function.is_undef(v));
    let Some(first) = defined.next() else { return Some(0) };
    function.as_const(first).filter(|_| defined.all(|value| value == first)).map(|bits| bits as u32)
}

/// Gives the consumer the producer's constant outputs, and has it read one of several equal ones.
/// Gives whether that changed it.
pub fn forward(producer: &Shader, consumer: &mut Shader) -> bool {
    let writes = writes(&producer.function);
    let mut constants = BTreeMap::new();
    let mut first_with = BTreeMap::new();
    let mut changed = false;
    let function = &mut consumer.function;
    for value in function.values() {
        let (slot, op): (_, fn(Slot) -> Op) = match function[value].op {
            Op::Input(slot) => (slot, Op::Input),
            Op::Interpolate(slot) => (slot, Op::Interpolate),
            _ => continue,
        };
        if slot == Slot::PrimitiveId && producer.stage != StageKind::Geometry {
            continue;
        }
        let written = writes.get(&slot).map_or(&[][..], |written| written);
        if let Some(bits) = constant(&producer.function, written) {
            constants.insert(slot, bits);
        } else if matches!(slot, Slot::User { .. })
            // Tessellation control may write one value to two slots of different vertices.
            && producer.stage != StageKind::TessellationControl
        {
            let first = *first_with.entry(written).or_insert(slot);
            function.set_op(value, op(first));
            changed |= first != slot;
        }
    }
    if !constants.is_empty() {
        *function = rewrite(function, consumer.floats, &mut Constants(&constants));
    }
    changed || !constants.is_empty()
}

pub fn indexes_inputs(shader: &Shader) -> bool {
    let function = &shader.function;
    !matches!(shader.stage, StageKind::Vertex | StageKind::Fragment | StageKind::Compute)
        && function.values().any(|value| matches!(function[value].op, Op::InputAt(_)))
}

struct Constants<'a>(&'a BTreeMap<Slot, u32>);

impl Pass for Constants<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        if let Op::Input(slot) | Op::Interpolate(slot) = rewriter.old[value].op
            && let Some(&bits) = self.0.get(&slot)
        {
            return rewriter.new.u32(bits);
        }
        rewriter.copy_inst(value)
    }
}

/// Turns the other outputs into dead code, which the next pass drops.
pub fn keep_outputs(shader: &mut Shader, keeps: impl Fn(Slot) -> bool) {
    let function = &mut shader.function;
    for value in function.values() {
        let is_dead = match function[value].op {
            Op::Output(slot) => !keeps(slot),
            Op::OutputAt(span) => !span.slots().any(&keeps),
            _ => false,
        };
        if is_dead {
            function.set_op(value, Op::Undef);
        }
    }
}

/// What passes to the fragment stage, packed four to a parameter.
#[derive(Default)]
pub struct Parameters(Vec<Option<Slot>>);

impl Parameters {
    pub fn of_inputs(fragment: &Usage) -> Result<Self> {
        let mut slots: Vec<_> = fragment.inputs.keys().copied().collect();
        slots.sort_by_key(|slot| fragment.inputs[slot]);
        let flat = slots.partition_point(|slot| fragment.inputs[slot] != Reading::Flat);
        let mut parameters = Self::new(slots)?;
        // A parameter with both kinds of input takes two attributes, and there may be none to spare.
        if parameters.0.len() > 4 * (MAX_PARAMETERS - 1) {
            parameters.0.splice(flat..flat, vec![None; flat.next_multiple_of(4) - flat]);
        }
        Ok(parameters)
    }

    /// For a fragment stage that is not known.
    pub fn of_outputs(producer: &Shader) -> Result<Self> {
        let slots = writes(&producer.function).into_keys();
        Self::new(
            slots.filter(|slot| matches!(slot, Slot::User { .. } | Slot::PrimitiveId)).collect(),
        )
    }

    fn new(slots: Vec<Slot>) -> Result<Self> {
        if let Some(slot) = slots.iter().find(|&&slot| varying(slot).is_none()) {
            return Err(Error::invalid(format!("the fragment stage cannot read {slot:?}")));
        }
        if slots.len() > 4 * MAX_PARAMETERS {
            return Err(too_many_varyings());
        }
        Ok(Self(slots.into_iter().map(Some).collect()))
    }

    pub fn holds(&self, slot: Slot) -> bool {
        self.0.contains(&Some(slot))
    }

    /// A slot's parameter and channel.
    pub fn find(&self, slot: Slot) -> Option<(u8, u8)> {
        self.0
            .iter()
            .position(|&held| held == Some(slot))
            .map(|at| ((at / 4) as u8, (at % 4) as u8))
    }

    pub fn iter(&self) -> impl Iterator<Item = [Option<Slot>; 4]> {
        self.0.chunks(4).map(|slots| std::array::from_fn(|channel| *slots.get(channel)?))
    }

    pub fn names(&self) -> Vec<[Option<Varying>; 4]> {
        self.iter().map(|slots| slots.map(|slot| varying(slot?))).collect()
    }
}

pub fn too_many_varyings() -> Error {
    Error::invalid(format!("the fragment stage's inputs need more than {MAX_PARAMETERS} locations"))
}

fn varying(slot: Slot) -> Option<Varying> {
    Some(match slot {
        Slot::User { location, component } => Varying::User { location, component },
        Slot::ClipDistance(index) => Varying::ClipDistance(index),
        Slot::CullDistance(index) => Varying::CullDistance(index),
        Slot::PrimitiveId => Varying::PrimitiveId,
        Slot::Layer => Varying::Layer,
        Slot::Viewport => Varying::Viewport,
        _ => return None,
    })
}
