//! The system's RADV as a compiler. These tests need the package mesa-vulkan-drivers, and no GPU.

use std::io::Write;

use crate::sandbox::{Sandbox, shared};

const SUM: &str = "#version 450
    layout(binding = 0) buffer Data { float data[]; };
    void main() {
        uint i = gl_GlobalInvocationID.x;
        data[i] = sin(data[3 * i]) * cos(data[5 * i]) + exp(data[7 * i]);
    }";

#[test]
fn the_statistics_are_those_of_fossilize_replay() {
    // From this root, the databases have another prefix than in the reference.
    let Some(fossils) = shared("fossils/sascha-willems") else { return };
    let sandbox = Sandbox::new();
    sandbox.run(&format!("run radv --corpus {fossils} -o ours.csv")).exits(0);
    if !sandbox.read("ours.csv").contains("Mesa 22.3.6") {
        _ = writeln!(
            std::io::stderr(),
            "NOT RUN: the reference is of Mesa 22.3.6, and RADV is not"
        );
        return;
    }
    let reference = shared("reference/radv-22.3.6.csv").unwrap();
    let ran = sandbox.run(&format!("report {reference} ours.csv")).exits(0);
    assert_eq!(ran.stdout, "No changes in 420 shaders.\n");
}

#[test]
fn a_variable_reaches_the_driver_on_each_chip() {
    let sandbox = Sandbox::new();
    sandbox.write("shaders/sum.comp", SUM);
    let sides = "radv radv --after-env ACO_DEBUG=nosched --corpus shaders";
    sandbox
        .run(&format!("compare {sides} --chip navi21,gfx1100"))
        .exits(0)
        .prints("affected shaders (GFX10.3):")
        .prints("affected shaders (GFX1100):");
    sandbox.run(&format!("show sum.comp {sides}")).exits(0).prints("buffer_load_dword");
}

#[test]
fn a_lone_stage_keeps_its_inputs_and_outputs() {
    let sandbox = Sandbox::new();
    let ports = "#version 450\nlayout(location = 0) in vec4 a; layout(location = 0) out vec4 b;";
    sandbox.write("shaders/one.vert", format!("{ports} void main() {{ b = sin(a); }}"));
    sandbox.write("shaders/two.frag", format!("{ports} void main() {{ b = cos(a); }}"));
    sandbox.run("run radv --corpus shaders -o out.csv").exits(0);
    assert_eq!(sandbox.read("out.csv").lines().count(), 3);
    sandbox.run("show one radv --corpus shaders").exits(0).prints("v_sin_f32");
    sandbox.run("show two radv --corpus shaders").exits(0).prints("v_cos_f32").prints("v_interp");
}

#[test]
fn a_driver_that_cannot_be_used_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("icd.json", r#"{"ICD": {"library_path": "./absent.so"}}"#);
    sandbox.run("run vulkan:icd.json -o out.csv").exits(2).says("absent.so");
    sandbox.run("run radv --chip navi99 -o out.csv").exits(2).says("navi99");
    sandbox.run("run radv --env RADV_FORCE_FAMILY=navi98 -o out.csv").exits(2).says("navi98");
}
