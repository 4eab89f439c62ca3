//! A stage's inputs and outputs. Each scalar of such a variable is a port.

use ::spirv::{BuiltIn, GlslStd450Op as Glsl, StorageClass};
use smallvec::SmallVec;

use super::decorations::{Sampling, Traits};
use super::instruction::Instruction;
use super::items::{Item, Scalars, mismatch};
use super::pointers::{Place, Position};
use super::types::{Class, Kind, Scalar, TypeId};
use super::{Id, Reader};
use crate::backend::ir::{Alu, Op, Slot, Span, System, Type, Value, Variable};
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

/// A [`Span`] that may begin at any slot, and the index into it.
#[derive(Clone, Copy)]
struct Indexed {
    stride: u8,
    count: u8,
    index: Value,
}

/// Which of a port's instances an access is to.
#[derive(Clone, Copy)]
struct Site {
    vertex: Value,
    indexed: Option<Indexed>,
}

impl Reader<'_> {
    pub fn declare_ports(
        &mut self,
        id: Id,
        mut ty: TypeId,
        is_output: bool,
    ) -> Result<PortPointer> {
        let traits = self.decorations.traits(id);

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
            StageKind::Fragment => return traits.per_vertex && !is_output,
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
            sampling: Sampling {
                linear: traits.sampling.linear
                    || traits.built_in == Some(BuiltIn::BaryCoordNoPerspKHR as u32),
                ..traits.sampling
            },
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

    /// If a position is known only at run time, and its ports are in memory: the slots that its
    /// first port may have, and which it has.
    fn span_of(&mut self, position: Position, ty: TypeId) -> Option<Indexed> {
        let first = position.first as usize;
        let is_in_memory = match self.stage.kind {
            StageKind::TessellationControl => true,
            StageKind::TessellationEvaluation | StageKind::Geometry => {
                !self.ports.get(first)?.is_output
            }
            _ => false,
        };
        (is_in_memory && position.known().is_none() && self.types[ty].scalars > 0).then_some(())?;
        let place = |port: usize| match self.ports[port].source {
            Source::Slot(slot) => Some(u32::from(slot.position())),
            Source::BuiltIn(..) => None,
        };
        let mut steps = SmallVec::<[_; 2]>::new();
        for (index, count, ports) in self.indices(position).filter(|&(_, count, _)| count > 1) {
            let distance = |element: u32| {
                place(first + (element * ports) as usize)?.checked_sub(place(first)?)
            };
            let stride = distance(1).filter(|&stride| stride > 0)?;
            (2..count).all(|element| distance(element) == Some(element * stride)).then_some(())?;
            steps.push((index, count, stride));
        }
        let stride =
            (1..=steps.first()?.2).rfind(|unit| steps.iter().all(|step| step.2 % unit == 0))?;
        let last: u32 = steps.iter().map(|&(_, count, step)| (count - 1) * step / stride).sum();
        let top = (first..first + self.types[ty].scalars as usize).map(place).max()??;
        (top + last * stride < 4 * MAX_LOCATIONS).then_some(())?;

        let mut sum = self.ir.u32(0);
        for (index, _, step) in steps {
            let index = self.ir.carry_out(index);
            let term = self.ir.alu_with(Alu::IMul, index, step / stride);
            sum = self.ir.alu(Alu::IAdd, &[sum, term]);
        }
        let index = self.ir.alu_with(Alu::UMin, sum, last);
        Some(Indexed { stride: stride as u8, count: last as u8 + 1, index })
    }

    pub fn load_ports(&mut self, at: PortPointer, ty: TypeId) -> Result<Scalars> {
        let ((vertices, count), indexed) = (self.vertices(at, ty), self.span_of(at.port, ty));
        let position =
            if indexed.is_some() { Position::new(at.port.first as usize) } else { at.port };
        self.choose(position, |reader, first| {
            let mut values = Scalars::new();
            for &vertex in &vertices {
                for port in first..first + count {
                    values.push(reader.read_port(port, Site { vertex, indexed }, None)?);
                }
            }
            Ok(values)
        })
    }

    /// `InterpolateAtVertexAMD`
    pub fn load_at_vertex(&mut self, inst: Instruction) -> Result<()> {
        self.require_stage(StageKind::Fragment)?;
        let pointer = self.pointer(inst[4])?;
        let Place::Ports(at) = pointer.place else { return Err(mismatch()) };
        let vertex = Some(self.index(inst[5])?);
        let values = self.load_ports(PortPointer { vertex, ..at }, pointer.pointee)?;
        self.result(inst, &values)
    }

    fn variable_of(&mut self, port: usize) -> Variable {
        let Port { variable, scalar, .. } = &mut self.ports[port];
        *variable.get_or_insert_with(|| self.ir.variable(scalar.ty()))
    }

    fn read_port(
        &mut self,
        index: usize,
        site: Site,
        weights: Option<[Value; 2]>,
    ) -> Result<Value> {
        let Port { source, scalar, sampling, is_output, .. } = self.ports[index];
        let slot = match source {
            _ if is_output && self.stage.kind != StageKind::TessellationControl => {
                let variable = self.variable_of(index);
                return Ok(self.ir.get(variable));
            }
            Source::BuiltIn(BuiltIn::BaryCoordKHR | BuiltIn::BaryCoordNoPerspKHR, vertex @ ..3) => {
                self.shader.per_sample |= sampling.sample;
                let [i, j] = weights.unwrap_or_else(|| self.barycentrics(sampling));
                let rest = self.affine(i, -1.0, 1.0);
                let weight = [self.subtract(rest, j), i, j][usize::from(vertex)];
                return Ok(self.resize_float(weight, scalar.ty()));
            }
            Source::BuiltIn(built_in, component) => return self.built_in(built_in, component),
            Source::Slot(slot) => slot,
        };
        let is_fragment = self.stage.kind == StageKind::Fragment;
        self.shader.per_sample |= is_fragment && sampling.sample;
        let read = |reader: &mut Self, first| match site.indexed {
            None => {
                let op = if is_output { Op::ReadOutput(first) } else { Op::Input(first) };
                reader.ir.emit(op, Type::B32, &[site.vertex])
            }
            Some(Indexed { stride, count, index }) => {
                let op = if is_output { Op::ReadOutputAt } else { Op::InputAt };
                reader.ir.emit(op(Span { first, stride, count }), Type::B32, &[site.vertex, index])
            }
        };
        let dword = if is_fragment
            && scalar.class == Class::Float
            && scalar.bits < 64
            && !sampling.flat
            && self.ir.is_undef(site.vertex)
        {
            let weights = weights.unwrap_or_else(|| self.barycentrics(sampling));
            self.ir.emit(Op::Interpolate(slot), Type::B32, &weights)
        } else {
            read(self, slot)
        };
        Ok(match (scalar.class, scalar.bits) {
            (_, 64) => {
                let high = read(self, slot.plus(1));
                self.ir.pair(dword, high)
            }
            (Class::Bool, _) => self.ir.dword_to_bool(dword),
            (Class::Float, _) => self.resize_float(dword, scalar.ty()),
            (_, bits) => self.resize(dword, 32, bits, false),
        })
    }

    pub fn barycentrics(&mut self, sampling: Sampling) -> [Value; 2] {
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
                reader.read_port(port, Site { vertex, indexed: None }, Some(weights))
            };
            (first..first + count as usize).map(read).collect()
        })?;
        self.result(inst, &values)
    }

    /// What a value would be at an offset from the pixel's centre.
    fn displace(&mut self, center: Value, offset: &[Value]) -> Value {
        [false, true].into_iter().zip(offset).fold(center, |value, (vertical, &distance)| {
            self.findings.needs_slopes = true;
            let slope = self.slope(center, vertical);
            self.multiply_add(slope, distance, value)
        })
    }

    fn slope(&mut self, value: Value, vertical: bool) -> Value {
        self.ir.emit(Op::Derivative { vertical, fine: false }, Type::B32, &[value])
    }

    /// Takes them while whole quads are active. Value numbering finds them for `displace`.
    pub fn take_slopes(&mut self) {
        for linear in [false, true] {
            for weight in self.barycentrics(Sampling { linear, ..Sampling::default() }) {
                self.slope(weight, false);
                self.slope(weight, true);
            }
        }
    }

    pub fn store_ports(&mut self, at: PortPointer, ty: TypeId, values: &[Value]) -> Result<()> {
        let (vertices, count) = self.vertices(at, ty);
        let indexed = self.span_of(at.port, ty);
        let position =
            if indexed.is_some() { Position::new(at.port.first as usize) } else { at.port };
        for (condition, first) in self.alternatives(position)? {
            let targets =
                vertices.iter().flat_map(|&x| (first..first + count).map(move |port| (port, x)));
            for ((port, vertex), &value) in targets.zip(values) {
                self.write_port(port, Site { vertex, indexed }, value, condition)?;
            }
        }
        Ok(())
    }

    fn write_port(
        &mut self,
        port: usize,
        site: Site,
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
            self.output(port, site, value);
        } else {
            self.ir.begin_if(condition);
            self.output(port, site, value);
            self.ir.end_if();
        }
        Ok(())
    }

    fn output(&mut self, port: usize, site: Site, value: Value) {
        let Port { source: Source::Slot(slot), scalar, .. } = self.ports[port] else { return };
        if self.ports[port].is_invariant {
            self.invariants.push(value);
        }
        let dword = match (scalar.class, scalar.bits) {
            _ if self.ir.is_undef(value) => return,
            (_, 64) => {
                let [low, high] = self.halves(value);
                self.output_dword(slot.plus(1), site, high);
                low
            }
            (Class::Bool, _) => self.ir.bool_to_dword(value),
            (Class::Float, _) => self.resize_float(value, Type::B32),
            (class, bits) => {
                let is_color = self.stage.kind == StageKind::Fragment;
                self.resize(value, bits, 32, is_color && class == Class::Signed)
            }
        };
        self.output_dword(slot, site, dword);
    }

    fn output_dword(&mut self, first: Slot, Site { vertex, indexed }: Site, dword: Value) {
        match indexed {
            None => self.ir.emit(Op::Output(first), Type::Void, &[vertex, dword]),
            Some(Indexed { stride, count, index }) => self.ir.emit(
                Op::OutputAt(Span { first, stride, count }),
                Type::Void,
                &[vertex, dword, index],
            ),
        };
    }

    /// Writes out what the outputs hold, which leaves them undefined.
    pub fn write_outputs(&mut self) {
        let site = Site { vertex: self.ir.undef(Type::B32), indexed: None };
        for port in 0..self.ports.len() {
            if let Port { variable: Some(variable), scalar, .. } = self.ports[port] {
                let (value, undef) = (self.ir.get(variable), self.ir.undef(scalar.ty()));
                self.output(port, site, value);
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
