//! The answer of `coverage`.

use std::{collections::BTreeSet, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sidelight_lines::{Doubt, LineEvidence, Part, Parts};
use sidelight_profile::{Digest, LineSet, StoredPath, record::NotRequired};

use crate::{
    change::{Change, ChangedFile, ItemKind},
    query::{counts::Counts, sessions::SessionRow},
};

/// Serialized, it is the output of `coverage --format json`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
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
    /// The changed files of which nothing need be shown.
    pub not_required: Vec<NotRequired>,
    /// The sessions that it is about.
    pub sessions: Vec<SessionRow>,
    /// Present if a diff was asked about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<DiffSummary>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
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
    /// How many of the wanted lines it was shown.
    pub shown: u64,
    /// The start of its first message, masked.
    pub prompt: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FileCoverage {
    #[serde(flatten)]
    pub path: StoredPath,
    pub digest: Digest,
    #[schemars(with = "Ranges")]
    pub wanted: LineSet,
    #[schemars(with = "Ranges")]
    pub shown: LineSet,
    #[schemars(with = "Ranges")]
    pub not_shown: LineSet,
    #[schemars(with = "Ranges")]
    pub undecided: LineSet,
    #[schemars(with = "Ranges")]
    pub written: LineSet,
    pub shown_to: Vec<String>,
    /// Why lines are undecided.
    #[schemars(with = "Vec<String>")]
    pub reasons: BTreeSet<Doubt>,
    /// With a diff, the lines above are those that it adds, and these are those that it removes, by the base's numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed: Option<Box<Removed>>,
    /// A change that has no lines. It counts as one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<Item>,
    /// The name that it has in the diff's base, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// Whether all of its lines that came were hits of a search.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_searched: bool,
    /// What only the page needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub detail: Option<Box<FileDetail>>,
}

/// Inclusive ranges of lines, from 1.
pub type Ranges = Vec<[u64; 2]>;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Removed {
    #[schemars(with = "Ranges")]
    pub wanted: LineSet,
    #[schemars(with = "Ranges")]
    pub shown: LineSet,
    #[schemars(with = "Ranges")]
    pub not_shown: LineSet,
    #[schemars(with = "Ranges")]
    pub undecided: LineSet,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    pub kind: ItemKind,
    pub state: State,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DiffSummary {
    pub revisions: String,
    pub removed_lines: u64,
    pub binary_files: u64,
    /// How many of its lines were shown to an agent that had written or removed them.
    pub shown_to_author: u64,
}

impl DiffSummary {
    pub(super) fn of(change: &Change) -> Self {
        Self {
            revisions: change.revisions.clone(),
            removed_lines: change
                .files
                .iter()
                .map(|file| file.wanted[Part::Removed].count())
                .sum(),
            binary_files: change
                .files
                .iter()
                .filter(|file| file.item == Some(ItemKind::Binary))
                .count() as u64,
            shown_to_author: 0,
        }
    }
}

impl FileCoverage {
    pub fn of_change(file: &ChangedFile, parts: &Parts<LineEvidence>) -> Self {
        let (removed, item) = (&parts[Part::Removed], &parts[Part::Item]);
        let state = match (item.shown.is_empty(), item.undecided.is_empty()) {
            (false, _) => State::Shown,
            (true, true) => State::NotShown,
            (true, false) => State::Undecided,
        };
        Self {
            removed: Some(Box::new(Removed {
                wanted: removed.all_lines(),
                shown: removed.shown.clone(),
                not_shown: removed.not_shown.clone(),
                undecided: removed.undecided.clone(),
            })),
            item: file.item.map(|kind| Item { kind, state }),
            renamed_from: (file.old_name != file.name).then(|| file.old_name.clone()),
            reasons: parts
                .0
                .iter()
                .flat_map(|lines| &lines.doubts)
                .copied()
                .collect(),
            ..Self::new(&file.path, file.digest(), &parts[Part::Added])
        }
    }

    /// The lines are copied, which leaves no spare room in an answer of many files.
    pub(super) fn new(path: &Path, digest: Digest, lines: &LineEvidence) -> Self {
        Self {
            path: path.into(),
            digest,
            wanted: lines.all_lines().clone(),
            shown: lines.shown.clone(),
            not_shown: lines.not_shown.clone(),
            undecided: lines.undecided.clone(),
            written: lines.written.clone(),
            shown_to: Vec::new(),
            reasons: lines.doubts.clone(),
            removed: None,
            item: None,
            renamed_from: None,
            only_searched: false,
            detail: None,
        }
    }

    /// The lines that do not count as shown.
    pub fn missing(&self) -> LineSet {
        self.not_shown.union(&self.undecided)
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::new(
            self.shown.count(),
            self.not_shown.count(),
            self.undecided.count(),
        );
        counts.written = self.written.count();
        if let Some(removed) = &self.removed {
            counts.add(Counts::new(
                removed.shown.count(),
                removed.not_shown.count(),
                removed.undecided.count(),
            ));
        }
        if let Some(item) = self.item {
            let one_if = |state| u64::from(item.state == state);
            counts.add(Counts::new(
                one_if(State::Shown),
                one_if(State::NotShown),
                one_if(State::Undecided),
            ));
        }
        counts
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ApartRow {
    #[serde(flatten)]
    pub path: StoredPath,
    pub state: State,
    /// `binary`, or why it could not be read.
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Shown,
    NotShown,
    Undecided,
}

pub const BINARY: &str = "binary";

#[derive(Serialize, Deserialize)]
pub struct FileDetail {
    /// Each agent of `shown_to`, with the wanted lines that it was shown.
    pub by_agent: Vec<(String, LineSet)>,
    pub source: SourceText,
    /// The text of each removed line, masked, if the source is there.
    pub removed: Vec<String>,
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

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceText {
    Masked(String),
    LeftOut(LeftOut),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    Outside,
    Ignored,
    Credentials,
    TooLarge,
    PageIsFull,
    Changed,
}

impl LeftOut {
    /// The end of a sentence that starts "Its source is left out, because".
    pub fn words(self) -> &'static str {
        match self {
            Self::Outside => "it is outside the folder",
            Self::Ignored => "it is an ignored file",
            Self::Credentials => "such a file holds credentials",
            Self::TooLarge => "it is larger than 2 MiB",
            Self::PageIsFull => {
                "the page holds 48 MiB of source already. --path makes a page of fewer files"
            }
            Self::Changed => "it changed while the page was being made",
        }
    }
}
