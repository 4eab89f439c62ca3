//! Descriptors and push constants: where they lie, and which get a user SGPR.

use std::collections::BTreeSet;

use super::usage::{Usage, dwords_of, fixed_bytes};
use crate::backend::ir::{
    Access, Alu, Builder, DescriptorPart, HEAP_DATA, Op, RESOURCE_HEAP, SAMPLER_HEAP, Space,
    System, Type, Value,
};
use crate::backend::{Error, Result};
use crate::isa::abi::{DescriptorPlacement, POINTER_HIGH, SgprInput};
use crate::pipeline::{Binding, DescriptorKind, Layout};

const FMASK_OFFSET: u32 = 32;
const COMBINED_SAMPLER_OFFSET: u32 = 80;
/// A buffer descriptor's last word: channels in order, 32-bit floats, bounds checked in bytes.
const RAW_BUFFER: u32 = 0x3101_6fac;

pub struct Resources {
    bindings: Vec<(DescriptorPlacement, Binding)>,
    has_set_table: bool,
    /// The push constants' dwords that are in SGPRs.
    inlined: Vec<u8>,
}

impl Resources {
    /// Shares out `user_sgprs` between what the stages of one executable use.
    pub fn plan(layout: &Layout, usages: &[&Usage], user_sgprs: usize) -> Result<Self> {
        let used: BTreeSet<_> = usages.iter().flat_map(|usage| &usage.bindings).collect();
        let heaps = [RESOURCE_HEAP, SAMPLER_HEAP]
            .iter()
            .filter(|&&heap| used.iter().any(|&&(set, _)| set == heap))
            .count();
        let used = used.into_iter().filter(|&&(set, _)| heap(set).is_none());
        let bindings = used.map(|&(set, binding)| place(layout, set.into(), binding));
        let bindings = bindings.collect::<Result<Vec<_>>>()?;
        let dwords: BTreeSet<_> = usages.iter().flat_map(|usage| &usage.push_constants).collect();
        let mut inlined: Vec<u8> = dwords.iter().filter_map(|&&at| at.try_into().ok()).collect();

        let systems = usages.iter().flat_map(|usage| &usage.systems);
        let mut free =
            user_sgprs - heaps - systems.filter(|&&system| takes_user_sgpr(system)).count();
        let in_sets = || bindings.iter().map(|(place, _)| place).filter(|place| !place.dynamic);
        let sets = in_sets().map(|place| place.set).collect::<BTreeSet<_>>().len();
        let needs_pointer = usages.iter().any(|usage| usage.indexes_push_constants)
            || in_sets().count() < bindings.len()
            || inlined.len() < dwords.len();
        let has_set_table = sets + usize::from(needs_pointer || !dwords.is_empty()) > free;
        free -= if has_set_table { 1 } else { sets };
        if needs_pointer || inlined.len() > free {
            inlined.truncate(free - 1);
        }
        Ok(Self { bindings, has_set_table, inlined })
    }

    pub fn placements(&self) -> Vec<DescriptorPlacement> {
        self.bindings.iter().map(|&(place, _)| place).collect()
    }

    pub fn descriptor(
        &self,
        b: &mut Builder,
        (set, binding): (u8, u32),
        part: DescriptorPart,
        index: Value,
    ) -> Value {
        if let Some(heap) = heap(set) {
            let pointer = b.sgpr(heap);
            return match part {
                _ if binding == HEAP_DATA => raw_buffer(b, pointer, i32::MAX as u32),
                DescriptorPart::Image => b.load_table_at(pointer, index, 0, 8),
                DescriptorPart::Fmask => b.load_table_at(pointer, index, FMASK_OFFSET, 8),
                _ => b.load_table_at(pointer, index, 0, 4),
            };
        }
        let key = |(place, _): &(DescriptorPlacement, _)| (place.set, place.binding);
        let found = self.bindings.binary_search_by_key(&(set.into(), binding), key);
        let (place, binding) = self.bindings[found.expect("a live descriptor has a place")];
        let pointer = if place.dynamic {
            b.sgpr(SgprInput::PushConstants)
        } else if self.has_set_table {
            let table = b.sgpr(SgprInput::DescriptorSetTable);
            b.load_table(table, 4 * u32::from(set), 1)
        } else {
            b.sgpr(SgprInput::DescriptorSet(set))
        };
        let (offset, dwords) = match (part, binding.kind) {
            (DescriptorPart::Buffer, DescriptorKind::InlineUniformBlock) => {
                let address = b.alu_with(Alu::IAdd, pointer, place.offset);
                return raw_buffer(b, address, binding.count.next_multiple_of(4));
            }
            (DescriptorPart::Image, _) => (0, 8),
            (DescriptorPart::Fmask, _) => (FMASK_OFFSET, 8),
            (DescriptorPart::Sampler, DescriptorKind::CombinedImageSampler) => {
                (COMBINED_SAMPLER_OFFSET, 4)
            }
            (DescriptorPart::Buffer | DescriptorPart::Sampler, _) => (0, 4),
        };
        let element = b.alu_with(Alu::IMul, index, place.stride);
        b.load_table_at(pointer, element, place.offset + offset, dwords)
    }

