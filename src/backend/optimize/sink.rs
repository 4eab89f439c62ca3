//! Moves an instruction into the one arm of an if that uses it, where that takes no more registers.

use super::place::Facts;
use crate::backend::ir::{Effect, Function, Node, Op, Value};

/// Gives whether anything moved.
pub fn run(function: &mut Function, facts: &Facts) -> bool {
    if function.body.iter().all(|node| matches!(node, Node::Inst(_))) {
        return false;
    }
    let mut body = std::mem::take(&mut function.body);
    let values = vec![
        Sunk { used_in: UNUSED, inputs: 1, may_move: false, feeds_derivative: false };
        function.value_count()
    ];
    let mut pass = Sink { function, facts, values, regions: Vec::new(), arrivals: Vec::new() };
    pass.weigh(&body);
    let root = pass.begin_region(0, false);
    pass.take_from(&mut body, root);
    let mut arrivals = pass.arrivals;
    let has_moved = !arrivals.is_empty();
    if has_moved {
        arrivals.reverse();
        arrivals.sort_by_key(|&(region, _)| region);
        deliver(&mut body, &mut &arrivals[..], &mut 0);
    }
    function.body = body;
    has_moved
}

const UNUSED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Sunk {
    /// The innermost region around all of its uses so far.
    used_in: u32,
    /// How many VGPRs would have to stay live in its place.
    inputs: u8,
    may_move: bool,
    feeds_derivative: bool,
}

/// Regions are numbered as a walk from the end of the program meets them.
struct Region {
    parent: u32,
    /// The innermost loop's body that it is or lies in, or 0.
    loop_body: u32,
}

struct Sink<'a> {
    function: &'a Function,
    facts: &'a Facts,
    values: Vec<Sunk>,
    regions: Vec<Region>,
    /// The instructions that were taken out, last first, each with the region that it goes to.
    arrivals: Vec<(u32, Value)>,
}

impl Sink<'_> {
    fn weigh(&mut self, region: &[Node]) {
        for node in region {
            match node {
                Node::Inst(value) if self.facts.uses.is_live(*value) => self.weigh_inst(*value),
                Node::If(branch) => branch.arms.iter().for_each(|arm| self.weigh(arm)),
                Node::Loop(repeat) => self.weigh(&repeat.body),
                _ => {}
            }
        }
    }

    fn weigh_inst(&mut self, value: Value) {
        let (function, facts) = (self.function, self.facts);
        let input = |&arg: &Value| match function[arg].op {
            Op::Const(_) | Op::Undef | Op::Sgpr(_) | Op::Vgpr(_) => 0,
            Op::Load(access) if facts.is_scalar_load(arg, access) => 0,
            _ if facts.uses.count(arg) == 1 => self.values[arg.index()].inputs,
            _ => 1,
        };
        let inputs = function.args(value).iter().map(input).fold(0, u8::saturating_add);
        let may_move = match function[value].op {
            Op::Load(access) => facts.is_scalar_load(value, access) && !access.volatile,
            Op::Alu(_) | Op::Extract(_) => inputs <= 1,
            Op::Tuple | Op::Attribute { .. } | Op::Sgpr(_) | Op::Vgpr(_) | Op::LaneId => true,
            _ => false,
        };
        let sunk = &mut self.values[value.index()];
        (sunk.inputs, sunk.may_move) = (if may_move { inputs } else { 1 }, may_move);
    }

    fn begin_region(&mut self, parent: u32, is_loop: bool) -> u32 {
        let region = self.regions.len() as u32;
        let outer_loop = self.regions.get(parent as usize).map_or(0, |parent| parent.loop_body);
        self.regions.push(Region { parent, loop_body: if is_loop { region } else { outer_loop } });
        region
    }

    fn note_use(&mut self, value: Value, mut region: u32) {
        let sunk = &mut self.values[value.index()];
        if sunk.used_in == UNUSED {
            sunk.used_in = region;
        }
        while sunk.may_move && sunk.used_in != region {
            let later = if sunk.used_in > region { &mut sunk.used_in } else { &mut region };
            *later = self.regions[*later as usize].parent;
        }
    }

    fn take_from(&mut self, nodes: &mut Vec<Node>, region: u32) {
        let first_arrival = self.arrivals.len();
        for node in nodes.iter_mut().rev() {
            match node {
                Node::Inst(value) if self.facts.uses.is_live(*value) => self.settle(*value, region),
                Node::Inst(_) => {}
                Node::If(branch) => {
                    for (side, arm) in branch.arms.iter_mut().enumerate() {
                        let inner = self.begin_region(region, false);
                        // An empty arm costs nothing, until something moves into it.
                        let at = if arm.is_empty() { region } else { inner };
                        for phi in
                            branch.phis.iter().filter(|phi| self.facts.uses.is_live(phi.result))
                        {
                            self.note_use(phi.sources[side], at);
                        }
                        self.take_from(arm, inner);
                    }
                    self.note_use(branch.condition, region);
                }
                Node::Loop(repeat) => {
                    let inner = self.begin_region(region, true);
                    for phi in repeat.phis.iter().filter(|phi| self.facts.uses.is_live(phi.result))
                    {
                        self.note_use(phi.sources[0], region);
                        self.note_use(phi.sources[1], inner);
                    }
                    self.take_from(&mut repeat.body, inner);
                }
                Node::Break(leave) => {
                    leave
                        .values
                        .iter()
                        .chain([&leave.condition])
                        .for_each(|&value| self.note_use(value, region));
                }
            }
        }
        if self.arrivals.len() > first_arrival {
            let has_left = |sunk: Sunk| sunk.may_move && sunk.used_in != region;
            nodes.retain(
                |node| !matches!(node, Node::Inst(value) if has_left(self.values[value.index()])),
            );
        }
    }

    fn settle(&mut self, value: Value, home: u32) {
        let sunk = &mut self.values[value.index()];
        let mut target = if sunk.may_move && sunk.used_in != UNUSED { sunk.used_in } else { home };
        while self.regions[target as usize].loop_body > home {
            target = self.regions[self.regions[target as usize].loop_body as usize].parent;
        }
        let feeds_derivative = sunk.feeds_derivative;
        sunk.used_in = target;
        if target != home {
            self.arrivals.push((target, value));
        }
        let pins = feeds_derivative || self.function[value].op.effect() == Effect::Quad;
        for &arg in self.function.args(value) {
            // Programs count on coordinates from before a branch being right in all of a quad.
            if pins && self.facts.divergence.is_divergent(arg) {
                let sunk = &mut self.values[arg.index()];
                (sunk.feeds_derivative, sunk.may_move) = (true, false);
            }
            self.note_use(arg, target);
        }
    }
}

/// Puts the instructions at the start of their regions, which it numbers as the search did.
fn deliver(nodes: &mut Vec<Node>, arrivals: &mut &[(u32, Value)], next_region: &mut u32) {
    let count = arrivals.iter().take_while(|arrival| arrival.0 == *next_region).count();
    let (here, later) = arrivals.split_at(count);
    (*arrivals, *next_region) = (later, *next_region + 1);
    for node in nodes.iter_mut().rev() {
        match node {
            Node::If(branch) => {
                branch.arms.iter_mut().for_each(|arm| deliver(arm, arrivals, next_region))
            }
            Node::Loop(repeat) => deliver(&mut repeat.body, arrivals, next_region),
            _ => {}
        }
    }
    nodes.splice(..0, here.iter().map(|&(_, value)| Node::Inst(value)));
}
