//! Which values are live, and how often each is used.

use super::{Effect, Function, Node, Value};

pub struct Uses {
    counts: Vec<u32>,
}

/// What makes a value live besides an instruction's arguments: a phi's sources, and the
/// conditions of the control flow around it.
#[derive(Default)]
struct Links {
    /// For each value, its first link; each link names a value and the next link. 0 ends a list.
    first: Vec<u32>,
    links: Vec<(Value, u32)>,
}

impl Links {
    /// With the values that side effects keep alive.
    fn of(function: &Function) -> (Self, Vec<Value>) {
        let mut links = Links { first: vec![0; function.value_count()], links: Vec::new() };
        let mut roots = Vec::new();
        links.scan(function, &function.body, &mut roots);
        (links, roots)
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
                Node::Inst(value) if function[*value].op.effect() == Effect::Writes => {
                    roots.push(*value);
                }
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
                _ => {}
            }
        }
        roots.len() > roots_before
    }
}

impl Uses {
    pub fn of(function: &Function) -> Self {
        let (links, effects) = Links::of(function);
        Self::reached(function, &links, effects)
    }

    /// As if these values were all that the function is for.
    pub fn feeding(function: &Function, values: Vec<Value>) -> Self {
        Self::reached(function, &Links::of(function).0, values)
    }

    fn reached(function: &Function, links: &Links, mut pending: Vec<Value>) -> Self {
        let mut counts = vec![0; function.value_count()];
        while let Some(value) = pending.pop() {
            counts[value.index()] += 1;
            if counts[value.index()] > 1 {
                continue;
            }
            pending.extend_from_slice(function.args(value));
            let mut link = links.first[value.index()];
            while link != 0 {
                let (to, next) = links.links[link as usize - 1];
                pending.push(to);
                link = next;
            }
        }
        Self { counts }
    }

    pub fn is_live(&self, value: Value) -> bool {
        self.counts[value.index()] > 0
    }

    /// Uses by live instructions and phis. A side effect counts as a use of its own instruction,
    /// and a condition counts once for each phi that it decides.
    pub fn count(&self, value: Value) -> u32 {
        self.counts[value.index()]
    }

    /// Whether the node has a side effect or a live result. A break is as live as its loop.
    pub fn is_node_live(&self, node: &Node) -> bool {
        let any_live = |region: &[Node]| {
            region.iter().any(|node| !matches!(node, Node::Break(_)) && self.is_node_live(node))
        };
        match node {
            Node::Inst(value) => self.is_live(*value),
            Node::If(branch) => {
                self.is_live(branch.condition)
                    && (branch.phis.iter().any(|phi| self.is_live(phi.result))
                        || branch.arms.iter().any(|arm| any_live(arm)))
            }
            Node::Loop(repeat) => {
                repeat.exits.iter().any(|&exit| self.is_live(exit)) || any_live(&repeat.body)
            }
            Node::Break(_) => true,
        }
    }
}
