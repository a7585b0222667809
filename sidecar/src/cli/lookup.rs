//! Finds the store and the task that a person names.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use sidelight_profile::{TaskId, folder::TaskFolder};

use crate::{os::message, store::Store};

/// The value of `--store`. Some commands work on a task's folder, and then need no store at all.
pub struct StoreFlag(pub Option<PathBuf>);

impl StoreFlag {
    pub fn locate(&self) -> Result<Store> {
        Store::locate(self.0.as_deref())
    }

    /// A whole id comes before a folder of the same name, and that before a short id.
    pub fn find_task(&self, name: &Path) -> Result<TaskFolder> {
        self.find(name, resolve_id)
    }

    /// For a command that gives a verdict: a script whose own task is missing must not pass on another.
    pub fn find_task_to_check(&self, name: &Path) -> Result<TaskFolder> {
        self.find(name, whole_id)
    }

    /// For a command that gives a verdict only with some flags.
    pub fn find_task_for(&self, name: &Path, is_gate: bool) -> Result<TaskFolder> {
        self.find(name, if is_gate { whole_id } else { resolve_id })
    }

    fn find(&self, name: &Path, resolve: fn(&Store, &str) -> Result<TaskId>) -> Result<TaskFolder> {
        let typed = name.to_string_lossy();
        if let Some(folder) = self.task_with_id(&typed) {
            return Ok(folder);
        }
        let folder = TaskFolder::at(name);
        if folder.exists() {
            return Ok(folder);
        }
        if name.components().count() > 1 {
            bail!(
                "{} is not a task's folder: it has no task.json",
                name.display()
            );
        }
        let store = self.locate()?;
        Ok(store.folder(&resolve(&store, &typed)?))
    }

    pub fn task_with_id(&self, id: &str) -> Option<TaskFolder> {
        self.locate().ok()?.open(&id.parse().ok()?).ok()
    }
}

pub fn whole_id(store: &Store, typed: &str) -> Result<TaskId> {
    let resolved = store.resolve(typed)?;
    if resolved.was_shortened {
        bail!(
            "there is no task {}, and a check takes only a whole id, such as {}",
            typed.trim(),
            resolved.id
        );
    }
    Ok(resolved.id)
}

/// Says so if only the start of the id was typed.
pub fn resolve_id(store: &Store, typed: &str) -> Result<TaskId> {
    let resolved = store.resolve(typed)?;
    if resolved.was_shortened {
        message::say(&format!(
            "taking {} for task {}.",
            typed.trim(),
            resolved.id
        ));
    }
    Ok(resolved.id)
}
