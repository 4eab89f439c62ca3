use proptest::prelude::*;
use serde_json::{Value, json};

use crate::corpus::testing::seeded;
use crate::corpus::tests::Folder;
use crate::corpus::{Settings, executable_names, testing};
use crate::pipeline::*;

const VERTEX: &str = "#version 450
    layout(location = 0) in vec3 position;
    layout(location = 0) out vec3 color;
    void main() { gl_Position = vec4(position, 1); color = position; }";
const FRAGMENT: &str = "#version 450
    layout(location = 0) in vec3 color;
    layout(location = 0) out vec4 result;
    layout(set = 1, binding = 0) uniform sampler2D picture;
    void main() { result = texture(picture, color.xy); }";

/// An entry's tag, hash and payload.
type Blob = (u32, u64, Vec<u8>);

fn handle(hash: u64) -> String {
    format!("{hash:016x}")
}

fn object(tag: u32, kind: &str, hash: u64, body: Value) -> Blob {
    (tag, hash, json!({ "version": 6, kind: { handle(hash): body } }).to_string().into())
}

fn module(hash: u64, words: &[u32]) -> Blob {
    let mut code = Vec::new();
    for mut word in words.iter().copied() {
        while word >= 0x80 {
            code.push(word as u8 | 0x80);
            word >>= 7;
        }
        code.push(word as u8);
    }
    let info = json!({ "varintOffset": 0, "varintSize": code.len(), "codeSize": 4 * words.len() });
    let (tag, hash, text) = object(4, "shaderModules", hash, info);
    (tag, hash, [text, vec![0], code].concat())
}

fn graphics(hash: u64, body: Value) -> Blob {
    object(6, "graphicsPipelines", hash, body)
}

fn entry((tag, hash, payload): &Blob, compress: bool) -> Vec<u8> {
    let mut stored = payload.clone();
    if compress {
        let mut packer = libdeflater::Compressor::default();
        stored.resize(packer.zlib_compress_bound(payload.len()), 0);
        let length = packer.zlib_compress(payload, &mut stored).unwrap();
        stored.truncate(length);
    }
    let (encoding, crc) = if compress { (2, crc32fast::hash(&stored)) } else { (1, 0) };
    let fields = [stored.len() as u32, encoding, crc, payload.len() as u32].map(u32::to_le_bytes);
    [format!("{tag:024x}{hash:016x}").as_bytes(), fields.as_flattened(), &stored].concat()
}

fn archive(blobs: &[Blob], compress: bool) -> Vec<u8> {
    let entries = blobs.iter().flat_map(|blob| entry(blob, compress));
    b"\x81FOSSILIZEDB\0\0\0\x06".iter().copied().chain(entries).collect()
}

fn stage(flag: u32, module: u64) -> Value {
    json!({ "stage": flag, "module": handle(module), "name": "main" })
}

/// Modules 1 and 2; layouts 5 and 6 with one set each, and 7 with both; render pass 8.
fn shared_objects() -> Vec<Blob> {
    static SHADERS: std::sync::LazyLock<Pipeline> =
        std::sync::LazyLock::new(|| testing::glsl(&[("vert", VERTEX), ("frag", FRAGMENT)]));
    let set = |hash, kind: u32| {
        let binding =
            json!({ "binding": 0, "descriptorType": kind, "descriptorCount": 1, "stageFlags": 1 });
        object(2, "setLayouts", hash, json!({ "bindings": [binding] }))
    };
    let layout = |hash, sets: [u64; 2]| {
        let ranges = json!([{ "offset": 8, "size": 16 }]);
        let body = json!({ "setLayouts": sets.map(handle), "pushConstantRanges": ranges });
        object(3, "pipelineLayouts", hash, body)
    };
    let pass = json!({
        "attachments": [{ "format": 126 }, { "format": 44 }],
        "subpasses": [{
            "colorAttachments": [{ "attachment": 1 }, { "attachment": u32::MAX }],
            "depthStencilAttachment": { "attachment": 0 },
        }],
        "pNext": [{ "sType": 1000053000, "viewMasks": [5] }],
    });
    vec![
        module(1, &SHADERS.stages[0].spirv),
        module(2, &SHADERS.stages[1].spirv),
        set(3, 8),
        set(4, 1),
        layout(5, [3, 0]),
        layout(6, [0, 4]),
        layout(7, [3, 4]),
        object(5, "renderPasses", 8, pass),
    ]
}

fn vertex_input() -> Value {
    json!({
        "bindings": [{ "binding": 2, "stride": 4, "inputRate": 1 }],
        "attributes": [{ "location": 0, "binding": 2, "format": 37, "offset": 0 }],
        "pNext": [{ "sType": 1000190001, "vertexBindingDivisors": [{ "binding": 2, "divisor": 3 }] }],
    })
}

fn blend() -> Value {
    json!({ "attachments": [{ "blendEnable": 1, "colorWriteMask": 7, "srcColorBlendFactor": 6 }] })
}

fn rendering() -> Value {
    json!({ "sType": 1000044002, "colorAttachmentFormats": [44, 0], "depthAttachmentFormat": 126, "viewMask": 5 })
}

