//! Instructions as text that LLVM's assembler turns into the same bytes.

use super::*;
use std::fmt::{self, Display, Formatter, Write};

/// One indented line for each instruction, and a label before each branch target. An instruction
/// that LLVM cannot spell appears as `.long`, with its text in a comment.
pub fn listing(code: &[Instruction]) -> String {
    let mut starts = vec![0];
    for instruction in code {
        starts.push(starts[starts.len() - 1] + size(instruction) as isize);
    }
    let target = |index: usize| {
        let distance = code[index].branch_distance()?;
        starts.binary_search(&(starts[index + 1] + distance)).ok()
    };
    let mut labels: Vec<usize> = (0..code.len()).filter_map(target).collect();
    labels.sort_unstable();
    labels.dedup();

    let mut text = String::with_capacity(code.len() * 40);
    let mut write = || {
        for index in 0..=code.len() {
            if let Ok(label) = labels.binary_search(&index) {
                writeln!(text, "BB{}:", label + 1)?;
            }
            let Some(instruction) = code.get(index) else { break };
            let mut words = Vec::new();
            if let Some(Ok(label)) = target(index).map(|target| labels.binary_search(&target)) {
                writeln!(text, "    {} BB{}", instruction.op.name(), label + 1)?;
            } else if llvm_lacks(instruction) && encode(instruction, &mut words).is_ok() {
                let words: Vec<_> = words.iter().map(|word| format!("{word:#010x}")).collect();
                writeln!(text, "    .long {} ; {instruction}", words.join(", "))?;
            } else {
                writeln!(text, "    {instruction}")?;
            }
        }
        fmt::Result::Ok(())
    };
    write().expect("a string takes any text");
    text
}

/// Whether LLVM's assembler refuses this form, or would choose other bytes for its text.
pub(super) fn llvm_lacks(instruction: &Instruction) -> bool {
    let Instruction { op, operands, fields, .. } = *instruction;
    let always_literal = |index| match op {
        Op::v_fmamk_f32 | Op::v_fmamk_f16 => index == 1,
        Op::v_fmaak_f32 | Op::v_fmaak_f16 => index == 2,
        _ => op == Op::s_setreg_imm32_b32,
    };
    let constant = op.operands().iter().enumerate().any(|(index, &ty)| match operands[index] {
        Operand::Literal(bits) => {
            // It reads the sources of a mixed-precision FMA as halves.
            let ty = if op.is_fma_mix() { Type::F16 } else { ty };
            let inline = |bits| Operand::inline(bits, ty).is_some();
            let wide = ty.is_16_bit() && bits > 0xffff;
            let shorter =
                inline(bits.into()) || operands[index].constant_bits(ty).is_some_and(inline);
            let modified = matches!(fields, Fields::Vop3(Modifiers { neg, abs, .. }) if (neg | abs) >> index & 1 != 0);
            wide || (modified && ty == Type::F64) || (shorter && !always_literal(index))
        }
        Operand::Inline(240..) => ty == Type::I16,
        _ => false,
    });
    constant
        || match fields {
            Fields::Dpp(_) => op.format() == Format::Vopc,
            Fields::Export(export) => {
                export.compressed && !matches!(export.enabled, 0 | 3 | 12 | 15)
            }
            _ => false,
        }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        const FLOATS: [&str; 9] =
            ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
        match *self {
            Operand::None => f.write_str("off"),
            Operand::Reg(Reg(number), dwords) => f.write_str(match (number, dwords) {
                (106, 2) => "vcc",
                (106, 1) => "vcc_lo",
                (107, 1) => "vcc_hi",
                (124, 1) => "m0",
                (125, _) => "null",
                (126, 2) => "exec",
                (126, 1) => "exec_lo",
                (127, 1) => "exec_hi",
                (239, _) => "src_pops_exiting_wave_id",
                (251, _) => "src_vccz",
                (252, _) => "src_execz",
                (253, _) => "src_scc",
                _ => {
                    let (file, first) =
                        if number < 256 { ('s', number) } else { ('v', number - 256) };
                    return match dwords {
                        0 | 1 => write!(f, "{file}{first}"),
                        _ => write!(
                            f,
                            "{file}[{first}:{}]",
                            u32::from(first) + u32::from(dwords) - 1
                        ),
                    };
                }
            }),
            Operand::Inline(code @ 240..=248) => f.write_str(FLOATS[usize::from(code - 240)]),
            Operand::Inline(_) => {
                write!(f, "{}", self.constant_bits(Type::I32).unwrap_or(0) as i32)
            }
            Operand::Literal(bits) => write!(f, "{bits:#x}"),
        }
    }
}

