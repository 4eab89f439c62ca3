//! What a reading finds out too late to act on. The module is then read once more.

use std::cell::LazyCell;

use super::Reader;
use super::resources::Resource;
use crate::backend::Result;
use crate::backend::ir::{Divergence, Function, Node, Op, Space, Value};

#[derive(Default)]
pub struct Hindsight {
    /// What a pointer that a loop carries may come to stand for.
    pub resources: Vec<Resource>,
    /// Lanes that are killed have to leave, and may not run along as helpers.
    pub kills_leave: bool,
    /// Inputs are interpolated at an offset where a lane's neighbours may be inactive.
    pub needs_slopes: bool,
    /// The offsets of switches where lanes part.
    pub divergent_switches: Vec<usize>,
}

/// What the reading at hand has met.
#[derive(Default)]
pub struct Findings {
    /// The first demotion that stands for a kill whose lanes run along.
    pub first_kill: Option<Value>,
    pub needs_slopes: bool,
    /// The offset and the selector of each switch that became a search.
    pub searches: Vec<(usize, Value)>,
}

impl Findings {
    pub fn hindsight(
        &self,
        function: &Function,
        wave_size: u32,
        resources: Option<&[Resource]>,
    ) -> Option<Hindsight> {
        let divergence = LazyCell::new(|| Divergence::of(function, wave_size));
        let kills_leave = self.first_kill.is_some_and(|kill| {
            Aftermath { function, divergence: &divergence, kill, is_after: false }
                .is_harmed(&function.body)
        });
        let divergent = self.searches.iter().filter(|search| divergence.is_divergent(search.1));
        let divergent_switches: Vec<_> = divergent.map(|search| search.0).collect();
        let is_news = kills_leave || self.needs_slopes || !divergent_switches.is_empty();
        (is_news || resources.is_some()).then(|| Hindsight {
            resources: resources.unwrap_or_default().to_vec(),
            kills_leave,
            needs_slopes: self.needs_slopes,
            divergent_switches,
        })
    }
}

impl Reader<'_> {
    pub fn act_on_hindsight(&mut self) -> Result<()> {
        if self.hindsight.needs_slopes {
            self.take_slopes();
        }
        self.foresee(&self.hindsight.resources)
    }
}

/// Looks for what a killed lane must not take part in: a loop that it could keep going, a subgroup
/// operation, or an address or a descriptor that the kill may have guarded.
struct Aftermath<'a> {
    function: &'a Function,
    divergence: &'a Divergence,
    kill: Value,
    is_after: bool,
}

impl Aftermath<'_> {
    fn is_harmed(&mut self, region: &[Node]) -> bool {
        region.iter().any(|node| match node {
            &Node::Inst(value) => {
                self.is_after |= value == self.kill;
                self.is_after && self.is_at_risk(value)
            }
            Node::If(branch) => branch.arms.iter().any(|arm| self.is_harmed(arm)),
            Node::Loop(repeat) => {
                let conditions = repeat.body.iter().filter_map(|node| match node {
                    Node::Break(leave) => Some(leave.condition),
                    _ => None,
                });
                let mut conditions = conditions.map(|c| self.divergence.is_divergent(c));
                (self.is_after && conditions.any(|is_divergent| is_divergent))
                    || self.is_harmed(&repeat.body)
            }
            Node::Break(_) => false,
        })
    }

    fn is_at_risk(&self, value: Value) -> bool {
        match self.function[value].op {
            Op::Ballot | Op::ReadFirstLane | Op::Shuffle | Op::Reduce(_) => true,
            Op::Load(access) if access.space == Space::Global => {
                self.divergence.is_divergent(value)
            }
            Op::Descriptor { .. } => self.divergence.is_divergent(value),
            _ => false,
        }
    }
}
