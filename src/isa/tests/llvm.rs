//! Running LLVM's tools.

use std::io::Write;
use std::process::{Command, Output, Stdio};

/// Runs `tool`, or its newest versioned namesake, on `input`.
fn run(tool: &str, arguments: &[&str], input: &str) -> Output {
    let names = (19..30).rev().map(|version| format!("{tool}-{version}")).chain([tool.into()]);
    let mut children = names.filter_map(|name| {
        let mut command = Command::new(name);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().ok()
    });
    let mut child =
        children.next().unwrap_or_else(|| panic!("{tool} is missing: install the package llvm-19"));
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    })
}

fn wave_feature(wave_size: u32) -> &'static str {
    if wave_size == 64 { "-mattr=+wavefrontsize64" } else { "-mattr=+wavefrontsize32" }
}

/// The bytes that `llvm-mc` makes of `text`, or its complaints.
pub fn assemble(text: &str, wave_size: u32) -> Result<Vec<u8>, String> {
    let arguments = ["-triple=amdgcn", "-mcpu=gfx1030", wave_feature(wave_size), "-filetype=obj"];
    let output = run("llvm-mc", &arguments, text);
    match output.status.success() {
        true => Ok(text_sections(&output.stdout).concat()),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}

/// What `tool` prints. Its complaints fail the test. Tests that ask the same share one run.
#[cfg(feature = "harness")]
pub fn output(tool: &str, arguments: &[&str], input: &str) -> Vec<u8> {
    use std::collections::BTreeMap;
    use std::sync::{Arc, Mutex, OnceLock};

    static RUNS: Mutex<BTreeMap<String, Arc<OnceLock<Output>>>> = Mutex::new(BTreeMap::new());
    let question = format!("{tool} {arguments:?} {input}");
    let answer = RUNS.lock().unwrap().entry(question).or_default().clone();
    let output = answer.get_or_init(|| run(tool, arguments, input));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout.clone()
}

/// The code that `llc` makes of each function of a module.
#[cfg(feature = "harness")]
pub fn compile(module: &str, wave_size: u32, scratch: bool) -> Vec<Vec<u8>> {
    let arguments = [
        "-mtriple=amdgcn",
        "-mcpu=gfx1030",
        wave_feature(wave_size),
        if scratch { "-mattr=+enable-flat-scratch" } else { "-mattr=-enable-flat-scratch" },
        "-amdgpu-atomic-optimizer-strategy=DPP",
        "-function-sections",
        "-filetype=obj",
    ];
    text_sections(&output("llc", &arguments, module))
}

/// The sections of a 64-bit ELF object that hold code.
fn text_sections(object: &[u8]) -> Vec<Vec<u8>> {
    const EXECUTABLE: usize = 4;
    let number = |at: usize| u32::from_le_bytes(object[at..at + 4].try_into().unwrap()) as usize;
    (0..number(0x3c) & 0xffff)
        .map(|index| number(0x28) + 64 * index)
        .filter(|header| number(header + 8) & EXECUTABLE != 0 && number(header + 32) > 0)
        .map(|header| object[number(header + 24)..][..number(header + 32)].to_vec())
        .collect()
}
