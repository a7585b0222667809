//! The inspector: lays the three records side by side and names the gaps. It only reads.

mod byte_ranges;
mod claims;
mod conversation;
mod coverage;
mod findings;
mod lines;
mod matched;
mod output;
mod reports;
mod searches;
mod share;
mod sum;
mod supply;
#[cfg(test)]
mod tests;
mod withheld;

use std::path::Path;

pub use byte_ranges::merge as merge_ranges;
use claims::CheckedClaim;
pub use conversation::{Conversation, conversations};
use coverage::StreamIndex;
pub use findings::FindingKind;
pub use findings::demanded_diff;
use foldhash::HashMap;
pub use output::{
    FileRow, Finding, HandoffRow, Inspection, Observed, OutputRow, ReportRow, Reported, RunRow,
    Supplied, Telemetry, WithheldRow,
};
use reports::Claims;
pub use share::{Share, ShareOf};
pub use sum::KnownLines;
use supply::Supplies;

use crate::{
    PROFILE, TaskId,
    event::{Gap, KERNEL, Route, TOOLS},
    folder::Records,
    instruction_names::InstructionNames,
    record::{Launch, Return},
};

/// Compares a task's records.
///
/// ```
/// use sidelight_profile::{folder::TaskFolder, inspect::inspect, vocabulary::Level};
///
/// fn has_errors(folder: &str) -> Result<bool, sidelight_profile::folder::Error> {
///     let inspection = inspect(&TaskFolder::at(folder).read()?);
///     for finding in &inspection.findings {
///         println!("{} {}: {}", finding.level, finding.code, finding.message);
///     }
///     Ok(inspection.count(Level::Error) > 0)
/// }
///
/// assert!(has_errors("no/such/task").is_err());
/// ```
pub fn inspect(records: &Records) -> Inspection {
    let members = Supplies::unpack(&records.handoffs);
    let index = TaskIndex::new(records, Supplies::new(&records.handoffs, &members));
    let checked = claims::judge_all(&index);
    let (withheld, of_withheld) = withheld::judge_all(&index);
    let mut outputs = Vec::new();
    for end in &records.returns {
        outputs.extend(end.outputs.iter().map(|file| OutputRow {
            run: end.run,
            file: file.clone(),
        }));
    }
    Inspection {
        profile: PROFILE,
        task: records.task.envelope.task.clone(),
        signed: false,
        parent: records.task.parent.clone(),
        name: records.task.name.clone(),
        must_read_diff: demanded_diff(&records.handoffs).cloned(),
        must_read: findings::last_demand_results(records)
            .map(|(_, results)| results)
            .unwrap_or_default(),
        has_demands: records
            .handoffs
            .iter()
            .any(|handoff| !handoff.must_read.is_empty() || handoff.must_read_diff.is_some()),
        continues: index.runs.iter().find_map(Run::continued_task),
        working_folder: records.task.working_folder.clone(),
        handoffs: records.handoffs.iter().map(HandoffRow::from).collect(),
        runs: index.runs.iter().map(Run::row).collect(),
        reports: index.reports.iter().map(Claims::row).collect(),
        files: index.files(&checked),
        withheld,
        outputs,
        findings: findings::all(&index, &checked, of_withheld),
        children: records.children.clone(),
        conversations: conversations(records),
    }
}

/// A task's records, indexed for the rules. Each record keeps an index of its own.
struct TaskIndex<'a> {
    records: &'a Records,
    supplies: Supplies<'a>,
    runs: Vec<Run<'a>>,
    reports: Vec<Claims<'a>>,
}

/// One run, and what each source saw of it.
struct Run<'a> {
    number: u32,
    worker: u32,
    launch: Option<&'a Launch>,
    instructions: InstructionNames<'a>,
    end: Option<&'a Return>,
    kernel: StreamIndex<'a>,
    others: Vec<StreamIndex<'a>>,
}

