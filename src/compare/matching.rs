//! Pairs each shader with its other self, and says what became of those that have none.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::{Options, databases, stage, suggest};
use crate::results::{Results, Role, Status, StoredRow, Text};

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

/// A row's identity in terms that both sides share. Rows with one identity stay in file order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    application: u32,
    pipeline: u64,
    executable: u32,
    row: u32,
}

impl Key {
    fn pipeline(&self) -> (u32, u64) {
        (self.application, self.pipeline)
    }
}

/// A number for each text of one side. Rows whose text has none are left out.
type Numbering = Vec<Option<u32>>;

pub fn match_rows(sides: [&Results; 2], target: &str, options: &Options) -> Result<Matching> {
    let (applications, application_numbers) = number_applications(sides, options)?;
    let executable_numbers = number_executables(sides, options);
    let keys = |side: usize| {
        let (results, numbers) =
            (sides[side], (&application_numbers[side], &executable_numbers[side]));
        let keyed = results.stored_rows().iter().zip(0..).filter_map(|(stored, row)| {
            let is_for_target =
                stored.target == Text::default() || results.text(stored.target) == target;
            let application = numbers.0[stored.database.index()].filter(|_| is_for_target)?;
            let executable = numbers.1[stored.executable.index()]?;
            Some(Key { application, pipeline: stored.pipeline_hash, executable, row })
        });
        let mut keys = Vec::with_capacity(results.len());
        keys.extend(keyed);
        keys.sort_unstable_by_key(|key| {
            (
                u128::from(key.application) << 96
                    | u128::from(key.pipeline) << 32
                    | u128::from(key.executable),
                key.row,
            )
        });
        keys
    };
    let (old, new) = rayon::join(|| keys(0), || keys(1));

    let mut matcher = Matcher {
        sides,
        baseline: options.baseline,
        found: Matching { applications, ..Matching::default() },
    };
    matcher.found.pairs.reserve(old.len().min(new.len()));
    for (keys, repeated) in [&old, &new].into_iter().zip(&mut matcher.found.repeated) {
        let twins = keys.windows(2).filter(|two| Key { row: two[1].row, ..two[0] } == two[1]);
        repeated.extend(twins.map(|two| two[1].row));
    }
    let (mut old, mut new) = (&old[..], &new[..]);
    while let Some(pipeline) = old.first().into_iter().chain(new.first()).map(Key::pipeline).min() {
        let length =
            |keys: &[Key]| keys.iter().take_while(|key| key.pipeline() == pipeline).count();
        let (was, is);
        (was, old) = old.split_at(length(old));
        (is, new) = new.split_at(length(new));
        matcher.match_pipeline(was, is);
    }
    Ok(matcher.found)
}

/// The texts that one field takes, in no particular order, and an empty numbering for them.
fn distinct(results: &Results, field: fn(&StoredRow) -> Text) -> (Vec<Text>, Numbering) {
    let (mut texts, mut seen) = (Vec::new(), Vec::new());
    for text in results.stored_rows().iter().map(field) {
        seen.resize(seen.len().max(text.index() + 1), false);
        if !std::mem::replace(&mut seen[text.index()], true) {
            texts.push(text);
        }
    }
    (texts, vec![None; seen.len()])
}

fn number_applications(
    sides: [&Results; 2],
    options: &Options,
) -> Result<(Vec<String>, [Numbering; 2])> {
    let [(old, old_numbers), (new, new_numbers)] =
        sides.map(|side| distinct(side, |row| row.database));
    let (texts, mut numbers) = ([old, new], [old_numbers, new_numbers]);
    let paths =
        [0, 1].map(|side| Vec::from_iter(texts[side].iter().map(|&text| sides[side].text(text))));
    let matches = databases::match_by_suffix([&paths[0], &paths[1]])?;

    // A name comes from the side's own list of paths, which may have a prefix of its own.
    let names = [0, 1].map(|side| databases::application_names(&paths[side]));
    let in_after: BTreeSet<&String> = names[1].iter().collect();
    let name = |found: &databases::Match| match *found {
        [_, Some(new)] => names[1][new].as_str(),
        [Some(old), _] if in_after.contains(&names[0][old]) => paths[0][old],
        [Some(old), _] => names[0][old].as_str(),
        [None, None] => unreachable!("a match has a side"),
    };
    let mut named: Vec<_> = matches.iter().map(|found| (name(found), found)).collect();
    named.sort();
    if let Some(unknown) =
        options.applications.iter().find(|wanted| named.iter().all(|(name, _)| name != wanted))
    {
        bail!(
            "no application is called `{unknown}`{}",
            suggest(unknown, named.iter().map(|(name, _)| *name))
        );
    }
    named.retain(|(name, _)| {
        options.applications.is_empty() || options.applications.iter().any(|wanted| wanted == name)
    });
    for ((_, found), number) in named.iter().zip(0..) {
        for (side, index) in found.iter().enumerate() {
            if let Some(index) = index {
                numbers[side][texts[side][*index].index()] = Some(number);
            }
        }
    }
    Ok((named.into_iter().map(|(name, _)| name.into()).collect(), numbers))
}

