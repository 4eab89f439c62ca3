//! Every opcode in every form that the table grants it, with seeded operands.

use crate::isa::*;

pub struct Forms {
    state: u64,
    wave_size: u32,
}

impl Forms {
    pub fn new(seed: u64, wave_size: u32) -> Forms {
        Forms { state: seed, wave_size }
    }

    fn below(&mut self, limit: u32) -> u32 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (((self.state >> 32) * u64::from(limit)) >> 32) as u32
    }

    fn coin(&mut self) -> bool {
        self.below(2) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn vgprs(&mut self, dwords: u8) -> Operand {
        let first = self.below(257 - u32::from(dwords)) as u16;
        if dwords == 0 { Operand::None } else { Operand::Reg(Reg::vgpr(first), dwords) }
    }

    fn sgprs(&mut self, dwords: u8) -> Operand {
        let first = self.below(107 - u32::from(dwords)) as u16;
        Operand::Reg(Reg::sgpr(first - first % u16::from(dwords.min(4))), dwords)
    }

    fn scalar(&mut self, ty: Type, literal: bool) -> Operand {
        let dwords = ty.dwords(self.wave_size);
        match self.below(6) {
            0 => Operand::Reg(self.pick(&[Reg::VCC, Reg::EXEC]), dwords),
            1 if ty != Type::Mask => Operand::Inline(128 + self.below(81) as u8),
            2 if ty != Type::Mask => Operand::Inline(240 + self.below(9) as u8),
            3 if ty != Type::Mask && literal => Operand::Literal(if ty.is_16_bit() {
                0x1234
            } else {
                self.pick(&[0x1234, 0x9234_5678])
            }),
            _ => self.sgprs(dwords),
        }
    }

    fn mask(&mut self, allowed: impl Fn(usize) -> bool) -> u8 {
        (0..4).filter(|&index| allowed(index) && self.coin()).map(|index| 1 << index).sum()
    }

    fn select(&mut self) -> Select {
        let (byte, word) = (self.below(4) as u8, self.below(2) as u8);
        self.pick(&[Select::Byte(byte), Select::Word(word), Select::Dword])
    }

    fn modifiers(&mut self, op: Op) -> Modifiers {
        use OutputModifier::*;
        Modifiers {
            neg: self.mask(|source| op.takes_input_modifiers(source)),
            abs: self.mask(|source| op.takes_input_modifiers(source) && op.defs().len() < 2),
            clamp: op.takes_clamp() && self.coin(),
            omod: if op.takes_omod() { self.pick(&[None, Mul2, Mul4, Div2]) } else { None },
            ..Default::default()
        }
    }

    fn cache(&mut self, op: Op) -> Cache {
        let (glc, dlc, slc) = (self.coin(), self.coin(), self.coin());
        Cache {
            glc,
            dlc: dlc && op.access() == Some(Access::Load),
            slc: slc && op.format() != Format::Smem,
        }
    }

    /// One instruction for each form of `op`.
    pub fn of(&mut self, op: Op) -> Vec<Instruction> {
        if op.access().is_some() {
            return vec![self.memory(op)];
        }
        let fields = match op.format() {
            Format::Exp => return vec![self.export()],
            Format::Smem if !op.is_cache_invalidate() => {
                vec![Fields::Memory { offset: 0, cache: Cache::default() }]
            }
            Format::Sopk | Format::Sopp => vec![Fields::Immediate(match op {
                Op::s_endpgm | Op::s_barrier | Op::s_code_end => 0,
                Op::s_sendmsg => self.pick(&[7, 9]),
                _ => self.below(1 << 16) as u16,
            })],
            Format::Vintrp => vec![Fields::Interp {
                attribute: self.below(32) as u8,
                channel: self.below(4) as u8,
                vertex: if op == Op::v_interp_mov_f32 { self.below(3) as u8 } else { 0 },
            }],
            _ if op.is_valu() => self.vector_fields(op),
            _ => vec![Fields::None],
        };
        fields.into_iter().map(|fields| self.alu(op, fields)).collect()
    }

    fn vector_fields(&mut self, op: Op) -> Vec<Fields> {
        let count = op.operands().len();
        let mut vop3 = self.modifiers(op);
        if op.format() == Format::Vop3p {
            let selects = |source| {
                source < count
                    && (op.is_fma_mix()
                        || op.operands()[source] == op.defs()[0]
                            && op.defs()[0] != Type::I32
                            && op.defs()[0] != Type::F32)
            };
            vop3.op_sel = self.mask(selects);
            vop3.op_sel_hi = ((1 << count) - 1) & !self.mask(selects);
        } else if op.takes_op_sel() {
            vop3.op_sel = self
                .mask(|index| if op.is_tied() { index < 2 } else { index < count || index == 3 });
        }
        let writes_vgpr = op.format() != Format::Vopc;
        let sdwa = Sdwa {
            modifiers: self.modifiers(op),
            sources: [self.select(), if count > 1 { self.select() } else { Select::Dword }],
            sign_extend: self
                .mask(|source| source < count.min(2) && !op.takes_input_modifiers(source)),
            destination: if writes_vgpr { self.select() } else { Select::Dword },
            preserve: writes_vgpr && self.coin(),
        };
        let Modifiers { neg, abs, .. } = self.modifiers(op);
        let dpp = Dpp {
            control: self.pick(&[0x1b, 0xe4, 0x101, 0x11f, 0x128, 0x140, 0x141, 0x153, 0x16a]),
            row_mask: self.below(16) as u8,
            bank_mask: self.below(16) as u8,
            bound_control: self.coin(),
            fetch_inactive: self.coin(),
            neg,
            abs,
        };
        let forms = [
            op.has_short_form().then_some(Fields::None),
            op.has_vop3_form().then_some(Fields::Vop3(vop3)),
            op.has_sdwa_form().then_some(Fields::Sdwa(sdwa)),
            op.has_dpp_form().then_some(Fields::Dpp(dpp)),
        ];
        forms.into_iter().flatten().collect()
    }

    /// Draws operands of any kind until the encoder accepts them, so LLVM judges all that it does.
    fn alu(&mut self, op: Op, fields: Fields) -> Instruction {
        let mut error = None;
        for _ in 0..10_000 {
            let mut instruction = Instruction::new(op, &[], &[], fields);
            for (def, ty) in instruction.defs.iter_mut().zip(op.defs()) {
                let dwords = ty.dwords(self.wave_size);
                let choices =
                    [self.vgprs(dwords), self.sgprs(dwords), Operand::Reg(Reg::VCC, dwords)];
                *def = self.pick(&choices);
            }
            for (operand, &ty) in instruction.operands.iter_mut().zip(op.operands()) {
                *operand =
                    if self.coin() { self.vgprs(ty.dwords(64)) } else { self.scalar(ty, true) };
            }
            match encode(&instruction, &mut Vec::new()) {
                Ok(()) => return instruction,
                Err(refusal) => error = Some(refusal),
            }
        }
        panic!("{}", error.unwrap());
    }

    fn memory(&mut self, op: Op) -> Instruction {
        let cache = self.cache(op);
        let loads = op.access() == Some(Access::Load);
        let returns = loads || (op.access() == Some(Access::Atomic) && cache.glc);
        let mut image = Image { dim: self.pick(&ImageDim::ALL[..6]), cache, ..Default::default() };
        image.dmask = match op {
            Op::image_atomic_cmpswap | Op::image_atomic_fcmpswap => self.pick(&[3, 15]),
            _ if op.access() == Some(Access::Atomic) => self.pick(&[1, 3]),
            _ if op.name().contains("gather") => 1 << self.below(4),
            _ => 1 + self.below(15) as u8,
        };
        let has_residency = op.name().starts_with("buffer_load_format")
            || ["image_load", "image_sample", "image_gather"]
                .iter()
                .any(|it| op.name().starts_with(it));
        let tfe = has_residency && self.coin();
        image.tfe = tfe;
        let (result, data) = match op.format() {
            Format::Mimg => (image.data_dwords(op), image.data_dwords(op)),
            _ => (op.result_dwords() + u8::from(tfe), op.data_dwords()),
        };
        let data = self.vgprs(if loads { 0 } else { data });
        let def = match data {
            _ if !returns => Operand::None,
            Operand::Reg(reg, _) if op.is_tied() => Operand::Reg(reg, result),
            _ => self.vgprs(result),
        };
        match op.format() {
            Format::Smem => {
                let base = self.sgprs(if op.has_buffer_base() { 4 } else { 2 });
                let register = if self.coin() { self.sgprs(1) } else { Operand::None };
                let offset =
                    self.pick(&[0, 4, 0xffffc, if op.has_buffer_base() { 8 } else { -0x100000 }]);
                Instruction::new(
                    op,
                    &[self.sgprs(result)],
                    &[base, register],
                    Fields::Memory { offset, cache },
                )
            }
            Format::Ds => {
                let [result, first, second] = op.lds_dwords().map(|dwords| self.vgprs(dwords));
                let (offset0, offset1) = match op.has_two_addresses() {
                    true => (self.below(256) as u16, self.below(256) as u8),
                    false => (self.below(1 << 16) as u16, 0),
                };
                Instruction::new(
                    op,
                    &[result],
                    &[self.vgprs(1), first, second],
                    Fields::Lds { offset0, offset1 },
                )
            }
            Format::Mubuf | Format::Mtbuf => {
                let (idxen, offen, offset) = (self.coin(), self.coin(), self.below(4096) as u16);
                let format =
                    if op.format() == Format::Mtbuf { 1 + self.below(77) as u8 } else { 0 };
                let address = self.vgprs(u8::from(idxen) + u8::from(offen));
                let operands = [self.sgprs(4), address, self.scalar(Type::I32, false), data];
                Instruction::new(
                    op,
                    &[def],
                    &operands,
                    Fields::Buffer(Buffer { offset, idxen, offen, format, cache, tfe }),
                )
            }
            Format::Mimg => {
                image.unnormalized = self.coin();
                if !op.is_sampled() && !op.name().ends_with("mip") {
                    image.dim = self.pick(&ImageDim::ALL);
                }
                let mut addresses = image.address_count(op);
                if self.coin() {
                    (image.more_address_count, addresses) = (addresses - 1, 1);
                    image.more_addresses[..image.more_address_count.into()]
                        .fill_with(|| self.below(256) as u8);
                }
                let sampler = if op.is_sampled() { self.sgprs(4) } else { Operand::None };
                let operands = [self.sgprs(8), sampler, data, self.vgprs(addresses)];
                Instruction::new(op, &[def], &operands, Fields::Image(image))
            }
            format => {
                let forms: &[_] = if format == Format::Global {
                    &[(2, 0), (1, 2)]
                } else {
                    &[(1, 0), (0, 1), (0, 0)]
                };
                let (vector, scalar) = self.pick(forms);
                let scalar = if scalar == 0 { Operand::None } else { self.sgprs(scalar) };
                let offset = self.below(4096) as i32 - 2048;
                Instruction::new(
                    op,
                    &[def],
                    &[self.vgprs(vector), scalar, data],
                    Fields::Memory { offset, cache },
                )
            }
        }
    }

    fn export(&mut self) -> Instruction {
        let export = Export {
            target: self.pick(&[0, 7, 8, 9, 12, 15, 20, 32, 63]),
            enabled: self.below(16) as u8,
            compressed: self.coin(),
            done: self.coin(),
            valid_mask: self.coin(),
        };
        let sources = [0, 1, 2, 3].map(|index| self.vgprs(export.reads_source(index).into()));
        Instruction::new(Op::exp, &[], &sources, Fields::Export(export))
    }
}
