//! One shader file to one module: binary SPIR-V as it is, text through the user's tools.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::tools::{self, Job, Role};
use super::{Settings, module};
use crate::pipeline::StageKind;

/// Where two files differ only in language, the first of these is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Binary,
    Assembly,
    Glsl,
    Hlsl,
}

impl Language {
    pub fn role(self) -> Option<&'static Role> {
        match self {
            Self::Binary => None,
            Self::Assembly => Some(&tools::ASSEMBLER),
            Self::Glsl => Some(&tools::GLSL),
            Self::Hlsl => Some(&tools::HLSL),
        }
    }
}

/// Each stage's extension, its HLSL profile, and other names that it has inside a file's name.
const STAGES: [(StageKind, &str, &str, &[&str]); 14] = [
    (StageKind::Vertex, "vert", "vs", &["vs", "vertex"]),
    (StageKind::TessellationControl, "tesc", "hs", &["hs", "tcs"]),
    (StageKind::TessellationEvaluation, "tese", "ds", &["ds", "tes"]),
    (StageKind::Geometry, "geom", "gs", &["gs", "geometry"]),
    (StageKind::Task, "task", "as", &["as"]),
    (StageKind::Mesh, "mesh", "ms", &["ms"]),
    (StageKind::Fragment, "frag", "ps", &["ps", "fs", "fragment"]),
    (StageKind::Compute, "comp", "cs", &["cs", "compute"]),
    (StageKind::RayGeneration, "rgen", "lib", &[]),
    (StageKind::AnyHit, "rahit", "lib", &[]),
    (StageKind::ClosestHit, "rchit", "lib", &[]),
    (StageKind::Miss, "rmiss", "lib", &[]),
    (StageKind::Intersection, "rint", "lib", &[]),
    (StageKind::Callable, "rcall", "lib", &[]),
];

pub fn stage_by_name(name: &str) -> Option<StageKind> {
    let name = name.to_ascii_lowercase();
    STAGES.iter().find(|row| row.1 == name || row.3.contains(&name.as_str())).map(|row| row.0)
}

pub fn extension(stage: StageKind) -> &'static str {
    STAGES[stage as usize].1
}

/// What a file's name says: `stem.stage.language`, or `stem.stage` for GLSL.
pub struct FileName {
    /// All but the language's extension.
    pub base: String,
    pub stem: String,
    pub stage: Option<StageKind>,
    pub language: Language,
}

impl FileName {
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        let (before, last) = name.rsplit_once('.')?;
        let (base, language) = match last.to_ascii_lowercase().as_str() {
            "spv" | "spirv" => (before, Language::Binary),
            "spvasm" => (before, Language::Assembly),
            "glsl" => (before, Language::Glsl),
            "hlsl" => (before, Language::Hlsl),
            last if STAGES.iter().any(|row| row.1 == last) => (&*name, Language::Glsl),
            _ => return None,
        };
        // `vert.spv` and `frag.spv` belong together too.
        let (stem, last) = base.rsplit_once('.').unwrap_or(("shader", base));
        let stage = stage_by_name(last);
        let stem = if stage.is_some() { stem } else { base };
        Some(Self { base: base.into(), stem: stem.into(), stage, language })
    }

    /// Source without a stage in its name is taken for an include.
    pub fn is_shader(&self) -> bool {
        self.stage.is_some() || self.language <= Language::Assembly
    }
}

/// A shader file, and what its compiler has to be told.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub language: Language,
    pub stage: Option<StageKind>,
    pub entry_point: Option<String>,
    pub include_folders: Vec<PathBuf>,
}

impl Source {
    pub fn read(&self, defines: &[(&str, &str)], settings: &Settings) -> Result<Vec<u32>> {
        let Some(role) = self.language.role() else {
            return module::words(&module::read_bytes(&self.path, settings)?);
        };
        let tool = role.tool()?;
        let text = module::read_text(&self.path, settings)?;
        let job = match self.language {
            Language::Assembly => assemble(text),
            _ => self.compile(&tool.name(), &text, defines, settings)?,
        };
        Ok(tool.run(&job, settings)?.swap_remove(0))
    }