impl Display for Select {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Select::Byte(byte) => write!(f, "BYTE_{byte}"),
            Select::Word(word) => write!(f, "WORD_{word}"),
            Select::Dword => f.write_str("DWORD"),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.op.name())?;
        Printer { f, instruction: self, separator: " " }.print()
    }
}

struct Printer<'a, 'b> {
    f: &'a mut Formatter<'b>,
    instruction: &'a Instruction,
    separator: &'static str,
}

impl Printer<'_, '_> {
    fn item(&mut self, item: impl Display) -> fmt::Result {
        write!(self.f, "{}{item}", std::mem::replace(&mut self.separator, ", "))
    }

    fn present(&mut self, operands: &[Operand]) -> fmt::Result {
        operands
            .iter()
            .filter(|&&operand| operand != Operand::None)
            .try_for_each(|operand| self.item(operand))
    }

    fn flag(&mut self, set: bool, name: &str) -> fmt::Result {
        if set { write!(self.f, " {name}") } else { Ok(()) }
    }

    fn offset(&mut self, name: &str, value: impl Into<i32>) -> fmt::Result {
        match value.into() {
            0 => Ok(()),
            value => write!(self.f, " {name}:{value}"),
        }
    }

    fn cache(&mut self, cache: Cache) -> fmt::Result {
        self.flag(cache.glc, "glc")?;
        self.flag(cache.slc, "slc")?;
        self.flag(cache.dlc, "dlc")
    }

    fn print(&mut self) -> fmt::Result {
        let Instruction { op, defs, operands, fields } = *self.instruction;
        match fields {
            _ if op.is_cache_invalidate() => Ok(()),
            Fields::None if op.format() == Format::Sopp => self.immediate(0),
            Fields::None => {
                // Without the suffix, the assembler takes the short form whenever it can.
                self.alu(0, 0, 0)
            }
            Fields::Immediate(immediate) => self.immediate(immediate),
            Fields::Vop3(modifiers) => self.vop3(modifiers),
            Fields::Sdwa(sdwa) => self.sdwa(sdwa),
            Fields::Dpp(dpp) => self.dpp(dpp),
            Fields::Interp { attribute, channel, vertex } => {
                self.alu(0, 0, 0)?;
                if op == Op::v_interp_mov_f32 {
                    self.item(["p10", "p20", "p0"].get(usize::from(vertex)).unwrap_or(&"?"))?;
                }
                let channel = ["x", "y", "z", "w"].get(usize::from(channel)).unwrap_or(&"?");
                self.item(format_args!("attr{attribute}.{channel}"))
            }
            Fields::Memory { .. } if op.access().is_none() => self.present(&defs),
            Fields::Memory { offset, cache } if op.format() == Format::Smem => {
                self.present(&[defs[0], operands[0], operands[1]])?;
                let (sign, distance) = (if offset < 0 { "-" } else { "" }, offset.unsigned_abs());
                if operands[1] == Operand::None {
                    self.item(format_args!("{sign}{distance:#x}"))?;
                } else if offset != 0 {
                    write!(self.f, " offset:{sign}{distance:#x}")?;
                }
                self.cache(cache)
            }
            Fields::Memory { offset, cache } => {
                self.present(&defs)?;
                self.item(operands[0])?;
                self.present(&[operands[2]])?;
                self.item(operands[1])?;
                self.offset("offset", offset)?;
                self.cache(cache)
            }
            Fields::Buffer(buffer) => {
                self.item(if operands[3] == Operand::None { defs[0] } else { operands[3] })?;
                self.item(operands[1])?;
                self.present(&[operands[0], operands[2]])?;
                if op.format() == Format::Mtbuf {
                    write!(self.f, " format:{}", buffer.format)?;
                }
                self.flag(buffer.idxen, "idxen")?;
                self.flag(buffer.offen, "offen")?;
                self.offset("offset", buffer.offset)?;
                self.cache(buffer.cache)?;
                self.flag(buffer.tfe, "tfe")
            }
            Fields::Image(image) => self.image(image),
            Fields::Lds { offset0, offset1 } => {
                self.alu(0, 0, 0)?;
                self.offset(if op.has_two_addresses() { "offset0" } else { "offset" }, offset0)?;
                self.offset("offset1", offset1)
            }
            Fields::Export(export) => self.export(export),
        }
    }

