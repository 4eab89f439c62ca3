//! Replaces a load with the value that an earlier store or load is known to have left there,
//! and drops a store that is overwritten before anything can read it.

use super::place::{Footprint, split_offset};
use crate::backend::ir::{
    Access, Builder, Function, Node, Op, Pass, Rewriter, Shader, Type, Uses, Value,
};

/// Older accesses are forgotten, which bounds both the search and the values that stay live.
const MAX_KNOWN: usize = 32;

/// Gives whether it found such a load or store.
pub fn run(shader: &mut Shader) -> bool {
    let function = &shader.function;
    let mut search = Search {
        function,
        uses: Uses::of(function),
        known: Vec::new(),
        unread: Vec::new(),
        replacements: Vec::new(),
    };
    search.region(&function.body, 0);
    if search.replacements.is_empty() {
        return false;
    }
    let (mut new, mut pass) =
        (Builder::new(shader.floats, function.value_count()), Replace(search.replacements));
    Rewriter::with_uses(function, search.uses, &mut new).region(&mut pass, &function.body);
    shader.function = new.finish();
    true
}

struct Known {
    place: Footprint,
    value: Value,
    /// Of the region that it holds in.
    depth: u32,
}

struct Search<'a> {
    function: &'a Function,
    uses: Uses,
    known: Vec<Known>,
    /// The stores since the last control flow that nothing may have read.
    unread: Vec<(Footprint, Value)>,
    /// Empty, or one for each value. A store that is dropped has itself.
    replacements: Vec<Option<Value>>,
}

impl Search<'_> {
    fn region(&mut self, region: &[Node], depth: u32) {
        for node in region {
            if !matches!(node, Node::Inst(_)) {
                self.unread.clear();
            }
            match node {
                Node::Inst(value) if self.uses.is_live(*value) => self.inst(*value, depth),
                Node::If(branch) => branch.arms.iter().for_each(|arm| self.region(arm, depth + 1)),
                Node::Loop(repeat) => {
                    self.known.clear();
                    self.region(&repeat.body, depth + 1);
                }
                _ => {}
            }
        }
        self.known.retain(|known| known.depth < depth);
        self.unread.clear();
    }

    fn footprint(&self, access: Access, args: &[Value], ty: Type) -> Footprint {
        let (root, term) = split_offset(self.function, args[1]);
        Footprint::new(access, args[0], root, term, ty)
    }

    fn forget(&mut self) {
        self.known.clear();
        self.unread.clear();
    }

    fn replace(&mut self, value: Value, with: Value) {
        self.replacements.resize(self.function.value_count(), None);
        self.replacements[value.index()] = Some(with);
    }

    fn note_store(&mut self, store: Value, place: Footprint) {
        if let Some(at) = self.unread.iter().position(|unread| unread.0 == place) {
            let (_, overwritten) = self.unread.remove(at);
            self.replace(overwritten, overwritten);
        } else if self.unread.len() == MAX_KNOWN {
            self.unread.remove(0);
        }
        self.unread.push((place, store));
    }

    fn inst(&mut self, value: Value, depth: u32) {
        let (function, args) = (self.function, self.function.args(value));
        let (place, access, value) = match function[value].op {
            Op::Load(access) if access.read_only => return,
            Op::Load(access) if access.coherent || access.volatile => return self.unread.clear(),
            Op::Demote => return self.unread.clear(),
            Op::Load(access) => {
                let (ty, place) =
                    (function[value].ty, self.footprint(access, args, function[value].ty));
                let is_same =
                    |known: &&Known| known.place == place && function[known.value].ty == ty;
                if let Some(known) = self.known.iter().find(is_same) {
                    return self.replace(value, known.value);
                }
                self.unread.retain(|unread| !unread.0.may_overlap(&place));
                (place, access, value)
            }
            Op::Store(access) | Op::Atomic(access, _) => {
                let place = self.footprint(access, args, function[args[2]].ty);
                self.known.retain(|known| !known.place.may_overlap(&place));
                match function[value].op {
                    Op::Store(_) if !access.coherent && !access.volatile => {
                        self.note_store(value, place)
                    }
                    _ => self.unread.clear(),
                }
                // What is stored as a byte may have other bits above it.
                if function[value].ty != Type::Void || access.narrow_bytes == 1 {
                    return;
                }
                (place, access, args[2])
            }
            Op::Barrier(_) | Op::Interlock => return self.forget(),
            Op::Image(image) if !image.read_only => return self.forget(),
            _ => return,
        };
        if !access.coherent && !access.volatile {
            if self.known.len() == MAX_KNOWN {
                self.known.remove(0);
            }
            self.known.push(Known { place, value, depth });
        }
    }
}

struct Replace(Vec<Option<Value>>);

impl Pass for Replace {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match self.0[value.index()] {
            Some(store) if store == value => rewriter.new.undef(Type::Void),
            Some(known) => rewriter.get(known),
            None => rewriter.copy_inst(value),
        }
    }
}
