//! What shader-db's `run` prints for an OpenGL driver: lines of statistics among other output.
//!
//! A file's folder is the database, its name the pipeline, and the stage the executable.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use super::lines::Lines;
use super::parts::Part;
use super::{LastCell, MOST_STATISTICS, number};
use crate::results::{Results, Row, Status, Text, Value, printable};

/// nouveau's numbers for the stages.
const NOUVEAU_STAGES: [&str; 6] = ["VS", "FS", "GS", "TCS", "TES", "CS"];

struct Line<'a> {
    file: &'a str,
    stage: &'a str,
    /// Name and value. None for a shader that failed.
    statistics: Vec<(&'a str, &'a str)>,
}

pub fn starts_here(line: &[u8]) -> bool {
    parse(&String::from_utf8_lossy(line)).is_some()
}

/// `run` says so on stderr, which may come before or after its statistics.
pub fn note_crash(lines: &Lines, results: &mut Results) {
    if lines.current().trim_ascii().starts_with(b"=> CRASHED <=") {
        results.provenance.damage.push(format!("{}: the run crashed", lines.place()));
    }
}

/// Reads from the line that `lines` stands on to the end.
pub fn read(lines: &mut Lines, results: &mut Results) -> Result<Part> {
    results.provenance.is_log = true;
    let mut part = Part::new(lines.file, results.len());
    let mut log = Log::default();
    loop {
        let text = String::from_utf8_lossy(lines.current());
        if let Some(line) = parse(&text) {
            part.add(results.len(), Text::default());
            log.add(&line, lines, results).with_context(|| lines.place())?;
        } else if let Some(seconds) = thread_seconds(&text) {
            results.provenance.cpu_seconds += seconds;
        } else {
            note_crash(lines, results);
            let is_cut = lines.is_unended() && text.contains(".shader_test -");
            ensure!(!is_cut, "{}: the last line is cut off", lines.place());
        }
        if !lines.advance()? {
            return Ok(part);
        }
    }
}

#[derive(Default)]
struct Log {
    columns: HashMap<String, usize>,
    /// The fewest statistics on any line so far, which a whole last line has too.
    fewest: Option<usize>,
}

impl Log {
    fn add(&mut self, line: &Line, lines: &Lines, results: &mut Results) -> Result<()> {
        let (database, name) = line.file.rsplit_once(['/', '\\']).unwrap_or((".", line.file));
        let mut row = Row { database, name, executable: line.stage, ..Row::default() };
        row.pipeline_hash = u64::from_be_bytes(
            *blake3::hash(name.as_bytes()).as_bytes().first_chunk().expect("32 bytes"),
        );
        if line.statistics.is_empty() {
            (row.status, row.error) = (Status::Failed, "LLVM compile failed");
            results.push(&row);
            return Ok(());
        }
        let row = results.push(&row);
        let (count, columns_before) = (line.statistics.len(), self.columns.len());
        let mut last = 0;
        for &(name, cell) in &line.statistics {
            last = self.column(name, results)?;
            let column = &mut results.columns[last];
            let value = match number::plain_integer(cell.as_bytes()) {
                Some(integer) => Value::Integer(integer),
                None => number::value(cell, &column.statistic, b',')
                    .with_context(|| printable(&format!("`{name}` is `{cell}`")).into_owned())?,
            };
            column.set(row, value);
        }
        if lines.is_unended() {
            let is_whole = self
                .fewest
                .is_none_or(|fewest| count >= fewest && self.columns.len() == columns_before);
            ensure!(is_whole, "the last line is cut off");
            results.provenance.unended.push(LastCell { row, column: last, place: lines.place() });
        }
        self.fewest = Some(self.fewest.map_or(count, |fewest| fewest.min(count)));
        Ok(())
    }

    fn column(&mut self, name: &str, results: &mut Results) -> Result<usize> {
        if let Some(&column) = self.columns.get(name) {
            return Ok(column);
        }
        ensure!(self.columns.len() < MOST_STATISTICS, "more than {MOST_STATISTICS} statistics");
        let column = results.column_for(if name == "inst" { "instructions" } else { name });
        self.columns.insert(name.into(), column);
        Ok(column)
    }
}

fn thread_seconds(line: &str) -> Option<f64> {
    let (_, rest) = line.split_once("Thread ")?.1.split_once(" took ")?;
    rest.split_once(" seconds")?.0.parse().ok().filter(|seconds: &f64| seconds.is_finite())
}

fn parse(line: &str) -> Option<Line<'_>> {
    let (file, message) = line.trim().rsplit_once(" - ")?;
    let (stage, statistics) = if message == "LLVM compile failed" {
        return Some(Line { file, stage: "shader", statistics: Vec::new() });
    } else if let Some(rest) = message.strip_prefix("Shader Stats: ") {
        // Newer versions end with the stage and the wave size: `(PS, W64)`.
        let (rest, stage) = rest.split_once('(').unwrap_or((rest, "shader"));
        (stage.split([',', ')']).next()?, labelled(rest))
    } else if let Some((stage, rest)) = message.split_once(" shader: ") {
        (stage, counted(rest))
    } else {
        let mut statistics = labelled(message);
        let (_, stage) =
            statistics.remove(statistics.iter().position(|(name, _)| *name == "type")?);
        let named = stage.parse().ok().and_then(|number: usize| NOUVEAU_STAGES.get(number));
        (named.copied().unwrap_or(stage), statistics)
    };
    let has_number =
        statistics.iter().any(|(_, value)| value.starts_with(|c: char| c.is_ascii_digit()));
    has_number.then_some(Line { file, stage, statistics })
}

/// `SGPRS: 16 Code Size: 8`, or `gpr: 4, inst: 7`.
fn labelled(mut text: &str) -> Vec<(&str, &str)> {
    let mut statistics = Vec::new();
    while let Some((name, rest)) = text.split_once(": ") {
        let (value, rest) = rest.split_once([' ', ',']).unwrap_or((rest, ""));
        statistics.push((name.trim_matches([' ', ',']), value));
        text = rest;
    }
    statistics
}

/// `12 inst, 0:0 spills:fills, scheduled with mode top-down, compacted 96 to 64 bytes.`
fn counted(text: &str) -> Vec<(&str, &str)> {
    let mut statistics = Vec::new();
    for item in text.trim_end_matches('.').split(", ").flat_map(|item| item.split(". ")) {
        if let Some(mode) = item.strip_prefix("scheduled with mode ") {
            statistics.push(("scheduled", mode));
        } else if let Some((values, names)) = item.trim().split_once(' ')
            && values.starts_with(|c: char| c.is_ascii_digit())
        {
            statistics.extend(names.split(':').zip(values.split(':')));
        }
    }
    statistics
}
