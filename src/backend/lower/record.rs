//! How the data of a vertex or a patch lies in memory on its way between two stages.

use std::collections::{BTreeMap, BTreeSet};

use crate::backend::ir::{Access, Alu, Builder, Op, Slot, Space, Span, Type, Value};
use crate::isa::abi::{SgprInput, ring};

pub type Values = BTreeMap<Slot, Value>;

/// The start of some dwords in shared memory or in a ring.
#[derive(Clone, Copy)]
pub struct Address {
    access: Access,
    base: Value,
    offset: Value,
}

impl Address {
    /// Element `index` of an array in shared memory, which begins at a multiple of 16.
    pub fn shared(b: &mut Builder, start: u32, index: Value, stride: u32) -> Self {
        let align = 1 << (stride | 16).trailing_zeros();
        let access = Access { align, ..Access::new(Space::Shared, start) };
        Self { access, base: b.undef(Type::B32), offset: b.alu_with(Alu::IMul, index, stride) }
    }

    /// Element `index` of the workgroup's part of a ring. Other workgroups have used that part
    /// before, so no cache may hold it.
    pub fn ring(b: &mut Builder, ring: (u32, SgprInput), index: Value, stride: u32) -> Self {
        let (table, start) = (b.sgpr(SgprInput::RingTable), b.sgpr(ring.1));
        let access = Access { coherent: true, ..Access::new(Space::Buffer, 0) };
        let base = b.load_table(table, ring.0, 4);
        Self { access, base, offset: b.scaled_sum(index, stride, start) }
    }

    pub fn read_only(self) -> Self {
        Self { access: Access { read_only: true, ..self.access }, ..self }
    }

    pub fn plus(self, bytes: u32) -> Self {
        let align = 1 << (u32::from(self.access.align) | bytes).trailing_zeros();
        Self { access: Access { offset: self.access.offset + bytes, align, ..self.access }, ..self }
    }

    pub fn element(self, b: &mut Builder, index: Value, stride: u32) -> Self {
        if let Some(index) = b.as_const(index).and_then(|index| u8::try_from(index).ok()) {
            return self.plus(u32::from(index) * stride);
        }
        let access = Access { offset: self.access.offset, ..self.plus(stride).access };
        Self { access, offset: b.scaled_sum(index, stride, self.offset), ..self }
    }

    pub fn load(self, b: &mut Builder) -> Value {
        b.emit(Op::Load(self.access), Type::B32, &[self.base, self.offset])
    }

    pub fn store(self, b: &mut Builder, dwords: &[Value]) {
        for (offset, dwords) in (0..).step_by(16).zip(dwords.chunks(4)) {
            let data = b.tuple(dwords);
            if !b.is_undef(data) {
                let op = Op::Store(self.plus(offset).access);
                b.emit(op, Type::Void, &[self.base, self.offset, data]);
            }
        }
    }
}

/// One dword for each of some slots.
#[derive(Default)]
pub struct Record(Vec<Slot>);

impl FromIterator<Slot> for Record {
    fn from_iter<T: IntoIterator<Item = Slot>>(slots: T) -> Self {
        Self(slots.into_iter().collect())
    }
}

/// Adds the slots that put each span's at equal distances in a record.
fn padded(slots: impl Iterator<Item = Slot>, spans: &BTreeSet<Span>) -> BTreeSet<Slot> {
    let mut slots: BTreeSet<_> = slots.collect();
    loop {
        let before = slots.len();
        for &span in spans {
            let between = slots.range(span.first..span.slot(u64::MAX));
            let within = |slot: &Slot| (slot.position() - span.first.position()) % span.stride;
            for offset in between.map(within).collect::<BTreeSet<_>>() {
                let others = span.slots().take(usize::from(span.count - 1));
                slots.extend(others.map(|slot| slot.plus(offset)));
            }
        }
        if slots.len() == before {
            return slots;
        }
    }
}

impl Record {
    /// The slots include those of the spans.
    pub fn new(slots: impl Iterator<Item = Slot>, spans: &BTreeSet<Span>) -> Self {
        padded(slots, spans).into_iter().collect()
    }

