//! Asks an image only for the channels that are used.

use smallvec::SmallVec;

use crate::backend::ir::{Function, Image, ImageKind, Op, Rewriter, Type, Uses, Value};

/// For each value: the dwords that are extracted from it, and by how many instructions.
pub struct Channels(Vec<(u8, u8)>);

impl Channels {
    pub fn of(function: &Function, uses: &Uses) -> Self {
        let mut extracted = vec![(0, 0u8); function.value_count()];
        for value in function.values() {
            if let Op::Extract(dword @ ..5) = function[value].op
                && function[value].ty == Type::B32
                && uses.is_live(value)
            {
                let (mask, count) = &mut extracted[function.args(value)[0].index()];
                (*mask, *count) = (*mask | 1 << dword, count.saturating_add(1));
            }
        }
        Self(extracted)
    }

    pub fn shrink(&self, rewriter: &mut Rewriter, value: Value, image: Image) -> Value {
        let ((mut used, count), dwords) = (self.0[value.index()], rewriter.old[value].ty.dwords());
        let residency = u8::from(image.sparse) << dwords.saturating_sub(1);
        let sparse = used & residency != 0;
        // The residency comes only with a channel.
        used = (used & !residency).max(1);
        if image.dim.is_none() {
            // A texel buffer's channels come as a prefix.
            used = (used + 1).next_power_of_two() - 1;
        }
        used |= if sparse { residency } else { 0 };
        let has_channels =
            !matches!(image.kind, ImageKind::Gather | ImageKind::Store | ImageKind::Atomic(_));
        if !has_channels
            || u32::from(count) != rewriter.uses.count(value)
            || used.count_ones() == dwords
        {
            return rewriter.copy_inst(value);
        }
        let asked = (0..4).filter(|channel| image.channels >> channel & 1 != 0);
        let kept = (0..).zip(asked).filter(|(dword, _)| used >> dword & 1 != 0);
        let image =
            Image { channels: kept.map(|(_, channel)| 1 << channel).sum(), sparse, ..image };
        let (args, b) = (rewriter.args(value), &mut *rewriter.new);
        let texel = b.emit(Op::Image(image), Type::of_dwords(used.count_ones()), &args);
        let part = |dword: u32| match used >> dword & 1 {
            0 => b.undef(Type::B32),
            _ => b.extract(texel, (used & ((1 << dword) - 1)).count_ones()),
        };
        let parts: SmallVec<[Value; 4]> = (0..dwords).map(part).collect();
        b.tuple(&parts)
    }
}
