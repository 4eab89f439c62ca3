//! Shorthand for building what the hardware offers.

use crate::backend::ir::{Access, Alu, Barrier, Builder, Op, Space, Type, Value};
use crate::isa::Export;
use crate::isa::abi::{POINTER_HIGH, SgprInput, VgprInput};

/// The halves of a merged stage. In an NGG stage, vertices come first and primitives second.
#[derive(Clone, Copy)]
pub enum Half {
    First,
    Second,
}

impl Builder {
    pub(super) fn sgpr(&mut self, input: SgprInput) -> Value {
        let ty = if input == SgprInput::RingTable { Type::B64 } else { Type::B32 };
        self.emit(Op::Sgpr(input), ty, &[])
    }

    pub(super) fn vgpr(&mut self, input: VgprInput) -> Value {
        self.emit(Op::Vgpr(input), Type::B32, &[])
    }

    pub(super) fn sgpr_field(&mut self, input: SgprInput, offset: u32, count: u32) -> Value {
        let register = self.sgpr(input);
        self.bit_field(register, offset, count)
    }

    pub(super) fn vgpr_field(&mut self, input: VgprInput, offset: u32, count: u32) -> Value {
        let register = self.vgpr(input);
        self.bit_field(register, offset, count)
    }

    /// `x * factor + term`
    pub(super) fn scaled_sum(&mut self, x: Value, factor: u32, term: Value) -> Value {
        let product = self.alu_with(Alu::IMul, x, factor);
        self.alu(Alu::IAdd, &[product, term])
    }

    /// The address that a 32-bit pointer stands for.
    pub(super) fn widen_pointer(&mut self, pointer: Value) -> Value {
        let halves = [pointer, self.u32(POINTER_HIGH)];
        self.emit(Op::Tuple, Type::B64, &halves)
    }

    /// Reads one of the driver's tables.
    pub(super) fn load_table(&mut self, pointer: Value, offset: u32, dwords: u32) -> Value {
        let zero = self.u32(0);
        self.load_table_at(pointer, zero, offset, dwords)
    }

    pub(super) fn load_table_at(
        &mut self,
        pointer: Value,
        variable_offset: Value,
        offset: u32,
        dwords: u32,
    ) -> Value {
        let base =
            if self[pointer].ty == Type::B64 { pointer } else { self.widen_pointer(pointer) };
        let load = Op::Load(Access::read_only(Space::Global, offset));
        self.emit(load, Type::of_dwords(dwords), &[base, variable_offset])
    }

    /// Opens the region for the lanes that have work in one half of a merged stage.
    pub(super) fn begin_half(&mut self, half: Half) {
        let info = self.sgpr(SgprInput::WaveInfo);
        let count = self.alu_with(Alu::UShr, info, 8 * half as u32);
        let has_work = self.emit(Op::LaneBelow, Type::Bool, &[count]);
        self.begin_if(has_work);
    }

    /// Makes the workgroup's stores to shared memory visible to all of its lanes.
    pub(super) fn share(&mut self) {
        let barrier = Barrier { workgroup: true, shared: true, ..Barrier::default() };
        self.emit(Op::Barrier(barrier), Type::Void, &[]);
    }

    /// Exports the sources that are defined. A compressed export has two.
    pub(super) fn export(&mut self, export: Export, sources: [Option<Value>; 4]) {
        let undef = self.undef(Type::B32);
        let sources = sources.map(|source| source.unwrap_or(undef));
        let channels =
            |index: usize| if export.compressed { 3u8 << (2 * index) } else { 1u8 << index };
        let enabled = (0..4).filter(|&index| !self.is_undef(sources[index])).map(channels).sum();
        self.emit(Op::Export(Export { enabled, ..export }), Type::Void, &sources);
    }

    /// What stands for an instruction without a result.
    pub(super) fn nothing(&mut self) -> Value {
        self.undef(Type::Void)
    }
}
