//! What BEFORE and AFTER mean, given what was typed and where the program runs.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::harness::side::{Side, Source, Tuning};
use crate::harness::{Commit, Revision, Session, ci, console};
use crate::results;

/// The names of two compilers, as far as they were given, and the settings of each.
pub struct Sides {
    pub before: Option<String>,
    pub after: Option<String>,
    pub tunings: [Tuning; 2],
}

impl Sides {
    /// With `two_corpora`, it is the shaders that differ, so one compiler serves for both sides.
    pub fn resolve(&self, session: &mut Session, two_corpora: bool) -> Result<[Source; 2]> {
        let before = match &self.before {
            Some(name) => {
                if let Some(ends) = range(session, name)? {
                    ensure!(self.after.is_none(), "the range `{name}` already names both sides");
                    return Ok(ends.map(Source::from));
                }
                Source::resolve(session, name)?
            }
            None if two_corpora => Source::builtin(),
            None => default_base(session)?.into(),
        };
        let after = match &self.after {
            Some(name) => Source::resolve(session, name)?,
            None if two_corpora || before == Source::builtin() => before.clone(),
            None => Source::resolve(session, ".")?,
        };
        Ok([before, after])
    }

    pub fn is_range(&self, session: &Session) -> Result<bool> {
        self.before.as_ref().map_or(Ok(false), |name| Ok(range(session, name)?.is_some()))
    }

    /// Says what the sides are, then builds and starts them.
    pub fn open(&self, session: &Session, [before, after]: [Source; 2]) -> Result<[Side; 2]> {
        let [old, new] = &self.tunings;
        console::note(format!("BEFORE: {}", old.describe(&before.describe())));
        console::note(format!("AFTER:  {}", new.describe(&after.describe())));
        for (source, own, other) in [(&before, old, new), (&after, new, old)] {
            ensure!(
                !matches!(source, Source::Saved(_)) || own.is_part_of(other),
                "{} holds saved results, which options cannot change",
                source.name()
            );
        }
        Ok([
            Side::open(session, before, old, results::Side::Before)?,
            Side::open(session, after, new, results::Side::After)?,
        ])
    }
}

fn default_base(session: &mut Session) -> Result<Commit> {
    if let Some(base) = session.base() {
        return Ok(base.clone());
    }
    let base = ci::base(session.repository()?, session.config.default_branch.as_deref())?;
    if ci::is_running() {
        session.obey_base(base.clone())?;
    }
    Ok(base)
}

/// In CI, puts a gate under the configuration of the request's base, or else of the commit `before`.
pub fn obey_request_base(session: &mut Session, before: Option<&Commit>) -> Result<()> {
    if session.base().is_some() || !ci::is_running() {
        return Ok(());
    }
    // The job's variables speak of its own checkout only.
    if ci::is_for_request() && session.is_in_checkout() {
        return default_base(session).map(drop);
    }
    before.map_or(Ok(()), |before| session.obey_base(before.clone()))
}

/// The ends of `A..B` or `A...B`, as `git diff` takes them. `None` if `name` is no range.
pub fn range(session: &Session, name: &str) -> Result<Option<[Commit; 2]>> {
    let name = name.strip_prefix("git:").unwrap_or(name);
    let is_file = name.contains(':') || name.contains("../") || Path::new(name).exists();
    let Some((first, rest)) = name.split_once("..").filter(|_| !is_file) else { return Ok(None) };
    let repository = session.repository()?;
    let commit = |name: &str| repository.commit(if name.is_empty() { "HEAD" } else { name });
    let (first, last) = (commit(first)?, commit(rest.strip_prefix('.').unwrap_or(rest))?);
    let first = if rest.starts_with('.') { repository.merge_base(&first, &last)? } else { first };
    Ok(Some([first, last]))
}

impl From<Commit> for Source {
    fn from(commit: Commit) -> Self {
        Self::Revision(Revision::Commit(commit))
    }
}
