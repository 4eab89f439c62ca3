//! The cache folder: entries that runs can share, and that go, least recently used first.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::cleanup::Temporary;
use super::console;

/// Part of every entry's name. A release that stores anything in another way changes it, and so
/// never reads what an earlier one left.
const LAYOUT: &str = "cache 1";
/// Held by whoever uses an entry. Its modification time is that of the last use.
const LOCK: &str = "lock";
/// An idle entry's size, so that trimming need not walk a whole build tree.
const SIZE: &str = "size";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Results,
    Workers,
    Builds,
    Repositories,
    Modules,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Results, Self::Workers, Self::Builds, Self::Repositories, Self::Modules];

    pub fn name(self) -> &'static str {
        match self {
            Self::Results => "results",
            Self::Workers => "workers",
            Self::Builds => "builds",
            Self::Repositories => "repositories",
            Self::Modules => "modules",
        }
    }
}

/// Everything that decides an entry's contents.
#[derive(Clone, Default)]
pub struct Key(blake3::Hasher);

impl Key {
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        self
    }

    pub fn with_file(self, path: &Path) -> Result<Self> {
        let mut contents = blake3::Hasher::new();
        File::open(path)
            .and_then(|file| contents.update_reader(file).map(drop))
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(self.with(contents.finalize().as_bytes()))
    }

    pub fn digest(&self) -> Digest {
        *self.0.finalize().as_bytes().first_chunk().expect("32 bytes")
    }

    pub fn hex(&self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.digest()))
    }
}

pub type Digest = [u8; 16];

pub struct Cache {
    root: PathBuf,
    used: AtomicBool,
}

/// A folder in the cache. It is not evicted while this lives.
pub struct Entry {
    pub path: PathBuf,
    _lock: Option<File>,
    _stand_in: Option<Temporary>,
}

/// An entry as found on disk.
pub struct Stored {
    pub kind: Kind,
    pub bytes: u64,
    path: PathBuf,
    last_used: SystemTime,
}

impl Cache {
    pub fn locate() -> Self {
        let root = std::env::var_os("SHADERDIFF_CACHE_DIR")
            .filter(|folder| !folder.is_empty())
            .and_then(|folder| std::path::absolute(folder).ok())
            .unwrap_or_else(|| {
                dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("shaderdiff")
            });
        Self { root, used: AtomicBool::new(false) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// An entry that other runs may use at the same time.
    pub fn entry(&self, kind: Kind, key: &Key) -> Result<Entry> {
        match self.open(kind, &key.clone().with(LAYOUT).hex()) {
            Ok(entry) => Ok(entry),
            Err(error) => {
                console::warn(format!("cannot use the cache in {}: {error}", self.root.display()));
                let stand_in = Temporary::folder()?;
                Ok(Entry { path: stand_in.path().into(), _lock: None, _stand_in: Some(stand_in) })
            }
        }
    }

    fn open(&self, kind: Kind, name: &str) -> io::Result<Entry> {
        let folder = self.root.join(kind.name());
        let path = folder.join(name);
        loop {
            fs::create_dir_all(&path)?;
            let lock = File::create(path.join(LOCK))?;
            lock.lock_shared()?;
            // It may have been evicted while we waited.
            if path.join(LOCK).metadata().ok().map(|now| now.ino()) != Some(lock.metadata()?.ino())
            {
                continue;
            }
            // CI systems keep their caches inside the checkout.
            if !folder.join(".gitignore").exists() {
                fs::write(folder.join(".gitignore"), "*\n")?;
            }
            let _ = fs::remove_file(path.join(SIZE));
            self.used.store(true, Ordering::Relaxed);
            return Ok(Entry { path, _lock: Some(lock), _stand_in: None });
        }
    }

    pub fn contents(&self) -> Vec<Stored> {
        let entries = Kind::ALL.into_iter().flat_map(|kind| {
            let listing = fs::read_dir(self.root.join(kind.name()));
            listing.into_iter().flatten().flatten().map(move |entry| (kind, entry.path()))
        });
        entries.filter_map(|(kind, path)| Stored::inspect(kind, path)).collect()
    }

    /// Evicts entries until `max_bytes` is enough, or all the rest are in use.
    pub fn shrink_to(&self, max_bytes: u64) {
        let mut contents = self.contents();
        contents.sort_by_key(|stored| stored.last_used);
        let mut total: u64 = contents.iter().map(|stored| stored.bytes).sum();
        for stored in contents {
            if total <= max_bytes && max_bytes > 0 {
                break;
            }
            match stored.evict() {
                Ok(true) => total -= stored.bytes,
                Ok(false) => {}
                Err(error) => {
                    console::warn(format!("cannot remove {}: {error}", stored.path.display()));
                }
            }
        }
    }

    pub fn was_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }
}

impl Entry {
    /// Waits until no other run is changing this entry, and keeps them out while the file is open.
    pub fn exclude_others(&self, activity: &str) -> io::Result<File> {
        let turn = File::create(self.path.join("turn"))?;
        if turn.try_lock().is_err() {
            console::note(format!("Waiting for another run's {activity}"));
            turn.lock()?;
        }
        Ok(turn)
    }
}

impl Stored {
    /// `None` for whatever is not an entry of ours: the folder may be one of the user's.
    fn inspect(kind: Kind, path: PathBuf) -> Option<Self> {
        let name = path.file_stem()?.to_str()?;
        if name.len() != 32 || !name.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return None;
        }
        let last_used = path.join(LOCK).metadata().and_then(|lock| lock.modified());
        let last_used = last_used.unwrap_or(SystemTime::UNIX_EPOCH);
        let recorded = fs::read_to_string(path.join(SIZE)).ok().and_then(|size| size.parse().ok());
        let bytes = recorded.unwrap_or_else(|| {
            let idle = lock_if_idle(&path);
            let files = WalkDir::new(&path).into_iter().flatten();
            let bytes: u64 = files.flat_map(|file| file.metadata()).map(|file| file.len()).sum();
            if idle.is_some() {
                let _ = fs::write(path.join(SIZE), bytes.to_string());
            }
            bytes
        });
        Some(Self { kind, bytes, path, last_used })
    }

    /// `false` if the entry is in use.
    fn evict(&self) -> io::Result<bool> {
        let Some(_lock) = lock_if_idle(&self.path) else { return Ok(false) };
        // Renamed first, so that an interrupted removal leaves no half entry under its name.
        let doomed = self.path.with_extension(format!("evicted{}", std::process::id()));
        fs::rename(&self.path, &doomed)?;
        fs::remove_dir_all(doomed).map(|()| true)
    }
}

fn lock_if_idle(entry: &Path) -> Option<File> {
    let lock = File::options().append(true).create(true).open(entry.join(LOCK)).ok()?;
    lock.try_lock().is_ok().then_some(lock)
}
