//! `shaderdiff.toml`.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::build::Recipe;
use crate::results::{Better, suggest};

pub const FILE_NAME: &str = "shaderdiff.toml";

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// From the file's folder.
    #[serde(deserialize_with = "one_or_many")]
    pub corpus: Vec<PathBuf>,
    pub default_branch: Option<String>,
    /// What stands above the summary with `--format commit`.
    pub commit_heading: Option<String>,
    /// As `--set`.
    pub set: toml::Table,
    /// As `--env`.
    pub env: toml::Table,
    pub build: Recipe,
    pub limits: Limits,
    /// The policy, which is read with [`Self::part`] by those who apply it.
    pub gate: toml::Table,
    pub better: BTreeMap<String, Better>,
    #[serde(skip)]
    source: Source,
}

#[derive(Clone, Default)]
struct Source {
    name: String,
    text: String,
}

/// Comments and layout are no part of a configuration.
impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    pub seconds: f64,
    pub memory_mib: u64,
    pub module_mib: u64,
    pub line_mib: u64,
    pub nesting: Option<u32>,
    pub instructions: Option<u32>,
    pub cache_mib: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            seconds: 60.0,
            memory_mib: 4096,
            module_mib: 256,
            line_mib: 1,
            nesting: None,
            instructions: None,
            cache_mib: 8192,
        }
    }
}

pub fn mebibytes(count: u64) -> u64 {
    count.saturating_mul(1 << 20)
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&bytes, &path.display().to_string())
    }

    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let mut text = String::new();
        DecodeReaderBytes::new(bytes).read_to_string(&mut text).context(name.to_owned())?;
        let source = Source { name: name.into(), text };
        let config = source.parse()?;
        Ok(Self { source, ..config })
    }

    /// The file as another type sees it.
    pub fn part<T: DeserializeOwned>(&self) -> Result<T> {
        self.source.parse()
    }
}

impl Source {
    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let Self { name, text } = self;
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            anyhow!("{name}:{line}: {}", with_suggestion(error.message()))
        })
    }
}

/// Shortens serde's "unknown field `x`, expected one of `a`, `b`" if one of those is close.
fn with_suggestion(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    if let [word, candidates @ ..] = &quoted[..]
        && let Some((complaint, _)) = message.split_once(", expected")
        && complaint.starts_with("unknown ")
    {
        let hint = suggest(word, candidates.iter().copied());
        if !hint.is_empty() {
            return complaint.replace("unknown field", "unknown key") + &hint;
        }
    }
    message.replace("unknown field", "unknown key")
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a path or a list of paths")]
    enum Paths {
        One(PathBuf),
        Many(Vec<PathBuf>),
    }
    Ok(match Paths::deserialize(from)? {
        Paths::One(path) => vec![path],
        Paths::Many(paths) => paths,
    })
}

/// A table as keys and values. TOML takes `ra.max-vgprs = 24` for a table in a table.
pub fn pairs(table: &toml::Table) -> Vec<(String, String)> {
    let flatten = |(key, value): (&String, &toml::Value)| match value {
        toml::Value::Table(inner) => {
            pairs(inner).into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)).collect()
        }
        toml::Value::String(text) => vec![(key.clone(), text.clone())],
        other => vec![(key.clone(), other.to_string())],
    };
    table.iter().flat_map(flatten).collect()
}

/// The folders in which the file is looked for: `start`, and those above it in its repository.
pub fn search_path(start: &Path) -> Vec<&Path> {
    let top = start.ancestors().position(|folder| folder.join(".git").exists());
    start.ancestors().take(top.unwrap_or(0) + 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(text: &str) -> String {
        Config::parse(text.as_bytes(), "a.toml").err().unwrap().to_string()
    }

    #[test]
    fn a_misspelt_key_gets_a_suggestion() {
        assert_eq!(
            complaint("[limits]\nseconds = 5\nmemory_mb = 1"),
            "a.toml:3: unknown key `memory_mb` (did you mean `memory-mib`?)"
        );
        assert!(complaint("xyz = 1").contains("expected one of `corpus`"));
    }

    #[test]
    fn a_file_saved_on_windows_is_the_same() {
        let text = "\u{feff}corpus = 'é'\r\n[limits]\r\nseconds = 5\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            let config = Config::parse(bytes, "a.toml").unwrap();
            assert_eq!((config.corpus, config.limits.seconds), (vec!["é".into()], 5.0));
        }
    }

    #[test]
    fn options_need_no_quotes() {
        let config = Config::parse(b"[set]\nra.max-vgprs = 24\n'opt.combine' = 'off'", "").unwrap();
        let expected = [("opt.combine", "off"), ("ra.max-vgprs", "24")];
        assert_eq!(pairs(&config.set), expected.map(|(key, value)| (key.into(), value.into())));
    }
}
