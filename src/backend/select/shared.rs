//! Accesses to shared memory, whose widest forms need an aligned address.

use super::memory::{Address, load_order};
use super::tuples::Parts;
use super::*;
use crate::backend::ir::{Access, AtomicOp};
use crate::isa::Op::*;

const MAX_OFFSET: u32 = 0xffff;

/// One instruction's share of an access.
struct Piece {
    first: u32,
    dwords: u32,
    /// The load and the store.
    ops: [Op; 2],
    address: Address,
}

impl Selector<'_> {
    pub(super) fn shared_load(&mut self, offset: Value, access: Access, total: u32) -> Parts {
        let pieces = self.shared_pieces(offset, access, total);
        let read = |piece: &Piece| {
            self.read(piece.ops[0], Class::vgprs(piece.dwords), &piece.address, load_order(access))
        };
        pieces.iter().map(read).collect()
    }

    pub(super) fn shared_store(&mut self, offset: Value, access: Access, data: Value) {
        for mut piece in self.shared_pieces(offset, access, self.function[data].ty.dwords()) {
            let dwords = piece.dwords >> u32::from(piece.ops[1].has_two_addresses());
            for first in (piece.first..piece.first + piece.dwords).step_by(dwords as usize) {
                piece.address.operands.push(self.dwords(data, first, dwords));
            }
            self.write(piece.ops[1], &[], &piece.address);
        }
    }

    /// The address register, and the immediate offset of an access of this many dwords.
    fn shared_address(&mut self, offset: Value, access: Access, dwords: u32) -> (Operand, u32) {
        let offset = self.operand(offset);
        let end =
            access.offset.wrapping_add(offset.as_constant().unwrap_or(0)).wrapping_add(4 * dwords);
        let limit = if end > MAX_OFFSET { MAX_OFFSET / 2 } else { MAX_OFFSET };
        match self.with_immediate(offset, access.offset, limit) {
            (Operand { source: Source::Undef, .. }, immediate) => (Operand::constant(0), immediate),
            found => found,
        }
    }

    fn shared_pieces(&mut self, offset: Value, access: Access, total: u32) -> Vec<Piece> {
        let (mut register, mut immediate) = self.shared_address(offset, access, total);
        let align = u32::from(access.align);
        // The two-address forms have short offsets. Past two dwords, an addition pays for them.
        if total > 2 && align < 8 && (immediate % 4 != 0 || immediate / 4 + total > 256) {
            (register, immediate) = self.with_immediate(register, immediate, 0);
        }
        let mut pieces = Vec::new();
        let mut first = 0;
        while first < total {
            let (left, bytes) = (total - first, immediate + 4 * first);
            let align = 1 << (align | (4 * first)).trailing_zeros();
            let pairs = |size: u32| align >= size && bytes % size == 0 && bytes / size < 255;
            let (dwords, ops) = match (access.narrow_bytes, left) {
                (1, _) => (1, [ds_read_u8, ds_write_b8]),
                (2, _) => (1, [ds_read_u16, ds_write_b16]),
                (_, 4..) if align >= 16 => (4, [ds_read_b128, ds_write_b128]),
                (_, 4..) if pairs(8) => (4, [ds_read2_b64, ds_write2_b64]),
                (_, 3..) if align >= 16 => (3, [ds_read_b96, ds_write_b96]),
                (_, 2..) if align >= 8 => (2, [ds_read_b64, ds_write_b64]),
                (_, 2..) if pairs(4) => (2, [ds_read2_b32, ds_write2_b32]),
                _ => (1, [ds_read_b32, ds_write_b32]),
            };
            let fields = if ops[0].has_two_addresses() {
                let element = bytes / (2 * dwords);
                Fields::Lds { offset0: element as u16, offset1: element as u8 + 1 }
            } else {
                Fields::Lds { offset0: bytes as u16, offset1: 0 }
            };
            let address = Address { operands: Parts::from_slice(&[register]), fields };
            pieces.push(Piece { first, dwords, ops, address });
            first += dwords;
        }
        pieces
    }

    pub(super) fn shared_atomic(
        &mut self,
        value: Value,
        access: Access,
        atomic: AtomicOp,
    ) -> Result<Operand> {
        let args = self.function.args(value);
        let (register, immediate) = self.shared_address(args[1], access, 1);
        let mut operands = Parts::from_slice(&[register]);
        if atomic == AtomicOp::CompareSwap {
            operands.push(self.operand(args[3]));
        }
        operands.push(self.operand(args[2]));
        let is_wide = self.function[args[2]].ty == Type::B64;
        if is_wide && atomic == AtomicOp::FAdd {
            return Err(no_instruction(atomic));
        }
        let op =
            atomic_ops(atomic)[2 * usize::from(is_wide) + usize::from(self.is_result_used(value))];
        let fields = Fields::Lds { offset0: immediate as u16, offset1: 0 };
        Ok(self.exchange(value, op, &Address { operands, fields }, 1))
    }
}

/// Without a result and with one, for 32 bits and then for 64.
fn atomic_ops(atomic: AtomicOp) -> [Op; 4] {
    match atomic {
        AtomicOp::Add => [ds_add_u32, ds_add_rtn_u32, ds_add_u64, ds_add_rtn_u64],
        AtomicOp::Sub => [ds_sub_u32, ds_sub_rtn_u32, ds_sub_u64, ds_sub_rtn_u64],
        AtomicOp::IMin => [ds_min_i32, ds_min_rtn_i32, ds_min_i64, ds_min_rtn_i64],
        AtomicOp::IMax => [ds_max_i32, ds_max_rtn_i32, ds_max_i64, ds_max_rtn_i64],
        AtomicOp::UMin => [ds_min_u32, ds_min_rtn_u32, ds_min_u64, ds_min_rtn_u64],
        AtomicOp::UMax => [ds_max_u32, ds_max_rtn_u32, ds_max_u64, ds_max_rtn_u64],
        AtomicOp::And => [ds_and_b32, ds_and_rtn_b32, ds_and_b64, ds_and_rtn_b64],
        AtomicOp::Or => [ds_or_b32, ds_or_rtn_b32, ds_or_b64, ds_or_rtn_b64],
        AtomicOp::Xor => [ds_xor_b32, ds_xor_rtn_b32, ds_xor_b64, ds_xor_rtn_b64],
        AtomicOp::Swap => [ds_write_b32, ds_wrxchg_rtn_b32, ds_write_b64, ds_wrxchg_rtn_b64],
        AtomicOp::CompareSwap => [ds_cmpst_b32, ds_cmpst_rtn_b32, ds_cmpst_b64, ds_cmpst_rtn_b64],
        AtomicOp::FMin => [ds_min_f32, ds_min_rtn_f32, ds_min_f64, ds_min_rtn_f64],
        AtomicOp::FMax => [ds_max_f32, ds_max_rtn_f32, ds_max_f64, ds_max_rtn_f64],
        AtomicOp::FAdd => [ds_add_f32, ds_add_rtn_f32, ds_add_f32, ds_add_rtn_f32],
    }
}
