//! A block's instructions in a valid order, from which the scheduler takes one at a time.
//!
//! Taking the front changes nothing. Taking a later instruction makes its results live across all
//! that it passes, and the queue knows the demand at each of those. So a step that checks
//! [`Queue::fits`] first stays within its limit, and can always finish in the old order.

use super::graph::{Graph, Id, Kind, NONE, Node, Pressure};
use crate::backend::liveness::Demand;

/// The demand at an instruction that is gone: far below any limit, whatever is added to it.
const GONE: Pressure = Pressure { sgprs: i16::MIN / 2, vgprs: i16::MIN / 2 };
const NOT_YET: u32 = u32::MAX;

#[derive(Default)]
pub struct Queue {
    /// The nodes that have been taken, in that order.
    pub taken: Vec<Id>,
    pub now: u32,
    /// The position of the first node that is left, and of the first fence from there.
    pub front: usize,
    fence: usize,
    order: Vec<Id>,
    /// By position: the demand while that node runs.
    demands: Vec<Pressure>,
    /// By node.
    positions: Vec<u32>,
    results: Vec<Arrival>,
    /// By value: how many of its readers are left, counting the block's end, and the last one's position.
    readers: Vec<(u32, u32)>,
    /// Scalar loads return out of order, so a wait for one is a wait for all that were issued.
    scalar_loads: Arrival,
    scalar_loads_awaited: u32,
}

#[derive(Clone, Copy, Default)]
struct Arrival {
    time: u32,
    /// How many scalar loads had been issued, up to the last one that it comes from.
    scalar_load: u32,
}

impl Queue {
    pub fn fill(&mut self, graph: &Graph, order: impl Iterator<Item = Id>) {
        self.taken.clear();
        self.taken.extend(order);
        self.refill(graph);
    }

    /// Starts again, with the order in which the nodes were taken.
    pub fn refill(&mut self, graph: &Graph) {
        std::mem::swap(&mut self.order, &mut self.taken);
        self.taken.clear();
        let count = self.order.len();
        self.demands.resize(count, GONE);
        self.positions.resize(count, 0);
        self.results.clear();
        self.results.resize(count, Arrival { time: NOT_YET, scalar_load: 0 });
        self.readers.clear();
        self.readers.extend(graph.values.iter().map(|value| (value.is_live_out.into(), NONE)));
        (self.now, self.front, self.scalar_loads, self.scalar_loads_awaited) = Default::default();

        let mut live = graph.live_out;
        for (position, &id) in self.order.iter().enumerate().rev() {
            let node = graph.node(id);
            let writing = live + node.scratch;
            live -= node.made;
            for read in graph.reads(id) {
                let (left, last) = &mut self.readers[read.value as usize];
                if *left == 0 {
                    live += graph.values[read.value as usize].size;
                    *last = position as u32;
                }
                *left += 1;
            }
            self.demands[position] = writing.max(live);
            self.positions[id as usize] = position as u32;
        }
        self.find_fence(graph);
    }

    pub fn keep_order(&mut self) {
        self.taken.clone_from(&self.order);
    }

    pub fn peak(&self) -> Demand {
        let peak = highest(&self.demands);
        Demand { sgprs: peak.sgprs.max(0) as u32, vgprs: peak.vgprs.max(0) as u32 }
    }

    fn find_fence(&mut self, graph: &Graph) {
        let rest = &self.order[self.front..];
        self.fence = self.front
            + rest.iter().take_while(|&&node| graph.node(node).kind != Kind::Fence).count();
    }

    #[inline]
    pub fn first(&self) -> Option<Id> {
        self.order.get(self.front).copied()
    }

    /// The next nodes up to a fence, some of which may have been taken.
    #[inline]
    pub fn window(&self, size: usize) -> std::ops::Range<usize> {
        self.front..self.fence.min(self.front + size)
    }

    #[inline]
    pub fn after_first(&self, window: usize) -> &[Id] {
        self.order[self.window(window)].get(1..).unwrap_or_default()
    }

    #[inline]
    pub fn position(&self, node: Id) -> usize {
        self.positions[node as usize] as usize
    }

    #[inline]
    pub fn is_taken(&self, node: Id) -> bool {
        self.results[node as usize].time != NOT_YET
    }

    /// When a taken node's results can be read.
    #[inline]
    pub fn arrival(&self, node: Id) -> u32 {
        let result = self.results[node as usize];
        if result.scalar_load > self.scalar_loads_awaited {
            result.time.max(self.scalar_loads.time)
        } else {
            result.time
        }
    }

