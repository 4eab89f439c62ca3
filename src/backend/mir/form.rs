//! Whether an instruction's operands are where the hardware can read them. The combiner, the
//! legalizer and the validator all ask here.

use super::{Bank, Instr, Opcode, Operand, Program, Pseudo, Source};
use crate::isa::{self, Fields, Format, Op, Type};

/// The operands that must be copied first, one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Misfits {
    pub to_vgpr: u16,
    pub to_sgpr: u16,
}

impl Misfits {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn bank_of(self, operand: usize) -> Option<Bank> {
        let has = |operands: u16| operands >> operand & 1 != 0;
        has(self.to_vgpr).then_some(Bank::Vgpr).or(has(self.to_sgpr).then_some(Bank::Sgpr))
    }
}

impl Operand {
    /// A constant, as a source of this type holds it.
    pub fn encoded_constant(&self, ty: Type) -> Option<isa::Operand> {
        let bits = self.as_constant()?;
        let bits = match ty {
            Type::F64 => u64::from(bits) << 32,
            Type::I64 | Type::Mask => bits as i32 as u64,
            _ => bits.into(),
        };
        isa::Operand::constant(bits, ty)
    }

    pub fn literal(&self, ty: Type) -> Option<u32> {
        match self.encoded_constant(ty)? {
            isa::Operand::Literal(bits) => Some(bits),
            _ => None,
        }
    }
}

impl Program {
    pub fn misfits(&self, instr: &Instr) -> Misfits {
        let op = match instr.opcode {
            Opcode::Machine(op) => op,
            Opcode::Pseudo(Pseudo::Reduce(_)) => return self.outside_vgprs(instr, 1),
            Opcode::Pseudo(_) => return Misfits::default(),
        };
        let literal = |index: usize| instr.operands[index].literal(Type::I32);
        match op.format() {
            Format::Sop2 | Format::Sopc => {
                let differ =
                    literal(0).zip(literal(1)).is_some_and(|(first, second)| first != second);
                Misfits { to_vgpr: 0, to_sgpr: u16::from(differ) }
            }
            Format::Sop1 | Format::Sopk | Format::Sopp => Misfits::default(),
            Format::Smem if instr.operands.is_empty() => Misfits::default(),
            Format::Smem => Misfits {
                to_vgpr: 0,
                to_sgpr: u16::from(instr.operands[1].as_constant().is_some()) << 1,
            },
            Format::Mubuf | Format::Mtbuf => Misfits {
                to_sgpr: u16::from(literal(2).is_some()) << 2,
                ..self.outside_vgprs(instr, 0b1010)
            },
            Format::Global | Format::Scratch => {
                let to_sgpr = u16::from(instr.operands[1].as_constant().is_some()) << 1;
                Misfits { to_sgpr, ..self.outside_vgprs(instr, 0b101) }
            }
            Format::Mimg => self.outside_vgprs(instr, !0b11),
            Format::Ds | Format::Exp => self.outside_vgprs(instr, !0),
            Format::Vintrp => self.outside_vgprs(instr, op.operands().len() as u16),
            _ if matches!(instr.fields, Fields::Dpp(_)) => self.outside_vgprs(instr, 0b11),
            _ if matches!(op, Op::v_readlane_b32 | Op::v_readfirstlane_b32) => {
                self.outside_vgprs(instr, 1)
            }
            _ => Misfits { to_vgpr: self.past_constant_bus(op, instr), to_sgpr: 0 },
        }
    }

    fn outside_vgprs(&self, instr: &Instr, wanted: u16) -> Misfits {
        let own = &instr.operands[..instr.operands.len() - usize::from(instr.masked)];
        let is_outside =
            |operand: &Operand| operand.source != Source::Undef && !self.is_vgpr(operand);
        let outside =
            own.iter().rev().fold(0, |bits, operand| bits << 1 | u16::from(is_outside(operand)));
        Misfits { to_vgpr: outside & wanted, to_sgpr: 0 }
    }

    /// The earlier sources keep their place, since only the first has a short form that takes them.
    fn past_constant_bus(&self, op: Op, instr: &Instr) -> u16 {
        let types = op.operands();
        let mut room = op.constant_bus_limit() - usize::from(types.last() == Some(&Type::Mask));
        let mut has_literal = matches!(instr.fields, Fields::Sdwa(_));
        let outside = instr.operands.iter().filter(|operand| !self.is_vgpr(operand)).count();
        if outside <= room.min(usize::from(!has_literal)) {
            return 0;
        }
        let mut past = 0;
        for (index, (operand, &ty)) in instr.operands.iter().zip(types).enumerate() {
            let is_literal = operand.literal(ty).is_some();
            let is_free = operand.as_constant().is_some() && !is_literal;
            if is_free || ty == Type::Mask || self.is_vgpr(operand) {
                continue;
            }
            let is_repeat = |earlier: usize| {
                instr.operands[earlier].source == operand.source
                    && instr.operands[earlier].skip == operand.skip
                    && types[earlier] == ty
                    && past >> earlier & 1 == 0
            };
            if (0..index).any(is_repeat) {
                continue;
            }
            if room == 0 || (is_literal && has_literal) {
                past |= 1 << index;
            } else {
                room -= 1;
                has_literal |= is_literal;
            }
        }
        past
    }
}
