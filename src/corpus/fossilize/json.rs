//! The parts of Fossilize's JSON that affect code. It mirrors Vulkan's create-info structures.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Another entry's hash; 0 is a null handle.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "&str")]
pub struct Handle(pub u64);

impl TryFrom<&str> for Handle {
    type Error = std::num::ParseIntError;

    fn try_from(digits: &str) -> Result<Self, Self::Error> {
        u64::from_str_radix(digits, 16).map(Self)
    }
}

/// An entry holds its one object under the name of its kind, then under its hash.
#[derive(Deserialize)]
pub struct Document<T> {
    #[serde(
        rename = "setLayouts",
        alias = "pipelineLayouts",
        alias = "shaderModules",
        alias = "renderPasses",
        alias = "renderPasses2",
        alias = "graphicsPipelines",
        alias = "computePipelines",
        alias = "raytracingPipelines"
    )]
    pub objects: BTreeMap<Handle, T>,
}

macro_rules! structures {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_attribute:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $($(#[$field_attribute])* pub $field: $type,)*
        }
    )*};
}

structures! {
    Application {
        physical_device_features: Features,
    }
    Features {
        robust_buffer_access: u32,
    }
    SetLayout {
        bindings: Vec<SetLayoutBinding>,
    }
    SetLayoutBinding {
        binding: u32,
        descriptor_type: i32,
        descriptor_count: u32,
        stage_flags: u32,
    }
    PipelineLayout {
        set_layouts: Vec<Handle>,
        push_constant_ranges: Vec<Range>,
    }
    Range {
        offset: u32,
        size: u32,
    }
    Module {
        code_size: usize,
        varint_offset: usize,
        varint_size: usize,
        code: Option<String>,
    }
    RenderPass {
        attachments: Vec<Attachment>,
        subpasses: Vec<Subpass>,
        p_next: Vec<Extension>,
    }
    Attachment {
        format: u32,
    }
    Subpass {
        color_attachments: Vec<AttachmentReference>,
        depth_stencil_attachment: Option<AttachmentReference>,
        view_mask: u32,
    }
    AttachmentReference {
        attachment: u32,
    }
    /// A graphics, compute or ray tracing pipeline.
    Pipeline {
        flags: u64,
        layout: Handle,
        render_pass: Handle,
        subpass: usize,
        stage: Option<Stage>,
        stages: Vec<Stage>,
        dynamic_state: DynamicState,
        vertex_input_state: Option<VertexInput>,
        input_assembly_state: Option<InputAssembly>,
        tessellation_state: Option<Tessellation>,
        rasterization_state: Option<Rasterization>,
        multisample_state: Option<Multisample>,
        color_blend_state: Option<ColorBlend>,
        library_info: Extension,
        p_next: Vec<Extension>,
    }
    Stage {
        stage: u32,
        module: Handle,
        name: String,
        specialization_info: SpecializationInfo,
        p_next: Vec<Extension>,
    }
    SpecializationInfo {
        data: String,
        map_entries: Vec<MapEntry>,
    }
    MapEntry {
        #[serde(rename = "constantID")]
        id: u32,
        offset: usize,
        size: usize,
    }
    DynamicState {
        dynamic_state: Vec<i32>,
    }
    VertexInput {
        bindings: Vec<VertexBinding>,
        attributes: Vec<VertexAttribute>,
        p_next: Vec<Extension>,
    }
    VertexBinding {
        binding: u32,
        stride: u32,
        input_rate: u32,
    }
    VertexAttribute {
        location: u32,
        binding: u32,
        format: u32,
        offset: u32,
    }
    Divisor {
        binding: u32,
        divisor: u32,
    }
    InputAssembly {
        topology: i32,
    }
    Tessellation {
        patch_control_points: u32,
    }
    Rasterization {
        rasterizer_discard_enable: u32,
    }
    Multisample {
        rasterization_samples: u32,
        sample_shading_enable: u32,
        min_sample_shading: f32,
        alpha_to_coverage_enable: u32,
    }
    ColorBlend {
        attachments: Vec<BlendAttachment>,
    }
    BlendAttachment {
        blend_enable: u32,
        color_write_mask: u32,
        color_blend_op: i32,
        src_color_blend_factor: i32,
        dst_color_blend_factor: i32,
        src_alpha_blend_factor: i32,
        dst_alpha_blend_factor: i32,
    }
    /// The members of every structure in a `pNext` chain that matters here.
    Extension {
        s_type: i32,
        flags: u64,
        libraries: Vec<Handle>,
        view_mask: u32,
        view_masks: Vec<u32>,
        color_attachment_formats: Vec<u32>,
        depth_attachment_format: u32,
        stencil_attachment_format: u32,
        vertex_binding_divisors: Vec<Divisor>,
        required_subgroup_size: u32,
        storage_buffers: i32,
        uniform_buffers: i32,
    }
}

pub fn find(chain: &[Extension], kind: ash::vk::StructureType) -> Option<&Extension> {
    chain.iter().find(|extension| extension.s_type == kind.as_raw())
}
