//! The scalar ALU and program control.

use super::memory::CODE;
use super::order::Order;
use super::program::Step;
use super::wave::{State, Wave};
use super::word::{Wide, Word, lanes, low_bits, whole_quads};
use super::{Machine, Result, illegal, strayed, unknown};
use crate::isa::{Fields, Format, Instruction, Op, Operand, Reg, Type, Wait};
use crate::verify::world::World;
use Op::*;

const MESSAGE_ORDERED_DONE: u16 = 7;
const MESSAGE_ALLOCATE: u16 = 9;
/// `hwreg(HW_REG_FLAT_SCR_LO)`, all 32 bits; the high half has the next number.
const FLAT_SCRATCH: u16 = 31 << 11 | 20;
/// `hwreg(HW_REG_MODE)` with no field selected.
const MODE: u16 = 1;
/// The 3 bits of `HW_REG_POPS_PACKER`, and the 20 of `HW_REG_SHADER_CYCLES`.
const PACKER: u16 = 2 << 11 | 25;
const CYCLES: u16 = 19 << 11 | 29;

fn immediate(instruction: &Instruction) -> u16 {
    if let Fields::Immediate(immediate) = instruction.fields { immediate } else { 0 }
}

pub fn execute(wave: &mut Wave, step: &Step, world: &World) -> Result {
    let instruction = &step.instruction;
    let &Instruction { op, defs: [def, _], operands, .. } = instruction;
    let immediate = immediate(instruction);
    if let Some(order) = &mut wave.order
        && operands.iter().any(|operand| matches!(operand, Operand::Reg(Reg::EXITING_WAVE, _)))
    {
        let exiting = order.poll();
        wave.set_sgpr(Reg::EXITING_WAVE, exiting);
    }
    match op {
        s_getreg_b32 if immediate == CYCLES => wave.set_scalar(def, Wide::new(world.clock(false))),
        s_getpc_b64 => wave.set_scalar(def, Wide::new(CODE + u64::from(step.offset) + 4)),
        s_waitcnt_vscnt if operands[0].registers().is_empty() => {
            wave.pending.stores = wave.pending.stores.min(immediate.into());
        }
        s_setreg_b32 | s_setreg_imm32_b32 => {
            set_hardware_register(wave, immediate, wave.lane(operands[0], 0))?
        }
        s_getreg_b32 | s_waitcnt_vscnt => return unknown("a read of the hardware's state"),
        s_movrels_b32 | s_movrels_b64 => {
            let source = indexed(wave, operands[0])?;
            wave.pending.check_read(source, u64::MAX)?;
            wave.set_scalar(def, wave.scalar(source, op.operands()[0]));
        }
        s_movreld_b32 | s_movreld_b64 => {
            let def = indexed(wave, def)?;
            wave.pending.check_write(def, u64::MAX, instruction)?;
            wave.set_scalar(def, wave.scalar(operands[0], op.operands()[0]));
        }
        _ => arithmetic(wave, instruction),
    }
    Ok(())
}

fn indexed(wave: &Wave, base: Operand) -> Result<Operand> {
    let end =
        wave.sgpr(Reg::M0).value().and_then(|index| index.checked_add(base.registers().end as u32));
    match end.filter(|&end| {
        end <= wave.sgpr_count.min(Reg::VCC.0.into()) && !base.registers().is_empty()
    }) {
        Some(end) => Ok(Operand::Reg(Reg(end as u16 - u16::from(base.dwords())), base.dwords())),
        None => strayed("m0 indexes past the declared SGPRs"),
    }
}

fn set_hardware_register(wave: &mut Wave, register: u16, value: Word) -> Result {
    let (first, count) = (register >> 6 & 31, (register >> 11) + 1);
    match value.value() {
        _ if register & !1 == FLAT_SCRATCH => wave.flat_scratch[usize::from(register & 1)] = value,
        _ if register == PACKER => wave.order.iter_mut().for_each(|order| order.listen(value)),
        Some(value) if register & 63 == MODE && (first | count) % 2 == 0 && first + count <= 8 => {
            set_mode(wave, first / 2..(first + count) / 2, value)?;
        }
        _ => return unknown("a write to the hardware's state"),
    }
    Ok(())
}

