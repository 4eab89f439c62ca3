//! What shaders store, and whether a barrier orders it with other invocations' accesses.

use super::cell::{Cell, Trust, mask};
use super::program::{ANY_VARIABLE, Access, Program, Pure, Scalar, Space};
use crate::verify::random::{AddressMap, AddressSet, mix};

/// A buffer, a shared variable, all images, or all device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    space: Space,
    variable: u32,
}

impl Region {
    pub fn of(access: Access) -> Self {
        let variable = if access.space == Space::Shared { access.site } else { 0 };
        Self { space: access.space, variable }
    }
}

/// When accesses were made, and the range of the invocations that made them.
#[derive(Clone, Copy, Default)]
struct Stamp {
    /// 0 is never.
    time: u32,
    first: u32,
    last: u32,
}

/// One shared scalar, or one granule of memory.
#[derive(Clone, Copy, Default)]
struct Entry {
    /// The whole scalar that was last stored over this granule.
    stored: Option<Stored>,
    /// The granule's offset in it.
    part: u8,
    writers: Stamp,
    readers: Stamp,
    /// The atomic operation of the last write, if the order of several such does not matter.
    commutes: Option<Pure>,
    /// It was accessed outside the section that an interlock guards.
    is_unguarded: bool,
    /// It was read as something that is never written.
    is_frozen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stored {
    pub cell: Cell,
    pub scalar: Scalar,
    pub access: Access,
}

/// An invocation's number in its executable. A subgroup's numbers differ only in the low 6 bits.
pub type Actor = u32;

/// The time of a race that no barrier ends.
const ANY_TIME: u64 = u64::MAX;

#[derive(Default)]
pub struct Memory {
    written: Vec<Space>,
    granule: u8,
    entries: AddressMap<Entry>,
    shared: Vec<Entry>,
    /// Where an invocation may have stored something that the interpreter did not.
    spoiled: Vec<(Region, Trust)>,
    all_spoiled: Trust,
    clock: u32,
    /// The times of the last barriers.
    workgroup_barrier: u32,
    subgroup_barriers: Vec<u32>,
    /// Addresses, each with its time, that are read and then written without a barrier.
    races: AddressSet,
    known_races: usize,
    is_locked: bool,
}

impl Memory {
    pub fn new(programs: &[&Program]) -> Self {
        Self {
            written: programs.iter().flat_map(|program| &program.written).copied().collect(),
            granule: programs.iter().map(|program| program.granule).min().unwrap_or(4),
            clock: 1,
            ..Self::default()
        }
    }

    pub fn found_races(&self) -> bool {
        self.races.len() > self.known_races
    }

    /// The memory as it was at the start, but for knowing the races.
    pub fn again(self) -> Self {
        let Self { written, granule, races, .. } = self;
        Self { written, granule, known_races: races.len(), races, clock: 1, ..Self::default() }
    }

    /// Returns the first actor of each of the group's subgroups.
    pub fn begin_group(
        &mut self,
        shared: &[Cell],
        subgroups: u32,
    ) -> impl Iterator<Item = Actor> + use<> {
        let access = Access { space: Space::Shared, offset: 0, bytes: 1, alignment: 1, site: 0 };
        let stored = |cell| Some(Stored { cell, scalar: Scalar::WORD, access });
        self.shared =
            shared.iter().map(|&cell| Entry { stored: stored(cell), ..Entry::default() }).collect();
        self.spoiled.retain(|(region, _)| region.space != Space::Shared);
        let first = self.subgroup_barriers.len() as u32;
        self.subgroup_barriers.resize((first + subgroups) as usize, 0);
        (first..first + subgroups).map(|subgroup| subgroup << 6)
    }

    pub fn shared_cells(&self) -> Vec<Cell> {
        let cell = |stored: Stored| stored.cell.doubted(self.spoilage(stored.access));
        self.shared.iter().filter_map(|entry| entry.stored.map(cell)).collect()
    }

    pub fn pass_workgroup_barrier(&mut self) {
        self.workgroup_barrier = self.clock;
        self.clock += 1;
    }

    pub fn pass_subgroup_barrier(&mut self, actor: Actor) {
        self.subgroup_barriers[actor as usize >> 6] = self.clock;
        self.clock += 1;
    }

    pub fn interlock(&mut self, begins: bool) {
        self.is_locked = begins;
    }

