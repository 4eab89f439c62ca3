//! Spill code: SGPRs to and from lanes of whole-wave VGPRs, VGPRs to and from scratch memory.

use super::emit::{self, Move, Origin};
use crate::backend::mir::{Instr, Opcode, Place, Program, Pseudo, Slot};
use crate::isa::{Cache, Fields, Instruction, Modifiers, Op, Operand, Reg};

/// The highest byte offset that a scratch access can hold without an address register.
pub const MAX_SCRATCH_OFFSET: u32 = 2047;

/// The store and the load for a low half, a high half, and one to four dwords.
const ACCESSES: [(Op, Op); 6] = [
    (Op::scratch_store_short, Op::scratch_load_short_d16),
    (Op::scratch_store_short_d16_hi, Op::scratch_load_short_d16_hi),
    (Op::scratch_store_dword, Op::scratch_load_dword),
    (Op::scratch_store_dwordx2, Op::scratch_load_dwordx2),
    (Op::scratch_store_dwordx3, Op::scratch_load_dwordx3),
    (Op::scratch_store_dwordx4, Op::scratch_load_dwordx4),
];

pub fn lower(instr: &Instr, slot: Slot, program: &Program, out: &mut Vec<Instruction>) {
    let stores = matches!(instr.opcode, Opcode::Pseudo(Pseudo::Spill(_)));
    let (place, halves) = match stores {
        true => (instr.operands[0].place, instr.operands[0].halves),
        false => (instr.defs[0].place, program.class(instr.defs[0].temp).halves),
    };
    match slot {
        Slot::Lane(first) => out.extend((0..halves.div_ceil(2)).map(|dword| {
            lane_access(program, stores, Reg(place.reg().0 + dword), first + u32::from(dword))
        })),
        Slot::Scratch(offset) => {
            let address = instr.defs.get(usize::from(!stores)).map(|def| def.place);
            scratch_accesses(stores, place, halves, offset, address, out);
        }
    }
}

fn lane_access(program: &Program, stores: bool, sgpr: Reg, lane: u32) -> Instruction {
    let vgpr = Reg::vgpr(program.first_whole_wave_vgpr + (lane / program.wave_size) as u16);
    let (op, to, from) =
        if stores { (Op::v_writelane_b32, vgpr, sgpr) } else { (Op::v_readlane_b32, sgpr, vgpr) };
    let operands = [Operand::Reg(from, 1), emit::constant(lane % program.wave_size)];
    Instruction::new(op, &[Operand::Reg(to, 1)], &operands, Fields::Vop3(Modifiers::default()))
}

fn scratch_accesses(
    stores: bool,
    place: Place,
    halves: u16,
    mut offset: u32,
    address: Option<Place>,
    out: &mut Vec<Instruction>,
) {
    if let Some(to) = address {
        emit::single(
            Move { to, from: Origin::Constant(std::mem::take(&mut offset)), halves: 2 },
            out,
        );
    }
    let address = address.map_or(Operand::None, |place| Operand::Reg(place.reg(), 1));
    for done in (0..halves).step_by(8) {
        let dwords = (halves - done).min(8).div_ceil(2);
        let (store, load) = ACCESSES
            [if halves == 1 { place.is_high_half().into() } else { usize::from(dwords) + 1 }];
        let data = Operand::Reg(Place(place.0 + done).reg(), dwords as u8);
        let fields = Fields::Memory {
            offset: (offset + 2 * u32::from(done)) as i32,
            cache: Cache::default(),
        };
        out.push(match stores {
            true => Instruction::new(store, &[], &[Operand::None, address, data], fields),
            false => Instruction::new(load, &[data], &[Operand::None, address], fields),
        });
    }
}
