//! Turns a pipeline into Vulkan's objects.
//!
//! Every call here is given the device's own handles, and structures that outlive it. The modules
//! and the state are the user's: if they crash the driver, the harness starts another worker.

use std::ffi::CString;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ash::vk;

use super::Unsupported;
use super::device::{Device, failed};
use crate::pipeline::{
    ColorAttachment, DescriptorKind, Format, GraphicsState, Layout, Pipeline, Stage, StageKind,
    vulkan,
};

/// A pipeline and what it was made from, until this is dropped.
pub struct Created<'a> {
    pub pipeline: vk::Pipeline,
    /// Of the one call that compiles.
    pub duration: Duration,
    device: &'a Device,
    modules: Vec<vk::ShaderModule>,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    render_pass: vk::RenderPass,
}

impl Drop for Created<'_> {
    fn drop(&mut self) {
        let device = &self.device.raw;
        // SAFETY: each handle is null, or was made for this value alone.
        unsafe {
            device.destroy_pipeline(self.pipeline, None);
            device.destroy_render_pass(self.render_pass, None);
            device.destroy_pipeline_layout(self.layout, None);
            self.set_layouts.iter().for_each(|&x| device.destroy_descriptor_set_layout(x, None));
            self.modules.iter().for_each(|&module| device.destroy_shader_module(module, None));
        }
    }
}

fn raw<K: PartialEq + Copy, V: Copy>(table: &[(K, V)], key: K) -> V {
    table.iter().find(|row| row.0 == key).expect("the table has every variant").1
}

pub fn stage_flag(kind: StageKind) -> vk::ShaderStageFlags {
    raw(&vulkan::STAGES, kind)
}

fn format(format: Format) -> vk::Format {
    vk::Format::from_raw(format.0 as i32)
}

/// What a stage's create-info points to.
struct StageData {
    name: CString,
    constants: Vec<vk::SpecializationMapEntry>,
    values: Vec<u8>,
}

impl StageData {
    fn new(stage: &Stage) -> Result<Self> {
        let (mut constants, mut values) = (Vec::new(), Vec::new());
        for constant in &stage.specialization {
            let (offset, size) = (values.len() as u32, usize::from(constant.bytes.min(8)));
            constants.push(vk::SpecializationMapEntry { constant_id: constant.id, offset, size });
            values.extend(constant.value.to_le_bytes());
        }
        Ok(Self { name: CString::new(stage.entry_point.as_str())?, constants, values })
    }
}

pub fn pipeline<'a>(
    device: &'a Device,
    pipeline: &Pipeline,
    with_text: bool,
) -> Result<Created<'a>> {
    let mut created = Created {
        pipeline: vk::Pipeline::null(),
        duration: Duration::ZERO,
        device,
        modules: Vec::new(),
        set_layouts: Vec::new(),
        layout: vk::PipelineLayout::null(),
        render_pass: vk::RenderPass::null(),
    };
    created.make_layout(&pipeline.layout)?;

    let data = pipeline.stages.iter().map(StageData::new).collect::<Result<Vec<_>>>()?;
    let mut chained: Vec<_> = (data.iter().zip(&pipeline.stages))
        .map(|(data, stage)| {
            let constants =
                vk::SpecializationInfo::default().map_entries(&data.constants).data(&data.values);
            let size = stage.required_subgroup_size.map(|size| {
                vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
                    .required_subgroup_size(size)
            });
            (constants, size)
        })
        .collect();
    let mut stages = Vec::new();
    for ((stage, data), (constants, size)) in pipeline.stages.iter().zip(&data).zip(&mut chained) {
        let info = vk::ShaderModuleCreateInfo::default().code(&stage.spirv);
        let module = unsafe { device.raw.create_shader_module(&info, None) }
            .map_err(failed("vkCreateShaderModule"))?;
        created.modules.push(module);
        let info = vk::PipelineShaderStageCreateInfo::default()
            .stage(stage_flag(stage.kind))
            .module(module)
            .name(&data.name)
            .specialization_info(constants);
        stages.push(match size {
            Some(size) => info.push_next(size),
            None => info,
        });
    }

    let mut flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
    if with_text {
        flags |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
    }
    let first = pipeline.stages.first().context("the pipeline has no stage")?;
    match (&pipeline.graphics, first.kind) {
        (Some(state), _) => created.graphics(state, &pipeline.layout, &stages, flags)?,
        (None, StageKind::Compute) => created.compute(stages[0], flags)?,
        (None, StageKind::RayGeneration) => created.ray_tracing(&stages, flags)?,
        (None, kind) => bail!(Unsupported(format!("a {} stage on its own", kind.name()))),
    }
    Ok(created)
}

