//! A manifest lists pipelines, and the constants and defines that multiply each into permutations.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use toml::Value;

use super::complete::{self, Formats};
use super::source::{self, FileName, Language, Source};
use super::{Entry, Listing, Loader, PipelineType, Problem, Settings, formats, listing_of, module};
use crate::pipeline::reflect::{Module, Scalar, SpecConstant};
use crate::pipeline::{Pipeline, Specialization, Stage, StageKind};

pub const FILE_NAME: &str = "manifest.toml";
const VERSION: u32 = 1;
const MAX_PERMUTATIONS: u64 = 1 << 24;

/// The manifest and the SPIR-V of `corpus/`, by their paths in it. `build.rs` writes this.
static BUILTIN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/builtin_corpus.rs"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Manifest {
    #[serde(default)]
    include: Vec<PathBuf>,
    #[serde(default)]
    pipelines: BTreeMap<String, Section>,
    #[serde(default, rename = "version")]
    _version: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Section {
    stages: Vec<StageFile>,
    #[serde(default)]
    vertex_formats: Vec<String>,
    #[serde(default)]
    attachments: Vec<String>,
    #[serde(default)]
    constants: BTreeMap<String, Value>,
    #[serde(default)]
    defines: BTreeMap<String, Value>,
    samples: Option<u32>,
    subgroup_size: Option<u32>,
    #[serde(default)]
    robust_buffer_access: bool,
    /// For the script that builds the SPIR-V.
    #[serde(default, rename = "optimize")]
    _optimize: bool,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a path, or { file, stage, entry }")]
enum StageFile {
    Path(String),
    Table { file: String, stage: Option<String>, entry: Option<String> },
}

/// Where a manifest's files are.
#[derive(Clone)]
enum Folder {
    Builtin,
    Disk(PathBuf),
}

pub fn list_builtin(settings: Arc<Settings>) -> Result<Listing, Problem> {
    let place = "the built-in corpus";
    let text = builtin(FILE_NAME).map_err(|cause| Problem::new(place, cause))?;
    list_text(&String::from_utf8_lossy(text), place.into(), Folder::Builtin, "corpus", settings)
}

fn builtin(path: &str) -> Result<&'static [u8]> {
    let found = BUILTIN.iter().find(|(name, _)| *name == path);
    Ok(found.with_context(|| format!("{path} was missing when this program was built"))?.1)
}

pub fn list(path: &Path, database: &str, settings: Arc<Settings>) -> Result<Listing, Problem> {
    let place = path.display().to_string();
    let text = module::read_text(path, &settings).map_err(|cause| Problem::new(&place, cause))?;
    let folder = Folder::Disk(path.parent().unwrap_or(path).to_owned());
    list_text(&text, place, folder, database, settings)
}

fn parse(text: &str) -> Result<Manifest> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<u32>,
    }
    // A later version's keys would be refused with a less useful message.
    let version = toml::from_str::<Versioned>(text)?.version.unwrap_or(VERSION);
    ensure!(version == VERSION, "version {version} is not supported: this program reads {VERSION}");
    let manifest: Manifest = toml::from_str(text)?;
    ensure!(!manifest.pipelines.is_empty(), "it lists no [pipelines.NAME]");
    Ok(manifest)
}

fn list_text(
    text: &str,
    place: String,
    folder: Folder,
    database: &str,
    settings: Arc<Settings>,
) -> Result<Listing, Problem> {
    let Manifest { include, pipelines, .. } =
        parse(text).map_err(|cause| Problem::new(&place, cause))?;
    let context = Arc::new(Shared { place, folder, database: database.into(), include, settings });
    Ok(Box::new(pipelines.into_iter().flat_map(move |(name, section)| {
        let family = Family::new(&name, section, context.clone());
        listing_of(family.map(Family::list).map_err(|cause| context.problem(&name, cause)))
    })))
}

