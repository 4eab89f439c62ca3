use std::fs;
use std::os::unix::fs::symlink;

use proptest::prelude::*;
use spirv::StorageClass;

use super::testing::seeded;
use super::*;
use crate::pipeline::reflect::Reflection;
use crate::pipeline::*;

/// A corpus whose root is called `root`.
pub struct Folder {
    pub root: PathBuf,
    _temporary: tempfile::TempDir,
}

impl Folder {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Self { root: temporary.path().join("root"), _temporary: temporary };
        files.iter().for_each(|(name, bytes)| folder.write(name, bytes));
        folder
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// The pipelines with their names, and the problems.
    pub fn read(&self) -> (Vec<(String, Pipeline)>, Vec<String>) {
        self.read_with(&Settings::default())
    }

    pub fn read_with(&self, settings: &Settings) -> (Vec<(String, Pipeline)>, Vec<String>) {
        let (mut pipelines, mut problems) = (Vec::new(), Vec::new());
        for item in entries(std::slice::from_ref(&self.root), settings).unwrap() {
            match item.and_then(|entry| Ok((entry.load()?, entry.name))) {
                Ok((pipeline, name)) => pipelines.extend(pipeline.map(|loaded| (name, loaded))),
                Err(problem) if problem.harmless => problems.push(format!("harmless: {problem}")),
                Err(problem) => problems.push(problem.to_string()),
            }
        }
        (pipelines, problems)
    }

    fn pipelines(&self) -> Vec<(String, Pipeline)> {
        let (pipelines, problems) = self.read();
        assert_eq!(problems, [""; 0]);
        pipelines
    }

    /// `database name` of what the given paths in the folder list.
    fn listed(&self, paths: &[&str]) -> Vec<String> {
        let paths: Vec<_> = paths.iter().map(|path| self.root.join(path)).collect();
        let listing = entries(&paths, &Settings::default()).unwrap().map(Result::unwrap);
        listing.map(|entry| format!("{} {}", entry.database, entry.name)).collect()
    }
}

const VERTEX: &str = "#version 450
    layout(location = 0) in vec3 position;
    layout(location = 1) in mat2 turn;
    layout(location = 3, component = 2) in uint bone;
    layout(location = 0) out vec2 uv;
    layout(push_constant) uniform Push { layout(offset = 16) mat3 view; float scale[3]; };
    layout(set = 2, binding = 1) buffer Bones { vec4 bones[]; };
    void main() { gl_Position = vec4(view * position, scale[1]) + bones[bone]; uv = turn[1]; }";
const FRAGMENT: &str = "#version 450
    layout(constant_id = 3) const int LAYERS = 2;
    layout(constant_id = 4) const bool FOG = false;
    layout(constant_id = 5) const float GAIN = 1;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec3 color;
    layout(location = 2) out ivec2 id;
    layout(binding = 4) uniform sampler2D layers[LAYERS * 2];
    layout(binding = 0, r32f) uniform imageBuffer texels;
    void main() { color = FOG ? vec3(GAIN) : texture(layers[1], uv).rgb; id = ivec2(1); }";
const COMPUTE: &str = "#version 450\nvoid main() {}";

fn spirv(stage: &str, text: &str) -> Vec<u8> {
    testing::glsl(&[(stage, text)]).stages[0]
        .spirv
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .collect()
}

#[test]
fn layout_and_state_are_derived_from_the_modules() {
    use DescriptorKind::*;
    let pipeline = testing::glsl(&[("vert", VERTEX), ("frag", FRAGMENT)]);
    let binding = |binding, kind, count| Binding { binding, kind, count };
    let first = vec![binding(0, StorageTexelBuffer, 1), binding(4, CombinedImageSampler, 4)];
    assert_eq!(pipeline.layout.sets, [first, vec![], vec![binding(1, StorageBuffer, 1)]]);
    assert_eq!(pipeline.layout.push_constant_bytes, 16 + 48 + 12);

    let state = pipeline.graphics.unwrap();
    let attributes = state.vertex_attributes.iter().map(|x| (x.location, x.format.0, x.offset));
    assert_eq!(
        attributes.collect::<Vec<_>>(),
        [(0, 106, 0), (1, 103, 12), (2, 103, 20), (3, 104, 28)]
    );
    assert_eq!(state.vertex_bindings[0].stride, 40);
    let colors = state.color_attachments.iter().map(|x| (x.format.0, x.write_mask));
    assert_eq!(colors.collect::<Vec<_>>(), [(97, 0b111), (0, 0), (108, 0b11)]);
    assert!(!state.keeps_outputs);
    assert!(testing::glsl(&[("vert", VERTEX)]).graphics.unwrap().keeps_outputs);
}