    fn alu(&mut self, neg: u8, abs: u8, sign_extend: u8) -> fmt::Result {
        let Instruction { op, defs, operands, .. } = *self.instruction;
        self.present(&defs)?;
        for (index, operand) in operands.into_iter().enumerate() {
            let is_64_bit = op.operands().get(index).is_some_and(|ty| ty.dwords(64) == 2);
            let text: &dyn Display = match operand {
                Operand::None => continue,
                Operand::Inline(248) if is_64_bit => &"0.15915494309189532",
                _ => &operand,
            };
            match (neg >> index & 1 != 0, abs >> index & 1 != 0) {
                _ if sign_extend >> index & 1 != 0 => self.item(format_args!("sext({text})")),
                (false, false) => self.item(text),
                (false, true) => self.item(format_args!("|{text}|")),
                (true, true) => self.item(format_args!("-|{text}|")),
                (true, false) if operand.dwords() > 0 => self.item(format_args!("-{text}")),
                (true, false) => self.item(format_args!("neg({text})")),
            }?;
        }
        Ok(())
    }

    fn immediate(&mut self, immediate: u16) -> fmt::Result {
        let Instruction { op, operands, .. } = *self.instruction;
        let (id, first, count) = (immediate & 63, immediate >> 6 & 31, (immediate >> 11) + 1);
        match op {
            Op::s_endpgm | Op::s_barrier | Op::s_code_end if immediate == 0 => Ok(()),
            Op::s_waitcnt
                if Wait::unpack(immediate).pack() == immediate
                    && immediate != Wait::NONE.pack() =>
            {
                let Wait { vm, exp, lgkm } = Wait::unpack(immediate);
                let counters = [
                    ("vm", vm, Wait::NONE.vm),
                    ("exp", exp, Wait::NONE.exp),
                    ("lgkm", lgkm, Wait::NONE.lgkm),
                ];
                let mut awaited = counters.into_iter().filter(|(_, count, none)| count != none);
                awaited.try_for_each(|(name, count, _)| write!(self.f, " {name}cnt({count})"))
            }
            Op::s_sendmsg if immediate == 7 => self.item("sendmsg(MSG_ORDERED_PS_DONE)"),
            Op::s_sendmsg if immediate == 9 => self.item("sendmsg(MSG_GS_ALLOC_REQ)"),
            Op::s_getreg_b32 => {
                self.alu(0, 0, 0)?;
                self.item(format_args!("hwreg({id}, {first}, {count})"))
            }
            Op::s_setreg_b32 | Op::s_setreg_imm32_b32 => {
                match (id, first, count) {
                    (20, 0, 32) => self.item("hwreg(HW_REG_FLAT_SCR_LO)"),
                    (21, 0, 32) => self.item("hwreg(HW_REG_FLAT_SCR_HI)"),
                    _ => self.item(format_args!("hwreg({id}, {first}, {count})")),
                }?;
                self.item(operands[0])
            }
            _ if op.is_branch() => self.item(immediate as i16),
            _ => {
                self.alu(0, 0, 0)?;
                self.item(format_args!("{immediate:#x}"))
            }
        }
    }

    fn bit_list(&mut self, name: &str, mask: u8, default: u8, count: usize) -> fmt::Result {
        if (mask ^ default) & ((1 << count) - 1) == 0 {
            return Ok(());
        }
        write!(self.f, " {name}:[{}", mask & 1)?;
        (1..count).try_for_each(|index| write!(self.f, ",{}", mask >> index & 1))?;
        self.f.write_str("]")
    }

    fn output_modifiers(&mut self, modifiers: Modifiers) -> fmt::Result {
        self.flag(modifiers.clamp, "clamp")?;
        self.f.write_str(["", " mul:2", " mul:4", " div:2"][modifiers.omod as usize])
    }

    fn vop3(&mut self, modifiers: Modifiers) -> fmt::Result {
        let op = self.instruction.op;
        let count = op.operands().len();
        if op.has_short_form() {
            self.f.write_str("_e64")?;
        }
        let packed = op.format() == Format::Vop3p && !op.is_fma_mix();
        if packed { self.alu(0, 0, 0) } else { self.alu(modifiers.neg, modifiers.abs, 0) }?;
        if op.format() == Format::Vop3p {
            self.bit_list("op_sel", modifiers.op_sel, 0, count)?;
            self.bit_list("op_sel_hi", modifiers.op_sel_hi, if packed { 7 } else { 0 }, count)?;
        } else if matches!(op, Op::v_permlane16_b32 | Op::v_permlanex16_b32) {
            self.bit_list("op_sel", modifiers.op_sel, 0, 2)?;
        } else {
            self.bit_list(
                "op_sel",
                modifiers.op_sel & 7 | modifiers.op_sel >> 3 << count,
                0,
                count + 1,
            )?;
        }
        if packed {
            self.bit_list("neg_lo", modifiers.neg, 0, count)?;
            self.bit_list("neg_hi", modifiers.abs, 0, count)?;
        }
        self.output_modifiers(modifiers)
    }