    pub fn push_constant(&self, b: &mut Builder, access: Access, ty: Type, offset: Value) -> Value {
        let Some(bytes) = fixed_bytes(b, access, ty, offset) else {
            let pointer = b.sgpr(SgprInput::PushConstants);
            let base = b.widen_pointer(pointer);
            let access = Access { space: Space::Global, read_only: true, ..access };
            return b.emit(Op::Load(access), ty, &[base, offset]);
        };
        if ty.dwords() > 1 {
            let parts: Vec<_> = dwords_of(&bytes).map(|at| self.push_dword(b, at)).collect();
            return b.emit(Op::Tuple, ty, &parts);
        }
        let dword = self.push_dword(b, bytes.start / 4);
        if access.narrow_bytes == 0 {
            return dword;
        }
        let field = b.bit_field(dword, 8 * (bytes.start % 4), 8 * u32::from(access.narrow_bytes));
        b.convert(Alu::Truncate, ty, field)
    }

    fn push_dword(&self, b: &mut Builder, dword: u32) -> Value {
        match u8::try_from(dword) {
            Ok(dword) if self.inlined.contains(&dword) => b.sgpr(SgprInput::PushConstant(dword)),
            _ => {
                let pointer = b.sgpr(SgprInput::PushConstants);
                b.load_table(pointer, 4 * dword, 1)
            }
        }
    }
}

fn heap(set: u8) -> Option<SgprInput> {
    match set {
        RESOURCE_HEAP => Some(SgprInput::ResourceHeap),
        SAMPLER_HEAP => Some(SgprInput::SamplerHeap),
        _ => None,
    }
}

fn raw_buffer(b: &mut Builder, pointer: Value, bytes: u32) -> Value {
    let [high, bytes, format] = [POINTER_HIGH & 0xffff, bytes, RAW_BUFFER].map(|word| b.u32(word));
    b.tuple(&[pointer, high, bytes, format])
}

/// Besides the view's and those that vertex fetch may need, which are always set aside.
fn takes_user_sgpr(system: System) -> bool {
    matches!(system, System::DrawIndex | System::WorkgroupCount(_))
}

fn is_dynamic(kind: DescriptorKind) -> bool {
    matches!(kind, DescriptorKind::UniformBufferDynamic | DescriptorKind::StorageBufferDynamic)
}

fn stride(kind: DescriptorKind) -> u32 {
    match kind {
        DescriptorKind::InlineUniformBlock => 1,
        DescriptorKind::StorageImage => 32,
        DescriptorKind::SampledImage | DescriptorKind::InputAttachment => 64,
        DescriptorKind::CombinedImageSampler => 96,
        _ => 16,
    }
}

/// A place depends on the layout alone, since the application fills a set for many pipelines.
fn place(layout: &Layout, set: u32, number: u32) -> Result<(DescriptorPlacement, Binding)> {
    let invalid = |what| Error::invalid(format!("set {set}, binding {number} {what}"));
    let binding = *layout.binding(set, number).ok_or_else(|| invalid("is not in the layout"))?;
    let dynamic = is_dynamic(binding.kind);
    let (start, earlier_sets) = match dynamic {
        true => (layout.push_constant_bytes, &layout.sets[..set as usize]),
        false => (0, &[][..]),
    };
    let in_set = layout.sets[set as usize].iter().take_while(|other| other.binding != number);
    let bytes = |other: &Binding| {
        (u64::from(other.count) * u64::from(stride(other.kind))).next_multiple_of(16)
    };
    let earlier = earlier_sets.iter().flatten().chain(in_set);
    let offset = u64::from(start).next_multiple_of(16)
        + earlier.filter(|other| is_dynamic(other.kind) == dynamic).map(bytes).sum::<u64>();
    if offset + bytes(&binding) > i32::MAX as u64 {
        return Err(invalid("ends more than 2 GiB into its set"));
    }
    let (offset, stride) = (offset as u32, stride(binding.kind));
    Ok((DescriptorPlacement { set, binding: number, dynamic, offset, stride }, binding))
}
