//! Dwords to instructions.

use super::encode::{SCRATCH_NO_ADDRESS, SOURCE_DPP, SOURCE_LITERAL, SOURCE_SDWA, vop3_base};
use super::*;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("unknown {0:?} opcode {1:#x}")]
    UnknownOpcode(Format, u32),
    #[error("unknown encoding {0:#010x}")]
    UnknownEncoding(u32),
    /// A feature of the hardware that [`Instruction`] cannot express.
    #[error("{} with {feature}", op.name())]
    UnknownForm { op: Op, feature: &'static str },
    #[error("the code ends within an instruction")]
    Truncated,
}

type Result<T> = std::result::Result<T, DecodeError>;

/// The first instruction of `words`, and how many of them it takes.
pub fn decode(words: &[u32], wave_size: u32) -> Result<(Instruction, usize)> {
    let first = *words.first().ok_or(DecodeError::Truncated)?;
    let op = opcode(first, words.get(1).copied().unwrap_or(0))?;
    let instruction = Instruction::new(op, &[], &[], Fields::None);
    let mut decoder = Decoder { words, length: 1, literal: None, wave_size, instruction };
    decoder.decode(first)?;
    Ok((decoder.instruction, decoder.length))
}

/// Every instruction of `code`, which holds nothing else.
pub fn decode_all(code: &[u8], wave_size: u32) -> Result<Vec<Instruction>> {
    let (words, []) = code.as_chunks() else {
        return Err(DecodeError::Truncated);
    };
    let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
    let mut instructions = Vec::with_capacity(words.len() * 3 / 4);
    let mut rest = &words[..];
    while !rest.is_empty() {
        let (instruction, length) = decode(rest, wave_size)?;
        instructions.push(instruction);
        rest = &rest[length..];
    }
    Ok(instructions)
}

fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}

fn flag(word: u32, position: u32) -> bool {
    word >> position & 1 != 0
}

fn signed(word: u32, count: u32) -> i32 {
    (word << (32 - count)) as i32 >> (32 - count)
}

fn opcode(word: u32, next: u32) -> Result<Op> {
    let (format, code) = match word >> 23 {
        0x17d => (Format::Sop1, bits(word, 8, 8)),
        0x17e => (Format::Sopc, bits(word, 16, 7)),
        0x17f => (Format::Sopp, bits(word, 16, 7)),
        0x160..0x17d => (Format::Sopk, bits(word, 23, 5)),
        0x100..0x160 => (Format::Sop2, bits(word, 23, 7)),
        0xfc..0x100 => (Format::Vop1, bits(word, 9, 8)),
        0xf8..0xfc => (Format::Vopc, bits(word, 17, 8)),
        ..0xf8 => (Format::Vop2, bits(word, 25, 6)),
        _ => match word >> 26 {
            0x32 => (Format::Vintrp, bits(word, 16, 2)),
            0x33 => (Format::Vop3p, bits(word, 16, 7)),
            0x35 => {
                let code = bits(word, 16, 10);
                let format = match code {
                    ..0x100 => Format::Vopc,
                    0x100..0x140 => Format::Vop2,
                    0x180..0x200 => Format::Vop1,
                    _ => Format::Vop3,
                };
                (format, code - u32::from(vop3_base(format)))
            }
            0x36 => (Format::Ds, bits(word, 18, 8)),
            0x37 if bits(word, 14, 2) == 1 => (Format::Scratch, bits(word, 18, 7)),
            0x37 if bits(word, 14, 2) == 2 => (Format::Global, bits(word, 18, 7)),
            0x38 => (Format::Mubuf, bits(word, 18, 8)),
            0x3a => (Format::Mtbuf, bits(word, 16, 3) | bits(next, 21, 1) << 3),
            0x3c => (Format::Mimg, bits(word, 18, 7) | (word & 1) << 7),
            0x3d => (Format::Smem, bits(word, 18, 8)),
            0x3e => (Format::Exp, 0),
            _ => return Err(DecodeError::UnknownEncoding(word)),
        },
    };
    Op::from_code(format, code as u16).ok_or(DecodeError::UnknownOpcode(format, code))
}

/// No operand if `dwords` is 0.
fn register(number: u32, dwords: u8) -> Operand {
    if dwords == 0 { Operand::None } else { Operand::Reg(Reg(number as u16), dwords) }
}

fn vgprs(word: u32, first_bit: u32, dwords: u8) -> Operand {
    register(256 + bits(word, first_bit, 8), dwords)
}

fn unless_null(number: u32, dwords: u8) -> Operand {
    if number == u32::from(Reg::NULL.0) { Operand::None } else { register(number, dwords) }
}

fn output_modifier(field: u32) -> OutputModifier {
    use OutputModifier::*;
    [None, Mul2, Mul4, Div2][field as usize]
}

