//! The operations of the IR.

use super::Span;
use crate::isa::abi::{Interpolation, SgprInput, VgprInput};
use crate::isa::{Export, ImageDim};

/// Arguments are listed in brackets. One that does not apply is undefined, not left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Undef,
    Const(u64),
    Phi,
    Alu(Alu),
    /// Joins 32-bit and wider values into a `B64` or a tuple.
    Tuple,
    /// `[tuple]`: the part that begins at this dword.
    Extract(u8),
    /// `[array, index]`: the dword at a uniform index, which is in range, plus this offset.
    ArrayGet(u8),
    /// `[array, index, value]`: the array with that dword replaced.
    ArraySet(u8),

    /// `[base, offset]`
    Load(Access),
    /// `[base, offset, data]`
    Store(Access),
    /// `[]`: stores one of [`Shader::fills`](super::Shader) in its array. Gone with the arrays.
    Fill(u32),
    /// `[base, offset, data]`, and the value to compare with for a swap. Gives the old value.
    Atomic(Access, AtomicOp),
    /// `[descriptor, sampler, data, address...]`, with addresses as the hardware takes them.
    /// A compare-and-swap's data is a tuple: the new value, then the one to compare with.
    Image(Image),
    Barrier(Barrier),

    /// `[float]`
    Derivative {
        vertical: bool,
        fine: bool,
    },
    /// `[condition]`: these lanes become helpers.
    Demote,
    IsHelper,
    /// `[]`: the lane's number in the wave.
    LaneId,
    /// `[mask]`: how many of the bits of a `B64` belong to lanes before this one.
    CountEarlier,
    /// `[condition]`: one bit for each lane, as a `B64`.
    Ballot,
    /// `[value]`, of any type but `Bool`.
    ReadFirstLane,
    /// `[dword, lane]`
    Shuffle,
    /// `[dword]`: two bits for each lane of a quad say which lane it reads.
    QuadSwizzle(u8),
    /// `[value]`, 32 or 64 bits wide.
    Reduce(Reduction),
    Wave(WaveOp),

    // What the API offers. Lowering replaces these with the ones that follow.
    /// `[array index]`: lanes may ask for different descriptors. Gone after the early optimizations.
    NonUniform,
    /// `[array index]`, which is uniform after the early optimizations. In a heap, a byte offset.
    Descriptor {
        set: u8,
        binding: u32,
        part: DescriptorPart,
    },
    System(System),
    /// `[vertex]`: a dword of a vertex attribute, or an input that is not interpolated.
    /// A fragment shader names a vertex only for a per-vertex input.
    Input(Slot),
    /// `[i, j]`
    Interpolate(Slot),
    /// `[vertex, dword]`. Tessellation control writes outputs anywhere. A geometry shader writes
    /// them directly before each `EmitVertex`, and other stages once, at their end, outside of
    /// control flow. Only tessellation control has a vertex, and may read back.
    Output(Slot),
    /// `[vertex]`
    ReadOutput(Slot),
    /// As those three, with one more argument: which slot of the span. It is in range. Only the
    /// stages that have their inputs or outputs in memory use these.
    InputAt(Span),
    OutputAt(Span),
    ReadOutputAt(Span),
    /// Waits for the earlier fragments at this place to end.
    Interlock,
    /// `[sample]`: x or y, in [0, 1).
    SamplePosition(u8),
    EmitVertex,
    EndPrimitive,

    // What the hardware offers.
    Sgpr(SgprInput),
    Vgpr(VgprInput),
    /// `[count]`: whether this is one of the wave's first lanes. Only bits 6:0 of the count count.
    LaneBelow,
    /// `[primitive mask, i, j]`, or `[primitive mask]` for the value at one vertex.
    Attribute {
        attribute: u8,
        channel: u8,
        vertex: u8,
    },
    /// `[descriptor, index, offset]`: untyped dwords if the format is 0.
    Fetch {
        format: u8,
        offset: u16,
    },
    /// `[x, y, z, w]`
    Export(Export),
    /// `[primitives << 12 | vertices]`
    AllocatePrimitives,
}

