//! A stage's inputs and outputs. Each scalar of such a variable is a port.

use ::spirv::{BuiltIn, GlslStd450Op as Glsl, StorageClass};

use super::decorations::{Sampling, Traits};
use super::instruction::Instruction;
use super::items::{Item, Scalars, mismatch};
use super::pointers::{Place, Position};
use super::types::{Class, Kind, Scalar, TypeId};
use super::{Id, Reader};
use crate::backend::ir::{Alu, Op, Slot, System, Type, Value, Variable};
use crate::backend::{Error, Result};
use crate::isa::abi::Interpolation;
use crate::pipeline::StageKind;

const MAX_LOCATIONS: u32 = 32;

#[derive(Clone, Copy)]
pub struct Port {
    source: Source,
    scalar: Scalar,
    sampling: Sampling,
    is_output: bool,
    is_invariant: bool,
    /// Holds an output until it is written out.
    variable: Option<Variable>,
}

#[derive(Clone, Copy)]
pub enum Source {
    /// The first of two, for 64 bits.
    Slot(Slot),
    /// A component of a built-in input that no earlier stage provides.
    BuiltIn(BuiltIn, u8),
}

#[derive(Clone, Copy)]
pub struct PortPointer {
    port: Position,
    /// `None` while this points to a whole array of vertices.
    vertex: Option<Value>,
}

fn next_slot(slot: Slot) -> Slot {
    match slot {
        Slot::User { location, component } => Slot::User { location, component: component + 1 },
        Slot::Patch { location, component } => Slot::Patch { location, component: component + 1 },
        other => other,
    }
}

