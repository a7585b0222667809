//! The files that a run made, and those that they may rest on.

use derive_new::new;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, StoredPath};

/// A file that a run made, as it stood at the return. Its `path` is the real one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Output {
    #[serde(flatten)]
    pub path: StoredPath,
    /// The digest of its bytes.
    pub digest: Digest,
    /// Its size in bytes.
    pub size: u64,
    /// How that is known: it was `declared`, the `kernel` saw the write, a host's write `tool` made it, or the worker `inherited` it for output. An open set.
    pub known_by: Vec<String>,
}

/// A declared output that the run did not make.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct UnmadeOutput {
    #[serde(flatten)]
    pub path: StoredPath,
    /// Why: it is `missing`, `unchanged` or `unreadable`. An open set.
    #[new(into)]
    pub reason: String,
}

/// A file that the worker opened and nobody supplied, as it stood at the return. Its `path` is the real one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct OpenedFile {
    #[serde(flatten)]
    pub path: StoredPath,
    /// The digest of its bytes.
    pub digest: Digest,
}
