//! One statistic's value for every row.

use std::fmt;

use super::statistic::Statistic;
use super::text::{Text, Texts, printable};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Kept apart from floats, which would round a hash.
    Integer(u64),
    Float(f64),
    Text(&'a str),
}

impl Value<'_> {
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Float(float) => Some(float),
            Self::Text(_) => None,
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(out),
            Self::Float(float) => float.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

/// Cells below this are their own value. The others index [`Column::wide`], or are [`EMPTY`].
const FIRST_WIDE: u32 = 1 << 31;
const EMPTY: u32 = u32::MAX;

/// Up to here a float holds every integer.
const EXACT_FLOATS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Clone, Copy)]
enum Wide {
    Integer(u64),
    Float(f64),
    Text(Text),
}

#[derive(Clone)]
pub struct Column {
    /// As the file or the compiler spells it.
    pub heading: String,
    pub statistic: Statistic,
    /// Rows past the end are empty.
    cells: Vec<u32>,
    wide: Vec<Wide>,
    texts: Texts,
}

impl Column {
    pub(super) fn new(heading: &str) -> Self {
        let heading = printable(heading).into_owned();
        let statistic = Statistic::named(&heading);
        Self { heading, statistic, cells: Vec::new(), wide: Vec::new(), texts: Texts::default() }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<Value<'_>> {
        match *self.cells.get(row)? {
            small @ ..FIRST_WIDE => Some(Value::Integer(small.into())),
            EMPTY => None,
            cell => Some(match self.wide[(cell - FIRST_WIDE) as usize] {
                Wide::Integer(integer) => Value::Integer(integer),
                Wide::Float(float) => Value::Float(float),
                Wide::Text(text) => Value::Text(self.texts.get(text)),
            }),
        }
    }

    #[inline]
    pub fn number(&self, row: usize) -> Option<f64> {
        self.get(row)?.number()
    }

    /// What nearly every cell is, in a form that is quick to compare and to sum.
    #[inline]
    pub fn small_integer(&self, row: usize) -> Option<u32> {
        self.cells.get(row).copied().filter(|&cell| cell < FIRST_WIDE)
    }

    /// Rows are set in rising order.
    pub(super) fn set(&mut self, row: usize, value: Value) {
        let cell = self.encode(value);
        self.extend(row, [cell]);
    }

    /// Sets the rows from `first` on to what [`Self::encode`] gave.
    #[inline]
    pub(super) fn extend(&mut self, first: usize, cells: impl IntoIterator<Item = u32>) {
        self.cells.resize(first, EMPTY);
        self.cells.extend(cells);
    }

    /// An integer of up to nine digits is its own code. Equal numbers get equal [`Value`]s,
    /// however they were spelled.
    pub(super) fn encode(&mut self, value: Value) -> u32 {
        let wide = match value {
            Value::Integer(small) if small < FIRST_WIDE.into() => return small as u32,
            Value::Integer(integer) => Wide::Integer(integer),
            Value::Float(float) if !float.is_finite() => return EMPTY,
            Value::Float(whole) if whole.fract() == 0.0 && (0.0..EXACT_FLOATS).contains(&whole) => {
                return self.encode(Value::Integer(whole as u64));
            }
            Value::Float(float) => Wide::Float(float),
            Value::Text("") => return EMPTY,
            Value::Text(text) => Wide::Text(self.texts.intern(text)),
        };
        self.wide.push(wide);
        FIRST_WIDE + (self.wide.len() - 1) as u32
    }

    pub(super) fn select(&mut self, rows: &[usize]) {
        self.cells = rows.iter().map(|&row| *self.cells.get(row).unwrap_or(&EMPTY)).collect();
    }
}
