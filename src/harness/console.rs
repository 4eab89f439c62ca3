//! Progress and warnings. They go to stderr, with bars only on a terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::results::printable;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    /// Only warnings and errors.
    Quiet,
    Normal,
    /// The workers' stderr as well.
    Verbose,
}

static VERBOSITY: OnceLock<Verbosity> = OnceLock::new();
/// The bar on the screen, which messages must not write over.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

pub fn set_verbosity(verbosity: Verbosity) {
    VERBOSITY.get_or_init(|| verbosity);
}

pub fn is_verbose() -> bool {
    VERBOSITY.get() == Some(&Verbosity::Verbose)
}

pub fn shows_progress() -> bool {
    VERBOSITY.get() == Some(&Verbosity::Normal) && io::stderr().is_terminal()
}

pub fn note(message: impl Display) {
    if VERBOSITY.get() != Some(&Verbosity::Quiet) {
        print(&message.to_string());
    }
}

/// As [`note`], for what `--quiet` must not hide.
pub fn tell(message: impl Display) {
    print(&message.to_string());
}

pub fn warn(message: impl Display) {
    print(&format!("warning: {message}"));
}

pub fn error(message: impl Display) {
    print(&format!("error: {message}"));
}

fn print(message: &str) {
    let lines: String = message.lines().map(|line| printable(line).into_owned() + "\n").collect();
    // A closed stderr is no reason to lose the results.
    let write = || drop(io::stderr().write_all(lines.as_bytes()));
    match &*BAR.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// A line that shows work going on, until it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// For work of unknown length, of which [`Self::say`] tells the latest.
    pub fn spinner(task: &str) -> Self {
        Self::new(task, "{spinner} {prefix} [{elapsed}] {wide_msg}")
    }

    pub fn bar(task: &str, pipelines: usize) -> Self {
        let template = "{prefix} {bar:30} {human_pos}/{human_len} pipelines, {eta} left {wide_msg}";
        let progress = Self::new(task, template);
        progress.0.set_length(pipelines as u64);
        progress
    }

    fn new(task: &str, template: &str) -> Self {
        if !shows_progress() {
            return Self(ProgressBar::hidden());
        }
        let bar = ProgressBar::no_length();
        bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        bar.set_prefix(printable(task).into_owned());
        bar.enable_steady_tick(Duration::from_millis(120));
        *BAR.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.clone());
        Self(bar)
    }

    pub fn say(&self, latest: &str) {
        if !self.0.is_hidden() {
            self.0.set_message(printable(latest).into_owned());
        }
    }

    pub fn count(&self, latest: &str) {
        self.0.inc(1);
        self.say(latest);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
        *BAR.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}
