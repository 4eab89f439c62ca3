//! Images and texel buffers.

use super::memory::{Address, atomic_ops, load_cache};
use super::tuples::Parts;
use super::*;
use crate::backend::ir::{AtomicOp, Image, ImageKind, Lod};
use crate::isa::Op::*;
use crate::isa::{Buffer, Cache, Level, Sampling};

impl Selector<'_> {
    pub(super) fn image(&mut self, value: Value, image: Image) -> Result<Operand> {
        let args = self.function.args(value);
        let cache = match image.kind {
            ImageKind::Store => Cache { glc: image.coherent, ..Cache::default() },
            ImageKind::Atomic(_) => Cache { glc: self.is_result_used(value), ..Cache::default() },
            _ => load_cache(image.coherent),
        };
        let Some(dim) = image.dim else { return self.texel_buffer(value, image, cache) };
        let op = image_op(image)?;
        let writes = matches!(image.kind, ImageKind::Store | ImageKind::Atomic(_));
        let mut operands = Parts::from_elem(Operand::undef(), 3);
        operands[0] = self.scalar_temp(args[0]);
        if op.is_sampled() {
            operands[1] = self.scalar_temp(args[1]);
        }
        if writes {
            operands[2] = self.operand(args[2]);
        }
        operands.extend(args[3..].iter().map(|&address| self.operand(address)));
        let dmask = match image.kind {
            ImageKind::Atomic(_) => (1 << (operands[2].halves / 2)) - 1,
            _ => image.channels,
        };
        let unnormalized = !op.is_sampled();
        let fields = Fields::Image(isa::Image {
            dim,
            dmask,
            unnormalized,
            tfe: image.sparse,
            cache,
            ..Default::default()
        });
        let mut address = Address { operands, fields };
        Ok(match image.kind {
            ImageKind::Atomic(_) => self.exchange(value, op, &address, 2),
            ImageKind::Store => {
                self.write(op, &[], &address);
                Operand::undef()
            }
            _ => self.read_texel(op, self.function[value].ty.dwords(), &mut address, image),
        })
    }

    fn read_texel(&mut self, op: Op, dwords: u32, address: &mut Address, image: Image) -> Operand {
        if !image.sparse {
            return self.read(op, Class::vgprs(dwords), address, order(image));
        }
        // What is not resident is not written.
        let zeros = self.collect(&[Operand::constant(0); 5][..dwords as usize], Bank::Vgpr);
        let data = if image.dim.is_some() { 2 } else { 3 };
        address.operands.resize(address.operands.len().max(data + 1), zeros);
        address.operands[data] = zeros;
        let texel = self.read(op, Class::vgprs(dwords), address, order(image));
        self.last().defs[0].constraint = Constraint::Tied(data as u8);
        texel
    }

    fn texel_buffer(&mut self, value: Value, image: Image, cache: Cache) -> Result<Operand> {
        let args = self.function.args(value);
        let operands = [self.scalar_temp(args[0]), self.operand(args[3]), Operand::constant(0)];
        let fields =
            Fields::Buffer(Buffer { idxen: true, tfe: image.sparse, cache, ..Buffer::default() });
        let mut address = Address { operands: Parts::from_slice(&operands), fields };
        // A buffer has no channel mask: it moves every channel up to the last.
        let last = image.channels.max(1).ilog2() as usize;
        match image.kind {
            ImageKind::Load => {
                let ops = [
                    buffer_load_format_x,
                    buffer_load_format_xy,
                    buffer_load_format_xyz,
                    buffer_load_format_xyzw,
                ];
                let dwords = last + 1 + usize::from(image.sparse);
                let texel = self.read_texel(ops[last], dwords as u32, &mut address, image);
                if (image.channels + 1).is_power_of_two() {
                    return Ok(texel);
                }
                let channels = self.split(texel, &[2; 5][..dwords]).into_iter().enumerate();
                let wanted = channels.filter(|&(at, _)| at > last || image.channels >> at & 1 != 0);
                let wanted: Parts = wanted.map(|(_, dword)| dword).collect();
                Ok(self.join(value, &wanted))
            }
            ImageKind::Store => {
                let ops = [
                    buffer_store_format_x,
                    buffer_store_format_xy,
                    buffer_store_format_xyz,
                    buffer_store_format_xyzw,
                ];
                address.operands.push(self.operand(args[2]));
                self.write(ops[last], &[], &address);
                Ok(Operand::undef())
            }
            ImageKind::Atomic(atomic) => {
                let op = atomic_ops(atomic)?[0][usize::from(self.function[value].ty.dwords() == 2)];
                address.operands.push(self.operand(args[2]));
                Ok(self.exchange(value, op, &address, 3))
            }
            _ => Err(no_instruction(image)),
        }
    }
}

fn order(image: Image) -> Order {
    if image.kind == ImageKind::Load && !image.read_only { Order::Read } else { Order::Free }
}

fn image_op(image: Image) -> Result<Op> {
    let has_level = image.lod == Lod::Explicit;
    Ok(match image.kind {
        ImageKind::Sample | ImageKind::Gather => {
            let level = match image.lod {
                Lod::Implicit => Level::Implicit,
                Lod::Bias => Level::Bias,
                Lod::Explicit => Level::Explicit,
                Lod::Zero => Level::Zero,
                Lod::Gradient => Level::Derivatives,
            };
            let (compare, offset, clamp) = (image.has_compare, image.has_offset, image.has_min_lod);
            let sampling =
                Sampling { gather: image.kind == ImageKind::Gather, level, compare, offset, clamp };
            sampling.op().ok_or_else(|| no_instruction(image))?
        }
        ImageKind::Load if has_level => image_load_mip,
        ImageKind::Load => image_load,
        ImageKind::Store if has_level => image_store_mip,
        ImageKind::Store => image_store,
        ImageKind::QuerySize => return Err(no_instruction(image)),
        ImageKind::QueryLod => image_get_lod,
        ImageKind::Atomic(atomic) => match atomic {
            AtomicOp::Add => image_atomic_add,
            AtomicOp::Sub => image_atomic_sub,
            AtomicOp::IMin => image_atomic_smin,
            AtomicOp::IMax => image_atomic_smax,
            AtomicOp::UMin => image_atomic_umin,
            AtomicOp::UMax => image_atomic_umax,
            AtomicOp::And => image_atomic_and,
            AtomicOp::Or => image_atomic_or,
            AtomicOp::Xor => image_atomic_xor,
            AtomicOp::Swap => image_atomic_swap,
            AtomicOp::CompareSwap => image_atomic_cmpswap,
            AtomicOp::FMin => image_atomic_fmin,
            AtomicOp::FMax => image_atomic_fmax,
            AtomicOp::FAdd => return Err(no_instruction(image)),
        },
    })
}