    /// The cycles that a node would wait if it came next; `None` if it cannot.
    #[inline]
    pub fn stall(&self, graph: &Graph, node: Id) -> Option<u32> {
        let mut start = self.now;
        for read in graph.reads(node) {
            if read.producer != NONE {
                start = start.max(self.arrival(read.producer));
            }
        }
        let may_start =
            start != NOT_YET && graph.follows(node).iter().all(|&pred| self.is_taken(pred));
        may_start.then(|| if graph.node(node).kind == Kind::Rename { 0 } else { start - self.now })
    }

    /// A quick test that rules out most nodes: whether one might wait less than this.
    #[inline]
    pub fn might_stall_less(&self, node: &Node, stall: u32) -> bool {
        let deadline = if node.kind == Kind::Rename { NOT_YET } else { self.now + stall };
        self.results.get(node.last_producer as usize).is_none_or(|result| result.time < deadline)
    }

    #[inline]
    pub fn readers_left(&self, value: Id) -> u32 {
        self.readers[value as usize].0
    }

    /// What a node adds to the demand if it comes next.
    #[inline]
    pub fn growth(&self, graph: &Graph, node: Id) -> Pressure {
        let dying = graph.reads(node).iter().filter(|read| self.readers_left(read.value) == 1);
        dying.fold(graph.node(node).made, |growth, read| {
            growth - graph.values[read.value as usize].size
        })
    }

    /// The highest demand among the nodes that one would pass.
    #[inline]
    pub fn demand_before(&self, node: Id) -> Pressure {
        highest(&self.demands[self.front..self.position(node)])
    }

    pub fn demand_at_front(&self) -> Pressure {
        self.demands[self.front]
    }

    /// Whether a node can come next without raising the demand above the limit.
    #[inline]
    pub fn fits(&self, graph: &Graph, node: Id, limit: Pressure) -> bool {
        let growth = self.growth(graph, node) + graph.node(node).scratch;
        let demand = self.demand_before(node) + growth;
        (growth.sgprs <= 0 || demand.sgprs <= limit.sgprs)
            && (growth.vgprs <= 0 || demand.vgprs <= limit.vgprs)
    }

    #[inline]
    pub fn take(&mut self, graph: &Graph, id: Id) {
        let (node, position) = (graph.node(id), self.position(id));
        let mut operands = Arrival { time: self.now, scalar_load: 0 };
        for read in graph.reads(id) {
            self.readers[read.value as usize].0 -= 1;
            if read.producer != NONE {
                operands.time = operands.time.max(self.arrival(read.producer));
                operands.scalar_load =
                    operands.scalar_load.max(self.results[read.producer as usize].scalar_load);
            }
        }
        self.results[id as usize] =
            if node.kind == Kind::Rename { operands } else { self.issue(graph, id, operands) };
        self.taken.push(id);
        self.demands[position] = GONE;

        if position != self.front {
            return self.pass_others(graph, id);
        }
        while self.first().is_some_and(|node| self.is_taken(node)) {
            self.front += 1;
        }
        if self.front > self.fence {
            self.find_fence(graph);
        }
    }

    #[inline]
    fn issue(&mut self, graph: &Graph, id: Id, operands: Arrival) -> Arrival {
        let node = graph.node(id);
        if operands.scalar_load > self.scalar_loads_awaited {
            self.scalar_loads_awaited = self.scalar_loads.scalar_load;
        }
        self.now = operands.time + u32::from(node.issue);
        let time = operands.time + u32::from(node.latency);
        if node.kind != Kind::ScalarLoad {
            return Arrival { time, scalar_load: 0 };
        }
        self.scalar_loads.scalar_load += 1;
        self.scalar_loads.time = self.scalar_loads.time.max(time);
        Arrival { time, ..self.scalar_loads }
    }

    /// The node's results now live across the others, and its operands may die sooner.
    fn pass_others(&mut self, graph: &Graph, id: Id) {
        let position = self.position(id);
        let mut growth = graph.node(id).made;
        for read in graph.reads(id) {
            let size = graph.values[read.value as usize].size;
            match self.readers[read.value as usize] {
                (0, _) => growth -= size,
                (_, last) if last as usize == position => {
                    let left = graph.readers(read.value).filter(|&reader| !self.is_taken(reader));
                    let last = left.take(RECENT_READERS).map(|reader| self.position(reader)).max();
                    let last = last.unwrap_or(position).min(position);
                    self.readers[read.value as usize].1 = last as u32;
                    self.demands[last..position]
                        .iter_mut()
                        .skip(1)
                        .for_each(|demand| *demand -= size);
                }
                _ => {}
            }
        }
        if growth != Pressure::default() {
            self.demands[self.front..position].iter_mut().for_each(|demand| *demand += growth);
        }
    }
}

/// How many of a value's readers are searched for the one that is now its last.
const RECENT_READERS: usize = 16;

#[inline]
fn highest(demands: &[Pressure]) -> Pressure {
    demands.iter().fold(GONE, |highest, &demand| highest.max(demand))
}