#[test]
fn a_binding_that_is_used_as_two_kinds_becomes_two() {
    let text = "#version 450
        layout(binding = 2) uniform Scale { vec4 scale; };
        layout(binding = 2) uniform texture2D picture;
        layout(binding = 2) uniform sampler filtering;
        layout(location = 0) out vec4 color;
        void main() { color = scale * texture(sampler2D(picture, filtering), vec2(0)); }";
    let layout = super::testing::glsl(&[("frag", text)]).layout;
    let kinds: Vec<_> = layout.sets[0].iter().map(|one| (one.binding, one.kind)).collect();
    assert_eq!(
        kinds,
        [(2, DescriptorKind::UniformBuffer), (3, DescriptorKind::CombinedImageSampler)]
    );
}

#[test]
fn the_topology_is_what_the_stages_take() {
    let geometry =
        "#version 450\nlayout(lines) in; layout(points, max_vertices = 1) out; void main() {}";
    let pipeline = testing::glsl(&[("vert", VERTEX), ("geom", geometry)]);
    assert_eq!(executable_names(&pipeline), ["vertex + geometry"]);
    assert_eq!(pipeline.graphics.unwrap().topology, Topology::Lines);

    let control = "#version 450\nlayout(vertices = 4) out; void main() {}";
    let evaluation = "#version 450\nlayout(quads) in; void main() {}";
    let state = testing::glsl(&[("vert", VERTEX), ("tesc", control), ("tese", evaluation)])
        .graphics
        .unwrap();
    assert_eq!((state.topology, state.patch_control_points), (Topology::Patches, 4));
}

#[test]
fn files_that_share_a_stem_are_one_pipeline() {
    let [vertex, fragment, compute] = [("vert", VERTEX), ("frag", FRAGMENT), ("comp", COMPUTE)]
        .map(|(stage, text)| spirv(stage, text));
    let folder = Folder::with(&[
        ("a.vert.spv", &vertex),
        ("a.FRAG.SPV", &fragment),
        ("a.comp.spv", &compute),
        ("a.comp", b"the source, which is not read"),
        ("common.glsl", b"an include"),
        ("notes.txt", b""),
        (".git/b.spv", &compute),
        ("sub/vert.spv", &vertex),
        ("sub/frag.spv", &fragment),
        ("other/sub/c.spv", &compute),
    ]);
    assert_eq!(
        folder.listed(&["."]),
        ["root a", "root a.comp", "root/other/sub c", "root/sub shader"]
    );
    assert_eq!(executable_names(&folder.pipelines()[0].1), ["vertex", "fragment"]);
    assert_eq!(folder.listed(&["a.vert.spv", "a.FRAG.SPV", "a.vert.spv"]), ["root a"]);
    assert_eq!(folder.listed(&["sub", "other/sub", "sub/"]), ["other/sub c", "root/sub shader"]);
    assert_eq!(folder.listed(&["other", "other/sub", "other/sub/c.spv"]), ["other/sub c"]);
}

/// Otherwise every saved baseline counts as edited. A new field of a pipeline goes last in its
/// structure, and is left out while it has its default (`skip_serializing_if`).
#[test]
fn input_hashes_stay_the_same_from_release_to_release() {
    use crate::pipeline::*;
    let stage = Stage {
        specialization: vec![Specialization { id: 1, value: 2, bytes: 4 }],
        ..Stage::new(StageKind::Vertex, vec![spirv::MAGIC_NUMBER], "main")
    };
    let binding = Binding { binding: 1, kind: DescriptorKind::Sampler, count: 2 };
    let graphics = GraphicsState {
        vertex_bindings: vec![VertexBinding { binding: 0, stride: 4, instance_divisor: None }],
        vertex_attributes: vec![VertexAttribute {
            location: 0,
            binding: 0,
            format: Format(100),
            offset: 0,
        }],
        color_attachments: vec![ColorAttachment::default()],
        ..GraphicsState::default()
    };
    let pipeline = Pipeline {
        stages: vec![stage],
        layout: Layout { sets: vec![vec![binding]], ..Layout::default() },
        graphics: Some(graphics),
        ..Pipeline::default()
    };
    assert_eq!(&input_hash(&pipeline).to_hex()[..32], "81e0e5a219395da282587ab6373bdb29");
}

