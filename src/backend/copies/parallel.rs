//! Orders the moves of a parallel copy so that none overwrites what another has yet to read.

use smallvec::SmallVec;

use super::emit::{self, Move, Origin};
use crate::backend::mir::Place;
use crate::isa::Instruction;

pub type Moves = SmallVec<[Move; 16]>;

/// `spare` is a free SGPR, needed if SGPRs move in a cycle. `scc` is never written.
pub fn sequence(mut moves: Moves, spare: Option<Place>, out: &mut Vec<Instruction>) {
    match moves[..] {
        [] => return,
        [only] => return emit::single(only, out),
        _ => {}
    }
    moves.sort_unstable_by_key(|one| one.to);
    moves.dedup_by(|high, low| low.joined(*high).map(|both| *low = both).is_some());
    // VGPRs first: they may read SGPRs, and not the reverse, and an SGPR move may be to `exec`.
    let sgprs = moves.partition_point(|one| !one.to.reg().is_vgpr());
    for bank in [&moves[sgprs..], &moves[..sgprs]] {
        if !bank.is_empty() {
            Pending::new(bank).finish(spare, out);
        }
    }
}

struct Pending {
    /// By destination.
    moves: Moves,
    /// How many of them read each half.
    readers: [u16; 1024],
}

impl Pending {
    fn new(moves: &[Move]) -> Pending {
        let mut pending = Pending { moves: Moves::from_slice(moves), readers: [0; 1024] };
        moves.iter().flat_map(|one| one.read()).for_each(|half| pending.readers[half] += 1);
        pending
    }

    fn finish(&mut self, spare: Option<Place>, out: &mut Vec<Instruction>) {
        while !self.moves.is_empty() {
            if self.sweep(false, out) || self.sweep(true, out) {
                continue;
            }
            // What is left is cycles, once all moves have the same size.
            if self.moves.iter().any(|one| one.halves != self.moves[0].halves) {
                self.moves = self.moves.iter().flat_map(|one| one.in_halves()).collect();
            } else if self.moves[0].to.reg().is_vgpr() {
                self.swap(out);
            } else {
                self.set_aside(spare.expect("a spare SGPR for a cycle"), out);
            }
        }
    }

    fn is_ready(&self, one: Move) -> bool {
        one.written().all(|half| self.readers[half] == u16::from(one.read().contains(&half)))
    }

    /// Emits the moves that are ready, and tells whether there were any. A tuple that shifts
    /// over itself is done in one sweep, from the right end.
    fn sweep(&mut self, downwards: bool, out: &mut Vec<Instruction>) -> bool {
        let before = self.moves.len();
        let at = |step: usize| if downwards { before - 1 - step } else { step };
        let mut step = 0;
        while step < before {
            let one = self.moves[at(step)];
            let pair = (step + 1 < before)
                .then(|| self.moves[at(step + 1)])
                .and_then(|next| if downwards { next.paired(one) } else { one.paired(next) });
            let ready = pair.into_iter().chain([one]).find(|&candidate| self.is_ready(candidate));
            let count = ready.map_or(1, |ready| usize::from(ready.halves).div_ceil(2));
            if let Some(ready) = ready {
                emit::single(ready, out);
                ready.read().for_each(|half| self.readers[half] -= 1);
                (step..step + count).for_each(|done| self.moves[at(done)].halves = 0);
            }
            step += count;
        }
        self.moves.retain(|one| one.halves != 0);
        self.moves.len() < before
    }

    /// Completes one move of a cycle, which leaves the overwritten value where that move read.
    fn swap(&mut self, out: &mut Vec<Instruction>) {
        let one = self.moves.remove(0);
        let Origin::Place(from) = one.from else { unreachable!("a constant is in no cycle") };
        emit::swap(one.to, from, one.halves, out);
        one.read().for_each(|half| self.readers[half] -= 1);
        self.redirect(one.to, from);
    }

    fn set_aside(&mut self, spare: Place, out: &mut Vec<Instruction>) {
        let blocked = self.moves[0].to;
        emit::single(Move { to: spare, from: Origin::Place(blocked), halves: 2 }, out);
        self.redirect(blocked, spare);
    }

    fn redirect(&mut self, old: Place, new: Place) {
        let index = self.moves.iter().position(|one| one.from == Origin::Place(old));
        let index = index.expect("each move of a cycle has a reader");
        let reader = &mut self.moves[index];
        reader.read().for_each(|half| self.readers[half] -= 1);
        reader.from = Origin::Place(new);
        if reader.to == new {
            self.moves.remove(index);
        } else {
            reader.read().for_each(|half| self.readers[half] += 1);
        }
    }
}
