//! Fossilize archives. Only an index stays in memory; entries are read when a pipeline needs them.

mod archive;
mod json;
mod link;
mod state;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashMap;
use serde::de::DeserializeOwned;

use self::archive::{Payloads, Record, Tag};
use super::{Entry, Listing, Loader, PipelineType, Problem, Settings, module};
use crate::pipeline::Pipeline;

/// How many bytes of entries each thread remembers, since pipelines share modules and layouts.
const REMEMBERED_BYTES: usize = 4 << 20;

struct Archive {
    /// Tells this archive from others that a thread has read.
    serial: u64,
    path: PathBuf,
    records: Vec<Record>,
    settings: Arc<Settings>,
}

pub fn list(
    path: PathBuf,
    database: Arc<str>,
    settings: Arc<Settings>,
) -> Result<Listing, Problem> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let (records, problem) =
        archive::index(&path).map_err(|cause| Problem::new(path.display(), cause))?;
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let application = file_name.split('.').next().unwrap_or_default().to_owned();
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    let archive = Arc::new(Archive { serial, path, records, settings });
    let entries = (0..archive.records.len()).filter_map(move |index| {
        let Record { tag, hash, .. } = archive.records[index];
        let kind = match tag {
            Tag::Graphics => PipelineType::Graphics,
            Tag::Compute => PipelineType::Compute,
            Tag::RayTracing => PipelineType::RayTracing,
            _ => return None,
        };
        let (database, loader) = (database.clone(), archive.clone());
        let name = format!("{application}/{hash:016x}");
        Some(Ok(Entry { database, kind, hash, name, loader, index: index as u64 }))
    });
    Ok(Box::new(problem.map(Err).into_iter().chain(entries)))
}

impl Loader for Archive {
    fn load(&self, index: u64) -> Result<Option<Pipeline>, Problem> {
        thread_local!(static LAST: RefCell<Option<Open>> = const { RefCell::new(None) });
        let record = &self.records[index as usize];
        let loaded = LAST.with_borrow_mut(|last| {
            let open = match last {
                Some(open) if open.serial == self.serial => open,
                _ => last.insert(Open {
                    serial: self.serial,
                    payloads: Payloads::open(&self.path)?,
                    remembered: HashMap::default(),
                    remembered_bytes: 0,
                }),
            };
            link::pipeline(&mut Reader { archive: self, open }, record.tag, record.hash)
        });
        loaded.map_err(|cause| {
            Problem::new(
                format_args!("{}, pipeline {:016x}", self.path.display(), record.hash),
                cause,
            )
        })
    }
}

/// The archive that a thread read last.
struct Open {
    serial: u64,
    payloads: Payloads,
    remembered: HashMap<(Tag, u64), Rc<dyn Any>>,
    remembered_bytes: usize,
}

struct Reader<'a> {
    archive: &'a Archive,
    open: &'a mut Open,
}

impl Reader<'_> {
    fn get<T: 'static>(
        &mut self,
        tag: Tag,
        hash: u64,
        parse: fn(&[u8]) -> Result<T>,
    ) -> Result<Rc<T>> {
        let (open, records) = (&mut *self.open, &self.archive.records);
        if let Some(Ok(object)) = open.remembered.get(&(tag, hash)).cloned().map(Rc::downcast) {
            return Ok(object);
        }
        let name = || format!("{} {hash:016x}", tag.name());
        let index = (records
            .binary_search_by_key(&(tag, hash), |record| (record.tag, record.hash)))
        .map_err(|_| anyhow::anyhow!("{} is not in the archive", name()))?;
        let payload = open.payloads.read(&records[index], &self.archive.settings);
        let payload = payload.with_context(name)?;
        let object = Rc::new(parse(&payload).with_context(name)?);
        open.remembered_bytes += payload.len();
        if open.remembered_bytes > REMEMBERED_BYTES {
            open.remembered.clear();
            open.remembered_bytes = 0;
        } else {
            open.remembered.insert((tag, hash), object.clone());
        }
        Ok(object)
    }

    fn object<T: DeserializeOwned + 'static>(&mut self, tag: Tag, hash: u64) -> Result<Rc<T>> {
        self.get(tag, hash, parse_object)
    }

    fn module(&mut self, hash: u64) -> Result<Vec<u32>> {
        let words = self.get(Tag::Module, hash, parse_module)?;
        self.archive.settings.check_size(4 * words.len() as u64)?;
        Ok(Rc::unwrap_or_clone(words))
    }

    /// Whether the application that was recorded enabled `robustBufferAccess`.
    fn robust_buffer_access(&mut self) -> Result<bool> {
        let Some(&Record { tag: Tag::Application, hash, .. }) = self.archive.records.first() else {
            return Ok(false);
        };
        let application: Rc<json::Application> =
            self.get(Tag::Application, hash, |payload| Ok(serde_json::from_slice(payload)?))?;
        Ok(application.physical_device_features.robust_buffer_access != 0)
    }
}

fn parse_object<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    let mut document: json::Document<T> = serde_json::from_str(str::from_utf8(payload)?)?;
    Ok(document.objects.pop_first().context("it is empty")?.1)
}

/// JSON, then a NUL and the code; early archives have the code in the JSON.
fn parse_module(payload: &[u8]) -> Result<Vec<u32>> {
    let mut parts = payload.splitn(2, |&byte| byte == 0);
    let info: json::Module = parse_object(parts.next().unwrap_or_default())?;
    if let Some(code) = info.code {
        return module::words(&BASE64_STANDARD.decode(code)?);
    }
    let varints = (parts.next().and_then(|code| code.get(info.varint_offset..)))
        .and_then(|code| code.get(..info.varint_size))
        .context("its code is cut off")?;
    archive::decode_varints(varints, info.code_size / 4)
}
