//! AMD's sets of extended instructions.

use anyhow::{Context, Result, bail, ensure};
use smallvec::smallvec;
use spirv::BuiltIn;

use super::Decoder;
use super::builder::Builder;
use super::module::Id;
use crate::verify::interpreter::float::FloatOp::{self, Compare, Max, Min};
use crate::verify::interpreter::float::LESS;
use crate::verify::interpreter::integer::IntOp;
use crate::verify::interpreter::program::{Operation, Slot, Slots};

impl Builder {
    /// The face of a cube that a direction points at, and the coordinates on it, from 0 to 1.
    fn cube_face(&mut self, [x, y, z]: [Slot; 3]) -> [Slot; 3] {
        let (_, [is_y, is_z]) = self.major_axis([x, y, z]);
        let [minus_x, minus_y, minus_z] =
            [x, y, z].map(|axis| self.float(FloatOp::Negate, 32, &[axis]));
        let faces = [
            (0.0, [minus_z, minus_y, x]),
            (1.0, [z, minus_y, minus_x]),
            (2.0, [x, z, y]),
            (3.0, [x, minus_z, minus_y]),
            (4.0, [x, minus_y, z]),
            (5.0, [minus_x, minus_y, minus_z]),
        ];
        let faces = faces.map(|(number, [s, t, major])| [self.real(number, 32), s, t, major]);
        let is_negative = [x, y, z].map(|axis| self.float_with(Compare(LESS), 32, axis, 0.0));
        let [number, s, t, major] = [0, 1, 2, 3].map(|part| {
            let [on_x, on_y, on_z] = [0, 1, 2].map(|axis| {
                self.select(is_negative[axis], faces[2 * axis + 1][part], faces[2 * axis][part])
            });
            let sideways = self.select(is_y, on_y, on_x);
            self.select(is_z, on_z, sideways)
        });
        let [s, t] = [s, t].map(|coordinate| {
            let ratio = self.float(FloatOp::Div, 32, &[coordinate, major]);
            let half = self.float_with(FloatOp::Mul, 32, ratio, 0.5);
            self.float_with(FloatOp::Add, 32, half, 0.5)
        });
        [number, s, t]
    }
}

impl Decoder<'_> {
    fn components<const N: usize>(&mut self, id: Option<&Id>) -> Result<[Slot; N]> {
        let slots = self.numeric(*id.context("an instruction lacks an operand")?)?.0;
        slots.as_slice().try_into().ok().with_context(|| format!("not a vector of {N}"))
    }

    /// The minimum, maximum and middle of three, each for floats, unsigned and signed integers.
    pub(super) fn trinary(&mut self, number: u32, ids: &[Id]) -> Result<Slots> {
        ensure!((1..=9).contains(&number), "SPV_AMD_shader_trinary_minmax {number}");
        self.each(ids, |b, w, [x, y, z]| {
            let mut pick = |greater: bool, operands: [Slot; 2]| match (number - 1) % 3 {
                0 => b.float(if greater { Max } else { Min }, w, &operands),
                1 => b.int(if greater { IntOp::UMax } else { IntOp::UMin }, w, &operands),
                _ => b.int(if greater { IntOp::SMax } else { IntOp::SMin }, w, &operands),
            };
            let (low, high) = (pick(false, [x, y]), pick(true, [x, y]));
            let capped = pick(false, [high, z]);
            match (number - 1) / 3 {
                0 => pick(false, [low, z]),
                1 => pick(true, [high, z]),
                _ => pick(true, [low, capped]),
            }
        })
    }

    pub(super) fn gcn(&mut self, number: u32, ids: &[Id]) -> Result<Slots> {
        Ok(match number {
            1 | 2 => {
                let direction = self.components(ids.first())?;
                let [face, s, t] = self.b.cube_face(direction);
                if number == 1 { smallvec![face] } else { smallvec![s, t] }
            }
            3 => {
                let of_device = self.b.bits(0);
                smallvec![self.b.emit(Operation::Clock, &[of_device])]
            }
            _ => bail!("SPV_AMD_gcn_shader {number}"),
        })
    }

    /// The two swizzles, the write to one invocation, and the count of the bits below a lane.
    pub(super) fn amd_ballot(&mut self, number: u32, ids: &[Id]) -> Result<Slots> {
        let own = self.builtin(BuiltIn::SubgroupLocalInvocationId);
        let source = match number {
            1 => {
                let offsets: [Slot; 4] = self.components(ids.get(1))?;
                let b = &mut self.b;
                let corner = b.int_with(IntOp::And, 32, own, 3);
                let offset = (1..4).fold(offsets[0], |offset, n| {
                    let is_it = b.int_with(IntOp::Equal, 32, corner, n as u64);
                    b.select(is_it, offsets[n], offset)
                });
                let parts =
                    [b.int_with(IntOp::And, 32, own, !3), b.int(IntOp::Index(4), 32, &[offset])];
                b.int(IntOp::Or, 32, &parts)
            }
            2 => {
                let masks: [Slot; 3] = self.components(ids.get(1))?;
                let b = &mut self.b;
                let [and, or, xor] = masks.map(|mask| b.int(IntOp::Index(32), 32, &[mask]));
                let and = b.int_with(IntOp::Or, 32, and, 32);
                let steps = [(IntOp::And, and), (IntOp::Or, or), (IntOp::Xor, xor)];
                steps.into_iter().fold(own, |lane, (op, mask)| b.int(op, 32, &[lane, mask]))
            }
            3 => {
                let [lane] = self.components(ids.get(2))?;
                let size = self.builtin(BuiltIn::SubgroupSize);
                let (exists, is_uniform) =
                    (self.b.int(IntOp::ULess, 32, &[lane, size]), self.b.is_uniform(lane));
                let is_valid = self.b.int(IntOp::And, 1, &[exists, is_uniform]);
                let is_written = self.b.int(IntOp::Equal, 32, &[own, lane]);
                let is_written = self.b.require(is_written, is_valid);
                return self.each(ids, |b, _, [kept, written]| {
                    let is_valid = b.is_uniform(written);
                    let written = b.require(written, is_valid);
                    b.select(is_written, written, kept)
                });
            }
            4 => {
                let ([mask], zero) = (self.components(ids.first())?, self.b.bits(0));
                let below = self.b.int(IntOp::UExtract, 64, &[mask, zero, own]);
                return Ok(smallvec![self.b.int(IntOp::BitCount, 64, &[below])]);
            }
            _ => bail!("SPV_AMD_shader_ballot {number}"),
        };
        let (active, zero) = (self.b.active_lanes(), self.b.bits(0));
        let shifted = self.b.int(IntOp::ShiftRight, 64, &[active, source]);
        let is_active = self.b.int_with(IntOp::And, 64, shifted, 1);
        self.each(ids, |b, _, [value]| {
            let moved = b.emit(Operation::Shuffle { in_quad: false }, &[value, source]);
            b.select(is_active, moved, zero)
        })
    }

    pub(super) fn explicit_vertex(&mut self, number: u32, ids: &[Id]) -> Result<Slots> {
        let (1, &[interpolant, vertex]) = (number, ids) else {
            bail!("SPV_AMD_shader_explicit_vertex_parameter {number}")
        };
        let vertex = self.literal(vertex)?;
        ensure!(vertex < 3, "an input at vertex {vertex} of a triangle");
        self.input_at_vertex(interpolant, vertex as u32)
    }
}
