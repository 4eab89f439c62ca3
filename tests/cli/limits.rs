//! Past each limit comes a refusal that names it, and the configuration can move the limit.

use std::fs::File;

use crate::sandbox::{Ran, Sandbox};
use crate::spirv::Module;
use crate::tiny::tiny;

/// Gives each process 30 seconds of CPU and `mib` of data, which includes the threads' stacks.
fn capped(sandbox: &Sandbox, mib: u32, line: &str) -> Ran {
    sandbox.run_in_shell(&format!("ulimit -t 30; ulimit -d {}", mib << 10), &format!("{line} -j1"))
}

fn configure(sandbox: &Sandbox, limit: &str) {
    sandbox.write("shaderdiff.toml", format!("corpus = 'shaders'\n[limits]\n{limit}\n"));
}

#[test]
fn the_size_of_a_module() {
    let (sandbox, run) = (Sandbox::with_shaders(["a"]), format!("run {} -o a.csv", tiny("")));
    File::create(sandbox.path("shaders/big.comp.spv")).unwrap().set_len((256 << 20) + 4).unwrap();
    capped(&sandbox, 200, &run).exits(1).says("over the limit of 256 MiB");
    let padding = 0x0001_0000u32.to_le_bytes().repeat(1 << 18);
    sandbox.write("shaders/big.comp.spv", [Module::trivial(""), padding].concat());
    configure(&sandbox, "module-mib = 1");
    capped(&sandbox, 200, &run).exits(1).says("over the limit of 1 MiB");
    configure(&sandbox, "module-mib = 2");
    capped(&sandbox, 200, &run).exits(0).prints("Compiled 2 of 2");
}

#[test]
fn the_size_of_an_archive_entry() {
    let mut packer = libdeflater::Compressor::new(libdeflater::CompressionLvl::new(1).unwrap());
    let mut payload = vec![0; 4 << 20];
    let length = packer.zlib_compress(&vec![0; 257 << 20], &mut payload).unwrap();
    payload.truncate(length);
    let sandbox = Sandbox::with_shaders(["a"]);
    // The second entry lies about its size.
    for (announced, complaint) in [(257 << 20, "over the limit of 256 MiB"), (100, "bomb.foz")] {
        let header = [payload.len() as u32, 2, 0, announced].map(u32::to_le_bytes).concat();
        let name = format!("{:024x}{:016x}", 7, 1);
        sandbox.write(
            "shaders/bomb.foz",
            [b"\x81FOSSILIZEDB\0\0\0\x06", name.as_bytes(), &header, &payload].concat(),
        );
        capped(&sandbox, 200, &format!("run {} -o a.csv", tiny("")))
            .exits(1)
            .says(complaint)
            .prints("Compiled 1 of");
    }
}

#[test]
fn the_depth_of_control_flow() {
    let sandbox = Sandbox::with_shaders(["a"]);
    for depth in [1000, 1100, 100_000] {
        sandbox.write(&format!("shaders/deep{depth}.comp.spv"), Module::nested_ifs(depth));
    }
    let errors = || {
        capped(&sandbox, 1024, "run -o a.csv --set validate=off").exits(1);
        sandbox.column("a.csv", "Error")
    };
    let usual = errors();
    assert_eq!(usual["deep1000"], "");
    for name in ["deep1100", "deep100000"] {
        assert!(usual[name].contains("limit") && usual[name].contains("1024"), "{}", usual[name]);
    }
    configure(&sandbox, "nesting = 1200");
    assert_eq!(errors()["deep1100"], "");
}

#[test]
fn the_size_of_a_shader_after_inlining() {
    let sandbox = Sandbox::with_shaders(["a"]);
    sandbox.write("shaders/huge.comp.spv", Module::doubling_calls(60));
    sandbox.write("shaders/modest.comp.spv", Module::doubling_calls(8));
    let errors = || {
        capped(&sandbox, 1024, "run -o a.csv").exits(1);
        sandbox.column("a.csv", "Error")
    };
    let usual = errors();
    assert!(
        usual["huge"].contains("limit") && usual["huge"].contains("4000000"),
        "{}",
        usual["huge"]
    );
    assert_eq!(usual["modest"], "");
    configure(&sandbox, "instructions = 100");
    assert!(errors()["modest"].contains("100"));
}

#[test]
fn the_time_of_a_pipeline() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    configure(&sandbox, "seconds = 1.5");
    let run = format!("run {} -o a.csv", tiny("a:do=hang"));
    capped(&sandbox, 200, &run).exits(1).prints("past the time limit of 1.5 s");
    sandbox.run(&format!("{run} --timeout 0")).exits(2).says("must be above 0");
}

#[test]
fn the_memory_of_a_pipeline() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    let run = format!("run {} -o a.csv", tiny("a:do=nibble"));
    configure(&sandbox, "memory-mib = 50");
    capped(&sandbox, 200, &run).exits(1).prints("past the memory limit of 50 MiB");
    configure(&sandbox, "memory-mib = 150");
    capped(&sandbox, 200, &run).exits(0);
}

#[test]
fn the_length_of_a_line_of_results() {
    let sandbox = Sandbox::with_shaders(["a"]);
    sandbox.run(&format!("run {} -o a.csv", tiny(""))).exits(0);
    sandbox.write("long.csv", sandbox.read("a.csv").replace("a.comp", &"a".repeat(1 << 20)));
    capped(&sandbox, 200, "report a.csv long.csv")
        .exits(2)
        .says("long.csv:2")
        .says("the limit is 1 MiB");
    File::create(sandbox.path("endless.csv")).unwrap().set_len(1 << 30).unwrap();
    capped(&sandbox, 200, "report a.csv endless.csv").exits(2).says("the limit is 1 MiB");
    configure(&sandbox, "line-mib = 2");
    capped(&sandbox, 200, "report a.csv long.csv").exits(0).prints("No changes");
}
