//! The formats of typed buffer accesses.

use super::float::from_half;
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

    /// How many channels there are, if they are whole dwords, which are stored unconverted.
    pub fn dwords(self) -> Option<usize> {
        (self.channels[0] == 32).then_some(self.channels.len())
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
