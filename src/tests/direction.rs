//! Holds each part of `src/` to the parts that it may use. Tests may use any.

use std::path::Path;

use walkdir::WalkDir;

const MAY_USE: &[(&str, &[&str])] = &[
    ("pipeline", &[]),
    ("isa", &[]),
    ("results", &[]),
    ("backend", &["pipeline", "isa"]),
    ("corpus", &["pipeline"]),
    ("protocol", &["pipeline", "isa"]),
    ("worker", &["pipeline", "isa", "protocol", "backend"]),
    ("verify", &["pipeline", "isa", "protocol"]),
    ("harness", &["pipeline", "isa", "protocol", "corpus", "worker", "verify", "results"]),
    ("compare", &["results"]),
    ("report", &["results", "compare"]),
    ("workflow", &["protocol", "results", "harness", "compare", "report"]),
];

/// Whether the `mod.rs` beside a file or folder declares it for tests alone.
fn is_test_module(path: &Path) -> bool {
    let declaration = format!("mod {};", path.file_stem().unwrap().display());
    let parent = std::fs::read_to_string(path.with_file_name("mod.rs")).unwrap_or_default();
    let is_for_tests = |line: &str| line == "#[cfg(test)]" || line.starts_with("#[cfg(all(test");
    let mut pairs = parent.lines().zip(parent.lines().skip(1));
    pairs.any(|(attribute, item)| is_for_tests(attribute) && item.ends_with(&declaration))
}

/// The first name of every `crate::` path outside the part's tests.
fn parts_used_by(part: &str) -> Vec<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let roots = [source.join(part), source.join(format!("{part}.rs"))];
    let walk = |root| WalkDir::new(root).into_iter().filter_entry(|it| !is_test_module(it.path()));
    let files = roots.iter().filter(|root| root.exists()).flat_map(walk).map(Result::unwrap);
    let mut used = Vec::new();
    for file in files.filter(|file| file.path().extension() == Some("rs".as_ref())) {
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code = text.split("\nmod tests {").next().unwrap();
        let name = |path: &str| path.chars().take_while(char::is_ascii_lowercase).collect();
        used.extend(code.split("crate::").skip(1).map(name));
    }
    used
}

#[test]
fn data_goes_one_way() {
    for (part, allowed) in MAY_USE {
        let mut used = parts_used_by(part);
        used.retain(|other| other != part && !allowed.contains(&other.as_str()));
        assert_eq!(
            used, [""; 0],
            "`{part}` may only use {allowed:?}, each through its own `crate::` path"
        );
    }
    assert!(parts_used_by("worker").contains(&"backend".into()), "the search finds nothing");
}
