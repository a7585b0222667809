//! Streams: files of JSON lines that only grow.

use std::{
    fs::{File, OpenOptions},
    io,
    io::{BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    thread,
};

use super::{
    Error, TaskFolder, failed, open_regular, opens,
    read::{malformed, parse},
};
use crate::{
    Digest, Hasher,
    event::{Event, Line},
    limits,
    record::{Observation, StreamSeal},
    vocabulary::Attribution,
};

/// What one source recorded of one run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Stream {
    pub run: u32,
    pub source: String,
    pub attribution: Option<Attribution>,
    /// Its whole lines after the first.
    pub lines: Vec<Line>,
    /// How many opens were left out of `lines`, at the reader's wish.
    pub passed_over: usize,
    /// Whether its last line is the terminator.
    pub(crate) finished: bool,
    /// How it differs from what was written, in words.
    pub(crate) damage: Option<String>,
}

impl Stream {
    /// Makes this copy as it would be if its writer added these lines and ended it. Nothing is stored.
    pub fn end_with(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.lines.extend(lines);
        self.finished = true;
    }

    /// `pass_over` is asked about plain opens, by their place among the events and their path.
    pub(super) fn read(
        path: &Path,
        run: u32,
        source: String,
        seal: Option<&StreamSeal>,
        pass_over: impl Fn(usize, &str) -> bool,
    ) -> Result<Self, Error> {
        let file = open_regular(path)?;
        let size = file.metadata().map_err(failed("read", path))?.len();
        let Some(seal) = seal else {
            return Self::parse(file.take(size), path, run, source, pass_over);
        };
        let (measured, stream) = together(
            size,
            || measure_start(path, seal.size),
            || Self::parse(file.take(seal.size), path, run, source, pass_over),
        );
        let (mut stream, (_, digest)) = (stream?, measured?);
        // A recorder that was given up for dead may have written on. Past a terminator nothing may follow.
        if seal.digest != digest || (stream.finished && size != seal.size) {
            stream.damage.get_or_insert_with(|| {
                "does not have the digest that the return recorded for it".into()
            });
        }
        Ok(stream)
    }

    fn parse(
        bytes: impl Read,
        path: &Path,
        run: u32,
        source: String,
        pass_over: impl Fn(usize, &str) -> bool,
    ) -> Result<Self, Error> {
        let mut stream = Self {
            run,
            source,
            attribution: None,
            lines: Vec::new(),
            passed_over: 0,
            finished: false,
            damage: None,
        };
        let mut reader = BufReader::with_capacity(1 << 16, bytes);
        let mut line = Vec::new();
        for number in 1_u64.. {
            line.clear();
            let mut bounded = reader.by_ref().take(limits::LINE_BYTES as u64 + 1);
            bounded
                .read_until(b'\n', &mut line)
                .map_err(failed("read", path))?;
            if line.len() > limits::LINE_BYTES {
                let limit = limits::LINE_BYTES >> 20;
                stream.damage = Some(format!(
                    "has a line longer than the limit of {limit} MiB: line {number}"
                ));
                break;
            }
            if !line.ends_with(b"\n") {
                stream.finished &= line.is_empty();
                break;
            }
            if number > 1
                && opens::path(&line)
                    .is_some_and(|path| pass_over(stream.lines.len() + stream.passed_over, path))
            {
                stream.passed_over += 1;
                stream.finished = false;
                continue;
            }
            match stream.take(&line, number) {
                Ok(()) => {}
                Err(error) if !error.is_data() => {
                    stream
                        .damage
                        .get_or_insert_with(|| format!("is damaged at line {number}"));
                }
                Err(error) => {
                    return Err(malformed(path)(serde::de::Error::custom(format!(
                        "on line {number}: {error}"
                    ))));
                }
            }
        }
        Ok(stream)
    }

    fn take(&mut self, line: &[u8], number: u64) -> serde_json::Result<()> {
        if number == 1 {
            self.attribution =
                parse(line, |first: &Observation| &first.envelope.profile)?.attribution;
            return Ok(());
        }
        self.finished = false;
        let line = opens::parse(line).map_or_else(|| serde_json::from_slice(line), Ok)?;
        self.finished = line.event == Event::End;
        self.lines.push(line);
        Ok(())
    }
}

/// Appends to a stream, whole lines at a time.
///
/// After one failed write it writes nothing more, so a stream that lost a line never gets its terminator.
#[derive(Debug)]
pub struct StreamWriter {
    file: File,
    path: PathBuf,
    pending: Vec<u8>,
    failure: Option<io::ErrorKind>,
}

