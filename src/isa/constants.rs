//! Inline constants and literals: which bits an operand can stand for.

use super::{Operand, Type};

/// The source code of the first float constant.
const FIRST_FLOAT: u8 = 240;

// 0.5, -0.5, 1, -1, 2, -2, 4, -4 and 1/(2π).
const HALVES: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const SINGLES: [u64; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const DOUBLES: [u64; 9] = [
    0x3fe0 << 48,
    0xbfe0 << 48,
    0x3ff0 << 48,
    0xbff0 << 48,
    0x4000 << 48,
    0xc000 << 48,
    0x4010 << 48,
    0xc010 << 48,
    0x3fc4_5f30_6dc9_c882,
];

/// A 16-bit integer source sees the low half of the 32-bit constant.
fn floats(ty: Type) -> &'static [u64; 9] {
    match ty {
        Type::F16 | Type::PackedF16 => &HALVES,
        Type::I16 | Type::I32 | Type::F32 | Type::PackedI16 => &SINGLES,
        Type::I64 | Type::F64 | Type::Mask => &DOUBLES,
    }
}

fn unused_bits(ty: Type) -> u32 {
    match ty {
        Type::I16 | Type::F16 => 48,
        Type::I64 | Type::F64 | Type::Mask => 0,
        _ => 32,
    }
}

impl Operand {
    /// The inline constant that a source of this type reads as `bits`.
    ///
    /// A packed source takes all 32 bits, so a float constant fills only its low half: for the
    /// same value in both, ask for the 16-bit type and clear the source's `op_sel_hi`.
    pub fn inline(bits: u64, ty: Type) -> Option<Operand> {
        let unused = unused_bits(ty);
        let code = match (bits << unused) as i64 >> unused {
            value @ 0..=64 => 128 + value as u8,
            value @ -16..0 => (192 - value) as u8,
            _ => {
                let bits = bits << unused >> unused;
                FIRST_FLOAT + floats(ty).iter().position(|&float| float == bits)? as u8
            }
        };
        Some(Operand::Inline(code))
    }

    /// An inline constant if there is one, or else a literal if one can hold `bits`.
    pub fn constant(bits: u64, ty: Type) -> Option<Operand> {
        Operand::inline(bits, ty).or(match ty {
            Type::I16 | Type::F16 => Some(Operand::Literal(u32::from(bits as u16))),
            Type::F64 => (bits as u32 == 0).then_some(Operand::Literal((bits >> 32) as u32)),
            // Whether a literal's sign is extended depends on the opcode.
            Type::I64 | Type::Mask => (bits >> 31 == 0).then_some(Operand::Literal(bits as u32)),
            _ => Some(Operand::Literal(bits as u32)),
        })
    }

    /// The bits that a source of this type reads, if the operand is a constant.
    pub fn constant_bits(self, ty: Type) -> Option<u64> {
        let bits = match self {
            Operand::Inline(code @ 128..=192) => u64::from(code - 128),
            Operand::Inline(code @ 193..=208) => (192 - i64::from(code)) as u64,
            Operand::Inline(code @ FIRST_FLOAT..=248) => {
                floats(ty)[usize::from(code - FIRST_FLOAT)]
            }
            Operand::Literal(high) if ty == Type::F64 => u64::from(high) << 32,
            Operand::Literal(bits) => u64::from(bits),
            _ => return None,
        };
        Some(bits << unused_bits(ty) >> unused_bits(ty))
    }
}
