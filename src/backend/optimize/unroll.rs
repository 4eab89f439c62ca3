//! Unrolls loops that end after a known number of iterations at the latest.
//!
//! The count is found by running the loop's conditions on constants, so any arithmetic will do, and
//! an inner loop may depend on the counter of an outer one that is being unrolled.

use smallvec::SmallVec;

use super::simplify::evaluate;
use crate::backend::Options;
use crate::backend::ir::{
    Alu, Function, Loop, Node, Op, Pass, Rewriter, Shader, Space, Value, rewrite,
};

/// The most iterations, and the most instructions in all of them.
#[derive(Clone, Copy)]
struct Limits(u32, u32);

const PLAIN: Limits = Limits(32, 832);
/// Unrolled, loads can wait for memory at the same time.
const WITH_LOADS: Limits = Limits(64, 1664);
/// Unrolled, an array's elements can be ordinary values.
const WITH_ARRAYS: Limits = Limits(64, 4096);
const REQUESTED: Limits = Limits(1024, 1 << 16);

/// Unrolling stops when the shader has grown by this many values.
const MAX_GROWTH: usize = 1 << 18;
/// Each break that may or may not be taken nests the rest one level deeper.
const MAX_NESTING: usize = 128;

pub fn run(shader: &mut Shader, options: &Options) {
    let function = &shader.function;
    let mut depths = vec![0; function.value_count()];
    note_depths(&function.body, 0, &mut depths);
    let most_values = (function.value_count() + MAX_GROWTH).min(options.max_instructions as usize);
    let mut pass = Unroll { depths, depth: 0, most_values, is_enabled: options.unroll };
    shader.function = rewrite(function, shader.floats, &mut pass);
}

fn note_depths(region: &[Node], depth: u16, depths: &mut [u16]) {
    for node in region {
        match node {
            Node::Inst(value) => depths[value.index()] = depth,
            Node::If(branch) => {
                branch.arms.iter().for_each(|arm| note_depths(arm, depth, depths));
                branch.phis.iter().for_each(|phi| depths[phi.result.index()] = depth);
            }
            Node::Loop(repeat) => {
                repeat.phis.iter().for_each(|phi| depths[phi.result.index()] = depth + 1);
                note_depths(&repeat.body, depth + 1, depths);
                repeat.exits.iter().for_each(|exit| depths[exit.index()] = depth);
            }
            Node::Break(_) => {}
        }
    }
}

struct Unroll {
    /// How many loops are around each old value, and around the walk.
    depths: Vec<u16>,
    depth: u16,
    most_values: usize,
    is_enabled: bool,
}

impl Pass for Unroll {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) {
        let count = self.worthwhile_count(rewriter, repeat);
        self.depth += 1;
        match count {
            Some(count) => self.unroll(rewriter, repeat, count),
            None => rewriter.copy_loop(self, repeat),
        }
        self.depth -= 1;
    }
}

impl Unroll {
    /// How often the loop goes back to its start, if it is to be unrolled.
    fn worthwhile_count(&self, rewriter: &mut Rewriter, repeat: &Loop) -> Option<u32> {
        let mut counter = Counter { rewriter, depths: &self.depths, known: Vec::new() };
        let most = match repeat.unroll {
            _ if !self.is_enabled => 0,
            Some(false) => 0,
            Some(true) => REQUESTED.0,
            None => WITH_LOADS.0,
        };
        let count = counter.count(repeat, self.depth, most)?;
        let mut body = Body::default();
        counter.measure(&repeat.body, self.depth, 1, &mut body);
        if rewriter.new.depth() + (body.breaks.max(1) - 1) * (count as usize + 1) > MAX_NESTING {
            return None;
        }
        let Limits(most_iterations, most_cost) = match repeat.unroll {
            _ if count == 0 => return Some(0),
            Some(true) => REQUESTED,
            _ if body.indexes_array => WITH_ARRAYS,
            _ if body.loads && body.breaks == 1 && !body.has_control_flow => WITH_LOADS,
            _ => PLAIN,
        };
        let cost = body.cost.saturating_mul(count);
        let fits = rewriter.new.value_count() + cost as usize <= self.most_values;
        (count == 1 || (fits && count <= most_iterations && cost <= most_cost)).then_some(count)
    }

    fn unroll(&mut self, rewriter: &mut Rewriter, repeat: &Loop, count: u32) {
        let exits = rewriter.variables(repeat.exits.iter().copied());
        let phis: Vec<_> =
            repeat.phis.iter().filter(|phi| rewriter.uses.is_live(phi.result)).collect();
        let (outer_depth, mut values) = (rewriter.new.depth(), Vec::new());
        'iterations: for iteration in 0..=count {
            values.extend(
                phis.iter().map(|phi| rewriter.get(phi.sources[usize::from(iteration > 0)])),
            );
            phis.iter()
                .zip(values.drain(..))
                .for_each(|(phi, value)| rewriter.bind(phi.result, value));
            for node in &repeat.body {
                let Node::Break(leave) = node else {
                    rewriter.node(self, node);
                    continue;
                };
                let condition = rewriter.get(leave.condition);
                let is_taken = rewriter.new.as_bool(condition);
                if is_taken != Some(false) {
                    exits.iter().for_each(|&(index, variable)| {
                        rewriter.assign(variable, leave.values[index])
                    });
                }
                match is_taken {
                    Some(true) => break 'iterations,
                    Some(false) => {}
                    None => {
                        let stays = rewriter.new.not(condition);
                        rewriter.new.begin_if(stays);
                    }
                }
            }
        }
        while rewriter.new.depth() > outer_depth {
            rewriter.new.end_if();
        }
        exits.iter().for_each(|&(index, variable)| rewriter.take(variable, repeat.exits[index]));
    }
}

