//! What is known of a statistic from its name: its short name, its place, and which way is better.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    Less,
    More,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A quantity, summed over shaders.
    Measure,
    /// It only tells whether something changed.
    Hash,
    /// A timing or a driver's cache key, which differs between runs of the same code.
    Noise,
}

#[derive(Clone, Debug)]
pub struct Statistic {
    /// The name in summaries.
    pub name: String,
    /// Equal for all spellings of one statistic.
    pub key: String,
    pub role: Role,
    pub better: Better,
    /// Summaries are ordered by this, then by key.
    pub rank: usize,
}

/// Short name, direction and the drivers' names, in the order of a summary.
const KNOWN: &[(&str, Better, &[&str])] = {
    use Better::{Less, More};
    &[
        ("SGPRs", Less, &[]),
        ("VGPRs", Less, &[]),
        ("SpillSGPRs", Less, &["Spilled SGPRs"]),
        ("SpillVGPRs", Less, &["Spilled VGPRs"]),
        ("CodeSize", Less, &[]),
        ("LDS", Less, &["LDS size"]),
        ("Scratch", Less, &["Scratch size", "Scratch Memory Size"]),
        ("MaxWaves", More, &["Subgroups per SIMD", "Max Waves Per Core", "waves"]),
        ("Instrs", Less, &["Instructions", "Instruction Count", "inst"]),
        ("Latency", Less, &[]),
        ("InvThroughput", Less, &["Inverse Throughput"]),
        ("VClause", Less, &["VMEM Clause"]),
        ("SClause", Less, &["SMEM Clause"]),
        ("Copies", Less, &[]),
        ("Branches", Less, &[]),
        ("PreSGPRs", Less, &["Pre-Sched SGPRs"]),
        ("PreVGPRs", Less, &["Pre-Sched VGPRs"]),
        ("VALU", Less, &[]),
        ("SALU", Less, &[]),
        ("VMEM", Less, &[]),
        ("SMEM", Less, &[]),
        ("VOPD", More, &[]),
        ("Inputs", Less, &["Combined inputs"]),
        ("Outputs", Less, &["Combined outputs"]),
        ("PrivVGPRs", Less, &["PrivMem VGPRs"]),
        ("VMEMScore", More, &[]),
        ("SMEMScore", More, &[]),
        ("Cycles", Less, &["Busy Cycles", "Cycle Count"]),
        ("Sends", Less, &["SEND Count"]),
        ("Loops", Less, &["Loop Count"]),
        ("Spills", Less, &["Spill Count"]),
        ("Fills", Less, &["Fill Count"]),
        ("NOPs", Less, &["NOPs Count"]),
        ("MOVs", Less, &["MOV Count", "mov"]),
        ("Full", Less, &["Registers used"]),
        ("Half", Less, &["Half-registers used"]),
        ("(ss)", Less, &["Instructions with SS sync bit"]),
        ("(sy)", Less, &["Instructions with SY sync bit"]),
        ("(ss)-stall", Less, &["Estimated cycles stalled on SS", "sstall"]),
        ("(sy)-stall", Less, &["Estimated cycles stalled on SY", "systall"]),
        ("STPs", Less, &["STP Count", "stp"]),
        ("LDPs", Less, &["LDP Count", "ldp"]),
        ("Cat0", Less, &["cat0 instructions"]),
        ("Cat1", Less, &["cat1 instructions"]),
        ("Cat2", Less, &["cat2 instructions"]),
        ("Cat3", Less, &["cat3 instructions"]),
        ("Cat4", Less, &["cat4 instructions"]),
        ("Cat5", Less, &["cat5 instructions"]),
        ("Cat6", Less, &["cat6 instructions"]),
        ("Cat7", Less, &["cat7 instructions"]),
        ("Threads", More, &[]),
        ("Max dispatch width", More, &[]),
        ("Max warps/SM", More, &[]),
        ("Subgroup size", More, &[]),
    ]
};

/// A name without what people and tools spell in different ways.
pub(super) fn fold(name: &str) -> String {
    let is_gap = |c: char| c.is_whitespace() || matches!(c, '_' | '-');
    name.chars().filter(|&c| !is_gap(c)).flat_map(char::to_lowercase).collect()
}

impl Statistic {
    /// From a short name or a column's heading, in any letter case. An unknown name stands for itself.
    pub fn named(name: &str) -> Self {
        let key = fold(name);
        let known = KNOWN.iter().position(|(short, _, others)| {
            fold(short) == key || others.iter().any(|other| fold(other) == key)
        });
        if let Some(rank) = known {
            let (short, better, _) = KNOWN[rank];
            return Self {
                name: short.into(),
                key: fold(short),
                role: Role::Measure,
                better,
                rank,
            };
        }
        let is_timing = ["(ns)", "(us)", "(ms)"].iter().any(|unit| key.ends_with(unit));
        let role = if is_timing || key == "driverpipelinehash" {
            Role::Noise
        } else if key.ends_with("hash") {
            Role::Hash
        } else {
            Role::Measure
        };
        Self { name: name.into(), key, role, better: Better::Less, rank: KNOWN.len() }
    }

    pub fn known_names() -> impl Iterator<Item = &'static str> {
        KNOWN.iter().map(|known| known.0)
    }

    pub fn is_known(&self) -> bool {
        self.rank < KNOWN.len()
    }

    pub fn is_improved_by(&self, change: f64) -> bool {
        match self.better {
            Better::Less => change < 0.0,
            Better::More => change > 0.0,
        }
    }
}
