//! Two instructions that the hardware also has as one.

use super::{At, Combiner};
use crate::backend::mir::{Def, Instr, Operand};
use crate::isa::Op::{self, *};
use crate::isa::{Fields, Modifiers, OutputModifier};

/// The opcode that does `outer` to the result of `inner`. It takes the inner's sources first, with
/// a shifted value before its count. A scalar `inner` may be absorbed as well as a vector one.
fn chained(outer: Op, inner: Op) -> Option<Op> {
    Some(match (outer, inner) {
        (v_add_nc_u32, v_add_nc_u32 | s_add_i32) => v_add3_u32,
        (v_add_nc_u32, v_lshlrev_b32 | s_lshl_b32) => v_lshl_add_u32,
        (v_add_nc_u32, v_mul_u32_u24) => v_mad_u32_u24,
        (v_add_nc_u32, v_xor_b32) => v_xad_u32,
        (v_add_nc_u16, v_mul_lo_u16) => v_mad_u16,
        (v_lshlrev_b32, v_add_nc_u32) => v_add_lshl_u32,
        (v_or_b32, v_lshlrev_b32 | s_lshl_b32) => v_lshl_or_b32,
        (v_or_b32, v_and_b32 | s_and_b32) => v_and_or_b32,
        (v_or_b32, v_or_b32 | s_or_b32) => v_or3_b32,
        (v_xor_b32, v_xor_b32 | s_xor_b32) => v_xor3_b32,
        (v_min_f32, v_min_f32) => v_min3_f32,
        (v_max_f32, v_max_f32) => v_max3_f32,
        (v_min_f16, v_min_f16) => v_min3_f16,
        (v_max_f16, v_max_f16) => v_max3_f16,
        (v_min_i32, v_min_i32) => v_min3_i32,
        (v_max_i32, v_max_i32) => v_max3_i32,
        (v_min_u32, v_min_u32) => v_min3_u32,
        (v_max_u32, v_max_u32) => v_max3_u32,
        (v_min_f32, v_max_f32) | (v_max_f32, v_min_f32) => v_med3_f32,
        (v_min_i32, v_max_i32) | (v_max_i32, v_min_i32) => v_med3_i32,
        (v_min_u32, v_max_u32) | (v_max_u32, v_min_u32) => v_med3_u32,
        _ => return None,
    })
}

impl Combiner<'_> {
    pub(super) fn three_operands(&self, at: At, op: Op) -> Option<Instr> {
        // A shift's count is no candidate.
        (usize::from(op == v_lshlrev_b32)..2).find_map(|source| {
            let (producer, inner_op) = self.sole_producer(at, source)?;
            let combined = chained(op, inner_op)?;
            let (outer, inner) = (self[at].modifiers(), self[producer].modifiers());
            if (outer.neg | outer.abs) >> source & 1 != 0
                || inner.clamp
                || inner.omod != OutputModifier::None
            {
                return None;
            }
            let mut operands = [
                self[producer].operands[0],
                self[producer].operands[1],
                self[at].operands[1 - source],
            ];
            if inner_op == v_lshlrev_b32 {
                operands.swap(0, 1);
            }
            if matches!(combined, v_med3_f32 | v_med3_i32 | v_med3_u32)
                && !self.is_clamp(at, op, operands)
            {
                return None;
            }
            let third = |bits: u8| (bits >> (1 - source) & 1) << 2;
            let modifiers = Modifiers {
                neg: inner.neg | third(outer.neg),
                abs: inner.abs | third(outer.abs),
                ..outer
            };
            let keeps_omod = outer.omod == OutputModifier::None || combined.takes_omod();
            self.rebuilt(at, combined, &operands, Fields::Vop3(modifiers)).filter(|_| keeps_omod)
        })
    }

    /// A minimum of a maximum, or the reverse, is a median if the bounds are in order.
    fn is_clamp(&self, at: At, outer: Op, [_, inner_bound, outer_bound]: [Operand; 3]) -> bool {
        let (Some(mut low), Some(mut high)) =
            (inner_bound.as_constant(), outer_bound.as_constant())
        else {
            return false;
        };
        if matches!(outer, v_max_f32 | v_max_i32 | v_max_u32) {
            (low, high) = (high, low);
        }
        match outer {
            // The median of a NaN is the lower bound, as the maximum's is.
            v_max_f32 if self[at].exact || self.floats.keep_special_values => false,
            v_min_f32 | v_max_f32 => f32::from_bits(low) <= f32::from_bits(high),
            v_min_i32 | v_max_i32 => low.cast_signed() <= high.cast_signed(),
            _ => low <= high,
        }
    }

    /// Pairs whose operands are arranged in a way of their own.
    pub(super) fn special_form(&mut self, at: At, op: Op) -> Option<Instr> {
        (0..op.operands().len().min(2)).find_map(|source| {
            let (producer, inner_op) = self.sole_producer(at, source)?;
            let (inner, fields) = (&self[producer].operands, self[producer].fields);
            let constant = |source: usize| inner[source].as_constant();
            let (other, zero) =
                (self[at].operands[(1 - source) % op.operands().len()], Operand::constant(0));
            let plain = |op, operands: &[Operand]| self.rebuilt(at, op, operands, self[at].fields);
            let keeps_scc = self[at].defs[1..].iter().all(|def| self.uses[def.temp.index()] == 0);
            match (op, inner_op) {
                (v_add_nc_u32, v_bcnt_u32_b32) if constant(1) == Some(0) => {
                    plain(inner_op, &[inner[0], other])
                }
                (v_and_b32, v_not_b32) => plain(v_bfi_b32, &[inner[0], zero, other]),
                (v_not_b32, v_xor_b32) => plain(v_xnor_b32, inner),
                (v_xor_b32, v_not_b32) => plain(v_xnor_b32, &[inner[0], other]),
                (s_and_b32, s_not_b32) => plain(s_andn2_b32, &[other, inner[0]]),
                (s_or_b32, s_not_b32) => plain(s_orn2_b32, &[other, inner[0]]),
                (s_add_i32, s_lshl_b32) if keeps_scc => {
                    let ops = [s_lshl1_add_u32, s_lshl2_add_u32, s_lshl3_add_u32, s_lshl4_add_u32];
                    plain(*ops.get((constant(1)? as usize).checked_sub(1)?)?, &[inner[0], other])
                }
                (v_cvt_i32_f32, v_floor_f32)
                    if self[at].modifiers() == Modifiers::default()
                        && !self[producer].modifiers().clamp =>
                {
                    self.rebuilt(at, v_cvt_flr_i32_f32, inner, fields)
                }
                (v_add_nc_u32 | v_sub_nc_u32, v_cndmask_b32)
                    if (constant(0), constant(1)) == (Some(0), Some(1))
                        && (op == v_add_nc_u32 || source == 1) =>
                {
                    let with_carry =
                        if op == v_add_nc_u32 { v_add_co_ci_u32 } else { v_subrev_co_ci_u32 };
                    let mut instr = plain(with_carry, &[zero, other, inner[2]])?;
                    instr.defs.push(Def::new(self.program.new_temp(self.program.lane_mask())));
                    self.uses.push(0);
                    Some(instr)
                }
                _ => None,
            }
        })
    }
}
