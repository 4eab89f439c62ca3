//! Questions to the user's own `git`. Nothing here changes a checkout, an index or a branch.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, fs, thread};

use anyhow::{Context, Result, anyhow, bail};

use super::cache::{Cache, Entry, Key, Kind};
use super::console::{self, Progress};

const TRAILER: &str = "Shaderdiff-Accept";

/// What a git hook inherits, and what would point our commands at the user's index.
pub const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

pub struct Repository {
    pub git_dir: PathBuf,
    /// Where the objects are, for all of the repository's working trees.
    pub common_dir: PathBuf,
    /// `None` if the repository is bare.
    pub work_tree: Option<PathBuf>,
    _mirror: Option<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

impl Commit {
    pub fn short_id(&self) -> &str {
        &self.id[..12]
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", self.short_id(), self.subject)
    }
}

fn git() -> Command {
    let mut command = Command::new("git");
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    command
}

/// Runs git with `input`, and returns what it prints.
pub fn output(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run git (is it installed?)")?;
    let mut stdin = child.stdin.take().expect("piped");
    let output = thread::scope(|scope| {
        // If git stops reading, its exit code says why.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output()
    })?;
    if !output.status.success() {
        bail!("git: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(output.stdout)
}

pub fn text(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(command, b"")?).trim_end().into())
}

impl Repository {
    /// The repository that holds the folder `location`, or a mirror of the one at that URL.
    pub fn open(location: &OsStr, cache: &Cache) -> Result<Self> {
        let path = Path::new(location);
        if path.is_dir() || !location.as_bytes().contains(&b':') {
            return Self::containing(path);
        }
        let mirror = cache.entry(Kind::Repositories, &Key::default().with(location.as_bytes()))?;
        let _turn = mirror.exclude_others("fetch")?;
        let _progress = Progress::spinner("Fetching");
        let clone = mirror.path.join("mirror.git");
        let failed = || format!("cannot fetch {}", location.display());
        if clone.exists() {
            text(git().arg("--git-dir").arg(&clone).args(["fetch", "-q", "--prune"]))
                .with_context(failed)?;
        } else {
            let partial = mirror.path.join("partial.git");
            let _ = fs::remove_dir_all(&partial);
            text(git().args(["clone", "-q", "--mirror", "--"]).arg(location).arg(&partial))
                .with_context(failed)?;
            fs::rename(partial, &clone)?;
        }
        let common_dir = clone.clone();
        Ok(Self { git_dir: clone, common_dir, work_tree: None, _mirror: Some(mirror) })
    }

    pub fn containing(folder: &Path) -> Result<Self> {
        let path_of = |question| {
            let answer = output(git().arg("-C").arg(folder).args(["rev-parse", question]), b"")?;
            let path = folder.join(OsStr::from_bytes(answer.trim_ascii_end()));
            anyhow::Ok(path.canonicalize()?)
        };
        let git_dir = path_of("--git-dir").with_context(|| {
            let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
            format!("no git repository at {} (--repo names another)", folder.display())
        })?;
        let (common_dir, work_tree) = (path_of("--git-common-dir")?, path_of("--show-toplevel"));
        Ok(Self { git_dir, common_dir, work_tree: work_tree.ok(), _mirror: None })
    }

    pub fn git(&self) -> Command {
        let mut command = git();
        command.current_dir(self.work_tree.as_ref().unwrap_or(&self.git_dir));
        command.arg("--git-dir").arg(&self.git_dir);
        command
    }

