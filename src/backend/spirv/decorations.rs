//! The decorations of each id, as linked lists in one vector.

use ::spirv::Decoration;

use super::Id;
use crate::backend::{Error, Result};

#[derive(Clone, Copy)]
pub struct Entry {
    pub member: Option<u32>,
    pub kind: Decoration,
    /// Its first literal.
    pub value: u32,
    next: u32,
}

pub struct Decorations {
    /// One more than the index of each id's newest entry.
    newest: Vec<u32>,
    entries: Vec<Entry>,
}

impl Decorations {
    pub fn new(bound: u32) -> Self {
        Self { newest: vec![0; bound as usize], entries: Vec::with_capacity(64) }
    }

    pub fn add(&mut self, id: Id, member: Option<u32>, kind: Decoration, value: u32) -> Result<()> {
        let Some(newest) = self.newest.get_mut(id as usize) else {
            return Err(Error::invalid(format!("%{id} is past the id bound")));
        };
        self.entries.push(Entry { member, kind, value, next: *newest });
        *newest = self.entries.len() as u32;
        Ok(())
    }

    /// Those of its members too.
    pub fn all(&self, id: Id) -> impl Iterator<Item = Entry> + '_ {
        let entry = |link: u32| link.checked_sub(1).map(|index| self.entries[index as usize]);
        let newest = self.newest.get(id as usize).copied().unwrap_or(0);
        std::iter::successors(entry(newest), move |newer| entry(newer.next))
    }

    pub fn get(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.all(id).find(|entry| entry.kind == kind && entry.member.is_none()).map(|e| e.value)
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.get(id, kind).is_some()
    }

    pub fn is_used(&self, kind: Decoration) -> bool {
        self.entries.iter().any(|entry| entry.kind == kind)
    }

    pub fn traits(&self, id: Id) -> Traits {
        let mut traits = Traits::default();
        self.all(id).filter(|entry| entry.member.is_none()).for_each(|entry| traits.add(entry));
        traits
    }
}

/// What decorates a variable or a member of a structure.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    pub offset: Option<u32>,
    pub matrix_stride: u32,
    pub row_major: bool,
    pub memory: Qualifiers,
    pub built_in: Option<u32>,
    pub location: Option<u32>,
    pub component: u32,
    pub index: u32,
    pub patch: bool,
    pub invariant: bool,
    pub per_vertex: bool,
    pub sampling: Sampling,
}

#[derive(Clone, Copy, Default)]
pub struct Qualifiers {
    pub non_writable: bool,
    pub aliased: bool,
    pub coherent: bool,
    pub volatile: bool,
}

impl Qualifiers {
    /// Whether the declaration alone shows that nothing writes the memory.
    pub fn is_constant(self) -> bool {
        self.non_writable && !self.aliased
    }
}

impl std::ops::BitOrAssign for Qualifiers {
    fn bitor_assign(&mut self, other: Self) {
        self.aliased |= other.aliased;
        self.non_writable |= other.non_writable;
        self.coherent |= other.coherent;
        self.volatile |= other.volatile;
    }
}

/// How a fragment shader's input is interpolated.
#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub flat: bool,
    pub linear: bool,
    pub centroid: bool,
    pub sample: bool,
}

impl std::ops::BitOrAssign for Sampling {
    fn bitor_assign(&mut self, other: Self) {
        self.flat |= other.flat;
        self.linear |= other.linear;
        self.centroid |= other.centroid;
        self.sample |= other.sample;
    }
}

impl Traits {
    pub fn add(&mut self, Entry { kind, value, .. }: Entry) {
        match kind {
            Decoration::Offset => self.offset = Some(value),
            Decoration::MatrixStride => self.matrix_stride = value,
            Decoration::RowMajor => self.row_major = true,
            Decoration::NonWritable => self.memory.non_writable = true,
            Decoration::Aliased => self.memory.aliased = true,
            Decoration::Coherent => self.memory.coherent = true,
            Decoration::Volatile => (self.memory.coherent, self.memory.volatile) = (true, true),
            Decoration::BuiltIn => self.built_in = Some(value),
            Decoration::Location => self.location = Some(value),
            Decoration::Component => self.component = value,
            Decoration::Index => self.index = value,
            Decoration::Invariant => self.invariant = true,
            Decoration::Patch => self.patch = true,
            Decoration::PerVertexKHR => self.per_vertex = true,
            Decoration::Flat => self.sampling.flat = true,
            Decoration::NoPerspective => self.sampling.linear = true,
            Decoration::Centroid => self.sampling.centroid = true,
            Decoration::Sample => self.sampling.sample = true,
            _ => {}
        }
    }
}
