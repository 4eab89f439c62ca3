//! The decisions of linking and lowering. `tests/stages` checks that the results are right.

use super::{Lowered, run};
use crate::backend::ir::{Op, Uses, validate};
use crate::backend::{Error, Options, Result, spirv};
use crate::corpus::testing;
use crate::isa::Export;
use crate::isa::abi::*;
use crate::pipeline::*;

fn pipeline(stages: &[(&str, &str)]) -> Pipeline {
    let texts: Vec<_> = stages.iter().map(|(_, text)| format!("#version 460\n{text}")).collect();
    let files: Vec<_> = stages.iter().zip(&texts).map(|(stage, text)| (stage.0, &**text)).collect();
    testing::glsl(&files)
}

fn state(pipeline: &mut Pipeline) -> &mut GraphicsState {
    pipeline.graphics.as_mut().unwrap()
}

fn try_lower(pipeline: &Pipeline) -> Result<Vec<Lowered>> {
    let options = Options::default();
    let shaders = pipeline.stages.iter().map(|stage| spirv::read(stage, pipeline, &options));
    run(shaders.collect::<Result<_>>()?, pipeline, &options, &mut |_, pass, function| {
        validate(function).map_err(|problem| Error::Internal { pass, problem })
    })
}

fn lower(pipeline: &Pipeline) -> Vec<Lowered> {
    try_lower(pipeline).unwrap()
}

/// What `pick` makes of each live instruction and the dwords of its result.
fn find<T>(lowered: &Lowered, pick: impl Fn(Op, u32) -> Option<T>) -> Vec<T> {
    let function = &lowered.shader.function;
    let uses = Uses::of(function);
    let live = function.values().filter(|&value| uses.is_live(value));
    live.filter_map(|value| pick(function[value].op, function[value].ty.dwords())).collect()
}

/// Each one's format, offset and dwords.
fn fetches(lowered: &Lowered) -> Vec<(u8, u16, u32)> {
    let mut found = find(lowered, |op, dwords| match op {
        Op::Fetch { format, offset } => Some((format, offset, dwords)),
        _ => None,
    });
    found.sort_unstable();
    found
}

/// Each one's target and enabled channels.
fn exports(lowered: &Lowered) -> Vec<(u8, u8)> {
    find(lowered, |op, _| match op {
        Op::Export(export) => Some((export.target, export.enabled)),
        _ => None,
    })
}

fn ngg(lowered: &Lowered) -> &NggAbi {
    let HardwareStage::Ngg(abi) = &lowered.abi.stage else { panic!("not an NGG stage") };
    abi
}

fn fragment(lowered: &Lowered) -> &FragmentAbi {
    let HardwareStage::Fragment(abi) = &lowered.abi.stage else { panic!("not a fragment stage") };
    abi
}

fn user(location: u8, component: u8) -> Option<Varying> {
    Some(Varying::User { location, component })
}

const VERTEX: &str = "
    layout(location = 0) in vec3 position;
    layout(location = 1) in vec4 tint;
    layout(location = 0) out vec4 color;
    void main() { gl_Position = vec4(position, 1); color = tint; }";

const FRAGMENT: &str = "
    layout(location = 0) in vec4 color;
    layout(location = 0) out vec4 result;
    void main() { result = color; }";

#[test]
fn varyings_that_are_unread_constant_or_equal_are_not_exported() {
    let vertex = "
        layout(location = 0) in vec4 a;
        layout(location = 1) in vec4 unused;
        layout(location = 0) out vec4 first;
        layout(location = 3) flat out vec2 second;
        layout(location = 5) out vec4 unread;
        void main() { gl_Position = a; first = vec4(a.x, 2, a.x, a.y); second = a.yz; unread = unused; }";
    let reader = "
        layout(location = 0) in vec4 first;
        layout(location = 3) flat in vec2 second;
        layout(location = 0) out vec4 result;
        void main() { result = first * first * second.xyxy; }";
    let lowered = lower(&pipeline(&[("vert", vertex), ("frag", reader)]));
    assert_eq!(ngg(&lowered[0]).parameters, [[user(0, 0), user(0, 3), user(3, 1), None]]);
    assert_eq!(fetches(&lowered[0]), [(0, 0, 4)]);
    let source = AttributeSource::Parameter(0);
    let both_ways = [false, true].map(|flat| Attribute { source, flat, per_vertex: false });
    assert_eq!(fragment(&lowered[1]).attributes, both_ways);
}

