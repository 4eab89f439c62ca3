//! The plan of last resort, which repacks a whole bank.
//!
//! It cannot fail if the demand fits. Values go to the lowest free place, those with the strictest
//! alignment first, and among them those that last through the instruction first. Every hole is
//! then a multiple of each later value's alignment, and dying operands and results fill the same
//! holes in the same order.

use std::cmp::Reverse;

use super::file::{Halves, Shape};
use super::plan::{Phase, Plan, Request, Search};
use crate::backend::liveness::{is_early, is_written};
use crate::backend::mir::{Constraint, Place, Temp};

/// A live value, a result, or a dying operand with the result that is tied to it.
struct Item {
    value: Option<Temp>,
    def: Option<usize>,
    request: Request,
    fixed: Option<Place>,
}

impl Search<'_> {
    pub fn compact(&self, plan: &mut Plan) {
        let mut items = self.items();
        items.sort_by_key(|Item { request, fixed, .. }| {
            (fixed.is_none(), Reverse(request.shape.alignment), request.phase != Phase::Both)
        });
        plan.reset(Halves::default());
        for Item { value, def, request, fixed } in items {
            let shape = Shape {
                halves: request.shape.halves.next_multiple_of(request.shape.alignment),
                ..request.shape
            };
            let lowest = || Some(plan.busy(request.phase).gaps(self.file.bounds, shape).next()?.0);
            let place = fixed.or_else(lowest).expect("the demand fits the registers");
            plan.take(request.shape.at(place), request.phase);
            plan.results.extend(def.map(|def| (def, place)));
            let moved = value.filter(|temp| self.places[temp.index()] != place);
            plan.moves.extend(moved.map(|temp| (temp, place)));
        }
    }

    fn items(&self) -> Vec<Item> {
        let instr = self.instr;
        let mut items = Vec::new();
        for temp in self.file.owners() {
            let Some(request) = self.request_of(temp) else { continue };
            let fixed = instr.operands.iter().find(|it| it.fixed && it.temp() == Some(temp));
            items.push(Item {
                value: Some(temp),
                def: None,
                request,
                fixed: fixed.map(|it| it.place),
            });
        }
        for (index, def) in instr.defs.iter().enumerate() {
            if !self.is_in_bank(def.temp) || !is_written(instr, def) {
                continue;
            }
            let early = is_early(instr, def);
            if let (Constraint::Tied(operand), false) = (def.constraint, early) {
                let tied = instr.operands[usize::from(operand)].temp();
                let item =
                    items.iter_mut().find(|item| item.value == tied).expect("a live operand");
                (item.def, item.request.phase) = (Some(index), Phase::Both);
                continue;
            }
            let shape = Shape::of(self.classes[def.temp.index()]);
            let request =
                Request { shape, phase: if early { Phase::Both } else { Phase::Writing } };
            let fixed = (def.constraint == Constraint::Fixed).then_some(def.place);
            items.push(Item { value: None, def: Some(index), request, fixed });
        }
        items
    }
}
