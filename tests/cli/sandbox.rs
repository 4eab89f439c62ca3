//! An empty folder with a cache of its own, and no trace of the machine's CI or git settings.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_shaderdiff");

/// How the names of the variables begin that no test may inherit.
const OUTSIDE_VARIABLES: [&str; 10] = [
    "CI",
    "GITLAB_",
    "GITHUB_",
    "GIT_",
    "SLURM_",
    "ACO_",
    "RADV_",
    "NIR_",
    "RUST_BACKTRACE",
    "CARGO_TARGET_DIR",
];

pub struct Sandbox {
    root: TempDir,
}

/// A program that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        for folder in ["work", "tmp"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Self { root }
    }

    /// From the folder that commands run in. The cache is `../cache`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if OUTSIDE_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
            .current_dir(self.path(""))
            .env("SHADERDIFF_CACHE_DIR", self.root.path().join("cache"))
            .env("TMPDIR", self.root.path().join("tmp"))
            .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        command
    }

    /// `line` is what follows `shaderdiff`, split into words as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(PROGRAM);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// Runs the shell commands `prelude` first, in the same process.
    pub fn run_in_shell(&self, prelude: &str, line: &str) -> Ran {
        let script = format!("{prelude}; exec {} {line}", quote(PROGRAM));
        Ran::of(self.program("sh").args(["-ec", &script]))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        Self { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn expect(self, holds: bool, what: &str) -> Self {
        assert!(
            holds,
            "expected {what}\nexit: {:?}\nstdout:\n{}\nstderr:\n{}",
            self.code, self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let holds = self.code == Some(code);
        self.expect(holds, &format!("exit code {code}"))
    }

    /// On stdout.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        let holds = self.stdout.contains(text);
        self.expect(holds, &format!("`{text}` on stdout"))
    }

    /// On stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let holds = self.stderr.contains(text);
        self.expect(holds, &format!("`{text}` on stderr"))
    }

    /// On either stream.
    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        let holds = !self.stdout.contains(text) && !self.stderr.contains(text);
        self.expect(holds, &format!("no `{text}`"))
    }
}

/// A path in the folder of real data, quoted for [`Sandbox::run`]. Without that folder, says that
/// the test did not run.
pub fn shared(path: &str) -> Option<String> {
    let Ok(folder) = std::env::var("SHADERDIFF_SHARED") else {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        _ = writeln!(std::io::stderr(), "NOT RUN: {test} needs SHADERDIFF_SHARED");
        return None;
    };
    Some(quote(std::path::absolute(folder).unwrap().join(path)))
}

pub fn quote(path: impl AsRef<Path>) -> String {
    shlex::try_quote(path.as_ref().to_str().unwrap()).unwrap().into_owned()
}
