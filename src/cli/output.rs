//! What is shown of a comparison, and where it goes.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use crate::compare::{Accept, Options, Origin};
use crate::harness::cleanup::{check_writable, write_whole};
use crate::harness::console;
use crate::report::{Format, Outcome, Report, View};
use crate::workflow::Judge;

#[derive(Args)]
#[command(next_help_heading = "The report")]
pub struct Output {
    /// Exit with 1 if the change breaks a rule of the policy
    #[arg(long)]
    pub gate: bool,
    /// Let a known trade through the gate: `VGPRs`, `VGPRs=3%`, `lost`
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    accept: Vec<String>,
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Show only these statistics. The gate still sees all
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    pub stats: Vec<String>,
    /// The target of results that name none
    #[arg(long, value_name = "LABEL")]
    target: Option<String>,
    /// The line above the block of --format commit; `{target}` stands for the target
    #[arg(long, value_name = "TEXT")]
    heading: Option<String>,
    /// Also write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also write the report as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write the report as a page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the verdict as JUnit
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Keep shaders' code out of the page
    #[arg(long)]
    no_assembly: bool,
}

impl Output {
    pub fn judge(&self) -> Result<Judge> {
        if !self.gate && !self.accept.is_empty() {
            console::warn("--accept does nothing without --gate");
        }
        let accepts = self.accept.iter().map(|rule| Accept::parse(rule, Origin::CommandLine));
        Ok(Judge {
            options: Options { target: self.target.clone(), ..Options::default() },
            view: View {
                stats: self.stats.clone(),
                color: has_color(),
                heading: self.heading.clone(),
                ..View::default()
            },
            is_gated: self.gate,
            accepts: accepts.collect::<Result<_>>()?,
        })
    }

    pub fn wants_assembly(&self) -> bool {
        !self.no_assembly && (self.html.is_some() || self.format == Format::Html)
    }

    pub fn is_plain_text(&self) -> bool {
        self.format == Format::Text && self.files().next().is_none()
    }

    fn files(&self) -> impl Iterator<Item = (Format, &PathBuf)> {
        let files = [
            (Format::Json, &self.json),
            (Format::Markdown, &self.markdown),
            (Format::Html, &self.html),
            (Format::Junit, &self.junit),
        ];
        files.into_iter().filter_map(|(format, path)| Some((format, path.as_ref()?)))
    }

    pub fn check_files(&self) -> Result<()> {
        self.files().try_for_each(|(_, path)| check_writable(path))
    }

    pub fn deliver(&self, report: &Report) -> Result<Outcome> {
        self.deliver_with(report, &report.verdicts(), |format, out| report.write(format, out))?;
        Ok(report.outcome())
    }

    /// `write` renders something of which `report` is a part.
    pub fn deliver_with(
        &self,
        report: &Report,
        verdicts: &str,
        write: impl Fn(Format, &mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        report.warnings().into_iter().for_each(console::warn);
        print(|out| Ok(write(self.format, out)?))?;
        // These two have no place for the verdict, and an exit code of 1 needs its reason.
        if matches!(self.format, Format::Commit | Format::Csv) {
            console::tell(verdicts);
        }
        self.files().try_for_each(|(format, path)| write_whole(path, |out| write(format, out)))
    }
}

pub fn has_color() -> bool {
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
}

/// Lends standard output to `write`.
pub fn print<T>(write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let mut out = io::BufWriter::new(Stdout { failure: None });
    let value = write(&mut out);
    out.flush()?;
    match out.get_mut().failure.take() {
        // A reader that has seen enough, such as `head`, must not change the exit code.
        Some(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => value,
    }
}

/// Keeps its first failure for later, and drops what follows.
struct Stdout {
    failure: Option<io::Error>,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.failure = self.failure.take().or_else(|| io::stdout().write_all(bytes).err());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.failure = self.failure.take().or_else(|| io::stdout().flush().err());
        Ok(())
    }
}
