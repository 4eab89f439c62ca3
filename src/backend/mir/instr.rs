//! One instruction of the machine IR. What it asks of the allocator is data on its operands.

use smallvec::SmallVec;

use super::{Class, Temp};
use crate::backend::ir::{Barrier, Reduction};
use crate::isa::{Fields, Modifiers, Op, Reg, Sdwa};

/// Where a value begins in the register file, in 16-bit halves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(pub u16);

impl Place {
    pub const fn of(reg: Reg) -> Place {
        Place(reg.0 * 2)
    }

    pub const fn reg(self) -> Reg {
        Reg(self.0 / 2)
    }

    pub const fn is_high_half(self) -> bool {
        self.0 % 2 == 1
    }
}

/// A distance in dwords from an array's base. It is never a place of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementOffset(pub u8);

/// Where a spilled value begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// Counted through the whole-wave VGPRs.
    Lane(u32),
    /// A byte offset in each lane's scratch memory.
    Scratch(u32),
}

/// Where a phi's predecessors leave its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Register(Place),
    Spilled(Slot),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// An optional operand that is absent, or a part of a phi or tuple that nothing will read.
    Undef,
    Temp(Temp),
    /// Sign-extended where the operand is 64 bits wide, but the high half of a 64-bit float source.
    Constant(u32),
    /// A register that the allocator does not manage, such as `exec`.
    Reg(Reg),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub source: Source,
    pub halves: u16,
    /// Set by the allocator; or beforehand, if `fixed`.
    pub place: Place,
    pub fixed: bool,
    /// A 16-bit value may be read from a register's high half.
    pub any_half: bool,
    /// An ALU instruction reads from this many halves into the value.
    pub skip: u8,
    /// This is the temporary's last use. Set by liveness analysis.
    pub kill: bool,
}

impl Operand {
    pub fn new(source: Source, halves: u16) -> Self {
        Self {
            source,
            halves,
            place: Place(0),
            fixed: false,
            any_half: false,
            skip: 0,
            kill: false,
        }
    }

    pub fn constant(bits: u32) -> Self {
        Self::new(Source::Constant(bits), 2)
    }

    pub fn of(temp: Temp, class: Class) -> Self {
        Self::new(Source::Temp(temp), class.halves)
    }

    pub fn undef() -> Self {
        Self::new(Source::Undef, 2)
    }

    pub fn fixed_to(self, reg: Reg) -> Self {
        Self { place: Place::of(reg), fixed: true, ..self }
    }

    pub fn read_place(&self) -> Place {
        Place(self.place.0 + u16::from(self.skip))
    }

    pub fn temp(&self) -> Option<Temp> {
        match self.source {
            Source::Temp(temp) => Some(temp),
            _ => None,
        }
    }

