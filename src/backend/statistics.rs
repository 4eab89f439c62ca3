//! The columns of the results file, under RADV's names and by its definitions.

use super::emit::Code;
use super::liveness::Demand;
use crate::isa::abi::Binary;
use crate::isa::statistics::{self, Block, Counts, Cycles, Launch};

/// SGPRs are not allocated by demand on this chip: every wave gets them all.
const SGPRS: u64 = 128;
const LDS_GRANULE: u32 = 512;
const SCRATCH_GRANULE: u32 = 1024;

pub struct Statistic {
    pub name: &'static str,
    pub value: u64,
    pub more_is_better: bool,
}

/// What the passes know and the code does not show.
pub struct Demands {
    pub before_scheduling: Demand,
    pub spilled: Demand,
}

pub fn collect(code: &Code, binary: &Binary, launch: &Launch, demands: &Demands) -> Vec<Statistic> {
    let items = || code.blocks.iter().flat_map(|block| &block.items);
    let mut instructions = Vec::with_capacity(code.blocks.iter().map(|it| it.items.len()).sum());
    for block in &code.blocks {
        instructions.extend(block.items.iter().map(|item| item.instruction));
    }
    let mut predecessors = vec![smallvec::SmallVec::<[u32; 4]>::new(); code.blocks.len()];
    for (index, block) in code.blocks.iter().enumerate() {
        block
            .successors()
            .filter(|&it| it > index)
            .for_each(|it| predecessors[it].push(index as u32));
    }
    let blocks = || {
        code.blocks.iter().zip(&predecessors).scan(
            &instructions[..],
            |rest, (block, predecessors)| {
                let instructions = rest.split_off(..block.items.len())?;
                Some(Block { instructions, weight: block.weight.into(), predecessors })
            },
        )
    };
    let abi = &binary.abi;
    let (counts, cycles) = (Counts::of(blocks()), Cycles::of(blocks(), launch, abi.vgprs));
    let less = |name, value| Statistic { name, value, more_is_better: false };
    vec![
        less("SGPRs", SGPRS),
        less("VGPRs", launch.allocated_vgprs(abi.vgprs).into()),
        less("Spilled SGPRs", demands.spilled.sgprs.into()),
        less("Spilled VGPRs", demands.spilled.vgprs.into()),
        less("Code size", binary.code_size.into()),
        less("LDS size", abi.lds_bytes.next_multiple_of(LDS_GRANULE).into()),
        less(
            "Scratch size",
            (u64::from(abi.scratch_bytes_per_lane) * u64::from(abi.wave_size))
                .next_multiple_of(SCRATCH_GRANULE.into()),
        ),
        Statistic {
            name: "Subgroups per SIMD",
            value: launch.max_waves(abi.vgprs).into(),
            more_is_better: true,
        },
        less("Hash", statistics::hash(&binary.bytes).into()),
        less("Instructions", counts.instructions),
        less("Copies", items().filter(|item| item.is_copy).count() as u64),
        less("Branches", counts.branches),
        less("Latency", cycles.latency),
        less("Inverse Throughput", cycles.inverse_throughput),
        less("VMEM Clause", counts.vmem_clauses),
        less("SMEM Clause", counts.smem_clauses),
        less("Pre-Sched SGPRs", demands.before_scheduling.sgprs.into()),
        less("Pre-Sched VGPRs", demands.before_scheduling.vgprs.into()),
        less("VALU", counts.valu),
        less("SALU", counts.salu),
        less("VMEM", counts.vmem),
        less("SMEM", counts.smem),
    ]
}
