//! The few lines that `run` prints after the return.

use std::path::Path;

use sidelight_profile::vocabulary::{Access, Level};

use super::{
    cells,
    text::{plural, say},
};
use crate::family::Family;

const MOST_FINDINGS: usize = 3;

/// `store` is the store that the command line named, if it did.
pub fn after_run(family: &Family, store: Option<&Path>) {
    let inspection = &family.head;
    let (id, run) = (&inspection.task, inspection.runs.last());
    let supplied: Vec<_> = inspection.files.iter().filter(|file| !file.supplied.is_empty()).collect();
    let tally = Access::ALL.iter().filter_map(|access| {
        let count = supplied.iter().filter(|file| file.latest_access() == Some(*access)).count();
        (count > 0).then(|| format!(", {count} {access}"))
    });
    say(&format!(
        "task {id}: {} supplied{}; {}.",
        plural(supplied.len(), "file"),
        tally.collect::<String>(),
        cells::counts(inspection)
    ));
    for telemetry in run.iter().flat_map(|run| &run.telemetry).filter(|telemetry| !telemetry.reasons.is_empty()) {
        say(&format!("  {}", cells::telemetry(telemetry)));
    }
    if !family.descendants.is_empty() {
        let errors = family.members().skip(1).map(|child| child.count(Level::Error)).sum();
        say(&format!("  {}, with {}", plural(family.descendants.len(), "child task"), plural(errors, "error")));
    }
    let of_level = |level| {
        family
            .members()
            .flat_map(move |task| task.findings.iter().filter(move |f| f.level == level).map(move |f| (task, f)))
    };
    for (task, finding) in of_level(Level::Error).chain(of_level(Level::Warning)).take(MOST_FINDINGS) {
        let whose = if task.task == *id { String::new() } else { format!(" (task {})", task.task) };
        say(&format!("  {} {}{whose}", finding.level, cells::subject(finding, task)));
    }
    let store = store.map(|store| format!(" --store {}", store.display())).unwrap_or_default();
    say(&format!("see `sidelight inspect {id}{store}`"));
}
