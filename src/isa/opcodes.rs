//! What the opcode table says about an opcode.

use super::table::{NAMES, Op, SHAPES};
use flag::*;

/// An opcode's own encoding. Most VOP1, VOP2 and VOPC opcodes have a VOP3 form too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Vintrp,
    Ds,
    Mubuf,
    Mtbuf,
    Global,
    Scratch,
    Mimg,
    Exp,
}

/// How an ALU instruction reads a source or writes a result. `I` stands for any plain bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
    PackedI16,
    PackedF16,
    /// One bit for each lane, in SGPRs.
    Mask,
}

impl Type {
    pub const fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F32 | Type::F64 | Type::PackedF16)
    }

    pub const fn is_16_bit(self) -> bool {
        matches!(self, Type::I16 | Type::F16)
    }

    pub const fn dwords(self, wave_size: u32) -> u8 {
        match self {
            Type::I64 | Type::F64 => 2,
            Type::Mask => (wave_size / 32) as u8,
            _ => 1,
        }
    }
}

/// `ds_swizzle_b32`, the permutes and the image queries count as loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    Atomic,
}

/// A row of the cycle model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Valu,
    Valu64,
    QuarterRate,
    Transcendental,
    Double,
    DoubleTranscendental,
    Salu,
    ScalarMemory,
    Branch,
    Lds,
    Export,
    VectorMemory,
    Wait,
}

pub(super) mod flag {
    pub const READS_SCC: u32 = 1 << 0;
    pub const WRITES_SCC: u32 = 1 << 1;
    pub const READS_EXEC: u32 = 1 << 2;
    pub const WRITES_EXEC: u32 = 1 << 3;
    pub const READS_M0: u32 = 1 << 4;
    pub const READS_VCC: u32 = 1 << 5;
    pub const TIED: u32 = 1 << 6;
    pub const COMMUTES: u32 = 1 << 7;
    pub const BRANCH: u32 = 1 << 8;
    pub const SHORT_ONLY: u32 = 1 << 9;
    pub const NO_SDWA: u32 = 1 << 10;
    pub const NO_DPP: u32 = 1 << 11;
    pub const OP_SEL: u32 = 1 << 12;
    pub const SATURATES: u32 = 1 << 13;
    pub const SAMPLED: u32 = 1 << 14;
    pub const SIGNED: u32 = 1 << 15;
    pub const FORMATTED: u32 = 1 << 16;
    pub const D16: u32 = 1 << 17;
    pub const D16_HIGH: u32 = 1 << 18;
    pub const TWO_ADDRESSES: u32 = 1 << 19;
    pub const COMPARES: u32 = 1 << 20;
    pub const RETURNS: u32 = 1 << 21;
    pub const DESCRIPTOR: u32 = 1 << 22;
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    format: Format,
    code: u16,
    defs: &'static [Type],
    operands: &'static [Type],
    flags: u32,
    class: Class,
    access: Option<Access>,
    bytes: u8,
}

pub(super) const fn alu(format: Format, defs: &'static [Type], operands: &'static [Type]) -> Shape {
    use Format::*;
    let class = match format {
        Sop1 | Sop2 | Sopk | Sopc | Sopp => Class::Salu,
        Smem => Class::ScalarMemory,
        Vop1 | Vop2 | Vopc | Vop3 | Vop3p | Vintrp => Class::Valu,
        Ds => Class::Lds,
        Mubuf | Mtbuf | Global | Scratch | Mimg => Class::VectorMemory,
        Exp => Class::Export,
    };
    Shape { format, code: 0, defs, operands, flags: 0, class, access: None, bytes: 0 }
}

pub(super) const fn memory(format: Format, access: Access, bytes: u8) -> Shape {
    Shape { access: Some(access), bytes, ..alu(format, &[], &[]) }
}

impl Shape {
    pub(super) const fn with(self, flags: u32) -> Shape {
        Shape { flags, ..self }
    }

    pub(super) const fn class(self, class: Class) -> Shape {
        Shape { class, ..self }
    }

    pub(super) const fn numbered(self, code: u16) -> Shape {
        Shape { code, ..self }
    }
}

/// VOP3's numbers have 10 bits and come last; the others have at most 8.
const fn slot(format: Format, code: u16) -> usize {
    let row = if let Format::Vop3 = format { Format::Exp as usize + 1 } else { format as usize };
    row * 256 + code as usize
}

