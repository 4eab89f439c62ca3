//! From a revision's sources to a compiler that can be run.
//!
//! All revisions of a repository are built in one folder, so that builds are incremental. What a
//! build yields is copied out, under a key made of its sources and its recipe.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use walkdir::WalkDir;

use super::Unusable;
use super::cache::{Cache, Entry, Key, Kind};
use super::cleanup::{ProcessGroup, write_whole};
use super::config::FILE_NAME;
use super::console::{self, Progress};
use super::git::{REPOSITORY_VARIABLES, Repository};
use super::program::Program;
use super::snapshot::{Revision, Snapshot};

/// How much of a failed build's output is shown.
const LOG_LINES: usize = 80;
/// The coarsest modification times that a file system has.
const CLOCK_STEP: Duration = Duration::from_secs(2);

/// The `[build]` table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    /// A shell command, run at the top of a copy of the sources.
    pub command: String,
    /// `exec:…` or `vulkan:…`, with paths from there.
    pub compiler: String,
    /// Further files and folders that the compiler needs when it runs.
    pub keep: Vec<PathBuf>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            command: "cargo build --locked --profile worker --no-default-features".into(),
            compiler: "exec:target/worker/shaderdiff worker".into(),
            keep: Vec::new(),
        }
    }
}

pub struct Built {
    pub program: Program,
    /// Holds what was copied out, as it lay among the sources.
    pub folder: PathBuf,
    /// Of the contents of all that was copied out.
    pub contents: String,
    _entry: Entry,
}

pub fn build(
    cache: &Cache,
    repository: &Repository,
    revision: &Revision,
    recipe: &Recipe,
    label: &str,
) -> Result<Built> {
    let snapshot = Snapshot::take(repository, revision)?;
    if *recipe == Recipe::default() && !snapshot.has("Cargo.toml") {
        bail!(Unusable(format!(
            "{label} has no Cargo.toml: say how it is built, under [build] in {FILE_NAME}"
        )));
    }
    let recipe_key = Key::default().with(&recipe.command).with(&recipe.compiler);
    let workshop_key = recipe_key.clone().with(repository.common_dir.as_os_str().as_bytes());
    let key =
        recipe.keep.iter().fold(recipe_key, |key, path| key.with(path.as_os_str().as_bytes()));
    let entry = cache.entry(Kind::Workers, &key.with(&snapshot.listing))?;
    // Written last, so its presence says that the files are complete.
    let (files, receipt) = (entry.path.join("files"), entry.path.join("contents"));
    let turn = entry.exclude_others("build")?;
    if !receipt.exists() {
        let workshop = cache.entry(Kind::Builds, &workshop_key)?;
        let _turn = workshop.exclude_others("build")?;
        let source = update_sources(&workshop.path, &snapshot)?;
        let outcome = run_command(&recipe.command, &source, label);
        fs::write(workshop.path.join("complete"), "built")?;
        outcome?;
        let contents = copy_out(recipe, &source, &files).with_context(|| {
            Unusable(format!("{label} was built, but gave no usable `{}`", recipe.compiler))
        })?;
        write_whole(&receipt, |out| out.write_all(contents.as_bytes()))?;
    }
    drop(turn);
    Ok(Built {
        program: Program::parse(&recipe.compiler, &files)?.context(NOT_A_PROGRAM)?,
        folder: files,
        contents: fs::read_to_string(receipt)?,
        _entry: entry,
    })
}

const NOT_A_PROGRAM: &str = "`build.compiler` must begin with `exec:` or `vulkan:`";

/// Build tools judge freshness by modification time. So each file that differs from the last
/// build's is written anew, at a time later than that build.
fn update_sources(workshop: &Path, snapshot: &Snapshot) -> Result<PathBuf> {
    let (source, index) = (workshop.join("source"), workshop.join("index"));
    // Absent while the files are in flux.
    let complete = workshop.join("complete");
    if !(complete.exists() && await_later_time(&complete)?) {
        let _ = fs::remove_file(index.with_extension("lock"));
        let _ = fs::remove_file(&index);
        if source.exists() {
            fs::remove_dir_all(&source)?;
        }
    }
    let _ = fs::remove_file(&complete);
    snapshot.check_out(&source, &index)?;
    fs::write(complete, "checked out")?;
    Ok(source)
}

