//! Runs a program a subgroup at a time. Of a subgroup's lanes, those at the earliest block run,
//! which makes them meet again at each merge block.

use std::collections::HashMap;

use super::cell::{Cell, Rows, Trust};
use super::float::{Float, FloatOp, Precision};
use super::flow::Influence;
use super::memory::Actor;
use super::program::{Element, Exit, Operation, Program, Pure, Slot, Step};
use super::{Environment, Finished, Group, Inputs, Invocation, Stop, Values, Visit};

/// What a step costs besides its lanes.
const STEP_OVERHEAD: u64 = 4;
/// The most cells in the register files of one group.
const MAX_CELLS: usize = 1 << 24;

#[inline]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A lane that may have taken another side of a branch, and has not yet reached the join.
#[derive(Clone, Copy, Default)]
struct Detour {
    branch: u32,
    trust: Trust,
}

pub struct Subgroup {
    /// Slot by slot, `width` cells to each.
    cells: Vec<Cell>,
    /// For each slot, some lanes that hold the same cell. What they all compute is computed once.
    alike: Vec<u64>,
    pub width: usize,
    pub first_actor: Actor,
    pub active: u64,
    pub helpers: u64,
    pub discarded: u64,
    /// Blocks, and the lanes that are to run them.
    waiting: Vec<(u32, u64)>,
    /// The block and the step after the barrier at which the active lanes stand.
    paused: Option<(u32, usize)>,
    detoured: u64,
    detours: Vec<Detour>,
    invocations: Vec<Invocation>,
    /// The lanes that ran each block.
    visitors: Vec<u64>,
    /// For each lane, by how much its vague results outweigh the others.
    vagueness: Vec<i32>,
}

impl Subgroup {
    #[inline]
    pub fn get(&self, slot: Slot, lane: usize) -> Cell {
        self.cells[slot as usize * self.width + lane]
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, lane: usize, cell: Cell) {
        self.cells[slot as usize * self.width + lane] = cell;
        self.alike[slot as usize] &= !(1 << lane);
    }

    /// Whether each of these slots is known to be the same in all the active lanes.
    #[inline]
    pub fn are_alike(&self, slots: &[Slot]) -> bool {
        slots.iter().all(|&slot| self.active & !self.alike[slot as usize] == 0)
    }

    /// Gives all the active lanes what the first of them holds.
    pub fn broadcast(&mut self, slot: Slot) {
        let row = &mut self.cells[slot as usize * self.width..][..self.width];
        let cell = row[self.active.trailing_zeros() as usize];
        if self.active & self.active.wrapping_add(1) == 0 {
            row[..self.active.trailing_ones() as usize].fill(cell);
        } else {
            lanes_of(self.active).for_each(|lane| row[lane] = cell);
        }
        self.alike[slot as usize] = self.active;
    }

    #[inline(always)]
    fn compute(&mut self, pure: Pure, slot: Slot, slots: &[Slot]) {
        let (mut operands, mut alike, width) = ([0; 4], u64::MAX, self.width);
        for (operand, &slot) in operands.iter_mut().zip(slots) {
            *operand = slot as usize * width;
            alike &= self.alike[slot as usize];
        }
        let is_shared = self.active & !alike == 0;
        let lanes = if is_shared { self.active & self.active.wrapping_neg() } else { self.active };
        let result = slot as usize * width;
        pure.apply(Rows { cells: &mut self.cells, width, lanes, result, operands });
        if is_shared {
            self.broadcast(slot);
        } else {
            self.alike[slot as usize] &= !self.active;
        }
    }

    /// The index that all the active lanes are sure to have.
    fn common_index(&self, element: Element, index: Slot) -> Option<Slot> {
        let first = self.get(index, self.active.trailing_zeros() as usize);
        (self.are_alike(&[index]) && first.bit_trust() == Trust::Sure).then(|| element.at(first))
    }

    /// Weighs a value that leaves the shader.
    #[inline]
    pub fn note_result(&mut self, lane: usize, cell: Cell) {
        if cell.trust != Trust::Unset {
            let weight = if cell.is_vague() { 2 } else { -1 };
            self.vagueness[lane] = self.vagueness[lane].saturating_add(weight);
        }
    }

    fn doubt(&mut self, slot: Slot, lane: usize, trust: Trust) {
        self.set(slot, lane, self.get(slot, lane).doubted(trust));
    }

