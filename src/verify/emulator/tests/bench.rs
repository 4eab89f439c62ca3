//! A small world, an ABI record and a launch, in which to run a piece of code.

use super::families;
use crate::isa::abi::*;
use crate::isa::tests::llvm;
use crate::pipeline::{Binding, DescriptorKind, Layout, Pipeline};
use crate::verify::emulator::Program;
use crate::verify::launch::*;
use crate::verify::random::mix;
use crate::verify::world::{self, ResourceId, World};

// The bindings of set 0.
pub const INPUT: u32 = 0;
pub const OUTPUT: u32 = 1;
pub const TEXTURE: u32 = 2;
pub const STORAGE_IMAGE: u32 = 3;
pub const TEXEL_BUFFER: u32 = 4;

/// Each lane has this many dwords of the input buffer, and of the output buffer.
pub const DWORDS: u32 = 16;
const STEP_LIMIT: u64 = 100_000;

/// At launch, s[0:1] and s[2:3] point to the input and the output, and s4 to the descriptors.
pub struct Bench {
    pub abi: Abi,
    pub pipeline: Pipeline,
    pub world: World,
    pub launch: Launch,
    /// Code that runs first.
    pub prologue: Vec<u8>,
}

impl Bench {
    fn new(stage: HardwareStage, launch: Launch, vgpr_inputs: &[VgprInput]) -> Bench {
        use DescriptorKind::*;
        let kinds =
            [StorageBuffer, StorageBuffer, CombinedImageSampler, StorageImage, StorageTexelBuffer];
        let bindings = (0..).zip(kinds).map(|(binding, kind)| Binding { binding, kind, count: 1 });
        let layout = Layout { sets: vec![bindings.collect()], ..Layout::default() };
        let place = |binding| DescriptorPlacement {
            set: 0,
            binding,
            dynamic: false,
            offset: 128 * binding,
            stride: 128,
        };
        let sgpr_inputs = (0..4).map(SgprInput::PushConstant).chain([SgprInput::DescriptorSet(0)]);
        let mut bench = Bench {
            abi: Abi {
                version: ABI_VERSION,
                stage,
                wave_size: 64,
                sgprs: 106,
                vgprs: 64,
                float_mode: FloatMode::default(),
                lds_bytes: 0,
                scratch_bytes_per_lane: 0,
                sgpr_inputs: (0..).zip(sgpr_inputs).collect(),
                vgpr_inputs: (0..).zip(vgpr_inputs.iter().copied()).collect(),
                descriptors: (INPUT..=TEXEL_BUFFER).map(place).collect(),
                vertex_buffers: Vec::new(),
            },
            world: World::new(&layout, 1),
            pipeline: Pipeline { layout, ..Pipeline::default() },
            launch,
            prologue: Vec::new(),
        };
        for binding in [INPUT, OUTPUT] {
            let address = bench.address(binding, 0, 0);
            bench
                .world
                .read_or_choose(world::PUSH_CONSTANTS + 8 * u64::from(binding), 8, || address);
        }
        bench
    }

    /// v0 is the lane's number in the workgroup.
    pub fn compute(lanes: u32) -> Bench {
        let stage = HardwareStage::Compute { workgroup_size: [lanes, 1, 1] };
        Bench::new(stage, Launch::Compute(Dispatch::default()), &[VgprInput::LocalId(0)])
    }

    /// Two quads, of which lanes 1 and 6 are helpers. s5 is the primitive mask, v0 and v1 are `i`
    /// and `j`. The one attribute is [`attribute`].
    pub fn fragment() -> Bench {
        let fragment = |lane: u32| Fragment {
            helper: matches!(lane, 1 | 6),
            barycentrics: [barycentrics(lane); 6],
            ..Fragment::default()
        };
        let vertex = |vertex| [0, 1, 2, 3].map(|channel| float(attribute(vertex, channel)));
        let fragments = Fragments {
            lanes: (0..8).map(fragment).collect(),
            attributes: vec![vec![[0, 1, 2].map(vertex)]],
            ..Fragments::default()
        };
        let stage = HardwareStage::Fragment(FragmentAbi {
            color_exports: vec![ExportFormat::Abgr32, ExportFormat::Float16],
            discards: true,
            ..FragmentAbi::default()
        });
        let inputs =
            [0, 1].map(|axis| VgprInput::Barycentric(Interpolation::PerspectiveSample, axis));
        Bench::new(stage, Launch::Fragment(fragments), &inputs).with(&[SgprInput::PrimitiveMask])
    }

