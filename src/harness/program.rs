//! The programs that can be a worker, and the commands that start them.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::protocol;

#[derive(Clone, Debug, PartialEq)]
pub enum Program {
    Builtin,
    Radv,
    /// The driver's manifest.
    Vulkan(PathBuf),
    /// A program and its arguments.
    Exec(Vec<OsString>),
}

impl Program {
    /// `None` if `name` is something else, such as a revision. Paths start from `folder`.
    pub fn parse(name: &str, folder: &Path) -> Result<Option<Self>> {
        let in_folder = |path: &str| Some(folder.join(path)).filter(|path| path.is_file());
        Ok(Some(match name.split_once(':') {
            None if name == "builtin" => Self::Builtin,
            None if name == "radv" => Self::Radv,
            Some(("vulkan", manifest)) => Self::Vulkan(
                in_folder(manifest).with_context(|| format!("no such file: {manifest}"))?,
            ),
            Some(("exec", line)) => {
                let words = match in_folder(line) {
                    Some(_) => vec![line.to_owned()],
                    None => shlex::split(line).context("a quote is not closed after `exec:`")?,
                };
                match words.first() {
                    None => bail!("`exec:` needs a program"),
                    Some(program) if program.contains('/') && in_folder(program).is_none() => {
                        bail!("no such file: {program}")
                    }
                    Some(_) => {}
                }
                let resolve = |word: String| in_folder(&word).map_or(word.into(), Into::into);
                Self::Exec(words.into_iter().map(resolve).collect())
            }
            _ => return Ok(None),
        }))
    }

    pub fn is_driver(&self) -> bool {
        matches!(self, Self::Radv | Self::Vulkan(_))
    }

    /// The files that the user's words name.
    pub fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Builtin | Self::Radv => Vec::new(),
            Self::Vulkan(manifest) => vec![manifest.clone()],
            Self::Exec(words) => {
                let path = env::var_os("PATH").unwrap_or_default();
                let mut programs = env::split_paths(&path).map(|folder| folder.join(&words[0]));
                // `parse` has made the path of every file absolute.
                let arguments = words[1..].iter().map(PathBuf::from);
                let files = arguments.filter(|word| word.is_absolute() && word.is_file());
                programs.find(|program| program.is_file()).into_iter().chain(files).collect()
            }
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(match self {
            Self::Exec(words) => words[0].clone().into(),
            _ => this_program(),
        });
        match self {
            Self::Builtin => command.arg("worker"),
            Self::Radv => command.args(["worker", "radv"]),
            Self::Vulkan(manifest) => command.args(["worker", "vulkan"]).arg(manifest),
            Self::Exec(words) => command.args(&words[1..]),
        };
        command.env(protocol::VARIABLE, protocol::VERSION.to_string());
        command
    }
}

/// The running program. On Linux it stays the same one if a build replaces the file meanwhile.
pub fn this_program() -> PathBuf {
    let link = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    if link.exists() { link } else { env::current_exe().unwrap_or(link) }
}