    fn sdwa(&mut self, sdwa: Sdwa) -> fmt::Result {
        let op = self.instruction.op;
        self.f.write_str("_sdwa")?;
        self.alu(sdwa.modifiers.neg, sdwa.modifiers.abs, sdwa.sign_extend)?;
        if op.format() != Format::Vopc {
            self.output_modifiers(sdwa.modifiers)?;
            let unused = if sdwa.preserve { "PRESERVE" } else { "PAD" };
            write!(self.f, " dst_sel:{} dst_unused:UNUSED_{unused}", sdwa.destination)?;
        }
        let mut sources = sdwa.sources.iter().enumerate().take(op.operands().len());
        sources.try_for_each(|(index, select)| write!(self.f, " src{index}_sel:{select}"))
    }

    fn dpp(&mut self, dpp: Dpp) -> fmt::Result {
        self.f.write_str("_dpp")?;
        self.alu(dpp.neg, dpp.abs, 0)?;
        let f = &mut self.f;
        match dpp.permutation() {
            Some(Permutation::Quad(lanes)) => {
                let [a, b, c, d] = [0, 2, 4, 6].map(|shift| lanes >> shift & 3);
                write!(f, " quad_perm:[{a},{b},{c},{d}]")
            }
            Some(Permutation::ShiftLeft(lanes)) => write!(f, " row_shl:{lanes}"),
            Some(Permutation::ShiftRight(lanes)) => write!(f, " row_shr:{lanes}"),
            Some(Permutation::RotateRight(lanes)) => write!(f, " row_ror:{lanes}"),
            Some(Permutation::Mirror) => write!(f, " row_mirror"),
            Some(Permutation::HalfMirror) => write!(f, " row_half_mirror"),
            Some(Permutation::Share(lane)) => write!(f, " row_share:{lane}"),
            Some(Permutation::Xor(mask)) => write!(f, " row_xmask:{mask}"),
            None => write!(f, " dpp_ctrl:{:#x}", dpp.control),
        }?;
        write!(f, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
        self.flag(dpp.bound_control, "bound_ctrl:1")?;
        self.flag(dpp.fetch_inactive, "fi:1")
    }

    fn image(&mut self, image: Image) -> fmt::Result {
        const DIMS: [&str; 8] =
            ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
        let Instruction { defs, operands: [descriptor, sampler, data, address], .. } =
            *self.instruction;
        self.item(if data == Operand::None { defs[0] } else { data })?;
        if image.more_address_count == 0 {
            self.item(address)?;
        } else {
            self.item(format_args!("[{address}"))?;
            let mut more = image.more_addresses.iter().take(image.more_address_count.into());
            more.try_for_each(|number| write!(self.f, ", v{number}"))?;
            self.f.write_str("]")?;
        }
        self.present(&[descriptor, sampler])?;
        write!(self.f, " dmask:{:#x} dim:SQ_RSRC_IMG_{}", image.dmask, DIMS[image.dim as usize])?;
        self.flag(image.unnormalized, "unorm")?;
        self.cache(image.cache)?;
        self.flag(image.tfe, "tfe")
    }

    fn export(&mut self, export: Export) -> fmt::Result {
        match export.target {
            target @ ..Export::DEPTH => write!(self.f, " mrt{target}"),
            Export::DEPTH => write!(self.f, " mrtz"),
            Export::NULL => write!(self.f, " null"),
            Export::PRIMITIVE => write!(self.f, " prim"),
            target @ Export::POSITION..Export::PRIMITIVE => {
                write!(self.f, " pos{}", target - Export::POSITION)
            }
            target @ Export::PARAMETER.. => write!(self.f, " param{}", target - Export::PARAMETER),
            target => write!(self.f, " invalid_target_{target}"),
        }?;
        for channel in 0..4 {
            self.item(self.instruction.operands[channel >> usize::from(export.compressed)])?;
        }
        self.flag(export.done, "done")?;
        self.flag(export.compressed, "compr")?;
        self.flag(export.valid_mask, "vm")
    }
}
