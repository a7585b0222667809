//! The records that are written once: the task, its handoffs, arrivals and returns, and its children.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use derive_new::new;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

pub use crate::manifest::Manifest;
use crate::{
    Digest, Invalid, PROFILE, StoredPath, TaskId, limits,
    vocabulary::{Attribution, Delivery, Kind, Role, Timing, TimingBasis},
};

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
        let (profile, producer) = (PROFILE.to_owned(), producer.to_owned());
        Self { profile, record: String::new(), task, producer, recorded_at: Timestamp::now() }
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
}

impl Default for Link {
    /// A placeholder, which the writer replaces under the task's lock.
    fn default() -> Self {
        Self { sequence: 0, previous: Digest::of(b"") }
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

/// What a dispatcher gave the worker at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Handoff {
    #[serde(flatten)]
    pub envelope: Envelope,
    #[new(default)]
    #[serde(flatten)]
    pub link: Link,
    /// The number in its file name.
    #[new(default)]
    pub number: u32,
    /// What it does.
    pub kind: Kind,
    /// When it was recorded.
    pub timing: Timing,
    /// What that rests on.
    pub timing_basis: TimingBasis,
    /// False when the task forbids a handoff of this kind.
    #[new(value = "true")]
    pub permitted: bool,
    /// The run that it starts or falls in, from 1.
    #[new(value = "1")]
    pub run: u32,
    /// The worker that it addresses, from 1.
    #[new(value = "1")]
    pub worker: u32,
    /// How the worker was started, when the recorder started it.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<Launch>,
    /// Why the task was reassigned.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the worker was told.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The file that the message was read from.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_file: Option<StoredPath>,
    /// Why the message could not be recorded, such as `encrypted`. Which files it names is then unknown.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_unavailable: Option<String>,
    /// True when words that look like keys or tokens stand as `[masked]` in its command, message or reason.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub masked: bool,
    /// True when the recorder looked for files in the message. It may have missed one that the message mentions.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub scanned: bool,
    /// The files supplied by name.
    #[new(default)]
    pub items: Vec<Item>,
    /// The folders supplied.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<Folder>,
    /// What an earlier handoff supplied, and this one could not seal again.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_carried: Vec<StoredPath>,
    /// The task's place in another system's run.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Node>,
    /// Any JSON that the dispatcher attached.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Payload>,
    #[new(default)]
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Handoff {
    /// Every file that it supplies: the named ones, then the members of its folders.
    pub fn files(&self) -> impl Iterator<Item = Cow<'_, Sealed>> {
        let members = self.folders.iter().flat_map(|folder| folder.manifest.iter()).map(Cow::Owned);
        self.items.iter().map(|item| Cow::Borrowed(&item.file)).chain(members)
    }

    /// How many those are.
    pub fn file_count(&self) -> usize {
        self.items.len() + self.folders.iter().map(|folder| folder.manifest.len()).sum::<usize>()
    }
}

/// A node in the run of another system, such as OpenProse.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Node {
    /// The system.
    #[new(into)]
    pub system: String,
    /// The run's folder.
    pub run_folder: StoredPath,
    /// The node.
    #[new(into)]
    pub name: String,
    /// How many receipts the node had before this handoff.
    pub earlier_receipts: u64,
    /// That system's fingerprints, by name. They are not digests of files, and no sign that anything was read.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opaque_tokens: Vec<[String; 2]>,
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

/// How a worker was started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Launch {
    /// The program and its arguments. Bytes that are not UTF-8 show as U+FFFD.
    pub command: Vec<String>,
    /// The folders named for watching.
    #[serde(default)]
    pub watch: Vec<StoredPath>,
    /// Path endings that mark an instruction file. One that ends in `/` names a folder of them.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instruction_names: Vec<String>,
    /// The name of the adapter.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapter: Option<String>,
    /// Programs that open files which no model sees.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incidental_programs: Vec<String>,
}

/// One version of one file. Its `path` is the real one, with symlinks resolved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Sealed {
    #[serde(flatten)]
    pub path: StoredPath,
    /// The digest of its bytes.
    pub digest: Digest,
    /// Its size in bytes.
    pub size: u64,
    /// Its lines, counting a last one that has no newline.
    pub lines: u64,
    /// How its content reaches the worker.
    #[new(value = "Delivery::Path")]
    pub delivery: Delivery,
    /// True when it had more than one hard link, so that a watch on its folder can miss an open.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub linked: bool,
    /// An opaque summary of its inode, size and times, which tells whether it looks changed.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
}

/// A file supplied by name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Item {
    #[serde(flatten)]
    pub file: Sealed,
    /// What it is for.
    pub role: Role,
    /// The path that the dispatcher gave, when a symlink makes that differ.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given: Option<StoredPath>,
    /// True when an earlier handoff supplied it, and this one only seals it again.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub carried: bool,
    /// Where the recorder found it, when nobody listed it: in the `message`, or by the `adapter`. An open set.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found_in: Option<String>,
    /// True when the contract or the instructions hold its text, or a scanned message holds some of it.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub quoted: bool,
    /// For an instruction file that its host cuts short: how many of its lines fit.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_to_lines: Option<u64>,
    /// The text of a contract or an instruction file. An input's is never stored.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Its exact bytes, present only when `text` does not give them.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_base64: Option<String>,
}

impl Item {
    /// Stores `bytes` as the item's text, losing nothing.
    pub fn set_text(&mut self, bytes: &[u8]) {
        let text = crate::text::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
        self.text_base64 = (text.as_bytes() != bytes).then(|| BASE64_STANDARD.encode(bytes));
        self.text = Some(text);
    }
}

/// A folder supplied as input. Its `path` is the real one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Folder {
    #[serde(flatten)]
    pub path: StoredPath,
    /// True when an earlier handoff supplied it, and this one only seals it again.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub carried: bool,
    /// What lies in it and was not supplied. A folder here stands for all that is under it.
    pub exclusions: Vec<Exclusion>,
    /// The files supplied.
    pub manifest: Manifest,
}

/// Something in a supplied folder that was left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Exclusion {
    #[serde(flatten)]
    pub path: StoredPath,
    /// Why: `ignored`, `version_control`, `store`, `symlink`, `special_file` or `vanished`. An open set.
    #[new(into)]
    pub reason: String,
}

/// Any JSON value, kept digit for digit.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Payload(#[schemars(with = "Value")] Box<RawValue>);

impl Payload {
    /// Reads a payload in any encoding that a report may have.
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        let (_, text) = crate::text::json(bytes, limits::PAYLOAD_BYTES)?;
        // Line breaks lie only between tokens, so dropping them changes no value.
        RawValue::from_string(text.replace(['\r', '\n'], "")).map(Self).map_err(|e| Invalid(e.to_string()))
    }

    /// Its JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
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
}