    /// The words that are stored to, and that only the section within an interlock touches.
    pub fn guarded_words(&self) -> AddressSet {
        let is_unguarded = |at| self.entries.get(&at).is_some_and(|entry| entry.is_unguarded);
        let stored = self.entries.iter().filter(|(_, it)| it.stored.is_some() && !it.is_unguarded);
        let words = stored.map(|(address, _)| address & !3);
        words.filter(|&word| !(word..word + 4).any(is_unguarded)).collect()
    }

    pub fn spoil(&mut self, region: Region, trust: Trust) {
        if !self.spoiled.contains(&(region, trust)) {
            self.spoiled.push((region, trust));
        }
    }

    pub fn spoil_all(&mut self) {
        self.all_spoiled = Trust::Undefined;
    }

    pub fn spoilage(&self, access: Access) -> Trust {
        let Region { space, variable } = Region::of(access);
        let overlaps = |region: &Region| {
            region.space.may_alias(space)
                && (region.variable == variable || region.variable.max(variable) == ANY_VARIABLE)
        };
        let spoiled = self.spoiled.iter().filter(|(region, _)| overlaps(region));
        spoiled.fold(self.all_spoiled, |worst, &(_, trust)| worst.max(trust))
    }

    /// How sure it is that nothing outside the workgroup was stored to but [`Self::stores`].
    pub fn completeness(&self) -> Trust {
        let outside = self.spoiled.iter().filter(|(region, _)| !is_shared(region.space));
        outside.fold(self.all_spoiled, |worst, &(_, trust)| worst.max(trust))
    }

    #[inline]
    pub fn is_written(&self, space: Space) -> bool {
        is_shared(space) || self.written.iter().any(|written| written.may_alias(space))
    }

    fn is_ordered(&self, stamp: Stamp, actor: Actor) -> bool {
        let apart = (stamp.first ^ actor) | (stamp.last ^ actor);
        stamp.time <= self.workgroup_barrier
            || apart == 0
            || apart < 64 && stamp.time <= self.subgroup_barriers[actor as usize >> 6]
    }

    fn stamped(&self, earlier: Stamp, actor: Actor) -> Stamp {
        let (first, last) = match self.is_ordered(earlier, actor) {
            true => (actor, actor),
            false => (earlier.first.min(actor), earlier.last.max(actor)),
        };
        Stamp { time: self.clock, first, last }
    }

    fn entry(&mut self, space: Space, address: u64) -> &mut Entry {
        match space {
            Space::Shared => &mut self.shared[address as usize],
            _ => {
                let entry = self.entries.entry(address).or_default();
                entry.is_unguarded |= !self.is_locked;
                entry
            }
        }
    }

    fn granules(&self, access: Access, address: u64) -> impl Iterator<Item = u64> + use<> {
        let granule = if access.space == Space::Shared { 1 } else { u64::from(self.granule) };
        let shift = granule.trailing_zeros();
        let last = (address + u64::from(access.bytes) - 1) >> shift;
        (address >> shift..last + 1).map(move |number| number << shift)
    }

    fn race_key(&self, address: u64) -> u64 {
        mix(address, self.workgroup_barrier.into())
    }

    /// Notes a read, and tells whether another invocation's write may come before or after it.
    pub fn note_read(&mut self, access: Access, address: u64, actor: Actor) -> Trust {
        let mut is_racy = false;
        for address in self.granules(access, address) {
            let &mut Entry { readers, writers, .. } = self.entry(access.space, address);
            is_racy |= !self.is_ordered(writers, actor)
                || self.known_races > 0 && self.races.contains(&self.race_key(address));
            self.entry(access.space, address).readers = self.stamped(readers, actor);
        }
        if is_racy { Trust::Unsure } else { Trust::Sure }
    }

    /// Like [`Self::note_read`], for a read that the code may move past any write and any barrier.
    pub fn note_frozen_read(&mut self, access: Access, address: u64) -> Trust {
        let mut is_racy = false;
        for address in self.granules(access, address) {
            let entry = self.entry(access.space, address);
            entry.is_frozen = true;
            is_racy |= entry.stored.is_some() || self.races.contains(&mix(address, ANY_TIME));
        }
        if is_racy { Trust::Unsure } else { Trust::Sure }
    }

