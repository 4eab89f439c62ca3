//! One compiler with one set of options: its worker processes, and its cached answers.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};

use super::build::Built;
use super::cache::{Digest, Key, Kind};
use super::process::{Breakdown, Budget, Idle, Process};
use super::program::{Program, this_program};
use super::store::Store;
use super::{Session, Unusable};
use crate::pipeline::Pipeline;
use crate::protocol::{self, Executable, Greeting, Reply, Request, Setup, Want};
use crate::results::{Status, suggest};

/// After this many crashes or timeouts in a row, going on is a waste of time.
const HOPELESS_STREAK: u32 = 50;
/// Up to here, a timeout still counts as a lone one.
const SHORT_STREAK: u32 = 3;
/// Loading a driver can take longer than a short `--timeout` allows a pipeline.
const LEAST_TIME_TO_START: Duration = Duration::from_secs(10);

const KEEP_HINT: &str = "\nBesides the program, it has only the files that `build.keep` lists.";

/// Variables that change what drivers do, by how their names begin.
const DRIVER_VARIABLES: [&str; 28] = [
    "ACO_",
    "RADV_",
    "NIR_",
    "MESA_",
    "VK_",
    "AMD_",
    "AMDGPU_",
    "AMDVLK_",
    "ANV_",
    "INTEL_",
    "TU_",
    "IR3_",
    "FD_",
    "NVK_",
    "NAK_",
    "PAN",
    "BIFROST_",
    "AGX_",
    "HK_",
    "V3D",
    "LP_",
    "LVP_",
    "GALLIVM_",
    "DRIRC_",
    "LD_PRELOAD",
    "__GL_",
    "radv_",
    "vk_",
];
const DRIVER_SETTINGS: [&str; 2] = ["/etc/drirc", "/usr/share/drirc.d"];

/// The run was stopped, since one compiler crashed or hung on pipeline after pipeline.
#[derive(Debug, thiserror::Error)]
#[error("{label} crashed or timed out {HOPELESS_STREAK} times in a row. The last time, {}", last.with_stderr())]
pub struct Hopeless {
    label: String,
    last: Breakdown,
    /// There is a BEFORE, and it works.
    pub only_after: bool,
}

/// How to start a worker.
#[derive(Clone)]
pub struct Launch {
    pub label: String,
    pub program: Program,
    pub built: Option<Arc<Built>>,
    pub options: Vec<(String, String)>,
    pub env: Vec<(String, String)>,
    pub budget: Budget,
}

pub struct Answer {
    pub reply: Result<Reply, Breakdown>,
    /// `None` if the answer is from the cache.
    pub elapsed: Option<Duration>,
}

impl Answer {
    /// Or else the status and error of the pipeline's rows.
    pub fn executables(&self) -> Result<&[Executable], (Status, &str)> {
        match &self.reply {
            Ok(Reply::Compiled(executables)) => Ok(executables),
            Ok(Reply::Unsupported(feature)) => Err((Status::Unsupported, feature)),
            Ok(Reply::Failed(cause)) => Err((Status::Failed, cause)),
            Err(breakdown) if breakdown.timed_out => Err((Status::Timeout, &breakdown.cause)),
            Err(breakdown) => Err((Status::Crashed, &breakdown.cause)),
        }
    }
}

pub struct Compiler {
    pub greeting: Greeting,
    launch: Launch,
    idle: Idle,
    store: Option<Store>,
    /// The files that the results depend on, as they were at the start.
    files: Vec<(PathBuf, Option<SystemTime>)>,
    streak: AtomicU32,
}

impl Compiler {
    pub fn start(session: &Session, launch: Launch) -> Result<Self> {
        let (process, greeting) = launch.greet()?;
        launch.refuse_shared_files(&process, session)?;
        let files = launch.files(&greeting);
        let stamped = files.iter().map(|path| (path.clone(), modified(path))).collect();
        // A script may run anything, so only a program that names its files can be cached.
        let is_known = launch.built.is_some() || !greeting.files.is_empty();
        let store = (session.caches_results() && is_known)
            .then(|| Store::open(&session.cache, launch.fingerprint(&greeting, &files)?))
            .transpose()?;
        let idle = Idle::default();
        idle.put(process);
        Ok(Self { greeting, launch, idle, store, files: stamped, streak: AtomicU32::new(0) })
    }

