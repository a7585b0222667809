//! What one task, together with those that it dispatched, was given and made. It is read from the records alone.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

use jiff::Timestamp;
use sidelight_profile::{
    Digest, StoredPath, TaskId,
    event::TOOLS,
    inspect::{FileRow, Inspection, Observed, OutputRow},
    record::Output,
    vocabulary::HashResult,
};

use crate::query::family::Family;

pub struct TaskHistory {
    pub family: Family,
}

/// One version of a file, and the times between which a task got it.
#[derive(Clone)]
pub struct Version {
    /// The symlink by which it was supplied, which may lead elsewhere by now.
    pub given: Option<StoredPath>,
    pub digest: Digest,
    pub had_from: Timestamp,
    pub had_by: Timestamp,
}

/// One run's making of a file.
#[derive(Clone)]
pub struct Making {
    pub task: TaskId,
    pub file: Output,
    pub started: Timestamp,
    pub returned: Timestamp,
}

impl Making {
    pub fn is_declared(&self) -> bool {
        self.file.known_by.iter().any(|way| way == "declared")
    }

    /// Whether anything but the file's time says that this run wrote it.
    pub fn was_seen(&self) -> bool {
        self.file.known_by.iter().any(|way| way != "declared")
    }

    /// Whether the other has the same path, from a run that went on at the same time.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.file.path == other.file.path
            && self.started < other.returned
            && other.started < self.returned
    }
}

fn start_of(task: &Inspection, run: u32) -> Timestamp {
    let first = task.handoffs.iter().find(|handoff| handoff.run == run);
    first.map_or(Timestamp::MIN, |handoff| handoff.recorded_at)
}

fn return_of(task: &Inspection, run: u32) -> Timestamp {
    let run = task.runs.iter().find(|known| known.number == run);
    run.and_then(|run| run.returned_at)
        .unwrap_or(Timestamp::MAX)
}

impl TaskHistory {
    pub fn started(&self) -> Timestamp {
        start_of(&self.family.head, 1)
    }

    /// What the task itself made.
    pub fn makings(&self) -> impl Iterator<Item = Making> {
        makings_of(&self.family.head)
    }

    /// What it or a task below it made.
    pub fn family_makings(&self) -> impl Iterator<Item = Making> {
        self.family.members().flat_map(makings_of)
    }

    /// The versions that were supplied, shown or opened in runs that had started by `until`, the earliest first.
    ///
    /// A version that one of the agents made and then looked at is no input, nor is one that a correction replaced.
    pub fn inputs(&self, until: Timestamp) -> BTreeMap<StoredPath, Vec<Version>> {
        let mut had: BTreeMap<&StoredPath, Vec<Had>> = BTreeMap::new();
        for (member, task) in self.family.members().enumerate() {
            let made = Vec::from_iter(makings_of(task));
            let own = HashMap::<_, _>::from_iter(
                made.iter()
                    .rev()
                    .map(|making| ((&making.file.path, making.file.digest), making.started)),
            );
            for run in task
                .runs
                .iter()
                .filter(|run| start_of(task, run.number) <= until)
            {
                for file in &run.opened {
                    had.entry(&file.path).or_default().push(Had::in_run(
                        member,
                        task,
                        run.number,
                        file.digest,
                    ));
                }
            }
            for file in &task.files {
                for one in versions_had(member, task, file, until) {
                    // What was supplied before the run was there before it, even if the run wrote the same bytes again.
                    let is_own = own
                        .get(&(&file.path, one.version.digest))
                        .is_some_and(|started| !one.is_supplied || *started < one.version.had_by);
                    if !is_own {
                        had.entry(&file.path).or_default().push(one);
                    }
                }
            }
        }
        had.into_iter()
            .map(|(path, all)| (path.clone(), standing_versions(all)))
            .collect()
    }

    /// The files that an agent looked at and also wrote, in runs that had started by `until`, each with that run's start.
    ///
    /// The version that it looked at may be on no record of this task's.
    pub fn edits(&self, until: Timestamp) -> Vec<(StoredPath, Timestamp)> {
        let mut edits = Vec::new();
        for task in self.family.members() {
            let shown = HashSet::<_>::from_iter(files_shown(task));
            for making in makings_of(task) {
                if making.started <= until && shown.contains(&*making.file.path) {
                    edits.push((making.file.path, making.started));
                }
            }
        }
        edits
    }

    /// Whether it was supplied any file.
    pub fn was_supplied(&self) -> bool {
        self.family
            .head
            .handoffs
            .iter()
            .any(|handoff| handoff.files > 0)
    }

