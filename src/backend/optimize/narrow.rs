//! Reads a uniform byte or halfword as part of a dword, which the scalar cache can load.

use super::place::split_offset;
use super::possible_bits;
use crate::backend::ir::{Access, Alu, Builder, Op, Space, Type, Value};

pub fn may_widen(access: Access) -> bool {
    access.narrow_bytes != 0
        && access.read_only
        && !access.volatile
        && access.space == Space::Buffer
}

/// Gives `None` where the place in the dword is known: merging sees to those loads.
pub fn widen(b: &mut Builder, access: Access, ty: Type, args: &[Value]) -> Option<Value> {
    let (root, term) = split_offset(b, args[1]);
    let root = root.filter(|&root| possible_bits(b, root) & 3 != 0)?;
    // Whole dwords stay out of the rounding, so that neighbours share it and can be merged.
    let within = (term & 3) + (access.offset & 3);
    let byte = b.alu_with(Alu::IAdd, root, within & 3);
    let rounded = b.alu_with(Alu::And, byte, !3);
    let offset = b.alu_with(Alu::IAdd, rounded, (term & !3).wrapping_add(within & 4));
    let whole = Access { offset: access.offset & !3, narrow_bytes: 0, align: 4, ..access };
    let dword = b.emit(Op::Load(whole), Type::B32, &[args[0], offset]);
    let shift = b.alu_with(Alu::Shl, byte, 3);
    let shifted = b.alu(Alu::UShr, &[dword, shift]);
    let field = b.bit_field(shifted, 0, 8 * u32::from(access.narrow_bytes));
    Some(b.convert(Alu::Truncate, ty, field))
}
