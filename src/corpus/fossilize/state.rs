//! A graphics pipeline's state, gathered from itself and its libraries.
//!
//! State that is dynamic, or that a library leaves to another, is derived from the modules.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use ash::vk::{self, BlendFactor, DynamicState, StructureType};
use vk::GraphicsPipelineLibraryFlagsEXT as Subset;

use super::archive::Tag;
use super::{Reader, json};
use crate::corpus::complete;
use crate::pipeline::*;

pub fn is_library(info: &json::Pipeline) -> bool {
    let wide = json::find(&info.p_next, StructureType::PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR);
    wide.map_or(info.flags, |wide| wide.flags) & vk::PipelineCreateFlags2KHR::LIBRARY.as_raw() != 0
}

/// Whether `info` itself gives a subset of the state.
fn gives(info: &json::Pipeline, subset: Subset) -> bool {
    match json::find(&info.p_next, StructureType::GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT) {
        Some(library) => library.flags & u64::from(subset.as_raw()) != 0,
        None => !is_library(info) && info.p_next.iter().all(|next| next.libraries.is_empty()),
    }
}

fn is_dynamic(info: &json::Pipeline, state: DynamicState) -> bool {
    info.dynamic_state.dynamic_state.contains(&state.as_raw())
}

pub fn graphics(
    reader: &mut Reader,
    parts: &[Rc<json::Pipeline>],
    stages: &[Stage],
) -> Result<GraphicsState> {
    let part = |subset| parts.iter().find(|part| gives(part, subset));
    let mut state = GraphicsState { samples: 1, ..Default::default() };

    let input = part(Subset::VERTEX_INPUT_INTERFACE);
    let fixed_input = input.filter(|info| !is_dynamic(info, DynamicState::VERTEX_INPUT_EXT));
    match fixed_input.and_then(|info| info.vertex_input_state.as_ref()) {
        Some(given) => vertex_input(&mut state, given),
        None => complete::vertex_input(&mut state, &complete::reflect(stages)?, &[])?,
    }
    match input.and_then(|info| info.input_assembly_state.as_ref()) {
        Some(given) => {
            let found = vulkan::TOPOLOGIES.iter().find(|(_, raw)| raw.as_raw() == given.topology);
            state.topology = found.context("its topology is unknown")?.0;
        }
        None => complete::topology(&mut state, &complete::reflect(stages)?),
    }

    let geometry = part(Subset::PRE_RASTERIZATION_SHADERS);
    if let Some(info) = geometry {
        state.rasterizer_discard = !is_dynamic(info, DynamicState::RASTERIZER_DISCARD_ENABLE)
            && info.rasterization_state.as_ref().is_some_and(|x| x.rasterizer_discard_enable != 0);
        if stages.iter().any(|stage| stage.kind == StageKind::TessellationControl) {
            let points = (info.tessellation_state.as_ref())
                .filter(|_| !is_dynamic(info, DynamicState::PATCH_CONTROL_POINTS_EXT));
            match points {
                Some(given) => state.patch_control_points = given.patch_control_points,
                None => complete::topology(&mut state, &complete::reflect(stages)?),
            }
        }
    }

    let fragment = part(Subset::FRAGMENT_SHADER);
    let output = part(Subset::FRAGMENT_OUTPUT_INTERFACE);
    state.keeps_outputs = fragment.is_none() && !state.rasterizer_discard;
    if let Some(info) = geometry.or(fragment) {
        state.view_mask = targets(reader, info)?.view_mask;
    }
    match output {
        Some(info) => attachments(&mut state, info, targets(reader, info)?)?,
        None => complete::fragment_output(&mut state, &complete::reflect(stages)?, &[])?,
    }
    let multisample = [output, fragment].into_iter().flatten();
    if let Some(given) = multisample.filter_map(|info| info.multisample_state.as_ref()).next() {
        state.samples = given.rasterization_samples.max(1);
        state.sample_shading = given.sample_shading_enable != 0
            && given.min_sample_shading * state.samples as f32 > 1.0;
        state.alpha_to_coverage = given.alpha_to_coverage_enable != 0;
    }
    Ok(state)
}

