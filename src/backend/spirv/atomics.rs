//! Atomic operations and barriers.

use ::spirv::{MemorySemantics as Semantics, Op as SpirvOp, Scope};

use super::instruction::Instruction;
use super::items::{Scalars, mismatch};
use super::memory::Memory;
use super::pointers::{Place, Pointer};
use super::types::{Kind, Scalar};
use super::{Id, Reader};
use crate::backend::ir::{Alu, AtomicOp, Barrier, Op, Space, Type, Value};
use crate::backend::{Error, Result};
use crate::pipeline::StageKind;

const BOTH_WAYS: Semantics = Semantics::ACQUIRE_RELEASE.union(Semantics::SEQUENTIALLY_CONSISTENT);
const ACQUIRES: Semantics = BOTH_WAYS.union(Semantics::ACQUIRE);
const RELEASES: Semantics = BOTH_WAYS.union(Semantics::RELEASE);

fn operation(op: SpirvOp) -> Option<AtomicOp> {
    Some(match op {
        SpirvOp::AtomicStore | SpirvOp::AtomicExchange => AtomicOp::Swap,
        SpirvOp::AtomicCompareExchange | SpirvOp::AtomicCompareExchangeWeak => {
            AtomicOp::CompareSwap
        }
        SpirvOp::AtomicIIncrement | SpirvOp::AtomicIAdd => AtomicOp::Add,
        SpirvOp::AtomicIDecrement | SpirvOp::AtomicISub => AtomicOp::Sub,
        SpirvOp::AtomicSMin => AtomicOp::IMin,
        SpirvOp::AtomicSMax => AtomicOp::IMax,
        SpirvOp::AtomicUMin => AtomicOp::UMin,
        SpirvOp::AtomicUMax => AtomicOp::UMax,
        SpirvOp::AtomicAnd => AtomicOp::And,
        SpirvOp::AtomicOr => AtomicOp::Or,
        SpirvOp::AtomicXor => AtomicOp::Xor,
        SpirvOp::AtomicFMinEXT => AtomicOp::FMin,
        SpirvOp::AtomicFMaxEXT => AtomicOp::FMax,
        SpirvOp::AtomicFAddEXT => AtomicOp::FAdd,
        _ => return None,
    })
}

