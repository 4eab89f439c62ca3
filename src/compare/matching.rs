//! Pairs each shader with its other self, and says what became of those that have none.

use std::cell::LazyCell;

use anyhow::Result;

use super::Options;
use super::keys::{self, Key};
use crate::results::{Results, Status};

/// A shader that has statistics on both sides.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub before: u32,
    pub after: u32,
    pub application: u32,
}

/// A shader that does not enter the sums.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub fate: Fate,
    pub before: Option<u32>,
    pub after: Option<u32>,
    pub application: u32,
    /// The row of AFTER that says why the shader has no code, or wrong code.
    pub cause: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Its code is wrong, and was not.
    Wrong,
    StillWrong,
    /// Its code was wrong, and is not.
    Fixed,
    /// It had code, and has none.
    Lost,
    /// Its pipeline still compiles, without it.
    Dropped,
    Gained,
    /// It was unsupported or absent, and now fails, crashes or times out.
    NewlyFailing,
    /// It has code on neither side.
    Uncompiled,
    /// The baseline is of another version of it.
    Edited,
    /// The baseline has it, and the corpus does not.
    OnlyInBaseline,
}

impl Fate {
    pub fn name(self) -> &'static str {
        match self {
            Self::Wrong => "wrong",
            Self::StillWrong => "still_wrong",
            Self::Fixed => "fixed",
            Self::Lost => "lost",
            Self::Dropped => "dropped",
            Self::Gained => "gained",
            Self::NewlyFailing => "newly_failing",
            Self::Uncompiled => "uncompiled",
            Self::Edited => "edited",
            Self::OnlyInBaseline => "only_in_baseline",
        }
    }
}

#[derive(Default)]
pub struct Matching {
    /// Sorted by name.
    pub applications: Vec<String>,
    /// Both are ordered by application, pipeline hash and executable.
    pub pairs: Vec<Pair>,
    pub events: Vec<Event>,
    pub common_pipelines: usize,
    /// On each side, the rows whose identity an earlier row has too.
    pub repeated: [Vec<u32>; 2],
}

pub fn match_rows(sides: [&Results; 2], target: &str, options: &Options) -> Result<Matching> {
    let (applications, [old, new]) = keys::of(sides, target, options)?;
    let mut matcher = Matcher {
        sides,
        baseline: options.baseline,
        found: Matching { applications, ..Matching::default() },
    };
    matcher.found.pairs.reserve(old.len().min(new.len()));
    for (keys, repeated) in [&old, &new].into_iter().zip(&mut matcher.found.repeated) {
        let twins = keys.windows(2).filter(|two| two[0].identity() == two[1].identity());
        repeated.extend(twins.map(|two| two[1].row));
    }
    let (mut old, mut new) = (&old[..], &new[..]);
    while let Some(pipeline) = earlier(old, new, Key::pipeline).map(Key::pipeline) {
        let length =
            |keys: &[Key]| keys.iter().take_while(|key| key.pipeline() == pipeline).count();
        let (was, is);
        (was, old) = old.split_at(length(old));
        (is, new) = new.split_at(length(new));
        matcher.match_pipeline(was, is);
    }
    Ok(matcher.found)
}

/// Of the two sides' next keys, the one that comes first.
fn earlier<'a, T: Ord>(old: &'a [Key], new: &'a [Key], by: impl Fn(&Key) -> T) -> Option<&'a Key> {
    match (old.first(), new.first()) {
        (Some(old), Some(new)) if by(new) < by(old) => Some(new),
        (old, new) => old.or(new),
    }
}

struct Matcher<'a> {
    sides: [&'a Results; 2],
    baseline: bool,
    found: Matching,
}

impl Matcher<'_> {
    fn match_pipeline(&mut self, was: &[Key], is: &[Key]) {
        self.found.common_pipelines += usize::from(!was.is_empty() && !is.is_empty());
        // A pipeline that has no code cannot know its executables, so its rows speak for all of them.
        let failure = LazyCell::new(|| is.iter().find(|key| !key.status.has_code()));
        let had_failure = LazyCell::new(|| was.iter().any(|key| key.status.is_failure()));
        let had_only_code =
            LazyCell::new(|| !was.is_empty() && was.iter().all(|key| key.status.has_code()));
        let has_more = |one: &[Key], other: &[Key]| {
            let find =
                |key: &Key| other.binary_search_by_key(&key.executable, |key| key.executable);
            one.iter().any(|key| find(key).is_err())
        };
        let lost_an_executable = LazyCell::new(|| has_more(was, is));
        let gained_an_executable = LazyCell::new(|| has_more(is, was));
        let (mut old, mut new) = (was, is);
        while let Some(next) = earlier(old, new, |key| key.executable) {
            let keys = [&mut old, &mut new].map(|keys| {
                keys.first().filter(|key| key.executable == next.executable)?;
                keys.split_off_first()
            });
            let rows = keys.map(|key| key.map(|key| key.row));
            let [was_status, is_status] = keys.map(|key| key.map(|key| key.status));
            let application = next.application;
            let mut cause = keys[1];
            let fate = match (was_status, is_status) {
                (Some(Status::Ok), Some(Status::Ok)) => {
                    let [before, after] = rows.map(Option::unwrap_or_default);
                    let pair = Pair { before, after, application };
                    if !(self.baseline && is_edited(self.sides, pair)) {
                        self.found.pairs.push(pair);
                        continue;
                    }
                    Fate::Edited
                }
                (Some(Status::Wrong), Some(Status::Wrong)) => Fate::StillWrong,
                (_, Some(Status::Wrong)) => Fate::Wrong,
                (Some(Status::Wrong), Some(Status::Ok)) => Fate::Fixed,
                (_, Some(Status::Ok)) => Fate::Gained,
                (Some(was), Some(_)) if was.has_code() => Fate::Lost,
                (Some(was), None) if was.has_code() => {
                    cause = *failure;
                    match cause {
                        None if is.is_empty() && self.baseline => Fate::OnlyInBaseline,
                        // Beside a new one, it may have been renamed and got any worse.
                        None if !is.is_empty() && !*gained_an_executable => Fate::Dropped,
                        _ => Fate::Lost,
                    }
                }
                // The rows that lost their code already stand for this one.
                (None, Some(_)) if *had_only_code && *lost_an_executable => continue,
                (_, Some(now)) if now.is_failure() && !*had_failure => Fate::NewlyFailing,
                _ => Fate::Uncompiled,
            };
            let cause = cause.filter(|key| key.status != Status::Ok).map(|key| key.row);
            self.found.events.push(Event {
                fate,
                before: rows[0],
                after: rows[1],
                application,
                cause,
            });
        }
    }
}

#[inline]
pub fn is_edited([before, after]: [&Results; 2], pair: Pair) -> bool {
    let old = before.known_input_hash(pair.before as usize);
    let new = after.known_input_hash(pair.after as usize);
    old.zip(new).is_some_and(|(old, new)| old != new)
}
