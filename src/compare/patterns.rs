//! The patterns by which a policy names applications and shaders.

use anyhow::{Context, Result};
use globset::{Glob, GlobSet, GlobSetBuilder};

use super::Shader;
use crate::results::printable;

/// Globs. Each also matches its own text, since the names of permutations hold brackets.
pub struct Patterns {
    texts: Vec<String>,
    globs: GlobSet,
}

impl Patterns {
    pub fn new(texts: &[String]) -> Result<Self> {
        let mut globs = GlobSetBuilder::new();
        for text in texts {
            globs.add(
                Glob::new(text)
                    .with_context(|| format!("bad pattern `{}` in the policy", printable(text)))?,
            );
        }
        Ok(Self { texts: texts.to_vec(), globs: globs.build()? })
    }

    fn matches(&self, name: &str) -> bool {
        self.texts.iter().any(|text| text == name) || self.globs.is_match(name)
    }

    pub fn matches_application(&self, shader: Shader) -> bool {
        self.matches(shader.application) || self.matches(shader.row.database)
    }

    pub fn matches_shader(&self, shader: Shader) -> bool {
        if self.texts.is_empty() {
            return false;
        }
        let (pipeline, executable) = (shader.pipeline(), shader.executable());
        let prefixes = [
            String::new(),
            format!("{}/", shader.application),
            format!("{}/", shader.row.database),
        ];
        self.matches_application(shader)
            || self.matches(&format!("{:016x}", shader.row.pipeline_hash))
            || prefixes.iter().any(|prefix| {
                self.matches(&format!("{prefix}{pipeline}"))
                    || self.matches(&format!("{prefix}{pipeline}:{executable}"))
            })
    }
}
