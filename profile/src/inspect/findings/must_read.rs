//! Findings about the lines that a dispatcher demanded.

use super::FindingKind;
use crate::{
    LineSet,
    folder::Records,
    inspect::{Finding, TaskIndex},
    record::{DemandResult, DemandedDiff, Handoff},
};

const MAX_RANGES_WIDTH: usize = 200;

/// The last run that has returned, and how its demands stood. Only that counts, so a later run can meet them.
pub fn last_demand_results(records: &Records) -> Option<(u32, Vec<DemandResult>)> {
    let returned = records.returns.iter().max_by_key(|end| end.run)?;
    if !returned.must_read.is_empty() {
        return Some((returned.run, returned.must_read.clone()));
    }
    // A recorder that failed to check, or knows nothing of demands, must not pass for one that found them met.
    let mut handoffs = records
        .handoffs
        .iter()
        .filter(|handoff| handoff.run <= returned.run);
    let demands = &handoffs
        .rfind(|handoff| !handoff.must_read.is_empty())?
        .must_read;
    Some((
        returned.run,
        demands.iter().map(DemandResult::unchecked).collect(),
    ))
}

/// The diff that is demanded of a task's latest run.
pub fn demanded_diff(handoffs: &[Handoff]) -> Option<&DemandedDiff> {
    handoffs
        .iter()
        .rev()
        .find_map(|handoff| handoff.must_read_diff.as_ref())
}

/// `must_read_unmet` and `must_read_undecided`.
pub fn unmet(index: &TaskIndex) -> Vec<Finding> {
    let Some((run, results)) = last_demand_results(index.records) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for result in DemandResult::unmet(&results, demanded_diff(&index.records.handoffs)) {
        let [shown, not_shown, undecided] = result.counts();
        let demanded = shown.saturating_add(not_shown).saturating_add(undecided);
        let change = result.change.clone().unwrap_or_default();
        let finding = if not_shown > 0 {
            let lines = list(
                &result.not_shown,
                &change.removed.not_shown,
                &change.item.not_shown,
            );
            FindingKind::MUST_READ_UNMET.in_run(
                run,
                format!("no agent was shown {not_shown} of the {demanded} lines demanded: {lines}"),
            )
        } else {
            let lines = list(
                &result.undecided,
                &change.removed.undecided,
                &change.item.undecided,
            );
            let message = format!(
                "it is undecided whether any agent was shown {undecided} of the {demanded} lines demanded: {lines}"
            );
            FindingKind::MUST_READ_UNDECIDED.in_run(run, message)
        };
        findings.push(finding.about(&result.path));
    }
    findings
}

fn list(lines: &LineSet, removed: &LineSet, item: &LineSet) -> String {
    let parts = [
        (lines, lines.list(MAX_RANGES_WIDTH)),
        (
            removed,
            format!("removed {}", removed.list(MAX_RANGES_WIDTH)),
        ),
        (item, "a change with no lines".to_owned()),
    ];
    Vec::from_iter(
        parts
            .into_iter()
            .filter(|(lines, _)| !lines.is_empty())
            .map(|(_, words)| words),
    )
    .join("; ")
}
