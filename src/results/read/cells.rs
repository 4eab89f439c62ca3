//! The cells of one record. Lines without a quote, which are all that Fossilize writes, are split
//! in place; the others go through the CSV state machine.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

pub struct Cells {
    pub delimiter: u8,
    parser: Reader,
    bytes: Vec<u8>,
    written: usize,
    ends: Vec<usize>,
    count: usize,
    /// 1 if the delimiters are still in `bytes`.
    gap: usize,
}

impl Cells {
    pub fn new(delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        Self {
            delimiter,
            parser,
            bytes: Vec::new(),
            written: 0,
            ends: Vec::new(),
            count: 0,
            gap: 0,
        }
    }

    /// Starts a record. False if the line ends inside quotes, and [`Self::extend`] has to follow.
    pub fn split(&mut self, line: &[u8]) -> bool {
        if memchr::memchr(b'"', line).is_some() {
            (self.written, self.count, self.gap) = (0, 0, 0);
            self.parser.reset();
            return self.extend(line);
        }
        self.bytes.clear();
        self.bytes.extend_from_slice(line);
        if self.ends.len() <= line.len() {
            self.ends.resize(line.len() + 1, 0);
        }
        // Cells are a few bytes long, so a search for each delimiter would be mispredicted.
        self.bytes.resize(line.len().next_multiple_of(8), 0);
        let (ends, mut count) = (&mut self.ends[..], 0);
        for (block, words) in self.bytes.as_chunks().0.chunks(8).enumerate() {
            let mut found =
                words.iter().rfold(0, |later, &word| later << 8 | matches(word, self.delimiter));
            while found != 0 {
                ends[count] = 64 * block + found.trailing_zeros() as usize;
                count += 1;
                found &= found - 1;
            }
        }
        ends[count] = line.len();
        (self.count, self.gap) = (count + 1, 1);
        true
    }

    pub fn extend(&mut self, line: &[u8]) -> bool {
        self.bytes.resize(self.written + line.len() + 2, 0);
        self.ends.resize(self.ends.len().max(self.count + line.len() + 2), 0);
        [line, b"\n"].into_iter().filter(|input| !input.is_empty()).any(|input| {
            let (bytes, ends) = (&mut self.bytes[self.written..], &mut self.ends[self.count..]);
            let (result, _, written, ended) = self.parser.read_record(input, bytes, ends);
            self.written += written;
            self.count += ended;
            result == ReadRecordResult::Record
        })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous] + self.gap);
        &self.bytes[start..self.ends[index]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count).map(|index| self.get(index).trim_ascii())
    }

    /// Takes the first `extra` delimiters as part of the first cell. False if quotes were in use.
    pub fn widen_first(&mut self, extra: usize) -> bool {
        if self.gap == 1 {
            self.ends.drain(..extra);
            self.count -= extra;
        }
        self.gap == 1
    }
}

/// A bit for each of the bytes that is `wanted`.
#[inline]
fn matches(bytes: [u8; 8], wanted: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    /// Moves the lowest bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let difference = u64::from_le_bytes(bytes) ^ u64::from_ne_bytes([wanted; 8]);
    let top_bit_of_zeros = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
    (top_bit_of_zeros >> 7).wrapping_mul(GATHER) >> 56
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
