//! Drivers' names for executables, and the stages that they stand for.

/// One spelling for RADV's old and new names: `Vertex + Geometry Shader` is `vertex + geometry`.
pub fn executable_name(name: &str) -> String {
    let name = name.replace(char::is_whitespace, " ");
    let lower = name.to_lowercase();
    match lower.strip_suffix(" shader").or(lower.strip_suffix(" shaders")) {
        Some("gs copy") => "geometry copy".into(),
        Some(stages) => stages.into(),
        None => name,
    }
}

/// Each stage's name, then what else drivers and people call it.
const STAGES: [&[&str]; 14] = [
    &["vertex", "vs", "vert", "bvert", "coord"],
    &["tessellation control", "tcs", "tesc", "hs", "tess ctrl"],
    &["tessellation evaluation", "tes", "tese", "ds", "tess eval"],
    &["geometry", "gs", "geom"],
    &["task"],
    &["mesh"],
    &["fragment", "fs", "ps", "frag", "pixel"],
    &["compute", "cs", "comp"],
    &["ray generation", "raygen"],
    &["any hit"],
    &["closest hit"],
    &["miss"],
    &["intersection"],
    &["callable"],
];

pub fn names() -> impl Iterator<Item = &'static str> {
    STAGES.iter().map(|spellings| spellings[0])
}

/// With a space at each end, so that `contains` finds whole words.
fn words(name: &str) -> String {
    format!(" {} ", name.to_lowercase().replace(['_', '-'], " "))
}

fn spellings(stage: &str) -> Option<&'static [&'static str]> {
    STAGES.into_iter().find(|spellings| spellings.contains(&words(stage).trim()))
}

pub fn is_known(stage: &str) -> bool {
    spellings(stage).is_some()
}

/// Whether an executable holds `stage`, which can also be a driver's own term, such as `FS SIMD8`.
pub fn includes(executable: &str, stage: &str) -> bool {
    let executable = words(executable);
    let holds = |name: &str| executable.contains(&words(name));
    holds(&executable_name(stage))
        || spellings(stage).is_some_and(|all| all.iter().any(|name| holds(name)))
}