    /// The scalar that was stored at an address, unless a part of it has been replaced.
    fn whole(&self, address: u64) -> Option<Stored> {
        let stored = self.entries.get(&address).filter(|entry| entry.part == 0)?.stored?;
        let is_intact = |at: u64| {
            let entry = self.entries.get(&at);
            entry.is_some_and(|entry| {
                u64::from(entry.part) == at - address && entry.stored == Some(stored)
            })
        };
        self.granules(stored.access, address).skip(1).all(is_intact).then_some(stored)
    }

    fn byte(&self, address: u64) -> Option<Cell> {
        let within = address & u64::from(self.granule - 1);
        let entry = self.entries.get(&(address - within))?;
        let cell = entry.stored?.cell;
        let trust = if cell.trust == Trust::Unset { cell.trust } else { cell.bit_trust() };
        Some(Cell {
            trust,
            ..Cell::exact(cell.bits >> (8 * (u64::from(entry.part) + within)) & 0xff)
        })
    }

    /// `initial` gives what was there before any store.
    pub fn value(&self, access: Access, address: u64, initial: impl FnOnce() -> Cell) -> Cell {
        if access.space == Space::Shared {
            return self.shared[address as usize].stored.map_or(Cell::UNSET, |stored| stored.cell);
        }
        if let Some(stored) =
            self.whole(address).filter(|stored| stored.access.bytes == access.bytes)
        {
            return stored.cell;
        }
        let mut cell = initial();
        let is_stored = |at| self.entries.get(&at).is_some_and(|entry| entry.stored.is_some());
        if !self.granules(access, address).any(is_stored) {
            return cell;
        }
        let before = std::mem::take(&mut cell.trust);
        for index in 0..u64::from(access.bytes) {
            let byte = self.byte(address + index);
            let bits = byte.map_or(cell.bits, |byte| {
                cell.bits & !(mask(8) << (8 * index)) | byte.bits << (8 * index)
            });
            cell = Cell { bits, ..cell }.doubted(byte.map_or(before, |byte| byte.trust));
        }
        cell
    }

    pub fn store(
        &mut self,
        mut stored: Stored,
        address: u64,
        actor: Actor,
        commutes: Option<Pure>,
    ) {
        let access = stored.access;
        for at in self.granules(access, address) {
            let entry = *self.entry(access.space, at);
            let changes = entry.stored.is_none_or(|old| old.cell != stored.cell);
            if changes && !self.is_ordered(entry.readers, actor) {
                self.races.insert(self.race_key(at));
            }
            if entry.is_frozen {
                self.races.insert(mix(at, ANY_TIME));
            }
            let is_benign = if commutes.is_some() { entry.commutes == commutes } else { !changes };
            if !is_benign && !self.is_ordered(entry.writers, actor) {
                stored.cell = stored.cell.doubted(Trust::Unsure);
            }
            let (part, writers) = ((at - address) as u8, self.stamped(entry.writers, actor));
            *self.entry(access.space, at) =
                Entry { stored: Some(stored), part, writers, commutes, ..entry };
        }
    }

    /// What memory outside the workgroup holds in the end where it was stored to, by address.
    pub fn stores(&self) -> Vec<(u64, Stored)> {
        let mut stores = Vec::new();
        for (&address, entry) in &self.entries {
            let Some(stored) = entry.stored.filter(|stored| !is_shared(stored.access.space)) else {
                continue;
            };
            if stored.access.bytes == self.granule
                || self.whole(address - u64::from(entry.part)) == Some(stored)
            {
                stores.extend((entry.part == 0).then_some((address, stored)));
                continue;
            }
            let (scalar, access) =
                (Scalar { width: 8, ..Scalar::WORD }, Access { bytes: 1, ..stored.access });
            let bytes = address..address + u64::from(self.granule);
            stores.extend(
                bytes.filter_map(|at| Some((at, Stored { cell: self.byte(at)?, scalar, access }))),
            );
        }
        for (_, stored) in &mut stores {
            stored.cell = stored.cell.doubted(self.spoilage(stored.access));
        }
        stores.sort_unstable_by_key(|&(address, _)| address);
        stores
    }

    /// The bytes of a word that were not stored to.
    pub fn untouched(&self, word: u64) -> impl Iterator<Item = u64> {
        let granule = u64::from(self.granule);
        let granules = (word..word + 4).step_by(granule as usize);
        granules.filter(|&at| self.byte(at).is_none()).flat_map(move |at| at..at + granule)
    }
}

fn is_shared(space: Space) -> bool {
    matches!(space, Space::Shared | Space::SharedBlock)
}
