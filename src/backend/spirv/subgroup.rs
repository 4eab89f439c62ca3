//! Subgroup operations, in terms of ballots, shuffles and reductions.

use ::spirv::{GroupOperation, Op as SpirvOp};

use super::instruction::Instruction;
use super::items::mismatch;
use super::types::{Class, Scalar};
use super::{Id, Reader};
use crate::backend::ir::Alu::{self, *};
use crate::backend::ir::{Op, Reduction, ReductionKind, Type, Value};
use crate::backend::{Error, Result};

pub fn is_subgroup_operation(op: SpirvOp) -> bool {
    (SpirvOp::GroupNonUniformElect..=SpirvOp::GroupNonUniformQuadSwap).contains(&op)
        || matches!(op, SpirvOp::GroupNonUniformRotateKHR | SpirvOp::GroupNonUniformPartitionEXT)
        || matches!(op, SpirvOp::GroupNonUniformQuadAllKHR | SpirvOp::GroupNonUniformQuadAnyKHR)
        || successor(op).is_some()
        || reduction(op).is_some()
}

/// What replaced an instruction of the first extensions, which had no scope operand.
fn successor(op: SpirvOp) -> Option<SpirvOp> {
    Some(match op {
        SpirvOp::SubgroupBallotKHR => SpirvOp::GroupNonUniformBallot,
        SpirvOp::SubgroupFirstInvocationKHR => SpirvOp::GroupNonUniformBroadcastFirst,
        SpirvOp::SubgroupReadInvocationKHR => SpirvOp::GroupNonUniformBroadcast,
        SpirvOp::SubgroupAllKHR => SpirvOp::GroupNonUniformAll,
        SpirvOp::SubgroupAnyKHR => SpirvOp::GroupNonUniformAny,
        SpirvOp::SubgroupAllEqualKHR => SpirvOp::GroupNonUniformAllEqual,
        _ => return None,
    })
}

fn reduction(op: SpirvOp) -> Option<Alu> {
    use SpirvOp::*;
    Some(match op {
        GroupNonUniformIAdd | GroupIAddNonUniformAMD | GroupIAdd => Alu::IAdd,
        GroupNonUniformFAdd | GroupFAddNonUniformAMD | GroupFAdd => Alu::FAdd,
        GroupNonUniformIMul => Alu::IMul,
        GroupNonUniformFMul => Alu::FMul,
        GroupNonUniformSMin | GroupSMinNonUniformAMD | GroupSMin => IMin,
        GroupNonUniformUMin | GroupUMinNonUniformAMD | GroupUMin => UMin,
        GroupNonUniformFMin | GroupFMinNonUniformAMD | GroupFMin => FMin,
        GroupNonUniformSMax | GroupSMaxNonUniformAMD | GroupSMax => IMax,
        GroupNonUniformUMax | GroupUMaxNonUniformAMD | GroupUMax => UMax,
        GroupNonUniformFMax | GroupFMaxNonUniformAMD | GroupFMax => FMax,
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd => And,
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr => Or,
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => Xor,
        _ => return None,
    })
}

