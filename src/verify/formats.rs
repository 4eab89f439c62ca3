//! Vulkan's formats of vertex attributes and colour attachments.

use super::interpreter::cell::{Cell, Kind, from_real, mask, signed, to_real};
use crate::pipeline::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Srgb,
    Float,
    /// Five bits of exponent, and no sign.
    Ufloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    pub encoding: Encoding,
    pub first_bit: u32,
    pub bits: u8,
}

/// Red, green, blue and alpha, or `None` for a format that is not known.
pub fn channels(Format(format): Format) -> Option<[Option<Channel>; 4]> {
    use Encoding::*;
    const SMALL: [Encoding; 7] = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Srgb];
    const HALF: [Encoding; 7] = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
    const WIDE: [Encoding; 3] = [Uint, Sint, Float];
    let n = format as usize;
    // The channels from the lowest bit up, and their sizes.
    let (order, sizes, encoding) = match format {
        1 => ("gr", [4; 4], Unorm),
        2 => ("abgr", [4; 4], Unorm),
        3 => ("argb", [4; 4], Unorm),
        4 => ("bgr", [5, 6, 5, 0], Unorm),
        5 => ("rgb", [5, 6, 5, 0], Unorm),
        6 => ("abgr", [1, 5, 5, 5], Unorm),
        7 => ("argb", [1, 5, 5, 5], Unorm),
        8 => ("bgra", [5, 5, 5, 1], Unorm),
        9..=57 => (
            ["r", "rg", "rgb", "bgr", "rgba", "bgra", "rgba"][(n - 9) / 7],
            [8; 4],
            SMALL[(n - 9) % 7],
        ),
        58..=69 => (["bgra", "rgba"][(n - 58) / 6], [10, 10, 10, 2], SMALL[(n - 58) % 6]),
        70..=97 => (&"rgba"[..=(n - 70) / 7], [16; 4], HALF[(n - 70) % 7]),
        98..=109 => (&"rgba"[..=(n - 98) / 3], [32; 4], WIDE[(n - 98) % 3]),
        110..=121 => (&"rgba"[..=(n - 110) / 3], [64; 4], WIDE[(n - 110) % 3]),
        122 => ("rgb", [11, 11, 10, 0], Ufloat),
        _ => return None,
    };
    Some(['r', 'g', 'b', 'a'].map(|name| {
        let index = order.find(name)?;
        let first_bit = sizes[..index].iter().copied().map(u32::from).sum();
        Some(Channel { encoding, first_bit, bits: sizes[index] })
    }))
}

impl Channel {
    pub fn is_integer(self) -> bool {
        matches!(self.encoding, Encoding::Uint | Encoding::Sint)
    }

    /// The least and the greatest number that a channel of fixed point or of integers holds.
    pub fn range(self) -> Option<(f64, f64)> {
        let top = mask(self.bits) as f64;
        match self.encoding {
            Encoding::Unorm | Encoding::Srgb => Some((0.0, 1.0)),
            Encoding::Snorm => Some((-1.0, 1.0)),
            Encoding::Uint | Encoding::Uscaled => Some((0.0, top)),
            Encoding::Sint | Encoding::Sscaled => Some(((-top / 2.0).floor(), (top / 2.0).floor())),
            Encoding::Float | Encoding::Ufloat => None,
        }
    }

    /// The distance between the channel's values near a number.
    pub fn spacing(self, near: f64) -> f64 {
        let with_digits = |digits: u8| near.abs().max(1.0 / 16384.0) / f64::from(1 << digits);
        match (self.encoding, self.bits) {
            (Encoding::Float, 16) => with_digits(10),
            (Encoding::Ufloat, bits) => with_digits(bits - 5),
            (Encoding::Unorm | Encoding::Srgb, bits) => 1.0 / mask(bits) as f64,
            (Encoding::Snorm, bits) => 1.0 / mask(bits - 1) as f64,
            _ => 0.0,
        }
    }

    /// A field's value as a 32-bit scalar, or a 64-bit one if the field is that wide.
    pub fn decode(self, field: u64) -> Cell {
        let whole = signed(field, self.bits);
        let real = match self.encoding {
            _ if self.bits >= 32 => return Cell::exact(field),
            Encoding::Uint => return Cell::exact(field),
            Encoding::Sint => return Cell::exact(whole as u64 & mask(32)),
            Encoding::Unorm | Encoding::Srgb => field as f64 * self.spacing(0.0),
            Encoding::Snorm => (whole as f64 * self.spacing(0.0)).max(-1.0),
            Encoding::Uscaled => field as f64,
            Encoding::Sscaled => whole as f64,
            Encoding::Float => to_real(field, 16),
            Encoding::Ufloat => to_real(field << (15 - self.bits), 16),
        };
        let cell = Cell::exact(from_real(real, 32));
        match self.encoding {
            Encoding::Unorm | Encoding::Snorm if real.fract() != 0.0 => {
                Cell { error: real.abs() as f32 * f32::EPSILON, kind: Kind::F32, ..cell }
            }
            _ => cell,
        }
    }
}

#[cfg(test)]
mod tests {
    use ash::vk;

    use super::*;

    fn decoded(format: vk::Format, element: u64) -> Vec<f32> {
        let channels = channels(Format(format.as_raw() as u32)).unwrap().into_iter().flatten();
        let field = |channel: Channel| element >> channel.first_bit & mask(channel.bits);
        channels.map(|channel| f32::from_bits(channel.decode(field(channel)).bits as u32)).collect()
    }

    #[test]
    fn channels_lie_where_the_names_say() {
        assert_eq!(decoded(vk::Format::B8G8R8A8_USCALED, 0x0403_0201), [3.0, 2.0, 1.0, 4.0]);
        assert_eq!(decoded(vk::Format::A8B8G8R8_USCALED_PACK32, 0x0403_0201), [1.0, 2.0, 3.0, 4.0]);
        assert_eq!(
            decoded(vk::Format::A2R10G10B10_SSCALED_PACK32, 0x8010_0bff),
            [1.0, 2.0, -1.0, -2.0]
        );
        assert_eq!(decoded(vk::Format::R16G16_SNORM, 0x8000_7fff), [1.0, -1.0]);
        assert_eq!(decoded(vk::Format::R16_SFLOAT, 0xc000), [-2.0]);
        assert_eq!(decoded(vk::Format::R5G6B5_UNORM_PACK16, 0xf800), [1.0, 0.0, 0.0]);
        assert_eq!(
            decoded(vk::Format::B10G11R11_UFLOAT_PACK32, 15 << 6 | 16 << 27),
            [1.0, 0.0, 2.0]
        );
    }
}
