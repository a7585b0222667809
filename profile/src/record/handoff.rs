//! A handoff, and the files that it seals.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use derive_new::new;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use super::{Envelope, Link, Manifest, is_false};
use crate::{
    Digest, Invalid, StoredPath, limits,
    vocabulary::{Delivery, Kind, Role, Timing, TimingBasis},
};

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
    /// True when secrets stand as `[masked]` in its command, message, reason, texts or payload. A file's digest stays that of the file.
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
    /// The lines that must be shown by the end of the run that it starts. It repeats the demands of earlier runs.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub must_read: Vec<super::Demand>,
    /// The diff that some of those demands are of.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub must_read_diff: Option<super::DemandedDiff>,
    /// What the worker is not meant to see. It repeats what earlier handoffs and the parent's task withheld.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<super::Withheld>,
    /// The files and folders that the run which it starts is to make.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub produces: Vec<StoredPath>,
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
    /// What stands for a key or a token in one that is `masked`.
    pub const MASK: &str = "[masked]";

    /// Every file that it supplies: the named ones, then the members of its folders.
    pub fn files(&self) -> impl Iterator<Item = Cow<'_, Sealed>> {
        let members = self
            .folders
            .iter()
            .flat_map(|folder| folder.manifest.iter())
            .map(Cow::Owned);
        self.items
            .iter()
            .map(|item| Cow::Borrowed(&item.file))
            .chain(members)
    }

    /// How many those are.
    pub fn file_count(&self) -> usize {
        self.items.len()
            + self
                .folders
                .iter()
                .map(|folder| folder.manifest.len())
                .sum::<usize>()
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

/// How a worker was started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Launch {
    /// The program and its arguments. Bytes that are not UTF-8 show as U+FFFD.
    pub command: Vec<String>,
    /// The folders named for watching.
    #[serde(default)]
    pub watch: Vec<StoredPath>,
    /// Where a new worker's relative paths start, when that is not the task's working folder.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_folder: Option<StoredPath>,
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
    /// True when the worker's standard input could bring it text that is no supplied file.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub open_input: bool,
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
    /// The text of a contract or an instruction file. That of an input, or of personal instructions, is not stored.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Its exact bytes, present only when `text` does not give them and nothing in it is masked.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_base64: Option<String>,
}

impl Item {
    /// Stores `bytes` as the item's text, losing nothing.
    pub fn set_text(&mut self, bytes: &[u8]) {
        let text = crate::text::decode(bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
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
    /// True when the worker was given the folder as a whole, so that a file which it gains later is a change of input.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub lists_all: bool,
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
    /// Why: `ignored`, `version_control`, `store`, `symlink`, `special_file`, `vanished` or `withheld`. An open set.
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
        let (_, text) =
            crate::text::json(bytes, limits::PAYLOAD_BYTES, crate::text::JsonSyntax::Json)?;
        // Line breaks lie only between tokens, so dropping them changes no value.
        RawValue::from_string(text.replace(['\r', '\n'], ""))
            .map(Self)
            .map_err(|error| Invalid(error.to_string()))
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
