//! Gives each local array a home: variables, a constant table, indexed registers or scratch memory.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::lower::waterfall;
use crate::backend::ir::{
    Access, Alu, Builder, Divergence, Fill, LocalArray, Op, Rewriter, Shader, Space, Type, Value,
    Variable, for_each_inst,
};
use crate::backend::options::ArrayPlacement;
use crate::backend::{Error, Result};

/// Up to this length, selections are as short as any indexed access.
const SHORT: u32 = 4;
/// Up to this length, selections beat a loop over the lanes' indices.
const MAX_DIVERGENT_SELECTS: u32 = 16;
/// Up to this length, selections among constants are worth the VGPRs that they save.
const MAX_SCALAR_SELECTS: u32 = 24;
/// The most dwords that stay in registers: of one source array, and of all that are indexed.
const MAX_GROUP_DWORDS: u32 = 64;
const MAX_REGISTER_DWORDS: u32 = 160;
/// The most that is kept out of scratch memory even on request.
const MAX_FORCED_DWORDS: u32 = 128;
/// A wave has 8191 KiB of scratch memory at most.
const MAX_SCRATCH_BYTES: u32 = 8191 * 1024 / 64;

#[derive(Clone, Default)]
struct Usage {
    is_read: bool,
    is_indexed: bool,
    is_divergent: bool,
    /// Some element gets a value that is not a constant, or two different ones.
    varies: bool,
    /// Some store has an index or a value that is not a constant.
    is_computed: bool,
    constants: Vec<Option<u64>>,
}

enum Home {
    Unread,
    Variables(Vec<Variable>),
    Registers(Variable),
    /// The first element's offset, and the distance to the next.
    Scratch(u32, u32),
    Table(u32, u32, Vec<Option<u64>>),
}

pub struct Arrays {
    arrays: Vec<LocalArray>,
    fills: Vec<Fill>,
    homes: Vec<Home>,
}

impl Usage {
    fn note_constant(&mut self, array: LocalArray, index: u64, bits: u64) {
        self.constants.resize(array.length as usize, None);
        let known = self.constants.get_mut(index as usize).and_then(|known| known.replace(bits));
        self.varies |= known.is_some_and(|known| known != bits);
    }
}

fn survey(shader: &Shader, rewriter: &Rewriter, divergence: &Divergence) -> Vec<Usage> {
    let (old, mut usages) = (rewriter.old, vec![Usage::default(); shader.arrays.len()]);
    for Fill { array, constants } in &shader.fills {
        let (usage, array) = (&mut usages[usize::from(*array)], shader.arrays[usize::from(*array)]);
        (0..).zip(constants).for_each(|(index, &bits)| usage.note_constant(array, index, bits));
    }
    for_each_inst(&old.body, &mut |value| {
        let (Op::Load(Access { space: Space::Array(array), .. })
        | Op::Store(Access { space: Space::Array(array), .. })) = old[value].op
        else {
            return;
        };
        if !rewriter.uses.is_live(value) {
            return;
        }
        let (usage, args) = (&mut usages[usize::from(array)], old.args(value));
        let index = old.as_const(args[1]);
        usage.is_indexed |= index.is_none();
        usage.is_divergent |= divergence.is_divergent(args[1]);
        match (index, args.get(2).map(|&data| old.as_const(data))) {
            (_, None) => usage.is_read = true,
            (Some(index), Some(Some(bits))) => {
                usage.note_constant(shader.arrays[usize::from(array)], index, bits);
            }
            _ => (usage.varies, usage.is_computed) = (true, true),
        }
    });
    usages
}

