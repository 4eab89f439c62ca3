//! Finds groups of accesses whose addresses differ by constants, with nothing in the way.
//!
//! The loads of a group may all happen with its first, and its stores with its last.

use smallvec::SmallVec;

use crate::backend::ir::{Access, Function, Node, Op, Shader, Space, Value};
use crate::backend::optimize::max_value;
use crate::backend::optimize::place::{Facts, Footprint, is_same_memory, split_offset};

/// Bounds on the search, which also keep merged values from being live for long.
const MAX_OPEN: usize = 16;
const MAX_MEMBERS: usize = 64;
const MAX_DISTANCE: u32 = 160;

#[derive(Clone, Copy)]
pub struct Member {
    pub group: u32,
    pub value: Value,
    pub access: Access,
    pub place: Footprint,
    /// The part of `place.start` that has to be added to the root with wrapping.
    pub term: i64,
    pub is_scalar: bool,
}

struct Open {
    first: Member,
    is_store: bool,
    position: u32,
    /// For loads, what may be stored after the first of them; for stores, themselves.
    written: SmallVec<[Footprint; 4]>,
    members: usize,
}

struct Search<'a> {
    function: &'a Function,
    facts: &'a Facts,
    is_robust: bool,
    may_merge: bool,
    members: Vec<Member>,
    open: Vec<Open>,
    position: u32,
}

/// Gives every live access, each in a group.
pub fn find(shader: &Shader, facts: &Facts, may_merge: bool) -> Vec<Member> {
    let (function, is_robust) = (&shader.function, shader.robust_buffers);
    let mut search = Search {
        function,
        facts,
        is_robust,
        may_merge,
        members: Vec::new(),
        open: Vec::new(),
        position: 0,
    };
    search.region(&function.body);
    search.members
}

impl Search<'_> {
    fn region(&mut self, region: &[Node]) {
        self.open.clear();
        for node in region {
            match node {
                Node::Inst(value) if self.facts.uses.is_live(*value) => self.inst(*value),
                Node::Inst(_) => {}
                Node::If(branch) => branch.arms.iter().for_each(|arm| self.region(arm)),
                Node::Loop(repeat) => self.region(&repeat.body),
                Node::Break(_) => self.open.clear(),
            }
        }
        self.open.clear();
    }

    fn inst(&mut self, value: Value) {
        self.position += 1;
        match self.function[value].op {
            Op::Load(access) => self.access(value, access, false, !access.volatile),
            Op::Store(access) => self.access(value, access, true, !access.volatile),
            Op::Atomic(access, _) => self.access(value, access, true, false),
            Op::Image(image) if image.read_only => {}
            Op::Image(_) | Op::Barrier(_) | Op::Demote | Op::Wave(_) => {
                self.open.retain(|open| open.first.access.read_only);
            }
            _ => {}
        }
    }

    fn member(&self, value: Value, access: Access, writes: bool) -> Member {
        let (function, args) = (self.function, self.function.args(value));
        let (mut root, mut constant) = split_offset(function, args[1]);
        let may_wrap = access.space != Space::Shared
            && root.is_some_and(|root| {
                constant.cast_signed() < 0
                    || (constant > 0
                        && max_value(function, root) + u64::from(constant) > u32::MAX.into())
            });
        if may_wrap && self.is_robust && access.space == Space::Buffer {
            (root, constant) = (Some(args[1]), 0);
        }
        let ty = function[if writes { args[2] } else { value }].ty;
        let term =
            if may_wrap || constant.cast_signed() < 0 { constant.cast_signed().into() } else { 0 };
        Member {
            group: self.members.len() as u32,
            value,
            access,
            place: Footprint::new(access, args[0], root, constant, ty),
            term,
            is_scalar: !writes && self.facts.is_scalar_load(value, access),
        }
    }

    fn access(&mut self, value: Value, access: Access, writes: bool, may_merge: bool) {
        let mut member = self.member(value, access, writes);
        let (place, position) = (member.place, self.position);
        let is_alike = |open: &Open| {
            let first = open.first.access;
            open.is_store == writes
                && open.first.place.is_beside(&place)
                && (first.read_only, first.coherent) == (access.read_only, access.coherent)
        };
        self.open.retain_mut(|open| {
            let is_hit =
                |open: &Open| open.written.iter().any(|written| written.may_overlap(&place));
            match open.first.place {
                _ if position - open.position > MAX_DISTANCE || open.members >= MAX_MEMBERS => {
                    false
                }
                _ if access.read_only || open.first.access.read_only => true,
                first if !is_same_memory(first.space, place.space) => true,
                _ if !may_merge => false,
                _ if open.is_store || !writes => {
                    (!open.is_store && !is_alike(open)) || !is_hit(open)
                }
                first => {
                    open.written.push(place);
                    first.is_beside(&place)
                }
            }
        });
        if may_merge && self.may_merge {
            let found = self.open.iter().position(is_alike).unwrap_or_else(|| {
                if self.open.len() == MAX_OPEN {
                    self.open.remove(0);
                }
                let may_sink_past = |open: &&Open| open.is_store && !writes && !access.read_only;
                let stores = self.open.iter().filter(may_sink_past);
                let written = stores.flat_map(|open| open.written.iter().copied()).collect();
                self.open.push(Open {
                    first: member,
                    is_store: writes,
                    position,
                    written,
                    members: 0,
                });
                self.open.len() - 1
            });
            let open = &mut self.open[found];
            (member.group, open.members) = (open.first.group, open.members + 1);
            open.written.extend(writes.then_some(place));
        }
        self.members.push(member);
    }
}
