//! Looks for inputs that run the blocks which have not run yet: it takes inputs that reached a
//! branch, and changes those that the branch depends on.

use super::choices::Choices;
use super::choices::Temper::{self, *};
use super::interpreter::program::{Exit, Program};
use super::interpreter::{STAGES, Visit, Visited};
use super::random::Random;
use super::shaders::Shaders;
use super::verdict::Coverage;

const OPENING: [Temper; 2] = [Mild, Signed];
/// `Bold` stands for a mixture.
const FRESH: [Temper; 10] = [Large, Bold, Huge, Signed, Bold, Large, Tiny, Bold, Round, Bold];
/// In how many trials a block should have a telling visit.
const ENOUGH: u32 = 6;

pub struct Search<'a> {
    shaders: &'a Shaders<'a>,
    random: Random,
    proposed: usize,
    fresh: usize,
    /// The inputs that were compared, and the blocks that each ran.
    kept: Vec<(Choices, Visited)>,
    /// For each block that has run, in how many of those its visit was telling.
    tellings: [Vec<Option<u32>>; STAGES],
    /// The SPIR-V blocks that have run, of which inlining makes several copies.
    covered: [Vec<bool>; STAGES],
}

fn visit(visited: &Visited, program: &Program, block: u32) -> Visit {
    visited[program.stage].get(block as usize).copied().unwrap_or(Visit::Never)
}

impl<'a> Search<'a> {
    pub fn new(shaders: &'a Shaders<'a>, seed: u64) -> Self {
        let mut search = Self {
            shaders,
            random: Random::new(seed),
            proposed: 0,
            fresh: 0,
            kept: Vec::new(),
            tellings: Default::default(),
            covered: Default::default(),
        };
        for program in shaders.all() {
            search.tellings[program.stage] = vec![None; program.blocks.len()];
            search.covered[program.stage] = vec![false; program.spirv_blocks as usize];
        }
        search
    }

    fn is_wanted(&self, program: &Program, block: u32) -> bool {
        let block = &program.blocks[block as usize];
        !matches!(block.exit, Exit::Unreachable)
            && block.covers.iter().any(|&source| !self.covered[program.stage][source as usize])
    }

    /// The branches that have run and have a side that has not.
    fn frontier(&self) -> Vec<(&'a Program, u32)> {
        let branches = self.shaders.all().flat_map(|program| {
            (0..program.blocks.len() as u32).map(move |block| (program, block))
        });
        let is_open = |&(program, block): &(&Program, u32)| {
            let mut targets = program.blocks[block as usize].exit.targets();
            self.tellings[program.stage][block as usize].is_some()
                && targets.any(|target| self.is_wanted(program, target))
        };
        branches.filter(is_open).collect()
    }

    /// The share of all the stages' blocks that has run.
    pub fn progress(&self) -> f64 {
        let Coverage { executed, blocks } = self.coverage(0..self.covered.len());
        if blocks == 0 { 1.0 } else { f64::from(executed) / f64::from(blocks) }
    }

    /// Inputs like these, on which other decisions are close.
    pub fn propose_near(&mut self, suspect: &Choices) -> Choices {
        let mut choices = suspect.clone();
        choices.shake(&mut self.random);
        choices
    }

    /// `afresh` asks for inputs that have nothing to do with the earlier ones.
    pub fn propose(&mut self, afresh: bool) -> Choices {
        self.proposed += 1;
        let frontier = self.frontier();
        let random = &mut self.random;
        if let Some(&temper) = OPENING.get(self.proposed - 1) {
            let mut choices = Choices::new(random, temper);
            choices.crowded = self.proposed == 1;
            return choices;
        }
        if afresh || frontier.is_empty() {
            self.fresh += 1;
            let temper = FRESH[(self.fresh - 1) % FRESH.len()];
            let mut choices = Choices::new(random, temper);
            if temper == Bold {
                choices = Choices::new(random, Mild);
                let some = genes(random)
                    & if self.fresh.is_multiple_of(5) { u128::MAX } else { genes(random) };
                choices.mutate(random, some);
            }
            return choices;
        }
        let (program, branch) = random.pick(&frontier);
        let parent = self.parent(program, branch);
        let ((parent, visited), random) = (&self.kept[parent], &mut self.random);
        let mut choices = parent.clone();
        // One trial can open several branches.
        let reached = frontier
            .iter()
            .filter(|&&(program, block)| visit(visited, program, block) != Visit::Never);
        let others = reached
            .fold(0, |all, &(program, block)| all | program.blocks[block as usize].steered_by);
        let own = program.blocks[branch as usize].steered_by;
        let own = if own.count_ones() > 2 { own & genes(random) } else { own };
        // A fragment's inputs come from the inputs of the earlier stages.
        let strangers = if own == 0 || random.one_in(3) {
            genes(random) & genes(random) & genes(random)
        } else {
            0
        };
        let changed = own | others & genes(random) & genes(random) | strangers;
        choices.mutate(random, changed);
        choices.crowded = false;
        if !random.one_in(4) {
            choices.seed = random.bits();
        }
        choices
    }

    /// The blocks that have run, but seldom in a way that could show a fault.
    fn untested(&self) -> impl Iterator<Item = (&'a Program, u32)> {
        self.shaders.all().flat_map(|program| {
            let blocks = (0..).zip(&self.tellings[program.stage]);
            let is_untested = |count: Option<u32>| count.is_some_and(|count| count < ENOUGH);
            blocks
                .filter(move |(_, count)| is_untested(**count))
                .map(move |(block, _)| (program, block))
        })
    }

    pub fn has_untested_blocks(&self) -> bool {
        self.untested().next().is_some()
    }

    /// Inputs like those that did best by one of these blocks.
    pub fn propose_again(&mut self) -> Choices {
        let untested: Vec<_> = self.untested().collect();
        if untested.is_empty() {
            return self.propose(true);
        }
        let (program, block) = self.random.pick(&untested);
        let parent = self.parent(program, block);
        let mut choices = self.kept[parent].0.clone();
        choices.shake(&mut self.random);
        choices
    }

    /// The number of a trial in which this block ran as well as in any.
    fn parent(&mut self, program: &Program, block: u32) -> usize {
        let visits = self.kept.iter().map(|(_, visited)| visit(visited, program, block));
        let best = visits.clone().max();
        let parents = visits.enumerate().filter(|&(_, visit)| Some(visit) == best);
        self.random.pick(&parents.map(|(number, _)| number).collect::<Vec<_>>())
    }

    pub fn keep(&mut self, choices: Choices, visited: Visited) {
        for program in self.shaders.all() {
            let visits = program.blocks.iter().zip(&visited[program.stage]);
            for ((block, &visit), count) in visits.zip(&mut self.tellings[program.stage]) {
                if visit != Visit::Never {
                    *count.get_or_insert(0) += u32::from(visit == Visit::Telling);
                    for &source in &block.covers {
                        self.covered[program.stage][source as usize] = true;
                    }
                }
            }
        }
        self.kept.push((choices, visited));
    }

    pub fn coverage(&self, stages: impl Iterator<Item = usize>) -> Coverage {
        let blocks: Vec<bool> = stages.flat_map(|stage| &self.covered[stage]).copied().collect();
        Coverage {
            executed: blocks.iter().filter(|&&covered| covered).count() as u32,
            blocks: blocks.len() as u32,
        }
    }
}

/// Each gene with a chance of a half.
fn genes(random: &mut Random) -> u128 {
    u128::from(random.bits()) << 64 | u128::from(random.bits())
}
