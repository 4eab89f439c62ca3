//! Fossilize's table, from any driver. The header may repeat, and change, anywhere in the file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};

use super::LastCell;
use super::batch::Batch;
use super::cells::{Cells, NOT_SHORT, shown};
use super::header::{self, Field, Header, TextField, looks_like_row};
use super::lines::Lines;
use super::number::{self, Unreadable};
use super::parts::Part;
use crate::results::text::without_guard;
use crate::results::write::NAME_SEPARATOR;
use crate::results::{
    Better, Results, Role, Shard, Statistic, Status, StoredRow, Text, Value, Verification,
};

/// The cells that describe the run rather than the shader.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    compiler: Text,
    filter: Text,
    shard: Text,
    damage: Text,
    more_is_better: Text,
}

/// Reads from the header that `lines` stands on to the end.
pub fn read(lines: &mut Lines, delimiter: u8, results: &mut Results) -> Result<Vec<Part>> {
    let first_header = lines.place();
    let mut table = Table::new(lines, delimiter, results)?;
    let mut parts = Vec::new();
    while lines.advance()? {
        if table.read_record(lines)? {
            table.read_row(lines, results, &mut parts).with_context(|| lines.place())?;
        } else if let Some(delimiter) = header::delimiter(lines)? {
            table.batch.store(&table.header, results);
            table = Table::new(lines, delimiter, results)?;
        } else {
            table.read_irregular(lines, results, &mut parts).with_context(|| lines.place())?;
        }
    }
    table.batch.store(&table.header, results);
    ensure!(!parts.is_empty(), "{first_header}: the file has a header and no rows");
    Ok(parts)
}

/// The rows under one header.
struct Table {
    cells: Cells,
    header: Header,
    batch: Batch,
    /// The runs seen under this header, each with its place among the file's parts.
    runs: BTreeMap<Run, usize>,
    hash: u64,
}

impl Table {
    fn new(lines: &Lines, delimiter: u8, results: &mut Results) -> Result<Self> {
        let mut cells = Cells::new(delimiter);
        let header = Header::read(lines, &mut cells, results).with_context(|| lines.place())?;
        let batch = Batch::new(&header, results.len());
        Ok(Self { cells, header, batch, runs: BTreeMap::new(), hash: 0 })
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
        let fits = self.cells.len() >= self.header.width()
            && (self.header.width()..self.cells.len())
                .all(|extra| self.cells.get(extra).trim_ascii().is_empty());
        Ok(fits && self.read_hash().is_ok())
    }

    fn read_hash(&mut self) -> Result<(), Unreadable> {
        let hash = number::hexadecimal(self.cells.get(self.header.pipeline_hash))?;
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
        let (count, width) = (self.cells.len(), self.header.width());
        let cut_off =
            if lines.is_unended() { "the last line is cut off" } else { "the line is incomplete" };
        ensure!(count >= width, "{cut_off}: it has {count} cells, and the header has {width}");
        if self.cells.iter().skip(width).any(|extra| !extra.is_empty()) {
            // Fossilize quotes nothing, not even a path with a comma in it.
            let is_path = self.header.fields[0] == Field::Text(TextField::Database)
                && !self.cells.iter().take(count - width + 1).any(looks_like_hash)
                && self.cells.widen_first(count - width)
                && looks_like_hash(self.cells.get(self.header.pipeline_hash))
                && self.read_hash().is_ok();
            ensure!(is_path, "the line has {count} cells, and the header has {width}");
            return self.read_row(lines, results, parts);
        }
        let describes_run = |field: &Field| {
            use TextField::{Compiler, Damage, Filter, MoreIsBetter, Shard};
            matches!(field, Field::Text(Compiler | Filter | Shard | Damage | MoreIsBetter))
        };
        let fields = &self.header.fields;
        if self
            .cells
            .iter()
            .zip(fields)
            .all(|(cell, field)| cell.is_empty() || describes_run(field))
        {
            let mut run = Run::default();
            self.read_texts(results, &mut StoredRow::default(), &mut run)?;
            return self.part_of(run, lines, results, parts).map(drop);
        }
        let cell = shown(self.cells.get(self.header.pipeline_hash));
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
        let mut row = StoredRow { pipeline_hash: self.hash, ..StoredRow::default() };
        let mut run = Run::default();
        self.read_texts(results, &mut row, &mut run)?;
        self.read_input_hash(results)?;
        self.read_statistics(lines, results)?;
        ensure!(row.database != Text::default(), "`Database` is empty");
        ensure!(
            row.executable != Text::default() || !row.status.has_code(),
            "`Executable name` is empty"
        );
        let part = self.part_of(run, lines, results, parts)?;
        parts[part].add(results.len(), row.target);
        if lines.is_unended()
            && self.cells.len() == self.header.width()
            && let Field::Statistic(column) = self.header.fields[self.header.width() - 1]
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
        results: &mut Results,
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
        if run.damage != Text::default() {
            results.provenance.damage.push(results.text(run.damage).to_owned());
        }
        let names = results.text(run.more_is_better).split(NAME_SEPARATOR);
        let keys: Vec<String> = names.map(|name| Statistic::named(name).key).collect();
        for column in results.columns.iter_mut().filter(|it| keys.contains(&it.statistic.key)) {
            column.statistic.better = Better::More;
        }
        self.runs.insert(run, parts.len());
        parts.push(part);
        Ok(parts.len() - 1)
    }

