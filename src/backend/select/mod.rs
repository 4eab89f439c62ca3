//! Instruction selection: one walk from the structured IR to blocks of machine instructions.
//!
//! It takes the plainest instruction for each operation and puts operands wherever they happen to
//! be. It also emits every form of a value that a user might want, a tuple and its parts or a mask
//! and its opposite. The combiner removes what stays unused, and legalizing adds the copies.

mod arithmetic;
mod booleans;
mod branches;
mod conversions;
mod helpers;
mod images;
mod lanes;
mod loops;
mod memory;
mod placement;
mod shared;
mod stage;
mod tuples;
mod wide;

pub use wide::wide_extremum_test;

use super::ir::{self, Function, Node, Type, Uses, Value};
use super::lower::Lowered;
use super::mir::*;
use super::{Error, Result};
use crate::isa::{self, Fields, Modifiers, Op, Reg};
use placement::Placement;

pub fn run(lowered: &Lowered) -> Result<Program> {
    let function = &lowered.shader.function;
    let uses = Uses::of(function);
    let wave_size = lowered.shader.wave_size;
    let mut selector = Selector {
        lowered,
        function,
        placement: Placement::of(function, &uses, wave_size),
        uses,
        program: Program {
            wave_size,
            workgroup_lanes: lowered.launch.workgroup_size,
            scratch_bytes_per_lane: lowered.abi.scratch_bytes_per_lane,
            classes: Vec::with_capacity(2 * function.value_count()),
            ..Program::default()
        },
        weight: 1.0,
        loop_depth: 0,
        values: vec![Selected::default(); function.value_count()],
        pieces: Vec::new(),
        scoped: Vec::new(),
        scc: None,
        constant_data: None,
        exec: Exec { epoch: 1, known: None },
        epochs: 1,
        exact: None,
        is_exact_math: false,
    };
    let first = selector.begin_block();
    selector.program.blocks[first].instrs.reserve(function.value_count());
    selector.start();
    selector.top_level()?;
    selector.fence(Pseudo::End, &[], &[]);
    Ok(selector.program)
}

struct Selector<'a> {
    lowered: &'a Lowered,
    function: &'a Function,
    uses: Uses,
    placement: Placement,
    /// Code is appended to its last block.
    program: Program,
    weight: f32,
    loop_depth: u16,
    values: Vec<Selected>,
    /// The parts of the values that were split or joined, each value's in order.
    pieces: Vec<Operand>,
    /// What to put back when the current region ends, for forms that were made on demand.
    scoped: Vec<(Value, Selected)>,
    /// The boolean that `scc` holds.
    scc: Option<(Value, Operand)>,
    /// Its address, and the block that has computed it.
    constant_data: Option<(usize, Operand)>,
    exec: Exec,
    epochs: u32,
    /// The lanes that are not helpers, while `exec` may include some that are.
    exact: Option<Operand>,
    is_exact_math: bool,
}

#[derive(Clone, Copy, Default)]
struct Selected {
    whole: Option<Operand>,
    pieces: (u32, u32),
    /// A lane mask has no bit outside the `exec` of this epoch.
    clean_in: u32,
}

#[derive(Clone, Copy)]
struct Exec {
    /// Equal epochs have equal masks. No mask has epoch 0.
    epoch: u32,
    /// A copy of `exec` that is at hand.
    known: Option<Operand>,
}

