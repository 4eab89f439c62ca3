//! The pipelines that each side gets, and the parallel sweep over them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::cache::{self, Digest, Key, Kind};
use super::cleanup::Temporary;
use super::config::mebibytes;
use super::console::{self, Progress};
use super::git::Commit;
use super::selection::{self, Selection};
use super::snapshot::{Revision, Snapshot};
use super::{Session, quote};
use crate::corpus::{self, Entry, Problem};
use crate::pipeline::Pipeline;

/// How many problems with the corpus are shown one by one.
const SHOWN_PROBLEMS: usize = 20;

/// A pipeline as one side gets it.
pub struct Input {
    pub entry: Entry,
    pub pipeline: Result<Pipeline, Problem>,
    /// Zeros if the pipeline could not be read.
    pub digest: Digest,
}

impl Input {
    fn load(entry: Entry) -> Option<Self> {
        let pipeline = entry.load().transpose()?;
        let digest = pipeline.as_ref().map_or(Digest::default(), |pipeline| {
            *corpus::input_hash(pipeline).as_bytes().first_chunk().expect("32 bytes")
        });
        Some(Self { entry, pipeline, digest })
    }

    pub fn address(&self) -> String {
        address(&self.entry)
    }
}

fn address(entry: &Entry) -> String {
    selection::address(&entry.database, &entry.name, entry.hash)
}

enum Job {
    Shared(Entry),
    /// BEFORE's and AFTER's version of a pipeline.
    Split(Option<Entry>, Option<Entry>),
    /// A request's version of a pipeline of its base, for both sides if it differs.
    Edited {
        edited: Entry,
        original: Entry,
    },
}

impl Job {
    fn is_in(&self, selection: &Selection) -> bool {
        let entry = self.entry();
        selection.takes(&entry.database, &entry.name, entry.hash)
    }

    fn entry(&self) -> &Entry {
        match self {
            Self::Shared(entry) | Self::Edited { edited: entry, .. } => entry,
            Self::Split(before, after) => after.as_ref().or(before.as_ref()).expect("one of them"),
        }
    }
}

type Jobs = Box<dyn Iterator<Item = Result<Job, Problem>> + Send>;

/// The roots of a corpus. None at all means the built-in one.
type Roots = Vec<PathBuf>;

enum Arrangement {
    Shared(Roots),
    Split {
        before: Roots,
        after: Roots,
    },
    /// Both sides get the base's corpus, and what the request adds or edits.
    Request {
        base: Roots,
        request: Roots,
    },
}

pub struct Workload {
    wish: Wish,
    arrangement: Arrangement,
    settings: corpus::Settings,
    /// The listing that checked the paths, which the first sweep goes on with.
    first_listing: Mutex<Option<Jobs>>,
    /// Problems are told once, however many sweeps meet them.
    told: Mutex<BTreeSet<String>>,
    _copies: Vec<Temporary>,
    _modules: Option<cache::Entry>,
}

/// What a sweep saw of the corpus.
#[derive(Default)]
pub struct Survey {
    /// How many pipelines were selected.
    pub selected: usize,
    /// Of all pipelines' identities, selected or not.
    pub digest: u64,
    /// Input that was lost.
    pub damage: Vec<String>,
}

/// The corpus as the command line names it.
#[derive(Default)]
pub struct Wish {
    pub paths: Vec<PathBuf>,
    /// Paths or revisions.
    pub before: Vec<PathBuf>,
    pub after: Vec<PathBuf>,
    pub selection: Selection,
}

impl Wish {
    pub fn is_split(&self) -> bool {
        !self.before.is_empty() || !self.after.is_empty()
    }
}

impl Workload {
    /// Fails if a path is wrong, which is worth knowing before a build.
    pub fn new(session: &Session, wish: Wish) -> Result<Self> {
        let is_named = !wish.paths.is_empty();
        let roots = if is_named { wish.paths.clone() } else { session.corpus_paths() };
        let mut copies = Vec::new();
        let arrangement = if wish.is_split() {
            let mut side = |names| roots_of_side(session, names, &roots, &mut copies);
            Arrangement::Split { before: side(&wish.before)?, after: side(&wish.after)? }
        } else if let Some(request) = &session.request {
            let requested = if is_named { &roots } else { &request.corpus }.clone();
            arrange_request(session, &request.base, roots, requested, &mut copies)?
        } else {
            Arrangement::Shared(roots)
        };
        let modules = (!session.settings.no_cache)
            .then(|| session.cache.entry(Kind::Modules, &Key::default()))
            .transpose()?;
        let settings = corpus::Settings {
            max_entry_bytes: mebibytes(session.config.limits.module_mib),
            cache: modules.as_ref().map(|entry| entry.path.clone()),
        };
        let mut workload = Self {
            wish,
            arrangement,
            settings,
            first_listing: Mutex::default(),
            told: Mutex::default(),
            _copies: copies,
            _modules: modules,
        };
        workload.first_listing = Mutex::new(Some(workload.jobs()?));
        Ok(workload)
    }