static BY_CODE: [Option<Op>; slot(Format::Vop3, 1024)] = {
    let mut table = [None; slot(Format::Vop3, 1024)];
    let mut index = 0;
    while index < Op::ALL.len() {
        table[slot(SHAPES[index].format, SHAPES[index].code)] = Some(Op::ALL[index]);
        index += 1;
    }
    table
};

macro_rules! predicates {
    ($($(#[$doc:meta])* $name:ident: $flags:expr;)*) => {
        $($(#[$doc])* pub const fn $name(self) -> bool {
            self.has($flags)
        })*
    };
}

impl Op {
    const fn shape(self) -> &'static Shape {
        &SHAPES[self as usize]
    }

    const fn has(self, flags: u32) -> bool {
        self.shape().flags & flags != 0
    }

    pub const fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    pub const fn format(self) -> Format {
        self.shape().format
    }

    /// The number within [`Op::format`].
    pub const fn code(self) -> u16 {
        self.shape().code
    }

    pub const fn from_code(format: Format, code: u16) -> Option<Op> {
        let limit = if let Format::Vop3 = format { 1024 } else { 256 };
        if code < limit { BY_CODE[slot(format, code)] } else { None }
    }

    /// The explicit results of an ALU opcode. Memory opcodes have [`Op::result_dwords`] instead.
    pub const fn defs(self) -> &'static [Type] {
        self.shape().defs
    }

    /// The explicit sources of an ALU opcode.
    pub const fn operands(self) -> &'static [Type] {
        self.shape().operands
    }

    pub const fn class(self) -> Class {
        self.shape().class
    }

    pub const fn access(self) -> Option<Access> {
        self.shape().access
    }

    /// The bytes that a lane moves at one address; of a formatted access, those in its registers.
    /// 0 for images, where `dmask` decides.
    pub const fn access_bytes(self) -> u8 {
        self.shape().bytes
    }

    /// The registers that a load or a returning atomic writes, images apart.
    pub const fn result_dwords(self) -> u8 {
        self.access_bytes().div_ceil(4) << self.has_two_addresses() as u8
    }

    /// The registers of one data operand, images apart. Outside LDS, a compare-and-swap takes
    /// the new value and the expected one as one operand.
    pub const fn data_dwords(self) -> u8 {
        let both = self.is_compare_swap() && !matches!(self.format(), Format::Ds);
        self.access_bytes().div_ceil(4) << both as u8
    }

    /// The registers of an LDS opcode's result, first data and second data.
    pub const fn lds_dwords(self) -> [u8; 3] {
        let loads = matches!(self.access(), Some(Access::Load));
        let first = !loads || matches!(self, Op::ds_permute_b32 | Op::ds_bpermute_b32);
        let second = !loads && self.has(TWO_ADDRESSES | COMPARES);
        let result = (loads || self.returns_old_value()) as u8 * self.result_dwords();
        [result, first as u8 * self.data_dwords(), second as u8 * self.data_dwords()]
    }

    pub const fn is_cache_invalidate(self) -> bool {
        matches!(self, Op::s_gl1_inv | Op::s_dcache_inv | Op::buffer_gl0_inv | Op::buffer_gl1_inv)
    }

    /// SOP1, SOP2, SOPK and SOPC.
    pub const fn is_salu(self) -> bool {
        matches!(self.format(), Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc)
    }

    /// Interpolation included.
    pub const fn is_valu(self) -> bool {
        use Format::*;
        matches!(self.format(), Vop1 | Vop2 | Vopc | Vop3 | Vop3p | Vintrp)
    }

    /// Buffer, image, global and scratch accesses; no cache invalidation.
    pub const fn is_vmem(self) -> bool {
        matches!(self.class(), Class::VectorMemory) && self.access().is_some()
    }

    predicates! {
        reads_scc: READS_SCC;
        writes_scc: WRITES_SCC;
        writes_exec: WRITES_EXEC;
        reads_m0: READS_M0;
        /// Without naming it as an operand.
        reads_vcc: READS_VCC;
        /// Whether the first result's old value is an input: an accumulator, the lanes or the half
        /// that are not written, or the data of a returning buffer or image atomic.
        is_tied: TIED;
        is_branch: BRANCH;
        /// Whether an image opcode takes a sampler.
        is_sampled: SAMPLED;
        /// Whether a load of bytes or shorts extends the sign.
        is_signed_load: SIGNED;
        /// Whether a buffer access converts by a format.
        is_formatted: FORMATTED;
        /// Whether a memory access works on half registers.
        is_d16: D16 | D16_HIGH;
        is_d16_high: D16_HIGH;
        /// `ds_read2*` and `ds_write2*`.
        has_two_addresses: TWO_ADDRESSES;
        /// Images apart.
        is_compare_swap: COMPARES;
        /// Whether an LDS atomic has a result. Other atomics say so with `glc`.
        returns_old_value: RETURNS;
        /// Whether a scalar load's base is a buffer descriptor rather than an address.
        has_buffer_base: DESCRIPTOR;
    }

    /// Whether `exec` has any bearing on what it does.
    pub const fn reads_exec(self) -> bool {
        let scalar = self.is_salu() || matches!(self.format(), Format::Sopp | Format::Smem);
        self.has(READS_EXEC)
            || !(scalar || matches!(self, Op::v_readlane_b32 | Op::v_writelane_b32))
    }

    /// Whether the first result of a VALU opcode goes to SGPRs.
    pub const fn has_scalar_result(self) -> bool {
        matches!(self.defs(), [Type::Mask])
            || matches!(self, Op::v_readlane_b32 | Op::v_readfirstlane_b32)
    }

    /// VOP1, VOP2 and VOPC.
    pub const fn has_short_form(self) -> bool {
        matches!(self.format(), Format::Vop1 | Format::Vop2 | Format::Vopc)
    }

    /// Whether it takes [`Fields::Vop3`](super::Fields::Vop3).
    pub const fn has_vop3_form(self) -> bool {
        self.is_valu() && !matches!(self.format(), Format::Vintrp) && !self.has(SHORT_ONLY)
    }

    const fn is_short_and_narrow(self) -> bool {
        self.has_short_form()
            && !matches!(self.class(), Class::Valu64 | Class::Double | Class::DoubleTranscendental)
    }

    pub const fn has_sdwa_form(self) -> bool {
        self.is_short_and_narrow() && !self.has(NO_SDWA)
    }

    pub const fn has_dpp_form(self) -> bool {
        self.is_short_and_narrow() && !self.has(NO_DPP | WRITES_EXEC)
    }

    pub const fn takes_op_sel(self) -> bool {
        self.has(OP_SEL) || matches!(self.format(), Format::Vop3p)
    }

    pub const fn is_fma_mix(self) -> bool {
        matches!(self, Op::v_fma_mix_f32 | Op::v_fma_mixlo_f16 | Op::v_fma_mixhi_f16)
    }

    /// Whether the VOP3 form can negate this source and, but for `v_div_scale_*`, take its
    /// absolute value.
    pub const fn takes_input_modifiers(self, source: usize) -> bool {
        let float = source < self.operands().len() && self.operands()[source].is_float();
        self.has_vop3_form() && (float || (matches!(self, Op::v_cndmask_b32) && source < 2))
    }

    /// Whether the VOP3 form can multiply the result by 2, 4 or 0.5.
    pub const fn takes_omod(self) -> bool {
        self.has_vop3_form()
            && !matches!(self.format(), Format::Vop3p)
            && !self.has(OP_SEL)
            && matches!(self.defs(), [Type::F16 | Type::F32 | Type::F64, ..])
    }

    /// Whether the VOP3 form can clamp a float result to [0, 1], or saturate an integer one.
    pub const fn takes_clamp(self) -> bool {
        let float = matches!(self.defs(), [first, ..] if first.is_float());
        self.has_vop3_form() && (float || self.has(SATURATES))
    }

    /// How many distinct SGPR operands and literals a VALU instruction may read.
    pub const fn constant_bus_limit(self) -> usize {
        if matches!(self, Op::v_lshlrev_b64 | Op::v_lshrrev_b64 | Op::v_ashrrev_i64) {
            1
        } else {
            2
        }
    }

    /// The opcode that gives the same result with sources 0 and 1 exchanged.
    pub const fn swapped(self) -> Option<Op> {
        use Op::*;
        if self.has(COMMUTES) {
            return Some(self);
        }
        let code = self.code();
        Some(match self {
            v_sub_f32 => v_subrev_f32,
            v_subrev_f32 => v_sub_f32,
            v_sub_f16 => v_subrev_f16,
            v_subrev_f16 => v_sub_f16,
            v_sub_nc_u32 => v_subrev_nc_u32,
            v_subrev_nc_u32 => v_sub_nc_u32,
            v_sub_co_u32 => v_subrev_co_u32,
            v_subrev_co_u32 => v_sub_co_u32,
            v_sub_co_ci_u32 => v_subrev_co_ci_u32,
            v_subrev_co_ci_u32 => v_sub_co_ci_u32,
            _ if self.is_ordered_scalar_compare() => {
                let other = if code % 6 < 4 { code + 2 } else { code - 2 };
                return Op::from_code(Format::Sopc, other);
            }
            // Bit 0 of a vector compare's number accepts "less", bit 2 "greater".
            _ if self.is_vector_compare() => {
                let other = code & !5 | (code & 1) << 2 | (code & 4) >> 2;
                return Op::from_code(Format::Vopc, other);
            }
            _ => return None,
        })
    }

    /// The compare with the opposite result, NaN included, or the branch on the opposite condition.
    pub const fn inverse(self) -> Option<Op> {
        let code = self.code();
        let other = match self.format() {
            Format::Sopc if self.is_ordered_scalar_compare() => code / 6 * 6 + 7 - code % 6,
            Format::Sopc => code ^ 1,
            Format::Sopp if self.is_branch() && !matches!(self, Op::s_branch) => code ^ 1,
            Format::Vopc if self.is_vector_compare() => match self.operands()[0] {
                Type::F16 => code ^ 0x27,
                Type::F32 | Type::F64 => code ^ 0xf,
                _ => code ^ 7,
            },
            _ => return None,
        };
        Op::from_code(self.format(), other)
    }

    /// The store of a byte or a short that takes its data from a register's high half.
    pub const fn high_half_store(self) -> Option<Op> {
        use Op::*;
        Some(match self {
            buffer_store_byte => buffer_store_byte_d16_hi,
            buffer_store_short => buffer_store_short_d16_hi,
            global_store_byte => global_store_byte_d16_hi,
            global_store_short => global_store_short_d16_hi,
            scratch_store_byte => scratch_store_byte_d16_hi,
            scratch_store_short => scratch_store_short_d16_hi,
            ds_write_b8 => ds_write_b8_d16_hi,
            ds_write_b16 => ds_write_b16_d16_hi,
            _ => return None,
        })
    }

    /// The `v_cmpx_*` of a `v_cmp_*`.
    pub const fn exec_writing(self) -> Option<Op> {
        match self.format() {
            Format::Vopc => Op::from_code(Format::Vopc, self.code() | 0x10),
            _ => None,
        }
    }

    const fn is_ordered_scalar_compare(self) -> bool {
        matches!(self.format(), Format::Sopc) && self.code() < 12 && self.code() % 6 >= 2
    }

    /// A VOPC opcode other than a class test.
    pub const fn is_vector_compare(self) -> bool {
        matches!(self.format(), Format::Vopc) && !matches!(self.code() & !0x10, 0x88 | 0x8f | 0xa8)
    }
}

