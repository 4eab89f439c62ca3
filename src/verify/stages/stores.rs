//! Compares what the two executors left in buffers and images.

use std::fmt;

use crate::verify::evidence::{Actual, Evidence, Name};
use crate::verify::interpreter::Effects;
use crate::verify::interpreter::cell::{Cell, Trust};
use crate::verify::interpreter::program::Scalar;
use crate::verify::launch::Writes;
use crate::verify::random::mix;
use crate::verify::texture::Image;
use crate::verify::world::{HEAP_SET, Resource, World};

const STRAY_STORE: u64 = u64::MAX;

struct Place<'a>(&'a World, u64);

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let &Place(world, address) = self;
        let Some((resource, element)) = world.owner_at(address) else {
            return write!(f, "memory at {address:#x}");
        };
        match *resource {
            Resource { set: HEAP_SET, .. } => write!(f, "a resource in the heap")?,
            Resource { set, binding, count: 1, .. } => write!(f, "set {set} binding {binding}")?,
            Resource { set, binding, .. } => write!(f, "set {set} binding {binding}[{element}]")?,
        }
        match Image::texel_at(address) {
            Some((_, [x, y, z, _])) => write!(
                f,
                ", texel ({x}, {y}, {z}).{}",
                ["r", "g", "b", "a"][address as usize / 4 % 4]
            ),
            None => write!(f, ", byte {}", address as u32),
        }
    }
}

pub fn judge(
    effects: &Effects,
    world: &World,
    writes: &Writes,
    is_robust: bool,
    evidence: &mut Evidence,
) {
    let load = |address, bytes| {
        writes.load(world, address, bytes).map_or(Actual::Garbage, |bits| Actual::Bits(bits.into()))
    };
    for (address, stored) in effects.memory.stores() {
        let actual = match stored.access.bytes {
            8 => load(address, 4).join(load(address + 4, 4)),
            bytes => load(address, bytes.into()),
        };
        let key = mix(stored.access.space.key(), stored.access.offset.into());
        evidence.compare(
            Name(key, &Place(world, address)),
            None,
            stored.cell,
            stored.scalar,
            actual,
        );
    }

    let mut strays: Vec<u64> =
        writes.addresses().flat_map(|word| effects.memory.untouched(word)).collect();
    strays.sort_unstable();
    let untouched = Writes::default();
    let mut is_clean = true;
    for address in strays {
        let before = Cell::exact(untouched.load(world, address, 1).unwrap_or(0).into());
        if load(address, 1) != Actual::Bits(before.bits) {
            let is_past_end =
                World::buffer_at(address).is_some_and(|id| address as u32 >= world.buffer(id).size);
            let is_forbidden = is_robust && is_past_end && effects.doubt < Trust::Undefined;
            let trust = if is_forbidden { Trust::Sure } else { effects.memory.completeness() };
            let name = Name(
                STRAY_STORE,
                &format_args!("{} (which the shader does not write)", Place(world, address)),
            );
            evidence.compare(
                name,
                None,
                before.doubted(trust),
                Scalar { width: 8, ..Scalar::WORD },
                load(address, 1),
            );
            is_clean = false;
            break;
        }
    }
    if is_clean {
        let nothing = Cell::exact(0).doubted(effects.memory.completeness());
        evidence.compare(Name(STRAY_STORE, &""), None, nothing, Scalar::WORD, Actual::Bits(0));
    }
}
