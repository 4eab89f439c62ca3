//! A function, with what its entry point declares about it.

use super::{Function, Type};
use crate::isa::abi::FloatMode;
use crate::pipeline::StageKind;

#[derive(Clone, Debug)]
pub struct Shader {
    pub stage: StageKind,
    pub function: Function,
    pub wave_size: u32,
    /// Of a compute shader; else all 1.
    pub workgroup_size: [u32; 3],
    pub shared_bytes: u32,
    pub scratch_bytes: u32,
    pub constant_data: Vec<u8>,
    pub arrays: Vec<LocalArray>,
    pub fills: Vec<Fill>,
    pub floats: FloatRules,
    /// Which of the float mode's [switches](FloatMode::switches) the module asks for.
    pub declared_floats: [bool; 4],
    /// Accesses outside of a buffer are allowed, and must not disturb those inside it.
    pub robust_buffers: bool,
    /// A fragment shader uses something that makes it run once for each sample.
    pub per_sample: bool,
    pub tessellation: Tessellation,
    pub geometry: Geometry,
}

impl Shader {
    pub const MAX_SHARED_BYTES: u32 = 64 << 10;

    pub fn new(stage: StageKind, wave_size: u32) -> Self {
        Self {
            stage,
            function: Function::default(),
            wave_size,
            workgroup_size: [1; 3],
            shared_bytes: 0,
            scratch_bytes: 0,
            constant_data: Vec::new(),
            arrays: Vec::new(),
            fills: Vec::new(),
            floats: FloatRules::default(),
            declared_floats: [false; 4],
            robust_buffers: false,
            per_sample: false,
            tessellation: Tessellation::default(),
            geometry: Geometry::default(),
        }
    }
}

/// One scalar of each element of an array in the source.
#[derive(Clone, Copy, Debug)]
pub struct LocalArray {
    pub ty: Type,
    pub length: u32,
    /// The first of the arrays that hold the other scalars of the same elements.
    pub group: u16,
}

/// A constant for each element of an array. Compilers copy a table like this before each look-up.
#[derive(Clone, Debug)]
pub struct Fill {
    pub array: u16,
    pub constants: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FloatRules {
    pub mode: FloatMode,
    /// Signed zeros, infinities and NaNs must be kept, at some width.
    pub keep_special_values: bool,
}

/// Either tessellation stage may declare each of these.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tessellation {
    pub output_vertices: Option<u32>,
    pub domain: Option<Domain>,
    pub point_mode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Isolines,
    Triangles,
    Quads,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Geometry {
    /// Of an input primitive, adjacency included.
    pub input_vertices: u32,
    /// 1 for points, 2 for line strips, 3 for triangle strips.
    pub vertices_per_output_primitive: u32,
    pub max_output_vertices: u32,
    pub invocations: u32,
}
