//! Walks back from a file to the task that made it, that task's inputs, the tasks that made those, and so on.

mod history;
mod makers;
pub mod pruned;
mod unrecorded;
mod walk;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use jiff::Timestamp;
use makers::Makers;
use serde::Serialize;
use sidelight_profile::{
    Digest, StoredPath, TaskId,
    inspect::{FindingKind, Inspection, Share},
    vocabulary::{Level, WithheldResult},
};
use strum::IntoStaticStr;
use unrecorded::Unrecorded;

use super::{coverage::Counts, family::Family};
use crate::{control::outer_runs::OuterRuns, os::paths::real_path, store::Store};

/// Serialized, it is the output of `trace --format json`.
#[derive(Serialize)]
pub struct Trace {
    #[serde(flatten)]
    pub path: StoredPath,
    pub digest: Digest,
    pub state: ResultState,
    /// The other tasks that made the same bytes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_made_by: Vec<TaskId>,
    /// For an untraced file, the task that last made another version at its path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_version_by: Option<TaskId>,
    /// Its maker comes first, and each task before those that are further upstream.
    pub tasks: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ResultState {
    Current,
    Stale,
    Untraced,
}

/// One task, together with those that it dispatched.
#[derive(Serialize)]
pub struct Step {
    pub task: TaskId,
    pub inputs: Vec<Input>,
    /// The files that its supplied folders have gained since, and that no task of the chain made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<StoredPath>,
    /// The files that it opened, past the limit on hashing, and that have been touched or removed since.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub touched: Vec<StoredPath>,
    /// The earlier tasks that its reports rely on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub priors: Vec<Prior>,
    /// Null where no agent's text was searched.
    pub lines: Option<Counts>,
    /// How the run that the result rests on ended, if that was not with status 0: `exit 3` or `signal 9`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The code of each error finding.
    pub errors: Vec<&'static str>,
    /// The tasks that cannot be read, among itself, those that it dispatched, and those that may have made an input. Their inputs are missing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<TaskId>,
    /// The worst result of any withheld file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<WithheldResult>,
    /// How many files it opened whose versions are on no record.
    pub unsupplied_opens: usize,
    /// The return of the last run that the result rests on.
    #[serde(skip)]
    until: Timestamp,
}

#[derive(Serialize)]
pub struct Input {
    #[serde(flatten)]
    pub path: StoredPath,
    pub digest: Digest,
    pub state: InputState,
    pub made_by: Option<TaskId>,
    /// The task that made it, if that has been pruned. What it rested on is not known any more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pruned_maker: Option<TaskId>,
    /// The later step that rewrote or removed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<TaskId>,
    #[serde(skip)]
    given: Option<StoredPath>,
    #[serde(skip)]
    had_from: Timestamp,
    #[serde(skip)]
    had_by: Timestamp,
}

#[derive(Clone, Copy, PartialEq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum InputState {
    Current,
    Superseded,
    Changed,
    Gone,
    Unreadable,
}

impl InputState {
    pub fn makes_stale(self) -> bool {
        !matches!(self, Self::Current | Self::Superseded)
    }
}

#[derive(Serialize)]
pub struct Prior {
    pub task: TaskId,
    /// False if it is not in the store, as after `prune`.
    pub found: bool,
}

