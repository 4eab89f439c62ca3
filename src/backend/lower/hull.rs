//! The vertex and tessellation control stages, merged.
//!
//! A workgroup is one wave, so it never waits at a barrier. Data that stays in its lane stays in
//! registers; only the rest goes through shared memory.

use std::collections::{BTreeMap, BTreeSet};

use super::hardware::Half;
use super::program::Program;
use super::record::{Address, PatchRecord, Record, Values, is_per_patch};
use super::usage::Usage;
use super::vertex::VertexSource;
use super::{Lowered, link};
use crate::backend::ir::{
    Alu, Barrier, Builder, Domain, Function, Node, Op, Shader, Slot, Span, System, Type, Uses,
    Value, Variable,
};
use crate::backend::{Error, Result};
use crate::isa::abi::{HardwareStage, SgprInput, VgprInput, ring};
use crate::pipeline::Pipeline;

const MAX_CONTROL_POINTS: u32 = 32;
/// A workgroup's block of the off-chip ring, and the most shared memory that it should take.
const WORKGROUP_BYTES: u32 = 32 << 10;

/// Also gives the layout of the off-chip ring.
pub fn lower(
    mut vertex: Shader,
    mut control: Shader,
    evaluation: &VertexSource,
    pipeline: &Pipeline,
) -> Result<(Lowered, PatchRecord)> {
    let modes = [control.tessellation, evaluation.shader.tessellation];
    let domain = (modes[1].domain.or(modes[0].domain))
        .ok_or_else(|| Error::invalid("neither tessellation stage declares a domain"))?;
    let input_points = evaluation.state.patch_control_points;
    let output_points = modes[0].output_vertices.or(modes[1].output_vertices).unwrap_or(0);
    if [input_points, output_points].iter().any(|n| !(1..=MAX_CONTROL_POINTS).contains(n)) {
        return Err(Error::invalid(format!(
            "a patch needs 1 to {MAX_CONTROL_POINTS} control points"
        )));
    }
    let levels = levels(domain);
    let passed_on = &evaluation.usage.inputs;
    let read_back = read_back(&control.function);
    link::keep_outputs(&mut control, |slot| {
        passed_on.contains_key(&slot) || levels.slots().contains(&slot) || read_back.contains(&slot)
    });
    let usage = Usage::of(&control);
    link::keep_outputs(&mut vertex, |slot| usage.inputs.contains_key(&slot));
    let vertex = VertexSource::new(vertex, evaluation.state);

    let same_lanes = input_points == output_points;
    let traffic = Traffic::of(&control.function);
    let inputs = match same_lanes {
        true => Record::new(traffic.foreign_inputs.iter().copied(), &usage.input_spans),
        false => Record::new(usage.inputs.keys().copied(), &usage.input_spans),
    };
    let shared = PatchRecord::new(output_points, traffic.shared_outputs(), &traffic.output_spans);
    let off_chip =
        PatchRecord::new(output_points, passed_on.keys().copied(), &evaluation.usage.input_spans);
    let input_bytes = input_points * inputs.shared_stride();
    let patch_bytes = (input_bytes + shared.bytes()).max(off_chip.bytes());
    let lanes_per_patch = input_points.max(output_points);
    let patches =
        (control.wave_size / lanes_per_patch).min(WORKGROUP_BYTES / patch_bytes.max(1)).max(1);
    let outputs_start = (patches * input_bytes).next_multiple_of(16);

    let mut program =
        Program::new(&[(&vertex.shader, &vertex.usage), (&control, &usage)], pipeline)?;
    program.b.begin_half(Half::First);
    let vertex_outputs = vertex.append(&mut program)?;
    let b = &mut program.b;
    let lane = b.vgpr(VgprInput::RelativeVertex);
    let record = Address::shared(b, 0, lane, inputs.shared_stride());
    inputs.store(b, record, &vertex_outputs);
    if !same_lanes {
        b.end_if();
        b.begin_half(Half::Second);
    }
    if inputs.bytes() != 0 {
        b.share();
    }

    let patch = b.vgpr_field(VgprInput::PatchAndControlPoint, 0, 8);
    let mut stage = Control {
        patch,
        invocation: match output_points {
            1 => b.u32(0),
            _ => b.vgpr_field(VgprInput::PatchAndControlPoint, 8, 5),
        },
        input_points,
        own_inputs: if same_lanes { vertex_outputs } else { Values::new() },
        inputs,
        private: traffic.private_outputs().map(|slot| (slot, b.variable(Type::B32))).collect(),
        shared_patch: Address::shared(b, outputs_start, patch, shared.bytes()),
        shared,
    };
    program.append(&control, |b: &mut Builder, op, args: &[Value]| stage.lower(b, op, args))?;
    stage.write_rings(&mut program.b, &off_chip, &levels);
    program.b.end_if();

    let hardware = HardwareStage::Hull { patches_per_workgroup: patches };
    let lds_bytes = outputs_start + patches * stage.shared.bytes();
    Ok((program.finish(hardware, patches * lanes_per_patch, lds_bytes)?, off_chip))
}

