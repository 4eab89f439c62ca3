//! Checks that the files of a folder, or the sections of a file, are one whole run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use anyhow::{Result, bail, ensure};

use crate::results::{Results, Shard, Text};

/// Rows of one file that say the same about their run.
pub struct Part {
    file: String,
    rows: Range<usize>,
    targets: BTreeSet<Text>,
    pub compiler: Text,
    pub filter: Text,
    pub shard: Option<Shard>,
}

impl Part {
    pub fn new(file: &str, first_row: usize) -> Self {
        let (compiler, filter) = Default::default();
        let (rows, targets) = (first_row..first_row, BTreeSet::new());
        Self { file: file.into(), rows, targets, compiler, filter, shard: None }
    }

    pub fn add(&mut self, row: usize, target: Text) {
        self.rows.end = row + 1;
        if self.targets.first() != Some(&target) {
            self.targets.insert(target);
        }
    }
}

pub fn join(parts: &[Part], is_folder: bool, results: &mut Results) -> Result<()> {
    match parts.iter().find_map(|part| Some((part, part.shard?))) {
        Some((_, shard)) if parts.len() == 1 && !is_folder => {
            results.shard = Some(shard).filter(|shard| shard.count > 1);
        }
        Some((model, shard)) => check_shards(parts, model, shard, results)?,
        None if is_folder => check_disjoint(parts, results)?,
        None => {}
    }
    let list = |field: fn(&Part) -> Text| {
        let texts =
            parts.iter().map(|part| results.text(field(part))).filter(|text| !text.is_empty());
        Vec::from_iter(BTreeSet::from_iter(texts)).join(", ")
    };
    (results.compiler, results.filter) = (list(|part| part.compiler), list(|part| part.filter));
    Ok(())
}

fn check_shards(parts: &[Part], model: &Part, run: Shard, results: &Results) -> Result<()> {
    let with_rows = parts.iter().find(|part| !part.rows.is_empty()).unwrap_or(model);
    let mut seen = BTreeMap::new();
    for part in parts {
        let foreign =
            |why: &str| format!("{} is a foreign shard: beside {}, {why}", part.file, model.file);
        let Some(shard) = part.shard else { bail!(foreign("it is not a shard of any run")) };
        let (ours, theirs) = (results.text(part.compiler), results.text(model.compiler));
        ensure!(
            shard.count == run.count,
            foreign(&format!("it is one of {}, not of {}", shard.count, run.count))
        );
        ensure!(ours == theirs, foreign(&format!("its compiler is `{ours}`, not `{theirs}`")));
        ensure!(part.filter == model.filter, foreign("it has another filter"));
        ensure!(shard.corpus == run.corpus, foreign("it is of another corpus"));
        ensure!(
            part.rows.is_empty() || part.targets == with_rows.targets,
            foreign("it is for another target")
        );
        if let Some(twin) = seen.insert(shard.index, &part.file) {
            bail!(
                "shard {} of {} is doubled: it is in {twin} and in {}",
                shard.index,
                run.count,
                part.file
            );
        }
    }
    let missing = (1..=run.count).filter(|index| !seen.contains_key(index));
    let named: Vec<String> = missing.take(20).map(|index| index.to_string()).collect();
    let (source, count) = (&results.provenance.source, run.count);
    match (count as usize - seen.len(), named.join(", ")) {
        (0, _) => Ok(()),
        (1, index) => bail!("{source}: shard {index} of {count} is missing"),
        (all, list) => bail!("{source}: {all} of {count} shards are missing: {list}"),
    }
}

/// Files that do not say which shard they are, such as one for each archive.
fn check_disjoint(parts: &[Part], results: &Results) -> Result<()> {
    let mut owners = HashMap::new();
    for part in parts {
        let (ours, theirs) = (results.text(part.compiler), results.text(parts[0].compiler));
        ensure!(
            ours == theirs,
            "{} is foreign: its compiler is `{ours}`, and that of {} is `{theirs}`",
            part.file,
            parts[0].file
        );
        for row in &results.rows[part.rows.clone()] {
            let identity = (row.target, row.database, row.pipeline_hash);
            let owner = *owners.entry(identity).or_insert(&part.file);
            ensure!(
                *owner == part.file,
                "pipeline {:016x} of {} is doubled: it is in {owner} and in {}",
                row.pipeline_hash,
                results.text(row.database),
                part.file
            );
        }
    }
    Ok(())
}