#[derive(Default)]
struct Body {
    cost: u32,
    breaks: usize,
    loads: bool,
    indexes_array: bool,
    has_control_flow: bool,
}

/// Evaluates old values. Those from outside of a loop are what the new function has for them.
struct Counter<'a, 'b> {
    rewriter: &'a mut Rewriter<'b>,
    depths: &'a [u16],
    /// The phis whose value is known, in the iteration at hand.
    known: Vec<(Value, u64)>,
}

impl Counter<'_, '_> {
    const MAX_EXPRESSION_DEPTH: u32 = 8;

    fn value(&mut self, value: Value, outer: u16, budget: u32) -> Option<u64> {
        let old: &Function = self.rewriter.old;
        let (inst, args) = (old[value], old.args(value));
        match inst.op {
            Op::Const(bits) => Some(bits),
            _ if self.depths[value.index()] <= outer => self.rewriter.known_constant(value),
            Op::Phi => self.known.iter().find(|known| known.0 == value).map(|known| known.1),
            Op::Alu(alu) if budget > 0 => {
                let mut arg = |index: usize| self.value(args[index], outer, budget - 1);
                if alu == Alu::Select {
                    return arg(0).and_then(|condition| arg(if condition != 0 { 1 } else { 2 }));
                }
                if let Some(decisive) =
                    [(Alu::And, 0), (Alu::Or, inst.ty.mask())].iter().find(|rule| rule.0 == alu)
                {
                    let known = [arg(0), arg(1)];
                    if known.contains(&Some(decisive.1)) {
                        return Some(decisive.1);
                    }
                    return evaluate(
                        alu,
                        inst.ty,
                        inst.ty,
                        [known[0]?, known[1]?, 0],
                        Default::default(),
                    );
                }
                let mut bits = [0; 3];
                for (index, bits) in bits.iter_mut().enumerate().take(args.len()) {
                    *bits = arg(index)?;
                }
                evaluate(alu, old[args[0]].ty, inst.ty, bits, self.rewriter.new.floats.mode)
            }
            _ => None,
        }
    }

    fn at(&mut self, value: Value, outer: u16) -> Option<u64> {
        self.value(value, outer, Self::MAX_EXPRESSION_DEPTH)
    }

    /// Leaves the phis known as they are in the last iteration.
    fn count(&mut self, repeat: &Loop, outer: u16, most: u32) -> Option<u32> {
        let mut phis: SmallVec<[_; 8]> = repeat.phis.iter().copied().collect();
        phis.retain(|phi| self.rewriter.uses.is_live(phi.result));
        let conditions: SmallVec<[Value; 4]> = (repeat.body.iter())
            .filter_map(
                |node| if let Node::Break(leave) = node { Some(leave.condition) } else { None },
            )
            .collect();
        let (first, mut next) = (self.known.len(), SmallVec::<[_; 8]>::new());
        for iteration in 0..=most {
            phis.retain(|phi| {
                let bits = self.at(phi.sources[usize::from(iteration > 0)], outer);
                next.extend(bits.map(|bits| (phi.result, bits)));
                bits.is_some()
            });
            self.known.truncate(first);
            self.known.extend(next.drain(..));
            if conditions.iter().any(|&condition| self.at(condition, outer) == Some(1)) {
                return Some(iteration);
            }
            if phis.is_empty() {
                break;
            }
        }
        None
    }

    /// Adds up a region that runs `times` times in an iteration, once its own loops are unrolled.
    fn measure(&mut self, region: &[Node], outer: u16, times: u32, body: &mut Body) {
        for node in region {
            if body.cost > REQUESTED.1 || !self.rewriter.uses.is_node_live(node) {
                continue;
            }
            match node {
                Node::Inst(value) => self.measure_inst(*value, outer, times, body),
                Node::If(branch) => {
                    body.has_control_flow = true;
                    branch.arms.iter().for_each(|arm| self.measure(arm, outer, times, body));
                }
                Node::Loop(inner) => {
                    let (known, breaks) = (self.known.len(), body.breaks);
                    let count =
                        self.count(inner, outer, PLAIN.0).filter(|_| inner.unroll != Some(false));
                    body.has_control_flow |= count.is_none();
                    self.measure(
                        &inner.body,
                        outer,
                        times.saturating_mul(count.unwrap_or(1).max(1)),
                        body,
                    );
                    self.known.truncate(known);
                    body.breaks = breaks;
                }
                Node::Break(_) => body.breaks += 1,
            }
        }
    }

    fn measure_inst(&mut self, value: Value, outer: u16, times: u32, body: &mut Body) {
        let old = self.rewriter.old;
        match old[value].op {
            Op::Extract(_) | Op::Tuple | Op::Alu(Alu::FNeg | Alu::FAbs) => return,
            Op::Load(access) | Op::Store(access) if matches!(access.space, Space::Array(_)) => {
                let index = old.args(value)[1];
                let is_counted =
                    self.depths[index.index()] > outer && self.at(index, outer).is_some();
                body.indexes_array |= is_counted;
                if is_counted {
                    return;
                }
            }
            Op::Load(access) => body.loads |= matches!(access.space, Space::Buffer | Space::Global),
            Op::Image(_) => body.loads = true,
            _ => {}
        }
        body.cost = body.cost.saturating_add(times);
    }
}
