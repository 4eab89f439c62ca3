//! Reads saved results: a table, an OpenGL log, or a folder of them. Content tells which.

mod batch;
mod cells;
mod header;
mod lines;
mod log;
mod number;
mod parts;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::{Results, printable};
use lines::Lines;
use parts::Part;

/// No driver comes near this. It bounds what a damaged file can make us allocate for each row.
const MOST_STATISTICS: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// What reading found out about the files themselves.
#[derive(Clone, Default)]
pub struct Provenance {
    /// The path as it was given.
    pub source: String,
    /// The rows come from an OpenGL log.
    pub is_log: bool,
    /// The time that a log's threads took together.
    pub cpu_seconds: f64,
    /// What the run could not read of its corpus, and signs that the file was rewritten with loss.
    pub damage: Vec<String>,
    pub unended: Vec<LastCell>,
}

/// A statistic that ends a file with no line break after it. It may have lost digits, or an editor
/// may have saved it so: only the other side of a comparison can tell.
#[derive(Clone)]
pub struct LastCell {
    pub row: usize,
    pub column: usize,
    /// The file and line.
    pub place: String,
}

/// `side` chooses between the files of a folder that `compare` wrote. `line_mib` limits a line.
pub fn read(path: &Path, side: Side, line_mib: u64) -> Result<Results> {
    let is_folder = path.is_dir();
    let files = if is_folder { files_in(path, side)? } else { vec![path.into()] };
    let mut results = Results::default();
    let mut parts = Vec::new();
    for file in files {
        let name = display(&file);
        let opened = File::open(&file).with_context(|| format!("cannot read {name}"))?;
        parts.extend(read_file(Lines::new(opened, &name, line_mib), &mut results)?);
    }
    results.provenance.source = display(path);
    parts::join(&parts, is_folder, &mut results)?;
    Ok(results)
}

/// The results in a file called `a.csv` that holds `bytes`.
#[cfg(test)]
pub fn parse(bytes: impl AsRef<[u8]>) -> Result<Results> {
    let mut results = Results::default();
    let parts = read_file(Lines::new(bytes.as_ref(), "a.csv", 1), &mut results)?;
    parts::join(&parts, false, &mut results)?;
    Ok(results)
}

fn display(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

/// Skips whatever stands above the first header or line of statistics.
fn read_file(mut lines: Lines, results: &mut Results) -> Result<Vec<Part>> {
    let name = lines.file;
    let mut is_blank = true;
    while lines.advance()? {
        ensure!(
            !(is_blank && lines.current().starts_with(b"\x81FOSSILIZEDB")),
            "{name}: this is an archive of shaders: `shaderdiff run --corpus` makes results of it"
        );
        if let Some(delimiter) = header::delimiter(&lines)? {
            return table::read(&mut lines, delimiter, results);
        }
        if log::starts_here(lines.current()) {
            return log::read(&mut lines, results).map(|part| vec![part]);
        }
        ensure!(
            !header::looks_like_row(lines.current()),
            "{}: a row of results with no header above it",
            lines.place()
        );
        log::note_crash(&lines, results);
        is_blank &= lines.current().trim_ascii().is_empty();
    }
    ensure!(!is_blank, "{name}:1: the file is empty");
    bail!(
        "{name}: not a results file: no line is a header with `Database`, `Pipeline hash` and \
         `Executable name`, or a shader-db log line such as `FILE - FS shader: 12 inst, …`"
    )
}

fn files_in(folder: &Path, side: Side) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_named(entry.path(), ".")) {
        let entry = entry.with_context(|| format!("cannot read {}", display(folder)))?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    let is_csv =
        |file: &PathBuf| file.extension().is_some_and(|end| end.eq_ignore_ascii_case("csv"));
    if files.iter().any(is_csv) {
        files.retain(is_csv);
    }
    let (ours, other) =
        if side == Side::Before { ("before", "after") } else { ("after", "before") };
    let is_output =
        |file: &Path, word| [".", "-"].iter().any(|end| is_named(file, &format!("{word}{end}")));
    if files.iter().any(|file| is_output(file, ours)) {
        files.retain(|file| !is_output(file, other) && !is_output(file, "diff"));
    }
    ensure!(!files.is_empty(), "{}: the folder holds no results", display(folder));
    Ok(files)
}

fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}
