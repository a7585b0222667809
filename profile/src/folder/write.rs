//! Writes records: once, atomically, durably, and each linked to the one before.

use std::{
    fs,
    fs::{File, TryLockError},
    io,
    io::{BufWriter, Write},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::Serialize;
use tempfile::NamedTempFile;

use super::{
    ARRIVALS, CHILDREN, Error, HANDOFFS, OBSERVATIONS, REPORTS, RETURNS, TASK, TaskFolder,
    checksum, failed, head,
    stream::{encode, measure, settle},
};
use crate::{
    Digest,
    event::Line,
    record::{Arrival, Child, Envelope, Handoff, Link, Observation, Return, StreamSeal, Task},
};

/// How long to wait for the lock while its holders add nothing. A stopped holder must not hang a worker's return.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// The file in which the holder of the lock writes a record. With one name, each clears what a killed one left.
const WRITERS_DRAFT: &str = ".draft";
/// How the name of a draft starts that is written without the task's lock. Its writer locks the draft itself.
const UNLOCKED_DRAFT: &str = ".tmp";

/// The right to add to a task. It holds the task's lock until it is dropped.
#[derive(Debug)]
pub struct Writer {
    folder: TaskFolder,
    _lock: File,
}

impl TaskFolder {
    /// Makes the task here, whole or not at all. `fill` adds its dispatch and first stream.
    ///
    /// The task is built in `staging`, which must be on the same filesystem, and then moved into place.
    pub fn create(
        &self,
        staging: &Path,
        mut task: Task,
        fill: impl FnOnce(&Writer) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut draft = tempfile::tempdir_in(staging).map_err(failed("write in", staging))?;
        let folder = TaskFolder::at(draft.path());
        for kind in [HANDOFFS, OBSERVATIONS, REPORTS, ARRIVALS, RETURNS] {
            fs::create_dir(folder.0.join(kind)).map_err(failed("write in", staging))?;
        }
        date(&mut task.envelope, "task");
        folder.put_unlocked(&folder.0.join(TASK), &task)?;
        fill(&folder.lock()?)?;
        // A rename cannot replace a folder that holds anything, so of two makers only one wins.
        fs::rename(draft.path(), &self.0).map_err(|error| {
            if self.0.exists() {
                Error::Exists(self.0.clone())
            } else {
                failed("make", &self.0)(error)
            }
        })?;
        draft.disable_cleanup(true);
        sync_parent(&self.0)
    }

    /// Takes the task's lock.
    pub fn lock(&self) -> Result<Writer, Error> {
        let path = self.0.join(TASK);
        // NFS grants an exclusive lock only on a file that is open for writing.
        let lock = File::options()
            .append(true)
            .open(&path)
            .map_err(failed("open", &path))?;
        let mut since = Instant::now();
        let mut seen = None;
        loop {
            match lock.try_lock() {
                Ok(()) => {
                    return Ok(Writer {
                        folder: self.clone(),
                        _lock: lock,
                    });
                }
                Err(TryLockError::Error(error)) => return Err(failed("lock", &path)(error)),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(2)),
            }
            let changed = fs::metadata(&self.0)
                .and_then(|folder| folder.modified())
                .ok();
            if changed != seen {
                since = Instant::now();
                seen = changed;
            } else if since.elapsed() > LOCK_TIMEOUT {
                return Err(Error::Locked(path));
            }
        }
    }

    /// Notes that this task's worker dispatched another.
    pub fn add_child(&self, mut child: Child) -> Result<(), Error> {
        date(&mut child.envelope, "child");
        self.put_unlocked(
            &self.0.join(CHILDREN).join(format!("{}.json", child.child)),
            &child,
        )
    }

    fn put_unlocked(&self, path: &Path, record: &impl Serialize) -> Result<(), Error> {
        let draft = self.own_draft().map_err(failed("write", path))?;
        put(self, draft, path, |out| write_record(out, record))
    }

    fn own_draft(&self) -> io::Result<NamedTempFile> {
        loop {
            let draft = NamedTempFile::with_prefix_in(UNLOCKED_DRAFT, &self.0)?;
            // Where this fails, so does the lock of `clear_drafts`.
            let _is_locked = draft.as_file().lock().is_ok();
            // `clear_drafts` can take it before it is locked.
            if draft.path().try_exists()? {
                return Ok(draft);
            }
        }
    }

    /// Removes the half-written records that killed writers have left. While the task's lock is held, it does nothing.
    pub fn clear_drafts(&self) -> Result<(), Error> {
        let clear = || {
            for entry in fs::read_dir(&self.0)? {
                let entry = entry?;
                let name = entry.file_name();
                let is_draft =
                    name == WRITERS_DRAFT || name.to_string_lossy().starts_with(UNLOCKED_DRAFT);
                if is_draft
                    && entry.file_type()?.is_file()
                    && let Some(_task_lock) = lock_if_free(&self.0.join(TASK))?
                    && let Some(_draft_lock) = lock_if_free(&entry.path())?
                {
                    fs::remove_file(entry.path())?;
                }
            }
            Ok(())
        };
        clear().map_err(failed("clear", &self.0))
    }
}

fn lock_if_free(path: &Path) -> io::Result<Option<File>> {
    // To open a FIFO would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Ok(None);
    }
    let file = File::options().append(true).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn write_record(out: &mut impl Write, record: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, record)?;
    out.write_all(b"\n")
}

