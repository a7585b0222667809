//! Findings that compare what was observed with what was supplied.

use std::{collections::HashSet, path::Path};

use super::{Case, Finding, by, finding};
use crate::{
    inspect::{
        Run,
        coverage::{Seen, Watch},
    },
    vocabulary::{
        HashResult,
        Level::{Error, Note, Warning},
    },
};

/// `input_changed` and `input_modified`.
pub fn changes(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for run in &case.runs {
        for (path, seen) in run.kernel.all_seen() {
            let mut supplies = case.supplies.before(path, u32::MAX);
            if !supplies.any(|supply| supply.handoff.run <= run.number) {
                continue;
            }
            let differs = seen.hash_checks.iter().rev().find(|check| check.result != HashResult::Match);
            let (level, code, message) = match differs.map(|check| check.result) {
                _ if changed_by_another(case, run, path, seen) => (
                    Error,
                    "input_changed",
                    "something other than the worker changed it between sealing and its first open",
                ),
                _ if seen.written && run.kernel.attributed() => (Note, "input_modified", "the worker changed it"),
                Some(HashResult::Missing) => (Note, "input_modified", "it went missing after it was sealed"),
                Some(_) => (Note, "input_modified", "it changed after it was sealed"),
                None => continue,
            };
            findings.push(finding(level, code, run.number, message).about(path));
        }
    }
    findings
}

/// Proof needs a watch that would have shown the worker's hand, had it been there.
fn changed_by_another(case: &Case, run: &Run, path: &Path, seen: &Seen) -> bool {
    if !seen.changed_before_open || !run.kernel.attributed() {
        return false;
    }
    let supplies = case.supplies.of(path);
    let watch = run.kernel.watch(path, supplies, Some(supplies.iter().any(|supply| supply.file.linked)));
    let outlived = |earlier: &Run| {
        earlier.number < run.number && earlier.end.is_none_or(|end| end.outcome.left_running.is_some_and(|n| n > 0))
    };
    watch == Watch::Unbroken && !case.history(run.number).any(outlived)
}

/// `opened_before_handoff`, `unrecorded_instructions` and `unsupplied_access`.
pub fn opens_without_supply(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut made: HashSet<(u32, &Path)> = HashSet::new();
    for run in case.runs.iter().filter(|run| run.kernel.attributed()) {
        let handoffs = || case.records.handoffs.iter();
        let launch = handoffs().filter(|handoff| handoff.run == run.number).find_map(|h| h.launch.as_ref());
        for (path, seen) in run.kernel.all_seen() {
            let Some((handoff, _)) = seen.first_open else { continue };
            if seen.made() {
                made.insert((run.worker, path));
            }
            if made.contains(&(run.worker, path)) {
                continue;
            }
            let by = by(&seen.programs());
            let first = case.supplies.before(path, u32::MAX).next().filter(|s| s.handoff.worker <= run.worker);
            let (level, code, message) = match first.map(|supply| supply.handoff.number) {
                Some(number) if number <= handoff => continue,
                // Sealing a folder again takes in files that nobody chose to hand over.
                Some(number) if first.is_some_and(|supply| !supply.carried) => {
                    (Warning, "opened_before_handoff", format!("opened{by} before handoff {number} supplied it"))
                }
                _ if launch.is_some_and(|launch| launch.names_instructions(path)) => {
                    let message = format!("an instruction file that no handoff supplied was opened{by}");
                    (Warning, "unrecorded_instructions", message)
                }
                _ => (Note, "unsupplied_access", format!("opened{by}, but neither supplied nor made by the worker")),
            };
            findings.push(finding(level, code, run.number, message).about(path));
        }
    }
    findings
}
