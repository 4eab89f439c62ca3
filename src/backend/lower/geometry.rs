//! A geometry stage, merged with the stage before it.
//!
//! The workgroup's lanes have three jobs in turn, with shared memory in between: each makes an
//! input vertex, then runs an invocation, then exports one emitted vertex and the primitive that
//! ends with it.

use super::Lowered;
use super::hardware::Half;
use super::link::{self, Parameters};
use super::ngg::{self, INDEX_BITS};
use super::program::Program;
use super::record::{Address, Record, Values};
use super::usage::Usage;
use super::vertex::VertexSource;
use crate::backend::ir::{
    Alu, Builder, Node, Op, Shader, Slot, System, Type, Value, Variable, for_each_inst,
};
use crate::backend::{Error, Result};
use crate::isa::abi::{GeometryAbi, HardwareStage, SgprInput, VgprInput};
use crate::pipeline::Pipeline;

const MAX_LANES: u32 = 256;
const MAX_PRIMITIVES: u32 = 128;
/// Leaves room for a second workgroup.
const TARGET_LDS_BYTES: u32 = 32 << 10;
const NULL_PRIMITIVE: u32 = 1 << 31;

pub struct Geometry {
    shader: Shader,
    usage: Usage,
    /// Each vertex's position in its strip, if every invocation emits the same few.
    fixed_strips: Option<Vec<u32>>,
}

/// Where the arrays in shared memory begin. Input vertices come first.
#[derive(Default)]
struct SharedLayout {
    outputs: u32,
    /// These are for compaction. Each emitted vertex's position in its strip:
    positions: u32,
    /// How many vertices each invocation has emitted, and how many each wave has found.
    counts: u32,
    wave_counts: u32,
    /// Which emitted vertex each lane exports.
    origins: u32,
    end: u32,
}

/// What an exporting lane knows of its vertex.
struct Emitted {
    index: Value,
    ends_primitive: Value,
    /// 1 or 0: whether that is an odd triangle of its strip.
    is_odd: Value,
}

impl Geometry {
    pub fn new(shader: Shader) -> Result<Self> {
        let declared = shader.geometry;
        if declared.input_vertices == 0 || declared.vertices_per_output_primitive == 0 {
            return Err(Error::invalid("the geometry stage does not declare its primitives"));
        }
        if declared.max_output_vertices > MAX_LANES || declared.invocations >= MAX_PRIMITIVES {
            return Err(Error::invalid(format!(
                "a geometry stage can have {MAX_LANES} vertices and {} invocations",
                MAX_PRIMITIVES - 1
            )));
        }
        Ok(Self { usage: Usage::of(&shader), fixed_strips: fixed_strips(&shader), shader })
    }

    pub fn reads(&self, slot: Slot) -> bool {
        self.usage.inputs.contains_key(&slot)
    }

    /// The room that an invocation needs, in vertices.
    fn capacity(&self) -> u32 {
        let declared = self.shader.geometry.max_output_vertices.max(1);
        self.fixed_strips.as_ref().map_or(declared, |strips| strips.len() as u32)
    }

    /// The largest workgroup that fits the lanes and the shared memory.
    fn workgroup(&self, inputs: &Record, outputs: &Record) -> (GeometryAbi, SharedLayout) {
        let (declared, capacity) = (self.shader.geometry, self.capacity());
        let invocations = declared.invocations.max(1);
        let with = |vertices: u32, primitives: u32| {
            let mut end = vertices * inputs.shared_stride();
            let mut array = |bytes: u32| {
                end = end.next_multiple_of(16) + bytes;
                end - bytes
            };
            let emitted = primitives * capacity;
            let outputs = array(emitted * outputs.shared_stride());
            let mut layout = SharedLayout { outputs, ..SharedLayout::default() };
            if self.fixed_strips.is_none() {
                [layout.positions, layout.origins, layout.counts, layout.wave_counts] =
                    [emitted, emitted, primitives, MAX_LANES / 32].map(|dwords| array(4 * dwords));
            }
            let abi = GeometryAbi { vertices, primitives, output_vertices_per_primitive: capacity };
            (abi, SharedLayout { end, ..layout })
        };
        let most = (MAX_PRIMITIVES.min(MAX_LANES / capacity) / invocations)
            .min(MAX_LANES / declared.input_vertices);
        (1..=most)
            .rev()
            .map(|count| with(count * declared.input_vertices, count * invocations))
            .find(|(_, layout)| layout.end <= TARGET_LDS_BYTES)
            .unwrap_or_else(|| with(declared.input_vertices, 1))
    }

