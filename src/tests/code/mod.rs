//! What the backend makes of a few lines of GLSL. The verifier runs each of these shaders too.

mod combine;
mod emit;
mod features;
mod reader;

use super::{backend, binary, executables, reports, statistic};
use crate::corpus::testing;
use crate::protocol::{Executable, Want};
use crate::verify::Verdict;

const PRELUDE: &str = "#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Floats { vec4 floats[]; };
layout(binding = 1) readonly buffer Words { uvec4 words[]; };
layout(binding = 2) readonly buffer Halves { f16vec4 halves[]; };
layout(binding = 3) writeonly buffer FloatResults { float floats_out[]; };
layout(binding = 4) writeonly buffer WordResults { uint words_out[]; };
layout(binding = 5) writeonly buffer HalfResults { f16vec2 halves_out[]; };
layout(binding = 6) uniform sampler2DArray layers[4];
layout(binding = 7) uniform sampler3D volume;
layout(push_constant) uniform Constants { uint count; };
shared uint tile[8192];
#define lane gl_LocalInvocationID.x
#define F floats_out[lane]
#define U words_out[lane]
#define H halves_out[lane]
void main() {
    vec4 f = floats[lane];
    uvec4 u = words[lane];
    f16vec4 h = halves[lane];
";

struct Code(Executable);

/// `settings` is a list like `opt.combine=off wave=32`.
#[track_caller]
fn compiled_with(settings: &str, body: &str) -> Code {
    compiled_file(settings, "comp", &format!("{PRELUDE}{body}\n}}"))
}

#[track_caller]
fn compiled_file(settings: &str, extension: &str, body: &str) -> Code {
    let pipeline = testing::glsl(&[(extension, body)]);
    let settings = settings.split_whitespace().map(|setting| setting.split_once('=').unwrap());
    let mut backend = backend(&settings.collect::<Vec<_>>());
    let want = Want { binary: true, assembly: true, ..Want::default() };
    let code = Code(executables(&mut backend, body, &pipeline, want).remove(0));
    let report = reports(&pipeline, &[(code.0.name.clone(), binary(&code.0))], 1).remove(0);
    assert_eq!(report.verdict, Verdict::Verified, "{body}\n{}", code.text());
    code
}

#[track_caller]
fn compiled(body: &str) -> Code {
    compiled_with("", body)
}

impl Code {
    fn text(&self) -> &str {
        self.0.assembly.as_ref().expect("it was asked for")
    }

    /// Asserts how many lines hold all the words of each pattern.
    #[track_caller]
    fn has(&self, expected: &[(usize, &str)]) -> &Self {
        let matches =
            |line: &str, pattern: &str| pattern.split(' ').all(|word| line.contains(word));
        let count = |pattern| self.text().lines().filter(|line| matches(line, pattern)).count();
        let found: Vec<_> =
            expected.iter().map(|&(_, pattern)| (count(pattern), pattern)).collect();
        assert_eq!(found, expected, "in\n{}", self.text());
        self
    }

    fn statistic(&self, name: &str) -> u64 {
        statistic(&self.0, name)
    }
}
