//! Finds out how a shader uses each of its inputs, so that values can be chosen which keep
//! indices in bounds, end loops, and fall on both sides of comparisons.
//!
//! All of this is guesswork, and only decides which inputs are tried.

use std::collections::HashMap;

use spirv::BuiltIn;

use super::cell::{signed, to_real};
use super::float::FloatOp;
use super::integer::IntOp;
use super::program::{
    ANY_VARIABLE, Access, Exit, Meaning, Operation, Program, Pure, Slot, Space, Step,
};
use crate::verify::world::World;

pub type Uses = u16;
pub const STEERS: Uses = 1;
pub const ENDS_LOOP: Uses = 1 << 1;
pub const INDEXES: Uses = 1 << 2;
/// It must be the same for all invocations.
pub const UNIFORM: Uses = 1 << 3;
/// An invocation's id or position is compared with it, or divided by it.
pub const EXTENT: Uses = 1 << 4;
/// An invocation's id or position is multiplied by it.
pub const SCALE: Uses = 1 << 5;
pub const BIT_FIELDS: Uses = 1 << 6;
pub const FLOAT: Uses = 1 << 7;
pub const HALVES: Uses = 1 << 8;
/// An integer that is converted to a float.
pub const QUANTITY: Uses = 1 << 9;
pub const POSITIVE: Uses = 1 << 10;
/// A device address, and its two halves.
pub const ADDRESS: Uses = 1 << 11;
pub const ADDRESS_LOW: Uses = 1 << 12;
pub const ADDRESS_HIGH: Uses = 1 << 13;

/// What any operand inherits from its result.
const INHERITED: Uses = STEERS | ENDS_LOOP | INDEXES | UNIFORM;
const MAX_TARGETS: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hint {
    pub uses: Uses,
    /// It should be less than this.
    pub bound: Option<u32>,
    /// The largest of the small integers among the targets, even of those that found no room.
    pub span: u32,
    targets: [f64; MAX_TARGETS],
    count: u8,
}

impl Hint {
    pub fn used(uses: Uses) -> Self {
        Self { uses, ..Self::default() }
    }

    pub fn below(bound: u32) -> Self {
        Self { bound: Some(bound.max(1)), ..Self::used(INDEXES) }
    }

    pub fn has(&self, uses: Uses) -> bool {
        self.uses & uses != 0
    }

    /// The values at which a comparison tips.
    pub fn targets(&self) -> &[f64] {
        &self.targets[..self.count.into()]
    }

    fn aim_at(mut self, target: f64) -> Self {
        if target.fract() == 0.0 && (0.0..64.0).contains(&target) {
            self.span = self.span.max(target as u32);
        }
        if target.is_finite()
            && self.targets().len() < MAX_TARGETS
            && !self.targets().contains(&target)
        {
            self.targets[usize::from(self.count)] = target;
            self.count += 1;
        }
        self
    }

    pub fn merge(&mut self, other: &Hint) {
        self.uses |= other.uses;
        self.span = self.span.max(other.span);
        self.bound = self.bound.into_iter().chain(other.bound).min();
        other.targets().iter().for_each(|&target| *self = self.aim_at(target));
    }

    fn with(self, uses: Uses) -> Self {
        Self { uses: self.uses | uses, ..self }
    }

    fn only(self, uses: Uses) -> Self {
        Self { uses: self.uses & uses, ..self }
    }

    /// The hint for an operand, given the function from the result back to it.
    fn undone(self, inverse: impl Fn(f64) -> f64) -> Self {
        let bound = self.bound.map(|bound| (inverse(bound.into()) as u32).max(1));
        let start = Self { bound, ..Self::used(self.uses) };
        self.targets().iter().fold(start, |hint, &target| hint.aim_at(inverse(target)))
    }

    /// The hint for an operand of something whose result is at most `most` in any case.
    fn capped(self, most: f64) -> Self {
        let is_safe = (0.0..self.bound.map_or(4096.0, f64::from)).contains(&most);
        let settled = INDEXES | if most < 16.0 { ENDS_LOOP } else { 0 };
        if is_safe { Self { bound: None, ..self.only(!settled) } } else { self }
    }
}

/// Where a value comes from.
#[derive(Clone, Copy, Default)]
struct Origin {
    genes: u128,
    /// It grows with the invocation's id or position.
    is_position: bool,
}

struct Analysis<'a> {
    constant: &'a dyn Fn(Slot) -> Option<u64>,
    world: &'a World,
    origins: Vec<Origin>,
    hints: Vec<Hint>,
    shared: HashMap<u32, Hint>,
}

