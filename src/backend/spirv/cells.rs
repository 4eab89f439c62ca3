//! Function and private variables.
//!
//! A variable has one cell for each scalar that it would have if its arrays had one element. A cell
//! outside of arrays is an SSA variable at once; one inside them is an array of the IR.

use std::ops::Range;

use smallvec::SmallVec;

use super::Reader;
use super::items::{Scalars, no_variable_pointer};
use super::pointers::Position;
use super::types::{Kind, TypeId};
use crate::backend::ir::{Access, Alu, Fill, LocalArray, Op, Space, Type, Value, Variable};
use crate::backend::{Error, Result};

/// The hardware gives a lane less scratch memory than this many dwords.
const MAX_ARRAY_LENGTH: u32 = 1 << 16;

#[derive(Clone, Copy)]
pub enum Cell {
    Variable(Variable),
    Array(u16),
}

#[derive(Clone, Copy)]
pub struct CellPointer {
    cell: Position,
    /// Counts through all the arrays around the cell.
    element: Value,
}

/// Cells, relative to the first, each with an element.
type Elements = SmallVec<[(usize, Value); 16]>;

impl Reader<'_> {
    pub fn declare_cells(&mut self, ty: TypeId, is_local: bool) -> Result<CellPointer> {
        let cell = Position::new(self.cells.len());
        self.spend(self.types[ty].leaves)?;
        self.add_cells(ty, 1, &mut None, is_local)?;
        Ok(CellPointer { cell, element: self.ir.u32(0) })
    }

    fn add_cells(
        &mut self,
        ty: TypeId,
        length: u32,
        group: &mut Option<u16>,
        is_local: bool,
    ) -> Result<()> {
        let info = self.types[ty];
        match info.kind {
            Kind::Pointer(..) if info.scalars == 0 => Err(no_variable_pointer()),
            _ if info.leaves == 0 => Ok(()),
            // Specialization constants that were never meant to keep their defaults can give 0.
            Kind::Array(element, count) => match length.saturating_mul(count.max(1)) {
                length @ ..=MAX_ARRAY_LENGTH => {
                    self.add_cells(element, length, &mut None, is_local)
                }
                _ => Err(Error::invalid(format!(
                    "a local array has more than {MAX_ARRAY_LENGTH} elements"
                ))),
            },
            Kind::Struct(first, count) => (first..first + count).try_for_each(|member| {
                self.add_cells(self.types.members[member as usize].ty, length, group, is_local)
            }),
            _ => (0..info.scalars).try_for_each(|_| {
                let cell = self.new_cell(info.scalar.ty(), length, group, is_local)?;
                self.cells.push(cell);
                Ok(())
            }),
        }
    }

    fn new_cell(
        &mut self,
        ty: Type,
        length: u32,
        group: &mut Option<u16>,
        is_local: bool,
    ) -> Result<Cell> {
        if length > 1 {
            let Ok(array) = u16::try_from(self.shader.arrays.len()) else {
                return Err(Error::unsupported("more than 65,536 local arrays"));
            };
            self.spend(length)?;
            self.shader.arrays.push(LocalArray { ty, length, group: *group.get_or_insert(array) });
            return Ok(Cell::Array(array));
        }
        if !is_local {
            return Ok(Cell::Variable(self.ir.variable(ty)));
        }
        let variable = self.ir.local_variable(ty);
        self.functions.locals.push(variable);
        Ok(Cell::Variable(variable))
    }

    /// `outer * length + index`
    pub fn nested_index(&mut self, outer: Value, length: u32, index: Value) -> Value {
        if self.ir.as_const(outer) == Some(0) {
            return index;
        }
        let outer = self.ir.carry_out(outer);
        let first = self.op_with(Alu::IMul, outer, length.into());
        self.op(Alu::IAdd, [first, index])
    }

    pub fn step_in_cells(&mut self, mut at: CellPointer, ty: TypeId, index: Value) -> CellPointer {
        match self.types[ty].kind {
            Kind::Array(_, length) => at.element = self.nested_index(at.element, length, index),
            Kind::Vector(part, count) | Kind::Matrix(part, count) => {
                at.cell = self.advance(at.cell, index, count, self.types[part].leaves);
            }
            _ => at.cell.first += self.member(ty, index).first_leaf,
        }
        at
    }

    fn list_elements(&mut self, ty: TypeId, cell: usize, element: Value, found: &mut Elements) {
        match self.types[ty].kind {
            _ if self.types[ty].scalars == 0 => {}
            Kind::Array(part, length) => {
                for index in 0..length {
                    let index = self.ir.u32(index);
                    let element = self.nested_index(element, length, index);
                    self.list_elements(part, cell, element, found);
                }
            }
            Kind::Struct(first, count) => {
                for member in first..first + count {
                    let member = self.types.members[member as usize];
                    self.list_elements(
                        member.ty,
                        cell + member.first_leaf as usize,
                        element,
                        found,
                    );
                }
            }
            _ => found
                .extend((cell..).take(self.types[ty].scalars as usize).map(|cell| (cell, element))),
        }
    }

    fn elements(&mut self, at: CellPointer, ty: TypeId) -> Elements {
        let (mut found, element) = (Elements::new(), self.ir.carry_out(at.element));
        self.list_elements(ty, 0, element, &mut found);
        found
    }

    fn read_cell(&mut self, cell: usize, element: Value) -> Value {
        match self.cells[cell] {
            Cell::Variable(variable) => self.ir.get(variable),
            Cell::Array(array) => {
                let (ty, base) =
                    (self.shader.arrays[usize::from(array)].ty, self.ir.undef(Type::B32));
                self.ir.emit(Op::Load(Access::new(Space::Array(array), 0)), ty, &[base, element])
            }
        }
    }

    fn write_cell(&mut self, cell: usize, element: Value, value: Value) {
        match self.cells[cell] {
            Cell::Variable(variable) => self.ir.set(variable, value),
            Cell::Array(array) => {
                let args = [self.ir.undef(Type::B32), element, value];
                self.ir.emit(Op::Store(Access::new(Space::Array(array), 0)), Type::Void, &args);
            }
        }
    }

    /// The cells of a scalar, vector or matrix at a known position, which most accesses are to.
    fn plain_cells(&self, at: CellPointer, ty: TypeId) -> Option<Range<usize>> {
        let (first, info) = (at.cell.known()?, &self.types[ty]);
        matches!(info.kind, Kind::Scalar | Kind::Vector(..) | Kind::Matrix(..))
            .then(|| first..first + info.scalars as usize)
    }

    /// Appends the values to [`Reader::scalars`], if they are in plain cells.
    pub fn try_push_cells(&mut self, at: CellPointer, ty: TypeId) -> bool {
        let Some(cells) = self.plain_cells(at, ty) else { return false };
        let element = self.ir.carry_out(at.element);
        for cell in cells {
            let value = self.read_cell(cell, element);
            self.scalars.push(value);
        }
        true
    }

    pub fn load_cells(&mut self, at: CellPointer, ty: TypeId) -> Result<Scalars> {
        let elements = self.elements(at, ty);
        self.choose(at.cell, |reader, first| {
            Ok(elements
                .iter()
                .map(|&(cell, element)| reader.read_cell(first + cell, element))
                .collect())
        })
    }

    /// Stores constants in the whole of an array of scalars, vectors or matrices, in one go.
    fn try_fill(&mut self, at: CellPointer, mut ty: TypeId, values: &[Value]) -> Option<()> {
        while let Kind::Array(element, _) = self.types[ty].kind {
            ty = element;
        }
        let cells = self.plain_cells(at, ty)?;
        let fill = |(position, cell): (usize, usize)| {
            let Cell::Array(array) = self.cells[cell] else { return None };
            let length = self.shader.arrays[usize::from(array)].length as usize;
            let column = values.get(position..)?.iter().step_by(cells.len());
            let constants =
                column.map(|&value| self.ir.as_const(value)).collect::<Option<Vec<_>>>()?;
            (constants.len() == length).then_some(Fill { array, constants })
        };
        for fill in cells.clone().enumerate().map(fill).collect::<Option<Vec<_>>>()? {
            self.ir.emit(Op::Fill(self.shader.fills.len() as u32), Type::Void, &[]);
            self.shader.fills.push(fill);
        }
        Some(())
    }

    pub fn store_cells(&mut self, at: CellPointer, ty: TypeId, values: &[Value]) -> Result<()> {
        if let Some(cells) = self.plain_cells(at, ty) {
            let element = self.ir.carry_out(at.element);
            cells.zip(values).for_each(|(cell, &value)| self.write_cell(cell, element, value));
            return Ok(());
        }
        if self.try_fill(at, ty, values).is_some() {
            return Ok(());
        }
        let elements = self.elements(at, ty);
        if let Some(first) = at.cell.known() {
            for (&(cell, element), &value) in elements.iter().zip(values) {
                self.write_cell(first + cell, element, value);
            }
            return Ok(());
        }
        for (condition, first) in self.alternatives(at.cell)? {
            for (&(cell, element), &value) in elements.iter().zip(values) {
                let old = self.read_cell(first + cell, element);
                let new = self.op(Alu::Select, [condition, value, old]);
                self.write_cell(first + cell, element, new);
            }
        }
        Ok(())
    }
}
