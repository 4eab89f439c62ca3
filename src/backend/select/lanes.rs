//! Operations across lanes: derivatives, ballots, shuffles and reductions.

use super::booleans::{Logic, Mask};
use super::branches::BOTH;
use super::*;
use crate::backend::ir::{Alu, Reduction};
use crate::backend::optimize::{flipped_bits, stays_in_half};
use crate::isa::Op::*;
use crate::isa::{Dpp, Permutation};

/// For each lane of a quad, the lane that it reads.
const fn quad(lanes: [u8; 4]) -> Permutation {
    Permutation::Quad(lanes[0] | lanes[1] << 2 | lanes[2] << 4 | lanes[3] << 6)
}

impl Selector<'_> {
    fn permuted(&mut self, op: Op, permutation: Permutation, operands: &[Operand]) -> Operand {
        let result = self.alu(op, operands);
        self.last().fields = Fields::Dpp(Dpp { bound_control: true, ..Dpp::new(permutation) });
        result
    }

    pub(super) fn derivative(&mut self, arg: Value, vertical: bool, fine: bool) -> Operand {
        let (from, to) = match (vertical, fine) {
            (false, false) => ([0; 4], [1; 4]),
            (true, false) => ([0; 4], [2; 4]),
            (false, true) => ([0, 0, 2, 2], [1, 1, 3, 3]),
            (true, true) => ([0, 1, 0, 1], [2, 3, 2, 3]),
        };
        let subtract = if self.function[arg].ty == Type::B16 { v_sub_f16 } else { v_sub_f32 };
        let value = self.operand(arg);
        let origin = self.permuted(v_mov_b32, quad(from), &[value]);
        self.permuted(subtract, quad(to), &[value, origin])
    }

    pub(super) fn quad_swizzle(&mut self, arg: Value, lanes: u8) -> Operand {
        let value = self.operand(arg);
        self.permuted(v_mov_b32, Permutation::Quad(lanes), &[value])
    }

    pub(super) fn count_earlier(&mut self, [low, high]: [Operand; 2]) -> Operand {
        let count = self.alu(v_mbcnt_lo_u32_b32, &[low, Operand::constant(0)]);
        if self.program.wave_size == 32 {
            count
        } else {
            self.alu(v_mbcnt_hi_u32_b32, &[high, count])
        }
    }

    /// `s_bfe` takes the width of its field from bits 22:16, and the offset from bits 5:0.
    pub(super) fn lanes_below(&mut self, count: Value) -> Operand {
        let (word, shift) = match self.function.as_alu(count, Alu::UShr) {
            Some(&[word, by]) if self.function.as_const(by) == Some(8) => (word, 8),
            _ => (count, 16),
        };
        let field = match self.in_sgprs(word) {
            Operand { source: Source::Constant(bits), .. } => Operand::constant(bits << shift),
            word => self.alu(s_lshl_b32, &[word, Operand::constant(shift)]),
        };
        let all = self.wide_constant(u64::MAX);
        let lanes = self.alu(s_bfe_u64, &[all, field]);
        self.slice(lanes, 0, self.program.wave_size / 32)
    }

    pub(super) fn ballot(&mut self, value: Value) -> Operand {
        let lanes = match self.condition(self.function.args(value)[0]) {
            (mask, true) => self.logic(Logic::AndNot, self.active_lanes(), mask),
            (mask, false) => self.cleaned(mask),
        };
        match self.program.wave_size {
            32 => self.join(value, &[lanes.operand, Operand::constant(0)]),
            _ => lanes.operand,
        }
    }

    pub(super) fn read_first_lane(&mut self, vector: Operand) -> Operand {
        let dwords = self.split(vector, &vec![2; usize::from(vector.halves.div_ceil(2))]);
        let read = |dword| self.alu(v_readfirstlane_b32, &[dword]);
        match dwords.into_iter().map(read).collect::<tuples::Parts>()[..] {
            [dword] => dword,
            ref several => self.collect(several, Bank::Sgpr),
        }
    }

    pub(super) fn shuffle(&mut self, arg: Value, lane: Value) -> Operand {
        let value = self.operand(arg);
        if !self.placement.is_divergent(arg) {
            return value;
        }
        if !self.placement.is_divergent(lane) {
            let mut lane = self.in_sgprs(lane);
            if let Source::Constant(number) = &mut lane.source {
                *number %= self.program.wave_size;
            }
            return self.alu(v_readlane_b32, &[value, lane]);
        }
        let flipped = flipped_bits(self.function, lane);
        if let Some(bits @ ..16) = flipped.and_then(|bits| self.function.as_const(bits)) {
            return self.permuted(v_mov_b32, Permutation::Xor(bits as u8), &[value]);
        }
        let is_enough = self.program.wave_size == 32 || stays_in_half(self.function, lane);
        let lane = self.operand(lane);
        let address = self.alu(v_lshlrev_b32, &[Operand::constant(2), lane]);
        let permute =
            self.push(Opcode::Machine(ds_bpermute_b32), &[Class::vgprs(1)], &[address, value]);
        permute.fields = Fields::Lds { offset0: 0, offset1: 0 };
        let within_half = self.result(0);
        if is_enough {
            return within_half;
        }
        self.shuffle_across_halves(value, lane, within_half)
    }

    /// `ds_bpermute_b32` stays within each half of a wave64. A loop, with every lane active, serves
    /// those that read the other half: one source lane in each round.
    fn shuffle_across_halves(
        &mut self,
        value: Operand,
        lane: Operand,
        partial: Operand,
    ) -> Operand {
        let in_high_half = self.alu(v_cmp_lt_u32, &[Operand::constant(31), lane]);
        let high_half = self.wide_constant(u64::MAX << 32);
        let crossing =
            self.logic(Logic::Xor, Mask::unclean(in_high_half), Mask::unclean(high_half));
        let crossing = self.cleaned(crossing).operand;

        let preheader = self.jump();
        self.loop_depth += 1;
        let header = self.begin_block_after(preheader, BOTH);
        let waiting = self.phi(self.program.lane_mask(), &[crossing]);
        let result = self.phi(Class::vgprs(1), &[partial]);
        let any = self.test_any(waiting);
        self.fence(Pseudo::JumpIfScc(true), &[], &[any]);
        self.begin_block_after(header, BOTH);
        let leave = self.jump();

        self.begin_block_after(header, BOTH);
        let first = self.alu(s_ff1_i32_b64, &[waiting]);
        let source = self.alu(v_readlane_b32, &[lane, first]);
        let read = self.alu(v_readlane_b32, &[value, source]);
        let served = self.alu(v_cmp_eq_u32, &[source, lane]);
        let next = self.alu(v_cndmask_b32, &[result, read, served]);
        let rest = self.logic(Logic::AndNot, Mask::unclean(waiting), Mask::unclean(served));
        self.close_loop(header, &[rest.operand, next]);

        self.loop_depth -= 1;
        self.begin_block_after(leave, BOTH);
        result
    }

    pub(super) fn reduce(&mut self, value: Value, reduction: Reduction) -> Operand {
        let source = self.operand(self.function.args(value)[0]);
        let dwords = self.function[value].ty.dwords();
        let whole_wave = &mut self.program.whole_wave_vgprs;
        *whole_wave = (*whole_wave).max(2 * dwords as u16);
        let mask = self.program.lane_mask();
        let classes = [self.class_of(value), mask, mask, Class::sgprs(1), Class::SCC];
        self.fence(Pseudo::Reduce(reduction), &classes, &[source]);
        self.last().order = Order::Read;
        self.last().defs[1..4].iter_mut().for_each(|def| def.constraint = Constraint::EarlyClobber);
        self.result(0)
    }
}