/// What a wave does as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveOp {
    /// Gives the low 20 bits of the shader's clock.
    Cycles,
    /// Gives the device's clock, as a `B64`.
    RealTime,
    /// `[packer << 1 | 1]`: takes a place in the order of overlapping waves.
    JoinPacker,
    /// Gives the number of the wave that leaves its ordered section next.
    ExitingWave,
    /// Until a wave leaves its ordered section.
    Sleep,
}

/// The sets that stand for the descriptor heaps. Binding 0 is their descriptors.
pub const RESOURCE_HEAP: u8 = 32;
pub const SAMPLER_HEAP: u8 = 33;
/// The binding that is a buffer over a heap's bytes.
pub const HEAP_DATA: u32 = 1;

/// What a pass may do with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A function of its arguments. It may be merged with its like, moved and removed.
    Pure,
    /// Also reads the other lanes of its quad: it may not move into divergent control flow.
    Quad,
    /// Depends on memory that may change, or on which lanes are active. It may only be removed.
    Reads,
    /// It stays where it is.
    Writes,
}

impl Op {
    #[inline]
    pub fn effect(self) -> Effect {
        match self {
            Op::Load(access) if access.volatile => Effect::Writes,
            Op::Load(access) if !access.read_only => Effect::Reads,
            Op::Image(image) => match image.kind {
                ImageKind::Store | ImageKind::Atomic(_) => Effect::Writes,
                ImageKind::Load if !image.read_only => Effect::Reads,
                _ if image.takes_derivatives() => Effect::Quad,
                _ => Effect::Pure,
            },
            Op::Derivative { .. } | Op::QuadSwizzle(_) => Effect::Quad,
            Op::IsHelper
            | Op::Ballot
            | Op::ReadFirstLane
            | Op::Shuffle
            | Op::Reduce(_)
            | Op::ReadOutput(_)
            | Op::ReadOutputAt(_) => Effect::Reads,
            Op::Store(_)
            | Op::Fill(_)
            | Op::Atomic(..)
            | Op::Barrier(_)
            | Op::Demote
            | Op::Output(_)
            | Op::OutputAt(_)
            | Op::Wave(_)
            | Op::Interlock
            | Op::EmitVertex
            | Op::EndPrimitive
            | Op::Export(_)
            | Op::AllocatePrimitives => Effect::Writes,
            _ => Effect::Pure,
        }
    }
}

/// Arithmetic, at the width of its arguments. There is one way to say each thing: a float
/// subtraction adds a negation, and the comparisons that are missing are swapped or under `Not`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alu {
    FAdd,
    FMul,
    FFma,
    /// 32 bits only. With a factor of 0, the product is +0 whatever the other is.
    FMulLegacy,
    FFmaLegacy,
    FNeg,
    FAbs,
    /// A NaN argument gives the other one.
    FMin,
    FMax,
    /// Clamps to [0, 1]; NaN gives 0.
    FSaturate,
    FFloor,
    FCeil,
    FTrunc,
    FRoundEven,
    FFract,
    FRcp,
    FRsq,
    FSqrt,
    /// These four have no 64-bit form. Angles are in turns.
    FExp2,
    FLog2,
    FSin,
    FCos,
    /// The exponent is 32 bits wide, here and from `FExponent`.
    FLdexp,
    FMantissa,
    FExponent,
    /// False if either argument is NaN.
    FEq,
    FLt,
    FLe,
    FLessOrGreater,
    /// `[x, mask]`, with the 32-bit mask of `v_cmp_class`.
    FClass,

    IAdd,
    ISub,
    IMul,
    IMin,
    IMax,
    UMin,
    UMax,
    IAbs,
    /// Gone after the early optimizations.
    UDiv,
    /// These four also take booleans.
    And,
    Or,
    Xor,
    Not,
    /// The count is 32 bits wide, and is taken modulo the width.
    Shl,
    UShr,
    IShr,
    IEq,
    ILt,
    ULt,
    /// `[condition, if true, if false]`, of any type.
    Select,

    // 32 bits only.
    UMulHigh,
    IMulHigh,
    /// `[x, offset, count]`; offset and count are taken modulo 32.
    UBitField,
    IBitField,
    BitCount,
    BitReverse,
    /// These three give -1 where there is no such bit.
    TrailingZeros,
    LeadingZeros,
    LeadingSignBits,
    /// `[a, b, sum]` over four bytes each.
    UDot4,
    IDot4,
    /// `[x, y, z]`
    CubeFace,
    CubeS,
    CubeT,
    /// Twice the major axis.
    CubeMajor,
    /// `[low, high]`, two 32-bit values to the halves of one, as `v_cvt_pk*` does.
    PackHalfTowardZero,
    PackUnorm,
    PackSnorm,
    PackUint,
    PackSint,
    /// `[low, high]`, two 16-bit values.
    Pack,

    // Conversions, to the instruction's type. Their integers are 32 bits wide if the other side
    // is a float, and a conversion of floats changes the width by one step.
    FToF,
    FToI,
    FToU,
    IToF,
    UToF,
    ZeroExtend,
    SignExtend,
    Truncate,
}

