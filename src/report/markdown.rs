//! The report for a comment or a step summary. It always fits, and says what it cut.

use super::summary::{self, Group, shortened};
use super::tables::{self, Cell, Grid};
use super::{Block, Outcome, Report, Series};

/// GitHub takes 65,536 characters in a comment, the least of any place that this goes to.
const BUDGET: usize = 65_000;
/// The lengths of lists to try, until the whole fits.
const ROWS: [usize; 5] = [100, 30, 10, 3, 0];
const LONGEST_TEXT: usize = 1000;

pub fn render(report: &Report, series: Option<&Series>) -> String {
    let mut text = String::new();
    for rows in ROWS {
        text = Page { report, rows }.render(series);
        if text.len() <= BUDGET {
            return text;
        }
    }
    // Only hundreds of statistics or targets get here. A blank line is never inside a fence.
    let room = String::from_utf8_lossy(&text.as_bytes()[..BUDGET - 100]);
    let mut kept = &room[..room.rfind("\n\n").unwrap_or(0)];
    if kept.rfind("<details>") > kept.rfind("</details>") {
        kept = kept.rsplit_once("<details>").map_or(kept, |(closed, _)| closed);
    }
    format!("{kept}\n\n**Cut here to fit.** The other formats hold the rest.\n")
}

/// Text that no renderer takes as markup, a link or a mention.
fn escaped(text: &str, in_code: bool) -> String {
    let characters: Vec<char> = shortened(text, LONGEST_TEXT).chars().collect();
    let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
    let mut out = String::new();
    for (index, &c) in characters.iter().enumerate() {
        let is_special = match c {
            '_' => !(is_word(index.wrapping_sub(1)) && is_word(index + 1)),
            ':' => characters.get(index + 1) == Some(&'/'),
            _ => "&<|`*[]\\~$@#!".contains(c),
        };
        if is_special {
            out += &format!("&#{};", u32::from(c))
        } else {
            out.push(c)
        }
        // Mentions and references are found after entities are decoded, though not in code.
        if !in_code && "@#!".contains(c) {
            out += "&#8203;";
        }
    }
    out
}

fn prose(text: &str) -> String {
    escaped(text, false)
}

fn code(text: &str) -> String {
    format!("<code>{}</code>", escaped(text, true))
}

fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{text}{fence}\n")
}

struct Page<'a> {
    report: &'a Report<'a>,
    rows: usize,
}

