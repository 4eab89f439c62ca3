//! shaderdiff: compares two shader compilers on a corpus.

mod backend;
#[cfg(feature = "harness")]
mod cli;
#[cfg(feature = "harness")]
mod compare;
#[cfg(feature = "harness")]
mod corpus;
#[cfg(feature = "harness")]
mod harness;
// The worker uses only its own side of these two.
#[cfg_attr(not(feature = "harness"), allow(dead_code))]
mod isa;
mod pipeline;
#[cfg_attr(not(feature = "harness"), allow(dead_code))]
mod protocol;
#[cfg(feature = "harness")]
mod report;
#[cfg(feature = "harness")]
mod results;
#[cfg(all(test, feature = "harness"))]
mod tests;
#[cfg(feature = "harness")]
mod verify;
mod worker;
#[cfg(feature = "harness")]
mod workflow;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Option<Vec<&str>> = arguments.iter().map(|argument| argument.to_str()).collect();
    match words.as_deref() {
        Some(["worker", compiler @ ..]) => worker::main(compiler),
        #[cfg(feature = "harness")]
        Some([harness::verifier::COMMAND]) => harness::verifier::main(),
        #[cfg(feature = "harness")]
        _ => cli::main(),
        #[cfg(not(feature = "harness"))]
        _ => {
            eprintln!("error: this build has only the command `worker`");
            ExitCode::from(2)
        }
    }
}
