//! Our statistics of RADV's code, against RADV's own figures for it.

use std::collections::BTreeMap;
use std::iter::repeat;

use super::{copies, executables, statistic};
use crate::corpus::testing;
use crate::isa::statistics::{Block, Counts, Cycles, Launch, LaunchStage};
use crate::isa::{self, Fields, Instruction, Op};
use crate::protocol::{Executable, Want};
use crate::worker::Vulkan;

/// RADV's names, and by how many percent our total may differ.
const STATISTICS: [(&str, f64); 9] = [
    ("Instructions", 0.0),
    ("Code size", 0.0),
    ("Branches", 0.0),
    // Mesa 22 also pairs typed with untyped loads from one vertex buffer.
    ("VMEM Clause", f64::INFINITY),
    ("SMEM Clause", 0.0),
    ("Subgroups per SIMD", 0.0),
    ("Copies", 5.0),
    ("Latency", 5.0),
    ("Inverse Throughput", 5.0),
];

/// A block of ACO's IR, which still has all its structure.
#[derive(Default)]
struct Node<'a> {
    kinds: Vec<&'a str>,
    successors: Vec<usize>,
    weight: f64,
}

fn block_number(text: &str) -> Option<usize> {
    text.trim().strip_prefix("BB")?.trim_end_matches(':').parse().ok()
}

fn read_graph(ir: &str) -> Vec<Node<'_>> {
    let mut nodes: Vec<Node> = Vec::new();
    for line in ir.lines().filter(|line| line.starts_with("/* logical preds:")) {
        let (_, rest) = line.split_once("linear preds: ").unwrap();
        let (predecessors, kinds) = rest.split_once("/ kind: ").unwrap();
        let number = nodes.len();
        for earlier in
            predecessors.split(',').filter_map(block_number).filter(|&from| from < number)
        {
            nodes[earlier].successors.push(number);
        }
        nodes.push(Node { kinds: kinds.split(", ").collect(), ..Node::default() });
    }
    weigh(&mut nodes, &mut 0, 1.0, 0);
    nodes
}

/// Weighs the blocks from `next` to the end of their side of a branch, or of their loop's body.
fn weigh(nodes: &mut [Node], next: &mut usize, weight: f64, loops: usize) {
    let take = |nodes: &mut [Node], next: &mut usize, weight| {
        nodes[*next].weight = weight;
        *next += 1;
    };
    while *next < nodes.len() {
        take(nodes, next, weight);
        let node = &nodes[*next - 1];
        let is = |kind| node.kinds.contains(&kind);
        if is("loop-preheader") {
            weigh(nodes, next, weight * [8.0, 4.0, 2.0][loops.min(2)], loops + 1);
        } else if is("branch") {
            weigh(nodes, next, weight * 0.75, loops);
            take(nodes, next, weight * 0.25);
            take(nodes, next, weight);
            weigh(nodes, next, weight * 0.75, loops);
            take(nodes, next, weight * 0.25);
        } else if node.successors.len() < 2 {
            return;
        } else if is("continue_or_break") {
            take(nodes, next, weight);
            return take(nodes, next, weight);
        } else if is("break") || is("continue") {
            take(nodes, next, weight);
        } else {
            weigh(nodes, next, weight * 0.5, loops);
            weigh(nodes, next, weight * 0.5, loops);
        }
    }
}

/// The bytes of each block that has a label.
fn read_bytes(assembly: &str) -> BTreeMap<usize, Vec<u8>> {
    let mut blocks = BTreeMap::new();
    for line in assembly.lines().take_while(|line| !line.contains("constant data")) {
        if let Some(number) = block_number(line) {
            blocks.insert(number, Vec::new());
        } else if let Some((_, words)) = line.rsplit_once("; ") {
            let words = words.split(' ').map(|word| u32::from_str_radix(word, 16).expect(line));
            // We have no GDS, where geometry shaders count for queries. It is taken for LDS.
            let gds = u32::from(line.contains(" gds ")) << 17;
            let words = words.zip([gds].into_iter().chain(repeat(0))).map(|(word, gds)| word ^ gds);
            blocks.last_entry().unwrap().get_mut().extend(words.flat_map(u32::to_le_bytes));
        } else if let Some(count) = line.trim().strip_prefix("(then repeated ") {
            let bytes = blocks.last_entry().unwrap().into_mut();
            let times: usize = count.trim_end_matches(" times)").parse().unwrap();
            bytes.extend(bytes[bytes.len() - 4..].repeat(times));
        }
    }
    blocks
}

fn pass<'a>(executable: &'a Executable, name: &str) -> &'a str {
    &executable.passes.iter().find(|(pass, _)| pass.starts_with(name)).expect(name).1
}

