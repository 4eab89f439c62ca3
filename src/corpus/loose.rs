//! Shader files in a folder. Those that share a stem make one pipeline.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::source::{FileName, Language, Source};
use super::{Entry, Listing, Loader, PipelineType, Problem, Settings, complete};
use crate::pipeline::reflect::Module;
use crate::pipeline::{Pipeline, Stage, StageKind};

/// One entry point of one file.
struct Shader {
    source: Source,
    kind: StageKind,
    entry_point: String,
    /// The name of a pipeline that has only this shader.
    own_name: String,
}

struct Files {
    shaders: Vec<Shader>,
    settings: Arc<Settings>,
}

pub fn list(files: Vec<PathBuf>, database: Arc<str>, settings: Arc<Settings>) -> Listing {
    let mut stems: BTreeMap<String, Vec<(FileName, PathBuf)>> = BTreeMap::new();
    for path in files {
        if let Some(name) = FileName::of(&path) {
            stems.entry(name.stem.clone()).or_default().push((name, path));
        }
    }
    Box::new(
        stems.into_iter().flat_map(move |(stem, files)| group(stem, files, &database, &settings)),
    )
}

fn group(
    stem: String,
    mut files: Vec<(FileName, PathBuf)>,
    database: &Arc<str>,
    settings: &Arc<Settings>,
) -> Vec<Result<Entry, Problem>> {
    // `a.frag.spv` is what was made of `a.frag`.
    files.sort_by(|(a, _), (b, _)| (&a.base, a.language).cmp(&(&b.base, b.language)));
    let mut hidden = Vec::new();
    files.dedup_by(|(later, path), (first, read)| {
        let is_twin = later.base == first.base;
        if is_twin && (first.language != Language::Binary || later.language == Language::Binary) {
            let cause = format!("it is not read, since {} has its name", read.display());
            hidden.push(Err(Problem::harmless(path.display(), cause)));
        }
        is_twin
    });

    let mut listed = Vec::new();
    let mut shaders = Vec::new();
    for (name, path) in files {
        match shaders_of(name, path, settings) {
            Ok(found) => shaders.extend(found),
            Err(problem) => listed.push(Err(problem)),
        }
    }
    let (mut graphics, mut alone): (Vec<_>, Vec<_>) = (shaders.into_iter())
        .partition(|shader| PipelineType::of(shader.kind) == PipelineType::Graphics);
    graphics.sort_by_key(|shader| shader.kind);
    let has = |kind| graphics.iter().any(|shader| shader.kind == kind);
    let ambiguous = graphics.windows(2).any(|pair| pair[0].kind == pair[1].kind)
        || (has(StageKind::Vertex) && has(StageKind::Mesh));
    // Without one of its stages the pipeline would be another, under the same name.
    if ambiguous || !listed.is_empty() {
        alone.append(&mut graphics);
    }

    let mut add = |name, shaders: Vec<Shader>| {
        let kind = PipelineType::of(shaders[0].kind);
        let loader = Arc::new(Files { shaders, settings: settings.clone() });
        listed.push(Ok(Entry::named(database.clone(), kind, name, loader)));
    };
    if !graphics.is_empty() {
        add(stem, graphics);
    }
    alone.into_iter().for_each(|shader| add(shader.own_name.clone(), vec![shader]));
    listed.extend(hidden);
    listed
}

fn shaders_of(name: FileName, path: PathBuf, settings: &Settings) -> Result<Vec<Shader>, Problem> {
    let FileName { base, stage, language, .. } = name;
    language.role().map(|role| role.tool()).transpose()?;
    let source = Source { path, language, stage, entry_point: None, include_folders: Vec::new() };
    if let (Language::Glsl | Language::Hlsl, Some(kind)) = (language, stage) {
        return Ok(vec![Shader { source, kind, entry_point: "main".into(), own_name: base }]);
    }
    let problem = |cause| Problem::new(source.path.display(), cause);
    let words = source.read(&[], settings).map_err(problem)?;
    let module = Module::parse(&words).map_err(problem)?;
    module.check_complete().map_err(problem)?;
    let mut uses: BTreeMap<&str, usize> = BTreeMap::new();
    module.entry_points.iter().for_each(|entry| *uses.entry(&entry.name).or_default() += 1);
    let shaders = module.entry_points.iter().map(|entry| {
        let own_name = match (module.entry_points.len(), uses[entry.name.as_str()]) {
            (1, _) => base.clone(),
            (_, 1) => format!("{base}:{}", entry.name),
            _ => format!("{base}:{}.{}", entry.name, super::source::extension(entry.kind)),
        };
        Shader {
            source: source.clone(),
            kind: entry.kind,
            entry_point: entry.name.clone(),
            own_name,
        }
    });
    Ok(shaders.collect())
}

impl Loader for Files {
    fn load(&self, _: u64) -> Result<Option<Pipeline>, Problem> {
        let mut stages = Vec::new();
        for Shader { source, kind, entry_point, .. } in &self.shaders {
            let spirv = (source.read(&[], &self.settings))
                .map_err(|cause| Problem::in_loading(source.path.display(), cause))?;
            stages.push(Stage::new(*kind, spirv, entry_point));
        }
        complete::pipeline(stages, &Default::default()).map(Some).map_err(|cause| {
            let mut paths: Vec<_> =
                self.shaders.iter().map(|shader| shader.source.path.to_string_lossy()).collect();
            paths.dedup();
            Problem::new(paths.join(" with "), cause)
        })
    }
}
