//! Reading files with care: the size limit, SPIR-V in either byte order, and text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::Settings;

pub fn read_bytes(path: &Path, settings: &Settings) -> Result<Vec<u8>> {
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "not a regular file");
    settings.check_size(metadata.len())?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)?.take(settings.max_entry_bytes).read_to_end(&mut bytes)?;
    check_not_a_stand_in(&bytes)?;
    Ok(bytes)
}

pub fn read_text(path: &Path, settings: &Settings) -> Result<String> {
    let bytes = read_bytes(path, settings)?;
    let mut text = String::new();
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(&bytes[..])
        .read_to_string(&mut text)?;
    Ok(text)
}

/// Names what a failed download or checkout leaves in a file's place.
pub fn check_not_a_stand_in(start: &[u8]) -> Result<()> {
    ensure!(!start.is_empty(), "the file is empty");
    ensure!(
        !start.starts_with(b"version https://git-lfs"),
        "this is a Git LFS pointer, not the file itself: run `git lfs pull`"
    );
    Ok(())
}

/// A binary module's words, in host order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (words, rest) = bytes.as_chunks::<4>();
    let words = match words.first() {
        Some(&first) if u32::from_le_bytes(first) == spirv::MAGIC_NUMBER => {
            words.iter().map(|&word| u32::from_le_bytes(word)).collect()
        }
        Some(&first) if u32::from_be_bytes(first) == spirv::MAGIC_NUMBER => {
            words.iter().map(|&word| u32::from_be_bytes(word)).collect()
        }
        _ if bytes.starts_with(b"; SPIR-V") => {
            bail!("this is SPIR-V assembly: give it the extension .spvasm")
        }
        _ => bail!("not a SPIR-V module: the magic number is missing"),
    };
    ensure!(rest.is_empty(), "the module is cut off: {} is not a multiple of 4 bytes", bytes.len());
    Ok(words)
}
