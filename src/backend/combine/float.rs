//! Fused multiply-adds, output modifiers and mixed precision.

use super::{At, Combiner};
use crate::backend::mir::{Instr, Opcode, Operand, Source};
use crate::isa::Op::{self, *};
use crate::isa::{Fields, Modifiers, OutputModifier, Type};

/// An addition, a multiplication of its width, and the two in one.
const FUSIONS: [[Op; 3]; 4] = [
    [v_add_f32, v_mul_f32, v_fma_f32],
    [v_add_f32, v_mul_legacy_f32, v_fma_legacy_f32],
    [v_add_f16, v_mul_f16, v_fma_f16],
    [v_add_f64, v_mul_f64, v_fma_f64],
];

/// How far the combiner looks around an instruction for others of its kind.
const NEIGHBOURS: usize = 24;

/// A multiplication that its source's producer could do on the way out.
pub struct Scaling {
    omod: OutputModifier,
    negates: bool,
}

fn sign_bit(ty: Type) -> u32 {
    if ty == Type::F16 { 0x8000 } else { 1 << 31 }
}

/// Negates a source, in the constant itself if it is one: a modifier needs the long encoding.
fn negate(instr: &mut Instr, source: usize, ty: Type) {
    let Fields::Vop3(modifiers) = &mut instr.fields else { unreachable!("a VALU instruction") };
    match &mut instr.operands[source].source {
        Source::Constant(bits) if modifiers.abs >> source & 1 == 0 => *bits ^= sign_bit(ty),
        _ => modifiers.neg ^= 1 << source,
    }
}

fn negate_product(instr: &mut Instr, ty: Type) {
    let second_is_free =
        instr.modifiers().neg & 2 != 0 || instr.operands[1].as_constant().is_some();
    negate(instr, usize::from(second_is_free && instr.modifiers().neg & 1 == 0), ty);
}

fn has_output_modifier(instr: &Instr) -> bool {
    instr.modifiers().clamp || instr.modifiers().omod != OutputModifier::None
}

