//! Removes what later passes do not know: local arrays, division, and descriptors that vary.

use smallvec::SmallVec;

use super::arrays::Arrays;
use super::division::{as_remainder, by_reciprocal, divide};
use super::{lanes, narrow};
use crate::backend::ir::{
    Alu, Builder, Divergence, Op, Pass, Rewriter, Shader, Space, Type, Value,
};
use crate::backend::{Error, Options, Result};

pub fn run(shader: &mut Shader, options: &Options) -> Result<()> {
    let old = std::mem::take(&mut shader.function);
    let divergence = Divergence::of(&old, shader.wave_size);
    let mut new = Builder::new(shader.floats, old.value_count());
    let mut rewriter = Rewriter::new(&old, &mut new);
    let arrays = Arrays::place(shader, &mut rewriter, &divergence, options.arrays)?;
    let most_values = options.max_instructions as usize;
    let mut pass = Lower {
        divergence,
        arrays,
        exchange: lanes::Exchange::for_shader(shader),
        agreed: None,
        wave_size: shader.wave_size,
        most_values,
    };
    rewriter.region(&mut pass, &old.body);
    if new.value_count() > pass.most_values {
        return Err(Error::too_large(options.max_instructions));
    }
    shader.shared_bytes = pass.exchange.map_or(shader.shared_bytes, |it| it.shared_bytes());
    shader.function = new.finish();
    Ok(())
}

struct Lower {
    divergence: Divergence,
    arrays: Arrays,
    exchange: Option<lanes::Exchange>,
    wave_size: u32,
    /// What is left of the limit on a shader's size.
    most_values: usize,
    /// The last index that all lanes agree on, and its first lane: a sampler shares its image's.
    agreed: Option<(Value, Value)>,
}

impl Pass for Lower {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (inst, args) = (rewriter.old[value], rewriter.old.args(value));
        match inst.op {
            Op::Alu(Alu::UDiv) => {
                let args = rewriter.args(value);
                divide(rewriter.new, args[0], args[1])
            }
            Op::Alu(Alu::ISub) => {
                match as_remainder(rewriter.old, value).map(|old| old.map(|it| rewriter.get(it))) {
                    Some([x, y]) if rewriter.new.as_const(y).is_none() => {
                        by_reciprocal(rewriter.new, x, y).1
                    }
                    _ => rewriter.copy_inst(value),
                }
            }
            Op::Fill(fill) => {
                if rewriter.new.value_count() <= self.most_values {
                    let elements = self.arrays.fill(rewriter.new, fill);
                    self.most_values = self.most_values.saturating_sub(elements);
                }
                rewriter.new.undef(Type::Void)
            }
            op if lanes::crosses_lanes(op) && !self.divergence.is_divergent(args[0]) => {
                let x = rewriter.get(args[0]);
                lanes::on_uniform(rewriter.new, op, x, self.wave_size)
                    .unwrap_or_else(|| rewriter.copy_inst(value))
            }
            Op::Shuffle
                if self.divergence.is_divergent(value)
                    && !lanes::stays_in_half(rewriter.old, args[1]) =>
            {
                let args = rewriter.args(value);
                match &mut self.exchange {
                    Some(exchange) => exchange.shuffle(rewriter.new, args[0], args[1]),
                    None => rewriter.copy_inst(value),
                }
            }
            Op::NonUniform => rewriter.get(args[0]),
            Op::Descriptor { .. } if self.varying_index(rewriter, value).is_some() => {
                rewriter.new.undef(inst.ty)
            }
            Op::Descriptor { .. } if self.divergence.is_divergent(args[0]) => {
                // Without the decoration, the application promises that all lanes agree.
                let index = rewriter.get(args[0]);
                let first = match self.agreed {
                    Some((same, first)) if same == index && rewriter.new.is_visible(first) => first,
                    _ => rewriter.new.emit(Op::ReadFirstLane, Type::B32, &[index]),
                };
                self.agreed = Some((index, first));
                rewriter.new.emit(inst.op, inst.ty, &[first])
            }
            Op::Load(access) | Op::Store(access) if matches!(access.space, Space::Array(_)) => {
                let Space::Array(array) = access.space else { unreachable!("matched above") };
                let is_divergent = self.divergence.is_divergent(args[1]);
                let args = rewriter.args(value);
                self.arrays.access(
                    rewriter.new,
                    array,
                    (args[1], is_divergent),
                    args.get(2).copied(),
                )
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Image(_) | Op::Extract(_)
                if args.iter().take(2).any(|&arg| self.varying_index(rewriter, arg).is_some()) =>
            {
                self.for_each_descriptor(rewriter, value)
            }
            Op::Load(access)
                if narrow::may_widen(access) && !self.divergence.is_divergent(value) =>
            {
                let args = rewriter.args(value);
                narrow::widen(rewriter.new, access, inst.ty, &args)
                    .unwrap_or_else(|| rewriter.copy_inst(value))
            }
            _ => rewriter.copy_inst(value),
        }
    }
}

