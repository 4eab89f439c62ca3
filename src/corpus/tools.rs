//! The user's own compilers and assembler, and a cache of what they make.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};

use super::{Problem, Settings, module};

/// A job that any of several programs can do.
pub struct Role {
    /// The files that need it, for messages.
    files: &'static str,
    /// Names the user's choice.
    variable: &'static str,
    /// In order of preference, each with its Debian package.
    programs: &'static [(&'static str, &'static str)],
    found: OnceLock<Result<Tool, Problem>>,
}

const GLSLC: (&str, &str) = ("glslc", "glslc");
const GLSLANG: (&str, &str) = ("glslangValidator", "glslang-tools");
const DXC: (&str, &str) = ("dxc", "directx-shader-compiler");

pub static GLSL: Role = Role::new("GLSL", "SHADERDIFF_GLSL_COMPILER", &[GLSLC, GLSLANG]);
pub static HLSL: Role = Role::new("HLSL", "SHADERDIFF_HLSL_COMPILER", &[DXC, GLSLC, GLSLANG]);
pub static OPENGL: Role = Role::new(".shader_test", "SHADERDIFF_GLSLANG", &[GLSLANG]);
pub static ASSEMBLER: Role =
    Role::new(".spvasm", "SHADERDIFF_SPIRV_AS", &[("spirv-as", "spirv-tools")]);

impl Role {
    const fn new(
        files: &'static str,
        variable: &'static str,
        programs: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self { files, variable, programs, found: OnceLock::new() }
    }

    /// The problem does not name a file, so that it is reported once.
    pub fn tool(&self) -> Result<&Tool, Problem> {
        let found = self.found.get_or_init(|| {
            let problem = |cause| Problem::new(format_args!("{} files", self.files), cause);
            if let Some(chosen) = std::env::var_os(self.variable) {
                let missing = format!("{} names {chosen:?}, which was not found", self.variable);
                return Tool::find(chosen.as_ref()).ok_or_else(|| problem(missing));
            }
            let tool = self.programs.iter().find_map(|(name, _)| Tool::find(name.as_ref()));
            tool.ok_or_else(|| {
                let named =
                    self.programs.iter().map(|(name, from)| format!("{name} (package {from})"));
                problem(format!("not read: install {}", named.collect::<Vec<_>>().join(" or ")))
            })
        });
        found.as_ref().map_err(Problem::clone)
    }
}

pub struct Tool {
    path: PathBuf,
    /// Changes when the program does.
    identity: String,
}

impl Tool {
    fn find(program: &Path) -> Option<Self> {
        let folders = match program.components().count() {
            1 => std::env::split_paths(&std::env::var_os("PATH")?).collect(),
            _ => vec![PathBuf::new()],
        };
        let mut file = program.as_os_str().to_owned();
        file.push(std::env::consts::EXE_SUFFIX);
        let path = folders.iter().map(|folder| folder.join(&file)).find(|path| path.is_file())?;
        let (path, metadata) = (std::path::absolute(&path).ok()?, path.metadata().ok()?);
        let identity = format!("{path:?} {} {:?}", metadata.len(), metadata.modified().ok());
        Some(Self { path, identity })
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Runs the tool in an empty folder, and returns the modules that it wrote there.
    pub fn run(&self, job: &Job, settings: &Settings) -> Result<Vec<Vec<u32>>> {
        let cached = settings.cache.as_ref().zip(job.reads).map(|(folder, reads)| {
            let key = format!("{} {:?} {:?} {reads}", self.identity, job.arguments, job.inputs);
            folder.join(blake3::hash(key.as_bytes()).to_hex().as_str())
        });
        if let Some(modules) = cached.as_deref().and_then(read_cached) {
            return Ok(modules);
        }
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        for (name, text) in &job.inputs {
            std::fs::write(folder.path().join(name), text)?;
        }
        let output = (Command::new(&self.path).args(&job.arguments))
            .current_dir(folder.path())
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {}", self.path.display()))?;
        if !output.status.success() {
            let said = [output.stdout, output.stderr].concat();
            let said = String::from_utf8_lossy(&said);
            let message = format!("{} failed ({}):\n{}", self.name(), output.status, said.trim());
            match output.status.code() {
                Some(_) => bail!(Refusal(message)),
                None => bail!(message),
            }
        }
        let read = |name: &String| {
            let bytes = module::read_bytes(&folder.path().join(name), settings);
            module::words(&bytes.with_context(|| format!("{} wrote no module", self.name()))?)
        };
        let modules = job.outputs.iter().map(read).collect::<Result<Vec<_>>>()?;
        if let Some(Err(cause)) = cached.map(|path| write_cached(&path, &modules)) {
            static WARNED: std::sync::Once = std::sync::Once::new();
            WARNED.call_once(|| eprintln!("warning: cannot cache compiled sources: {cause}"));
        }
        Ok(modules)
    }
}

/// The tool ran to its end, and did not take the source.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

pub struct Job {
    pub arguments: Vec<OsString>,
    /// Files to write first: names and texts.
    pub inputs: Vec<(String, String)>,
    pub outputs: Vec<String>,
    /// A digest of the other files that the tool reads; `None` if they are not all known.
    pub reads: Option<blake3::Hash>,
}

/// A cached result is a digest, then the modules.
fn read_cached(path: &Path) -> Option<Vec<Vec<u32>>> {
    let bytes = std::fs::read(path).ok()?;
    let (digest, modules) = bytes.split_first_chunk::<32>()?;
    (blake3::hash(modules) == *digest).then(|| rmp_serde::from_slice(modules).ok())?
}

fn write_cached(path: &Path, modules: &[Vec<u32>]) -> Result<()> {
    let folder = path.parent().context("the cache has no folder")?;
    std::fs::create_dir_all(folder)?;
    let bytes = rmp_serde::to_vec(modules)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[blake3::hash(&bytes).as_bytes(), &bytes[..]].concat())?;
    file.persist(path)?;
    Ok(())
}
