//! Starts loads early, each with the instructions that compute its address.
//!
//! What counts is that a load starts before the wait for an earlier one, so that one wait covers
//! both. So loads are gathered before and after each long wait, and now and then in between.

use super::budget::Budget;
use super::graph::{Graph, Id, Kind, Pressure};
use super::queue::Queue;

/// How far ahead loads are looked for: from memory through the vector cache, and all others.
const FAR: usize = 256;
const NEAR: usize = 64;
/// The most instructions that move up with one load.
const LARGEST_SLICE: usize = 48;
/// Waits of at least this many cycles are for memory, and for memory that is slow.
const STALL: u32 = 12;
const LONG_STALL: u32 = 64;
/// Instructions between two attempts, unless there is a wait.
const PERIOD: u32 = 24;
/// Scalar loads leave this many SGPRs, so that tuples still find aligned room.
const SPARE_SGPRS: i16 = 16;

pub fn hoist(graph: &Graph, queue: &mut Queue, budget: &mut Budget) {
    let mut hoister = Hoister {
        graph,
        loads: (0..graph.nodes.len() as Id)
            .filter(|&node| is_load(graph.node(node).kind))
            .map(|load| (load, load))
            .collect(),
        passed: 0,
        slice: Vec::new(),
        marks: vec![0; graph.nodes.len()],
        reads: vec![0; graph.values.len()],
        mark: 0,
        queue,
        budget,
    };
    let mut countdown = 0;
    while let Some(first) = hoister.queue.first() {
        let (kind, stall) =
            (graph.node(first).kind, hoister.queue.stall(graph, first).unwrap_or(0));
        if countdown == 0 || stall >= STALL || is_load(kind) {
            hoister.gather(stall >= LONG_STALL);
            countdown = PERIOD;
        }
        if !hoister.queue.is_taken(first) {
            hoister.queue.take(graph, first);
            countdown = if stall >= STALL || kind == Kind::Fence { 0 } else { countdown - 1 };
        }
    }
}

fn is_load(kind: Kind) -> bool {
    matches!(kind, Kind::ScalarLoad | Kind::SharedLoad | Kind::VectorLoad)
}

struct Hoister<'a> {
    graph: &'a Graph,
    queue: &'a mut Queue,
    budget: &'a mut Budget,
    /// Each with what last kept it from moving, or else with itself.
    loads: Vec<(Id, Id)>,
    /// How many of the loads are behind the front.
    passed: usize,
    /// A load and what it needs, which carry the current mark.
    slice: Vec<Id>,
    marks: Vec<u32>,
    mark: u32,
    /// By value; zero between uses.
    reads: Vec<u32>,
}

