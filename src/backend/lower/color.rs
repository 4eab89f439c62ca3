//! How a colour output reaches its attachment.

use super::formats::{Number, Packing, Texel};
use crate::backend::ir::{Alu, Builder, Type, Value};
use crate::backend::{Error, Result};
use crate::isa::abi::ExportFormat;
use crate::pipeline::{ColorAttachment, Format, GraphicsState};

const MAX_TARGETS: usize = 8;
const ALPHA: u8 = 8;

#[derive(Clone, Copy, Default)]
pub struct Target {
    pub format: ExportFormat,
    /// The channels that have an effect.
    pub channels: u8,
    /// The width of red, green and blue, and that of alpha, if they are integers under 16 bits.
    narrow_integers: Option<[u32; 2]>,
}

/// By output location.
pub fn targets(state: &GraphicsState) -> Result<Vec<Target>> {
    let mut attachments = state.color_attachments.iter().copied();
    let first = attachments.next().unwrap_or_default();
    let mut targets = vec![Target::new(first, state.alpha_to_coverage)?];
    if first.blend && first.dual_source {
        // Both sources need one format, and any factor may read either's alpha.
        let first = ColorAttachment { blend_reads_source_alpha: true, ..first };
        return Ok(vec![Target::new(first, state.alpha_to_coverage)?; 2]);
    }
    for attachment in attachments.take(MAX_TARGETS - 1) {
        targets.push(Target::new(attachment, false)?);
    }
    Ok(targets)
}

impl Target {
    fn new(attachment: ColorAttachment, alpha_to_coverage: bool) -> Result<Self> {
        let coverage = if alpha_to_coverage { ALPHA } else { 0 };
        let only_coverage = match alpha_to_coverage {
            true => Self { format: ExportFormat::Ar32, channels: ALPHA, narrow_integers: None },
            false => Self::default(),
        };
        if attachment.format == Format::default() {
            return Ok(only_coverage);
        }
        let texel = (Texel::of(attachment.format))
            .filter(|texel| texel.packing != Packing::Bytes(8))
            .ok_or_else(|| Error::unsupported(format!("colour format {}", attachment.format.0)))?;
        let written = attachment.write_mask & ((1 << texel.channels) - 1);
        if written == 0 {
            return Ok(only_coverage);
        }
        let blended =
            if attachment.blend && attachment.blend_reads_source_alpha { ALPHA } else { 0 };
        let channels = written | blended | coverage;
        let wide = match (texel.channels, channels & ALPHA != 0) {
            (1, false) => ExportFormat::R32,
            (1, true) => ExportFormat::Ar32,
            (2, false) => ExportFormat::Gr32,
            _ => ExportFormat::Abgr32,
        };
        let format = match (texel.packing, texel.number) {
            (Packing::Bytes(4), _) => wide,
            (_, Number::Uint) => ExportFormat::Uint16,
            (_, Number::Sint) => ExportFormat::Sint16,
            // The blender does not take the 16-bit normalized formats.
            (Packing::Bytes(2), Number::Unorm | Number::Snorm) if attachment.blend => wide,
            (Packing::Bytes(2), Number::Unorm) => ExportFormat::Unorm16,
            (Packing::Bytes(2), Number::Snorm) => ExportFormat::Snorm16,
            _ => ExportFormat::Float16,
        };
        let narrow_integers = match texel.packing {
            Packing::Bytes(1) | Packing::Rgba8 if texel.is_integer() => Some([8, 8]),
            Packing::Rgb10A2 if texel.is_integer() => Some([10, 2]),
            _ => None,
        };
        Ok(Self { format, channels, narrow_integers })
    }

    /// The sources of the export, and whether they are packed pairs.
    pub fn sources(self, b: &mut Builder, color: [Option<Value>; 4]) -> ([Option<Value>; 4], bool) {
        let pack = match self.format {
            ExportFormat::Ar32 => return ([color[0], color[3], None, None], false),
            ExportFormat::Float16 => Alu::PackHalfTowardZero,
            ExportFormat::Unorm16 => Alu::PackUnorm,
            ExportFormat::Snorm16 => Alu::PackSnorm,
            ExportFormat::Uint16 => Alu::PackUint,
            ExportFormat::Sint16 => Alu::PackSint,
            _ => return (color, false),
        };
        let color = [0, 1, 2, 3].map(|channel| Some(self.clamp(b, color[channel]?, channel)));
        let [low, high] = [0, 2].map(|first| {
            let (x, y) = (color[first], color[first + 1]);
            // Packing a value with itself needs no other register.
            let pair = [x.or(y)?, y.or(x)?];
            Some(match pair.map(|value| widened_half(b, value)) {
                [Some(x), Some(y)] if pack == Alu::PackHalfTowardZero => b.alu(Alu::Pack, &[x, y]),
                _ => b.alu(pack, &pair),
            })
        });
        ([low, high, None, None], true)
    }

    /// The colour block would wrap an integer that is too large for the attachment.
    fn clamp(self, b: &mut Builder, value: Value, channel: usize) -> Value {
        let Some(bits) = self.narrow_integers.map(|bits| bits[channel / 3]) else { return value };
        if self.format == ExportFormat::Uint16 {
            return b.alu_with(Alu::UMin, value, (1 << bits) - 1);
        }
        let below = b.alu_with(Alu::IMin, value, (1 << (bits - 1)) - 1);
        b.alu_with(Alu::IMax, below, u32::MAX << (bits - 1))
    }
}

/// The 16-bit float that a value was converted from.
fn widened_half(b: &Builder, value: Value) -> Option<Value> {
    b.as_alu(value, Alu::FToF).map(|args| args[0]).filter(|&half| b[half].ty == Type::B16)
}
