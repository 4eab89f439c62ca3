//! Shader source, which goes through the user's own compilers.

use crate::sandbox::{Ran, Sandbox};

const GLSL: &str = "#version 450\nlayout(binding = 0) buffer B { uint x; }; void main() { x = 7; }";
const HLSL: &str = "cbuffer C : register(b0) { float2 uv; };
    Texture2D image : register(t0);
    SamplerState filter : register(s0);
    RWStructuredBuffer<float4> sums : register(u0);
    [numthreads(1, 1, 1)] void main() { sums[0] = WaveActiveSum(image.SampleLevel(filter, uv, 0)); }";

#[test]
fn a_missing_tool_is_named_once_with_its_package() {
    let sandbox = Sandbox::new();
    for name in ["a.comp", "b.comp", "c/d.COMP"] {
        sandbox.write(&format!("shaders/{name}"), GLSL);
    }
    let ran = Ran::of(sandbox.command("run --corpus shaders -o out.csv").env("PATH", "")).exits(2);
    assert_eq!(ran.stderr.matches("(package glslang-tools)").count(), 1, "{}", ran.stderr);
}

#[test]
fn either_compiler_takes_glsl_and_hlsl_and_its_own_error_is_shown() {
    for tool in ["glslc", "glslangValidator"] {
        let sandbox = Sandbox::new();
        sandbox.write("shaders/a.comp", GLSL);
        sandbox.write("shaders/b.cs.hlsl", HLSL);
        sandbox.write("shaders/c.comp", GLSL.replace("x = 7", "nowhere = 7"));
        let mut command = sandbox.command("run radv --corpus shaders -o out.csv");
        command.env("SHADERDIFF_GLSL_COMPILER", tool).env("SHADERDIFF_HLSL_COMPILER", tool);
        Ran::of(&mut command)
            .says(&format!("c.comp: {tool} failed"))
            .says("'nowhere' : undeclared");
        assert_eq!(sandbox.read("out.csv").matches(",ok,").count(), 2);
    }
}