struct Decoder<'a> {
    words: &'a [u32],
    length: usize,
    literal: Option<u32>,
    wave_size: u32,
    instruction: Instruction,
}

impl Decoder<'_> {
    fn next(&mut self) -> Result<u32> {
        self.length += 1;
        self.words.get(self.length - 1).copied().ok_or(DecodeError::Truncated)
    }

    fn refuse(&self, present: bool, feature: &'static str) -> Result<()> {
        if present {
            Err(DecodeError::UnknownForm { op: self.instruction.op, feature })
        } else {
            Ok(())
        }
    }

    fn source(&mut self, code: u32, dwords: u8) -> Result<Operand> {
        Ok(match code {
            128..=208 | 240..=248 => Operand::Inline(code as u8),
            SOURCE_LITERAL => {
                let value = if let Some(value) = self.literal { value } else { self.next()? };
                Operand::Literal(*self.literal.insert(value))
            }
            _ => {
                self.refuse(matches!(code, 233 | 234), "DPP8")?;
                self.refuse(
                    matches!(code, 108..124 | 209..=238 | 240..251 | 254),
                    "a special source",
                )?;
                register(code, dwords)
            }
        })
    }

    /// Fills in as many results and sources as the opcode has, from their numbers as sources.
    fn alu(&mut self, defs: [u32; 2], sources: [u32; 3]) -> Result<()> {
        let op = self.instruction.op;
        for (index, ty) in op.defs().iter().enumerate() {
            self.instruction.defs[index] = register(defs[index], ty.dwords(self.wave_size));
        }
        for (index, ty) in op.operands().iter().enumerate() {
            self.instruction.operands[index] =
                self.source(sources[index], ty.dwords(self.wave_size))?;
        }
        Ok(())
    }

    fn decode(&mut self, word: u32) -> Result<()> {
        let op = self.instruction.op;
        let scalar_result = bits(word, 16, 7);
        self.instruction.fields = match op.format() {
            Format::Sop1 | Format::Sop2 | Format::Sopc => {
                self.alu([scalar_result, 0], [bits(word, 0, 8), bits(word, 8, 8), 0])?;
                Fields::None
            }
            Format::Sopk | Format::Sopp => {
                let source =
                    if op == Op::s_setreg_imm32_b32 { SOURCE_LITERAL } else { scalar_result };
                self.alu([scalar_result, 0], [source, 0, 0])?;
                Fields::Immediate(word as u16)
            }
            Format::Vop1 | Format::Vop2 | Format::Vopc if word >> 31 == 0 => self.short(word)?,
            Format::Vintrp => {
                self.alu([256 + bits(word, 18, 8), 0], [256 + bits(word, 0, 8), 0, 0])?;
                let vertex = if op == Op::v_interp_mov_f32 { word as u8 } else { 0 };
                Fields::Interp {
                    attribute: bits(word, 10, 6) as u8,
                    channel: bits(word, 8, 2) as u8,
                    vertex,
                }
            }
            format => {
                let high = self.next()?;
                match format {
                    _ if op.is_cache_invalidate() => Fields::None,
                    Format::Smem => self.scalar_memory(word, high)?,
                    Format::Ds => self.lds(word, high)?,
                    Format::Mubuf | Format::Mtbuf => self.buffer(word, high)?,
                    Format::Global | Format::Scratch => self.flat(word, high)?,
                    Format::Mimg => self.image(word, high)?,
                    Format::Exp => self.export(word, high),
                    _ => self.vop3(word, high)?,
                }
            }
        };
        Ok(())
    }

    fn vector_result(&self, field: u32) -> u32 {
        if self.instruction.op.has_scalar_result() { field } else { 256 + field }
    }

    fn short(&mut self, word: u32) -> Result<Fields> {
        let op = self.instruction.op;
        let vcc = u32::from(Reg::VCC.0);
        let mut result =
            if op.format() == Format::Vopc { vcc } else { self.vector_result(bits(word, 17, 8)) };
        let mut sources = [bits(word, 0, 9), 256 + bits(word, 9, 8), vcc];
        match op {
            Op::v_fmamk_f32 | Op::v_fmamk_f16 => sources = [sources[0], SOURCE_LITERAL, sources[1]],
            Op::v_fmaak_f32 | Op::v_fmaak_f16 => sources[2] = SOURCE_LITERAL,
            _ => {}
        }
        let fields = match sources[0] {
            SOURCE_SDWA if op.has_sdwa_form() => {
                let extra = self.next()?;
                sources[0] = bits(extra, 0, 8) + if flag(extra, 23) { 0 } else { 256 };
                sources[1] -= if flag(extra, 31) { 256 } else { 0 };
                if op.format() == Format::Vopc && flag(extra, 15) {
                    result = bits(extra, 8, 7);
                }
                Fields::Sdwa(self.sdwa(extra)?)
            }
            SOURCE_DPP if op.has_dpp_form() => {
                let extra = self.next()?;
                sources[0] = 256 + bits(extra, 0, 8);
                Fields::Dpp(Dpp {
                    control: bits(extra, 8, 9) as u16,
                    row_mask: bits(extra, 28, 4) as u8,
                    bank_mask: bits(extra, 24, 4) as u8,
                    bound_control: flag(extra, 19),
                    fetch_inactive: flag(extra, 18),
                    neg: (bits(extra, 20, 1) | bits(extra, 22, 1) << 1) as u8,
                    abs: (bits(extra, 21, 1) | bits(extra, 23, 1) << 1) as u8,
                })
            }
            _ => Fields::None,
        };
        self.alu([result, vcc], sources)?;
        Ok(fields)
    }

    fn select(&self, field: u32) -> Result<Select> {
        self.refuse(field == 7, "a reserved SDWA selection")?;
        Ok(match field as u8 {
            byte @ 0..4 => Select::Byte(byte),
            word @ 4..6 => Select::Word(word - 4),
            _ => Select::Dword,
        })
    }

    fn sdwa(&self, word: u32) -> Result<Sdwa> {
        let op = self.instruction.op;
        let mut sdwa = Sdwa::default();
        for index in 0..op.operands().len().min(2) {
            let source = word >> (16 + 8 * index);
            sdwa.sources[index] = self.select(source & 7)?;
            sdwa.sign_extend |= u8::from(flag(source, 3)) << index;
            sdwa.modifiers.neg |= u8::from(flag(source, 4)) << index;
            sdwa.modifiers.abs |= u8::from(flag(source, 5)) << index;
        }
        if op.format() != Format::Vopc {
            self.refuse(flag(word, 11), "a sign-extended SDWA result")?;
            sdwa.destination = self.select(bits(word, 8, 3))?;
            sdwa.preserve = flag(word, 12);
            sdwa.modifiers.clamp = flag(word, 13);
            sdwa.modifiers.omod = output_modifier(bits(word, 14, 2));
        }
        Ok(sdwa)
    }

    fn vop3(&mut self, low: u32, high: u32) -> Result<Fields> {
        let op = self.instruction.op;
        let defs = [self.vector_result(bits(low, 0, 8)), bits(low, 8, 7)];
        self.alu(defs, [bits(high, 0, 9), bits(high, 9, 9), bits(high, 18, 9)])?;
        let mut modifiers =
            Modifiers { neg: bits(high, 29, 3) as u8, clamp: flag(low, 15), ..Default::default() };
        if op.defs().len() < 2 {
            modifiers.abs = bits(low, 8, 3) as u8;
            modifiers.op_sel = bits(low, 11, 4) as u8;
        }
        if op.format() == Format::Vop3p {
            let present = (1 << op.operands().len()) - 1;
            modifiers.op_sel_hi = (bits(high, 27, 2) | bits(low, 14, 1) << 2) as u8 & present;
            modifiers.op_sel &= present;
        } else {
            modifiers.omod = output_modifier(bits(high, 27, 2));
        }
        Ok(Fields::Vop3(modifiers))
    }

    fn scalar_memory(&mut self, low: u32, high: u32) -> Result<Fields> {
        let Instruction { op, defs, operands, .. } = &mut self.instruction;
        if op.access().is_none() {
            self.alu([bits(low, 6, 7), 0], [0; 3])?;
        } else {
            defs[0] = register(bits(low, 6, 7), op.result_dwords());
            operands[0] = register(bits(low, 0, 6) * 2, if op.has_buffer_base() { 4 } else { 2 });
            operands[1] = unless_null(bits(high, 25, 7), 1);
        }
        let cache = Cache { glc: flag(low, 16), dlc: flag(low, 14), slc: false };
        Ok(Fields::Memory { offset: signed(high, 21), cache })
    }

    fn lds(&mut self, low: u32, high: u32) -> Result<Fields> {
        self.refuse(flag(low, 17), "GDS")?;
        let Instruction { op, defs, operands, .. } = &mut self.instruction;
        let [result, first, second] = op.lds_dwords();
        defs[0] = vgprs(high, 24, result);
        *operands =
            [vgprs(high, 0, 1), vgprs(high, 8, first), vgprs(high, 16, second), Operand::None];
        Ok(match op.has_two_addresses() {
            true => Fields::Lds { offset0: low as u16 & 0xff, offset1: (low >> 8) as u8 },
            false => Fields::Lds { offset0: low as u16, offset1: 0 },
        })
    }

    /// The sizes of a vector memory access's result and data; 0 where it has none.
    fn transfers(&self, cache: Cache, result: u8, data: u8) -> (u8, u8) {
        match self.instruction.op.access() {
            Some(Access::Load) => (result, 0),
            Some(Access::Atomic) if cache.glc => (result, data),
            _ => (0, data),
        }
    }

    fn buffer(&mut self, low: u32, high: u32) -> Result<Fields> {
        let op = self.instruction.op;
        let typed = op.format() == Format::Mtbuf;
        self.refuse(!typed && flag(low, 16), "a transfer to LDS")?;
        let tfe = flag(high, 23);
        self.refuse(tfe && (typed || op.access() != Some(Access::Load)), "TFE")?;
        let buffer = Buffer {
            offset: bits(low, 0, 12) as u16,
            offen: flag(low, 12),
            idxen: flag(low, 13),
            format: if typed { bits(low, 19, 7) as u8 } else { 0 },
            cache: Cache { glc: flag(low, 14), dlc: flag(low, 15), slc: flag(high, 22) },
            tfe,
        };
        self.refuse(high >> 24 == SOURCE_LITERAL, "a literal")?;
        let result = op.result_dwords() + u8::from(tfe);
        let (result, data) = self.transfers(buffer.cache, result, op.data_dwords());
        self.instruction.defs[0] = vgprs(high, 8, result);
        self.instruction.operands = [
            register(bits(high, 16, 5) * 4, 4),
            vgprs(high, 0, u8::from(buffer.idxen) + u8::from(buffer.offen)),
            self.source(high >> 24, 1)?,
            vgprs(high, 8, data),
        ];
        Ok(Fields::Buffer(buffer))
    }

    fn flat(&mut self, low: u32, high: u32) -> Result<Fields> {
        let op = self.instruction.op;
        self.refuse(flag(low, 13), "a transfer to LDS")?;
        let cache = Cache { dlc: flag(low, 12), glc: flag(low, 16), slc: flag(low, 17) };
        let base = bits(high, 16, 7);
        let (vector, scalar) = match (op.format(), base == u32::from(Reg::NULL.0)) {
            (Format::Global, true) => (2, 0),
            (Format::Global, false) => (1, 2),
            (_, true) => (1, 0),
            (_, false) => (0, u8::from(base != SCRATCH_NO_ADDRESS)),
        };
        let (result, data) = self.transfers(cache, op.result_dwords(), op.data_dwords());
        self.instruction.defs[0] = vgprs(high, 24, result);
        self.instruction.operands =
            [vgprs(high, 0, vector), register(base, scalar), vgprs(high, 8, data), Operand::None];
        Ok(Fields::Memory { offset: signed(low, 12), cache })
    }

    fn image(&mut self, low: u32, high: u32) -> Result<Fields> {
        let op = self.instruction.op;
        self.refuse(flag(low, 15) || flag(low, 17), "R128 or LWE")?;
        self.refuse(flag(low, 16) && op.access() != Some(Access::Load), "TFE")?;
        self.refuse(bits(high, 30, 2) != 0, "16-bit addresses or data")?;
        let mut image = Image {
            dim: ImageDim::ALL[bits(low, 3, 3) as usize],
            dmask: bits(low, 8, 4) as u8,
            unnormalized: flag(low, 12),
            tfe: flag(low, 16),
            cache: Cache { dlc: flag(low, 7), glc: flag(low, 13), slc: flag(low, 25) },
            ..Default::default()
        };
        let mut addresses = image.address_count(op);
        let extra_dwords = bits(low, 1, 2) as usize;
        if extra_dwords > 0 {
            let more = usize::from(addresses - 1);
            self.refuse(
                more.div_ceil(4) != extra_dwords,
                "the wrong number of separate addresses",
            )?;
            for registers in image.more_addresses[..more].chunks_mut(4) {
                registers.copy_from_slice(&self.next()?.to_le_bytes()[..registers.len()]);
            }
            (image.more_address_count, addresses) = (addresses - 1, 1);
        }
        let (result, data) =
            self.transfers(image.cache, image.data_dwords(op), image.data_dwords(op));
        self.instruction.defs[0] = vgprs(high, 8, result);
        self.instruction.operands = [
            register(bits(high, 16, 5) * 4, 8),
            register(bits(high, 21, 5) * 4, if op.is_sampled() { 4 } else { 0 }),
            vgprs(high, 8, data),
            vgprs(high, 0, addresses),
        ];
        Ok(Fields::Image(image))
    }

    fn export(&mut self, low: u32, high: u32) -> Fields {
        let export = Export {
            target: bits(low, 4, 6) as u8,
            enabled: bits(low, 0, 4) as u8,
            compressed: flag(low, 10),
            done: flag(low, 11),
            valid_mask: flag(low, 12),
        };
        self.instruction.operands = std::array::from_fn(|index| {
            vgprs(high, 8 * index as u32, export.reads_source(index).into())
        });
        Fields::Export(export)
    }
}
