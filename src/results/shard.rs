//! Which part of a run a file holds, so that the parts can be checked when they are put together.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
    /// A digest of the whole corpus, which all shards of one run share.
    pub corpus: u64,
}

/// In words, because a spreadsheet would turn `2/4` into a date.
impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} of {} from {:016x}", self.index, self.count, self.corpus)
    }
}

impl Shard {
    pub(super) fn parse(cell: &str) -> Option<Self> {
        let (index, rest) = cell.split_once(" of ")?;
        let (count, corpus) = rest.split_once(" from ")?;
        let (index, count) = (index.parse().ok()?, count.parse().ok()?);
        let corpus = u64::from_str_radix(corpus, 16).ok()?;
        (1..=count).contains(&index).then_some(Self { index, count, corpus })
    }
}
