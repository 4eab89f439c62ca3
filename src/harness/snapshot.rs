//! The files of a commit or of the working tree, and copies of them elsewhere.
//!
//! Git does the work with an index and an object folder of our own, so the user's stay untouched.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::cleanup::Temporary;
use super::console;
use super::git::{Commit, Repository, output, text};

/// An untracked file above this size is taken for data, not for a source.
const MAX_UNTRACKED_BYTES: u64 = 16 << 20;
const SUBMODULE_MODE: &[u8] = b"160000";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Revision {
    Commit(Commit),
    WorkingTree,
}

impl Revision {
    pub fn commit(&self) -> Option<&Commit> {
        match self {
            Self::Commit(commit) => Some(commit),
            Self::WorkingTree => None,
        }
    }
}

pub struct Snapshot<'a> {
    repository: &'a Repository,
    /// Each file as `MODE blob ID<tab>PATH<nul>`, those of submodules included.
    pub listing: Vec<u8>,
    object_folders: Vec<PathBuf>,
    scratch: Temporary,
}

impl<'a> Snapshot<'a> {
    pub fn take(repository: &'a Repository, revision: &Revision) -> Result<Self> {
        let scratch = Temporary::folder()?;
        fs::create_dir(scratch.path().join("objects"))?;
        let mut snapshot =
            Self { repository, listing: Vec::new(), object_folders: Vec::new(), scratch };
        let tree = revision.commit().map(|commit| commit.id.as_str());
        snapshot.add(repository, tree, Path::new(""))?;
        Ok(snapshot)
    }

    pub fn has(&self, path: &str) -> bool {
        memchr::memmem::find(&self.listing, format!("\t{path}\0").as_bytes()).is_some()
    }

    /// Lists `tree`, or else the working tree, of a repository that lies at `prefix`.
    fn add(&mut self, repository: &Repository, tree: Option<&str>, prefix: &Path) -> Result<()> {
        self.object_folders.push(repository.common_dir.join("objects"));
        let id = match tree {
            Some(id) => id.to_owned(),
            None => self.record_working_tree(repository)?,
        };
        let mut list = self.git(repository, &self.index());
        let entries = output(list.args(["ls-tree", "-r", "-z", "--full-tree", &id]), b"")?;
        for entry in entries.split(|byte| *byte == 0) {
            let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else { continue };
            let (object, local_path) = (&entry[..tab], OsStr::from_bytes(&entry[tab + 1..]));
            let path = prefix.join(local_path);
            if !object.starts_with(SUBMODULE_MODE) {
                self.listing.extend([object, b"\t", path.as_os_str().as_bytes(), b"\0"].concat());
            } else {
                let checkout = repository.work_tree.as_ref().map(|top| top.join(local_path));
                let Some(checkout) = checkout.filter(|checkout| checkout.join(".git").exists())
                else {
                    console::warn(format!("submodule {} is not checked out", path.display()));
                    continue;
                };
                let object = String::from_utf8_lossy(object);
                let commit = tree.and(object.rsplit(' ').next());
                self.add(&Repository::containing(&checkout)?, commit, &path)
                    .with_context(|| format!("cannot read submodule {}", path.display()))?;
            }
        }
        Ok(())
    }

    /// Writes the working tree, with the untracked files that are not ignored, as a tree object.
    fn record_working_tree(&self, repository: &Repository) -> Result<String> {
        let top = repository.work_tree.as_ref().context(
            "`.` is the working tree, and a bare or remote repository has none: name a revision",
        )?;
        let (index, users_index) = (self.index(), repository.git_dir.join("index"));
        let _ = fs::remove_file(&index);
        if let Ok(original) = users_index.metadata() {
            fs::copy(&users_index, &index)?;
            // By this time git knows which files may have been edited in the same instant.
            File::options().write(true).open(&index)?.set_modified(original.modified()?)?;
        }
        let git = |arguments: &[&str], input: &[u8]| {
            output(self.git(repository, &index).args(arguments), input)
        };
        let tracked = git(&["ls-files", "-z"], b"")?;
        git(&["update-index", "-z", "--no-assume-unchanged", "--stdin"], &tracked)?;
        git(&["add", "--update"], b"")?;
        let others = git(&["ls-files", "-z", "--others", "--exclude-standard"], b"")?;
        let sources = others.split_inclusive(|byte| *byte == 0).filter(|entry| {
            let path = top.join(OsStr::from_bytes(&entry[..entry.len() - 1]));
            path.symlink_metadata()
                .is_ok_and(|file| !file.is_dir() && file.len() <= MAX_UNTRACKED_BYTES)
        });
        git(&["update-index", "-z", "--add", "--stdin"], &sources.collect::<Vec<_>>().concat())?;
        text(self.git(repository, &index).arg("write-tree"))
    }

    /// Makes `destination` hold the files. `index` remembers what it held before, so that only the
    /// files that differ are written, and get the present as their modification time.
    pub fn check_out(&self, destination: &Path, index: &Path) -> Result<()> {
        let _ = fs::remove_file(self.index());
        let staging = || self.git(self.repository, &self.index());
        output(staging().args(["update-index", "-z", "--index-info"]), &self.listing)?;
        let tree = text(staging().arg("write-tree"))?;
        fs::create_dir_all(destination)?;
        let git = || {
            let mut command = self.git(self.repository, index);
            command.current_dir(destination).arg("--work-tree").arg(destination);
            command.args(["-c", "core.sparseCheckout=false"]);
            command
        };
        // A folder restored from a CI cache has other inodes, but mostly the same contents.
        text(git().args(["update-index", "-q", "--refresh"]))?;
        text(git().args(["read-tree", "--reset", "-u", "--no-recurse-submodules", &tree])).map(drop)
    }

    /// A copy of the files that lasts as long as the result, and the folder that it is in.
    pub fn copy(&self) -> Result<(Temporary, PathBuf)> {
        let copy = Temporary::folder()?;
        let name = self.repository.work_tree.as_ref().and_then(|top| top.file_name());
        let top = copy.path().join("files").join(name.unwrap_or("repository".as_ref()));
        self.check_out(&top, &copy.path().join("index"))?;
        Ok((copy, top))
    }

    fn index(&self) -> PathBuf {
        self.scratch.path().join("index")
    }

    fn git(&self, repository: &Repository, index: &Path) -> Command {
        // Quoted as git asks, since a path may hold the list's separator.
        let quoted = self.object_folders.iter().map(|folder| {
            let folder = folder.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
            OsString::from(format!("\"{folder}\""))
        });
        let mut command = repository.git();
        command
            .env("GIT_INDEX_FILE", index)
            .env("GIT_OBJECT_DIRECTORY", self.scratch.path().join("objects"))
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted.collect::<Vec<_>>().join(":".as_ref()))
            .args(["-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"]);
        command
    }
}
