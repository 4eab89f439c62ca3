//! A stage's inputs and outputs: which scalar has which location, and interpolation on request.

use anyhow::{Context, Result, bail};
use spirv::{BuiltIn, Decoration, GlslStd450Op as Glsl};

use super::Decoder;
use super::builder::Role;
use super::module::Id;
use super::pointers::{Place, Pointer, Scalars};
use super::types::Type;
use crate::pipeline::StageKind;
use crate::verify::interpreter::float::FloatOp;
use crate::verify::interpreter::program::{
    Class, Meaning, Operation, Port, Qualifiers, Scalar, Slot, Slots, Term,
};

/// What the decorations met so far say of the next scalar.
#[derive(Clone, Copy, Default)]
struct Cursor {
    location: u32,
    component: u32,
    builtin: Option<(BuiltIn, u32)>,
    vertex: Option<u32>,
    qualifiers: Qualifiers,
}

impl Decoder<'_> {
    pub(super) fn shares_outputs(&self) -> bool {
        self.stage.kind == StageKind::TessellationControl
    }

    fn decorate(&self, cursor: &mut Cursor, id: Id, member: Option<u32>) -> Result<()> {
        let get = |decoration| self.module.decoration(id, member, decoration);
        cursor.location = get(Decoration::Location).unwrap_or(cursor.location);
        cursor.component = get(Decoration::Component).unwrap_or(0);
        if let Some(builtin) = get(Decoration::BuiltIn) {
            cursor.builtin = Some((BuiltIn::from_u32(builtin).context("an unknown built-in")?, 0));
        }
        let qualifiers = &mut cursor.qualifiers;
        qualifiers.flat |= get(Decoration::Flat).is_some();
        qualifiers.linear |= get(Decoration::NoPerspective).is_some();
        qualifiers.centroid |= get(Decoration::Centroid).is_some();
        qualifiers.sample |= get(Decoration::Sample).is_some();
        if let Some((builtin, _)) = cursor.builtin {
            use BuiltIn::*;
            qualifiers.linear |= matches!(
                builtin,
                BaryCoordNoPerspKHR
                    | BaryCoordNoPerspAMD
                    | BaryCoordNoPerspCentroidAMD
                    | BaryCoordNoPerspSampleAMD
            );
            qualifiers.centroid |=
                matches!(builtin, BaryCoordSmoothCentroidAMD | BaryCoordNoPerspCentroidAMD);
            qualifiers.sample |=
                matches!(builtin, BaryCoordSmoothSampleAMD | BaryCoordNoPerspSampleAMD);
        }
        // The second source of dual-source blending takes the place of location 1.
        cursor.location = cursor.location.saturating_add(get(Decoration::Index).unwrap_or(0));
        Ok(())
    }

    fn walk(&self, ty: Id, cursor: &mut Cursor, ports: &mut Vec<Port>) -> Result<()> {
        match self.types.get(ty)? {
            Type::Struct(members) => {
                for (index, &member) in (0..).zip(members.iter()) {
                    let mut inner = *cursor;
                    self.decorate(&mut inner, ty, Some(index))?;
                    self.walk(member, &mut inner, ports)?;
                    cursor.location = inner.location;
                }
            }
            Type::Array(element, length) | Type::Matrix(element, length) => {
                (0..*length).try_for_each(|_| self.walk(*element, cursor, ports))?;
            }
            _ => {
                let scalar = self.types.scalar(ty)?;
                let mut component = cursor.component;
                for _ in 0..self.types.scalars(ty)? {
                    let location = cursor.location.saturating_add(component / 4);
                    let meaning = match &mut cursor.builtin {
                        Some((builtin, index)) => {
                            *index += 1;
                            Meaning::BuiltIn(*builtin, *index - 1)
                        }
                        None => Meaning::User { location, component: component % 4 },
                    };
                    // Some compilers forget `Flat` on what cannot be interpolated.
                    let flat = cursor.qualifiers.flat
                        || scalar.class != Class::Float
                        || scalar.width == 64;
                    let qualifiers = Qualifiers { flat, ..cursor.qualifiers };
                    ports.push(Port {
                        meaning,
                        vertex: cursor.vertex,
                        scalar,
                        qualifiers,
                        slot: 0,
                        site: 0,
                    });
                    component = component.saturating_add(if scalar.width == 64 { 2 } else { 1 });
                }
                cursor.location = cursor.location.saturating_add(component.div_ceil(4));
            }
        }
        Ok(())
    }

    /// One port for each scalar of a variable, in order.
    fn ports(&self, id: Id, ty: Id, sees_vertices: bool) -> Result<Vec<Port>> {
        self.size(ty)?;
        let mut cursor = Cursor::default();
        self.decorate(&mut cursor, id, None)?;
        let is_per_vertex = |element: Id| {
            use BuiltIn::{ClipDistance, CullDistance, PointSize, Position};
            let is_patch = self.decoration(id, Decoration::Patch).is_some()
                || self.module.decoration(element, Some(0), Decoration::Patch).is_some();
            let builtin = cursor.builtin.map_or(Position, |(builtin, _)| builtin);
            sees_vertices
                && !is_patch
                && matches!(builtin, Position | PointSize | ClipDistance | CullDistance)
        };
        let mut ports = Vec::new();
        match *self.types.get(ty)? {
            Type::Array(element, length) if is_per_vertex(element) => {
                for vertex in 0..length {
                    self.walk(element, &mut Cursor { vertex: Some(vertex), ..cursor }, &mut ports)?;
                }
            }
            _ => self.walk(ty, &mut cursor, &mut ports)?,
        }
        Ok(ports)
    }

    fn add_input(&mut self, port: Port) -> Slot {
        let slot = self.b.allocate(Role::Input { is_read: false }, 1);
        let site = self.site(port.meaning.key(), port.scalar);
        self.program.inputs.push(Port { slot, site, ..port });
        slot
    }

    /// A fragment input is followed by its values at the primitive's three vertices.
    pub(super) fn input_variable(&mut self, id: Id, ty: Id) -> Result<Scalars> {
        let is_fragment = self.stage.kind == StageKind::Fragment;
        let sees_vertices = match self.stage.kind {
            StageKind::Vertex | StageKind::Compute => false,
            StageKind::Fragment => self.decoration(id, Decoration::PerVertexKHR).is_some(),
            _ => true,
        };
        let ports = self.ports(id, ty, sees_vertices)?;
        let variable = self.b.roles.len() as Slot;
        for &port in &ports {
            self.add_input(port);
        }
        for vertex in (0..3).filter(|_| is_fragment) {
            for &port in &ports {
                self.add_input(Port { vertex: Some(vertex), ..port });
            }
        }
        Ok(Scalars { shared: false, variable, length: ports.len() as u32, offset: 0, index: None })
    }

    pub(super) fn output_variable(&mut self, id: Id, ty: Id, first: u32) -> Result<()> {
        let ports = self.ports(id, ty, self.shares_outputs())?;
        self.program.outputs.extend((first..).zip(ports).map(|(slot, port)| Port { slot, ..port }));
        Ok(())
    }

    /// An input that the module need not declare.
    pub(super) fn implicit_input(&mut self, meaning: Meaning, scalar: Scalar) -> Slot {
        let known =
            self.program.inputs.iter().find(|port| port.meaning == meaning).map(|port| port.slot);
        let port = Port {
            meaning,
            vertex: None,
            scalar,
            qualifiers: Qualifiers::default(),
            slot: 0,
            site: 0,
        };
        let slot = known.unwrap_or_else(|| self.add_input(port));
        self.b.read(slot)
    }

    pub(super) fn builtin(&mut self, builtin: BuiltIn) -> Slot {
        self.implicit_input(Meaning::BuiltIn(builtin, 0), Scalar::WORD)
    }

    /// A pointer to a fragment's input, where it points, and the first port there.
    fn interpolant(&mut self, id: Id) -> Result<(Pointer, Scalars, Port)> {
        let pointer = self.pointer(id)?;
        if let Place::Scalars(scalars) = pointer.place
            && self.stage.kind == StageKind::Fragment
            && let Some(&port) = self
                .program
                .inputs
                .iter()
                .find(|port| port.slot == scalars.variable + scalars.offset)
        {
            return Ok((pointer, scalars, port));
        }
        bail!("an interpolation of something that is no input")
    }

    pub(super) fn input_at_vertex(&mut self, interpolant: Id, vertex: u32) -> Result<Slots> {
        let (pointer, scalars, _) = self.interpolant(interpolant)?;
        let variable = scalars.variable + (vertex + 1) * scalars.length;
        self.load(Pointer { place: Place::Scalars(Scalars { variable, ..scalars }), ..pointer })
    }

    pub(super) fn interpolate(&mut self, op: Glsl, interpolant: Id, argument: Id) -> Result<Slots> {
        let (pointer, _, Port { qualifiers, scalar, .. }) = self.interpolant(interpolant)?;
        if qualifiers.flat {
            return self.load(pointer);
        }
        let offset: Slots = match op {
            Glsl::InterpolateAtSample => {
                let sample = self.scalar(argument)?;
                let position = self.b.emit_many(Operation::SamplePosition, 2, &[sample]);
                position.iter().map(|&x| self.b.float_with(FloatOp::Sub, 32, x, 0.5)).collect()
            }
            Glsl::InterpolateAtOffset => {
                self.each(&[argument], |b, width, [x]| b.float(FloatOp::Convert(width), 32, &[x]))?
            }
            _ => Slots::new(),
        };
        let weights = [0, 1].map(|axis| {
            let meaning = |term| Meaning::Barycentric { linear: qualifiers.linear, axis, term };
            let start = if offset.is_empty() { Term::Centroid } else { Term::Center };
            let mut weight = self.implicit_input(meaning(start), Scalar::FLOAT);
            for (&distance, term) in offset.iter().zip([Term::PerPixelInX, Term::PerPixelInY]) {
                let slope = self.implicit_input(meaning(term), Scalar::FLOAT);
                weight = self.b.float(FloatOp::Fma, 32, &[slope, distance, weight]);
            }
            weight
        });
        let corners = (0..3).map(|vertex| self.input_at_vertex(interpolant, vertex));
        let corners = corners.collect::<Result<Vec<_>>>()?;
        let component = |n: usize| {
            let at = [0, 1, 2]
                .map(|v: usize| self.b.float(FloatOp::Convert(scalar.width), 32, &[corners[v][n]]));
            let mut value = at[0];
            for (weight, corner) in weights.into_iter().zip([at[1], at[2]]) {
                let side = self.b.float(FloatOp::Sub, 32, &[corner, at[0]]);
                value = self.b.float(FloatOp::Fma, 32, &[side, weight, value]);
            }
            self.b.float(FloatOp::Convert(32), scalar.width, &[value])
        };
        Ok((0..corners[0].len()).map(component).collect())
    }
}
