//! Derives from the modules the layout and state that a file does not give.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, StorageClass};

use super::{PipelineType, formats};
use crate::pipeline::reflect::{Reflection, Scalar, edit_decorations};
use crate::pipeline::*;

pub const MAX_SETS: u32 = 32;
pub const MAX_COLOR_ATTACHMENTS: u32 = 8;
const RGBA16_SFLOAT: Format = Format(97);
const D32_SFLOAT: Format = Format(126);
const D32_SFLOAT_S8_UINT: Format = Format(130);

/// Formats by location that replace the derived ones.
#[derive(Default)]
pub struct Formats {
    pub vertex: Vec<Format>,
    pub color: Vec<Format>,
}

pub fn pipeline(mut stages: Vec<Stage>, given: &Formats) -> Result<Pipeline> {
    stages.sort_by_key(|stage| stage.kind);
    let Some(first) = stages.first() else { bail!("a pipeline needs a stage") };
    let kind = PipelineType::of(first.kind);
    for pair in stages.windows(2) {
        let (a, b) = (pair[0].kind, pair[1].kind);
        ensure!(
            kind == PipelineType::of(b) && (a != b || kind == PipelineType::RayTracing),
            "a {} and a {} stage cannot be in one pipeline",
            a.name(),
            b.name()
        );
    }
    add_missing_stages(&mut stages)?;
    let mut reflections = reflect(&stages)?;
    reflections.iter().try_for_each(|stage| stage.module.check_complete())?;
    let layout = match layout(&reflections) {
        Ok(layout) => layout,
        Err(_) => {
            let moves = separate_kinds(&reflections)?;
            for (stage, moves) in stages.iter_mut().zip(moves) {
                edit_decorations(&mut stage.spirv, |id, decoration| {
                    moves.get(&id).copied().filter(|_| decoration == Decoration::Binding)
                });
            }
            reflections = reflect(&stages)?;
            layout(&reflections)?
        }
    };
    let graphics =
        (kind == PipelineType::Graphics).then(|| graphics(&reflections, given)).transpose()?;
    Ok(Pipeline { stages, layout, graphics, robust_buffer_access: false })
}

/// Tessellation and geometry cannot be compiled without the stages that feed them.
fn add_missing_stages(stages: &mut Vec<Stage>) -> Result<()> {
    use StageKind::{Geometry, TessellationControl, TessellationEvaluation, Vertex};
    let position = |stages: &[Stage], kind| stages.iter().position(|stage| stage.kind == kind);
    let inputs = |stage: &Stage| Reflection::of(stage)?.slots(StorageClass::Input);
    match (position(stages, TessellationControl), position(stages, TessellationEvaluation)) {
        (None, Some(evaluation)) => {
            let words = stand_in::tessellation_control(&inputs(&stages[evaluation])?);
            stages.insert(evaluation, Stage::new(TessellationControl, words, "main"));
        }
        (Some(index), None) => {
            let control = Reflection::of(&stages[index])?;
            let domains = [ExecutionMode::Triangles, ExecutionMode::Isolines];
            let domain = domains.into_iter().find(|&mode| control.mode(mode).is_some());
            let words = stand_in::tessellation_evaluation(
                &control.slots(StorageClass::Output)?,
                domain.unwrap_or(ExecutionMode::Quads),
                &stages.get(index + 1).map_or(Ok(Vec::new()), inputs)?,
            );
            stages.insert(index + 1, Stage::new(TessellationEvaluation, words, "main"));
        }
        _ => {}
    }
    if matches!(stages[0].kind, TessellationControl | Geometry) {
        let words = stand_in::vertex(&inputs(&stages[0])?);
        stages.insert(0, Stage::new(Vertex, words, "main"));
    }
    Ok(())
}

pub fn reflect(stages: &[Stage]) -> Result<Vec<Reflection<'_>>> {
    stages.iter().map(Reflection::of).collect()
}

