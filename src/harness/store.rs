//! Cached answers of one compiler, in files that are only appended to.
//!
//! Each concurrent run appends to a pack of its own, record by record, so an interrupted run
//! resumes where it stopped. A record is its key, its length, a checksum of key and contents, and
//! the contents. One that is cut off or damaged is a miss.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::cache::{Cache, Digest, Entry, Key, Kind};
use super::console;

const HEADER_BYTES: usize = 24;

#[derive(Clone, Copy)]
struct Location {
    pack: u16,
    length: u32,
    checksum: u32,
    offset: u64,
}

pub struct Store {
    packs: Vec<File>,
    index: HashMap<Digest, Location>,
    /// `None` after a write has failed.
    appender: Mutex<Option<File>>,
    entry: Entry,
}

impl Store {
    pub fn open(cache: &Cache, key: Key) -> Result<Self> {
        let entry = cache.entry(Kind::Results, &key)?;
        let mut store =
            Self { packs: Vec::new(), index: HashMap::new(), appender: Mutex::new(None), entry };
        if let Err(error) = store.load() {
            complain(&store.entry.path, &error);
        }
        Ok(store)
    }

    /// Indexes every pack, and takes the first one that no other run is appending to.
    fn load(&mut self) -> io::Result<()> {
        let appender = self.appender.get_mut().unwrap_or_else(PoisonError::into_inner);
        for number in 0..u16::MAX {
            let path = self.entry.path.join(format!("{number}.pack"));
            if appender.is_some() && !path.exists() {
                break;
            }
            let pack = File::options().read(true).append(true).create(true).open(path)?;
            let ours = appender.is_none()
                && match pack.try_lock() {
                    Ok(()) => true,
                    Err(std::fs::TryLockError::WouldBlock) => false,
                    Err(std::fs::TryLockError::Error(error)) => return Err(error),
                };
            self.packs.push(pack.try_clone()?);
            let whole_records = scan(&pack, number, &mut self.index)?;
            if ours {
                pack.set_len(whole_records)?;
                *appender = Some(pack);
            }
        }
        Ok(())
    }

    pub fn get(&self, key: &Digest) -> Option<Vec<u8>> {
        let location = self.index.get(key)?;
        let mut contents = vec![0; location.length as usize];
        self.packs[location.pack as usize].read_exact_at(&mut contents, location.offset).ok()?;
        (checksum(key, &contents) == location.checksum).then_some(contents)
    }

    pub fn put(&self, key: &Digest, contents: &[u8]) {
        let (length, checksum) = (contents.len() as u32, checksum(key, contents));
        let record = [key, &length.to_le_bytes()[..], &checksum.to_le_bytes(), contents].concat();
        let mut appender = self.appender.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Err(error)) = appender.as_mut().map(|pack| pack.write_all(&record)) {
            complain(&self.entry.path, &error);
            *appender = None;
        }
    }
}

/// Adds a pack's records to `index`, and returns where the last whole one ends.
fn scan(pack: &File, number: u16, index: &mut HashMap<Digest, Location>) -> io::Result<u64> {
    let size = pack.metadata()?.len();
    let mut reader = BufReader::with_capacity(1 << 16, pack);
    let (mut key, mut length, mut checksum) = (Digest::default(), [0; 4], [0; 4]);
    let mut end = 0;
    while [&mut key[..], &mut length, &mut checksum]
        .into_iter()
        .all(|field| reader.read_exact(field).is_ok())
    {
        let (length, checksum) = (u32::from_le_bytes(length), u32::from_le_bytes(checksum));
        let offset = end + HEADER_BYTES as u64;
        if offset + u64::from(length) > size {
            break;
        }
        index.insert(key, Location { pack: number, length, checksum, offset });
        reader.seek_relative(length.into())?;
        end = offset + u64::from(length);
    }
    Ok(end)
}

fn checksum(key: &Digest, contents: &[u8]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(key);
    crc.update(contents);
    crc.finalize()
}

fn complain(folder: &Path, error: &io::Error) {
    console::warn(format!("cannot write to the cache in {}: {error}", folder.display()));
}