    /// `Err` means that the run cannot go on.
    pub fn compile(&self, pipeline: &Pipeline, input: &Digest, want: Want) -> Result<Answer> {
        let store = self.store.as_ref().filter(|_| !want.assembly && !want.passes);
        // With the binary, the answer also serves a later run that verifies.
        let want = Want { binary: want.binary || store.is_some(), ..want };
        let cached = store.and_then(|store| store.get(input));
        if let Some(Ok(reply)) = cached.map(|payload| protocol::decode(&payload)) {
            self.streak.store(0, Ordering::Relaxed);
            return Ok(Answer { reply: Ok(reply), elapsed: None });
        }

        let mut frame = Vec::with_capacity(pipeline.size_hint());
        protocol::encode(&Request { pipeline: Cow::Borrowed(pipeline), want }, &mut frame)?;
        let keep = |payload: &[u8]| {
            if let Some(store) = store {
                store.put(input, payload);
            }
        };
        let mut answer = self.ask(&frame, keep)?;
        // A lone timeout may be the fault of a busy machine.
        if answer.reply.as_ref().is_err_and(|it| it.timed_out) && self.streak() < SHORT_STREAK {
            answer = self.ask(&frame, keep)?;
        }
        match &answer.reply {
            Ok(_) => self.streak.store(0, Ordering::Relaxed),
            Err(last) if self.streak.fetch_add(1, Ordering::Relaxed) + 1 >= HOPELESS_STREAK => {
                let label = self.launch.label.clone();
                bail!(Hopeless { label, last: last.clone(), only_after: false });
            }
            Err(_) => {}
        }
        Ok(answer)
    }

    fn ask(&self, frame: &[u8], keep: impl Fn(&[u8])) -> Result<Answer> {
        let mut process = self.idle.take().map_or_else(|| self.another_worker(), Ok)?;
        let started = Instant::now();
        let mut reply = process.exchange(frame, self.launch.budget.time);
        let elapsed = Some(started.elapsed());
        match &reply {
            Ok(Reply::Compiled(executables)) if executables.is_empty() => {
                reply = Ok(Reply::Failed("the compiler gave no executable".into()));
            }
            // A driver also fails for want of memory, which need not happen again.
            Ok(Reply::Failed(_)) if self.launch.program.is_driver() => {}
            Ok(_) => keep(process.answer()),
            Err(_) => return Ok(Answer { reply, elapsed }),
        }
        self.idle.put(process);
        Ok(Answer { reply, elapsed })
    }

    fn another_worker(&self) -> Result<Process> {
        let (process, _) = self.launch.greet()?;
        for (path, then) in &self.files {
            ensure!(modified(path) == *then, "{} changed during the run", path.display());
        }
        Ok(process)
    }

    fn streak(&self) -> u32 {
        self.streak.load(Ordering::Relaxed)
    }

    /// Whether it is on the way to being [`Hopeless`].
    pub fn is_failing(&self) -> bool {
        self.streak() >= HOPELESS_STREAK / 2
    }
}

impl Launch {
    /// Where a revision's program runs. In the user's folder, its relative paths would lead to the
    /// working tree's files.
    fn folder(&self) -> Option<&Path> {
        self.built.as_ref().filter(|_| !self.program.is_driver()).map(|built| &*built.folder)
    }

    fn greet(&self) -> Result<(Process, Greeting)> {
        let label = &self.label;
        let mut command = self.program.command();
        command.envs(self.env.iter().cloned());
        if let Some(folder) = self.folder() {
            command.current_dir(folder);
        }
        let mut process = Process::spawn(command, self.budget.memory_mib)
            .with_context(|| format!("cannot start {label}"))?;
        let mut frame = Vec::new();
        let setup = Setup { version: protocol::VERSION, options: self.options.clone() };
        protocol::encode(&setup, &mut frame)?;
        let greeting: Greeting = process
            .exchange(&frame, self.budget.time.max(LEAST_TIME_TO_START))
            .map_err(|breakdown| {
                let hint = self.folder().map_or("", |_| KEEP_HINT);
                Unusable(format!("{label} does not start: {}{hint}", breakdown.with_stderr()))
            })?;
        ensure!(
            (1..=protocol::VERSION).contains(&greeting.version),
            "{label} speaks version {} of the worker protocol, and this program {} (update it)",
            greeting.version,
            protocol::VERSION
        );
        self.check_options(&greeting)?;
        Ok((process, greeting))
    }

