//! Runs the passes of a VALU instruction, on all lanes at once.

use super::arithmetic::Kernel;
use super::passes::{Destination, Number, Pass, Source};
use super::wave::{LANES, Wave};
use super::word::{Wide, Word, lanes, low_bits};
use super::{Result, float, lanes::permute_dpp};
use crate::isa::abi::FloatMode;
use crate::isa::{Fields, Instruction, Operand, OutputModifier};

/// One value in each lane.
#[derive(Clone)]
pub struct Values {
    pub bits: [u64; LANES],
    /// Meaningful only in the lanes of `tainted`.
    pub garbage: [u64; LANES],
    pub tainted: u64,
}

impl Default for Values {
    fn default() -> Values {
        Values { bits: [0; LANES], garbage: [0; LANES], tainted: 0 }
    }
}

impl Values {
    pub fn get(&self, lane: usize) -> Wide {
        Wide {
            bits: self.bits[lane],
            garbage: if self.tainted >> lane & 1 != 0 { self.garbage[lane] } else { 0 },
        }
    }

    pub fn set(&mut self, lane: usize, value: Wide) {
        self.bits[lane] = value.bits;
        self.garbage[lane] = value.garbage;
        self.tainted = self.tainted & !(1 << lane) | u64::from(value.garbage != 0) << lane;
    }
}

/// Room for one instruction's values.
#[derive(Default)]
pub struct Alu {
    sources: [Values; 3],
    results: [Values; 2],
}

fn map(values: &mut [u64], function: impl Fn(u64) -> u64) {
    values.iter_mut().for_each(|value| *value = function(*value));
}

/// How floats of one width are treated.
#[derive(Clone, Copy)]
struct Mode {
    flushes: bool,
    truncates: bool,
}

impl Mode {
    fn of(mode: FloatMode, width: u32, pass: &Pass) -> Mode {
        let (keeps, truncates) = match width {
            32 => (mode.keep_denormals_32, mode.round_to_zero_32),
            _ => (mode.keep_denormals_16_64, mode.round_to_zero_16_64),
        };
        Mode { flushes: !keeps || pass.flushes, truncates: truncates || pass.result.truncates }
    }
}

impl Alu {
    pub fn run(&mut self, wave: &mut Wave, instruction: &Instruction, passes: &[Pass]) -> Result {
        let mut active = wave.exec();
        // The lanes past the last active one are left out.
        let count = LANES - active.leading_zeros() as usize;
        for (pass, result) in passes.iter().zip(&mut self.results) {
            for (index, (source, values)) in pass.sources.iter().zip(&mut self.sources).enumerate()
            {
                let Some(source) = source else {
                    // Only a carry's kernel reads a source that its instruction lacks.
                    if pass.result.number == Number::Mask {
                        values.bits.fill(0);
                    }
                    values.tainted = 0;
                    continue;
                };
                match &instruction.fields {
                    Fields::Dpp(dpp) if index == 0 => {
                        active &= permute_dpp(wave, dpp, source.operand, values)
                    }
                    _ => fetch(wave, source, active, &mut *values, count),
                }
                convert(source, Mode::of(wave.mode, source.width, pass), values, count);
            }
            let mode = Mode::of(wave.mode, pass.result.width, pass);
            let kernel = pass.truncating.filter(|_| mode.truncates).unwrap_or(pass.kernel);
            let sources = self.sources.each_ref().map(|source| &source.bits[..count]);
            kernel(sources, pass.result.width, &mut result.bits[..count]);
            finish(&pass.result, mode, &mut result.bits[..count]);
            result.tainted =
                self.sources.iter().fold(0, |lanes, source| lanes | source.tainted) & active;
            if result.tainted != 0 {
                trace_garbage(pass, kernel, mode, &self.sources, result, count);
            }
        }
        for (pass, result) in passes.iter().zip(&self.results) {
            write(wave, &pass.result, result, active);
        }
        Ok(())
    }
}

fn fetch(wave: &Wave, source: &Source, active: u64, values: &mut Values, count: usize) {
    let operand = source.operand;
    if operand.is_vgpr() {
        let low = wave.vgpr(operand, 0);
        let bits = values.bits[..count].iter_mut().zip(&low.bits);
        values.tainted = low.tainted & active;
        if operand.dwords() == 1 {
            bits.for_each(|(value, &low)| *value = low.into());
        } else {
            let high = wave.vgpr(operand, 1);
            bits.zip(&high.bits)
                .for_each(|((value, &low), &high)| *value = u64::from(high) << 32 | u64::from(low));
            values.tainted |= high.tainted & active;
        }
        for lane in lanes(values.tainted) {
            values.garbage[lane] =
                wave.wide_lane(operand, 0, operand.dwords().into(), lane).garbage;
        }
        return;
    }
    let mut scalar = wave.scalar(operand, source.ty);
    if source.number == Number::Mask {
        (0..count).for_each(|lane| values.bits[lane] = scalar.bits >> lane & 1);
        values.tainted = scalar.garbage & active;
        scalar.garbage = 1;
    } else {
        if let (Operand::Literal(bits), Number::Signed, 64) = (operand, source.number, source.width)
        {
            scalar.bits = bits as i32 as u64;
        }
        values.bits[..count].fill(scalar.bits);
        values.tainted = if scalar.garbage == 0 { 0 } else { active };
    }
    if values.tainted != 0 {
        values.garbage.fill(scalar.garbage);
    }
}

fn flush(values: &mut [u64], width: u32) {
    let (sign, exponent) = float::masks(width);
    if width == 64 {
        map(values, |bits| if bits & exponent == 0 { bits & sign } else { bits });
    } else {
        let (sign, exponent) = (sign as u32, exponent as u32);
        map(values, |bits| {
            (bits as u32 & if bits as u32 & exponent == 0 { sign } else { u32::MAX }).into()
        });
    }
}

