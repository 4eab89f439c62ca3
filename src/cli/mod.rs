//! Arguments in; text and an exit code out.

mod arguments;
mod cache;
mod compare;
mod history;
mod inspect;
mod output;
mod report;
mod run;
mod shader_db;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::harness::{Hopeless, console};
use crate::report::Outcome;

const FAILED: u8 = 1;
const NO_ANSWER: u8 = 2;

const EPILOGUE: &str = "\
A compiler is one of:
  main, HEAD~1, git:NAME   that revision, built and cached
  .                        the working tree, with its uncommitted changes
  builtin                  the backend inside this program
  radv, vulkan:ICD.json    the system's RADV without a GPU, or any Vulkan driver
  exec:PROGRAM             a program that speaks the worker protocol
  FILE.csv                 saved results

Exit codes: 0 done; 1 the gate failed, code is wrong or (run) a shader failed; 2 no answer.";

/// Compares two shader compilers on a corpus: statistics, a gate, and a check that the code is right.
#[derive(Parser)]
#[command(name = "shaderdiff", version, after_help = EPILOGUE, args_override_self = true)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
enum Command {
    /// Compile the corpus with two compilers, and say what changed
    #[command(after_help = EPILOGUE)]
    Compare(compare::Arguments),
    /// Compile the corpus with one compiler, and save the results
    #[command(after_help = EPILOGUE)]
    Run(run::Run),
    /// Compare saved results
    Report(report::Arguments),
    /// Print a shader's assembly, or how it differs between two compilers
    #[command(after_help = EPILOGUE)]
    Show(inspect::Show),
    /// Run the compiled code against its SPIR-V
    #[command(after_help = EPILOGUE)]
    Verify(run::Verify),
    /// Compare each commit of a range with its parent, and then the whole range
    Series(history::Arguments),
    /// Find the first commit of a range that fails the gate
    Bisect(history::Arguments),
    /// List the options that a compiler takes with --set
    Options(inspect::Options),
    /// List the pipelines of the corpus
    List(inspect::List),
    /// Show or clear the cache
    Cache(cache::Arguments),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    match execute(Command::parse()) {
        Ok(Outcome::Pass) => ExitCode::SUCCESS,
        Ok(Outcome::Fail) => FAILED.into(),
        Ok(Outcome::NoAnswer(why)) => {
            console::error(why);
            NO_ANSWER.into()
        }
        Err(error) => {
            console::error(format!("{error:#}"));
            let only_after = error.downcast_ref::<Hopeless>().is_some_and(|it| it.only_after);
            if only_after { FAILED } else { NO_ANSWER }.into()
        }
    }
}

fn execute(command: Command) -> Result<Outcome> {
    match command {
        Command::Compare(arguments) => arguments.execute(),
        Command::Run(arguments) => arguments.execute(),
        Command::Report(arguments) => arguments.execute(),
        Command::Show(arguments) => arguments.execute(),
        Command::Verify(arguments) => arguments.execute(),
        Command::Series(arguments) => arguments.series(),
        Command::Bisect(arguments) => arguments.bisect(),
        Command::Options(arguments) => arguments.execute(),
        Command::List(arguments) => arguments.execute(),
        Command::Cache(arguments) => arguments.execute(),
        Command::Completions { shell } => output::print(|out| {
            clap_complete::generate(shell, &mut Command::command(), "shaderdiff", out);
            Ok(Outcome::Pass)
        }),
    }
}

#[test]
fn the_arguments_do_not_clash() {
    Command::command().debug_assert();
}
