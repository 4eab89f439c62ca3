//! What a stage exchanges with the fixed hardware: launch registers, attributes and exports.

use super::*;
use crate::backend::ir::WaveOp;
use crate::isa::Op::*;
use crate::isa::abi::{HardwareStage, SgprInput};
use crate::isa::{Cache, Export};

/// `s_sendmsg`'s request for room for an NGG workgroup's vertices and primitives.
const GS_ALLOC_REQ: u16 = 9;
/// `v_interp_mov_f32`'s names for the three vertices.
const VERTICES: [u8; 3] = [2, 0, 1];
/// Fields of hardware registers: the number of bits less one, from bit 11, and the register.
const SHADER_CYCLES: u16 = 19 << 11 | 29;
const POPS_PACKER: u16 = 2 << 11 | 25;

impl Selector<'_> {
    pub(super) fn start(&mut self) {
        let (lowered, abi) = (self.lowered, &self.lowered.abi);
        let scratch = [SgprInput::RingTable, SgprInput::ScratchOffset];
        let others =
            abi.sgpr_inputs.iter().map(|&(_, input)| input).filter(|it| !scratch.contains(it));
        let sgprs = scratch.into_iter().chain(others).map(|input| {
            let dwords = if input == SgprInput::RingTable { 2 } else { 1 };
            (Reg::sgpr(lowered.sgpr(input).into()), Class::sgprs(dwords))
        });
        let vgprs = abi.vgpr_inputs.iter().map(|&(at, _)| (Reg::vgpr(at.into()), Class::vgprs(1)));
        let define = |(reg, class)| Def::new(self.program.new_temp(class)).fixed_to(reg);
        let defs = sgprs.chain(vgprs).map(define).collect();
        self.fence(Pseudo::Start, &[], &[]);
        self.last().defs = defs;

        if abi.scratch_bytes_per_lane > 0 {
            let operands = [self.result(0), self.result(1)];
            self.fence(Pseudo::InitScratch, &[Class::sgprs(2), Class::SCC], &operands);
            self.last().defs[0].constraint = Constraint::EarlyClobber;
        }
        if matches!(abi.stage, HardwareStage::Hull { .. } | HardwareStage::Ngg(_)) {
            let all = self.constant_mask(true).operand;
            self.fence(Pseudo::SetExec, &[], &[all]);
            self.change_exec(Some(all));
        }
    }

    pub(super) fn launch_register(&mut self, op: ir::Op) -> Operand {
        let place = Place::of(match op {
            ir::Op::Sgpr(input) => Reg::sgpr(self.lowered.sgpr(input).into()),
            ir::Op::Vgpr(input) => Reg::vgpr(self.lowered.vgpr(input).into()),
            _ => unreachable!("{op:?} is no launch register"),
        });
        let start = &self.program.blocks[0].instrs[0];
        let def = start.defs.iter().find(|def| def.place == place).expect("a live input is listed");
        Operand::of(def.temp, self.program.class(def.temp))
    }

    pub(super) fn attribute(
        &mut self,
        args: &[Value],
        attribute: u8,
        channel: u8,
        vertex: u8,
    ) -> Operand {
        let m0 = self.scalar_temp(args[0]).fixed_to(Reg::M0);
        let interpolate = |this: &mut Self, op, vertex, operands: &[Operand]| {
            let result = this.alu(op, operands);
            this.last().fields = Fields::Interp { attribute, channel, vertex };
            result
        };
        let &[_, i, j] = args else {
            return interpolate(self, v_interp_mov_f32, VERTICES[usize::from(vertex)], &[m0]);
        };
        let [i, j] = [i, j].map(|weight| self.operand(weight));
        let partial = interpolate(self, v_interp_p1_f32, 0, &[i, m0]);
        let result = interpolate(self, v_interp_p2_f32, 0, &[j, m0, partial]);
        self.last().defs[0].constraint = Constraint::Tied(2);
        result
    }

    pub(super) fn export(&mut self, args: &[Value], export: Export) {
        let sources = [0, 1, 2, 3].map(|index| match export.reads_source(index) {
            true => self.operand(args[index]),
            false => Operand::undef(),
        });
        let instr = self.push(Opcode::Machine(exp), &[], &sources);
        (instr.fields, instr.order) = (Fields::Export(export), Order::Write);
    }

    pub(super) fn wave_op(&mut self, op: WaveOp, args: &[Value]) -> Option<Operand> {
        let (op, operand, fields) = match op {
            WaveOp::Cycles => (s_getreg_b32, None, Fields::Immediate(SHADER_CYCLES)),
            WaveOp::RealTime => {
                (s_memrealtime, None, Fields::Memory { offset: 0, cache: Cache::default() })
            }
            WaveOp::JoinPacker => {
                (s_setreg_b32, Some(self.scalar_temp(args[0])), Fields::Immediate(POPS_PACKER))
            }
            WaveOp::ExitingWave => {
                (s_mov_b32, Some(Operand::new(Source::Reg(Reg::EXITING_WAVE), 2)), Fields::None)
            }
            WaveOp::Sleep => (s_sleep, None, Fields::Immediate(u16::MAX)),
        };
        let class = op.defs().first().map(|ty| Class::sgprs(ty.dwords(64).into()));
        let instr = self.push(Opcode::Machine(op), class.as_slice(), operand.as_slice());
        (instr.fields, instr.order) = (fields, Order::Fence);
        class.map(|_| self.result(0))
    }

    pub(super) fn allocate_primitives(&mut self, counts: Value) {
        let m0 = self.scalar_temp(counts).fixed_to(Reg::M0);
        let instr = self.push(Opcode::Machine(s_sendmsg), &[], &[m0]);
        (instr.fields, instr.order) = (Fields::Immediate(GS_ALLOC_REQ), Order::Write);
    }
}
