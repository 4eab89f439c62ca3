//! Machine IR: the hardware's instructions over SSA temporaries, in blocks.
//!
//! There are two graphs over the blocks. A lane follows the *logical* one, which carries VGPRs;
//! the wave follows the *linear* one, which carries SGPRs. Neither has a critical edge. Blocks
//! are stored in the order of the code, where only a loop's last block has an edge backwards.
//!
//! ```text
//! divergent if      linear:   head > {then.., skip} > invert > {else.., skip} > merge
//!                   logical:  head > {then.., else..} > merge
//! uniform if        both:     head > {then.., else..} > merge
//! loop              both:     preheader > header.. > latch > header
//! divergent break   linear:   head > breaking > {leave, rest..}     leave > exit
//!                   logical:  head > {breaking, rest..}             breaking > exit
//! uniform break     both:     head > {leave, rest..}                leave > exit
//! ```
//!
//! A block is its phis, perhaps a [`Pseudo::RestoreExec`], its body, and one terminator. Vector
//! code may only stand in the body of a logical block.

mod edges;
mod form;
mod instr;
mod print;
mod validate;

pub use instr::*;
pub use validate::validate;

use smallvec::SmallVec;

use crate::isa::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Temp(pub u32);

impl Temp {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Sgpr,
    Vgpr,
    /// At most one is live at a time, and none across blocks, so it never has to move.
    Scc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    pub bank: Bank,
    /// The size in 16-bit halves: even, except for the single half of a VGPR.
    pub halves: u16,
}

impl Class {
    pub const SCC: Class = Class { bank: Bank::Scc, halves: 2 };
    pub const HALF: Class = Class { bank: Bank::Vgpr, halves: 1 };

    pub const fn sgprs(dwords: u32) -> Class {
        Class { bank: Bank::Sgpr, halves: 2 * dwords as u16 }
    }

    pub const fn vgprs(dwords: u32) -> Class {
        Class { bank: Bank::Vgpr, halves: 2 * dwords as u16 }
    }

    pub fn dwords(self) -> u32 {
        u32::from(self.halves).div_ceil(2)
    }
}

pub type Edges = SmallVec<[BlockId; 2]>;

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub instrs: Vec<Instr>,
    pub logical_preds: Edges,
    pub logical_succs: Edges,
    pub linear_preds: Edges,
    pub linear_succs: Edges,
    pub loop_depth: u16,
    /// How often it runs, as the cycle model estimates it.
    pub weight: f32,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub blocks: Vec<Block>,
    /// Indexed by temporary.
    pub classes: Vec<Class>,
    pub wave_size: u32,
    /// The lanes of a workgroup, all of which must fit one processor at once.
    pub workgroup_lanes: u32,
    /// Private arrays, then spills.
    pub scratch_bytes_per_lane: u32,
    /// VGPRs whose inactive lanes matter, for SGPR spills and reductions. They lie above all
    /// others, from `first_whole_wave_vgpr`, which the allocator sets. A reduction's come first.
    pub whole_wave_vgprs: u16,
    pub first_whole_wave_vgpr: u16,
    /// The phis that spilling and allocation have turned into copies.
    pub phi_homes: Vec<(Temp, Home)>,
}

impl Program {
    pub fn new_temp(&mut self, class: Class) -> Temp {
        self.classes.push(class);
        Temp(self.classes.len() as u32 - 1)
    }

    pub fn class(&self, temp: Temp) -> Class {
        self.classes[temp.index()]
    }

    pub fn is_vgpr(&self, operand: &Operand) -> bool {
        operand.temp().is_some_and(|temp| self.class(temp).bank == Bank::Vgpr)
    }

    /// The 32-bit or the 64-bit opcode, whichever is as wide as a lane mask.
    pub fn mask_op(&self, ops: [Op; 2]) -> Op {
        ops[usize::from(self.wave_size == 64)]
    }

    pub fn lane_mask(&self) -> Class {
        Class::sgprs(self.wave_size / 32)
    }
}
