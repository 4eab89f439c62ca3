//! One pass over a statistic's cells on both sides.

use super::{Pair, Totals};
use crate::results::{Column, Role, Statistic};

#[derive(Default)]
pub struct Scan {
    /// Rows of BEFORE.
    pub changed: Vec<u32>,
    pub by_application: Vec<Totals>,
    /// How many shaders have it on both sides, how many of those as numbers, and how many on one.
    pub shared: usize,
    pub numbers: usize,
    pub only_before: usize,
    pub only_after: usize,
}

/// In the order of BEFORE's `rows`, a column is read straight through, not all over memory.
pub fn in_row_order(pairs: &[Pair], rows: usize) -> Vec<Pair> {
    const UNPAIRED: u32 = u32::MAX;
    let mut by_row = vec![Pair { before: UNPAIRED, after: 0, application: 0 }; rows];
    pairs.iter().for_each(|&pair| by_row[pair.before as usize] = pair);
    by_row.retain(|pair| pair.before != UNPAIRED);
    by_row
}

impl Scan {
    pub fn of(
        pairs: &[Pair],
        statistic: &Statistic,
        sides: [Option<&Column>; 2],
        applications: usize,
    ) -> Self {
        let by_application = vec![Totals::default(); applications];
        let mut scan = Self { by_application, ..Self::default() };
        let [Some(before), Some(after)] = sides else {
            pairs.iter().for_each(|&pair| scan.add(pair, statistic, sides));
            return scan;
        };
        // Nearly every cell is a small integer that did not change.
        let (mut unchanged, mut sums) = (0, vec![0u64; applications]);
        for &pair in pairs {
            match before.small_integer(pair.before as usize) {
                Some(old) if after.small_integer(pair.after as usize) == Some(old) => {
                    unchanged += 1;
                    sums[pair.application as usize] += u64::from(old);
                }
                _ => scan.add(pair, statistic, sides),
            }
        }
        scan.shared += unchanged;
        if statistic.role == Role::Measure {
            scan.numbers += unchanged;
            for (totals, sum) in scan.by_application.iter_mut().zip(sums) {
                totals.add(sum as f64, sum as f64, statistic);
            }
        }
        scan
    }

    fn add(&mut self, pair: Pair, statistic: &Statistic, [before, after]: [Option<&Column>; 2]) {
        let old = before.and_then(|column| column.get(pair.before as usize));
        let new = after.and_then(|column| column.get(pair.after as usize));
        let (Some(old), Some(new)) = (old, new) else {
            self.only_before += usize::from(old.is_some());
            self.only_after += usize::from(new.is_some());
            return;
        };
        self.shared += 1;
        if old != new {
            self.changed.push(pair.before);
        }
        if statistic.role == Role::Measure
            && let (Some(old), Some(new)) = (old.number(), new.number())
        {
            self.numbers += 1;
            self.by_application[pair.application as usize].add(old, new, statistic);
        }
    }
}
