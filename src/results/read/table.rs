//! Fossilize's table, from any driver. The header may repeat, and change, anywhere in the file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::cells::Cells;
use super::lines::Lines;
use super::number::{self, Unreadable};
use super::parts::Part;
use super::{LastCell, MOST_STATISTICS};
use crate::results::statistic::fold;
use crate::results::text::without_guard;
use crate::results::{
    Results, Role, Shard, Status, StoredRow, Text, Value, Verification, printable,
};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const IDENTITY: [&str; 3] = ["Database", "Pipeline hash", "Executable name"];

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Statistic(usize),
    PipelineHash,
    InputHash,
    Text(TextField),
    Unnamed,
}

#[derive(Clone, Copy, PartialEq)]
enum TextField {
    Database,
    PipelineType,
    Executable,
    Name,
    Status,
    Error,
    Target,
    Verification,
    Compiler,
    Filter,
    Shard,
}

struct Slot {
    heading: String,
    field: Field,
    /// The cell above and its text. Most text repeats from row to row, which saves a look-up.
    previous: (Vec<u8>, Text),
}

/// The cells that describe the run rather than the shader.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    compiler: Text,
    filter: Text,
    shard: Text,
}

/// Which delimiter makes the current line a header, if any does.
pub fn header_delimiter(lines: &Lines) -> Result<Option<u8>> {
    let folded = fold(&String::from_utf8_lossy(lines.current()));
    if IDENTITY.iter().filter(|heading| folded.contains(&fold(heading))).count() < 2 {
        return Ok(None);
    }
    for delimiter in DELIMITERS {
        let mut cells = Cells::new(delimiter);
        cells.split(lines.current());
        let is_there = |heading| cells.iter().any(|cell| fold(&shown(cell)) == fold(heading));
        match IDENTITY.into_iter().filter(|&heading| !is_there(heading)).collect::<Vec<_>>()[..] {
            [] => return Ok(Some(delimiter)),
            [missing] => bail!("{}: the header has no column `{missing}`", lines.place()),
            _ => {}
        }
    }
    Ok(None)
}

/// Tells a title, which can be skipped, from results, which cannot.
pub fn looks_like_row(line: &[u8]) -> bool {
    let cells = || line.split(|byte| DELIMITERS.contains(byte) || *byte == b'"');
    cells().any(|cell| cell.len() == 16 && cell.iter().all(u8::is_ascii_hexdigit))
        && cells().filter(|cell| !cell.is_empty()).count() > IDENTITY.len()
}

/// Reads from the header that `lines` stands on to the end.
pub fn read(lines: &mut Lines, delimiter: u8, results: &mut Results) -> Result<Vec<Part>> {
    let first_header = lines.place();
    let mut table = Table::new(lines, delimiter, results)?;
    let mut parts = Vec::new();
    while lines.advance()? {
        if table.read_record(lines)? {
            table.read_row(lines, results, &mut parts).with_context(|| lines.place())?;
        } else if let Some(delimiter) = header_delimiter(lines)? {
            table = Table::new(lines, delimiter, results)?;
        } else {
            table.read_irregular(lines, results, &mut parts).with_context(|| lines.place())?;
        }
    }
    ensure!(!parts.is_empty(), "{first_header}: the file has a header and no rows");
    Ok(parts)
}

/// The rows under one header.
struct Table {
    cells: Cells,
    slots: Vec<Slot>,
    hash_position: usize,
    /// Up to the last column that has a heading.
    width: usize,
    /// The runs seen under this header, each with its place among the file's parts.
    runs: BTreeMap<Run, usize>,
    hash: u64,
}

impl Table {
    fn new(lines: &Lines, delimiter: u8, results: &mut Results) -> Result<Self> {
        let mut cells = Cells::new(delimiter);
        cells.split(lines.current());
        let mut slots: Vec<Slot> = Vec::new();
        for cell in cells.iter() {
            let heading = without_guard(shown(cell).trim_start_matches('\u{feff}')).to_owned();
            let field = field_named(&heading, results);
            ensure!(
                results.columns.len() <= MOST_STATISTICS,
                "{}: more than {MOST_STATISTICS} statistics",
                lines.place()
            );
            if field != Field::Unnamed
                && let Some(twin) = slots.iter().find(|slot| slot.field == field)
            {
                bail!(
                    "{}: the columns `{}` and `{heading}` are the same",
                    lines.place(),
                    twin.heading
                );
            }
            slots.push(Slot { heading, field, previous: Default::default() });
        }
        ensure!(!lines.is_unended(), "{}: the file ends in a header, with no rows", lines.place());
        let width =
            slots.iter().rposition(|slot| slot.field != Field::Unnamed).map_or(0, |last| last + 1);
        slots.truncate(width);
        let hash_position = slots.iter().position(|slot| slot.field == Field::PipelineHash);
        let hash_position = hash_position.expect("a header has the identity's columns");
        Ok(Self { cells, slots, hash_position, width, runs: BTreeMap::new(), hash: 0 })
    }