fn number_executables(sides: [&Results; 2], options: &Options) -> [Numbering; 2] {
    let [(old, old_numbers), (new, new_numbers)] =
        sides.map(|side| distinct(side, |row| row.executable));
    let mut numbers = [old_numbers, new_numbers];
    let mut spellings: BTreeMap<String, Vec<(usize, Text)>> = BTreeMap::new();
    for (side, texts) in [old, new].into_iter().enumerate() {
        for text in texts {
            let name = stage::executable_name(sides[side].text(text)).to_lowercase();
            if options.stage.as_ref().is_none_or(|wanted| stage::includes(&name, wanted)) {
                spellings.entry(name).or_default().push((side, text));
            }
        }
    }
    for (texts, number) in spellings.into_values().zip(0..) {
        texts.into_iter().for_each(|(side, text)| numbers[side][text.index()] = Some(number));
    }
    numbers
}

/// A row that says `ok` and has no figure is no evidence that the shader compiles.
pub fn status(results: &Results, row: u32) -> Status {
    let measures = results.columns().iter().filter(|column| column.statistic.role != Role::Noise);
    let mut figures = measures.filter(|column| column.statistic.key != "subgroupsize");
    match results.stored_rows()[row as usize].status {
        Status::Ok if figures.all(|column| column.get(row as usize).is_none()) => Status::Failed,
        status => status,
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
        let [before, after] = self.sides;
        // A pipeline that has no code cannot know its executables, so its rows speak for all of them.
        let failure = LazyCell::new(|| {
            is.iter().map(|key| key.row).find(|&row| !status(after, row).has_code())
        });
        let had_failure =
            LazyCell::new(|| was.iter().any(|key| status(before, key.row).is_failure()));
        let had_only_code = LazyCell::new(|| {
            !was.is_empty() && was.iter().all(|key| status(before, key.row).has_code())
        });
        let lost_an_executable = LazyCell::new(|| {
            was.iter()
                .any(|key| is.binary_search_by_key(&key.executable, |key| key.executable).is_err())
        });
        let (mut old, mut new) = (was.iter().peekable(), is.iter().peekable());
        while let Some(next) = old.peek().into_iter().chain(new.peek()).map(|key| **key).min() {
            let is_next = |key: &&Key| key.executable == next.executable;
            let rows =
                [old.next_if(is_next), new.next_if(is_next)].map(|key| key.map(|key| key.row));
            let statuses =
                (rows[0].map(|row| status(before, row)), rows[1].map(|row| status(after, row)));
            let application = next.application;
            let mut cause = rows[1];
            let fate = match statuses {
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
                        None if !is.is_empty() => Fate::Dropped,
                        _ => Fate::Lost,
                    }
                }
                // The rows that lost their code already stand for this one.
                (None, Some(_)) if *had_only_code && *lost_an_executable => continue,
                (_, Some(now)) if now.is_failure() && !*had_failure => Fate::NewlyFailing,
                _ => Fate::Uncompiled,
            };
            let cause = cause.filter(|&row| status(after, row) != Status::Ok);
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

pub fn is_edited([before, after]: [&Results; 2], pair: Pair) -> bool {
    let old = before.stored_rows()[pair.before as usize].known_input_hash();
    let new = after.stored_rows()[pair.after as usize].known_input_hash();
    old.zip(new).is_some_and(|(old, new)| old != new)
}
