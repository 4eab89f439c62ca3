//! The common instruction, which has one result and finds room without a plan.

use super::Allocator;
use super::choose::is_misplaced;
use super::file::{Shape, Span};
use super::vacancy::Vacancies;
use crate::backend::liveness::is_early;
use crate::backend::mir::{Bank, Constraint, Instr, Opcode, Place, Pseudo, Source};
use crate::isa::Reg;

impl Allocator<'_> {
    /// Does what a plan in which nothing moves would do. If there is none, no register changes hands.
    #[inline]
    pub(super) fn allocate_simply(&mut self, instr: &mut Instr) -> Option<()> {
        let def = match &mut instr.defs[..] {
            [def] => *def,
            [def, scc] if self.classes[scc.temp.index()].bank == Bank::Scc => {
                scc.place = Place::of(Reg::SCC);
                *def
            }
            _ => return None,
        };
        let class = self.classes[def.temp.index()];
        let is_simple = match instr.opcode {
            Opcode::Pseudo(Pseudo::Copy) => {
                instr.operands[0].temp().is_none() && !def.dead && class.halves > 1
            }
            _ => !instr.is_parallel_copy(),
        };
        if !is_simple || def.constraint == Constraint::Fixed || is_early(instr, &def) {
            return None;
        }

        let file = self.files.get(class.bank as usize)?;
        let (mut busy, mut frees_other_bank) = (file.used, false);
        for operand in &mut instr.operands[..] {
            let temp = match operand.source {
                Source::Temp(temp) => temp,
                Source::Reg(reg) => {
                    operand.place = Place::of(reg);
                    continue;
                }
                _ => continue,
            };
            let place = self.places[temp.index()];
            if is_misplaced(operand, place, false) {
                return None;
            }
            operand.place = place;
            if operand.kill {
                let dying = self.classes[temp.index()];
                match dying.bank == class.bank {
                    true => busy.remove(Span::new(place, dying.halves)),
                    false => frees_other_bank = true,
                }
            }
        }
        let shape = Shape::of(class);
        let vacancies = Vacancies { file, wishes: &self.wishes, instr, def: &def, shape, busy };
        let place = match def.constraint {
            Constraint::Tied(operand) => instr.operands[usize::from(operand)].place,
            constraint => {
                let preferred = match constraint {
                    Constraint::PreferOperand(operand) => instr.operands.get(usize::from(operand)),
                    _ => None,
                };
                vacancies.best(preferred.filter(|it| it.kill).map(|it| it.place))?
            }
        };

        if frees_other_bank {
            let other = if class.bank == Bank::Vgpr { Bank::Sgpr } else { Bank::Vgpr };
            self.release_operands(instr, other);
        }
        let file = &mut self.files[class.bank as usize];
        file.used = busy;
        if !def.dead {
            file.used.insert(shape.at(place));
        }
        file.assign(def.temp, shape.at(place));
        (instr.defs[0].place, self.places[def.temp.index()]) = (place, place);
        self.wishes.settle(file, def.temp, place);
        Some(())
    }
}
