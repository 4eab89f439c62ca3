//! Decides, before any code is made, which bank holds each value and where tuples are cut.
//!
//! A uniform value is in SGPRs if the scalar unit can compute it, or if it leads to something that
//! only the scalar unit can take, such as a descriptor's address. Other uniform values, floats
//! above all, stay in the VGPRs where they are computed.

use crate::backend::ir::{Access, Alu, Divergence, Function, Node, Op, Space, Type, Uses, Value};

pub struct Placement {
    divergence: Divergence,
    values: Vec<Placed>,
}

#[derive(Clone, Copy, Default)]
struct Placed {
    /// In VGPRs; a boolean, in a lane mask rather than `scc`.
    vector: bool,
    wants_scalar: bool,
    wants_vector: bool,
    /// The dwords at which a part of it that is extracted begins or ends.
    cuts: u32,
    /// The dwords that are used together with the one before them.
    joints: u32,
}

/// Longer tuples are arrays, whose elements are read one by one.
const MOST_CUT_DWORDS: u32 = 16;

impl Placement {
    pub fn of(function: &Function, uses: &Uses, wave_size: u32) -> Self {
        let divergence = Divergence::of(function, wave_size);
        let values = vec![Placed::default(); function.value_count()];
        let mut placement = Self { divergence, values };
        for value in function.values().rev().filter(|&value| uses.is_live(value)) {
            placement.note_demands(function, value);
        }
        for node in &function.body {
            while placement.place(function, uses, std::slice::from_ref(node)) {}
        }
        placement
    }

    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergence.is_divergent(value)
    }

    pub fn is_vector(&self, value: Value) -> bool {
        self.values[value.index()].vector
    }

    /// One bit for each dword that begins a new piece.
    pub fn cuts(&self, value: Value) -> u32 {
        let placed = self.values[value.index()];
        placed.cuts & !placed.joints
    }

    /// Whether the scalar unit computes this arithmetic, or does this load.
    pub fn is_scalar_work(&self, function: &Function, value: Value) -> bool {
        let args = function.args(value);
        let all_scalar = |args: &[Value]| args.iter().all(|&arg| !self.is_vector(arg));
        !self.is_divergent(value)
            && match function[value].op {
                Op::Alu(Alu::Select) if function[value].ty != Type::Bool => {
                    // Two SGPRs and a lane mask are more than the vector unit can read at once.
                    let wanted = self.values[value.index()].wants_scalar
                        || args[1..].iter().all(|&arm| function.as_const(arm).is_none());
                    all_scalar(&args[usize::from(wanted)..])
                }
                Op::Alu(alu) => all_scalar(args) && has_scalar_form(function, value, alu),
                Op::Load(access) => suits_scalar_cache(access),
                _ => false,
            }
    }

    /// Users come first, so a wish for SGPRs spreads up through the integer arithmetic behind it.
    fn note_demands(&mut self, function: &Function, value: Value) {
        let (inst, args) = (function[value], function.args(value));
        let wanted = self.values[value.index()].wants_scalar;
        let (scalar, vector) = match inst.op {
            Op::Load(access) if suits_scalar_cache(access) && !self.is_divergent(value) => {
                (args, None)
            }
            Op::Load(_) | Op::Fetch { .. } => (&args[..1], None),
            Op::Store(_) | Op::Atomic(..) => (&args[..1], Some(args[2])),
            Op::Image(_) => (&args[..2], Some(args[2])),
            Op::ArrayGet(_) | Op::ArraySet(_) => (&args[1..2], Some(args[0])),
            // A division begins with floats, and goes on with multiplications that are slow there.
            Op::Alu(Alu::UMulHigh) if !self.is_divergent(value) => (args, None),
            Op::Alu(alu) if wanted && has_scalar_form(function, value, alu) => (args, None),
            Op::Tuple if wanted => (args, None),
            _ => (&[][..], None),
        };
        for &arg in scalar.iter().filter(|&&arg| function[arg].ty != Type::Bool) {
            self.values[arg.index()].wants_scalar = !self.is_divergent(arg);
        }
        if let Some(arg) = vector {
            self.values[arg.index()].wants_vector = true;
        }
        match inst.op {
            Op::Extract(first) if function[args[0]].ty.dwords() <= MOST_CUT_DWORDS => {
                let (begin, end) = (1 << first, 1 << (u32::from(first) + inst.ty.dwords()));
                let whole = &mut self.values[args[0].index()];
                whole.cuts |= begin | end;
                whole.joints |= end - 2 * begin;
            }
            _ => args.iter().for_each(|arg| self.values[arg.index()].joints = u32::MAX),
        }
    }

    /// Gives whether a loop's phi moved to the VGPRs, so that its users must be placed again.
    fn place(&mut self, function: &Function, uses: &Uses, region: &[Node]) -> bool {
        let mut must_repeat = false;
        for node in region {
            match node {
                Node::Inst(value) if uses.is_live(*value) => {
                    self.values[value.index()].vector = self.belongs_in_vgprs(function, *value);
                }
                Node::If(branch) => {
                    for arm in &branch.arms {
                        must_repeat |= self.place(function, uses, arm);
                    }
                    for phi in &branch.phis {
                        self.place_phi(function, phi.result, &phi.sources);
                    }
                }
                Node::Loop(repeat) => {
                    // The first value does not count: it is read into an SGPR once, if need be.
                    for phi in &repeat.phis {
                        self.place_phi(function, phi.result, &[]);
                    }
                    must_repeat |= self.place(function, uses, &repeat.body);
                    for phi in &repeat.phis {
                        must_repeat |= self.place_phi(function, phi.result, &phi.sources[1..]);
                    }
                    for node in &repeat.body {
                        let Node::Break(leave) = node else { continue };
                        for (&exit, &source) in repeat.exits.iter().zip(&leave.values) {
                            self.place_phi(function, exit, &[source]);
                        }
                    }
                }
                _ => {}
            }
        }
        must_repeat
    }

    /// Gives whether that moved it.
    fn place_phi(&mut self, function: &Function, phi: Value, sources: &[Value]) -> bool {
        let vector = self.is_divergent(phi)
            || function[phi].ty == Type::Bool
            || sources.iter().any(|&source| self.is_vector(source));
        vector && !std::mem::replace(&mut self.values[phi.index()].vector, true)
    }

    fn belongs_in_vgprs(&self, function: &Function, value: Value) -> bool {
        let placed = self.values[value.index()];
        let any_vector = |args: &[Value]| args.iter().any(|&arg| self.is_vector(arg));
        match function[value].op {
            _ if self.is_divergent(value) => true,
            _ if placed.wants_scalar => false,
            Op::Tuple => placed.wants_vector || any_vector(function.args(value)),
            Op::Extract(_) => any_vector(function.args(value)),
            Op::Wave(_) => false,
            Op::Sgpr(_) | Op::Ballot | Op::ReadFirstLane | Op::Shuffle | Op::Reduce(_) => false,
            _ => !self.is_scalar_work(function, value),
        }
    }
}

fn suits_scalar_cache(access: Access) -> bool {
    matches!(access.space, Space::Buffer | Space::Global | Space::ConstantData)
        && access.read_only
        && !access.volatile
        && access.narrow_bytes == 0
        && access.align >= 4
}

fn has_scalar_form(function: &Function, value: Value, alu: Alu) -> bool {
    use Alu::*;
    let args = function.args(value);
    match (alu, function[args[0]].ty) {
        (Select, _) => function[value].ty != Type::Bool,
        (Not | FNeg | FAbs | Pack | ZeroExtend | SignExtend | Truncate, _) => true,
        (_, Type::Bool) => false,
        (And | Or | Xor | IAdd | ISub | IMul, _) => true,
        (Shl | UShr | IShr | IEq, Type::B32 | Type::B64) => true,
        (UBitField | IBitField, _) => args[1..].iter().all(|&arg| function.as_const(arg).is_some()),
        (IMin | IMax | UMin | UMax | IAbs | ILt | ULt | UMulHigh | IMulHigh, Type::B32) => true,
        (BitCount | BitReverse | TrailingZeros | LeadingZeros | LeadingSignBits, _) => true,
        _ => false,
    }
}
