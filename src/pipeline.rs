//! What a compiler is given: stages with their SPIR-V, a layout, and the state that affects code.
//!
//! A pipeline is always complete. Where a file does not give the layout or the state, the corpus
//! reader derives them from the modules, so that every compiler and the verifier see the same.

#[cfg(feature = "harness")]
pub mod reflect;
#[cfg(feature = "harness")]
pub mod stand_in;
#[cfg(feature = "harness")]
pub mod vulkan;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pipeline {
    /// In the order of [`StageKind`].
    pub stages: Vec<Stage>,
    pub layout: Layout,
    /// `None` for a compute pipeline.
    pub graphics: Option<GraphicsState>,
    pub robust_buffer_access: bool,
}

impl Pipeline {
    pub fn stage(&self, kind: StageKind) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.kind == kind)
    }

    /// Enough bytes to serialize most pipelines in one piece.
    #[cfg(feature = "harness")]
    pub fn size_hint(&self) -> usize {
        4096 + self.stages.iter().map(|stage| size_of_val(&*stage.spirv)).sum::<usize>()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub kind: StageKind,
    /// The module's words, in host order.
    #[serde(with = "words_as_bytes")]
    pub spirv: Vec<u32>,
    pub entry_point: String,
    #[serde(default)]
    pub specialization: Vec<Specialization>,
    #[serde(default)]
    pub required_subgroup_size: Option<u32>,
}

#[cfg(feature = "harness")]
impl Stage {
    pub fn new(kind: StageKind, spirv: Vec<u32>, entry_point: &str) -> Self {
        let entry_point = entry_point.to_owned();
        Self { kind, spirv, entry_point, specialization: Vec::new(), required_subgroup_size: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StageKind {
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Task,
    Mesh,
    Fragment,
    Compute,
    RayGeneration,
    AnyHit,
    ClosestHit,
    Miss,
    Intersection,
    Callable,
}

impl StageKind {
    /// The name that RADV gives the stage's executable.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vertex => "vertex",
            Self::TessellationControl => "tessellation control",
            Self::TessellationEvaluation => "tessellation evaluation",
            Self::Geometry => "geometry",
            Self::Task => "task",
            Self::Mesh => "mesh",
            Self::Fragment => "fragment",
            Self::Compute => "compute",
            Self::RayGeneration => "ray generation",
            Self::AnyHit => "any hit",
            Self::ClosestHit => "closest hit",
            Self::Miss => "miss",
            Self::Intersection => "intersection",
            Self::Callable => "callable",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Specialization {
    pub id: u32,
    /// The constant's bits, zero-extended.
    pub value: u64,
    pub bytes: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    /// Indexed by set number; each is sorted by binding number.
    pub sets: Vec<Vec<Binding>>,
    pub push_constant_bytes: u32,
    /// The `VkShaderStageFlags` that can see a dynamic buffer, if the application named them.
    pub dynamic_buffer_stages: Option<u32>,
}

impl Layout {
    pub fn binding(&self, set: u32, binding: u32) -> Option<&Binding> {
        self.sets.get(set as usize)?.iter().find(|candidate| candidate.binding == binding)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub binding: u32,
    pub kind: DescriptorKind,
    /// Array elements, or bytes for an inline uniform block.
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DescriptorKind {
    Sampler,
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    UniformBufferDynamic,
    StorageBufferDynamic,
    InputAttachment,
    InlineUniformBlock,
    AccelerationStructure,
}

/// A `VkFormat`; 0 is `VK_FORMAT_UNDEFINED`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Format(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GraphicsState {
    pub vertex_bindings: Vec<VertexBinding>,
    pub vertex_attributes: Vec<VertexAttribute>,
    pub topology: Topology,
    pub patch_control_points: u32,
    /// Indexed by output location. An unused attachment has an undefined format.
    pub color_attachments: Vec<ColorAttachment>,
    pub depth_stencil_format: Format,
    /// Samples per pixel; 0 means 1.
    pub samples: u32,
    /// Whether the state asks for more than one fragment invocation per pixel.
    pub sample_shading: bool,
    pub alpha_to_coverage: bool,
    pub rasterizer_discard: bool,
    pub view_mask: u32,
    /// The fragment stage is unknown rather than absent, so every output has to be kept.
    pub keeps_outputs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VertexBinding {
    pub binding: u32,
    pub stride: u32,
    /// `None` advances per vertex; `Some(n)` every `n` instances, and never if `n` is 0.
    pub instance_divisor: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VertexAttribute {
    pub location: u32,
    pub binding: u32,
    pub format: Format,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topology {
    Points,
    Lines,
    #[default]
    Triangles,
    LinesWithAdjacency,
    TrianglesWithAdjacency,
    Patches,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColorAttachment {
    pub format: Format,
    /// Bit 0 is red, bit 3 alpha.
    pub write_mask: u8,
    pub blend: bool,
    /// A blend factor reads the source's alpha, whether or not alpha is written.
    pub blend_reads_source_alpha: bool,
    /// A blend factor reads the second source colour.
    pub dual_source: bool,
}

/// Words travel as one little-endian byte string, not as an array of numbers.
mod words_as_bytes {
    use std::borrow::Cow;

    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    pub fn serialize<S: Serializer>(words: &[u32], serializer: S) -> Result<S::Ok, S::Error> {
        let bytes: Vec<[u8; 4]> = words.iter().map(|word| word.to_le_bytes()).collect();
        serializer.serialize_bytes(bytes.as_flattened())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u32>, D::Error> {
        let bytes: Cow<[u8]> = serde_bytes::deserialize(deserializer)?;
        match bytes.as_chunks() {
            (words, []) => Ok(words.iter().map(|word| u32::from_le_bytes(*word)).collect()),
            _ => Err(D::Error::custom("a SPIR-V module's size is not a multiple of 4")),
        }
    }
}
