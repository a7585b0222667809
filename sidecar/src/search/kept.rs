//! Copies of files as they were when a turn began or a call first named them, in case the agent changes them.
//!
//! They lie in a private temporary folder, never in the store, and go when the turn has been searched.

use std::{
    fs,
    fs::File,
    io,
    io::Read,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use sidelight_profile::StoredPath;
use sidelight_transcript::files_under;

use crate::os::files;

const MAX_FILE_BYTES: u64 = 4 << 20;
/// For one handoff or one call.
const MAX_TOTAL_BYTES: u64 = 64 << 20;
const MAX_DEPTH: usize = 256;

/// A folder in which each copy has its file's whole path.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeptVersions(pub StoredPath);

pub struct KeptVersion {
    pub path: PathBuf,
    pub copy: PathBuf,
    /// When the file last changed before it was copied.
    pub changed_at: SystemTime,
}

impl KeptVersions {
    fn copy_of(&self, path: &Path) -> PathBuf {
        self.0.join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn wants(&self, path: &Path, size: u64) -> bool {
        size <= MAX_FILE_BYTES && !self.copy_of(path).exists()
    }

    /// Copies those of `paths` that have no copy yet. One that cannot be copied leaves only its later version to be matched.
    pub fn keep(&self, paths: &[StoredPath]) {
        let mut total = 0;
        for path in paths {
            total += self.keep_one(path).unwrap_or(0);
            if total > MAX_TOTAL_BYTES {
                return;
            }
        }
    }

    fn keep_one(&self, path: &Path) -> io::Result<u64> {
        if !self.wants(path, fs::metadata(path)?.len()) {
            return Ok(0);
        }
        let (file, metadata) = files::open_regular(path)?;
        let copy = self.copy_of(path);
        fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
        // A copy that is cut short must never be taken for a version.
        let mut draft = tempfile::NamedTempFile::new_in(self.0.parent().unwrap_or(&self.0))?;
        let size = io::copy(&mut (&file).take(MAX_FILE_BYTES), draft.as_file_mut())?;
        if files::stamp(&File::metadata(&file)?) == files::stamp(&metadata) {
            draft.as_file().set_modified(files::changed_at(&metadata))?;
            draft.persist(copy)?;
        }
        Ok(size)
    }

    /// The copies of files that have changed or gone since.
    pub fn outdated(&self) -> Vec<KeptVersion> {
        let version = |copy: PathBuf| {
            Some(KeptVersion {
                path: Path::new("/").join(copy.strip_prefix(&*self.0).ok()?),
                changed_at: copy.metadata().ok()?.modified().ok()?,
                copy,
            })
        };
        let is_outdated = |kept: &KeptVersion| {
            !kept
                .path
                .metadata()
                .is_ok_and(|now| files::changed_at(&now) == kept.changed_at)
        };
        let copies = files_under(&self.0, MAX_DEPTH).into_iter();
        copies.filter_map(version).filter(is_outdated).collect()
    }
}
