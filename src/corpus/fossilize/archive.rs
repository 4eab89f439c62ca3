//! The container: a header, then tagged and hashed entries, each perhaps compressed.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use libdeflater::{DecompressionError, Decompressor};

use crate::corpus::{Problem, Settings, module};

const MAGIC: &[u8; 12] = b"\x81FOSSILIZEDB";
const FILE_HEADER_BYTES: u64 = 16;
const ENTRY_HEADER_BYTES: u64 = 56;
const SMALL_ARCHIVE_BYTES: u64 = 64 << 10;
const RAW: u32 = 1;
const ZLIB: u32 = 2;
/// Deflate cannot pack more tightly, so an entry that claims to is damaged.
const MAX_COMPRESSION: u64 = 1032;

/// The kinds of entry that affect code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tag {
    Application,
    SetLayout,
    PipelineLayout,
    Module,
    RenderPass,
    Graphics,
    Compute,
    RayTracing,
}

impl Tag {
    fn from_number(number: u64) -> Option<Self> {
        Some(match number {
            0 => Self::Application,
            2 => Self::SetLayout,
            3 => Self::PipelineLayout,
            4 => Self::Module,
            5 => Self::RenderPass,
            6 => Self::Graphics,
            7 => Self::Compute,
            9 => Self::RayTracing,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Application => "application",
            Self::SetLayout => "set layout",
            Self::PipelineLayout => "pipeline layout",
            Self::Module => "module",
            Self::RenderPass => "render pass",
            Self::Graphics | Self::Compute | Self::RayTracing => "pipeline",
        }
    }
}

/// Where an entry's payload lies.
#[derive(Clone, Copy)]
pub struct Record {
    pub tag: Tag,
    pub hash: u64,
    offset: u64,
    stored: u32,
    encoding: u32,
    crc: u32,
    unpacked: u32,
}

/// Reads only the entries' headers. The records are sorted by tag and hash, without repeats; the
/// problem says why the scan ended early.
pub fn index(path: &Path) -> Result<(Vec<Record>, Option<Problem>)> {
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "not a regular file");
    let mut file = BufReader::with_capacity(32 << 10, File::open(path)?);
    let start = file.fill_buf()?;
    module::check_not_a_stand_in(start)?;
    ensure!(start.starts_with(MAGIC), "not a Fossilize archive: the magic number is missing");
    match start.get(FILE_HEADER_BYTES as usize - 1) {
        Some(5 | 6) => {}
        Some(version) => {
            bail!("Fossilize archive version {version} is not supported (5 and 6 are)")
        }
        None => bail!("the archive's header is cut off"),
    }
    file.seek_relative(FILE_HEADER_BYTES as i64)?;

    let (mut records, mut problem) = (Vec::new(), None);
    let mut position = FILE_HEADER_BYTES;
    while position < metadata.len() {
        let cut_off = || {
            let cause = format!("the last entry, at byte {position}, is cut off and was dropped");
            Some(Problem::harmless(path.display(), cause))
        };
        let damaged = || {
            let cause = format!("damaged at byte {position}: the entries from there on are lost");
            Some(Problem::new(path.display(), cause))
        };
        let offset = position + ENTRY_HEADER_BYTES;
        if offset > metadata.len() {
            problem = cut_off();
            break;
        }
        let mut header = [0; ENTRY_HEADER_BYTES as usize];
        file.read_exact(&mut header)?;
        let field = |index: usize| u32::from_le_bytes(header[40..].as_chunks().0[index]);
        let [stored, encoding, crc, unpacked] = [0, 1, 2, 3].map(field);
        let (Some(tag), Some(hash)) = (hex(&header[..24]), hex(&header[24..40])) else {
            problem = damaged();
            break;
        };
        if offset + u64::from(stored) > metadata.len() {
            // A size that was overwritten must not pass for an interrupted recording.
            let plausible = u64::from(stored) <= u64::from(unpacked) * 9 / 8 + 128;
            problem = if plausible { cut_off() } else { damaged() };
            break;
        }
        if let Some(tag) = Tag::from_number(tag) {
            records.push(Record { tag, hash, offset, stored, encoding, crc, unpacked });
        }
        file.seek_relative(stored.into())?;
        position = offset + u64::from(stored);
    }
    records.sort_by_key(|record| (record.tag, record.hash));
    records.dedup_by_key(|record| (record.tag, record.hash));
    Ok((records, problem))
}

/// `None` unless all are hexadecimal digits. A number past 64 bits is no tag that we know.
fn hex(digits: &[u8]) -> Option<u64> {
    digits.iter().try_fold(0u64, |number, &digit| {
        Some(number.saturating_mul(16) | u64::from(char::from(digit).to_digit(16)?))
    })
}

/// An archive whose entries are being read.
pub struct Payloads {
    storage: Storage,
    zlib: Decompressor,
}

enum Storage {
    /// A small archive takes one system call, instead of one for each entry.
    Memory(Vec<u8>),
    File(File),
}

impl Payloads {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let storage = match file.metadata()?.len() {
            length @ ..=SMALL_ARCHIVE_BYTES => Storage::Memory(read_at(&file, 0, length as usize)?),
            _ => Storage::File(file),
        };
        Ok(Self { storage, zlib: Decompressor::new() })
    }

    pub fn read(&mut self, record: &Record, limit: &Settings) -> Result<Vec<u8>> {
        let &Record { offset, stored, encoding, crc, unpacked, .. } = record;
        limit.check_size(unpacked.max(stored).into())?;
        let bytes: Cow<[u8]> = match &self.storage {
            Storage::Memory(all) => (all.get(offset as usize..offset as usize + stored as usize))
                .context("the archive became shorter while it was read")?
                .into(),
            Storage::File(file) => read_at(file, offset, stored as usize)?.into(),
        };
        ensure!(crc == 0 || crc == crc32fast::hash(&bytes), "its checksum is wrong");
        match encoding {
            RAW => Ok(bytes.into_owned()),
            ZLIB => {
                let possible = u64::from(unpacked) <= u64::from(stored) * MAX_COMPRESSION;
                ensure!(possible, "its unpacked size is wrong");
                let mut payload = vec![0; unpacked as usize];
                match self.zlib.zlib_decompress(&bytes, &mut payload) {
                    Ok(length) if length == payload.len() => Ok(payload),
                    Err(DecompressionError::BadData) => bail!("cannot unpack it: it is damaged"),
                    _ => bail!("its unpacked size is wrong"),
                }
            }
            other => bail!("unknown compression {other}"),
        }
    }
}

fn read_at(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}

/// Seven bits to a byte, low bits first; the top bit says that more follow.
pub fn decode_varints(bytes: &[u8], count: usize) -> Result<Vec<u32>> {
    let mut words = Vec::with_capacity(count.min(bytes.len()));
    let (mut word, mut shift) = (0, 0);
    for &byte in bytes {
        word |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            words.push(word);
            (word, shift) = (0, 0);
        } else {
            shift += 7;
            ensure!(shift < 32, "one of its words has more than 32 bits");
        }
    }
    ensure!(shift == 0 && words.len() == count, "its code is not of the stated size");
    Ok(words)
}
