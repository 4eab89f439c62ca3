//! Pipelines for the tests of every part.

use std::io::Write;
use std::path::{Path, PathBuf};

use proptest::test_runner::{Config as ProptestConfig, RngSeed};

use super::{Settings, entries};
use crate::pipeline::Pipeline;

/// A property test that draws the same cases in every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Every pipeline under `paths` with its name. Any problem but a harmless one fails the test.
pub fn load_all(paths: &[PathBuf]) -> Vec<(String, Pipeline)> {
    // Beside the test program, so that a second run starts no compiler.
    let cache = std::env::current_exe().ok().map(|program| program.with_file_name("test-spirv"));
    let mut loaded = Vec::new();
    for item in entries(paths, &Settings { cache, ..Settings::default() }).unwrap() {
        match item.and_then(|entry| Ok((entry.load()?, entry.name))) {
            Ok((pipeline, name)) => loaded.extend(pipeline.map(|pipeline| (name, pipeline))),
            Err(problem) => assert!(problem.harmless, "{problem}"),
        }
    }
    loaded
}

/// The one pipeline of some files, each given by its extension (`vert`, `comp.hlsl`) and text.
pub fn glsl(stages: &[(&str, &str)]) -> Pipeline {
    // The same files get the same path, which is part of the cache's key.
    let name = blake3::hash(format!("{stages:?}").as_bytes()).to_hex();
    let folder = std::env::current_exe().unwrap().with_file_name("test-sources").join(&name[..16]);
    std::fs::create_dir_all(&folder).unwrap();
    for (extension, text) in stages {
        let mut file = tempfile::NamedTempFile::new_in(&folder).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.persist(folder.join(format!("test.{extension}"))).unwrap();
    }
    let mut loaded = load_all(&[folder]);
    assert_eq!(loaded.len(), 1, "the files make one pipeline");
    loaded.remove(0).1
}

pub fn builtin() -> Vec<(String, Pipeline)> {
    load_all(&[])
}

/// A path in the folder of real data. Without that folder, says that the test did not run.
pub fn shared(path: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("SHADERDIFF_SHARED");
    if folder.is_none() {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        _ = writeln!(std::io::stderr(), "NOT RUN: {test} needs SHADERDIFF_SHARED");
    }
    Some(Path::new(&folder?).join(path))
}

/// The pipelines of the real archives.
pub fn fossils() -> Option<Vec<(String, Pipeline)>> {
    Some(load_all(&[shared("fossils")?]))
}