/// What the pipelines of one manifest have in common.
struct Shared {
    place: String,
    folder: Folder,
    database: String,
    include: Vec<PathBuf>,
    settings: Arc<Settings>,
}

impl Shared {
    fn problem(&self, name: &str, cause: anyhow::Error) -> Problem {
        // A missing tool is not this pipeline's fault.
        (cause.downcast()).unwrap_or_else(|cause| {
            Problem::in_loading(format_args!("{}, {name}", self.place), cause)
        })
    }

    fn member(&self, stage: StageFile, has_defines: bool) -> Result<Member> {
        let (file, stage, entry_point) = match stage {
            StageFile::Path(file) => (file, None, None),
            StageFile::Table { file, stage, entry } => (file, stage, entry),
        };
        let file = file.replace('\\', "/");
        let name = FileName::of(file.as_ref())
            .with_context(|| format!("{file} is not SPIR-V, GLSL or HLSL, by its extension"))?;
        let by_name = |name: String| {
            source::stage_by_name(&name).with_context(|| format!("unknown stage `{name}`"))
        };
        let stage = stage.map(by_name).transpose()?.or(name.stage);
        let prebuilt = format!("spirv/{file}.spv");
        let code = match &self.folder {
            Folder::Builtin => Code::Builtin(builtin(&prebuilt).or_else(|_| builtin(&file))?),
            Folder::Disk(folder) => {
                let (path, language) = match folder.join(prebuilt) {
                    path if !has_defines && path.exists() => {
                        super::prebuilt::check(folder, &file, &self.settings)?;
                        (path, Language::Binary)
                    }
                    _ => (folder.join(&file), name.language),
                };
                path.metadata().with_context(|| path.display().to_string())?;
                language.role().map(|role| role.tool()).transpose()?;
                let include_folders = self.include.iter().map(|path| folder.join(path)).collect();
                let entry_point = entry_point.clone();
                Code::Disk(Source { path, language, stage, entry_point, include_folders })
            }
        };
        Ok(Member { file, code, stage, entry_point, without_defines: OnceLock::new() })
    }
}

enum Code {
    Builtin(&'static [u8]),
    Disk(Source),
}

/// One stage of a [`Family`].
struct Member {
    file: String,
    code: Code,
    stage: Option<StageKind>,
    entry_point: Option<String>,
    /// Permutations that differ only in constants read the file once.
    without_defines: OnceLock<Template>,
}

/// A stage before it is specialized.
struct Template {
    stage: Stage,
    constants: Vec<SpecConstant>,
}

impl Member {
    fn read(&self, defines: &[(&str, &str)], settings: &Settings) -> Result<Template> {
        let spirv = match &self.code {
            Code::Builtin(bytes) => module::words(bytes)?,
            Code::Disk(source) => source.read(defines, settings)?,
        };
        let module = Module::parse(&spirv)?;
        let mut fitting = module.entry_points.iter().filter(|entry| {
            self.stage.is_none_or(|kind| kind == entry.kind)
                && self.entry_point.as_ref().is_none_or(|name| *name == entry.name)
        });
        let (kind, entry_point) = match (fitting.next(), fitting.next()) {
            (Some(entry), None) => (entry.kind, entry.name.clone()),
            (None, _) => bail!("it has no such entry point"),
            _ => bail!("it has several entry points: choose one with {{ file, entry }}"),
        };
        let constants = module.spec_constants()?;
        Ok(Template { stage: Stage::new(kind, spirv, &entry_point), constants })
    }

