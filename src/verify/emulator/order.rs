//! The order in which waves of overlapping fragments run their interlocked sections.

use super::wave::Wave;
use super::word::Word;
use super::{Result, illegal};
use crate::isa::abi::{Abi, HardwareStage};
use crate::verify::launch::Launch;
use crate::verify::random::Random;
use crate::verify::world::World;

/// Waves are numbered modulo this.
const IDS: u32 = 1024;

/// A wave's place among those before it. The ids here do not wrap.
#[derive(Clone, Copy)]
pub struct Order {
    own: u32,
    /// The last wave that it overlaps, if any.
    overlapped: Option<u32>,
    packer: u32,
    /// The wave that leaves its section next, and whether the code can see that.
    exiting: u32,
    is_listening: bool,
    is_done: bool,
}

impl Order {
    /// `None` unless the shader is an ordered one.
    pub fn new(abi: &Abi, world: &World, launch: &Launch) -> Option<Order> {
        let (HardwareStage::Fragment(fragment), Launch::Fragment(_)) = (&abi.stage, launch) else {
            return None;
        };
        let mut random = Random::new(world.seed);
        let own = IDS + if random.one_in(2) { random.below(6) } else { random.below(IDS) };
        let last = own - 1 - random.below(4);
        fragment.ordered.then(|| Order {
            own,
            overlapped: (!random.one_in(4)).then_some(last),
            packer: random.below(4),
            exiting: last - 2,
            is_listening: false,
            is_done: false,
        })
    }

    pub fn collision(self) -> Word {
        let Some(overlapped) = self.overlapped else { return Word::partial(0, 1 << 31) };
        let fields = self.packer << 28 | (overlapped % IDS) << 16 | (self.own % IDS);
        Word::partial(1 << 31 | fields, 0xb3ff_03ff)
    }

    /// A write to `POPS_PACKER`: an enabling bit, and the packer above it.
    pub fn listen(&mut self, value: Word) {
        self.is_listening = value.rearrange(|bits| bits & 7) == Word::new(self.packer << 1 | 1);
    }

    /// A read of `src_pops_exiting_wave_id`. One more wave has left since the last.
    pub fn poll(&mut self) -> Word {
        if !self.is_listening {
            return Word::GARBAGE;
        }
        self.exiting = self.own.min(self.exiting + 1);
        Word::new(self.exiting % IDS)
    }

    pub fn has_its_turn(self) -> bool {
        !self.is_done && self.overlapped.is_none_or(|overlapped| self.exiting > overlapped)
    }

    /// `MSG_ORDERED_PS_DONE`.
    pub fn finish(wave: &mut Wave) -> Result {
        match &mut wave.order {
            Some(order) if !order.is_done && wave.pending.stores == 0 => {
                order.is_done = true;
                Ok(())
            }
            Some(Order { is_done: false, .. }) => {
                illegal("its ordered section ends before a wait covers its stores")
            }
            _ => illegal("only an ordered wave may end its section, and only once"),
        }
    }

    pub fn check_end(wave: &Wave) -> Result {
        match wave.order {
            Some(Order { is_done: false, .. }) => illegal("it never ends its ordered section"),
            _ => Ok(()),
        }
    }
}