/// Sets these two-bit fields of the mode register.
fn set_mode(wave: &mut Wave, fields: std::ops::Range<u16>, value: u32) -> Result {
    for (index, field) in fields.enumerate() {
        let mode = &mut wave.mode;
        let flags = [
            &mut mode.round_to_zero_32,
            &mut mode.round_to_zero_16_64,
            &mut mode.keep_denormals_32,
            &mut mode.keep_denormals_16_64,
        ];
        *flags[usize::from(field)] = match value >> (2 * index) & 3 {
            0 => false,
            3 => true,
            _ => return unknown("a float mode that Vulkan does not have"),
        };
    }
    Ok(())
}

fn arithmetic(wave: &mut Wave, instruction: &Instruction) {
    let &Instruction { op, defs: [def, _], operands, .. } = instruction;
    let source = |index: usize| match (operands[index], op.operands().get(index)) {
        (Operand::Literal(bits), Some(Type::I64)) if op.name().ends_with("i64") => {
            Wide::new(bits as i32 as u64)
        }
        (operand, ty) => wave.scalar(operand, ty.copied().unwrap_or(Type::I32)),
    };
    let exec = Operand::Reg(Reg::EXEC, def.dwords());
    let constant = immediate(instruction);
    let constant =
        if op.name().ends_with("u32") { constant.into() } else { constant as i16 as u32 };
    let (a, b) = match op.format() {
        Format::Sopk if op.defs().is_empty() => (source(0), Word::new(constant).into()),
        Format::Sopk if op.is_tied() => (Word::new(constant).into(), wave.scalar(def, Type::I32)),
        Format::Sopk => (Word::new(constant).into(), Wide::new(0)),
        _ if op.writes_exec() => (source(0), wave.scalar(exec, Type::I64)),
        _ if op.is_tied() => (source(0), wave.scalar(def, Type::I64)),
        _ => (source(0), source(1)),
    };
    let scc = if op.reads_scc() { wave.sgpr(Reg::SCC).into() } else { Wide::new(0) };

    let (bits, flag) = compute(op, a.bits, b.bits, scc.bits & 1);
    let mut result = Wide::new(bits);
    let mut flag = Word::new(flag.into());
    if a.garbage | b.garbage | scc.garbage != 0 {
        // What differs between the extremes of the garbage depends on it. So may any compare but
        // a test of one bit, or an ordering of two numbers whose signs are known.
        let extremes_tell = match op.name().split('_').nth(2) {
            Some("lt" | "le" | "gt" | "ge") => (a.garbage | b.garbage) >> 31 == 0,
            _ => op.name().starts_with("s_bitcmp") && b.garbage == 0,
        };
        flag.garbage = (op.defs().is_empty() && !extremes_tell).into();
        for fill in 0..8 {
            let other = compute(
                op,
                a.filled(fill & 1 != 0),
                b.filled(fill & 2 != 0),
                scc.filled(fill & 4 != 0) & 1,
            );
            result.garbage |= other.0 ^ bits;
            flag.garbage |= u32::from(other.1) ^ flag.bits;
        }
    }
    if op.writes_exec() {
        wave.set_scalar(def, if op.name().contains("saveexec") { b } else { result });
        wave.set_scalar(exec, result);
    } else {
        wave.set_scalar(def, result);
    }
    if op.writes_scc() {
        wave.set_sgpr(Reg::SCC, flag);
    }
}