fn launch(executable: &Executable, code: &[Instruction]) -> Launch {
    let attribute = |instruction: &Instruction| match instruction.fields {
        Fields::Interp { attribute, .. } => u32::from(attribute) + 1,
        _ => 0,
    };
    let declared = pass(executable, "NIR").lines().find_map(|line| {
        line.strip_prefix("workgroup-size: ").or(line.strip_prefix("workgroup_size: "))
    });
    let declared =
        declared.map(|sizes| sizes.split(", ").map(|size| size.parse::<u32>().unwrap()).product());
    let wave_size = executable.subgroup_size;
    let (stage, workgroup_size) = match executable.name.as_str() {
        "compute" => (LaunchStage::Compute, declared.unwrap()),
        "fragment" => {
            (LaunchStage::Fragment { inputs: code.iter().map(attribute).max().unwrap() }, wave_size)
        }
        // RADV does not tell the size of these workgroups.
        name if name.ends_with("control") => (LaunchStage::Hull, 2 * wave_size),
        _ => (LaunchStage::Ngg, 2 * wave_size),
    };
    Launch { stage, wave_size, workgroup_size, lds_bytes: statistic(executable, "LDS size") as u32 }
}

/// In the order of [`STATISTICS`].
fn recount(executable: &Executable) -> [u64; 9] {
    let nodes = read_graph(pass(executable, "ACO IR"));
    let bytes = read_bytes(executable.assembly.as_ref().unwrap());
    let decode = |bytes: &Vec<u8>| isa::decode_all(bytes, executable.subgroup_size).unwrap();
    let blocks: Vec<Vec<Instruction>> = bytes.values().map(decode).collect();
    let sizes = bytes.values().map(Vec::len);
    let starts: Vec<usize> =
        sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect();

    let mut predecessors = vec![Vec::new(); blocks.len() + 1];
    for (index, block) in blocks.iter().enumerate() {
        let mut end = starts[index];
        for instruction in block {
            end += 4 * isa::size(instruction);
            if let Some(distance) = instruction.branch_distance() {
                let target = end.wrapping_add_signed(4 * distance);
                predecessors[starts.partition_point(|&start| start < target)].push(index as u32);
            }
        }
        if !block.last().is_some_and(|last| matches!(last.op, Op::s_branch | Op::s_endpgm)) {
            predecessors[index + 1].push(index as u32);
        }
    }
    // The block in which a discard ends the wave is added after the IR is printed.
    let weights = bytes.keys().map(|&number| nodes.get(number).map_or(1.0, |node| node.weight));
    let graph = blocks.iter().zip(weights).zip(&predecessors);
    let graph = graph.map(|((instructions, weight), predecessors)| Block {
        instructions,
        weight,
        predecessors,
    });

    let code = blocks.concat();
    let (launch, vgprs) = (launch(executable, &code), statistic(executable, "VGPRs") as u32);
    let (counts, cycles) = (Counts::of(graph.clone()), Cycles::of(graph, &launch, vgprs));
    [
        counts.instructions,
        bytes.values().map(|bytes| bytes.len() as u64).sum(),
        counts.branches,
        counts.vmem_clauses,
        counts.smem_clauses,
        launch.max_waves(vgprs).into(),
        copies::count(&code),
        cycles.latency,
        cycles.inverse_throughput,
    ]
}

#[test]
#[ignore = "opening RADV sets the environment, so it must run alone: see scripts/acceptance.d"]
fn our_statistics_of_radvs_code_are_radvs() {
    let Some(pipelines) = testing::fossils() else { return };
    let manifest = std::env::var_os("RADV_MANIFEST");
    let mut radv = Vulkan::open(manifest.as_ref().map(AsRef::as_ref), &[]).unwrap();
    let want = Want { assembly: true, passes: true, binary: false };
    let mut columns = STATISTICS.map(|_| Vec::new());
    for (name, pipeline) in pipelines {
        for executable in executables(&mut radv, &name, &pipeline, want) {
            for (index, ours) in recount(&executable).into_iter().enumerate() {
                let (column, allowed) = STATISTICS[index];
                let theirs = statistic(&executable, column);
                if ours.abs_diff(theirs) as f64 > theirs as f64 * allowed / 100.0 {
                    println!(
                        "{name}:{}: {column} is {theirs}, and we count {ours}",
                        executable.name
                    );
                }
                columns[index].push((theirs, ours));
            }
        }
    }
    println!("{:20} {:>8} {:>8} {:>8}  equal, within 5%, of", "", "RADV", "ours", "");
    let mut agrees = true;
    for ((name, allowed), pairs) in STATISTICS.into_iter().zip(columns) {
        let (theirs, ours) =
            pairs.iter().fold((0, 0), |sum, pair| (sum.0 + pair.0, sum.1 + pair.1));
        let percent = 100.0 * (ours as f64 / theirs as f64 - 1.0);
        let equal = pairs.iter().filter(|(theirs, ours)| theirs == ours).count();
        let near =
            pairs.iter().filter(|&&(theirs, ours)| 20 * ours.abs_diff(theirs) <= theirs).count();
        println!("{name:20} {theirs:8} {ours:8} {percent:+7.2}%  {equal}, {near}, {}", pairs.len());
        agrees &= percent.abs() <= allowed;
    }
    assert!(agrees);
}