    /// How sure it is that these lanes are where they are.
    pub fn control(&self, lanes: u64) -> Trust {
        lanes_of(lanes & self.detoured)
            .map(|lane| self.detours[lane].trust)
            .max()
            .unwrap_or_default()
    }

    fn send(&mut self, lanes: u64, target: u32) {
        match self.waiting.iter_mut().find(|(block, _)| *block == target) {
            Some((_, waiting)) => *waiting |= lanes,
            None if lanes != 0 => self.waiting.push((target, lanes)),
            None => {}
        }
    }

    fn outputs(&self, program: &Program, lane: usize) -> Values {
        let mut values = Values::default();
        values.0.reserve(program.outputs.len());
        program.outputs.iter().for_each(|port| values.set(port.meaning, self.get(port.slot, lane)));
        values
    }
}

pub struct Machine<'m, 'a> {
    pub environment: &'m mut Environment<'a>,
    pub program: &'m Program,
    pub group: Group,
    influences: HashMap<u32, Influence>,
}

pub fn run(
    environment: &mut Environment,
    program: &Program,
    group: Group,
    inputs: Inputs,
) -> Result<Finished, Stop> {
    if program.slots as usize * group.lanes as usize > MAX_CELLS {
        return Err(Stop::Unknown(format!("more than {MAX_CELLS} live scalars in a workgroup")));
    }
    environment.visited[program.stage].resize(program.blocks.len(), Visit::Never);
    let count = group.lanes.div_ceil(group.subgroup_size);
    let actors = environment.effects.memory.begin_group(&program.shared, count);
    let mut machine = Machine { environment, program, group, influences: HashMap::new() };
    let subgroups = (0..).zip(actors).map(|(number, actor)| machine.launch(number, actor, inputs));
    let mut subgroups = subgroups.collect::<Result<Vec<_>, _>>()?;
    loop {
        subgroups.iter_mut().try_for_each(|subgroup| machine.run_to_barrier(subgroup))?;
        let mut paused = subgroups.iter().filter(|subgroup| subgroup.paused.is_some()).peekable();
        let Some(barrier) = paused.peek().map(|subgroup| subgroup.paused) else { break };
        if paused.any(|subgroup| subgroup.paused != barrier || !subgroup.waiting.is_empty()) {
            machine.derail();
        }
        machine.environment.effects.memory.pass_workgroup_barrier();
    }
    let invocations = subgroups.into_iter().flat_map(|subgroup| machine.finish(subgroup)).collect();
    Ok(Finished { invocations, shared: environment.effects.memory.shared_cells() })
}

impl Machine<'_, '_> {
    fn launch(
        &mut self,
        number: u32,
        first_actor: Actor,
        inputs: Inputs,
    ) -> Result<Subgroup, Stop> {
        let first = number * self.group.subgroup_size;
        let width = (self.group.lanes - first).min(self.group.subgroup_size) as usize;
        let mut subgroup = Subgroup {
            cells: vec![Cell::UNSET; self.program.slots as usize * width],
            alike: vec![u64::MAX; self.program.slots as usize],
            width,
            first_actor,
            active: 0,
            helpers: self.group.helpers,
            discarded: 0,
            waiting: vec![(0, u64::MAX >> (64 - width))],
            paused: None,
            detoured: 0,
            detours: vec![Detour::default(); width],
            visitors: vec![0; self.program.blocks.len()],
            vagueness: vec![0; width],
            invocations: vec![Invocation::default(); width],
        };
        for &(slot, cell) in &self.program.initial {
            subgroup.cells[slot as usize * width..][..width].fill(cell);
        }
        for port in &self.program.inputs {
            for lane in 0..width {
                let cell = self.subgroup_builtin(port.meaning, number, lane as u32);
                let cell = cell.or_else(|| inputs(self.environment, port, first as usize + lane));
                let unknown = || Stop::Unknown(format!("the input {}", port.meaning));
                subgroup.set(port.slot, lane, cell.ok_or_else(unknown)?);
            }
        }
        self.spend((self.program.inputs.len() * width) as u64 + subgroup.cells.len() as u64 / 4)?;
        Ok(subgroup)
    }