/// `path` is the real path of a file that has this digest now.
pub fn trace(
    path: &Path,
    digest: Digest,
    store: &Store,
    outer_runs: &mut OuterRuns,
) -> Result<Trace> {
    let mut trace = Trace {
        path: path.into(),
        digest,
        state: ResultState::Untraced,
        also_made_by: Vec::new(),
        other_version_by: None,
        tasks: Vec::new(),
    };
    let mut makers = Makers::new(store)?;
    let makings = makers.of(path, digest, Timestamp::MAX, None)?;
    let Some((making, others)) = makings.split_first() else {
        let history = super::file_history::find(store, &[path], None)?;
        trace.other_version_by = history
            .into_iter()
            .rfind(|found| !found.outputs.is_empty())
            .map(|found| found.task);
        return Ok(trace);
    };
    trace.also_made_by = others.iter().map(|other| other.task.clone()).collect();
    trace.tasks = walk::steps(&mut makers, store, &makings)?;
    let moved = makers.task(&making.task).and_then(|task| {
        Moved::of(
            &task.history.family.head.working_folder,
            &making.file.path,
            path,
        )
    });
    let place_now = |input: &Input| match (&moved, &input.given) {
        (Some(moved), _) => moved.apply(&input.path),
        (None, Some(given)) if given.symlink_metadata().is_ok() => real_path(given),
        (None, _) => input.path.to_path_buf(),
    };
    let places = BTreeSet::from_iter(
        trace
            .tasks
            .iter()
            .flat_map(|step| &step.inputs)
            .map(place_now),
    );
    let digests = outer_runs.digests(places.iter().map(PathBuf::as_path), store);
    let changes = changes_by_steps(&trace.tasks, &mut makers);
    let moved_place = |recorded: &Path| match &moved {
        Some(moved) => moved.apply(recorded),
        None => recorded.to_owned(),
    };
    let made_by_chain =
        HashSet::<PathBuf>::from_iter(changes.keys().map(|(path, _)| moved_place(path)));
    let is_foreign = |file: &PathBuf| file != path && !made_by_chain.contains(file);
    trace.state = ResultState::Current;
    for step in &mut trace.tasks {
        let mut unrecorded = Unrecorded::default();
        if let Some(task) = makers.task(&step.task) {
            let below = task
                .history
                .family
                .descendants
                .iter()
                .filter(|child| child.inspection.is_ok());
            for folder in [&store.folder(&step.task)]
                .into_iter()
                .chain(below.map(|child| &child.folder))
            {
                unrecorded.add(folder, step.until, store, moved_place)?;
            }
        }
        step.added = unrecorded
            .added
            .into_iter()
            .filter(is_foreign)
            .map(Into::into)
            .collect();
        step.touched = unrecorded
            .touched
            .into_iter()
            .filter(is_foreign)
            .map(Into::into)
            .collect();
        if !step.added.is_empty() || !step.touched.is_empty() {
            trace.state = ResultState::Stale;
        }
        for input in &mut step.inputs {
            let place = place_now(input);
            input.settle(
                &step.task,
                digests.get(&place).copied(),
                place.exists(),
                &changes,
            );
            if input.state.makes_stale() {
                trace.state = ResultState::Stale;
            }
        }
    }
    Ok(trace)
}

impl Step {
    fn without_links(id: &TaskId, family: &Family, until: Timestamp) -> Self {
        let members = Vec::from_iter(family.members());
        let findings = || members.iter().flat_map(|task| &task.findings);
        Self {
            task: id.clone(),
            inputs: Vec::new(),
            added: Vec::new(),
            touched: Vec::new(),
            priors: Vec::new(),
            failure: failure(&family.head, until),
            unread: unread(family),
            lines: Share::over(&members).as_ref().map(Counts::from),
            errors: findings()
                .filter(|finding| finding.level == Level::Error)
                .map(|finding| finding.code)
                .collect(),
            withheld: members
                .iter()
                .flat_map(|task| &task.withheld)
                .map(|file| file.result)
                .min(),
            unsupplied_opens: members.iter().map(|task| opens_with_no_version(task)).sum(),
            until,
        }
    }
}

/// A task with an altered record may have lost its inputs.
fn unread(family: &Family) -> Vec<TaskId> {
    let is_altered = |task: &&Inspection| {
        let mut findings = task.findings.iter();
        findings.any(|finding| finding.code == FindingKind::RECORD_ALTERED.code)
    };
    let altered = family.members().filter(is_altered).map(|task| &task.task);
    let missing = family.unread().map(|(id, _)| id);
    missing.chain(altered).cloned().collect()
}

