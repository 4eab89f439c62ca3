//! Vulkan's names for the enumerations of [`super`], for archives and drivers alike.

use ash::vk::{DescriptorType, PrimitiveTopology, ShaderStageFlags};

use super::{DescriptorKind, StageKind, Topology};

pub const STAGES: [(StageKind, ShaderStageFlags); 14] = [
    (StageKind::Vertex, ShaderStageFlags::VERTEX),
    (StageKind::TessellationControl, ShaderStageFlags::TESSELLATION_CONTROL),
    (StageKind::TessellationEvaluation, ShaderStageFlags::TESSELLATION_EVALUATION),
    (StageKind::Geometry, ShaderStageFlags::GEOMETRY),
    (StageKind::Task, ShaderStageFlags::TASK_EXT),
    (StageKind::Mesh, ShaderStageFlags::MESH_EXT),
    (StageKind::Fragment, ShaderStageFlags::FRAGMENT),
    (StageKind::Compute, ShaderStageFlags::COMPUTE),
    (StageKind::RayGeneration, ShaderStageFlags::RAYGEN_KHR),
    (StageKind::AnyHit, ShaderStageFlags::ANY_HIT_KHR),
    (StageKind::ClosestHit, ShaderStageFlags::CLOSEST_HIT_KHR),
    (StageKind::Miss, ShaderStageFlags::MISS_KHR),
    (StageKind::Intersection, ShaderStageFlags::INTERSECTION_KHR),
    (StageKind::Callable, ShaderStageFlags::CALLABLE_KHR),
];

pub const DESCRIPTORS: [(DescriptorKind, DescriptorType); 13] = [
    (DescriptorKind::Sampler, DescriptorType::SAMPLER),
    (DescriptorKind::CombinedImageSampler, DescriptorType::COMBINED_IMAGE_SAMPLER),
    (DescriptorKind::SampledImage, DescriptorType::SAMPLED_IMAGE),
    (DescriptorKind::StorageImage, DescriptorType::STORAGE_IMAGE),
    (DescriptorKind::UniformTexelBuffer, DescriptorType::UNIFORM_TEXEL_BUFFER),
    (DescriptorKind::StorageTexelBuffer, DescriptorType::STORAGE_TEXEL_BUFFER),
    (DescriptorKind::UniformBuffer, DescriptorType::UNIFORM_BUFFER),
    (DescriptorKind::StorageBuffer, DescriptorType::STORAGE_BUFFER),
    (DescriptorKind::UniformBufferDynamic, DescriptorType::UNIFORM_BUFFER_DYNAMIC),
    (DescriptorKind::StorageBufferDynamic, DescriptorType::STORAGE_BUFFER_DYNAMIC),
    (DescriptorKind::InputAttachment, DescriptorType::INPUT_ATTACHMENT),
    (DescriptorKind::InlineUniformBlock, DescriptorType::INLINE_UNIFORM_BLOCK),
    (DescriptorKind::AccelerationStructure, DescriptorType::ACCELERATION_STRUCTURE_KHR),
];

/// Lists come first. Strips and fans compile as lists do.
pub const TOPOLOGIES: [(Topology, PrimitiveTopology); 11] = [
    (Topology::Points, PrimitiveTopology::POINT_LIST),
    (Topology::Lines, PrimitiveTopology::LINE_LIST),
    (Topology::Triangles, PrimitiveTopology::TRIANGLE_LIST),
    (Topology::LinesWithAdjacency, PrimitiveTopology::LINE_LIST_WITH_ADJACENCY),
    (Topology::TrianglesWithAdjacency, PrimitiveTopology::TRIANGLE_LIST_WITH_ADJACENCY),
    (Topology::Patches, PrimitiveTopology::PATCH_LIST),
    (Topology::Lines, PrimitiveTopology::LINE_STRIP),
    (Topology::Triangles, PrimitiveTopology::TRIANGLE_STRIP),
    (Topology::Triangles, PrimitiveTopology::TRIANGLE_FAN),
    (Topology::LinesWithAdjacency, PrimitiveTopology::LINE_STRIP_WITH_ADJACENCY),
    (Topology::TrianglesWithAdjacency, PrimitiveTopology::TRIANGLE_STRIP_WITH_ADJACENCY),
];
