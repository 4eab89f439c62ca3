//! Slots that a run-time index chooses among.

use super::Slot;

/// Slots of one kind, at equal distances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub first: Slot,
    /// In dwords, with four to a location.
    pub stride: u8,
    /// At least 2.
    pub count: u8,
}

impl Span {
    /// An index that is out of range gives the last.
    pub fn slot(self, index: u64) -> Slot {
        self.first.plus(self.stride * index.min(u64::from(self.count - 1)) as u8)
    }

    pub fn slots(self) -> impl Iterator<Item = Slot> {
        (0..self.count).map(move |index| self.slot(index.into()))
    }
}

impl Slot {
    /// Its place among the slots of its kind, in dwords.
    pub fn position(self) -> u8 {
        use Slot::*;
        match self {
            User { location, component } | Patch { location, component } => {
                4 * location + component
            }
            Position(at) | ClipDistance(at) | CullDistance(at) | OuterLevel(at)
            | InnerLevel(at) => at,
            _ => 0,
        }
    }

    /// A later slot of the same kind.
    pub fn plus(self, dwords: u8) -> Slot {
        use Slot::*;
        let at = self.position() + dwords;
        let (location, component) = (at / 4, at % 4);
        match self {
            User { .. } => User { location, component },
            Patch { .. } => Patch { location, component },
            Position(_) => Position(at),
            ClipDistance(_) => ClipDistance(at),
            CullDistance(_) => CullDistance(at),
            OuterLevel(_) => OuterLevel(at),
            InnerLevel(_) => InnerLevel(at),
            other => other,
        }
    }
}
