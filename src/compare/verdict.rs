//! What the gate found.

use serde::Serialize;

use super::Shader;

#[derive(Default)]
pub struct Verdict {
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// Every rule that was applied, whether or not it found anything.
    pub rules: Vec<String>,
    pub notes: Vec<String>,
    /// How to let the first failure through, if it can be.
    pub remedy: Option<String>,
}

#[derive(Serialize)]
pub struct Finding {
    pub rule: String,
    pub level: Level,
    pub message: String,
    /// The worst few.
    pub shaders: Vec<Culprit>,
    /// How many more shaders there are.
    pub more_shaders: usize,
}

#[derive(Serialize)]
pub struct Culprit {
    pub shader: String,
    /// What `show` takes.
    pub address: String,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Fail,
    Accepted,
    Warn,
}

impl Verdict {
    pub fn passed(&self) -> bool {
        self.rules_at(Level::Fail).is_empty()
    }

    /// The rules that have a finding of this level, each once.
    pub fn rules_at(&self, level: Level) -> Vec<&str> {
        let has_finding = |rule: &&String| {
            self.findings.iter().any(|finding| finding.level == level && finding.rule == **rule)
        };
        self.rules.iter().filter(has_finding).map(String::as_str).collect()
    }
}

pub(super) fn finding(rule: &str, message: String, shaders: Vec<Culprit>, all: usize) -> Finding {
    Finding {
        rule: rule.into(),
        level: Level::Fail,
        message,
        more_shaders: all - shaders.len(),
        shaders,
    }
}

pub(super) fn culprit(shader: Shader, detail: String) -> Culprit {
    Culprit { shader: shader.to_string(), address: shader.address(), detail }
}
