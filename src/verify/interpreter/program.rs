//! A shader as the interpreter runs it: calls inlined, composites split into scalar slots.

use smallvec::SmallVec;
use spirv::{BuiltIn, ExecutionMode};

use super::cell::{Cell, Rows};
use super::float::{Float, FloatOp};
use super::hints::Hint;
use super::integer::IntOp;
use super::shortcuts;
use crate::verify::texture::Filter;

/// One row of the register file: a scalar for each invocation.
pub type Slot = u32;
pub type Slots = SmallVec<[Slot; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub class: Class,
    pub width: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    Address,
}

impl Scalar {
    pub const WORD: Scalar = Scalar { class: Class::Unsigned, width: 32 };
    pub const FLOAT: Scalar = Scalar { class: Class::Float, width: 32 };
    pub const ADDRESS: Scalar = Scalar { class: Class::Address, width: 64 };
}

/// An operation on scalars whose result depends on nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pure {
    Int(IntOp, u8),
    Float(FloatOp, Float),
}

impl Pure {
    pub const COPY: Pure = Pure::Int(IntOp::Copy, 64);

    #[inline]
    pub fn apply(self, rows: Rows) {
        match self {
            Self::Int(op, width) => op.apply(width, rows),
            Self::Float(op, float) => shortcuts::apply(op, float, rows),
        }
    }

    pub fn evaluate(self, operands: &[Cell]) -> Cell {
        Rows::single(operands, |rows| self.apply(rows))
    }
}

/// Where a memory access goes. Its first operand is the address, or the index of a shared scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub space: Space,
    pub offset: u32,
    pub bytes: u8,
    /// What the address is promised to be a multiple of.
    pub alignment: u32,
    /// An index into [`Program::sites`], or the first scalar of a shared variable.
    pub site: u32,
}

/// The site of an access to shared scalars through a variable pointer.
pub const ANY_VARIABLE: u32 = u32::MAX;

/// The slot that lies `offset` and an operand's value into a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub variable: Slot,
    pub length: u32,
    pub offset: u32,
}

impl Element {
    #[inline]
    pub fn at(self, index: Cell) -> Slot {
        self.variable + (index.bits as u32).saturating_add(self.offset).min(self.length - 1)
    }

    pub fn slots(self) -> std::ops::Range<Slot> {
        self.variable..self.variable + self.length
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Workgroup variables and the outputs of a tessellation control stage.
    Shared,
    /// Workgroup variables that have an explicit layout, and alias.
    SharedBlock,
    PushConstants,
    /// By index into the world's resources. A variable pointer has none.
    Buffer(Option<u32>),
    Device,
    Texel {
        storage: bool,
    },
}

impl Space {
    #[inline]
    pub fn may_alias(self, other: Space) -> bool {
        match (self, other) {
            (Self::Buffer(a), Self::Buffer(b)) => a.is_none() || b.is_none() || a == b,
            _ => self == other,
        }
    }