pub fn layout(stages: &[Reflection]) -> Result<Layout> {
    // Entry points of one module, and unused declarations, may give one binding several types.
    let sets = sets(stages, false).or_else(|_| sets(stages, true))?;
    let mut push_constant_bytes = 0;
    for stage in stages {
        push_constant_bytes = stage.push_constant_bytes()?.max(push_constant_bytes);
    }
    Ok(Layout { sets, push_constant_bytes, dynamic_buffer_stages: None })
}

/// The kind of a binding that can serve this kind and others.
fn holder(kind: DescriptorKind) -> DescriptorKind {
    use DescriptorKind::{CombinedImageSampler, SampledImage, Sampler};
    if matches!(kind, Sampler | SampledImage) { CombinedImageSampler } else { kind }
}

/// Mutable descriptors, and HLSL's separate registers, give one binding several kinds. Gives each
/// stage's variables the bindings that tell those apart.
fn separate_kinds(stages: &[Reflection]) -> Result<Vec<BTreeMap<u32, u32>>> {
    let used = stages.iter().map(|stage| stage.descriptors(true)).collect::<Result<Vec<_>>>()?;
    let mut last = used.iter().flatten().map(|(_, binding, _)| binding.binding).max().unwrap_or(0);
    let (mut taken, mut numbers) = (HashSet::new(), HashMap::new());
    let mut number = |&(set, Binding { binding, kind, .. }, variable): &(u32, Binding, u32)| {
        let number = numbers.entry((set, binding, holder(kind))).or_insert_with(|| {
            if taken.insert((set, binding)) {
                return binding;
            }
            last = last.saturating_add(1);
            last
        });
        (variable, *number)
    };
    Ok(used.iter().map(|stage| stage.iter().map(&mut number).collect()).collect())
}

fn sets(stages: &[Reflection], only_used: bool) -> Result<Vec<Vec<Binding>>> {
    let mut merged = BTreeMap::new();
    for stage in stages {
        let only_used = only_used || stage.module.entry_points.len() > 1;
        for (set, new, _) in stage.descriptors(only_used)? {
            ensure!(set < MAX_SETS, "descriptor set {set} is out of range");
            let old = match merged.entry((set, new.binding)) {
                Entry::Vacant(place) => place.insert(new),
                Entry::Occupied(place) => place.into_mut(),
            };
            old.count = old.count.max(new.count);
            if old.kind != new.kind {
                ensure!(
                    holder(old.kind) == holder(new.kind),
                    "set {set}, binding {} is used both as {:?} and as {:?}",
                    new.binding,
                    old.kind,
                    new.kind
                );
                old.kind = holder(new.kind);
            }
        }
    }
    let mut sets = Vec::new();
    for ((set, _), binding) in merged {
        sets.resize(set as usize + 1, Vec::new());
        sets[set as usize].push(binding);
    }
    Ok(sets)
}

fn graphics(stages: &[Reflection], given: &Formats) -> Result<GraphicsState> {
    let mut state = GraphicsState { samples: 1, ..Default::default() };
    vertex_input(&mut state, stages, &given.vertex)?;
    topology(&mut state, stages);
    fragment_output(&mut state, stages, &given.color)?;
    if stages.iter().any(|stage| stage.module.has_built_in(BuiltIn::ViewIndex)) {
        state.view_mask = 0b11;
    }
    state.keeps_outputs = find(stages, StageKind::Fragment).is_none();
    Ok(state)
}

fn find<'s, 'a>(stages: &'s [Reflection<'a>], kind: StageKind) -> Option<&'s Reflection<'a>> {
    stages.iter().find(|stage| stage.kind() == kind)
}

