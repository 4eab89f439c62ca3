//! `diff.csv`: a row for each shader that changed, with each statistic before and after.

use std::io::{self, Write};

use super::Report;
use crate::compare::{Fate, Shader, number};
use crate::results::{Statistic, spreadsheet_safe};

const LEADING: [&str; 8] = [
    "Target",
    "Database",
    "Pipeline hash",
    "Executable name",
    "Name",
    "Application",
    "Change",
    "Reason",
];

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let measures = report.blocks.iter().flat_map(|block| block.measures());
    let mut statistics: Vec<&Statistic> = measures.map(|measure| &measure.statistic).collect();
    statistics.sort_by_key(|statistic| (statistic.rank, &statistic.key));
    statistics.dedup_by_key(|statistic| &statistic.key);

    let mut csv = ::csv::Writer::from_writer(out);
    let headings = statistics.iter().flat_map(|statistic| {
        ["before", "after", "delta"]
            .map(|part| format!("{} {part}", spreadsheet_safe(&statistic.name)))
    });
    let file = report.blocks[0].file.as_ref().map(|_| "File");
    csv.write_record(file.into_iter().chain(LEADING).map(String::from).chain(headings))?;
    for block in &report.blocks {
        let diff = &block.diff;
        let measures: Vec<_> =
            statistics.iter().map(|statistic| diff.measure(&statistic.name)).collect();
        let mut write_row = |shader: Shader, change: &str, reason: &str, rows: [Option<u32>; 2]| {
            let (row, hash) = (shader.row, format!("{:016x}", shader.row.pipeline_hash));
            let texts = [
                &diff.target,
                row.database,
                &hash,
                &shader.executable(),
                row.name,
                shader.application,
                change,
                reason,
            ];
            for text in block.file.as_deref().into_iter().chain(texts) {
                csv.write_field(&*spreadsheet_safe(text))?;
            }
            for measure in &measures {
                let old = measure
                    .zip(rows[0])
                    .and_then(|(measure, row)| measure.before.number(row as usize));
                let new = measure
                    .zip(rows[1])
                    .and_then(|(measure, row)| measure.after.number(row as usize));
                for value in [old, new, old.zip(new).map(|(old, new)| new - old)] {
                    csv.write_field(value.map(number).unwrap_or_default())?;
                }
            }
            csv.write_record(None::<&str>)
        };
        for event in diff.events.iter().filter(|event| event.fate != Fate::Uncompiled) {
            write_row(
                diff.shader_of(event),
                event.fate.name(),
                &diff.reason(event),
                [event.before, event.after],
            )?;
        }
        for &pair in &diff.affected {
            write_row(
                diff.shader(pair),
                diff.direction(pair),
                "",
                [Some(pair.before), Some(pair.after)],
            )?;
        }
    }
    csv.flush()
}
