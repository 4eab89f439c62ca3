//! One model of a run's results, whichever tool wrote them: a row per shader, a column per statistic.
//!
//! Text is interned and a cell takes four bytes, so a whole shader database fits in a few dozen
//! megabytes. Text is made [`printable`] on its way in, so no output can carry a control code.

mod column;
mod read;
mod row;
mod shard;
mod statistic;
mod text;
mod write;

pub use column::{Column, Value};
#[cfg(test)]
pub use read::parse;
pub use read::{Provenance, Side, read};
pub use row::{Row, Status, Verification};
pub use shard::Shard;
pub use statistic::{Better, Role, Statistic};
pub use text::{Text, count, one_line, printable, spreadsheet_safe, suggest};

use row::InputHash;
use text::Texts;

/// A [`Row`] as it is stored, without its input hash.
pub type StoredRow = row::Fields<Text, ()>;

#[derive(Clone, Default)]
pub struct Results {
    /// What produced the rows. Empty if the file does not say.
    pub compiler: String,
    /// Set when the rows are one shard of a run.
    pub shard: Option<Shard>,
    /// What narrowed the corpus, as the user typed it. Empty if nothing did.
    pub filter: String,
    pub provenance: Provenance,
    texts: Texts,
    rows: Vec<StoredRow>,
    /// By row. Other tools' files have none, and rows past the end take no room for one.
    input_hashes: Vec<InputHash>,
    columns: Vec<Column>,
    /// A compiler gives every shader's statistics in one order, so the search starts here.
    next_column: usize,
}

impl Results {
    pub fn new(compiler: &str) -> Self {
        Self { compiler: printable(compiler).into_owned(), ..Self::default() }
    }

    /// Adds a shader without statistics, and returns its index. Rows may come in any order.
    pub fn push(&mut self, row: &Row) -> usize {
        let error = text::one_line(row.error);
        let stored = Row { error: &error, ..*row }.map((), |text| self.texts.intern(text));
        self.set_next_input_hash(row.input_hash);
        self.rows.push(stored);
        self.rows.len() - 1
    }

    fn set_next_input_hash(&mut self, hash: InputHash) {
        self.input_hashes.resize(self.rows.len(), InputHash::default());
        self.input_hashes.push(hash);
    }

    /// Gives the newest row a statistic, under the name of its column in a results file.
    pub fn record(&mut self, heading: &str, value: Value, more_is_better: bool) {
        let mut indices = (self.next_column..self.columns.len()).chain(0..self.next_column);
        let index = indices.find(|&index| self.columns[index].heading == heading);
        let index = index.unwrap_or_else(|| self.column_for(heading));
        self.next_column = index + 1;
        let column = &mut self.columns[index];
        if more_is_better {
            column.statistic.better = Better::More;
        }
        column.set(self.rows.len() - 1, value);
    }

    /// Records what running a row's code showed. `Err` says why the code is wrong.
    pub fn set_verification(&mut self, index: usize, outcome: Result<Verification, &str>) {
        let row = &mut self.rows[index];
        match outcome {
            Ok(verification) => row.verification = verification,
            Err(message) => {
                row.status = Status::Wrong;
                row.error = self.texts.intern(&text::one_line(message));
            }
        }
    }

    /// Keeps the rows that `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&Row) -> bool) {
        let kept: Vec<usize> = (0..self.len()).filter(|&index| keep(&self.row(index))).collect();
        self.input_hashes =
            kept.iter().map_while(|&index| self.input_hashes.get(index).copied()).collect();
        self.rows = kept.iter().map(|&index| self.rows[index]).collect();
        self.columns.iter_mut().for_each(|column| column.select(&kept));
        self.provenance
            .unended
            .retain_mut(|cell| kept.binary_search(&cell.row).map(|index| cell.row = index).is_ok());
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn row(&self, index: usize) -> Row<'_> {
        let input_hash = self.input_hashes.get(index).copied().unwrap_or_default();
        self.rows[index].map(input_hash, |text| self.texts.get(text))
    }

    #[inline]
    pub fn known_input_hash(&self, index: usize) -> Option<u128> {
        Some(u128::from_be_bytes(*self.input_hashes.get(index)?)).filter(|&hash| hash != 0)
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    #[inline]
    pub fn stored_rows(&self) -> &[StoredRow] {
        &self.rows
    }

    #[inline]
    pub fn text(&self, text: Text) -> &str {
        self.texts.get(text)
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The index of the column that `heading` is a spelling of, which is added if it is new.
    fn column_for(&mut self, heading: &str) -> usize {
        let new = Column::new(heading);
        let known = self.columns.iter().position(|old| old.statistic.key == new.statistic.key);
        known.unwrap_or_else(|| {
            self.columns.push(new);
            self.columns.len() - 1
        })
    }
}