    /// The earlier tasks that its reports rely on.
    pub fn priors(&self, until: Timestamp) -> Vec<TaskId> {
        let mut priors = Vec::new();
        for task in self.family.members() {
            let claims = task.files.iter().flat_map(|file| &file.reported);
            priors.extend(
                claims
                    .filter(|claim| start_of(task, claim.run) <= until)
                    .filter_map(|claim| claim.claim.prior.as_ref()?.trim().parse().ok()),
            );
        }
        priors.sort_unstable();
        priors.dedup();
        priors
    }

    /// The supplied files that its workers were seen to remove.
    pub fn removals(&self) -> HashSet<&Path> {
        let files = self.family.members().flat_map(|task| &task.files);
        let removed = files.filter(|file| {
            file.observed.iter().any(|seen| {
                seen.written
                    && seen
                        .hash_checks
                        .last()
                        .is_some_and(|check| check.result == HashResult::Missing)
            })
        });
        removed.map(|file| &*file.path).collect()
    }
}

/// The files of which the task's agent was shown any line.
pub fn files_shown(task: &Inspection) -> impl Iterator<Item = &Path> {
    let shown = task
        .files
        .iter()
        .filter(|file| file.observed.iter().any(has_shown_lines));
    shown.map(|file| &*file.path)
}

fn has_shown_lines(seen: &Observed) -> bool {
    seen.shown.as_ref().is_some_and(|lines| !lines.is_empty())
}

fn makings_of(task: &Inspection) -> impl Iterator<Item = Making> {
    task.outputs.iter().map(|output| Making {
        task: task.task.clone(),
        file: output.file.clone(),
        started: start_of(task, output.run),
        returned: return_of(task, output.run),
    })
}

/// One version as one member of the family had it. The head is member 0.
struct Had {
    version: Version,
    member: usize,
    run: u32,
    is_supplied: bool,
}

impl Had {
    /// A version that the worker came by itself, at some time in a run.
    fn in_run(member: usize, task: &Inspection, run: u32, digest: Digest) -> Self {
        Self {
            version: Version {
                given: None,
                digest,
                had_from: start_of(task, run),
                had_by: return_of(task, run),
            },
            member,
            run,
            is_supplied: false,
        }
    }

    /// A new version is a correction if a dispatcher hands it over, or if the task's next run looks again.
    fn corrects(&self, earlier: &Self) -> bool {
        if self.version.digest == earlier.version.digest {
            return false;
        }
        if self.member == earlier.member {
            return self.is_supplied || self.run > earlier.run;
        }
        self.member == 0 && self.is_supplied
    }
}

/// Each version once, but for those that were corrected.
fn standing_versions(mut all: Vec<Had>) -> Vec<Version> {
    all.sort_by_key(|had| had.version.had_by);
    let mut standing: Vec<Had> = Vec::new();
    for had in all {
        standing.retain(|earlier| !had.corrects(earlier));
        if standing
            .iter()
            .all(|earlier| earlier.version.digest != had.version.digest)
        {
            standing.push(had);
        }
    }
    standing.into_iter().map(|had| had.version).collect()
}

fn versions_had(member: usize, task: &Inspection, file: &FileRow, until: Timestamp) -> Vec<Had> {
    let mut versions = Vec::new();
    for supplied in &file.supplied {
        if let Some(handoff) = task
            .handoffs
            .iter()
            .find(|handoff| handoff.number == supplied.handoff)
            && handoff.recorded_at <= until
            && handoff.permitted
        {
            versions.push(Had {
                version: Version {
                    given: supplied.given.clone(),
                    digest: supplied.digest,
                    had_from: handoff.recorded_at,
                    had_by: handoff.recorded_at,
                },
                member,
                run: handoff.run,
                is_supplied: true,
            });
        }
    }
    for seen in &file.observed {
        if let Some(digest) = seen.digest
            && start_of(task, seen.run) <= until
            && has_shown_lines(seen)
            && !is_scratch(task, file, seen.run)
        {
            versions.push(Had::in_run(member, task, seen.run, digest));
        }
    }
    versions
}

/// Whether a write tool made the file in this run, and it is no output, being ignored or temporary.
fn is_scratch(task: &Inspection, file: &FileRow, run: u32) -> bool {
    let is_workers_write =
        |seen: &Observed| seen.run == run && seen.written && seen.source == TOOLS;
    let is_this_output = |output: &OutputRow| output.run == run && output.file.path == file.path;
    file.observed.iter().any(is_workers_write) && !task.outputs.iter().any(is_this_output)
}
