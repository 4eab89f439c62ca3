//! One machine instruction, as the encoder takes it and the decoder gives it.

use super::{Level, Op, Sampling};

/// A register, numbered as in a VALU source field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

impl Reg {
    pub const VCC: Reg = Reg(106);
    pub const M0: Reg = Reg(124);
    pub const NULL: Reg = Reg(125);
    pub const EXEC: Reg = Reg(126);
    /// The wave that leaves its ordered section next.
    pub const EXITING_WAVE: Reg = Reg(239);
    pub const VCCZ: Reg = Reg(251);
    pub const EXECZ: Reg = Reg(252);
    pub const SCC: Reg = Reg(253);

    pub const fn sgpr(index: u16) -> Reg {
        Reg(index)
    }

    pub const fn vgpr(index: u16) -> Reg {
        Reg(256 + index)
    }

    pub const fn is_vgpr(self) -> bool {
        self.0 >= 256
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    #[default]
    None,
    /// The first register and the number of dwords.
    Reg(Reg, u8),
    /// An inline constant's source code: 128 to 208, or 240 to 248.
    Inline(u8),
    Literal(u32),
}

impl Operand {
    /// 0 for anything but a register.
    pub const fn dwords(self) -> u8 {
        if let Operand::Reg(_, dwords) = self { dwords } else { 0 }
    }

    pub const fn is_vgpr(self) -> bool {
        matches!(self, Operand::Reg(reg, _) if reg.is_vgpr())
    }

    /// The numbers of the registers that it names.
    pub fn registers(self) -> std::ops::Range<usize> {
        match self {
            Operand::Reg(reg, dwords) if reg != Reg::NULL => {
                usize::from(reg.0)..usize::from(reg.0) + usize::from(dwords)
            }
            _ => 0..0,
        }
    }
}

/// For ALU instructions, `defs` and `operands` are those that the assembly text shows, in its
/// order: `vcc` of a short form and the literal of `v_fmaak` are there, `scc`, `m0`, `exec` and a
/// tied accumulator are not. The other formats' operands are listed with their [`Fields`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub op: Op,
    pub defs: [Operand; 2],
    pub operands: [Operand; 4],
    pub fields: Fields,
}

impl Instruction {
    #[inline]
    pub fn new(op: Op, defs: &[Operand], operands: &[Operand], fields: Fields) -> Self {
        let mut new = Self { op, defs: Default::default(), operands: Default::default(), fields };
        new.defs[..defs.len()].copy_from_slice(defs);
        new.operands[..operands.len()].copy_from_slice(operands);
        new
    }

    /// How many dwords past the next instruction a branch leads.
    pub fn branch_distance(&self) -> Option<isize> {
        match self.fields {
            Fields::Immediate(distance) if self.op.is_branch() => Some((distance as i16).into()),
            _ => None,
        }
    }
}

/// What an encoding holds besides the opcode and the operands. For VALU it selects the encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fields {
    /// SOP1, SOP2, SOPC, and the 4-byte VOP1, VOP2 and VOPC.
    #[default]
    None,
    /// SOPP and SOPK. A branch holds its signed distance in dwords from the next instruction.
    Immediate(u16),
    /// VOP3, and VOP3P for the opcodes that have it.
    Vop3(Modifiers),
    Sdwa(Sdwa),
    Dpp(Dpp),
    /// The operand is `i` or `j`. `v_interp_mov_f32` has none, and reads `vertex`: 0 is P10,
    /// 1 is P20 and 2 is P0.
    Interp {
        attribute: u8,
        channel: u8,
        vertex: u8,
    },
    /// SMEM: base, offset register. Global and scratch: VGPR address, SGPR address, data.
    Memory {
        offset: i32,
        cache: Cache,
    },
    /// MUBUF and MTBUF: descriptor, VGPR address, scalar offset, data.
    Buffer(Buffer),
    /// Descriptor, sampler, data, address.
    Image(Image),
    /// Address, first data, second data. Only the two-address forms have `offset1`.
    Lds {
        offset0: u16,
        offset1: u8,
    },
    /// Four sources, or two if compressed.
    Export(Export),
}

/// Masks have one bit for each source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    /// In VOP3P, `neg_lo`; in `v_fma_mix*`, plain negation.
    pub neg: u8,
    /// In VOP3P, `neg_hi`; in `v_fma_mix*`, the absolute value.
    pub abs: u8,
    /// Bit 3 is the destination's.
    pub op_sel: u8,
    /// VOP3P only.
    pub op_sel_hi: u8,
    pub clamp: bool,
    pub omod: OutputModifier,
}

