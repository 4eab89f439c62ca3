//! The last stage before the rasterizer, which allocates and exports primitives and vertices.

use super::Lowered;
use super::hardware::Half;
use super::link::Parameters;
use super::program::Program;
use super::record::{Address, Values};
use super::vertex::VertexSource;
use crate::backend::ir::{Alu, Barrier, Builder, Op, Slot, Type, Value};
use crate::backend::{Error, Result};
use crate::isa::Export;
use crate::isa::abi::{HardwareStage, NggAbi, SgprInput, VgprInput};
use crate::pipeline::{Pipeline, Topology};

/// The most lanes in a workgroup without a geometry stage.
const LANES: u32 = 128;
const MAX_DISTANCES: u8 = 8;
/// The distance between the vertices in a primitive export.
pub const INDEX_BITS: u32 = 10;

/// Whether an output matters whatever the fragment stage reads.
pub fn is_rasterized(slot: Slot) -> bool {
    use Slot::*;
    matches!(
        slot,
        Position(_)
            | PointSize
            | ClipDistance(_)
            | CullDistance(_)
            | Layer
            | Viewport
            | ShadingRate
    )
}

/// Without a geometry stage, primitives pass through.
pub fn lower(
    source: &VertexSource,
    parameters: &Parameters,
    pipeline: &Pipeline,
) -> Result<Lowered> {
    let mut program = Program::new(&[(&source.shader, &source.usage)], pipeline)?;
    let exports_id = parameters.holds(Slot::PrimitiveId);
    let shares_id = exports_id && source.off_chip.is_none();
    let b = &mut program.b;
    allocate(b, |b| [12, 22].map(|offset| b.sgpr_field(SgprInput::GroupInfo, offset, 9)));

    b.begin_half(Half::Second);
    let primitive = match shares_id {
        true => share_primitive_id(b, source.state.topology),
        false => b.vgpr(VgprInput::PackedPrimitive),
    };
    export_primitive(b, primitive);
    b.end_if();
    if shares_id {
        b.share();
    }

    b.begin_half(Half::First);
    let mut outputs = source.append(&mut program)?;
    if shares_id {
        let lane = lane_in_workgroup(&mut program, LANES);
        let b = &mut program.b;
        outputs.insert(Slot::PrimitiveId, Address::shared(b, 0, lane, 4).load(b));
    } else if exports_id {
        outputs.insert(Slot::PrimitiveId, program.b.vgpr(VgprInput::PatchId));
    }
    let abi = export_vertex(&mut program, &outputs, parameters, source.usage.writes_memory)?;
    program.b.end_if();
    program.finish(HardwareStage::Ngg(abi), LANES, if shares_id { 4 * LANES } else { 0 })
}

/// Hands the primitive's number to its provoking vertex, and gives its export.
fn share_primitive_id(b: &mut Builder, topology: Topology) -> Value {
    let mut word = input_vertex(b, 0);
    let id = b.vgpr(VgprInput::PrimitiveId);
    Address::shared(b, 0, word, 4).store(b, &[id]);
    let vertices = match topology {
        Topology::Points => 1,
        Topology::Lines | Topology::LinesWithAdjacency => 2,
        _ => 3,
    };
    for vertex in 1..vertices {
        let lane = input_vertex(b, vertex);
        word = b.scaled_sum(lane, 1 << (INDEX_BITS * vertex), word);
    }
    word
}

/// The workgroup lane that has made one of this primitive's vertices.
pub fn input_vertex(b: &mut Builder, vertex: u32) -> Value {
    b.vgpr_field(VgprInput::VertexPair(vertex as u8 / 2), 16 * (vertex % 2), 16)
}

pub fn wave_number(b: &mut Builder) -> Value {
    b.sgpr_field(SgprInput::WaveInfo, 24, 4)
}

pub fn lane_in_workgroup(program: &mut Program, lanes: u32) -> Value {
    let (wave_size, b) = (program.wave_size(), &mut program.b);
    let lane = b.emit(Op::LaneId, Type::B32, &[]);
    let wave = if lanes > wave_size { wave_number(b) } else { b.u32(0) };
    b.scaled_sum(wave, wave_size, lane)
}