/// Fills in the sites' hints and what steers each block. `consumers` has the outputs' hints.
pub fn derive(
    program: &mut Program,
    slots: usize,
    constant: &dyn Fn(Slot) -> Option<u64>,
    world: &World,
    consumers: &HashMap<Meaning, Hint>,
    shares_outputs: bool,
) {
    let origins = origins(program, slots);
    let mut analysis = Analysis {
        constant,
        world,
        origins,
        hints: vec![Hint::default(); slots],
        shared: HashMap::new(),
    };
    for port in program.outputs.iter().filter(|_| !shares_outputs) {
        analysis.hints[port.slot as usize] =
            consumers.get(&port.meaning).copied().unwrap_or_default();
    }
    let mut loop_ends = vec![None; program.blocks.len()];
    for (index, block) in (0..).zip(&program.blocks) {
        block
            .exit
            .targets()
            .filter(|&header| header <= index)
            .for_each(|header| loop_ends[header as usize] = Some(index));
    }
    let mut loops: Vec<u32> = Vec::new();
    for (index, block) in (0..).zip(&mut program.blocks) {
        loops.retain(|&end| end >= index);
        loops.extend(loop_ends[index as usize]);
        let Exit::Branch { selector: Some(selector), cases, .. } = &block.exit else { continue };
        let leaves =
            loops.last().is_some_and(|&end| block.exit.targets().any(|target| target > end));
        let start = Hint::used(STEERS | if leaves { ENDS_LOOP } else { 0 });
        let hint = cases.iter().fold(start, |hint, &(case, _)| hint.aim_at(f64::from(case as i32)));
        analysis.hints[*selector as usize].merge(&hint);
        block.steered_by = analysis.origins[*selector as usize].genes;
    }
    // The second pass carries hints around loops.
    for _ in 0..2 {
        program.steps().rev().for_each(|step| analysis.step(step));
    }
    for step in program.blocks.iter().flat_map(|block| &block.steps) {
        if let (Some(access), Some(&result)) = (external_read(step), step.results.first()) {
            program.sites[access.site as usize].hint = analysis.hints[result as usize];
        }
    }
    for port in &program.inputs {
        program.sites[port.site as usize].hint = analysis.hints[port.slot as usize];
    }
}

fn external_read(step: &Step) -> Option<Access> {
    match step.operation {
        Operation::Load(access) | Operation::Atomic(access, _) if access.space != Space::Shared => {
            Some(access)
        }
        _ => None,
    }
}

fn origins(program: &Program, slots: usize) -> Vec<Origin> {
    use BuiltIn::*;
    let mut origins = vec![Origin::default(); slots];
    for port in &program.inputs {
        let is_position = matches!(
            port.meaning,
            Meaning::BuiltIn(
                GlobalInvocationId
                    | LocalInvocationId
                    | LocalInvocationIndex
                    | WorkgroupId
                    | VertexIndex,
                _
            ) | Meaning::BuiltIn(FragCoord, 0 | 1)
        );
        origins[port.slot as usize] =
            Origin { genes: 1 << program.sites[port.site as usize].gene(), is_position };
    }
    // All of shared memory counts as one value.
    let mut shared = 0;
    for step in program.steps().chain(program.steps()) {
        let operands = step.operands.iter().map(|&slot| origins[slot as usize]);
        let mut genes = operands.clone().fold(0, |genes, origin| genes | origin.genes);
        let keeps_position = matches!(
            step.operation,
            Operation::Pure(
                Pure::Int(
                    IntOp::Copy
                        | IntOp::Add
                        | IntOp::Sub
                        | IntOp::Mul
                        | IntOp::ShiftLeft
                        | IntOp::UDiv
                        | IntOp::UConvert(_),
                    _
                ) | Pure::Float(
                    FloatOp::Add
                        | FloatOp::Floor
                        | FloatOp::FromInteger { .. }
                        | FloatOp::ToInteger { .. },
                    _
                )
            )
        );
        let is_position = keeps_position && operands.clone().any(|origin| origin.is_position);
        match (external_read(step), &step.operation) {
            (Some(access), _) => genes = 1 << program.sites[access.site as usize].gene(),
            (_, Operation::Store(access) | Operation::Atomic(access, _))
                if access.space == Space::Shared =>
            {
                shared |= genes
            }
            (_, Operation::Load(_)) => genes = shared,
            (_, Operation::StoreIndexed(element)) => {
                origins[element.variable as usize].genes |= genes
            }
            (_, Operation::LoadIndexed(element)) => {
                genes = element
                    .slots()
                    .take(64)
                    .fold(genes, |genes, slot| genes | origins[slot as usize].genes);
            }
            _ => {}
        }
        for &result in &step.results {
            origins[result as usize].genes |= genes;
            origins[result as usize].is_position |= is_position;
        }
    }
    origins
}

