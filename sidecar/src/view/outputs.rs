//! The words for what a task made, and for what it was not meant to see.

use std::collections::{BTreeMap, HashSet};

use sidelight_profile::{
    inspect::{Inspection, WithheldRow},
    record::Output,
    vocabulary::WithheldResult,
};

use super::cells;

pub fn how_known(output: &Output) -> String {
    let words = output.known_by.iter().map(|way| match way.as_str() {
        "declared" => "declared with --produces",
        "kernel" => "the kernel saw the write",
        "tool" => "made by the host's write tool",
        "inherited" => "the worker's output was redirected there",
        other => other,
    });
    Vec::from_iter(words).join(", ")
}

/// A line for each file that the task made, with its latest version.
pub fn made(task: &Inspection) -> Vec<String> {
    let latest = BTreeMap::from_iter(
        task.outputs
            .iter()
            .map(|output| (&output.file.path, &output.file)),
    );
    let line = |file: &Output| {
        format!(
            "{}  {}; {}",
            cells::short(&file.path, task),
            cells::version(&file.digest),
            how_known(file)
        )
    };
    latest.into_values().map(line).collect()
}

/// A line for each withheld file, the worst first.
pub fn withheld(task: &Inspection) -> Vec<String> {
    let mut rows = Vec::from_iter(&task.withheld);
    rows.sort_by_key(|row| row.result);
    let is_by_opens_alone = !task.runs.iter().any(cells::has_line_evidence);
    let line = |row: &WithheldRow| {
        let note = match &row.reason {
            Some(reason) => format!(", because {}", why_unknown(reason)),
            None if row.result == WithheldResult::Unseen && is_by_opens_alone => {
                ": never opened, but no transcript was searched".to_owned()
            }
            None => String::new(),
        };
        format!("{}  {}{note}", cells::short(&row.path, task), row.result)
    };
    rows.into_iter().map(line).collect()
}

fn why_unknown(reason: &str) -> String {
    let words = match reason {
        "few_lines" => "some of its text came, but too little of its own to be sure",
        "quoted" => "a message has some of its text",
        "changed" => "it changed after it was withheld",
        "unreadable" => "it has gone, or cannot be read",
        "not_sealed" => "it was not there when it was withheld",
        "no_lines" => "it has no lines to search for, and a tool may have returned it",
        "opened_unattributed" => "some process opened it, and without root it is not known which",
        "shared" => "the agent's host opened it, perhaps for another agent",
        "not_wrapped" => "nothing watched the worker, and its model's text was not recorded",
        other => match sidelight_lines::Doubt::from_code(other) {
            Some(doubt) => doubt.code_and_words().1,
            None => return format!("the run was not watched throughout ({other})"),
        },
    };
    words.to_owned()
}

/// Such as "1 of 3 withheld files shown". It counts the files that have the worst result in any of `tasks`.
pub fn withheld_in_short(tasks: &[&Inspection]) -> Option<String> {
    let rows = || tasks.iter().flat_map(|task| &task.withheld);
    let worst = rows().map(|row| row.result).min()?;
    let all = HashSet::<_>::from_iter(rows().map(|row| &row.path));
    let worst_rows = rows().filter(|row| row.result == worst);
    let with_worst = HashSet::<_>::from_iter(worst_rows.map(|row| &row.path));
    Some(format!(
        "{} of {} {worst}",
        with_worst.len(),
        crate::os::message::plural(all.len(), "withheld file")
    ))
}
