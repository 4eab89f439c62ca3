//! Fills the cycles that the next instruction would wait with later instructions.

use super::graph::{Graph, Id, Kind, Pressure};
use super::queue::Queue;

/// How far ahead to look: for a wait on arithmetic, and for one on memory.
const SHORT_WINDOW: usize = 16;
const LONG_WINDOW: usize = 48;
const LONG_STALL: u32 = 16;

pub fn fill(graph: &Graph, queue: &mut Queue, limit: Pressure) {
    let mut previous = Kind::Fence;
    while let Some(first) = queue.first() {
        let continues_clause = previous == Kind::VectorLoad && graph.node(first).kind == previous;
        let next = match queue.stall(graph, first) {
            Some(stall @ 1..) if !continues_clause => {
                sooner(graph, queue, limit, stall).unwrap_or(first)
            }
            _ => first,
        };
        queue.take(graph, next);
        if graph.node(next).kind != Kind::Rename {
            previous = graph.node(next).kind;
        }
    }
}

/// The first of the nodes that wait least, if that is less than `stall`.
fn sooner(graph: &Graph, queue: &Queue, limit: Pressure, mut stall: u32) -> Option<Id> {
    let mut best = None;
    for &node in queue.after_first(if stall < LONG_STALL { SHORT_WINDOW } else { LONG_WINDOW }) {
        if !queue.might_stall_less(graph.node(node), stall)
            || queue.is_taken(node)
            || graph.node(node).kind == Kind::VectorLoad
        {
            continue;
        }
        if let Some(less) = queue.stall(graph, node).filter(|&other| other < stall)
            && queue.fits(graph, node, limit)
        {
            (best, stall) = (Some(node), less);
            if stall == 0 {
                break;
            }
        }
    }
    best
}