/// What is known of the other operand of an operation on two.
#[derive(Clone, Copy)]
struct Other {
    bits: Option<u64>,
    /// It is a position, and this operand is not.
    is_position: bool,
}

impl Analysis<'_> {
    fn step(&mut self, step: &Step) {
        let result =
            step.results.first().map_or(Hint::default(), |&slot| self.hints[slot as usize]);
        if let Operation::Load(access @ Access { space: Space::Shared, .. }) = step.operation {
            self.shared.entry(access.site).or_default().merge(&result);
        }
        if let Operation::LoadIndexed(element) = step.operation {
            element.slots().take(64).for_each(|slot| self.hints[slot as usize].merge(&result));
        }
        for (index, &slot) in step.operands.iter().enumerate() {
            if (self.constant)(slot).is_none() {
                let hint = self.operand(step, index, result);
                self.hints[slot as usize].merge(&hint);
            }
        }
    }

    fn operand(&self, step: &Step, index: usize, result: Hint) -> Hint {
        let is_position = |slot: &Slot| self.origins[*slot as usize].is_position;
        let other = step.operands.get(index ^ 1);
        let other = Other {
            bits: other.and_then(|&slot| (self.constant)(slot)),
            is_position: other.is_some_and(is_position) && !is_position(&step.operands[index]),
        };
        match (&step.operation, index) {
            (&Operation::Pure(Pure::Int(op, width)), _) => {
                integer_operand(op, width, index, other, result)
            }
            (Operation::Pure(Pure::Float(FloatOp::Mul | FloatOp::Fma, float)), 0 | 1)
                if step.operands[0] == step.operands[1] =>
            {
                let hint = float_operand(FloatOp::Mul, float.width, index, other, result);
                hint.only(!POSITIVE)
            }
            (&Operation::Pure(Pure::Float(op, float)), _) => {
                float_operand(op, float.width, index, other, result)
            }
            (
                Operation::Load(access) | Operation::Store(access) | Operation::Atomic(access, _),
                0,
            ) => Hint::used(if access.space == Space::Device { ADDRESS } else { 0 }),
            (Operation::Store(access) | Operation::Atomic(access, _), _)
                if access.space == Space::Shared =>
            {
                let mut hint = self.shared.get(&access.site).copied().unwrap_or_default();
                self.shared.get(&ANY_VARIABLE).inspect(|any| hint.merge(any));
                hint
            }
            (Operation::StoreIndexed(element), 1) => self.hints[element.variable as usize],
            (&Operation::Descriptor { resource, non_uniform }, _) => {
                Hint::below(self.world.resources[resource as usize].count).with(if non_uniform {
                    0
                } else {
                    UNIFORM
                })
            }
            (Operation::TexelAddress, 4)
            | (Operation::ImageSize | Operation::Shuffle { .. }, 1) => Hint::below(4),
            (Operation::SamplePosition, _) => Hint::below(2),
            (Operation::TexelAddress, _) => Hint::used(INDEXES),
            (Operation::Sample { .. }, 3..6) => Hint::below(8),
            (Operation::Sample { .. }, 6..) => Hint::used(FLOAT),
            (Operation::QuadRead(_) | Operation::Shuffle { .. } | Operation::Scan(..), 0) => result,
            _ => Hint::used(result.uses & STEERS),
        }
    }
}

