//! The lines of a stream after its first.

use derive_new::new;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, StoredPath, TaskId,
    record::is_false,
    vocabulary::{HashResult, Trigger},
};

/// The source whose stream alone can give `not_opened`.
pub const KERNEL: &str = "kernel";

/// The source that says which lines an agent host returned to its model.
pub const TOOLS: &str = "tools";

/// One line of a stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Line {
    #[serde(flatten)]
    pub event: Event,
    /// When the recorder learned of it. Order comes from the place in the stream.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
}

/// Something that a source saw, or could not see.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// From here on, every open through this path, or one under it, is recorded.
    WatchFolder(Place),
    /// From here on, every open of a file that this handoff supplies or withholds is recorded, by whatever name.
    WatchHandoff(Mark),
    /// The worker starts. A watch that begins after this line cannot speak for the time before it.
    Start,
    /// A handoff takes effect. Events above this line happened before it.
    Handoff(Mark),
    /// A regular file was opened or executed. Stored once for each file, process and handoff, a subagent's included.
    FileOpen(Open),
    /// A file was changed. Stored once for each file, process and handoff.
    FileWrite(Write),
    /// The recorder computed a digest and compared it with the sealed one.
    HashVerify(HashVerify),
    /// All the bytes that the worker requested from a file in this run lie within these ranges.
    ByteRanges(ByteRanges),
    /// A rename or a new folder means that `watch_folder` no longer speaks for this path, or those under it.
    PathChange(Place),
    /// An agent host's hooks fire, so the results of this agent's tools are recorded.
    WatchTools,
    /// A tool returned at most these lines of a file.
    LinesReturned(LinesReturned),
    /// The host loaded an instruction file into the agent's context.
    InstructionsLoaded(Place),
    /// This file was named in a message that the agent got and this task does not hold, such as one in its parent's turns.
    NamedInParent(Place),
    /// Content of this file may have come by a route whose lines are not known.
    PathRoute(PathRoute),
    /// Content of any file may have come by a route that is not understood.
    Route(Route),
    /// Something was not watched, anywhere.
    Gap(Gap),
    /// This path, and those under it, were not watched.
    PathGap(PathGap),
    /// The terminator.
    End,
    /// A type that this reader does not know. It makes coverage `partial`.
    #[serde(other, skip_serializing)]
    #[schemars(skip)]
    Unknown,
}

/// An event about a path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Place {
    #[serde(flatten)]
    #[new(into)]
    pub path: StoredPath,
}

/// An event about a handoff.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Mark {
    /// The handoff's number.
    pub handoff: u32,
}

/// An open.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Open {
    #[serde(flatten)]
    #[new(into)]
    pub path: StoredPath,
    /// The process, as the worker numbers it.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The name of its program.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// True when the worker started with the file open. Such an open is the worker's under any attribution.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub inherited: bool,
    /// True when the worker made the file, or inherited it for output only.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub made: bool,
}

/// A change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Write {
    #[serde(flatten)]
    #[new(into)]
    pub path: StoredPath,
    /// The process, as the worker numbers it.
    pub pid: Option<u32>,
    /// `modify`, `replace`, `remove`, `tool` for a call of a host's write tool, or `writable` when it was only open for writing, as for a mapping. An open set.
    #[new(into)]
    pub how: String,
}

/// A hash check.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct HashVerify {
    #[serde(flatten)]
    #[new(into)]
    pub path: StoredPath,
    #[serde(flatten)]
    pub check: HashCheck,
    /// True when it is the digest that the file had at the worker's first open.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub first_open: bool,
}

/// A digest that the recorder computed, and how it compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HashCheck {
    /// Why it was computed.
    pub trigger: Trigger,
    /// The digest. Null when the file was missing.
    pub digest: Option<Digest>,
    /// How it compared with the latest sealed one.
    pub result: HashResult,
}

impl HashCheck {
    /// Compares what was `found` with what was `sealed`.
    pub fn new(trigger: Trigger, found: Option<Digest>, sealed: Digest) -> Self {
        let result = match found {
            None => HashResult::Missing,
            Some(digest) if digest == sealed => HashResult::Match,
            Some(_) => HashResult::Mismatch,
        };
        Self {
            trigger,
            digest: found,
            result,
        }
    }
}

/// The bytes requested from a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct ByteRanges {
    #[serde(flatten)]
    #[new(into)]
    pub path: StoredPath,
    /// Half-open ranges, cut to the file's size.
    pub ranges: Vec<[u64; 2]>,
}

/// Lines that a tool returned.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct LinesReturned {
    #[serde(flatten)]
    #[new(into)]
    pub path: StoredPath,
    /// Inclusive ranges, from 1.
    pub lines: Vec<[u64; 2]>,
    /// How many lines the file had then, if they were counted.
    #[serde(default)]
    pub total: Option<u64>,
}

