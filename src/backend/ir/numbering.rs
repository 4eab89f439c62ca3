//! The hash table that finds an earlier instruction with the same operation and arguments.

use std::hash::{Hash, Hasher};

use super::{Alu, Op, Value};

pub struct Numbering {
    /// Open addressing. Each entry is a hash and a value, or `EMPTY`.
    slots: Vec<(u32, Value)>,
    free: usize,
}

const EMPTY: Value = Value(u32::MAX);

impl Numbering {
    pub fn new(expected_values: usize) -> Self {
        let size = (expected_values + expected_values / 2).max(64).next_power_of_two();
        Self { slots: vec![(0, EMPTY); size], free: size / 4 * 3 }
    }

    /// The value that is the same as `new`, which the caller may replace. Else, `new` is entered.
    #[inline(always)]
    pub fn find_or_enter(
        &mut self,
        hash: u32,
        new: Value,
        is_same: impl Fn(Value) -> bool,
    ) -> Option<&mut Value> {
        if self.free == 0 {
            self.grow();
        }
        let mask = self.slots.len() - 1;
        let mut slot = hash as usize & mask;
        loop {
            let (its_hash, found) = self.slots[slot];
            if found == EMPTY {
                self.slots[slot] = (hash, new);
                self.free -= 1;
                return None;
            }
            if its_hash == hash && is_same(found) {
                return Some(&mut self.slots[slot].1);
            }
            slot = (slot + 1) & mask;
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = Self::new(2 * self.slots.len());
        for (hash, value) in std::mem::replace(self, larger).slots {
            if value != EMPTY {
                self.find_or_enter(hash, value, |_| false);
            }
        }
    }
}

#[inline(always)]
pub fn hash_arithmetic(alu: Alu, [x, y, z]: [Value; 3]) -> u32 {
    let mut hasher = MultiplyHasher(0);
    hasher.write_u64(
        u64::from(x.0) << 32 | u64::from(y.0 ^ z.0.rotate_left(16)) ^ (alu as u64) << 24,
    );
    hasher.finish() as u32
}

/// The common operations are hashed by the fields in which they usually differ.
#[inline(always)]
pub fn hash(op: Op, args: &[Value]) -> u32 {
    let mut hasher = MultiplyHasher(0);
    match op {
        Op::Const(bits) => hasher.write_u64(bits),
        Op::Extract(first) => hasher.0 = 0x100 + u64::from(first),
        Op::Load(access) => hasher.0 = 0x200 + u64::from(access.offset),
        Op::Undef => hasher.0 = 0xff,
        Op::Tuple => hasher.0 = 0xfe,
        _ => op.hash(&mut hasher),
    }
    let [x, y, z] = super::padded(args);
    hasher.write_u32(x.0);
    hasher.write_u64(u64::from(z.0) << 32 | u64::from(y.0));
    for arg in args.get(3..).unwrap_or(&[]) {
        hasher.write_u32(arg.0);
    }
    hasher.finish() as u32
}

/// Keys are a few small integers, for which one multiplication each is enough.
struct MultiplyHasher(u64);

impl Hasher for MultiplyHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u8(&mut self, value: u8) {
        self.write_u64(value.into());
    }

    #[inline]
    fn write_u32(&mut self, value: u32) {
        self.write_u64(value.into());
    }

    fn write_usize(&mut self, value: usize) {
        self.write_u64(value as u64);
    }

    #[inline]
    fn write_u64(&mut self, value: u64) {
        self.0 = (self.0.rotate_left(26) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0 >> 32
    }
}
