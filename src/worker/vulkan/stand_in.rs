//! Stages that stand in for the ones that a pipeline leaves unknown.
//!
//! A driver links whole pipelines: it would drop a lone vertex shader's outputs, and fold a lone
//! fragment shader's inputs away.

use std::borrow::Cow;

use anyhow::{Result, bail};
use ash::vk::{self, ShaderStageFlags};
use spirv::StorageClass;

use super::Unsupported;
use crate::pipeline::reflect::Reflection;
use crate::pipeline::stand_in;
use crate::pipeline::{ColorAttachment, Format, Pipeline, Stage, StageKind};

/// The pipeline as a driver can take it, and the stages that were added.
pub fn complete(given: &Pipeline) -> Result<(Cow<'_, Pipeline>, ShaderStageFlags)> {
    use StageKind::*;
    let mut whole = Cow::Borrowed(given);
    let mut added = ShaderStageFlags::empty();
    let (Some(state), Some(first), Some(last)) =
        (&given.graphics, given.stages.first(), given.stages.last())
    else {
        return Ok((whole, added));
    };
    let has = |kind| given.stage(kind).is_some();
    if has(TessellationControl) != has(TessellationEvaluation) {
        bail!(Unsupported("one tessellation stage without the other".into()));
    }
    if has(Task) && !has(Mesh) {
        bail!(Unsupported("a task stage without a mesh stage".into()));
    }
    if !has(Vertex) && !has(Mesh) {
        let inputs = Reflection::of(first)?.slots(StorageClass::Input)?;
        whole.to_mut().stages.insert(0, Stage::new(Vertex, stand_in::vertex(&inputs), "main"));
        added |= ShaderStageFlags::VERTEX;
    }
    if state.keeps_outputs && !has(Fragment) {
        let outputs = Reflection::of(last)?.slots(StorageClass::Output)?;
        let whole = whole.to_mut();
        whole.stages.push(Stage::new(Fragment, stand_in::fragment(&outputs), "main"));
        let format = Format(vk::Format::R32_UINT.as_raw() as u32);
        whole.graphics.get_or_insert_default().color_attachments =
            vec![ColorAttachment { format, write_mask: 1, ..ColorAttachment::default() }];
        added |= ShaderStageFlags::FRAGMENT;
    }
    Ok((whole, added))
}
