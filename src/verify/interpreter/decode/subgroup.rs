//! Instructions that read other invocations: derivatives and subgroup operations.

use anyhow::{Result, bail, ensure};
use smallvec::smallvec;
use spirv::{BuiltIn, GroupOperation, Op, Scope};

use super::Decoder;
use super::builder::Builder;
use super::module::{Id, Instruction};
use crate::verify::interpreter::cell::{Cell, Kind, from_real, mask};
use crate::verify::interpreter::float::{EQUAL, FloatOp};
use crate::verify::interpreter::integer::IntOp;
use crate::verify::interpreter::program::{Class, Operation, Pure, Scalar, Scan, Slot, Slots};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Derivative {
    Fine,
    Coarse,
    /// The implementation chooses.
    Either,
}

impl Builder {
    pub fn derivative(&mut self, value: Slot, width: u8, along_y: bool, kind: Derivative) -> Slot {
        let step = if along_y { 2 } else { 1 };
        let [after, before] = [step, 0].map(|side: u8| {
            let (fine, coarse) = ([0, 1, 2, 3].map(|lane: u8| lane & !step | side), [side; 4]);
            let patterns = match kind {
                Derivative::Fine => [fine, fine],
                Derivative::Coarse => [coarse, coarse],
                Derivative::Either => [fine, coarse],
            };
            self.emit(Operation::QuadRead(patterns), &[value])
        });
        self.float(FloatOp::Sub, width, &[after, before])
    }

    pub fn active_lanes(&mut self) -> Slot {
        let always = self.bits(1);
        self.emit(Operation::Ballot, &[always])
    }

    /// Whether all the active lanes have the same bits.
    pub fn is_uniform(&mut self, value: Slot) -> Slot {
        let lane = self.first_lane();
        let first = self.emit(Operation::Shuffle { in_quad: false }, &[value, lane]);
        let same = self.int(IntOp::Equal, 64, &[value, first]);
        self.all(same)
    }

    /// The comparison by which two values of a type are equal.
    fn equality(&self, scalar: Scalar) -> Pure {
        match scalar.class {
            Class::Float => Pure::Float(FloatOp::Compare(EQUAL), self.rules(scalar.width)),
            _ => Pure::Int(IntOp::Equal, scalar.width),
        }
    }

    fn ballot_words(&mut self, ballot: Slot) -> Slots {
        let mut words = self.regroup(smallvec![ballot], 64, 32);
        words.resize(4, self.bits(0));
        words
    }

    fn first_lane(&mut self) -> Slot {
        let active = self.active_lanes();
        self.int(IntOp::LowestBit, 64, &[active])
    }

    fn all(&mut self, condition: Slot) -> Slot {
        let fails = self.int_with(IntOp::Xor, 1, condition, 1);
        let failing = self.emit(Operation::Ballot, &[fails]);
        self.int_with(IntOp::Equal, 64, failing, 0)
    }
}

/// The instruction that does the same as one that came with `SPV_AMD_shader_ballot`.
fn non_uniform(op: Op) -> Op {
    use Op::*;
    match op {
        GroupAll => GroupNonUniformAll,
        GroupAny => GroupNonUniformAny,
        GroupBroadcast => GroupNonUniformBroadcast,
        GroupIAdd | GroupIAddNonUniformAMD => GroupNonUniformIAdd,
        GroupFAdd | GroupFAddNonUniformAMD => GroupNonUniformFAdd,
        GroupFMin | GroupFMinNonUniformAMD => GroupNonUniformFMin,
        GroupUMin | GroupUMinNonUniformAMD => GroupNonUniformUMin,
        GroupSMin | GroupSMinNonUniformAMD => GroupNonUniformSMin,
        GroupFMax | GroupFMaxNonUniformAMD => GroupNonUniformFMax,
        GroupUMax | GroupUMaxNonUniformAMD => GroupNonUniformUMax,
        GroupSMax | GroupSMaxNonUniformAMD => GroupNonUniformSMax,
        _ => op,
    }
}