/// One pipeline three times: 10 with a render pass, 11 with dynamic rendering, and 12 linked from
/// the libraries 20 to 23.
fn sample() -> Vec<Blob> {
    let mut fragment = stage(16, 2);
    let map = json!([{ "constantID": 9, "offset": 1, "size": 2 }]);
    fragment["specializationInfo"] = json!({ "data": "AAECAw==", "mapEntries": map });
    let whole = |pass: u64, chain: Value| {
        json!({
            "layout": handle(7), "renderPass": handle(pass), "pNext": chain,
            "stages": [fragment, stage(1, 1)],
            "vertexInputState": vertex_input(), "inputAssemblyState": { "topology": 2 },
            "colorBlendState": blend(),
        })
    };
    let library = |hash, subset: u32, mut body: Value| {
        body["flags"] = 0x800.into();
        body["pNext"] = json!([{ "sType": 1000320002, "flags": subset }, rendering()]);
        graphics(hash, body)
    };
    let libraries = json!({ "sType": 1000290000, "libraries": ([20, 21, 22, 23].map(handle)) });
    let mut blobs = vec![
        graphics(10, whole(8, json!([]))),
        graphics(11, whole(0, json!([rendering()]))),
        graphics(12, json!({ "pNext": [libraries] })),
        library(
            20,
            1,
            json!({ "vertexInputState": vertex_input(), "inputAssemblyState": { "topology": 2 } }),
        ),
        library(21, 2, json!({ "layout": handle(5), "stages": [stage(1, 1)] })),
        library(22, 4, json!({ "layout": handle(6), "stages": [fragment] })),
        library(23, 8, json!({ "colorBlendState": blend() })),
    ];
    blobs.extend(shared_objects());
    blobs
}

fn read(bytes: &[u8]) -> (Vec<(String, Pipeline)>, Vec<String>) {
    Folder::with(&[("game.1.foz", bytes)]).read()
}

#[test]
fn render_passes_dynamic_rendering_and_libraries_give_one_pipeline() {
    let (pipelines, problems) = read(&archive(&sample(), true));
    assert_eq!(problems, [""; 0]);
    let names: Vec<_> = pipelines.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(names, [10, 11, 12, 21, 22].map(|hash| format!("game/{}", handle(hash))));

    let pipeline = &pipelines[0].1;
    let color = ColorAttachment {
        format: Format(44),
        write_mask: 7,
        blend: true,
        blend_reads_source_alpha: true,
        dual_source: false,
    };
    let expected = GraphicsState {
        vertex_bindings: vec![VertexBinding { binding: 2, stride: 4, instance_divisor: Some(3) }],
        vertex_attributes: vec![VertexAttribute {
            location: 0,
            binding: 2,
            format: Format(37),
            offset: 0,
        }],
        topology: Topology::Lines,
        color_attachments: vec![color, ColorAttachment::default()],
        depth_stencil_format: Format(126),
        samples: 1,
        view_mask: 5,
        ..GraphicsState::default()
    };
    assert_eq!(pipeline.graphics, Some(expected));
    let one = |kind| vec![Binding { binding: 0, kind, count: 1 }];
    let sets =
        vec![one(DescriptorKind::UniformBufferDynamic), one(DescriptorKind::CombinedImageSampler)];
    assert_eq!(
        pipeline.layout,
        Layout { sets, push_constant_bytes: 24, dynamic_buffer_stages: Some(1) }
    );
    assert_eq!(
        pipeline.stages[1].specialization,
        [Specialization { id: 9, value: 0x0201, bytes: 2 }]
    );
    assert_eq!(&pipelines[1].1, pipeline);
    assert_eq!(&pipelines[2].1, pipeline);
}

#[test]
fn a_library_is_completed_from_its_module() {
    let (pipelines, _) = read(&archive(&sample(), false));
    let [vertex, fragment] = [3, 4].map(|index| pipelines[index].1.graphics.clone().unwrap());
    assert!(vertex.keeps_outputs && !fragment.keeps_outputs);
    assert_eq!(vertex.vertex_attributes[0].format, Format(106));
    assert_eq!(fragment.color_attachments[0].write_mask, 0xf);
}

#[test]
fn an_archive_too_large_to_read_at_once_gives_the_same() {
    let padding = archive(&[(8, 1, vec![0; 1 << 20])], false);
    let entries = sample().into_iter().flat_map(|blob| entry(&blob, true));
    let large = read(&Vec::from_iter(padding.into_iter().chain(entries)));
    assert!(!large.0.is_empty());
    assert_eq!(large, read(&archive(&sample(), true)));
}

#[test]
fn order_and_repeats_do_not_matter() {
    let mut shuffled = [sample(), sample()].concat();
    shuffled.reverse();
    assert_eq!(read(&archive(&shuffled, true)), read(&archive(&sample(), false)));
}

