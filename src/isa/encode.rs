//! Instructions to dwords. What does not fit its field is an error.

use super::*;

/// `s_code_end`, five of which follow the code.
pub const CODE_END: u32 = 0xbf9f_0000;

pub(super) const SOURCE_SDWA: u32 = 249;
pub(super) const SOURCE_DPP: u32 = 250;
pub(super) const SOURCE_LITERAL: u32 = 255;
/// In a scratch access without a VGPR address, this rather than `null` means "no SGPR either".
pub(super) const SCRATCH_NO_ADDRESS: u32 = 0x7f;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot encode `{instruction}`: {reason}")]
pub struct EncodeError {
    instruction: String,
    pub reason: &'static str,
}

const MISALIGNED: &str = "an SGPR tuple is misaligned";
const CONSTANT_BUS: &str = "it reads too many SGPRs and literals";

impl EncodeError {
    /// Whether the hardware is known to get it wrong, rather than the encoder not knowing the form.
    #[cfg(feature = "harness")]
    pub fn breaks_hardware_rule(&self) -> bool {
        [MISALIGNED, CONSTANT_BUS].contains(&self.reason)
    }
}

type Result<T> = std::result::Result<T, &'static str>;

/// Appends the instruction's dwords, or nothing if it has no encoding.
pub fn encode(
    instruction: &Instruction,
    out: &mut Vec<u32>,
) -> std::result::Result<(), EncodeError> {
    let start = out.len();
    Encoder { instruction, out, literal: None }.encode().map_err(|reason| {
        out.truncate(start);
        EncodeError { instruction: instruction.to_string(), reason }
    })
}

/// How many dwords [`encode`] appends.
pub fn size(instruction: &Instruction) -> usize {
    let literal = instruction.operands.iter().any(|operand| matches!(operand, Operand::Literal(_)));
    let base = match instruction.fields {
        Fields::None if instruction.op.is_cache_invalidate() => 2,
        Fields::None | Fields::Immediate(_) | Fields::Interp { .. } => 1,
        Fields::Image(image) => 2 + usize::from(image.more_address_count).div_ceil(4),
        _ => 2,
    };
    base + usize::from(literal)
}

/// What is added to an opcode's own number in its VOP3 form.
pub(super) fn vop3_base(format: Format) -> u16 {
    match format {
        Format::Vop2 => 0x100,
        Format::Vop1 => 0x180,
        _ => 0,
    }
}

fn require(condition: bool, reason: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(reason) }
}

fn field(value: impl Into<u32>, bits: u32, reason: &'static str) -> Result<u32> {
    let value = value.into();
    require(value >> bits == 0, reason).map(|()| value)
}

fn signed_field(value: i32, bits: u32) -> Result<u32> {
    let limit = 1 << (bits - 1);
    require((-limit..limit).contains(&value), "the offset is out of range")?;
    Ok(value as u32 & ((1 << bits) - 1))
}

fn bit(set: bool, position: u32) -> u32 {
    u32::from(set) << position
}

fn vgpr(operand: Operand) -> Result<u32> {
    match operand {
        Operand::Reg(reg, dwords) if reg.is_vgpr() => {
            require(u32::from(reg.0) + u32::from(dwords) <= 512, "a register lies past v255")?;
            Ok(u32::from(reg.0) - 256)
        }
        _ => Err("a VGPR is required"),
    }
}

/// A VGPR tuple of this length, or no operand if the length is 0.
fn vgprs(operand: Operand, dwords: u8) -> Result<u32> {
    require(operand.dwords() == dwords, "a VGPR operand is missing, spare or of the wrong size")?;
    if dwords == 0 { Ok(0) } else { vgpr(operand) }
}

fn sgpr(operand: Operand) -> Result<u32> {
    let Operand::Reg(reg @ Reg(..128), dwords) = operand else {
        return Err("an SGPR is required");
    };
    let (first, dwords) = (reg.0, u16::from(dwords));
    require(reg == Reg::NULL || first % dwords.clamp(1, 4) == 0, MISALIGNED)?;
    let exists = match first {
        ..106 => first + dwords <= 106,
        106..108 | 126.. => dwords <= 2,
        124 => dwords == 1,
        _ => reg == Reg::NULL,
    };
    require(exists, "there is no such SGPR").map(|()| first.into())
}

