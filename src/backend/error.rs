//! Why a pipeline was not compiled.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The feature's name.
    #[error("{0}")]
    Unsupported(String),
    /// The input is damaged, or past a limit.
    #[error("{0}")]
    Invalid(String),
    /// A validator found that a pass broke the program.
    #[error("internal error after {pass}: {problem}")]
    Internal { pass: &'static str, problem: String },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub fn unsupported(feature: impl Into<String>) -> Self {
        Self::Unsupported(feature.into())
    }

    #[cold]
    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::Invalid(cause.into())
    }

    #[cold]
    pub fn too_large(limit: u32) -> Self {
        Self::Invalid(format!(
            "the shader has more than {limit} instructions after inlining (limit.instructions)"
        ))
    }
}