fn integer_operand(op: IntOp, width: u8, index: usize, other: Other, result: Hint) -> Hint {
    use IntOp::*;
    let plain = Hint::used(result.uses & INHERITED);
    let number = result.only(INHERITED | EXTENT | QUANTITY | POSITIVE);
    let constant = other.bits.map(|bits| signed(bits, width) as f64);
    match (op, index, constant) {
        (Copy, ..) | (Require, 0, _) | (Select, 1 | 2, _) => result,
        (Select | Require, ..) => Hint::used(STEERS),
        (Index(length), ..) => Hint::below(length).with(plain.uses),
        (Offset { .. }, 0, _) => Hint::used(result.uses & ADDRESS),
        (Offset { .. }, ..) => Hint::used(INDEXES),
        (Add | Sub, 0, _) if result.has(ADDRESS | ADDRESS_LOW | ADDRESS_HIGH) => result,
        (Add | Sub, ..) if result.has(ADDRESS | ADDRESS_LOW) => Hint::used(INDEXES),
        (Join, ..) if result.has(ADDRESS) => Hint::used([ADDRESS_LOW, ADDRESS_HIGH][index]),
        (Half(_), ..) => plain.with(if result.has(HALVES) { HALVES } else { BIT_FIELDS }),
        (UConvert(_) | SConvert(_), ..) => result.only(!ADDRESS),
        (Add, _, Some(c)) => number.undone(|x| x - c),
        (Sub, 0, Some(c)) => number.undone(|x| x + c),
        (Add | Sub, ..) => Hint { bound: result.bound.map(|bound| bound.div_ceil(2)), ..number },
        (Mul, _, Some(c)) if !(-1.0..=65536.0).contains(&c) => plain.with(BIT_FIELDS),
        (Mul, _, Some(c)) => number.undone(|x| x / c.abs()),
        (Mul, ..) => number.undone(f64::sqrt),
        (UDiv | SDiv, 0, Some(c)) => number.undone(|x| x * c),
        (UDiv | SDiv | URem | SRem | SMod, 1, _) => {
            Hint::used(result.uses & STEERS | POSITIVE | QUANTITY)
        }
        (URem | SRem | SMod, _, Some(c)) => number.capped(c - 1.0).with(POSITIVE),
        (ShiftLeft | ShiftRight | ShiftRightSigned, 1, _) => {
            Hint::below(width.into()).with(plain.uses)
        }
        (UExtract | SExtract, 1.., _) | (Insert, 2.., _) => Hint::below(u32::from(width) / 2),
        (ShiftLeft, _, Some(c)) => number.undone(|x| x / c.exp2()).with(result.uses & BIT_FIELDS),
        (ShiftRight | ShiftRightSigned, _, Some(c)) => {
            number.undone(|x| x * c.exp2()).with(BIT_FIELDS)
        }
        (And, _, Some(c)) => result.only(INHERITED | HALVES).capped(c).with(BIT_FIELDS),
        (UMin | SMin, _, Some(c)) => number.capped(c).aim_at(c).with(STEERS),
        (UMax | SMax, _, Some(c)) => number.aim_at(c),
        (Equal | NotEqual | ULess | SLess | ULessEqual | SLessEqual, _, Some(c)) => {
            plain.with(STEERS).aim_at(c)
        }
        (ULess | SLess | ULessEqual | SLessEqual | UMin | SMin, ..) if other.is_position => {
            plain.with(STEERS | EXTENT)
        }
        (Equal | NotEqual | ULess | SLess | ULessEqual | SLessEqual, ..) => plain.with(STEERS),
        (UMin | SMin | UMax | SMax | UDiv | SDiv, ..) => number,
        (And | Or | Xor, ..) if width == 1 => plain,
        _ => plain.with(BIT_FIELDS),
    }
}

fn float_operand(op: FloatOp, width: u8, index: usize, other: Other, result: Hint) -> Hint {
    use FloatOp::*;
    let plain = Hint::used(result.uses & INHERITED);
    let number = Hint { bound: None, ..result.only(INHERITED | POSITIVE) };
    let constant = other.bits.map(|bits| to_real(bits, width));
    let hint = match (op, index, constant) {
        (FromInteger { .. }, ..) => return number.with(QUANTITY | result.uses & EXTENT),
        (Ldexp, 1, _) => return Hint::below(12),
        (Convert(from), ..) => return number.with(if from == 16 { HALVES } else { FLOAT }),
        (ToInteger { signed, .. }, ..) => number
            .with(result.uses & EXTENT | if !signed || result.has(INDEXES) { POSITIVE } else { 0 }),
        (Compare(_), _, Some(c)) => plain.with(STEERS).aim_at(c),
        (Compare(_), ..) | (Div, 1, _) if other.is_position => plain.with(EXTENT | POSITIVE),
        (Mul, ..) if other.is_position => plain.with(SCALE | POSITIVE),
        (Compare(_), ..) => plain.with(STEERS),
        (Add, _, Some(c)) => number.undone(|x| x - c),
        (Sub, 0, Some(c)) => number.undone(|x| x + c),
        (Sub, _, Some(c)) => number.undone(|x| c - x),
        (Mul, _, Some(c)) => number.undone(|x| x / c),
        (Div, 0, Some(c)) => number.undone(|x| x * c),
        (Max, _, Some(c)) => number.only(INHERITED).aim_at(c),
        (Min, _, Some(c)) => number.aim_at(c),
        (Abs | Fract | Exp2, ..) => number.only(INHERITED),
        (Sqrt, ..) => number.undone(|x| x * x).with(POSITIVE),
        (InverseSqrt | Log2 | Pow, ..) => plain.with(POSITIVE),
        (Sin | Cos | Atan2, ..) => plain,
        _ => number,
    };
    hint.with(if width == 16 { HALVES } else { FLOAT })
}