impl Arrays {
    pub fn place(
        shader: &mut Shader,
        rewriter: &mut Rewriter,
        divergence: &Divergence,
        placement: ArrayPlacement,
    ) -> Result<Self> {
        let mut usages = if shader.arrays.is_empty() {
            Vec::new()
        } else {
            survey(shader, rewriter, divergence)
        };
        let arrays = std::mem::take(&mut shader.arrays);
        let mut homes: Vec<_> = arrays.iter().map(|_| Home::Unread).collect();
        let mut order: Vec<_> = (0..arrays.len()).filter(|&array| usages[array].is_read).collect();
        let is_table = |array: usize| !usages[array].varies && arrays[array].length > SHORT;
        let key = |&array: &usize| (arrays[array].group, usages[array].is_indexed, is_table(array));
        order.sort_by_key(key);
        let groups: Vec<_> =
            order.chunk_by(|a, b| key(a) == key(b)).map(|group| (group, key(&group[0]))).collect();

        let (mut tables, mut free_registers) = (BTreeMap::new(), MAX_REGISTER_DWORDS);
        for (group, (_, is_indexed, is_table)) in groups {
            let length = arrays[group[0]].length;
            let stride: u32 = group.iter().map(|&array| 4 * arrays[array].ty.dwords()).sum();
            let dwords = length.saturating_mul(stride / 4);
            let placement = match placement {
                _ if is_table => ArrayPlacement::Auto,
                _ if !is_indexed => ArrayPlacement::Selects,
                ArrayPlacement::Auto if dwords > MAX_GROUP_DWORDS.min(free_registers) => {
                    ArrayPlacement::Scratch
                }
                ArrayPlacement::Auto => {
                    let is_divergent = group.iter().any(|&array| usages[array].is_divergent);
                    let longest = match group.iter().any(|&array| usages[array].is_computed) {
                        _ if is_divergent => MAX_DIVERGENT_SELECTS,
                        true => SHORT,
                        false => MAX_SCALAR_SELECTS,
                    };
                    if length <= longest {
                        ArrayPlacement::Selects
                    } else {
                        ArrayPlacement::Registers
                    }
                }
                _ if dwords > MAX_FORCED_DWORDS => ArrayPlacement::Scratch,
                forced => forced,
            };
            let mut offset = 0;
            match placement {
                ArrayPlacement::Auto if is_indexed => {
                    let bytes = table_bytes(group, &arrays, &usages);
                    offset = *tables.entry(bytes).or_insert_with_key(|bytes| {
                        shader.constant_data.extend_from_slice(bytes);
                        (shader.constant_data.len() - bytes.len()) as u32
                    });
                }
                ArrayPlacement::Scratch => {
                    offset = shader.scratch_bytes;
                    shader.scratch_bytes = offset.saturating_add(dwords.saturating_mul(4));
                }
                _ if is_indexed => free_registers = free_registers.saturating_sub(dwords),
                _ => {}
            }
            if shader.scratch_bytes > MAX_SCRATCH_BYTES {
                return Err(Error::invalid(format!(
                    "local arrays take more than {MAX_SCRATCH_BYTES} bytes"
                )));
            }
            for &array in group {
                let (ty, b) = (arrays[array].ty, &mut *rewriter.new);
                homes[array] = match placement {
                    ArrayPlacement::Selects => {
                        Home::Variables((0..length).map(|_| b.variable(ty)).collect())
                    }
                    ArrayPlacement::Registers => {
                        Home::Registers(b.variable(Type::of_dwords(length * ty.dwords())))
                    }
                    ArrayPlacement::Scratch => Home::Scratch(offset, stride),
                    ArrayPlacement::Auto => {
                        Home::Table(offset, stride, std::mem::take(&mut usages[array].constants))
                    }
                };
                offset += 4 * ty.dwords();
            }
        }
        Ok(Self { arrays, fills: std::mem::take(&mut shader.fills), homes })
    }

    /// Gives how many elements that took.
    pub fn fill(&self, b: &mut Builder, fill: u32) -> usize {
        let Fill { array, constants } = &self.fills[fill as usize];
        if matches!(self.homes[usize::from(*array)], Home::Unread | Home::Table(..)) {
            return 0;
        }
        for (index, &bits) in (0..).zip(constants) {
            let (index, data) =
                (b.u32(index), b.constant(self.arrays[usize::from(*array)].ty, bits));
            self.access(b, *array, (index, false), Some(data));
        }
        constants.len()
    }