    pub fn lower(
        &self,
        source: &VertexSource,
        parameters: &Parameters,
        pipeline: &Pipeline,
    ) -> Result<Lowered> {
        let function = &self.shader.function;
        let writes = link::writes(function);
        let constant = |slot: &Slot| link::constant(function, &writes[slot]);
        let inputs = Record::new(self.usage.inputs.keys().copied(), &self.usage.input_spans);
        let outputs: Record =
            writes.keys().copied().filter(|slot| constant(slot).is_none()).collect();
        let (limits, layout) = self.workgroup(&inputs, &outputs);
        let lanes = limits.vertices.max(limits.primitives * self.capacity());

        let parts = [(&source.shader, &source.usage), (&self.shader, &self.usage)];
        let mut program = Program::new(&parts, pipeline)?;
        let lane = ngg::lane_in_workgroup(&mut program, lanes);
        let b = &mut program.b;
        let invocations = b.sgpr_field(SgprInput::GroupInfo, 22, 9);
        let mut count = b.alu_with(Alu::IMul, invocations, self.capacity());
        if self.fixed_strips.is_some() {
            ngg::allocate(b, |_| [count; 2]);
        }

        b.begin_half(Half::First);
        let values = source.append(&mut program)?;
        let b = &mut program.b;
        let record = Address::shared(b, 0, lane, inputs.shared_stride());
        inputs.store(b, record, &values);
        b.end_if();
        if inputs.bytes() != 0 {
            b.share();
        }
        self.invoke(&mut program, lane, [&inputs, &outputs], &layout)?;

        let waves = lanes.div_ceil(program.wave_size());
        let b = &mut program.b;
        b.share();
        if self.fixed_strips.is_none() {
            count = self.compact(b, lane, count, waves, &layout);
            ngg::allocate(b, |_| [count; 2]);
        }
        let has_vertex = b.alu(Alu::ULt, &[lane, count]);
        b.begin_if(has_vertex);
        let emitted = self.emitted(b, lane, &layout);
        let primitive = self.primitive(b, lane, &emitted);
        ngg::export_primitive(b, primitive);
        let record = Address::shared(b, layout.outputs, emitted.index, outputs.shared_stride());
        let mut values = outputs.load(b, record);
        values.extend(writes.keys().filter_map(|slot| Some((*slot, b.u32(constant(slot)?)))));
        let writes_memory = source.usage.writes_memory || self.usage.writes_memory;
        let mut abi = ngg::export_vertex(&mut program, &values, parameters, writes_memory)?;
        program.b.end_if();
        abi.geometry = Some(limits);
        program.finish(HardwareStage::Ngg(abi), lanes, layout.end)
    }

    fn invoke(
        &self,
        program: &mut Program,
        lane: Value,
        [inputs, outputs]: [&Record; 2],
        layout: &SharedLayout,
    ) -> Result<()> {
        let b = &mut program.b;
        b.begin_half(Half::Second);
        let zero = b.u32(0);
        let [count, position] = [(); 2].map(|()| b.variable_since(zero, 0, true));
        let pending = Values::new();
        let mut stage =
            Invocation { geometry: self, inputs, outputs, layout, lane, count, position, pending };
        program
            .append(&self.shader, |b: &mut Builder, op, args: &[Value]| stage.lower(b, op, args))?;
        let b = &mut program.b;
        if self.fixed_strips.is_none() {
            let emitted = b.get(count);
            Address::shared(b, layout.counts, lane, 4).store(b, &[emitted]);
        }
        b.end_if();
        Ok(())
    }

