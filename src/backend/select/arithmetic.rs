//! Arithmetic that takes one instruction, or nearly so.

use super::*;
use crate::backend::ir::Alu;
use crate::backend::optimize::max_value;
use crate::isa::Op::*;

/// The opcode for 16, 32 or 64 bits.
pub fn by_width<T: Copy>(ty: Type, choices: [T; 3]) -> T {
    choices[ty.bits().ilog2() as usize - 4]
}

/// 1.0 at each width, as a source of that width holds it.
const ONE: [u32; 3] = [0x3c00, 0x3f80_0000, 0x3ff0_0000];

impl Selector<'_> {
    pub(super) fn arithmetic(&mut self, value: Value, alu: Alu) -> Result<Operand> {
        let (ty, args) = (self.function[value].ty, self.function.args(value));
        let is_scalar = self.placement.is_scalar_work(self.function, value);
        match alu {
            Alu::Select => Ok(self.select(value, is_scalar)),
            Alu::FToF | Alu::FToI | Alu::FToU | Alu::IToF | Alu::UToF | Alu::FExponent => {
                Ok(self.convert_float(alu, ty, args[0]))
            }
            Alu::ZeroExtend | Alu::SignExtend => Ok(self.extend(value, alu == Alu::SignExtend)),
            Alu::Truncate => Ok(self.truncate(ty, args[0])),
            Alu::Pack => Ok(self.pack(args, is_scalar)),
            Alu::FSaturate => {
                let result = self.scaled(args[0]);
                self.last().fields =
                    Fields::Vop3(Modifiers { clamp: true, ..self.last().modifiers() });
                Ok(result)
            }
            Alu::FNeg if !is_scalar && ty != Type::B64 => Ok(self.scaled(value)),
            Alu::FAbs if !is_scalar && ty == Type::B16 => Ok(self.scaled(value)),
            Alu::FNeg | Alu::FAbs => Ok(self.change_sign(value, alu, is_scalar)),
            _ => match float_op(alu, ty) {
                Some(op) => Ok(self.with_modifiers(op, args)),
                None if ty == Type::B64 => self.wide_integer(value, alu, is_scalar),
                None if is_scalar => self.scalar_integer(alu, args),
                None => self.vector_integer(alu, ty, args),
            },
        }
    }

    /// A VALU instruction, with negations and absolute values folded into its float sources.
    pub(super) fn with_modifiers(&mut self, op: Op, args: &[Value]) -> Operand {
        let mut modifiers = Modifiers::default();
        let mut operands = [Operand::undef(); 3];
        for (index, &arg) in args.iter().enumerate() {
            operands[index] = match op.operands()[index].is_float() {
                true => self.float_source(arg, index, &mut modifiers),
                false => self.operand(arg),
            };
        }
        self.modified_alu(op, &operands[..args.len()], modifiers)
    }

    fn float_source(&mut self, mut value: Value, index: usize, found: &mut Modifiers) -> Operand {
        loop {
            match self.function[value].op {
                ir::Op::Alu(Alu::FNeg) => found.neg ^= !found.abs & 1 << index,
                ir::Op::Alu(Alu::FAbs) => found.abs |= 1 << index,
                _ => break,
            }
            value = self.function.args(value)[0];
        }
        match (self.function.as_const(value), self.function[value].ty) {
            (Some(bits), Type::B64) if bits as u32 == 0 => {
                Operand::new(Source::Constant((bits >> 32) as u32), 4)
            }
            (Some(_), Type::B64) => {
                let pair = self.pair(value);
                self.collect(&pair, Bank::Sgpr)
            }
            _ => self.operand(value),
        }
    }

    /// A multiplication by 1, which carries modifiers until the combiner finds them a producer.
    fn scaled(&mut self, value: Value) -> Operand {
        let ty = self.function[value].ty;
        let mut modifiers = Modifiers::default();
        let source = self.float_source(value, 0, &mut modifiers);
        let one = Operand::new(Source::Constant(by_width(ty, ONE)), source.halves);
        let multiply = by_width(ty, [v_mul_f16, v_mul_f32, v_mul_f64]);
        self.modified_alu(multiply, &[source, one], modifiers)
    }

    fn change_sign(&mut self, value: Value, alu: Alu, is_scalar: bool) -> Operand {
        let (ty, arg) = (self.function[value].ty, self.function.args(value)[0]);
        let sign = by_width(ty, [0x8000, 1 << 31, 1 << 31]);
        let (ops, mask) = match alu {
            Alu::FNeg => ([v_xor_b32, s_xor_b32], Operand::constant(sign)),
            _ => ([v_and_b32, s_and_b32], Operand::constant(!sign)),
        };
        let top = self.dwords(arg, ty.dwords() - 1, 1);
        let top = self.alu(ops[usize::from(is_scalar)], &[top, mask]);
        if ty != Type::B64 {
            return top;
        }
        let low = self.dwords(arg, 0, 1);
        self.join(value, &[low, top])
    }

    fn select(&mut self, value: Value, is_scalar: bool) -> Operand {
        let (ty, args) = (self.function[value].ty, self.function.args(value));
        let mut parts = tuples::Parts::new();
        if is_scalar {
            let step = if ty.dwords() % 2 == 0 { 2 } else { 1 };
            for first in (0..ty.dwords()).step_by(step as usize) {
                let mut arms = [1, 2].map(|arm| self.dwords(args[arm], first, step));
                let (scc, negated) = self.test(args[0]);
                arms.rotate_left(negated.into());
                let op = if step == 2 { s_cselect_b64 } else { s_cselect_b32 };
                parts.push(self.alu(op, &[arms[0], arms[1], scc]));
            }
            return self.join(value, &parts);
        }
        let (mask, negated) = self.condition(args[0]);
        let mask = self.mask_in_register(mask);
        let arms = if negated { [args[1], args[2]] } else { [args[2], args[1]] };
        if ty == Type::B32 {
            let mut modifiers = Modifiers::default();
            let [no, yes] = [0, 1].map(|arm| self.float_source(arms[arm], arm, &mut modifiers));
            let result = self.alu(v_cndmask_b32, &[no, yes, mask]);
            self.last().fields = Fields::Vop3(modifiers);
            return result;
        }
        for dword in 0..ty.dwords() {
            let [no, yes] = arms.map(|arm| self.dwords(arm, dword, 1));
            parts.push(self.alu(v_cndmask_b32, &[no, yes, mask]));
        }
        if ty == Type::B16 { self.low_half(parts[0]) } else { self.join(value, &parts) }
    }

    fn scalar_integer(&mut self, alu: Alu, args: &[Value]) -> Result<Operand> {
        let mut operands: tuples::Parts = args.iter().map(|&arg| self.operand(arg)).collect();
        let op = match alu {
            Alu::IAdd => s_add_i32,
            Alu::ISub => s_sub_i32,
            Alu::IMul => s_mul_i32,
            Alu::IMin => s_min_i32,
            Alu::IMax => s_max_i32,
            Alu::UMin => s_min_u32,
            Alu::UMax => s_max_u32,
            Alu::IAbs => s_abs_i32,
            Alu::And => s_and_b32,
            Alu::Or => s_or_b32,
            Alu::Xor => s_xor_b32,
            Alu::Not => s_not_b32,
            Alu::Shl => s_lshl_b32,
            Alu::UShr => s_lshr_b32,
            Alu::IShr => s_ashr_i32,
            Alu::UMulHigh => s_mul_hi_u32,
            Alu::IMulHigh => s_mul_hi_i32,
            Alu::BitCount => s_bcnt1_i32_b32,
            Alu::BitReverse => s_brev_b32,
            Alu::TrailingZeros => s_ff1_i32_b32,
            Alu::LeadingZeros => s_flbit_i32_b32,
            Alu::LeadingSignBits => s_flbit_i32,
            Alu::UBitField | Alu::IBitField => {
                let [offset, count] = [1, 2].map(|at| operands[at].as_constant().unwrap_or(0) & 31);
                operands.truncate(1);
                operands.push(Operand::constant(count << 16 | offset));
                if alu == Alu::UBitField { s_bfe_u32 } else { s_bfe_i32 }
            }
            other => return Err(no_instruction(other)),
        };
        Ok(self.alu(op, &operands))
    }

    fn vector_integer(&mut self, alu: Alu, ty: Type, args: &[Value]) -> Result<Operand> {
        let mut operands: tuples::Parts = args.iter().map(|&arg| self.operand(arg)).collect();
        let sized = |narrow, full| if ty == Type::B16 { narrow } else { full };
        let fit_24_bits = || args.iter().all(|&arg| max_value(self.function, arg) >> 24 == 0);
        let below_factor = operands.get(1).and_then(|it| it.as_constant()?.checked_sub(1));
        let op = match alu {
            Alu::IAdd => sized(v_add_nc_u16, v_add_nc_u32),
            Alu::ISub => sized(v_sub_nc_u16, v_sub_nc_u32),
            Alu::IMul if ty == Type::B32 && fit_24_bits() => v_mul_u32_u24,
            // A shift and an addition in one take a quarter of the time.
            Alu::IMul if ty == Type::B32 && below_factor.is_some_and(u32::is_power_of_two) => {
                operands[1] = Operand::constant(below_factor.map_or(0, u32::ilog2));
                operands.push(operands[0]);
                v_lshl_add_u32
            }
            Alu::IMul => sized(v_mul_lo_u16, v_mul_lo_u32),
            Alu::IMin => sized(v_min_i16, v_min_i32),
            Alu::IMax => sized(v_max_i16, v_max_i32),
            Alu::UMin => sized(v_min_u16, v_min_u32),
            Alu::UMax => sized(v_max_u16, v_max_u32),
            Alu::IAbs => {
                let subtract = sized(v_sub_nc_u16, v_sub_nc_u32);
                let opposite = self.alu(subtract, &[Operand::constant(0), operands[0]]);
                operands.push(opposite);
                sized(v_max_i16, v_max_i32)
            }
            Alu::And => v_and_b32,
            Alu::Or => v_or_b32,
            Alu::Xor => v_xor_b32,
            Alu::Not => v_not_b32,
            Alu::Shl => sized(v_lshlrev_b16, v_lshlrev_b32),
            Alu::UShr => sized(v_lshrrev_b16, v_lshrrev_b32),
            Alu::IShr => sized(v_ashrrev_i16, v_ashrrev_i32),
            Alu::UMulHigh if fit_24_bits() => v_mul_hi_u32_u24,
            Alu::UMulHigh => v_mul_hi_u32,
            Alu::IMulHigh => v_mul_hi_i32,
            Alu::UBitField => v_bfe_u32,
            Alu::IBitField => v_bfe_i32,
            Alu::BitCount => {
                operands.push(Operand::constant(0));
                v_bcnt_u32_b32
            }
            Alu::BitReverse => v_bfrev_b32,
            Alu::TrailingZeros => v_ffbl_b32,
            Alu::LeadingZeros => v_ffbh_u32,
            Alu::LeadingSignBits => v_ffbh_i32,
            Alu::UDot4 => v_dot4_u32_u8,
            Alu::IDot4 => v_dot4_i32_i8,
            Alu::PackUint => v_cvt_pk_u16_u32,
            Alu::PackSint => v_cvt_pk_i16_i32,
            other => return Err(no_instruction(other)),
        };
        if matches!(alu, Alu::Shl | Alu::UShr | Alu::IShr) {
            operands.swap(0, 1);
        }
        let result = self.alu(op, &operands);
        if op.format() == isa::Format::Vop3p {
            self.last().fields = Fields::Vop3(Modifiers::PLAIN_PACKED);
        }
        Ok(if ty == Type::B16 { self.low_half(result) } else { result })
    }
}