    /// The stage, specialized with those of the constants that it declares. It marks them as used.
    fn load(
        &self,
        defines: &[(&str, &str)],
        constants: &mut [(&Axis, &Value, bool)],
        settings: &Settings,
    ) -> Result<Stage> {
        let template = match self.without_defines.get() {
            _ if !defines.is_empty() => &self.read(defines, settings)?,
            Some(template) => template,
            None => {
                let template = self.read(&[], settings)?;
                self.without_defines.get_or_init(|| template)
            }
        };
        let mut specialization = Vec::new();
        for declared in &template.constants {
            for (axis, value, used) in constants.iter_mut() {
                if declared.name.as_ref() == Some(&axis.key) || axis.key.parse() == Ok(declared.id)
                {
                    let (id, scalar) = (declared.id, declared.scalar);
                    let value = bits(value, scalar).with_context(|| {
                        format!("constant {} is a {scalar:?}, which cannot be {value}", axis.key)
                    })?;
                    specialization.push(Specialization {
                        id,
                        value,
                        bytes: (scalar.bits() / 8) as u8,
                    });
                    *used = true;
                }
            }
        }
        specialization.dedup_by_key(|constant| constant.id);
        Ok(Stage { specialization, ..template.stage.clone() })
    }
}

fn bits(value: &Value, scalar: Scalar) -> Option<u64> {
    let float = value.as_float().or(value.as_integer().map(|integer| integer as f64));
    let integer = value.as_integer().or(value.as_bool().map(i64::from)).map(i128::from);
    let within = |low: i128, bits: u32| {
        let fitting = integer.filter(|integer| (low..low + (1 << bits)).contains(integer));
        fitting.map(|integer| integer as u64 & u64::MAX >> (64 - bits))
    };
    match scalar {
        Scalar::Bool => within(0, 1),
        Scalar::Unsigned(bits) => within(0, bits),
        Scalar::Signed(bits) => within(-1 << (bits - 1), bits),
        Scalar::Float(16) => float.map(|float| half::f16::from_f64(float).to_bits().into()),
        Scalar::Float(32) => float.map(|float| (float as f32).to_bits().into()),
        Scalar::Float(64) => float.map(f64::to_bits),
        Scalar::Float(_) => None,
    }
}

/// A constant or define, with the values that it takes and their spellings.
struct Axis {
    key: String,
    is_define: bool,
    values: Vec<(Value, String)>,
}

impl Axis {
    fn new(key: String, given: Value, is_define: bool) -> Result<Self> {
        let mut values: Vec<(Value, String)> = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for value in given.as_array().cloned().unwrap_or_else(|| vec![given]) {
            let text = match &value {
                Value::String(text) if is_define => text.clone(),
                // `#if true` is not true to a preprocessor.
                Value::Boolean(flag) if is_define => u8::from(*flag).to_string(),
                Value::Boolean(_) | Value::Integer(_) | Value::Float(_) => value.to_string(),
                _ => bail!("{key} cannot be the {} {value}", value.type_str()),
            };
            ensure!(seen.insert(text.clone()), "{key} lists {text} twice");
            values.push((value, text));
        }
        ensure!(!values.is_empty(), "{key} has no values");
        Ok(Self { key, is_define, values })
    }
}

/// One section of a manifest: a pipeline in all its permutations.
struct Family {
    name: String,
    kind: PipelineType,
    members: Vec<Member>,
    axes: Vec<Axis>,
    count: u64,
    formats: Formats,
    samples: Option<u32>,
    subgroup_size: Option<u32>,
    robust_buffer_access: bool,
    shared: Arc<Shared>,
}

impl Family {
    fn new(name: &str, section: Section, shared: Arc<Shared>) -> Result<Self> {
        let Section { samples, subgroup_size, robust_buffer_access, .. } = section;
        for (key, value) in [("samples", samples), ("subgroup-size", subgroup_size)] {
            ensure!(value.is_none_or(u32::is_power_of_two), "{key} must be a power of two");
        }
        let has_defines = !section.defines.is_empty();
        let members = section.stages.into_iter().map(|stage| shared.member(stage, has_defines));
        let members = members.collect::<Result<Vec<_>>>()?;
        let is_source = |member: &Member| match &member.code {
            Code::Disk(source) => source.language >= Language::Glsl,
            Code::Builtin(_) => false,
        };
        ensure!(!has_defines || members.iter().any(is_source), "defines need a GLSL or HLSL stage");
        let first = members.first().context("it has no stages")?;
        let stage = match first.stage {
            Some(stage) => stage,
            None => first.load(&[], &mut [], &shared.settings).context(first.file.clone())?.kind,
        };

        let defines = section.defines.into_iter().map(|(key, given)| Axis::new(key, given, true));
        let constants = section.constants.into_iter().map(|(key, x)| Axis::new(key, x, false));
        let axes = defines.chain(constants).collect::<Result<Vec<_>>>()?;
        let count = axes.iter().fold(1u64, |n, axis| n.saturating_mul(axis.values.len() as u64));
        ensure!(count <= MAX_PERMUTATIONS, "it has over {MAX_PERMUTATIONS} permutations");

        let parse = |names: &[String]| {
            names.iter().map(|name| formats::by_name(name)).collect::<Result<_>>()
        };
        let formats = Formats {
            vertex: parse(&section.vertex_formats)?,
            color: parse(&section.attachments)?,
        };
        Ok(Self {
            name: name.into(),
            kind: PipelineType::of(stage),
            members,
            axes,
            count,
            formats,
            samples,
            subgroup_size,
            robust_buffer_access,
            shared,
        })
    }

