//! From names of compilers to results: builds, worker processes, the sweep over the corpus, caches.

mod build;
pub mod cache;
pub mod ci;
pub mod cleanup;
mod compiler;
pub mod config;
pub mod console;
mod git;
pub mod measure;
mod process;
mod program;
pub mod selection;
mod session;
pub mod side;
mod snapshot;
mod store;
pub mod verifier;
pub mod workload;

pub use compiler::{Compiler, Hopeless};
pub use git::Commit;
pub use session::{Session, Settings};
pub use snapshot::Revision;

/// A compiler that does not build or start: its own fault, as far as one can tell.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(String);

/// `word` as a shell reads it back.
pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+=./:,@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
