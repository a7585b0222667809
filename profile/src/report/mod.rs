//! The worker's report: a claim, read generously and never repaired on disk.

mod draft;
mod find;
mod repeats;
mod spelling;

pub use find::find_in;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Digest, Invalid, StoredPath, limits,
    text::JsonSyntax,
    vocabulary::{Origin, Scope},
};

/// What a worker says it read.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// One entry for each file or folder.
    pub files: Vec<Entry>,
    /// The later messages that the worker received.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<FollowUp>,
    /// Any JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Value>,
    /// True for a `reported_review_scope`, whose keys may be the names of inputs and not paths.
    #[serde(skip)]
    pub by_name: bool,
}

/// A claim about one file, or about a folder's supplied members that have no entry of their own.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Entry {
    #[serde(flatten)]
    pub path: StoredPath,
    #[serde(flatten)]
    pub claim: Claim,
}

/// What is claimed.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Claim {
    /// How much was read.
    pub scope: Scope,
    /// Which parts, for `selected_sections`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Section>,
    /// The version that the claim is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// Why, in the worker's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How the worker came by the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// How the content came, when not by opening the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// The earlier task, for `reused_prior`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prior: Option<String>,
}

/// A part of a file.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Section {
    /// Its first and last line, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<[u64; 2]>,
    /// Its heading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
}

/// A message that came after the dispatch.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FollowUp {
    /// What it said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The paths of the files that it handed over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

impl Report {
    /// Reads a report in any accepted spelling. The error says where it is wrong.
    ///
    /// ```
    /// use sidelight_profile::{report::Report, vocabulary::Scope};
    ///
    /// let report = Report::read(br#"{"files": [{"path": "A.md", "scope": "Partial", "sections": "10-14"},]}"#)?;
    /// assert_eq!(report.files[0].claim.scope, Scope::SelectedSections);
    /// assert_eq!(report.files[0].claim.sections[0].lines, Some([10, 14]));
    /// # Ok::<(), sidelight_profile::Invalid>(())
    /// ```
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        Self::in_dialect(bytes, JsonSyntax::Commented)
    }

    /// As [`Report::read`], but a comment or a trailing comma is an error.
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        Self::in_dialect(bytes, JsonSyntax::Json)
    }

    fn in_dialect(bytes: &[u8], dialect: JsonSyntax) -> Result<Self, Invalid> {
        crate::text::check_size(bytes, limits::REPORT_BYTES)?;
        let whole = crate::text::decode(bytes)?;
        let place = find::place_in(&whole, dialect)?;
        // Blank lines stand for what came before, so that an error gives the right line.
        let json = "\n".repeat(whole[..place.start].matches('\n').count()) + &whole[place];
        Self::of_json(&json, draft::part_of(&whole).is_some(), dialect)
    }

    /// `is_draft` says that the text around it has named it as OpenProse's draft.
    fn of_json(json: &str, is_draft: bool, dialect: JsonSyntax) -> Result<Self, Invalid> {
        // Markdown puts this mark before each line of a quotation. No line of JSON starts with it.
        let json = json.replace("\n>", "\n ");
        let (value, text) = crate::text::json(json.as_bytes(), usize::MAX, dialect)?;
        repeats::check(&text)?;
        let translated = draft::translate(&value, is_draft);
        Ok(Self {
            by_name: translated.is_some(),
            ..spelling::report(translated.as_ref().unwrap_or(&value))?
        })
    }
}
