//! shaderdiff: compares two shader compilers on a corpus.

mod backend;
#[cfg(feature = "harness")]
mod compare;
#[cfg(feature = "harness")]
mod corpus;
mod isa;
mod pipeline;
mod protocol;
#[cfg(feature = "harness")]
mod report;
#[cfg(feature = "harness")]
mod results;
#[cfg(feature = "harness")]
mod verify;
mod worker;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Option<Vec<&str>> = arguments.iter().map(|argument| argument.to_str()).collect();
    match words.as_deref() {
        Some(["worker", compiler @ ..]) => worker::main(compiler),
        _ => {
            eprintln!("error: this build has only the command `worker`");
            ExitCode::from(2)
        }
    }
}
