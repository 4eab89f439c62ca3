//! Reads vertex attributes with as few loads as their formats allow.

use std::collections::BTreeMap;

use super::formats::{Packing, Texel};
use super::program::Program;
use super::record::Values;
use crate::backend::ir::{Alu, Builder, Op, Slot, Type, Value};
use crate::backend::{Error, Result};
use crate::isa::abi::{SgprInput, VgprInput};
use crate::pipeline::{GraphicsState, VertexAttribute, VertexBinding};

/// A load's immediate offset is below this.
const OFFSET_RANGE: u32 = 4096;

/// Part of one vertex in one binding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    /// The hardware's; 0 for untyped dwords.
    format: u8,
    offset: u32,
}

/// Where a slot's value comes from: a piece, and a channel of it.
type Request = (Piece, u32, Slot);

pub fn attributes(
    program: &mut Program,
    state: &GraphicsState,
    slots: impl Iterator<Item = Slot>,
) -> Result<Values> {
    let b = &mut program.b;
    let mut values = Values::new();
    let mut requests = BTreeMap::<u32, Vec<Request>>::new();
    for slot in slots {
        let Slot::User { location, component } = slot else { continue };
        let Some((attribute, texel, dword)) = find(state, location.into(), component.into())?
        else {
            values.insert(slot, missing_channel(b, component.into(), false));
            continue;
        };
        match piece(state, attribute, texel, dword)? {
            Some((piece, channel)) => {
                requests.entry(attribute.binding).or_default().push((piece, channel, slot));
            }
            None => _ = values.insert(slot, missing_channel(b, dword, texel.is_integer())),
        }
    }
    for (number, mut requests) in requests {
        let binding = binding(state, number)?;
        let table = b.sgpr(SgprInput::VertexBuffers);
        let descriptor = b.load_table(table, 16 * program.vertex_buffers.len() as u32, 4);
        program.vertex_buffers.push(number);
        let index = index(b, binding.instance_divisor);
        requests.sort_unstable();
        let mut rest = requests.as_slice();
        while let Some(&(first, ..)) = rest.first() {
            let channels = rest.iter().map_while(|&(piece, channel, slot)| {
                Some((channel_in(first, piece, channel)?, slot))
            });
            let dwords = channels.clone().last().map_or(1, |(channel, _)| channel + 1);
            let offset = first.offset % OFFSET_RANGE;
            let op = Op::Fetch { format: first.format, offset: offset as u16 };
            let args = [descriptor, index, b.u32(first.offset - offset)];
            let loaded = b.emit(op, Type::of_dwords(dwords), &args);
            values
                .extend(channels.clone().map(|(channel, slot)| (slot, b.extract(loaded, channel))));
            rest = &rest[channels.count()..];
        }
    }
    Ok(values)
}

/// Where a load that begins with `first` has a channel of another piece. Untyped dwords need not
/// be of one attribute: Vulkan lets a vertex be out of bounds as a whole.
fn channel_in(first: Piece, piece: Piece, channel: u32) -> Option<u32> {
    if (first.format, piece.format) != (0, 0) {
        return (piece == first).then_some(channel);
    }
    let distance = piece.offset - first.offset;
    (distance < 16 && distance.is_multiple_of(4)).then_some(distance / 4)
}

fn missing_channel(b: &mut Builder, channel: u32, is_integer: bool) -> Value {
    match channel {
        3 if is_integer => b.u32(1),
        3 => b.float(Type::B32, 1.0),
        _ => b.u32(0),
    }
}

fn binding(state: &GraphicsState, number: u32) -> Result<&VertexBinding> {
    (state.vertex_bindings.iter().find(|binding| binding.binding == number))
        .ok_or_else(|| Error::invalid(format!("vertex binding {number} is not described")))
}

fn unsupported(attribute: &VertexAttribute) -> Error {
    Error::unsupported(format!("vertex format {}", attribute.format.0))
}