    /// Takes the statistics for the next row.
    fn read_statistics(&mut self, lines: &Lines, results: &mut Results) -> Result<()> {
        let first = self.batch.first_position;
        let row = self.batch.next_row(&self.header, results);
        if self.cells.short_integers(first, row) {
            return Ok(());
        }
        for &(position, column) in &self.header.statistics {
            if row[position - first] == NOT_SHORT {
                let cell = self.cells.get(position);
                let value = read_value(cell, column, self.cells.delimiter, lines, results)
                    .with_context(|| self.header.describe(position, &self.cells))?;
                row[position - first] = results.columns[column].encode(value);
            }
        }
        Ok(())
    }

    fn read_texts(&self, results: &mut Results, row: &mut StoredRow, run: &mut Run) -> Result<()> {
        for &(position, field) in &self.header.texts {
            let cell = self.cells.get(position);
            let known = match cell {
                [] => continue,
                // It may be a guard, which is no part of the text.
                [b'\'', ..] => None,
                _ => results.texts.find(cell),
            };
            let what = || self.header.describe(position, &self.cells);
            let text = match known {
                Some(text) => text,
                None => results.texts.intern(without_guard(utf8(cell).with_context(what)?)),
            };
            store(field, text, results, row, run).with_context(what)?;
        }
        Ok(())
    }

    fn read_input_hash(&self, results: &mut Results) -> Result<()> {
        if let Some(position) = self.header.input_hash
            && !self.cells.get(position).trim_ascii().is_empty()
        {
            let hash = number::hexadecimal(self.cells.get(position));
            results.set_next_input_hash(
                hash.with_context(|| self.header.describe(position, &self.cells))?.to_be_bytes(),
            );
        }
        Ok(())
    }
}

#[inline]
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
        TextField::MoreIsBetter => run.more_is_better = text,
        TextField::Damage => run.damage = text,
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

/// Empty text stands for no value.
fn read_value<'a>(
    cell: &'a [u8],
    column: usize,
    delimiter: u8,
    lines: &Lines,
    results: &mut Results,
) -> Result<Value<'a>> {
    if cell.is_empty() {
        return Ok(Value::Text(""));
    }
    if let Some(integer) = number::plain_integer(cell) {
        return Ok(Value::Integer(integer));
    }
    let column = &results.columns[column];
    match number::value(without_guard(utf8(cell)?), &column.statistic, delimiter) {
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
            Ok(Value::Text(""))
        }
        value => Ok(value?),
    }
}

fn looks_like_hash(cell: &[u8]) -> bool {
    cell.len() == 16 && number::hexadecimal(cell).is_ok()
}

fn utf8(cell: &[u8]) -> Result<&str> {
    str::from_utf8(cell).map_err(|_| anyhow!("that is not UTF-8; save the file as UTF-8"))
}