    pub fn key(self) -> u64 {
        match self {
            Self::Shared => 0,
            Self::SharedBlock => 1,
            Self::PushConstants => 2,
            Self::Device => 3,
            Self::Texel { storage } => 4 + u64::from(storage),
            Self::Buffer(resource) => resource.map_or(6, |index| 7 + u64::from(index)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Combine(Pure),
    Exchange,
    /// The new value, then the comparator.
    CompareExchange,
    Load,
    Store,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// Within clusters of this size.
    Reduce(u32),
    Inclusive,
    Exclusive,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Pure(Pure),
    LoadIndexed(Element),
    /// Index, value.
    StoreIndexed(Element),
    Load(Access),
    Store(Access),
    Atomic(Access, Atomic),
    /// The id of an element of this one of the world's resources.
    Descriptor {
        resource: u32,
        non_uniform: bool,
    },
    BufferAddress,
    /// The bytes from an address to the end of its buffer.
    BytesLeft,
    /// Image, x, y, z, level or sample.
    TexelAddress,
    /// The residency code of the texel at an address.
    Residency,
    /// The FMASK of the texel at an address.
    FragmentMask,
    /// Its operand tells the device's clock from the subgroup's.
    Clock,
    /// Image, sampler, layer, three offsets, then the floats of a lookup. A fifth result is the
    /// residency code.
    Sample {
        filter: Filter,
        compares: bool,
    },
    /// Image, level. Gives width, height, depth, layers, levels and samples.
    ImageSize,
    SamplePosition,
    /// Each lane of a quad reads the lane that the pattern names: the first pattern if
    /// derivatives are fine, the second if they are coarse.
    QuadRead([[u8; 4]; 2]),
    /// Value, lane.
    Shuffle {
        in_quad: bool,
    },
    Ballot,
    /// The lanes whose value equals a lane's own, by this comparison.
    Match(Pure),
    /// Value, identity, and for a partitioned one the lanes that are in each lane's subset.
    Scan(Pure, Scan),
    Barrier {
        workgroup: bool,
    },
    Interlock {
        begins: bool,
    },
    Kill,
    Demote,
    IsHelper,
    EmitVertex,
    EndPrimitive,
}

impl Operation {
    pub fn has_effect(&self) -> bool {
        use Operation::*;
        matches!(
            self,
            StoreIndexed(_)
                | Store(_)
                | Atomic(..)
                | Barrier { .. }
                | Interlock { .. }
                | Kill
                | Demote
                | EmitVertex
                | EndPrimitive
        )
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub operation: Operation,
    pub results: Slots,
    pub operands: Slots,
}

#[derive(Clone, Debug)]
pub enum Exit {
    /// Lanes whose selector equals a case go to its block, and the others to `default`.
    Branch {
        selector: Option<Slot>,
        cases: Vec<(u64, u32)>,
        default: u32,
    },
    Finish,
    Unreachable,
}

impl Exit {
    pub fn jump(target: u32) -> Self {
        Self::Branch { selector: None, cases: Vec::new(), default: target }
    }

    pub fn selector(&self) -> Option<Slot> {
        match self {
            Self::Branch { selector, .. } => *selector,
            _ => None,
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = u32> {
        let (cases, default) = match self {
            Self::Branch { cases, default, .. } => (cases.as_slice(), Some(*default)),
            _ => (&[][..], None),
        };
        cases.iter().map(|&(_, target)| target).chain(default)
    }
}

/// Blocks are ordered so that all of a construct comes before its merge block.
#[derive(Clone, Debug)]
pub struct Block {
    pub steps: Vec<Step>,
    pub exit: Exit,
    /// The SPIR-V blocks that run when this one does, numbered from 0.
    pub covers: SmallVec<[u32; 2]>,
    /// The sites that the selector depends on, each by its [`Site::gene`].
    pub steered_by: u128,
}

/// A place where a value comes in from outside.
#[derive(Clone, Debug)]
pub struct Site {
    /// The same for all the sites that read one member of a block, in any stage.
    pub key: u64,
    pub scalar: Scalar,
    pub hint: Hint,
}

impl Site {
    pub fn gene(&self) -> usize {
        (self.key % u64::from(u128::BITS)) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Meaning {
    User {
        location: u32,
        component: u32,
    },
    /// With the number of the component or element.
    BuiltIn(BuiltIn, u32),
    /// Barycentric `i` (axis 0) or `j`.
    Barycentric {
        linear: bool,
        axis: usize,
        term: Term,
    },
}

impl Meaning {
    /// The corner whose weight this is, for a barycentric built-in. AMD's lack the first corner's.
    pub fn weighed_corner(self) -> Option<u32> {
        use BuiltIn::*;
        match self {
            Self::BuiltIn(BaryCoordKHR | BaryCoordNoPerspKHR, index) => Some(index),
            Self::BuiltIn(
                BaryCoordSmoothAMD
                | BaryCoordSmoothCentroidAMD
                | BaryCoordSmoothSampleAMD
                | BaryCoordNoPerspAMD
                | BaryCoordNoPerspCentroidAMD
                | BaryCoordNoPerspSampleAMD,
                index,
            ) => Some(index + 1),
            _ => None,
        }
    }

    #[inline]
    pub fn key(self) -> u64 {
        let (variant, high, low) = match self {
            Self::User { location, component } => (0, location, component),
            Self::BuiltIn(builtin, index) => (1, builtin as u32, index),
            Self::Barycentric { linear, axis, term } => {
                (2, term as u32, 2 * axis as u32 + u32::from(linear))
            }
        };
        variant << 60 | u64::from(high) << 24 | u64::from(low)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Center,
    Centroid,
    PerPixelInX,
    PerPixelInY,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Qualifiers {
    pub flat: bool,
    pub linear: bool,
    pub centroid: bool,
    pub sample: bool,
}

/// One scalar of a stage's interface.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub meaning: Meaning,
    /// Where the stage sees several vertices: which one.
    pub vertex: Option<u32>,
    pub scalar: Scalar,
    pub qualifiers: Qualifiers,
    /// For a tessellation control stage's output, the index of a shared scalar.
    pub slot: Slot,
    /// For an input, an index into [`Program::sites`].
    pub site: u32,
}

/// The array of unknown length that a buffer ends in.
#[derive(Clone, Copy, Debug)]
pub struct Tail {
    pub offset: u32,
    pub stride: u32,
    pub is_measured: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The number of its [`crate::pipeline::StageKind`].
    pub stage: usize,
    pub blocks: Vec<Block>,
    pub slots: u32,
    /// The slots that have a value at the start, besides the inputs.
    pub initial: Vec<(Slot, Cell)>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// What the shared scalars hold at the start.
    pub shared: Vec<Cell>,
    pub sites: Vec<Site>,
    /// Each with its index in the world's resources.
    pub tails: Vec<(u32, Tail)>,
    /// The spaces that are stored to.
    pub written: Vec<Space>,
    /// The bytes in the smallest store, at most 4.
    pub granule: u8,
    pub spirv_blocks: u32,
    pub modes: Vec<(ExecutionMode, Vec<u32>)>,
    pub workgroup_size: [u32; 3],
}

impl Program {
    pub fn mode(&self, wanted: ExecutionMode) -> Option<&[u32]> {
        self.modes.iter().find(|(mode, _)| *mode == wanted).map(|(_, operands)| operands.as_slice())
    }

    pub fn has_mode(&self, mode: ExecutionMode) -> bool {
        self.mode(mode).is_some()
    }

    pub fn count(&self, mode: ExecutionMode) -> Option<u32> {
        self.mode(mode)?.first().copied()
    }

    pub fn reads(&self, builtin: BuiltIn) -> bool {
        self.inputs
            .iter()
            .any(|port| matches!(port.meaning, Meaning::BuiltIn(b, _) if b == builtin))
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.blocks.iter().flat_map(|block| &block.steps)
    }
}

impl std::fmt::Display for Meaning {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self::User { location, component } => {
                write!(f, "location {location}.{}", ["x", "y", "z", "w"][component as usize % 4])
            }
            Self::BuiltIn(builtin, index) => write!(f, "{builtin:?}[{index}]"),
            Self::Barycentric { .. } => write!(f, "barycentric coordinates"),
        }
    }
}