impl Hoister<'_> {
    fn gather(&mut self, before_long_wait: bool) {
        self.passed += self.loads[self.passed..]
            .iter()
            .take_while(|&&(load, _)| self.queue.is_taken(load))
            .count();
        // Descriptors come first, then what is loaded through them.
        self.gather_kind(Kind::ScalarLoad, NEAR, STALL, false);
        self.gather_kind(Kind::VectorLoad, FAR, LONG_STALL, before_long_wait);
        self.gather_kind(Kind::SharedLoad, NEAR, STALL, false);
    }

    /// Takes the loads that wait for no other load longer than `patience`.
    fn gather_kind(&mut self, kind: Kind, reach: usize, patience: u32, may_grow: bool) {
        let end = self.queue.window(reach).end;
        let mut clause = 0;
        for index in self.passed..self.loads.len() {
            let (load, obstacle) = self.loads[index];
            if load as usize >= end {
                break;
            }
            let is_blocked = || obstacle != load && self.is_late(obstacle, patience);
            if self.graph.node(load).kind != kind || self.queue.is_taken(load) || is_blocked() {
                continue;
            }
            match self.find_slice(load, patience) {
                Err(obstacle) => self.loads[index].1 = obstacle,
                Ok(()) if self.make_room(load, may_grow) => clause = self.take_slice(clause),
                Ok(()) => break,
            }
        }
    }

    /// Whether a node has yet to be taken, or its result is a wait away.
    fn is_late(&self, node: Id, patience: u32) -> bool {
        self.queue.arrival(node) > self.queue.now + patience
    }

    /// Fills `slice`, in an order that ends with the load; or gives a node that is in the way.
    fn find_slice(&mut self, load: Id, patience: u32) -> Result<(), Id> {
        let graph = self.graph;
        self.mark += 1;
        self.slice.clear();
        self.slice.push(load);
        let mut next = 0;
        while let Some(&node) = self.slice.get(next) {
            next += 1;
            for producer in graph.producers(node) {
                if self.queue.is_taken(producer) && self.is_late(producer, patience) {
                    return Err(producer);
                }
            }
            for pred in graph.preds(node).filter(|&pred| !self.queue.is_taken(pred)) {
                let may_move = match graph.node(pred).kind {
                    Kind::Rename | Kind::Compute => true,
                    Kind::ScalarLoad | Kind::SharedLoad => {
                        u32::from(graph.node(pred).latency) < patience
                    }
                    _ => false,
                };
                if !may_move || self.slice.len() > LARGEST_SLICE {
                    return Err(pred);
                }
                if std::mem::replace(&mut self.marks[pred as usize], self.mark) != self.mark {
                    self.slice.push(pred);
                }
            }
        }
        self.slice.sort_unstable();
        Ok(())
    }

    /// The last `clause` nodes that were taken are loads, which the new one joins by putting its
    /// address before them. Gives their new number.
    fn take_slice(&mut self, mut clause: usize) -> usize {
        let (graph, queue) = (self.graph, &mut *self.queue);
        let (&load, address) = self.slice.split_last().expect("a load");
        let start = queue.taken.len() - clause;
        if address
            .iter()
            .flat_map(|&node| graph.preds(node))
            .any(|pred| queue.taken[start..].contains(&pred))
        {
            clause = 0;
        }
        address.iter().for_each(|&node| queue.take(graph, node));
        queue.taken[start..].rotate_left(clause);
        // Delaying a load that frees registers would raise the demand behind the queue's back.
        let may_wait =
            graph.node(load).kind == Kind::VectorLoad && queue.growth(graph, load).vgprs >= 0;
        queue.take(graph, load);
        if may_wait { clause + 1 } else { 0 }
    }

    /// Whether the slice can come next, with another granule of VGPRs if that is allowed.
    fn make_room(&mut self, load: Id, may_grow: bool) -> bool {
        let (graph, queue) = (self.graph, &*self.queue);
        // The slice passes fewer and fewer of the others, while what it keeps live changes.
        let (mut growth, mut peak) = (Pressure::default(), Pressure::default());
        if self.slice.iter().zip(queue.front..).all(|(&node, position)| node as usize == position) {
            return true;
        }
        for &node in &self.slice {
            growth += graph.node(node).made;
            for read in graph.reads(node) {
                self.reads[read.value as usize] += 1;
                if self.reads[read.value as usize] == queue.readers_left(read.value) {
                    growth -= graph.values[read.value as usize].size;
                }
            }
            peak = peak.max(growth + graph.node(node).scratch);
        }
        self.slice
            .iter()
            .flat_map(|&node| graph.reads(node))
            .for_each(|read| self.reads[read.value as usize] = 0);

        let demand = (queue.demand_before(load) + growth.max(Pressure::default()))
            .max(queue.demand_at_front() + peak);
        if peak.sgprs > 0 && demand.sgprs > self.budget.limit.sgprs - SPARE_SGPRS {
            return false;
        }
        if may_grow {
            self.budget.grow_to(demand.vgprs);
        }
        peak.vgprs <= 0 || demand.vgprs <= self.budget.limit.vgprs
    }
}