/// From the bits of a register to the value that a kernel takes.
fn convert(source: &Source, mode: Mode, values: &mut Values, count: usize) {
    let &Source { field, width, clear, flip, .. } = source;
    let bits = &mut values.bits[..count];
    let unused = 64 - field.bits;
    let select = |bits: u64| match source.sign_extend {
        true => (((bits >> field.first << unused) as i64 >> unused) as u64) & low_bits(width),
        false => bits >> field.first << unused >> unused,
    };
    let extend = |bits: u64| ((bits << (64 - width)) as i64 >> (64 - width)) as u64;
    if field.bits < 32 {
        map(bits, select);
    }
    if clear | flip != 0 {
        map(bits, |bits| bits & !clear ^ flip);
    }
    if source.number == Number::Float && mode.flushes {
        flush(bits, width);
    }
    match (source.number, width) {
        (Number::Float, 16) => map(bits, |bits| float::from_half(bits).to_bits()),
        (Number::Float, 32) => map(bits, |bits| float::from_single(bits).to_bits()),
        (Number::Signed, _) => map(bits, extend),
        _ => {}
    }
    for lane in lanes(values.tainted) {
        let garbage = select(values.garbage[lane]);
        let garbage = if source.number == Number::Signed { extend(garbage) } else { garbage };
        values.set(lane, Wide { bits: values.bits[lane], garbage });
    }
}

/// From a kernel's values to the bits of the result.
fn finish(result: &Destination, mode: Mode, values: &mut [u64]) {
    let width = result.width;
    match result.number {
        Number::Mask => {}
        Number::Float => {
            // The hardware ignores the output modifier unless denormals are flushed.
            if result.omod != OutputModifier::None && mode.flushes {
                let factor = [1.0, 2.0, 4.0, 0.5][result.omod as usize];
                map(values, |bits| (f64::from_bits(bits) * factor + 0.0).to_bits());
            }
            if result.clamp {
                map(values, |bits| float::clamp(f64::from_bits(bits)).to_bits());
            }
            match (width, mode.truncates) {
                (16, truncates) => {
                    map(values, |bits| float::to_half(f64::from_bits(bits), truncates))
                }
                (32, false) => map(values, |bits| float::to_single(f64::from_bits(bits), false)),
                (32, true) => map(values, |bits| float::to_single(f64::from_bits(bits), true)),
                _ => {}
            }
            if mode.flushes {
                flush(values, width);
            }
        }
        Number::Signed | Number::Unsigned => {
            let mask = low_bits(width);
            if result.clamp {
                let least = if result.number == Number::Signed { -1 << (width - 1) } else { 0 };
                map(values, |bits| (bits as i64).clamp(least, least + mask as i64) as u64);
            }
            if width < 32 {
                map(values, |bits| bits & mask);
            }
        }
    }
}

/// Finds the bits of the result that change between the extremes of the sources' garbage.
#[cold]
fn trace_garbage(
    pass: &Pass,
    kernel: Kernel,
    mode: Mode,
    sources: &[Values; 3],
    result: &mut Values,
    count: usize,
) {
    if !pass.bitwise {
        return result.garbage.fill(low_bits(pass.result.width));
    }
    result.garbage.fill(0);
    let clean = (0..3)
        .filter(|&index| sources[index].tainted == 0)
        .fold(0, |clean, index| clean | 1 << index);
    for fill in (0..8).filter(|fill| fill & clean == 0) {
        let filled: [[u64; LANES]; 3] = std::array::from_fn(|index| {
            let mut bits = sources[index].bits;
            lanes(sources[index].tainted).for_each(|lane| {
                bits[lane] = sources[index].get(lane).filled(fill >> index & 1 != 0)
            });
            bits
        });
        let other = &mut [0; LANES][..count];
        kernel(filled.each_ref().map(|bits| &bits[..count]), pass.result.width, other);
        finish(&pass.result, mode, other);
        (0..count).for_each(|lane| result.garbage[lane] |= other[lane] ^ result.bits[lane]);
    }
}

fn write(wave: &mut Wave, result: &Destination, values: &Values, active: u64) {
    if result.number == Number::Mask {
        let gather =
            |bits: &[u64; LANES]| bits.iter().rev().fold(0, |mask, bit| mask << 1 | bit & 1);
        let garbage =
            if values.tainted == 0 { 0 } else { gather(&values.garbage) & values.tainted };
        return wave
            .set_scalar(result.operand, Wide { bits: gather(&values.bits) & active, garbage });
    }
    let field = result.field;
    for index in 0..usize::from(result.operand.dwords()) {
        let register = wave.vgpr_mut(result.operand, index);
        let mut rest = active;
        if field.bits >= 32 {
            // The run of clean lanes from lane 0 on is usually all of them.
            let clean = active & !values.tainted;
            let run = clean.trailing_ones();
            let words = register.bits[..run as usize].iter_mut().zip(&values.bits);
            words.for_each(|(word, value)| *word = (value >> (32 * index)) as u32);
            for lane in lanes(clean & !low_bits(run)) {
                register.bits[lane] = (values.bits[lane] >> (32 * index)) as u32;
            }
            register.tainted &= !clean;
            rest &= !clean;
        }
        for lane in lanes(rest) {
            let old = if result.preserve { register.get(lane) } else { Word::new(0) };
            let new = values.get(lane).word(index).rearrange(|bits| bits << field.first);
            register.set(lane, old.merge(new, (low_bits(field.bits) << field.first) as u32));
        }
    }
}