fn vertex_input(state: &mut GraphicsState, given: &json::VertexInput) {
    let divisors = || given.p_next.iter().flat_map(|next| &next.vertex_binding_divisors);
    for &json::VertexBinding { binding, stride, input_rate } in &given.bindings {
        let divisor = divisors().find(|x| x.binding == binding).map_or(1, |x| x.divisor);
        let instance_divisor = (input_rate != 0).then_some(divisor);
        state.vertex_bindings.push(VertexBinding { binding, stride, instance_divisor });
    }
    for &json::VertexAttribute { location, binding, format, offset } in &given.attributes {
        let format = Format(format);
        state.vertex_attributes.push(VertexAttribute { location, binding, format, offset });
    }
}

/// What a subpass, or dynamic rendering, draws to.
#[derive(Default)]
struct Targets {
    colors: Vec<u32>,
    depth_stencil: u32,
    view_mask: u32,
}

fn targets(reader: &mut Reader, info: &json::Pipeline) -> Result<Targets> {
    if info.render_pass.0 == 0 {
        let rendering = json::find(&info.p_next, StructureType::PIPELINE_RENDERING_CREATE_INFO);
        return Ok(rendering.map_or_else(Targets::default, |given| Targets {
            colors: given.color_attachment_formats.clone(),
            depth_stencil: given.depth_attachment_format.max(given.stencil_attachment_format),
            view_mask: given.view_mask,
        }));
    }
    let pass: Rc<json::RenderPass> = reader.object(Tag::RenderPass, info.render_pass.0)?;
    let subpass = (pass.subpasses.get(info.subpass))
        .with_context(|| format!("its render pass has no subpass {}", info.subpass))?;
    let format = |reference: &json::AttachmentReference| {
        pass.attachments.get(reference.attachment as usize).map_or(0, |used| used.format)
    };
    let multiview = pass.p_next.iter().find_map(|next| next.view_masks.get(info.subpass));
    Ok(Targets {
        colors: subpass.color_attachments.iter().map(format).collect(),
        depth_stencil: subpass.depth_stencil_attachment.as_ref().map_or(0, format),
        view_mask: multiview.copied().unwrap_or(subpass.view_mask),
    })
}

fn attachments(state: &mut GraphicsState, info: &json::Pipeline, targets: Targets) -> Result<()> {
    let count = targets.colors.len();
    ensure!(count <= complete::MAX_COLOR_ATTACHMENTS as usize, "it has {count} colour attachments");
    state.depth_stencil_format = Format(targets.depth_stencil);
    let blends = info.color_blend_state.as_ref().map_or(&[][..], |blend| &blend.attachments);
    for (index, format) in targets.colors.into_iter().enumerate() {
        let mut attachment = blends.get(index).map(blend).unwrap_or_default();
        attachment.format = Format(format);
        if is_dynamic(info, DynamicState::COLOR_WRITE_MASK_EXT) {
            attachment.write_mask = 0xf;
        }
        state.color_attachments.push(attachment);
    }
    Ok(())
}

fn blend(given: &json::BlendAttachment) -> ColorAttachment {
    let blend = given.blend_enable != 0;
    let colors = [given.src_color_blend_factor, given.dst_color_blend_factor];
    let alphas = [given.src_alpha_blend_factor, given.dst_alpha_blend_factor];
    let operation = vk::BlendOp::from_raw(given.color_blend_op);
    let uses_factors = blend && !matches!(operation, vk::BlendOp::MIN | vk::BlendOp::MAX);
    let source_alpha =
        [BlendFactor::SRC_ALPHA, BlendFactor::ONE_MINUS_SRC_ALPHA, BlendFactor::SRC_ALPHA_SATURATE];
    let second_source =
        BlendFactor::SRC1_COLOR.as_raw()..=BlendFactor::ONE_MINUS_SRC1_ALPHA.as_raw();
    ColorAttachment {
        format: Format::default(),
        write_mask: (given.color_write_mask & 0xf) as u8,
        blend,
        blend_reads_source_alpha: uses_factors
            && colors.iter().any(|&factor| source_alpha.contains(&BlendFactor::from_raw(factor))),
        dual_source: blend && colors.iter().chain(&alphas).any(|x| second_source.contains(x)),
    }
}
