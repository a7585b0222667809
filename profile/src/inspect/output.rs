//! What the inspector gives back. Serialized, it is the output of `inspect --format json`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Digest, StoredPath, TaskId,
    event::{HashCheck, KERNEL},
    record::{Handoff, Node, Outcome, is_false},
    report::{Claim, FollowUp},
    vocabulary::{
        Access, Attribution, Coverage, Delivery, Kind, Level, Role, Timing, TimingBasis, Verdict,
    },
};

/// A task's three records, side by side.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Inspection {
    /// The format version.
    pub profile: &'static str,
    /// The task.
    pub task: TaskId,
    /// Always false.
    pub signed: bool,
    /// The task that dispatched it.
    pub parent: Option<TaskId>,
    /// What that task's worker called it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The task that recorded the earlier turns of its agent's conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<TaskId>,
    /// Its working folder.
    pub working_folder: StoredPath,
    /// What its searches found, from which a share of lines is made.
    #[serde(skip)]
    pub conversations: Vec<super::conversation::Conversation>,
    /// Its handoffs.
    pub handoffs: Vec<HandoffRow>,
    /// Its runs.
    pub runs: Vec<RunRow>,
    /// Every report that arrived, but for the unassigned.
    pub reports: Vec<ReportRow>,
    /// A row for every file, but no folder, in any of the three records.
    pub files: Vec<FileRow>,
    /// How each demanded file stood at the last return.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub must_read: Vec<crate::record::DemandResult>,
    /// The diff that was last demanded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub must_read_diff: Option<crate::record::DemandedDiff>,
    /// Whether any lines were demanded, even of a run that has not returned. It is not part of the JSON.
    #[serde(skip)]
    pub has_demands: bool,
    /// What became of each withheld file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<WithheldRow>,
    /// The files that its runs made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputRow>,
    /// The gaps, errors first.
    pub findings: Vec<Finding>,
    /// The tasks that its worker dispatched.
    pub children: Vec<TaskId>,
}

impl Inspection {
    /// How many findings have this level.
    pub fn count(&self, level: Level) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.level == level)
            .count()
    }

    /// How many claims have this verdict.
    pub fn claims(&self, verdict: Verdict) -> usize {
        self.files
            .iter()
            .flat_map(|file| &file.reported)
            .filter(|claim| claim.verdict == verdict)
            .count()
    }
}

/// One handoff.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct HandoffRow {
    /// Its number.
    pub number: u32,
    /// What it does.
    pub kind: Kind,
    /// When it was recorded.
    pub timing: Timing,
    /// What that rests on.
    pub timing_basis: TimingBasis,
    /// Whether the task permits it.
    pub permitted: bool,
    /// Its run.
    pub run: u32,
    /// The time in its record.
    #[schemars(with = "String")]
    pub recorded_at: Timestamp,
    /// How many files it supplies.
    pub files: usize,
    /// Why the task was reassigned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why its message could not be recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_unavailable: Option<String>,
    /// True when its record has keys or tokens masked.
    #[serde(default, skip_serializing_if = "is_false")]
    pub masked: bool,
    /// The task's place in another system's run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Node>,
}

impl From<&Handoff> for HandoffRow {
    fn from(handoff: &Handoff) -> Self {
        Self {
            number: handoff.number,
            kind: handoff.kind,
            timing: handoff.timing,
            timing_basis: handoff.timing_basis,
            permitted: handoff.permitted,
            run: handoff.run,
            recorded_at: handoff.envelope.recorded_at,
            files: handoff.file_count(),
            reason: handoff.reason.clone(),
            message_unavailable: handoff.message_unavailable.clone(),
            masked: handoff.masked,
            node: handoff.node.clone(),
        }
    }
}

/// One run.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RunRow {
    /// Its number.
    pub number: u32,
    /// Its worker.
    pub worker: u32,
    /// How it ended. Null while it has no return.
    #[serde(rename = "return")]
    pub outcome: Option<Outcome>,
    /// When.
    #[schemars(with = "Option<String>")]
    pub returned_at: Option<Timestamp>,
    /// How well each source saw it. The kernel comes first.
    pub telemetry: Vec<Telemetry>,
    /// The `opened` of its return. It is not part of the JSON.
    #[serde(skip)]
    pub opened: Vec<crate::record::OpenedFile>,
}

/// How well one source saw one run.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Telemetry {
    /// The source.
    pub source: String,
    /// How much it saw.
    pub coverage: Coverage,
    /// Whose acts it saw. Null when it saw nothing.
    pub attribution: Option<Attribution>,
    /// Codes for why coverage is not complete.
    pub reasons: Vec<String>,
    /// The recorder's words for those causes.
    pub details: Vec<String>,
}

