//! The store: where it is, and the tasks in it.

pub mod drafts;
mod ids;
pub mod live;
pub mod relations;

use std::{
    env, fs,
    fs::DirBuilder,
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use sidelight_profile::{TaskId, folder::TaskFolder, record::Envelope};

use crate::os::paths::{real_path, variable};

pub const STORE_VARIABLE: &str = "SIDELIGHT_STORE";
pub const TASK_VARIABLE: &str = "SIDELIGHT_TASK";
pub const REPORT_VARIABLE: &str = "SIDELIGHT_REPORT";

/// The task of the worker that this process belongs to, by its environment.
pub fn task_of_this_worker() -> Option<(Store, TaskId)> {
    let id = variable(TASK_VARIABLE)?.to_str()?.parse().ok()?;
    let store = Store::locate(Some(&variable(STORE_VARIABLE)?)).ok()?;
    store.folder(&id).exists().then_some((store, id))
}

/// The envelope of a record that this program writes.
pub fn envelope(task: &TaskId) -> Envelope {
    Envelope::new(
        task.clone(),
        concat!("sidelight ", env!("CARGO_PKG_VERSION")),
    )
}

#[derive(Debug, Clone, PartialEq)]
pub struct Store(PathBuf);

impl Store {
    /// The store that `--store` or the environment names. It need not exist.
    pub fn locate(flag: Option<&Path>) -> Result<Self> {
        let path = match flag {
            Some(path) => path.to_owned(),
            None => {
                usual_path().context("there is no home folder for the store; give --store DIR")?
            }
        };
        let path = std::path::absolute(&path)
            .with_context(|| format!("cannot find the store {}", path.display()))?;
        Ok(Self(real_path(&path)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes one of the store's folders, private to its owner.
    pub fn private_folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        made.with_context(|| self.unwritable())?;
        Ok(path)
    }

    pub fn unwritable(&self) -> String {
        format!(
            "cannot write the store {} (--store names another)",
            self.0.display()
        )
    }

    /// The folder of a task, which need not exist.
    pub fn folder(&self, id: &TaskId) -> TaskFolder {
        TaskFolder::at(self.0.join("tasks").join(id.as_str()))
    }

    /// The folder of a task that exists.
    pub fn open(&self, id: &TaskId) -> Result<TaskFolder> {
        let folder = self.folder(id);
        if !folder.exists() {
            return Err(self.no_such_task(id));
        }
        Ok(folder)
    }

    fn no_such_task(&self, id: &TaskId) -> anyhow::Error {
        anyhow!(
            "there is no task {id} in {}; `sidelight list` shows the tasks there",
            self.0.display()
        )
    }

    /// Whether anything has a task's name, even if it is no task.
    pub fn is_taken(&self, id: &TaskId) -> bool {
        self.folder(id).path().symlink_metadata().is_ok()
    }

    /// Its parent, if that is in this store and agrees. A task that cannot be read has none.
    pub fn parent_of(&self, id: &TaskId) -> Option<TaskId> {
        let folder = self.folder(id);
        let task = folder.task().ok()?;
        if !relations::has_parent_beside(&task, &folder) {
            return None;
        }
        task.parent
    }

    pub fn ids(&self) -> Result<Vec<TaskId>> {
        let tasks = self.0.join("tasks");
        let entries = match fs::read_dir(&tasks) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot list {}", tasks.display()))?,
        };
        Ok(entries
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect())
    }

    /// The task that was made last. One that a worker dispatched is part of its parent's story, so it gives way.
    pub fn latest(&self) -> Result<TaskFolder> {
        let mut candidates = Vec::new();
        for id in self.ids()? {
            if let Ok(task) = self.folder(&id).task() {
                let is_top = !relations::has_parent_beside(&task, &self.folder(&id));
                candidates.push((is_top, task.envelope.recorded_at, id));
            }
        }
        let Some((_, _, id)) = candidates.into_iter().max() else {
            bail!(
                "there is no task in {}; try `sidelight inspect latest` for a past session, or `sidelight demo`",
                self.0.display()
            );
        };
        Ok(self.folder(&id))
    }
}

fn usual_path() -> Option<PathBuf> {
    if let Some(path) = variable(STORE_VARIABLE) {
        return Some(path);
    }
    match variable("XDG_STATE_HOME") {
        Some(base) if base.is_absolute() => Some(base.join("sidelight")),
        _ => Some(env::home_dir()?.join(".local/state/sidelight")),
    }
}
