//! The cycle model behind `Latency` and `Inverse Throughput`.

use super::{Block, Launch};
use crate::isa::{Class, Fields, Instruction, Op, Operand, Reg, Wait};
use std::collections::VecDeque;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cycles {
    pub latency: u64,
    pub inverse_throughput: u64,
}

impl Cycles {
    /// `vgprs` is the demand after scheduling, or what the allocator used if that is more.
    pub fn of<'a>(
        blocks: impl IntoIterator<Item = Block<'a>>,
        launch: &Launch,
        vgprs: u32,
    ) -> Cycles {
        let mut clock = Clock::new(launch);
        let mut leftovers = Leftovers { items: Vec::new(), starts: vec![0] };
        let (mut latency, mut usage) = (0.0, [0.0; UNITS]);
        for block in blocks {
            for &predecessor in block.predecessors {
                clock.join(leftovers.of(predecessor as usize));
            }
            for instruction in block.instructions {
                clock.run(instruction);
            }
            latency += block.weight * f64::from(clock.now);
            for (total, used) in usage.iter_mut().zip(clock.usage) {
                *total += block.weight * f64::from(used);
            }
            clock.leave(&mut leftovers);
        }
        let hidden = latency / f64::from(launch.resident_waves(vgprs));
        let bound = usage.into_iter().fold(hidden, f64::max);
        let lanes = launch.waves_per_workgroup() * launch.wave_size;
        let utilization = f64::from(launch.workgroup_size.max(1)) / f64::from(lanes);
        let per_64_lanes = bound * f64::from(64 / launch.wave_size) / utilization;
        Cycles { latency: latency.round() as u64, inverse_throughput: per_64_lanes.round() as u64 }
    }
}

const VALU: usize = 0;
const COMPLEX: usize = 1;
const SCALAR: usize = 2;
const BRANCH: usize = 3;
const LDS: usize = 4;
const EXPORT: usize = 5;
const VMEM: usize = 6;
const UNITS: usize = 7;

const VM: usize = 0;
const EXP: usize = 1;
const LGKM: usize = 2;
const VS: usize = 3;
/// What an operation waits for, lest its counter overflow.
const COUNTER_ROOM: [u8; 4] = [62, 6, 62, 62];

const REGISTERS: usize = 512;

/// The result's latency, and for how long it keeps which units busy.
fn cost(class: Class) -> (i32, &'static [(usize, i32)]) {
    match class {
        Class::Valu => (5, &[(VALU, 1)]),
        Class::Valu64 => (6, &[(VALU, 2), (COMPLEX, 2)]),
        Class::QuarterRate => (8, &[(VALU, 4), (COMPLEX, 4)]),
        Class::Transcendental => (10, &[(VALU, 1), (COMPLEX, 4)]),
        Class::Double => (22, &[(VALU, 16), (COMPLEX, 16)]),
        Class::DoubleTranscendental => (24, &[(VALU, 16), (COMPLEX, 16)]),
        Class::Salu => (2, &[(SCALAR, 1)]),
        Class::ScalarMemory => (0, &[(SCALAR, 1)]),
        Class::Branch => (0, &[(BRANCH, 1)]),
        Class::Lds => (0, &[(LDS, 1)]),
        Class::Export => (0, &[(EXPORT, 1)]),
        Class::VectorMemory => (0, &[(VMEM, 1)]),
        Class::Wait => (0, &[]),
    }
}

/// The counter that a memory operation raises, and for how long.
fn memory_estimate(instruction: &Instruction) -> Option<(usize, i32)> {
    let Instruction { op, defs, operands, .. } = instruction;
    Some(match op.class() {
        Class::Export => (EXP, 16),
        Class::Lds => (LGKM, 20),
        Class::VectorMemory if defs[0] == Operand::None => (VS, 320),
        Class::VectorMemory => (VM, 320),
        Class::ScalarMemory if defs[0] == Operand::None => (LGKM, 200),
        Class::ScalarMemory if op.access().is_none() => (LGKM, 1),
        Class::ScalarMemory if op.has_buffer_base() && operands[1] != Operand::None => (LGKM, 200),
        Class::ScalarMemory => (LGKM, 30),
        _ => return None,
    })
}

