//! The records that are written once: the task, its handoffs, arrivals and returns, and its children.

mod handoff;
mod manifest;
mod must_read;
mod output;
mod withheld;

use derive_new::new;
pub use handoff::{Exclusion, Folder, Handoff, Item, Launch, Node, Payload, Sealed};
use jiff::Timestamp;
pub use manifest::Manifest;
pub use must_read::{
    ChangeResult, Demand, DemandResult, DemandedChange, DemandedDiff, LineStates, NotRequired,
    is_review_enough,
};
pub use output::{OpenedFile, Output, UnmadeOutput};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use withheld::{Exposure, Quoted, Withheld};

use crate::{Digest, PROFILE, StoredPath, TaskId, vocabulary::Attribution};

pub(crate) fn is_false(value: &bool) -> bool {
    !value
}

/// The keys that every record starts with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Envelope {
    /// The format version, `sidelight/1`.
    pub profile: String,
    /// Which record this is.
    pub record: String,
    /// The task that it belongs to.
    pub task: TaskId,
    /// The program that wrote it, and its version.
    pub producer: String,
    /// When it was written, by the writer's clock. Order comes from `sequence`, never from this.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub recorded_at: Timestamp,
}

impl Envelope {
    /// An envelope dated now. The writer fills in `record`.
    pub fn new(task: TaskId, producer: &str) -> Self {
        let profile = PROFILE.to_owned();
        let producer = producer.to_owned();
        Self {
            profile,
            record: String::new(),
            task,
            producer,
            recorded_at: Timestamp::now(),
        }
    }
}

/// A record's place in its task's chain.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Link {
    /// Its place among the task's handoffs, arrivals and returns, from 1.
    pub sequence: u32,
    /// The digest of the record before it, or of `task.json` for the first.
    pub previous: Digest,
    /// True when the record ends with its `checksum`.
    #[serde(default, skip_serializing_if = "is_false")]
    pub checksummed: bool,
    /// The last key, on a line of its own: the digest of the file's bytes before the comma that precedes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksum: Option<Digest>,
}

impl Default for Link {
    /// A placeholder, which the writer replaces under the task's lock.
    fn default() -> Self {
        Self {
            sequence: 0,
            previous: Digest::of(b""),
            checksummed: false,
            checksum: None,
        }
    }
}

/// A task's identity, and what it permits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Task {
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The task of the worker that dispatched this one.
    #[new(default)]
    #[serde(default)]
    pub parent: Option<TaskId>,
    /// A random word that tells this task from others of its id, as in another store.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nonce: Option<String>,
    /// The `nonce` of its parent.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_nonce: Option<String>,
    /// What that worker called this one, as a host's agent names a subagent.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where a report's relative paths start.
    pub working_folder: StoredPath,
    /// Whether a follow-up is permitted.
    #[new(value = "true")]
    pub permits_follow_up: bool,
    /// Whether a reassignment is permitted.
    #[new(value = "true")]
    pub permits_reassignment: bool,
    #[new(default)]
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// Another system's receipt for a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Receipt {
    #[serde(flatten)]
    pub path: StoredPath,
    /// Its place among the node's receipts, from 1.
    pub number: u64,
    /// Its own hash. Null when it has none, or had not been written by the return.
    #[new(default)]
    #[serde(default)]
    pub content_hash: Option<String>,
    /// Its status, in that system's words.
    #[new(default)]
    #[serde(default)]
    pub status: Option<String>,
}

/// The receipt for a report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Arrival {
    #[serde(flatten)]
    pub envelope: Envelope,
    #[new(default)]
    #[serde(flatten)]
    pub link: Link,
    /// The number in its file name, and in the report's.
    #[new(default)]
    pub number: u32,
    /// The latest run when it came.
    pub run: u32,
    /// How it came: `file`, `command` or `mcp`. An open set. One that is `unassigned` may be any subagent's, and is no run's report.
    #[new(into)]
    pub channel: String,
    /// The digest of the report. Null when it was refused.
    #[new(default)]
    pub digest: Option<Digest>,
    /// Why its bytes were not kept.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    /// What each path in the report led to when it came.
    #[new(default)]
    #[serde(default)]
    pub paths: Vec<Resolved>,
    /// True when a claim on a file that nobody supplied is held to the kernel's stream too.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub checks_unsupplied: bool,
    /// True when secrets in the report stand as `[masked]`. The `digest` is of the bytes that are stored.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub masked: bool,
    #[new(default)]
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Arrival {
    /// The channel of a report whose agent is not known.
    pub const UNASSIGNED: &str = "unassigned";
}

/// What a path in a report led to. Its `path` is the real one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Resolved {
    #[serde(flatten)]
    pub path: StoredPath,
    /// The path as the report has it.
    pub written: StoredPath,
    /// True for a folder.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub folder: bool,
    /// True when it had more than one hard link.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub linked: bool,
    /// True when nothing was there.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub missing: bool,
    /// True for a file of no bytes.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub empty: bool,
    /// True when it could be a supplied file under a new name: one of those is gone, and this one has changed since.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub maybe_renamed: bool,
    /// The digests of the versions that the entry's `prior` task reported reading.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prior_readings: Vec<Digest>,
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Return {
    #[serde(flatten)]
    pub envelope: Envelope,
    #[new(default)]
    #[serde(flatten)]
    pub link: Link,
    /// The run, which is also the number in its file name.
    pub run: u32,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The number of the run's report: the last to arrive before this record.
    #[new(default)]
    pub report: Option<u32>,
    /// The run's streams as they stood.
    #[new(default)]
    pub streams: Vec<StreamSeal>,
    /// How each demand of the run stood, by the `tools` streams of this task and of those below it.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub must_read: Vec<DemandResult>,
    /// The files that the run made.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<Output>,
    /// The declared outputs that it did not make.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs_unmade: Vec<UnmadeOutput>,
    /// The recorder's limit in words, if it was reached, so that `outputs` lacks some files.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs_limit: Option<String>,
    /// For a run with outputs and no transcript, the other files that it opened. Git's own opens are left out.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opened: Vec<OpenedFile>,
    /// True when `opened` lacks some files, as there were too many to hash, or another process changed them during the run.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub opened_limited: bool,
    /// The tasks that the worker had dispatched by then. Each has a `child` record.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<TaskId>,
    #[new(default)]
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// How a worker ended. All of it is absent when something else ran the worker.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// Its exit code.
    #[serde(default)]
    pub exit_code: Option<i32>,
    /// The signal that killed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    /// Why its program could not be started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How many of its processes lived on. They are not observed after the return.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_running: Option<u32>,
    /// True when its launch has `open_input`, and nothing came that way.
    #[serde(default, skip_serializing_if = "is_false")]
    pub input_stayed_empty: bool,
    /// The receipt of the task's node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

/// A stream at the moment of the return.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StreamSeal {
    /// The stream's source.
    pub source: String,
    /// Its length in bytes.
    pub size: u64,
    /// The digest of those bytes.
    pub digest: Digest,
}

/// The first line of a stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Observation {
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The run.
    pub run: u32,
    /// What observed: `kernel` or `tools`. An open set.
    #[new(into)]
    pub source: String,
    /// Whose acts it holds. Null when nothing was watched.
    pub attribution: Option<Attribution>,
    #[new(default)]
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// A note that this task's worker dispatched another task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Child {
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The other task, which is also the name of this file.
    pub child: TaskId,
    /// The other task's folder, when it was made in another store.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<StoredPath>,
}