impl Page<'_> {
    fn render(&self, series: Option<&Series>) -> String {
        let [before, after] = self.report.labels().map(|label| code(&label));
        let outcome = series.map_or_else(|| self.report.outcome(), |it| it.outcome(self.report));
        let title = match outcome {
            Outcome::Pass if self.report.blocks[0].verdict.is_none() => "shaderdiff",
            Outcome::Pass => "✅ shaderdiff: passed",
            Outcome::Fail => "❌ shaderdiff: failed",
            Outcome::NoAnswer(_) => "⚠️ shaderdiff: no answer",
        };
        let mut parts = vec![format!("## {title}\n"), format!("{before} → {after}\n")];
        if let Some(series) = series {
            parts.push(self.table(&series.table()));
            let failing = series.commits.iter().filter(|commit| commit.outcome == "fails");
            let verdicts = failing.map(|it| fenced(&format!("{}: {}", it.label, it.verdict)));
            parts.extend(verdicts.take(self.rows));
            parts.push("### The whole range\n".into());
        }
        parts.extend(self.report.blocks.iter().flat_map(|block| self.block(block)));
        super::text::paragraphs(parts)
    }

    fn block(&self, block: &Block) -> Vec<String> {
        let diff = &block.diff;
        let group = |group: &Group| {
            let items = group.events.iter().map(|event| {
                format!(
                    "{}: {}",
                    code(&diff.shader_of(event).to_string()),
                    prose(&diff.reason(event))
                )
            });
            format!(
                "**{}: {}**\n\n{}",
                group.title,
                group.events.len(),
                self.list(items, self.rows.min(20))
            )
        };
        let mut parts = Vec::new();
        if self.report.blocks.len() > 1 {
            parts.push(format!("### {}\n", prose(&block.title())));
        }
        parts.extend(summary::wrong(block).iter().map(group));
        parts.extend(self.verdict(block));
        parts.push(fenced(&summary::affected(block, &summary::plain)));
        parts.extend(summary::unmatched(block).iter().map(group));
        for (title, reasons) in summary::failures(block) {
            parts.push(format!(
                "**{title}**\n\n{}",
                self.list(reasons.iter().map(|reason| prose(reason)), self.rows.min(10))
            ));
        }
        parts.extend(
            self.report.notes_on(block).iter().map(|note| format!("> ℹ️ {}\n", prose(note))),
        );
        let details = |title: &str, body: String| {
            if body.is_empty() {
                body
            } else {
                format!("<details><summary>{title}</summary>\n\n{body}\n</details>\n")
            }
        };
        let totals = summary::totals(block, &summary::plain);
        if !totals.is_empty() {
            parts.push(details(
                "All shaders",
                fenced(&totals) + "\n" + &self.table(&tables::statistics(block)),
            ));
        }
        parts.push(details("By application", self.table(&tables::applications(block))));
        let highlights = tables::highlights(block);
        parts.push(details(
            "Shaders that changed most",
            super::text::paragraphs(highlights.iter().map(|grid| self.table(grid))),
        ));
        parts
    }

    fn verdict(&self, block: &Block) -> Vec<String> {
        let Some((verdict, line)) = block.verdict.as_ref().zip(summary::verdict(block)) else {
            return Vec::new();
        };
        let findings = verdict.findings.iter().map(|finding| {
            let named = finding.shaders.iter().take(self.rows);
            let more = finding.more_shaders + finding.shaders.len() - named.len();
            let shaders = named.map(|culprit| {
                format!("\n  - {}: {}", code(&culprit.shader), prose(&culprit.detail))
            });
            let more = (more > 0).then(|| format!("\n  - and {more} more"));
            let level = summary::level_name(finding.level);
            format!(
                "**{level} {}**: {}{}",
                prose(&finding.rule),
                prose(&finding.message),
                shaders.chain(more).collect::<String>()
            )
        });
        let command =
            self.report.command_for(verdict).filter(|command| command.len() <= LONGEST_TEXT);
        let command =
            command.map(|command| format!("To see the first of these: {}\n", code(&command)));
        vec![
            format!("**{}**\n", prose(&line)),
            self.list(findings, self.rows.max(10)),
            command.unwrap_or_default(),
            verdict.remedy.iter().map(|remedy| prose(remedy) + "\n").collect(),
        ]
    }

    fn list(&self, items: impl ExactSizeIterator<Item = String>, length: usize) -> String {
        let cut = Some(items.len().saturating_sub(length)).filter(|&cut| cut > 0);
        let items = items.take(length).chain(cut.map(|cut| format!("{cut} more cut to fit")));
        items.map(|item| format!("- {item}\n")).collect()
    }

    fn table(&self, grid: &Grid) -> String {
        if grid.rows.is_empty() {
            return String::new();
        }
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let row = |row: &[Cell], name: &dyn Fn(&str) -> String| {
            line(
                [name(&row[0].text)]
                    .into_iter()
                    .chain(row[1..].iter().map(|cell| prose(&cell.text)))
                    .collect(),
            )
        };
        let mut text = line(grid.headings.iter().map(|heading| prose(heading)).collect());
        text += &format!("|:--|{}\n", "--:|".repeat(grid.headings.len() - 1));
        text.extend(grid.rows.iter().take(self.rows).map(|cells| row(cells, &code)));
        text.extend(
            grid.footer.iter().map(|cells| row(cells, &|name| format!("**{}**", prose(name)))),
        );
        if grid.rows.len() > self.rows {
            text += &format!(
                "\n{} of {} rows were cut to fit.\n",
                grid.rows.len() - self.rows,
                grid.rows.len()
            );
        }
        text
    }
}
