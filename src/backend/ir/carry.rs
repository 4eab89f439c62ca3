//! Gives ifs and loops that have ended the phis for a value that turns out to be used after them.

use smallvec::SmallVec;

use super::builder::Scopes;
use super::{Function, Node, Phi, Value};

/// Where a scope's if or loop is in its parent.
struct Place {
    parent: u32,
    /// In the builder's stack of nodes: where the parent's begin, and this one. `None` until it ends.
    position: Option<(u32, u32)>,
    arm: u8,
    /// How many values there were at each of a loop's breaks.
    breaks: SmallVec<[u32; 2]>,
}

pub struct Carrier {
    places: Vec<Place>,
    /// For each value, the phi that carries it out of its scope.
    carried_by: Vec<Option<Value>>,
    /// Each such phi, in order, with the value at the start of its chain.
    origins: Vec<(Value, Value)>,
}

impl Carrier {
    pub fn new() -> Self {
        let mut carrier = Self { places: Vec::new(), carried_by: Vec::new(), origins: Vec::new() };
        carrier.begin_scope(0);
        carrier
    }

    pub fn begin_scope(&mut self, parent: u32) {
        self.places.push(Place { parent, position: None, arm: 0, breaks: SmallVec::new() });
    }

    pub fn place(&mut self, scope: u32, arm: usize, first_node: usize, node: usize) {
        let place = &mut self.places[scope as usize];
        (place.position, place.arm) = (Some((first_node as u32, node as u32)), arm as u8);
    }

    pub fn note_break(&mut self, scope: u32, value_count: usize) {
        self.places[scope as usize].breaks.push(value_count as u32);
    }

    pub fn carry(
        &mut self,
        mut value: Value,
        undef: Value,
        nodes: &mut [Node],
        function: &mut Function,
        scopes: &mut Scopes,
    ) -> Value {
        while !scopes.is_visible(value)
            && let Some(&Some(phi)) = self.carried_by.get(value.index())
        {
            value = phi;
        }
        // The scopes to leave, innermost first, each with its node's index in its parent.
        let mut path = SmallVec::<[(u32, usize); 4]>::new();
        let mut scope = scopes.of(value);
        while !scopes.is_open(scope) {
            let place = &self.places[scope as usize];
            let Some((first_node, node)) = place.position else { return undef };
            let first_node = if scopes.is_open(place.parent) { 0 } else { first_node };
            path.push((scope, (node - first_node) as usize));
            scope = place.parent;
        }
        let found = self.origins.binary_search_by_key(&value, |&(phi, _)| phi);
        let origin = found.map_or(value, |index| self.origins[index].1);
        Chain { carrier: self, function, scopes, value, origin, undef }.extend(nodes, &path)
    }
}

struct Chain<'a> {
    carrier: &'a mut Carrier,
    function: &'a mut Function,
    scopes: &'a mut Scopes,
    value: Value,
    origin: Value,
    undef: Value,
}

impl Chain<'_> {
    fn extend(&mut self, region: &mut [Node], path: &[(u32, usize)]) -> Value {
        let Some((&(scope, node), inner)) = path.split_last() else { return self.value };
        let arm = usize::from(self.carrier.places[scope as usize].arm);
        match &mut region[node] {
            Node::If(branch) => {
                let mut sources = [self.undef; 2];
                sources[arm] = self.extend(&mut branch.arms[arm], inner);
                let result = self.phi(sources[arm], scope);
                branch.phis.push(Phi { result, sources });
                result
            }
            Node::Loop(repeat) => {
                let source = self.extend(&mut repeat.body, inner);
                let mut counts = self.carrier.places[scope as usize].breaks.iter();
                for node in &mut repeat.body {
                    if let Node::Break(leave) = node {
                        let is_defined = counts.next().is_some_and(|&count| self.origin.0 < count);
                        leave.values.push(if is_defined { source } else { self.undef });
                    }
                }
                let result = self.phi(source, scope);
                repeat.exits.push(result);
                result
            }
            _ => unreachable!("a scope belongs to an if or a loop"),
        }
    }

    fn phi(&mut self, source: Value, scope: u32) -> Value {
        let (ty, parent) = (self.function[source].ty, self.carrier.places[scope as usize].parent);
        let phi = self.scopes.new_phi(self.function, ty, parent);
        self.carrier.carried_by.resize(self.function.value_count(), None);
        self.carrier.carried_by[source.index()] = Some(phi);
        self.carrier.origins.push((phi, self.origin));
        phi
    }
}
