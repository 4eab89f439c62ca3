//! How many trials a pipeline gets, and what each is for. Effort is counted, not timed, so that a
//! verdict is the same on every machine.

use super::choices::Choices;
use super::search::Search;
use super::trial::Subjects;
use super::verdict::Verdict;

/// Trials, and scalar operations of the interpreter.
#[derive(Clone, Copy, Default)]
struct Effort {
    trials: u32,
    work: u64,
}

impl Effort {
    fn add(&mut self, work: u64) {
        *self = Effort { trials: self.trials + 1, work: self.work + work };
    }

    fn is_below(self, limit: Effort) -> bool {
        self.trials < limit.trials && self.work < limit.work
    }
}

/// What any pipeline gets, and what it gets if each trial is short, or long.
const MOST: Effort = Effort { trials: 40, work: 400_000 };
const ROUTINE: Effort = Effort { trials: 16, work: 1_000_000 };
const LEAST: Effort = Effort { trials: 6, work: 3_000_000 };
/// While some blocks have not run, and while a third have not.
const COVERING: Effort = Effort { trials: 64, work: 2_000_000 };
const EXPLORING: Effort = Effort { trials: 96, work: 8_000_000 };
/// While some blocks have run too seldom, or with vague results.
const TESTING: Effort = Effort { trials: 64, work: 2_000_000 };
/// While the verdict is open.
const SETTLING: Effort = Effort { trials: 24, work: 12_000_000 };
/// What is added to follow up a difference that is large, but not provably wrong.
const PROBING: Effort = Effort { trials: 160, work: 20_000_000 };
/// It ends sooner if the difference does not grow for this long.
const PATIENCE: Effort = Effort { trials: 16, work: 2_000_000 };
/// A trial is given up after this much work. Until one ends, the limit grows up to the last.
const FIRST_LIMIT: u64 = 2_000_000;
const LAST_LIMIT: u64 = 256_000_000;

#[derive(Default)]
struct Course {
    spent: Effort,
    has_finished: bool,
    limit: u64,
    /// What takes the place of inputs that ran too long.
    shortened: Option<Choices>,
    /// The inputs that came nearest to showing a fault, and how near.
    suspect: Option<(Choices, f64)>,
    /// The effort since the other reasons for trials ran out, and since the suspicion last grew.
    probed: Effort,
    in_vain: Effort,
}

impl Course {
    /// The next inputs, and whether they follow up a suspicion.
    fn next(&mut self, is_open: bool, search: &mut Search) -> Option<(Choices, bool)> {
        let (spent, progress) = (self.spent, search.progress());
        if self.limit > LAST_LIMIT {
            return None;
        } else if let Some(shortened) = self.shortened.take() {
            return Some((shortened, false));
        }
        let settles =
            !self.has_finished || is_open && (spent.is_below(SETTLING) || spent.trials < 4);
        let covers = progress < 1.0 && spent.is_below(COVERING)
            || progress < 2.0 / 3.0 && spent.is_below(EXPLORING);
        let is_routine = [ROUTINE, LEAST, MOST].iter().any(|&due| spent.is_below(due));
        let tests = spent.is_below(TESTING) && search.has_untested_blocks();
        let turn = spent.trials % 3;
        let is_due = settles || covers || is_routine;
        if tests && if is_due { turn == 2 && spent.trials > 4 } else { turn != 0 } {
            return Some((search.propose_again(), false));
        } else if is_due || tests {
            let afresh = !covers || if settles { spent.trials % 2 == 0 } else { turn == 0 };
            return Some((search.propose(afresh), false));
        }
        let goes_on = self.probed.is_below(PROBING) && self.in_vain.is_below(PATIENCE);
        let (suspect, _) = self.suspect.as_ref().filter(|_| goes_on)?;
        Some((search.propose_near(suspect), true))
    }

    fn note(&mut self, choices: &Choices, probes: bool, work: u64, suspicion: f64) {
        if probes {
            self.probed.add(work);
            self.in_vain.add(work);
        } else {
            self.spent.add(work);
        }
        let nearest = self.suspect.as_ref().map_or(0.0, |&(_, nearest)| nearest);
        if suspicion > nearest {
            self.in_vain = Effort::default();
            self.suspect = Some((choices.clone(), suspicion));
        }
    }
}

pub fn run_trials(subjects: &mut Subjects, search: &mut Search) {
    let mut course = Course { limit: FIRST_LIMIT, ..Course::default() };
    let is_undecided =
        |subjects: &Subjects| subjects.all().any(|it| it.evidence.conclusion.is_none());
    while is_undecided(subjects) {
        let is_open =
            subjects.all().any(|it| matches!(it.evidence.verdict(), Verdict::Inconclusive(_)));
        let Some((choices, probes)) = course.next(is_open, search) else { break };
        let trial = subjects.interpret(&choices, &[], course.limit);
        course.has_finished |= !trial.ran_out_of_work;
        course.limit *= if course.has_finished { 1 } else { 2 };
        course.shortened = trial.ran_out_of_work.then(|| choices.shortened()).flatten();
        let mut work = trial.work;
        let visited = subjects.emulate(trial);
        let mut suspicion = subjects.take_suspicion();
        // Now that it is known which sines are exact, the same inputs have tighter bounds.
        let sines = if suspicion > 0.0 { subjects.hardware_sines() } else { Vec::new() };
        if !sines.is_empty() && is_undecided(subjects) {
            let trial = subjects.interpret(&choices, &sines, course.limit);
            work += trial.work;
            subjects.emulate(trial);
            suspicion = subjects.take_suspicion();
        }
        course.note(&choices, probes, work, suspicion);
        search.keep(choices, visited);
    }
}