    pub fn selection(&self) -> &Selection {
        &self.wish.selection
    }

    /// The flags that give another comparison this corpus, each after a space.
    pub fn flags(&self) -> String {
        let Wish { paths, before, after, .. } = &self.wish;
        flags("corpus", paths) + &flags("before-corpus", before) + &flags("after-corpus", after)
    }

    /// Likewise for a command with one compiler: `role` is 0 for BEFORE's corpus, 1 for AFTER's.
    pub fn flags_of_side(&self, role: usize) -> String {
        let own = [&self.wish.before, &self.wish.after][role];
        match own.iter().all(|path| path.exists()) {
            true if !own.is_empty() => flags("corpus", own),
            _ => flags("corpus", &self.wish.paths) + &flags("after-corpus", own),
        }
    }

    pub fn addresses(&self, selection: &Selection) -> Result<Vec<String>> {
        let jobs = self.jobs()?.filter_map(|job| job.inspect_err(|it| self.tell(it)).ok());
        Ok(jobs.filter(|job| job.is_in(selection)).map(|job| address(job.entry())).collect())
    }

    pub fn is_split(&self) -> bool {
        matches!(self.arrangement, Arrangement::Split { .. })
    }

    /// Calls `work` on the pool's threads, with BEFORE's and AFTER's input of each pipeline.
    pub fn sweep(
        &self,
        selection: &Selection,
        task: &str,
        work: impl Fn([Option<&Input>; 2]) -> Result<()> + Sync,
    ) -> Result<Survey> {
        let (selected, digest) = (AtomicUsize::new(0), AtomicU64::new(0));
        let damage = Mutex::new(BTreeSet::new());
        let tell = |problem: &Problem| {
            self.tell(problem);
            if !problem.harmless && !problem.is_in_source {
                damage.lock().unwrap_or_else(PoisonError::into_inner).insert(problem.to_string());
            }
        };
        let takes = |job: &Job| job.is_in(selection);
        // Listing is cheap, but not worth doing twice for a bar that nobody sees.
        let total = console::shows_progress().then(|| self.jobs()).transpose()?;
        let progress =
            Progress::bar(task, total.into_iter().flatten().flatten().filter(takes).count());
        let jobs = self.jobs()?.filter_map(|job| job.inspect_err(tell).ok()).filter(|job| {
            digest.fetch_add(job.entry().hash.rotate_left(17) ^ 1, Ordering::Relaxed);
            takes(job)
        });
        jobs.par_bridge().try_for_each(|job| {
            progress.count(&job.entry().database);
            selected.fetch_add(1, Ordering::Relaxed);
            let load = |entry| {
                let input = Input::load(entry)?;
                let problem = input.pipeline.as_ref().err().inspect(|problem| tell(problem));
                (!problem.is_some_and(|problem| problem.harmless)).then_some(input)
            };
            match job {
                Job::Shared(entry) => work([load(entry).as_ref(); 2]),
                Job::Split(before, after) => {
                    work([before.and_then(load).as_ref(), after.and_then(load).as_ref()])
                }
                Job::Edited { edited, original } => {
                    let original = Input::load(original).map(|input| input.digest);
                    work([load(edited).as_ref().filter(|it| Some(it.digest) != original); 2])
                }
            }
        })?;
        drop(progress);
        let damage = damage.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Survey {
            selected: selected.into_inner(),
            digest: digest.into_inner(),
            damage: damage.into_iter().collect(),
        })
    }

    fn tell(&self, problem: &Problem) {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        if told.insert(problem.to_string()) {
            if told.len() <= SHOWN_PROBLEMS || console::is_verbose() {
                console::warn(problem);
            } else if told.len() == SHOWN_PROBLEMS + 1 {
                console::warn("the corpus has more problems; --verbose shows them all");
            }
        }
    }

    fn jobs(&self) -> Result<Jobs> {
        if let Some(jobs) = self.first_listing.lock().unwrap_or_else(PoisonError::into_inner).take()
        {
            return Ok(jobs);
        }
        let list = |roots: &Roots| corpus::entries(roots, &self.settings);
        let (old_roots, new_roots) = match &self.arrangement {
            Arrangement::Shared(roots) => {
                return Ok(Box::new(list(roots)?.map(|it| it.map(Job::Shared))));
            }
            Arrangement::Split { before, after } => (before, after),
            Arrangement::Request { base, request } => (base, request),
        };
        let mut jobs = Vec::new();
        let mut pairs: BTreeMap<(Arc<str>, u64), [Option<Entry>; 2]> = BTreeMap::new();
        let renamed = match (&old_roots[..], &new_roots[..]) {
            ([old], [new]) if self.is_split() => root_name(old).zip(root_name(new)),
            _ => None,
        };
        for (side, roots) in [old_roots, new_roots].into_iter().enumerate() {
            for item in list(roots)? {
                let Ok(mut entry) = item.map_err(|problem| jobs.push(Err(problem))) else {
                    continue;
                };
                if let Some((old, new)) = renamed.as_ref().filter(|_| side == 0)
                    && let Ok(rest) = Path::new(&*entry.database).strip_prefix(old)
                {
                    let database: PathBuf = Path::new(new).iter().chain(rest).collect();
                    entry.database = database.to_string_lossy().into();
                }
                let pair = pairs.entry((entry.database.clone(), entry.hash)).or_default();
                pair[side] = Some(entry);
            }
        }
        for pair in pairs.into_values() {
            match pair {
                [before, after] if self.is_split() => jobs.push(Ok(Job::Split(before, after))),
                [Some(original), Some(mut edited)] => {
                    edited.hash = !edited.hash;
                    edited.name += " (edited)";
                    jobs.push(Ok(Job::Shared(original.clone())));
                    jobs.push(Ok(Job::Edited { edited, original }));
                }
                lone => jobs.extend(lone.into_iter().flatten().map(|it| Ok(Job::Shared(it)))),
            }
        }
        Ok(Box::new(jobs.into_iter()))
    }
}