impl<'a> TaskIndex<'a> {
    fn new(records: &'a Records, supplies: Supplies<'a>) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        for handoff in &records.handoffs {
            if runs.iter().any(|run| run.number == handoff.run) {
                continue;
            }
            let streams = || {
                records
                    .streams
                    .iter()
                    .filter(|stream| stream.run == handoff.run)
            };
            let others = streams().filter(|stream| stream.source != KERNEL);
            runs.push(Run {
                number: handoff.run,
                worker: handoff.worker,
                launch: handoff.launch.as_ref(),
                instructions: InstructionNames::of(&handoff.launch),
                end: records.returns.iter().find(|end| end.run == handoff.run),
                kernel: StreamIndex::new(
                    streams().find(|stream| stream.source == KERNEL),
                    handoff.number,
                ),
                others: others
                    .map(|stream| StreamIndex::new(Some(stream), handoff.number))
                    .collect(),
            });
        }
        let assigned = records.reports.iter().filter(|report| report.is_assigned());
        let reports = assigned
            .map(|report| Claims::new(records, &supplies, report))
            .collect();
        Self {
            records,
            supplies,
            runs,
            reports,
        }
    }

    fn run(&self, number: u32) -> Option<&Run<'a>> {
        self.runs.iter().find(|run| run.number == number)
    }

    /// Run `number` and the earlier runs of the same worker, who remembers them.
    fn history(&self, number: u32) -> impl Iterator<Item = &Run<'a>> {
        let worker = self.run(number).map(|run| run.worker);
        self.runs
            .iter()
            .filter(move |run| Some(run.worker) == worker && run.number <= number)
    }

    fn files(&self, checked: &[CheckedClaim]) -> Vec<FileRow> {
        let mut rows: HashMap<&Path, Vec<&CheckedClaim>> = self
            .supplies
            .paths()
            .map(|path| (path, Vec::new()))
            .collect();
        for source in self.runs.iter().flat_map(Run::sources) {
            rows.extend(source.paths().map(|path| (path, Vec::new())));
        }
        for output in self.records.returns.iter().flat_map(|end| &end.outputs) {
            rows.entry(&output.path).or_default();
        }
        for claim in checked {
            rows.entry(claim.path).or_default().push(claim);
        }
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_unstable_by_key(|(path, _)| path.as_os_str());
        rows.into_iter()
            .map(|(path, claims)| self.file(path, &claims))
            .collect()
    }

    fn file(&self, path: &Path, claims: &[&CheckedClaim]) -> FileRow {
        let supplies = self.supplies.of(path);
        // Only a record that looked at the file can rule out a second name for it.
        let links = supplies
            .iter()
            .map(|supply| supply.file.linked)
            .chain(claims.iter().filter_map(|claim| claim.target.linked));
        let linked = links.reduce(|a, b| a || b);
        let mut observed = Vec::with_capacity(self.runs.len());
        for run in &self.runs {
            let singled_out =
                !claims.is_empty() || supplies.iter().any(|supply| supply.item.is_some());
            let sources = run.sources().filter(|source| {
                source.source == KERNEL
                    || source.seen(path).is_some()
                    || (singled_out && source.is_available())
            });
            observed
                .extend(sources.map(|source| source.observed(run.number, path, supplies, linked)));
        }
        FileRow {
            path: path.into(),
            supplied: supplies.iter().map(supply::Supply::row).collect(),
            observed,
            reported: claims.iter().map(|claim| claim.row()).collect(),
        }
    }
}

impl<'a> Run<'a> {
    fn sources(&self) -> impl Iterator<Item = &StreamIndex<'a>> {
        std::iter::once(&self.kernel).chain(&self.others)
    }

    fn tools(&self) -> Option<&StreamIndex<'a>> {
        self.others.iter().find(|other| other.source == TOOLS)
    }

    /// Whether it is a subagent's for which no hook fired, as when the host refused its dispatch.
    fn never_started(&self) -> bool {
        let is_silent = |tools: &StreamIndex| {
            !tools.is_available() && tools.first_gap() == Some("hooks_silent")
        };
        self.launch.is_none() && self.tools().is_some_and(is_silent)
    }

    fn continued_task(&self) -> Option<TaskId> {
        self.tools()?
            .route_of_kind(Route::EARLIER_TURNS)?
            .task
            .clone()
    }

    /// Whether it was made afterwards from a transcript, when nothing that was supplied could be recorded any more.
    fn is_from_transcript(&self) -> bool {
        self.kernel.first_gap() == Some(Gap::IMPORTED) && self.tools().is_some()
    }

    /// Whether the opens that the kernel saw are this worker's own. A subagent shares its host's process.
    fn answers_for_opens(&self) -> bool {
        self.kernel.attributed() && (self.launch.is_some() || !self.kernel.is_shared())
    }

    /// Whether a file's content may have come on the worker's standard input, with no open of that file.
    fn may_have_had_input(&self) -> bool {
        let stayed_empty = self.end.is_some_and(|end| end.outcome.input_stayed_empty);
        self.launch.is_some_and(|launch| launch.open_input) && !stayed_empty
    }

    fn row(&self) -> RunRow {
        RunRow {
            number: self.number,
            worker: self.worker,
            outcome: self.end.map(|end| end.outcome.clone()),
            returned_at: self.end.map(|end| end.envelope.recorded_at),
            opened: self.end.map(|end| end.opened.clone()).unwrap_or_default(),
            telemetry: self.sources().map(StreamIndex::telemetry).collect(),
        }
    }
}