    /// As for loose files, the database is a folder: that of the last stage.
    fn database(&self) -> Arc<str> {
        let file = Path::new(&self.members[self.members.len() - 1].file);
        let mut parts = vec![self.shared.database.as_str()];
        for component in file.parent().iter().flat_map(|folder| folder.components()) {
            if let Component::Normal(part) = component {
                parts.extend(part.to_str());
            }
        }
        parts.join("/").into()
    }

    fn list(self) -> Listing {
        let database = self.database();
        let family = Arc::new(self);
        Box::new((0..family.count).map(move |index| {
            let entry =
                Entry::named(database.clone(), family.kind, family.name(index), family.clone());
            Ok(Entry { index, ..entry })
        }))
    }

    /// The value of each axis in one permutation. The last axis changes fastest.
    fn choices(&self, index: u64) -> impl Iterator<Item = (&Axis, &(Value, String))> {
        let mut period = self.count;
        self.axes.iter().map(move |axis| {
            let length = axis.values.len() as u64;
            period /= length;
            (axis, &axis.values[(index / period % length) as usize])
        })
    }

    fn name(&self, index: u64) -> String {
        let choices: Vec<_> =
            self.choices(index).map(|(axis, (_, text))| format!("{}={text}", axis.key)).collect();
        match choices.is_empty() {
            true => self.name.clone(),
            false => format!("{}[{}]", self.name, choices.join(",")),
        }
    }

    fn pipeline(&self, index: u64) -> Result<Pipeline> {
        let (mut defines, mut constants) = (Vec::new(), Vec::new());
        for (axis, (value, text)) in self.choices(index) {
            match axis.is_define {
                true => defines.push((axis.key.as_str(), text.as_str())),
                false => constants.push((axis, value, false)),
            }
        }
        let mut stages = Vec::new();
        for member in &self.members {
            let stage = (member.load(&defines, &mut constants, &self.shared.settings))
                .with_context(|| member.file.clone())?;
            stages.push(Stage { required_subgroup_size: self.subgroup_size, ..stage });
        }
        if let Some((axis, ..)) = constants.iter().find(|(.., used)| !used) {
            bail!("no stage declares the specialization constant {}", axis.key);
        }
        let mut pipeline = complete::pipeline(stages, &self.formats)?;
        pipeline.robust_buffer_access = self.robust_buffer_access;
        if let Some((state, samples)) = pipeline.graphics.as_mut().zip(self.samples) {
            state.samples = samples;
        }
        Ok(pipeline)
    }
}

impl Loader for Family {
    fn load(&self, index: u64) -> Result<Option<Pipeline>, Problem> {
        self.pipeline(index)
            .map(Some)
            .map_err(|cause| self.shared.problem(&self.name(index), cause))
    }
}
