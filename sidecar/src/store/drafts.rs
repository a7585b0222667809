//! The store's `drafts` folder, where tasks are built before they are moved in, and what killed processes left there.
//!
//! A process locks the draft that it uses. The kernel takes the lock back when it dies, so an unlocked draft is nobody's.

use std::{
    fs,
    fs::File,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use sidelight_profile::TaskId;
use tempfile::TempDir;

use super::Store;
use crate::os::{files, log::LogFailure};

const FOLDER: &str = "drafts";
const PREFIX: &str = "locked-";
/// In a draft, the list of its tasks. It is there once they are all fit to be moved in. No id starts with a dot.
const READY: &str = ".ready";
/// A draft has no lock for a moment after it is made, so only its age says that such a one is nobody's.
const UNLOCKED_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// A folder to build tasks in. It is removed when this is dropped.
pub struct Draft {
    folder: TempDir,
    _lock: File,
    /// The tasks of the killed imports that were finished when this draft was made.
    pub finished: Vec<TaskId>,
}

impl Draft {
    pub fn new(store: &Store) -> Result<Self> {
        let finished = sweep(store);
        let drafts = store.private_folder(FOLDER)?;
        loop {
            let folder = tempfile::Builder::new()
                .prefix(PREFIX)
                .tempdir_in(&drafts)
                .with_context(|| store.unwritable())?;
            // A sweep can take the folder before it is locked.
            let lock = match File::open(folder.path()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened.with_context(|| store.unwritable())?,
            };
            // Where this fails, so does a sweep's lock.
            lock.lock_shared().log_failure("cannot lock a draft");
            if folder.path().exists() {
                return Ok(Self {
                    folder,
                    _lock: lock,
                    finished,
                });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Moves these tasks from the draft into the store, all or none. If it is killed, the next sweep moves the rest.
    pub fn move_in(&self, store: &Store, ids: &[TaskId]) -> Result<()> {
        let tasks = store.private_folder("tasks")?;
        self.mark_ready(ids).with_context(|| store.unwritable())?;
        for (moved, id) in ids.iter().enumerate() {
            if let Err(error) = move_task(id, self.path(), &tasks) {
                for id in &ids[..moved] {
                    move_task(id, &tasks, self.path())
                        .log_failure("cannot take back an imported task");
                }
                fs::remove_file(self.path().join(READY)).log_failure("cannot give up a draft");
                return Err(error).context(format!("cannot add task {id}"));
            }
        }
        Ok(File::open(tasks)?.sync_all()?)
    }

    fn mark_ready(&self, ids: &[TaskId]) -> io::Result<()> {
        let list = tempfile::NamedTempFile::new_in(self.path())?;
        fs::write(list.path(), serde_json::to_vec(ids)?)?;
        list.as_file().sync_all()?;
        list.persist(self.path().join(READY))?;
        File::open(self.path())?.sync_all()
    }
}

fn move_task(id: &TaskId, from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from.join(id.as_str()), to.join(id.as_str()))
}

/// Finishes or removes each draft that no process is using. Gives the tasks of the imports that it finished.
pub fn sweep(store: &Store) -> Vec<TaskId> {
    let entries = fs::read_dir(store.path().join(FOLDER))
        .into_iter()
        .flatten();
    let drafts: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    let mut finished = Vec::new();
    for draft in drafts {
        clear_if_abandoned(store, &draft, &mut finished).log_failure("cannot clear a draft");
    }
    finished
}

fn clear_if_abandoned(store: &Store, draft: &Path, finished: &mut Vec<TaskId>) -> Result<()> {
    let metadata = draft.symlink_metadata()?;
    if !metadata.is_dir() {
        return Ok(());
    }
    let name = draft.file_name().unwrap_or_default().to_string_lossy();
    if !name.starts_with(PREFIX) && metadata.modified()?.elapsed()? < UNLOCKED_LIFETIME {
        return Ok(());
    }
    let lock = File::open(draft)?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    if let Ok(list) = fs::read(draft.join(READY)) {
        let ids: Vec<TaskId> = serde_json::from_slice(&list)?;
        let mut is_whole = true;
        for id in ids.iter().filter(|id| draft.join(id.as_str()).exists()) {
            if store.is_taken(id) {
                is_whole = false;
            } else {
                move_task(id, draft, &store.path().join("tasks"))?;
            }
        }
        if is_whole {
            finished.extend(ids);
        }
    }
    Ok(files::remove_folder_if_present(draft)?)
}
