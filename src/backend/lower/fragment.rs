//! The fragment stage: its attributes, its built-in inputs and its exports.

use super::Lowered;
use super::color::{self, Target};
use super::link::{self, MAX_PARAMETERS, Parameters};
use super::program::Program;
use super::record::Values;
use super::usage::Usage;
use crate::backend::ir::{Alu, Barrier, Builder, Op, Shader, Slot, System, Type, Value, WaveOp};
use crate::backend::{Error, Result};
use crate::isa::Export;
use crate::isa::abi::{
    Attribute, AttributeSource, ExportFormat, FragmentAbi, HardwareStage, Interpolation, SgprInput,
    VgprInput, ring,
};
use crate::pipeline::{GraphicsState, Pipeline};

/// Also gives what the stage before it has to export.
pub fn lower(
    mut shader: Shader,
    is_linked: bool,
    pipeline: &Pipeline,
    state: &GraphicsState,
) -> Result<(Lowered, Parameters)> {
    let targets = color::targets(state)?;
    link::keep_outputs(&mut shader, |slot| match slot {
        Slot::User { location, component } => (targets.get(usize::from(location)))
            .is_some_and(|target| target.channels >> component & 1 != 0),
        _ => true,
    });
    let usage = Usage::of(&shader);
    let parameters = Parameters::of_inputs(&usage)?;
    let samples = state.samples.max(1);
    let per_sample = samples > 1 && (shader.per_sample || state.sample_shading);
    let inner_coverage = usage.systems.contains(&System::FullyCovered);
    if inner_coverage && usage.systems.contains(&System::SampleMask) {
        return Err(Error::unsupported("reading both FullyCovered and SampleMask"));
    }
    let mut stage = Fragment {
        parameters: &parameters,
        samples,
        interpolates_at_samples: per_sample && state.sample_shading,
        outputs: Values::new(),
        abi: FragmentAbi {
            per_sample,
            discards: usage.discards,
            inner_coverage,
            ..FragmentAbi::default()
        },
    };
    let mut program = Program::new(&[(&shader, &usage)], pipeline)?;
    program.append(&shader, |b: &mut Builder, op, args: &[Value]| stage.lower(b, op, args))?;
    stage.export(&mut program.b, &targets);

    let mut abi = stage.abi;
    if abi.attributes.len() > MAX_PARAMETERS {
        return Err(link::too_many_varyings());
    }
    if !is_linked {
        let names = parameters.names();
        for attribute in &mut abi.attributes {
            if let AttributeSource::Parameter(index) = attribute.source {
                attribute.source = AttributeSource::Unlinked(names[usize::from(index)]);
            }
        }
    }
    Ok((program.finish(HardwareStage::Fragment(abi), shader.wave_size, 0)?, parameters))
}

/// Where in the primitive an input is read.
#[derive(Clone, Copy)]
enum At {
    Flat,
    Vertex(u8),
    Weights([Value; 2]),
}

fn await_overlapped_waves(b: &mut Builder) -> Value {
    let collision = b.sgpr(SgprInput::Collision);
    let overlaps = b.alu_with(Alu::ILt, collision, 0);
    b.begin_if(overlaps);
    let [own, newest, packer] =
        [(0, 10), (16, 10), (28, 2)].map(|(offset, count)| b.bit_field(collision, offset, count));
    let enabled = b.u32(1);
    let packer = b.scaled_sum(packer, 2, enabled);
    b.emit(Op::Wave(WaveOp::JoinPacker), Type::Void, &[packer]);
    // The numbers wrap. With this added, they rise up to this wave's.
    let shift = b.not(own);
    let newest = b.alu(Alu::IAdd, &[newest, shift]);
    b.begin_loop();
    let exiting = b.emit(Op::Wave(WaveOp::ExitingWave), Type::B32, &[]);
    let exiting = b.alu(Alu::IAdd, &[exiting, shift]);
    let is_past = b.alu(Alu::ULt, &[newest, exiting]);
    b.break_if(is_past);
    b.emit(Op::Wave(WaveOp::Sleep), Type::Void, &[]);
    b.end_loop();
    b.end_if();
    let acquire = Barrier { memory: true, device: true, acquire: true, ..Barrier::default() };
    b.emit(Op::Barrier(acquire), Type::Void, &[])
}