/// Has the first wave ask for room for the workgroup's vertices and primitives.
pub fn allocate(b: &mut Builder, counts: impl FnOnce(&mut Builder) -> [Value; 2]) {
    let wave = wave_number(b);
    let is_first = b.alu_with(Alu::IEq, wave, 0);
    b.begin_if(is_first);
    let [vertices, primitives] = counts(b);
    let request = b.scaled_sum(primitives, 1 << 12, vertices);
    b.emit(Op::AllocatePrimitives, Type::Void, &[request]);
    b.end_if();
}

pub fn export_primitive(b: &mut Builder, word: Value) {
    let export = Export { target: Export::PRIMITIVE, done: true, ..Export::default() };
    b.export(export, [Some(word), None, None, None]);
}

/// From SPIR-V's flags, two for the height and then two for the width.
fn shading_rate(b: &mut Builder, flags: Value) -> Value {
    let fields = [(0b1100, 2), (0b11, 4)].map(|(mask, bit)| {
        let rate = b.alu_with(Alu::And, flags, mask);
        let is_coarse = b.alu_with(Alu::UMin, rate, 1);
        b.alu_with(Alu::Shl, is_coarse, bit)
    });
    b.alu(Alu::Or, &fields)
}

pub fn export_vertex(
    program: &mut Program,
    outputs: &Values,
    parameters: &Parameters,
    writes_memory: bool,
) -> Result<NggAbi> {
    let output = |slot| outputs.get(&slot).copied();
    let layer = output(Slot::Layer).or_else(|| program.view_index());
    let b = &mut program.b;
    let count = |slot: fn(u8) -> Slot| match outputs.range(slot(0)..=slot(u8::MAX)).next_back() {
        Some((Slot::ClipDistance(last) | Slot::CullDistance(last), _)) => last.saturating_add(1),
        _ => 0,
    };
    let abi = NggAbi {
        geometry: None,
        writes_point_size: output(Slot::PointSize).is_some(),
        writes_layer: layer.is_some(),
        writes_viewport: output(Slot::Viewport).is_some(),
        writes_shading_rate: output(Slot::ShadingRate).is_some(),
        clip_distances: count(Slot::ClipDistance),
        cull_distances: count(Slot::CullDistance),
        parameters: parameters.names(),
    };
    if abi.clip_distances.saturating_add(abi.cull_distances) > MAX_DISTANCES {
        return Err(Error::invalid(format!("more than {MAX_DISTANCES} clip and cull distances")));
    }

    let mut or_else = |slot, default| {
        let written = output(slot).filter(|&value| !b.is_undef(value));
        Some(written.unwrap_or_else(|| b.float(Type::B32, default)))
    };
    let position = [0, 1, 2, 3].map(|axis| or_else(Slot::Position(axis), f64::from(axis / 3)));
    let clip = (0..abi.clip_distances).map(Slot::ClipDistance);
    let distances = clip.chain((0..abi.cull_distances).map(Slot::CullDistance));
    let distances: Vec<_> = distances.map(|slot| or_else(slot, 0.0)).collect();
    let mut positions = vec![position];
    if abi.writes_point_size || abi.writes_layer || abi.writes_viewport || abi.writes_shading_rate {
        let viewport = output(Slot::Viewport).map(|index| b.alu_with(Alu::Shl, index, 16));
        let indices = layer.into_iter().chain(viewport).reduce(|x, y| b.alu(Alu::Or, &[x, y]));
        let rate = output(Slot::ShadingRate).map(|flags| shading_rate(b, flags));
        positions.push([output(Slot::PointSize), rate, indices, None]);
    }
    let padded = |four: &[Option<Value>]| std::array::from_fn(|index| *four.get(index)?);
    positions.extend(distances.chunks(4).map(padded));

    // With no parameter to wait for, fragments may start as soon as the position is known.
    if writes_memory && abi.parameters.is_empty() {
        let release = Barrier { memory: true, device: true, ..Barrier::default() };
        b.emit(Op::Barrier(release), Type::Void, &[]);
    }
    let last = Export::POSITION + positions.len() as u8 - 1;
    for (target, sources) in (Export::POSITION..).zip(positions) {
        b.export(Export { target, done: target == last, ..Export::default() }, sources);
    }
    for (target, slots) in (Export::PARAMETER..).zip(parameters.iter()) {
        b.export(Export { target, ..Export::default() }, slots.map(|slot| output(slot?)));
    }
    Ok(abi)
}
