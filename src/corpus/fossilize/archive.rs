//! The container: a header, then tagged and hashed entries, each perhaps compressed.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::{Decompress, FlushDecompress, Status};

use crate::corpus::{Problem, Settings, module};

const MAGIC: &[u8; 12] = b"\x81FOSSILIZEDB";
const FILE_HEADER_BYTES: u64 = 16;
const ENTRY_HEADER_BYTES: u64 = 56;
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
    fn from_number(number: u128) -> Option<Self> {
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
            records.push(Record {
                tag,
                hash: hash as u64,
                offset,
                stored,
                encoding,
                crc,
                unpacked,
            });
        }
        file.seek_relative(stored.into())?;
        position = offset + u64::from(stored);
    }
    records.sort_by_key(|record| (record.tag, record.hash));
    records.dedup_by_key(|record| (record.tag, record.hash));
    Ok((records, problem))
}

fn hex(digits: &[u8]) -> Option<u128> {
    u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

impl Record {
    pub fn read(&self, file: &File, zlib: &mut Decompress, limit: &Settings) -> Result<Vec<u8>> {
        limit.check_size(self.unpacked.max(self.stored).into())?;
        let mut stored = vec![0; self.stored as usize];
        file.read_exact_at(&mut stored, self.offset)?;
        ensure!(self.crc == 0 || self.crc == crc32fast::hash(&stored), "its checksum is wrong");
        match self.encoding {
            RAW => Ok(stored),
            ZLIB => {
                let possible = u64::from(self.unpacked) <= u64::from(self.stored) * MAX_COMPRESSION;
                ensure!(possible, "its unpacked size is wrong");
                let mut payload = vec![0; self.unpacked as usize];
                zlib.reset(true);
                let status = (zlib.decompress(&stored, &mut payload, FlushDecompress::Finish))
                    .context("cannot unpack it")?;
                let whole =
                    status == Status::StreamEnd && zlib.total_out() == u64::from(self.unpacked);
                ensure!(whole, "its unpacked size is wrong");
                Ok(payload)
            }
            other => bail!("unknown compression {other}"),
        }
    }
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