/// A way in for content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Route {
    /// A code for it: `command`, `tool`, `search`, `prompt`, `parent`, `subagent`, `copy`, `earlier_turns` or `transcript`. An open set.
    #[new(into)]
    pub route: String,
    /// For `subagent`, the subagent's task. For `earlier_turns`, the task that recorded those turns.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// For `transcript`: the agent's text was searched, and the `path_route` events that follow give what was found.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<Box<Search>>,
}

impl Route {
    /// The route of text that is searched for files' lines. It gives no bound on a file that has no `matched` lines.
    pub const TRANSCRIPT: &str = "transcript";
    /// The route through a subagent's answer.
    pub const SUBAGENT: &str = "subagent";
    /// The route through turns from before the task.
    pub const EARLIER_TURNS: &str = "earlier_turns";
    /// The route through the text of a message.
    pub const PROMPT: &str = "prompt";
    /// The route through a parent's turns, with which a subagent starts.
    pub const PARENT: &str = "parent";
}

/// One search of all the text that an agent had received by then.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Search {
    /// The session's transcript: a path, `-`, or a database's path, `#` and a session. Absent if hooks gave the text.
    /// A search with another source is of another conversation, to which nothing found before applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Which of the session's subagents it is about, in the recorder's words. Absent for the main agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// How many pieces of text the agent had, as the recorder counts them.
    pub pieces: u64,
    /// The report with which the agent's turn ended. It is held to this search, and no later report takes its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<u32>,
    /// Why the agent could not report, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cannot_report: Option<String>,
    /// The last handoff whose withheld files were searched for. One of them that gets no `exposure` left no trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld_through: Option<u32>,
    /// True when a file that has no entry left no trace, if the agent's calls named it or it was supplied to a task
    /// above or below this one.
    #[serde(default, skip_serializing_if = "is_false")]
    pub lists_traces: bool,
    /// The code of a reason for which any file may have come, whether or not it has an entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    /// True when the run was still going. A recorder stores no such search.
    #[serde(default, skip_serializing_if = "is_false")]
    pub so_far: bool,
    /// In a task that was made from the transcript, how many prompts and reports it had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub events: Option<u64>,
    /// In such a task, a digest of the pieces, by which the recorder knows them again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// What this agent had of each diff that is demanded of its task, or of one above it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diffs: Vec<SearchedDiff>,
}

/// What one agent had of a demanded diff.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct SearchedDiff {
    /// As the handoff's `must_read_diff` has it.
    pub digest: Digest,
    /// A file for which the line had no room is left out, and nothing is known of it.
    pub files: Vec<crate::record::DemandResult>,
}

/// Which lines of one version of a file were found in the text that a model received.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MatchedLines {
    /// The version. Null for a file that has no lines to search for, such as an image.
    pub digest: Option<Digest>,
    /// The lines whose text reached the model as these lines of this file. Inclusive ranges, from 1.
    pub shown: Vec<[u64; 2]>,
    /// The lines whose text is in nothing that the model received.
    pub not_shown: Vec<[u64; 2]>,
    /// The rest of the lines that count.
    pub undecided: Vec<[u64; 2]>,
    /// Codes for why lines are undecided, or why a file with no lines may have come. An open set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// Lines of `not_shown` that were ruled out by their own text, and not by their neighbours'.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub telling: Vec<[u64; 2]>,
    /// Blank lines that may have been printed unnoticed, as when a host trims a result. They are in `not_shown` or `undecided`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blank: Vec<[u64; 2]>,
    /// True when all that the agent's tools returned is known to be the lines of some file.
    #[serde(default, skip_serializing_if = "is_false")]
    pub conclusive: bool,
    /// True when this version came into being so late that the agent may have had an earlier one.
    #[serde(default, skip_serializing_if = "is_false")]
    pub changed: bool,
    /// True when another version of the file is known to have come.
    #[serde(default, skip_serializing_if = "is_false")]
    pub other_version_shown: bool,
    /// True when a call that has the file's name returned text which could be another version.
    #[serde(default, skip_serializing_if = "is_false")]
    pub other_version_possible: bool,
    /// True when the file is nothing to this task, but some of its lines are undecided. That bears on a sum over several tasks.
    #[serde(default, skip_serializing_if = "is_false")]
    pub only_for_sums: bool,
}

/// A way in for one file's content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct PathRoute {
    #[serde(flatten)]
    #[new(into)]
    pub path: StoredPath,
    #[serde(flatten)]
    pub route: Route,
    /// What the last search found, for one version. The entries of a later search take the place of all earlier ones.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched: Option<Box<MatchedLines>>,
    /// For a withheld file, what the last search found of its own text.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exposure: Option<Box<crate::record::Exposure>>,
}

/// A failure to watch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Gap {
    /// A code for the cause. An open set.
    #[new(into)]
    pub reason: String,
    /// The cause in words.
    #[new(into)]
    #[serde(default)]
    pub detail: String,
}

impl Gap {
    /// The reason in the `kernel` stream of a task that was made from another system's records.
    pub const IMPORTED: &str = "imported";
}

/// A failure to watch one path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct PathGap {
    #[serde(flatten)]
    #[new(into)]
    pub path: StoredPath,
    #[serde(flatten)]
    pub gap: Gap,
}
