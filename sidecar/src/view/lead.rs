//! The sentences that come first about a task: the share shown and the false claims, over all of its agents.

use sidelight_profile::{
    inspect::{Inspection, Share, ShareOf},
    vocabulary::{Access, Level, Verdict},
};

use super::cells;
use crate::{
    os::message::plural,
    query::{coverage::Counts, family::Family},
};

/// Such as "23 of 58 demanded lines shown (39%); 1 false claim; 2 errors, 0 warnings".
pub fn of(tasks: &[&Inspection], share: Option<&Share>) -> String {
    let mut parts = Vec::from_iter(share.and_then(share_shown));
    parts.extend(super::outputs::withheld_in_short(tasks));
    parts.push(claims(tasks));
    let count = |level: Level| {
        plural(
            tasks.iter().map(|task| task.count(level)).sum(),
            level.as_str(),
        )
    };
    parts.push(format!(
        "{}, {}",
        count(Level::Error),
        count(Level::Warning)
    ));
    let mut lead = parts.join("; ");
    if tasks.len() > 1 {
        lead += &format!(", with its {}", plural(tasks.len() - 1, "subagent"));
    }
    lead
}

pub fn of_family(family: &Family) -> String {
    let tasks = Vec::from_iter(family.members());
    of(&tasks, Share::over(&tasks).as_ref())
}

/// The same without its subagents.
pub fn of_one(task: &Inspection) -> String {
    of(&[task], Share::of_own_agent(task).as_ref())
}

/// What follows the lead where `check` has warnings, which are no findings of the record.
pub fn of_answers(warnings: usize) -> String {
    if warnings == 0 {
        return String::new();
    }
    format!(" Its answers have {}.", plural(warnings, "warning"))
}

/// No false claim is worth telling only where some claim could have been found false.
fn claims(tasks: &[&Inspection]) -> String {
    let count = |verdict| tasks.iter().map(|task| task.claims(verdict)).sum::<usize>();
    let false_claims = count(Verdict::Contradicted);
    let unchecked = count(Verdict::Unchecked);
    let mut reports = tasks.iter().flat_map(|task| &task.reports).peekable();
    if false_claims + count(Verdict::Consistent) > 0 {
        plural(false_claims, "false claim")
    } else if unchecked > 0 {
        plural(unchecked, "unchecked claim")
    } else if reports.peek().is_none() {
        "no report".to_owned()
    } else if reports.any(|report| report.valid) {
        "no claim in the report".to_owned()
    } else {
        "no report that can be read".to_owned()
    }
}

fn share_shown(share: &Share) -> Option<String> {
    let counts = Counts::from(share);
    if counts.lines == 0 {
        return None;
    }
    let which = match share.of {
        ShareOf::Demanded => "demanded lines shown",
        ShareOf::Supplied => "supplied lines shown",
        ShareOf::Touched => "lines shown in the files touched",
    };
    let mut words = format!(
        "{} of {} {which} ({})",
        counts.shown,
        counts.lines,
        super::coverage::percent(&counts)
    );
    if counts.undecided > 0 {
        words += &format!(", {} undecided", counts.undecided);
    }
    Some(words)
}

/// Such as "3 files supplied, 2 opened, 1 not_opened". Files that the worker made are no part of it.
pub fn supplied(task: &Inspection) -> String {
    let supplied = Vec::from_iter(task.files.iter().filter(|file| !file.supplied.is_empty()));
    let mut words = format!("{} supplied", plural(supplied.len(), "file"));
    if cells::is_unwrapped(task) {
        return words;
    }
    for access in Access::ALL {
        let count = supplied
            .iter()
            .filter(|file| cells::overall_access(file) == Some(*access))
            .count();
        if count > 0 {
            words += &format!(", {count} {access}");
        }
    }
    words
}

/// A subagent by what its parent called it, with the id by which it can be inspected.
pub fn name(task: &Inspection) -> String {
    match &task.name {
        Some(name) => format!("{name} ({})", task.task),
        None => task.task.to_string(),
    }
}
