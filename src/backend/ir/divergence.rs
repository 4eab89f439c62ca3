//! Which values may differ between the active lanes of a wave.

use super::{Function, ImageKind, Node, Op, ReductionKind, Space, System, Value};

pub struct Divergence {
    divergent: Vec<bool>,
}

impl Divergence {
    pub fn of(function: &Function, wave_size: u32) -> Self {
        let divergent = vec![false; function.value_count()];
        let mut analysis = Analysis { function, wave_size, divergent, must_repeat: false };
        // Repeating whole outermost loops keeps the cost linear in the depth of nesting.
        for node in &function.body {
            loop {
                analysis.region(std::slice::from_ref(node));
                if !std::mem::take(&mut analysis.must_repeat) {
                    break;
                }
            }
        }
        Self { divergent: analysis.divergent }
    }

    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent[value.index()]
    }
}

struct Analysis<'a> {
    function: &'a Function,
    wave_size: u32,
    divergent: Vec<bool>,
    must_repeat: bool,
}

impl Analysis<'_> {
    fn any(&self, values: &[Value]) -> bool {
        values.iter().any(|value| self.divergent[value.index()])
    }

    fn region(&mut self, region: &[Node]) {
        for node in region {
            match node {
                Node::Inst(value) if self.divergent[value.index()] => {}
                Node::Inst(value) => self.divergent[value.index()] = self.inst(*value),
                Node::If(branch) => {
                    branch.arms.iter().for_each(|arm| self.region(arm));
                    for phi in &branch.phis {
                        self.divergent[phi.result.index()] =
                            self.any(&[branch.condition]) || self.any(&phi.sources);
                    }
                }
                Node::Loop(repeat) => {
                    for phi in &repeat.phis {
                        self.divergent[phi.result.index()] |= self.any(&phi.sources[..1]);
                    }
                    self.region(&repeat.body);
                    for phi in &repeat.phis {
                        if self.any(&phi.sources) && !self.any(&[phi.result]) {
                            self.divergent[phi.result.index()] = true;
                            self.must_repeat = true;
                        }
                    }
                    for node in &repeat.body {
                        let Node::Break(leave) = node else { continue };
                        for (exit, &value) in repeat.exits.iter().zip(&leave.values) {
                            self.divergent[exit.index()] |= self.any(&[leave.condition, value]);
                        }
                    }
                }
                Node::Break(_) => {}
            }
        }
    }

    fn inst(&self, value: Value) -> bool {
        let args = self.function.args(value);
        match self.function[value].op {
            Op::Alu(_) => self.any(args),
            Op::Ballot | Op::ReadFirstLane | Op::Wave(_) => false,
            Op::Shuffle => self.any(&args[..1]) && self.any(&args[1..]),
            Op::Reduce(reduction) => {
                reduction.kind != ReductionKind::Clusters(self.wave_size as u8)
            }
            Op::Load(access) => {
                matches!(access.space, Space::Scratch | Space::Array(_)) || self.any(args)
            }
            Op::Image(image) => matches!(image.kind, ImageKind::Atomic(_)) || self.any(args),
            Op::System(system) => !matches!(
                system,
                System::BaseVertex
                    | System::BaseInstance
                    | System::DrawIndex
                    | System::ViewIndex
                    | System::WorkgroupId(_)
                    | System::WorkgroupCount(_)
                    | System::SubgroupId
                    | System::PatchVertices
            ),
            Op::Atomic(..)
            | Op::IsHelper
            | Op::LaneId
            | Op::CountEarlier
            | Op::LaneBelow
            | Op::Input(_)
            | Op::Interpolate(_)
            | Op::ReadOutput(_)
            | Op::InputAt(_)
            | Op::ReadOutputAt(_)
            | Op::Vgpr(_)
            | Op::Attribute { .. } => true,
            _ => self.any(args),
        }
    }
}
