//! Which pipelines of a corpus take part: `--filter` and `--shard`.

use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Context, Result};
use globset::{Glob, GlobMatcher};

use super::quote;
use crate::results::{Results, printable};

/// The fewest digits that are taken for the beginning of a hash.
const SHORTEST_HASH: usize = 6;

#[derive(Clone, Default)]
pub struct Selection {
    /// A pipeline has to match one of these, if there are any.
    pub patterns: Vec<Pattern>,
    pub shard: Option<ShardNumber>,
    /// The hashes of the only pipelines that are of interest.
    pub only: Option<HashSet<u64>>,
}

impl Selection {
    pub fn takes(&self, database: &str, name: &str, hash: u64) -> bool {
        self.shard.is_none_or(|shard| shard.holds(hash))
            && self.only.as_ref().is_none_or(|only| only.contains(&hash))
            && (self.patterns.is_empty()
                || self.patterns.iter().any(|pattern| pattern.matches(database, name, hash)))
    }

    /// Drops the rows that are not selected, and records that.
    pub fn narrow(&self, mut results: Results) -> Results {
        if !self.patterns.is_empty() || self.shard.is_some() {
            results.retain(|row| self.takes(row.database, row.name, row.pipeline_hash));
        }
        if !self.patterns.is_empty() {
            results.filter = self.filter();
        }
        results
    }

    /// The filters as they were typed.
    pub fn filter(&self) -> String {
        let flags = self.patterns.iter().map(|it| format!("--filter {}", quote(&it.text)));
        flags.collect::<Vec<_>>().join(" ")
    }
}

/// What names one pipeline and no other.
pub fn address(database: &str, name: &str, hash: u64) -> String {
    if name.is_empty() { format!("{database}/{hash:016x}") } else { format!("{database}/{name}") }
}

