//! Lists the manifest and the SPIR-V of `corpus/`, for the program to embed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // The worker alone has no corpus, and an edit to a shader must not rebuild it.
    if env::var_os("CARGO_FEATURE_HARNESS").is_none() {
        println!("cargo::rerun-if-changed=build.rs");
        return Ok(());
    }
    println!("cargo::rerun-if-changed=corpus");
    let mut files = Vec::new();
    find_files("", &mut files)?;
    files.sort();
    let row = |file| {
        let path = format!("/corpus/{file}");
        format!("({file:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),\n")
    };
    let rows: String = files.iter().map(row).collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("builtin_corpus.rs"), format!("&[\n{rows}]"))
}

fn find_files(folder: &str, files: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(Path::new("corpus").join(folder))? {
        let entry = entry?;
        let path = format!("{folder}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            find_files(&format!("{path}/"), files)?;
        } else if path.ends_with(".spv") || path == "manifest.toml" {
            files.push(path);
        }
    }
    Ok(())
}
