//! `cache`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use indicatif::HumanBytes;

use super::output::print;
use crate::harness::cache::{Cache, Kind};
use crate::report::Outcome;
use crate::results::printable;

#[derive(Args)]
pub struct Arguments {
    #[arg(value_enum, default_value_t)]
    action: Action,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Action {
    /// Say where the cache is and what it holds
    #[default]
    Show,
    /// Remove all that no other run is using
    Clear,
}

impl Arguments {
    pub fn execute(self) -> Result<Outcome> {
        let cache = Cache::locate();
        if self.action == Action::Clear {
            cache.shrink_to(0);
        }
        let contents = cache.contents();
        print(|out| {
            writeln!(out, "{}", printable(&cache.root().to_string_lossy()))?;
            let kinds = Kind::ALL.map(|kind| (kind.name(), Some(kind)));
            for (name, kind) in kinds.into_iter().chain([("total", None)]) {
                let entries = contents.iter().filter(|it| kind.is_none_or(|kind| it.kind == kind));
                let size = HumanBytes(entries.clone().map(|it| it.bytes).sum()).to_string();
                writeln!(out, "  {name:<12} {:>5} {size:>12}", entries.count())?;
            }
            Ok(Outcome::Pass)
        })
    }
}