#[test]
fn robustness_comes_from_the_application_unless_the_pipeline_chooses() {
    let features = json!({ "physicalDeviceFeatures": { "robustBufferAccess": 1 } });
    let disabled = json!([{ "sType": 1000068000, "storageBuffers": 1, "uniformBuffers": 1 }]);
    let mut blobs = shared_objects();
    blobs.push((0, 99, features.to_string().into()));
    blobs.push(graphics(10, json!({ "stages": [stage(1, 1)] })));
    blobs.push(graphics(11, json!({ "stages": [stage(1, 1)], "pNext": disabled })));
    let robust = read(&archive(&blobs, true)).0.into_iter().map(|(_, x)| x.robust_buffer_access);
    assert_eq!(robust.collect::<Vec<_>>(), [true, false]);
}

#[test]
fn damage_is_named_and_costs_only_what_it_touches() {
    let blobs = sample();
    let whole = archive(&blobs, true);
    let start_of = |index| archive(&blobs[..index], true).len();
    let changed = |position: usize, bytes: &[u8]| {
        let mut damaged = whole.clone();
        damaged[position..][..bytes.len()].copy_from_slice(bytes);
        damaged
    };
    let huge = (300u32 << 20).to_le_bytes();
    let cases = [
        (changed(start_of(1) + 60, b"??"), 4, "pipeline 000000000000000b: its checksum is wrong"),
        (changed(start_of(8) + 60, b"??"), 1, "module 0000000000000002: its checksum is wrong"),
        (changed(start_of(1) + 52, &huge), 4, "over the limit of 256 MiB"),
        (changed(start_of(1) + 52, &[0, 0, 0, 8]), 4, "its unpacked size is wrong"),
        (changed(start_of(14), b"??"), 4, "the entries from there on are lost"),
        (changed(start_of(14) + 40, &huge), 4, "the entries from there on are lost"),
        (
            whole[..whole.len() - 1].to_vec(),
            4,
            "render pass 0000000000000008 is not in the archive",
        ),
        (changed(15, &[7]), 0, "version 7 is not supported"),
        (changed(0, b"PK"), 0, "not a Fossilize archive"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), 0, "git lfs pull"),
        (Vec::new(), 0, "the file is empty"),
    ];
    for (bytes, survivors, cause) in cases {
        let (pipelines, problems) = read(&bytes);
        assert_eq!(pipelines.len(), survivors, "{cause}");
        let is_named = |problem: &String| problem.contains("game.1.foz") && problem.contains(cause);
        assert!(problems.iter().any(is_named), "{cause}: {problems:?}");
    }
}

#[test]
fn a_cut_off_last_entry_is_harmless() {
    let mut bytes = archive(&sample(), true);
    bytes.extend(&entry(&module(99, &[1, 2, 3]), true)[..60]);
    let (pipelines, problems) = read(&bytes);
    assert_eq!((pipelines.len(), problems.len()), (5, 1));
    assert!(problems[0].starts_with("harmless") && problems[0].contains("cut off"), "{problems:?}");
}

#[test]
fn the_size_limit_can_be_set() {
    let folder = Folder::with(&[("a.foz", &archive(&sample(), true))]);
    let (pipelines, problems) = folder.read_with(&Settings { max_entry_bytes: 100, cache: None });
    assert!(pipelines.is_empty() && problems[0].contains("limit of 100 bytes"), "{problems:?}");
}

#[test]
fn libraries_that_link_each_other_end() {
    let link = |to| json!({ "pNext": [{ "sType": 1000290000, "libraries": [handle(to)] }] });
    let (_, problems) = read(&archive(&[graphics(1, link(2)), graphics(2, link(1))], false));
    assert!(problems.len() == 2 && problems[0].ends_with("it has no stage"), "{problems:?}");
}

#[test]
fn reads_the_real_archives() {
    let Some(pipelines) = testing::fossils() else { return };
    assert_eq!(pipelines.len(), 211);
    let names: Vec<_> =
        pipelines.iter().flat_map(|(_, pipeline)| executable_names(pipeline)).collect();
    let count = |name| names.iter().filter(|found| *found == name).count();
    let kinds =
        ["vertex", "vertex + tessellation control", "vertex + geometry", "fragment", "compute"];
    assert_eq!(kinds.map(count), [190, 8, 3, 199, 10]);
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Without compression there is no checksum, so the damage reaches the JSON and the modules.
    #[test]
    fn a_damaged_archive_gives_pipelines_or_problems(
        compress: bool,
        damage in prop::collection::vec(
            (any::<prop::sample::Index>(), prop_oneof![any::<u8>(), b'0'..=b'9']),
            1..8,
        ),
    ) {
        static WHOLE: std::sync::LazyLock<[Vec<u8>; 2]> =
            std::sync::LazyLock::new(|| [false, true].map(|compress| archive(&sample(), compress)));
        let mut bytes = WHOLE[usize::from(compress)].clone();
        for (position, byte) in damage {
            *position.get_mut(&mut bytes) = byte;
        }
        let (pipelines, problems) = read(&bytes);
        prop_assert!(!pipelines.is_empty() || !problems.is_empty());
        prop_assert!(problems.iter().all(|problem| problem.contains("game.1.foz")));
    }
}