#[test]
fn a_lone_stage_keeps_its_outputs_unless_nothing_is_rasterized() {
    let mut lone = pipeline(&[("vert", VERTEX)]);
    assert_eq!(ngg(&lower(&lone)[0]).parameters, [[0, 1, 2, 3].map(|channel| user(0, channel))]);
    state(&mut lone).keeps_outputs = false;
    assert_eq!(exports(&lower(&lone)[0]), [(Export::PRIMITIVE, 1), (Export::POSITION, 15)]);
}

#[test]
fn a_channel_that_is_masked_off_is_not_even_fetched() {
    let mut linked = pipeline(&[("vert", VERTEX), ("frag", FRAGMENT)]);
    assert_eq!(fetches(&lower(&linked)[0]), [(0, 0, 4), (0, 16, 3)]);
    state(&mut linked).color_attachments[0].write_mask = 1;
    let lowered = lower(&linked);
    assert_eq!(fetches(&lowered[0]), [(0, 0, 4)]);
    assert_eq!(exports(&lowered[1]), [(0, 3)]);
}

#[test]
fn a_typed_fetch_is_split_as_far_as_its_alignment_needs() {
    const RGBA8_UNORM: Format = Format(37);
    let mut lone = pipeline(&[("vert", VERTEX)]);
    let mut typed = |offset| {
        let tint = &mut state(&mut lone).vertex_attributes[1];
        (tint.format, tint.offset) = (RGBA8_UNORM, offset);
        fetches(&lower(&lone)[0]).split_off(1)
    };
    assert_eq!(typed(12), [(56, 12, 4)]);
    assert_eq!(typed(14), [(14, 14, 2), (14, 16, 2)]);
    assert_eq!(typed(13), [13, 14, 15, 16].map(|offset| (1, offset, 1)));
}

#[test]
fn the_export_format_follows_the_attachment() {
    use ExportFormat::*;
    let mut lone = pipeline(&[("frag", FRAGMENT)]);
    // The format, whether blending reads alpha, whether coverage does, and the export.
    for (format, blend, alpha_to_coverage, expected) in [
        (44, true, false, Float16),
        (91, false, false, Unorm16),
        (91, true, false, Abgr32),
        (100, false, false, R32),
        (100, true, false, Ar32),
        (103, false, false, Gr32),
        (103, false, true, Abgr32),
        (0, false, true, Ar32),
    ] {
        let state = state(&mut lone);
        let attachment = &mut state.color_attachments[0];
        (attachment.blend, attachment.blend_reads_source_alpha) = (blend, blend);
        (attachment.format, state.alpha_to_coverage) = (Format(format), alpha_to_coverage);
        assert_eq!(fragment(&lower(&lone)[0]).color_exports, [expected], "format {format}");
    }
}

#[test]
fn a_discard_needs_an_export_and_the_hardware_a_pair_of_barycentrics() {
    let lowered = lower(&pipeline(&[("frag", "void main() { if (gl_FragCoord.y < 4) discard; }")]));
    assert_eq!(exports(&lowered[0]), [(Export::NULL, 0)]);
    assert_eq!((lowered[0].vgpr(VgprInput::FragCoord(1)), lowered[0].input_vgprs), (2, 3));
}

#[test]
fn push_constants_take_the_user_sgprs_that_are_left() {
    let inlined = |dwords: u32| {
        let source = format!(
            "layout(push_constant) uniform P {{ uint words[{dwords}]; }};
            layout(binding = 0) buffer B {{ uint sum; }};
            void main() {{ for (int i = 0; i < {dwords}; i++) atomicAdd(sum, words[i]); }}"
        );
        let inputs = lower(&pipeline(&[("comp", &source)])).remove(0).abi.sgpr_inputs;
        let count = inputs.iter().filter(|(_, x)| matches!(x, SgprInput::PushConstant(_))).count();
        (count, inputs.iter().any(|&(_, input)| input == SgprInput::PushConstants))
    };
    assert_eq!(inlined(13), (13, false));
    assert_eq!(inlined(14), (12, true));
}