#[test]
fn an_edit_keeps_the_hash_and_changes_the_input_hash() {
    let identify = |text: &str| {
        let folder = Folder::with(&[("a.spv", &spirv("comp", text))]);
        let entry = entries(std::slice::from_ref(&folder.root), &Settings::default())
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        (entry.hash, input_hash(&entry.load().unwrap().unwrap()))
    };
    let (before, after) = (identify(COMPUTE), identify("#version 450\nvoid main() { barrier(); }"));
    // Saved results are matched by this number.
    assert_eq!([before.0, after.0], [0x37b5a11b485b6823; 2]);
    assert_ne!(before.1, after.1);
}

#[test]
fn each_entry_point_gets_the_descriptors_that_it_uses() {
    let module = br#"
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %first "first"
        OpEntryPoint GLCompute %second "second"
        OpDecorate %block Block
        OpDecorate %buffer Binding 0
        OpDecorate %sampler Binding 0
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %float = OpTypeFloat 32
        %block = OpTypeStruct %float
        %to_block = OpTypePointer Uniform %block
        %buffer = OpVariable %to_block Uniform
        %sampler_type = OpTypeSampler
        %to_sampler = OpTypePointer UniformConstant %sampler_type
        %sampler = OpVariable %to_sampler UniformConstant
        %first = OpFunction %void None %signature
        %1 = OpLabel
        %2 = OpLoad %block %buffer
        OpReturn
        OpFunctionEnd
        %second = OpFunction %void None %signature
        %3 = OpLabel
        %4 = OpFunctionCall %void %helper
        OpReturn
        OpFunctionEnd
        %helper = OpFunction %void None %signature
        %5 = OpLabel
        %6 = OpLoad %sampler_type %sampler
        OpReturn
        OpFunctionEnd"#;
    let pipelines = Folder::with(&[("two.spvasm", module)]).pipelines();
    let kinds = pipelines.iter().map(|(name, x)| (name.as_str(), x.layout.sets[0][0].kind));
    let expected =
        [("two:first", DescriptorKind::UniformBuffer), ("two:second", DescriptorKind::Sampler)];
    assert_eq!(kinds.collect::<Vec<_>>(), expected);
}

#[test]
fn either_byte_order_is_read() {
    let little = spirv("comp", COMPUTE);
    let big: Vec<u8> = little.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    let pipelines = Folder::with(&[("big.spv", &big), ("little.spv", &little)]).pipelines();
    assert_eq!(pipelines[0].1, pipelines[1].1);
}

