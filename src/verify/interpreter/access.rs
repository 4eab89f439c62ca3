//! Loads, stores and atomics.

use super::cell::{Cell, Trust};
use super::integer::IntOp;
use super::machine::{Machine, Subgroup, lanes_of};
use super::memory::{Region, Stored};
use super::program::{Access, Atomic, Pure, Scalar, Space, Step};
use crate::verify::world::{DEVICE_MEMORY, World};

impl Machine<'_, '_> {
    /// Where a lane's access goes, if it is within bounds, and how sure that is.
    #[inline]
    fn locate(&mut self, access: Access, base: Cell) -> (Option<u64>, Trust) {
        let address = base.bits.wrapping_add(access.offset.into());
        let world = &self.environment.world;
        let fits = |id| {
            let buffer = match access.space {
                Space::Buffer(Some(resource)) => world.resources[resource as usize].buffer(id),
                _ => world.buffer(id),
            };
            address - buffer.address + u64::from(access.bytes) <= buffer.size.into()
        };
        let is_valid = address & u64::from(access.alignment.max(access.bytes.into()) - 1) == 0
            && match access.space {
                Space::Shared => address < self.program.shared.len() as u64,
                Space::Buffer(_) => World::buffer_at(address).is_some_and(fits),
                Space::Device => DEVICE_MEMORY.contains(&address),
                Space::SharedBlock | Space::PushConstants | Space::Texel { .. } => true,
            };
        let is_robust =
            self.environment.robust_buffer_access && matches!(access.space, Space::Buffer(_));
        let trust = base.bit_trust().max(match (is_valid, is_robust) {
            (true, _) => Trust::Sure,
            (false, true) => Trust::Unsure,
            (false, false) => Trust::Undefined,
        });
        self.note_doubt(trust);
        ((is_valid && trust != Trust::Undefined).then_some(address), trust)
    }

    fn current(&mut self, access: Access, address: u64, is_written: bool) -> Cell {
        let environment = &mut *self.environment;
        let mut initial = || match access.space {
            Space::Shared | Space::SharedBlock => Cell::UNSET,
            _ => {
                let site = &self.program.sites[access.site as usize];
                let choose = || environment.choices.value(site, address);
                Cell::exact(environment.world.read_or_choose(address, access.bytes.into(), choose))
            }
        };
        if is_written {
            environment.effects.memory.value(access, address, initial)
        } else {
            initial()
        }
    }

    fn write(
        &mut self,
        access: Access,
        address: u64,
        cell: Cell,
        actor: u32,
        commutes: Option<Pure>,
    ) {
        let scalar = match access.space {
            Space::Shared => Scalar::WORD,
            _ => self.program.sites[access.site as usize].scalar,
        };
        self.environment.effects.memory.store(
            Stored { cell, scalar, access },
            address,
            actor,
            commutes,
        );
    }

    pub(super) fn load(&mut self, subgroup: &mut Subgroup, step: &Step, access: Access) {
        let memory = &self.environment.effects.memory;
        let is_written = memory.is_written(access.space);
        let spoilage = if is_written { memory.spoilage(access) } else { Trust::Sure };
        let has_aliases =
            is_written && self.environment.world.resources.iter().any(|it| it.is_aliased);
        let is_aliased = |world: &World, address| {
            has_aliases && world.owner_at(address).is_some_and(|(resource, _)| resource.is_aliased)
        };
        let mut last: Option<(Cell, Cell)> = None;
        for lane in lanes_of(subgroup.active) {
            let base = subgroup.get(step.operands[0], lane);
            let cell = match last {
                Some((same, cell)) if same == base && !is_written => cell,
                _ => match self.locate(access, base) {
                    (Some(address), mut trust) => {
                        if is_written {
                            let actor = subgroup.first_actor + lane as u32;
                            let memory = &mut self.environment.effects.memory;
                            trust = trust.max(match is_aliased(&self.environment.world, address) {
                                true => memory.note_frozen_read(access, address),
                                false => memory.note_read(access, address, actor),
                            });
                        }
                        self.current(access, address, is_written).doubted(trust.max(spoilage))
                    }
                    (None, trust) => Cell::exact(0).doubted(trust),
                },
            };
            last = Some((base, cell));
            subgroup.set(step.results[0], lane, cell);
        }
    }

    /// Like [`Self::locate`], for a write, which spoils what it may hit instead.
    fn destination(&mut self, access: Access, base: Cell) -> (Option<u64>, Trust) {
        let (address, trust) = self.locate(access, base);
        match trust {
            Trust::Sure => {}
            Trust::Unsure => self.environment.effects.memory.spoil(Region::of(access), trust),
            _ => self.derail(),
        }
        (address, trust)
    }

    pub(super) fn store(&mut self, subgroup: &mut Subgroup, step: &Step, access: Access) {
        for lane in lanes_of(subgroup.active & !subgroup.helpers) {
            if let (Some(address), _) =
                self.destination(access, subgroup.get(step.operands[0], lane))
            {
                let cell = subgroup.get(step.operands[1], lane);
                if !matches!(access.space, Space::Shared | Space::SharedBlock) {
                    subgroup.note_result(lane, cell);
                }
                self.write(access, address, cell, subgroup.first_actor + lane as u32, None);
            }
        }
    }

    pub(super) fn atomic(
        &mut self,
        subgroup: &mut Subgroup,
        step: &Step,
        access: Access,
        atomic: Atomic,
    ) {
        for lane in lanes_of(subgroup.active) {
            let [base, value, comparator] = [0, 1, 2].map(|n| subgroup.get(step.operands[n], lane));
            let actor = subgroup.first_actor + lane as u32;
            let (address, trust) = match subgroup.helpers >> lane & 1 {
                0 => self.destination(access, base),
                _ => (None, Trust::Undefined),
            };
            let old = address.map_or(Cell::exact(0), |address| self.current(access, address, true));
            let memory = &mut self.environment.effects.memory;
            let race = match address {
                Some(address) if !step.results.is_empty() || atomic == Atomic::CompareExchange => {
                    memory.note_read(access, address, actor)
                }
                _ => Trust::Sure,
            };
            if let Some(&result) = step.results.first() {
                subgroup.set(
                    result,
                    lane,
                    old.doubted(trust.max(race).max(memory.spoilage(access))),
                );
            }
            let Some(address) = address else { continue };
            // The code may be a loop that compares what it read, which then decides its path.
            if matches!(atomic, Atomic::Combine(Pure::Float(..))) {
                self.note_doubt(old.trust.max(value.trust));
            }
            let (new, commutes) = match atomic {
                Atomic::Load => continue,
                Atomic::Store | Atomic::Exchange => (value, None),
                Atomic::CompareExchange => {
                    let equal =
                        Pure::Int(IntOp::Equal, 64).evaluate(&[old.doubted(race), comparator]);
                    (Pure::Int(IntOp::Select, 1).evaluate(&[equal, value, old]), None)
                }
                Atomic::Combine(combine @ Pure::Int(IntOp::Sub, width)) => {
                    (combine.evaluate(&[old, value]), Some(Pure::Int(IntOp::Add, width)))
                }
                Atomic::Combine(combine) => (combine.evaluate(&[old, value]), Some(combine)),
            };
            self.write(access, address, new, actor, commutes);
        }
    }
}