impl Reader<'_> {
    pub fn declare_ports(
        &mut self,
        id: Id,
        mut ty: TypeId,
        is_output: bool,
    ) -> Result<PortPointer> {
        let traits = self.decorations.traits(id);
        if traits.per_vertex {
            return Err(Error::unsupported("fragment shader barycentrics"));
        }
        let mut vertex = Some(self.ir.undef(Type::B32));
        if self.has_vertices(ty, traits, is_output) {
            let Kind::Array(element, _) = self.types[ty].kind else {
                return Err(Error::invalid(format!("%{id} is not an array of vertices")));
            };
            (ty, vertex) = (element, None);
        }
        self.spend(self.types[ty].scalars)?;
        let port = Position::new(self.ports.len());
        let mut location = traits.location.map(|location| location.saturating_add(traits.index));
        self.add_ports(ty, traits, &mut location, is_output)?;
        Ok(PortPointer { port, vertex })
    }

    fn has_vertices(&self, mut ty: TypeId, traits: Traits, is_output: bool) -> bool {
        let may_have = match self.stage.kind {
            StageKind::TessellationControl => true,
            StageKind::TessellationEvaluation | StageKind::Geometry => !is_output,
            _ => false,
        };
        while let Kind::Array(element, _) = self.types[ty].kind {
            ty = element;
        }
        let is_patch = match self.types[ty].kind {
            Kind::Struct(first, 1..) => self.types.members[first as usize].traits.patch,
            _ => false,
        };
        let of_vertices =
            [BuiltIn::Position, BuiltIn::PointSize, BuiltIn::ClipDistance, BuiltIn::CullDistance];
        may_have
            && !(traits.patch || is_patch)
            && traits
                .built_in
                .is_none_or(|found| of_vertices.iter().any(|&one| one as u32 == found))
    }

    fn add_ports(
        &mut self,
        ty: TypeId,
        traits: Traits,
        location: &mut Option<u32>,
        is_output: bool,
    ) -> Result<()> {
        let info = self.types[ty];
        let port = |source| Port {
            source,
            scalar: info.scalar,
            sampling: traits.sampling,
            is_output,
            is_invariant: traits.invariant,
            variable: None,
        };
        if let Some(built_in) = traits.built_in {
            for component in 0..info.scalars {
                let source = self.built_in_source(built_in, component, is_output)?;
                self.ports.push(port(source));
            }
            return Ok(());
        }
        match info.kind {
            Kind::Array(_, 0) => return Err(Error::invalid("an input or output has no length")),
            _ if info.scalars == 0 => {}
            Kind::Array(part, count) | Kind::Matrix(part, count) => {
                (0..count).try_for_each(|_| self.add_ports(part, traits, location, is_output))?;
            }
            Kind::Struct(first, count) => {
                for member in first..first + count {
                    let mut member = self.types.members[member as usize];
                    member.traits.sampling |= traits.sampling;
                    member.traits.patch |= traits.patch;
                    member.traits.invariant |= traits.invariant;
                    *location = member.traits.location.or(*location);
                    self.add_ports(member.ty, member.traits, location, is_output)?;
                }
            }
            _ => {
                let first =
                    location.ok_or_else(|| Error::invalid("an input or output has no location"))?;
                let dwords = info.scalar.ty().dwords();
                let start =
                    4 * first.min(MAX_LOCATIONS) + traits.component.min(3) / dwords * dwords;
                let end = start + dwords * info.scalars;
                if end > 4 * MAX_LOCATIONS {
                    return Err(Error::invalid(format!(
                        "location {first} is past the last of {MAX_LOCATIONS}"
                    )));
                }
                for dword in (start..end).step_by(dwords as usize) {
                    let (location, component) = ((dword / 4) as u8, (dword % 4) as u8);
                    self.ports.push(port(Source::Slot(match traits.patch {
                        true => Slot::Patch { location, component },
                        false => Slot::User { location, component },
                    })));
                }
                *location = Some(end.div_ceil(4));
            }
        }
        Ok(())
    }

    pub fn step_in_ports(
        &mut self,
        mut at: PortPointer,
        ty: TypeId,
        index: Value,
    ) -> Result<PortPointer> {
        match self.types[ty].kind {
            _ if at.vertex.is_none() => at.vertex = Some(index),
            Kind::Array(_, 0) => return Err(mismatch()),
            Kind::Vector(part, count) | Kind::Matrix(part, count) | Kind::Array(part, count) => {
                at.port = self.advance(at.port, index, count, self.types[part].scalars);
            }
            _ => at.port.first += self.member(ty, index).first_scalar,
        }
        Ok(at)
    }

    /// The vertices that a pointer covers, and how many ports each has.
    fn vertices(&mut self, at: PortPointer, ty: TypeId) -> (Scalars, usize) {
        match (at.vertex, self.types[ty].kind) {
            (None, Kind::Array(element, count)) if self.types[element].scalars > 0 => (
                (0..count).map(|vertex| self.ir.u32(vertex)).collect(),
                self.types[element].scalars as usize,
            ),
            (vertex, _) => (
                vertex.iter().map(|&x| self.ir.carry_out(x)).collect(),
                self.types[ty].scalars as usize,
            ),
        }
    }

    pub fn load_ports(&mut self, at: PortPointer, ty: TypeId) -> Result<Scalars> {
        let (vertices, count) = self.vertices(at, ty);
        self.choose(at.port, |reader, first| {
            let mut values = Scalars::new();
            for &vertex in &vertices {
                for port in first..first + count {
                    values.push(reader.read_port(port, vertex, None)?);
                }
            }
            Ok(values)
        })
    }

    fn variable_of(&mut self, port: usize) -> Variable {
        let Port { variable, scalar, .. } = &mut self.ports[port];
        *variable.get_or_insert_with(|| self.ir.variable(scalar.ty()))
    }

    fn read_port(
        &mut self,
        index: usize,
        vertex: Value,
        weights: Option<[Value; 2]>,
    ) -> Result<Value> {
        let Port { source, scalar, sampling, is_output, .. } = self.ports[index];
        let slot = match source {
            _ if is_output && self.stage.kind != StageKind::TessellationControl => {
                let variable = self.variable_of(index);
                return Ok(self.ir.get(variable));
            }
            Source::BuiltIn(built_in, component) => return self.built_in(built_in, component),
            Source::Slot(slot) => slot,
        };
        let is_fragment = self.stage.kind == StageKind::Fragment;
        self.shader.per_sample |= is_fragment && sampling.sample;
        let read = |reader: &mut Self, slot| {
            let op = if is_output { Op::ReadOutput(slot) } else { Op::Input(slot) };
            reader.ir.emit(op, Type::B32, &[vertex])
        };
        let dword =
            if is_fragment && scalar.class == Class::Float && scalar.bits < 64 && !sampling.flat {
                let weights = weights.unwrap_or_else(|| self.barycentrics(sampling));
                self.ir.emit(Op::Interpolate(slot), Type::B32, &weights)
            } else {
                read(self, slot)
            };
        Ok(match (scalar.class, scalar.bits) {
            (_, 64) => {
                let high = read(self, next_slot(slot));
                self.ir.pair(dword, high)
            }
            (Class::Bool, _) => self.ir.dword_to_bool(dword),
            (Class::Float, _) => self.resize_float(dword, scalar.ty()),
            (_, bits) => self.resize(dword, 32, bits, false),
        })
    }

    fn barycentrics(&mut self, sampling: Sampling) -> [Value; 2] {
        let interpolation = match (sampling.linear, sampling.sample, sampling.centroid) {
            (false, true, _) => Interpolation::PerspectiveSample,
            (false, _, true) => Interpolation::PerspectiveCentroid,
            (false, ..) => Interpolation::PerspectiveCenter,
            (true, true, _) => Interpolation::LinearSample,
            (true, _, true) => Interpolation::LinearCentroid,
            (true, ..) => Interpolation::LinearCenter,
        };
        [0, 1].map(|axis| self.system(System::Barycentric(interpolation, axis)))
    }

    pub fn interpolate_at(&mut self, inst: Instruction, op: Glsl) -> Result<()> {
        self.require_stage(StageKind::Fragment)?;
        let pointer = self.pointer(inst[4])?;
        let Place::Ports(at) = pointer.place else { return Err(mismatch()) };
        let offset: Scalars = match op {
            Glsl::InterpolateAtCentroid => Scalars::new(),
            Glsl::InterpolateAtOffset => {
                self.exactly(inst[5], 2)?.iter().map(|&x| self.resize_float(x, Type::B32)).collect()
            }
            _ => {
                let sample = self.index(inst[5])?;
                let from_center = |axis| {
                    let position = self.ir.emit(Op::SamplePosition(axis), Type::B32, &[sample]);
                    self.float_op_with(Alu::FAdd, position, -0.5)
                };
                (0..2).map(from_center).collect()
            }
        };
        let (count, vertex) = (self.types[pointer.pointee].scalars, self.ir.undef(Type::B32));
        let values = self.choose(at.port, |reader, first| {
            let read = |port: usize| {
                let (linear, centroid) = (reader.ports[port].sampling.linear, offset.is_empty());
                let weights =
                    reader.barycentrics(Sampling { linear, centroid, ..Sampling::default() });
                let weights = weights.map(|weight| reader.displace(weight, &offset));
                reader.read_port(port, vertex, Some(weights))
            };
            (first..first + count as usize).map(read).collect()
        })?;
        self.result(inst, &values)
    }

    /// What a value would be at an offset from the pixel's centre.
    fn displace(&mut self, center: Value, offset: &[Value]) -> Value {
        [false, true].into_iter().zip(offset).fold(center, |value, (vertical, &distance)| {
            let slope =
                self.ir.emit(Op::Derivative { vertical, fine: false }, Type::B32, &[center]);
            self.multiply_add(slope, distance, value)
        })
    }

    pub fn store_ports(&mut self, at: PortPointer, ty: TypeId, values: &[Value]) -> Result<()> {
        let (vertices, count) = self.vertices(at, ty);
        for (condition, first) in self.alternatives(at.port)? {
            let targets =
                vertices.iter().flat_map(|&x| (first..first + count).map(move |port| (port, x)));
            for ((port, vertex), &value) in targets.zip(values) {
                self.write_port(port, vertex, value, condition)?;
            }
        }
        Ok(())
    }

    fn write_port(
        &mut self,
        port: usize,
        vertex: Value,
        value: Value,
        condition: Value,
    ) -> Result<()> {
        if !self.ports[port].is_output {
            return Err(Error::invalid("an input cannot be written"));
        }
        let value = self.checked(value, self.ports[port].scalar.ty());
        let always = self.ir.as_bool(condition) == Some(true);
        if self.stage.kind != StageKind::TessellationControl {
            let variable = self.variable_of(port);
            let old = self.ir.get(variable);
            let new = if always { value } else { self.ir.select(condition, value, old) };
            self.ir.set(variable, new);
        } else if always {
            self.output(port, vertex, value);
        } else {
            self.ir.begin_if(condition);
            self.output(port, vertex, value);
            self.ir.end_if();
        }
        Ok(())
    }

    fn output(&mut self, port: usize, vertex: Value, value: Value) {
        let Port { source: Source::Slot(slot), scalar, .. } = self.ports[port] else { return };
        if self.ports[port].is_invariant {
            self.invariants.push(value);
        }
        let dword = match (scalar.class, scalar.bits) {
            _ if self.ir.is_undef(value) => return,
            (_, 64) => {
                let [low, high] = self.halves(value);
                self.ir.emit(Op::Output(next_slot(slot)), Type::Void, &[vertex, high]);
                low
            }
            (Class::Bool, _) => self.ir.bool_to_dword(value),
            (Class::Float, _) => self.resize_float(value, Type::B32),
            (class, bits) => {
                let is_color = self.stage.kind == StageKind::Fragment;
                self.resize(value, bits, 32, is_color && class == Class::Signed)
            }
        };
        self.ir.emit(Op::Output(slot), Type::Void, &[vertex, dword]);
    }

    /// Writes out what the outputs hold, which leaves them undefined.
    pub fn write_outputs(&mut self) {
        let vertex = self.ir.undef(Type::B32);
        for port in 0..self.ports.len() {
            if let Port { variable: Some(variable), scalar, .. } = self.ports[port] {
                let (value, undef) = (self.ir.get(variable), self.ir.undef(scalar.ty()));
                self.output(port, vertex, value);
                self.ir.set(variable, undef);
            }
        }
    }

    pub fn emit_vertex(&mut self) -> Result<()> {
        self.require_stage(StageKind::Geometry)?;
        // In a loop, an output that is first written further on may belong to this vertex too.
        for &id in
            self.entry.interface.iter().filter(|_| self.ir.loop_depth() > 0).collect::<Vec<_>>()
        {
            if let Item::Global(offset) = self.item(id)
                && Instruction::at(self.words, offset as usize)?[2] == StorageClass::Output as u32
            {
                self.pointer(id)?;
            }
        }
        self.spend(self.ports.len() as u32)?;
        for port in 0..self.ports.len() {
            if self.ports[port].is_output {
                self.variable_of(port);
            }
        }
        self.write_outputs();
        self.ir.emit(Op::EmitVertex, Type::Void, &[]);
        Ok(())
    }
}