/// Something still under way at the end of a block, with the cycles that it has left.
#[derive(Clone, Copy)]
enum Leftover {
    Unit(u8, i32),
    Register(u16, i32),
    /// Each counter's operations come newest first.
    Operation {
        counter: u8,
        age: u8,
        left: i32,
    },
}

struct Leftovers {
    items: Vec<Leftover>,
    starts: Vec<usize>,
}

impl Leftovers {
    /// Nothing, for a block that is yet to come.
    fn of(&self, block: usize) -> &[Leftover] {
        self.starts.get(block + 1).map_or(&[], |&end| &self.items[self.starts[block]..end])
    }
}

/// The state within one block. Times count from its start.
struct Clock {
    now: i32,
    issues_twice: bool,
    wave_size: u32,
    unit_free: [i32; UNITS],
    usage: [i32; UNITS],
    register_ready: [i32; REGISTERS],
    /// The registers whose time is not 0.
    written: Vec<u16>,
    /// Finish times, newest first.
    counters: [VecDeque<i32>; 4],
}

impl Clock {
    fn new(launch: &Launch) -> Clock {
        Clock {
            now: 0,
            issues_twice: launch.wave_size == 64 && launch.workgroup_size > 32,
            wave_size: launch.wave_size,
            unit_free: [0; UNITS],
            usage: [0; UNITS],
            register_ready: [0; REGISTERS],
            written: Vec::with_capacity(128),
            counters: Default::default(),
        }
    }

    fn join(&mut self, leftovers: &[Leftover]) {
        for &leftover in leftovers {
            match leftover {
                Leftover::Unit(unit, left) => {
                    let free = &mut self.unit_free[usize::from(unit)];
                    *free = left.max(*free);
                }
                Leftover::Register(register, left) => self.set_ready(register.into(), left),
                Leftover::Operation { counter, age, left } => {
                    let queue = &mut self.counters[usize::from(counter)];
                    match queue.get_mut(age.into()) {
                        Some(finish) => *finish = left.max(*finish),
                        None => queue.push_back(left),
                    }
                }
            }
        }
    }

    /// Records what is still under way, and winds the clock back for the next block.
    fn leave(&mut self, leftovers: &mut Leftovers) {
        let (now, items) = (std::mem::take(&mut self.now), &mut leftovers.items);
        for (unit, free) in std::mem::take(&mut self.unit_free).into_iter().enumerate() {
            items.extend((free > now).then_some(Leftover::Unit(unit as u8, free - now)));
        }
        for register in self.written.drain(..) {
            let ready = std::mem::take(&mut self.register_ready[usize::from(register)]);
            items.extend((ready > now).then_some(Leftover::Register(register, ready - now)));
        }
        for (counter, queue) in self.counters.iter_mut().enumerate() {
            while queue.back().is_some_and(|&finish| finish <= now) {
                queue.pop_back();
            }
            items.extend(queue.drain(..).enumerate().map(|(age, finish)| Leftover::Operation {
                counter: counter as u8,
                age: age as u8,
                left: finish - now,
            }));
        }
        self.usage = [0; UNITS];
        leftovers.starts.push(items.len());
    }

    fn set_ready(&mut self, register: usize, time: i32) {
        let Some(ready) = self.register_ready.get_mut(register) else { return };
        if *ready == 0 {
            self.written.push(register as u16);
        }
        *ready = time.max(*ready);
    }

    #[inline(always)]
    fn await_registers(&mut self, operand: Operand) {
        let Operand::Reg(Reg(first), dwords) = operand else { return };
        let ready = |register: usize| self.register_ready[register % REGISTERS];
        self.now = match dwords {
            1 => self.now.max(ready(first.into())),
            _ => operand.registers().map(ready).fold(self.now, i32::max),
        };
    }

