//! Bytes and words that an instruction can pick out of a source itself, through SDWA.

use super::{At, Combiner};
use crate::backend::mir::Operand;
use crate::isa::Op::*;
use crate::isa::{Fields, Sdwa, Select, Type};

struct Field {
    whole: Operand,
    select: Select,
    signed: bool,
}

impl Combiner<'_> {
    pub(super) fn fold_fields(&mut self, at: At) {
        let Some(op) = self[at].machine_op().filter(|op| op.has_sdwa_form()) else { return };
        let Fields::Vop3(modifiers) = self[at].fields else { return };
        if op.operands().iter().any(|&ty| ty != Type::I32)
            || op.defs().iter().any(|ty| ty.is_16_bit())
        {
            return;
        }
        let fields = [0, 1].map(|source| self.field(at, source));
        if let (
            v_cvt_f32_u32 | v_cvt_f32_i32,
            Some(Field { whole, select: Select::Byte(byte), signed: false }),
        ) = (op, &fields[0])
        {
            let ops = [v_cvt_f32_ubyte0, v_cvt_f32_ubyte1, v_cvt_f32_ubyte2, v_cvt_f32_ubyte3];
            let instr =
                self.rebuilt_anyhow(at, ops[usize::from(*byte)], &[*whole], self[at].fields);
            return self.replace(at, instr);
        }
        if fields.iter().all(Option::is_none)
            || self[at].operands.iter().any(|operand| operand.halves == 1)
        {
            return;
        }
        let (mut sdwa, mut operands) =
            (Sdwa { modifiers, ..Sdwa::default() }, self[at].operands.clone());
        for (source, field) in fields.into_iter().enumerate() {
            let Some(Field { whole, select, signed }) = field else { continue };
            (operands[source], sdwa.sources[source]) = (whole, select);
            sdwa.sign_extend |= u8::from(signed) << source;
        }
        if let Some(instr) = self.rebuilt(at, op, &operands, Fields::Sdwa(sdwa)) {
            self.replace(at, instr);
        }
    }

    fn field(&self, at: At, source: usize) -> Option<Field> {
        let (producer, op) = self.sole_producer(at, source)?;
        let operands = &self[producer].operands;
        let constant = |source: usize| operands[source].as_constant();
        let (whole, offset, bits) = match op {
            v_and_b32 | s_and_b32 => {
                let mask = constant(1).filter(|mask| matches!(mask, 0xff | 0xffff))?;
                (operands[0], 0, mask.count_ones())
            }
            v_lshrrev_b32 | v_ashrrev_i32 => {
                (operands[1], constant(0)? % 32, 32 - constant(0)? % 32)
            }
            s_lshr_b32 | s_ashr_i32 => (operands[0], constant(1)? % 32, 32 - constant(1)? % 32),
            v_bfe_u32 | v_bfe_i32 => (operands[0], constant(1)?, constant(2)?),
            s_bfe_u32 | s_bfe_i32 => (operands[0], constant(1)? & 31, constant(1)? >> 16),
            _ => return None,
        };
        let select = match (bits, offset) {
            (8, 0 | 8 | 16 | 24) => Select::Byte(offset as u8 / 8),
            (16, 0 | 16) => Select::Word(offset as u8 / 16),
            _ => return None,
        };
        let signed = matches!(op, v_ashrrev_i32 | s_ashr_i32 | v_bfe_i32 | s_bfe_i32);
        Some(Field { whole, select, signed })
    }
}
