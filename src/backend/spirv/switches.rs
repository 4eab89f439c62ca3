//! Turns a switch into ifs: a chain of them for a few cases, and a binary search for many.

use super::Reader;
use super::flow::Flow;
use super::functions::BlockId;
use super::instruction::Instruction;
use crate::backend::ir::{Alu, Value};
use crate::backend::{Error, Result};

const MAX_CHAINED_CASES: usize = 8;
/// Where lanes part, each step of a search takes two branches, and a test of one case only one.
const MAX_TESTED_CASES: usize = 5;

/// A block, and whether a lane goes there.
type Case = (BlockId, Value);

/// A block, with the least and the greatest of its literals.
#[derive(Clone, Copy)]
struct Interval {
    block: BlockId,
    least: u64,
    greatest: u64,
    matches: Value,
}

/// What a search for the case needs.
struct Search {
    selector: Value,
    intervals: Vec<Interval>,
    /// Whether any literal matches.
    is_listed: Value,
}

impl Reader<'_> {
    pub fn switch(
        &mut self,
        header: BlockId,
        inst: Instruction,
        merge: Option<BlockId>,
    ) -> Result<Flow> {
        let merge = merge.ok_or_else(|| inst.locate(Error::invalid("it has no merge block")))?;
        let owns_merge = self.await_block(merge);
        let (mut cases, default, search) = self.cases(inst).map_err(|error| inst.locate(error))?;
        for &(block, condition) in &cases {
            if self.ir.as_bool(condition) != Some(false) {
                self.take_edge(header, block)?;
            }
        }
        let mut flow = Flow::new();
        cases.retain(|&(block, condition)| {
            let is_case = self.await_block(block);
            if !is_case {
                self.add_to(&mut flow, block, condition);
            }
            is_case
        });
        let falls_through = self.order_cases(&mut cases, default)?;
        if let Some(search) = search.filter(|_| !falls_through) {
            cases.iter().for_each(|&(block, _)| self.stop_awaiting(block, true));
            self.findings.searches.push((inst.offset, search.selector));
            self.ir.begin_if(search.is_listed);
            let is_divergent = self.hindsight.divergent_switches.contains(&inst.offset);
            let listed = self.search(search.selector, &search.intervals, is_divergent)?;
            self.ir.begin_else();
            let others = self.follow(default, 0)?;
            flow = self.join([listed, others]);
        } else if falls_through || cases.len() > MAX_CHAINED_CASES {
            for (block, condition) in cases {
                self.stop_awaiting(block, true);
                self.add_to(&mut flow, block, condition);
                flow = self.guard(flow, block, 0)?;
            }
        } else {
            cases.iter().for_each(|&(block, _)| self.stop_awaiting(block, true));
            flow = self.chain_cases(&cases, flow)?;
        }
        self.stop_awaiting(merge, owns_merge);
        Ok(flow)
    }

    /// Each block that a switch names with its condition, the default's last; the default; and a
    /// search, if one is possible and worth it.
    fn cases(&mut self, inst: Instruction) -> Result<(Vec<Case>, BlockId, Option<Search>)> {
        let (selector, default) = (self.value(inst[0])?, self.block_of(inst[1])?);
        let (ty, bits) = (self.ir[selector].ty, self.scalar_of(inst[0])?.bits);
        let (mut cases, mut intervals) = (Vec::<Case>::new(), Vec::<Interval>::new());
        let mut literals = 0;
        let mut any = self.ir.bool(false);
        for case in inst.from(2).chunks_exact(ty.dwords() as usize + 1) {
            let (&label, literal) = case.split_last().expect("a label");
            let block = self.block_of(label)?;
            if block == default {
                continue;
            }
            let literal = literal.iter().rev().fold(0, |high, &low| high << 32 | u64::from(low));
            let literal = literal & (u64::MAX >> (64 - bits));
            let matches = self.op_with(Alu::IEq, selector, literal);
            literals += 1;
            any = self.ir.alu(Alu::Or, &[any, matches]);
            self.spend(cases.len() as u32 / 16)?;
            if let Some(at) = cases.iter().rposition(|case| case.0 == block) {
                cases[at].1 = self.ir.alu(Alu::Or, &[cases[at].1, matches]);
                intervals[at].matches = cases[at].1;
                let Interval { least, greatest, .. } = &mut intervals[at];
                (*least, *greatest) = (literal.min(*least), literal.max(*greatest));
            } else {
                cases.push((block, matches));
                intervals.push(Interval { block, least: literal, greatest: literal, matches });
            }
        }
        self.check_types()?;
        cases.push((default, self.ir.not(any)));

        intervals.sort_unstable_by_key(|interval| interval.least);
        let may_search = cases.len() > MAX_CHAINED_CASES
            && intervals.is_sorted_by(|a, b| a.greatest < b.least)
            && cases.iter().all(|case| self.ir.as_bool(case.1).is_none());
        if !may_search {
            return Ok((cases, default, None));
        }
        let least = intervals[0].least;
        if intervals[intervals.len() - 1].greatest - least == literals - 1 {
            let distance = self.op_with(Alu::ISub, selector, least);
            let beyond = [self.integer_like(selector, literals - 1), distance];
            any = self.negated(Alu::ULt, beyond);
        }
        Ok((cases, default, Some(Search { selector, intervals, is_listed: any })))
    }

    /// For lanes that are known to take one of these cases.
    fn search(
        &mut self,
        selector: Value,
        intervals: &[Interval],
        is_divergent: bool,
    ) -> Result<Flow> {
        let (low, high) = intervals.split_at(intervals.len() / 2);
        if low.is_empty() {
            return self.follow(high[0].block, 0);
        }
        if is_divergent && (3..=MAX_TESTED_CASES).contains(&intervals.len()) {
            return intervals.iter().try_fold(Flow::new(), |mut flow, case| {
                self.add_to(&mut flow, case.block, case.matches);
                self.guard(flow, case.block, 0)
            });
        }
        let is_low = self.op_with(Alu::ULt, selector, high[0].least);
        self.ir.begin_if(is_low);
        let first = self.search(selector, low, is_divergent)?;
        self.ir.begin_else();
        let second = self.search(selector, high, is_divergent)?;
        Ok(self.join([first, second]))
    }

    /// Puts each case before the one that it falls into, and gives whether any does.
    fn order_cases(&mut self, cases: &mut [Case], default: BlockId) -> Result<bool> {
        let mut falls_through = false;
        let mut next_to_default = None;
        for index in 0..cases.len() {
            let block = cases[index].0;
            self.stop_awaiting(block, true);
            let destinations = self.destinations(block)?;
            self.await_block(block);
            self.spend(cases.len() as u32 / 16)?;
            let Some(into) = cases.iter().position(|case| destinations.contains(&case.0)) else {
                continue;
            };
            falls_through = true;
            if block == default {
                next_to_default = Some(into);
            }
        }
        // SPIR-V lists the other cases in such an order already.
        if let Some(position) = next_to_default {
            cases[position..].rotate_right(1);
        }
        Ok(falls_through)
    }

    /// `rest` is the flow of the lanes that take none of the cases.
    fn chain_cases(&mut self, cases: &[Case], rest: Flow) -> Result<Flow> {
        let Some((&(block, condition), others)) = cases.split_first() else {
            return self.proceed(rest, 0);
        };
        match self.ir.as_bool(condition) {
            Some(false) => self.chain_cases(others, rest),
            None if !others.is_empty() || !rest.is_empty() => {
                self.ir.begin_if(condition);
                let first = self.follow(block, 0)?;
                self.ir.begin_else();
                let second = self.chain_cases(others, rest)?;
                Ok(self.join([first, second]))
            }
            _ => self.follow(block, 0),
        }
    }
}