/// In the order in which the tessellator reads them.
fn levels(domain: Domain) -> Record {
    let (outer, inner): (&[u8], _) = match domain {
        Domain::Isolines => (&[1, 0], 0),
        Domain::Triangles => (&[0, 1, 2], 1),
        Domain::Quads => (&[0, 1, 2, 3], 2),
    };
    outer.iter().copied().map(Slot::OuterLevel).chain((0..inner).map(Slot::InnerLevel)).collect()
}

fn read_back(function: &Function) -> BTreeSet<Slot> {
    let mut slots = BTreeSet::new();
    for value in function.values() {
        match function[value].op {
            Op::ReadOutput(slot) => _ = slots.insert(slot),
            Op::ReadOutputAt(span) => slots.extend(span.slots()),
            _ => {}
        }
    }
    slots
}

/// Which invocations of a patch reach some code.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    All,
    /// No other than the first.
    First,
    Any,
}

#[derive(Default)]
struct OutputUse {
    /// It is indexed, or its final value may be in another lane than the one that has to store it.
    leaves_lane: bool,
    written_by_first: bool,
    read_by_others: bool,
}

impl OutputUse {
    fn is_shared(&self) -> bool {
        self.leaves_lane || (self.written_by_first && self.read_by_others)
    }
}

/// Which data passes between invocations.
#[derive(Default)]
struct Traffic {
    foreign_inputs: BTreeSet<Slot>,
    outputs: BTreeMap<Slot, OutputUse>,
    output_spans: BTreeSet<Span>,
}

impl Traffic {
    fn of(function: &Function) -> Self {
        let mut traffic = Self::default();
        traffic.scan(function, &Uses::of(function), &function.body, Reach::All);
        traffic
    }

    fn shared_outputs(&self) -> impl Iterator<Item = Slot> {
        self.outputs.iter().filter(|(_, used)| used.is_shared()).map(|(&slot, _)| slot)
    }

    fn private_outputs(&self) -> impl Iterator<Item = Slot> {
        self.outputs.iter().filter(|(_, used)| !used.is_shared()).map(|(&slot, _)| slot)
    }

    fn scan(&mut self, function: &Function, uses: &Uses, region: &[Node], reach: Reach) {
        let inside = |only_first| match only_first || reach == Reach::First {
            true => Reach::First,
            false => Reach::Any,
        };
        for node in region {
            match node {
                Node::Inst(value) if uses.is_live(*value) => self.note(function, *value, reach),
                Node::If(branch) => {
                    for (arm, holds) in branch.arms.iter().zip([true, false]) {
                        let reach = inside(implies_first(function, branch.condition, holds));
                        self.scan(function, uses, arm, reach);
                    }
                }
                Node::Loop(repeat) => self.scan(function, uses, &repeat.body, inside(false)),
                _ => {}
            }
        }
    }

    fn note(&mut self, function: &Function, value: Value, reach: Reach) {
        let op = function[value].op;
        let is_own = || is_invocation(function, function.args(value)[0]);
        match op {
            Op::Input(slot) if !is_own() => _ = self.foreign_inputs.insert(slot),
            Op::InputAt(span) => self.foreign_inputs.extend(span.slots()),
            Op::OutputAt(span) | Op::ReadOutputAt(span) => {
                self.output_spans.insert(span);
                span.slots()
                    .for_each(|slot| self.outputs.entry(slot).or_default().leaves_lane = true);
            }
            Op::Output(slot) | Op::ReadOutput(slot) => {
                let used = self.outputs.entry(slot).or_default();
                match op {
                    _ if !is_per_patch(slot) => used.leaves_lane |= !is_own(),
                    Op::Output(_) => {
                        used.leaves_lane |= reach == Reach::Any;
                        used.written_by_first |= reach == Reach::First;
                    }
                    _ => used.read_by_others |= reach != Reach::First,
                }
            }
            _ => {}
        }
    }
}