    fn finish(&mut self, mut subgroup: Subgroup) -> Vec<Invocation> {
        let shares_outputs =
            self.program.stage == crate::pipeline::StageKind::TessellationControl as usize;
        let mut invocations = std::mem::take(&mut subgroup.invocations);
        for (lane, invocation) in invocations.iter_mut().enumerate() {
            invocation.discarded = subgroup.discarded >> lane & 1 != 0;
            invocation.fate = invocation.fate.max(subgroup.control(1 << lane));
            if !shares_outputs {
                invocation.outputs = subgroup.outputs(self.program, lane);
                for cell in invocation.outputs.0.values_mut() {
                    *cell = cell.doubted(invocation.fate);
                    subgroup.note_result(lane, *cell);
                }
            }
        }
        let is_spoiled = self.environment.effects.memory.completeness() != Trust::Sure;
        let telling =
            (0..subgroup.width).filter(|&lane| subgroup.vagueness[lane] <= 0 && !is_spoiled);
        let telling: u64 = telling.map(|lane| 1 << lane).sum();
        let visits = &mut self.environment.visited[self.program.stage];
        for (visit, lanes) in visits.iter_mut().zip(subgroup.visitors).filter(|it| it.1 != 0) {
            *visit = if lanes & telling == 0 { Visit::Vague } else { Visit::Telling }.max(*visit);
        }
        invocations
    }

    #[inline]
    pub fn spend(&mut self, work: u64) -> Result<(), Stop> {
        let left = self.environment.work_left.checked_sub(work);
        self.environment.work_left = left.unwrap_or(0);
        left.map(drop).ok_or(Stop::OutOfWork)
    }

    #[inline]
    pub fn note_doubt(&mut self, trust: Trust) {
        let doubt = &mut self.environment.effects.doubt;
        *doubt = trust.min(Trust::Undefined).max(*doubt);
    }

    /// After behaviour that is undefined altogether.
    pub fn derail(&mut self) {
        self.note_doubt(Trust::Undefined);
        self.environment.effects.memory.spoil_all();
    }

    fn run_to_barrier(&mut self, subgroup: &mut Subgroup) -> Result<(), Stop> {
        while let Some((index, first)) =
            subgroup.paused.take().or_else(|| self.next_block(subgroup))
        {
            let block = &self.program.blocks[index as usize];
            let per_step = u64::from(subgroup.active.count_ones()) + STEP_OVERHEAD;
            for (position, step) in block.steps.iter().enumerate().skip(first) {
                self.spend(per_step)?;
                self.environment.effects.steps += 1;
                if let Operation::Barrier { workgroup: true } = step.operation {
                    subgroup.paused = Some((index, position + 1));
                    return Ok(());
                }
                self.step(subgroup, step)?;
            }
            self.spend(per_step)?;
            self.environment.effects.steps += 1;
            self.leave(subgroup, index);
        }
        Ok(())
    }

    fn next_block(&mut self, subgroup: &mut Subgroup) -> Option<(u32, usize)> {
        let earliest = (0..subgroup.waiting.len()).min_by_key(|&n| subgroup.waiting[n].0)?;
        let (index, active) = subgroup.waiting.swap_remove(earliest);
        subgroup.active = active;
        let mut witnesses = active & !subgroup.helpers;
        for lane in lanes_of(active & subgroup.detoured) {
            let Detour { branch, trust } = subgroup.detours[lane];
            let influence = &self.influences[&branch];
            if influence.join == Some(index) {
                influence.slots.iter().for_each(|&slot| subgroup.doubt(slot, lane, trust));
                subgroup.detoured &= !(1 << lane);
            } else if trust == Trust::Undefined {
                witnesses &= !(1 << lane);
            }
        }
        subgroup.visitors[index as usize] |= witnesses;
        Some((index, 0))
    }

