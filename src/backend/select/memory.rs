//! Loads, stores and atomics, in pieces of the sizes that each kind of memory has.

use super::tuples::Parts;
use super::*;
use crate::backend::ir::{Access, AtomicOp, Space};
use crate::isa::Op::*;
use crate::isa::{Buffer, Cache};

const MAX_SCALAR_OFFSET: u32 = 0xf_ffff;
const MAX_BUFFER_OFFSET: u32 = 4095;
const MAX_FLAT_OFFSET: u32 = 2047;

/// For a byte, a short, and one to four dwords.
type Sizes = [Op; 6];

#[rustfmt::skip]
const LOADS: [Sizes; 3] = [
    [buffer_load_ubyte, buffer_load_ushort, buffer_load_dword, buffer_load_dwordx2, buffer_load_dwordx3, buffer_load_dwordx4],
    [global_load_ubyte, global_load_ushort, global_load_dword, global_load_dwordx2, global_load_dwordx3, global_load_dwordx4],
    [scratch_load_ubyte, scratch_load_ushort, scratch_load_dword, scratch_load_dwordx2, scratch_load_dwordx3, scratch_load_dwordx4],
];
#[rustfmt::skip]
const STORES: [Sizes; 3] = [
    [buffer_store_byte, buffer_store_short, buffer_store_dword, buffer_store_dwordx2, buffer_store_dwordx3, buffer_store_dwordx4],
    [global_store_byte, global_store_short, global_store_dword, global_store_dwordx2, global_store_dwordx3, global_store_dwordx4],
    [scratch_store_byte, scratch_store_short, scratch_store_dword, scratch_store_dwordx2, scratch_store_dwordx3, scratch_store_dwordx4],
];
/// By the logarithm of the dwords: through an address, and through a descriptor.
#[rustfmt::skip]
const SCALAR_LOADS: [[Op; 5]; 2] = [
    [s_load_dword, s_load_dwordx2, s_load_dwordx4, s_load_dwordx8, s_load_dwordx16],
    [s_buffer_load_dword, s_buffer_load_dwordx2, s_buffer_load_dwordx4, s_buffer_load_dwordx8, s_buffer_load_dwordx16],
];

/// The operands and fields of a vector access, but for its data.
pub struct Address {
    pub operands: Parts,
    pub fields: Fields,
}

