//! What fetching and exporting need to know of a `VkFormat`.

use crate::pipeline::Format;

/// In the order of Vulkan's formats, and of the hardware's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
    Srgb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Each channel has this many bytes.
    Bytes(u32),
    /// Four bytes that are aligned as a dword.
    Rgba8,
    Rgb10A2,
    Rg11B10,
    /// Only for attachments, and no more precise than a 16-bit float.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texel {
    pub packing: Packing,
    pub channels: u32,
    pub number: Number,
    /// Blue comes first in memory.
    pub swapped: bool,
}

impl Texel {
    pub fn of(Format(format): Format) -> Option<Self> {
        use {Number::*, Packing::*};
        const BYTE: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Srgb];
        const HALF: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
        const WIDE: &[Number] = &[Uint, Sint, Float];
        let one =
            |channels, packing, number| Some(Self { packing, channels, number, swapped: false });
        // Formats come in runs with the same channels, one for each kind of number.
        let (first, packing, numbers, runs): (_, _, _, &[(u32, bool)]) = match format {
            1 => return one(2, Other, Unorm),
            4 | 5 => return one(3, Other, Unorm),
            2 | 3 | 6..=8 | A4R4G4B4 | A4B4G4R4 | A1B5G5R5 | A8 => return one(4, Other, Unorm),
            9..=36 => (9, Bytes(1), BYTE, &[(1, false), (2, false), (3, false), (3, true)]),
            37..=50 => (37, Bytes(1), BYTE, &[(4, false), (4, true)]),
            51..=57 => (51, Rgba8, BYTE, &[(4, false)]),
            58..=69 => (58, Rgb10A2, &BYTE[..6], &[(4, true), (4, false)]),
            70..=97 => (70, Bytes(2), HALF, ONE_TO_FOUR),
            98..=109 => (98, Bytes(4), WIDE, ONE_TO_FOUR),
            110..=121 => (110, Bytes(8), WIDE, ONE_TO_FOUR),
            122 => return one(3, Rg11B10, Float),
            123 => return one(3, Other, Float),
            _ => return None,
        };
        let index = (format - first) as usize;
        let (channels, swapped) = runs[index / numbers.len()];
        Some(Self { packing, channels, number: numbers[index % numbers.len()], swapped })
    }

    pub fn is_integer(self) -> bool {
        matches!(self.number, Number::Uint | Number::Sint)
    }

    /// What Vulkan requires an attribute's address to be a multiple of.
    pub fn alignment(self) -> u32 {
        if let Packing::Bytes(bytes) = self.packing { bytes } else { 4 }
    }

    /// The hardware's format for a typed fetch of this many channels.
    pub fn buffer_format(self, channels: u32) -> Option<u8> {
        let unorm = match (self.packing, channels) {
            _ if self.number == Number::Srgb => return None,
            (Packing::Bytes(1), 1) => 1,
            (Packing::Bytes(2), 1) => 7,
            (Packing::Bytes(1), 2) => 14,
            (Packing::Bytes(2), 2) => 23,
            (Packing::Rg11B10, _) => 30,
            (Packing::Rgb10A2, _) => 50,
            (Packing::Bytes(1) | Packing::Rgba8, 4) => 56,
            (Packing::Bytes(2), 4) => 65,
            _ => return None,
        };
        Some(unorm + self.number as u8)
    }
}

const ONE_TO_FOUR: &[(u32, bool)] = &[(1, false), (2, false), (3, false), (4, false)];
const A4R4G4B4: u32 = 1_000_340_000;
const A4B4G4R4: u32 = 1_000_340_001;
const A1B5G5R5: u32 = 1_000_470_000;
const A8: u32 = 1_000_470_001;
