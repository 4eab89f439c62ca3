//! Seeded random shaders, for finding a compiler's faults: `random:A..B`.
//!
//! Each has one result for any input, if it is a draw or a dispatch of one workgroup: loops are
//! counted, indices are in range, nothing races, and no decision rests on a rounded float.

mod assembler;
mod control;
mod dice;
mod floats;
mod function;
mod integers;
mod interface;
mod statements;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use self::dice::Dice;
use self::interface::Role;
use super::complete::{self, Formats};
use super::{Entry, Listing, Loader, PipelineType, Problem};
use crate::pipeline::{Format, Pipeline, Stage, StageKind};

const PREFIX: &str = "random:";
const RGBA16_SFLOAT: Format = Format(97);
const RGBA32_UINT: Format = Format(107);
const RGBA32_SFLOAT: Format = Format(109);

/// The seeds that a corpus root names, or `None` if it is a path.
pub fn seeds(root: &Path) -> Option<Result<RangeInclusive<u64>, Problem>> {
    let text = root.to_str()?.strip_prefix(PREFIX)?;
    let parse = || match text.split_once("..") {
        Some((first, end)) => Some(first.parse().ok()?..=end.parse::<u64>().ok()?.checked_sub(1)?),
        None => text.parse().ok().map(|seed| seed..=seed),
    };
    let cause =
        "expected random:SEED, or random:A..B for the seeds from A up to but not including B";
    Some(
        parse()
            .filter(|seeds| !seeds.is_empty())
            .ok_or_else(|| Problem::new(root.display(), cause)),
    )
}

/// A seed that is in several ranges is listed once.
pub fn list(ranges: Vec<RangeInclusive<u64>>) -> Listing {
    let (database, loader) = (Arc::<str>::from("random"), Arc::new(Generator));
    let numbered = ranges.clone().into_iter().enumerate();
    let seeds = numbered.flat_map(|(index, range)| range.map(move |seed| (index, seed)));
    let new = seeds.filter(move |(index, seed)| !ranges[..*index].iter().any(|x| x.contains(seed)));
    Box::new(new.map(move |(_, seed)| {
        let name = format!("{PREFIX}{seed}");
        Ok(Entry {
            index: seed,
            ..Entry::named(database.clone(), kind(seed), name, loader.clone())
        })
    }))
}

fn kind(seed: u64) -> PipelineType {
    if seed % 3 == 2 { PipelineType::Graphics } else { PipelineType::Compute }
}

struct Generator;

impl Loader for Generator {
    fn load(&self, seed: u64) -> Result<Option<Pipeline>, Problem> {
        let mut dice = Dice::new(seed);
        let size = dice.pick(&[[64, 1], [64, 1], [8, 8], [32, 1], [5, 4], [12, 8], [128, 1]]);
        let formats = Formats {
            color: vec![RGBA32_UINT, dice.pick(&[RGBA16_SFLOAT, RGBA32_SFLOAT])],
            ..Formats::default()
        };
        let roles: &[_] = match kind(seed) {
            PipelineType::Compute => &[(StageKind::Compute, Role::Compute { size })],
            _ => &[(StageKind::Vertex, Role::Vertex), (StageKind::Fragment, Role::Fragment)],
        };
        let stage = |&(kind, role)| Stage::new(kind, function::module(&mut dice, role), "main");
        let pipeline = complete::pipeline(roles.iter().map(stage).collect(), &formats);
        pipeline.map(Some).map_err(|cause| Problem::new(format_args!("{PREFIX}{seed}"), cause))
    }
}
