//! The ABI record: all that a driver must know about a binary in order to launch it.
//!
//! The verifier sees the bytes and this record, and nothing else of the compiler.

use serde::{Deserialize, Serialize};

pub const ABI_VERSION: u32 = 1;

/// The high half of every pointer that is passed in one SGPR. Only 48 bits of an address
/// count, so a buffer descriptor can hold such a pointer.
pub const POINTER_HIGH: u32 = 0xffff_8000;

/// The bytes of each kind of descriptor in a heap. An image's has its FMASK's at 32.
pub mod heap {
    pub const IMAGE_BYTES: u32 = 64;
    pub const BUFFER_BYTES: u32 = 16;
    pub const SAMPLER_BYTES: u32 = 16;
}

/// Byte offsets in the table that [`SgprInput::RingTable`] points to.
pub mod ring {
    /// The 64-bit base address of scratch memory.
    pub const SCRATCH: u32 = 0;
    /// A raw buffer descriptor. Each patch has its outer levels, then its inner ones, unpadded;
    /// the two levels of isolines are swapped.
    pub const TESSELLATION_FACTORS: u32 = 80;
    /// A raw buffer descriptor. The layout is private to the two tessellation stages.
    pub const OFF_CHIP: u32 = 96;
    /// Pairs of floats in [0, 1). Those for `n` samples per pixel begin at pair `n - 1`.
    pub const SAMPLE_POSITIONS: u32 = 208;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    /// Code, end markers, then constant data, which the code finds with `s_getpc_b64`.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// How many of the bytes are code.
    pub code_size: u32,
    pub abi: Abi,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Abi {
    pub version: u32,
    pub stage: HardwareStage,
    pub wave_size: u32,
    /// Registers that the code may touch, not counting `vcc`.
    pub sgprs: u32,
    pub vgprs: u32,
    pub float_mode: FloatMode,
    pub lds_bytes: u32,
    pub scratch_bytes_per_lane: u32,
    /// What each register holds at launch, by register number. The others hold garbage.
    pub sgpr_inputs: Vec<(u8, SgprInput)>,
    pub vgpr_inputs: Vec<(u8, VgprInput)>,
    /// Where the code expects the descriptors that it uses.
    pub descriptors: Vec<DescriptorPlacement>,
    /// The vertex binding described by each 16 bytes behind [`SgprInput::VertexBuffers`].
    pub vertex_buffers: Vec<u32>,
}

/// IEEE mode is off and DX10 clamping is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FloatMode {
    pub keep_denormals_32: bool,
    pub keep_denormals_16_64: bool,
    pub round_to_zero_32: bool,
    pub round_to_zero_16_64: bool,
}

impl FloatMode {
    pub fn switches(&mut self) -> [&mut bool; 4] {
        [
            &mut self.keep_denormals_32,
            &mut self.keep_denormals_16_64,
            &mut self.round_to_zero_32,
            &mut self.round_to_zero_16_64,
        ]
    }
}

