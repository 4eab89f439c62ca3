//! Which values are live, and how often each is used.

use std::rc::Rc;

use super::{Effect, Function, Node, Op, Value};

#[derive(Clone, Debug)]
pub struct Uses {
    counts: Rc<[u32]>,
}

/// What makes a value live besides an instruction's arguments: a phi's sources, and the
/// conditions of the control flow around it.
struct Links {
    /// For each value, its first link; each link names a value and the next link. 0 ends a list.
    first: Vec<u32>,
    links: Vec<(Value, u32)>,
}

impl Links {
    /// With the values that side effects keep alive.
    fn of(function: &Function) -> (Self, Vec<Value>) {
        let count = function.value_count();
        let mut links = Links { first: vec![0; count], links: Vec::with_capacity(count / 2) };
        let mut roots = Vec::with_capacity(count / 8);
        links.scan(function, &function.body, &mut roots);
        (links, roots)
    }

    fn from(&self, value: Value) -> impl Iterator<Item = Value> {
        let link = |number: u32| number.checked_sub(1).map(|index| self.links[index as usize]);
        let links =
            std::iter::successors(link(self.first[value.index()]), move |last| link(last.1));
        links.map(|(to, _)| to)
    }

    fn add(&mut self, from: Value, to: Value) {
        self.links.push((to, self.first[from.index()]));
        self.first[from.index()] = self.links.len() as u32;
    }

    /// Links a region's phis, and pushes what its side effects keep alive. Gives whether it has any.
    fn scan(&mut self, function: &Function, region: &[Node], roots: &mut Vec<Value>) -> bool {
        let roots_before = roots.len();
        for node in region {
            match node {
                Node::Inst(value) => match function[*value].op {
                    Op::Alu(_) => {}
                    op => roots.extend((op.effect() == Effect::Writes).then_some(*value)),
                },
                Node::If(branch) => {
                    let effects = branch.arms.each_ref().map(|arm| self.scan(function, arm, roots));
                    if effects.contains(&true) {
                        roots.push(branch.condition);
                    }
                    for phi in &branch.phis {
                        phi.sources.iter().for_each(|&source| self.add(phi.result, source));
                        self.add(phi.result, branch.condition);
                    }
                }
                Node::Loop(repeat) => {
                    let has_effects = self.scan(function, &repeat.body, roots);
                    for phi in &repeat.phis {
                        phi.sources.iter().for_each(|&source| self.add(phi.result, source));
                    }
                    for node in &repeat.body {
                        let Node::Break(leave) = node else { continue };
                        if has_effects {
                            roots.push(leave.condition);
                        }
                        for (&exit, &value) in repeat.exits.iter().zip(&leave.values) {
                            self.add(exit, value);
                            self.add(exit, leave.condition);
                        }
                    }
                }
                Node::Break(_) => {}
            }
        }
        roots.len() > roots_before
    }
}

impl Uses {
    /// The function keeps them until it changes.
    pub fn of(function: &Function) -> Self {
        let count = || {
            let (links, effects) = Links::of(function);
            Self::reached(function, &links, effects)
        };
        function.uses.get_or_init(count).clone()
    }

    /// As if these values were all that the function is for.
    pub fn feeding(function: &Function, values: Vec<Value>) -> Self {
        Self::reached(function, &Links::of(function).0, values)
    }

    /// Arguments are older than their users, so one sweep backwards finds all but what a phi takes
    /// from further on.
    fn reached(function: &Function, links: &Links, mut pending: Vec<Value>) -> Self {
        let mut uses = Self { counts: std::iter::repeat_n(0, function.value_count()).collect() };
        let counts = Rc::get_mut(&mut uses.counts).expect("nothing shares it yet");
        pending.drain(..).for_each(|root| counts[root.index()] += 1);
        for swept in function.values().rev() {
            if counts[swept.index()] == 0 {
                continue;
            }
            if !matches!(function[swept].op, Op::Phi) {
                function.args(swept).iter().for_each(|arg| counts[arg.index()] += 1);
                continue;
            }
            pending.push(swept);
            while let Some(value) = pending.pop() {
                let used = function.args(value).iter().copied().chain(links.from(value));
                used.for_each(|used| {
                    counts[used.index()] += 1;
                    if used > swept && counts[used.index()] == 1 {
                        pending.push(used);
                    }
                });
            }
        }
        uses
    }

    #[inline]
    pub fn is_live(&self, value: Value) -> bool {
        self.counts[value.index()] > 0
    }

    /// Uses by live instructions and phis. A side effect counts as a use of its own instruction,
    /// and a condition counts once for each phi that it decides.
    #[inline]
    pub fn count(&self, value: Value) -> u32 {
        self.counts[value.index()]
    }

    /// Whether the node has a side effect or a live result. A break is as live as its loop.
    #[inline]
    pub fn is_node_live(&self, node: &Node) -> bool {
        match node {
            Node::Inst(value) => self.is_live(*value),
            _ => self.is_construct_live(node),
        }
    }

    fn is_construct_live(&self, node: &Node) -> bool {
        let any_live = |region: &[Node]| {
            region.iter().any(|node| !matches!(node, Node::Break(_)) && self.is_node_live(node))
        };
        match node {
            Node::If(branch) => {
                self.is_live(branch.condition)
                    && (branch.phis.iter().any(|phi| self.is_live(phi.result))
                        || branch.arms.iter().any(|arm| any_live(arm)))
            }
            Node::Loop(repeat) => {
                repeat.exits.iter().any(|&exit| self.is_live(exit)) || any_live(&repeat.body)
            }
            _ => true,
        }
    }
}