    fn await_counter(&mut self, counter: usize, outstanding: u8) {
        let queue = &mut self.counters[counter];
        while queue.len() > outstanding.into() {
            self.now = self.now.max(queue.pop_back().unwrap_or(0));
        }
    }

    fn await_inputs(&mut self, instruction: &Instruction) {
        let op = instruction.op;
        let mask_dwords = (self.wave_size / 32) as u8;
        for operand in instruction.operands {
            self.await_registers(operand);
        }
        if op.is_tied() {
            self.await_registers(instruction.defs[0]);
        }
        if op.reads_m0() {
            self.await_registers(Operand::Reg(Reg::M0, 1));
        }
        // A branch has no operands in the model.
        if op.reads_scc() && !op.is_branch() {
            self.await_registers(Operand::Reg(Reg::SCC, 1));
        }
        if op.reads_vcc() && !op.is_branch() {
            self.await_registers(Operand::Reg(Reg::VCC, mask_dwords));
        }
        if op.is_salu() && op.reads_exec() {
            self.await_registers(Operand::Reg(Reg::EXEC, mask_dwords));
        }
        match (op, &instruction.fields) {
            (_, Fields::Image(image)) => {
                for &number in image.more_addresses.iter().take(image.more_address_count.into()) {
                    self.await_registers(Operand::Reg(Reg::vgpr(number.into()), 1));
                }
            }
            (Op::s_waitcnt, &Fields::Immediate(bits)) => {
                let Wait { vm, exp, lgkm } = Wait::unpack(bits);
                for (counter, outstanding) in [(VM, vm), (EXP, exp), (LGKM, lgkm)] {
                    self.await_counter(counter, outstanding);
                }
            }
            (Op::s_waitcnt_vscnt, &Fields::Immediate(stores)) => {
                for (counter, outstanding) in [(VM, 0), (EXP, 0), (LGKM, 0), (VS, stores as u8)] {
                    self.await_counter(counter, outstanding);
                }
            }
            (Op::s_endpgm, _) => {
                (0..4).for_each(|counter| self.await_counter(counter, 0));
                let ready =
                    self.written.iter().map(|&register| self.register_ready[usize::from(register)]);
                self.now = ready.fold(self.now, i32::max);
            }
            _ => {}
        }
    }

    fn run(&mut self, instruction: &Instruction) {
        let op = instruction.op;
        let memory = memory_estimate(instruction);
        self.await_inputs(instruction);
        if let Some((counter, _)) = memory {
            self.await_counter(counter, COUNTER_ROOM[counter]);
        }

        let (latency, units) = cost(op.class());
        let per_lane =
            !matches!(op.class(), Class::Salu | Class::ScalarMemory | Class::Branch | Class::Wait);
        let mut start = 0;
        for _ in 0..1 + u8::from(per_lane && self.issues_twice) {
            start = units.iter().fold(self.now, |time, &(unit, _)| time.max(self.unit_free[unit]));
            for &(unit, busy) in units {
                self.unit_free[unit] = start + busy;
                self.usage[unit] += busy;
            }
            self.now = start + 1;
        }

        let mut ready = start + latency;
        if let Some((counter, estimate)) = memory {
            self.counters[counter].push_front(self.now + estimate);
            ready = ready.max(start + estimate);
        }
        for def in instruction.defs.iter().filter(|def| matches!(def, Operand::Reg(..))) {
            def.registers().for_each(|register| self.set_ready(register, ready));
        }
        if op.writes_scc() {
            self.set_ready(Reg::SCC.0.into(), ready);
        }
        if op.writes_exec() {
            let exec = Operand::Reg(Reg::EXEC, (self.wave_size / 32) as u8);
            exec.registers().for_each(|register| self.set_ready(register, ready));
        }
    }
}
