//! Reduces a VALU instruction of any encoding to one or two passes over the lanes: read some bits
//! of each source, apply a kernel, write some bits of a result.

use super::arithmetic::{Kernel, Semantics, semantics};
use super::{Result, float, unknown};
use crate::isa::{
    Class, Fields, Format, Instruction, Modifiers, Op, Operand, OutputModifier, Reg, Select, Type,
};

#[derive(Clone, Copy)]
pub struct Pass {
    pub kernel: Kernel,
    pub truncating: Option<Kernel>,
    pub sources: [Option<Source>; 3],
    pub result: Destination,
    /// Whether each bit of the result depends on only some bits of the sources, so that it is worth
    /// finding out which of them garbage reaches.
    pub bitwise: bool,
    /// The 32-bit transcendentals have no denormals in any mode.
    pub flushes: bool,
}

/// How bits become a kernel's value, and the other way round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Unsigned,
    Signed,
    Float,
    /// This lane's bit of an SGPR operand.
    Mask,
}

/// Some adjacent bits of a register, or of a pair.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub first: u32,
    pub bits: u32,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub operand: Operand,
    /// What decides the bits of a constant.
    pub ty: Type,
    pub number: Number,
    pub width: u32,
    pub field: Field,
    /// Whether a field narrower than `width` is filled with its sign.
    pub sign_extend: bool,
    /// The modifiers: bits to clear, then bits to flip.
    pub clear: u64,
    pub flip: u64,
}

#[derive(Clone, Copy)]
pub struct Destination {
    pub operand: Operand,
    pub number: Number,
    pub width: u32,
    pub field: Field,
    /// Whether the bits outside `field` are kept rather than cleared.
    pub preserve: bool,
    pub omod: OutputModifier,
    pub clamp: bool,
    /// Rounds toward zero in any mode.
    pub truncates: bool,
}

fn width(ty: Type) -> u32 {
    if ty.is_16_bit() { 16 } else { 32 * u32::from(ty.dwords(32)) }
}

fn number(ty: Type, signed: bool) -> Number {
    match ty {
        Type::F16 | Type::F32 | Type::F64 => Number::Float,
        Type::Mask => Number::Mask,
        _ if signed => Number::Signed,
        _ => Number::Unsigned,
    }
}

fn half_type(ty: Type) -> Type {
    if ty.is_float() { Type::F16 } else { Type::I16 }
}

fn half(high: bool) -> Field {
    Field { first: 16 * u32::from(high), bits: 16 }
}

fn selected(select: Select) -> Field {
    match select {
        Select::Byte(byte) => Field { first: 8 * u32::from(byte), bits: 8 },
        Select::Word(word) => half(word == 1),
        Select::Dword => Field { first: 0, bits: 32 },
    }
}

fn bit(mask: u8, index: usize) -> bool {
    mask >> index & 1 != 0
}

struct Planner<'a> {
    instruction: &'a Instruction,
    semantics: &'static Semantics,
    modifiers: Modifiers,
}

/// Appends nothing for an instruction that is no lane-by-lane arithmetic.
pub fn plan(instruction: &Instruction, wave_size: u32, passes: &mut Vec<Pass>) -> Result {
    let Instruction { op, defs, fields, .. } = *instruction;
    let Some(semantics) = semantics(op) else { return Ok(()) };
    let modifiers = match fields {
        Fields::Vop3(modifiers) => modifiers,
        Fields::Sdwa(sdwa) => sdwa.modifiers,
        Fields::Dpp(dpp) => Modifiers { neg: dpp.neg, abs: dpp.abs, ..Default::default() },
        _ => Modifiers { op_sel_hi: 7, ..Default::default() },
    };
    let planner = Planner { instruction, semantics, modifiers };
    let is_packed = matches!(op.defs(), [Type::PackedF16 | Type::PackedI16]);
    if modifiers.clamp && op.defs() == [Type::I64, Type::Mask] {
        return unknown("a saturating 64-bit multiplication");
    } else if semantics.packs && matches!(fields, Fields::Sdwa(_)) {
        return unknown("a packing conversion with SDWA");
    }

    let mut pass = Pass {
        kernel: semantics.kernel,
        truncating: semantics.truncating,
        sources: [0, 1, 2].map(|index| planner.source(index)),
        result: planner.result(wave_size),
        bitwise: op.format() != Format::Vopc && !op.operands()[0].is_float(),
        flushes: op.class() == Class::Transcendental && op.defs() == [Type::F32],
    };
    if semantics.packs || is_packed {
        for high in [false, true] {
            let ty = half_type(op.defs()[0]);
            let number = number(ty, semantics.signed_result);
            let result =
                Destination { number, width: 16, field: half(high), preserve: true, ..pass.result };
            let sources = match semantics.packs {
                true => [pass.sources[usize::from(high)], None, None],
                false => [0, 1, 2].map(|index| planner.packed_source(index, high)),
            };
            passes.push(Pass { sources, result, ..pass });
        }
        return Ok(());
    }
    passes.push(pass);
    if let Some(kernel) = semantics.carry {
        pass.result = Destination { operand: defs[1], number: Number::Mask, ..pass.result };
        passes.push(Pass { kernel, truncating: None, ..pass });
    }
    Ok(())
}