impl Default for FloatMode {
    fn default() -> Self {
        Self {
            keep_denormals_32: false,
            keep_denormals_16_64: true,
            round_to_zero_32: false,
            round_to_zero_16_64: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HardwareStage {
    Compute {
        workgroup_size: [u32; 3],
    },
    /// The vertex and tessellation control stages, merged. It starts with an undefined `exec`.
    Hull {
        patches_per_workgroup: u32,
    },
    /// The last stages before the rasterizer. It starts with an undefined `exec`.
    Ngg(NggAbi),
    Fragment(FragmentAbi),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NggAbi {
    /// `None` without a geometry stage: the code exports the primitives that it is given.
    pub geometry: Option<GeometryAbi>,
    /// Whether position export 1 holds point size (x), layer (z, bits 10:0) and viewport (z, 19:16).
    pub writes_point_size: bool,
    pub writes_layer: bool,
    pub writes_viewport: bool,
    /// Whether its y holds the logarithms of a fragment's width (bits 3:2) and height (5:4), each
    /// 0 or 1.
    pub writes_shading_rate: bool,
    /// Clip, then cull distances fill the position exports that follow, four to each.
    pub clip_distances: u8,
    pub cull_distances: u8,
    /// What each channel of each parameter export holds. Linking may drop a varying, or export it
    /// twice. A channel without a name is unused, or private to this pipeline's fragment stage.
    pub parameters: Vec<[Option<Varying>; 4]>,
}

/// The limits within which the hardware forms a workgroup of a geometry shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GeometryAbi {
    /// The most input vertices.
    pub vertices: u32,
    /// The most primitive lanes. An input primitive takes one for each invocation. If this is 1,
    /// each invocation has a workgroup of its own.
    pub primitives: u32,
    /// A workgroup has at least this many lanes for each primitive lane.
    pub output_vertices_per_primitive: u32,
}

/// One scalar that passes from the last geometric stage to the fragment stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Varying {
    /// A 64-bit value takes two components. A 16-bit float travels as a 32-bit one, and a
    /// 16-bit integer in the low half.
    User {
        location: u8,
        component: u8,
    },
    ClipDistance(u8),
    CullDistance(u8),
    /// Where a vertex stage exports it, no two primitives share their first vertex.
    PrimitiveId,
    Layer,
    Viewport,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FragmentAbi {
    /// Indexed by the attribute number of `v_interp_*`.
    pub attributes: Vec<Attribute>,
    /// Indexed by export target. With dual-source blending, target 1 is the second source.
    pub color_exports: Vec<ExportFormat>,
    /// The depth export holds depth in x, stencil in y and the sample mask in z.
    pub writes_depth: bool,
    pub writes_stencil: bool,
    pub writes_sample_mask: bool,
    /// Whether the hardware heeds the valid mask of the last export.
    pub discards: bool,
    /// One invocation for each sample.
    pub per_sample: bool,
    /// The wave may wait for those that it overlaps, and sends `MSG_ORDERED_PS_DONE` once.
    pub ordered: bool,
    /// [`VgprInput::Coverage`] is 1 if the primitive covers the whole pixel, and else 0.
    pub inner_coverage: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribute {
    pub source: AttributeSource,
    /// All three vertices get the provoking vertex's bits.
    pub flat: bool,
    /// P0, P10 and P20 are the bits of vertices 0, 1 and 2, not differences.
    pub per_vertex: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttributeSource {
    /// A parameter export of this pipeline's NGG stage.
    Parameter(u8),
    /// The pipeline has no earlier stage: this is what one would have to export.
    Unlinked([Option<Varying>; 4]),
    /// The point sprite coordinate, in x and y.
    PointCoord,
}

/// `SPI_SHADER_COL_FORMAT`. The 16-bit formats are exported as two packed pairs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    #[default]
    Zero,
    R32,
    Gr32,
    /// Red in x, alpha in y.
    Ar32,
    Float16,
    Unorm16,
    Snorm16,
    Uint16,
    Sint16,
    Abgr32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SgprInput {
    /// Two registers: the 64-bit address of the table that [`ring`] describes.
    RingTable,
    /// This wave's byte offset from the scratch base; the code puts the sum in `FLAT_SCRATCH`.
    ScratchOffset,
    /// A pointer to the set's descriptors.
    DescriptorSet(u8),
    /// A pointer to one pointer for each set.
    DescriptorSetTable,
    /// Pointers to the bound descriptor heaps.
    ResourceHeap,
    SamplerHeap,
    /// A pointer to the push constants, which the dynamic buffers' descriptors follow.
    PushConstants,
    /// The push constant at this dword offset.
    PushConstant(u8),
    /// A pointer to descriptors with each binding's stride, to be read by index.
    VertexBuffers,
    BaseVertex,
    BaseInstance,
    DrawIndex,
    ViewIndex,
    WorkgroupId(u8),
    WorkgroupCount(u8),
    /// Compute: bits 5:0 are the waves in the workgroup, 24:20 this wave's number.
    /// NGG: bits 20:12 are the workgroup's vertices, 30:22 its primitives.
    GroupInfo,
    /// Bits 7:0 are this wave's lanes for the first merged stage (or vertices), 15:8 those for the
    /// second (or primitives), 27:24 its number, 31:28 the waves in the workgroup.
    WaveInfo,
    /// The hull workgroup's byte offset in the off-chip ring.
    OffChipOffset,
    /// The hull workgroup's byte offset in the tessellation factor ring.
    FactorOffset,
    /// What `m0` must hold for `v_interp_*`.
    PrimitiveMask,
    /// Bit 31 says whether this wave overlaps an earlier one. If so, bits 29:28 are its packer,
    /// 25:16 the newest such wave and 9:0 this one.
    Collision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VgprInput {
    LocalId(u8),
    /// Without the base vertex.
    VertexId,
    /// Without the base instance.
    InstanceId,
    /// Pass-through NGG: the primitive export's word, with vertex lanes at bits 0, 10 and 20.
    PackedPrimitive,
    /// The workgroup lanes of input vertices `2n` (bits 15:0) and `2n + 1` (31:16). An NGG stage
    /// that takes these does not run in pass-through mode.
    VertexPair(u8),
    /// In an NGG stage's primitive lanes.
    PrimitiveId,
    /// Geometry: bits 6:0.
    InvocationId,
    TessCoord(u8),
    /// The patch's number in the draw.
    PatchId,
    /// Evaluation: the patch's number in its hull workgroup.
    RelativePatch,
    /// Hull: bits 7:0 are the patch's number in the workgroup, 12:8 the control point.
    PatchAndControlPoint,
    /// Hull: the vertex lane's number in the workgroup.
    RelativeVertex,
    /// `i` (0) or `j` (1): an attribute is `p0 + i * (p1 - p0) + j * (p2 - p0)`.
    Barycentric(Interpolation, u8),
    /// Window x, y and z, and clip-space w, of which `FragCoord.w` is the reciprocal.
    FragCoord(u8),
    /// A float: positive if front-facing, else negative.
    FrontFace,
    /// Bits 3:2 and 5:4 are the logarithms of the fragment's width and height, each 0 or 1. Bits
    /// 11:8 are the sample's number, 28:16 the layer.
    Ancillary,
    /// The covered samples of the whole pixel.
    Coverage,
}

/// In the order in which the hardware packs the fragment stage's input registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interpolation {
    PerspectiveSample,
    PerspectiveCenter,
    PerspectiveCentroid,
    LinearSample,
    LinearCenter,
    LinearCentroid,
}

/// Element `i` of a binding lies at `offset + i * stride`. An image has its descriptor at 0 and,
/// unless it is a storage image, its FMASK's at 32; a combined sampler is at 80. An inline uniform
/// block's data lies there itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DescriptorPlacement {
    pub set: u32,
    pub binding: u32,
    /// Behind [`SgprInput::PushConstants`] rather than the set's pointer.
    pub dynamic: bool,
    pub offset: u32,
    pub stride: u32,
}