fn is_invocation(function: &Function, value: Value) -> bool {
    function[value].op == Op::System(System::InvocationId)
}

/// Whether only the first invocation can see this value of a condition.
fn implies_first(function: &Function, condition: Value, holds: bool) -> bool {
    let is_first = |condition| {
        matches!(function.as_alu(condition, Alu::IEq), Some(&[id, zero])
            if is_invocation(function, id) && function.as_const(zero) == Some(0))
    };
    match (function[condition].op, function.args(condition)) {
        (Op::Alu(Alu::Not), &[inner]) => implies_first(function, inner, !holds),
        (Op::Alu(Alu::And), &[x, y]) => holds && (is_first(x) || is_first(y)),
        _ => holds && is_first(condition),
    }
}

struct Control {
    patch: Value,
    invocation: Value,
    input_points: u32,
    /// What the vertex stage has left in this lane.
    own_inputs: Values,
    inputs: Record,
    private: BTreeMap<Slot, Variable>,
    shared: PatchRecord,
    shared_patch: Address,
}

impl Control {
    fn lower(&mut self, b: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
        Some(match op {
            Op::System(System::InvocationId) => self.invocation,
            Op::System(System::PrimitiveId) => b.vgpr(VgprInput::PatchId),
            Op::System(System::PatchVertices) => b.u32(self.input_points),
            Op::Input(slot)
                if args[0] == self.invocation && self.own_inputs.contains_key(&slot) =>
            {
                self.own_inputs[&slot]
            }
            Op::Input(_) | Op::InputAt(_) => {
                let stride = self.inputs.shared_stride();
                let patch = Address::shared(b, 0, self.patch, self.input_points * stride);
                let vertex = patch.element(b, args[0], stride);
                self.inputs.locate(b, vertex, op, args)?.load(b)
            }
            Op::ReadOutput(slot) => self.read(b, slot, args[0])?,
            Op::ReadOutputAt(_) => self.shared.locate(b, self.shared_patch, op, args)?.load(b),
            Op::Output(slot) if self.private.contains_key(&slot) => {
                b.set(self.private[&slot], args[1]);
                b.nothing()
            }
            Op::Output(_) | Op::OutputAt(_) => {
                self.shared.locate(b, self.shared_patch, op, args)?.store(b, &args[1..2]);
                b.nothing()
            }
            Op::Barrier(barrier) => match self.shared.bytes() != 0 {
                false if !barrier.memory => b.nothing(),
                shared => b.emit(Op::Barrier(Barrier { shared, ..barrier }), Type::Void, &[]),
            },
            _ => return None,
        })
    }

    fn read(&self, b: &mut Builder, slot: Slot, vertex: Value) -> Option<Value> {
        match self.private.get(&slot) {
            Some(&variable) => Some(b.get(variable)),
            None => Some(
                self.shared.locate(b, self.shared_patch, Op::ReadOutput(slot), &[vertex])?.load(b),
            ),
        }
    }

    fn store(&self, b: &mut Builder, record: &Record, address: Address) {
        let read = |&slot| Some((slot, self.read(b, slot, self.invocation)?));
        let values = record.slots().iter().filter_map(read).collect();
        record.store(b, address, &values);
    }

    /// Each invocation stores its control point, and the first what belongs to the patch.
    fn write_rings(&self, b: &mut Builder, off_chip: &PatchRecord, levels: &Record) {
        if self.shared.bytes() != 0 {
            b.share();
        }
        let patch = off_chip.off_chip(b, self.patch);
        let control_point = off_chip.vertex(b, patch, self.invocation);
        self.store(b, &off_chip.per_vertex, control_point);
        let ring = (ring::TESSELLATION_FACTORS, SgprInput::FactorOffset);
        let is_first = b.alu_with(Alu::IEq, self.invocation, 0);
        b.begin_if(is_first);
        let factors = Address::ring(b, ring, self.patch, levels.bytes());
        self.store(b, levels, factors);
        self.store(b, &off_chip.per_patch, off_chip.own(patch));
        b.end_if();
    }
}
