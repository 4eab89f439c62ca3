//! The shortest instructions for one move or swap.

use std::ops::Range;

use crate::backend::mir::Place;
use crate::isa::{Fields, Instruction, Modifiers, Op, Operand, Sdwa, Select, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Place(Place),
    Constant(u32),
    /// An inline constant, as a move of two dwords reads it.
    Wide(Operand),
}

/// Of one half, one dword or two.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub to: Place,
    pub from: Origin,
    pub halves: u16,
}

impl Move {
    pub fn written(self) -> Range<usize> {
        usize::from(self.to.0)..usize::from(self.to.0 + self.halves)
    }

    pub fn read(self) -> Range<usize> {
        match self.from {
            Origin::Place(from) => Move { to: from, ..self }.written(),
            _ => 0..0,
        }
    }

    pub fn in_halves(self) -> impl Iterator<Item = Move> {
        (0..self.halves).map(move |half| {
            let from = match self.from {
                Origin::Place(from) => Origin::Place(Place(from.0 + half)),
                Origin::Constant(bits) => Origin::Constant(bits >> (16 * half)),
                Origin::Wide(_) => unreachable!("pairs are formed as they are emitted"),
            };
            Move { to: Place(self.to.0 + half), from, halves: 1 }
        })
    }

    /// One move for the two halves of a register.
    pub fn joined(self, high: Move) -> Option<Move> {
        if self.halves != 1 || self.to.is_high_half() || high.to.0 != self.to.0 + 1 {
            return None;
        }
        let from = match (self.from, high.from) {
            (Origin::Constant(low), Origin::Constant(high)) => {
                Origin::Constant(low & 0xffff | high << 16)
            }
            (Origin::Place(low), Origin::Place(high))
                if !low.is_high_half() && high.0 == low.0 + 1 =>
            {
                self.from
            }
            _ => return None,
        };
        Some(Move { from, halves: 2, ..self })
    }

    /// One move for two adjacent registers.
    pub fn paired(self, high: Move) -> Option<Move> {
        let begins_pair = |place: Place| place.reg().is_vgpr() || place.0.is_multiple_of(4);
        if (self.halves, high.halves) != (2, 2)
            || high.to.0 != self.to.0 + 2
            || !begins_pair(self.to)
        {
            return None;
        }
        let from = match (self.from, high.from) {
            (Origin::Constant(low), Origin::Constant(high)) => {
                Origin::Wide(Operand::inline(u64::from(low) | u64::from(high) << 32, Type::I64)?)
            }
            (Origin::Place(low), Origin::Place(high))
                if begins_pair(low) && high.0 == low.0 + 2 =>
            {
                self.from
            }
            _ => return None,
        };
        Some(Move { from, halves: 4, ..self })
    }
}

pub fn constant(bits: u32) -> Operand {
    Operand::inline(bits.into(), Type::I32).unwrap_or(Operand::Literal(bits))
}

fn register(place: Place) -> Operand {
    Operand::Reg(place.reg(), 1)
}

fn plain(op: Op, to: Operand, operands: &[Operand]) -> Instruction {
    Instruction::new(op, &[to], operands, Fields::None)
}

fn word(place: Place) -> Select {
    Select::Word(place.is_high_half().into())
}

/// Writes one half of a VGPR and keeps the other.
fn into_half(op: Op, to: Place, operands: &[Operand], sources: [Select; 2]) -> Instruction {
    let sdwa = Sdwa { sources, destination: word(to), preserve: true, ..Sdwa::default() };
    Instruction::new(op, &[register(to)], operands, Fields::Sdwa(sdwa))
}

pub fn single(Move { to, from, halves }: Move, out: &mut Vec<Instruction>) {
    let is_vgpr = to.reg().is_vgpr();
    let instruction = match (from, halves) {
        (Origin::Wide(source), _) => pair(to, source),
        (Origin::Place(from), 4) => pair(to, Operand::Reg(from.reg(), 2)),
        (Origin::Place(from), 1) if is_vgpr => {
            into_half(Op::v_mov_b32, to, &[register(from)], [word(from), Select::Dword])
        }
        (Origin::Constant(bits), 1) if is_vgpr => return half_constant(to, bits as u16, out),
        (Origin::Place(from), _) => plain(
            if is_vgpr { Op::v_mov_b32 } else { Op::s_mov_b32 },
            register(to),
            &[register(from)],
        ),
        (Origin::Constant(bits), _) => dword_constant(to, bits),
    };
    out.push(instruction);
}

fn pair(to: Place, source: Operand) -> Instruction {
    let def = Operand::Reg(to.reg(), 2);
    if to.reg().is_vgpr() {
        Instruction::new(
            Op::v_lshrrev_b64,
            &[def],
            &[constant(0), source],
            Fields::Vop3(Modifiers::default()),
        )
    } else {
        plain(Op::s_mov_b64, def, &[source])
    }
}

/// Avoids a literal where an instruction can make the value from inline constants.
fn dword_constant(to: Place, bits: u32) -> Instruction {
    let (def, is_vgpr) = (register(to), to.reg().is_vgpr());
    let (mov, reverse) =
        if is_vgpr { (Op::v_mov_b32, Op::v_bfrev_b32) } else { (Op::s_mov_b32, Op::s_brev_b32) };
    let (ones, shift) = (bits.count_ones(), bits.trailing_zeros());
    if let inline @ Operand::Inline(_) = constant(bits) {
        plain(mov, def, &[inline])
    } else if !is_vgpr && i16::try_from(bits as i32).is_ok() {
        Instruction::new(Op::s_movk_i32, &[def], &[], Fields::Immediate(bits as u16))
    } else if let reversed @ Operand::Inline(_) = constant(bits.reverse_bits()) {
        plain(reverse, def, &[reversed])
    } else if !is_vgpr && (bits >> shift).trailing_ones() == ones {
        plain(Op::s_bfm_b32, def, &[constant(ones), constant(shift)])
    } else {
        plain(mov, def, &[Operand::Literal(bits)])
    }
}

/// SDWA takes no literal, so most values are masked in.
fn half_constant(to: Place, bits: u16, out: &mut Vec<Instruction>) {
    if let inline @ Operand::Inline(_) = constant(bits as i16 as u32) {
        return out.push(into_half(Op::v_mov_b32, to, &[inline], [Select::Dword; 2]));
    }
    let (def, shift) = (register(to), if to.is_high_half() { 16 } else { 0 });
    out.push(plain(Op::v_and_b32, def, &[constant(!(0xffff << shift)), def]));
    out.push(plain(Op::v_or_b32, def, &[constant(u32::from(bits) << shift), def]));
}

/// Exchanges two VGPRs, or two halves.
pub fn swap(a: Place, b: Place, halves: u16, out: &mut Vec<Instruction>) {
    if halves == 2 {
        out.push(plain(Op::v_swap_b32, register(a), &[register(b)]));
    } else if a.reg() == b.reg() {
        let (both, fields) = (register(a), Fields::Vop3(Modifiers::default()));
        out.push(Instruction::new(
            Op::v_alignbit_b32,
            &[both],
            &[both, both, constant(16)],
            fields,
        ));
    } else {
        let xor =
            |to| into_half(Op::v_xor_b32, to, &[register(a), register(b)], [word(a), word(b)]);
        out.extend([a, b, a].map(xor));
    }
}