    /// One triangle of the vertices 7, 8 and 9. s5 is the group's information and s6 the wave's, v0
    /// the primitive and v1 the vertex id.
    pub fn triangle() -> Bench {
        let stage = HardwareStage::Ngg(NggAbi { parameters: vec![[None; 4]], ..NggAbi::default() });
        let launch = Launch::Ngg {
            draw: Draw::default(),
            vertices: Vertices::Fetched(vec![7, 8, 9]),
            primitives: vec![Primitive { vertices: vec![2, 0, 1], id: 0 }],
            invocations: 0..1,
        };
        Bench::new(stage, launch, &[VgprInput::PackedPrimitive, VgprInput::VertexId])
            .with(&[SgprInput::GroupInfo, SgprInput::WaveInfo])
    }

    /// Puts more inputs in the SGPRs from s5 on.
    pub fn with(mut self, inputs: &[SgprInput]) -> Bench {
        self.abi.sgpr_inputs.extend((5..).zip(inputs.iter().copied()));
        self
    }

    pub fn id(&self, binding: u32) -> ResourceId {
        self.world.resource(0, binding).unwrap().element(0)
    }

    pub fn address(&self, binding: u32, lane: u32, dword: u32) -> u64 {
        self.world.buffer(self.id(binding)).address + u64::from(4 * (lane * DWORDS + dword))
    }

    /// Fills the input of 64 lanes, by lane and dword.
    pub fn fill(&mut self, value: impl Fn(u32, u32) -> u32) {
        for (lane, dword) in (0..64).flat_map(|lane| (0..DWORDS).map(move |dword| (lane, dword))) {
            let address = self.address(INPUT, lane, dword);
            self.world.read_or_choose(address, 4, || value(lane, dword).into());
        }
    }

    pub fn input(&self, lane: u32, dword: u32) -> u32 {
        self.world.word(self.address(INPUT, lane, dword))
    }

    /// `None` is garbage.
    pub fn output(&self, outcome: &Outcome, lane: u32, dword: u32) -> Option<u32> {
        outcome.writes.load(&self.world, self.address(OUTPUT, lane, dword), 4)
    }

    pub fn run(&self, code: &[u8]) -> Result<Outcome, Fault> {
        families::note(code, self.abi.wave_size);
        let bytes = [&self.prologue, code].concat();
        let binary = Binary { code_size: bytes.len() as u32, bytes, abi: self.abi.clone() };
        Program::new(&binary)?.run(&self.pipeline, &self.world, &self.launch, STEP_LIMIT)
    }

    pub fn run_assembly(&self, text: &str) -> Result<Outcome, Fault> {
        self.run(&llvm::assemble(text, self.abi.wave_size).unwrap_or_else(|why| panic!("{why}")))
    }

