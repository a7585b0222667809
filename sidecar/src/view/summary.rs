//! The few lines that `run` prints after the return.

use std::path::Path;

use sidelight_profile::{
    inspect::Inspection,
    vocabulary::{Access, Level},
};

use super::{
    cells::{self, short},
    text::{plural, say},
};

const MOST_FINDINGS: usize = 3;

/// `store` is the store that the command line named, if it did.
pub fn after_run(inspection: &Inspection, store: Option<&Path>) {
    let (id, run) = (&inspection.task, inspection.runs.last());
    let supplied: Vec<_> = inspection.files.iter().filter(|file| !file.supplied.is_empty()).collect();
    let tally = Access::ALL.iter().filter_map(|access| {
        let count = supplied.iter().filter(|file| cells::latest_access(file) == Some(*access)).count();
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
    for finding in inspection.findings.iter().filter(|finding| finding.level != Level::Note).take(MOST_FINDINGS) {
        let place = finding.path.as_ref().map(|path| format!(" {}", short(path, inspection))).unwrap_or_default();
        say(&format!("  {} {}{place}", finding.level, finding.code));
    }
    let store = store.map(|store| format!(" --store {}", store.display())).unwrap_or_default();
    say(&format!("see `sidelight inspect {id}{store}`"));
}
