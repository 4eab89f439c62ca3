//! Holds `corpus/` to what it promises.

use std::fs;
use std::path::{Path, PathBuf};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus")
}

/// The text of a source, followed by that of each file that it includes.
fn with_includes(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let names = text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next());
    let included: String = names.map(|name| with_includes(&path.with_file_name(name))).collect();
    text + &included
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
            let checksum = crc32fast::hash(with_includes(&folder().join(source)).as_bytes());
            assert!(
                recorded.lines().any(|line| line == format!("{checksum:08x} {form} {source}")),
                "corpus/spirv/{source}.spv is stale: run scripts/build-corpus"
            );
            bytes += fs::metadata(folder().join(format!("spirv/{source}.spv"))).unwrap().len();
        }
    }
    assert!(bytes < 5_000_000, "{bytes} bytes of SPIR-V");
}
