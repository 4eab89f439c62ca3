//! Looks for inputs that run the blocks which have not run yet: it takes inputs that reached a
//! branch, and changes those that the branch depends on.

use super::choices::{Choices, Temper};
use super::interpreter::Visited;
use super::interpreter::program::{Exit, Program};
use super::random::Random;
use super::shaders::Shaders;
use super::verdict::Coverage;

const OPENING: [Temper; 2] = [Temper::Mild, Temper::Signed];
/// `Bold` stands for a mixture.
const FRESH: [Temper; 6] =
    [Temper::Large, Temper::Bold, Temper::Signed, Temper::Bold, Temper::Large, Temper::Round];

pub struct Search<'a> {
    shaders: &'a Shaders<'a>,
    random: Random,
    proposed: usize,
    fresh: usize,
    /// The inputs that were compared, and the blocks that each ran.
    kept: Vec<(Choices, Visited)>,
    covered: Visited,
    /// The SPIR-V blocks among them, of which inlining makes several copies.
    covered_sources: Visited,
}

fn ran(visited: &Visited, program: &Program, block: u32) -> bool {
    visited[program.stage].get(block as usize) == Some(&true)
}

impl<'a> Search<'a> {
    pub fn new(shaders: &'a Shaders<'a>, seed: u64) -> Self {
        let (mut covered, mut covered_sources) = (Visited::default(), Visited::default());
        for program in shaders.all() {
            covered[program.stage] = vec![false; program.blocks.len()];
            covered_sources[program.stage] = vec![false; program.spirv_blocks as usize];
        }
        Self {
            shaders,
            random: Random::new(seed),
            proposed: 0,
            fresh: 0,
            kept: Vec::new(),
            covered,
            covered_sources,
        }
    }

    fn is_wanted(&self, program: &Program, block: u32) -> bool {
        let block = &program.blocks[block as usize];
        !matches!(block.exit, Exit::Unreachable)
            && block
                .covers
                .iter()
                .any(|&source| !self.covered_sources[program.stage][source as usize])
    }

    /// The branches that have run and have a side that has not.
    fn frontier(&self) -> Vec<(&'a Program, u32)> {
        let branches = self.shaders.all().flat_map(|program| {
            (0..program.blocks.len() as u32).map(move |block| (program, block))
        });
        let is_open = |&(program, block): &(&Program, u32)| {
            let mut targets = program.blocks[block as usize].exit.targets();
            ran(&self.covered, program, block)
                && targets.any(|target| self.is_wanted(program, target))
        };
        branches.filter(is_open).collect()
    }

    /// The share of all the stages' blocks that has run.
    pub fn progress(&self) -> f64 {
        let Coverage { executed, blocks } = self.coverage(0..self.covered_sources.len());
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
            if temper == Temper::Bold {
                choices = Choices::new(random, Temper::Mild);
                let some = genes(random)
                    & if self.fresh.is_multiple_of(4) { u128::MAX } else { genes(random) };
                choices.mutate(random, some);
            }
            return choices;
        }
        let (program, branch) = random.pick(&frontier);
        let parents: Vec<_> =
            self.kept.iter().filter(|(_, visited)| ran(visited, program, branch)).collect();
        let (parent, visited) = random.pick(&parents);
        let mut choices = parent.clone();
        // One trial can open several branches.
        let reached = frontier.iter().filter(|&&(program, block)| ran(visited, program, block));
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

    pub fn finds_more(&self, visited: &Visited) -> bool {
        self.shaders.all().any(|program| {
            (0..program.blocks.len() as u32)
                .any(|block| ran(visited, program, block) && self.is_wanted(program, block))
        })
    }

    pub fn keep(&mut self, choices: Choices, visited: Visited) {
        for program in self.shaders.all() {
            for (index, block) in program
                .blocks
                .iter()
                .enumerate()
                .filter(|&(index, _)| ran(&visited, program, index as u32))
            {
                self.covered[program.stage][index] = true;
                block.covers.iter().for_each(|&source| {
                    self.covered_sources[program.stage][source as usize] = true
                });
            }
        }
        self.kept.push((choices, visited));
    }

    pub fn coverage(&self, stages: impl Iterator<Item = usize>) -> Coverage {
        let blocks: Vec<bool> =
            stages.flat_map(|stage| &self.covered_sources[stage]).copied().collect();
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
