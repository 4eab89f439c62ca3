//! What the verifier says of one executable.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub executable: String,
    pub verdict: Verdict,
    pub coverage: Coverage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Verified,
    Wrong(Mismatch),
    /// Rounding, a race or undefined behaviour could explain what was seen, on every input tried.
    Inconclusive(String),
    /// The verifier does not know something that the shader or its code uses.
    Skipped(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// What differs, such as `color 0.g`.
    pub output: String,
    pub lane: Option<u32>,
    pub expected: String,
    pub actual: String,
    /// The seed that shows it again.
    pub seed: u64,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.output)?;
        if let Some(lane) = self.lane {
            write!(f, ", lane {lane}")?;
        }
        write!(f, ": expected {}, got {}", self.expected, self.actual)
    }
}

/// SPIR-V blocks that the entry point can reach once it is specialized, and those of them that
/// ran while the two executors were compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub executed: u32,
    pub blocks: u32,
}
