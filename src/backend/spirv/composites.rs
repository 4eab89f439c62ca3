//! Instructions that only rearrange scalars.

use super::Reader;
use super::instruction::Instruction;
use super::items::{Item, Scalars, mismatch};
use super::types::TypeId;
use crate::backend::Result;
use crate::backend::ir::Alu;

impl Reader<'_> {
    pub fn construct(&mut self, inst: Instruction) -> Result<()> {
        let mut values = Scalars::new();
        for &part in inst.from(2) {
            let part = self.values(part)?;
            self.spend(1)?;
            values.extend_from_slice(&part);
        }
        self.result(inst, &values)
    }

    pub fn replicate(&mut self, inst: Instruction) -> Result<()> {
        let count = self.types[self.ty(inst[0])?].scalars;
        self.spend(count)?;
        let values: Scalars =
            self.values(inst[2])?.iter().copied().cycle().take(count as usize).collect();
        self.result(inst, &values)
    }

    /// The type of the part that literal indices lead to, and the first of its scalars.
    fn locate_part(&self, ty: TypeId, indices: &[u32]) -> Result<(TypeId, u32)> {
        indices.iter().try_fold((ty, 0), |(ty, first), &index| {
            let (part, offset) = self.types.part(ty, index)?;
            Ok((part, first + offset))
        })
    }

    pub fn extract(&mut self, inst: Instruction) -> Result<()> {
        let Item::Value(ty, first) = self.item(inst[2]) else { return Err(mismatch()) };
        let (part, offset) = self.locate_part(ty, inst.from(3))?;
        self.define(inst[1], Item::Value(part, first + offset))
    }

    pub fn insert(&mut self, inst: Instruction) -> Result<()> {
        let (new, mut values) = (self.values(inst[2])?, self.values(inst[3])?);
        let first = self.locate_part(self.type_of(inst[3])?, inst.from(4))?.1 as usize;
        values.get_mut(first..first + new.len()).ok_or_else(mismatch)?.copy_from_slice(&new);
        self.result(inst, &values)
    }

    pub fn shuffle(&mut self, inst: Instruction) -> Result<()> {
        let mut sources = self.at_least(inst[2], 1)?;
        sources.extend_from_slice(&self.values(inst[3])?);
        let ty = self.ir[sources[0]].ty;
        let pick = |&index: &u32| {
            sources.get(index as usize).copied().unwrap_or_else(|| self.ir.undef(ty))
        };
        let values: Scalars = inst.from(4).iter().map(pick).collect();
        self.result(inst, &values)
    }

    pub fn extract_dynamic(&mut self, inst: Instruction) -> Result<()> {
        let (values, index) = (self.at_least(inst[2], 1)?, self.index(inst[3])?);
        let mut result = values[0];
        for (component, &value) in (0..).zip(&values).skip(1) {
            let is_chosen = self.op_with(Alu::IEq, index, component);
            result = self.op(Alu::Select, [is_chosen, value, result]);
        }
        self.result(inst, &[result])
    }

    pub fn insert_dynamic(&mut self, inst: Instruction) -> Result<()> {
        let (mut values, new) = (self.values(inst[2])?, self.value(inst[3])?);
        let index = self.index(inst[4])?;
        for (component, value) in (0..).zip(&mut values) {
            let is_chosen = self.op_with(Alu::IEq, index, component);
            *value = self.op(Alu::Select, [is_chosen, new, *value]);
        }
        self.result(inst, &values)
    }

    pub fn select(&mut self, inst: Instruction) -> Result<()> {
        let (conditions, mut values) = (self.at_least(inst[2], 1)?, self.values(inst[3])?);
        let others = self.exactly(inst[4], values.len())?;
        for ((value, other), &condition) in
            values.iter_mut().zip(others).zip(conditions.iter().cycle())
        {
            *value = self.op(Alu::Select, [condition, *value, other]);
        }
        self.result(inst, &values)
    }
}
