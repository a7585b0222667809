//! Findings. Each is a pure function from the records, grouped by the record that raises it.

mod instructions;
mod kinds;
mod mentions;
mod must_read;
mod observed;
mod outputs;
mod records;
mod reported;

use std::path::Path;

pub use kinds::FindingKind;
pub use must_read::demanded_diff;
pub(super) use must_read::last_demand_results;

use super::{Finding, TaskIndex, claims::CheckedClaim};

pub(super) fn all(
    index: &TaskIndex,
    checked: &[CheckedClaim],
    of_withheld: Vec<Finding>,
) -> Vec<Finding> {
    let mut findings = of_withheld;
    for rule in [
        records::record_altered,
        records::handoff_not_permitted,
        records::invalid_report,
        records::no_report,
        records::late_report,
        records::unfinished,
        records::unassigned_report,
        instructions::instructions_cut,
        instructions::instructions_not_loaded,
        instructions::other_version_shown,
        reported::unrecorded_handoff,
        reported::reported_not_supplied,
        must_read::unmet,
        outputs::shortfalls,
        observed::changes,
        observed::opens_without_supply,
    ] {
        findings.extend(rule(index));
    }
    findings.extend(reported::verdicts(index, checked));
    findings.extend(reported::unreported_input(index, checked));
    findings.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
    findings.dedup();
    findings
}

fn order(finding: &Finding) -> impl Ord {
    (
        finding.level,
        finding.code,
        finding.run,
        finding.path.as_deref().map(Path::as_os_str),
        &finding.message,
    )
}

impl FindingKind {
    /// A finding of this kind about one run.
    pub(super) fn in_run(self, run: u32, message: impl Into<String>) -> Finding {
        Finding {
            run: Some(run),
            ..self.in_task(message)
        }
    }

    /// One about the whole task.
    fn in_task(self, message: impl Into<String>) -> Finding {
        Finding {
            code: self.code,
            level: self.level,
            run: None,
            path: None,
            count: None,
            message: message.into(),
        }
    }
}

impl Finding {
    /// Names the file or folder that it concerns.
    pub(super) fn about(self, path: &Path) -> Self {
        Self {
            path: Some(path.into()),
            ..self
        }
    }
}

/// " by sed, cat", or nothing where no program is known.
fn by(programs: &[String]) -> String {
    if programs.is_empty() {
        String::new()
    } else {
        format!(" by {}", programs.join(", "))
    }
}
