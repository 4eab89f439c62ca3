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

/// The first name of every `crate::` path outside the part's tests.
fn parts_used_by(part: &str) -> Vec<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let is_test = |path: &Path| {
        let names = path.strip_prefix(&source).unwrap().with_extension("");
        names.iter().any(|name| name == "tests" || name == "testing" || name == "answers")
    };
    let roots = [source.join(part), source.join(format!("{part}.rs"))];
    let files =
        roots.iter().filter(|root| root.exists()).flat_map(WalkDir::new).map(Result::unwrap);
    let mut used = Vec::new();
    for file in
        files.filter(|file| file.path().extension() == Some("rs".as_ref()) && !is_test(file.path()))
    {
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
