//! 64-bit integer arithmetic, most of which the hardware does a dword at a time.

use super::*;
use crate::backend::ir::Alu;
use crate::isa::Op::*;

type Pair = [Operand; 2];

impl Selector<'_> {
    pub(super) fn wide_constant(&mut self, bits: u64) -> Operand {
        match isa::Operand::inline(bits, isa::Type::I64) {
            Some(_) if i32::try_from(bits as i64).is_ok() => {
                Operand::new(Source::Constant(bits as u32), 4)
            }
            _ => {
                self.collect(&[bits, bits >> 32].map(|it| Operand::constant(it as u32)), Bank::Sgpr)
            }
        }
    }

    pub(super) fn wide_integer(&mut self, value: Value, alu: Alu, scalar: bool) -> Result<Operand> {
        let args = self.function.args(value);
        let whole_op = match (alu, scalar) {
            (Alu::Shl, true) => Some(s_lshl_b64),
            (Alu::UShr, true) => Some(s_lshr_b64),
            (Alu::IShr, true) => Some(s_ashr_i64),
            (Alu::Not, true) => Some(s_not_b64),
            (Alu::And, true) => Some(s_and_b64),
            (Alu::Or, true) => Some(s_or_b64),
            (Alu::Xor, true) => Some(s_xor_b64),
            (Alu::Shl, false) => Some(v_lshlrev_b64),
            (Alu::UShr, false) => Some(v_lshrrev_b64),
            (Alu::IShr, false) => Some(v_ashrrev_i64),
            _ => None,
        };
        if let Some(op) = whole_op {
            let mut operands: tuples::Parts = args.iter().map(|&arg| self.operand(arg)).collect();
            if !scalar {
                operands.reverse();
            }
            return Ok(self.alu(op, &operands));
        }
        let (x, y) = (self.pair(args[0]), self.pair(args[args.len() - 1]));
        let mut each = |op| [0, 1].map(|dword| self.alu(op, &[x[dword], y[dword]]));
        let pair = match alu {
            Alu::And => each(v_and_b32),
            Alu::Or => each(v_or_b32),
            Alu::Xor => each(v_xor_b32),
            Alu::Not => x.map(|dword| self.alu(v_not_b32, &[dword])),
            Alu::IAdd => self.wide_add(x, y),
            Alu::ISub if scalar => self.with_carry([s_sub_u32, s_subb_u32], x, y),
            Alu::ISub => self.with_carry([v_sub_co_u32, v_sub_co_ci_u32], x, y),
            Alu::IMul => self.wide_multiply(x, y, scalar),
            Alu::IAbs => {
                let sign = self.alu(v_ashrrev_i32, &[Operand::constant(31), x[1]]);
                let flipped = x.map(|dword| self.alu(v_xor_b32, &[dword, sign]));
                self.with_carry([v_sub_co_u32, v_sub_co_ci_u32], flipped, [sign; 2])
            }
            Alu::IMin | Alu::IMax | Alu::UMin | Alu::UMax => {
                let takes_first = self.with_modifiers(wide_extremum_test(alu), args);
                [0, 1].map(|dword| self.alu(v_cndmask_b32, &[y[dword], x[dword], takes_first]))
            }
            other => return Err(no_instruction(other)),
        };
        Ok(self.join(value, &pair))
    }

    pub(super) fn wide_add(&mut self, x: Pair, y: Pair) -> Pair {
        match x.iter().chain(&y).any(|&dword| self.is_vgpr(dword)) {
            true => self.with_carry([v_add_co_u32, v_add_co_ci_u32], x, y),
            false => self.with_carry([s_add_u32, s_addc_u32], x, y),
        }
    }

    fn with_carry(&mut self, ops: [Op; 2], x: Pair, y: Pair) -> Pair {
        let low = self.alu(ops[0], &[x[0], y[0]]);
        let carry = self.result(1);
        [low, self.alu(ops[1], &[x[1], y[1], carry])]
    }

    fn wide_multiply(&mut self, x: Pair, y: Pair, scalar: bool) -> Pair {
        let (multiply, add, low, mut high) = if scalar {
            let [low, high] = [s_mul_i32, s_mul_hi_u32].map(|op| self.alu(op, &[x[0], y[0]]));
            (s_mul_i32, s_add_i32, low, high)
        } else {
            let zero = self.wide_constant(0);
            let product = self.alu(v_mad_u64_u32, &[x[0], y[0], zero]);
            let pair = self.split(product, &[2, 2]);
            (v_mul_lo_u32, v_add_nc_u32, pair[0], pair[1])
        };
        for factors in [[x[0], y[1]], [x[1], y[0]]] {
            if factors.iter().all(|factor| factor.as_constant() != Some(0)) {
                let cross = self.alu(multiply, &factors);
                high = self.alu(add, &[high, cross]);
            }
        }
        [low, high]
    }
}

/// The comparison that holds where a minimum or maximum is its first argument.
pub fn wide_extremum_test(alu: Alu) -> Op {
    match alu {
        Alu::IMin => v_cmp_lt_i64,
        Alu::IMax => v_cmp_gt_i64,
        Alu::UMin => v_cmp_lt_u64,
        _ => v_cmp_gt_u64,
    }
}