impl Combiner<'_> {
    pub(super) fn fused_multiply_add(&self, at: At, op: Op) -> Option<Instr> {
        let mut rows = FUSIONS.iter().filter(|row| row[0] == op && !self[at].exact);
        rows.find_map(|&row| self.fusion(at, row))
    }

    fn fusion(&self, at: At, [op, multiply, fused]: [Op; 3]) -> Option<Instr> {
        let products = [0, 1].map(|source| self.product(at, source, multiply));
        if products.iter().all(Option::is_none) {
            return None;
        }
        let sole = |source: usize| {
            products[source].filter(|_| self.uses_of(&self[at].operands[source]) == 1)
        };
        let shared =
            |source: usize| products[source].filter(|&it| self.is_only_added(it, at, op, multiply));
        let fuse = |source: usize, product: Option<At>| {
            let instr = self.fuse(at, source, product?, fused);
            let pays = self.program.misfits(&instr).is_empty()
                || self.is_common_addend(at, instr.operands[2]);
            pays.then_some(instr)
        };
        // The later product is fused, so that a chain of sums waits for nothing.
        let first = usize::from(sole(1).map(|it| (it.0, it.1)) > sole(0).map(|it| (it.0, it.1)));
        let sources = [first, 1 - first];
        let fused_alone = sources.into_iter().find_map(|source| fuse(source, sole(source)));
        fused_alone.or_else(|| sources.into_iter().find_map(|source| fuse(source, shared(source))))
    }

    fn product(&self, sum: At, source: usize, multiply: Op) -> Option<At> {
        let made_by = self.producers[self[sum].operands[source].temp()?.index()];
        if self[made_by].machine_op() != Some(multiply) {
            return None;
        }
        let (at, _) = self.producer(sum, source)?;
        (!self[at].exact && !has_output_modifier(&self[at])).then_some(at)
    }

    /// Whether a product would die if each addition up to `last` that uses it were fused.
    fn is_only_added(&self, product: At, last: At, add: Op, multiply: Op) -> bool {
        let temp = self[product].defs[0].temp;
        let would_fuse = |&(index, sum): &(u32, &Instr)| {
            let at = At(last.0, index);
            let takes = |source: usize| {
                let other = &sum.operands[1 - source];
                let prefers_other =
                    || self.uses_of(other) == 1 && self.product(at, 1 - source, multiply).is_some();
                sum.operands[source].temp() == Some(temp)
                    && other.temp() != Some(temp)
                    && !prefers_other()
            };
            sum.machine_op() == Some(add) && !sum.exact && (takes(0) || takes(1))
        };
        let after_product = if product.0 == last.0 { product.1 + 1 } else { 0 };
        let first = last.1.saturating_sub(2 * NEIGHBOURS as u32).max(after_product);
        let nearby = &self.program.blocks[last.0 as usize].instrs[first as usize..=last.1 as usize];
        (first..).zip(nearby).filter(would_fuse).count() as u32 == self.uses[temp.index()]
    }

    /// An addend that has to be copied to a VGPR pays for that by serving several instructions.
    fn is_common_addend(&self, at: At, addend: Operand) -> bool {
        let instrs = &self.program.blocks[at.0 as usize].instrs;
        let nearby =
            instrs.iter().skip((at.1 as usize).saturating_sub(NEIGHBOURS)).take(2 * NEIGHBOURS);
        let is_sum = |instr: &&Instr| {
            FUSIONS.iter().any(|row| [row[0], row[2]].map(Some).contains(&instr.machine_op()))
        };
        nearby.filter(is_sum).filter(|instr| instr.operands.contains(&addend)).count() > 1
    }

    fn fuse(&self, sum: At, source: usize, product: At, fused: Op) -> Instr {
        let (outer, inner) = (self[sum].modifiers(), self[product].modifiers());
        let bit = |bits: u8, source: usize| bits >> source & 1;
        let (neg, abs) = if bit(outer.abs, source) != 0 { (0, 3) } else { (inner.neg, inner.abs) };
        let (neg, abs) =
            (neg | bit(outer.neg, 1 - source) << 2, abs | bit(outer.abs, 1 - source) << 2);
        let operands =
            [self[product].operands[0], self[product].operands[1], self[sum].operands[1 - source]];
        let mut instr = self.rebuilt_anyhow(
            sum,
            fused,
            &operands,
            Fields::Vop3(Modifiers { neg, abs, ..outer }),
        );
        if bit(outer.neg, source) != 0 {
            negate_product(&mut instr, fused.defs()[0]);
        }
        instr
    }

    /// A multiplication by 1, 2, 4 or 0.5 of either sign, perhaps with a clamp.
    #[inline]
    pub(super) fn as_output_modifier(&self, at: At) -> Option<Scaling> {
        let instr = &self[at];
        let factor = instr.operands.get(1)?.as_constant()?;
        let mode = self.floats.mode;
        let (factors, keeps_denormals) = match instr.machine_op()? {
            v_mul_f32 => {
                ([0x3f80_0000, 0x4000_0000, 0x4080_0000, 0x3f00_0000], mode.keep_denormals_32)
            }
            v_mul_f16 => ([0x3c00, 0x4000, 0x4400, 0x3800], mode.keep_denormals_16_64),
            v_mul_f64 => {
                ([0x3ff0_0000, 0x4000_0000, 0x4010_0000, 0x3fe0_0000], mode.keep_denormals_16_64)
            }
            _ => return None,
        };
        let sign = sign_bit(instr.machine_op()?.defs()[0]);
        let modifiers = instr.modifiers();
        let factor = factor & (sign | (sign - 1));
        let omods = [
            OutputModifier::None,
            OutputModifier::Mul2,
            OutputModifier::Mul4,
            OutputModifier::Div2,
        ];
        let omod = omods[factors.iter().position(|&it| it == factor & !sign)?];
        let negates = (factor & sign != 0) != (modifiers.neg.count_ones() == 1);
        // The hardware ignores the multiplier where denormals are kept, and loses the sign of zero.
        let loses_zero_sign = omod != OutputModifier::None || negates;
        let is_allowed = (omod == OutputModifier::None || !keeps_denormals)
            && !(loses_zero_sign && (self.floats.keep_special_values || instr.exact));
        (is_allowed && modifiers.abs == 0 && modifiers.omod == OutputModifier::None)
            .then_some(Scaling { omod, negates })
    }

    /// The caller knows that the instruction is live. Its producer takes over its result.
    pub(super) fn fold_output_modifier(&mut self, at: At) -> bool {
        let Some(Scaling { omod, negates }) = self.as_output_modifier(at) else { return false };
        let Some((producer, op)) = self.sole_producer(at, 0) else { return false };
        let ty = self[at].machine_op().map_or(Type::F32, |multiply| multiply.defs()[0]);
        let fusion = FUSIONS.iter().find_map(|row| row.iter().position(|&it| it == op));
        if op.defs().first() != Some(&ty)
            || !op.takes_clamp()
            || (omod != OutputModifier::None && !op.takes_omod())
            || has_output_modifier(&self[producer])
            || (negates && (fusion.is_none() || self[producer].exact))
        {
            return false;
        }
        let (def, clamp) = (self[at].defs[0], self[at].modifiers().clamp);
        self.discard(at);
        self.producers[def.temp.index()] = producer;
        let instr = &mut self[producer];
        instr.defs[0] = def;
        instr.fields = Fields::Vop3(Modifiers { omod, clamp, ..instr.modifiers() });
        match fusion.filter(|_| negates) {
            Some(0) => (0..2).for_each(|source| negate(instr, source, ty)),
            Some(1) => negate_product(instr, ty),
            Some(_) => {
                negate_product(instr, ty);
                negate(instr, 2, ty);
            }
            None => {}
        }
        true
    }

    /// `v_fma_mixlo_f16` converts its result to a half.
    pub(super) fn narrowed(&self, at: At) -> Option<Instr> {
        let is_plain = self[at].modifiers() == Modifiers::default();
        let (producer, inner) =
            self.sole_producer(at, 0).filter(|_| is_plain && !self[at].exact)?;
        let fused = self.fused_multiply_add(producer, inner);
        let mut instr = as_mix(fused.as_ref().unwrap_or(&self[producer]), v_fma_mixlo_f16)?;
        instr.defs[0] = self[at].defs[0];
        (!instr.exact && self.program.misfits(&instr).is_empty()).then_some(instr)
    }

    /// `v_fma_mix*` converts the sources that are halves as it reads them.
    pub(super) fn mix_precisions(&mut self, at: At) {
        let Some(op @ (v_fma_f32 | v_mul_f32 | v_add_f32 | v_fma_mixlo_f16)) =
            self[at].machine_op()
        else {
            return;
        };
        let widened = |source| {
            let (conversion, op) = self.producer(at, source)?;
            let is_plain = op == v_cvt_f32_f16
                && self[conversion].fields == Fields::Vop3(Modifiers::default());
            Some(self[conversion].operands[0]).filter(|half| is_plain && half.temp().is_some())
        };
        let halves = [0, 1, 2].map(widened);
        if halves == [None; 3] {
            return;
        }
        let (mut instr, mut modifiers) = (self[at].clone(), self[at].modifiers());
        for (source, half) in halves.into_iter().enumerate() {
            let Some(half) = half else { continue };
            instr.operands[source] = half;
            modifiers.op_sel_hi |= 1 << source;
        }
        instr.fields = Fields::Vop3(modifiers);
        let mixed = if op == v_fma_mixlo_f16 { Some(instr) } else { as_mix(&instr, v_fma_mix_f32) };
        if let Some(mixed) = mixed.filter(|mixed| self.program.misfits(mixed).is_empty()) {
            self.replace(at, mixed);
        }
    }
}

/// x * y is x * y - 0, and x + y is x * 1 + y.
fn as_mix(plain: &Instr, mix: Op) -> Option<Instr> {
    let mut modifiers = Some(plain.modifiers()).filter(|it| it.omod == OutputModifier::None)?;
    let mut operands = plain.operands.clone();
    match plain.machine_op()? {
        v_fma_f32 => {}
        v_mul_f32 => {
            operands.push(Operand::constant(0));
            modifiers.neg |= 4;
        }
        v_add_f32 => {
            operands.insert(1, Operand::constant(1f32.to_bits()));
            for bits in [&mut modifiers.neg, &mut modifiers.abs, &mut modifiers.op_sel_hi] {
                *bits = *bits & 1 | (*bits & 2) << 1;
            }
        }
        _ => return None,
    }
    Some(Instr {
        opcode: Opcode::Machine(mix),
        fields: Fields::Vop3(modifiers),
        operands,
        ..plain.clone()
    })
}
