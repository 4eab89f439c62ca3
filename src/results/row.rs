//! What a results file says of a shader besides its statistics.

use serde::Serialize;

pub type InputHash = [u8; 16];
pub type Row<'a> = Fields<&'a str, InputHash>;

/// Text that is not known is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fields<T, H> {
    pub target: T,
    pub database: T,
    /// `GRAPHICS`, `COMPUTE` or `RAYTRACING`.
    pub pipeline_type: T,
    pub pipeline_hash: u64,
    pub executable: T,
    /// What a person would call the pipeline.
    pub name: T,
    pub status: Status,
    pub error: T,
    /// A digest of all that the compiler was given. All zeros if it is not known.
    pub input_hash: H,
    pub verification: Verification,
}

impl<T, H> Fields<T, H> {
    pub(super) fn map<U, I>(self, input_hash: I, mut convert: impl FnMut(T) -> U) -> Fields<U, I> {
        Fields {
            target: convert(self.target),
            database: convert(self.database),
            pipeline_type: convert(self.pipeline_type),
            pipeline_hash: self.pipeline_hash,
            executable: convert(self.executable),
            name: convert(self.name),
            status: self.status,
            error: convert(self.error),
            input_hash,
            verification: self.verification,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Ok,
    Unsupported,
    Failed,
    Crashed,
    Timeout,
    /// It compiled, and the code does not do what the SPIR-V says.
    Wrong,
}

impl Status {
    pub const ALL: [Self; 6] =
        [Self::Ok, Self::Unsupported, Self::Failed, Self::Crashed, Self::Timeout, Self::Wrong];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unsupported => "unsupported",
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::Timeout => "timeout",
            Self::Wrong => "wrong",
        }
    }

    /// The compiler tried and gave no code, as opposed to declining by name.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Crashed | Self::Timeout)
    }

    pub fn has_code(self) -> bool {
        matches!(self, Self::Ok | Self::Wrong)
    }
}

/// What came of running code that was not found wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verification {
    #[default]
    NotRun,
    Verified,
    Inconclusive,
    /// The verifier does not know the compiler's ABI, or something that the shader uses.
    Skipped,
}

impl Verification {
    pub const ALL: [Self; 4] = [Self::NotRun, Self::Verified, Self::Inconclusive, Self::Skipped];

    pub fn name(self) -> &'static str {
        match self {
            Self::NotRun => "",
            Self::Verified => "verified",
            Self::Inconclusive => "inconclusive",
            Self::Skipped => "skipped",
        }
    }

    /// The verifier tried, and could not tell.
    pub fn is_undecided(self) -> bool {
        matches!(self, Self::Inconclusive | Self::Skipped)
    }
}
