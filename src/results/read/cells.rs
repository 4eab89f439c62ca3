//! The cells of one record. Lines without a quote, which are all that Fossilize writes, are split
//! in place; the others go through the CSV state machine.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::number;
use crate::results::printable;

/// How many bytes are searched for delimiters at once.
const BLOCK: usize = 64;
pub const NOT_SHORT: u32 = u32::MAX;

pub struct Cells {
    pub delimiter: u8,
    parser: Reader,
    /// With room after the last cell, so that any can be read as a whole word.
    bytes: Vec<u8>,
    written: usize,
    /// Each cell lies between two of these, after a `gap`.
    bounds: Vec<usize>,
    count: usize,
    /// 1 if the delimiters are still in `bytes`.
    gap: usize,
}

impl Cells {
    pub fn new(delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        let (bytes, bounds) = (Vec::new(), vec![0]);
        Self { delimiter, parser, bytes, written: 0, bounds, count: 0, gap: 0 }
    }

    /// Starts a record. False if the line ends inside quotes, and [`Self::extend`] has to follow.
    pub fn split(&mut self, line: &[u8]) -> bool {
        // The first cell gets a delimiter before it too.
        self.bytes.clear();
        self.bytes.push(self.delimiter);
        self.bytes.extend_from_slice(line);
        self.bytes.extend_from_slice(&[0; BLOCK]);
        if self.bounds.len() < line.len() + 2 {
            self.bounds.resize(line.len() + 2, 0);
        }
        // Cells are a few bytes long, so a search for each delimiter would be mispredicted.
        let (bounds, mut count, mut quotes) = (&mut self.bounds[..], 0, 0);
        for (index, block) in self.bytes.as_chunks().0.iter().enumerate() {
            quotes |= matches(block, b'"');
            let mut found = matches(block, self.delimiter);
            while found != 0 {
                bounds[count] = BLOCK * index + found.trailing_zeros() as usize;
                count += 1;
                found &= found - 1;
            }
        }
        if quotes != 0 {
            (self.written, self.count, self.gap) = (0, 0, 0);
            self.parser.reset();
            return self.extend(line);
        }
        bounds[count] = line.len() + 1;
        (self.count, self.gap) = (count, 1);
        true
    }

    pub fn extend(&mut self, line: &[u8]) -> bool {
        self.bytes.resize(self.written + line.len() + BLOCK, 0);
        self.bounds.resize(self.bounds.len().max(self.count + line.len() + 3), 0);
        [line, b"\n"].into_iter().filter(|input| !input.is_empty()).any(|input| {
            let (bytes, ends) =
                (&mut self.bytes[self.written..], &mut self.bounds[1 + self.count..]);
            let (result, _, written, ended) = self.parser.read_record(input, bytes, ends);
            self.written += written;
            self.count += ended;
            result == ReadRecordResult::Record
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.bounds[index] + self.gap..self.bounds[index + 1]]
    }

    /// From the cell `first` on, the number of each that is a few digits, and else [`NOT_SHORT`].
    /// Returns whether all are.
    #[inline(never)]
    pub fn short_integers(&self, first: usize, integers: &mut [u32]) -> bool {
        let (bytes, mut all_bits) = (&self.bytes[self.gap..], 0);
        let mut start = self.bounds[first];
        for (integer, &bound) in integers.iter_mut().zip(&self.bounds[first + 1..]) {
            let word = bytes[start..start + 8].try_into().expect("eight bytes");
            *integer = number::short_integer(word, bound - self.gap - start).unwrap_or(NOT_SHORT);
            all_bits |= *integer;
            start = bound;
        }
        all_bits != NOT_SHORT
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count).map(|index| self.get(index).trim_ascii())
    }

    /// Takes the first `extra` delimiters as part of the first cell. False if quotes were in use.
    pub fn widen_first(&mut self, extra: usize) -> bool {
        if self.gap == 1 {
            self.bounds.drain(1..=extra);
            self.count -= extra;
        }
        self.gap == 1
    }
}

/// A cell for a message.
pub fn shown(cell: &[u8]) -> String {
    printable(&String::from_utf8_lossy(&cell[..cell.len().min(200)])).into_owned()
}

/// A bit for each of the bytes that is `wanted`.
#[inline]
fn matches(block: &[u8; BLOCK], wanted: u8) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and the load is of the 16 bytes.
    let of_part = |part: &[u8; 16]| unsafe {
        use std::arch::x86_64::*;
        let bytes = _mm_loadu_si128(part.as_ptr().cast());
        _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted as i8))) as u16
    };
    #[cfg(not(target_arch = "x86_64"))]
    let of_part = |part: &[u8; 16]| {
        part.iter().rfold(0, |later, &byte| later << 1 | u16::from(byte == wanted))
    };
    block.as_chunks().0.iter().rfold(0, |later, part| later << 16 | u64::from(of_part(part)))
}

#[test]
fn every_delimiter_is_found_and_nothing_else() {
    let mut cells = Cells::new(b',');
    for other in (0..=u8::MAX).filter(|&byte| byte != b'"') {
        let period = usize::from(other) % 9 + 1;
        let line = Vec::from_iter(
            (0..usize::from(other)).map(|at| if at % period == 0 { b',' } else { other }),
        );
        assert!(cells.split(&line));
        let found = (0..cells.len()).map(|index| cells.get(index));
        assert!(found.eq(line.split(|&byte| byte == b',')), "{}", line.escape_ascii());
    }
}