#[test]
fn a_bad_file_is_named_and_the_rest_is_read() {
    let good = spirv("comp", COMPUTE);
    let cases: [(&str, &[u8], &str); 8] = [
        ("bad.spv", b"", "the file is empty"),
        ("bad.spv", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("bad.spv", b"DXBC....", "not a SPIR-V module"),
        ("bad.spv", b"; SPIR-V\n", "extension .spvasm"),
        ("bad.spv", &good[..good.len() - 1], "cut off"),
        ("bad.spv", &good[..good.len() - 4], "cut off inside a function"),
        ("bad.frag", b"#version 450\nvoid main() { nonsense; }", "bad.frag:2"),
        ("bad.shader_test", b"[vertex program]\n!!ARBvp1.0", "ARB assembly"),
    ];
    for (name, bytes, cause) in cases {
        let (pipelines, problems) = Folder::with(&[(name, bytes), ("good.spv", &good)]).read();
        assert_eq!((pipelines.len(), problems.len()), (1, 1), "{cause}");
        assert!(problems[0].contains(name) && problems[0].contains(cause), "{problems:?}");
    }
}

#[test]
fn a_module_over_the_limit_is_refused_unread() {
    let folder = Folder::with(&[("huge.spv", b"")]);
    let file = fs::File::options().write(true).open(folder.root.join("huge.spv")).unwrap();
    file.set_len(1 << 36).unwrap();
    assert!(folder.read().1[0].contains("over the limit of 256 MiB"));
}

#[test]
fn links_are_followed_but_not_in_circles() {
    let folder = Folder::with(&[("real/a.spv", &spirv("comp", COMPUTE))]);
    let links = [("..", "real/up"), ("a.spv", "real/b.spv"), ("gone", "c.spv"), ("gone", "d.txt")];
    for (target, name) in links {
        symlink(target, folder.root.join(name)).unwrap();
    }
    let (pipelines, problems) = folder.read();
    assert_eq!(pipelines.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["a", "b"]);
    let summary = |problem: &String| {
        let name = problem.split("/root/").nth(1).unwrap().split(':').next().unwrap();
        (name.to_owned(), problem.starts_with("harmless"))
    };
    let expected = [("c.spv", false), ("d.txt", true), ("real/up", true)];
    assert_eq!(
        problems.iter().map(summary).collect::<Vec<_>>(),
        expected.map(|(x, y)| (x.into(), y))
    );
    assert!(problems[2].contains("leads back"), "{problems:?}");
}

#[test]
fn a_root_that_is_no_corpus_is_an_error() {
    let folder = Folder::with(&[("notes.txt", b"")]);
    for (name, cause) in [("missing", "No such file"), ("notes.txt", "not a known kind of file")] {
        let problem = entries(&[folder.root.join(name)], &Settings::default()).err().unwrap();
        assert!(problem.place.ends_with(name) && problem.cause.contains(cause), "{problem}");
    }
}

fn manifest(section: &str) -> Folder {
    Folder::with(&[
        ("manifest.toml", format!("[pipelines.lit]\n{section}").as_bytes()),
        ("spirv/surface/lit.vert.spv", &spirv("vert", VERTEX)),
        ("surface/lit.frag.spv", &spirv("frag", FRAGMENT)),
    ])
}

const STAGES: &str = "stages = ['surface/lit.vert', 'surface/lit.frag.spv']";

#[test]
fn a_manifest_multiplies_constants_out() {
    let folder = manifest(&format!(
        "{STAGES}\nconstants = {{ LAYERS = [1, 5], FOG = [false, true], 5 = 2 }}
         vertex-formats = ['r8g8b8a8_snorm']\nattachments = ['VK_FORMAT_B10G11R11_UFLOAT_PACK32']"
    ));
    let choices = ["false,LAYERS=1", "false,LAYERS=5", "true,LAYERS=1", "true,LAYERS=5"];
    assert_eq!(folder.listed(&["."]), choices.map(|x| format!("root/surface lit[5=2,FOG={x}]")));
    assert_eq!(folder.listed(&["manifest.toml"]), folder.listed(&["."]));

    let (_, last) = folder.pipelines().pop().unwrap();
    let constants = last.stages[1].specialization.iter().map(|x| (x.id, x.value));
    assert_eq!(constants.collect::<Vec<_>>(), [(3, 5), (4, 1), (5, 2f32.to_bits().into())]);
    assert_eq!(last.stages[0].specialization, []);
    assert_eq!(last.layout.binding(0, 4).unwrap().count, 10);
    let state = last.graphics.unwrap();
    assert_eq!(
        (state.vertex_attributes[0].format, state.vertex_attributes[1].offset),
        (Format(38), 4)
    );
    assert_eq!(state.color_attachments[0].format, Format(122));
}

#[test]
fn spirv_that_is_older_than_its_source_is_refused() {
    let (folder, source) = (manifest(STAGES), "#include \"../a.glsl\"\n");
    let checksum = crc32fast::hash(format!("{source}old\n").as_bytes());
    folder.write("spirv/sources.txt", format!("{checksum:08x} plain surface/lit.vert").as_bytes());
    assert_eq!(folder.pipelines().len(), 1);
    folder.write("surface/lit.vert", source.as_bytes());
    folder.write("a.glsl", b"old\r\n");
    assert_eq!(folder.pipelines().len(), 1);
    folder.write("a.glsl", b"new\n");
    assert!(folder.read().1[0].contains("surface/lit.vert or one of its includes was edited"));
}

#[test]
fn mistakes_in_a_manifest_are_named() {
    let cases = [
        ("constants = { SMOG = true }", "no stage declares the specialization constant SMOG"),
        ("constants = { LAYERS = 0.5 }", "cannot be 0.5"),
        ("constants = { LAYERS = 2147483648 }", "cannot be 2147483648"),
        ("constants = { LAYERS = [1, 1] }", "lists 1 twice"),
        ("constants = { LAYERS = [] }", "has no values"),
        ("attachments = ['R8G8B8A8_UNROM']", "did you mean R8G8B8A8_UNORM?"),
        ("samples = 3", "power of two"),
        ("constans = {}", "unknown field `constans`"),
    ];
    for (line, cause) in cases {
        let (pipelines, problems) = manifest(&format!("{STAGES}\n{line}")).read();
        assert!(pipelines.is_empty() && problems.len() == 1, "{line}");
        assert!(
            problems[0].contains("manifest.toml") && problems[0].contains(cause),
            "{problems:?}"
        );
    }
    assert!(manifest("stages = ['gone.frag']").read().1[0].contains("gone.frag: No such file"));
    let later = Folder::with(&[("manifest.toml", b"version = 2\nnew-key = 1")]);
    assert!(later.read().1[0].contains("version 2 is not supported"));
}

#[test]
fn a_manifest_and_a_source_may_come_from_windows() {
    let utf16 = |text: &str| -> Vec<u8> {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let manifest = utf16("[pipelines.a]\nstages = ['sub\\a.comp']\n");
    let folder = Folder::with(&[("manifest.toml", &manifest), ("sub/a.comp", &utf16(COMPUTE))]);
    assert_eq!(folder.pipelines(), [("a".into(), testing::glsl(&[("comp", COMPUTE)]))]);
}

#[test]
fn the_cache_follows_defines_and_includes() {
    let source = "#version 450\n#include \"outer.glsl\"
        layout(binding = BASE + STEP) buffer B { int b; }; void main() { b = 1; }";
    let manifest =
        "include = ['lib']\n[pipelines.a]\nstages = ['a.comp']\ndefines = { STEP = [1, 2] }";
    let folder = Folder::with(&[
        ("manifest.toml", manifest.as_bytes()),
        ("a.comp", source.as_bytes()),
        ("lib/outer.glsl", b"#include \"inner.glsl\"\n"),
        ("lib/inner.glsl", b"#define BASE 10\n"),
    ]);
    let cache = folder.root.with_file_name("cache");
    let settings = Settings { cache: Some(cache.clone()), ..Settings::default() };
    let bindings = || -> Vec<u32> {
        folder.read_with(&settings).0.iter().map(|(_, x)| x.layout.sets[0][0].binding).collect()
    };
    assert_eq!(bindings(), [11, 12]);

    // Exchanged results show that the cache is what answers.
    let files: Vec<_> = fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path()).collect();
    let contents: Vec<_> = files.iter().map(|file| fs::read(file).unwrap()).collect();
    files
        .iter()
        .zip(contents.iter().rev())
        .for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    assert_eq!(bindings(), [12, 11]);
    files.iter().for_each(|file| fs::write(file, &contents[0][..50]).unwrap());
    assert_eq!(bindings(), [11, 12]);

    folder.write("lib/inner.glsl", b"#define BASE 20\n");
    assert_eq!(bindings(), [21, 22]);
}

#[test]
fn hlsl_entry_points_come_from_the_manifest() {
    let source = b"Texture2D picture : register(t0); SamplerState linear_filter : register(s1);
        float4 vs(float3 p : POSITION) : SV_Position { return float4(p, 1); }
        float4 ps(float4 p : SV_Position) : SV_Target { return picture.Sample(linear_filter, p.xy); }";
    let manifest = b"[pipelines.a]\nstages = [{ file = 'a.hlsl', stage = 'vertex', entry = 'vs' },
        { file = 'a.hlsl', stage = 'frag', entry = 'ps' }]";
    let (_, pipeline) =
        Folder::with(&[("manifest.toml", manifest), ("a.hlsl", source)]).pipelines().remove(0);
    assert_eq!(
        pipeline.stages.iter().map(|x| x.entry_point.as_str()).collect::<Vec<_>>(),
        ["vs", "ps"]
    );
    let kinds: Vec<_> = pipeline.layout.sets[0].iter().map(|binding| binding.kind).collect();
    assert_eq!(kinds, [DescriptorKind::SampledImage, DescriptorKind::Sampler]);
}