/// The result and `scc`. `b` is `exec`, or the old result, for the opcodes that read one of them.
fn compute(op: Op, a: u64, b: u64, scc: u64) -> (u64, bool) {
    let width = if matches!(op.defs(), [Type::I64]) { 64 } else { 32 };
    let (signed_a, signed_b) = (i64::from(a as i32), i64::from(b as i32));
    let amount = b as u32 % width;
    let carried = |sum: u64| (sum, sum >> 32 != 0);
    let overflowed = |sum: i64| (sum as u64, sum != i64::from(sum as i32));
    let chosen = |first: bool| (if first { a } else { b }, first);
    let position = |count: u32, width: u32| if count >= width { u64::MAX } else { count.into() };
    let bits = match op {
        s_add_u32 | s_addc_u32 => return carried(a + b + scc),
        s_sub_u32 | s_subb_u32 => return carried(a.wrapping_sub(b + scc)),
        s_add_i32 | s_addk_i32 => return overflowed(signed_a + signed_b),
        s_sub_i32 => return overflowed(signed_a - signed_b),
        s_lshl1_add_u32 => return carried((a << 1) + b),
        s_lshl2_add_u32 => return carried((a << 2) + b),
        s_lshl3_add_u32 => return carried((a << 3) + b),
        s_lshl4_add_u32 => return carried((a << 4) + b),
        s_min_i32 => return chosen(signed_a < signed_b),
        s_min_u32 => return chosen(a < b),
        s_max_i32 => return chosen(signed_a > signed_b),
        s_max_u32 => return chosen(a > b),
        s_cselect_b32 | s_cselect_b64 | s_cmov_b32 | s_cmov_b64 | s_cmovk_i32 => {
            return chosen(scc != 0);
        }

        s_cmp_eq_i32 | s_cmp_eq_u32 | s_cmp_eq_u64 | s_cmpk_eq_i32 | s_cmpk_eq_u32 => {
            return (0, a == b);
        }
        s_cmp_lg_i32 | s_cmp_lg_u32 | s_cmp_lg_u64 | s_cmpk_lg_i32 | s_cmpk_lg_u32 => {
            return (0, a != b);
        }
        s_cmp_gt_i32 | s_cmpk_gt_i32 => return (0, signed_a > signed_b),
        s_cmp_ge_i32 | s_cmpk_ge_i32 => return (0, signed_a >= signed_b),
        s_cmp_lt_i32 | s_cmpk_lt_i32 => return (0, signed_a < signed_b),
        s_cmp_le_i32 | s_cmpk_le_i32 => return (0, signed_a <= signed_b),
        s_cmp_gt_u32 | s_cmpk_gt_u32 => return (0, a > b),
        s_cmp_ge_u32 | s_cmpk_ge_u32 => return (0, a >= b),
        s_cmp_lt_u32 | s_cmpk_lt_u32 => return (0, a < b),
        s_cmp_le_u32 | s_cmpk_le_u32 => return (0, a <= b),
        s_bitcmp0_b32 => !a >> (b % 32) & 1,
        s_bitcmp1_b32 => a >> (b % 32) & 1,
        s_bitcmp0_b64 => !a >> (b % 64) & 1,
        s_bitcmp1_b64 => a >> (b % 64) & 1,

        s_mov_b32 | s_mov_b64 | s_movk_i32 => a,
        s_not_b32 | s_not_b64 => !a,
        s_and_b32 | s_and_b64 | s_and_saveexec_b32 | s_and_saveexec_b64 => a & b,
        s_or_b32 | s_or_b64 | s_or_saveexec_b32 | s_or_saveexec_b64 => a | b,
        s_xor_b32 | s_xor_b64 | s_xor_saveexec_b32 | s_xor_saveexec_b64 => a ^ b,
        s_andn2_b32 | s_andn2_b64 | s_andn2_saveexec_b32 | s_andn2_saveexec_b64
        | s_andn2_wrexec_b32 | s_andn2_wrexec_b64 => a & !b,
        s_andn1_saveexec_b32 | s_andn1_saveexec_b64 | s_andn1_wrexec_b32 | s_andn1_wrexec_b64 => {
            !a & b
        }
        s_orn2_b32 | s_orn2_b64 | s_orn2_saveexec_b32 | s_orn2_saveexec_b64 => a | !b,
        s_orn1_saveexec_b32 | s_orn1_saveexec_b64 => !a | b,
        s_nand_b32 | s_nand_b64 | s_nand_saveexec_b32 | s_nand_saveexec_b64 => !(a & b),
        s_nor_b32 | s_nor_b64 | s_nor_saveexec_b32 | s_nor_saveexec_b64 => !(a | b),
        s_xnor_b32 | s_xnor_b64 | s_xnor_saveexec_b32 | s_xnor_saveexec_b64 => !(a ^ b),

        s_lshl_b32 | s_lshl_b64 => a << amount,
        s_lshr_b32 | s_lshr_b64 => a >> amount,
        s_ashr_i32 => (signed_a >> amount) as u64,
        s_ashr_i64 => (a as i64 >> amount) as u64,
        s_bfm_b32 | s_bfm_b64 => low_bits(a as u32 % width) << amount,
        s_bfe_u32 | s_bfe_u64 => a >> amount & low_bits(b as u32 >> 16 & 127),
        s_bfe_i32 => signed_field(signed_a >> amount, b as u32 >> 16 & 127),
        s_bfe_i64 => signed_field(a as i64 >> amount, b as u32 >> 16 & 127),
        s_sext_i32_i8 => a as i8 as u64,
        s_sext_i32_i16 => a as i16 as u64,
        s_pack_ll_b32_b16 => a & 0xffff | b << 16,
        s_pack_lh_b32_b16 => a & 0xffff | b & !0xffff,
        s_pack_hh_b32_b16 => a >> 16 | b & !0xffff,
        s_bitset0_b32 | s_bitset0_b64 => b & !(1 << (a as u32 % width)),
        s_bitset1_b32 | s_bitset1_b64 => b | 1 << (a as u32 % width),

        s_mul_i32 | s_mulk_i32 => a * b,
        s_mul_hi_u32 => (a * b) >> 32,
        s_mul_hi_i32 => ((signed_a * signed_b) >> 32) as u64,
        s_abs_i32 => signed_a.unsigned_abs(),
        s_absdiff_i32 => (a as i32).wrapping_sub(b as i32).unsigned_abs().into(),

        s_wqm_b32 | s_wqm_b64 => whole_quads(a),
        s_quadmask_b32 | s_quadmask_b64 => lanes(a).fold(0, |quads, lane| quads | 1 << (lane / 4)),
        s_bitreplicate_b64_b32 => lanes(a).map(|bit| 3 << (2 * bit)).sum(),
        s_brev_b32 | s_brev_b64 => a.reverse_bits() >> (64 - width),
        s_bcnt0_i32_b32 => (a as u32).count_zeros().into(),
        s_bcnt0_i32_b64 => a.count_zeros().into(),
        s_bcnt1_i32_b32 | s_bcnt1_i32_b64 => a.count_ones().into(),
        s_ff0_i32_b32 => position(a.trailing_ones(), 32),
        s_ff0_i32_b64 => position(a.trailing_ones(), 64),
        s_ff1_i32_b32 | s_ff1_i32_b64 => position(a.trailing_zeros(), 64),
        s_flbit_i32_b32 => position((a as u32).leading_zeros(), 32),
        s_flbit_i32_b64 => position(a.leading_zeros(), 64),
        s_flbit_i32 => position((a as i32 ^ a as i32 >> 31).leading_zeros(), 32),
        s_flbit_i32_i64 => position((a as i64 ^ a as i64 >> 63).leading_zeros(), 64),
        _ => unreachable!("{} is no scalar arithmetic", op.name()),
    } & low_bits(width);
    (bits, bits != 0)
}