type Creation = Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>;

impl Created<'_> {
    fn time(&mut self, create: impl FnOnce(&Device) -> Creation) -> Result<()> {
        let start = Instant::now();
        let result = create(self.device);
        self.duration = start.elapsed();
        self.pipeline = result.map_err(|(_, error)| failed("creating the pipeline")(error))?[0];
        Ok(())
    }

    fn make_layout(&mut self, layout: &Layout) -> Result<()> {
        let device = &self.device.raw;
        for set in &layout.sets {
            let describe = |binding: &crate::pipeline::Binding| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(binding.binding)
                    .descriptor_type(raw(&vulkan::DESCRIPTORS, binding.kind))
                    .descriptor_count(binding.count)
                    .stage_flags(match binding.kind {
                        DescriptorKind::InputAttachment => vk::ShaderStageFlags::FRAGMENT,
                        DescriptorKind::UniformBufferDynamic
                        | DescriptorKind::StorageBufferDynamic => layout
                            .dynamic_buffer_stages
                            .map_or(vk::ShaderStageFlags::ALL, vk::ShaderStageFlags::from_raw),
                        _ => vk::ShaderStageFlags::ALL,
                    })
            };
            let bindings: Vec<_> = set.iter().map(describe).collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let made = unsafe { device.create_descriptor_set_layout(&info, None) };
            self.set_layouts.push(made.map_err(failed("vkCreateDescriptorSetLayout"))?);
        }
        let size = layout.push_constant_bytes;
        let range =
            vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size };
        let range = (size > 0).then_some(range);
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&self.set_layouts)
            .push_constant_ranges(range.as_slice());
        self.layout = unsafe { device.create_pipeline_layout(&info, None) }
            .map_err(failed("vkCreatePipelineLayout"))?;
        Ok(())
    }

    fn compute(
        &mut self,
        stage: vk::PipelineShaderStageCreateInfo,
        flags: vk::PipelineCreateFlags,
    ) -> Result<()> {
        let info =
            vk::ComputePipelineCreateInfo::default().flags(flags).stage(stage).layout(self.layout);
        self.time(|device| unsafe {
            device.raw.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
        })
    }

    /// Each stage is a group of its own.
    fn ray_tracing(
        &mut self,
        stages: &[vk::PipelineShaderStageCreateInfo],
        flags: vk::PipelineCreateFlags,
    ) -> Result<()> {
        use vk::{RayTracingShaderGroupTypeKHR as Type, ShaderStageFlags as Kind};
        let group = |(index, stage): (u32, &vk::PipelineShaderStageCreateInfo)| {
            let empty = vk::RayTracingShaderGroupCreateInfoKHR::default()
                .general_shader(vk::SHADER_UNUSED_KHR)
                .closest_hit_shader(vk::SHADER_UNUSED_KHR)
                .any_hit_shader(vk::SHADER_UNUSED_KHR)
                .intersection_shader(vk::SHADER_UNUSED_KHR);
            match stage.stage {
                Kind::CLOSEST_HIT_KHR => {
                    empty.ty(Type::TRIANGLES_HIT_GROUP).closest_hit_shader(index)
                }
                Kind::ANY_HIT_KHR => empty.ty(Type::TRIANGLES_HIT_GROUP).any_hit_shader(index),
                Kind::INTERSECTION_KHR => {
                    empty.ty(Type::PROCEDURAL_HIT_GROUP).intersection_shader(index)
                }
                _ => empty.ty(Type::GENERAL).general_shader(index),
            }
        };
        let groups: Vec<_> = (0..).zip(stages).map(group).collect();
        let info = vk::RayTracingPipelineCreateInfoKHR::default()
            .flags(flags)
            .stages(stages)
            .groups(&groups)
            .max_pipeline_ray_recursion_depth(1)
            .layout(self.layout);
        self.time(|device| unsafe {
            let (now, cache) = (vk::DeferredOperationKHR::null(), vk::PipelineCache::null());
            device.ray_tracing.create_ray_tracing_pipelines(now, cache, &[info], None)
        })
    }

    fn make_render_pass(&mut self, state: &GraphicsState, layout: &Layout) -> Result<()> {
        let mut attachments = Vec::new();
        let mut attach = |given: vk::Format| {
            let layout = vk::ImageLayout::GENERAL;
            if given == vk::Format::UNDEFINED {
                return vk::AttachmentReference { attachment: vk::ATTACHMENT_UNUSED, layout };
            }
            let description =
                vk::AttachmentDescription::default().format(given).samples(samples(state));
            attachments.push(description.initial_layout(layout).final_layout(layout));
            vk::AttachmentReference { attachment: attachments.len() as u32 - 1, layout }
        };
        let colors: Vec<_> =
            state.color_attachments.iter().map(|x| attach(format(x.format))).collect();
        let depth_stencil = attach(format(state.depth_stencil_format));
        let inputs: Vec<_> = (layout.sets.iter().flatten())
            .filter(|binding| binding.kind == DescriptorKind::InputAttachment)
            .flat_map(|binding| 0..binding.count.min(8))
            .map(|_| attach(vk::Format::R8G8B8A8_UNORM))
            .collect();
        let subpasses = [vk::SubpassDescription::default()
            .input_attachments(&inputs)
            .color_attachments(&colors)
            .depth_stencil_attachment(&depth_stencil)];
        let view_masks = [state.view_mask];
        let mut multiview = vk::RenderPassMultiviewCreateInfo::default().view_masks(&view_masks);
        let info = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
            .push_next(&mut multiview);
        self.render_pass = unsafe { self.device.raw.create_render_pass(&info, None) }
            .map_err(failed("vkCreateRenderPass"))?;
        Ok(())
    }

    fn graphics(
        &mut self,
        state: &GraphicsState,
        layout: &Layout,
        stages: &[vk::PipelineShaderStageCreateInfo],
        flags: vk::PipelineCreateFlags,
    ) -> Result<()> {
        self.make_render_pass(state, layout)?;
        let (mut bindings, mut divisors) = (Vec::new(), Vec::new());
        for given in &state.vertex_bindings {
            let (binding, stride) = (given.binding, given.stride);
            let input_rate = match given.instance_divisor {
                Some(_) => vk::VertexInputRate::INSTANCE,
                None => vk::VertexInputRate::VERTEX,
            };
            bindings.push(vk::VertexInputBindingDescription { binding, stride, input_rate });
            if let Some(divisor) = given.instance_divisor.filter(|&divisor| divisor != 1) {
                divisors.push(vk::VertexInputBindingDivisorDescriptionKHR { binding, divisor });
            }
        }
        let attributes: Vec<_> = (state.vertex_attributes.iter())
            .map(|given| vk::VertexInputAttributeDescription {
                location: given.location,
                binding: given.binding,
                format: format(given.format),
                offset: given.offset,
            })
            .collect();
        let mut divisor_state = vk::PipelineVertexInputDivisorStateCreateInfoKHR::default()
            .vertex_binding_divisors(&divisors);
        let mut vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        if !divisors.is_empty() {
            vertex_input = vertex_input.push_next(&mut divisor_state);
        }

        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(raw(&vulkan::TOPOLOGIES, state.topology));
        let tessellation = vk::PipelineTessellationStateCreateInfo::default()
            .patch_control_points(state.patch_control_points);
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default()
            .rasterizer_discard_enable(state.rasterizer_discard)
            .line_width(1.0);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(samples(state))
            .sample_shading_enable(state.sample_shading)
            .min_sample_shading(1.0)
            .alpha_to_coverage_enable(state.alpha_to_coverage);
        let depth_stencil = vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::LESS);
        let blends: Vec<_> = state.color_attachments.iter().map(blend).collect();
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .flags(flags)
            .stages(stages)
            .vertex_input_state(&vertex_input)
            .input_assembly_state(&assembly)
            .tessellation_state(&tessellation)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth_stencil)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(self.layout)
            .render_pass(self.render_pass);
        self.time(|device| unsafe {
            device.raw.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
        })
    }
}

fn samples(state: &GraphicsState) -> vk::SampleCountFlags {
    vk::SampleCountFlags::from_raw(state.samples.max(1))
}

/// A blend equation that reads what the application's read.
fn blend(attachment: &ColorAttachment) -> vk::PipelineColorBlendAttachmentState {
    use vk::BlendFactor as Factor;
    let either = |condition, factor| if condition { factor } else { Factor::ONE };
    vk::PipelineColorBlendAttachmentState::default()
        .blend_enable(attachment.blend)
        .src_color_blend_factor(either(attachment.blend_reads_source_alpha, Factor::SRC_ALPHA))
        .dst_color_blend_factor(either(attachment.dual_source, Factor::SRC1_COLOR))
        .src_alpha_blend_factor(Factor::ONE)
        .dst_alpha_blend_factor(either(attachment.dual_source, Factor::SRC1_ALPHA))
        .color_write_mask(vk::ColorComponentFlags::from_raw(attachment.write_mask.into()))
}
