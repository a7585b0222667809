//! The answer of `coverage`.

use std::{collections::BTreeSet, path::Path};

use serde::{Deserialize, Serialize};
use sidelight_lines::{Doubt, LineEvidence};
use sidelight_profile::{
    Digest, LineSet, StoredPath,
    inspect::{KnownLines, Share},
};

use super::source::SourceText;
use crate::query::diff::DiffSummary;

/// Serialized, it is the output of `coverage --format json`.
#[derive(Default, Serialize, Deserialize)]
pub struct Coverage {
    /// Whether the files are those of which a line was shown, and not ones that were asked for or supplied.
    #[serde(skip)]
    pub is_of_touched_files: bool,
    /// The tasks and the transcripts that were read, those of subagents too.
    pub sources: Vec<String>,
    pub agents: Vec<AgentRow>,
    pub total: Counts,
    pub files: Vec<FileCoverage>,
    /// The wanted files that have no lines, or could not be read.
    pub counted_apart: Vec<ApartRow>,
    /// What the diff has besides the wanted lines, if one was asked about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<DiffSummary>,
}

#[derive(Serialize, Deserialize)]
pub struct AgentRow {
    pub name: String,
    /// For a task, what its parent called it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The host's id for it.
    pub id: Option<String>,
    pub parent: Option<String>,
    /// Null if its transcript is missing.
    pub source: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub lines: u64,
    pub shown: u64,
    pub not_shown: u64,
    pub undecided: u64,
    /// The undecided lines that an agent wrote itself.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub written: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl From<&Share> for Counts {
    fn from(share: &Share) -> Self {
        Self::new(share.shown, share.not_shown, share.undecided)
    }
}

impl From<&KnownLines> for Counts {
    fn from(lines: &KnownLines) -> Self {
        Self::new(
            lines.shown.count(),
            lines.not_shown.count(),
            lines.undecided.count(),
        )
    }
}

impl Counts {
    fn new(shown: u64, not_shown: u64, undecided: u64) -> Self {
        Self {
            lines: shown.saturating_add(not_shown).saturating_add(undecided),
            shown,
            not_shown,
            undecided,
            written: 0,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.lines += other.lines;
        self.shown += other.shown;
        self.not_shown += other.not_shown;
        self.undecided += other.undecided;
        self.written += other.written;
    }
}

#[derive(Serialize, Deserialize)]
pub struct FileCoverage {
    #[serde(flatten)]
    pub path: StoredPath,
    pub digest: Digest,
    pub wanted: LineSet,
    pub shown: LineSet,
    pub not_shown: LineSet,
    pub undecided: LineSet,
    pub written: LineSet,
    pub shown_to: Vec<String>,
    /// Why lines are undecided.
    pub reasons: BTreeSet<Doubt>,
    /// What only the page needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<FileDetail>,
}

impl FileCoverage {
    pub(super) fn new(path: &Path, digest: Digest, lines: LineEvidence) -> Self {
        Self {
            path: path.into(),
            digest,
            wanted: lines.all_lines(),
            shown: lines.shown,
            not_shown: lines.not_shown,
            undecided: lines.undecided,
            written: lines.written,
            shown_to: Vec::new(),
            reasons: lines.doubts,
            detail: None,
        }
    }

    /// Leaves out all but these lines.
    pub(super) fn narrow_to(&mut self, lines: &LineSet) {
        for set in [
            &mut self.wanted,
            &mut self.shown,
            &mut self.not_shown,
            &mut self.undecided,
            &mut self.written,
        ] {
            *set = set.intersection(lines);
        }
        if self.undecided.is_empty() {
            self.reasons.clear();
        }
    }

    /// The lines that do not count as shown.
    pub fn missing(&self) -> LineSet {
        self.not_shown.union(&self.undecided)
    }

    pub fn counts(&self) -> Counts {
        Counts {
            lines: self.wanted.count(),
            shown: self.shown.count(),
            not_shown: self.not_shown.count(),
            undecided: self.undecided.count(),
            written: self.written.count(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ApartRow {
    #[serde(flatten)]
    pub path: StoredPath,
    pub state: ApartState,
    /// `binary`, or why it could not be read.
    pub reason: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApartState {
    NotShown,
    Undecided,
}

pub const BINARY: &str = "binary";

#[derive(Serialize, Deserialize)]
pub struct FileDetail {
    /// Each agent of `shown_to`, with the wanted lines that it was shown.
    pub by_agent: Vec<(String, LineSet)>,
    pub source: SourceText,
}

impl Coverage {
    /// An agent's name as people know it.
    pub fn label_of(&self, name: &str) -> String {
        match self
            .agents
            .iter()
            .find(|agent| agent.name == name)
            .and_then(|agent| agent.label.as_ref())
        {
            Some(label) => format!("{label} ({name})"),
            None => name.to_owned(),
        }
    }
}
