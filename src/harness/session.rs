//! What all the steps of one command share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result};

use super::build::Recipe;
use super::cache::Cache;
use super::config::{self, Config, FILE_NAME, mebibytes};
use super::git::{Commit, Repository};
use super::process::Budget;
use crate::results::{self, Results};

/// The command line's say in a session.
#[derive(Default)]
pub struct Settings {
    pub repository: Option<OsString>,
    pub config: Option<PathBuf>,
    pub base: Option<String>,
    pub jobs: Option<usize>,
    pub timeout: Option<f64>,
    pub no_cache: bool,
    pub timings: bool,
    pub chips: Vec<String>,
}

/// A merge request, which is judged under the configuration of its base.
pub struct Request {
    pub base: Commit,
    /// What the request's own configuration says.
    pub corpus: Vec<PathBuf>,
    recipe: Recipe,
}

pub struct Session {
    pub settings: Settings,
    pub config: Config,
    /// Where the configuration's paths start.
    pub home: PathBuf,
    pub request: Option<Request>,
    /// What the reader of a report must know about how it came about.
    pub notes: Vec<String>,
    pub cache: Cache,
    /// Where the configuration was looked for, nearest first.
    config_paths: Vec<PathBuf>,
    repository: OnceLock<Repository>,
}

impl Session {
    pub fn start(settings: Settings) -> Result<Self> {
        // Readers recurse through a module's types.
        let pool = rayon::ThreadPoolBuilder::new().stack_size(64 << 20);
        pool.num_threads(settings.jobs.unwrap_or(0)).build_global()?;
        super::cleanup::handle_interrupts()?;

        let here = std::env::current_dir().context("cannot tell the current folder")?;
        let project = settings.repository.as_ref().and_then(|it| Path::new(it).canonicalize().ok());
        let mut folders = config::search_path(&here);
        let top = folders[folders.len() - 1];
        if let Some(project) = &project {
            folders.retain(|folder| *folder == here && !folder.join(".git").exists());
            folders.extend(config::search_path(project));
        }
        let config_paths = match &settings.config {
            Some(path) => vec![here.join(path)],
            None => folders.iter().map(|folder| folder.join(FILE_NAME)).collect(),
        };
        let found = config_paths.iter().find(|path| settings.config.is_some() || path.exists());
        let mut session = Self {
            config: found.map(|path| Config::read(path)).transpose()?.unwrap_or_default(),
            home: found.and_then(|path| path.parent()).unwrap_or(top).into(),
            request: None,
            notes: Vec::new(),
            cache: Cache::locate(),
            repository: OnceLock::new(),
            config_paths: config_paths.clone(),
            settings,
        };
        if found.is_none() && session.settings.repository.is_some() {
            session.take_recipe_of_bare_repository()?;
        }
        if let Some(base) = &session.settings.base {
            session.obey_base(session.repository()?.commit(base)?)?;
        }
        Ok(session)
    }

    /// A repository without a working tree still says how it is built.
    fn take_recipe_of_bare_repository(&mut self) -> Result<()> {
        let repository = self.repository()?;
        if repository.work_tree.is_none()
            && let Ok(head) = repository.commit("HEAD")
            && let Some(bytes) = repository.file(&head, FILE_NAME.as_ref())?
        {
            self.config = Config::parse(&bytes, FILE_NAME)?;
            self.config.corpus.clear();
        }
        Ok(())
    }

    pub fn repository(&self) -> Result<&Repository> {
        if let Some(repository) = self.repository.get() {
            return Ok(repository);
        }
        let location = self.settings.repository.as_deref().unwrap_or(".".as_ref());
        let repository = Repository::open(location, &self.cache)?;
        Ok(self.repository.get_or_init(|| repository))
    }

    /// Whether the repository is the one that the program was started in.
    pub fn is_in_checkout(&self) -> bool {
        self.repository().is_ok_and(|repository| repository.relative(".".as_ref()).is_some())
    }

