//! One statistic on both sides, its sums, and how they are written.

use super::Pair;
use crate::results::{Column, Statistic};

pub struct Measure<'a> {
    pub statistic: Statistic,
    pub before: &'a Column,
    pub after: &'a Column,
    pub all: Totals,
    pub affected: Totals,
    /// Over all shaders of each application.
    pub by_application: Vec<Totals>,
}

impl Measure<'_> {
    /// A shader counts only where both sides give it a number.
    #[inline]
    pub fn values(&self, pair: Pair) -> Option<(f64, f64)> {
        self.before.number(pair.before as usize).zip(self.after.number(pair.after as usize))
    }

    pub fn changed_values(&self, pair: Pair) -> Option<(f64, f64)> {
        self.values(pair).filter(|(old, new)| old != new)
    }

    pub fn totals(&self, pairs: impl IntoIterator<Item = Pair>) -> Totals {
        let mut totals = Totals::default();
        for (old, new) in pairs.into_iter().filter_map(|pair| self.values(pair)) {
            totals.add(old, new, &self.statistic);
        }
        totals
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub before: f64,
    pub after: f64,
    /// The sum of the changes in the shaders that got better.
    pub better: f64,
    pub worse: f64,
    pub helped: usize,
    pub hurt: usize,
}

impl Totals {
    #[inline]
    pub fn add(&mut self, old: f64, new: f64, statistic: &Statistic) {
        self.before += old;
        self.after += new;
        if old == new {
            return;
        }
        let (sum, count) = if statistic.is_improved_by(new - old) {
            (&mut self.better, &mut self.helped)
        } else {
            (&mut self.worse, &mut self.hurt)
        };
        *sum += new - old;
        *count += 1;
    }

    pub fn merge(self, other: &Self) -> Self {
        Self {
            before: self.before + other.before,
            after: self.after + other.after,
            better: self.better + other.better,
            worse: self.worse + other.worse,
            helped: self.helped + other.helped,
            hurt: self.hurt + other.hurt,
        }
    }

    pub fn moved(&self) -> bool {
        self.helped + self.hurt > 0
    }

    pub fn change(&self) -> f64 {
        self.after - self.before
    }

    pub fn percent(&self) -> f64 {
        percent_change(self.before, self.after)
    }

    /// What got better and what got worse, each in percent of the old total, if both happened.
    pub fn split(&self) -> Option<[f64; 2]> {
        let share = |sum| percent_change(self.before, self.before + sum);
        (self.helped > 0 && self.hurt > 0).then(|| [self.better, self.worse].map(share))
    }
}

/// Infinite from 0. The quotient comes first, as in Mesa's scripts, so that ties round the same way.
pub fn percent_change(old: f64, new: f64) -> f64 {
    if old == new { 0.0 } else { ((new / old - 1.0) * 100.0).copysign(new - old) }
}

/// With a sign that survives rounding.
pub fn percent(value: f64) -> String {
    format!("{value:+.2}%")
}

/// A count as it is, and a fraction without the noise that summing leaves.
pub fn number(value: f64) -> String {
    if value.fract() == 0.0 {
        return (value + 0.0).to_string();
    }
    format!("{value:.6}").trim_end_matches('0').trim_end_matches('.').into()
}

/// `8 -> 16 (+100.00%)`
pub fn movement((old, new): (f64, f64)) -> String {
    format!("{} -> {} ({})", number(old), number(new), percent(percent_change(old, new)))
}
