//! Values that span several registers: joining them, taking them apart and indexing them.

use smallvec::{SmallVec, smallvec};

use super::*;

pub type Parts = SmallVec<[Operand; 8]>;

impl Selector<'_> {
    /// Makes `value` of these parts, and remembers them for its users.
    pub(super) fn join(&mut self, value: Value, parts: &[Operand]) -> Operand {
        if let &[whole] = parts {
            return whole;
        }
        self.set_pieces(value, parts);
        let bank = self.class_of(value).bank;
        self.collect(parts, bank)
    }

    /// The tuple is in VGPRs if any part is, whichever bank was asked for.
    pub(super) fn collect(&mut self, parts: &[Operand], bank: Bank) -> Operand {
        let bank = if parts.iter().any(|&part| self.is_vgpr(part)) { Bank::Vgpr } else { bank };
        let halves = parts.iter().map(|part| part.halves).sum();
        self.pseudo(Pseudo::Collect, Class { bank, halves }, parts)
    }

    /// Cuts a temporary into pieces of these numbers of halves. Empty ones are left out.
    pub(super) fn split(&mut self, whole: Operand, sizes: &[u16]) -> Parts {
        let bank = if self.is_vgpr(whole) { Bank::Vgpr } else { Bank::Sgpr };
        let sizes = sizes.iter().filter(|&&halves| halves > 0);
        let classes: SmallVec<[Class; 16]> = sizes.map(|&halves| Class { bank, halves }).collect();
        if classes.len() == 1 {
            return smallvec![whole];
        }
        self.push(Opcode::Pseudo(Pseudo::Split), &classes, &[whole]);
        (0..classes.len()).map(|index| self.result(index)).collect()
    }

    pub(super) fn set_pieces(&mut self, value: Value, parts: &[Operand]) {
        let first = self.pieces.len() as u32;
        self.pieces.extend_from_slice(parts);
        self.values[value.index()].pieces = (first, self.pieces.len() as u32);
    }

    pub(super) fn pieces_of(&self, value: Value) -> &[Operand] {
        let (first, end) = self.values[value.index()].pieces;
        &self.pieces[first as usize..end as usize]
    }

    /// One split, straight after the definition, lets each piece stay where it is.
    pub(super) fn split_for_users(&mut self, value: Value) {
        let cuts = match self.function[value].ty {
            Type::B64 => 0b10,
            Type::Tuple(_) => self.placement.cuts(value),
            _ => return,
        };
        let Some(whole) = self.values[value.index()].whole.filter(|_| cuts != 0) else { return };
        let known = self.pieces_of(value);
        let known = if known.is_empty() { smallvec![whole] } else { Parts::from_slice(known) };
        let (mut pieces, mut first) = (Parts::new(), 0);
        for piece in known {
            let mut sizes = SmallVec::<[u16; 16]>::new();
            for dword in first..first + u32::from(piece.halves / 2) {
                match sizes.last_mut() {
                    Some(size) if cuts.checked_shr(dword).unwrap_or(0) & 1 == 0 => *size += 2,
                    _ => sizes.push(2),
                }
            }
            first += u32::from(piece.halves / 2);
            match piece.source {
                Source::Temp(_) => pieces.extend(self.split(piece, &sizes)),
                _ => pieces.push(piece),
            }
        }
        self.set_pieces(value, &pieces);
    }

    /// Some adjacent dwords of a value.
    pub(super) fn dwords(&mut self, value: Value, first: u32, count: u32) -> Operand {
        if let (Some(bits), 1) = (self.function.as_const(value), count) {
            return Operand::constant((bits >> (32 * first)) as u32);
        }
        if self.pieces_of(value).is_empty() || count == self.function[value].ty.dwords() {
            let whole = self.operand(value);
            return self.slice(whole, first, count);
        }
        let (mut parts, mut start) = (Parts::new(), 0);
        for piece in Parts::from_slice(self.pieces_of(value)) {
            let end = start + u32::from(piece.halves / 2);
            let (from, to) = (first.max(start), (first + count).min(end));
            if from < to {
                parts.push(self.slice(piece, from - start, to - from));
            }
            start = end;
        }
        match parts[..] {
            [part] => part,
            _ => self.collect(&parts, self.class_of(value).bank),
        }
    }

    pub(super) fn slice(&mut self, whole: Operand, first: u32, count: u32) -> Operand {
        let (before, halves) = (2 * first as u16, 2 * count as u16);
        let constant = |bits| Operand::new(Source::Constant(bits), halves);
        match whole.source {
            Source::Temp(_) if halves >= whole.halves => whole,
            Source::Temp(_) => {
                let sizes = [before, halves, whole.halves - before - halves];
                self.split(whole, &sizes)[usize::from(first > 0)]
            }
            Source::Constant(bits) if first == 0 => constant(bits),
            Source::Constant(bits) => constant((bits as i32 >> 31) as u32),
            _ => constant(0),
        }
    }

    /// The low and the high dword of a 64-bit value.
    pub(super) fn pair(&mut self, value: Value) -> [Operand; 2] {
        [0, 1].map(|dword| self.dwords(value, dword, 1))
    }

    pub(super) fn array_get(&mut self, args: &[Value], offset: u8) -> Operand {
        let (offset, operands) = self.array_access(args, offset);
        self.pseudo(Pseudo::ArrayRead(offset), Class::vgprs(1), &operands)
    }

    pub(super) fn array_set(&mut self, args: &[Value], offset: u8) -> Operand {
        let element = self.operand(args[2]);
        let (offset, mut operands) = self.array_access(args, offset);
        operands.insert(1, element);
        let class = Class { bank: Bank::Vgpr, halves: operands[0].halves };
        let array = self.pseudo(Pseudo::ArrayWrite(offset), class, &operands);
        self.last().defs[0].constraint = Constraint::Tied(0);
        array
    }

    /// The array in VGPRs, then the index in `m0` unless it is a constant.
    fn array_access(&mut self, args: &[Value], offset: u8) -> (ElementOffset, Parts) {
        let array = match self.or_undef(args[0]) {
            array if self.is_vgpr(array) => array,
            elsewhere => self.collect(&[elsewhere], Bank::Vgpr),
        };
        let index = self.in_sgprs(args[1]);
        match index.as_constant() {
            Some(index) => {
                let last = u32::from(array.halves / 2 - 1);
                (ElementOffset(index.wrapping_add(offset.into()).min(last) as u8), smallvec![array])
            }
            None => (ElementOffset(offset), smallvec![array, index.fixed_to(Reg::M0)]),
        }
    }
}
