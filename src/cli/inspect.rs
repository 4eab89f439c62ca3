//! `show`, `options` and `list`.

use anyhow::{Result, ensure};
use clap::Args;

use super::arguments::{Corpus, OneCompiler, Running, SideTunings};
use super::output::{has_color, print};
use crate::harness::side::{Side, Source};
use crate::harness::workload::Workload;
use crate::report::Outcome;
use crate::results::{self, printable};
use crate::workflow::listings;

#[derive(Args)]
pub struct Show {
    /// A pipeline's name or hash, as reports and `list` give it, perhaps with `:STAGE`; or a file
    shader: String,
    /// The compiler, or the first of two, or a range A..B [default: builtin]
    before: Option<String>,
    after: Option<String>,
    /// Print the program as it is after this pass, or after `all`
    #[arg(long, value_name = "NAME")]
    after_pass: Option<String>,
    /// Print every pipeline that matches, however many there are
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    corpus: Corpus,
    #[command(flatten)]
    tunings: SideTunings,
    #[command(flatten)]
    running: Running,
}

impl Show {
    pub fn execute(self) -> Result<Outcome> {
        let mut session = self.running.start()?;
        let (mut wish, mut shader) = (self.corpus.wish(), self.shader.as_str());
        if wish.paths.is_empty() && !wish.is_split() && std::path::Path::new(shader).is_file() {
            wish.paths.push(std::mem::replace(&mut shader, "*").into());
        }
        let first = self.before.unwrap_or_else(|| "builtin".into());
        let mut names = self.tunings.sides(Some(first.clone()), self.after);
        let is_range = names.is_range(&session)?;
        let is_pair = is_range
            || names.after.is_some()
            || names.tunings[0] != names.tunings[1]
            || wish.is_split();
        if !is_range {
            names.after.get_or_insert_with(|| first.clone());
        }
        let sources = names.resolve(&mut session, false)?;
        let workload = Workload::new(&session, wish)?;
        let (before, after) = if is_pair {
            let [before, after] = names.open(&session, sources)?;
            (Some(before), after)
        } else {
            let [source, _]: [Source; 2] = sources;
            (None, Side::open(&session, source, &names.tunings[0], results::Side::After)?)
        };
        let after_pass = self.after_pass.as_deref();
        let show = listings::Show { shader, after_pass, all: self.all, color: has_color() };
        Ok(match print(|out| show.write(&workload, before.as_ref(), &after, out))? {
            true => Outcome::Pass,
            false => Outcome::NoAnswer("not every pipeline compiled".into()),
        })
    }
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    compiler: OneCompiler,
    #[command(flatten)]
    running: Running,
}

impl Options {
    pub fn execute(self) -> Result<Outcome> {
        let session = self.running.start()?;
        let side = self.compiler.open(&session)?;
        let options = &side.greeting()?.options;
        print(|out| {
            if options.is_empty() {
                writeln!(out, "{} takes no options.", printable(&side.label))?;
            }
            for option in options {
                let usage =
                    format!("{}={} (default: {})", option.key, option.values, option.default);
                writeln!(out, "{}\n    {}", printable(&usage), printable(&option.help))?;
            }
            Ok(Outcome::Pass)
        })
    }
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    corpus: Corpus,
    #[command(flatten)]
    running: Running,
}

impl List {
    pub fn execute(self) -> Result<Outcome> {
        let session = self.running.start()?;
        let workload = Workload::new(&session, self.corpus.wish())?;
        let addresses = workload.addresses(workload.selection())?;
        ensure!(!addresses.is_empty(), "no pipeline was found");
        print(|out| {
            addresses.iter().try_for_each(|address| writeln!(out, "{}", printable(address)))?;
            Ok(Outcome::Pass)
        })
    }
}
