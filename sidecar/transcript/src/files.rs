//! Finds and opens the files that hosts write.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::records::{self, Record};

pub const MAX_TRANSCRIPT_BYTES: u64 = 4 << 30;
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
pub fn find_early<T>(path: &Path, records: usize, find: impl Fn(&Value) -> Option<T>) -> Option<T> {
    let mut found = None;
    let mut left = records;
    // An error is how the reading stops early, and one of the file's own leaves nothing found.
    let _stopped = records::split(open(path).ok()?, |record| {
        if let Record::Json(bytes) = record {
            found = find(&records::parse(bytes)?);
        }
        left -= 1;
        ensure!(found.is_none() && left > 0, "enough was read");
        Ok(())
    });
    found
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

/// Whether a folder that a host wrote down is this one.
pub fn is_same_folder(written: &str, folder: &Path) -> bool {
    let written = Path::new(written);
    written == folder
        || (written.is_absolute() && written.canonicalize().is_ok_and(|real| real == folder))
}
