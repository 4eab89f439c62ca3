//! Lines up two listings of one shader, seeing through renumbered registers and labels.

use std::collections::HashSet;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, DiffTag};

use super::text::{BOLD, FAINT, GREEN, RED, styled};
use crate::compare::count;
use crate::results::printable;

/// After this, the alignment is still right, but may no longer be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);
const CONTEXT: usize = 3;

#[derive(Clone, Default)]
pub struct Listing {
    pub assembly: String,
    /// Live VGPRs at each instruction. Empty if the compiler does not say.
    pub pressure: Vec<u16>,
    /// Each pass's name, and the program after it or a digest of that.
    pub passes: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Line {
    pub text: String,
    pub pressure: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Same,
    /// Only the numbers of registers or labels differ.
    Renumbered,
    Changed,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub kind: Kind,
    pub before: Option<Line>,
    pub after: Option<Line>,
}

/// Instructions, labels and data, without comments, which is where RADV prints encodings.
fn lines(listing: &Listing) -> Vec<Line> {
    let mut pressure = listing.pressure.iter().copied();
    let code = listing.assembly.lines().filter_map(|line| {
        let words: Vec<&str> =
            line.split(';').next()?.split("//").next()?.split_whitespace().collect();
        let text = printable(&words.join(" ")).into_owned();
        let is_instruction =
            text.starts_with(|c: char| c.is_ascii_alphabetic()) && !text.ends_with(':');
        (!text.is_empty())
            .then(|| Line { pressure: is_instruction.then(|| pressure.next()).flatten(), text })
    });
    code.collect()
}

/// Each line with its registers reduced to their file and width, and its labels to one name.
fn shapes(lines: &[Line]) -> Vec<String> {
    let labels: HashSet<&str> =
        lines.iter().filter_map(|line| line.text.strip_suffix(':')).collect();
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
    let shape = |line: &Line| {
        let (mut shape, mut rest) = (String::new(), line.text.as_str());
        while let Some(start) = rest.find(is_in_word) {
            shape += &rest[..start];
            let length = rest[start..].find(|c| !is_in_word(c)).unwrap_or(rest.len() - start);
            let word;
            (word, rest) = rest[start..].split_at(length);
            let is_numbered = |prefix| {
                word.strip_prefix(prefix).is_some_and(|digits: &str| digits.parse::<u32>().is_ok())
            };
            if labels.contains(word) || is_numbered("BB") {
                shape += "label";
            } else if is_numbered("v") || is_numbered("s") {
                shape += &word[..1];
            } else if let ("v" | "s", Some((width, after))) = (word, register_range(rest)) {
                shape += &format!("{word}[{width}]");
                rest = after;
            } else {
                shape += word;
            }
        }
        shape + rest
    };
    lines.iter().map(shape).collect()
}

/// The width of a leading `[4:7]`, and what follows it.
fn register_range(text: &str) -> Option<(u32, &str)> {
    let (range, rest) = text.strip_prefix('[')?.split_once(']')?;
    let (first, last) = range.split_once(':')?;
    Some((u32::from(last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)?) + 1, rest))
}

pub fn align(before: &Listing, after: &Listing) -> Vec<Row> {
    let (old, new) = (lines(before), lines(after));
    let deadline = Some(Instant::now() + PATIENCE);
    let operations = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &shapes(&old),
        &shapes(&new),
        deadline,
    );
    let mut rows = Vec::new();
    for (tag, old_range, new_range) in operations.iter().map(|operation| operation.as_tag_tuple()) {
        let (old, new) = (&old[old_range], &new[new_range]);
        rows.extend((0..old.len().max(new.len())).map(|index| {
            let kind = match tag {
                DiffTag::Equal if old[index].text == new[index].text => Kind::Same,
                DiffTag::Equal => Kind::Renumbered,
                _ => Kind::Changed,
            };
            Row { kind, before: old.get(index).cloned(), after: new.get(index).cloned() }
        }));
    }
    rows
}

