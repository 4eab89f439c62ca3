mod assembly;
mod formats;
mod page;
mod summary;

use super::{Format, Report, View};
use crate::compare::testing::diff;
use crate::compare::{Gate, Policy};
use crate::results::Results;

fn report<'a>(before: &'a Results, after: &'a Results) -> Report<'a> {
    Report::new(vec![diff(before, after)], None, View::default()).unwrap()
}

fn gated<'a>(before: &'a Results, after: &'a Results) -> Report<'a> {
    let gate = Gate::new(&Policy::default(), Vec::new()).unwrap();
    Report::new(vec![diff(before, after)], Some(&gate), View::default()).unwrap()
}

fn written(report: &Report, format: Format) -> String {
    let mut bytes = Vec::new();
    report.write(format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[track_caller]
fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
