//! The flags that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::harness::console::{self, Verbosity};
use crate::harness::selection::{Pattern, Selection, ShardNumber};
use crate::harness::side::{Side, Source, Tuning};
use crate::harness::workload::Wish;
use crate::harness::{Session, Settings};
use crate::results;
use crate::workflow::{self, Sides};

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// The repository that revisions belong to [default: the current one]
    #[arg(long, value_name = "PATH|URL")]
    repo: Option<OsString>,
    /// The configuration [default: the nearest shaderdiff.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Act as in CI for a request with this base: take its policy and corpus, and later trailers
    #[arg(long, value_name = "REVISION")]
    base: Option<String>,
    /// How many pipelines to compile at once [default: the number of cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// The time that one pipeline may take [default: 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// Compile every shader anew
    #[arg(long)]
    no_cache: bool,
    /// Add each pipeline's compile time to the results. Implies --no-cache
    #[arg(long)]
    timings: bool,
    /// The chips that a Vulkan driver compiles for
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    chip: Vec<String>,
    /// Print no progress
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
    /// Pass on what compilers print, and list every problem with the corpus
    #[arg(short, long)]
    verbose: bool,
}

impl Running {
    pub fn start(self) -> Result<Session> {
        console::set_verbosity(match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        });
        let session = Session::start(Settings {
            repository: self.repo,
            config: self.config,
            base: self.base,
            jobs: self.jobs.map(usize::from),
            timeout: self.timeout,
            no_cache: self.no_cache,
            timings: self.timings,
            chips: self.chip,
        })?;
        // A mistake in the policy should not wait for the day that it is needed.
        workflow::policy(&session)?;
        Ok(session)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Shaders")]
pub struct Corpus {
    /// A file or folder of shaders [default: the configuration's, else the built-in corpus]
    #[arg(long, value_name = "PATH")]
    corpus: Vec<PathBuf>,
    /// BEFORE's own corpus: a path, a revision of the usual corpus, or REVISION:PATH
    #[arg(long, value_name = "PATH|REVISION")]
    before_corpus: Vec<PathBuf>,
    /// AFTER's own corpus
    #[arg(long, value_name = "PATH|REVISION")]
    after_corpus: Vec<PathBuf>,
    /// Only the pipelines with this name, hash, file or folder
    #[arg(long, value_name = "GLOB", value_parser = pattern)]
    filter: Vec<Pattern>,
    /// Only part I of N, from 1; `auto` takes both from GitLab's or Slurm's variables
    #[arg(long, value_name = "I/N")]
    shard: Option<ShardNumber>,
}

impl Corpus {
    pub fn wish(self) -> Wish {
        let selection = Selection { patterns: self.filter, shard: self.shard, only: None };
        Wish { paths: self.corpus, before: self.before_corpus, after: self.after_corpus, selection }
    }
}

pub fn pattern(text: &str) -> Result<Pattern, std::convert::Infallible> {
    Ok(Pattern::new(text))
}

type Pair = (String, String);

fn pair(text: &str) -> Result<Pair, &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}

#[derive(Args)]
#[command(next_help_heading = "Compilers")]
pub struct Tunings {
    /// An option of the compiler; `shaderdiff options` lists them
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<Pair>,
    /// A variable in the compiler's environment
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    env: Vec<Pair>,
}

impl Tunings {
    pub fn tuning(&self) -> Tuning {
        self.with(&[], &[])
    }

    fn with(&self, options: &[Pair], env: &[Pair]) -> Tuning {
        Tuning { options: [&self.set, options].concat(), env: [&self.env, env].concat() }
    }
}

/// The compiler of a command that takes one.
#[derive(Args)]
pub struct OneCompiler {
    #[arg(default_value = "builtin")]
    compiler: String,
    #[command(flatten)]
    tunings: Tunings,
}

impl OneCompiler {
    pub fn open(&self, session: &Session) -> Result<Side> {
        let source = Source::resolve(session, &self.compiler)?;
        let side = Side::open(session, source, &self.tunings.tuning(), results::Side::After)?;
        side.greeting()?;
        Ok(side)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Compilers")]
pub struct SideTunings {
    #[command(flatten)]
    both: Tunings,
    /// As --set, for BEFORE alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    before_set: Vec<Pair>,
    /// As --set, for AFTER alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    after_set: Vec<Pair>,
    /// As --env, for BEFORE alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    before_env: Vec<Pair>,
    /// As --env, for AFTER alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    after_env: Vec<Pair>,
}

impl SideTunings {
    pub fn sides(&self, before: Option<String>, after: Option<String>) -> Sides {
        let old = self.both.with(&self.before_set, &self.before_env);
        Sides { before, after, tunings: [old, self.both.with(&self.after_set, &self.after_env)] }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Verification")]
pub struct Verification {
    /// Do not run the code that changed
    #[arg(long)]
    no_verify: bool,
    /// Chooses the inputs that the code is run on
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Verification {
    pub fn seed(&self) -> Option<u64> {
        (!self.no_verify).then_some(self.seed)
    }
}
