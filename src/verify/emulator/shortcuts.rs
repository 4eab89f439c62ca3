//! The commonest 32-bit VALU instructions in one loop each, for when no source has garbage.
//!
//! They give the same results as their [`Pass`], and a test holds them to it.

use super::passes::{Number, Pass};
use super::wave::{LANES, Wave};
use super::word::{Wide, low_bits};
use crate::isa::{Fields, Format, Instruction, Op, OutputModifier};

type Lanes = [u32; LANES];

/// Takes three sources and the opcode's number, and fills in the result for every lane.
pub type Shortcut = fn([&[u32]; 3], u32, &mut [u32]);

fn flush(bits: u32) -> u32 {
    if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits }
}

fn real(bits: u32) -> f32 {
    f32::from_bits(flush(bits))
}

macro_rules! integers {
    ($($code:ident =>)? |$($source:ident),*| $body:expr) => {
        |[$($source,)* ..], _code, results| {
            $(let $code = _code;)?
            $(let $source = &$source[..results.len()];)*
            for (lane, result) in results.iter_mut().enumerate() {
                $(let $source = $source[lane];)*
                *result = $body;
            }
        }
    };
}

macro_rules! floats {
    (|$($source:ident),*| $body:expr) => {
        integers!(|$($source),*| {
            $(let $source = real($source);)*
            flush(f32::to_bits($body))
        })
    };
}

/// The bits of a compare's number accept less, equal, greater and unordered.
fn compare<T: PartialOrd>(a: T, b: T, code: u32) -> u32 {
    let relation = u32::from(a < b) | u32::from(a == b) << 1 | u32::from(a > b) << 2;
    u32::from(if relation == 0 { 8 } else { relation } & code != 0)
}

fn minimum(a: f32, b: f32) -> f32 {
    let either_sign = f32::from_bits(a.to_bits() | b.to_bits());
    if a == b {
        either_sign
    } else if b.is_nan() | (a < b) {
        a
    } else {
        b
    }
}

pub fn find(instruction: &Instruction, passes: &[Pass]) -> Option<Shortcut> {
    use Op::*;
    let ([pass], op) = (passes, instruction.op) else { return None };
    let saturates = pass.result.clamp && pass.result.number != Number::Float;
    let is_plain = matches!(instruction.fields, Fields::None | Fields::Vop3(_));
    if !is_plain || saturates || pass.result.omod != OutputModifier::None {
        return None;
    }
    Some(match op {
        v_add_f32 => floats!(|a, b| a + b),
        v_sub_f32 => floats!(|a, b| a - b),
        v_subrev_f32 => floats!(|a, b| b - a),
        v_mul_f32 => floats!(|a, b| a * b),
        v_fma_f32 | v_fmac_f32 | v_fmaak_f32 | v_fmamk_f32 => {
            floats!(|a, b, c| (f64::from(a) * f64::from(b) + f64::from(c)) as f32)
        }
        v_min_f32 => floats!(|a, b| minimum(a, b)),
        v_max_f32 => floats!(|a, b| -minimum(-a, -b)),
        v_min3_f32 => floats!(|a, b, c| minimum(minimum(a, b), c)),
        v_max3_f32 => floats!(|a, b, c| -minimum(minimum(-a, -b), -c)),
        v_rsq_f32 => floats!(|a| (1.0 / f64::from(a).sqrt()) as f32),
        v_rcp_f32 => floats!(|a| 1.0 / a),
        v_sqrt_f32 => floats!(|a| a.sqrt()),
        v_cvt_f32_u32 => integers!(|a| (a as f32).to_bits()),
        v_cvt_f32_i32 => integers!(|a| (a as i32 as f32).to_bits()),
        v_mov_b32 => integers!(|a| a),
        v_cndmask_b32 => integers!(|a, b, mask| a & !mask | b & mask),
        v_add_nc_u32 => integers!(|a, b| a.wrapping_add(b)),
        v_sub_nc_u32 => integers!(|a, b| a.wrapping_sub(b)),
        v_subrev_nc_u32 => integers!(|a, b| b.wrapping_sub(a)),
        v_add3_u32 => integers!(|a, b, c| a.wrapping_add(b).wrapping_add(c)),
        v_mul_lo_u32 => integers!(|a, b| a.wrapping_mul(b)),
        v_mul_u32_u24 => integers!(|a, b| (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff)),
        v_mad_u32_u24 => {
            integers!(|a, b, c| (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff).wrapping_add(c))
        }
        v_min_u32 => integers!(|a, b| a.min(b)),
        v_max_u32 => integers!(|a, b| a.max(b)),
        v_bfe_u32 => integers!(|a, b, c| a.wrapping_shr(b) & !u32::MAX.wrapping_shl(c)),
        v_lshl_or_b32 => integers!(|a, b, c| a.wrapping_shl(b) | c),
        v_add_lshl_u32 => integers!(|a, b, c| a.wrapping_add(b).wrapping_shl(c)),
        v_and_b32 => integers!(|a, b| a & b),
        v_or_b32 => integers!(|a, b| a | b),
        v_xor_b32 => integers!(|a, b| a ^ b),
        v_lshlrev_b32 => integers!(|a, b| b.wrapping_shl(a)),
        v_lshrrev_b32 => integers!(|a, b| b.wrapping_shr(a)),
        v_lshl_add_u32 => integers!(|a, b, c| a.wrapping_shl(b).wrapping_add(c)),
        _ if op.format() != Format::Vopc || !op.is_vector_compare() => return None,
        _ => match (pass.sources[0]?.number, pass.sources[0]?.width) {
            (Number::Float, 32) => integers!(code => |a, b| compare(real(a), real(b), code)),
            (Number::Signed, 32) => integers!(code => |a, b| compare(a as i32, b as i32, code)),
            (Number::Unsigned, 32) => integers!(code => |a, b| compare(a, b, code)),
            _ => return None,
        },
    })
}

