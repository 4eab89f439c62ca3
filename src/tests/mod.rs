//! Tests that join parts which may not know of each other.

mod binaries;
mod code;
mod copies;
mod direction;
mod mutants;
mod verdicts;
mod yardstick;

use crate::isa::abi::Binary;
use crate::pipeline::Pipeline;
use crate::protocol::{Executable, Reply, Value, Want};
use crate::verify::{self, Report};
use crate::worker::{Builtin, Compiler};

fn backend(settings: &[(&str, &str)]) -> Builtin {
    let settings = settings.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()));
    Builtin::new(&settings.collect::<Vec<_>>()).unwrap()
}

/// The executables of a pipeline, each with its name.
fn binaries(backend: &mut Builtin, name: &str, pipeline: &Pipeline) -> Vec<(String, Binary)> {
    let compiled = executables(backend, name, pipeline, Want { binary: true, ..Want::default() });
    compiled.iter().map(|executable| (executable.name.clone(), binary(executable))).collect()
}

fn reports(pipeline: &Pipeline, binaries: &[(String, Binary)], seed: u64) -> Vec<Report> {
    let named: Vec<_> = binaries.iter().map(|(name, binary)| (name.as_str(), binary)).collect();
    verify::check(pipeline, &named, seed)
}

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