impl Alu {
    /// In its first two arguments.
    #[inline]
    pub fn is_commutative(self) -> bool {
        use Alu::*;
        matches!(self, FAdd | FMul | FFma | FMin | FMax | FEq | FLessOrGreater | UDot4 | IDot4)
            || matches!(self, IAdd | IMul | IMin | IMax | UMin | UMax | UMulHigh | IMulHigh)
            || matches!(self, And | Or | Xor | IEq | FMulLegacy | FFmaLegacy)
    }

    /// The scalar unit has none of these.
    pub fn has_float_operands(self) -> bool {
        use Alu::*;
        matches!(self, FAdd | FMul | FFma | FMin | FMax | FSaturate | FRcp | FRsq | FSqrt | FLdexp)
            || matches!(self, FFloor | FCeil | FTrunc | FRoundEven | FFract | FExp2 | FLog2 | FSin)
            || matches!(self, FCos | FToF | FToI | FToU | IToF | UToF | FMulLegacy | FFmaLegacy)
    }

    #[inline]
    pub fn is_comparison(self) -> bool {
        use Alu::*;
        matches!(self, FEq | FLt | FLe | FLessOrGreater | FClass | IEq | ILt | ULt)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// Added to the offset argument. The sum may wrap only in shared memory.
    pub offset: u32,
    /// 1 or 2 for less than a dword, which a load extends with zeros to its type. Else 0.
    pub narrow_bytes: u8,
    /// What the whole address is known to be a multiple of.
    pub align: u8,
    /// Nothing writes this memory while the shader runs.
    pub read_only: bool,
    /// Other workgroups see it: bypass the caches that they do not share.
    pub coherent: bool,
    pub volatile: bool,
}

impl Access {
    /// Aligned dwords that may be written.
    pub fn new(space: Space, offset: u32) -> Self {
        let (read_only, coherent, volatile) = (false, false, false);
        Self { space, offset, narrow_bytes: 0, align: 4, read_only, coherent, volatile }
    }