/// One report.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ReportRow {
    /// Its number.
    pub number: u32,
    /// Its run.
    pub run: u32,
    /// When it arrived.
    #[schemars(with = "String")]
    pub recorded_at: Timestamp,
    /// Whether it could be understood.
    pub valid: bool,
    /// True when another came in the same turn, before the return. Its claims are then left out of `files`.
    pub superseded: bool,
    /// True when it came after the return.
    pub late: bool,
    /// The later messages that it lists.
    pub follow_ups: Vec<FollowUp>,
}

/// One file, by its real path.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FileRow {
    #[serde(flatten)]
    pub path: StoredPath,
    /// What the dispatcher recorded.
    pub supplied: Vec<Supplied>,
    /// What was seen: a `kernel` entry for each run, and one for each other source that saw the file.
    pub observed: Vec<Observed>,
    /// What the worker says.
    pub reported: Vec<Reported>,
}

impl FileRow {
    /// What the kernel saw of it in the last run.
    pub fn latest_access(&self) -> Option<Access> {
        self.observed
            .iter()
            .rfind(|seen| seen.source == KERNEL)
            .map(|seen| seen.access)
    }
}

/// A file in one handoff.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Supplied {
    /// The handoff.
    pub handoff: u32,
    /// What it is for.
    pub role: Role,
    /// How its content reaches the worker.
    pub delivery: Delivery,
    /// The version supplied.
    pub digest: Digest,
    /// When the handoff was recorded.
    pub timing: Timing,
    /// Its size in bytes.
    pub size: u64,
    /// Its line count.
    pub lines: u64,
    /// True when it was supplied as a member of a folder, not by name.
    #[serde(default, skip_serializing_if = "is_false")]
    pub member: bool,
    /// The path that the dispatcher gave, when a symlink makes that differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given: Option<StoredPath>,
    /// Where the recorder found it, when nobody listed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found_in: Option<String>,
    /// How many of its lines its host loads, when that is not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_to_lines: Option<u64>,
}

/// A file in one stream.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Observed {
    /// The run.
    pub run: u32,
    /// The source.
    pub source: String,
    /// Whether it was opened.
    pub access: Access,
    /// A code for why that is `unknown`; for `tools`, why `lines` is null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The programs that opened it, where known.
    pub programs: Vec<String>,
    /// An upper bound on the bytes requested, half-open. Null where unknown.
    pub byte_ranges: Option<Vec<[u64; 2]>>,
    /// An upper bound on the lines returned to the model, inclusive. Null where unknown.
    pub lines: Option<Vec<[u64; 2]>>,
    /// The lines found in the text that the model received, inclusive. Absent where that text was not searched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<Vec<[u64; 2]>>,
    /// The lines whose text is in nothing that the model received, likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_shown: Option<Vec<[u64; 2]>>,
    /// The rest of the lines, likewise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undecided: Vec<[u64; 2]>,
    /// Codes for why lines are undecided. An open set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undecided_because: Vec<String>,
    /// The version that `shown` and `not_shown` are about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// The digests that the sidecar computed.
    pub hash_checks: Vec<HashCheck>,
    /// True when it was seen to be written, replaced or removed.
    pub written: bool,
    /// When its first open was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub first_open: Option<Timestamp>,
}

/// A file in one report.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reported {
    /// The report.
    pub report: u32,
    /// Its run.
    pub run: u32,
    #[serde(flatten)]
    pub claim: Claim,
    /// The folder whose entry covers this file, when it has none of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<StoredPath>,
    /// How the claim stands.
    pub verdict: Verdict,
    /// A code for what the verdict rests on. An open set.
    pub basis: &'static str,
    /// For the basis `subagent`, the task of the subagent that may have been shown what the worker was not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<TaskId>,
}

/// A gap between the records.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// What kind it is. An open set.
    pub code: &'static str,
    /// How much it matters.
    pub level: Level,
    /// Its run. Null when it concerns the whole task.
    pub run: Option<u32>,
    #[serde(flatten)]
    pub path: Option<StoredPath>,
    /// How many files it concerns, when `path` is a folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// The finding in words. It may quote a worker, so treat it as data.
    pub message: String,
}

/// One withheld file, or one file in a withheld folder.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct WithheldRow {
    #[serde(flatten)]
    pub path: StoredPath,
    /// What became of it.
    pub result: crate::vocabulary::WithheldResult,
    /// A code for why that is `unknown`. An open set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// When a handoff first sealed it. It is not part of the JSON.
    #[serde(skip)]
    pub since: Option<Timestamp>,
}

/// One file that one run made.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OutputRow {
    /// The run.
    pub run: u32,
    #[serde(flatten)]
    pub file: crate::record::Output,
}
