//! Results for tests, from a few readable lines.

use super::{Diff, Options};
use crate::results::{Results, parse};

/// `columns` are headings. Each line is `database hash executable: cells`.
pub fn results(columns: &str, lines: &str) -> Results {
    let rows = lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| {
        let (identity, cells) = line.split_once(": ").expect("a line has cells");
        format!("{},{cells}\n", identity.replacen(' ', ",", 2))
    });
    parse(format!("Database,Pipeline hash,Executable name,{columns}\n{}", String::from_iter(rows)))
        .unwrap()
}

/// A compute shader of the application `game` for each of `rows`, which are its cells.
pub fn shaders(columns: &str, rows: &[&str]) -> Results {
    let line = |(index, cells)| format!("game.foz {index:x} compute: {cells}\n");
    results(columns, &String::from_iter(rows.iter().enumerate().map(line)))
}

/// The one diff of two sides.
pub fn diff<'a>(before: &'a Results, after: &'a Results) -> Diff<'a> {
    let mut diffs = super::diff(before, after, &Options::default()).unwrap();
    assert_eq!(diffs.len(), 1);
    diffs.remove(0)
}