/// The low `count` bits, with their sign extended.
pub fn signed_field(value: i64, count: u32) -> u64 {
    let unused = 64u32.saturating_sub(count);
    if count == 0 { 0 } else { (value << unused >> unused) as u64 }
}

impl Machine<'_> {
    pub(super) fn control(&mut self, wave: &mut Wave, step: &Step) -> Result {
        let op = step.instruction.op;
        let immediate = immediate(&step.instruction);
        let condition = match op {
            s_branch => Some((Reg::NULL, 0)),
            s_cbranch_scc0 => Some((Reg::SCC, 0)),
            s_cbranch_scc1 => Some((Reg::SCC, 1)),
            s_cbranch_vccnz => Some((Reg::VCCZ, 0)),
            s_cbranch_vccz => Some((Reg::VCCZ, 1)),
            s_cbranch_execnz => Some((Reg::EXECZ, 0)),
            s_cbranch_execz => Some((Reg::EXECZ, 1)),
            _ => None,
        };
        if let Some((flag, taken)) = condition {
            let flag = wave.sgpr(flag);
            if flag.garbage != 0 {
                return strayed("it branches on something that has no value");
            } else if flag.bits == taken {
                wave.next = step.target;
            }
            return Ok(());
        }
        match op {
            s_endpgm => {
                wave.state = State::Ended;
                Order::check_end(wave)?;
                self.exports.end_wave(self.abi, wave)?;
            }
            s_barrier => wave.state = State::AtBarrier,
            s_waitcnt => wave.pending.wait(Wait::unpack(immediate)),
            s_sendmsg if immediate == MESSAGE_ALLOCATE => self.exports.allocate(self.abi, wave)?,
            s_sendmsg if immediate == MESSAGE_ORDERED_DONE => Order::finish(wave)?,
            s_sendmsg => return unknown(format!("the message {immediate}")),
            s_round_mode => set_mode(wave, 0..2, immediate.into())?,
            s_denorm_mode => set_mode(wave, 2..4, immediate.into())?,
            s_code_end => return illegal("it runs past the end of its code"),
            // The rest only affects timing.
            _ => {}
        }
        Ok(())
    }
}