fn put(
    folder: &TaskFolder,
    draft: NamedTempFile,
    path: &Path,
    content: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Error> {
    let write = || {
        // A copy made by git or zip has lost its empty folders.
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut out = BufWriter::with_capacity(1 << 16, draft.as_file());
        content(&mut out)?;
        out.into_inner()?.sync_all()?;
        draft.persist_noclobber(path).map_err(|error| error.error)
    };
    write().map_err(failed("write", path))?;
    // So an index learns from one folder's time that some task has changed. That folder may be another user's.
    if let Some(tasks) = folder.0.parent() {
        let _is_told = File::open(tasks)
            .and_then(|tasks| tasks.set_modified(std::time::SystemTime::now()))
            .is_ok();
    }
    sync_parent(path)
}

fn date(envelope: &mut Envelope, record: &str) {
    envelope.record = record.into();
    envelope.recorded_at = Timestamp::now();
}

fn sync_parent(path: &Path) -> Result<(), Error> {
    match path.parent() {
        Some(parent) if cfg!(unix) => File::open(parent)
            .and_then(|f| f.sync_all())
            .map_err(failed("write", parent)),
        _ => Ok(()),
    }
}

impl Writer {
    /// Gives the record's checksum.
    fn put_record(&self, path: &Path, record: &impl Serialize) -> Result<Option<Digest>, Error> {
        let mut written = None;
        self.put(path, |out| {
            written = Some(checksum::write(out, record)?);
            Ok(())
        })?;
        Ok(written)
    }

    fn put(
        &self,
        path: &Path,
        content: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<(), Error> {
        let left = self.folder.0.join(WRITERS_DRAFT);
        if left.symlink_metadata().is_ok() {
            fs::remove_file(&left).map_err(failed("remove", &left))?;
        }
        let draft = tempfile::Builder::new()
            .prefix(WRITERS_DRAFT)
            .rand_bytes(0)
            .tempfile_in(&self.folder.0)
            .map_err(failed("write", path))?;
        put(&self.folder, draft, path, content)
    }

    /// A writer that was killed can leave a report with no arrival. Nobody was told that it had been taken.
    fn remove_unreceived_reports(&self) -> Result<(), Error> {
        let first_unreceived = self.next(ARRIVALS)?;
        for number in self.folder.numbers(REPORTS)? {
            if number >= first_unreceived {
                let path = self.folder.numbered(REPORTS, number);
                fs::remove_file(&path).map_err(failed("remove", &path))?;
            }
        }
        Ok(())
    }

    /// The link for the next record.
    fn link(&self) -> Result<Link, Error> {
        let mut last = (0, self.folder.0.join(TASK));
        for kind in [HANDOFFS, ARRIVALS, RETURNS] {
            let Some(number) = self.folder.numbers(kind)?.pop() else {
                continue;
            };
            let path = self.folder.numbered(kind, number);
            let link: Link = head::read(&path, &["sequence", "previous"])?;
            last = last.max((link.sequence, path));
        }
        Ok(Link {
            sequence: last.0.saturating_add(1),
            previous: measure(&last.1)?.1,
            checksummed: true,
            checksum: None,
        })
    }

    /// The number that the next handoff will get.
    pub fn next_handoff(&self) -> Result<u32, Error> {
        self.next(HANDOFFS)
    }

    fn next(&self, kind: &str) -> Result<u32, Error> {
        Ok(self.folder.numbers(kind)?.last().map_or(1, |last| last + 1))
    }

    /// Numbers, links and stores a handoff.
    pub fn add_handoff(&self, handoff: &mut Handoff) -> Result<(), Error> {
        handoff.number = self.next_handoff()?;
        handoff.link = self.link()?;
        date(&mut handoff.envelope, "handoff");
        handoff.link.checksum =
            self.put_record(&self.folder.numbered(HANDOFFS, handoff.number), handoff)?;
        Ok(())
    }

    /// Stores a report's bytes, unless it was refused, and then its arrival.
    pub fn add_report(&self, arrival: &mut Arrival, bytes: Option<&[u8]>) -> Result<(), Error> {
        self.remove_unreceived_reports()?;
        arrival.number = self.next(ARRIVALS)?;
        arrival.link = self.link()?;
        arrival.digest = bytes.map(Digest::of);
        if let Some(bytes) = bytes {
            self.put(&self.folder.numbered(REPORTS, arrival.number), |out| {
                out.write_all(bytes)
            })?;
        }
        date(&mut arrival.envelope, "arrival");
        arrival.link.checksum =
            self.put_record(&self.folder.numbered(ARRIVALS, arrival.number), arrival)?;
        Ok(())
    }

    /// Stores a return, with the run's last report, the task's children and the digests of its streams, which it makes durable first.
    pub fn add_return(&self, end: &mut Return) -> Result<(), Error> {
        self.remove_unreceived_reports()?;
        end.link = self.link()?;
        end.report = self.folder.last_report(end.run)?;
        end.children = self.folder.recorded_children()?;
        end.streams.clear();
        for (run, source) in self
            .folder
            .streams()?
            .into_iter()
            .filter(|(run, _)| *run == end.run)
        {
            let (size, digest) = settle(&self.folder.stream_path(run, &source))?;
            end.streams.push(StreamSeal {
                source,
                size,
                digest,
            });
        }
        date(&mut end.envelope, "return");
        end.link.checksum = self.put_record(&self.folder.numbered(RETURNS, end.run), end)?;
        Ok(())
    }

    /// Makes a stream that holds its first line and `lines`.
    pub fn start_stream(&self, mut first: Observation, lines: &[Line]) -> Result<(), Error> {
        let path = self.folder.stream_path(first.run, &first.source);
        if !super::is_source(&first.source) {
            return Err(Error::Format {
                path,
                cause: "a source is named by letters, digits, `_`, `-` and `.`".into(),
            });
        }
        date(&mut first.envelope, "observation");
        self.put(&path, |out| {
            let mut bytes = Vec::new();
            encode(&mut bytes, &first)?;
            for line in lines.iter() {
                encode(&mut bytes, line)?;
            }
            out.write_all(&bytes)
        })
    }
}
