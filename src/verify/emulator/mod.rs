//! A GFX10.3 emulator that is stricter than the hardware, and the driver that launches it.
//!
//! It knows of a shader only its bytes and its ABI record. Every bit of every register and of
//! local memory is either defined or garbage, and garbage spreads to whatever depends on it.

mod arithmetic;
mod buffers;
mod descriptors;
mod exports;
mod float;
mod formats;
mod images;
mod inputs;
mod lanes;
mod lds;
mod memory;
mod order;
mod passes;
mod pending;
mod program;
mod scalar;
mod shortcuts;
#[cfg(test)]
mod tests;
mod vector;
mod wave;
mod word;

pub use program::Program;

use super::launch::{Fault, Launch, Outcome};
use super::world::World;
use crate::isa::abi::Abi;
use crate::isa::{Format, Instruction, Op};
use crate::pipeline::Pipeline;
use program::Step;
use wave::{State, Wave};

type Result<T = ()> = std::result::Result<T, Fault>;

fn illegal<T>(why: impl Into<String>) -> Result<T> {
    Err(Fault::Illegal(why.into()))
}

fn strayed<T>(why: impl Into<String>) -> Result<T> {
    Err(Fault::Strayed(why.into()))
}

fn unknown<T>(what: impl Into<String>) -> Result<T> {
    Err(Fault::Unknown(what.into()))
}

/// Says where a fault happened.
fn locate(mut fault: Fault, offset: u32, instruction: &Instruction) -> Fault {
    let (Fault::Illegal(text) | Fault::Strayed(text) | Fault::Unknown(text)) = &mut fault;
    *text = format!("{text} (`{instruction}` at byte {offset:#x})");
    fault
}

impl Program<'_> {
    /// Runs one workgroup, or one wave of fragments, for at most `step_limit` instructions. Waves
    /// take turns in their order, each up to its next barrier.
    pub fn run(
        &self,
        pipeline: &Pipeline,
        world: &World,
        launch: &Launch,
        step_limit: u64,
    ) -> Result<Outcome> {
        let abi = &self.binary.abi;
        let mut waves = inputs::launch_waves(abi, world, launch)?;
        let mut machine = Machine {
            program: self,
            abi,
            launch,
            memory: memory::Memory::new(self.binary, pipeline, world, launch),
            lds: lds::Lds::new(abi.lds_bytes, waves.len()),
            exports: exports::Exports::default(),
            alu: Box::default(),
            shortcuts: Box::default(),
            sines: Vec::new(),
            steps_left: step_limit,
        };
        while waves.iter().any(|wave| wave.state != State::Ended) {
            for wave in waves.iter_mut().filter(|wave| wave.state != State::Ended) {
                machine.run_to_barrier(wave)?;
            }
            machine.lds.pass_barrier(&waves);
        }
        let mut outcome = Outcome { sines: machine.sines, ..machine.exports.finish(abi)? };
        machine.memory.finish(&mut outcome);
        Ok(outcome)
    }
}

/// All that the waves of a workgroup share.
struct Machine<'a> {
    program: &'a Program<'a>,
    abi: &'a Abi,
    launch: &'a Launch,
    memory: memory::Memory<'a>,
    lds: lds::Lds,
    exports: exports::Exports,
    alu: Box<vector::Alu>,
    shortcuts: Box<shortcuts::Shortcuts>,
    sines: Vec<f32>,
    steps_left: u64,
}

impl Machine<'_> {
    fn run_to_barrier(&mut self, wave: &mut Wave) -> Result {
        wave.state = State::Running;
        while wave.state == State::Running {
            let Some(step) = self.program.steps.get(wave.next) else {
                return illegal("it runs past the end of its code");
            };
            wave.next += 1;
            self.execute(wave, step)
                .map_err(|fault| locate(fault, step.offset, &step.instruction))?;
        }
        Ok(())
    }

    fn execute(&mut self, wave: &mut Wave, step: &Step) -> Result {
        let Some(steps_left) = self.steps_left.checked_sub(1) else {
            return strayed("it does not end");
        };
        self.steps_left = steps_left;
        let instruction = &step.instruction;
        let op = instruction.op;
        if op.reads_exec() && !op.is_salu() && op.format() != Format::Sopp {
            wave.require_defined_exec()?;
        }
        wave.pending.check(instruction, wave.exec(), wave.size)?;
        if let passes @ [pass, ..] = &self.program.passes[step.passes.clone()] {
            if !step.shortcut.is_some_and(|shortcut| self.shortcuts.run(wave, op, shortcut, pass)) {
                self.alu.run(wave, instruction, passes)?;
            }
            if matches!(op, Op::v_sin_f32 | Op::v_cos_f32) {
                let sines = &wave.vgpr(instruction.defs[0], 0).bits;
                self.sines.extend(word::lanes(wave.exec()).map(|lane| f32::from_bits(sines[lane])));
            }
            return Ok(());
        }
        match op.format() {
            _ if op.is_cache_invalidate() => Ok(()),
            Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc => {
                scalar::execute(wave, step, self.memory.world)
            }
            Format::Sopp => self.control(wave, step),
            Format::Smem => self.scalar_load(wave, instruction),
            Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 | Format::Vop3p => {
                lanes::execute(wave, instruction)
            }
            Format::Vintrp => self.interpolate(wave, instruction),
            Format::Ds => self.lds.execute(wave, instruction),
            Format::Mubuf | Format::Mtbuf => self.buffer(wave, instruction),
            Format::Global | Format::Scratch => self.flat(wave, instruction),
            Format::Mimg => self.image(wave, instruction),
            Format::Exp => self.exports.export(self.abi, wave, instruction),
        }
    }
}
