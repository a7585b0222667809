//! How many of some lines were shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sidelight_profile::inspect::{KnownLines, Share};

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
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
    pub fn new(shown: u64, not_shown: u64, undecided: u64) -> Self {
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