impl TaskFolder {
    /// Opens a stream that [`super::Writer::start_stream`] made. One with a torn last line cannot be continued.
    pub fn continue_stream(&self, run: u32, source: &str) -> Result<StreamWriter, Error> {
        let path = self.stream_path(run, source);
        let mut file = OpenOptions::new()
            .read(true)
            .append(true)
            .open(&path)
            .map_err(failed("open", &path))?;
        let mut last = [0];
        file.seek(SeekFrom::End(-1))
            .and_then(|_| file.read_exact(&mut last))
            .map_err(failed("read", &path))?;
        if last != *b"\n" {
            return Err(Error::Format {
                path,
                cause: "its last line is torn".into(),
            });
        }
        Ok(StreamWriter {
            file,
            path,
            pending: Vec::new(),
            failure: None,
        })
    }

    /// The attribution in a stream's first line.
    pub fn stream_attribution(&self, run: u32, source: &str) -> Result<Option<Attribution>, Error> {
        let path = self.stream_path(run, source);
        let mut reader = BufReader::new(open_regular(&path)?.take(limits::LINE_BYTES as u64));
        let mut line = Vec::new();
        reader
            .read_until(b'\n', &mut line)
            .map_err(failed("read", &path))?;
        let first = parse(&line, |first: &Observation| &first.envelope.profile);
        Ok(first.map_err(malformed(&path))?.attribution)
    }

    /// Reads a stream that may still be growing. Opens among its first `known` events may be passed over.
    pub fn stream(&self, run: u32, source: &str, known: usize) -> Result<Stream, Error> {
        Stream::read(
            &self.stream_path(run, source),
            run,
            source.to_owned(),
            None,
            |event, _| event < known,
        )
    }
}

impl StreamWriter {
    /// Queues a line. A failure shows at the next [`Self::flush`].
    pub fn push(&mut self, line: &Line) {
        if encode(&mut self.pending, line).is_err() {
            self.failure = Some(io::ErrorKind::InvalidData);
        }
        if self.pending.len() > 1 << 16 {
            self.write_pending();
        }
    }

    fn write_pending(&mut self) {
        if self.failure.is_none() {
            self.failure = self
                .file
                .write_all(&self.pending)
                .err()
                .map(|error| error.kind());
        }
        self.pending.clear();
    }

    /// Writes the queued lines.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.write_pending();
        self.failure
            .map_or(Ok(()), |kind| Err(failed("write", &self.path)(kind.into())))
    }

    /// Writes the queued lines and makes them durable.
    pub fn sync(&mut self) -> Result<(), Error> {
        self.flush()?;
        self.file.sync_data().map_err(failed("write", &self.path))
    }
}

pub(super) fn encode(bytes: &mut Vec<u8>, line: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *bytes, line)?;
    bytes.push(b'\n');
    Ok(())
}

/// The size and digest of a file, read in pieces.
pub(super) fn measure(path: &Path) -> Result<(u64, Digest), Error> {
    measure_start(path, u64::MAX)
}

fn measure_start(path: &Path, max_bytes: u64) -> Result<(u64, Digest), Error> {
    let mut reader = BufReader::with_capacity(1 << 16, open_regular(path)?.take(max_bytes));
    let mut size = 0;
    let mut hasher = Hasher::default();
    loop {
        let piece = reader.fill_buf().map_err(failed("read", path))?;
        let length = piece.len();
        if length == 0 {
            return Ok((size, hasher.finish()));
        }
        hasher.update(piece);
        size += length as u64;
        reader.consume(length);
    }
}

/// The same for a stream, which is durable afterwards.
pub(super) fn settle(path: &Path) -> Result<(u64, Digest), Error> {
    let file = open_regular(path)?;
    // Elsewhere only a writer can do it.
    let sync = || {
        if cfg!(unix) {
            file.sync_data()
        } else {
            OpenOptions::new().append(true).open(path)?.sync_data()
        }
    };
    let size = file.metadata().map_or(0, |stream| stream.len());
    let (synced, measured) = together(size, sync, || measure(path));
    synced.map_err(failed("write", path)).and(measured)
}

/// Does two jobs on a stream of `size` bytes, at the same time if it is long.
#[expect(
    clippy::disallowed_methods,
    reason = "the thread is joined here, so the caller may still fork"
)]
fn together<A: Send, B>(
    size: u64,
    first: impl Fn() -> A + Sync,
    second: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let start = || thread::Builder::new().spawn_scoped(scope, &first).ok();
        let helper = if size > 1 << 20 { start() } else { None };
        let second = second();
        let first = helper
            .and_then(|helper| helper.join().ok())
            .unwrap_or_else(&first);
        (first, second)
    })
}