/// What an `image_sample*` or `image_gather4*` opcode does. Its addresses come in this order:
/// offset, bias, reference, derivatives, coordinates, then the level or the clamp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sampling {
    pub gather: bool,
    pub level: Level,
    pub compare: bool,
    pub offset: bool,
    pub clamp: bool,
}

/// Where the level of detail comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Level {
    #[default]
    Implicit,
    Derivatives,
    Explicit,
    Bias,
    Zero,
}

/// By the low three bits of the opcode's number.
const LEVEL_AND_CLAMP: [(Level, bool); 8] = [
    (Level::Implicit, false),
    (Level::Implicit, true),
    (Level::Derivatives, false),
    (Level::Derivatives, true),
    (Level::Explicit, false),
    (Level::Bias, false),
    (Level::Bias, true),
    (Level::Zero, false),
];

impl Sampling {
    /// `None` for a clamp on a fixed level, and for a gather with derivatives.
    pub fn op(self) -> Option<Op> {
        let low = LEVEL_AND_CLAMP.iter().position(|&row| row == (self.level, self.clamp))? as u16;
        let base = if self.gather { 0x40 } else { 0x20 };
        let code = base | u16::from(self.offset) << 4 | u16::from(self.compare) << 3 | low;
        Op::from_code(Format::Mimg, code)
    }

    pub fn of(op: Op) -> Option<Sampling> {
        let code = op.code();
        let (level, clamp) = LEVEL_AND_CLAMP[usize::from(code & 7)];
        (op.format() == Format::Mimg && (0x20..0x60).contains(&code)).then_some(Sampling {
            gather: code >= 0x40,
            level,
            compare: code & 8 != 0,
            offset: code & 0x10 != 0,
            clamp,
        })
    }
}
