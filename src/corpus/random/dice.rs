//! The choices that a seed stands for. They are the same on every machine.

use std::io::{BufReader, Read};
use std::ops::RangeInclusive;

pub struct Dice(BufReader<blake3::OutputReader>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(BufReader::new(blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof()))
    }

    pub fn word(&mut self) -> u32 {
        let mut bytes = [0; 4];
        self.0.read_exact(&mut bytes).expect("the stream has no end");
        u32::from_le_bytes(bytes)
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        ((u64::from(self.word()) * u64::from(limit)) >> 32) as u32
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    pub fn pick_any<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| self.pick(choices))
    }
}
