//! Tests that join parts which may not know of each other.

mod binaries;
mod code;
mod copies;
mod direction;
mod mutants;
mod yardstick;

use crate::isa::abi::Binary;
use crate::pipeline::Pipeline;
use crate::protocol::{Executable, Reply, Value, Want};
use crate::worker::Compiler;

fn executables(
    compiler: &mut impl Compiler,
    name: &str,
    pipeline: &Pipeline,
    want: Want,
) -> Vec<Executable> {
    match compiler.compile(pipeline, want) {
        Reply::Compiled(executables) => executables,
        Reply::Unsupported(cause) | Reply::Failed(cause) => panic!("{name}: {cause}"),
    }
}

fn binary(executable: &Executable) -> Binary {
    executable.binary.as_ref().expect("it was asked for").unpack().unwrap()
}

fn statistic(executable: &Executable, name: &str) -> u64 {
    match executable.statistics.iter().find(|statistic| statistic.name == name) {
        Some(&crate::protocol::Statistic { value: Value::Unsigned(value), .. }) => value,
        _ => panic!("no statistic is called {name}"),
    }
}
