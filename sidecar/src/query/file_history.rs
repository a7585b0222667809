//! The tasks that have to do with one file.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use sidelight_profile::{
    Digest, TaskId,
    inspect::{FileRow, Inspection, OutputRow, inspect},
    vocabulary::Access,
};

use super::index::{Freshness, Index, Key};
use crate::seal::mask;
use crate::{
    os::{message, parallel},
    store::Store,
};

/// One file in one task, as `inspect` has it. Serialized, it is one entry of `which --format json`.
#[derive(Serialize)]
pub struct FileInTask {
    pub task: TaskId,
    pub started_at: Timestamp,
    #[serde(flatten)]
    pub file: FileRow,
    /// The versions of it that the task made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputRow>,
}

/// The files at or under any of `names`, in each task that was given, opened, reported or made them, oldest first.
///
/// A file that a task made under another name counts too, if it has the digest `content`.
pub fn find(store: &Store, names: &[&Path], content: Option<Digest>) -> Result<Vec<FileInTask>> {
    let index = Index::open(store, Freshness::Records)?;
    let mut ids = BTreeSet::new();
    for key in names
        .iter()
        .map(|name| Key::Path(name))
        .chain(content.map(Key::Made))
        .chain([Key::Unreadable])
    {
        ids.extend(index.tasks_with(key)?);
    }
    let mut all: Vec<FileInTask> = Vec::new();
    let look = |id: TaskId, (): &mut ()| (find_in_task(store, &id, names, content), id);
    parallel::each(ids.into_iter(), look, |(found, id)| match found {
        Ok(found) => all.extend(found),
        Err(error) => message::warn(&format!("task {id} is left out"), &error),
    });
    all.sort_by(|a, b| (a.started_at, &a.task).cmp(&(b.started_at, &b.task)));
    Ok(all)
}

fn find_in_task(
    store: &Store,
    id: &TaskId,
    asked: &[&Path],
    content: Option<Digest>,
) -> Result<Vec<FileInTask>> {
    let records = store.folder(id).read()?;
    let mut task = inspect(&records);
    mask::inspection(&mut task);
    let mut found = Vec::new();
    for (file, outputs) in files_with_a_part(&task) {
        let has_the_name = names(file).any(|own| asked.iter().any(|name| own.starts_with(name)));
        let has_the_content = outputs
            .iter()
            .any(|output| Some(output.file.digest) == content && output.file.size > 0);
        if has_the_name || has_the_content {
            found.push(FileInTask {
                task: id.clone(),
                started_at: records.task.envelope.recorded_at,
                file: file.clone(),
                outputs: outputs.into_iter().cloned().collect(),
            });
        }
    }
    Ok(found)
}

/// The files that a task was given, opened, reported or made, each with the versions that it made.
pub(super) fn files_with_a_part(
    task: &Inspection,
) -> impl Iterator<Item = (&FileRow, Vec<&OutputRow>)> {
    let mut outputs: HashMap<&Path, Vec<&OutputRow>> = HashMap::new();
    for output in &task.outputs {
        outputs.entry(&output.file.path).or_default().push(output);
    }
    let files = task
        .files
        .iter()
        .map(move |file| (file, outputs.remove(&*file.path).unwrap_or_default()));
    files.filter(|(file, outputs)| !outputs.is_empty() || took_part(file))
}

/// A file's real path, and those by which it was supplied.
pub(super) fn names(file: &FileRow) -> impl Iterator<Item = &Path> {
    let given = file
        .supplied
        .iter()
        .flat_map(|supplied| supplied.given.as_deref());
    [&*file.path].into_iter().chain(given)
}

fn took_part(file: &FileRow) -> bool {
    let was_opened = file
        .observed
        .iter()
        .any(|seen| matches!(seen.access, Access::Opened | Access::OpenedUnattributed));
    was_opened || !file.supplied.is_empty() || !file.reported.is_empty()
}
