//! Follows a pipeline's references: to its libraries, its modules and its layout.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, StructureType};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::archive::Tag;
use super::{Reader, json, state};
use crate::corpus::complete;
use crate::pipeline::*;

const MAX_LIBRARIES: usize = 1024;

pub fn pipeline(reader: &mut Reader, tag: Tag, hash: u64) -> Result<Option<Pipeline>> {
    let parts = with_libraries(reader, tag, hash)?;
    let mut stages = Vec::new();
    for info in parts.iter().flat_map(|part| part.stage.iter().chain(&part.stages)) {
        stages.push(stage(reader, info)?);
    }
    if stages.is_empty() {
        ensure!(state::is_library(&parts[0]), "it has no stage");
        return Ok(None);
    }
    stages.sort_by_key(|stage| stage.kind);
    let layout = layout(reader, &parts, &stages)?;
    let graphics = match tag {
        Tag::Graphics => Some(state::graphics(reader, &parts, &stages)?),
        _ => None,
    };
    let robust_buffer_access = match robustness(&parts) {
        Some(chosen) => chosen,
        None => reader.robust_buffer_access()?,
    };
    Ok(Some(Pipeline { stages, layout, graphics, robust_buffer_access }))
}

/// The pipeline itself, then the libraries that it links, directly or not.
fn with_libraries(reader: &mut Reader, tag: Tag, hash: u64) -> Result<Vec<Rc<json::Pipeline>>> {
    let mut hashes = vec![hash];
    let mut parts = Vec::new();
    while let Some(&hash) = hashes.get(parts.len()) {
        let part: Rc<json::Pipeline> = reader.object(tag, hash)?;
        for library in part.p_next.iter().chain([&part.library_info]).flat_map(|x| &x.libraries) {
            if !hashes.contains(&library.0) {
                hashes.push(library.0);
            }
            ensure!(hashes.len() <= MAX_LIBRARIES, "it links over {MAX_LIBRARIES} libraries");
        }
        parts.push(part);
    }
    Ok(parts)
}

/// What `VK_EXT_pipeline_robustness` chooses, if it does not leave it to the device.
fn robustness(parts: &[Rc<json::Pipeline>]) -> Option<bool> {
    use vk::PipelineRobustnessBufferBehaviorEXT as Behavior;
    let chains = parts.iter().flat_map(|part| {
        part.stage.iter().chain(&part.stages).map(|stage| &stage.p_next).chain([&part.p_next])
    });
    chains
        .filter_map(|chain| json::find(chain, StructureType::PIPELINE_ROBUSTNESS_CREATE_INFO_EXT))
        .flat_map(|info| [info.storage_buffers, info.uniform_buffers].map(Behavior::from_raw))
        .filter(|&behavior| behavior != Behavior::DEVICE_DEFAULT)
        .map(|behavior| behavior != Behavior::DISABLED)
        .max()
}

fn stage(reader: &mut Reader, info: &json::Stage) -> Result<Stage> {
    let kind = (vulkan::STAGES.iter().find(|(_, flag)| flag.as_raw() == info.stage))
        .with_context(|| format!("unknown shader stage {:#x}", info.stage))?
        .0;
    ensure!(info.module.0 != 0, "its {} stage was recorded without its code", kind.name());
    let data = (BASE64_STANDARD.decode(&info.specialization_info.data))
        .context("its specialization data is damaged")?;
    let mut specialization = Vec::new();
    for &json::MapEntry { id, offset, size } in &info.specialization_info.map_entries {
        let Some(bytes) = data.get(offset..).and_then(|rest| rest.get(..size)) else {
            bail!("specialization constant {id} lies outside its data");
        };
        // An entry of any other size can match no constant, and Vulkan ignores it.
        if matches!(size, 1 | 2 | 4 | 8) {
            let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
            specialization.push(Specialization { id, value, bytes: size as u8 });
        }
    }
    let size = StructureType::PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO;
    Ok(Stage {
        kind,
        spirv: reader.module(info.module.0)?,
        entry_point: info.name.clone(),
        specialization,
        required_subgroup_size: json::find(&info.p_next, size).map(|x| x.required_subgroup_size),
    })
}

/// The union of the parts' layouts: each library may give only the sets that it uses.
fn layout(reader: &mut Reader, parts: &[Rc<json::Pipeline>], stages: &[Stage]) -> Result<Layout> {
    let derived = || complete::layout(&complete::reflect(stages)?);
    if parts.iter().all(|part| part.layout.0 == 0) {
        return derived();
    }
    let mut layout = Layout::default();
    for part in parts.iter().filter(|part| part.layout.0 != 0) {
        let info: Rc<json::PipelineLayout> = reader.object(Tag::PipelineLayout, part.layout.0)?;
        for range in &info.push_constant_ranges {
            let end = range.offset.saturating_add(range.size);
            layout.push_constant_bytes = layout.push_constant_bytes.max(end);
        }
        let count = info.set_layouts.len();
        ensure!(count <= complete::MAX_SETS as usize, "its layout has {count} descriptor sets");
        layout.sets.resize(count.max(layout.sets.len()), Vec::new());
        for (number, (set, handle)) in (0..).zip(layout.sets.iter_mut().zip(&info.set_layouts)) {
            if !set.is_empty() || handle.0 == 0 {
                continue;
            }
            let info: Rc<json::SetLayout> = reader.object(Tag::SetLayout, handle.0)?;
            for given in info.bindings.iter().filter(|given| given.descriptor_count > 0) {
                let kind = match vk::DescriptorType::from_raw(given.descriptor_type) {
                    vk::DescriptorType::MUTABLE_EXT => mutable_kind(stages, number, given.binding)?,
                    raw => {
                        (vulkan::DESCRIPTORS.iter().find(|(_, known)| *known == raw))
                            .with_context(|| format!("unknown descriptor type {}", raw.as_raw()))?
                            .0
                    }
                };
                if let DescriptorKind::UniformBufferDynamic | DescriptorKind::StorageBufferDynamic =
                    kind
                {
                    *layout.dynamic_buffer_stages.get_or_insert(0) |= given.stage_flags;
                }
                set.push(Binding { binding: given.binding, kind, count: given.descriptor_count });
            }
            set.sort_by_key(|binding| binding.binding);
        }
    }
    Ok(layout)
}

/// A mutable descriptor takes the largest of the types as which the shaders declare it.
fn mutable_kind(stages: &[Stage], set: u32, binding: u32) -> Result<DescriptorKind> {
    use DescriptorKind::*;
    let mut kinds = Vec::new();
    for stage in complete::reflect(stages)? {
        let here = stage.descriptors(false)?.into_iter();
        kinds.extend(
            here.filter(|(s, b, _)| (*s, b.binding) == (set, binding)).map(|(_, b, _)| b.kind),
        );
    }
    let images = [CombinedImageSampler, SampledImage, StorageImage];
    let largest = images.into_iter().find(|kind| kinds.contains(kind));
    Ok(largest.or(kinds.first().copied()).unwrap_or(SampledImage))
}