/// Waits until new files are newer than `file`. `false` if that is from the future.
fn await_later_time(file: &Path) -> io::Result<bool> {
    let (then, probe) = (file.metadata()?.modified()?, file.with_file_name("clock"));
    let patience = Instant::now() + CLOCK_STEP;
    while Instant::now() <= patience {
        fs::write(&probe, "now")?;
        if probe.metadata()?.modified()? > then {
            return Ok(true);
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(false)
}

fn run_command(script: &str, source: &Path, label: &str) -> Result<()> {
    console::note(format!("Building {label}"));
    let (progress, started) = (Progress::spinner("Building"), Instant::now());
    let (output, writer) = io::pipe()?;
    let mut group = {
        let mut shell = Command::new("sh");
        shell.args(["-e", "-c", script]).current_dir(source);
        for variable in REPOSITORY_VARIABLES.into_iter().chain(["CARGO_BUILD_BUILD_DIR"]) {
            shell.env_remove(variable);
        }
        shell
            .env("CARGO_TARGET_DIR", source.join("target"))
            .env("CARGO_TERM_COLOR", "never")
            // The cache may lie inside a checkout, which the build must not take for its own.
            .env("GIT_CEILING_DIRECTORIES", source.parent().unwrap_or(source))
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        ProcessGroup::spawn(&mut shell).context("cannot run sh")?
    };
    let (status, log) = thread::scope(|scope| {
        let log = scope.spawn(|| last_lines(output, &progress));
        // Whatever the command left running would keep the pipe open.
        let status = group.leader.wait().and_then(|_| group.end());
        (status, log.join().expect("no panic"))
    });
    let status = status?;
    if !status.success() {
        bail!(Unusable(format!("{label} does not build: `{script}` failed ({status})\n{log}")));
    }
    console::note(format!("Built {label} in {:.1} s", started.elapsed().as_secs_f64()));
    Ok(())
}

/// The end of a build's output, or the part from its first error on.
fn last_lines(output: io::PipeReader, progress: &Progress) -> String {
    let mut lines = VecDeque::new();
    let is_error = |line: &String| line.starts_with("error") || line.contains(": error");
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line).into_owned();
        if console::is_verbose() {
            console::note(&line);
        }
        progress.say(line.trim());
        if lines.len() == LOG_LINES {
            if lines.front().is_some_and(is_error) {
                continue;
            }
            lines.pop_front();
        }
        lines.push_back(line);
    }
    Vec::from(lines).join("\n")
}

/// Copies the compiler from `source` to `files`, and returns a hash of what it copied.
fn copy_out(recipe: &Recipe, source: &Path, files: &Path) -> Result<String> {
    let _ = fs::remove_dir_all(files);
    let program = Program::parse(&recipe.compiler, source)?.context(NOT_A_PROGRAM)?;
    let mut needed: Vec<PathBuf> = recipe.keep.iter().map(|path| source.join(path)).collect();
    for file in program.files().into_iter().filter(|file| file.starts_with(source)) {
        refuse_script_of_shared_files(&file, source)?;
        needed.push(file);
    }
    let mut manifest = None;
    if let Program::Vulkan(path) = &program {
        let (relocated, library) = relocate_driver(path, source)?;
        manifest = Some((files.join(path.strip_prefix(source)?), relocated));
        needed.push(library);
    }
    if needed.is_empty() {
        bail!("`build.compiler` and `build.keep` name no file of the build");
    }
    let mut contents = Key::default();
    for root in needed {
        for file in WalkDir::new(root).follow_links(true).sort_by_file_name() {
            let file = file?;
            if file.file_type().is_file() {
                let relative = file.path().strip_prefix(source)?;
                let copy = files.join(relative);
                fs::create_dir_all(copy.parent().unwrap_or(files))?;
                fs::copy(file.path(), &copy)?;
                contents = contents.with(relative.as_os_str().as_bytes()).with_file(&copy)?;
            }
        }
    }
    if let Some((path, relocated)) = manifest {
        fs::write(path, relocated)?;
    }
    Ok(contents.hex())
}

/// Such a script would run whichever revision was built last, and hide every change.
fn refuse_script_of_shared_files(file: &Path, source: &Path) -> Result<()> {
    let contents = fs::read(file)?;
    let names =
        |path: &Path| memchr::memmem::find(&contents, path.as_os_str().as_bytes()).is_some();
    if contents.starts_with(b"#!") && (names(source) || names(&source.canonicalize()?)) {
        bail!(
            "the script names the folder that all revisions are built in: list what it runs in \
             `build.keep`, and find that by a relative path"
        );
    }
    Ok(())
}

/// A driver's manifest, with the path of its library made relative, and that library.
fn relocate_driver(path: &Path, source: &Path) -> Result<(String, PathBuf)> {
    let mut manifest: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
    let named = manifest.pointer_mut("/ICD/library_path").context("it has no `library_path`")?;
    let folder = path.parent().unwrap_or(source);
    let library = folder.join(named.as_str().unwrap_or_default());
    let library = library.canonicalize().with_context(|| library.display().to_string())?;
    let Ok(relative) = library.strip_prefix(source.canonicalize()?) else {
        bail!("its library, {}, is not one that the build made", library.display());
    };
    let up = "../".repeat(folder.strip_prefix(source)?.components().count());
    *named = format!("./{up}{}", relative.display()).into();
    Ok((manifest.to_string(), source.join(relative)))
}
