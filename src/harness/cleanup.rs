//! Child processes and unfinished files, none of which outlives its owner or a Ctrl-C.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

struct Leftovers {
    groups: Vec<libc::pid_t>,
    paths: Vec<PathBuf>,
}

static LEFTOVERS: Mutex<Leftovers> =
    Mutex::new(Leftovers { groups: Vec::new(), paths: Vec::new() });

fn leftovers() -> MutexGuard<'static, Leftovers> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn handle_interrupts() -> Result<()> {
    Ok(ctrlc::set_handler(|| {
        // The lock is never released, so no other thread starts or completes anything more.
        let leftovers = leftovers();
        for &group in &leftovers.groups {
            kill(group);
            // SAFETY: a null status is allowed.
            unsafe { libc::waitpid(group, std::ptr::null_mut(), 0) };
        }
        leftovers.paths.iter().for_each(|path| remove(path));
        process::exit(INTERRUPTED);
    })?)
}

fn kill(group: libc::pid_t) {
    // SAFETY: no memory is involved.
    unsafe { libc::killpg(group, libc::SIGKILL) };
}

fn remove(path: &Path) {
    // Nothing more can be done about a leftover that will not go.
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// A child process and all that it starts.
pub struct ProcessGroup {
    pub leader: Child,
    ended: bool,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut leftovers = leftovers();
        let leader = command.process_group(0).spawn()?;
        leftovers.groups.push(leader.id() as libc::pid_t);
        Ok(Self { leader, ended: false })
    }

    /// Kills what is left of the group, and says how its leader ended.
    pub fn end(&mut self) -> io::Result<ExitStatus> {
        if !std::mem::replace(&mut self.ended, true) {
            let id = self.leader.id() as libc::pid_t;
            let mut leftovers = leftovers();
            kill(id);
            leftovers.groups.retain(|group| *group != id);
        }
        self.leader.wait()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

/// A file or folder that is removed when dropped.
pub struct Temporary(PathBuf);

impl Temporary {
    pub fn folder() -> Result<Self> {
        let mut leftovers = leftovers();
        let folder = tempfile::Builder::new().prefix("shaderdiff-").tempdir();
        let path = folder.context("cannot create a temporary folder")?.keep();
        leftovers.paths.push(path.clone());
        Ok(Self(path))
    }

    fn file_in(folder: &Path) -> io::Result<(Self, File)> {
        let mut leftovers = leftovers();
        let (file, path) = tempfile::Builder::new()
            .prefix(".shaderdiff-")
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?
            .keep()?;
        leftovers.paths.push(path.clone());
        Ok((Self(path), file))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut leftovers = leftovers();
        remove(&self.0);
        leftovers.paths.retain(|path| *path != self.0);
    }
}

/// Writes a file that appears whole or not at all.
pub fn write_whole(
    path: &Path,
    contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    let fill = |file| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        contents(&mut writer)?;
        writer.into_inner().map(drop).map_err(io::IntoInnerError::into_error)
    };
    let write = || {
        let Some((path, temporary, file)) = stand_in_for(path)? else {
            return fill(File::create(path)?);
        };
        fill(file)?;
        let _not_interrupted = leftovers();
        fs::rename(temporary.path(), &path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails as [`write_whole`] would fail to begin, which is better known before hours of compiling.
pub fn check_writable(path: &Path) -> Result<()> {
    stand_in_for(path).map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// Where `path` leads, and a new file beside that. `None` for a device or a pipe, which is written
/// to. Neither these nor a link may be replaced.
fn stand_in_for(path: &Path) -> io::Result<Option<(PathBuf, Temporary, File)>> {
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(metadata) if !metadata.is_file() => return Ok(None),
        _ => {}
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let (temporary, file) = Temporary::file_in(folder)?;
    Ok(Some((path, temporary, file)))
}