    pub fn as_constant(&self) -> Option<u32> {
        match self.source {
            Source::Constant(bits) => Some(bits),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    Any,
    /// At `place`.
    Fixed,
    /// In the registers of this operand, a temporary of the same class, which it overwrites.
    Tied(u8),
    /// Written before the operands have all been read.
    EarlyClobber,
    /// The instruction has a shorter form if the result replaces this operand.
    PreferOperand(u8),
    /// It, or its users, have a shorter form if the result is in `vcc`.
    PreferVcc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Def {
    pub temp: Temp,
    /// Set by the allocator; or beforehand, if fixed.
    pub place: Place,
    pub constraint: Constraint,
    /// A 16-bit result may be written to a register's high half. Otherwise it goes to the low
    /// one. The other half is kept in both cases.
    pub any_half: bool,
    /// A copy of a 16-bit value may overwrite the high half too. Set by the allocator.
    pub owns_register: bool,
    /// Nothing uses it. Set by liveness analysis.
    pub dead: bool,
}

impl Def {
    pub fn new(temp: Temp) -> Self {
        Self {
            temp,
            place: Place(0),
            constraint: Constraint::Any,
            any_half: false,
            owns_register: false,
            dead: false,
        }
    }

    pub fn with(self, constraint: Constraint) -> Self {
        Self { constraint, ..self }
    }

    pub fn fixed_to(self, reg: Reg) -> Self {
        Self { place: Place::of(reg), constraint: Constraint::Fixed, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Opcode {
    /// Its defs and operands begin with those of [`Instruction`](crate::isa::Instruction). The
    /// implicit ones follow: `scc`, `m0`, a tied accumulator. VALU instructions have their VOP3
    /// form, whichever is emitted in the end. An image's addresses are separate operands, from
    /// the fourth on, and encode shorter if adjacent.
    Machine(Op),
    Pseudo(Pseudo),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pseudo {
    /// The first instruction: defines the launch registers, each fixed.
    Start,
    /// A VGPR, from a VGPR, an SGPR or a constant for each logical predecessor.
    Phi,
    /// An SGPR, from an SGPR or a constant for each linear predecessor.
    LinearPhi,
    /// Each def takes its operand, all at once. A VGPR may take an SGPR, but not the reverse.
    Copy,
    /// One def: the operands, joined.
    Collect,
    /// The defs, in order, cover the one operand.
    Split,
    /// `[array]` or `[array, index in m0]`: one dword.
    ArrayRead(ElementOffset),
    /// `[array, value]` or `[array, value, index in m0]`: the def is tied to the array.
    ArrayWrite(ElementOffset),
    /// `[value]`. One that lies far into scratch memory defines an SGPR for the address.
    Spill(Slot),
    /// Defines a spilled temporary again, with the value that it had; then as for `Spill`.
    Reload(Slot),

    /// `[saved mask]`, where control flow merges.
    RestoreExec,
    /// `[mask]`: runs the rest of the shader on these lanes.
    SetExec,
    /// Defines the mask of the lanes that are active, and `scc`; then fills up their quads.
    WholeQuads,
    /// `[condition]`: defines `scc`. Discards the lanes in which the condition holds, or those in
    /// which it does not, and ends the wave if none is left.
    DropLanes {
        negate: bool,
    },
    /// `[scc]`: ends a fragment shader's wave if it is 0.
    ExitUnless,
    /// `[ring table, wave's offset]`: defines two SGPRs of its own, and `scc`.
    InitScratch,
    /// Defines the address of the constant data, and `scc`.
    ConstantDataAddress,
    Barrier(Barrier),
    /// `[value]`: defines the result; then two lane masks and an SGPR of its own, and `scc`.
    Reduce(Reduction),

    // Terminators. Those with two linear successors go on to the first or jump to the second.
    Jump,
    /// `[scc]`: jumps if it equals this.
    JumpIfScc(bool),
    /// `[condition]`: defines the saved mask and `scc`. Narrows `exec` to the condition, or to
    /// its opposite, and skips to a second successor, if there is one, when no lane is left.
    NarrowExec {
        negate: bool,
    },
    /// `[condition]`: as `NarrowExec`, where every lane is active and nothing needs saving.
    EnterLanes,
    /// `[saved mask]`: defines `scc`. Switches to the else lanes, and skips if there are none.
    InvertExec,
    /// `[saved mask]`: defines `scc`. Switches to the lanes that stay in the loop, and jumps to
    /// the second successor unless there are none.
    DropBreakingLanes,
    End,
}

/// How an instruction may be reordered and removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Only its operands and results matter.
    #[default]
    Free,
    /// Reads memory that may change: it stays on its side of writes and fences.
    Read,
    /// Writes memory, or exports: it stays on its side of reads, writes and fences.
    Write,
    /// Nothing crosses it.
    Fence,
}

#[derive(Clone, Debug)]
pub struct Instr {
    pub opcode: Opcode,
    pub defs: SmallVec<[Def; 2]>,
    pub operands: SmallVec<[Operand; 3]>,
    pub fields: Fields,
    pub order: Order,
    /// A float result that may not be fused.
    pub exact: bool,
    /// Helper lanes are active but must not take part. The last operand is the mask of the
    /// others, and the last two defs are an early-clobber lane mask and `scc`.
    pub masked: bool,
}

// Every pass moves instructions about, and past this size a move becomes a call.
const _: () = assert!(size_of::<Instr>() <= 128);

impl Instr {
    #[inline]
    pub fn new(opcode: Opcode, defs: &[Def], operands: &[Operand]) -> Self {
        Self {
            opcode,
            defs: match *defs {
                [def] => SmallVec::from_buf_and_len([def; 2], 1),
                [] => SmallVec::new(),
                _ => SmallVec::from_slice(defs),
            },
            operands: match *operands {
                [x] => SmallVec::from_buf_and_len([x; 3], 1),
                [x, y] => SmallVec::from_buf_and_len([x, y, y], 2),
                [x, y, z] => SmallVec::from_buf([x, y, z]),
                [] => SmallVec::new(),
                _ => SmallVec::from_slice(operands),
            },
            fields: Fields::None,
            order: Order::Free,
            exact: false,
            masked: false,
        }
    }

    pub fn pseudo(pseudo: Pseudo, defs: &[Def], operands: &[Operand]) -> Self {
        Self::new(Opcode::Pseudo(pseudo), defs, operands)
    }

    pub fn machine_op(&self) -> Option<Op> {
        match self.opcode {
            Opcode::Machine(op) => Some(op),
            Opcode::Pseudo(_) => None,
        }
    }

    /// None are set on anything but a VALU instruction.
    pub fn modifiers(&self) -> Modifiers {
        match self.fields {
            Fields::Vop3(modifiers) | Fields::Sdwa(Sdwa { modifiers, .. }) => modifiers,
            _ => Modifiers::default(),
        }
    }

    /// Whether it must run even if nothing uses its results.
    pub fn has_side_effect(&self) -> bool {
        matches!(self.order, Order::Write | Order::Fence)
    }

    pub fn is_phi(&self) -> bool {
        matches!(self.opcode, Opcode::Pseudo(Pseudo::Phi | Pseudo::LinearPhi))
    }
}