    pub fn read_only(space: Space, offset: u32) -> Self {
        Self { read_only: true, ..Self::new(space, offset) }
    }
}

/// Offsets are in bytes. Only the first two have a base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// The base is a uniform buffer descriptor.
    Buffer,
    /// The base is a 64-bit address.
    Global,
    Shared,
    Scratch,
    PushConstant,
    /// [`Shader::constant_data`](super::Shader).
    ConstantData,
    /// One of [`Shader::arrays`](super::Shader). The offset argument counts elements.
    /// Gone after the early optimizations.
    Array(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Add,
    Sub,
    IMin,
    IMax,
    UMin,
    UMax,
    And,
    Or,
    Xor,
    Swap,
    CompareSwap,
    FMin,
    FMax,
    /// In shared memory only.
    FAdd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    pub kind: ImageKind,
    /// `None` for a texel buffer, whose one address is the index.
    pub dim: Option<ImageDim>,
    /// The result or the data has one dword for each bit; a gather's one bit picks the channel.
    pub channels: u8,
    pub lod: Lod,
    pub has_offset: bool,
    pub has_compare: bool,
    pub has_min_lod: bool,
    /// The result has one more dword, which is 0 if every texel is resident.
    pub sparse: bool,
    pub read_only: bool,
    pub coherent: bool,
}

impl Image {
    pub fn takes_derivatives(self) -> bool {
        matches!(self.kind, ImageKind::Sample | ImageKind::Gather | ImageKind::QueryLod)
            && matches!(self.lod, Lod::Implicit | Lod::Bias)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    Sample,
    Gather,
    Load,
    Store,
    Atomic(AtomicOp),
    /// The channels of `image_get_resinfo`. Gone after lowering.
    QuerySize,
    QueryLod,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lod {
    Implicit,
    Bias,
    Explicit,
    /// Level 0, with no address for it.
    Zero,
    Gradient,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Barrier {
    /// Wait for the workgroup's other waves.
    pub workgroup: bool,
    /// Order accesses to shared memory.
    pub shared: bool,
    /// Order accesses to buffers and images.
    pub memory: bool,
    /// The order holds for the whole device, not only for the workgroup.
    pub device: bool,
    /// Later loads see others' stores.
    pub acquire: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    /// An addition, multiplication, minimum, maximum or bitwise operation.
    pub op: Alu,
    pub kind: ReductionKind,
}

impl Reduction {
    /// The value that changes no other, at 32 or 64 bits.
    pub fn identity(self, bits: u32) -> u64 {
        let float =
            |value: f64| if bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() };
        match self.op {
            Alu::IMul => 1,
            Alu::And | Alu::UMin => u64::MAX,
            Alu::IMin => (1 << (bits - 1)) - 1,
            Alu::IMax => 1 << (bits - 1),
            Alu::FMul => float(1.0),
            Alu::FMin => float(f64::INFINITY),
            Alu::FMax => float(f64::NEG_INFINITY),
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReductionKind {
    /// Over clusters of this many lanes, at most the wave's size.
    Clusters(u8),
    InclusiveScan,
    ExclusiveScan,
}

/// An image's is 8 dwords, as is its FMASK's. The others' are 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DescriptorPart {
    /// Of any kind of buffer, texel buffers and inline uniform blocks included.
    Buffer,
    Image,
    Fmask,
    Sampler,
}

/// As the SPIR-V built-ins of these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum System {
    VertexIndex,
    InstanceIndex,
    BaseVertex,
    BaseInstance,
    DrawIndex,
    ViewIndex,
    LocalId(u8),
    WorkgroupId(u8),
    WorkgroupCount(u8),
    SubgroupId,
    PrimitiveId,
    InvocationId,
    /// u and v only.
    TessCoord(u8),
    PatchVertices,
    FragCoord(u8),
    PointCoord(u8),
    /// A boolean.
    FrontFacing,
    SampleId,
    SampleMask,
    ShadingRate,
    /// A boolean.
    FullyCovered,
    /// The layer that the fragment is in.
    Layer,
    /// `i` or `j`.
    Barycentric(Interpolation, u8),
}

/// One dword of a stage's interface, with values as in [`Varying`](crate::isa::abi::Varying).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    /// The second source of dual-source blending has location 1.
    User {
        location: u8,
        component: u8,
    },
    Patch {
        location: u8,
        component: u8,
    },
    Position(u8),
    PointSize,
    ClipDistance(u8),
    CullDistance(u8),
    PrimitiveId,
    Layer,
    Viewport,
    ShadingRate,
    OuterLevel(u8),
    InnerLevel(u8),
    Depth,
    Stencil,
    SampleMask,
}