    /// The address that an operation on an input or an output is about.
    pub fn locate(
        &self,
        b: &mut Builder,
        record: Address,
        op: Op,
        args: &[Value],
    ) -> Option<Address> {
        let first = self.field(record, first_slot(op)?)?;
        let (Op::InputAt(span) | Op::OutputAt(span) | Op::ReadOutputAt(span)) = op else {
            return Some(first);
        };
        let stride = self.field(record, span.slot(1))?.access.offset - first.access.offset;
        Some(first.element(b, *args.last()?, stride))
    }

    pub fn slots(&self) -> &[Slot] {
        &self.0
    }

    pub fn bytes(&self) -> u32 {
        4 * self.0.len() as u32
    }

    /// An odd multiple of the widest access, so that neighbouring lanes use different banks.
    pub fn shared_stride(&self) -> u32 {
        match self.bytes() {
            bytes @ ..=8 => bytes,
            bytes => 16 * (bytes.div_ceil(16) | 1),
        }
    }

    fn field(&self, record: Address, slot: Slot) -> Option<Address> {
        self.0.iter().position(|&held| held == slot).map(|index| record.plus(4 * index as u32))
    }

    pub fn load(&self, b: &mut Builder, record: Address) -> Values {
        let offsets = (0..).step_by(4);
        self.0.iter().zip(offsets).map(|(&slot, at)| (slot, record.plus(at).load(b))).collect()
    }

    pub fn store(&self, b: &mut Builder, record: Address, values: &Values) {
        let undef = b.undef(Type::B32);
        let value = |slot| values.get(slot).copied().unwrap_or(undef);
        record.store(b, &self.0.iter().map(value).collect::<Vec<_>>());
    }
}

fn first_slot(op: Op) -> Option<Slot> {
    match op {
        Op::Input(slot) | Op::Output(slot) | Op::ReadOutput(slot) => Some(slot),
        Op::InputAt(span) | Op::OutputAt(span) | Op::ReadOutputAt(span) => Some(span.first),
        _ => None,
    }
}

pub fn is_per_patch(slot: Slot) -> bool {
    matches!(slot, Slot::Patch { .. } | Slot::OuterLevel(_) | Slot::InnerLevel(_))
}

/// The outputs of a patch: its control points, then its own.
pub struct PatchRecord {
    pub control_points: u32,
    pub per_vertex: Record,
    pub per_patch: Record,
}

impl PatchRecord {
    pub fn new(
        control_points: u32,
        slots: impl Iterator<Item = Slot>,
        spans: &BTreeSet<Span>,
    ) -> Self {
        let (per_patch, per_vertex) =
            padded(slots, spans).into_iter().partition(|&slot| is_per_patch(slot));
        Self { control_points, per_vertex: Record(per_vertex), per_patch: Record(per_patch) }
    }

    pub fn bytes(&self) -> u32 {
        self.control_points * self.per_vertex.bytes() + self.per_patch.bytes()
    }

    pub fn off_chip(&self, b: &mut Builder, patch: Value) -> Address {
        Address::ring(b, (ring::OFF_CHIP, SgprInput::OffChipOffset), patch, self.bytes())
    }

    pub fn vertex(&self, b: &mut Builder, patch: Address, vertex: Value) -> Address {
        patch.element(b, vertex, self.per_vertex.bytes())
    }

    pub fn own(&self, patch: Address) -> Address {
        patch.plus(self.control_points * self.per_vertex.bytes())
    }

    /// As [`Record::locate`].
    pub fn locate(
        &self,
        b: &mut Builder,
        patch: Address,
        op: Op,
        args: &[Value],
    ) -> Option<Address> {
        if is_per_patch(first_slot(op)?) {
            return self.per_patch.locate(b, self.own(patch), op, args);
        }
        let vertex = self.vertex(b, patch, args[0]);
        self.per_vertex.locate(b, vertex, op, args)
    }
}
