//! Users' text: stored once, and harmless in a terminal and a spreadsheet.

use std::borrow::{Borrow, Cow};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;

/// A string of one [`Results`](super::Results). The default is the empty string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(u32);

impl Text {
    /// Dense and small, for tables that are indexed by text.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A string that can be looked up by bytes, which then need not be checked to be UTF-8.
#[derive(Clone, PartialEq, Eq)]
struct Spelling(Arc<str>);

impl Borrow<[u8]> for Spelling {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Hash for Spelling {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_bytes().hash(state);
    }
}

#[derive(Clone, Default)]
pub(super) struct Texts {
    ids: HashMap<Spelling, Text>,
    strings: Vec<Arc<str>>,
}

impl Texts {
    pub fn intern(&mut self, text: &str) -> Text {
        let text = text.trim();
        if text.is_empty() {
            return Text::default();
        }
        if let Some(id) = self.find(text.as_bytes()) {
            return id;
        }
        if let Cow::Owned(escaped) = printable(text) {
            return self.intern(&escaped);
        }
        let shared: Arc<str> = text.into();
        self.strings.push(shared.clone());
        let id = Text(self.strings.len() as u32);
        self.ids.insert(Spelling(shared), id);
        id
    }

    #[inline]
    pub fn find(&self, bytes: &[u8]) -> Option<Text> {
        self.ids.get(bytes).copied()
    }

    #[inline]
    pub fn get(&self, text: Text) -> &str {
        text.index().checked_sub(1).map_or("", |index| &self.strings[index])
    }
}

/// Spells out the characters that would steer a terminal, break a line or reorder text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(steers) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if steers(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// A message of several lines as one, so that a row stays a line.
pub fn one_line(message: &str) -> Cow<'_, str> {
    if !message.contains('\n') {
        return message.into();
    }
    let lines = message.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" | ").into()
}

fn starts_a_formula(text: &str) -> bool {
    text.trim_start_matches(['\'', ' ']).starts_with(['=', '+', '-', '@'])
}

/// Puts an apostrophe before a cell that a spreadsheet would run.
pub fn spreadsheet_safe(text: &str) -> Cow<'_, str> {
    if starts_a_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`spreadsheet_safe`].
pub(super) fn without_guard(cell: &str) -> &str {
    cell.trim_start().strip_prefix('\'').filter(|text| starts_a_formula(text)).unwrap_or(cell)
}

/// ` (did you mean `x`?)`, or nothing if no candidate is close.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    let scored = candidates
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&word, &name.to_lowercase()), name));
    match scored.reduce(|best, next| if next.0 > best.0 { next } else { best }) {
        Some((score, name)) if score > 0.75 => format!(" (did you mean `{name}`?)"),
        _ => String::new(),
    }
}

/// `1 shader`, `2 shaders`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
