//! Operations that read other lanes.

use spirv::BuiltIn;

use super::cell::{Cell, Trust};
use super::machine::{Machine, Subgroup, lanes_of};
use super::program::{Meaning, Pure, Scan, Step};

fn below(count: u32) -> u64 {
    ((1u128 << count) - 1) as u64
}

impl Machine<'_, '_> {
    fn placement(&self) -> Trust {
        if self.group.same_lanes { Trust::Sure } else { Trust::Unsure }
    }

    pub(super) fn subgroup_builtin(
        &self,
        meaning: Meaning,
        number: u32,
        lane: u32,
    ) -> Option<Cell> {
        let Meaning::BuiltIn(builtin, word) = meaning else { return None };
        let size = self.group.subgroup_size;
        let mask = |lanes: u64| (lanes & below(size)).checked_shr(32 * word).unwrap_or(0) as u32;
        let value = match builtin {
            BuiltIn::SubgroupSize => return Some(Cell::exact(size.into())),
            BuiltIn::SubgroupLocalInvocationId => lane,
            BuiltIn::SubgroupId => number,
            BuiltIn::NumSubgroups => self.group.lanes.div_ceil(size),
            BuiltIn::SubgroupEqMask => mask(1 << lane),
            BuiltIn::SubgroupLtMask => mask(below(lane)),
            BuiltIn::SubgroupLeMask => mask(below(lane + 1)),
            BuiltIn::SubgroupGeMask => mask(!below(lane)),
            BuiltIn::SubgroupGtMask => mask(!below(lane + 1)),
            _ => return None,
        };
        Some(Cell::exact(value.into()).doubted(self.placement()))
    }

    /// The lanes that take part in a subgroup operation, and how sure that is. Helper invocations
    /// may or may not.
    fn members(&self, subgroup: &Subgroup) -> (u64, Trust) {
        let helpers = if subgroup.helpers == 0 { Trust::Sure } else { Trust::Unsure };
        let trust = subgroup.control(u64::MAX).max(helpers).max(self.placement());
        (subgroup.active & !subgroup.helpers, trust)
    }

    pub(super) fn quad_read(
        &mut self,
        subgroup: &mut Subgroup,
        step: &Step,
        patterns: [[u8; 4]; 2],
    ) {
        let pattern = patterns[usize::from(!self.environment.fine_derivatives)];
        for lane in lanes_of(subgroup.active) {
            let quad = 15 << (lane & !3);
            let cell = match subgroup.active & quad == quad {
                true => subgroup.get(step.operands[0], lane & !3 | usize::from(pattern[lane % 4])),
                false => Cell::UNDEFINED,
            };
            subgroup.set(step.results[0], lane, cell.doubted(subgroup.control(quad)));
        }
    }

    pub(super) fn shuffle(&mut self, subgroup: &mut Subgroup, step: &Step, in_quad: bool) {
        for lane in lanes_of(subgroup.active) {
            let source = subgroup.get(step.operands[1], lane);
            let bit = if source.bits < 64 { subgroup.active & 1 << source.bits } else { 0 };
            let involves_helper = !in_quad && (bit | 1 << lane) & subgroup.helpers != 0;
            let cell = match bit {
                0 => Cell::UNDEFINED,
                _ => subgroup.get(step.operands[0], source.bits as usize),
            };
            let trust = if involves_helper { Trust::Unsure } else { self.placement() };
            subgroup.set(
                step.results[0],
                lane,
                cell.doubted(trust.max(source.bit_trust()).max(subgroup.control(bit))),
            );
        }
    }

    pub(super) fn ballot(&mut self, subgroup: &mut Subgroup, step: &Step) {
        let (members, trust) = self.members(subgroup);
        let ballot = lanes_of(members).fold(Cell::exact(0).doubted(trust), |ballot, lane| {
            let vote = subgroup.get(step.operands[0], lane);
            Cell { bits: ballot.bits | vote.bits << lane, ..ballot }.doubted(vote.trust)
        });
        lanes_of(subgroup.active).for_each(|lane| subgroup.set(step.results[0], lane, ballot));
    }

    pub(super) fn matches(&mut self, subgroup: &mut Subgroup, step: &Step, equal: Pure) {
        let (members, trust) = self.members(subgroup);
        for lane in lanes_of(subgroup.active) {
            let mut ballot = Cell::exact(1 << lane).doubted(trust);
            for other in lanes_of(members & !(1 << lane)) {
                let same =
                    equal.evaluate(&[lane, other].map(|n| subgroup.get(step.operands[0], n)));
                ballot =
                    Cell { bits: ballot.bits | same.bits << other, ..ballot }.doubted(same.trust);
            }
            subgroup.set(step.results[0], lane, ballot);
        }
    }

    pub(super) fn partitioned_scan(
        &mut self,
        subgroup: &mut Subgroup,
        step: &Step,
        combine: Pure,
        scan: Scan,
    ) {
        let (members, mut trust) = self.members(subgroup);
        let subset =
            |subgroup: &Subgroup, lane| subgroup.get(step.operands[2], lane).bits & members;
        for lane in lanes_of(members) {
            let own = subset(subgroup, lane);
            let is_valid =
                own >> lane & 1 != 0 && lanes_of(own).all(|it| subset(subgroup, it) == own);
            let given = subgroup.get(step.operands[2], lane).bit_trust();
            trust = trust.max(if is_valid { given } else { Trust::Undefined });
        }
        for lane in lanes_of(subgroup.active) {
            let reach = match scan {
                Scan::Reduce(_) => 64,
                Scan::Inclusive => lane as u32 + 1,
                Scan::Exclusive => lane as u32,
            };
            let lanes = lanes_of(subset(subgroup, lane) & below(reach));
            let total = lanes
                .map(|other| subgroup.get(step.operands[0], other))
                .reduce(|total, next| combine.evaluate(&[total, next]))
                .unwrap_or(subgroup.get(step.operands[1], lane));
            subgroup.set(step.results[0], lane, total.doubted(trust));
        }
    }

    pub(super) fn scan(&mut self, subgroup: &mut Subgroup, step: &Step, combine: Pure, scan: Scan) {
        let (members, trust) = self.members(subgroup);
        let size = if let Scan::Reduce(size) = scan { size } else { 64 };
        let identity = subgroup.get(step.operands[1], subgroup.active.trailing_zeros() as usize);
        for first in (0..subgroup.width).step_by(size as usize) {
            let cluster = below(size) << first & subgroup.active;
            let mut total: Option<Cell> = None;
            for lane in lanes_of(cluster) {
                let (before, own) = (total, subgroup.get(step.operands[0], lane));
                if members >> lane & 1 != 0 {
                    total = Some(before.map_or(own, |before| combine.evaluate(&[before, own])));
                }
                let result = if scan == Scan::Exclusive { before } else { total };
                subgroup.set(step.results[0], lane, result.unwrap_or(identity).doubted(trust));
            }
            if let Scan::Reduce(_) = scan {
                let total = total.unwrap_or(identity).doubted(trust);
                lanes_of(cluster).for_each(|lane| subgroup.set(step.results[0], lane, total));
            }
        }
    }
}
