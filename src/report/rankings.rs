//! Shaders in order of how they changed or what they cost: the lists of `report-fossil.py`.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use anyhow::Result;

use super::tables::{self, Cell, Grid};
use super::{Block, View};
use crate::compare::{
    Diff, Measure, Options, Pair, Shader, application_names, find_statistic, number,
};
use crate::results::{Better, Results, Role, Statistic};

const LENGTH: usize = 40;

/// Which lists to add. An empty list of statistics means all.
#[derive(Clone, Default)]
pub struct Rankings {
    pub relative: Option<Vec<String>>,
    pub absolute: Option<Vec<String>>,
    pub relative_for_size: Option<Vec<String>>,
    pub affected_shaders: bool,
    pub affected_applications: bool,
    pub worst: Option<Vec<String>>,
    pub best: Option<Vec<String>>,
}

impl Rankings {
    pub(super) fn statistics(&self) -> impl Iterator<Item = &String> {
        [&self.relative, &self.absolute, &self.relative_for_size, &self.worst, &self.best]
            .into_iter()
            .flatten()
            .flatten()
    }
}

#[derive(Clone, Copy)]
pub enum Order {
    Relative,
    Absolute,
    /// Relative, over the code's size: large changes in shaders that are quick to read.
    RelativeForSize,
}

/// The `length` items with the highest scores. Of equal ones, the earlier comes first.
fn top<T>(scored: impl Iterator<Item = (f64, T)>, length: usize) -> Vec<T> {
    let mut items: Vec<_> = scored.enumerate().collect();
    let order = |one: &(usize, (f64, T)), other: &(usize, (f64, T))| {
        other.1.0.total_cmp(&one.1.0).then(one.0.cmp(&other.0))
    };
    if items.len() > length {
        items.select_nth_unstable_by(length, order);
        items.truncate(length);
    }
    items.sort_unstable_by(order);
    items.into_iter().map(|(_, (_, item))| item).collect()
}

fn size<'a>(diff: &'a Diff) -> impl Fn(Pair) -> f64 + 'a {
    let measure = diff.measure("CodeSize").or(diff.measure("Instrs"));
    move |pair| {
        measure
            .and_then(|measure| measure.values(pair))
            .map_or(1.0, |(old, new)| old.max(new).max(1.0))
    }
}

pub fn changes(
    diff: &Diff,
    measure: &Measure,
    helped: bool,
    order: Order,
    length: usize,
) -> Vec<Pair> {
    let size = size(diff);
    let scored = diff.affected.iter().filter_map(|&pair| {
        let (old, new) = measure.changed_values(pair)?;
        // A rise from 0 outranks any other, and a larger one a smaller.
        let relative = (new - old).abs() / old.abs().max(1e-9);
        let score = match order {
            Order::Relative => relative,
            Order::Absolute => (new - old).abs(),
            Order::RelativeForSize => relative / size(pair),
        };
        (measure.statistic.is_improved_by(new - old) == helped).then_some((score, pair))
    });
    top(scored, length)
}

pub fn smallest(diff: &Diff, pairs: impl Iterator<Item = Pair>, length: usize) -> Vec<Pair> {
    let size = size(diff);
    top(pairs.map(|pair| (-size(pair), pair)), length)
}

fn is_chosen(names: &Option<Vec<String>>, statistic: &Statistic) -> bool {
    names.as_ref().is_some_and(|names| {
        names.is_empty() || names.iter().any(|name| Statistic::named(name).key == statistic.key)
    })
}

