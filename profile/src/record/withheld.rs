//! What a worker is not meant to see.

use derive_new::new;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Manifest, is_false};
use crate::StoredPath;

/// A file or a folder that the worker is not meant to see. Nothing enforces that. Its `path` is the real one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Withheld {
    #[serde(flatten)]
    pub path: StoredPath,
    /// The file itself, or those in the folder. It is empty if nothing is there any more.
    pub manifest: Manifest,
    /// True for a folder.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub folder: bool,
    /// True when an earlier handoff or the parent's task withheld it, and this one only seals it again.
    #[new(default)]
    #[serde(default, skip_serializing_if = "is_false")]
    pub carried: bool,
    /// When it was first withheld, from this task or from one above it. A file made since then may come from it.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    /// Those of the files whose own text is in this handoff's message or command.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quoted: Vec<Quoted>,
}

/// A withheld file of which a handoff's message has some text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Quoted {
    #[serde(flatten)]
    pub path: StoredPath,
    #[serde(flatten)]
    pub exposure: Exposure,
}

/// A sign that a withheld file's own text came, or may have come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Exposure {
    /// How many of its telling lines came that no permitted file explains.
    pub own_lines: u64,
    /// A code for why that proves nothing either way. Absent when the lines are enough to call the file shown. An open set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

impl Exposure {
    /// The doubt about a file that has no lines to search for, and that a call may have returned.
    pub const NO_LINES: &str = "no_lines";
    /// The doubt about a file that has no text to compare, and that no call named. Any program may have printed it.
    pub const NO_TEXT: &'static str = "no_text";
}
