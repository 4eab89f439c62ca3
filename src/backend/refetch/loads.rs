//! The loads that may be repeated, and their uses.

use crate::backend::liveness::Demand;
use crate::backend::mir::{Bank, Constraint, Instr, Opcode, Operand, Order, Program, Pseudo, Temp};
use crate::isa::{Access, Format};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Point {
    pub block: usize,
    pub index: usize,
}

#[derive(Default)]
pub struct Load {
    /// The load, and the splits of its result.
    pub instrs: Vec<Point>,
    /// All but phis, each with the SGPRs that it and the later ones read.
    pub uses: Vec<(Point, u32)>,
    /// How often it would run if each block that uses it repeated it.
    runs: f32,
}

fn is_repeatable(instr: &Instr) -> bool {
    instr
        .machine_op()
        .is_some_and(|op| op.format() == Format::Smem && op.access() == Some(Access::Load))
        && instr.order == Order::Free
        && instr.defs.iter().all(|def| def.constraint == Constraint::Any)
}

fn is_split(instr: &Instr) -> bool {
    instr.opcode == Opcode::Pseudo(Pseudo::Split)
}

/// By what a repetition costs for each SGPR that it frees.
pub fn cheapest_first(program: &Program) -> Vec<Load> {
    let mut loads: Vec<Load> = Vec::new();
    // By temporary: the load that it comes from, and which of that load's uses is its last.
    let mut origins: Vec<Option<(usize, Option<usize>)>> = vec![None; program.classes.len()];
    for (block, here) in program.blocks.iter().enumerate() {
        for (index, instr) in here.instrs.iter().enumerate().skip(here.phi_count()) {
            let point = Point { block, index };
            let is_scalar =
                || instr.defs.iter().all(|def| program.class(def.temp).bank == Bank::Sgpr);
            let mut origin = None;
            for temp in instr.operands.iter().filter_map(Operand::temp) {
                let Some((number, last_use)) = &mut origins[temp.index()] else { continue };
                if is_split(instr) && is_scalar() {
                    origin = Some(*number);
                    continue;
                }
                let load = &mut loads[*number];
                let previous = load.uses.last().map(|&(user, _)| user);
                if previous.is_none_or(|user| user.block != block) {
                    load.runs += here.weight;
                }
                if previous != Some(point) {
                    load.uses.push((point, 0));
                }
                *last_use = Some(load.uses.len() - 1);
            }
            if is_repeatable(instr) {
                origin = Some(loads.len());
                loads.push(Load::default());
            }
            if let Some(number) = origin {
                loads[number].instrs.push(point);
                instr.defs.iter().for_each(|def| origins[def.temp.index()] = Some((number, None)));
            }
        }
    }

    for (temp, origin) in (0..).map(Temp).zip(origins) {
        if let Some((number, Some(last_use))) = origin {
            loads[number].uses[last_use].1 += Demand::of(program.class(temp)).sgprs;
        }
    }
    loads.retain(|load| !load.uses.is_empty());
    for load in &mut loads {
        (1..load.uses.len()).rev().for_each(|at| load.uses[at - 1].1 += load.uses[at].1);
    }
    let cost = |load: &Load| load.runs / load.uses[0].1 as f32;
    loads.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    loads
}

/// Removes the loads and splits whose every use has been given a repetition.
pub fn remove_unused(program: &mut Program) {
    let mut uses = vec![0u32; program.classes.len()];
    let instrs = program.blocks.iter().flat_map(|block| &block.instrs);
    let operands = instrs.flat_map(|instr| &instr.operands).filter_map(Operand::temp);
    operands.for_each(|temp| uses[temp.index()] += 1);
    let is_unused = |instr: &Instr, uses: &[u32]| {
        (is_split(instr) || is_repeatable(instr))
            && instr.defs.iter().all(|def| uses[def.temp.index()] == 0)
    };
    for block in program.blocks.iter_mut().rev() {
        for instr in block.instrs.iter().rev() {
            if is_unused(instr, &uses) {
                let operands = instr.operands.iter().filter_map(Operand::temp);
                operands.for_each(|temp| uses[temp.index()] -= 1);
            }
        }
        block.instrs.retain(|instr| !is_unused(instr, &uses));
    }
}