impl Planner<'_> {
    /// A tied accumulator is the third source.
    fn operand(&self, index: usize) -> Option<(Operand, Type)> {
        let Instruction { op, defs, operands, .. } = self.instruction;
        match op.operands().get(index) {
            Some(&ty) => Some((operands[index], ty)),
            None if op.is_tied() => Some((defs[0], op.defs()[0])),
            None => None,
        }
    }

    fn read_as(&self, operand: Operand, ty: Type, neg: bool, abs: bool) -> Source {
        let width = width(ty);
        let (sign, _) = float::masks(width);
        let number = if self.semantics.raw {
            Number::Unsigned
        } else {
            number(ty, self.semantics.signed_sources)
        };
        let (clear, flip) = (sign * u64::from(abs), sign * u64::from(neg));
        Source {
            operand,
            ty,
            number,
            width,
            field: Field { first: 0, bits: width },
            sign_extend: false,
            clear,
            flip,
        }
    }

    fn source(&self, index: usize) -> Option<Source> {
        let (operand, mut ty) = self.operand(index)?;
        let Modifiers { neg, abs, op_sel, op_sel_hi, .. } = self.modifiers;
        let op = self.instruction.op;
        if op.is_fma_mix() && bit(op_sel_hi, index) {
            ty = Type::F16;
        }
        let mut source = self.read_as(operand, ty, bit(neg, index), bit(abs, index));
        match self.instruction.fields {
            Fields::Sdwa(sdwa) if index < 2 => {
                let field = selected(sdwa.sources[index]);
                source.field = Field { bits: field.bits.min(source.width), ..field };
                source.sign_extend = bit(sdwa.sign_extend, index);
            }
            // A dot product takes both halves at once, and negates each on its own.
            _ if ty == Type::PackedF16 => {
                source.clear = 0;
                source.flip = u64::from(bit(neg, index)) << 15 | u64::from(bit(abs, index)) << 31;
            }
            _ if ty.is_16_bit() => source.field = half(bit(op_sel, index)),
            _ => {}
        }
        Some(source)
    }

    fn packed_source(&self, index: usize, high: bool) -> Option<Source> {
        let (operand, ty) = self.operand(index)?;
        let Modifiers { neg, abs: neg_hi, op_sel, op_sel_hi, .. } = self.modifiers;
        let (neg, op_sel) = if high { (neg_hi, op_sel_hi) } else { (neg, op_sel) };
        let source = self.read_as(operand, half_type(ty), bit(neg, index), false);
        Some(Source { ty, field: half(bit(op_sel, index)), ..source })
    }

    fn result(&self, wave_size: u32) -> Destination {
        let Instruction { op, defs, fields, .. } = *self.instruction;
        let (operand, ty) = match op.defs().first() {
            Some(&ty) => (defs[0], ty),
            None => (Operand::Reg(Reg::EXEC, Type::Mask.dwords(wave_size)), Type::Mask),
        };
        let width = width(ty);
        let (field, preserve) = match fields {
            Fields::Sdwa(sdwa) => (selected(sdwa.destination), sdwa.preserve),
            _ if width == 16 => {
                (half(op == Op::v_fma_mixhi_f16 || bit(self.modifiers.op_sel, 3)), true)
            }
            _ => (Field { first: 0, bits: width }, false),
        };
        let Modifiers { omod, clamp, .. } = self.modifiers;
        let number = number(ty, self.semantics.signed_result);
        Destination {
            operand,
            number,
            width,
            field,
            preserve,
            omod,
            clamp,
            truncates: op == Op::v_cvt_pkrtz_f16_f32,
        }
    }
}