    /// Puts the configuration of `base` in force, so that a request cannot loosen its own gate.
    pub fn obey_base(&mut self, base: Commit) -> Result<()> {
        let (corpus, recipe) = (self.corpus_paths(), self.config.build.clone());
        if let Some((config, home)) = self.config_in(&base)? {
            if config != self.config {
                let part = if config.gate == self.config.gate { "" } else { "the gate in " };
                self.notes.push(format!(
                    "This change edits {part}{FILE_NAME}. The policy of the base, {}, was applied.",
                    base.short_id()
                ));
            }
            (self.config, self.home) = (config, home);
        }
        self.request = Some(Request { base, corpus, recipe });
        Ok(())
    }

    /// `None` if the configuration in use is not under the repository's control.
    fn config_in(&self, commit: &Commit) -> Result<Option<(Config, PathBuf)>> {
        let repository = self.repository()?;
        let mut is_controlled = true;
        for path in &self.config_paths {
            let relative = repository.relative(path);
            if let Some(relative) = &relative
                && let Some(bytes) = repository.file(commit, relative)?
            {
                let name = format!("{}:{}", commit.short_id(), relative.display());
                let home = path.parent().unwrap_or(&self.home).into();
                return Ok(Some((Config::parse(&bytes, &name)?, home)));
            }
            is_controlled &= !path.exists() || relative.is_some_and(|it| repository.tracks(&it));
        }
        Ok(is_controlled.then(|| (Config::default(), self.home.clone())))
    }

    pub fn base(&self) -> Option<&Commit> {
        self.request.as_ref().map(|request| &request.base)
    }

    /// A request may have to change how it is built, so only its base is built the base's way.
    pub fn recipe(&self, commit: Option<&Commit>) -> &Recipe {
        let base_has_recipe = self.config.build != Recipe::default();
        match &self.request {
            Some(request) if commit != Some(&request.base) || !base_has_recipe => &request.recipe,
            _ => &self.config.build,
        }
    }

    pub fn corpus_paths(&self) -> Vec<PathBuf> {
        let resolve = |path: &PathBuf| match path.to_str() {
            Some(generated) if generated.starts_with("random:") => path.clone(),
            _ => self.home.join(path),
        };
        self.config.corpus.iter().map(resolve).collect()
    }

    pub fn budget(&self) -> Result<Budget> {
        let seconds = self.settings.timeout.unwrap_or(self.config.limits.seconds);
        let time = Duration::try_from_secs_f64(seconds.min(f64::from(u32::MAX))).ok();
        let time = time.filter(|time| !time.is_zero() && !seconds.is_nan());
        let time =
            time.with_context(|| format!("the time limit must be above 0, not {seconds}"))?;
        Ok(Budget { time, memory_mib: self.config.limits.memory_mib })
    }

    /// The flags that give another command this repository and configuration, each after a space.
    pub fn flags(&self) -> String {
        let Settings { repository, config, chips, .. } = &self.settings;
        let flags = [
            ("repo", repository.as_ref().map(|it| it.to_string_lossy().into_owned())),
            ("config", config.as_ref().map(|it| it.display().to_string())),
            ("base", self.base().map(|base| base.short_id().into())),
            ("chip", Some(chips.join(",")).filter(|it| !it.is_empty())),
        ];
        let given = flags.into_iter().filter_map(|(flag, value)| Some((flag, value?)));
        given.map(|(flag, value)| format!(" --{flag} {}", super::quote(&value))).collect()
    }

    pub fn read_results(&self, path: &Path, role: results::Side) -> Result<Results> {
        results::read(path, role, self.config.limits.line_mib)
    }

    /// Times are never cached.
    pub fn caches_results(&self) -> bool {
        !self.settings.no_cache && !self.settings.timings
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.repository.take();
        if self.cache.was_used() {
            self.cache.shrink_to(mebibytes(self.config.limits.cache_mib));
        }
    }
}
