//! The report for a terminal, and its block for a commit message.

use std::io::{self, Write};

use super::summary::{self, Group};
use super::{Block, HelpedHurt, Outcome, Report, helped_hurt, rankings, tables};
use crate::compare::{Failure, Shader, count};
use crate::results::{Results, Row, Status, printable};

/// How many shaders or reasons a list names.
const LISTED: usize = 10;

pub const GREEN: &str = "32";
pub const RED: &str = "31";
pub const BOLD: &str = "1";
pub const FAINT: &str = "2";

pub fn styled(text: &str, style: &str, color: bool) -> String {
    if color { format!("\x1b[{style}m{text}\x1b[0m") } else { text.into() }
}

/// Puts a blank line between those that are not empty. Each ends in a line break.
pub fn paragraphs(paragraphs: impl IntoIterator<Item = String>) -> String {
    paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn render(report: &Report) -> String {
    paragraphs(report.blocks.iter().map(|block| render_block(report, block)))
}

fn render_block(report: &Report, block: &Block) -> String {
    let (view, diff) = (&report.view, &block.diff);
    let paint =
        |text: String, is_good| styled(&text, if is_good { GREEN } else { RED }, view.color);
    let is_log = diff.before.provenance.is_log;
    let helped_hurt = view.helped_hurt.or(is_log.then(HelpedHurt::default));
    let listed =
        if helped_hurt.is_some_and(|options| !options.summary_only) { usize::MAX } else { LISTED };
    let list = |group: &Group| {
        let lines = group
            .events
            .iter()
            .map(|event| format!("{} ({})", diff.shader_of(event), diff.reason(event)));
        indented(&format!("{}: {}", group.title, group.events.len()), lines, listed)
    };

    let mut parts = Vec::new();
    if report.blocks.len() > 1 {
        parts.push(styled(&format!("== {} ==", block.title()), BOLD, view.color) + "\n");
    }
    parts.extend(summary::wrong(block).iter().map(list));
    parts.extend([summary::totals(block, &paint), summary::affected(block, &paint)]);
    parts.push(summary::unmatched(block).iter().map(list).collect());
    let failures = summary::failures(block).into_iter();
    parts.extend(
        failures
            .map(|(title, reasons)| indented(&format!("{title}:"), reasons.into_iter(), LISTED)),
    );
    parts.push(report.notes_on(block).into_iter().map(|note| note + "\n").collect());
    let mut grids = rankings::grids(block, &view.rankings);
    if let Some(options) = helped_hurt {
        parts.extend(helped_hurt::paragraphs(block, options));
    } else if !view.hide_tables {
        grids.extend([tables::statistics(block), tables::applications(block)]);
        grids.extend(tables::highlights(block));
    }
    parts.extend(grids.iter().map(|grid| grid.to_text(view.color)));
    parts.push(verdict(report, block, view.color));
    paragraphs(parts)
}

fn indented(title: &str, lines: impl ExactSizeIterator<Item = String>, listed: usize) -> String {
    let more = Some(lines.len().saturating_sub(listed)).filter(|&more| more > 0);
    let lines = lines.take(listed).chain(more.map(|more| format!("and {more} more")));
    lines.fold(format!("{title}\n"), |text, line| text + "  " + &line + "\n")
}

/// Empty unless the gate was asked for.
pub fn verdict(report: &Report, block: &Block, color: bool) -> String {
    let Some((verdict, line)) = block.verdict.as_ref().zip(summary::verdict(block)) else {
        return String::new();
    };
    let mut text =
        styled(&line, if block.outcome() == Outcome::Pass { GREEN } else { RED }, color) + "\n";
    for finding in &verdict.findings {
        text += &format!(
            "  {} {}: {}\n",
            summary::level_name(finding.level),
            finding.rule,
            finding.message
        );
        for culprit in &finding.shaders {
            text += &format!("    {}: {}\n", culprit.shader, culprit.detail);
        }
        if finding.more_shaders > 0 {
            text += &format!("    and {} more\n", finding.more_shaders);
        }
    }
    if let Some(command) = report.command_for(verdict) {
        text += &format!("  To see the first of these: {command}\n");
    }
    text.extend(verdict.remedy.iter().map(|remedy| format!("  {remedy}\n")));
    text
}

pub fn commit_message(report: &Report) -> String {
    paragraphs(report.blocks.iter().map(|block| {
        let (target, is_one_of_many) = (&block.diff.target, report.blocks.len() > 1);
        let heading = match &report.view.heading {
            _ if block.file.is_some() => Some(block.title() + ":"),
            Some(heading) => Some(printable(heading).replace("{target}", target)),
            // `No changes` does not name its target.
            None => (is_one_of_many && block.diff.affected.is_empty()).then(|| block.title() + ":"),
        };
        let counts = |groups: Vec<Group>| -> String {
            groups
                .iter()
                .map(|group| format!("{}: {}\n", group.title, group.events.len()))
                .collect()
        };
        let filters = &block.diff.filters;
        let filtered =
            (!filters.is_empty()).then(|| format!("Filtered by {}\n", filters.join(", ")));
        let failures = summary::failures(block).into_iter().map(|(title, _)| title + ".\n");
        (heading.map(|heading| heading + "\n").into_iter())
            .chain([counts(summary::wrong(block)), summary::affected(block, &summary::plain)])
            .chain([counts(summary::unmatched(block))])
            .chain(failures)
            .chain(filtered)
            .collect()
    }))
}

/// How many shaders of one run compiled, and why the others did not.
pub fn write_run_summary(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    fn shader(row: Row) -> Shader {
        Shader { application: row.database, row }
    }
    let wrong: Vec<Row> = results.rows().filter(|row| row.status == Status::Wrong).collect();
    if !wrong.is_empty() {
        let lines = wrong.iter().map(|&row| format!("{} ({})", shader(row), row.error));
        write!(out, "{}", indented(&format!("WRONG: {}", wrong.len()), lines, LISTED))?;
    }
    let mut failed: Vec<Row> = results.rows().filter(|row| !row.status.has_code()).collect();
    failed.sort_by_key(|row| (row.database, row.pipeline_hash));
    let (shaders, reasons) =
        summary::reasons(&Failure::group(failed.into_iter().map(|row| (row, shader(row)))));
    writeln!(out, "Compiled {} of {}.", results.len() - shaders, count(results.len(), "shader"))?;
    if shaders > 0 {
        let title = format!("{} did not compile:", count(shaders, "shader"));
        write!(out, "{}", indented(&title, reasons.into_iter(), 2 * LISTED))?;
    }
    Ok(())
}