fn float_op(alu: Alu, ty: Type) -> Option<Op> {
    let sized = |ops| Some(by_width(ty, ops));
    let narrow = |half, single| by_width(ty, [Some(half), Some(single), None]);
    match alu {
        Alu::FAdd => sized([v_add_f16, v_add_f32, v_add_f64]),
        Alu::FMul => sized([v_mul_f16, v_mul_f32, v_mul_f64]),
        Alu::FFma => sized([v_fma_f16, v_fma_f32, v_fma_f64]),
        Alu::FMin => sized([v_min_f16, v_min_f32, v_min_f64]),
        Alu::FMax => sized([v_max_f16, v_max_f32, v_max_f64]),
        Alu::FFloor => sized([v_floor_f16, v_floor_f32, v_floor_f64]),
        Alu::FCeil => sized([v_ceil_f16, v_ceil_f32, v_ceil_f64]),
        Alu::FTrunc => sized([v_trunc_f16, v_trunc_f32, v_trunc_f64]),
        Alu::FRoundEven => sized([v_rndne_f16, v_rndne_f32, v_rndne_f64]),
        Alu::FFract => sized([v_fract_f16, v_fract_f32, v_fract_f64]),
        Alu::FRcp => sized([v_rcp_f16, v_rcp_f32, v_rcp_f64]),
        Alu::FRsq => sized([v_rsq_f16, v_rsq_f32, v_rsq_f64]),
        Alu::FSqrt => sized([v_sqrt_f16, v_sqrt_f32, v_sqrt_f64]),
        Alu::FLdexp => sized([v_ldexp_f16, v_ldexp_f32, v_ldexp_f64]),
        Alu::FMantissa => sized([v_frexp_mant_f16, v_frexp_mant_f32, v_frexp_mant_f64]),
        Alu::FExp2 => narrow(v_exp_f16, v_exp_f32),
        Alu::FLog2 => narrow(v_log_f16, v_log_f32),
        Alu::FSin => narrow(v_sin_f16, v_sin_f32),
        Alu::FCos => narrow(v_cos_f16, v_cos_f32),
        Alu::FMulLegacy => Some(v_mul_legacy_f32),
        Alu::FFmaLegacy => Some(v_fma_legacy_f32),
        Alu::CubeFace => Some(v_cubeid_f32),
        Alu::CubeS => Some(v_cubesc_f32),
        Alu::CubeT => Some(v_cubetc_f32),
        Alu::CubeMajor => Some(v_cubema_f32),
        Alu::PackHalfTowardZero => Some(v_cvt_pkrtz_f16_f32),
        Alu::PackUnorm => Some(v_cvt_pknorm_u16_f32),
        Alu::PackSnorm => Some(v_cvt_pknorm_i16_f32),
        _ => None,
    }
}
