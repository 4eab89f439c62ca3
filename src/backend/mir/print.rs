//! The machine IR as text: `v2 %7` is temporary 7, of two VGPRs. The alternate form, `{:#}`, adds
//! the register that each was given.

use std::fmt::{Display, Formatter, Result};

use super::{Bank, BlockId, Instr, Opcode, Operand, Place, Program, Source};
use crate::isa::{self, Fields, Modifiers, OutputModifier, Reg};

impl Display for Program {
    fn fmt(&self, out: &mut Formatter) -> Result {
        for (index, block) in self.blocks.iter().enumerate() {
            let list = |blocks: &[BlockId]| {
                blocks.iter().map(|it| format!(" BB{}", it.0)).collect::<String>()
            };
            write!(out, "BB{index}:")?;
            if block.linear_preds != block.logical_preds {
                write!(out, " logical from{},", list(&block.logical_preds))?;
            }
            if !block.linear_preds.is_empty() {
                write!(out, " from{}", list(&block.linear_preds))?;
            }
            for instr in &block.instrs {
                write!(out, "\n    ")?;
                self.write_instr(instr, out)?;
            }
            writeln!(out, "{}", list(&block.linear_succs))?;
        }
        Ok(())
    }
}

impl Program {
    fn write_instr(&self, instr: &Instr, out: &mut Formatter) -> Result {
        for (index, def) in instr.defs.iter().enumerate() {
            let class = self.class(def.temp);
            match (class.bank, class.halves) {
                (Bank::Scc, _) => write!(out, "scc")?,
                (_, 1) => write!(out, "half")?,
                (Bank::Sgpr, _) => write!(out, "s{}", class.dwords())?,
                (Bank::Vgpr, _) => write!(out, "v{}", class.dwords())?,
            }
            write!(out, " %{}", def.temp.0)?;
            if out.alternate() && !def.dead {
                write_place(def.place, class.halves, out)?;
            }
            write!(out, "{}", if index + 1 == instr.defs.len() { " = " } else { ", " })?;
        }
        match instr.opcode {
            Opcode::Machine(op) => write!(out, "{}", op.name())?,
            Opcode::Pseudo(pseudo) => write!(out, "{pseudo:?}")?,
        }
        let modifiers = instr.modifiers();
        for (index, operand) in instr.operands.iter().enumerate() {
            let mark = |bits: u8, text| if index < 3 && bits >> index & 1 != 0 { text } else { "" };
            let bar = mark(modifiers.abs, "|");
            write!(out, "{} {}{bar}", if index == 0 { "" } else { "," }, mark(modifiers.neg, "-"))?;
            write_operand(operand, out)?;
            write!(out, "{bar}")?;
        }
        write_fields(&instr.fields, modifiers, out)
    }
}

fn write_operand(operand: &Operand, out: &mut Formatter) -> Result {
    match operand.source {
        Source::Undef => write!(out, "undef"),
        Source::Constant(bits) if (-16..=4096).contains(&(bits as i32)) => {
            write!(out, "{}", bits as i32)
        }
        Source::Constant(bits) => write!(out, "{bits:#x}"),
        Source::Reg(reg) => write!(out, "{}", isa::Operand::Reg(reg, operand.halves as u8 / 2)),
        Source::Temp(temp) => {
            write!(out, "%{}", temp.0)?;
            if operand.skip > 0 {
                write!(out, "[{}..]", f32::from(operand.skip) / 2.0)?;
            }
            if out.alternate() { write_place(operand.place, operand.halves, out) } else { Ok(()) }
        }
    }
}

fn write_place(place: Place, halves: u16, out: &mut Formatter) -> Result {
    let half = match (halves, place.is_high_half()) {
        (1, false) => ".l",
        (1, true) => ".h",
        _ => "",
    };
    match place.reg() {
        Reg::SCC => Ok(()),
        reg => write!(out, ":{}{half}", isa::Operand::Reg(reg, halves.div_ceil(2) as u8)),
    }
}

fn write_fields(fields: &Fields, modifiers: Modifiers, out: &mut Formatter) -> Result {
    if modifiers.omod != OutputModifier::None {
        write!(out, " {}", ["mul:2", "mul:4", "div:2"][modifiers.omod as usize - 1])?;
    }
    if modifiers.clamp {
        write!(out, " clamp")?;
    }
    match fields {
        Fields::Vop3(Modifiers { op_sel: 0, op_sel_hi: 0, .. }) | Fields::None => Ok(()),
        Fields::Vop3(it) => write!(out, " op_sel:{:#b} op_sel_hi:{:#b}", it.op_sel, it.op_sel_hi),
        Fields::Immediate(bits) => write!(out, " {bits:#x}"),
        Fields::Sdwa(sdwa) => write!(out, " {:?}", sdwa.sources),
        Fields::Dpp(dpp) => write!(out, " dpp:{:#x}", dpp.control),
        Fields::Interp { attribute, channel, .. } => write!(out, " attr{attribute}.{channel}"),
        Fields::Memory { offset, .. } => write!(out, " offset:{offset}"),
        Fields::Buffer(buffer) => write!(out, " offset:{}", buffer.offset),
        Fields::Lds { offset0, offset1 } => write!(out, " offsets:{offset0},{offset1}"),
        Fields::Image(image) => write!(out, " {:?} dmask:{:#x}", image.dim, image.dmask),
        Fields::Export(export) => write!(out, " target:{}", export.target),
    }
}