    pub fn ask(&self, arguments: &[&str]) -> Result<String> {
        text(self.git().args(arguments))
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    pub fn commit(&self, revision: &str) -> Result<Commit> {
        let peeled = format!("{revision}^{{commit}}");
        let id = self.ask(&["rev-parse", "-q", "--verify", "--end-of-options", &peeled]);
        let id = id.map_err(|_| {
            let hint = if self.is_shallow() { ", which is a shallow clone" } else { "" };
            anyhow!("no revision `{revision}` in {}{hint}", self.git_dir.display())
        })?;
        self.log(&["-1", &id])?.pop().with_context(|| format!("`{revision}` is not a commit"))
    }

    /// The commits that lead from `base` to `tip` by first parents, oldest first.
    pub fn commits(&self, base: &Commit, tip: &Commit) -> Result<Vec<Commit>> {
        self.log(&["--first-parent", "--reverse", &format!("{}..{}", base.id, tip.id)])
    }

    fn log(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        let lines = self.formatted_log("%H %s", selection)?;
        let commits = lines.lines().filter_map(|line| {
            let (id, subject) = line.split_at_checked(line.find(' ').unwrap_or(line.len()))?;
            Some(Commit { id: id.into(), subject: subject.trim().into() })
        });
        Ok(commits.collect())
    }

    fn formatted_log(&self, format: &str, selection: &[&str]) -> Result<String> {
        let format = format!("--format={format}");
        self.ask(&[&["log", "--no-show-signature", &format], selection, &["--"]].concat())
    }

    /// The value of each `Shaderdiff-Accept` trailer in `base..tip`, with its commit.
    pub fn accept_trailers(&self, base: &Commit, tip: &Commit) -> Result<Vec<(String, Commit)>> {
        let format =
            format!("%H%x00%s%x00%(trailers:key={TRAILER},valueonly,unfold,separator=%x00)");
        let lines = self.formatted_log(&format, &[&format!("{}..{}", base.id, tip.id)])?;
        let mut trailers = Vec::new();
        for line in lines.lines() {
            if let [id, subject, values @ ..] = &line.split('\0').collect::<Vec<_>>()[..] {
                let commit = Commit { id: id.to_string(), subject: subject.to_string() };
                let values = values.iter().flat_map(|value| value.split(',')).map(str::trim);
                let values = values.filter(|value| !value.is_empty());
                trailers.extend(values.map(|value| (value.to_owned(), commit.clone())));
            }
        }
        Ok(trailers)
    }

    pub fn merge_base(&self, one: &Commit, other: &Commit) -> Result<Commit> {
        let id = self.ask(&["merge-base", &one.id, &other.id]);
        self.commit(&id.map_err(|_| anyhow!("{one} and {other} have no common ancestor"))?)
    }

    /// The name of the branch that work is merged into.
    pub fn default_branch(&self) -> Result<String> {
        let remote_head = |remote| {
            self.ask(&["symbolic-ref", "-q", "--short", &format!("refs/remotes/{remote}/HEAD")])
                .ok()
        };
        let conventional = ["upstream/main", "origin/main", "origin/master", "main", "master"];
        ["upstream", "origin"]
            .into_iter()
            .filter_map(remote_head)
            .chain(conventional.map(String::from))
            .find(|branch| self.commit(branch).is_ok())
            .context(
                "cannot tell the default branch: name BEFORE, or set `default-branch` in \
                 shaderdiff.toml",
            )
    }

    /// A file's contents in `commit`, if it has one at `path`.
    pub fn file(&self, commit: &Commit, path: &Path) -> Result<Option<Vec<u8>>> {
        let mut list = self.git();
        list.args(["--literal-pathspecs", "ls-tree", "--full-tree", &commit.id, "--"]).arg(path);
        let entry = text(&mut list)?;
        let Some(id) = entry.split_whitespace().nth(2) else { return Ok(None) };
        output(self.git().args(["cat-file", "blob", id]), b"").map(Some)
    }

    /// A fetch that moves no branch.
    pub fn fetching(&self) -> Command {
        let mut command = self.git();
        command.args(["fetch", "-q", "--no-tags", "--no-recurse-submodules"]);
        command
    }

    pub fn fetch(&self, remote: &str, revision: &str) -> Result<Commit> {
        console::note(format!("Fetching {revision}"));
        // A depth would make a complete clone shallow.
        let depth = self.is_shallow().then_some("--depth=50");
        text(self.fetching().args(depth).args(["--", remote, revision]))?;
        self.commit("FETCH_HEAD")
    }

    pub fn tracks(&self, path: &Path) -> bool {
        let list = ["--literal-pathspecs", "ls-files", "--error-unmatch", "--"];
        text(self.git().args(list).arg(path)).is_ok()
    }

    /// Whether the tracked files under `paths` are certainly as they are in `commit`.
    pub fn is_unchanged_since(&self, commit: &Commit, paths: &[PathBuf]) -> bool {
        let diff = ["--literal-pathspecs", "diff-index", "--quiet", &commit.id, "--"];
        text(self.git().args(diff).args(paths.iter().map(|path| Path::new(".").join(path)))).is_ok()
    }

    /// `path` from the top of the working tree, if it is inside.
    pub fn relative(&self, path: &Path) -> Option<PathBuf> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path)).ok()?;
        path.strip_prefix(self.work_tree.as_ref()?).ok().map(Path::to_owned)
    }
}
