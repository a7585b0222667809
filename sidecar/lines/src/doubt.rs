//! The reasons for which a line is neither shown nor ruled out.

use serde::{Deserialize, Serialize};
use sidelight_transcript::Gap;

/// Why lines are undecided.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    Resembles,
    Elsewhere,
    TellsNothing,
    Written,
    Encoded,
    Media,
    Attached,
    Instructions,
    MissingSubagent,
    MissingHistory,
    Damaged,
    UnknownRecord,
    Changed,
    Unsearched,
    Unanswered,
    OnlyAuthor,
}

impl Doubt {
    /// Gives `None` for a code that this version does not know.
    pub fn from_code(code: &str) -> Option<Self> {
        serde_json::from_value(code.into()).ok()
    }

    /// Its code in JSON and in a stream, and the end of a sentence that starts "These lines are undecided because".
    pub fn code_and_words(self) -> (&'static str, &'static str) {
        match self {
            Self::Resembles => (
                "resembles",
                "the same or similar text came, but not clearly as these lines",
            ),
            Self::Elsewhere => ("elsewhere", "the same text came as other lines"),
            Self::TellsNothing => (
                "tells_nothing",
                "they have too few letters to be recognised alone",
            ),
            Self::Written => ("written", "the agent wrote them, and no result showed them"),
            Self::Encoded => (
                "encoded",
                "a tool returned text that could be the file in another form",
            ),
            Self::Media => (
                "media",
                "the model got an image or a document, whose text cannot be searched",
            ),
            Self::Attached => (
                "attached",
                "a prompt attached the file, and the transcript lacks what was sent",
            ),
            Self::Instructions => (
                "instructions",
                "the transcript does not say which instructions the host loaded",
            ),
            Self::MissingSubagent => (
                "missing_subagent",
                "the transcript of a subagent is missing",
            ),
            Self::MissingHistory => (
                "missing_history",
                "the transcript lacks some of what the agent was told",
            ),
            Self::Damaged => ("damaged", "a record in the transcript is damaged"),
            Self::UnknownRecord => (
                "unknown_record",
                "their text is in a record of an unknown kind, or one that may not have been sent",
            ),
            Self::Unanswered => (
                "unanswered",
                "no reply of the model follows them, so the host may never have sent them",
            ),
            Self::OnlyAuthor => (
                "only_author",
                "only the agent that wrote them was shown them, so another agent must review them",
            ),
            Self::Changed => ("changed", "the file changed while it was being matched"),
            Self::Unsearched => (
                "unsearched",
                "the task's record says nothing of them, and it has no whole transcript to search",
            ),
        }
    }
}

impl From<Gap> for Doubt {
    fn from(gap: Gap) -> Self {
        match gap {
            Gap::Damaged => Self::Damaged,
            Gap::MissingHistory => Self::MissingHistory,
            Gap::UnknownRecord => Self::UnknownRecord,
            Gap::OtherCopy => Self::Changed,
        }
    }
}