impl Reader<'_> {
    fn ordering(&mut self, scope: Id, semantics: Id) -> Result<(Barrier, Semantics)> {
        let (scope, semantics) =
            (self.literal(scope)?, Semantics::from_bits_truncate(self.literal(semantics)?));
        let memory = semantics.intersects(Semantics::UNIFORM_MEMORY | Semantics::IMAGE_MEMORY);
        let is_wide = [Scope::CrossDevice, Scope::Device, Scope::QueueFamily]
            .iter()
            .any(|&wide| wide as u32 == scope);
        let barrier = Barrier {
            workgroup: false,
            shared: semantics.intersects(Semantics::WORKGROUP_MEMORY | Semantics::OUTPUT_MEMORY),
            memory,
            device: memory && is_wide,
            // Old compilers name no direction, and mean both.
            acquire: semantics.intersects(ACQUIRES) || !semantics.intersects(RELEASES),
        };
        Ok((barrier, semantics))
    }

    fn emit_barrier(&mut self, mut barrier: Barrier) {
        let has_workgroups =
            matches!(self.stage.kind, StageKind::Compute | StageKind::TessellationControl);
        barrier.workgroup &= has_workgroups;
        barrier.shared = has_workgroups && (barrier.shared || barrier.workgroup);
        self.resources.acquires_from_device |= barrier.device && barrier.acquire;
        if barrier.shared || barrier.memory {
            self.ir.emit(Op::Barrier(barrier), Type::Void, &[]);
        }
    }

    pub fn barrier(&mut self, execution: Option<Id>, scope: Id, semantics: Id) -> Result<()> {
        let execution = execution.map(|scope| self.literal(scope)).transpose()?;
        let workgroup = execution == Some(Scope::Workgroup as u32);
        let (barrier, _) = self.ordering(scope, semantics)?;
        self.emit_barrier(Barrier { workgroup, ..barrier });
        Ok(())
    }

    pub fn atomic(&mut self, inst: Instruction) -> Result<()> {
        let is_store = inst.op == SpirvOp::AtomicStore;
        let first = if is_store { 0 } else { 2 };
        let ty = if is_store { self.type_of(inst[3])? } else { self.ty(inst[0])? };
        let (pointer, op) = (self.pointer(inst[first])?.or_to(ty), operation(inst.op));
        let info = self.types[pointer.pointee];
        if !matches!(info.kind, Kind::Scalar) || info.scalar.bits < 32 {
            return Err(Error::unsupported("atomics on vectors or on fewer than 32 bits"));
        }
        let data: Scalars = match (inst.op, op) {
            (_, None) => Scalars::new(),
            (SpirvOp::AtomicIIncrement | SpirvOp::AtomicIDecrement, _) => {
                Scalars::from_slice(&[self.ir.constant(info.scalar.ty(), 1)])
            }
            (_, Some(AtomicOp::CompareSwap)) => {
                Scalars::from_slice(&[self.value(inst[6])?, self.value(inst[7])?])
            }
            _ => self.exactly(inst[first + 3], 1)?,
        };
        let (barrier, semantics) = self.ordering(inst[first + 1], inst[first + 2])?;
        if semantics.intersects(RELEASES) {
            self.emit_barrier(Barrier { acquire: false, ..barrier });
        }
        let old = match (pointer.place, op) {
            (Place::Texel { offset, is_non_uniform }, _) => {
                self.texel_atomic((offset, is_non_uniform), info.scalar.ty(), op, &data)?
            }
            (Place::Memory(memory), Some(op)) if !is_store => {
                self.memory_atomic(memory, info.scalar, op, &data)?
            }
            (Place::Memory(mut memory), _) => {
                // Where nothing waits for a change, the value from the dispatch's start will do.
                let may_be_plain = self.stage.kind == StageKind::Compute
                    && self.ir.loop_depth() == 0
                    && !memory.qualifiers.volatile
                    && !semantics.intersects(ACQUIRES | Semantics::VOLATILE);
                (memory.qualifiers.coherent, memory.qualifiers.volatile) = (true, true);
                let pointer = Pointer { place: Place::Memory(memory), ..pointer };
                if is_store {
                    return self.store_through(pointer, &data);
                }
                let value = self.load_through(pointer)?[0];
                if may_be_plain {
                    self.note_read(memory, value);
                }
                value
            }
            _ => return Err(mismatch()),
        };
        if semantics.intersects(ACQUIRES) {
            self.emit_barrier(barrier);
        }
        if is_store { Ok(()) } else { self.result(inst, &[old]) }
    }

    fn memory_atomic(
        &mut self,
        memory: Memory,
        scalar: Scalar,
        op: AtomicOp,
        data: &[Value],
    ) -> Result<Value> {
        let access = memory.scalar_access(scalar);
        self.note_write(memory)?;
        let mut args = Scalars::from_slice(&self.address(memory));
        args.extend(data.iter().map(|&value| self.checked(value, scalar.ty())));
        // The hardware adds floats only at 32 bits in shared memory.
        if op == AtomicOp::FAdd && (access.space, scalar.bits) != (Space::Shared, 32) {
            return Ok(self.add_by_swapping(args[2], |reader, [new, expected]| {
                let swap = Op::Atomic(access, AtomicOp::CompareSwap);
                reader.ir.emit(swap, scalar.ty(), &[args[0], args[1], new, expected])
            }));
        }
        Ok(self.ir.emit(Op::Atomic(access, op), scalar.ty(), &args))
    }

    /// Swaps in the sum, until no other invocation has changed the value in between.
    pub fn add_by_swapping(
        &mut self,
        term: Value,
        swap: impl FnOnce(&mut Self, [Value; 2]) -> Value,
    ) -> Value {
        let guess = self.integer_like(term, 0);
        let seen = self.ir.variable_since(guess, self.ir.loop_depth(), true);
        self.ir.begin_loop();
        let expected = self.ir.get(seen);
        let sum = self.ir.alu(Alu::FAdd, &[expected, term]);
        let found = swap(self, [sum, expected]);
        let ir = &mut self.ir;
        ir.set(seen, found);
        let mut is_done = ir.alu(Alu::IEq, &[found, expected]);
        if self.stage.kind == StageKind::Fragment {
            // A helper's swap never happens.
            let is_helper = ir.emit(Op::IsHelper, Type::Bool, &[]);
            is_done = ir.alu(Alu::Or, &[is_done, is_helper]);
        }
        ir.break_if(is_done);
        ir.end_loop();
        let old = ir.get(seen);
        ir.release(seen);
        old
    }
}
