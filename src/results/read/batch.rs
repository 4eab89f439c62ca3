//! The statistics of a table's latest rows. A file has them row by row and [`Results`] column by
//! column, and turning many rows at once costs a fraction of doing so for each.

use super::header::Header;
use crate::results::Results;

/// Few enough to stay in the fastest cache.
const CELLS: usize = 4096;

pub struct Batch {
    /// A row here reaches from the header's first statistic to its last.
    pub first_position: usize,
    width: usize,
    first_row: usize,
    rows: usize,
    /// As columns store them.
    cells: Vec<u32>,
}

impl Batch {
    pub fn new(header: &Header, first_row: usize) -> Self {
        let positions = || header.statistics.iter().map(|&(position, _)| position);
        let first_position = positions().next().unwrap_or(0);
        let width = positions().next_back().map_or(0, |last| last + 1 - first_position);
        Self { first_position, width, first_row, rows: 0, cells: Vec::new() }
    }

    /// Room for one more row.
    #[inline]
    pub fn next_row(&mut self, header: &Header, results: &mut Results) -> &mut [u32] {
        if self.rows * self.width >= CELLS {
            self.store(header, results);
        }
        self.rows += 1;
        let end = self.rows * self.width;
        if self.cells.len() < end {
            self.cells.resize(end, 0);
        }
        &mut self.cells[end - self.width..end]
    }

    pub fn store(&mut self, header: &Header, results: &mut Results) {
        for &(position, column) in &header.statistics {
            let rows = self.cells[..self.rows * self.width].chunks_exact(self.width);
            let place = position - self.first_position;
            results.columns[column].extend(self.first_row, rows.map(|row| row[place]));
        }
        self.first_row += std::mem::take(&mut self.rows);
    }
}
