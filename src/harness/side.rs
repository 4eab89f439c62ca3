//! What the user calls a compiler, and what that turns out to be.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::build::{Recipe, build};
use super::compiler::{Compiler, Launch};
use super::config::pairs;
use super::program::Program;
use super::snapshot::Revision;
use super::{Commit, Session, quote};
use crate::protocol::Greeting;
use crate::results::{self, Results};

#[derive(Clone, PartialEq)]
pub enum Source {
    /// With the name that it was given.
    Program(String, Program),
    Revision(Revision),
    Saved(PathBuf),
}

impl Source {
    pub fn resolve(session: &Session, name: &str) -> Result<Self> {
        let commit = |name| anyhow::Ok(Revision::Commit(session.repository()?.commit(name)?));
        if let Some(program) = Program::parse(name, &std::env::current_dir()?)? {
            return Ok(Self::Program(name.into(), program));
        }
        if name == "." {
            return session.repository().map(|_| Self::Revision(Revision::WorkingTree));
        }
        if let Some(name) = name.strip_prefix("git:") {
            return commit(name).map(Self::Revision);
        }
        let path = Path::new(name);
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) {
            return Ok(Self::Saved(path.into()));
        }
        match commit(name) {
            Ok(revision) => Ok(Self::Revision(revision)),
            Err(_) if path.exists() => Ok(Self::Saved(path.into())),
            Err(error) => Err(error.context(format!(
                "`{name}` is not a compiler{}",
                results::suggest(name, ["builtin", "radv"])
            ))),
        }
    }

    pub fn builtin() -> Self {
        Self::Program("builtin".into(), Program::Builtin)
    }

    /// A name that means the same later.
    pub fn name(&self) -> String {
        match self {
            Self::Program(name, _) => name.clone(),
            Self::Revision(Revision::Commit(commit)) => commit.short_id().into(),
            Self::Revision(Revision::WorkingTree) => ".".into(),
            Self::Saved(path) => path.display().to_string(),
        }
    }

    pub fn quoted(&self) -> String {
        quote(&self.name())
    }

    pub fn commit(&self) -> Option<&Commit> {
        match self {
            Self::Revision(revision) => revision.commit(),
            _ => None,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Revision(Revision::Commit(commit)) => commit.to_string(),
            Self::Revision(Revision::WorkingTree) => "the working tree".into(),
            _ => self.name(),
        }
    }
}

/// `--set` and `--env` for one side.
#[derive(Clone, Default, PartialEq)]
pub struct Tuning {
    pub options: Vec<(String, String)>,
    pub env: Vec<(String, String)>,
}

impl Tuning {
    /// As flags of a command line, each after a space. `prefix` is `before-`, `after-` or empty.
    pub fn flags(&self, prefix: &str) -> String {
        let mut flags = String::new();
        for (flag, pairs) in [("set", &self.options), ("env", &self.env)] {
            for (key, value) in pairs {
                let _ = write!(flags, " --{prefix}{flag} {}", quote(&format!("{key}={value}")));
            }
        }
        flags
    }

    pub fn is_part_of(&self, other: &Self) -> bool {
        other.options.starts_with(&self.options) && other.env.starts_with(&self.env)
    }

    /// `label`, with the settings after it.
    pub fn describe(&self, label: &str) -> String {
        let settings = self.options.iter().chain(&self.env);
        let settings: Vec<_> = settings.map(|(key, value)| format!("{key}={value}")).collect();
        if settings.is_empty() {
            label.into()
        } else {
            format!("{label} with {}", settings.join(", "))
        }
    }
}

pub struct Side {
    pub source: Source,
    pub tuning: Tuning,
    /// What the `Compiler` column says.
    pub label: String,
    /// One for each chip; none for saved results.
    pub compilers: Vec<Compiler>,
    pub saved: Option<Results>,
}

impl Side {
    /// Reads, builds and starts whatever `source` takes.
    pub fn open(
        session: &Session,
        source: Source,
        tuning: &Tuning,
        role: results::Side,
    ) -> Result<Self> {
        let name = source.describe();
        let (label, tuning) = (tuning.describe(&name), tuning.clone());
        let (program, built, is_ours) = match &source {
            Source::Saved(path) => {
                let saved = Some(session.read_results(path, role)?);
                let tuning = Tuning::default();
                return Ok(Self { source, tuning, label: name, compilers: Vec::new(), saved });
            }
            Source::Program(_, program) => (program.clone(), None, *program == Program::Builtin),
            Source::Revision(revision) => {
                let recipe = session.recipe(revision.commit());
                let built = build(&session.cache, session.repository()?, revision, recipe, &name)?;
                (built.program.clone(), Some(Arc::new(built)), *recipe == Recipe::default())
            }
        };

        let limits = &session.config.limits;
        let limits =
            [("limit.nesting", limits.nesting), ("limit.instructions", limits.instructions)];
        let mut options: Vec<_> = limits
            .into_iter()
            .filter_map(|(key, limit)| {
                Some((key.to_owned(), limit.filter(|_| is_ours)?.to_string()))
            })
            .chain(pairs(&session.config.set))
            .chain(tuning.options.clone())
            .collect();
        if session.settings.timings && program.is_driver() {
            options.push(("timing".into(), "on".into()));
        }
        let env = [pairs(&session.config.env), tuning.env.clone()].concat();
        let launch =
            Launch { label: name, program, built, options, env, budget: session.budget()? };
        let compilers = start_for_each_chip(session, launch).map_err(|error| {
            let is_named =
                |(key, _): &(String, _)| format!("{error:#}").contains(&format!("`{key}`"));
            match pairs(&session.config.set).iter().any(is_named) {
                true => error.context("with the configuration's [set]"),
                false => error,
            }
        })?;
        let label = match &source {
            Source::Program(..) if !compilers[0].greeting.compiler.is_empty() => {
                tuning.describe(&format!("{} ({})", source.name(), compilers[0].greeting.compiler))
            }
            _ => label,
        };
        Ok(Self { source, tuning, label, compilers, saved: None })
    }

    pub fn greeting(&self) -> Result<&Greeting> {
        let compiler = self.compilers.first();
        Ok(&compiler
            .with_context(|| format!("{} holds results, not a compiler", self.label))?
            .greeting)
    }
}

fn start_for_each_chip(session: &Session, launch: Launch) -> Result<Vec<Compiler>> {
    let chips = &session.settings.chips;
    if chips.is_empty() || !launch.program.is_driver() {
        let compiler = Compiler::start(session, launch.clone())?;
        // The other side may be a driver that needs to be told which chip this one is for.
        let fits = |chip: &String| compiler.greeting.target == "GFX10.3" && is_navi21(chip);
        if let Some(chip) = chips.iter().find(|chip| !fits(chip)) {
            anyhow::bail!(
                "{} is no Vulkan driver, and cannot compile for --chip {chip}",
                launch.label
            );
        }
        return Ok(vec![compiler]);
    }
    let mut compilers: Vec<Compiler> = Vec::new();
    for chip in chips {
        let mut launch = launch.clone();
        launch.options.push(("chip".into(), chip.clone()));
        let compiler = Compiler::start(session, launch)?;
        let target = &compiler.greeting.target;
        ensure!(
            compilers.iter().all(|earlier| earlier.greeting.target != *target),
            "--chip names the target {target} twice"
        );
        compilers.push(compiler);
    }
    Ok(compilers)
}

fn is_navi21(chip: &str) -> bool {
    ["navi21", "gfx1030"].iter().any(|name| chip.eq_ignore_ascii_case(name))
}