/// All ones in the lanes of `mask`, and 0 in the others.
fn spread(mask: u64, lanes: &mut [u32]) {
    for (quad, lanes) in lanes.as_chunks_mut().0.iter_mut().enumerate() {
        let bits = (mask >> (4 * quad)) as u32;
        *lanes = [1, 2, 4, 8].map(|lane| if bits & lane == 0 { 0 } else { u32::MAX });
    }
}

/// Room for one instruction's values.
pub struct Shortcuts {
    sources: [Lanes; 3],
    result: Lanes,
    /// The last `exec` that was not whole quads from lane 0 on, and its [`spread`].
    exec: (u64, Lanes),
}

impl Default for Shortcuts {
    fn default() -> Self {
        Self { sources: [[0; LANES]; 3], result: [0; LANES], exec: (0, [0; LANES]) }
    }
}

impl Shortcuts {
    /// Returns `false`, having changed nothing, where only the pass gives the right result.
    pub fn run(&mut self, wave: &mut Wave, op: Op, shortcut: Shortcut, pass: &Pass) -> bool {
        if wave.mode.keep_denormals_32 || wave.mode.round_to_zero_32 {
            return false;
        }
        let exec = wave.exec();
        // Rounded up, so that the loops have no scalar tail.
        let count = (LANES - exec.leading_zeros() as usize).next_multiple_of(4);
        let mut sources: [&[u32]; 3] = [&[]; 3];
        for ((source, room), lanes) in pass.sources.iter().zip(&mut self.sources).zip(&mut sources)
        {
            let Some(source) = source else { break };
            let modify = |bits: u32| bits & !source.clear as u32 ^ source.flip as u32;
            if source.operand.is_vgpr() {
                let register = wave.vgpr(source.operand, 0);
                if register.tainted & exec != 0 {
                    return false;
                } else if source.clear | source.flip == 0 {
                    *lanes = &register.bits;
                    continue;
                }
                let pairs = room[..count].iter_mut().zip(&register.bits);
                pairs.for_each(|(modified, &bits)| *modified = modify(bits));
            } else {
                match wave.scalar(source.operand, source.ty).value() {
                    None => return false,
                    Some(mask) if source.number == Number::Mask => spread(mask, &mut room[..count]),
                    Some(bits) => room[..count].fill(modify(bits as u32)),
                }
            }
            *lanes = room;
        }
        let result = &mut self.result[..count];
        shortcut(sources, op.code().into(), result);

        if pass.result.number == Number::Mask {
            let mask = result.iter().rev().fold(0, |mask, &bit| mask << 1 | u64::from(bit));
            wave.set_scalar(pass.result.operand, Wide::new(mask & exec));
            return true;
        } else if pass.result.clamp {
            let clamp = |value: f32| if value > 0.0 { value.min(1.0) } else { 0.0 };
            result.iter_mut().for_each(|bits| *bits = clamp(f32::from_bits(*bits)).to_bits());
        }
        let register = wave.vgpr_mut(pass.result.operand, 0);
        register.tainted &= !exec;
        if exec == low_bits(count as u32) {
            register.bits[..count].copy_from_slice(result);
            return true;
        }
        if std::mem::replace(&mut self.exec.0, exec) != exec {
            spread(exec, &mut self.exec.1);
        }
        for ((old, new), active) in register.bits.iter_mut().zip(result).zip(&self.exec.1) {
            *old = *old & !active | *new & active;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::{Modifiers, Operand, Reg, Type};
    use crate::verify::emulator::tests::Bench;
    use crate::verify::emulator::word::{Word, lanes};
    use crate::verify::emulator::{passes, vector::Alu};
    use crate::verify::random::Random;

    fn random_wave(seed: u64) -> Wave {
        const EDGES: [u32; 8] =
            [0, 1 << 31, 5, u32::MAX, 0x7f80_0000, 0x3f80_0000, 0x80_0001, 0xbf00_0000];
        let (mut wave, mut random) = (Wave::new(&Bench::compute(64).abi, 0), Random::new(seed));
        let exec = [u64::MAX, 0xfff, random.bits()][seed as usize % 3];
        wave.set_scalar(wave.mask_operand(Reg::EXEC), Wide::new(exec));
        wave.set_scalar(wave.mask_operand(Reg::sgpr(0)), Wide::new(random.bits()));
        for (register, lane) in
            (0..4).flat_map(|register| (0..LANES).map(move |lane| (register, lane)))
        {
            let bits = if random.one_in(2) { random.pick(&EDGES) } else { random.bits() as u32 };
            wave.vgprs[register].set(lane, Word::new(bits));
        }
        wave
    }

    #[test]
    fn a_shortcut_gives_what_its_pass_gives() {
        let mut tried = 0;
        for (&op, seed) in Op::ALL.iter().flat_map(|op| (0..12).map(move |seed| (op, seed))) {
            let register = |(number, &ty): (u16, &Type)| match ty {
                Type::Mask => Operand::Reg(Reg::sgpr(0), 2),
                _ if number == 1 && seed == 4 => Operand::Reg(Reg::sgpr(1), 1),
                _ => Operand::Reg(Reg::vgpr(number), 1),
            };
            let defs: Vec<_> = (0..).zip(op.defs()).map(register).collect();
            let operands: Vec<_> = (1..).zip(op.operands()).map(register).collect();
            let (neg, abs) =
                if op.takes_input_modifiers(0) { (seed % 4, seed / 4) } else { (0, 0) };
            let modifiers =
                Modifiers { neg, abs, clamp: op.takes_clamp() && seed > 9, ..Default::default() };
            let instruction = Instruction::new(op, &defs, &operands, Fields::Vop3(modifiers));
            let mut passes = Vec::new();
            _ = passes::plan(&instruction, 64, &mut passes);
            let Some(shortcut) = find(&instruction, &passes) else { continue };

            let [mut quick, mut slow] = [0, 1].map(|_| random_wave(seed.into()));
            assert!(Shortcuts::default().run(&mut quick, op, shortcut, &passes[0]));
            Alu::default().run(&mut slow, &instruction, &passes).unwrap();
            let state = |wave: &Wave| {
                let is_nan = |bits| op.defs() == [Type::F32] && f32::from_bits(bits).is_nan();
                let lanes = lanes(u64::MAX).map(|lane| wave.vgprs[0].get(lane));
                let lanes: Vec<_> =
                    lanes.map(|word| (!is_nan(word.bits)).then_some(word)).collect();
                (lanes, wave.exec(), wave.scalar(wave.mask_operand(Reg::sgpr(0)), Type::Mask))
            };
            assert_eq!(state(&quick), state(&slow), "{instruction}");
            tried += 1;
        }
        assert!(tried > 1000);
    }
}
