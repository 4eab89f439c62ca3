//! Compares what a wave of fragments sends to the attachments.

use spirv::{BuiltIn, ExecutionMode};

use super::fragment::Shading;
use super::{builtin, exported, exported_word};
use crate::isa::Export;
use crate::isa::abi::{ExportFormat, FragmentAbi};
use crate::pipeline::{Format, GraphicsState};
use crate::verify::evidence::{Actual, Evidence, Name};
use crate::verify::formats::{self, Channel, Encoding};
use crate::verify::interpreter::cell::{Cell, Trust, from_real, mask, signed, to_real};
use crate::verify::interpreter::float::{Float, FloatOp};
use crate::verify::interpreter::program::{Class, Meaning, Port, Program, Pure, Scalar};
use crate::verify::launch::Outcome;

const SURVIVAL: u64 = u64::MAX - 2;
/// From `VK_FORMAT_D16_UNORM` on, whether each format has depth and stencil.
const FIRST_DEPTH_FORMAT: u32 = 124;
const ASPECTS: [[bool; 2]; 7] = [
    [true, false],
    [true, false],
    [true, false],
    [false, true],
    [true, true],
    [true, true],
    [true, true],
];
/// Stands for an alpha that is used but not stored.
const UNSTORED: Channel = Channel { encoding: Encoding::Unorm, first_bit: 0, bits: 8 };

pub fn judge(
    shading: &Shading,
    program: &Program,
    state: &GraphicsState,
    abi: &FragmentAbi,
    outcome: &Outcome,
    evidence: &mut Evidence,
) {
    let mut survivors = Vec::new();
    for (lane, (fragment, invocation)) in shading.lanes.iter().zip(&shading.invocations).enumerate()
    {
        let survives = outcome.survivors >> lane & 1;
        if !fragment.helper {
            let expected = Cell::exact((!invocation.discarded).into()).doubted(invocation.fate);
            let name = Name(SURVIVAL, &"whether the fragment is kept");
            evidence.compare(
                name,
                Some(lane),
                expected,
                Scalar { class: Class::Bool, width: 1 },
                Actual::Bits(survives),
            );
            survivors.extend(
                (survives != 0 && !invocation.discarded).then_some((lane, &invocation.outputs)),
            );
        }
    }
    let is_late = !program.has_mode(ExecutionMode::EarlyFragmentTests);
    let aspects =
        ASPECTS.get(state.depth_stencil_format.0.wrapping_sub(FIRST_DEPTH_FORMAT) as usize);
    let [has_depth, has_stencil] = aspects.copied().unwrap_or_default();
    let tests = [
        (BuiltIn::FragDepth, abi.writes_depth, has_depth && is_late, 32),
        (BuiltIn::FragStencilRefEXT, abi.writes_stencil, has_stencil && is_late, 8),
        (BuiltIn::SampleMask, abi.writes_sample_mask, true, state.samples.clamp(1, 32) as u8),
    ];
    for (channel, (output, is_declared, matters, bits)) in tests.into_iter().enumerate() {
        let (meaning, scalar) =
            (builtin(output), if channel == 0 { Scalar::FLOAT } else { Scalar::WORD });
        for &(lane, outputs) in survivors.iter().filter(|_| matters) {
            let expected = outputs.get(meaning);
            let actual = if is_declared {
                exported_word(outcome, Export::DEPTH, lane, channel)
            } else {
                Actual::Missing
            };
            let expected = Cell { bits: expected.bits & mask(bits), ..expected };
            evidence.compare(
                Name(meaning.key(), &format_args!("{output:?}")),
                Some(lane),
                expected,
                scalar,
                actual.map(|word| word & mask(bits)),
            );
        }
    }
    for port in &program.outputs {
        let Meaning::User { location, component } = port.meaning else { continue };
        match destination(state, location as usize, component as usize) {
            Err(Format(format)) => evidence.skip(format!("the attachment format {format}")),
            Ok(None) => {}
            Ok(Some(stored)) => {
                let format = abi.color_exports.get(location as usize).copied().unwrap_or_default();
                let color = Color {
                    port,
                    target: location as u8,
                    channel: component as usize,
                    stored,
                    format,
                    outcome,
                };
                survivors.iter().for_each(|&(lane, outputs)| {
                    color.judge(lane, outputs.get(port.meaning), evidence)
                });
            }
        }
    }
}

