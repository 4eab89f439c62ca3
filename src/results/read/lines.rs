//! A file's lines, numbered and bounded, whichever system ended them.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub struct Lines<'a> {
    input: BufReader<Box<dyn Read + 'a>>,
    pub file: &'a str,
    limit_mib: u64,
    line: Vec<u8>,
    number: usize,
    ending: Option<u8>,
}

impl<'a> Lines<'a> {
    pub fn new(input: impl Read + 'a, file: &'a str, limit_mib: u64) -> Self {
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let input = BufReader::with_capacity(1 << 16, Box::new(decoded) as Box<dyn Read>);
        Self { input, file, limit_mib, line: Vec::new(), number: 0, ending: None }
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        self.line.clear();
        let mut after_return = self.ending.take() == Some(b'\r');
        self.number += 1;
        while self.ending.is_none() {
            let buffer =
                self.input.fill_buf().with_context(|| format!("cannot read {}", self.file))?;
            if buffer.is_empty() {
                return Ok(!self.line.is_empty());
            }
            if std::mem::take(&mut after_return) && buffer[0] == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer).unwrap_or(buffer.len());
            self.line.extend_from_slice(&buffer[..end]);
            self.ending = buffer.get(end).copied();
            self.input.consume(end + usize::from(self.ending.is_some()));
            self.check_length(self.line.len())
                .with_context(|| format!("{}: the line is too long", self.place()))?;
        }
        Ok(true)
    }

    #[inline]
    pub fn check_length(&self, bytes: usize) -> Result<()> {
        let limit = self.limit_mib;
        ensure!(
            bytes as u64 <= limit.saturating_mul(1 << 20),
            "the limit is {limit} MiB (`line-mib` under [limits])"
        );
        Ok(())
    }

    #[inline]
    pub fn current(&self) -> &[u8] {
        &self.line
    }

    /// The file ends in the middle of the current line.
    #[inline]
    pub fn is_unended(&self) -> bool {
        self.ending.is_none()
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.number)
    }
}
