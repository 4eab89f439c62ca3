//! Instructions that move values between lanes, or between indexed registers.

use super::vector::Values;
use super::wave::{Vgpr, Wave};
use super::word::{Wide, Word, lanes};
use super::{Result, strayed, unknown};
use crate::isa::{Dpp, Fields, Instruction, Op, Operand, Permutation, Reg};

pub fn execute(wave: &mut Wave, instruction: &Instruction) -> Result {
    let &Instruction { op, defs: [def, _], operands: [source, second, third, _], fields } =
        instruction;
    let exec = wave.exec();
    let selected_lane = || {
        let word = wave.lane(second, 0).rearrange(|bits| bits % wave.size);
        word.value().map(|lane| lane as usize)
    };
    match op {
        Op::v_nop => {}
        Op::v_readfirstlane_b32 => {
            let lane = lanes(exec).next().unwrap_or(0);
            wave.set_scalar(def, wave.lane(source, lane).into());
        }
        Op::v_readlane_b32 => {
            let word = selected_lane().map_or(Word::GARBAGE, |lane| wave.lane(source, lane));
            wave.set_scalar(def, word.into());
        }
        Op::v_writelane_b32 => {
            let Some(lane) = selected_lane() else {
                return strayed("the lane's number has no value");
            };
            let word = wave.lane(source, 0);
            wave.vgpr_mut(def, 0).set(lane, word);
        }
        Op::v_swap_b32 => {
            wave.pending.check_write(source, exec, instruction)?;
            for lane in lanes(exec) {
                let (first, second) = (wave.lane(def, lane), wave.lane(source, lane));
                wave.vgpr_mut(def, 0).set(lane, second);
                wave.vgpr_mut(source, 0).set(lane, first);
            }
        }
        Op::v_movrels_b32 | Op::v_movreld_b32 | Op::v_movrelsd_b32 if exec == 0 => {}
        Op::v_movrels_b32 | Op::v_movreld_b32 | Op::v_movrelsd_b32 => {
            let source = if op == Op::v_movreld_b32 { Some(source) } else { indexed(wave, source) };
            let def = if op == Op::v_movrels_b32 { Some(def) } else { indexed(wave, def) };
            let Some(def) = def else { return strayed("m0 indexes past the declared VGPRs") };
            wave.pending.check_read(source.unwrap_or_default(), exec)?;
            wave.pending.check_write(def, exec, instruction)?;
            for lane in lanes(exec) {
                let word = source.map_or(Word::GARBAGE, |source| wave.lane(source, lane));
                wave.vgpr_mut(def, 0).set(lane, word);
            }
        }
        Op::v_permlane16_b32 | Op::v_permlanex16_b32 => {
            let op_sel = if let Fields::Vop3(modifiers) = fields { modifiers.op_sel } else { 0 };
            let (fetch_inactive, bound_control) = (op_sel & 1 != 0, op_sel & 2 != 0);
            let selectors = Wide::join(wave.lane(second, 0), wave.lane(third, 0)).value();
            let other_row = if op == Op::v_permlanex16_b32 { 16 } else { 0 };
            let old = wave.vgpr(source, 0).clone();
            for lane in lanes(exec) {
                let from = selectors
                    .map(|all| (lane & !15 ^ other_row) + (all >> (lane % 16 * 4) & 15) as usize);
                let word = match from {
                    None => Word::GARBAGE,
                    Some(from) if fetch_inactive || exec >> from & 1 != 0 => old.get(from),
                    Some(_) if bound_control => Word::new(0),
                    Some(_) => continue,
                };
                wave.vgpr_mut(def, 0).set(lane, word);
            }
        }
        _ => return unknown("an opcode that the emulator lacks"),
    }
    Ok(())
}

fn indexed(wave: &Wave, base: Operand) -> Option<Operand> {
    let register = wave.sgpr(Reg::M0).value()? as usize + (base.registers().start - 256);
    (register < wave.vgprs.len()).then(|| Operand::Reg(Reg::vgpr(register as u16), 1))
}

/// Reads a source through DPP, and returns the lanes that write their result.
pub fn permute_dpp(wave: &Wave, dpp: &Dpp, source: Operand, values: &mut Values) -> u64 {
    let (register, exec) = (wave.vgpr(source, 0), wave.exec());
    let permutation = dpp.permutation().expect("the program was checked");
    let takes_derivative = wave.pixels.is_some() && matches!(permutation, Permutation::Quad(_));
    let mut enabled = 0;
    // The kernel also runs on the inactive lanes, whose values must be in its range.
    *values = Values::default();
    for lane in lanes(exec) {
        let place = lane as u8 % 16;
        let from = match permutation {
            Permutation::Quad(selectors) => Some(place & !3 | selectors >> (place % 4 * 2) & 3),
            Permutation::ShiftLeft(count) => Some(place + count).filter(|&from| from < 16),
            Permutation::ShiftRight(count) => place.checked_sub(count),
            Permutation::RotateRight(count) => Some((place + 16 - count) % 16),
            Permutation::Mirror => Some(place ^ 15),
            Permutation::HalfMirror => Some(place ^ 7),
            Permutation::Share(from) => Some(from),
            Permutation::Xor(mask) => Some(place ^ mask),
        };
        let word = match from.map(|from| lane & !15 | usize::from(from)) {
            Some(from) if dpp.fetch_inactive || exec >> from & 1 != 0 => register.get(from),
            _ if takes_derivative => Word::GARBAGE,
            _ if dpp.bound_control => Word::new(0),
            _ => continue,
        };
        values.set(lane, word.into());
        enabled |=
            u64::from(dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (place / 4) & 1) << lane;
    }
    enabled
}

/// `ds_swizzle_b32`, `ds_permute_b32` and `ds_bpermute_b32`, which stay within 32 lanes.
pub fn permute_through_lds(wave: &mut Wave, instruction: &Instruction, offset: u16) -> Result {
    let &Instruction { op, defs: [def, _], operands: [address, data, ..], .. } = instruction;
    let exec = wave.exec();
    let addresses = wave.vgpr(address, 0).clone();
    let addressed = |lane: usize| {
        let address = addresses.get(lane).rearrange(|bits| bits & 0x7f).value()?;
        Some(lane & 32 | ((address as usize + usize::from(offset)) / 4 % 32))
    };
    let swizzles = op == Op::ds_swizzle_b32;
    if swizzles && offset >= 0xc000 {
        return unknown("a rotating or FFT swizzle");
    }
    let data: Vgpr = wave.vgpr(if swizzles { address } else { data }, 0).clone();
    let (pattern, within_quad) = (usize::from(offset), swizzles && offset >= 0x8000);
    let inactive = if within_quad && wave.pixels.is_some() { Word::GARBAGE } else { Word::new(0) };
    let read = |from: usize| if exec >> from & 1 != 0 { data.get(from) } else { inactive };
    for lane in lanes(exec) {
        let word = match op {
            _ if within_quad => read(lane & !3 | pattern >> (lane % 4 * 2) & 3),
            _ if swizzles => {
                read(lane & 32 | ((lane & pattern | pattern >> 5) ^ pattern >> 10) & 31)
            }
            Op::ds_bpermute_b32 => addressed(lane).map_or(Word::GARBAGE, read),
            _ if lanes(exec).any(|from| addressed(from).is_none()) => Word::GARBAGE,
            _ => lanes(exec)
                .filter(|&from| addressed(from) == Some(lane))
                .last()
                .map_or(inactive, read),
        };
        wave.vgpr_mut(def, 0).set(lane, word);
    }
    Ok(())
}
