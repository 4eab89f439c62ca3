//! Looks for an order that needs fewer registers.
//!
//! An instruction that makes more than it frees waits until something needs it. One that frees
//! more than it makes runs as soon as it can.

use super::graph::{Graph, Id, Kind, Pressure};
use super::queue::Queue;

/// Leaves the queue filled with the new order.
pub fn lower(graph: &Graph, queue: &mut Queue) {
    let mut readers_left: Vec<u32> =
        graph.values.iter().map(|value| value.is_live_out.into()).collect();
    let nodes = 0..graph.nodes.len() as Id;
    nodes
        .clone()
        .flat_map(|node| graph.reads(node))
        .for_each(|read| readers_left[read.value as usize] += 1);
    let mut sorter = Sorter {
        graph,
        order: Vec::with_capacity(graph.nodes.len()),
        is_done: vec![false; graph.nodes.len()],
        readers_left,
        fence: 0,
        wanted: Vec::new(),
        eager: Vec::new(),
    };
    let mut start = 0;
    for fence in nodes.filter(|&node| graph.node(node).kind == Kind::Fence) {
        sorter.fence = fence;
        for node in start..fence {
            if !sorter.is_done[node as usize]
                && (graph.node(node).kind == Kind::Write || sorter.is_due(node))
            {
                sorter.run_with_operands(node);
            }
        }
        (start..=fence).for_each(|node| sorter.run_with_operands(node));
        start = fence + 1;
    }
    queue.fill(graph, sorter.order.into_iter());
}

struct Sorter<'a> {
    graph: &'a Graph,
    order: Vec<Id>,
    is_done: Vec<bool>,
    /// By value, counting the block's end.
    readers_left: Vec<u32>,
    fence: Id,
    wanted: Vec<Id>,
    eager: Vec<Id>,
}

impl Sorter<'_> {
    fn growth(&self, node: Id) -> Pressure {
        let dying = self
            .graph
            .reads(node)
            .iter()
            .filter(|read| self.readers_left[read.value as usize] == 1);
        dying.fold(self.graph.node(node).made, |growth, read| {
            growth - self.graph.values[read.value as usize].size
        })
    }

    /// Whether it keeps its place: it frees as much as it makes, out of values that exist already.
    fn is_due(&self, node: Id) -> bool {
        let graph = self.graph;
        let freed = graph.reads(node).iter().filter(|read| {
            let exists = self.is_done.get(read.producer as usize).is_none_or(|&done| done);
            exists && self.readers_left[read.value as usize] == 1
        });
        let growth = freed.fold(graph.node(node).made, |growth, read| {
            growth - graph.values[read.value as usize].size
        });
        let is_scalar = graph.node(node).made.vgprs == 0;
        growth.vgprs < 0 || growth.vgprs == 0 && (!is_scalar || growth.sgprs <= 0)
    }

    fn run_with_operands(&mut self, node: Id) {
        self.wanted.push(node);
        while let Some(&node) = self.wanted.last() {
            let missing = self.graph.preds(node).filter(|&pred| !self.is_done[pred as usize]).min();
            match missing {
                Some(pred) => self.wanted.push(pred),
                None => {
                    self.wanted.pop();
                    self.run(node);
                }
            }
        }
    }

    fn run(&mut self, node: Id) {
        let graph = self.graph;
        self.eager.push(node);
        while let Some(node) = self.eager.pop() {
            if std::mem::replace(&mut self.is_done[node as usize], true) {
                continue;
            }
            self.order.push(node);
            graph.reads(node).iter().for_each(|read| self.readers_left[read.value as usize] -= 1);
            // A value with one reader left may make that reader worth running.
            for value in graph.reads(node).iter().map(|read| read.value).chain(graph.results(node))
            {
                if self.readers_left[value as usize] != 1
                    || graph.values[value as usize].is_live_out
                {
                    continue;
                }
                let reader = graph.readers(value).find(|&reader| !self.is_done[reader as usize]);
                let is_ready = |&reader: &Id| {
                    reader < self.fence
                        && graph.preds(reader).all(|pred| self.is_done[pred as usize])
                };
                let reader =
                    reader.filter(is_ready).filter(|&reader| self.growth(reader).vgprs < 0);
                self.eager.extend(reader);
            }
        }
    }
}