    fn leave(&mut self, subgroup: &mut Subgroup, index: u32) {
        match &self.program.blocks[index as usize].exit {
            Exit::Finish => {}
            Exit::Unreachable => {
                lanes_of(subgroup.active).for_each(|lane| self.lose(subgroup, lane))
            }
            &Exit::Branch { selector: None, default, .. } => {
                subgroup.send(subgroup.active, default)
            }
            &Exit::Branch { selector: Some(selector), ref cases, default } => {
                let mut rest = subgroup.active;
                let first = subgroup.get(selector, rest.trailing_zeros() as usize);
                if subgroup.are_alike(&[selector]) && first.bit_trust() == Trust::Sure {
                    let taken = cases.iter().find(|&&(case, _)| case == first.bits);
                    return subgroup.send(rest, taken.map_or(default, |&(_, target)| target));
                }
                for lane in lanes_of(rest) {
                    let trust = subgroup.get(selector, lane).bit_trust();
                    if trust != Trust::Sure {
                        self.detour(subgroup, lane, index, trust);
                    }
                }
                for &(case, target) in cases {
                    let matching =
                        lanes_of(rest).filter(|&lane| subgroup.get(selector, lane).bits == case);
                    let taken = matching.fold(0, |mask, lane| mask | 1 << lane);
                    subgroup.send(taken, target);
                    rest &= !taken;
                }
                subgroup.send(rest, default);
            }
        }
    }

    fn detour(&mut self, subgroup: &mut Subgroup, lane: usize, branch: u32, trust: Trust) {
        self.note_doubt(trust);
        // All that an inner branch influences, the outer one does too.
        let detour = &mut subgroup.detours[lane];
        match subgroup.detoured >> lane & 1 {
            0 => *detour = Detour { branch, trust },
            _ if trust > detour.trust => detour.trust = trust,
            _ => return,
        }
        subgroup.detoured |= 1 << lane;
        let branch = detour.branch;
        let influence =
            self.influences.entry(branch).or_insert_with(|| Influence::of(self.program, branch));
        for &region in influence.regions.iter().filter(|_| subgroup.helpers >> lane & 1 == 0) {
            self.environment.effects.memory.spoil(region, trust);
        }
    }

    /// From here on, the invocation may do anything.
    fn lose(&mut self, subgroup: &mut Subgroup, lane: usize) {
        subgroup.invocations[lane].fate = Trust::Undefined;
        self.derail();
    }

    fn step(&mut self, subgroup: &mut Subgroup, step: &Step) -> Result<(), Stop> {
        let is_lane_blind = match step.operation {
            Operation::Pure(pure) => {
                subgroup.compute(pure, step.results[0], &step.operands);
                if let Pure::Float(FloatOp::Sin | FloatOp::Cos, Float { width: 32, .. }) = pure {
                    self.recognize_sines(subgroup, step.results[0]);
                }
                return Ok(());
            }
            Operation::Load(access) => !self.environment.effects.memory.is_written(access.space),
            Operation::Descriptor { .. } | Operation::BufferAddress | Operation::ImageSize => true,
            _ => false,
        };
        if !(is_lane_blind && subgroup.are_alike(&step.operands)) {
            return self.step_each_lane(subgroup, step);
        }
        let active = subgroup.active;
        subgroup.active &= active.wrapping_neg();
        let done = self.step_each_lane(subgroup, step);
        subgroup.active = active;
        step.results.iter().for_each(|&slot| subgroup.broadcast(slot));
        done
    }

    /// Vulkan allows a sine a large error, which the code cannot plead for one that it was seen to
    /// take from the hardware.
    fn recognize_sines(&self, subgroup: &mut Subgroup, slot: Slot) {
        let (seen, limits) = (self.environment.hardware_sines, Precision::of(32));
        for lane in lanes_of(if seen.is_empty() { 0 } else { subgroup.active }) {
            let cell = subgroup.get(slot, lane);
            let size = f32::from_bits(cell.bits as u32).abs();
            let error = cell.error - (limits.angle - 4.0 * limits.unit) as f32;
            let nearest = seen.get(seen.partition_point(|&sine| sine < size - error));
            if nearest.is_some_and(|&sine| sine <= size + error) {
                subgroup.set(slot, lane, Cell { error, ..cell });
            }
        }
    }

