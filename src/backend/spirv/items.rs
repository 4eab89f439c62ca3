//! What ids stand for, and checked access to them.

use smallvec::SmallVec;

use super::instruction::Instruction;
use super::types::{Kind, Scalar, TypeId};
use super::{Id, Reader};
use crate::backend::ir::Value;
use crate::backend::{Error, Result};

/// The scalars of a value; a matrix's are in column order.
pub type Scalars = SmallVec<[Value; 16]>;

#[derive(Clone, Copy)]
pub enum Item {
    Undefined,
    Type(TypeId),
    /// The type, and the first of its scalars in [`Reader::scalars`].
    Value(TypeId, u32),
    /// The pointer's type, and its index in [`Reader::pointers`].
    Pointer(TypeId, u32),
    /// A global variable that has not been used yet, by its instruction's offset.
    Global(u32),
    Block(u32),
    Function(u32),
    InstructionSet(InstructionSet),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InstructionSet {
    Glsl,
    TrinaryMinMax,
    AmdBallot,
    AmdGcn,
    AmdVertexParameter,
    /// Debug information and the like.
    WithoutEffect,
    /// By the offset of the instruction that imports it.
    Unknown(u32),
}

#[cold]
pub fn expected(id: Id, what: &str) -> Error {
    Error::invalid(format!("%{id} is not {what}"))
}

#[cold]
pub fn no_variable_pointer() -> Error {
    Error::unsupported("variable pointers outside of buffers and shared memory")
}

#[cold]
pub fn mismatch() -> Error {
    Error::invalid("the types of its operands and result do not match")
}

impl Reader<'_> {
    #[inline]
    pub fn item(&self, id: Id) -> Item {
        self.items.get(id as usize).copied().unwrap_or(Item::Undefined)
    }

    #[inline]
    pub fn define(&mut self, id: Id, item: Item) -> Result<()> {
        match self.items.get_mut(id as usize) {
            Some(slot) if id != 0 => *slot = item,
            _ => return Err(expected(id, "within the id bound")),
        }
        Ok(())
    }

    #[inline]
    pub fn ty(&self, id: Id) -> Result<TypeId> {
        match self.item(id) {
            Item::Type(ty) => Ok(ty),
            _ => Err(expected(id, "a type")),
        }
    }

    pub fn type_of(&self, id: Id) -> Result<TypeId> {
        match self.item(id) {
            Item::Value(ty, _) | Item::Pointer(ty, _) => Ok(ty),
            _ => Err(expected(id, "a value")),
        }
    }

    pub fn scalar_of(&self, id: Id) -> Result<Scalar> {
        Ok(self.types[self.type_of(id)?].scalar)
    }

    /// The kind and the number of the scalars of an instruction's result.
    pub fn result_shape(&self, inst: Instruction) -> Result<(Scalar, usize)> {
        let info = &self.types[self.ty(inst[0])?];
        Ok((info.scalar, info.scalars as usize))
    }

    pub fn values(&mut self, id: Id) -> Result<Scalars> {
        let Item::Value(ty, first) = self.item(id) else {
            return self.pointer_scalars(id);
        };
        let count = self.types[ty].scalars;
        self.work += u64::from(count);
        let mut values = Scalars::from_slice(&self.scalars[first as usize..][..count as usize]);
        values.iter_mut().for_each(|value| *value = self.ir.carry_out(*value));
        Ok(values)
    }

    pub fn exactly(&mut self, id: Id, count: usize) -> Result<Scalars> {
        let values = self.values(id)?;
        if values.len() == count { Ok(values) } else { Err(mismatch()) }
    }

    pub fn at_least(&mut self, id: Id, count: usize) -> Result<Scalars> {
        let values = self.values(id)?;
        if values.len() >= count { Ok(values) } else { Err(mismatch()) }
    }