#[derive(Clone)]
pub struct Pattern {
    pub text: String,
    /// A name need not be a valid glob.
    glob: Option<GlobMatcher>,
    is_exact: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        // In `blur[TAPS=8]` the brackets are part of the name.
        let glob = match text.contains('=') {
            true => text.split('[').collect::<Vec<_>>().join("\\[").replace(']', "\\]"),
            false => text.to_owned(),
        };
        let glob = Some(glob).filter(|_| text.contains(['*', '?', '[', '{']));
        let glob = glob.and_then(|glob| Glob::new(&glob).ok()).map(|it| it.compile_matcher());
        Self { text: text.into(), glob, is_exact: false }
    }

    /// Matches the one pipeline that has this [`address`].
    pub fn exact(address: &str) -> Self {
        Self { text: address.into(), glob: None, is_exact: true }
    }

    /// Tries the pipeline's name and its hash, each also after any end of the database's path, and
    /// any stretch of that path. A file or a permutation also goes by the beginning of its name.
    fn matches(&self, database: &str, name: &str, hash: u64) -> bool {
        if self.is_exact {
            return address(database, name, hash) == self.text;
        }
        // Reports spell out control codes, and their names have to work here.
        let (database, name) = (&*printable(database), &*printable(name));
        let hash = format!("{hash:016x}");
        let digits = self.text.trim_start_matches("0x").to_ascii_lowercase();
        if digits.len() >= SHORTEST_HASH && hash.starts_with(&digits) {
            return true;
        }
        let is_match = |text: &str| {
            !text.is_empty()
                && (text == self.text || self.glob.as_ref().is_some_and(|it| it.is_match(text)))
        };
        let folder = database.rfind('/').map_or(0, |slash| slash + 1);
        let application =
            &database[..database[folder..].find('.').map_or(database.len(), |dot| folder + dot)];
        let [family, stem] = ['[', '.'].map(|end| name.split(end).next().unwrap_or(name));
        [database, application].into_iter().any(|database| {
            [name, family, stem, &hash].into_iter().any(|pipeline| {
                let path = format!("{database}/{pipeline}");
                let slashes = || path.match_indices('/').map(|(at, _)| at);
                let mut starts = slashes().map(|at| at + 1).chain([0]);
                starts.any(|start| {
                    let mut ends = slashes().chain([path.len()]).filter(|end| *end > start);
                    ends.any(|end| is_match(&path[start..end]))
                })
            })
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShardNumber {
    /// From 1.
    pub index: u32,
    pub count: u32,
}

impl ShardNumber {
    /// By the hash alone, so that it does not matter where the corpus lies.
    fn holds(self, hash: u64) -> bool {
        let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        (mixed * u64::from(self.count)) >> 32 == u64::from(self.index - 1)
    }

    fn from_scheduler(variable: impl Fn(&str) -> Option<u32>) -> Option<Self> {
        if let Some(count) = variable("CI_NODE_TOTAL") {
            return Some(Self { index: variable("CI_NODE_INDEX").unwrap_or(1), count });
        }
        let first = variable("SLURM_ARRAY_TASK_MIN").unwrap_or(1);
        let step = variable("SLURM_ARRAY_TASK_STEP").unwrap_or(1);
        let index = variable("SLURM_ARRAY_TASK_ID")?.checked_sub(first)?.checked_div(step)? + 1;
        Some(Self { index, count: variable("SLURM_ARRAY_TASK_COUNT")? })
    }
}

impl FromStr for ShardNumber {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let shard = if text == "auto" {
            Self::from_scheduler(|name| std::env::var(name).ok()?.parse().ok()).context(
                "`auto` needs GitLab's CI_NODE_INDEX and CI_NODE_TOTAL, or a Slurm array's variables",
            )?
        } else {
            let numbers = text.split_once('/').and_then(|(index, count)| {
                Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
            });
            numbers.context("expected I/N, such as 2/4, or `auto`")?
        };
        let Self { index, count } = shard;
        anyhow::ensure!(
            (1..=count).contains(&index),
            "of {count} shards none is number {index}: they count from 1"
        );
        Ok(shard)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_goes_by_many_names() {
        let matches = |text| {
            Pattern::new(text).matches(
                "fossils/demos/bloom.f93c.foz",
                "blur[TAPS=8]",
                0xabcdef12 << 32,
            )
        };
        for name in [
            "blur",
            "blur[TAPS=8]",
            "blur[TAPS=*]",
            "bl?r*",
            "bloom",
            "bloom/blur",
            "demos",
            "*.foz",
            "{bloom,hdr}",
            "ABCDEF",
            "0xabcdef1200000000",
            "fossils/demos/bloom.f93c.foz/blur[TAPS=8]",
            "demos/bloom.f93c.foz/abcdef1200000000",
        ] {
            assert!(matches(name), "{name}");
        }
        for name in ["blu", "blur[TAPS=4]", "abc", "hdr/blur", "demos/blur", "[", ""] {
            assert!(!matches(name), "{name}");
        }
    }

    #[test]
    fn shards_split_even_consecutive_hashes_evenly() {
        let mut sizes = [0; 4];
        for hash in 0..1000 {
            let holders: Vec<u32> =
                (1..=4).filter(|&index| ShardNumber { index, count: 4 }.holds(hash)).collect();
            assert_eq!(holders.len(), 1);
            sizes[holders[0] as usize - 1] += 1;
        }
        assert!(sizes.iter().all(|size| (240..=260).contains(size)), "{sizes:?}");
    }

    #[test]
    fn a_slurm_array_may_start_anywhere() {
        let shard = ShardNumber::from_scheduler(|name| match name {
            "SLURM_ARRAY_TASK_ID" => Some(2),
            "SLURM_ARRAY_TASK_MIN" => Some(0),
            "SLURM_ARRAY_TASK_COUNT" => Some(8),
            _ => None,
        });
        assert_eq!(shard, Some(ShardNumber { index: 3, count: 8 }));
    }
}
