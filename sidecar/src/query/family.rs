//! A task's inspection, with those of the tasks that it dispatched.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use sidelight_profile::{
    TaskId,
    folder::TaskFolder,
    inspect::{Inspection, inspect},
    vocabulary::{Level, Verdict},
};

use crate::{
    os::{message, paths::real_path},
    seal::mask,
    store::{Store, relations},
};

pub struct Family {
    pub head: Inspection,
    /// Each task before its children.
    pub descendants: Vec<Descendant>,
}

pub struct Descendant {
    pub id: TaskId,
    /// Where it is, or was looked for.
    pub folder: TaskFolder,
    /// 1 for a child.
    pub depth: usize,
    /// The inspection, or why there is none.
    pub inspection: Result<Inspection, String>,
}

/// What each task's worker was told, by the task and the handoff's number.
pub type Messages = HashMap<(TaskId, u32), String>;

impl Family {
    /// A child's folder is looked for beside its parent's.
    pub fn read(folder: &TaskFolder) -> Result<Self> {
        Self::gather(folder, |folder| Ok(inspect(&folder.read()?)))
    }

    /// The same, with the lines so far for a task that is still running.
    pub fn read_so_far(folder: &TaskFolder, store: Option<&Store>) -> Result<Self> {
        Self::gather(folder, |folder| {
            Ok(inspect(&crate::recorder::read_with_lines_so_far(
                store, folder,
            )?))
        })
    }

    /// The same, with the inspections that `inspect_folder` makes. It is asked for the head's first.
    pub fn gather(
        folder: &TaskFolder,
        mut inspect_folder: impl FnMut(&TaskFolder) -> Result<Inspection>,
    ) -> Result<Self> {
        let mut inspect_folder = |folder: &TaskFolder| -> Result<Inspection> {
            let mut inspection = inspect_folder(folder)?;
            mask::inspection(&mut inspection);
            Ok(inspection)
        };
        let mut head = inspect_folder(folder)?;
        head.parent = relations::parent_to_show(&folder.task()?, folder);
        let mut descendants = Vec::new();
        let mut pending = children_last_first(&head, folder, 1);
        let mut seen = HashSet::from([real_path(folder.path())]);
        while let Some((id, parent, depth)) = pending.pop() {
            let found = relations::child_folder(&parent, &id);
            let folder = found
                .as_ref()
                .map_or_else(|_| relations::sibling(&parent, &id), Clone::clone);
            // Imported tasks can name each other as children.
            if found.is_ok() && !seen.insert(real_path(folder.path())) {
                continue;
            }
            let inspection = found
                .and_then(|folder| inspect_folder(&folder))
                .map_err(|error| message::cause(&error));
            if let Ok(child) = &inspection {
                pending.extend(children_last_first(child, &folder, depth + 1));
            }
            descendants.push(Descendant {
                id,
                folder,
                depth,
                inspection,
            });
        }
        Ok(Self { head, descendants })
    }

    /// Adds those of `ids` that name a member as their parent and that it does not list, as ones that cannot be read.
    pub fn add_unlisted(&mut self, head: &TaskFolder, ids: &[TaskId]) {
        let members = self.members().map(|task| task.task.clone()).collect();
        for id in relations::unlisted_children(head, &members, ids) {
            let inspection = Err(
                "it names a parent that does not list it, so a record may have been removed"
                    .to_owned(),
            );
            self.descendants.push(Descendant {
                folder: relations::sibling(head, &id),
                id,
                depth: 1,
                inspection,
            });
        }
    }

    /// `head` is the folder that the family was read from.
    pub fn messages(&self, head: &TaskFolder) -> Result<Messages> {
        let mut messages = Messages::new();
        let below = self
            .descendants
            .iter()
            .filter(|child| child.inspection.is_ok());
        for (id, folder) in [(&self.head.task, head)]
            .into_iter()
            .chain(below.map(|child| (&child.id, &child.folder)))
        {
            for handoff in folder.handoffs()? {
                if let Some(message) = &handoff.message
                    && !handoff
                        .message_file
                        .as_deref()
                        .is_some_and(mask::is_credential_file)
                {
                    messages.insert(
                        (id.clone(), handoff.number),
                        mask::text(message).into_owned(),
                    );
                }
            }
        }
        Ok(messages)
    }

    /// The findings of one level, in the whole family.
    pub fn count(&self, level: Level) -> usize {
        self.members().map(|task| task.count(level)).sum()
    }

    /// The claims with one verdict, in the whole family.
    pub fn claims(&self, verdict: Verdict) -> usize {
        self.members().map(|task| task.claims(verdict)).sum()
    }

    /// The descendants that could not be read, and why.
    pub fn unread(&self) -> impl Iterator<Item = (&TaskId, &String)> {
        self.descendants
            .iter()
            .filter_map(|child| Some((&child.id, child.inspection.as_ref().err()?)))
    }

    /// Gives `None` for the head.
    pub fn parent_of(&self, member: &Inspection) -> Option<&Inspection> {
        if std::ptr::eq(member, &self.head) {
            return None;
        }
        let parent = self
            .members()
            .find(|task| member.parent.as_ref() == Some(&task.task));
        Some(parent.unwrap_or(&self.head))
    }

    /// Every inspection that could be made, the head's first.
    pub fn members(&self) -> impl Iterator<Item = &Inspection> {
        [&self.head].into_iter().chain(
            self.descendants
                .iter()
                .filter_map(|child| child.inspection.as_ref().ok()),
        )
    }
}

/// Each with its parent's folder.
fn children_last_first(
    parent: &Inspection,
    folder: &TaskFolder,
    depth: usize,
) -> Vec<(TaskId, TaskFolder, usize)> {
    parent
        .children
        .iter()
        .rev()
        .map(|id| (id.clone(), folder.clone(), depth))
        .collect()
}
