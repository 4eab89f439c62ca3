//! Notices SPIR-V that is older than its source, which would hide an edit from a comparison.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Settings, module};

/// A line for each module under `spirv/`: its source's checksum, how it was built, and its source.
const RECORD: &str = "spirv/sources.txt";
const MOST_INCLUDES: usize = 1000;

/// A corpus that has no record, or ships no sources, is taken as it is.
pub fn check(folder: &Path, source: &str, settings: &Settings) -> Result<()> {
    let record = module::read_text(&folder.join(RECORD), settings).unwrap_or_default();
    let recorded = record.lines().find_map(|line| {
        let (checksum, rest) = line.split_once(' ')?;
        (rest.split_once(' ')?.1 == source).then_some(checksum)
    });
    if let Some(recorded) = recorded.filter(|_| folder.join(source).exists()) {
        ensure!(
            recorded == checksum(&folder.join(source), settings)?,
            "{source} or one of its includes was edited after spirv/{source}.spv was built: \
             rebuild that, or delete it to compile the source"
        );
    }
    Ok(())
}

/// The CRC-32 of a source's text, followed by that of each file that it includes.
pub fn checksum(source: &Path, settings: &Settings) -> Result<String> {
    let (mut hasher, mut pending) = (crc32fast::Hasher::new(), vec![source.to_owned()]);
    for _ in 0..MOST_INCLUDES {
        let Some(path) = pending.pop() else { break };
        let text =
            module::read_text(&path, settings).with_context(|| path.display().to_string())?;
        hasher.update(text.replace("\r\n", "\n").as_bytes());
        let names =
            text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next());
        pending.extend(names.rev().map(|name| path.with_file_name(name)));
    }
    Ok(format!("{:08x}", hasher.finalize()))
}