/// How an output's channel is stored, or `None` if nothing depends on it.
fn destination(
    state: &GraphicsState,
    location: usize,
    channel: usize,
) -> Result<Option<Channel>, Format> {
    let is_second_source = location == 1
        && state.color_attachments.first().is_some_and(|it| it.blend && it.dual_source);
    let covers = location == 0 && channel == 3 && state.alpha_to_coverage;
    let attachment = state.color_attachments.get(if is_second_source { 0 } else { location });
    let Some(attachment) = attachment.filter(|it| it.format != Format::default()) else {
        return Ok(covers.then_some(UNSTORED));
    };
    let channels = formats::channels(attachment.format).ok_or(attachment.format)?;
    let is_written =
        |channel: usize| attachment.write_mask >> channel & 1 != 0 && channels[channel].is_some();
    let blends = channel == 3
        && attachment.blend
        && attachment.blend_reads_source_alpha
        && (0..4).any(is_written);
    let matters = is_written(channel) || covers || blends && !is_second_source;
    Ok(matters.then(|| channels[channel].or(channels[0])).flatten())
}

struct Color<'a> {
    port: &'a Port,
    target: u8,
    channel: usize,
    stored: Channel,
    format: ExportFormat,
    outcome: &'a Outcome,
}

impl Color<'_> {
    /// The 32-bit value that the export stands for, and the 16-bit channel that carried it.
    fn received(&self, lane: usize) -> (Actual, Option<Channel>) {
        let word = |channel| (exported_word(self.outcome, self.target, lane, channel), None);
        let encoding = match (self.format, self.channel) {
            (ExportFormat::Abgr32, _)
            | (ExportFormat::Gr32, 0..2)
            | (ExportFormat::R32 | ExportFormat::Ar32, 0) => return word(self.channel),
            (ExportFormat::Ar32, 3) => return word(1),
            (ExportFormat::Float16, _) => Encoding::Float,
            (ExportFormat::Unorm16, _) => Encoding::Unorm,
            (ExportFormat::Snorm16, _) => Encoding::Snorm,
            (ExportFormat::Uint16, _) => Encoding::Uint,
            (ExportFormat::Sint16, _) => Encoding::Sint,
            _ => return (Actual::Missing, None),
        };
        let carrier = Channel { encoding, first_bit: 0, bits: 16 };
        match self.outcome.exports.get(&self.target) {
            Some(exported) if !exported.compressed => (Actual::Garbage, None),
            _ => {
                let half = Actual::from(exported(self.outcome, self.target, lane, self.channel));
                (half.map(|bits| carrier.decode(bits).bits), Some(carrier))
            }
        }
    }

    fn judge(&self, lane: usize, mut expected: Cell, evidence: &mut Evidence) {
        let Scalar { class, width } = self.port.scalar;
        let name = Name(
            self.port.meaning.key(),
            &format_args!("color {}.{}", self.target, ["r", "g", "b", "a"][self.channel]),
        );
        let (actual, carrier) = self.received(lane);
        if expected.trust == Trust::Unset
            || self.stored.is_integer() == (class == Class::Float)
            || width == 64
        {
            return;
        }
        if self.stored.is_integer() {
            let whole = if class == Class::Signed {
                signed(expected.bits, width)
            } else {
                expected.bits as i64
            };
            let fits = self
                .stored
                .range()
                .is_some_and(|(low, high)| (low..=high).contains(&(whole as f64)));
            let expected = Cell { bits: whole as u64 & mask(32), ..expected };
            let expected = expected.doubted(if fits || self.stored.bits == 32 {
                Trust::Sure
            } else {
                Trust::Undefined
            });
            return evidence.compare(
                name,
                Some(lane),
                expected,
                Scalar { class, width: 32 },
                actual,
            );
        }
        if width == 16 {
            expected = Pure::Float(FloatOp::Convert(16), Float::plain(32)).evaluate(&[expected]);
        }
        let (low, high) =
            self.stored.range().unwrap_or(match (self.stored.encoding, self.stored.bits) {
                (Encoding::Ufloat, _) => (0.0, 65024.0),
                (_, 16) => (-65504.0, 65504.0),
                _ => (f64::NEG_INFINITY, f64::INFINITY),
            });
        let clamp = |bits| from_real(to_real(bits, 32).clamp(low, high), 32);
        let bits = clamp(expected.bits);
        let value = to_real(bits, 32);
        let slack =
            carrier.map_or(0.0, |carrier| carrier.spacing(value).min(self.stored.spacing(value)));
        evidence.compare_within(
            name,
            Some(lane),
            Cell { bits, ..expected },
            Scalar::FLOAT,
            actual.map(clamp),
            slack,
        );
    }
}