    /// Splits the record that starts on the current line, and says whether it is a regular row.
    fn read_record(&mut self, lines: &mut Lines) -> Result<bool> {
        if !self.cells.split(lines.current()) {
            let (start, mut length) = (lines.place(), lines.current().len());
            loop {
                ensure!(lines.advance()?, "{start}: the file is cut off inside a quoted cell");
                length += lines.current().len() + 1;
                lines
                    .check_length(length)
                    .with_context(|| format!("{start}: a quote is not closed"))?;
                if self.cells.extend(lines.current()) {
                    break;
                }
            }
        }
        let fits = self.cells.len() >= self.width
            && (self.width..self.cells.len())
                .all(|extra| self.cells.get(extra).trim_ascii().is_empty());
        Ok(fits && self.read_hash().is_ok())
    }

    fn read_hash(&mut self) -> Result<(), Unreadable> {
        let hash = number::hexadecimal(self.cells.get(self.hash_position))?;
        self.hash = hash.try_into().map_err(|_| Unreadable::NotAHash)?;
        Ok(())
    }

    /// A line that is neither a regular row nor a header.
    fn read_irregular(
        &mut self,
        lines: &Lines,
        results: &mut Results,
        parts: &mut Vec<Part>,
    ) -> Result<()> {
        let line = lines.current();
        let is_comment =
            (line.starts_with(b"#") || line.starts_with(b"```")) && !looks_like_row(line);
        if is_comment || self.cells.iter().all(<[u8]>::is_empty) {
            return Ok(());
        }
        let (count, width) = (self.cells.len(), self.width);
        let cut_off =
            if lines.is_unended() { "the last line is cut off" } else { "the line is incomplete" };
        ensure!(count >= width, "{cut_off}: it has {count} cells, and the header has {width}");
        if self.cells.iter().skip(width).any(|extra| !extra.is_empty()) {
            // Fossilize quotes nothing, not even a path with a comma in it.
            let is_path = self.slots[0].field == Field::Text(TextField::Database)
                && !self.cells.iter().take(count - width + 1).any(looks_like_hash)
                && self.cells.widen_first(count - width)
                && looks_like_hash(self.cells.get(self.hash_position))
                && self.read_hash().is_ok();
            ensure!(is_path, "the line has {count} cells, and the header has {width}");
            return self.read_row(lines, results, parts);
        }
        let describes_run = |slot: &Slot| {
            matches!(
                slot.field,
                Field::Text(TextField::Compiler | TextField::Filter | TextField::Shard)
            )
        };
        if self
            .slots
            .iter()
            .zip(self.cells.iter())
            .all(|(slot, cell)| cell.is_empty() || describes_run(slot))
        {
            let (_, run) = self.read_fields(lines, results)?;
            return self.part_of(run, lines, results, parts).map(drop);
        }
        let cell = shown(self.cells.get(self.hash_position));
        ensure!(
            !cell.trim().is_empty(),
            "`Pipeline hash` is empty; if this is a row of totals or notes, remove it"
        );
        self.read_hash().with_context(|| format!("`Pipeline hash` is `{cell}`"))
    }

    fn read_row(
        &mut self,
        lines: &Lines,
        results: &mut Results,
        parts: &mut Vec<Part>,
    ) -> Result<()> {
        let (row, run) = self.read_fields(lines, results)?;
        ensure!(row.database != Text::default(), "`Database` is empty");
        ensure!(
            row.executable != Text::default() || !row.status.has_code(),
            "`Executable name` is empty"
        );
        let part = self.part_of(run, lines, results, parts)?;
        parts[part].add(results.len(), row.target);
        if lines.is_unended()
            && self.cells.len() == self.width
            && let Field::Statistic(column) = self.slots[self.width - 1].field
        {
            let cell = LastCell { row: results.len(), column, place: lines.place() };
            results.provenance.unended.push(cell);
        }
        results.rows.push(row);
        Ok(())
    }

    fn part_of(
        &mut self,
        run: Run,
        lines: &Lines,
        results: &Results,
        parts: &mut Vec<Part>,
    ) -> Result<usize> {
        if let Some(&part) = self.runs.get(&run) {
            return Ok(part);
        }
        let mut part = Part::new(lines.file, results.len());
        (part.compiler, part.filter) = (run.compiler, run.filter);
        let shard = results.text(run.shard);
        if !shard.is_empty() {
            part.shard = Some(
                Shard::parse(shard)
                    .ok_or_else(|| anyhow!("`Shard` is `{shard}`, which names no shard"))?,
            );
        }
        self.runs.insert(run, parts.len());
        parts.push(part);
        Ok(parts.len() - 1)
    }