    pub fn value(&mut self, id: Id) -> Result<Value> {
        match self.item(id) {
            Item::Value(ty, first) if self.types[ty].scalars == 1 => {
                Ok(self.ir.carry_out(self.scalars[first as usize]))
            }
            _ => Ok(self.exactly(id, 1)?[0]),
        }
    }

    /// An integer of any width, as 32 bits.
    pub fn index(&mut self, id: Id) -> Result<Value> {
        let (value, scalar) = (self.value(id)?, self.scalar_of(id)?);
        Ok(self.resize(value, scalar.bits, 32, scalar.class == super::types::Class::Signed))
    }

    /// An integer that has to be a constant. A huge one saturates.
    pub fn literal(&mut self, id: Id) -> Result<u32> {
        let value = self.value(id)?;
        let bits = self.ir.as_const(value).ok_or_else(|| expected(id, "a constant"))?;
        Ok(u32::try_from(bits).unwrap_or(u32::MAX))
    }

    /// Whether these are the scalars of a value of the type.
    pub fn fits(&self, ty: TypeId, values: &[Value]) -> bool {
        let (info, mut types) = (&self.types[ty], values.iter().map(|&value| self.ir[value].ty));
        if info.scalars as usize != values.len() {
            return false;
        }
        if !matches!(info.kind, Kind::Array(..) | Kind::Struct(..)) {
            let expected = info.scalar.ty();
            return types.all(|ty| ty == expected);
        }
        let mut fits = true;
        self.types.for_each_scalar(ty, &mut |scalar| fits &= types.next() == Some(scalar.ty()));
        fits
    }

    pub fn bind(&mut self, id: Id, ty: TypeId, values: &[Value]) -> Result<()> {
        let first = self.scalars.len();
        self.scalars.extend_from_slice(values);
        self.bind_since(id, ty, first)
    }

    /// Gives an id the end of [`Reader::scalars`].
    pub fn bind_since(&mut self, id: Id, ty: TypeId, first: usize) -> Result<()> {
        if matches!(self.types[ty].kind, Kind::Pointer(..)) && self.types[ty].scalars == 0 {
            return Err(no_variable_pointer());
        }
        if !self.fits(ty, &self.scalars[first..]) {
            return Err(mismatch());
        }
        self.define(id, Item::Value(ty, first as u32))
    }

    /// Gives an instruction its result.
    pub fn result(&mut self, inst: Instruction, values: &[Value]) -> Result<()> {
        self.bind(inst[1], self.ty(inst[0])?, values)
    }

    /// A value of the type, with zero or with undefined scalars.
    pub fn blank(&mut self, ty: TypeId, zero: bool) -> Result<Scalars> {
        self.spend(self.types[ty].scalars)?;
        let (ir, mut values) = (&mut self.ir, Scalars::new());
        self.types.for_each_scalar(ty, &mut |scalar| {
            values.push(if zero { ir.constant(scalar.ty(), 0) } else { ir.undef(scalar.ty()) });
        });
        Ok(values)
    }

    /// Applies `scalar` to each component of the `N` operands that begin at `first`.
    pub fn componentwise<const N: usize>(
        &mut self,
        inst: Instruction,
        first: usize,
        mut scalar: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Result<()> {
        let ty = self.ty(inst[0])?;
        let count = self.types[ty].scalars;
        let mut starts = [0; N];
        for (operand, start) in starts.iter_mut().enumerate() {
            *start = match self.item(inst[first + operand]) {
                Item::Value(ty, start) if self.types[ty].scalars == count => start as usize,
                Item::Value(..) => return Err(mismatch()),
                _ => return Err(expected(inst[first + operand], "a value")),
            };
        }
        let first = self.scalars.len();
        for component in 0..count as usize {
            let mut args = [Value(0); N];
            for operand in 0..N {
                args[operand] = self.ir.carry_out(self.scalars[starts[operand] + component]);
            }
            let result = scalar(self, args);
            self.scalars.push(result);
        }
        self.bind_since(inst[1], ty, first)
    }
}
