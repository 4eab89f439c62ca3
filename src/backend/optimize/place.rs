//! What the passes that move code need to know about an instruction.

use crate::backend::ir::{Access, Alu, Divergence, Function, Op, Shader, Space, Type, Uses, Value};

/// These stay true while instructions move.
pub struct Facts {
    pub uses: Uses,
    pub divergence: Divergence,
}

impl Facts {
    pub fn of(shader: &Shader) -> Self {
        let function = &shader.function;
        Self { uses: Uses::of(function), divergence: Divergence::of(function, shader.wave_size) }
    }

    /// Whether a load can go through the scalar cache.
    pub fn is_scalar_load(&self, value: Value, access: Access) -> bool {
        access.read_only
            && matches!(access.space, Space::Buffer | Space::Global | Space::ConstantData)
            && !self.divergence.is_divergent(value)
    }
}

/// Whether an instruction is cheap, and harmless where the program would not have reached it.
pub fn is_safe_anywhere(function: &Function, value: Value) -> bool {
    let is_constant = |arg: usize| function.as_const(function.args(value)[arg]).is_some();
    match function[value].op {
        Op::Alu(_) | Op::Tuple | Op::Extract(_) | Op::LaneId | Op::CountEarlier => true,
        Op::System(_) | Op::Interpolate(_) | Op::Sgpr(_) | Op::Vgpr(_) | Op::Attribute { .. } => {
            true
        }
        Op::Input(_) => is_constant(0) || function.is_undef(function.args(value)[0]),
        Op::Descriptor { .. } => is_constant(0),
        Op::Load(access) if access.read_only && !access.volatile && is_constant(1) => {
            access.space != Space::Global || is_driver_table(function, function.args(value)[0])
        }
        _ => false,
    }
}

fn is_driver_table(function: &Function, address: Value) -> bool {
    function[address].op == Op::Tuple
        && matches!(function.args(address), &[low, high] if function.as_const(high).is_some() && matches!(function[low].op, Op::Sgpr(_)))
}

/// An offset as a value, or none, and a constant term.
pub fn split_offset(function: &Function, offset: Value) -> (Option<Value>, u32) {
    if let Some(constant) = function.as_const(offset) {
        return (None, constant as u32);
    }
    let sum = function.as_alu(offset, Alu::IAdd);
    match sum.and_then(|terms| Some((terms[0], function.as_const(terms[1])?))) {
        Some((root, constant)) => (Some(root), constant as u32),
        None => (Some(offset), 0),
    }
}

/// The bytes that an access touches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Footprint {
    pub space: Space,
    pub base: Value,
    pub root: Option<Value>,
    pub start: i64,
    pub bytes: u32,
}

impl Footprint {
    pub fn new(access: Access, base: Value, root: Option<Value>, term: u32, ty: Type) -> Self {
        let bytes =
            if access.narrow_bytes == 0 { ty.bits() / 8 } else { access.narrow_bytes.into() };
        let start = i64::from(term.cast_signed()) + i64::from(access.offset);
        Self { space: access.space, base, root, start, bytes }
    }

    pub fn end(&self) -> i64 {
        self.start + i64::from(self.bytes)
    }

    /// Whether the two differ by a constant.
    pub fn is_beside(&self, other: &Self) -> bool {
        (self.space, self.base, self.root) == (other.space, other.base, other.root)
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        if self.is_beside(other) {
            return self.start < other.end() && other.start < self.end();
        }
        is_same_memory(self.space, other.space)
    }
}

pub fn is_same_memory(a: Space, b: Space) -> bool {
    a == b || matches!((a, b), (Space::Buffer, Space::Global) | (Space::Global, Space::Buffer))
}
