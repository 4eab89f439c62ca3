//! Which database of one side is which of the other, and what to call it.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};

/// One database, by its index in each side's list.
pub type Match = [Option<usize>; 2];

fn components(path: &str) -> Vec<&str> {
    // A backslash may also begin a control code that was spelled out.
    let separators = path.match_indices(['/', '\\']).map(|(position, _)| position);
    let ends = separators.filter(|&end| !path[end..].starts_with("\\u{")).chain([path.len()]);
    let parts = ends.scan(0, |start, end| Some(&path[std::mem::replace(start, end + 1)..end]));
    parts.filter(|part| !matches!(*part, "" | ".")).collect()
}

/// Equal paths match first; then the others, by their longest common suffix.
pub fn match_by_suffix(paths: [&[&str]; 2]) -> Result<Vec<Match>> {
    let mut matches = Vec::new();
    let mut open = paths.map(|side| vec![true; side.len()]);
    let after: HashMap<&str, usize> = paths[1].iter().copied().zip(0..).collect();
    for (old, path) in paths[0].iter().enumerate() {
        if let Some(&new) = after.get(path) {
            matches.push([Some(old), Some(new)]);
            (open[0][old], open[1][new]) = (false, false);
        }
    }

    let split = paths.map(|side| side.iter().map(|path| components(path)).collect::<Vec<_>>());
    let longest = split.iter().map(|side| side.iter().map(Vec::len).max().unwrap_or(0)).min();
    for length in (1..=longest.unwrap_or(0).min(DEEPEST_SUFFIX)).rev() {
        let mut groups: BTreeMap<&[&str], [Vec<usize>; 2]> = BTreeMap::new();
        for side in 0..2 {
            for (index, path) in split[side].iter().enumerate() {
                if open[side][index] && path.len() >= length {
                    groups.entry(&path[path.len() - length..]).or_default()[side].push(index);
                }
            }
        }
        for [old, new] in groups.into_values() {
            let tie = |side: usize, one: usize, first: usize, second: usize| {
                let (one, [first, second]) =
                    (paths[side][one], [first, second].map(|other| paths[1 - side][other]));
                format!(
                    "the database {one} matches {first} and {second} equally well; \
                     write the paths alike on both sides"
                )
            };
            match (&old[..], &new[..]) {
                ([], _) | (_, []) => {}
                (&[old], &[new]) => {
                    matches.push([Some(old), Some(new)]);
                    (open[0][old], open[1][new]) = (false, false);
                }
                (&[one, ..], &[first, second, ..]) => bail!(tie(0, one, first, second)),
                (&[first, second, ..], &[one]) => bail!(tie(1, one, first, second)),
            }
        }
    }
    let unmatched = |side: usize| {
        open[side].iter().enumerate().filter(|(_, open)| **open).map(|(index, _)| index)
    };
    matches.extend(unmatched(0).map(|old| [Some(old), None]));
    matches.extend(unmatched(1).map(|new| [None, Some(new)]));
    Ok(matches)
}

/// Deeper than any real path; it keeps a damaged one from costing quadratic time.
const DEEPEST_SUFFIX: usize = 64;

/// Short names that are still distinct: `fossils/a/bloom.f93c.1.foz` is `bloom`.
pub fn application_names(paths: &[&str]) -> Vec<String> {
    let split: Vec<Vec<&str>> = paths.iter().map(|path| components(path)).collect();
    let is_shared = |depth: usize| {
        split.iter().all(|path| depth + 1 < path.len() && path[depth] == split[0][depth])
    };
    let shared = (0..DEEPEST_SUFFIX).take_while(|&depth| is_shared(depth)).count();
    let full: Vec<String> = split.iter().map(|path| path[shared..].join("/")).collect();

    // An archive's name can end at any of its dots.
    let shortenings = |name: &str| -> Vec<usize> {
        let start = name.rfind('/').map_or(0, |slash| slash + 1);
        let is_archive = name.to_lowercase().ends_with(".foz");
        let dots =
            name.match_indices('.').map(|(dot, _)| dot).filter(|&dot| is_archive && dot > start);
        dots.take(DEEPEST_SUFFIX).chain([name.len()]).collect()
    };
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for name in &full {
        shortenings(name).into_iter().for_each(|end| *uses.entry(&name[..end]).or_default() += 1);
    }
    let shortest = |(name, path): (&String, &&str)| {
        let distinct =
            shortenings(name).into_iter().map(|end| &name[..end]).find(|short| uses[short] == 1);
        distinct.filter(|short| !short.is_empty()).unwrap_or(path).to_owned()
    };
    full.iter().zip(paths).map(shortest).collect()
}
