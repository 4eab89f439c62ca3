//! Gives memory accesses their final shape: neighbours merged, constants in the offset field, and
//! only the channels of an image that are used.

mod channels;
mod chunks;
mod groups;

use smallvec::{SmallVec, smallvec};

use self::channels::Channels;
use self::chunks::{Chunk, Plan};
use self::groups::Member;
use super::place::Facts;
use crate::backend::Options;
use crate::backend::ir::{Access, Alu, Builder, Op, Pass, Rewriter, Shader, Type, Value};

pub fn run(shader: &mut Shader, facts: Facts, options: &Options) {
    let old = &shader.function;
    let plan = chunks::plan(old, groups::find(shader, &facts, options.merge));
    let channels = options.shrink.then(|| Channels::of(old, &facts.uses));
    let mut new = Builder::new(shader.floats, old.value_count());
    Rewriter::with_uses(old, facts.uses, &mut new).region(&mut Merge { plan, channels }, &old.body);
    shader.function = new.finish();
}

struct Merge {
    plan: Plan,
    channels: Option<Channels>,
}

impl Pass for Merge {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match (rewriter.old[value].op, &self.channels) {
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..), _) => self.access(rewriter, value),
            (Op::Image(image), Some(channels)) => channels.shrink(rewriter, value, image),
            _ => rewriter.copy_inst(value),
        }
    }
}

impl Merge {
    fn access(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (inst, (member, chunk, members)) = (rewriter.old[value], self.plan.of(value));
        if !chunk.is_reshaped {
            let mut args = rewriter.args(value);
            let access = address(rewriter, member, chunk, &mut args);
            let op = match inst.op {
                Op::Load(_) => Op::Load(access),
                Op::Atomic(_, op) => Op::Atomic(access, op),
                _ => Op::Store(access),
            };
            return rewriter.new.emit(op, inst.ty, &args);
        }
        let mut args = rewriter.args(value);
        if inst.ty == Type::Void {
            chunk.pending -= 1;
            if chunk.pending > 0 {
                return args[2];
            }
            let access = address(rewriter, member, chunk, &mut args);
            args[2] = joined(rewriter, members, chunk);
            return rewriter.new.emit(Op::Store(access), inst.ty, &args);
        }
        let whole = chunk.loaded.unwrap_or_else(|| {
            let access = address(rewriter, member, chunk, &mut args);
            rewriter.new.emit(Op::Load(access), Type::of_dwords(chunk.dwords), &args)
        });
        chunk.loaded = Some(whole);
        part(
            rewriter.new,
            whole,
            (member.place.start - chunk.start) as u32,
            member.place.bytes,
            inst.ty,
        )
    }
}

/// Sets the offset argument, and gives the access for the whole chunk.
fn address(rewriter: &mut Rewriter, member: &Member, chunk: &Chunk, args: &mut [Value]) -> Access {
    let root = member.place.root.map(|root| rewriter.get(root));
    let term = rewriter.new.u32(chunk.term as u32);
    args[1] = root.map_or(term, |root| rewriter.new.alu(Alu::IAdd, &[root, term]));
    Access {
        offset: (chunk.start - chunk.term) as u32,
        narrow_bytes: if chunk.is_reshaped { 0 } else { member.access.narrow_bytes },
        align: chunk.align,
        ..member.access
    }
}

fn part(b: &mut Builder, whole: Value, first_byte: u32, bytes: u32, ty: Type) -> Value {
    if bytes >= 4 {
        return b.emit(Op::Extract((first_byte / 4) as u8), ty, &[whole]);
    }
    let dword = b.extract(whole, first_byte / 4);
    let field = b.bit_field(dword, 8 * (first_byte % 4), 8 * bytes);
    b.convert(Alu::Truncate, ty, field)
}

/// The data of some stores that cover a chunk exactly.
fn joined(rewriter: &mut Rewriter, members: &[Member], chunk: &Chunk) -> Value {
    let mut parts: SmallVec<[Value; 4]> = smallvec![];
    let mut previous = None;
    for member in members {
        let (data, shift) =
            (rewriter.args(member.value)[2], 8 * ((member.place.start - chunk.start) as u32 % 4));
        let (b, bytes) = (&mut *rewriter.new, member.place.bytes);
        let low = if shift > 0 { parts.pop() } else { None };
        parts.push(match (previous.replace(data), low) {
            _ if bytes >= 4 => data,
            (Some(first), Some(_)) if b[first].ty == Type::B16 && bytes == 2 => {
                b.alu(Alu::Pack, &[first, data])
            }
            _ => {
                let wide = b.convert(Alu::ZeroExtend, Type::B32, data);
                let field =
                    if shift + 8 * bytes < 32 { b.bit_field(wide, 0, 8 * bytes) } else { wide };
                let shifted = b.alu_with(Alu::Shl, field, shift);
                low.map_or(shifted, |low| b.alu(Alu::Or, &[low, shifted]))
            }
        });
    }
    rewriter.new.tuple(&parts)
}
