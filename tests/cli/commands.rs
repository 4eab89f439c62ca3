//! Each command's main job, and its answers to bad arguments.

use crate::sandbox::Sandbox;

#[test]
fn options_are_listed_and_a_misspelt_one_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("options").exits(0).prints("ra.phi-affinity=killed|all|none");
    sandbox.run("run --set ra.phi-afinity=all").exits(2).says("did you mean `ra.phi-affinity`?");
}
