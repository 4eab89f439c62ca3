//! Cuts each group of accesses into chunks that one instruction can move.

use std::ops::Range;

use super::groups::Member;
use crate::backend::ir::{Function, Space, Type, Value};
use crate::backend::optimize::possible_bits;

/// The sizes of scalar loads, each with how many of its dwords have to be wanted.
const SCALAR_SIZES: [(i64, i64); 4] = [(16, 11), (8, 5), (4, 2), (2, 1)];
const MAX_VECTOR_BYTES: i64 = 16;

pub struct Chunk {
    members: Range<usize>,
    /// Relative to the group's root, like `term`, which is added to the root first.
    pub start: i64,
    pub term: i64,
    pub dwords: u32,
    pub align: u8,
    /// Otherwise, it is one access as it was.
    pub is_reshaped: bool,
    /// The stores that the rewrite has not reached yet, or the result of the load.
    pub pending: usize,
    pub loaded: Option<Value>,
}

pub struct Plan {
    members: Vec<Member>,
    chunks: Vec<Chunk>,
    /// For each access, its index in `members` and in `chunks`.
    places: Vec<(u32, u32)>,
}

impl Plan {
    /// An access, its chunk, and all of the chunk's accesses in the order of their addresses.
    pub fn of(&mut self, value: Value) -> (&Member, &mut Chunk, &[Member]) {
        let (member, chunk) = self.places[value.index()];
        let chunk = &mut self.chunks[chunk as usize];
        let members = &self.members[chunk.members.clone()];
        (&self.members[member as usize], chunk, members)
    }
}

pub fn plan(function: &Function, mut members: Vec<Member>) -> Plan {
    members.sort_unstable_by_key(|member| (member.group, member.place.start, member.value));
    let (mut chunks, mut places, mut next) = (Vec::new(), vec![(0, 0); function.value_count()], 0);
    for mut group in members.chunk_by(|a, b| a.group == b.group) {
        // The access with the lowest term is in range, so adding the rest to that does not wrap.
        let term = group.iter().map(|member| member.term).min().unwrap_or(0);
        let root_align = root_alignment(function, &group[0]);
        while let Some(first) = group.first() {
            let (count, bytes) = cut(function, group, root_align);
            let start = bytes.as_ref().map_or(first.place.start, |bytes| bytes.start);
            let known = 1 << (root_align | start).trailing_zeros();
            for (index, member) in (next..).zip(&group[..count]) {
                places[member.value.index()] = (index as u32, chunks.len() as u32);
            }
            chunks.push(Chunk {
                members: next..next + count,
                start,
                term: term.min(start),
                dwords: bytes.as_ref().map_or(0, |bytes| (bytes.end - bytes.start) as u32 / 4),
                align: first.access.align.max(known),
                is_reshaped: bytes.is_some(),
                pending: count,
                loaded: None,
            });
            (group, next) = (&group[count..], next + count);
        }
    }
    Plan { members, chunks, places }
}

/// What the address is known to be a multiple of, before its constant part is added.
fn root_alignment(function: &Function, member: &Member) -> i64 {
    let of_base = match member.place.space {
        Space::Global => 0,
        Space::Shared => 4,
        _ => 2,
    };
    1 << member
        .place
        .root
        .map_or(of_base, |root| possible_bits(function, root).trailing_zeros().min(of_base))
}

/// How many of the first accesses make a chunk, and its bytes unless it is one access as it was.
fn cut(function: &Function, group: &[Member], root_align: i64) -> (usize, Option<Range<i64>>) {
    let (first, is_store) = (&group[0], function[group[0].value].ty == Type::Void);
    let start =
        if first.place.bytes < 4 && !is_store { first.place.start & !3 } else { first.place.start };
    // The dwords that hold an access, if it can be taken out of whole dwords.
    let span = |member: &Member| {
        let offset = member.place.start - start;
        let fits = match member.place.bytes {
            bytes @ ..4 => root_align >= 4 && start % 4 == 0 && offset % i64::from(bytes) == 0,
            // Tuples of SGPRs are aligned to their size, up to four.
            bytes if member.is_scalar => {
                offset % i64::from(bytes.min(16)) == 0 && member.access.align >= 4
            }
            _ => offset % 4 == 0 && member.access.align >= 4,
        };
        fits.then_some(offset & !3..(member.place.end() - start + 3) & !3)
    };
    // How many fit in so many bytes, where the last ends, and how many bytes are wanted.
    let take = |limit: i64, may_skip: bool| {
        let (mut count, mut end, mut wanted) = (0, 0, 0);
        for bytes in group.iter().map_while(span).take_while(|bytes| bytes.end <= limit) {
            if bytes.start > end && !may_skip {
                break;
            }
            wanted += (bytes.end - bytes.start.max(end)).max(0);
            (count, end) = (count + 1, end.max(bytes.end));
        }
        (count, end, wanted)
    };
    let (count, end) = if is_store {
        let (mut end, mut best) = (0, (0, 0));
        for (count, member) in (1..).zip(&group[..take(MAX_VECTOR_BYTES, false).0]) {
            if member.place.start - start != end {
                break;
            }
            end += i64::from(member.place.bytes);
            best = if end % 4 == 0 { (count, end) } else { best };
        }
        best
    } else if first.is_scalar {
        let sized = SCALAR_SIZES.iter().find_map(|&(size, least)| {
            let (count, end, wanted) = take(4 * size, true);
            // Only a descriptor makes it safe to round the size up.
            let fills = end == 4 * size || (first.place.space == Space::Buffer && end > 2 * size);
            (fills && wanted >= 4 * least).then_some((count, end))
        });
        sized.unwrap_or_else(|| (take(4, false).0, 4))
    } else {
        let (count, end, _) = take(MAX_VECTOR_BYTES, false);
        (count, end)
    };
    let is_reshaped = count > 1 || (count == 1 && first.is_scalar && first.place.bytes < 4);
    (count.max(1), is_reshaped.then_some(start..start + end))
}