    /// Stores the statistics for the next row, and returns the other cells.
    fn read_fields(&mut self, lines: &Lines, results: &mut Results) -> Result<(StoredRow, Run)> {
        let mut row = StoredRow { pipeline_hash: self.hash, ..StoredRow::default() };
        let mut run = Run::default();
        let index = results.len();
        for (position, slot) in self.slots.iter_mut().enumerate() {
            let cell = self.cells.get(position);
            let what = || format!("`{}` is `{}`", slot.heading, shown(cell));
            match slot.field {
                _ if cell.is_empty() => {}
                Field::Statistic(column) => match number::plain_integer(cell) {
                    Some(integer) => results.columns[column].set(index, Value::Integer(integer)),
                    None => read_unusual(cell, column, self.cells.delimiter, lines, results)
                        .with_context(what)?,
                },
                Field::InputHash if !cell.trim_ascii().is_empty() => {
                    row.input_hash = number::hexadecimal(cell).with_context(what)?.to_be_bytes();
                }
                Field::Text(field) => {
                    if slot.previous.0 != cell {
                        let text = utf8(cell).with_context(what)?;
                        slot.previous.1 = results.texts.intern(without_guard(text));
                        cell.clone_into(&mut slot.previous.0);
                    }
                    store(field, slot.previous.1, results, &mut row, &mut run)
                        .with_context(what)?;
                }
                Field::PipelineHash | Field::InputHash | Field::Unnamed => {}
            }
        }
        Ok((row, run))
    }
}

fn field_named(heading: &str, results: &mut Results) -> Field {
    Field::Text(match fold(heading).as_str() {
        "" => return Field::Unnamed,
        "pipelinehash" => return Field::PipelineHash,
        "inputhash" => return Field::InputHash,
        "database" => TextField::Database,
        "pipelinetype" => TextField::PipelineType,
        "executablename" => TextField::Executable,
        "name" => TextField::Name,
        "status" => TextField::Status,
        "error" => TextField::Error,
        "target" => TextField::Target,
        "verification" => TextField::Verification,
        "compiler" => TextField::Compiler,
        "filter" => TextField::Filter,
        "shard" => TextField::Shard,
        _ => return Field::Statistic(results.column_for(heading)),
    })
}

fn store(
    field: TextField,
    text: Text,
    results: &Results,
    row: &mut StoredRow,
    run: &mut Run,
) -> Result<()> {
    let is = |name: &str| name.eq_ignore_ascii_case(results.text(text));
    match field {
        TextField::Database => row.database = text,
        TextField::PipelineType => row.pipeline_type = text,
        TextField::Executable => row.executable = text,
        TextField::Name => row.name = text,
        TextField::Error => row.error = text,
        TextField::Target => row.target = text,
        TextField::Compiler => run.compiler = text,
        TextField::Filter => run.filter = text,
        TextField::Shard => run.shard = text,
        TextField::Status => {
            let status = Status::ALL.into_iter().find(|status| is(status.name()));
            row.status = status.with_context(|| {
                format!("that is none of {}", Status::ALL.map(Status::name).join(", "))
            })?;
        }
        TextField::Verification => {
            let outcome = Verification::ALL.into_iter().find(|outcome| is(outcome.name()));
            row.verification =
                outcome.context("that is none of verified, inconclusive, skipped")?;
        }
    }
    Ok(())
}

fn read_unusual(
    cell: &[u8],
    column: usize,
    delimiter: u8,
    lines: &Lines,
    results: &mut Results,
) -> Result<()> {
    let (row, column) = (results.rows.len(), &mut results.columns[column]);
    match number::value(without_guard(utf8(cell)?), &column.statistic, delimiter) {
        Ok(value) => column.set(row, value),
        Err(cause) if column.statistic.role == Role::Noise => {
            let damage = &mut results.provenance.damage;
            if damage.is_empty() {
                damage.push(format!(
                    "{}: `{}` is `{}`: {cause}",
                    lines.place(),
                    column.heading,
                    shown(cell)
                ));
            }
        }
        Err(cause) => bail!(cause),
    }
    Ok(())
}

fn looks_like_hash(cell: &[u8]) -> bool {
    cell.len() == 16 && number::hexadecimal(cell).is_ok()
}

fn utf8(cell: &[u8]) -> Result<&str> {
    str::from_utf8(cell).map_err(|_| anyhow!("that is not UTF-8; save the file as UTF-8"))
}

/// A cell for a message.
fn shown(cell: &[u8]) -> String {
    printable(&String::from_utf8_lossy(&cell[..cell.len().min(200)])).into_owned()
}