    /// Stores `data`, or loads if there is none.
    pub fn access(
        &self,
        b: &mut Builder,
        array: u16,
        (index, is_divergent): (Value, bool),
        data: Option<Value>,
    ) -> Value {
        let LocalArray { ty, length, .. } = self.arrays[usize::from(array)];
        let known = b.as_const(index).map(|index| index as usize);
        match (&self.homes[usize::from(array)], data) {
            _ if known.is_some_and(|index| index >= length as usize) => b.undef(ty),
            (Home::Unread, _) | (Home::Table(..), Some(_)) => b.undef(ty),
            (Home::Variables(variables), _) => match (known, data) {
                (Some(index), None) => b.get(variables[index]),
                (Some(index), Some(data)) => {
                    b.set(variables[index], data);
                    data
                }
                (None, _) => select_element(b, variables, index, data),
            },
            (Home::Registers(variable), _) => {
                let index = b.alu_with(Alu::UMin, index, length - 1);
                let access =
                    |b: &mut Builder, index| indexed_register(b, *variable, ty, index, data);
                match is_divergent && known.is_none() {
                    true => waterfall(b, &[index], ty, |b, uniform| access(b, uniform[0])),
                    false => access(b, index),
                }
            }
            (&Home::Scratch(offset, stride), _) => {
                in_memory(b, Access::new(Space::Scratch, offset), ty, (index, stride), data)
            }
            (Home::Table(offset, stride, constants), None) => {
                let candidates = known
                    .map_or(&constants[..], |index| constants.get(index..=index).unwrap_or(&[]));
                let mut values = candidates.iter().flatten();
                match values.next() {
                    None => b.undef(ty),
                    Some(first) if values.all(|other| other == first) => b.constant(ty, *first),
                    _ => in_memory(
                        b,
                        Access::read_only(Space::ConstantData, *offset),
                        ty,
                        (index, *stride),
                        None,
                    ),
                }
            }
        }
    }
}

fn table_bytes(group: &[usize], arrays: &[LocalArray], usages: &[Usage]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for element in 0..arrays[group[0]].length as usize {
        for &array in group {
            let bits = usages[array].constants.get(element).copied().flatten().unwrap_or(0);
            bytes.extend_from_slice(&bits.to_le_bytes()[..4 * arrays[array].ty.dwords() as usize]);
        }
    }
    bytes
}

fn select_element(
    b: &mut Builder,
    variables: &[Variable],
    index: Value,
    data: Option<Value>,
) -> Value {
    if data.is_none() && variables.len() > 2 * SHORT as usize {
        return select_by_bits(b, variables, index);
    }
    let mut chosen = b.get(variables[0]);
    for (element, &variable) in (0..).zip(variables) {
        let (is_chosen, old) = (b.alu_with(Alu::IEq, index, element), b.get(variable));
        match data {
            Some(data) => {
                let new = b.select(is_chosen, data, old);
                b.set(variable, new);
            }
            None => chosen = b.select(is_chosen, old, chosen),
        }
    }
    chosen
}

/// A tree of selections needs one condition for each bit of the index, not for each element.
fn select_by_bits(b: &mut Builder, variables: &[Variable], index: Value) -> Value {
    if let [only] = *variables {
        return b.get(only);
    }
    let half = variables.len().next_power_of_two() / 2;
    let [low, high] =
        [&variables[..half], &variables[half..]].map(|part| select_by_bits(b, part, index));
    let bit = b.alu_with(Alu::And, index, half as u32);
    let is_low = b.alu_with(Alu::IEq, bit, 0);
    b.select(is_low, low, high)
}

fn indexed_register(
    b: &mut Builder,
    variable: Variable,
    ty: Type,
    index: Value,
    data: Option<Value>,
) -> Value {
    let (mut array, index) = (b.get(variable), b.alu_with(Alu::IMul, index, ty.dwords()));
    let Some(data) = data else {
        let get = |dword| b.emit(Op::ArrayGet(dword), Type::B32, &[array, index]);
        let dwords: SmallVec<[Value; 2]> = (0..ty.dwords() as u8).map(get).collect();
        return b.join_dwords(&dwords, ty);
    };
    for (offset, dword) in (0..).zip(b.split_into_dwords(data)) {
        array = b.emit(Op::ArraySet(offset), b[array].ty, &[array, index, dword]);
    }
    b.set(variable, array);
    b.undef(ty)
}

fn in_memory(
    b: &mut Builder,
    access: Access,
    ty: Type,
    (index, stride): (Value, u32),
    data: Option<Value>,
) -> Value {
    let (base, offset) = (b.undef(Type::B32), b.alu_with(Alu::IMul, index, stride));
    let stored = if ty == Type::B64 { ty } else { Type::B32 };
    match data {
        Some(data) => {
            let data = if ty == stored { data } else { b.split_into_dwords(data)[0] };
            b.emit(Op::Store(access), Type::Void, &[base, offset, data])
        }
        None => {
            let loaded = b.emit(Op::Load(access), stored, &[base, offset]);
            if ty == stored { loaded } else { b.join_dwords(&[loaded], ty) }
        }
    }
}
