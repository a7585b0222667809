//! `check`: whether a change has been reviewed, and what a session's answers rest on.

mod answers;
mod authored;
mod review;
pub mod warnings;

pub use answers::check_answers;
pub use review::{NoReview, check_review};
use schemars::JsonSchema;
use serde::Serialize;
use sidelight_profile::{LineSet, Percent, vocabulary::Level};

use super::{
    coverage::{Coverage, Ranges},
    sessions::SessionRow,
};

/// The output of `sidelight check --format json`.
#[derive(Serialize, JsonSchema)]
pub struct Check {
    /// Whether the change has been reviewed. Null with no `--diff`.
    pub verdict: Option<Verdict>,
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Those of all the answers.
    pub findings: Vec<Finding>,
    pub citations: Vec<Citation>,
    /// With `--diff`, the message that would get the rest reviewed.
    pub message: Option<String>,
    #[serde(skip)]
    pub review: Option<ReviewFacts>,
    #[serde(skip)]
    pub authored: Option<Authored>,
    /// For the last review whose diff could be rebuilt: how many of its changed lines were shown, and how many it has.
    #[serde(skip)]
    pub reviewed: Option<[u64; 2]>,
    /// The agents of which the record is missing or torn.
    #[serde(skip)]
    pub incomplete: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Finding {
    pub code: &'static str,
    pub level: Level,
    pub agent: String,
    /// From the top of the repository, or from the session's folder.
    pub path: Option<String>,
    #[schemars(with = "Ranges")]
    pub lines: LineSet,
    /// The lines that a change removes, by the numbers of its base.
    #[schemars(with = "Ranges")]
    pub removed: LineSet,
    pub message: String,
    /// False if something later in the session made up for it.
    pub open: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Citation {
    pub agent: String,
    pub path: String,
    #[schemars(with = "Ranges")]
    pub lines: LineSet,
    #[schemars(extend("enum" = ["wrong_number", "shown", "written", "pointed", "relayed", "unseen", "unresolved", "undecided"]))]
    pub state: &'static str,
}

/// What people are told beside a verdict.
pub struct ReviewFacts {
    pub authors: Vec<SessionRow>,
    pub reviewers: Vec<Reviewer>,
    pub left: Vec<Left>,
    pub fail_under: Option<Percent>,
    /// A sentence on a cut that may be why lines are left.
    pub cause: Option<String>,
}

pub struct Reviewer {
    /// Its session, or with none only its task's id.
    pub session: Option<SessionRow>,
    /// The name of its task, or of the subagent.
    pub name: Option<String>,
    pub verdict: String,
}

/// Some lines of one file that keep a change from being reviewed, for one reason.
pub struct Left {
    pub kind: LeftKind,
    pub name: String,
    pub added: LineSet,
    pub removed: LineSet,
    pub item: Option<&'static str>,
    /// For each range of `removed`, the line of the new version before which it stood.
    pub removed_at: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftKind {
    NeverShown,
    ShownInPart,
    ChangedSince,
    OnlyAuthor,
    Undecided,
}

/// What a session wrote, of the files as they are now.
pub struct Authored {
    pub files: Vec<String>,
    /// Short lines are not counted.
    pub lines: u64,
    pub reviewed: u64,
}

impl Check {
    pub fn open_warnings(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.open && finding.level == Level::Warning)
    }
}