#[test]
fn descriptors_lie_where_the_whole_layout_puts_them() {
    use DescriptorKind::*;
    let source = "
        layout(set = 1, binding = 3) uniform U { uint value; };
        layout(set = 1, binding = 4) buffer B { uint result; };
        void main() { result = value; }";
    let mut compute = pipeline(&[("comp", source)]);
    let binding = |binding, kind, count| Binding { binding, kind, count };
    compute.layout.push_constant_bytes = 20;
    compute.layout.sets = vec![
        vec![binding(0, StorageBufferDynamic, 2)],
        vec![
            binding(0, CombinedImageSampler, 2),
            binding(2, InlineUniformBlock, 4),
            binding(3, UniformBufferDynamic, 1),
            binding(4, StorageBuffer, 1),
        ],
    ];
    let places = lower(&compute).remove(0).abi.descriptors;
    let places: Vec<_> = places.iter().map(|place| (place.dynamic, place.offset)).collect();
    assert_eq!(places, [(true, 32 + 2 * 16), (false, 2 * 96 + 16)]);
}

fn tessellated(body: &str) -> Pipeline {
    let control = format!(
        "layout(vertices = 3) out;
        #define OWN gl_InvocationID
        void main() {{ gl_out[OWN].gl_Position = gl_in[OWN].gl_Position; {body} }}"
    );
    let evaluation = "layout(triangles) in; void main() { gl_Position = gl_in[1].gl_Position; }";
    pipeline(&[("vert", VERTEX), ("tesc", &control), ("tese", evaluation)])
}

#[test]
fn a_hull_shader_shares_only_what_leaves_its_lane() {
    let bytes_per_patch = |pipeline: &Pipeline| {
        let abi = lower(pipeline).remove(0).abi;
        let HardwareStage::Hull { patches_per_workgroup } = abi.stage else { panic!("no hull") };
        abi.lds_bytes / patches_per_workgroup
    };
    let mut by_first =
        tessellated("if (OWN == 0) gl_TessLevelOuter[1] = gl_out[OWN].gl_Position.x;");
    assert_eq!(bytes_per_patch(&by_first), 0);
    // An array that is indexed is there as a whole.
    assert_eq!(bytes_per_patch(&tessellated("gl_TessLevelOuter[OWN] = OWN;")), 4 * 4);
    assert_eq!(
        bytes_per_patch(&tessellated("gl_TessLevelInner[0] = gl_in[2].gl_Position.y;")),
        3 * 4
    );
    // The position's w is constant.
    state(&mut by_first).patch_control_points = 4;
    assert_eq!(bytes_per_patch(&by_first), 4 * 16);
}

#[test]
fn only_a_varying_number_of_vertices_is_compacted() {
    let compacts = |count: &str| {
        let geometry = format!(
            "layout(points) in; layout(line_strip, max_vertices = 9) out;
            void main() {{
                for (int i = 0; i < {count}; i++) {{ gl_Position = gl_in[0].gl_Position + i; EmitVertex(); }}
            }}"
        );
        let lowered = lower(&pipeline(&[("vert", VERTEX), ("geom", &geometry)])).remove(0);
        assert_eq!(lowered.name(), "vertex + geometry");
        let ballots = find(&lowered, |op, _| (op == Op::Ballot).then_some(()));
        (!ballots.is_empty(), ngg(&lowered).geometry.unwrap().output_vertices_per_primitive)
    };
    assert_eq!(compacts("2"), (false, 2));
    assert_eq!(compacts("gl_PrimitiveIDIn"), (true, 9));
}

#[test]
fn a_missing_stage_is_named() {
    let mut partial = tessellated("");
    partial.stages.pop();
    let missing = "a tessellation control stage without a tessellation evaluation stage";
    assert_eq!(try_lower(&partial).err(), Some(Error::unsupported(missing)));
}

#[test]
fn the_view_has_a_user_sgpr_where_it_only_chooses_the_layer() {
    let vertex = "layout(location = 0) in vec4 p; layout(push_constant) uniform P { mat4 a, b; };
        void main() { gl_Position = a * p + b * vec4(gl_InstanceIndex, p.xyz); }";
    let mut pipeline = pipeline(&[("vert", vertex)]);
    state(&mut pipeline).view_mask = 0b11;
    let abi = &lower(&pipeline)[0].abi;
    assert_eq!(
        abi.sgpr_inputs.iter().max_by_key(|input| input.0),
        Some(&(39, SgprInput::ViewIndex))
    );
}

#[test]
fn robust_access_outlasts_lowering() {
    let mut pipeline = pipeline(&[("comp", "void main() {}")]);
    pipeline.robust_buffer_access = true;
    assert!(lower(&pipeline)[0].shader.robust_buffers);
}