    #[inline(never)]
    fn step_each_lane(&mut self, subgroup: &mut Subgroup, step: &Step) -> Result<(), Stop> {
        match step.operation {
            Operation::Pure(_) => unreachable!("`step` computes these"),
            Operation::LoadIndexed(element) => {
                if let Some(slot) = subgroup.common_index(element, step.operands[0]) {
                    subgroup.compute(Pure::COPY, step.results[0], &[slot]);
                    return Ok(());
                }
                for lane in lanes_of(subgroup.active) {
                    let (slot, trust) = self.element(subgroup, element, step.operands[0], lane);
                    subgroup.set(step.results[0], lane, subgroup.get(slot, lane).doubted(trust));
                }
            }
            Operation::StoreIndexed(element) => {
                if let Some(slot) = subgroup.common_index(element, step.operands[0]) {
                    subgroup.compute(Pure::COPY, slot, &step.operands[1..]);
                    return Ok(());
                }
                for lane in lanes_of(subgroup.active) {
                    let (slot, trust) = self.element(subgroup, element, step.operands[0], lane);
                    subgroup.set(slot, lane, subgroup.get(step.operands[1], lane));
                    match trust {
                        Trust::Sure => {}
                        Trust::Unsure => {
                            element.slots().for_each(|slot| subgroup.doubt(slot, lane, trust))
                        }
                        _ => self.lose(subgroup, lane),
                    }
                }
            }
            Operation::Load(access) => self.load(subgroup, step, access),
            Operation::Store(access) => self.store(subgroup, step, access),
            Operation::Atomic(access, atomic) => self.atomic(subgroup, step, access, atomic),
            Operation::Descriptor { resource, non_uniform } => {
                self.descriptor(subgroup, step, resource, non_uniform)
            }
            Operation::BufferAddress
            | Operation::BytesLeft
            | Operation::TexelAddress
            | Operation::Residency
            | Operation::FragmentMask
            | Operation::Clock
            | Operation::ImageSize
            | Operation::SamplePosition => self.query(subgroup, step),
            Operation::Sample { filter, compares } => {
                self.sample(subgroup, step, filter, compares)?
            }
            Operation::QuadRead(patterns) => self.quad_read(subgroup, step, patterns),
            Operation::Shuffle { in_quad } => self.shuffle(subgroup, step, in_quad),
            Operation::Match(equal) => self.matches(subgroup, step, equal),
            Operation::Scan(combine, scan) if step.operands.len() > 2 => {
                self.partitioned_scan(subgroup, step, combine, scan)
            }
            Operation::Ballot => self.ballot(subgroup, step),
            Operation::Scan(combine, scan) => self.scan(subgroup, step, combine, scan),
            Operation::Barrier { .. } => {
                self.environment.effects.memory.pass_subgroup_barrier(subgroup.first_actor);
            }
            Operation::Interlock { begins } => self.environment.effects.memory.interlock(begins),
            Operation::Kill | Operation::Demote => {
                subgroup.discarded |= subgroup.active;
                subgroup.helpers |= subgroup.active;
            }
            Operation::IsHelper => {
                for lane in lanes_of(subgroup.active) {
                    let is_helper = Cell::exact(subgroup.helpers >> lane & 1);
                    subgroup.set(
                        step.results[0],
                        lane,
                        is_helper.doubted(subgroup.control(1 << lane)),
                    );
                }
            }
            Operation::EmitVertex => {
                let lanes = u64::from(subgroup.active.count_ones());
                self.spend(self.program.outputs.len() as u64 * lanes * 4)?;
                lanes_of(subgroup.active).for_each(|lane| self.emit_vertex(subgroup, lane));
            }
            Operation::EndPrimitive => {
                lanes_of(subgroup.active)
                    .for_each(|lane| subgroup.invocations[lane].strips.push(Vec::new()));
            }
        }
        Ok(())
    }

    fn element(
        &mut self,
        subgroup: &Subgroup,
        element: Element,
        index: Slot,
        lane: usize,
    ) -> (Slot, Trust) {
        let index = subgroup.get(index, lane);
        self.note_doubt(index.bit_trust());
        (element.at(index), index.bit_trust())
    }

    fn emit_vertex(&mut self, subgroup: &mut Subgroup, lane: usize) {
        let vertex = subgroup.outputs(self.program, lane);
        self.program.outputs.iter().for_each(|port| subgroup.set(port.slot, lane, Cell::UNSET));
        let Invocation { strips, fate, .. } = &mut subgroup.invocations[lane];
        let most = self.program.count(spirv::ExecutionMode::OutputVertices).unwrap_or(0);
        if strips.iter().map(Vec::len).sum::<usize>() >= most as usize {
            // Implementations drop it, but need not.
            *fate = Trust::Unsure.max(*fate);
            return self.note_doubt(Trust::Unsure);
        }
        match strips.last_mut() {
            Some(strip) => strip.push(vertex),
            None => strips.push(vec![vertex]),
        }
    }
}