struct Fragment<'a> {
    parameters: &'a Parameters,
    samples: u32,
    /// Whatever the inputs are declared with.
    interpolates_at_samples: bool,
    outputs: Values,
    abi: FragmentAbi,
}

impl Fragment<'_> {
    fn lower(&mut self, b: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
        Some(match op {
            Op::System(system) => self.system(b, system)?,
            Op::Input(slot) if b.is_undef(args[0]) => self.varying(b, slot, At::Flat)?,
            Op::Input(slot) => {
                let first = self.varying(b, slot, At::Vertex(0))?;
                (1..3).try_fold(first, |chosen, vertex| {
                    let is_this = b.alu_with(Alu::IEq, args[0], vertex.into());
                    let this = self.varying(b, slot, At::Vertex(vertex))?;
                    Some(b.select(is_this, this, chosen))
                })?
            }
            Op::Interlock => {
                self.abi.ordered = true;
                await_overlapped_waves(b)
            }
            Op::Interpolate(slot) => {
                let at = self.location(b, [args[0], args[1]]);
                self.varying(b, slot, At::Weights(at))?
            }
            Op::SamplePosition(_) if self.samples == 1 => b.float(Type::B32, 0.5),
            Op::SamplePosition(axis) => {
                let (table, pair) =
                    (b.sgpr(SgprInput::RingTable), b.alu_with(Alu::Shl, args[0], 3));
                let first = ring::SAMPLE_POSITIONS + 8 * (self.samples.min(64) - 1);
                b.load_table_at(table, pair, first + 4 * u32::from(axis), 1)
            }
            Op::Output(slot) => {
                self.outputs.insert(slot, args[1]);
                b.nothing()
            }
            _ => return None,
        })
    }

    /// Under sample shading, an input that names no other place is read at the sample.
    fn location(&self, b: &mut Builder, barycentrics: [Value; 2]) -> [Value; 2] {
        use Interpolation::*;
        let mode = match barycentrics.map(|value| b[value].op) {
            [Op::Vgpr(VgprInput::Barycentric(mode, _)), Op::Vgpr(_)] => mode,
            _ => return barycentrics,
        };
        let at_sample = match mode {
            PerspectiveCenter if self.interpolates_at_samples => PerspectiveSample,
            LinearCenter if self.interpolates_at_samples => LinearSample,
            _ => return barycentrics,
        };
        [0, 1].map(|axis| b.vgpr(VgprInput::Barycentric(at_sample, axis)))
    }

    fn varying(&mut self, b: &mut Builder, slot: Slot, at: At) -> Option<Value> {
        let (parameter, channel) = self.parameters.find(slot)?;
        Some(self.attribute(b, AttributeSource::Parameter(parameter), channel, at))
    }

    /// A parameter is seen through one attribute for each way in which it is read.
    fn attribute(
        &mut self,
        b: &mut Builder,
        source: AttributeSource,
        channel: u8,
        at: At,
    ) -> Value {
        let (wanted, attributes) = (
            Attribute {
                source,
                flat: matches!(at, At::Flat),
                per_vertex: matches!(at, At::Vertex(_)),
            },
            &mut self.abi.attributes,
        );
        let index = attributes.iter().position(|&found| found == wanted).unwrap_or_else(|| {
            attributes.push(wanted);
            attributes.len() - 1
        });
        let vertex = if let At::Vertex(vertex) = at { vertex } else { 0 };
        let op = Op::Attribute { attribute: index as u8, channel, vertex };
        let mask = b.sgpr(SgprInput::PrimitiveMask);
        match at {
            At::Weights([i, j]) => b.emit(op, Type::B32, &[mask, i, j]),
            _ => b.emit(op, Type::B32, &[mask]),
        }
    }

    fn barycentric(&self, b: &mut Builder, mode: Interpolation, axis: u8) -> Value {
        use Interpolation::*;
        // A pixel's only sample is at its center.
        let mode = match mode {
            PerspectiveSample | PerspectiveCentroid if self.samples == 1 => PerspectiveCenter,
            LinearSample | LinearCentroid if self.samples == 1 => LinearCenter,
            _ => mode,
        };
        b.vgpr(VgprInput::Barycentric(mode, axis))
    }

    fn system(&mut self, b: &mut Builder, system: System) -> Option<Value> {
        Some(match system {
            System::Barycentric(mode, axis) => self.barycentric(b, mode, axis),
            System::FragCoord(3) => {
                let w = b.vgpr(VgprInput::FragCoord(3));
                b.alu(Alu::FRcp, &[w])
            }
            System::FragCoord(axis) => b.vgpr(VgprInput::FragCoord(axis)),
            System::PointCoord(axis) => {
                let center = Interpolation::PerspectiveCenter;
                let at = [0, 1].map(|axis| self.barycentric(b, center, axis));
                self.attribute(b, AttributeSource::PointCoord, axis, At::Weights(at))
            }
            System::FrontFacing => {
                let operands = [b.u32(0), b.vgpr(VgprInput::FrontFace)];
                b.alu(Alu::FLt, &operands)
            }
            System::SampleId if !self.abi.per_sample => b.u32(0),
            System::SampleId => b.vgpr_field(VgprInput::Ancillary, 8, 4),
            System::SampleMask if !self.abi.per_sample => b.vgpr(VgprInput::Coverage),
            System::SampleMask => {
                let operands = [b.u32(1), self.system(b, System::SampleId)?];
                let operands = [b.alu(Alu::Shl, &operands), b.vgpr(VgprInput::Coverage)];
                b.alu(Alu::And, &operands)
            }
            System::ShadingRate => {
                let [width, height] =
                    [2, 4].map(|offset| b.vgpr_field(VgprInput::Ancillary, offset, 2));
                b.scaled_sum(width, 4, height)
            }
            System::FullyCovered => {
                let coverage = b.vgpr(VgprInput::Coverage);
                b.dword_to_bool(coverage)
            }
            System::Layer => b.vgpr_field(VgprInput::Ancillary, 16, 13),
            _ => return None,
        })
    }

    fn export(&mut self, b: &mut Builder, targets: &[Target]) {
        self.outputs.retain(|_, &mut value| !b.is_undef(value));
        let output = |slot| self.outputs.get(&slot).copied();
        let mut exports = Vec::new();
        let [depth, stencil, mask] = [Slot::Depth, Slot::Stencil, Slot::SampleMask].map(output);
        if depth.or(stencil).or(mask).is_some() {
            exports.push((Export::DEPTH, ([depth, stencil, mask, None], false)));
        }
        let abi = &mut self.abi;
        [abi.writes_depth, abi.writes_stencil, abi.writes_sample_mask] =
            [depth, stencil, mask].map(|value| value.is_some());
        for (location, target) in (0..).zip(targets) {
            let color = [0, 1, 2, 3].map(|component| output(Slot::User { location, component }));
            if color != [None; 4] {
                abi.color_exports.resize(location.into(), ExportFormat::Zero);
                abi.color_exports.push(target.format);
                exports.push((location, target.sources(b, color)));
            }
        }
        if exports.is_empty() && abi.discards {
            exports.push((Export::NULL, ([None; 4], false)));
        }
        for (index, &(target, (sources, compressed))) in exports.iter().enumerate() {
            let done = index + 1 == exports.len();
            b.export(Export { target, enabled: 0, compressed, done, valid_mask: done }, sources);
        }
    }
}