impl Lower {
    /// The old index, if this is a descriptor that may differ between lanes.
    fn varying_index(&self, rewriter: &Rewriter, value: Value) -> Option<Value> {
        let old = rewriter.old;
        let index = matches!(old[value].op, Op::Descriptor { .. }).then(|| old.args(value)[0])?;
        (old[index].op == Op::NonUniform && self.divergence.is_divergent(index)).then_some(index)
    }

    fn for_each_descriptor(&self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (old, mut args) = (rewriter.old, rewriter.args(value));
        let descriptors: SmallVec<[_; 2]> = (old.args(value).iter().enumerate().take(2))
            .filter_map(|(position, &arg)| {
                Some((position, arg, self.varying_index(rewriter, arg)?))
            })
            .collect();
        let indices: SmallVec<[_; 2]> =
            descriptors.iter().map(|found| rewriter.get(found.2)).collect();
        waterfall(rewriter.new, &indices, old[value].ty, |b, uniform| {
            for (&(position, descriptor, _), &index) in descriptors.iter().zip(uniform) {
                args[position] = b.emit(old[descriptor].op, old[descriptor].ty, &[index]);
            }
            b.emit(old[value].op, old[value].ty, &args)
        })
    }
}

/// Builds a loop that runs `body` once for each set of lanes that agree on the indices.
pub fn waterfall(
    b: &mut Builder,
    indices: &[Value],
    ty: Type,
    body: impl FnOnce(&mut Builder, &[Value]) -> Value,
) -> Value {
    // A tuple leaves the loop in dwords, so that those which nobody reads can be dropped.
    let (part, parts) = match ty {
        Type::Void => (ty, 0),
        Type::Tuple(dwords) => (Type::B32, dwords),
        _ => (ty, 1),
    };
    let results: SmallVec<[_; 4]> = (0..parts).map(|_| b.local_variable(part)).collect();
    b.begin_loop();
    let (mut agrees, mut firsts) = (b.bool(true), SmallVec::<[Value; 2]>::new());
    for &index in indices {
        let first = match indices.iter().zip(&firsts).find(|(earlier, _)| **earlier == index) {
            Some((_, &first)) => first,
            None => b.emit(Op::ReadFirstLane, Type::B32, &[index]),
        };
        let is_first = b.alu(Alu::IEq, &[index, first]);
        agrees = b.alu(Alu::And, &[agrees, is_first]);
        firsts.push(first);
    }
    b.begin_if(agrees);
    let result = body(b, &firsts);
    for (dword, &variable) in (0..).zip(&results) {
        let part = if parts > 1 { b.extract(result, dword) } else { result };
        b.set(variable, part);
    }
    b.end_if();
    b.break_if(agrees);
    b.end_loop();
    let values: SmallVec<[_; 4]> = results.iter().map(|&variable| b.get(variable)).collect();
    results.into_iter().for_each(|variable| b.release(variable));
    if values.is_empty() { b.undef(ty) } else { b.tuple(&values) }
}