/// The attribute that feeds a slot, and which of its dwords does. 64-bit ones may span two locations.
fn find(
    state: &GraphicsState,
    location: u32,
    component: u32,
) -> Result<Option<(&VertexAttribute, Texel, u32)>> {
    let at = |location| state.vertex_attributes.iter().find(|found| found.location == location);
    if let Some(attribute) = at(location) {
        let texel = Texel::of(attribute.format).ok_or_else(|| unsupported(attribute))?;
        return Ok(Some((attribute, texel, component)));
    }
    Ok(location.checked_sub(1).and_then(at).and_then(|attribute| {
        let texel = Texel::of(attribute.format)?;
        (texel.packing == Packing::Bytes(8)).then_some((attribute, texel, 4 + component))
    }))
}

/// `None` if the format lacks the channel.
fn piece(
    state: &GraphicsState,
    attribute: &VertexAttribute,
    texel: Texel,
    dword: u32,
) -> Result<Option<(Piece, u32)>> {
    let channel = if texel.swapped && dword < 3 { 2 - dword } else { dword };
    let (first, count) = match texel.packing {
        Packing::Bytes(bytes @ 4..) => {
            let piece = Piece { format: 0, offset: attribute.offset.wrapping_add(4 * dword) };
            return Ok((4 * dword < bytes * texel.channels).then_some((piece, 0)));
        }
        _ if channel >= texel.channels => return Ok(None),
        // A typed fetch has 1, 2 or 4 channels, and must be aligned to its whole size.
        Packing::Bytes(bytes) => {
            let most = (alignment(state, attribute)? / bytes).clamp(1, 1 << texel.channels.ilog2());
            let first = channel - channel % most;
            (first, most.min(texel.channels - first))
        }
        _ => (0, texel.channels),
    };
    let format = texel.buffer_format(count).ok_or_else(|| unsupported(attribute))?;
    let offset = attribute.offset.wrapping_add(first * texel.alignment());
    Ok(Some((Piece { format, offset }, channel - first)))
}

/// What an attribute's address is a multiple of. The buffer's own is known only from the alignment
/// that each of its attributes must have.
fn alignment(state: &GraphicsState, attribute: &VertexAttribute) -> Result<u32> {
    let neighbours = state.vertex_attributes.iter().filter(|x| x.binding == attribute.binding);
    let of_buffer = neighbours.filter_map(|neighbour| {
        let required = Texel::of(neighbour.format)?.alignment();
        neighbour.offset.is_multiple_of(required).then_some(required)
    });
    let stride = binding(state, attribute.binding)?.stride;
    Ok(1 << (of_buffer.max().unwrap_or(1) | stride | attribute.offset).trailing_zeros())
}

/// The element of a binding that this lane reads.
pub fn index(b: &mut Builder, instance_divisor: Option<u32>) -> Value {
    let (id, base) = match instance_divisor {
        None => (b.vgpr(VgprInput::VertexId), SgprInput::BaseVertex),
        Some(0) => (b.u32(0), SgprInput::BaseInstance),
        Some(divisor) => {
            let instance = b.vgpr(VgprInput::InstanceId);
            (divide(b, instance, divisor), SgprInput::BaseInstance)
        }
    };
    let base = b.sgpr(base);
    b.alu(Alu::IAdd, &[id, base])
}

fn divide(b: &mut Builder, dividend: Value, divisor: u32) -> Value {
    if divisor.is_power_of_two() {
        return b.alu_with(Alu::UShr, dividend, divisor.ilog2());
    }
    let bits = divisor.ilog2() + 1;
    let multiplier = (((1 << bits) - u64::from(divisor)) << 32) / u64::from(divisor) + 1;
    let high = b.alu_with(Alu::UMulHigh, dividend, multiplier as u32);
    let rest = b.alu(Alu::ISub, &[dividend, high]);
    let half = b.alu_with(Alu::UShr, rest, 1);
    let sum = b.alu(Alu::IAdd, &[half, high]);
    b.alu_with(Alu::UShr, sum, bits - 1)
}
