//! Finds and opens the files that hosts write.

use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::records::{self, Record};

pub const MAX_TRANSCRIPT_BYTES: u64 = 4 << 30;
const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";
const ZSTD_SIGNATURE: &[u8] = b"\x28\xb5\x2f\xfd";
/// A host that wrote to a file this lately may be in the middle of a record.
const STILL_WRITING: Duration = Duration::from_secs(10);

pub fn too_large() -> String {
    format!(
        "it is larger than the limit of {} MiB",
        MAX_TRANSCRIPT_BYTES >> 20
    )
}

pub fn open(path: &Path) -> Result<File> {
    // Look first: opening a device or a FIFO can act on it, or wait for ever.
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder, not a regular file");
    ensure!(
        metadata.is_file(),
        "it is a FIFO, a socket or a device, not a regular file"
    );
    ensure!(metadata.len() <= MAX_TRANSCRIPT_BYTES, too_large());
    Ok(File::open(path)?)
}

pub fn is_compressed(start: &[u8]) -> bool {
    start.starts_with(GZIP_SIGNATURE) || start.starts_with(ZSTD_SIGNATURE)
}

/// What a source holds, once gzip or zstd is undone. Past the limit on a transcript's size, reading fails.
pub fn unpack<'a>(source: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let mut source = BufReader::new(source);
    let start = source.fill_buf()?;
    let unpacked: Box<dyn Read> = if start.starts_with(GZIP_SIGNATURE) {
        Box::new(flate2::bufread::MultiGzDecoder::new(source))
    } else if start.starts_with(ZSTD_SIGNATURE) {
        Box::new(ZstdFrames(Some(
            StreamingDecoder::new(source).context("its zstd header is damaged")?,
        )))
    } else {
        Box::new(source)
    };
    Ok(Box::new(Limited(unpacked.take(MAX_TRANSCRIPT_BYTES + 1))))
}

pub fn open_unpacked(path: &Path) -> Result<Box<dyn Read>> {
    unpack(open(path)?)
}

/// The decoder stops at the end of each frame, and a file may have several.
struct ZstdFrames<R: BufRead>(Option<StreamingDecoder<R, FrameDecoder>>);

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut frame) = self.0.take() {
            let count = frame.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                self.0 = Some(frame);
                return Ok(count);
            }
            let mut rest = frame.into_inner();
            if !rest.fill_buf()?.is_empty() {
                self.0 = Some(StreamingDecoder::new(rest).map_err(io::Error::other)?);
            }
        }
        Ok(0)
    }
}

struct Limited<R>(io::Take<R>);

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.limit() == 0 {
            return Err(io::Error::other(too_large()));
        }
        self.0.read(buffer)
    }
}

/// At least the last `most` bytes of a transcript. One that cannot be read has none.
pub fn tail(path: &Path, most: u64) -> Vec<u8> {
    let read = || {
        let mut file = open(path).ok()?;
        if unpacked_name(path) == file_name(path) {
            file.seek(SeekFrom::Start(
                file.metadata().ok()?.len().saturating_sub(most),
            ))
            .ok()?;
        }
        let mut source = unpack(file).ok()?;
        let mut bytes = Vec::new();
        while source.by_ref().take(most).read_to_end(&mut bytes).ok()? as u64 == most {
            bytes.drain(..bytes.len() - most as usize);
        }
        Some(bytes)
    };
    read().unwrap_or_default()
}

/// The text of a short note that a host keeps beside a transcript.
pub fn read_note(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    open(path)
        .ok()?
        .take(1 << 20)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn may_be_growing(path: &Path) -> bool {
    let modified = path.metadata().and_then(|file| file.modified());
    path.is_file() && modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < STILL_WRITING)
}

/// Splits `DATABASE#SESSION`, unless a file has that very name.
pub fn split_source(source: &Path) -> (&Path, Option<&str>) {
    match source.to_str().and_then(|text| text.rsplit_once('#')) {
        Some((path, session)) if !source.exists() => (Path::new(path), Some(session)),
        _ => (source, None),
    }
}

/// The first of a file's early records of which `find` makes something.
pub fn find_early<T>(
    path: &Path,
    records: usize,
    find: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>> {
    let mut found = None;
    let mut left = records;
    // An error is how the reading stops early.
    let stopped = records::split(open_unpacked(path)?, |record| {
        if let Record::Json(bytes) = record {
            found = records::parse(bytes).ok().and_then(|record| find(&record));
        }
        left -= 1;
        ensure!(found.is_none() && left > 0, "enough was read");
        Ok(())
    });
    match stopped {
        Err(error) if found.is_none() && left > 0 => Err(error),
        _ => Ok(found),
    }
}

/// The files under `folder`, at most `depth` folders down, in the order of their paths.
pub fn files_under(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(folder)
        .max_depth(depth + 1)
        .sort_by_file_name();
    let files = walk
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    files.map(walkdir::DirEntry::into_path).collect()
}

pub fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

pub fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

/// A file's name without the ending that compressing it has added.
pub fn unpacked_name(path: &Path) -> &str {
    let name = file_name(path);
    name.strip_suffix(".gz")
        .or(name.strip_suffix(".zst"))
        .unwrap_or(name)
}