#[test]
fn an_opengl_program_is_linked_by_name() {
    let test = "[require]\nGLSL >= 1.10\n\n[fragment shader]
        varying float depth; varying vec3 normal; uniform sampler2D texture; uniform sampler2DShadow map;
        float round(float x) { return floor(x + 0.5); }
        void main() {
            vec4 sample = texture2D(texture, gl_TexCoord[1].xy) * shadow2D(map, normal).r;
            gl_FragColor = sample * gl_Color * round(depth) * gl_Fog.color;
        }\n[vertex shader]\n#version 120
        attribute float height; varying vec3 normal; varying vec2 unread; varying float depth;
        void main() {
            gl_Position = ftransform(); gl_TexCoord[1] = gl_MultiTexCoord0; gl_FrontColor = gl_Color;
            normal = gl_NormalMatrix * gl_Normal; depth = height; unread = vec2(0);
        }\n[test]\ndraw rect -1 -1 2 2";
    let pipeline = testing::glsl(&[("shader_test", test)]);
    let locations = |index: usize, class| -> std::collections::BTreeMap<String, u32> {
        let varyings = Reflection::of(&pipeline.stages[index]).unwrap().varyings(class).unwrap();
        varyings.into_iter().map(|varying| (varying.name, varying.location)).collect()
    };
    let (mut outputs, inputs) =
        (locations(0, StorageClass::Output), locations(1, StorageClass::Input));
    assert!(outputs.remove("unread").is_some());
    assert_eq!((inputs.len(), inputs), (4, outputs));
    assert_eq!(pipeline.graphics.unwrap().vertex_attributes.len(), 5);
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_damaged_module_gives_a_pipeline_or_a_problem(
        damage in prop::collection::vec(
            (any::<prop::sample::Index>(), prop_oneof![0..80u32, any::<u32>(), Just(u32::MAX)]),
            1..5,
        ),
    ) {
        static WHOLE: std::sync::LazyLock<Pipeline> =
            std::sync::LazyLock::new(|| testing::glsl(&[("vert", VERTEX), ("frag", FRAGMENT)]));
        for whole in &WHOLE.stages {
            let mut stage = whole.clone();
            for (position, word) in &damage {
                *position.get_mut(&mut stage.spirv) = *word;
            }
            if let Ok(Pipeline { layout, graphics, .. }) = complete::pipeline(vec![stage], &Default::default()) {
                let state = graphics.unwrap();
                prop_assert!(layout.sets.len() <= 32 && state.color_attachments.len() <= 8);
                prop_assert!(state.vertex_attributes.len() <= 128);
            }
        }
    }
}

#[test]
fn a_lone_tessellation_or_geometry_stage_gets_the_stages_that_it_needs() {
    use StageKind::*;
    let tessellated = [Vertex, TessellationControl, TessellationEvaluation];
    let input = "#version 450\nlayout(location = 1) in vec4 v[];";
    for (extension, rest, kinds) in [
        (
            "tesc",
            "layout(vertices = 3) out; void main() { gl_TessLevelOuter[0] = v[1].x; }",
            &tessellated[..],
        ),
        (
            "tese",
            "layout(quads) in; layout(location = 0) patch in vec4 p; void main() { gl_Position = v[3] + p; }",
            &tessellated,
        ),
        (
            "geom",
            "layout(points) in; layout(points, max_vertices = 1) out; void main() { gl_Position = v[0]; EmitVertex(); }",
            &[Vertex, Geometry],
        ),
    ] {
        let pipeline = testing::glsl(&[(extension, &format!("{input}{rest}"))]);
        assert_eq!(pipeline.stages.iter().map(|stage| stage.kind).collect::<Vec<_>>(), kinds);
        crate::backend::compile(&pipeline, &Default::default(), Default::default()).unwrap();
    }
}
