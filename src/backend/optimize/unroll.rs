//! Unrolls loops that end after a known number of iterations at the latest.
//!
//! The count is found by running the loop's conditions on constants, so any arithmetic will do, and
//! an inner loop may depend on the counter of an outer one that is being unrolled.

use smallvec::SmallVec;

use super::flatten::is_small;
use super::simplify::evaluate;
use crate::backend::Options;
use crate::backend::ir::{
    Alu, Builder, Effect, Function, LocalArray, Loop, Node, Op, Pass, Phi, Rewriter, Shader, Space,
    Value,
};

/// The most iterations, and the most instructions in all of them.
#[derive(Clone, Copy)]
struct Limits(u32, u32);

const PLAIN: Limits = Limits(32, 768);
/// Unrolled, loads can wait for memory at the same time.
const WITH_LOADS: Limits = Limits(128, 1792);
/// Unrolled, an array's elements can be ordinary values.
const WITH_ARRAYS: Limits = Limits(64, 4096);
/// The instructions that it is worth to be rid of one element's share in an indexed access.
const COST_PER_ELEMENT: u32 = 3;
/// Many ways out leave a deep nest of ifs.
const WITH_BREAKS: Limits = Limits(32, 256);
/// The time goes into the inner loop, which would only be there many times over.
const AROUND_LOOPS: Limits = Limits(3, 768);
const REQUESTED: Limits = Limits(128, 1 << 16);

/// Unrolling stops when the shader has grown by this many values.
const MAX_GROWTH: usize = 1 << 18;
/// Each break that may or may not be taken nests the rest one level deeper.
const MAX_NESTING: usize = 128;

pub fn run(shader: &mut Shader, options: &Options) {
    if sweep(shader, options) {
        sweep(shader, options);
    }
}

/// Gives whether it learnt something about a loop too late to use it.
fn sweep(shader: &mut Shader, options: &Options) -> bool {
    let function = &shader.function;
    let mut depths = vec![0; function.value_count()];
    note_depths(&function.body, 0, &mut depths);
    let most_values = (function.value_count() + MAX_GROWTH).min(options.max_instructions as usize);
    let sources = vec![Source::default(); function.value_count()];
    let arrays = &shader.arrays;
    let mut pass =
        Unroll { arrays, sources, depths, depth: 0, most_values, is_enabled: options.unroll };
    let mut new = Builder::new(shader.floats, function.value_count());
    let mut rewriter = Rewriter::new(function, &mut new);
    rewriter.region(&mut pass, &function.body);
    let found_invariant = rewriter.found_invariant;
    shader.function = new.finish();
    found_invariant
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

struct Unroll<'a> {
    arrays: &'a [LocalArray],
    sources: Vec<Source>,
    /// How many loops are around each old value, and around the walk.
    depths: Vec<u16>,
    depth: u16,
    most_values: usize,
    is_enabled: bool,
}

impl Pass for Unroll<'_> {
    fn cuts_after_endless_loops(&self) -> bool {
        true
    }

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