impl Decoder<'_> {
    /// Returns whether the instruction was one of these.
    pub(super) fn subgroup(&mut self, instruction: Instruction) -> Result<bool> {
        let (op, word) = (non_uniform(instruction.op), |index| instruction.word(index));
        if op != instruction.op {
            let is_subgroup = self.literal(word(2))? == Scope::Subgroup as u64;
            ensure!(is_subgroup, "Op{:?} across a workgroup", instruction.op);
        }
        let instruction = Instruction { op, ..instruction };
        let slots = match op {
            _ if (Op::DPdx as u32..=Op::FwidthCoarse as u32).contains(&(op as u32)) => {
                // They are numbered x, y, width; plain, then fine, then coarse.
                let number = (op as u32 - Op::DPdx as u32) as usize;
                let kind = [Derivative::Either, Derivative::Fine, Derivative::Coarse][number / 3];
                self.each(instruction.from(2), |b, width, [x]| {
                    if number % 3 < 2 {
                        return b.derivative(x, width, number % 3 == 1, kind);
                    }
                    let sizes = [false, true].map(|along_y| {
                        let derivative = b.derivative(x, width, along_y, kind);
                        b.float(FloatOp::Abs, width, &[derivative])
                    });
                    b.float(FloatOp::Add, width, &sizes)
                })?
            }
            Op::SubgroupBallotKHR => self.vote(Op::GroupNonUniformBallot, word(2))?,
            Op::SubgroupAllKHR => self.vote(Op::GroupNonUniformAll, word(2))?,
            Op::SubgroupAnyKHR => self.vote(Op::GroupNonUniformAny, word(2))?,
            Op::SubgroupAllEqualKHR => self.vote(Op::GroupNonUniformAllEqual, word(2))?,
            Op::GroupNonUniformBallot
            | Op::GroupNonUniformAll
            | Op::GroupNonUniformAny
            | Op::GroupNonUniformAllEqual => self.vote(op, word(3))?,
            Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR => {
                let join = if op == Op::GroupNonUniformQuadAllKHR { IntOp::And } else { IntOp::Or };
                let (vote, b) = (self.scalar(word(2))?, &mut self.b);
                let [first, others @ ..] =
                    [0, 1, 2, 3].map(|lane| b.emit(Operation::QuadRead([[lane; 4]; 2]), &[vote]));
                smallvec![others.into_iter().fold(first, |all, vote| b.int(join, 1, &[all, vote]))]
            }
            Op::GroupNonUniformPartitionEXT => {
                let data = self.data(word(2))?;
                let (equal, b) = (self.b.equality(self.types.scalar(data.ty)?), &mut self.b);
                let subset = data.slots.into_iter().fold(b.bits(u64::MAX), |subset, component| {
                    let alike = b.emit(Operation::Match(equal), &[component]);
                    b.int(IntOp::And, 64, &[subset, alike])
                });
                b.ballot_words(subset)
            }
            Op::GroupNonUniformElect => {
                let lanes = [self.builtin(BuiltIn::SubgroupLocalInvocationId), self.b.first_lane()];
                smallvec![self.b.int(IntOp::Equal, 32, &lanes)]
            }
            Op::SubgroupFirstInvocationKHR => {
                self.shuffle(Op::GroupNonUniformBroadcastFirst, instruction.from(2))?
            }
            Op::SubgroupReadInvocationKHR => {
                self.shuffle(Op::GroupNonUniformShuffle, instruction.from(2))?
            }
            Op::GroupNonUniformBroadcast
            | Op::GroupNonUniformBroadcastFirst
            | Op::GroupNonUniformShuffle
            | Op::GroupNonUniformShuffleXor
            | Op::GroupNonUniformShuffleUp
            | Op::GroupNonUniformShuffleDown
            | Op::GroupNonUniformRotateKHR
            | Op::GroupNonUniformQuadBroadcast
            | Op::GroupNonUniformQuadSwap => self.shuffle(op, instruction.from(3))?,
            Op::GroupNonUniformInverseBallot
            | Op::GroupNonUniformBallotBitExtract
            | Op::GroupNonUniformBallotBitCount
            | Op::GroupNonUniformBallotFindLSB
            | Op::GroupNonUniformBallotFindMSB => {
                let (answer, width) =
                    (self.read_ballot(instruction)?, self.types.scalar(word(0))?.width);
                smallvec![self.b.int(IntOp::UConvert(width), 64, &[answer])]
            }
            _ => match self.scan(instruction)? {
                Some(slots) => slots,
                None => return Ok(false),
            },
        };
        self.define(instruction, slots).map(|()| true)
    }

    fn vote(&mut self, op: Op, id: Id) -> Result<Slots> {
        let data = self.data(id)?;
        let scalar = self.types.scalar(data.ty)?;
        let (b, value) = (&mut self.b, data.slots[0]);
        Ok(match op {
            Op::GroupNonUniformAll => smallvec![b.all(value)],
            Op::GroupNonUniformAny => {
                let ballot = b.emit(Operation::Ballot, &[value]);
                smallvec![b.int_with(IntOp::NotEqual, 64, ballot, 0)]
            }
            Op::GroupNonUniformAllEqual => {
                let (lane, mut same) = (b.first_lane(), b.bits(1));
                for own in data.slots {
                    let first = b.emit(Operation::Shuffle { in_quad: false }, &[own, lane]);
                    let equal = b.pure(b.equality(scalar), &[own, first]);
                    same = b.int(IntOp::And, 1, &[same, equal]);
                }
                smallvec![b.all(same)]
            }
            _ => {
                let ballot = b.emit(Operation::Ballot, &[value]);
                b.ballot_words(ballot)
            }
        })
    }

    fn shuffle(&mut self, op: Op, ids: &[Id]) -> Result<Slots> {
        let id = |index: usize| ids.get(index).copied().unwrap_or(0);
        let own = self.builtin(BuiltIn::SubgroupLocalInvocationId);
        let given = if id(1) == 0 { self.b.first_lane() } else { self.scalar(id(1))? };
        let cluster =
            if id(2) == 0 { self.builtin(BuiltIn::SubgroupSize) } else { self.scalar(id(2))? };
        let b = &mut self.b;
        let lane = match op {
            Op::GroupNonUniformRotateKHR => {
                let moved = b.int(IntOp::Add, 32, &[own, given]);
                let [own_place, place] =
                    [own, moved].map(|lane| b.int(IntOp::URem, 32, &[lane, cluster]));
                let first = b.int(IntOp::Sub, 32, &[own, own_place]);
                b.int(IntOp::Add, 32, &[first, place])
            }
            Op::GroupNonUniformShuffleXor => b.int(IntOp::Xor, 32, &[own, given]),
            Op::GroupNonUniformShuffleUp | Op::GroupNonUniformShuffleDown => {
                let distance = b.int(IntOp::Index(64), 32, &[given]);
                let step = if op == Op::GroupNonUniformShuffleUp { IntOp::Sub } else { IntOp::Add };
                b.int(step, 32, &[own, distance])
            }
            Op::GroupNonUniformQuadBroadcast => {
                let parts =
                    [b.int_with(IntOp::And, 32, own, !3), b.int(IntOp::Index(4), 32, &[given])];
                b.int(IntOp::Or, 32, &parts)
            }
            Op::GroupNonUniformQuadSwap => {
                let flipped = b.int_with(IntOp::Add, 32, given, 1);
                b.int(IntOp::Xor, 32, &[own, flipped])
            }
            _ => given,
        };
        let in_quad = matches!(op, Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap);
        self.each(ids, |b, _, [value]| b.emit(Operation::Shuffle { in_quad }, &[value, lane]))
    }

    /// The two words of a ballot that can name lanes, as one number.
    fn whole_ballot(&mut self, id: Id) -> Result<Slot> {
        let mut words = self.numeric(id)?.0;
        words.resize(2, self.b.bits(0));
        Ok(self.b.int(IntOp::Join, 32, &words))
    }

    fn read_ballot(&mut self, instruction: Instruction) -> Result<Slot> {
        let (op, word) = (instruction.op, |index| instruction.word(index));
        let counts = op == Op::GroupNonUniformBallotBitCount;
        let whole = self.whole_ballot(word(if counts { 4 } else { 3 }))?;
        let own = self.builtin(BuiltIn::SubgroupLocalInvocationId);
        let size = self.builtin(BuiltIn::SubgroupSize);
        let extracts = op == Op::GroupNonUniformBallotBitExtract;
        let lane = if extracts { self.scalar(word(4))? } else { own };
        let b = &mut self.b;
        let count = match GroupOperation::from_u32(word(3)).filter(|_| counts) {
            Some(GroupOperation::InclusiveScan) => b.int_with(IntOp::Add, 32, own, 1),
            Some(GroupOperation::ExclusiveScan) => own,
            _ => size,
        };
        let zero = b.bits(0);
        let ballot = b.int(IntOp::UExtract, 64, &[whole, zero, count]);
        let (answer, is_defined) = match op {
            Op::GroupNonUniformBallotBitCount => return Ok(b.int(IntOp::BitCount, 64, &[ballot])),
            Op::GroupNonUniformBallotFindLSB | Op::GroupNonUniformBallotFindMSB => {
                let lowest = op == Op::GroupNonUniformBallotFindLSB;
                let find = if lowest { IntOp::LowestBit } else { IntOp::HighestBit };
                (b.int(find, 64, &[ballot]), b.int_with(IntOp::NotEqual, 64, ballot, 0))
            }
            _ => (
                b.int(IntOp::ShiftRight, 64, &[ballot, lane]),
                b.int(IntOp::ULess, 32, &[lane, size]),
            ),
        };
        Ok(b.require(answer, is_defined))
    }

    fn scan(&mut self, instruction: Instruction) -> Result<Option<Slots>> {
        let word = |index| instruction.word(index);
        let Ok(width) = self.types.scalar(word(0)).map(|scalar| scalar.width) else {
            return Ok(None);
        };
        let int = |op, identity| (Pure::Int(op, width), identity & mask(width));
        let float =
            |op, identity| (Pure::Float(op, self.b.rules(width)), from_real(identity, width));
        let (combine, identity) = match instruction.op {
            Op::GroupNonUniformIAdd => int(IntOp::Add, 0),
            Op::GroupNonUniformIMul => int(IntOp::Mul, 1),
            Op::GroupNonUniformSMin => int(IntOp::SMin, mask(width) >> 1),
            Op::GroupNonUniformSMax => int(IntOp::SMax, 1 << (width - 1)),
            Op::GroupNonUniformUMin => int(IntOp::UMin, u64::MAX),
            Op::GroupNonUniformUMax => int(IntOp::UMax, 0),
            Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => {
                int(IntOp::And, u64::MAX)
            }
            Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => int(IntOp::Or, 0),
            Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => int(IntOp::Xor, 0),
            Op::GroupNonUniformFAdd => float(FloatOp::Add, 0.0),
            Op::GroupNonUniformFMul => float(FloatOp::Mul, 1.0),
            Op::GroupNonUniformFMin => float(FloatOp::NumberMin, f64::INFINITY),
            Op::GroupNonUniformFMax => float(FloatOp::NumberMax, f64::NEG_INFINITY),
            _ => return Ok(None),
        };
        use GroupOperation::*;
        let (scan, is_partitioned) = match GroupOperation::from_u32(word(3)) {
            Some(Reduce) => (Scan::Reduce(64), false),
            Some(InclusiveScan) => (Scan::Inclusive, false),
            Some(ExclusiveScan) => (Scan::Exclusive, false),
            Some(ClusteredReduce) => {
                (Scan::Reduce(self.literal(word(5))?.clamp(1, 64) as u32), false)
            }
            Some(PartitionedReduceEXT) => (Scan::Reduce(64), true),
            Some(PartitionedInclusiveScanEXT) => (Scan::Inclusive, true),
            Some(PartitionedExclusiveScanEXT) => (Scan::Exclusive, true),
            None => bail!("group operation {}", word(3)),
        };
        let subset = if is_partitioned { Some(self.whole_ballot(word(5))?) } else { None };
        let kind = match combine {
            Pure::Float(..) => Kind::of_float(width),
            Pure::Int(..) => Kind::Bits,
        };
        let identity = self.b.constant(Cell { kind, ..Cell::exact(identity) });
        let scan = |b: &mut Builder, _, [value]: [Slot; 1]| {
            let operands: Slots = [value, identity].into_iter().chain(subset).collect();
            b.emit(Operation::Scan(combine, scan), &operands)
        };
        self.each(instruction.from(4), scan).map(Some)
    }
}
