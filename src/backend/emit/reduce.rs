//! Reductions and scans over a wave. They run with every lane active, in VGPRs set aside for
//! that, where the lanes that were inactive hold the operation's identity.

use super::expand::{Expander, constant};
use super::forms::shorten_vector;
use crate::backend::ir::{Alu, Reduction, ReductionKind};
use crate::backend::mir::Instr;
use crate::backend::select::wide_extremum_test;
use crate::isa::Op::{self, *};
use crate::isa::{Dpp, Fields, Instruction, Modifiers, Operand, Permutation, Reg};

const ROW: u32 = 16;

struct Reducer<'a, 'b> {
    code: &'a mut Expander<'b>,
    alu: Alu,
    dwords: u16,
    identity: u64,
    /// The running result, and the other lane's value that is combined with it.
    sum: Reg,
    other: Reg,
    spare_mask: Operand,
    spare_sgpr: Operand,
}

fn dword(reg: Reg, index: u16) -> Operand {
    Operand::Reg(Reg(reg.0 + index), 1)
}

pub fn expand(code: &mut Expander, instr: &Instr, reduction: Reduction) {
    let (wave_size, dwords) = (code.program.wave_size, instr.operands[0].halves / 2);
    let def = |index: usize| instr.defs[index].place.reg();
    let (sum, saved) = (Reg::vgpr(code.program.first_whole_wave_vgpr), code.mask_at(def(1)));
    let (spare_mask, spare_sgpr) = (code.mask_at(def(2)), dword(def(3), 0));
    let mut reducer = Reducer {
        code,
        alu: reduction.op,
        identity: reduction.identity(32 * u32::from(dwords)),
        dwords,
        sum,
        other: Reg(sum.0 + dwords),
        spare_mask,
        spare_sgpr,
    };

    reducer.code.mask_op([s_or_saveexec_b32, s_or_saveexec_b64], saved, &[constant(u32::MAX)]);
    for index in 0..dwords {
        let sources = [reducer.identity(index), dword(instr.operands[0].place.reg(), index), saved];
        reducer.vector(v_cndmask_b32, &[dword(sum, index)], &sources);
    }
    match reduction.kind {
        ReductionKind::Clusters(size) => reducer.clusters(size.into()),
        ReductionKind::InclusiveScan => reducer.scan(),
        ReductionKind::ExclusiveScan => {
            reducer.shift_wave();
            reducer.scan();
        }
    }
    reducer.code.set_exec(saved);
    for index in 0..dwords {
        let (result, sum) = (dword(def(0), index), dword(reducer.sum, index));
        match result.is_vgpr() {
            true => reducer.vector(v_mov_b32, &[result], &[sum]),
            false => reducer.vector(v_readlane_b32, &[result], &[sum, constant(wave_size - 1)]),
        }
    }
}

impl Reducer<'_, '_> {
    fn vector(&mut self, op: Op, defs: &[Operand], operands: &[Operand]) {
        let mut instruction =
            Instruction::new(op, defs, operands, Fields::Vop3(Modifiers::default()));
        shorten_vector(&mut instruction);
        self.code.out.push(instruction);
    }

    fn identity(&self, index: u16) -> Operand {
        constant((self.identity >> (32 * index)) as u32)
    }

    /// Each lane ends with its cluster's result. That of a wave64 is in the high half only.
    fn clusters(&mut self, size: u32) {
        for step in (0..size.min(ROW).ilog2()).map(|bit| Permutation::Xor(1 << bit)) {
            self.combine_permuted(step);
        }
        if size > ROW {
            self.read_other_row(0);
            self.combine();
        }
        if size > 2 * ROW {
            self.combine_with_lane(0);
        }
    }

    fn scan(&mut self) {
        for distance in [1, 2, 4, 8] {
            self.combine_permuted(Permutation::ShiftRight(distance));
        }
        self.read_other_row(u32::MAX);
        let halves =
            (0..self.code.program.wave_size as u16 / 32).map(|half| dword(Reg::EXEC, half));
        for half in halves.clone() {
            self.code.push(s_bfm_b32, &[half], &[constant(ROW), constant(ROW)]);
        }
        self.combine();
        if halves.len() == 2 {
            self.code.push(s_bfm_b64, &[self.code.exec()], &[constant(32), constant(32)]);
            self.combine_with_lane(31);
        }
    }

    /// Moves each value to the next lane, and the identity into the first.
    fn shift_wave(&mut self) {
        self.read_permuted(Permutation::ShiftRight(1));
        for first in (ROW..self.code.program.wave_size).step_by(ROW as usize) {
            for index in 0..self.dwords {
                self.vector(
                    v_readlane_b32,
                    &[self.spare_sgpr],
                    &[dword(self.sum, index), constant(first - 1)],
                );
                self.vector(
                    v_writelane_b32,
                    &[dword(self.other, index)],
                    &[self.spare_sgpr, constant(first)],
                );
            }
        }
        (self.sum, self.other) = (self.other, self.sum);
    }

