//! A table's header: how it is told from other lines, and what each column holds.

use anyhow::{Result, bail, ensure};

use super::MOST_STATISTICS;
use super::cells::{Cells, shown};
use super::lines::Lines;
use crate::results::Results;
use crate::results::statistic::fold;
use crate::results::text::without_guard;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const IDENTITY: [&str; 3] = ["Database", "Pipeline hash", "Executable name"];

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Statistic(usize),
    PipelineHash,
    InputHash,
    Text(TextField),
    Unnamed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TextField {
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
    Damage,
    MoreIsBetter,
}

pub struct Header {
    /// Both end with the last column that has a heading.
    pub headings: Vec<String>,
    pub fields: Vec<Field>,
    /// The fields again, by kind, with their positions.
    pub statistics: Vec<(usize, usize)>,
    pub texts: Vec<(usize, TextField)>,
    pub pipeline_hash: usize,
    pub input_hash: Option<usize>,
}

impl Header {
    /// From the current line. Its statistics become columns of `results`.
    pub fn read(lines: &Lines, cells: &mut Cells, results: &mut Results) -> Result<Self> {
        cells.split(lines.current());
        let (mut headings, mut fields) = (Vec::new(), Vec::new());
        let (mut statistics, mut texts) = (Vec::new(), Vec::new());
        for (position, cell) in cells.iter().enumerate() {
            let heading = without_guard(shown(cell).trim_start_matches('\u{feff}')).to_owned();
            let field = field_named(&heading, results);
            ensure!(
                results.columns.len() <= MOST_STATISTICS,
                "more than {MOST_STATISTICS} statistics"
            );
            if field != Field::Unnamed
                && let Some(twin) = fields.iter().position(|&earlier| earlier == field)
            {
                bail!("the columns `{}` and `{heading}` are the same", headings[twin]);
            }
            match field {
                Field::Statistic(column) => statistics.push((position, column)),
                Field::Text(field) => texts.push((position, field)),
                Field::PipelineHash | Field::InputHash | Field::Unnamed => {}
            }
            headings.push(heading);
            fields.push(field);
        }
        ensure!(!lines.is_unended(), "the file ends in a header, with no rows");
        while fields.pop_if(|field| *field == Field::Unnamed).is_some() {
            headings.pop();
        }
        let position = |wanted| fields.iter().position(|&field| field == wanted);
        let pipeline_hash = position(Field::PipelineHash).expect("a header names the identity");
        let input_hash = position(Field::InputHash);
        Ok(Self { headings, fields, statistics, texts, pipeline_hash, input_hash })
    }

    /// A cell of a row, for a message.
    pub fn describe(&self, position: usize, row: &Cells) -> String {
        format!("`{}` is `{}`", self.headings[position], shown(row.get(position)))
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.fields.len()
    }
}

/// Which delimiter makes the current line a header, if any does.
pub fn delimiter(lines: &Lines) -> Result<Option<u8>> {
    let folded = fold(&String::from_utf8_lossy(lines.current()));
    if IDENTITY.iter().filter(|heading| folded.contains(&fold(heading))).count() < 2 {
        return Ok(None);
    }
    for delimiter in DELIMITERS {
        let mut cells = Cells::new(delimiter);
        cells.split(lines.current());
        let is_there = |heading| cells.iter().any(|cell| fold(&shown(cell)) == fold(heading));
        match IDENTITY.into_iter().filter(|&heading| !is_there(heading)).collect::<Vec<_>>()[..] {
            [] | [_] if looks_like_row(lines.current()) => {
                bail!("{}: the row is cut off, and a header follows on its line", lines.place())
            }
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
        "moreisbetter" => TextField::MoreIsBetter,
        "damage" => TextField::Damage,
        _ => return Field::Statistic(results.column_for(heading)),
    })
}