impl Modifiers {
    /// Each of three packed sources gives its low half to the low lane, and its high to the high.
    pub const PLAIN_PACKED: Self =
        Self { neg: 0, abs: 0, op_sel: 0, op_sel_hi: 7, clamp: false, omod: OutputModifier::None };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputModifier {
    #[default]
    None,
    Mul2,
    Mul4,
    Div2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sdwa {
    pub modifiers: Modifiers,
    pub sources: [Select; 2],
    pub sign_extend: u8,
    pub destination: Select,
    /// Whether the destination's other bits are kept rather than cleared.
    pub preserve: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Select {
    Byte(u8),
    Word(u8),
    #[default]
    Dword,
}

/// DPP16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    /// The hardware's `dpp_ctrl`.
    pub control: u16,
    pub row_mask: u8,
    pub bank_mask: u8,
    /// An invalid source lane reads 0 instead of disabling the write.
    pub bound_control: bool,
    pub fetch_inactive: bool,
    pub neg: u8,
    pub abs: u8,
}

/// What a [`Dpp::control`] means. A row has 16 lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permutation {
    /// Two bits for each lane of a quad: the lane that it reads.
    Quad(u8),
    ShiftLeft(u8),
    ShiftRight(u8),
    RotateRight(u8),
    Mirror,
    HalfMirror,
    Share(u8),
    Xor(u8),
}

impl Dpp {
    /// On every row and bank. A lane without a source keeps its old result.
    pub fn new(permutation: Permutation) -> Dpp {
        let (base, amount) = match permutation {
            Permutation::Quad(lanes) => (0, lanes),
            Permutation::ShiftLeft(amount) => (0x100, amount),
            Permutation::ShiftRight(amount) => (0x110, amount),
            Permutation::RotateRight(amount) => (0x120, amount),
            Permutation::Mirror => (0x140, 0),
            Permutation::HalfMirror => (0x141, 0),
            Permutation::Share(lane) => (0x150, lane),
            Permutation::Xor(bits) => (0x160, bits),
        };
        let control = base + u16::from(amount);
        Dpp {
            control,
            row_mask: 15,
            bank_mask: 15,
            bound_control: false,
            fetch_inactive: false,
            neg: 0,
            abs: 0,
        }
    }

    pub fn permutation(&self) -> Option<Permutation> {
        let amount = self.control as u8 & 15;
        Some(match self.control {
            ..=0xff => Permutation::Quad(self.control as u8),
            0x101..=0x10f => Permutation::ShiftLeft(amount),
            0x111..=0x11f => Permutation::ShiftRight(amount),
            0x121..=0x12f => Permutation::RotateRight(amount),
            0x140 => Permutation::Mirror,
            0x141 => Permutation::HalfMirror,
            0x150..=0x15f => Permutation::Share(amount),
            0x160..=0x16f => Permutation::Xor(amount),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cache {
    /// On an atomic: return the old value, into the data's registers, which `defs[0]` then names.
    pub glc: bool,
    pub dlc: bool,
    pub slc: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    pub offset: u16,
    /// With both, the address is two registers: index, then offset.
    pub idxen: bool,
    pub offen: bool,
    /// MTBUF only: the unified format's number.
    pub format: u8,
    pub cache: Cache,
    /// MUBUF loads only: as in [`Image`].
    pub tfe: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Image {
    pub dim: ImageDim,
    pub dmask: u8,
    pub unnormalized: bool,
    /// A load has one more result, which is not 0 if a texel is not resident. It may leave any of
    /// its results unwritten, so they must hold 0 beforehand.
    pub tfe: bool,
    pub cache: Cache,
    /// The NSA form: the address operand is one register, and these VGPR numbers follow it.
    pub more_addresses: [u8; 12],
    pub more_address_count: u8,
}

impl Image {
    /// How many address dwords `op` reads.
    pub fn address_count(&self, op: Op) -> u8 {
        let coordinates = self.dim.coordinates();
        match (op, Sampling::of(op)) {
            (Op::image_get_resinfo, _) => 1,
            (Op::image_load_mip | Op::image_store_mip, _) => coordinates + 1,
            (_, None) => coordinates,
            (_, Some(Sampling { level, compare, offset, clamp, .. })) => {
                let level = match level {
                    Level::Implicit | Level::Zero => 0,
                    Level::Explicit | Level::Bias => 1,
                    Level::Derivatives => 2 * self.dim.derivatives(),
                };
                coordinates + level + u8::from(compare) + u8::from(offset) + u8::from(clamp)
            }
        }
    }

    /// How many data registers `op` reads or writes.
    pub fn data_dwords(&self, op: Op) -> u8 {
        let gathers = Sampling::of(op).is_some_and(|sampling| sampling.gather);
        u8::from(self.tfe) + if gathers { 4 } else { self.dmask.count_ones() as u8 }
    }
}

/// In the hardware's numbering.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ImageDim {
    D1,
    #[default]
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

impl ImageDim {
    pub const ALL: [ImageDim; 8] = {
        use ImageDim::*;
        [D1, D2, D3, Cube, D1Array, D2Array, D2Msaa, D2MsaaArray]
    };

    /// The layer, face and sample included.
    pub const fn coordinates(self) -> u8 {
        [1, 2, 3, 3, 2, 3, 3, 4][self as usize]
    }

    /// How many of the coordinates have derivatives.
    pub const fn derivatives(self) -> u8 {
        [1, 2, 3, 2, 1, 2, 2, 2][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Export {
    pub target: u8,
    /// One bit for each channel; a compressed source covers two.
    pub enabled: u8,
    pub compressed: bool,
    pub done: bool,
    pub valid_mask: bool,
}

impl Export {
    pub const DEPTH: u8 = 8;
    pub const NULL: u8 = 9;
    pub const POSITION: u8 = 12;
    pub const PRIMITIVE: u8 = 20;
    pub const PARAMETER: u8 = 32;

    pub fn reads_source(&self, index: usize) -> bool {
        let channels = if self.compressed { 3 << (2 * index) } else { 1 << index };
        self.enabled & 15 & channels != 0
    }
}