/// One buffer, with the attributes interleaved in the order of their locations.
pub fn vertex_input(
    state: &mut GraphicsState,
    stages: &[Reflection],
    given: &[Format],
) -> Result<()> {
    let Some(vertex) = find(stages, StageKind::Vertex) else { return Ok(()) };
    let slots = vertex.slots(StorageClass::Input)?;
    let mut offset = 0u32;
    for shared in slots.chunk_by(|a, b| a.location == b.location) {
        let last = shared[shared.len() - 1];
        let count = last.component / last.scalar.bits().div_ceil(32) + last.count;
        let format = (given.get(last.location as usize).copied())
            .filter(|&format| format != Format::default())
            .unwrap_or_else(|| formats::wide(last.scalar, count));
        offset = offset.next_multiple_of(last.scalar.bits().max(32) / 8);
        let attribute = VertexAttribute { location: last.location, binding: 0, format, offset };
        state.vertex_attributes.push(attribute);
        offset += formats::bytes(format);
    }
    if let Some(widest) = slots.iter().map(|slot| slot.scalar.bits().max(32) / 8).max() {
        let stride = offset.next_multiple_of(widest);
        state.vertex_bindings.push(VertexBinding { binding: 0, stride, instance_divisor: None });
    }
    Ok(())
}

pub fn topology(state: &mut GraphicsState, stages: &[Reflection]) {
    let tessellation = [StageKind::TessellationControl, StageKind::TessellationEvaluation];
    let tessellation = || tessellation.iter().filter_map(|&kind| find(stages, kind));
    if tessellation().next().is_some() {
        let declared = tessellation().find_map(|stage| stage.mode(ExecutionMode::OutputVertices));
        state.topology = Topology::Patches;
        state.patch_control_points = declared.and_then(<[u32]>::first).copied().unwrap_or(3);
    } else if let Some(geometry) = find(stages, StageKind::Geometry) {
        let inputs = [
            (ExecutionMode::InputPoints, Topology::Points),
            (ExecutionMode::InputLines, Topology::Lines),
            (ExecutionMode::InputLinesAdjacency, Topology::LinesWithAdjacency),
            (ExecutionMode::InputTrianglesAdjacency, Topology::TrianglesWithAdjacency),
        ];
        let input = inputs.into_iter().find(|&(mode, _)| geometry.mode(mode).is_some());
        state.topology = input.map_or(Topology::Triangles, |(_, topology)| topology);
    } else if let (Some(_), Some(fragment)) =
        (find(stages, StageKind::Vertex), find(stages, StageKind::Fragment))
        && fragment.module.has_built_in(BuiltIn::PointCoord)
    {
        state.topology = Topology::Points;
    }
}

/// An attachment for each output, and what else the fragment stage needs in order to matter.
pub fn fragment_output(
    state: &mut GraphicsState,
    stages: &[Reflection],
    given: &[Format],
) -> Result<()> {
    let Some(fragment) = find(stages, StageKind::Fragment) else { return Ok(()) };
    for slot in fragment.slots(StorageClass::Output)? {
        let location = slot.location as usize;
        ensure!(slot.location < MAX_COLOR_ATTACHMENTS, "colour output {location} is out of range");
        let attachments = &mut state.color_attachments;
        attachments.resize(location + 1, ColorAttachment::default());
        let attachment = &mut attachments[location];
        attachment.format = given.get(location).copied().unwrap_or(match slot.scalar {
            Scalar::Float(_) => RGBA16_SFLOAT,
            integer => formats::wide(integer, 4),
        });
        if slot.second_source {
            (attachment.blend, attachment.dual_source) = (true, true);
        } else {
            attachment.write_mask |= ((((1 << slot.count) - 1) << slot.component) & 0xf) as u8;
        }
    }
    let module = &fragment.module;
    if module.has_built_in(BuiltIn::FragStencilRefEXT) {
        state.depth_stencil_format = D32_SFLOAT_S8_UINT;
    } else if module.has_built_in(BuiltIn::FragDepth) || state.color_attachments.is_empty() {
        state.depth_stencil_format = D32_SFLOAT;
    }
    if module.has_capability(Capability::SampleRateShading)
        || module.has_built_in(BuiltIn::SampleMask)
    {
        state.samples = 4;
    }
    Ok(())
}