impl Selector<'_> {
    pub(super) fn load(&mut self, value: Value, access: Access) -> Result<Operand> {
        let (ty, args) = (self.function[value].ty, self.function.args(value));
        let parts = if access.space == Space::Shared {
            self.shared_load(args[1], access, ty.dwords())
        } else if self.placement.is_scalar_work(self.function, value) {
            self.scalar_load(args, access, ty.dwords())
        } else {
            let mut parts = Parts::new();
            for first in (0..ty.dwords()).step_by(4) {
                let dwords = (ty.dwords() - first).min(4);
                let cache = load_cache(access.coherent || access.volatile);
                let address = self.address(args, access, 4 * first, cache)?;
                let op = sized(&LOADS, access, dwords);
                parts.push(self.read(op, Class::vgprs(dwords), &address, load_order(access)));
            }
            parts
        };
        Ok(if ty == Type::B16 { self.low_half(parts[0]) } else { self.join(value, &parts) })
    }

    pub(super) fn read(
        &mut self,
        op: Op,
        class: Class,
        address: &Address,
        order: Order,
    ) -> Operand {
        let instr = self.push(Opcode::Machine(op), &[class], &address.operands);
        (instr.fields, instr.order) = (address.fields, order);
        self.result(0)
    }

    pub(super) fn store(&mut self, args: &[Value], access: Access) -> Result<()> {
        if access.space == Space::Shared {
            self.shared_store(args[1], access, args[2]);
            return Ok(());
        }
        let total = self.function[args[2]].ty.dwords();
        for first in (0..total).step_by(4) {
            let dwords = (total - first).min(4);
            let cache = Cache { glc: access.coherent || access.volatile, ..Cache::default() };
            let mut address = self.address(args, access, 4 * first, cache)?;
            address.operands.push(self.dwords(args[2], first, dwords));
            let op = sized(&STORES, access, dwords);
            if access.space == Space::Scratch {
                // Helper lanes need their local arrays too.
                let store = self.push(Opcode::Machine(op), &[], &address.operands);
                (store.fields, store.order) = (address.fields, Order::Write);
            } else {
                self.write(op, &[], &address);
            }
        }
        Ok(())
    }

    pub(super) fn write(&mut self, op: Op, results: &[Class], address: &Address) {
        self.push(Opcode::Machine(op), results, &address.operands).fields = address.fields;
        self.mark_as_write();
    }

    pub(super) fn atomic(
        &mut self,
        value: Value,
        access: Access,
        atomic: AtomicOp,
    ) -> Result<Operand> {
        if access.space == Space::Shared {
            return self.shared_atomic(value, access, atomic);
        }
        let args = self.function.args(value);
        let mut data = self.operand(args[2]);
        let is_wide = data.halves == 4;
        if atomic == AtomicOp::CompareSwap {
            let expected = self.operand(args[3]);
            data = self.collect(&[data, expected], Bank::Vgpr);
        }
        let ops = atomic_ops(atomic)?;
        let op = ops[usize::from(access.space == Space::Global)][usize::from(is_wide)];
        let cache = Cache { glc: self.is_result_used(value), ..Cache::default() };
        let mut address = self.address(args, access, 0, cache)?;
        address.operands.push(data);
        Ok(self.exchange(value, op, &address, address.operands.len() - 1))
    }

    /// An instruction with a side effect counts as one use of itself.
    pub(super) fn is_result_used(&self, value: Value) -> bool {
        self.uses.count(value) > 1
    }

    /// An atomic whose data is the operand at this position.
    pub(super) fn exchange(
        &mut self,
        value: Value,
        op: Op,
        address: &Address,
        data: usize,
    ) -> Operand {
        if !self.is_result_used(value) {
            self.write(op, &[], address);
            return Operand::new(Source::Undef, self.class_of(value).halves);
        }
        if !op.is_tied() {
            self.write(op, &[self.class_of(value)], address);
            return self.result(0);
        }
        let class = Class { bank: Bank::Vgpr, halves: address.operands[data].halves };
        self.write(op, &[class], address);
        self.last().defs[0].constraint = Constraint::Tied(data as u8);
        let old = self.result(0);
        self.slice(old, 0, self.function[value].ty.dwords())
    }

    pub(super) fn fetch(&mut self, value: Value, format: u8, offset: u16) -> Operand {
        let (args, dwords) = (self.function.args(value), self.function[value].ty.dwords());
        let typed = [
            tbuffer_load_format_x,
            tbuffer_load_format_xy,
            tbuffer_load_format_xyz,
            tbuffer_load_format_xyzw,
        ];
        let op = if format == 0 { &LOADS[0][2..] } else { &typed[..] }[dwords as usize - 1];
        let operands = [self.scalar_temp(args[0]), self.operand(args[1]), self.in_sgprs(args[2])];
        let fields = Fields::Buffer(Buffer { offset, idxen: true, format, ..Buffer::default() });
        let address = Address { operands: Parts::from_slice(&operands), fields };
        self.read(op, Class::vgprs(dwords), &address, Order::Free)
    }

    fn scalar_load(&mut self, args: &[Value], access: Access, total: u32) -> Parts {
        let is_buffer = access.space == Space::Buffer;
        let base = match access.space {
            Space::ConstantData => self.constant_data_address(),
            _ => self.scalar_temp(args[0]),
        };
        let offset = self.in_sgprs(args[1]);
        let (mut parts, mut first) = (Parts::new(), 0);
        while first < total {
            let left = (total - first).min(16);
            // Only a descriptor makes it safe to read past the end.
            let size = if is_buffer { left.next_power_of_two() } else { 1 << left.ilog2() };
            let bytes = access.offset.wrapping_add(4 * first);
            let (register, immediate) = self.with_immediate(offset, bytes, MAX_SCALAR_OFFSET);
            let fields = Fields::Memory { offset: immediate as i32, cache: Cache::default() };
            let address = Address { operands: Parts::from_slice(&[base, register]), fields };
            let op = SCALAR_LOADS[usize::from(is_buffer)][size.ilog2() as usize];
            let loaded = self.read(op, Class::sgprs(size), &address, Order::Free);
            parts.push(self.slice(loaded, 0, size.min(left)));
            first += size;
        }
        parts
    }

    fn constant_data_address(&mut self) -> Operand {
        if let Some((_, address)) = self.constant_data.filter(|made| made.0 == self.block()) {
            return address;
        }
        self.push(Opcode::Pseudo(Pseudo::ConstantDataAddress), &[Class::sgprs(2), Class::SCC], &[]);
        self.constant_data = Some((self.block(), self.result(0)));
        self.result(0)
    }

    /// Shares an offset out between an operand, which is undefined if it has nothing to hold, and
    /// an immediate field. `limit` is one less than a power of two.
    pub(super) fn with_immediate(
        &mut self,
        offset: Operand,
        bytes: u32,
        limit: u32,
    ) -> (Operand, u32) {
        let bytes = bytes.wrapping_add(offset.as_constant().unwrap_or(0));
        // The hardware's sum does not wrap, so a negative part must stay whole.
        let immediate = if bytes.cast_signed() < 0 { 0 } else { bytes & limit };
        let rest = Operand::constant(bytes - immediate);
        let operand = match (offset.source, bytes == immediate) {
            (Source::Temp(_), true) => offset,
            (Source::Temp(_), false) if self.is_vgpr(offset) => {
                self.alu(v_add_nc_u32, &[offset, rest])
            }
            (Source::Temp(_), false) => self.alu(s_add_i32, &[offset, rest]),
            (_, true) => Operand::undef(),
            (_, false) => rest,
        };
        (operand, immediate)
    }

    fn address(
        &mut self,
        args: &[Value],
        access: Access,
        bytes: u32,
        cache: Cache,
    ) -> Result<Address> {
        let (offset, bytes) = (self.operand(args[1]), access.offset.wrapping_add(bytes));
        if access.space == Space::Buffer {
            return Ok(self.buffer_address(args[0], offset, bytes, cache));
        }
        let (offset, immediate) = self.with_immediate(offset, bytes, MAX_FLAT_OFFSET);
        let or_zero = if offset.source == Source::Undef { Operand::constant(0) } else { offset };
        let operands = match access.space {
            Space::Scratch if self.is_vgpr(offset) => [offset, Operand::undef()],
            Space::Scratch => [Operand::undef(), offset],
            Space::ConstantData => [or_zero, self.constant_data_address()],
            Space::Global if !self.placement.is_vector(args[0]) => {
                [or_zero, self.scalar_temp(args[0])]
            }
            Space::Global if offset.source == Source::Undef => [self.operand(args[0]), offset],
            Space::Global => {
                let base = self.pair(args[0]);
                let sum = self.wide_add(base, [offset, Operand::constant(0)]);
                [self.collect(&sum, Bank::Vgpr), Operand::undef()]
            }
            other => return Err(no_instruction(other)),
        };
        let fields = Fields::Memory { offset: immediate as i32, cache };
        Ok(Address { operands: Parts::from_slice(&operands), fields })
    }

    fn buffer_address(
        &mut self,
        descriptor: Value,
        offset: Operand,
        bytes: u32,
        cache: Cache,
    ) -> Address {
        let offen = self.is_vgpr(offset);
        let (vector, scalar, immediate) = if offen && bytes.cast_signed() >= 0 {
            let immediate = bytes & MAX_BUFFER_OFFSET;
            (offset, Operand::constant(bytes - immediate), immediate)
        } else {
            let (offset, immediate) = self.with_immediate(offset, bytes, MAX_BUFFER_OFFSET);
            match offen || offset.source == Source::Undef {
                true => (offset, Operand::constant(0), immediate),
                false => (Operand::undef(), offset, immediate),
            }
        };
        let fields =
            Fields::Buffer(Buffer { offset: immediate as u16, offen, cache, ..Buffer::default() });
        Address {
            operands: Parts::from_slice(&[self.scalar_temp(descriptor), vector, scalar]),
            fields,
        }
    }
}

