//! Seeded randomness that is the same on every machine.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// A well-spread function of both arguments.
#[inline]
pub fn mix(seed: u64, value: u64) -> u64 {
    let fold = |x: u64| {
        let product = u128::from(x) * u128::from(GOLDEN_RATIO);
        (product >> 64) as u64 ^ product as u64
    };
    fold(fold(seed ^ GOLDEN_RATIO.rotate_left(23)) ^ value.wrapping_add(GOLDEN_RATIO))
}

#[derive(Clone, Debug)]
pub struct Random {
    seed: u64,
    drawn: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { seed, drawn: 0 }
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.drawn += 1;
        mix(self.seed, self.drawn)
    }

    /// In `0..limit`, or 0 if that is empty.
    #[inline]
    pub fn below(&mut self, limit: u32) -> u32 {
        (((self.bits() >> 32) * u64::from(limit)) >> 32) as u32
    }

    #[inline]
    pub fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}

pub type QuickMap<K, T> = HashMap<K, T, BuildHasherDefault<AddressHasher>>;
pub type AddressMap<T> = QuickMap<u64, T>;
pub type AddressSet = HashSet<u64, BuildHasherDefault<AddressHasher>>;

/// Quick, and without a key of its own, so that a map's order is the same in every run.
#[derive(Default)]
pub struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline]
    fn write_usize(&mut self, value: usize) {
        self.write_u64(value as u64);
    }

    #[inline]
    fn write_u64(&mut self, value: u64) {
        let product = u128::from(self.0 ^ value) * u128::from(GOLDEN_RATIO);
        self.0 = (product >> 64) as u64 ^ product as u64;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
