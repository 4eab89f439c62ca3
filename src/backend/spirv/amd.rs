//! The extended instruction sets SPV_AMD_shader_ballot and SPV_AMD_gcn_shader.

use super::Reader;
use super::instruction::Instruction;
use super::items::mismatch;
use crate::backend::Result;
use crate::backend::ir::Alu::*;
use crate::backend::ir::{Op, Type, Value};

const SWIZZLE: u32 = 1;
const SWIZZLE_MASKED: u32 = 2;
const WRITE_INVOCATION: u32 = 3;
const COUNT_BELOW: u32 = 4;

const CUBE_FACE_INDEX: u32 = 1;
const CUBE_FACE_COORD: u32 = 2;
const TIME: u32 = 3;

impl Reader<'_> {
    pub fn amd_ballot(&mut self, inst: Instruction) -> Result<()> {
        let own = self.lane_id();
        let lane = match inst[3] {
            SWIZZLE => {
                let (offsets, corner) = (self.dwords(inst[5], 4)?, self.op_with(And, own, 3));
                let offset = (1..4).fold(offsets[0], |chosen, index| {
                    let is_this = self.op_with(IEq, corner, index as u64);
                    self.op(Select, [is_this, offsets[index], chosen])
                });
                self.within_cluster(own, offset, 4)
            }
            SWIZZLE_MASKED => {
                let masks = self.dwords(inst[5], 3)?;
                let steps = [And, Or, Xor].into_iter().zip(masks);
                let lane = steps.fold(own, |lane, (alu, mask)| self.op(alu, [lane, mask]));
                self.within_cluster(own, lane, 32)
            }
            WRITE_INVOCATION => {
                let lane = self.index(inst[6])?;
                let is_it = self.op(IEq, [own, lane]);
                return self
                    .componentwise(inst, 4, |r, [old, new]| r.op(Select, [is_it, new, old]));
            }
            COUNT_BELOW => {
                let (mask, bits) = (self.value(inst[4])?, self.scalar_of(inst[4])?.bits);
                let mask = self.resize(mask, bits, 64, false);
                let count = self.count_earlier(mask);
                return self.result(inst, &[count]);
            }
            _ => return Err(mismatch()),
        };
        // An inactive lane gives 0.
        let all = self.ir.bool(true);
        let active = self.ballot(all);
        let shifted = self.op(UShr, [active, lane]);
        let low = self.ir.extract(shifted, 0);
        let bit = self.op_with(And, low, 1);
        let (is_active, zero) = (self.ir.dword_to_bool(bit), self.ir.u32(0));
        self.componentwise(inst, 4, |reader, [x]| {
            reader.by_dwords(x, |reader, dword| {
                let read = reader.ir.emit(Op::Shuffle, Type::B32, &[dword, lane]);
                reader.ir.select(is_active, read, zero)
            })
        })
    }

    pub fn amd_gcn(&mut self, inst: Instruction) -> Result<()> {
        if inst[3] == TIME {
            return self.read_clock(inst, true);
        }
        let direction = self.singles(inst[4], 3)?;
        let direction: [Value; 3] = std::array::from_fn(|axis| direction[axis]);
        let [s, t, major, face] =
            [CubeS, CubeT, CubeMajor, CubeFace].map(|alu| self.op(alu, direction));
        match inst[3] {
            CUBE_FACE_INDEX => self.result(inst, &[face]),
            CUBE_FACE_COORD => {
                let size = self.op(FAbs, [major]);
                let on_face = [s, t].map(|x| {
                    let centered = self.divide(x, size);
                    self.float_op_with(FAdd, centered, 0.5)
                });
                self.result(inst, &on_face)
            }
            _ => Err(mismatch()),
        }
    }
}
