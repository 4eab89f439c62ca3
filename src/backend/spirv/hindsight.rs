//! What a reading finds out too late to act on. The module is then read once more.

use super::Reader;
use super::resources::Resource;
use crate::backend::ir::{Divergence, Function, Node, Op, Space, Value};

#[derive(Default)]
pub struct Hindsight {
    /// What a pointer that a loop carries may come to stand for.
    pub resources: Vec<Resource>,
    /// Lanes that are killed have to leave, and may not run along as helpers.
    pub kills_leave: bool,
    /// Inputs are interpolated at an offset where a lane's neighbours may be inactive.
    pub needs_slopes: bool,
}

/// What the reading at hand has met.
#[derive(Default)]
pub struct Findings {
    /// The first demotion that stands for a kill whose lanes run along.
    pub first_kill: Option<Value>,
    pub needs_slopes: bool,
}

impl Findings {
    pub fn hindsight(
        &self,
        function: &Function,
        wave_size: u32,
        resources: Option<&[Resource]>,
    ) -> Option<Hindsight> {
        let kills_leave = self.first_kill.is_some_and(|kill| {
            let divergence = Divergence::of(function, wave_size);
            Aftermath { function, divergence, kill, is_after: false }.is_harmed(&function.body)
        });
        (kills_leave || self.needs_slopes || resources.is_some()).then(|| Hindsight {
            resources: resources.unwrap_or_default().to_vec(),
            kills_leave,
            needs_slopes: self.needs_slopes,
        })
    }
}

impl Reader<'_> {
    pub fn act_on_hindsight(&mut self) -> crate::backend::Result<()> {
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
    divergence: Divergence,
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