impl Selector<'_> {
    /// The forms that a region makes on demand do not dominate what follows it.
    fn scope<T>(&mut self, select: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mark = self.scoped.len();
        let result = select(self);
        for (value, before) in self.scoped.drain(mark..).rev() {
            self.values[value.index()] = before;
        }
        result
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        match node {
            _ if !self.uses.is_node_live(node) => Ok(()),
            Node::Inst(value) => self.inst(*value),
            Node::If(branch) => self.branch(branch),
            Node::Loop(repeat) => self.repeat(repeat),
            Node::Break(_) => unreachable!("a break stands directly in its loop"),
        }
    }

    fn inst(&mut self, value: Value) -> Result<()> {
        let (inst, args) = (self.function[value], self.function.args(value));
        self.is_exact_math = inst.exact;
        let result = match inst.op {
            ir::Op::Alu(alu) if inst.ty == Type::Bool => return self.boolean(value, alu),
            ir::Op::Alu(alu) => self.arithmetic(value, alu)?,
            ir::Op::Tuple => {
                let parts: tuples::Parts = args.iter().map(|&part| self.or_undef(part)).collect();
                self.join(value, &parts)
            }
            ir::Op::Extract(first) => self.dwords(args[0], first.into(), inst.ty.dwords()),
            ir::Op::ArrayGet(offset) => self.array_get(args, offset),
            ir::Op::ArraySet(offset) => self.array_set(args, offset),
            ir::Op::Load(access) => self.load(value, access)?,
            ir::Op::Store(access) => return self.store(args, access),
            ir::Op::Atomic(access, atomic) => self.atomic(value, access, atomic)?,
            ir::Op::Image(image) => self.image(value, image)?,
            ir::Op::Fetch { format, offset } => self.fetch(value, format, offset),
            ir::Op::Attribute { attribute, channel, vertex } => {
                self.attribute(args, attribute, channel, vertex)
            }
            ir::Op::Wave(op) => match self.wave_op(op, args) {
                Some(result) => result,
                None => return Ok(()),
            },
            ir::Op::Sgpr(_) | ir::Op::Vgpr(_) => self.launch_register(inst.op),
            ir::Op::Derivative { vertical, fine } => self.derivative(args[0], vertical, fine),
            ir::Op::LaneId => self.count_earlier([Operand::constant(u32::MAX); 2]),
            ir::Op::CountEarlier => {
                let mask = self.pair(args[0]);
                self.count_earlier(mask)
            }
            ir::Op::LaneBelow => self.lanes_below(args[0]),
            ir::Op::Ballot => self.ballot(value),
            ir::Op::ReadFirstLane => self.in_sgprs(args[0]),
            ir::Op::Shuffle => self.shuffle(args[0], args[1]),
            ir::Op::QuadSwizzle(lanes) => self.quad_swizzle(args[0], lanes),
            ir::Op::Reduce(reduction) => self.reduce(value, reduction),
            ir::Op::IsHelper => self.helper_lanes(),
            other => return self.side_effect(other, args),
        };
        self.define(value, result);
        Ok(())
    }

    fn side_effect(&mut self, op: ir::Op, args: &[Value]) -> Result<()> {
        match op {
            ir::Op::Barrier(barrier) => self.fence(Pseudo::Barrier(barrier), &[], &[]),
            ir::Op::Demote => self.demote(args[0]),
            ir::Op::Export(export) => self.export(args, export),
            ir::Op::AllocatePrimitives => self.allocate_primitives(args[0]),
            other => return Err(no_instruction(other)),
        }
        Ok(())
    }

    /// Gives a value its result, in the bank where it was placed.
    fn define(&mut self, value: Value, mut result: Operand) {
        if !self.placement.is_vector(value) && self.is_vgpr(result) {
            result = self.read_first_lane(result);
            self.values[value.index()].pieces = (0, 0);
        }
        self.values[value.index()].whole = Some(result);
        if self.function[value].ty != Type::B32 {
            self.split_for_users(value);
        }
    }

    /// The value as a source of an instruction, which cannot take an undefined one.
    #[inline]
    fn operand(&mut self, value: Value) -> Operand {
        match self.or_undef(value) {
            Operand { source: Source::Undef, halves, .. } => {
                Operand::new(Source::Constant(0), halves)
            }
            operand => operand,
        }
    }

    #[inline]
    fn or_undef(&mut self, value: Value) -> Operand {
        match self.values[value.index()].whole {
            Some(whole) if self.function[value].ty == Type::B32 => whole,
            _ => self.other_operand(value),
        }
    }

    fn other_operand(&mut self, value: Value) -> Operand {
        let ty = self.function[value].ty;
        match (self.function[value].op, ty) {
            (ir::Op::Undef, _) => Operand::new(Source::Undef, self.class(ty, Bank::Vgpr).halves),
            (_, Type::Bool) => self.mask(value).operand,
            (ir::Op::Const(bits), Type::B16) => {
                Operand::new(Source::Constant(bits as i16 as u32), 1)
            }
            (ir::Op::Const(bits), Type::B64) => self.wide_constant(bits),
            (ir::Op::Const(bits), _) => Operand::constant(bits as u32),
            _ => self.values[value.index()].whole.expect("a value is selected before its users"),
        }
    }

    /// A uniform value, or the first lane's of another, outside the VGPRs.
    fn in_sgprs(&mut self, value: Value) -> Operand {
        let operand = self.operand(value);
        if self.is_vgpr(operand) { self.read_first_lane(operand) } else { operand }
    }

    /// As [`Self::in_sgprs`], where a constant will not do.
    fn scalar_temp(&mut self, value: Value) -> Operand {
        let operand = self.in_sgprs(value);
        match operand.source {
            Source::Temp(_) => operand,
            _ => self.copy(operand, Bank::Sgpr),
        }
    }

    fn class(&self, ty: Type, bank: Bank) -> Class {
        match (ty, bank) {
            (Type::Bool, _) => self.program.lane_mask(),
            (Type::B16, Bank::Vgpr) => Class::HALF,
            _ => Class { bank, halves: 2 * ty.dwords() as u16 },
        }
    }

    fn class_of(&self, value: Value) -> Class {
        let bank = if self.placement.is_vector(value) { Bank::Vgpr } else { Bank::Sgpr };
        self.class(self.function[value].ty, bank)
    }

    fn is_vgpr(&self, operand: Operand) -> bool {
        self.program.is_vgpr(&operand)
    }

    fn exec_operand(&self) -> Operand {
        Operand::new(Source::Reg(Reg::EXEC), self.program.lane_mask().halves)
    }

    fn change_exec(&mut self, known: Option<Operand>) {
        self.epochs += 1;
        self.exec = Exec { epoch: self.epochs, known };
    }

    fn block(&self) -> usize {
        self.program.blocks.len() - 1
    }

    fn begin_block(&mut self) -> usize {
        let (weight, loop_depth) = (self.weight, self.loop_depth);
        // The room for all that may yet come is passed on, so that no block has to grow.
        let mut instrs = Vec::new();
        if let Some(ended) = self.program.blocks.last_mut() {
            instrs.reserve_exact(ended.instrs.len());
            instrs.append(&mut ended.instrs);
            std::mem::swap(&mut instrs, &mut ended.instrs);
        }
        self.program.blocks.push(Block { instrs, weight, loop_depth, ..Block::default() });
        self.scc = None;
        self.block()
    }

    /// Appends an instruction with a new temporary for each class.
    fn push(&mut self, opcode: Opcode, classes: &[Class], operands: &[Operand]) -> &mut Instr {
        let Program { blocks, classes: temps, .. } = &mut self.program;
        let instrs = &mut blocks.last_mut().expect("a block has begun").instrs;
        instrs.push(Instr { exact: self.is_exact_math, ..Instr::new(opcode, &[], operands) });
        let instr = instrs.last_mut().expect("an instruction was just added");
        for &class in classes {
            instr.defs.push(Def::new(Temp(temps.len() as u32)));
            temps.push(class);
            if class.bank == Bank::Scc {
                self.scc = None;
            }
        }
        instr
    }

    #[inline]
    fn last(&mut self) -> &mut Instr {
        let block = self.block();
        self.program.blocks[block].instrs.last_mut().expect("an instruction was just added")
    }

    /// One of the last instruction's results.
    fn result(&mut self, index: usize) -> Operand {
        let temp = self.last().defs[index].temp;
        Operand::of(temp, self.program.class(temp))
    }

    fn pseudo(&mut self, pseudo: Pseudo, class: Class, operands: &[Operand]) -> Operand {
        Operand::of(self.push(Opcode::Pseudo(pseudo), &[class], operands).defs[0].temp, class)
    }

    /// A pseudo-instruction that stays where it is, such as a terminator.
    fn fence(&mut self, pseudo: Pseudo, classes: &[Class], operands: &[Operand]) {
        self.push(Opcode::Pseudo(pseudo), classes, operands).order = Order::Fence;
    }

    fn copy(&mut self, operand: Operand, bank: Bank) -> Operand {
        self.pseudo(Pseudo::Copy, Class { bank, halves: operand.halves }, &[operand])
    }

    /// An ALU instruction, with the results that the opcode table gives it. Gives the first.
    fn alu(&mut self, op: Op, operands: &[Operand]) -> Operand {
        self.modified_alu(op, operands, Modifiers::default())
    }

    fn modified_alu(&mut self, op: Op, operands: &[Operand], modifiers: Modifiers) -> Operand {
        let mut classes = [Class::SCC; 3];
        for (class, &ty) in classes.iter_mut().zip(op.defs()) {
            let dwords = u32::from(ty.dwords(self.program.wave_size));
            *class = if !op.is_valu() || op.has_scalar_result() || ty == isa::Type::Mask {
                Class::sgprs(dwords)
            } else if ty.is_16_bit() {
                Class::HALF
            } else {
                Class::vgprs(dwords)
            };
        }
        let count = op.defs().len() + usize::from(op.writes_scc());
        let instr = self.push(Opcode::Machine(op), &classes[..count], operands);
        if op.is_valu() {
            instr.fields = Fields::Vop3(modifiers);
        }
        Operand::of(instr.defs[0].temp, classes[0])
    }
}

/// An operation that an earlier pass should have replaced.
#[cold]
fn no_instruction(what: impl std::fmt::Debug) -> Error {
    Error::Internal { pass: "select", problem: format!("there is no instruction for {what:?}") }
}
