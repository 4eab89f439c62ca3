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
    fn is_below(self, limit: Effort) -> bool {
        self.trials < limit.trials && self.work < limit.work
    }
}

/// What any pipeline gets, and what it gets even if each trial is long.
const ROUTINE: Effort = Effort { trials: 16, work: 1_000_000 };
const LEAST: Effort = Effort { trials: 6, work: 3_000_000 };
/// While some blocks have not run, and while a third have not.
const COVERING: Effort = Effort { trials: 64, work: 2_000_000 };
const EXPLORING: Effort = Effort { trials: 96, work: 8_000_000 };
/// While the verdict is open.
const SETTLING: Effort = Effort { trials: 24, work: 12_000_000 };
/// What is added to follow up a difference that a tipped decision could explain.
const PROBING: Effort = Effort { trials: 24, work: 6_000_000 };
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
    /// The last inputs on which a result was far off, though not provably wrong.
    suspect: Option<Choices>,
    /// The effort since the other reasons for trials ran out.
    probed: Effort,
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
        if settles || covers || spent.is_below(ROUTINE) || spent.is_below(LEAST) {
            let afresh = !covers || spent.trials % if settles { 2 } else { 3 } == 0;
            return Some((search.propose(afresh), false));
        }
        let suspect = self.suspect.as_ref().filter(|_| self.probed.is_below(PROBING))?;
        Some((search.propose_near(suspect), true))
    }
}

pub fn run_trials(subjects: &mut Subjects, search: &mut Search) {
    let mut course = Course { limit: FIRST_LIMIT, ..Course::default() };
    let suspicions =
        |subjects: &Subjects| -> u32 { subjects.all().map(|it| it.evidence.suspect_trials).sum() };
    while subjects.all().any(|subject| subject.evidence.conclusion.is_none()) {
        let is_open =
            subjects.all().any(|it| matches!(it.evidence.verdict(), Verdict::Inconclusive(_)));
        let Some((choices, probes)) = course.next(is_open, search) else { break };
        let trial = subjects.interpret(&choices, course.limit);
        course.has_finished |= !trial.ran_out_of_work;
        course.limit *= if course.has_finished { 1 } else { 2 };
        course.shortened = trial.ran_out_of_work.then(|| choices.shortened()).flatten();
        let account = if probes { &mut course.probed } else { &mut course.spent };
        *account = Effort { trials: account.trials + 1, work: account.work + trial.work };
        let before = suspicions(subjects);
        let visited = subjects.emulate(trial);
        if suspicions(subjects) > before {
            course.suspect = Some(choices.clone());
        }
        if search.finds_more(&visited) {
            search.keep(choices, visited);
        }
    }
}