    fn compile(
        &self,
        tool: &str,
        text: &str,
        defines: &[(&str, &str)],
        settings: &Settings,
    ) -> Result<Job> {
        let stage =
            self.stage.context("its name does not say which stage it is (as a.frag does)")?;
        let (_, extension, profile, _) = STAGES[stage as usize];
        let entry = self.entry_point.as_deref().unwrap_or("main");
        let hlsl = self.language == Language::Hlsl;
        // glslang writes HLSL's buffers in a form that Vulkan 1.2's SPIR-V no longer has.
        let target = if hlsl { "vulkan1.1" } else { "vulkan1.2" };
        let mut arguments: Vec<OsString> = Vec::new();
        let mut add = |words: &str| arguments.extend(words.split(' ').map(OsString::from));
        // In HLSL `b0`, `t0`, `s0` and `u0` are four resources, so each class gets its own bindings.
        if tool.contains("dxc") {
            add(&format!("-spirv -fspv-target-env=vulkan1.2 -Fo {OUTPUT} -T {profile}_6_5"));
            add("-fvk-t-shift 1000 all -fvk-s-shift 2000 all -fvk-u-shift 3000 all");
            arguments.extend(["-E", entry].map(OsString::from));
        } else if tool.contains("glslc") {
            add(&format!("--target-env={target} -fshader-stage={extension} -o {OUTPUT}"));
            add("-fauto-bind-uniforms -fauto-map-locations -x");
            add(if hlsl { "hlsl" } else { "glsl" });
            if hlsl {
                add("-fhlsl-iomap -ftexture-binding-base 1000 -fsampler-binding-base 2000");
                add("-fuav-binding-base 3000");
                arguments.push(format!("-fentry-point={entry}").into());
            }
        } else {
            add(&format!("-V --target-env {target} --quiet -S {extension} -o {OUTPUT}"));
            add("--auto-map-bindings --auto-map-locations");
            if hlsl {
                add("-D --hlsl-iomap --shift-texture-binding 1000 --shift-sampler-binding 2000");
                add("--shift-uav-binding 3000");
                arguments.extend(["-e", entry].map(OsString::from));
            }
        }
        arguments.extend(defines.iter().map(|(name, value)| format!("-D{name}={value}").into()));

        let path = std::path::absolute(&self.path)?;
        let mut folders: Vec<PathBuf> = path.parent().map(Into::into).into_iter().collect();
        for folder in &self.include_folders {
            folders.push(std::path::absolute(folder)?);
        }
        for folder in &folders {
            arguments.push([OsString::from("-I"), folder.into()].into_iter().collect());
        }
        let reads = digest_with_includes(&path, text, &folders, settings);
        // The compilers take neither a byte-order mark nor UTF-16, so such a file gets a copy.
        let mut inputs = Vec::new();
        if module::read_bytes(&path, settings)?.get(..2) == text.as_bytes().get(..2) {
            arguments.push(path.into());
        } else {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            arguments.push(format!("./{name}").into());
            inputs.push((name.into_owned(), text.to_owned()));
        }
        Ok(Job { arguments, inputs, outputs: vec![OUTPUT.into()], reads })
    }
}

const OUTPUT: &str = "out.spv";

fn assemble(text: String) -> Job {
    // Versions differ in what an entry point has to list, so keep the one of a disassembly.
    let stated = text.lines().take(4).find_map(|line| line.strip_prefix("; Version: "));
    let version = format!("spv{}", stated.unwrap_or("1.3").trim());
    Job {
        arguments: ["--target-env", &version, "-o", OUTPUT, "in.spvasm"].map(Into::into).into(),
        inputs: vec![("in.spvasm".into(), text)],
        outputs: vec![OUTPUT.into()],
        reads: Some(blake3::hash(&[])),
    }
}

/// A digest of a source and of every file that one of its includes could mean, whatever conditions
/// stand around them. `None` if a macro names an include.
fn digest_with_includes(
    path: &Path,
    text: &str,
    folders: &[PathBuf],
    settings: &Settings,
) -> Option<blake3::Hash> {
    let mut hasher = blake3::Hasher::new();
    let mut seen = HashSet::new();
    let mut pending = vec![(path.to_owned(), text.to_owned())];
    let mut folders = folders.to_vec();
    while let Some((path, text)) = pending.pop() {
        hasher.update(format!("{path:?} {}\n", text.len()).as_bytes()).update(text.as_bytes());
        // Some compilers search beside every file on the way to an include.
        let folder = path.parent()?.to_owned();
        if !folders.contains(&folder) {
            folders.push(folder);
        }
        for directive in text.split('#').skip(1) {
            let Some(rest) = directive.trim_start().strip_prefix("include") else { continue };
            let (name, _) = rest.trim_start().strip_prefix(['"', '<'])?.split_once(['"', '>'])?;
            for included in folders.iter().map(|folder| folder.join(name.replace('\\', "/"))) {
                let place = included.parent().and_then(|parent| parent.canonicalize().ok());
                let Some((place, file)) = place.zip(included.file_name()) else { continue };
                let included = place.join(file);
                if let Ok(text) = module::read_text(&included, settings)
                    && seen.insert(included.clone())
                {
                    pending.push((included, text));
                }
            }
        }
    }
    Some(hasher.finalize())
}