impl Reader<'_> {
    pub fn subgroup(&mut self, inst: Instruction) -> Result<()> {
        if let Some(op) = successor(inst.op) {
            return self.subgroup(inst.with(op, &[inst[0], inst[1], 0, inst[2], inst[3]]));
        }
        if let Some(alu) = reduction(inst.op) {
            return self.reduce(inst, alu);
        }
        let result = match inst.op {
            SpirvOp::GroupNonUniformElect => self.is_first_lane(),
            SpirvOp::GroupNonUniformPartitionEXT => {
                return self.for_each_partition(inst, inst[2], |reader| {
                    let all = reader.ir.bool(true);
                    reader.ballot_result(inst, all)
                });
            }
            SpirvOp::GroupNonUniformAll | SpirvOp::GroupNonUniformAny => {
                let condition = self.value(inst[3])?;
                self.vote(if inst.op == SpirvOp::GroupNonUniformAll { And } else { Or }, condition)
            }
            SpirvOp::GroupNonUniformQuadAllKHR | SpirvOp::GroupNonUniformQuadAnyKHR => {
                let op = if inst.op == SpirvOp::GroupNonUniformQuadAllKHR { And } else { Or };
                let (condition, scalar) = (self.value(inst[2])?, self.result_shape(inst)?.0);
                let condition = self.checked(condition, scalar.ty());
                self.reduce_scalar(
                    condition,
                    scalar,
                    Reduction { op, kind: ReductionKind::Clusters(4) },
                )
            }
            SpirvOp::GroupNonUniformAllEqual => {
                let is_equal = self.equals_first(inst[3])?;
                self.vote(And, is_equal)
            }
            SpirvOp::GroupNonUniformBallot => {
                let condition = self.value(inst[3])?;
                return self.ballot_result(inst, condition);
            }
            SpirvOp::GroupNonUniformInverseBallot | SpirvOp::GroupNonUniformBallotBitExtract => {
                let is_own = inst.op == SpirvOp::GroupNonUniformInverseBallot;
                let args = [
                    self.mask_operand(inst[3])?,
                    if is_own { self.lane_id() } else { self.index(inst[4])? },
                ];
                let shifted = self.op(UShr, args);
                let low = self.ir.extract(shifted, 0);
                let bit = self.op_with(And, low, 1);
                self.ir.dword_to_bool(bit)
            }
            SpirvOp::GroupNonUniformBallotBitCount => {
                let mask = self.mask_operand(inst[4])?;
                match GroupOperation::from_u32(inst[3]) {
                    Some(GroupOperation::Reduce) => self.ir.count_bits(mask),
                    Some(GroupOperation::InclusiveScan) => {
                        let (rest, low) = (self.op_with(UShr, mask, 1), self.ir.extract(mask, 0));
                        let terms = [self.count_earlier(rest), self.op_with(And, low, 1)];
                        self.op(IAdd, terms)
                    }
                    _ => self.count_earlier(mask),
                }
            }
            SpirvOp::GroupNonUniformBallotFindLSB => {
                let mask = self.mask_operand(inst[3])?;
                self.lowest_bit(mask)
            }
            SpirvOp::GroupNonUniformBallotFindMSB => {
                let mask = self.mask_operand(inst[3])?;
                self.highest_bit(mask, LeadingZeros)
            }
            SpirvOp::GroupNonUniformBroadcastFirst => {
                return self.componentwise(inst, 3, |reader, [x]| reader.first_lane(x));
            }
            _ => return self.exchange(inst),
        };
        self.result(inst, &[result])
    }

    pub fn ballot(&mut self, condition: Value) -> Value {
        let condition = self.checked(condition, Type::Bool);
        self.ir.emit(Op::Ballot, Type::B64, &[condition])
    }

    fn ballot_result(&mut self, inst: Instruction, condition: Value) -> Result<()> {
        let (mask, zero) = (self.ballot(condition), self.ir.u32(0));
        let [low, high] = self.halves(mask);
        let high = if self.shader.wave_size == 32 { zero } else { high };
        self.result(inst, &[low, high, zero, zero])
    }

    fn is_first_lane(&mut self) -> Value {
        let lane = self.lane_id();
        let first = self.first_lane(lane);
        self.op(IEq, [lane, first])
    }

    /// Has `translate` give the instruction its result, once for each set of lanes with equal keys.
    fn for_each_partition(
        &mut self,
        inst: Instruction,
        key: Id,
        translate: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let ty = self.ty(inst[0])?;
        let first = self.declare_variables(ty, self.ir.loop_depth(), false)?;
        self.ir.begin_loop();
        // A NaN does not equal itself.
        let reasons = [self.equals_first(key)?, self.is_first_lane()];
        let is_served = self.ir.alu(Or, &reasons);
        self.ir.begin_if(is_served);
        translate(self)?;
        self.assign_variables(ty, first, inst[1])?;
        self.ir.end_if();
        self.ir.break_if(is_served);
        self.ir.end_loop();
        self.bind_variables(inst[1], ty, first, true)
    }

    pub fn count_earlier(&mut self, mask: Value) -> Value {
        self.ir.emit(Op::CountEarlier, Type::B32, &[mask])
    }

    /// A ballot's vector, as 64 bits.
    fn mask_operand(&mut self, id: Id) -> Result<Value> {
        let dwords = self.dwords(id, 2)?;
        let high = if self.shader.wave_size == 32 { self.ir.u32(0) } else { dwords[1] };
        Ok(self.ir.pair(dwords[0], high))
    }

    /// Whether the condition holds in all lanes (`And`), or in any (`Or`).
    fn vote(&mut self, alu: Alu, condition: Value) -> Value {
        let sought = if alu == And { self.op(Not, [condition]) } else { condition };
        let lanes = self.ballot(sought);
        let is_none = self.op_with(IEq, lanes, 0);
        if alu == And { is_none } else { self.ir.not(is_none) }
    }

    fn equals_first(&mut self, id: Id) -> Result<Value> {
        let (mut is_equal, class) = (self.ir.bool(true), self.scalar_of(id)?.class);
        for x in self.values(id)? {
            let pair = [x, self.first_lane(x)];
            let is_same = match class {
                Class::Bool => self.negated(Xor, pair),
                Class::Float => self.op(FEq, pair),
                _ => self.op(IEq, pair),
            };
            is_equal = self.op(And, [is_equal, is_same]);
        }
        Ok(is_equal)
    }

    fn first_lane(&mut self, x: Value) -> Value {
        self.by_dwords(x, |reader, dword| reader.ir.emit(Op::ReadFirstLane, Type::B32, &[dword]))
    }

    /// Moves a scalar of any type between lanes.
    pub fn by_dwords(
        &mut self,
        x: Value,
        mut fetch: impl FnMut(&mut Self, Value) -> Value,
    ) -> Value {
        let ty = self.ir[x].ty;
        let dwords = self.ir.split_into_dwords(x);
        let fetched: super::items::Scalars =
            dwords.into_iter().map(|dword| fetch(self, dword)).collect();
        self.ir.join_dwords(&fetched, ty)
    }

    fn exchange(&mut self, inst: Instruction) -> Result<()> {
        let (own, operand) = (self.lane_id(), self.index(inst[4])?);
        let quad = |source: &dyn Fn(u8) -> u8| (0..4).map(|lane| source(lane) << (2 * lane)).sum();
        let pattern = match (inst.op, self.ir.as_const(operand)) {
            (SpirvOp::GroupNonUniformQuadBroadcast, Some(lane)) => Some(quad(&|_| lane as u8 & 3)),
            (SpirvOp::GroupNonUniformQuadBroadcast, None) => {
                return self.componentwise(inst, 3, |reader, [x]| {
                    reader.by_dwords(x, |reader, dword| reader.read_quad_lane(dword, operand))
                });
            }
            (SpirvOp::GroupNonUniformQuadSwap, Some(way @ ..3)) => {
                Some(quad(&|lane| lane ^ (way as u8 + 1)))
            }
            (SpirvOp::GroupNonUniformQuadSwap, _) => return Err(mismatch()),
            _ => None,
        };
        let lane = match inst.op {
            SpirvOp::GroupNonUniformBroadcast => self.first_lane(operand),
            SpirvOp::GroupNonUniformShuffleXor => self.op(Xor, [own, operand]),
            SpirvOp::GroupNonUniformShuffleUp => self.op(ISub, [own, operand]),
            SpirvOp::GroupNonUniformShuffleDown => self.op(IAdd, [own, operand]),
            SpirvOp::GroupNonUniformRotateKHR => {
                let size =
                    if inst[5] == 0 { self.shader.wave_size } else { self.literal(inst[5])? };
                let rotated = self.op(IAdd, [own, operand]);
                self.within_cluster(own, rotated, size)
            }
            _ => operand,
        };
        self.componentwise(inst, 3, |reader, [x]| {
            reader.by_dwords(x, |reader, dword| match pattern {
                Some(pattern) => reader.ir.emit(Op::QuadSwizzle(pattern), Type::B32, &[dword]),
                None => reader.ir.emit(Op::Shuffle, Type::B32, &[dword, lane]),
            })
        })
    }

    /// A shuffle would not keep the helper lanes running.
    fn read_quad_lane(&mut self, dword: Value, lane: Value) -> Value {
        let from = |source: u8| Op::QuadSwizzle(source * 0b0101_0101);
        let first = self.ir.emit(from(0), Type::B32, &[dword]);
        (1..4).fold(first, |chosen, source| {
            let is_this = self.op_with(IEq, lane, source.into());
            let this = self.ir.emit(from(source), Type::B32, &[dword]);
            self.op(Select, [is_this, this, chosen])
        })
    }

    pub fn within_cluster(&mut self, own: Value, lane: Value, size: u32) -> Value {
        let mask = u64::from(size.wrapping_sub(1));
        let parts = [self.op_with(And, own, !mask), self.op_with(And, lane, mask)];
        self.op(Or, parts)
    }

    fn reduce(&mut self, inst: Instruction, alu: Alu) -> Result<()> {
        let wave_size = self.shader.wave_size;
        let kind = match GroupOperation::from_u32(inst[3]) {
            Some(GroupOperation::Reduce) => ReductionKind::Clusters(wave_size as u8),
            Some(GroupOperation::InclusiveScan) => ReductionKind::InclusiveScan,
            Some(GroupOperation::ExclusiveScan) => ReductionKind::ExclusiveScan,
            Some(GroupOperation::ClusteredReduce) => match self.literal(inst[5])? {
                size if size.is_power_of_two() => {
                    ReductionKind::Clusters(size.min(wave_size) as u8)
                }
                _ => return Err(Error::invalid("the cluster size is not a power of two")),
            },
            Some(partitioned) => {
                let plain = partitioned as u32 - GroupOperation::PartitionedReduceEXT as u32;
                let operands = [inst[0], inst[1], inst[2], plain, inst[4]];
                return self.for_each_partition(inst, inst[5], |reader| {
                    reader.reduce(inst.with(inst.op, &operands), alu)
                });
            }
            None => return Err(Error::invalid("unknown group operation")),
        };
        let scalar = self.scalar_of(inst[4])?;
        self.componentwise(inst, 4, |reader, [x]| {
            let x = reader.checked(x, scalar.ty());
            reader.reduce_scalar(x, scalar, Reduction { op: alu, kind })
        })
    }

    fn reduce_scalar(&mut self, x: Value, scalar: Scalar, reduction: Reduction) -> Value {
        let emit = |reader: &mut Self, x: Value| {
            reader.ir.emit(Op::Reduce(reduction), reader.ir[x].ty, &[x])
        };
        let is_whole = reduction.kind == ReductionKind::Clusters(self.shader.wave_size as u8);
        match (scalar.class, scalar.bits) {
            _ if reduction.kind == ReductionKind::Clusters(1) => x,
            (Class::Bool, _) if is_whole && reduction.op != Xor => self.vote(reduction.op, x),
            (Class::Bool, _) => {
                let dword = self.ir.bool_to_dword(x);
                let reduced = emit(self, dword);
                self.ir.dword_to_bool(reduced)
            }
            (_, 32 | 64) => emit(self, x),
            (Class::Float, _) => self.in_single_precision([x], |reader, [x]| emit(reader, x)),
            (_, bits) => {
                // In a dword's top bits, order and the identities of minimum and maximum survive.
                let shift = if reduction.op == IMul { 0 } else { 32 - u64::from(bits) };
                let dword = self.resize(x, bits, 32, false);
                let raised = self.op_with(Shl, dword, shift);
                let reduced = emit(self, raised);
                let lowered = self.op_with(UShr, reduced, shift);
                self.resize(lowered, 32, bits, false)
            }
        }
    }
}
