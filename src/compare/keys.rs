//! Each row's identity in terms that both sides share, sorted, so that one walk can match them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{Options, databases, stage};
use crate::results::{Column, Results, Role, Status, Text};

/// About this many keys are sorted by comparing them.
const KEYS_PER_BUCKET: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Key {
    pub application: u32,
    pipeline: u64,
    pub executable: u32,
    pub row: u32,
    /// It travels with the key, since keys lead all over the rows.
    pub status: Status,
}

impl Key {
    #[inline]
    pub fn pipeline(&self) -> (u32, u64) {
        (self.application, self.pipeline)
    }

    #[inline]
    fn bucket(&self, bits: u32) -> usize {
        (self.application as usize) << bits | (self.pipeline >> (64 - bits)) as usize
    }

    #[inline]
    pub fn identity(&self) -> u128 {
        u128::from(self.application) << 96
            | u128::from(self.pipeline) << 32
            | u128::from(self.executable)
    }
}

/// A number for each text of one side. Rows whose text has none are left out.
type Numbering = Vec<Option<u32>>;

/// The applications, by name, and each side's keys. Rows with one identity stay in file order.
pub fn of(
    sides: [&Results; 2],
    target: &str,
    options: &Options,
) -> Result<(Vec<String>, [Vec<Key>; 2])> {
    let (old, new) = rayon::join(|| texts_in_use(sides[0]), || texts_in_use(sides[1]));
    let (applications, application_numbers) =
        number_applications(sides, [&old[0], &new[0]], options)?;
    let executable_numbers = number_executables(sides, [&old[1], &new[1]], options);
    let keys = |side: usize| {
        let results = sides[side];
        let (by_database, by_executable) = (&application_numbers[side], &executable_numbers[side]);
        let status = statuses(results);
        let keys = results.stored_rows().iter().enumerate().filter_map(|(index, stored)| {
            let is_for_target =
                stored.target == Text::default() || results.text(stored.target) == target;
            let application = by_database[stored.database.index()].filter(|_| is_for_target)?;
            let executable = by_executable[stored.executable.index()]?;
            let (pipeline, row) = (stored.pipeline_hash, index as u32);
            Some(Key { application, pipeline, executable, row, status: stored.status })
        });
        let buckets = Buckets::for_keys(keys.clone(), results.len(), applications.len());
        buckets.sort(keys.map(|key| Key { status: status(key.row), ..key }))
    };
    let (old, new) = rayon::join(|| keys(0), || keys(1));
    Ok((applications, [old, new]))
}

/// Hashes are spread evenly, so their first bits put a key near its place without any comparison.
struct Buckets {
    bits: u32,
    /// How many keys each holds.
    sizes: Vec<u32>,
}

impl Buckets {
    fn for_keys(keys: impl Iterator<Item = Key>, most: usize, applications: usize) -> Self {
        let bits = (most / KEYS_PER_BUCKET / applications.max(1)).max(2).ilog2();
        let mut sizes = vec![0; applications << bits];
        keys.for_each(|key| sizes[key.bucket(bits)] += 1);
        Self { bits, sizes }
    }

    /// `keys` are those that were counted.
    fn sort(self, keys: impl Iterator<Item = Key>) -> Vec<Key> {
        let mut places = self.sizes;
        let count = places.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let mut sorted = vec![Key::default(); count as usize];
        keys.for_each(|key| {
            let place = &mut places[key.bucket(self.bits)];
            sorted[*place as usize] = key;
            *place += 1;
        });
        let mut start = 0;
        for end in places {
            sorted[start as usize..end as usize].sort_by_key(Key::identity);
            start = end;
        }
        sorted
    }
}

/// The status of each row. One that says `ok` and has no figure is no evidence that it compiles.
pub fn statuses(results: &Results) -> impl Fn(u32) -> Status {
    let is_figure = |column: &&Column| {
        column.statistic.role != Role::Noise && column.statistic.key != "subgroupsize"
    };
    let figures: Vec<&Column> = results.columns().iter().filter(is_figure).collect();
    move |row| match results.stored_rows()[row as usize].status {
        Status::Ok if figures.iter().all(|it| it.get(row as usize).is_none()) => Status::Failed,
        status => status,
    }
}

/// The databases and the executables, each in the order in which they first appear.
fn texts_in_use(results: &Results) -> [Vec<Text>; 2] {
    let (mut texts, mut seen) = ([Vec::new(), Vec::new()], Vec::new());
    for row in results.stored_rows() {
        for (field, text) in [row.database, row.executable].into_iter().enumerate() {
            if seen.len() <= text.index() {
                seen.resize(text.index() + 1, [false; 2]);
            }
            if !std::mem::replace(&mut seen[text.index()][field], true) {
                texts[field].push(text);
            }
        }
    }
    texts
}

fn empty_numbering(texts: &[Text]) -> Numbering {
    vec![None; texts.iter().max().map_or(0, |last| last.index() + 1)]
}

fn number_applications(
    sides: [&Results; 2],
    texts: [&[Text]; 2],
    options: &Options,
) -> Result<(Vec<String>, [Numbering; 2])> {
    let mut numbers = texts.map(empty_numbering);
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
    options.check_applications(named.iter().map(|(name, _)| *name))?;
    named.retain(|(name, _)| options.takes_application(name));
    for ((_, found), number) in named.iter().zip(0..) {
        for (side, index) in found.iter().enumerate() {
            if let Some(index) = index {
                numbers[side][texts[side][*index].index()] = Some(number);
            }
        }
    }
    Ok((named.into_iter().map(|(name, _)| name.into()).collect(), numbers))
}

fn number_executables(
    sides: [&Results; 2],
    texts: [&[Text]; 2],
    options: &Options,
) -> [Numbering; 2] {
    let mut numbers = texts.map(empty_numbering);
    let mut spellings: BTreeMap<String, Vec<(usize, Text)>> = BTreeMap::new();
    for (side, texts) in texts.into_iter().enumerate() {
        for &text in texts {
            let name = stage::executable_name(sides[side].text(text)).to_lowercase();
            if options.takes_executable(&name) {
                spellings.entry(name).or_default().push((side, text));
            }
        }
    }
    // As in report.py: `VERT` is not `BVERT` too.
    if let Some(stage) = options.stage.as_ref().map(|stage| stage.to_lowercase())
        && sides[0].provenance.is_log
        && spellings.contains_key(&stage)
    {
        spellings.retain(|name, _| *name == stage);
    }
    for (texts, number) in spellings.into_values().zip(0..) {
        texts.into_iter().for_each(|(side, text)| numbers[side][text.index()] = Some(number));
    }
    numbers
}