impl Unroll<'_> {
    /// How often the loop goes back to its start, if it is to be unrolled.
    fn worthwhile_count(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Option<u32> {
        let mut counter = Counter { rewriter, depths: &self.depths, known: Vec::new() };
        let most = match repeat.unroll {
            _ if !self.is_enabled => 0,
            Some(false) => 0,
            Some(true) => REQUESTED.0,
            None => WITH_LOADS.0,
        };
        let count = counter.count(repeat, self.depth, most)?;
        let (sources, arrays) = (&mut self.sources[..], self.arrays);
        let mut scale = Scale {
            counter,
            sources,
            arrays,
            outer: self.depth,
            times: vec![1],
            body: Body::default(),
        };
        scale.repeat(repeat, 1);
        let body = scale.body;
        if rewriter.new.depth() + body.branching_breaks * (count as usize + 1) > MAX_NESTING {
            return None;
        }
        let Limits(most_iterations, most_cost) = match repeat.unroll {
            _ if count == 0 => return Some(0),
            _ if body.has_loops && body.indexed_elements == 0 => AROUND_LOOPS,
            Some(true) => REQUESTED,
            _ if body.loads
                && body.branching_breaks == 0
                && !body.has_branches
                && !body.has_loops =>
            {
                WITH_LOADS
            }
            _ if body.indexed_elements > 0 => {
                let saved = body.indexed_elements.saturating_mul(count * COST_PER_ELEMENT);
                Limits(WITH_ARRAYS.0, WITH_ARRAYS.1.min(saved.saturating_add(PLAIN.1)))
            }
            _ if body.branching_breaks > 1 => WITH_BREAKS,
            _ => PLAIN,
        };
        let copies = copies(repeat, count);
        let cost = body.cost.saturating_mul(copies);
        let fits = rewriter.new.value_count() + body.instructions as usize * copies as usize
            <= self.most_values;
        (copies == 1 || (fits && count <= most_iterations && cost <= most_cost)).then_some(count)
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
                    if rewriter.is_unreachable {
                        break 'iterations;
                    }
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
            rewriter.is_unreachable = false;
            rewriter.new.end_if();
        }
        exits.iter().for_each(|&(index, variable)| rewriter.take(variable, repeat.exits[index]));
    }
}

/// How often the body is there after unrolling: a loop that tests at its end runs once more.
fn copies(repeat: &Loop, count: u32) -> u32 {
    (count + u32::from(matches!(repeat.body.last(), Some(Node::Break(_))))).max(1)
}

#[derive(Default)]
struct Body {
    cost: u32,
    /// With those that will cost nothing in the end.
    instructions: u32,
    /// Those that unrolling does not decide.
    branching_breaks: usize,
    loads: bool,
    /// The lengths of the arrays that the counter indexes, added up over the accesses.
    indexed_elements: u32,
    has_branches: bool,
    /// That will not be unrolled.
    has_loops: bool,
}

/// What an old value depends on.
#[derive(Clone, Copy, Default)]
struct Source {
    /// The innermost loop in which it changes, from 1 for the one that is measured.
    level: u16,
    /// Only counters and constants, so that it folds away.
    is_counted: bool,
    /// Among them, a phi of the loop that is measured.
    follows_loop: bool,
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

    /// Whether some values of the known phis could give it a value.
    fn may_be_known(&self, value: Value, outer: u16, budget: u32) -> bool {
        let old = self.rewriter.old;
        let mut args = old.args(value).iter().map(|&arg| self.may_be_known(arg, outer, budget - 1));
        match old[value].op {
            Op::Const(_) => true,
            _ if self.depths[value.index()] <= outer => {
                self.rewriter.known_constant(value).is_some()
            }
            Op::Phi => self.known.iter().any(|known| known.0 == value),
            _ if budget == 0 => false,
            Op::Alu(Alu::And | Alu::Or) => args.any(|is_known| is_known),
            Op::Alu(Alu::Select) => args.next() == Some(true),
            Op::Alu(_) => args.all(|is_known| is_known),
            _ => false,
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
            let may_end = |&condition: &Value| {
                self.may_be_known(condition, outer, Self::MAX_EXPRESSION_DEPTH)
            };
            if phis.is_empty() || iteration == 1 && !conditions.iter().any(may_end) {
                break;
            }
        }
        None
    }
}

/// Estimates one iteration of a loop as it will be once the loops inside it are unrolled.
struct Scale<'a, 'b> {
    counter: Counter<'a, 'b>,
    sources: &'a mut [Source],
    arrays: &'a [LocalArray],
    outer: u16,
    /// For each level, how many copies there will be of what changes there.
    times: Vec<u32>,
    body: Body,
}

impl Scale<'_, '_> {
    fn varying(&self) -> Source {
        Source { level: self.times.len() as u16 - 1, ..Source::default() }
    }

    fn source(&self, value: Value) -> Source {
        let rewriter = &self.counter.rewriter;
        if self.counter.depths[value.index()] > self.outer {
            return self.sources[value.index()];
        }
        let constant = rewriter.old.as_const(value).or_else(|| rewriter.known_constant(value));
        Source { is_counted: constant.is_some(), ..Source::default() }
    }

