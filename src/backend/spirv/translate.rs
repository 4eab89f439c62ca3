//! Hands each instruction of a block to the code that translates its kind.

use ::spirv::{Decoration, Op, Scope};

use super::Reader;
use super::instruction::Instruction;
use super::items::{InstructionSet, Item, expected, mismatch};
use crate::backend::ir::{self, Type, WaveOp};
use crate::backend::{Error, Result};
use crate::pipeline::StageKind;

impl Reader<'_> {
    pub fn translate(&mut self, inst: Instruction) -> Result<()> {
        match inst.op {
            Op::Load => self.load(inst),
            Op::Store => self.store(inst),
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(inst, false),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.access_chain(inst, true),
            Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => {
                self.untyped_access_chain(inst, false)
            }
            Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => {
                self.untyped_access_chain(inst, true)
            }
            Op::BufferPointerEXT => self.buffer_in_heap(inst),
            Op::CopyMemorySized => self.copy_bytes(inst),
            Op::Variable => self.local_variable(inst),
            Op::CopyMemory => self.copy_memory(inst),
            Op::ArrayLength | Op::UntypedArrayLengthKHR => self.array_length(inst),
            Op::Phi | Op::SelectionMerge | Op::LoopMerge | Op::Line | Op::NoLine | Op::Nop => {
                return Ok(());
            }
            Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR | Op::UntypedPrefetchKHR => {
                Ok(())
            }
            Op::Undef => self.undefined(inst),
            Op::CopyObject | Op::ExpectKHR => self.copy(inst[1], inst[2]),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.extended(inst),

            Op::SampledImage | Op::Image => self.regroup_handles(inst),
            Op::ImageSampleImplicitLod
            | Op::ImageSampleExplicitLod
            | Op::ImageSampleDrefImplicitLod
            | Op::ImageSampleDrefExplicitLod
            | Op::ImageSampleProjImplicitLod
            | Op::ImageSampleProjExplicitLod
            | Op::ImageSampleProjDrefImplicitLod
            | Op::ImageSampleProjDrefExplicitLod
            | Op::ImageGather
            | Op::ImageDrefGather
            | Op::ImageQueryLod => self.sample(inst),
            Op::ImageSparseSampleImplicitLod
            | Op::ImageSparseSampleExplicitLod
            | Op::ImageSparseSampleDrefImplicitLod
            | Op::ImageSparseSampleDrefExplicitLod
            | Op::ImageSparseGather
            | Op::ImageSparseDrefGather => self.sample(inst),
            Op::ImageFetch | Op::ImageRead | Op::ImageSparseFetch | Op::ImageSparseRead => {
                self.read_texel(inst)
            }
            Op::ImageSparseTexelsResident => {
                self.componentwise(inst, 2, |reader, [code]| reader.op_with(ir::Alu::IEq, code, 0))
            }
            Op::FragmentMaskFetchAMD | Op::FragmentFetchAMD => self.fetch_fragment(inst),
            Op::ImageWrite => self.write_texel(inst),
            Op::ImageTexelPointer | Op::UntypedImageTexelPointerEXT => self.texel_pointer(inst),
            Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => self.query_image(inst),

            Op::ControlBarrier | Op::ControlBarrierWaitINTEL => {
                self.barrier(Some(inst[0]), inst[1], inst[2])
            }
            Op::ControlBarrierArriveINTEL => self.barrier(None, inst[1], inst[2]),
            Op::MemoryBarrier => self.barrier(None, inst[0], inst[1]),
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => self.atomic(inst),
            op if (Op::AtomicLoad..=Op::AtomicXor).contains(&op) => self.atomic(inst),
            op if (Op::DPdx..=Op::FwidthCoarse).contains(&op) => self.derivative(inst),
            op if super::subgroup::is_subgroup_operation(op) => self.subgroup(inst),

            Op::ReadClockKHR => {
                let is_local = self.literal(inst[2])? == Scope::Subgroup as u32;
                self.read_clock(inst, is_local)
            }
            Op::BeginInvocationInterlockEXT => {
                self.require_stage(StageKind::Fragment)?;
                self.ir.emit(ir::Op::Interlock, Type::Void, &[]);
                Ok(())
            }
            // The section lasts to the program's end.
            Op::EndInvocationInterlockEXT => Ok(()),
            Op::DemoteToHelperInvocation => self.demote().map(drop),
            Op::IsHelperInvocationEXT => {
                self.require_stage(StageKind::Fragment)?;
                let is_helper = self.ir.emit(ir::Op::IsHelper, Type::Bool, &[]);
                self.result(inst, &[is_helper])
            }
            Op::EmitStreamVertex | Op::EndStreamPrimitive if self.literal(inst[0])? != 0 => {
                Err(Error::unsupported("transform feedback"))
            }
            Op::EmitVertex | Op::EmitStreamVertex => self.emit_vertex(),
            Op::EndPrimitive | Op::EndStreamPrimitive => {
                self.require_stage(StageKind::Geometry)?;
                self.ir.emit(ir::Op::EndPrimitive, Type::Void, &[]);
                Ok(())
            }
            _ => self.as_decorated(inst, Self::compute),
        }?;
        self.check_types()
    }

    fn as_decorated(
        &mut self,
        inst: Instruction,
        translate: impl FnOnce(&mut Self, Instruction) -> Result<()>,
    ) -> Result<()> {
        /// The bits of `FPFastMathMode` that allow contraction and reassociation.
        const REARRANGE: u32 = 0x3_0000;
        self.ir.exact = self.decorations.all(inst[1]).any(|entry| match entry.kind {
            Decoration::FPFastMathMode => entry.value & REARRANGE != REARRANGE,
            kind => kind == Decoration::NoContraction,
        });
        let result = translate(self, inst);
        self.ir.exact = false;
        result
    }

    /// An instruction that is a function of its operands, as in a specialization constant.
    pub fn compute(&mut self, inst: Instruction) -> Result<()> {
        match inst.op {
            Op::CompositeExtract => self.extract(inst),
            Op::CompositeConstruct => self.construct(inst),
            Op::CompositeConstructReplicateEXT => self.replicate(inst),
            Op::CompositeInsert => self.insert(inst),
            Op::VectorShuffle => self.shuffle(inst),
            Op::VectorExtractDynamic => self.extract_dynamic(inst),
            Op::VectorInsertDynamic => self.insert_dynamic(inst),
            Op::Select => self.select(inst),
            Op::CopyLogical | Op::ArithmeticFenceEXT => {
                let values = self.values(inst[2])?;
                self.result(inst, &values)
            }
            Op::Transpose => self.transpose(inst),
            op if (Op::VectorTimesScalar..=Op::Dot).contains(&op) => self.product(inst),
            op if (Op::ConvertFToU..=Op::Bitcast).contains(&op) => self.conversion(inst),
            op if (Op::SDot..=Op::SUDotAccSat).contains(&op) => self.integer_dot(inst),
            _ => self.arithmetic(inst),
        }
    }

    fn undefined(&mut self, inst: Instruction) -> Result<()> {
        let values = self.blank(self.ty(inst[0])?, false)?;
        self.result(inst, &values)
    }

    fn extended(&mut self, inst: Instruction) -> Result<()> {
        match self.item(inst[2]) {
            Item::InstructionSet(InstructionSet::Glsl) => self.as_decorated(inst, Self::glsl),
            Item::InstructionSet(InstructionSet::TrinaryMinMax) => self.trinary_min_max(inst),
            Item::InstructionSet(InstructionSet::AmdBallot) => self.amd_ballot(inst),
            Item::InstructionSet(InstructionSet::AmdGcn) => self.amd_gcn(inst),
            Item::InstructionSet(InstructionSet::AmdVertexParameter) => self.load_at_vertex(inst),
            Item::InstructionSet(InstructionSet::WithoutEffect) => Ok(()),
            Item::InstructionSet(InstructionSet::Unknown(import)) => {
                Err(Error::unsupported(Instruction::at(self.words, import as usize)?.string(1).0))
            }
            _ => Err(expected(inst[2], "an instruction set")),
        }
    }

    pub fn read_clock(&mut self, inst: Instruction, is_local: bool) -> Result<()> {
        let (op, ty) =
            if is_local { (WaveOp::Cycles, Type::B32) } else { (WaveOp::RealTime, Type::B64) };
        let time = self.ir.emit(ir::Op::Wave(op), ty, &[]);
        let time = self.resize(time, ty.bits() as u8, 64, false);
        let halves = self.halves(time);
        self.result(
            inst,
            if self.result_shape(inst)?.1 == 2 { &halves } else { std::slice::from_ref(&time) },
        )
    }

    pub fn has_quads(&self) -> bool {
        self.stage.kind == StageKind::Fragment || self.entry.derivatives.is_some()
    }

    fn derivative(&mut self, inst: Instruction) -> Result<()> {
        if self.stage.kind != StageKind::Compute {
            self.require_stage(StageKind::Fragment)?;
        }
        let fine = matches!(inst.op, Op::DPdxFine | Op::DPdyFine | Op::FwidthFine);
        let derive = |reader: &mut Self, [x]: [ir::Value; 1]| {
            let mut along =
                |vertical| reader.ir.emit(ir::Op::Derivative { vertical, fine }, Type::B32, &[x]);
            match inst.op {
                Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => along(false),
                Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => along(true),
                _ => {
                    let sizes = [false, true].map(along).map(|d| reader.op(ir::Alu::FAbs, [d]));
                    reader.op(ir::Alu::FAdd, sizes)
                }
            }
        };
        self.componentwise(inst, 2, |reader, args| reader.in_single_precision(args, derive))
    }

    pub fn require_stage(&self, kind: StageKind) -> Result<()> {
        if self.stage.kind != kind {
            return Err(Error::invalid(format!("only a {} shader may use it", kind.name())));
        }
        Ok(())
    }

    pub fn check_types(&self) -> Result<()> {
        if self.is_ill_typed { Err(mismatch()) } else { Ok(()) }
    }
}
