//! The few lines that `run` prints after the return.

use std::{collections::HashSet, path::Path};

use anyhow::Result;
use sidelight_profile::{
    event::{Event, KERNEL, PathGap},
    folder::TaskFolder,
    inspect::inspect,
    record::Handoff,
    vocabulary::Level,
};

use super::{cells, lead, watch};
use crate::{
    os::message::{plural, say},
    query::{
        check::{Finding, warnings},
        family::Family,
    },
    store::Store,
};

const MAX_FINDINGS: usize = 3;
const MAX_NOTICE_WIDTH: usize = 160;

/// Past this, inspecting would cost more time and memory than the rest of the run's recording.
const MAX_SUPPLIED: usize = 10_000;

/// `handoff` started the run. `named_store` is the store that the command line named, if it did.
pub fn after_run(
    folder: &TaskFolder,
    handoff: &Handoff,
    store: &Store,
    named_store: Option<&Path>,
) -> Result<()> {
    let id = &handoff.envelope.task;
    let supplied = handoff.file_count();
    let mut warnings = Vec::new();
    if supplied > MAX_SUPPLIED {
        say(&format!(
            "task {id}: {supplied} files supplied, which is too many to check here."
        ));
        let mut told = HashSet::new();
        for line in folder.stream(handoff.run, KERNEL, usize::MAX)?.lines {
            if let Event::Gap(gap) | Event::PathGap(PathGap { gap, .. }) = line.event
                && told.insert(gap.reason.clone())
            {
                say(&format!(
                    "  not all was watched ({}): {}",
                    gap.reason, gap.detail
                ));
            }
        }
    } else {
        let family = Family::gather(folder, |folder| Ok(inspect(&folder.read_briefly()?)))?;
        sum_up(&family);
        warnings = warnings::of_family(Some(store), folder, &family);
    }
    let store = named_store
        .map(|store| format!(" --store {}", store.display()))
        .unwrap_or_default();
    for warning in warnings.iter().take(MAX_FINDINGS) {
        let whose = if warning.agent == id.as_str() {
            String::new()
        } else {
            format!(", in {}", warning.agent)
        };
        say(&format!(
            "  warning {}{whose}: {}",
            warning.code, warning.message
        ));
    }
    if !warnings.is_empty() {
        say(&format!(
            "`sidelight check {id}{store}` has {}.",
            plural(warnings.len(), "warning")
        ));
    }
    say(&format!("see `sidelight inspect {id}{store}`"));
    Ok(())
}

/// The one line that a host shows the person at a stop.
pub fn notice(warnings: &[Finding]) -> Option<String> {
    let first = super::terminal::keep_start(&warnings.first()?.message, MAX_NOTICE_WIDTH);
    let more = if warnings.len() > 1 {
        format!(" ({})", plural(warnings.len() - 1, "more warning"))
    } else {
        String::new()
    };
    Some(format!("Sidelight: {first}{more} See `sidelight check`."))
}

/// The inspections may lack notes, which are not counted here.
fn sum_up(family: &Family) {
    let head = &family.head;
    say(&format!("task {}: {}.", head.task, lead::of_family(family)));
    if head.files.iter().any(|file| !file.supplied.is_empty()) {
        say(&format!("  {}.", lead::supplied(head)));
    }
    for source in head.runs.last().iter().flat_map(|run| &run.telemetry) {
        if !source.reasons.is_empty() {
            say(&format!("  {}", watch::sentence(source)));
        }
    }
    let mut findings = Vec::new();
    for task in family.members() {
        findings.extend(
            task.findings
                .iter()
                .filter(|finding| finding.level != Level::Note)
                .map(|finding| (task, finding)),
        );
    }
    findings.sort_by_key(|(_, finding)| finding.level);
    // A finding that each run has is said once.
    findings.dedup_by_key(|(task, finding)| (&task.task, finding.code, &finding.path));
    for (task, finding) in findings.into_iter().take(MAX_FINDINGS) {
        let mut line = format!("  {} {}", finding.level, cells::subject(finding, task));
        if task.task != head.task {
            line += &format!(", in {}", lead::name(task));
        }
        say(&line);
    }
}