/// A pass that only one side runs counts if it changed the program.
pub fn first_differing_pass(before: &Listing, after: &Listing) -> Option<String> {
    // Compilers that share no pass have no first difference to speak of.
    before.passes.iter().find(|(name, _)| after.passes.iter().any(|(other, _)| name == other))?;
    let (mut old, mut new) = (before.passes.iter().peekable(), after.passes.iter().peekable());
    let mut agreed = None;
    loop {
        let (one, other) = (*old.peek()?, *new.peek()?);
        let (name, differs) = if one.0 == other.0 {
            agreed = old.next().and(new.next()).map(|(_, program)| program);
            (&one.0, one.1 != other.1)
        } else {
            let is_new = old.clone().all(|(name, _)| *name != other.0);
            let (name, program) = if is_new { new.next() } else { old.next() }?;
            (name, Some(program) != agreed)
        };
        if differs {
            return Some(printable(name).into_owned());
        }
    }
}

/// A unified diff with the pressure on each side in the margin.
pub fn write_assembly_diff(
    before: &Listing,
    after: &Listing,
    color: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let rows = align(before, after);
    let of_kind = |kind| rows.iter().filter(move |row| row.kind == kind);
    let removed = of_kind(Kind::Changed).filter(|row| row.before.is_some()).count();
    let added = of_kind(Kind::Changed).filter(|row| row.after.is_some()).count();
    let renumbered = of_kind(Kind::Renumbered).count();
    if let Some(pass) = first_differing_pass(before, after) {
        writeln!(out, "The sides first differ after the pass `{pass}`.")?;
    }
    // Renumbering is noise beside a real change, and the whole story without one.
    let shown = match (removed + added, renumbered) {
        (0, 0) => return writeln!(out, "The assembly is the same."),
        (0, _) => {
            writeln!(
                out,
                "Only the numbers of registers or labels differ, in {}.",
                count(renumbered, "line")
            )?;
            Kind::Renumbered
        }
        _ => {
            writeln!(
                out,
                "{} removed, {added} added, {renumbered} only renumbered (~).",
                count(removed, "line")
            )?;
            Kind::Changed
        }
    };
    let has_pressure = !(before.pressure.is_empty() && after.pressure.is_empty());
    if has_pressure {
        writeln!(out, "The margin has the live VGPRs, before and after.")?;
    }
    let mut print = |sign: char, old: Option<&Line>, new: Option<&Line>, heading: Option<usize>| {
        if let Some(row) = heading {
            writeln!(out, "{}", styled(&format!("@@ {row} @@"), BOLD, color))?;
        }
        let cell = |line: Option<&Line>| {
            line.and_then(|line| line.pressure).map_or(String::new(), |live| live.to_string())
        };
        let margin =
            if has_pressure { format!("{:>4}{:>4} ", cell(old), cell(new)) } else { String::new() };
        let text = new.or(old).map_or("", |line| &line.text);
        let text = format!("{sign}{margin}{}{text}", if text.ends_with(':') { " " } else { "   " });
        let style = match sign {
            '-' => RED,
            '+' => GREEN,
            _ => FAINT,
        };
        writeln!(out, "{}", styled(&text, style, color && sign != ' '))
    };
    let is_near = |index: usize| {
        rows[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)]
            .iter()
            .any(|row| row.kind == shown)
    };
    let (mut index, mut printed_to) = (0, None);
    for run in rows.chunk_by(|row, next| row.kind == shown && next.kind == shown) {
        if is_near(index) {
            let mut heading = (printed_to != Some(index)).then_some(index + 1);
            if run[0].kind == shown {
                for line in run.iter().filter_map(|row| row.before.as_ref()) {
                    print('-', Some(line), None, heading.take())?;
                }
                for line in run.iter().filter_map(|row| row.after.as_ref()) {
                    print('+', None, Some(line), heading.take())?;
                }
            } else {
                let sign = if run[0].kind == Kind::Renumbered { '~' } else { ' ' };
                print(sign, run[0].before.as_ref(), run[0].after.as_ref(), heading)?;
            }
            printed_to = Some(index + run.len());
        }
        index += run.len();
    }
    Ok(())
}
