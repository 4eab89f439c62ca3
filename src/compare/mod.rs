//! Two sets of results to a [`Diff`] for each target, and the gate's verdict on it.

mod accept;
mod databases;
mod diff;
mod gate;
mod keys;
mod matching;
mod patterns;
mod policy;
mod scan;
mod spread;
mod stage;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod totals;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

pub use accept::{Accept, Origin};
pub use databases::application_names;
pub use diff::{Diff, Failure, Shader};
pub use gate::Gate;
pub use matching::{Event, Fate, Pair};
pub use policy::Policy;
pub use spread::{Conclusion, Sizes, Spread};
pub use stage::{executable_name, includes as holds_stage};
pub use totals::{Measure, Totals, movement, number, percent, percent_change};
pub use verdict::{Finding, Level, Verdict};

use crate::results::{Better, Results, Statistic, printable};
pub use crate::results::{count, suggest};

#[derive(Clone, Default)]
pub struct Options {
    /// The target of a side that names none.
    pub target: Option<String>,
    /// BEFORE was saved earlier, so it speaks only for the shaders that have not been edited since.
    pub baseline: bool,
    /// By statistic, where the built-in direction is wrong or unknown.
    pub better: BTreeMap<String, Better>,
    /// If any are given, only these applications are compared.
    pub applications: Vec<String>,
    /// Only this stage is compared.
    pub stage: Option<String>,
}

impl Options {
    pub fn takes_application(&self, name: &str) -> bool {
        self.applications.is_empty() || self.applications.iter().any(|wanted| wanted == name)
    }

    pub fn takes_executable(&self, name: &str) -> bool {
        self.stage.as_ref().is_none_or(|wanted| holds_stage(&executable_name(name), wanted))
    }

    /// Fails if an application was asked for that is none of `names`.
    pub fn check_applications<'a>(
        &self,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<()> {
        match self.applications.iter().find(|wanted| names.clone().all(|name| name != *wanted)) {
            Some(unknown) => {
                bail!("no application is called `{unknown}`{}", suggest(unknown, names))
            }
            None => Ok(()),
        }
    }

    pub fn direction(&self, statistic: &Statistic) -> Better {
        let mut stated = self.better.iter();
        let stated = stated.rfind(|(name, _)| Statistic::named(name).key == statistic.key);
        stated.map_or(statistic.better, |(_, &better)| better)
    }
}

/// One diff for each target that the sides have in common.
pub fn diff<'a>(
    before: &'a Results,
    after: &'a Results,
    options: &Options,
) -> Result<Vec<Diff<'a>>> {
    // One configuration serves several drivers, so only what looks like a misspelling is an error.
    for name in options.better.keys().filter(|name| !hint(name, &[before, after]).is_empty()) {
        find_statistic(name, &[before, after]).context("in the configuration's [better]")?;
    }
    let label = options.target.as_deref().map(|label| printable(label).into_owned());
    let targets = match (targets(before), targets(after)) {
        (old, new) if old.is_empty() && new.is_empty() => vec![label.unwrap_or_default()],
        (named, unnamed) | (unnamed, named) if unnamed.is_empty() => match label {
            Some(label) if label == "navi21" && named.contains("GFX10.3") => vec!["GFX10.3".into()],
            Some(label) if !named.contains(&label) => bail!(
                "no shader in common: --target is {label}, and the other side is for {}",
                list(&named)
            ),
            Some(label) => vec![label],
            None => named.into_iter().collect(),
        },
        (old, new) => {
            ensure!(
                !old.is_disjoint(&new),
                "no shader in common: BEFORE is for {}, and AFTER for {}",
                list(&old),
                list(&new)
            );
            old.union(&new).cloned().collect()
        }
    };
    let diffs = targets.into_iter().map(|target| Diff::new(before, after, target, options));
    let diffs = diffs.collect::<Result<Vec<_>>>()?;
    let is_shard = before.shard.is_some() || after.shard.is_some();
    if !is_shard && diffs.iter().all(|diff| diff.common_pipelines == 0) {
        let example = |results: &Results| match results.rows().next() {
            Some(row) => format!("pipeline {:016x} of {}", row.pipeline_hash, row.database),
            None => "no shader".into(),
        };
        let filter = diffs[0].filters.join(" ");
        ensure!(filter.is_empty(), "no shader in common matches {filter}");
        bail!(
            "no shader in common: BEFORE starts with {}, and AFTER with {}",
            example(before),
            example(after)
        );
    }
    Ok(diffs)
}

fn targets(results: &Results) -> BTreeSet<String> {
    let runs = results.stored_rows().chunk_by(|row, next| row.target == next.target);
    let names = runs.map(|rows| results.text(rows[0].target));
    names.filter(|name| !name.is_empty()).map(String::from).collect()
}

fn list(names: &BTreeSet<String>) -> String {
    names.iter().cloned().collect::<Vec<_>>().join(", ")
}

/// The statistic that a user named. It has to be a known one, or a column of one of `sides`.
pub fn find_statistic(name: &str, sides: &[&Results]) -> Result<Statistic> {
    let wanted = Statistic::named(name);
    if wanted.is_known() || present(sides).any(|statistic| statistic.key == wanted.key) {
        return Ok(wanted);
    }
    bail!("unknown statistic `{}`{}", printable(name), hint(name, sides))
}

fn present<'a>(sides: &'a [&Results]) -> impl Iterator<Item = &'a Statistic> {
    sides.iter().flat_map(|side| side.columns()).map(|column| &column.statistic)
}

fn hint(name: &str, sides: &[&Results]) -> String {
    let names = present(sides).map(|statistic| statistic.name.as_str());
    suggest(name, names.chain(Statistic::known_names().map(|name| name as &str)))
}
