//! A stand-in compiler (`compiler.rs`), shaders for it, and repositories that build it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::sandbox::{Ran, Sandbox, quote};
use crate::spirv::Module;

pub const SOURCE: &str = include_str!("compiler.rs");

/// The compiler with no settings of its own. It is kept from one test run to the next.
pub static COMPILER: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    SOURCE.hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let program = folder.join(format!("tiny-{:x}", hasher.finish()));
    if !program.exists() {
        let build = tempfile::tempdir_in(folder).unwrap();
        fs::write(build.path().join("tiny.rs"), SOURCE).unwrap();
        fs::write(build.path().join("settings.txt"), "").unwrap();
        let arguments = ["--edition=2021", "-Cstrip=symbols", "tiny.rs"];
        Ran::of(Command::new("rustc").args(arguments).current_dir(&build)).exits(0);
        // A link, unlike a rename, never replaces what another test is running.
        _ = fs::hard_link(build.path().join("tiny"), &program);
    }
    program
});

/// The compiler with `settings`, as one argument of [`Sandbox::run`].
pub fn tiny(settings: &str) -> String {
    quote(format!("exec:{} {settings}", quote(&*COMPILER)))
}

impl Sandbox {
    /// With the shaders `shaders/NAME.comp.spv` as its configured corpus.
    pub fn with_shaders<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Self {
        let sandbox = Self::new();
        sandbox.write("shaderdiff.toml", "corpus = 'shaders'\n");
        names.into_iter().for_each(|name| sandbox.shader("shaders", name.as_ref()));
        sandbox
    }

    /// `marker` is `NAME` or `NAME+N`.
    pub fn shader(&self, folder: &str, marker: &str) {
        let name = marker.split('+').next().unwrap();
        self.write(&format!("{folder}/{name}.comp.spv"), Module::trivial(&format!("<<{marker}>>")));
    }

    /// A repository of another project, whose build makes a script from the file `settings`.
    pub fn project<T: AsRef<str>>(shaders: impl IntoIterator<Item = T>) -> Self {
        let sandbox = Self::with_shaders(shaders);
        sandbox.append(
            "shaderdiff.toml",
            "[build]\ncommand = 'sh build.sh'\ncompiler = 'exec:out/cc'\n",
        );
        let script = format!(
            "if grep broken settings; then echo 'settings:1: error: broken' >&2; exit 1; fi\n\
             echo built >> \"$TMPDIR/../builds\"\n\
             mkdir -p out\n\
             printf '#!/bin/sh\\nexec %s %s\\n' \"{}\" \"$(cat settings)\" > out/cc\n\
             chmod +x out/cc\n",
            quote(&*COMPILER)
        );
        sandbox.write("build.sh", script);
        sandbox.git("init -q -b main");
        sandbox.commit_settings("", "Start");
        sandbox
    }

    pub fn append(&self, name: &str, text: &str) {
        self.write(name, self.read(name) + text);
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]);
        Ran::of(git.args(shlex::split(line).unwrap())).exits(0).stdout.trim_end().into()
    }

    /// Commits everything, and returns the commit's hash.
    pub fn commit(&self, message: &str) -> String {
        self.git("add -A");
        self.git(&format!("commit -q --allow-empty -m {}", quote(message)));
        self.git("rev-parse HEAD")
    }

    pub fn commit_settings(&self, settings: &str, message: &str) -> String {
        self.write("settings", settings);
        self.commit(message)
    }

    /// How often the build of a [`Self::project`] has succeeded.
    pub fn builds(&self) -> usize {
        self.read("../builds").lines().count()
    }

    /// Runs a command, and also returns the shaders that were really compiled, sorted.
    pub fn run_counting(&self, command: &mut Command) -> (Ran, Vec<String>) {
        self.write("../log", "");
        let ran = Ran::of(command.env("TINY_LOG", self.path("../log")));
        let mut compiled: Vec<String> = self.read("../log").lines().map(String::from).collect();
        compiled.sort();
        (ran, compiled)
    }

    /// One column of a results file, by the shaders' names.
    #[track_caller]
    pub fn column(&self, file: &str, heading: &str) -> std::collections::BTreeMap<String, String> {
        let mut reader = csv::Reader::from_path(self.path(file)).unwrap();
        let headings = reader.headers().unwrap().clone();
        let [name, cell] =
            ["Name", heading].map(|it| headings.iter().position(|heading| heading == it).unwrap());
        let rows = reader.records().map(Result::unwrap);
        rows.map(|row| (row[name].replace(".comp", ""), row[cell].to_owned())).collect()
    }
}

/// `s0`, `s1`, …
pub fn numbered(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("s{number}"))
}