    /// Compiles functions that begin with [`ARGUMENTS`] and have the attributes `#0`.
    pub fn compile(&self, functions: &str) -> Vec<Vec<u8>> {
        let attributes = r#"attributes #0 = {
            "amdgpu-32bit-address-high-bits"="0xffff8000"
            "denormal-fp-math-f32"="preserve-sign,preserve-sign"
            "no-signed-zeros-fp-math"="true"
        }"#;
        let scratch = self.abi.scratch_bytes_per_lane > 0;
        llvm::compile(&format!("{functions}\n{attributes}"), self.abi.wave_size, scratch)
    }

    /// Runs each body as a compute shader that has the values of [`PRELUDE`].
    pub fn run_kernels(&self, globals: &str, bodies: &[impl AsRef<str>]) -> Vec<Outcome> {
        let functions = bodies.iter().enumerate().map(|(index, body)| {
            let inputs: String = (0..DWORDS).map(load_input).collect();
            format!(
                "define amdgpu_cs void @f{index}({ARGUMENTS}, i32 %lane) #0 {{
                 entry: {DESCRIPTORS} {PRELUDE} {inputs} {}
                 ret void }}\n",
                body.as_ref()
            )
        });
        let code = self.compile(&format!("{globals}\n{}", functions.collect::<String>()));
        assert_eq!(code.len(), bodies.len());
        let run = |(code, body): (&Vec<u8>, _)| {
            self.run(code).unwrap_or_else(|fault| panic!("{fault}\n{}", AsRef::<str>::as_ref(body)))
        };
        code.iter().zip(bodies).map(run).collect()
    }

    /// Holds the `%r` of each body, an `i32`, to what the function beside it gives for the lane.
    pub fn check_lanes(&self, globals: &str, cases: &[(&str, &dyn Fn(u32) -> u32)]) {
        let HardwareStage::Compute { workgroup_size: [lanes, ..] } = self.abi.stage else {
            panic!("not a compute shader")
        };
        let store = |(body, _): &(&str, _)| format!("{body}\nstore i32 %r, ptr addrspace(1) %out");
        let outcomes = self.run_kernels(globals, &cases.iter().map(store).collect::<Vec<_>>());
        for ((body, expected), outcome) in cases.iter().zip(outcomes) {
            for lane in 0..lanes {
                assert_eq!(
                    self.output(&outcome, lane, 0),
                    Some(expected(lane)),
                    "lane {lane}: {body}"
                );
            }
        }
    }
}

pub const ARGUMENTS: &str =
    "ptr addrspace(1) inreg %inputs, ptr addrspace(1) inreg %outputs, ptr addrspace(6) inreg %set";

pub const DESCRIPTORS: &str = "
    %input_buffer = load <4 x i32>, ptr addrspace(6) %set
    %at_output = getelementptr inbounds i8, ptr addrspace(6) %set, i32 128
    %output_buffer = load <4 x i32>, ptr addrspace(6) %at_output
    %at_texture = getelementptr inbounds i8, ptr addrspace(6) %set, i32 256
    %texture = load <8 x i32>, ptr addrspace(6) %at_texture
    %at_fmask = getelementptr inbounds i8, ptr addrspace(6) %set, i32 288
    %fmask = load <8 x i32>, ptr addrspace(6) %at_fmask
    %at_sampler = getelementptr inbounds i8, ptr addrspace(6) %set, i32 336
    %sampler = load <4 x i32>, ptr addrspace(6) %at_sampler
    %at_image = getelementptr inbounds i8, ptr addrspace(6) %set, i32 384
    %image = load <8 x i32>, ptr addrspace(6) %at_image
    %at_texels = getelementptr inbounds i8, ptr addrspace(6) %set, i32 512
    %texels = load <4 x i32>, ptr addrspace(6) %at_texels
";

/// Besides these, `%i0` to `%i15` are the lane's input, and `%f0` to `%f15` the same as floats.
const PRELUDE: &str = "
    %offset = mul i32 %lane, 64
    %wide_offset = zext i32 %offset to i64
    %in = getelementptr i8, ptr addrspace(1) %inputs, i64 %wide_offset
    %out = getelementptr i8, ptr addrspace(1) %outputs, i64 %wide_offset
";

fn load_input(dword: u32) -> String {
    format!(
        "%at{dword} = getelementptr i32, ptr addrspace(1) %in, i32 {dword}
         %i{dword} = load i32, ptr addrspace(1) %at{dword}
         %f{dword} = bitcast i32 %i{dword} to float\n"
    )
}

pub fn noise(lane: u32, dword: u32) -> u32 {
    mix(lane.into(), dword.into()) as u32
}

pub fn float(value: f32) -> Output {
    Output::Value(value.to_bits())
}

/// Few digits, so that interpolation is exact.
pub fn barycentrics(lane: u32) -> [f32; 2] {
    [lane as f32 / 16.0, (lane * lane) as f32 / 128.0]
}

pub fn attribute(vertex: usize, channel: usize) -> f32 {
    [1.0, 4.0, -8.0][vertex] * (channel + 1) as f32
}