fn failure(task: &Inspection, returned: Timestamp) -> Option<String> {
    let run = task
        .runs
        .iter()
        .find(|run| run.returned_at == Some(returned))?;
    let outcome = run.outcome.as_ref()?;
    match (outcome.exit_code, outcome.signal) {
        (_, Some(signal)) => Some(format!("signal {signal}")),
        (Some(code), None) if code != 0 => Some(format!("exit {code}")),
        _ => None,
    }
}

/// How many files a task opened that it was not supplied or shown, and did not make.
fn opens_with_no_version(task: &Inspection) -> usize {
    let mut on_record =
        HashSet::<&Path>::from_iter(task.outputs.iter().map(|output| &*output.file.path));
    on_record.extend(history::files_shown(task));
    on_record.extend(
        task.runs
            .iter()
            .flat_map(|run| &run.opened)
            .map(|file| &*file.path),
    );
    let opens = task
        .findings
        .iter()
        .filter(|finding| finding.code == FindingKind::UNSUPPLIED_ACCESS.code);
    opens
        .filter_map(|finding| finding.path.as_deref())
        .filter(|path| !on_record.contains(path))
        .count()
}

/// What a step of the chain left at a path: a version, or with `None` no file. Each has the step and its return.
type Changes = HashMap<(PathBuf, Option<Digest>), Vec<(TaskId, Timestamp)>>;

fn changes_by_steps(steps: &[Step], makers: &mut Makers) -> Changes {
    let mut changes = Changes::new();
    for step in steps {
        let Some(task) = makers.task(&step.task) else {
            continue;
        };
        for making in task
            .history
            .family_makings()
            .filter(|making| making.started <= step.until)
        {
            changes
                .entry((making.file.path.to_path_buf(), Some(making.file.digest)))
                .or_default()
                .push((step.task.clone(), making.returned));
        }
        for path in task.history.removals() {
            changes
                .entry((path.to_owned(), None))
                .or_default()
                .push((step.task.clone(), step.until));
        }
    }
    changes
}

impl Input {
    /// `now` is the digest of the file at its place today.
    fn settle(&mut self, consumer: &TaskId, now: Option<Digest>, exists: bool, changes: &Changes) {
        if now == Some(self.digest) {
            return;
        }
        if now.is_none() && exists {
            self.state = InputState::Unreadable;
            return;
        }
        let mut changers = changes
            .get(&(self.path.to_path_buf(), now))
            .into_iter()
            .flatten();
        let later = changers.find(|(task, returned)| {
            *returned >= self.had_by || (task == consumer && *returned >= self.had_from)
        });
        self.superseded_by = later.map(|(task, _)| task.clone());
        self.state = match (later, now) {
            (Some(_), _) => InputState::Superseded,
            (None, Some(_)) => InputState::Changed,
            (None, None) => InputState::Gone,
        };
    }
}

/// A project's folder that is not on this machine, and the folder that stands for it.
struct Moved {
    from: PathBuf,
    to: PathBuf,
}

impl Moved {
    /// A result that lies at the same place under another folder shows where its maker's project went.
    fn of(working: &Path, made: &Path, traced: &Path) -> Option<Self> {
        let mut moved = None;
        // The working folder may have been a part of what was moved.
        for (from, to) in made.ancestors().zip(traced.ancestors()) {
            if working.starts_with(from) && !from.exists() {
                moved = Some(Self {
                    from: from.to_owned(),
                    to: to.to_owned(),
                });
            }
            if from.file_name() != to.file_name() {
                break;
            }
        }
        moved
    }

    fn apply(&self, recorded: &Path) -> PathBuf {
        recorded
            .strip_prefix(&self.from)
            .map_or_else(|_| recorded.to_owned(), |below| self.to.join(below))
    }
}