fn sgprs(operand: Operand, dwords: u8) -> Result<u32> {
    require(operand.dwords() == dwords, "an SGPR operand is missing or of the wrong size")?;
    sgpr(operand)
}

fn sgprs_or_null(operand: Operand, dwords: u8) -> Result<u32> {
    if operand == Operand::None { Ok(Reg::NULL.0.into()) } else { sgprs(operand, dwords) }
}

fn select(select: Select) -> Result<u32> {
    match select {
        Select::Byte(byte) => field(byte, 2, "there is no such byte"),
        Select::Word(word) => field(word, 1, "there is no such word").map(|word| 4 + word),
        Select::Dword => Ok(6),
    }
}

struct Encoder<'a> {
    instruction: &'a Instruction,
    out: &'a mut Vec<u32>,
    literal: Option<u32>,
}

impl Encoder<'_> {
    fn encode(&mut self) -> Result<()> {
        let Instruction { op, defs, operands, ref fields } = *self.instruction;
        let code = u32::from(op.code());
        if op.access().is_none() && op != Op::exp {
            self.check_signature()?;
        }
        match (op.format(), fields) {
            (Format::Sop1, Fields::None) => {
                let source = match op {
                    Op::s_movrels_b32 | Op::s_movrels_b64 => sgpr(operands[0])?,
                    _ => self.scalar_source(operands[0])?,
                };
                self.out.push(0xbe80_0000 | sgpr(defs[0])? << 16 | code << 8 | source);
            }
            (Format::Sop2, Fields::None) => {
                let sources =
                    self.scalar_source(operands[0])? | self.scalar_source(operands[1])? << 8;
                self.out.push(0x8000_0000 | code << 23 | sgpr(defs[0])? << 16 | sources);
            }
            (Format::Sopc, Fields::None) => {
                let sources =
                    self.scalar_source(operands[0])? | self.scalar_source(operands[1])? << 8;
                self.out.push(0xbf00_0000 | code << 16 | sources);
            }
            (Format::Sopk, &Fields::Immediate(immediate)) => {
                let register = match operands[0] {
                    Operand::Literal(_) if op == Op::s_setreg_imm32_b32 => {
                        self.source(operands[0]).map(|_| 0)?
                    }
                    _ if op == Op::s_setreg_imm32_b32 => return Err("a literal is required"),
                    Operand::None => sgpr(defs[0])?,
                    register => sgpr(register)?,
                };
                self.out.push(0xb000_0000 | code << 23 | register << 16 | u32::from(immediate));
            }
            (Format::Sopp, Fields::None) => self.out.push(0xbf80_0000 | code << 16),
            (Format::Sopp, &Fields::Immediate(immediate)) => {
                self.out.push(0xbf80_0000 | code << 16 | u32::from(immediate));
            }
            (Format::Smem, _) if op.is_cache_invalidate() => {
                self.out.extend([0xf400_0000 | code << 18, 0])
            }
            (Format::Mubuf, _) if op.is_cache_invalidate() => {
                self.out.extend([0xe000_0000 | code << 18, 0])
            }
            (Format::Smem, &Fields::Memory { offset, cache }) => {
                self.scalar_memory(offset, cache)?
            }
            (_, Fields::None) if op.has_short_form() => {
                self.require_vcc_masks()?;
                let source = self.source(operands[0])?;
                self.short(source, false)?;
            }
            (_, Fields::Vop3(modifiers)) if op.has_vop3_form() => self.vop3(modifiers)?,
            (_, Fields::Sdwa(sdwa)) if op.has_sdwa_form() => self.sdwa(sdwa)?,
            (_, Fields::Dpp(dpp)) if op.has_dpp_form() => self.dpp(dpp)?,
            (Format::Vintrp, &Fields::Interp { attribute, channel, vertex }) => {
                require(attribute < 32 && channel < 4 && vertex < 3, "there is no such attribute")?;
                let source =
                    if op == Op::v_interp_mov_f32 { vertex.into() } else { vgpr(operands[0])? };
                let attribute = u32::from(attribute) << 10 | u32::from(channel) << 8;
                self.out.push(0xc800_0000 | vgpr(defs[0])? << 18 | code << 16 | attribute | source);
            }
            (Format::Ds, &Fields::Lds { offset0, offset1 }) => self.lds(offset0, offset1)?,
            (Format::Mubuf | Format::Mtbuf, Fields::Buffer(buffer)) => self.buffer(buffer)?,
            (Format::Global | Format::Scratch, &Fields::Memory { offset, cache }) => {
                self.flat(offset, cache)?
            }
            (Format::Mimg, Fields::Image(image)) => self.image(image)?,
            (Format::Exp, Fields::Export(export)) => self.export(export)?,
            _ => return Err("the opcode has no such form"),
        }
        if op.is_valu() {
            self.check_constant_bus()?;
        }
        self.out.extend(self.literal);
        Ok(())
    }

    fn check_signature(&self) -> Result<()> {
        let Instruction { op, defs, operands, .. } = self.instruction;
        let fits = |operands: &[Operand], types: &[Type]| {
            operands.iter().enumerate().all(|(index, operand)| match (*operand, types.get(index)) {
                (operand, None) => operand == Operand::None,
                (Operand::None, Some(_)) => false,
                (Operand::Reg(Reg::NULL | Reg::SCC, _), _) => true,
                (Operand::Reg(reg, dwords), Some(Type::Mask)) => !reg.is_vgpr() && dwords <= 2,
                (Operand::Reg(_, dwords), Some(ty)) => dwords == ty.dwords(64),
                _ => true,
            })
        };
        require(fits(defs, op.defs()), "a result is missing, spare or of the wrong size")?;
        require(fits(operands, op.operands()), "a source is missing, spare or of the wrong size")
    }

    fn check_constant_bus(&self) -> Result<()> {
        let Instruction { op, operands, .. } = self.instruction;
        let is_scalar = |index: usize| match operands[index] {
            Operand::Reg(reg, _) => !reg.is_vgpr() && reg != Reg::NULL,
            operand => matches!(operand, Operand::Literal(_)),
        };
        let room = op.constant_bus_limit() - usize::from(op.reads_vcc());
        if (0..3).filter(|&index| is_scalar(index)).count() <= room {
            return Ok(());
        }
        let on_bus = |index: usize| {
            // A value is read once for each width that it is read in.
            let width = |index: usize| {
                (op.operands()[index] == Type::Mask, op.operands()[index].dwords(64))
            };
            let repeats = |earlier: usize| {
                operands[earlier] == operands[index] && width(earlier) == width(index)
            };
            is_scalar(index) && !(0..index).any(repeats)
        };
        require((0..3).filter(|&index| on_bus(index)).count() <= room, CONSTANT_BUS)
    }

    fn source(&mut self, operand: Operand) -> Result<u32> {
        match operand {
            Operand::None => Ok(0),
            Operand::Reg(Reg(code @ (239 | 251..=253)), _) => Ok(code.into()),
            Operand::Reg(reg, _) if reg.is_vgpr() => Ok(256 + vgpr(operand)?),
            Operand::Reg(..) => sgpr(operand),
            Operand::Inline(code @ (128..=208 | 240..=248)) => Ok(code.into()),
            Operand::Inline(_) => Err("there is no such inline constant"),
            Operand::Literal(value) => {
                require(
                    *self.literal.get_or_insert(value) == value,
                    "it has two different literals",
                )?;
                Ok(SOURCE_LITERAL)
            }
        }
    }

    fn scalar_source(&mut self, operand: Operand) -> Result<u32> {
        field(self.source(operand)?, 8, "a VGPR is not allowed")
    }

    fn require_vcc_masks(&self) -> Result<()> {
        let Instruction { op, defs, operands, .. } = self.instruction;
        let all_vcc = |operands: &[Operand], types: &[Type]| {
            let mut typed = operands.iter().zip(types);
            typed.all(|(operand, &ty)| {
                ty != Type::Mask || matches!(operand, Operand::Reg(Reg::VCC, _))
            })
        };
        require(
            all_vcc(defs, op.defs()) && all_vcc(operands, op.operands()),
            "this form's lane mask is vcc",
        )
    }

    /// The first dword of VOP1, VOP2 and VOPC. Only SDWA can have a scalar second source.
    fn short(&mut self, source0: u32, any_source1: bool) -> Result<()> {
        let Instruction { op, defs, operands, .. } = *self.instruction;
        let code = u32::from(op.code());
        let (source1, constant) = match op {
            Op::v_fmamk_f32 | Op::v_fmamk_f16 => (operands[2], Some(operands[1])),
            Op::v_fmaak_f32 | Op::v_fmaak_f16 => (operands[1], Some(operands[2])),
            _ => (operands[1], None),
        };
        if let Some(constant) = constant {
            require(self.source(constant)? == SOURCE_LITERAL, "a literal is required")?;
        }
        self.check_vgpr_source()?;
        let source1 = match source1 {
            Operand::None => 0,
            _ if any_source1 => self.source(source1)? & 0xff,
            _ => vgpr(source1)?,
        };
        let upper = match op.format() {
            Format::Vop1 => 0x7e00_0000 | self.vector_result()? << 17 | code << 9,
            Format::Vop2 => code << 25 | vgpr(defs[0])? << 17 | source1 << 9,
            _ => 0x7c00_0000 | code << 17 | source1 << 9,
        };
        self.out.push(upper | source0);
        Ok(())
    }

    /// Some opcodes name a VGPR rather than read a value.
    fn check_vgpr_source(&self) -> Result<()> {
        use Op::*;
        match self.instruction.op {
            v_readfirstlane_b32 | v_readlane_b32 | v_swap_b32 | v_movrels_b32 | v_movrelsd_b32
            | v_permlane16_b32 | v_permlanex16_b32 => vgpr(self.instruction.operands[0]).map(drop),
            _ => Ok(()),
        }
    }

    fn vector_result(&self) -> Result<u32> {
        let Instruction { op, defs, .. } = self.instruction;
        match defs[0] {
            Operand::None if op.writes_exec() => Ok(Reg::EXEC.0.into()),
            Operand::None => Ok(0),
            def if op.has_scalar_result() => sgpr(def),
            def => vgpr(def),
        }
    }

    fn check_input_modifiers(&self, sources: u8) -> Result<()> {
        let op = self.instruction.op;
        let allowed =
            |source: usize| sources >> source & 1 == 0 || op.takes_input_modifiers(source);
        require(sources == 0 || (0..8).all(allowed), "a source takes no modifiers")
    }

    fn check_modifiers(&self, modifiers: &Modifiers) -> Result<()> {
        let op = self.instruction.op;
        self.check_input_modifiers(modifiers.neg | modifiers.abs)?;
        require(
            modifiers.omod == OutputModifier::None || op.takes_omod(),
            "the opcode takes no output modifier",
        )?;
        require(!modifiers.clamp || op.takes_clamp(), "the opcode cannot clamp")
    }

    fn vop3(&mut self, modifiers: &Modifiers) -> Result<()> {
        let Instruction { op, defs, operands, .. } = *self.instruction;
        self.check_modifiers(modifiers)?;
        self.check_vgpr_source()?;
        require(modifiers.op_sel == 0 || op.takes_op_sel(), "the opcode takes no op_sel")?;
        let scalar_sources = match op {
            Op::v_writelane_b32 => &operands[..2],
            Op::v_readlane_b32 | Op::v_permlane16_b32 | Op::v_permlanex16_b32 => &operands[1..3],
            _ => &[],
        };
        for &operand in scalar_sources {
            self.scalar_source(operand)?;
        }
        let selects_lane = matches!(op, Op::v_readlane_b32 | Op::v_writelane_b32);
        require(
            !(selects_lane && matches!(operands[1], Operand::Literal(_))),
            "a lane number cannot be a literal",
        )?;
        let code = u32::from(op.code() + vop3_base(op.format()));
        let mut low = code << 16 | bit(modifiers.clamp, 15) | self.vector_result()?;
        let mut high = self.source(operands[0])?
            | self.source(operands[1])? << 9
            | self.source(operands[2])? << 18
            | u32::from(modifiers.neg) << 29;
        let present = (1 << op.operands().len()) - 1;
        let selects = u32::from(modifiers.abs) << 8 | u32::from(modifiers.op_sel) << 11;
        if op.format() == Format::Vop3p {
            require(
                (modifiers.op_sel | modifiers.op_sel_hi & 3) & !present == 0,
                "op_sel names no source",
            )?;
            // The assembler sets the bit of an absent third source.
            let upper = field(modifiers.op_sel_hi | 7 & !present, 3, "op_sel_hi names no source")?;
            low |= 0xcc00_0000 | selects | upper >> 2 << 14;
            high |= (upper & 3) << 27;
        } else {
            require(
                modifiers.op_sel & !(present | 8) == 0 && modifiers.op_sel_hi == 0,
                "op_sel names no source",
            )?;
            require(
                defs[1] == Operand::None || selects == 0,
                "a second result leaves no room for abs",
            )?;
            low |=
                0xd400_0000 | if defs[1] == Operand::None { selects } else { sgpr(defs[1])? << 8 };
            high |= (modifiers.omod as u32) << 27;
        }
        self.out.extend([low, high]);
        Ok(())
    }

    fn sdwa(&mut self, sdwa: &Sdwa) -> Result<()> {
        let Instruction { op, defs, operands, .. } = *self.instruction;
        let modifiers = &sdwa.modifiers;
        self.check_modifiers(modifiers)?;
        require(modifiers.op_sel | modifiers.op_sel_hi == 0, "SDWA has no op_sel")?;
        let mut word = self.source(operands[0])? & 0xff;
        for (index, ty) in op.operands().iter().enumerate().take(2) {
            let flag = |mask: u8, position| bit(mask >> index & 1 != 0, position);
            require(
                !ty.is_float() || flag(sdwa.sign_extend, 0) == 0,
                "a float source has no sign to extend",
            )?;
            let source = select(sdwa.sources[index])?
                | flag(sdwa.sign_extend, 3)
                | flag(modifiers.neg, 4)
                | flag(modifiers.abs, 5)
                | bit(!operands[index].is_vgpr(), 7);
            word |= source << (16 + 8 * index);
        }
        if op.format() == Format::Vopc {
            if !matches!(defs[0], Operand::None | Operand::Reg(Reg::VCC, _)) {
                word |= (0x80 | sgpr(defs[0])?) << 8;
            }
        } else {
            self.require_vcc_masks()?;
            word |= select(sdwa.destination)? << 8
                | bit(sdwa.preserve, 12)
                | bit(modifiers.clamp, 13)
                | (modifiers.omod as u32) << 14;
        }
        self.short(SOURCE_SDWA, true)?;
        self.out.push(word);
        require(self.literal.is_none(), "SDWA takes no literal")
    }

    fn dpp(&mut self, dpp: &Dpp) -> Result<()> {
        self.require_vcc_masks()?;
        self.check_input_modifiers(dpp.neg | dpp.abs)?;
        require(dpp.permutation().is_some(), "there is no such DPP control")?;
        let (neg, abs) = (u32::from(dpp.neg), u32::from(dpp.abs));
        let word = vgpr(self.instruction.operands[0])?
            | u32::from(dpp.control) << 8
            | bit(dpp.fetch_inactive, 18)
            | bit(dpp.bound_control, 19)
            | (neg & 1 | (abs & 1) << 1 | (neg & 2) << 1 | (abs & 2) << 2) << 20
            | field(dpp.bank_mask, 4, "there are four banks")? << 24
            | field(dpp.row_mask, 4, "there are four rows")? << 28;
        self.short(SOURCE_DPP, false)?;
        self.out.push(word);
        Ok(())
    }

    fn scalar_memory(&mut self, offset: i32, cache: Cache) -> Result<()> {
        let Instruction { op, defs, operands, .. } = *self.instruction;
        let opcode = 0xf400_0000 | u32::from(op.code()) << 18;
        if op.access().is_none() {
            self.out.extend([opcode | sgpr(defs[0])? << 6, 0]);
            return Ok(());
        }
        require(!cache.slc, "a scalar load has no slc")?;
        require(offset >= 0 || !op.has_buffer_base(), "the offset is out of range")?;
        let data = sgprs(defs[0], op.result_dwords())?;
        require(data < 124, "a scalar load cannot write m0 or exec")?;
        let base = sgprs(operands[0], if op.has_buffer_base() { 4 } else { 2 })?;
        self.out.extend([
            opcode | bit(cache.glc, 16) | bit(cache.dlc, 14) | data << 6 | base >> 1,
            sgprs_or_null(operands[1], 1)? << 25 | signed_field(offset, 21)?,
        ]);
        Ok(())
    }

    fn lds(&mut self, offset0: u16, offset1: u8) -> Result<()> {
        let Instruction { op, defs, operands, .. } = *self.instruction;
        let fits = if op.has_two_addresses() { offset0 < 256 } else { offset1 == 0 };
        require(fits, "the offset is out of range")?;
        let [result, first, second] = op.lds_dwords();
        self.out.extend([
            0xd800_0000 | u32::from(op.code()) << 18 | u32::from(offset1) << 8 | u32::from(offset0),
            vgprs(operands[0], 1)?
                | vgprs(operands[1], first)? << 8
                | vgprs(operands[2], second)? << 16
                | vgprs(defs[0], result)? << 24,
        ]);
        Ok(())
    }

    /// The one register field of a buffer or image access, which loads write and the others read.
    fn shared_data(
        &self,
        data: Operand,
        cache: Cache,
        result_dwords: u8,
        data_dwords: u8,
    ) -> Result<u32> {
        let Instruction { op, defs, .. } = *self.instruction;
        if op.access() == Some(Access::Load) {
            return vgprs(data, 0).and(vgprs(defs[0], result_dwords));
        }
        require(!cache.dlc, "dlc is for loads only")?;
        let register = vgprs(data, data_dwords)?;
        if op.access() == Some(Access::Atomic) && cache.glc {
            require(vgpr(defs[0])? == register, "an atomic returns into its data's registers")?;
        } else {
            vgprs(defs[0], 0)?;
        }
        Ok(register)
    }

    fn buffer(&mut self, buffer: &Buffer) -> Result<()> {
        let Instruction { op, operands, .. } = *self.instruction;
        let code = u32::from(op.code());
        let mut low = field(buffer.offset, 12, "the offset is out of range")?
            | bit(buffer.offen, 12)
            | bit(buffer.idxen, 13)
            | bit(buffer.cache.glc, 14)
            | bit(buffer.cache.dlc, 15);
        require(operands[2] != Operand::None, "the scalar offset is missing")?;
        let is_plain_load = op.format() == Format::Mubuf && op.access() == Some(Access::Load);
        require(!buffer.tfe || is_plain_load, "tfe is for MUBUF loads only")?;
        let result = op.result_dwords() + u8::from(buffer.tfe);
        let mut high = vgprs(operands[1], u8::from(buffer.idxen) + u8::from(buffer.offen))?
            | self.shared_data(operands[3], buffer.cache, result, op.data_dwords())? << 8
            | sgprs(operands[0], 4)? >> 2 << 16
            | bit(buffer.cache.slc, 22)
            | bit(buffer.tfe, 23)
            | self.scalar_source(operands[2])? << 24;
        if op.format() == Format::Mubuf {
            low |= 0xe000_0000 | code << 18;
        } else {
            low |= 0xe800_0000
                | field(buffer.format, 7, "there is no such format")? << 19
                | (code & 7) << 16;
            high |= code >> 3 << 21;
        }
        self.out.extend([low, high]);
        require(self.literal.is_none(), "the scalar offset cannot be a literal")
    }

    fn flat(&mut self, offset: i32, cache: Cache) -> Result<()> {
        let Instruction { op, defs, operands: [vector, scalar, data, _], .. } = *self.instruction;
        let loads = op.access() == Some(Access::Load);
        let returns = loads || (op.access() == Some(Access::Atomic) && cache.glc);
        require(loads || !cache.dlc, "dlc is for loads only")?;
        let (segment, vector, scalar) = match (op.format(), vector, scalar) {
            (Format::Global, _, Operand::None) => (2, vgprs(vector, 2)?, Reg::NULL.0.into()),
            (Format::Global, ..) => (2, vgprs(vector, 1)?, sgprs(scalar, 2)?),
            (_, Operand::None, Operand::None) => (1, 0, SCRATCH_NO_ADDRESS),
            (_, _, Operand::None) => (1, vgprs(vector, 1)?, Reg::NULL.0.into()),
            _ => (1, vgprs(vector, 0)?, sgprs(scalar, 1)?),
        };
        let cache = bit(cache.dlc, 12) | bit(cache.glc, 16) | bit(cache.slc, 17);
        self.out.extend([
            0xdc00_0000
                | u32::from(op.code()) << 18
                | segment << 14
                | cache
                | signed_field(offset, 12)?,
            vector
                | vgprs(data, if loads { 0 } else { op.data_dwords() })? << 8
                | scalar << 16
                | vgprs(defs[0], if returns { op.result_dwords() } else { 0 })? << 24,
        ]);
        Ok(())
    }

    fn image(&mut self, image: &Image) -> Result<()> {
        let Instruction { op, operands: [descriptor, sampler, data, address], .. } =
            *self.instruction;
        let more = usize::from(image.more_address_count);
        let needed = image.address_count(op);
        let complete = match more {
            0 => address.dwords() == needed,
            _ => address.dwords() == 1 && image.more_address_count == needed - 1,
        };
        require(
            complete && more <= 12,
            "the number of addresses does not suit the opcode and dimension",
        )?;
        require(image.dmask != 0, "dmask is empty")?;
        require(!image.tfe || op.access() == Some(Access::Load), "tfe is for loads only")?;
        require(op.is_sampled() || sampler == Operand::None, "the opcode takes no sampler")?;
        let dwords = image.data_dwords(op);
        self.out.extend([
            0xf000_0000
                | (more.div_ceil(4) as u32) << 1
                | (image.dim as u32) << 3
                | bit(image.cache.dlc, 7)
                | field(image.dmask, 4, "dmask has four bits")? << 8
                | bit(image.unnormalized, 12)
                | bit(image.cache.glc, 13)
                | bit(image.tfe, 16)
                | u32::from(op.code()) << 18
                | bit(image.cache.slc, 25),
            vgpr(address)?
                | self.shared_data(data, image.cache, dwords, dwords)? << 8
                | sgprs(descriptor, 8)? >> 2 << 16
                | if op.is_sampled() { sgprs(sampler, 4)? >> 2 << 21 } else { 0 },
        ]);
        let pack = |registers: &[u8]| {
            registers.iter().rev().fold(0, |word, &reg| word << 8 | u32::from(reg))
        };
        self.out.extend(image.more_addresses[..more].chunks(4).map(pack));
        Ok(())
    }

    fn export(&mut self, export: &Export) -> Result<()> {
        require(
            matches!(export.target, 0..=9 | 12..=16 | 20 | 32..64),
            "there is no such export target",
        )?;
        let mut sources = 0;
        for (index, &operand) in self.instruction.operands.iter().enumerate() {
            sources |= vgprs(operand, export.reads_source(index).into())? << (8 * index);
        }
        self.out.extend([
            0xf800_0000
                | field(export.enabled, 4, "an export has four channels")?
                | u32::from(export.target) << 4
                | bit(export.compressed, 10)
                | bit(export.done, 11)
                | bit(export.valid_mask, 12),
            sources,
        ]);
        Ok(())
    }
}