    /// Which invocation has the room that a lane looks at, and which of its vertices is there.
    fn owner(&self, b: &mut Builder, lane: Value) -> [Value; 2] {
        let capacity = self.capacity();
        if capacity.is_power_of_two() {
            let owner = b.alu_with(Alu::UShr, lane, capacity.ilog2());
            return [owner, b.alu_with(Alu::And, lane, capacity - 1)];
        }
        // Exact, since neither the lane nor the capacity is over 256.
        let scaled = b.alu_with(Alu::IMul, lane, (1u32 << 16).div_ceil(capacity));
        let owner = b.alu_with(Alu::UShr, scaled, 16);
        let first = b.alu_with(Alu::IMul, owner, capacity);
        [owner, b.alu(Alu::ISub, &[lane, first])]
    }

    /// Gives the emitted vertices to the first lanes, in order, and gives how many there are.
    fn compact(
        &self,
        b: &mut Builder,
        lane: Value,
        room: Value,
        waves: u32,
        layout: &SharedLayout,
    ) -> Value {
        let has_room = b.alu(Alu::ULt, &[lane, room]);
        let no = b.bool(false);
        b.begin_if(has_room);
        let [owner, vertex] = self.owner(b, lane);
        let count = Address::shared(b, layout.counts, owner, 4).load(b);
        let is_below = b.alu(Alu::ULt, &[vertex, count]);
        let ended = b.end_if();
        let is_emitted = b.merge(ended, [is_below, no]);

        let mask = b.emit(Op::Ballot, Type::B64, &[is_emitted]);
        let (mut rank, mut total) =
            (b.emit(Op::CountEarlier, Type::B32, &[mask]), b.count_bits(mask));
        if waves > 1 {
            let (wave, launched) = (ngg::wave_number(b), b.sgpr_field(SgprInput::WaveInfo, 28, 4));
            Address::shared(b, layout.wave_counts, wave, 4).store(b, &[total]);
            b.share();
            let zero = b.u32(0);
            let counts = Address::shared(b, layout.wave_counts, zero, 0);
            let mut before = zero;
            total = counts.load(b);
            for other in 1..waves {
                let number = b.u32(other);
                let is_this = b.alu(Alu::IEq, &[wave, number]);
                before = b.select(is_this, total, before);
                let exists = b.alu(Alu::ULt, &[number, launched]);
                let count = counts.plus(4 * other).load(b);
                let count = b.select(exists, count, zero);
                total = b.alu(Alu::IAdd, &[total, count]);
            }
            rank = b.alu(Alu::IAdd, &[rank, before]);
        }
        b.begin_if(is_emitted);
        Address::shared(b, layout.origins, rank, 4).store(b, &[lane]);
        b.end_if();
        b.share();
        total
    }

    fn emitted(&self, b: &mut Builder, lane: Value, layout: &SharedLayout) -> Emitted {
        let corners = self.shader.geometry.vertices_per_output_primitive;
        let Some(strips) = &self.fixed_strips else {
            let index = Address::shared(b, layout.origins, lane, 4).load(b);
            let position = Address::shared(b, layout.positions, index, 4).load(b);
            let is_early = b.alu_with(Alu::ULt, position, corners - 1);
            let is_odd = b.alu_with(Alu::And, position, 1);
            return Emitted { index, ends_primitive: b.not(is_early), is_odd };
        };
        let [_, vertex] = self.owner(b, lane);
        let mut look_up = |holds: &dyn Fn(u32) -> bool| {
            let bits =
                strips.iter().rfold(0, |bits, &position| bits << 1 | u32::from(holds(position)));
            let operands = [b.u32(bits), vertex, b.u32(1)];
            if bits == 0 { operands[0] } else { b.alu(Alu::UBitField, &operands) }
        };
        let is_early = look_up(&|position| position < corners - 1);
        let is_odd = look_up(&|position| position > 2 && position % 2 == 1);
        Emitted { index: lane, ends_primitive: b.alu_with(Alu::IEq, is_early, 0), is_odd }
    }