fn flags(flag: &str, paths: &[PathBuf]) -> String {
    paths.iter().map(|path| format!(" --{flag} {}", quote(&path.to_string_lossy()))).collect()
}

/// What the databases under `root` begin with.
fn root_name(root: &Path) -> Option<String> {
    let root = root.canonicalize().ok()?;
    let is_archive = root.extension().is_some_and(|it| it.eq_ignore_ascii_case("foz"));
    let named = if root.is_dir() || is_archive { &root } else { root.parent()? };
    Some(named.file_name()?.to_string_lossy().into_owned())
}

/// Each name is a path, `REVISION:PATH`, or a revision, which stands for `usual` as it was then.
fn roots_of_side(
    session: &Session,
    names: &[PathBuf],
    usual: &Roots,
    copies: &mut Vec<Temporary>,
) -> Result<Roots> {
    let mut roots = if names.is_empty() { usual.clone() } else { Vec::new() };
    for name in names {
        let text = name.to_string_lossy();
        if name.exists() {
            roots.push(name.clone());
            continue;
        }
        let text = text.strip_prefix("git:").unwrap_or(&text);
        let (revision, path) =
            text.split_once(':').map_or((text, None), |(it, path)| (it, Some(path)));
        let neither = || format!("the corpus `{text}` is neither a path nor a revision");
        let repository = session.repository().with_context(neither)?;
        let commit = repository.commit(revision).with_context(neither)?;
        let paths = match path {
            Some(path) => vec![path.into()],
            None => usual
                .iter()
                .map(|root| repository.relative(root))
                .collect::<Option<_>>()
                .context("a corpus outside the repository has no revisions")?,
        };
        ensure!(!paths.is_empty(), "which corpus of {revision}? Give --corpus, or {revision}:PATH");
        let (copy, top) = Snapshot::take(repository, &Revision::Commit(commit))?.copy()?;
        copies.push(copy);
        for path in paths {
            ensure!(top.join(&path).exists(), "{revision} has no {}", path.display());
            roots.push(top.join(path));
        }
    }
    Ok(roots)
}

fn arrange_request(
    session: &Session,
    base: &Commit,
    of_base: Roots,
    mut request: Roots,
    copies: &mut Vec<Temporary>,
) -> Result<Arrangement> {
    let repository = session.repository()?;
    let inside: Vec<PathBuf> = of_base.iter().filter_map(|it| repository.relative(it)).collect();
    if of_base == request && (inside.is_empty() || repository.is_unchanged_since(base, &inside)) {
        return Ok(Arrangement::Shared(request));
    }
    let (copy, top) = Snapshot::take(repository, &Revision::Commit(base.clone()))?.copy()?;
    copies.push(copy);
    let then = |root: &PathBuf| Some(top.join(repository.relative(root)?)).filter(|it| it.exists());
    let base: Roots =
        of_base.iter().map(|root| then(root).unwrap_or_else(|| root.clone())).collect();
    // What the request deleted is in the base's copy.
    let had_roots = !request.is_empty();
    request.retain(|root| root.exists() || then(root).is_none());
    Ok(match had_roots && request.is_empty() {
        true => Arrangement::Shared(base),
        false => Arrangement::Request { base, request },
    })
}
