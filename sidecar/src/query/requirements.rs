//! What `--require` asks of a task. Each function gives the reason if the task falls short.
//!
//! What a replaced worker left undone is not held against the task.

use sidelight_profile::record::DemandResult;
use std::collections::HashSet;

use sidelight_profile::{
    event::KERNEL,
    inspect::{FileRow, Inspection, WithheldRow},
    vocabulary::{Access, Role, Timing, WithheldResult},
};

use crate::os::message::plural;

pub fn lacks_report(task: &Inspection) -> Option<String> {
    let last_run = task.runs.last().map(|run| run.number);
    let mut of_last_run = task
        .reports
        .iter()
        .filter(|report| Some(report.run) == last_run);
    if of_last_run.any(|report| report.valid && !report.late && !report.superseded) {
        return None;
    }
    Some("report is not met: the last run has no valid report from before its return".into())
}

pub fn leaves_out_inputs(task: &Inspection) -> Option<String> {
    let runs = last_workers_runs(task);
    let timely = task
        .reports
        .iter()
        .filter(|report| !report.late && runs.contains(&report.run));
    let timely = Vec::from_iter(timely.map(|report| report.number));
    let is_left_out = |file: &FileRow| {
        is_named_input(file)
            && !file
                .reported
                .iter()
                .any(|claim| timely.contains(&claim.report))
    };
    let files = describe_files(task, is_left_out)?;
    Some(format!(
        "accounted is not met: the report leaves out {files}"
    ))
}

pub fn has_unknown_access(task: &Inspection) -> Option<String> {
    let runs = last_workers_runs(task);
    let is_unknown = |file: &FileRow| {
        let mut kernel = file
            .observed
            .iter()
            .filter(|seen| seen.source == KERNEL && runs.contains(&seen.run));
        kernel.any(|seen| seen.access == Access::Unknown && was_supplied_in(seen.run, file, task))
    };
    let files = describe_files(task, is_unknown)?;
    Some(format!(
        "observed is not met: access is unknown for {files}"
    ))
}

/// The demands are on a task and its descendants together.
pub fn leaves_demanded_lines(task: &Inspection) -> Option<String> {
    if task.runs.last().is_none_or(|run| run.returned_at.is_none()) {
        return Some("must-read is not met: the last run has not returned".into());
    }
    let is_all_excused = task
        .must_read_diff
        .as_ref()
        .is_some_and(|diff| !diff.not_required.is_empty());
    if task.must_read.is_empty() && !is_all_excused {
        return Some("must-read is not met: no lines were demanded".into());
    }
    let mut files = DemandResult::unmet(&task.must_read, task.must_read_diff.as_ref()).into_iter();
    let first = files.next()?;
    Some(format!(
        "must-read is not met: demanded lines are not known to have been shown in {}, such as {}",
        plural(files.count() + 1, "file"),
        first.path.display()
    ))
}

/// `parent` is `None` for the task at the top.
pub fn may_have_seen_withheld(task: &Inspection, parent: Option<&Inspection>) -> Option<String> {
    if parent.is_none() && task.withheld.is_empty() {
        return Some("withheld is not met: no file was withheld".into());
    }
    if let Some(file) = parent.and_then(|parent| withheld_after_dispatch(task, parent)) {
        return Some(format!(
            "withheld is not met: it was already running when its parent withheld {}",
            file.path.display()
        ));
    }
    let mut files = task
        .withheld
        .iter()
        .filter(|file| file.result != WithheldResult::Unseen);
    let first = files.next()?;
    Some(format!(
        "withheld is not met for {}, such as {}, which is {}",
        plural(files.count() + 1, "file"),
        first.path.display(),
        first.result
    ))
}

/// A file that nobody looked for in the child. One that had returned by then has nothing to show.
fn withheld_after_dispatch<'a>(
    child: &Inspection,
    parent: &'a Inspection,
) -> Option<&'a WithheldRow> {
    let returned = child.runs.last().and_then(|run| run.returned_at);
    let looked_for = HashSet::<_>::from_iter(child.withheld.iter().map(|file| &file.path));
    parent.withheld.iter().find(|file| {
        let ran_on = file
            .since
            .is_some_and(|since| returned.is_none_or(|returned| returned > since));
        ran_on && !looked_for.contains(&file.path)
    })
}

fn last_workers_runs(task: &Inspection) -> Vec<u32> {
    let worker = task.runs.last().map(|run| run.worker);
    let runs = task.runs.iter().filter(|run| Some(run.worker) == worker);
    runs.map(|run| run.number).collect()
}

fn is_named_input(file: &FileRow) -> bool {
    file.supplied.iter().any(|supplied| {
        supplied.role == Role::Input
            && !supplied.member
            && supplied.timing == Timing::Contemporaneous
    })
}

fn was_supplied_in(run: u32, file: &FileRow, task: &Inspection) -> bool {
    let mut of_run = task.handoffs.iter().filter(|handoff| handoff.run == run);
    of_run.any(|handoff| {
        file.supplied
            .iter()
            .any(|supplied| supplied.handoff == handoff.number)
    })
}

/// How many files fall short, and one of them.
fn describe_files(task: &Inspection, falls_short: impl Fn(&FileRow) -> bool) -> Option<String> {
    let mut files = task.files.iter().filter(|file| falls_short(file));
    let first = files.next()?;
    Some(format!(
        "{}, such as {}",
        plural(files.count() + 1, "file"),
        first.path.display()
    ))
}