fn sized(table: &[Sizes; 3], access: Access, dwords: u32) -> Op {
    let row = match access.space {
        Space::Buffer => 0,
        Space::Scratch => 2,
        _ => 1,
    };
    table[row][if access.narrow_bytes == 0 {
        dwords + 1
    } else {
        u32::from(access.narrow_bytes) - 1
    } as usize]
}

/// A coherent load bypasses the caches of its processor and of its shader array.
pub fn load_cache(coherent: bool) -> Cache {
    Cache { glc: coherent, dlc: coherent, slc: false }
}

pub fn load_order(access: Access) -> Order {
    match (access.volatile, access.read_only) {
        (true, _) => Order::Write,
        (false, true) => Order::Free,
        (false, false) => Order::Read,
    }
}

/// In a buffer and at an address; each for 32 bits and for 64.
#[rustfmt::skip]
pub fn atomic_ops(atomic: AtomicOp) -> Result<[[Op; 2]; 2]> {
    Ok(match atomic {
        AtomicOp::Add => [[buffer_atomic_add, buffer_atomic_add_x2], [global_atomic_add, global_atomic_add_x2]],
        AtomicOp::Sub => [[buffer_atomic_sub, buffer_atomic_sub_x2], [global_atomic_sub, global_atomic_sub_x2]],
        AtomicOp::IMin => [[buffer_atomic_smin, buffer_atomic_smin_x2], [global_atomic_smin, global_atomic_smin_x2]],
        AtomicOp::IMax => [[buffer_atomic_smax, buffer_atomic_smax_x2], [global_atomic_smax, global_atomic_smax_x2]],
        AtomicOp::UMin => [[buffer_atomic_umin, buffer_atomic_umin_x2], [global_atomic_umin, global_atomic_umin_x2]],
        AtomicOp::UMax => [[buffer_atomic_umax, buffer_atomic_umax_x2], [global_atomic_umax, global_atomic_umax_x2]],
        AtomicOp::And => [[buffer_atomic_and, buffer_atomic_and_x2], [global_atomic_and, global_atomic_and_x2]],
        AtomicOp::Or => [[buffer_atomic_or, buffer_atomic_or_x2], [global_atomic_or, global_atomic_or_x2]],
        AtomicOp::Xor => [[buffer_atomic_xor, buffer_atomic_xor_x2], [global_atomic_xor, global_atomic_xor_x2]],
        AtomicOp::Swap => [[buffer_atomic_swap, buffer_atomic_swap_x2], [global_atomic_swap, global_atomic_swap_x2]],
        AtomicOp::CompareSwap => [[buffer_atomic_cmpswap, buffer_atomic_cmpswap_x2], [global_atomic_cmpswap, global_atomic_cmpswap_x2]],
        AtomicOp::FMin => [[buffer_atomic_fmin, buffer_atomic_fmin_x2], [global_atomic_fmin, global_atomic_fmin_x2]],
        AtomicOp::FMax => [[buffer_atomic_fmax, buffer_atomic_fmax_x2], [global_atomic_fmax, global_atomic_fmax_x2]],
        AtomicOp::FAdd => return Err(no_instruction(atomic)),
    })
}