    fn repeat(&mut self, repeat: &Loop, times: u32) {
        self.times.push(times);
        let follows = |scale: &Self, phi: &Phi| {
            scale.times.len() == 2 || scale.source(phi.sources[0]).follows_loop
        };
        for phi in &repeat.phis {
            let is_counted = self.counter.known.iter().any(|known| known.0 == phi.result);
            self.sources[phi.result.index()] = match phi.sources[1] == phi.result {
                true => self.source(phi.sources[0]),
                false => Source { is_counted, follows_loop: follows(self, phi), ..self.varying() },
            };
        }
        self.region(&repeat.body);
        self.times.pop();
    }

    fn region(&mut self, region: &[Node]) {
        for node in region {
            if self.body.cost > REQUESTED.1 || !self.counter.rewriter.uses.is_node_live(node) {
                continue;
            }
            let varying = self.varying();
            match node {
                Node::Inst(value) => self.inst(*value),
                Node::If(branch) => {
                    let rewriter = &self.counter.rewriter;
                    self.body.has_branches |= !is_small(rewriter.old, &rewriter.uses, branch);
                    branch.arms.iter().for_each(|arm| self.region(arm));
                    branch.phis.iter().for_each(|phi| self.sources[phi.result.index()] = varying);
                }
                Node::Loop(inner) => {
                    let (known, breaks) = (self.counter.known.len(), self.body.branching_breaks);
                    let most =
                        inner.unroll.map_or(WITH_LOADS.0, |wanted| u32::from(wanted) * REQUESTED.0);
                    let count = self.counter.count(inner, self.outer, most);
                    if count.is_none() {
                        self.body.has_loops = true;
                        self.counter.known.truncate(known);
                    }
                    let times = self.times[usize::from(varying.level)];
                    self.repeat(inner, times.saturating_mul(count.map_or(1, |n| copies(inner, n))));
                    inner.exits.iter().for_each(|exit| self.sources[exit.index()] = varying);
                    self.counter.known.truncate(known);
                    self.body.branching_breaks = breaks;
                }
                Node::Break(leave) => {
                    let is_counted = self.source(leave.condition).is_counted;
                    self.body.branching_breaks += usize::from(!is_counted);
                }
            }
        }
    }

    fn inst(&mut self, value: Value) {
        let old = self.counter.rewriter.old;
        let (op, args) = (old[value].op, old.args(value));
        let mut source = Source { is_counted: matches!(op, Op::Alu(_)), ..Source::default() };
        for &arg in args {
            let other = self.source(arg);
            source.level = source.level.max(other.level);
            source.is_counted &= other.is_counted;
            source.follows_loop |= other.follows_loop;
        }
        if matches!(op.effect(), Effect::Reads | Effect::Writes) {
            source = self.varying();
        }
        self.sources[value.index()] = source;
        let times = self.times[usize::from(source.level)];
        self.body.instructions = self.body.instructions.saturating_add(times);
        match op {
            _ if source.is_counted => return,
            Op::Extract(_) | Op::Tuple | Op::Fill(_) | Op::Alu(Alu::FNeg | Alu::FAbs) => return,
            // These are what an index into inputs or outputs is made of.
            Op::Alu(Alu::Select) if self.source(args[0]).is_counted => return,
            Op::Input(_) | Op::Interpolate(_) if source.level == 0 => return,
            Op::Load(access) | Op::Store(access) => match (access.space, self.source(args[1])) {
                (Space::Array(array), Source { follows_loop, is_counted: true, .. }) => {
                    let length = self.arrays[usize::from(array)].length * u32::from(follows_loop);
                    let elements = &mut self.body.indexed_elements;
                    *elements = elements.saturating_add(length.saturating_mul(times));
                    return;
                }
                (Space::Buffer | Space::Global, _) => self.body.loads |= matches!(op, Op::Load(_)),
                _ => {}
            },
            Op::Image(_) => self.body.loads = true,
            _ => {}
        }
        self.body.cost = self.body.cost.saturating_add(times);
    }
}
