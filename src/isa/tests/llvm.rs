//! Running LLVM's tools.

use std::io::Write;
use std::process::{Command, Output, Stdio};

/// Runs `tool`, or its newest versioned namesake, on `input`.
pub fn run(tool: &str, arguments: &[&str], input: &str) -> Output {
    let names = (15..30).rev().map(|version| format!("{tool}-{version}")).chain([tool.into()]);
    let mut children = names.filter_map(|name| {
        let mut command = Command::new(name);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().ok()
    });
    let mut child =
        children.next().unwrap_or_else(|| panic!("{tool} is missing: install the package llvm"));
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    })
}

pub fn wave_feature(wave_size: u32) -> &'static str {
    if wave_size == 64 { "-mattr=+wavefrontsize64" } else { "-mattr=+wavefrontsize32" }
}

/// The bytes that `llvm-mc` makes of `text`, or its complaints.
pub fn assemble(text: &str, wave_size: u32) -> Result<Vec<u8>, String> {
    let arguments = ["-triple=amdgcn", "-mcpu=gfx1030", wave_feature(wave_size), "-filetype=obj"];
    let output = run("llvm-mc", &arguments, text);
    match output.status.success() {
        true => Ok(text_section(&output.stdout).to_vec()),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}

/// The executable section of a 64-bit ELF object.
pub fn text_section(object: &[u8]) -> &[u8] {
    const EXECUTABLE: usize = 4;
    let number = |at: usize| u32::from_le_bytes(object[at..at + 4].try_into().unwrap()) as usize;
    let mut headers = (0..number(0x3c) & 0xffff).map(|index| number(0x28) + 64 * index);
    let header =
        headers.find(|header| number(header + 8) & EXECUTABLE != 0).expect("a text section");
    &object[number(header + 24)..][..number(header + 32)]
}