pub fn grids(block: &Block, rankings: &Rankings) -> Vec<Grid> {
    let diff = &block.diff;
    let mut grids = Vec::new();
    for (names, order, kind) in [
        (&rankings.relative, Order::Relative, "Relative"),
        (&rankings.absolute, Order::Absolute, "Absolute"),
        (&rankings.relative_for_size, Order::RelativeForSize, "Small relative"),
    ] {
        for measure in block.moved().filter(|measure| is_chosen(names, &measure.statistic)) {
            for (helped, direction) in [(true, "improvements"), (false, "regressions")] {
                let pairs = changes(diff, measure, helped, order, LENGTH);
                grids.push(tables::changes(block, &format!("{kind} {direction}"), measure, &pairs));
            }
        }
    }
    if rankings.affected_shaders {
        let pairs = smallest(diff, diff.affected.iter().copied(), LENGTH);
        let title = format!(
            "Affected shaders, smallest first ({} of {})",
            pairs.len(),
            diff.affected.len()
        );
        grids.push(Grid::new(
            [title],
            pairs.into_iter().map(|pair| vec![Cell::new(diff.shader(pair))]),
        ));
    }
    if rankings.affected_applications {
        let sizes = diff.applications.iter().zip(tables::application_sizes(block));
        let rows = sizes
            .filter(|(_, sizes)| sizes[1] > 0)
            .map(|(name, sizes)| vec![Cell::new(name), Cell::new(sizes[1])]);
        grids.push(Grid::new(["Affected applications", "Shaders"], rows));
    }
    if rankings.worst.is_some() || rankings.best.is_some() {
        let shader = |pair: &Pair| (pair.before as usize, diff.shader(*pair));
        let direction = |statistic: &Statistic| {
            diff.measure(&statistic.name)
                .map_or(statistic.better, |measure| measure.statistic.better)
        };
        grids.extend(extremes(
            diff.before,
            &Vec::from_iter(diff.pairs.iter().map(shader)),
            rankings,
            direction,
        ));
    }
    grids
}

/// The worst and the best of `shaders`, which are rows of `results`.
fn extremes(
    results: &Results,
    shaders: &[(usize, Shader)],
    rankings: &Rankings,
    direction: impl Fn(&Statistic) -> Better,
) -> Vec<Grid> {
    let mut columns: Vec<_> =
        results.columns().iter().filter(|column| column.statistic.role == Role::Measure).collect();
    columns.sort_by_key(|column| (column.statistic.rank, &column.statistic.key));
    let mut grids = Vec::new();
    for (names, title, highest_if) in [
        (&rankings.worst, "Worst shaders", Better::Less),
        (&rankings.best, "Best shaders", Better::More),
    ] {
        for column in columns.iter().filter(|column| is_chosen(names, &column.statistic)) {
            let sign = if direction(&column.statistic) == highest_if { 1.0 } else { -1.0 };
            let scored = shaders.iter().filter_map(|(row, shader)| {
                column.number(*row).map(|value| (sign * value, (shader, value)))
            });
            let rows = top(scored, LENGTH)
                .into_iter()
                .map(|(shader, value)| vec![Cell::new(shader), Cell::new(number(value))]);
            grids.push(Grid::new([title, &column.statistic.name], rows));
        }
    }
    grids
}

/// The worst and the best shaders of one set of results.
pub fn write_extremes(
    results: &Results,
    options: &Options,
    view: &View,
    out: &mut dyn Write,
) -> Result<()> {
    for name in view.rankings.statistics() {
        find_statistic(name, &[results])?;
    }
    let paths = Vec::from_iter(BTreeSet::from_iter(results.rows().map(|row| row.database)));
    let names: HashMap<&str, String> =
        paths.iter().copied().zip(application_names(&paths)).collect();
    options.check_applications(paths.iter().map(|path| names[path].as_str()))?;
    let shaders =
        results.rows().map(|row| Shader { application: &names[row.database], row }).enumerate();
    let is_wanted = |shader: &Shader| {
        options.takes_application(shader.application)
            && options.takes_executable(shader.row.executable)
    };
    let shaders: Vec<_> = shaders.filter(|(_, shader)| is_wanted(shader)).collect();
    anyhow::ensure!(!shaders.is_empty(), "no shader of the file matches the filters");
    let grids = extremes(results, &shaders, &view.rankings, |it| options.direction(it));
    Ok(out.write_all(
        super::text::paragraphs(grids.iter().map(|grid| grid.to_text(view.color))).as_bytes(),
    )?)
}
