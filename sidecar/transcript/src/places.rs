//! The folders of a repository, and how the folder in which a session started stands to them.

use std::path::{Path, PathBuf};

pub struct Places {
    /// Real paths: the top of each worktree, or one folder that is in no repository.
    pub tops: Vec<PathBuf>,
    /// Whether a session can be of them that did not start in one of those very folders.
    pub(crate) is_wide: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Start {
    /// It started in one of the places, or moved into one.
    Inside,
    /// It is theirs if it used their files.
    Above,
    /// Its folder is gone, and may have been renamed, or have been a worktree. It is theirs if it was shown their files.
    Gone,
    Elsewhere,
}

impl Places {
    pub fn new(tops: Vec<PathBuf>) -> Self {
        Self {
            tops,
            is_wide: true,
        }
    }

    pub(crate) fn only(folder: &Path) -> Self {
        Self {
            tops: vec![folder.to_owned()],
            is_wide: false,
        }
    }

    pub fn hold(&self, path: &Path) -> bool {
        self.tops
            .iter()
            .any(|top| path == top || (self.is_wide && path.starts_with(top)))
    }

    /// `folder` is as a host wrote it down. An empty one stands for the place under which the host filed the session.
    pub fn start_in(&self, folder: &str) -> Start {
        let written = Path::new(folder);
        if folder.is_empty() || self.hold(written) {
            return Start::Inside;
        }
        if !written.is_absolute() {
            return Start::Elsewhere;
        }
        let is_like = |top: &PathBuf| {
            top.parent() == written.parent() || top.file_name() == written.file_name()
        };
        match written.canonicalize() {
            Ok(real) if self.hold(&real) => Start::Inside,
            _ if !self.is_wide => Start::Elsewhere,
            Ok(real) if self.tops.iter().any(|top| top.starts_with(&real)) => Start::Above,
            Err(_) if self.tops.iter().any(is_like) => Start::Gone,
            _ => Start::Elsewhere,
        }
    }

    /// Whether some records give one of the places as their working folder.
    pub(crate) fn is_working_folder_in(&self, records: &[u8]) -> bool {
        let key = b"\"cwd\":";
        memchr::memmem::find_iter(records, key).any(|at| {
            let mut values = serde_json::Deserializer::from_slice(&records[at + key.len()..])
                .into_iter::<PathBuf>();
            values
                .next()
                .is_some_and(|folder| folder.is_ok_and(|folder| self.hold(&folder)))
        })
    }
}
