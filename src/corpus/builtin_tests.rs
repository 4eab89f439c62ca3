//! Holds `corpus/` to what it promises.

use std::fs;
use std::path::{Path, PathBuf};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus")
}

#[test]
fn the_spirv_is_that_of_the_sources() {
    let read = |name| fs::read_to_string(folder().join(name)).unwrap();
    let (manifest, recorded) = (read("manifest.toml"), read("spirv/sources.txt"));
    let manifest: toml::Table = toml::from_str(&manifest).unwrap();
    let mut bytes = 0;
    for pipeline in manifest["pipelines"].as_table().unwrap().values() {
        let optimize = pipeline.get("optimize").and_then(toml::Value::as_bool);
        let form = if optimize == Some(true) { "optimized" } else { "plain" };
        for source in pipeline["stages"].as_array().unwrap() {
            let source = source.as_str().unwrap();
            let checksum =
                super::prebuilt::checksum(&folder().join(source), &Default::default()).unwrap();
            assert!(
                recorded.lines().any(|line| line == format!("{checksum} {form} {source}")),
                "corpus/spirv/{source}.spv is stale: run scripts/build-corpus"
            );
            bytes += fs::metadata(folder().join(format!("spirv/{source}.spv"))).unwrap().len();
        }
    }
    assert!(bytes < 5_000_000, "{bytes} bytes of SPIR-V");
}
