//! Files to pipelines, one file per format.
//!
//! Listing is cheap and gives each pipeline's identity; [`Entry::load`] does the heavy work, so
//! filters and shards pay only for what they keep.

#[cfg(test)]
mod builtin_tests;
mod complete;
mod formats;
mod fossilize;
mod loose;
mod manifest;
mod module;
mod prebuilt;
mod random;
mod shader_test;
mod source;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod tools;
mod walk;

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::pipeline::{Pipeline, StageKind};

#[derive(Clone, Debug)]
pub struct Settings {
    /// The largest module or archive entry, unpacked.
    pub max_entry_bytes: u64,
    /// A folder for the SPIR-V of source files.
    pub cache: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_entry_bytes: 256 << 20, cache: None }
    }
}

impl Settings {
    fn check_size(&self, bytes: u64) -> anyhow::Result<()> {
        let (limit, mib) = (self.max_entry_bytes, 1 << 20);
        let named = || match limit % mib {
            0 => format!("{} MiB", limit / mib),
            _ => format!("{limit} bytes"),
        };
        anyhow::ensure!(
            bytes <= limit,
            "{bytes} bytes is over the limit of {} for one module or archive entry",
            named()
        );
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipelineType {
    Graphics,
    Compute,
    RayTracing,
}

impl PipelineType {
    /// As in the `Pipeline type` column.
    pub fn name(self) -> &'static str {
        match self {
            Self::Graphics => "GRAPHICS",
            Self::Compute => "COMPUTE",
            Self::RayTracing => "RAYTRACING",
        }
    }

    fn of(stage: StageKind) -> Self {
        match stage.cmp(&StageKind::Compute) {
            std::cmp::Ordering::Less => Self::Graphics,
            std::cmp::Ordering::Equal => Self::Compute,
            std::cmp::Ordering::Greater => Self::RayTracing,
        }
    }
}

/// Input that could not be read. The rest of the corpus goes on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Problem {
    pub place: String,
    pub cause: String,
    /// Worth a warning, but no reason to distrust the results.
    pub harmless: bool,
    /// The user's compiler refuses the source. That is the shader's result, and no damage.
    pub is_in_source: bool,
}

impl Problem {
    fn new(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        let (place, cause) = (place.to_string(), format!("{cause:#}"));
        Self { place, cause, harmless: false, is_in_source: false }
    }

    /// Of an entry, which has a row in the results to tell of it.
    fn in_loading(place: impl fmt::Display, cause: anyhow::Error) -> Self {
        Self { is_in_source: cause.is::<tools::Refusal>(), ..Self::new(place, cause) }
    }

    fn harmless(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { harmless: true, ..Self::new(place, cause) }
    }
}

/// Makes the pipelines of one archive, manifest section or group of files.
trait Loader: Send + Sync {
    /// `index` is whatever the loader put in the entry.
    fn load(&self, index: u64) -> Result<Option<Pipeline>, Problem>;
}

/// A pipeline that has been found but not yet read.
#[derive(Clone)]
pub struct Entry {
    pub database: Arc<str>,
    pub kind: PipelineType,
    pub hash: u64,
    pub name: String,
    loader: Arc<dyn Loader>,
    index: u64,
}

impl Entry {
    /// Outside archives the hash comes from the name, so that it survives an edit.
    fn named(
        database: Arc<str>,
        kind: PipelineType,
        name: String,
        loader: Arc<dyn Loader>,
    ) -> Self {
        let digest = blake3::hash(format!("{} {name}", kind.name()).as_bytes());
        let hash = u64::from_be_bytes(digest.as_bytes().as_chunks().0[0]);
        Self { database, kind, hash, name, loader, index: 0 }
    }

    /// `None` for a pipeline library that holds no shader.
    pub fn load(&self) -> Result<Option<Pipeline>, Problem> {
        self.loader.load(self.index)
    }
}

type Listing = Box<dyn Iterator<Item = Result<Entry, Problem>> + Send>;

fn listing_of(result: Result<Listing, Problem>) -> Listing {
    result.unwrap_or_else(|problem| Box::new(std::iter::once(Err(problem))))
}

/// Lists files and folders, or with none the built-in corpus. A path that is no corpus is an error.
pub fn entries(
    paths: &[PathBuf],
    settings: &Settings,
) -> Result<impl Iterator<Item = Result<Entry, Problem>> + Send + use<>, Problem> {
    let settings = Arc::new(settings.clone());
    let listing = match paths {
        [] => manifest::list_builtin(settings)?,
        _ => {
            let ranges = paths.iter().filter_map(|path| random::seeds(path));
            let generated = random::list(ranges.collect::<Result<_, _>>()?);
            let files = paths.iter().filter(|path| random::seeds(path).is_none());
            Box::new(walk::list(&files.cloned().collect::<Vec<_>>(), settings)?.chain(generated))
        }
    };
    // Every file that needs a missing tool has the same problem.
    let mut named = HashSet::new();
    Ok(listing.filter(move |item| match item {
        Ok(_) => true,
        Err(problem) => named.insert(problem.to_string()),
    }))
}

/// A digest of all that a compiler is given.
pub fn input_hash(pipeline: &Pipeline) -> blake3::Hash {
    let mut bytes = Vec::with_capacity(pipeline.size_hint());
    rmp_serde::encode::write(&mut bytes, pipeline).expect("a pipeline is plain data");
    blake3::hash(&bytes)
}

/// RADV's names for the executables of a pipeline, for the rows of one that does not compile.
pub fn executable_names(pipeline: &Pipeline) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for stage in &pipeline.stages {
        let name = stage.kind.name();
        if matches!(stage.kind, StageKind::TessellationControl | StageKind::Geometry) {
            let first = names.pop().unwrap_or_else(|| StageKind::Vertex.name().into());
            names.push(format!("{first} + {name}"));
        } else {
            names.push(name.into());
        }
    }
    names.dedup();
    names
}
