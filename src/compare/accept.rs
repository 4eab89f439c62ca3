//! A known trade that is let through the gate, and who asked for that.

use std::fmt;

use anyhow::{Result, anyhow, ensure};

use super::policy::{Amount, Excess};
use crate::results::{Statistic, printable};

#[derive(Clone, Debug, PartialEq)]
pub struct Accept {
    /// A statistic, `lost` or `unverified`.
    pub rule: String,
    ceiling: Option<Amount>,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    CommandLine,
    /// A trailer of the commit so described.
    Commit(String),
}

impl Accept {
    /// `VGPRs`, `VGPRs=3%` or `SpillVGPRs=40`.
    pub fn parse(text: &str, origin: Origin) -> Result<Self> {
        let text = printable(text.trim());
        let (rule, ceiling) = text
            .split_once('=')
            .map_or((&*text, None), |(rule, ceiling)| (rule.trim(), Some(ceiling)));
        let cannot = format!("cannot accept `{text}` ({origin})");
        ensure!(!rule.is_empty(), "{cannot}: it names no rule");
        ensure!(!rule.eq_ignore_ascii_case("wrong"), "{cannot}: wrong code never passes");
        let ceiling =
            ceiling.map(str::parse).transpose().map_err(|cause| anyhow!("{cannot}: {cause}"))?;
        Ok(Self { rule: rule.into(), ceiling, origin })
    }

    pub(super) fn is_for(&self, rule: &str) -> bool {
        Statistic::named(&self.rule).key == Statistic::named(rule).key
    }

    pub(super) fn covers(&self, excess: Excess) -> bool {
        self.ceiling.is_none_or(|ceiling| !ceiling.is_exceeded(excess))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::CommandLine => out.write_str("--accept"),
            Self::Commit(commit) => write!(out, "the trailer of commit {}", printable(commit)),
        }
    }
}

impl fmt::Display for Accept {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ceiling = self.ceiling.map(|ceiling| format!("={ceiling}")).unwrap_or_default();
        match self.origin {
            Origin::CommandLine => write!(out, "--accept {}{ceiling}", self.rule),
            Origin::Commit(_) => write!(out, "{}{ceiling} in {}", self.rule, self.origin),
        }
    }
}