    fn check_options(&self, greeting: &Greeting) -> Result<()> {
        // A worker that refuses lists no options, so they take another one to find out.
        let known = match &greeting.error {
            Some(_) if !self.options.is_empty() => {
                Self { options: Vec::new(), ..self.clone() }.greet().ok().map(|(_, it)| it.options)
            }
            Some(_) => None,
            None => Some(greeting.options.clone()),
        };
        let keys = || known.iter().flatten().map(|option| option.key.as_str());
        let unknown = self.options.iter().find(|(key, _)| !keys().any(|known| known == key));
        if let (Some((key, _)), Some(_)) = (unknown, &known) {
            let hint = suggest(key, keys());
            bail!(
                "{}: unknown option `{key}`{hint}; `shaderdiff options COMPILER` lists them",
                self.label
            );
        }
        greeting.error.as_ref().map_or(Ok(()), |error| bail!("{}: {error}", self.label))
    }

    /// A library loaded from the build folder belongs to whichever revision was built last.
    fn refuse_shared_files(&self, process: &Process, session: &Session) -> Result<()> {
        if self.built.is_some()
            && let Ok(builds) = session.cache.root().join(Kind::Builds.name()).canonicalize()
            && let Ok(maps) = std::fs::read_to_string(format!("/proc/{}/maps", process.id()))
            && let Some(path) = maps
                .lines()
                .filter_map(|line| Some(Path::new(&line[line.find('/')?..])))
                .find(|path| path.starts_with(&builds))
        {
            bail!(
                "{} loads {} from the folder that all revisions are built in: link it statically, \
                 or list it in `build.keep` and find it by a relative path",
                self.label,
                path.display()
            );
        }
        Ok(())
    }

    /// The files that decide the results, besides this program and what a build gave.
    fn files(&self, greeting: &Greeting) -> Vec<PathBuf> {
        if self.program == Program::Builtin {
            return Vec::new();
        }
        let mut files = self.program.files();
        let folder = self.folder().unwrap_or(Path::new(""));
        files.extend(greeting.files.iter().map(|file| folder.join(file)));
        if let Some(built) = &self.built {
            let own = built.folder.canonicalize().unwrap_or_else(|_| built.folder.clone());
            files.retain(|file| !file.canonicalize().is_ok_and(|file| file.starts_with(&own)));
        }
        if self.program.is_driver() {
            let users = dirs::home_dir().map(|home| home.join(".drirc"));
            let places = DRIVER_SETTINGS.map(PathBuf::from).into_iter().chain(users);
            let found =
                places.flat_map(|it| walkdir::WalkDir::new(it).sort_by_file_name()).flatten();
            files.extend(found.map(|entry| entry.into_path()).filter(|path| path.is_file()));
        }
        files
    }

    /// All that an answer depends on, besides the pipeline.
    fn fingerprint(&self, greeting: &Greeting, files: &[PathBuf]) -> Result<Key> {
        let mut key = match &self.program {
            Program::Exec(words) => {
                let own = |word: &&OsString| {
                    self.folder().is_some_and(|folder| Path::new(word).starts_with(folder))
                };
                let words = words.iter().filter(|word| !own(word));
                words.fold(Key::default(), |key, word| key.with(word.as_bytes()))
            }
            _ => key_of_this_program()?,
        };
        key = key.with(self.built.as_ref().map_or("", |built| &built.contents));
        key = files.iter().try_fold(key, |key, file| key.with_file(file))?;
        let mut inherited: Vec<(OsString, OsString)> = std::env::vars_os().collect();
        inherited.retain(|(name, _)| {
            DRIVER_VARIABLES.iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
        });
        inherited.sort();
        let rest = (&greeting.compiler, &greeting.target, &self.options, &self.env, inherited);
        Ok(key.with(rmp_serde::to_vec(&rest)?))
    }
}

pub fn key_of_this_program() -> Result<Key> {
    static KEY: OnceLock<Key> = OnceLock::new();
    if let Some(key) = KEY.get() {
        return Ok(key.clone());
    }
    let key = Key::default().with_file(&this_program())?;
    Ok(KEY.get_or_init(|| key).clone())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