    fn permuted(&mut self, op: Op, def: Operand, operands: &[Operand], permutation: Permutation) {
        self.code.out.push(Instruction::new(
            op,
            &[def],
            operands,
            Fields::Dpp(Dpp::new(permutation)),
        ));
    }

    fn read_permuted(&mut self, permutation: Permutation) {
        for index in 0..self.dwords {
            let other = dword(self.other, index);
            if matches!(permutation, Permutation::ShiftRight(_)) {
                self.vector(v_mov_b32, &[other], &[self.identity(index)]);
            }
            self.permuted(v_mov_b32, other, &[dword(self.sum, index)], permutation);
        }
    }

    /// `lanes` has four bits for each lane: which one of the neighbouring row it reads.
    fn read_other_row(&mut self, lanes: u32) {
        for index in 0..self.dwords {
            let sources = [dword(self.sum, index), constant(lanes), constant(lanes)];
            self.vector(v_permlanex16_b32, &[dword(self.other, index)], &sources);
        }
    }

    fn combine_permuted(&mut self, permutation: Permutation) {
        let (op, sum) = (dword_op(self.alu), dword(self.sum, 0));
        if self.dwords == 1 && op.has_dpp_form() {
            return self.permuted(op, sum, &[sum, sum], permutation);
        }
        self.read_permuted(permutation);
        self.combine();
    }

    fn combine_with_lane(&mut self, lane: u32) {
        for index in 0..self.dwords {
            let sum = dword(self.sum, index);
            self.vector(v_readlane_b32, &[self.spare_sgpr], &[sum, constant(lane)]);
            if self.dwords == 1 {
                return self.vector(dword_op(self.alu), &[sum], &[self.spare_sgpr, sum]);
            }
            self.vector(v_mov_b32, &[dword(self.other, index)], &[self.spare_sgpr]);
        }
        self.combine();
    }

    /// Adds the other value to the sum, or whatever the operation is. It may spoil that value.
    fn combine(&mut self) {
        let [sum, other] = [self.sum, self.other].map(|reg| [dword(reg, 0), dword(reg, 1)]);
        let (pairs, mask) =
            ([self.other, self.sum].map(|reg| Operand::Reg(reg, 2)), self.spare_mask);
        match self.alu {
            alu if self.dwords == 1 || matches!(alu, Alu::And | Alu::Or | Alu::Xor) => {
                for index in 0..usize::from(self.dwords) {
                    self.vector(dword_op(alu), &[sum[index]], &[other[index], sum[index]]);
                }
            }
            Alu::FAdd => self.vector(v_add_f64, &pairs[1..], &pairs),
            Alu::FMul => self.vector(v_mul_f64, &pairs[1..], &pairs),
            Alu::FMin => self.vector(v_min_f64, &pairs[1..], &pairs),
            Alu::FMax => self.vector(v_max_f64, &pairs[1..], &pairs),
            Alu::IAdd => {
                self.vector(v_add_co_u32, &[sum[0], mask], &[other[0], sum[0]]);
                self.vector(v_add_co_ci_u32, &[sum[1], mask], &[other[1], sum[1], mask]);
            }
            Alu::IMul => {
                self.vector(v_mul_lo_u32, &[sum[1]], &[sum[1], other[0]]);
                for (op, factor) in [(v_mul_lo_u32, other[1]), (v_mul_hi_u32, other[0])] {
                    self.vector(op, &[other[1]], &[sum[0], factor]);
                    self.vector(v_add_nc_u32, &[sum[1]], &[other[1], sum[1]]);
                }
                self.vector(v_mul_lo_u32, &[sum[0]], &[sum[0], other[0]]);
            }
            extremum => {
                self.vector(wide_extremum_test(extremum), &[mask], &pairs);
                for index in 0..2 {
                    self.vector(v_cndmask_b32, &[sum[index]], &[sum[index], other[index], mask]);
                }
            }
        }
    }
}

fn dword_op(alu: Alu) -> Op {
    match alu {
        Alu::IAdd => v_add_nc_u32,
        Alu::IMul => v_mul_lo_u32,
        Alu::IMin => v_min_i32,
        Alu::IMax => v_max_i32,
        Alu::UMin => v_min_u32,
        Alu::UMax => v_max_u32,
        Alu::And => v_and_b32,
        Alu::Or => v_or_b32,
        Alu::Xor => v_xor_b32,
        Alu::FAdd => v_add_f32,
        Alu::FMul => v_mul_f32,
        Alu::FMin => v_min_f32,
        Alu::FMax => v_max_f32,
        other => unreachable!("{other:?} is no reduction"),
    }
}
