//! The formats of typed buffer accesses.

use super::float::{from_half, from_single, to_half};
use super::scalar::signed_field;
use super::word::{Word, low_bits};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
}

use Kind::*;

const FIXED: &[Kind] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const ALL: &[Kind] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const WIDE: &[Kind] = &[Uint, Sint, Float];

/// In the order of their numbers, from 1: the bits of each channel, lowest first, and its kinds.
const LAYOUTS: [(&[u32], &[Kind]); 14] = [
    (&[8], FIXED),
    (&[16], ALL),
    (&[8, 8], FIXED),
    (&[32], WIDE),
    (&[16, 16], ALL),
    (&[11, 11, 10], ALL),
    (&[10, 11, 11], ALL),
    (&[2, 10, 10, 10], FIXED),
    (&[10, 10, 10, 2], FIXED),
    (&[8, 8, 8, 8], FIXED),
    (&[32, 32], WIDE),
    (&[16, 16, 16, 16], ALL),
    (&[32, 32, 32], WIDE),
    (&[32, 32, 32, 32], WIDE),
];

#[derive(Clone, Copy)]
pub struct BufferFormat {
    channels: &'static [u32],
    kind: Kind,
}

impl BufferFormat {
    pub fn from_number(number: u8) -> Option<BufferFormat> {
        let mut all = LAYOUTS.iter().flat_map(|&(channels, kinds)| {
            kinds.iter().map(move |&kind| BufferFormat { channels, kind })
        });
        all.nth(usize::from(number).checked_sub(1)?)
    }

    pub fn bytes(self) -> u32 {
        self.channels.iter().sum::<u32>() / 8
    }

    /// What an element's address must be a multiple of; otherwise the hardware may hang.
    pub fn alignment(self) -> u32 {
        if self.channels[0].is_multiple_of(8) { self.channels[0] / 8 } else { 4 }
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Uint | Sint)
    }

    /// One half of a register of 16-bit data, as a 32-bit float or integer.
    pub fn widen(self, register: Word, half: usize) -> Word {
        let bits = register.rearrange(|bits| bits >> (16 * half) & 0xffff).value();
        let widen = |bits: u32| match self.kind {
            Uint => bits,
            Sint => bits as i16 as u32,
            _ => (from_half(bits.into()) as f32).to_bits(),
        };
        bits.map(widen).into()
    }

    /// The words that hold these channels, each clamped to its range and rounded.
    pub fn element(self, channels: [Word; 4]) -> [Word; 4] {
        let (mut element, mut first) = ([Word::new(0); 4], 0);
        for (&bits, channel) in self.channels.iter().zip(channels) {
            let (top, signed_top) = (low_bits(bits) as f64, low_bits(bits - 1) as f64);
            let convert = |value: u32| {
                let real = from_single(value.into());
                let whole = match self.kind {
                    Float if bits == 32 => return value,
                    Float if bits == 16 => return to_half(real, false) as u32,
                    Float => return (to_half(real.max(0.0), true) as u32 & 0x7fff) >> (15 - bits),
                    Unorm => real.clamp(0.0, 1.0) * top,
                    Snorm => real.clamp(-1.0, 1.0) * signed_top,
                    Uscaled => real.clamp(0.0, top),
                    Sscaled => real.clamp(-signed_top - 1.0, signed_top),
                    Uint => f64::from(value).min(top),
                    Sint => f64::from(value as i32).clamp(-signed_top - 1.0, signed_top),
                };
                whole.round_ties_even() as i64 as u32
            };
            let (word, shift) = (&mut element[first as usize / 32], first % 32);
            let field = Word::from(channel.value().map(convert)).rearrange(|bits| bits << shift);
            *word = word.merge(field, (low_bits(bits) << shift) as u32);
            first += bits;
        }
        element
    }

    /// One channel of an element, as a 32-bit float or integer.
    pub fn channel(self, element: &[Word; 4], channel: usize) -> Word {
        let Some(&bits) = self.channels.get(channel) else {
            let one = if self.is_integer() { 1 } else { 1f32.to_bits() };
            return Word::new(if channel == 3 { one } else { 0 });
        };
        let first: u32 = self.channels[..channel].iter().sum();
        let field = element[first as usize / 32]
            .rearrange(|word| word >> (first % 32) & low_bits(bits) as u32);
        let convert = |field: u32| {
            let signed = signed_field(field.into(), bits) as i32;
            let float = match self.kind {
                Unorm => field as f32 / low_bits(bits) as f32,
                Snorm => (signed as f32 / low_bits(bits - 1) as f32).max(-1.0),
                Uscaled => field as f32,
                Sscaled => signed as f32,
                Sint => return signed as u32,
                // The 10- and 11-bit floats are halves without the sign and the last digits.
                Float if bits < 32 => {
                    from_half(u64::from(field) << 15u32.saturating_sub(bits)) as f32
                }
                Uint | Float => return field,
            };
            float.to_bits()
        };
        field.value().map(convert).into()
    }
}
