//! Bits that may have no value, and memory made of them.

use crate::verify::launch::Output;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub bits: u32,
    /// Which of the bits have no value.
    pub garbage: u32,
}

impl Word {
    pub const GARBAGE: Word = Word { bits: 0xdead_beef, garbage: u32::MAX };

    #[inline]
    pub const fn new(bits: u32) -> Word {
        Word { bits, garbage: 0 }
    }

    /// `bits` where `mask` is set, and garbage elsewhere.
    pub const fn partial(bits: u32, mask: u32) -> Word {
        Word::GARBAGE.merge(Word::new(bits), mask)
    }

    #[inline]
    pub fn value(self) -> Option<u32> {
        (self.garbage == 0).then_some(self.bits)
    }

    /// `other` where `mask` is set.
    #[inline]
    pub const fn merge(self, other: Word, mask: u32) -> Word {
        Word {
            bits: self.bits & !mask | other.bits & mask,
            garbage: self.garbage & !mask | other.garbage & mask,
        }
    }

    /// Moves or copies bits, and their garbage with them.
    pub fn rearrange(self, how: impl Fn(u32) -> u32) -> Word {
        Word { bits: how(self.bits), garbage: how(self.garbage) }
    }

    /// Byte `index`, as the low byte.
    pub fn byte(self, index: u32) -> Word {
        self.rearrange(|bits| bits >> (8 * index) & 0xff)
    }

    /// The low `count` bytes, each from `byte`.
    pub fn from_bytes(count: u32, byte: impl Fn(u32) -> Word) -> Word {
        (0..count).fold(Word::new(0), |word, index| {
            word.merge(byte(index).rearrange(|bits| bits << (8 * index)), 0xff << (8 * index))
        })
    }
}

impl From<Option<u32>> for Word {
    fn from(value: Option<u32>) -> Word {
        value.map_or(Word::GARBAGE, Word::new)
    }
}

impl From<Output> for Word {
    fn from(output: Output) -> Word {
        if let Output::Value(bits) = output { Word::new(bits) } else { Word::GARBAGE }
    }
}

impl From<Word> for Output {
    fn from(word: Word) -> Output {
        word.value().map_or(Output::Garbage, Output::Value)
    }
}

/// One or two words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wide {
    pub bits: u64,
    pub garbage: u64,
}

impl Wide {
    pub const GARBAGE: Wide = Wide::join(Word::GARBAGE, Word::GARBAGE);

    #[inline]
    pub const fn new(bits: u64) -> Wide {
        Wide { bits, garbage: 0 }
    }

    #[inline]
    pub const fn join(low: Word, high: Word) -> Wide {
        Wide {
            bits: low.bits as u64 | (high.bits as u64) << 32,
            garbage: low.garbage as u64 | (high.garbage as u64) << 32,
        }
    }

    #[inline]
    pub fn value(self) -> Option<u64> {
        (self.garbage == 0).then_some(self.bits)
    }

    #[inline]
    pub fn word(self, index: usize) -> Word {
        Word {
            bits: (self.bits >> (32 * index)) as u32,
            garbage: (self.garbage >> (32 * index)) as u32,
        }
    }

    /// The bits, with all garbage set or all of it clear.
    pub fn filled(self, set: bool) -> u64 {
        if set { self.bits | self.garbage } else { self.bits & !self.garbage }
    }
}

impl From<Word> for Wide {
    fn from(word: Word) -> Wide {
        Wide::join(word, Word::new(0))
    }
}

/// The numbers of the set bits, in ascending order.
#[inline]
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A mask of the `count` lowest bits, of all 64 for more.
#[inline]
pub fn low_bits(count: u32) -> u64 {
    u64::MAX.checked_shr(64u32.saturating_sub(count)).unwrap_or(0)
}

/// Every quad that has one of these lanes.
pub fn whole_quads(mask: u64) -> u64 {
    ((mask | mask >> 1 | mask >> 2 | mask >> 3) & 0x1111_1111_1111_1111) * 15
}

/// Memory that is garbage until it is written, and grows when it is.
#[derive(Clone, Debug, Default)]
pub struct Words(pub Vec<Word>);

impl Words {
    /// Reads up to 4 bytes, at any alignment.
    pub fn load(&self, address: u32, bytes: u32) -> Word {
        let word =
            |address: u32| self.0.get(address as usize / 4).copied().unwrap_or(Word::GARBAGE);
        if bytes == 4 && address.is_multiple_of(4) {
            return word(address);
        }
        Word::from_bytes(bytes, |index| {
            let address = address.saturating_add(index);
            word(address).byte(address % 4)
        })
    }

    /// The caller has checked the address against the memory's size.
    pub fn store(&mut self, address: u32, bytes: u32, word: Word) {
        let end = (address + bytes).div_ceil(4) as usize;
        if self.0.len() < end {
            self.0.resize(end, Word::GARBAGE);
        }
        if bytes == 4 && address.is_multiple_of(4) {
            self.0[end - 1] = word;
            return;
        }
        for index in 0..bytes {
            let (old, shift) =
                (&mut self.0[(address + index) as usize / 4], (address + index) % 4 * 8);
            *old = old.merge(word.byte(index).rearrange(|bits| bits << shift), 0xff << shift);
        }
    }
}