    /// The export of the primitive whose vertices are in this lane and the ones before it.
    fn primitive(&self, b: &mut Builder, lane: Value, emitted: &Emitted) -> Value {
        let corners = self.shader.geometry.vertices_per_output_primitive;
        let field = |corner: u32| 1 << (INDEX_BITS * corner);
        let distances: u32 =
            (0..corners).map(|corner| (corners - 1 - corner) * field(corner)).sum();
        let term = b.u32(distances.wrapping_neg());
        let mut word = b.scaled_sum(lane, (0..corners).map(field).sum(), term);
        if corners == 3 {
            // Odd triangles swap their last two vertices, to keep the winding and the first vertex.
            let swap = b.alu_with(Alu::IMul, emitted.is_odd, field(2) - field(1));
            word = b.alu(Alu::ISub, &[word, swap]);
        }
        let null = b.u32(NULL_PRIMITIVE);
        b.select(emitted.ends_primitive, word, null)
    }
}

fn fixed_strips(shader: &Shader) -> Option<Vec<u32>> {
    let function = &shader.function;
    let (mut strips, mut position, mut is_conditional) = (Vec::new(), 0, false);
    for node in &function.body {
        match node {
            Node::Inst(value) if function[*value].op == Op::EmitVertex => {
                strips.push(position);
                position += 1;
            }
            Node::Inst(value) if function[*value].op == Op::EndPrimitive => position = 0,
            _ => for_each_inst(std::slice::from_ref(node), &mut |value| {
                is_conditional |= matches!(function[value].op, Op::EmitVertex | Op::EndPrimitive);
            }),
        }
    }
    strips.truncate(shader.geometry.max_output_vertices as usize);
    (!is_conditional && (1..=32).contains(&strips.len())).then_some(strips)
}

struct Invocation<'a> {
    geometry: &'a Geometry,
    inputs: &'a Record,
    outputs: &'a Record,
    layout: &'a SharedLayout,
    lane: Value,
    /// The vertices so far: in all, and in the current strip.
    count: Variable,
    position: Variable,
    /// The outputs of the next vertex.
    pending: Values,
}

impl Invocation<'_> {
    fn lower(&mut self, b: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
        let declared = self.geometry.shader.geometry;
        match op {
            Op::System(System::PrimitiveId) => return Some(b.vgpr(VgprInput::PrimitiveId)),
            Op::System(System::InvocationId) if declared.invocations <= 1 => return Some(b.u32(0)),
            Op::System(System::InvocationId) => {
                return Some(b.vgpr_field(VgprInput::InvocationId, 0, 7));
            }
            Op::Input(_) | Op::InputAt(_) => {
                let first = ngg::input_vertex(b, 0);
                let lane = (1..declared.input_vertices).fold(first, |lane, vertex| {
                    let is_this = b.alu_with(Alu::IEq, args[0], vertex);
                    let this = ngg::input_vertex(b, vertex);
                    b.select(is_this, this, lane)
                });
                let record = Address::shared(b, 0, lane, self.inputs.shared_stride());
                return Some(self.inputs.locate(b, record, op, args)?.load(b));
            }
            Op::Output(slot) => _ = self.pending.insert(slot, args[1]),
            Op::EmitVertex => self.emit(b),
            Op::EndPrimitive => {
                let zero = b.u32(0);
                b.set(self.position, zero);
            }
            _ => return None,
        }
        Some(b.nothing())
    }

    /// A vertex past the declared number is dropped.
    fn emit(&mut self, b: &mut Builder) {
        let values = std::mem::take(&mut self.pending);
        let (count, position) = (b.get(self.count), b.get(self.position));
        let capacity = self.geometry.capacity();
        let fits = b.alu_with(Alu::ULt, count, capacity);
        let known = b.as_bool(fits);
        match known {
            Some(false) => return,
            Some(true) => {}
            None => b.begin_if(fits),
        }
        let element = |b: &mut Builder, start, stride| {
            Address::shared(b, start, self.lane, capacity * stride).element(b, count, stride)
        };
        let record = element(b, self.layout.outputs, self.outputs.shared_stride());
        self.outputs.store(b, record, &values);
        if self.geometry.fixed_strips.is_none() {
            element(b, self.layout.positions, 4).store(b, &[position]);
        }
        if known.is_none() {
            b.end_if();
        }
        for (variable, value) in [(self.count, count), (self.position, position)] {
            let next = b.alu_with(Alu::IAdd, value, 1);
            b.set(variable, next);
        }
    }
}
