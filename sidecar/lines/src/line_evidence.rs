//! The matcher's answer for one version of a file.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sidelight_profile::LineSet;

use sidelight_transcript::AgentId;

use crate::doubt::Doubt;

/// What is known of each line of one version of a file. The three states divide its lines exactly.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LineEvidence {
    /// These lines' text reached a model, as these lines of this file.
    pub shown: LineSet,
    /// Their text is in nothing that the models received.
    pub not_shown: LineSet,
    pub undecided: LineSet,
    /// The undecided lines that an agent wrote itself.
    pub written: LineSet,
    /// The lines that were ruled out by their own text, and not by their neighbours'.
    pub telling: LineSet,
    /// The blank lines that may have been printed unnoticed, as when a host trims a result. None of them is shown.
    #[serde(default)]
    pub blank: LineSet,
    /// The telling lines of which a piece stands in text that nothing explains. Only a fresh search has them.
    #[serde(skip)]
    pub resembling: LineSet,
    /// Why lines are undecided.
    pub doubts: BTreeSet<Doubt>,
    /// What each agent's own results or messages showed.
    #[serde(skip)]
    pub shown_to: BTreeMap<AgentId, LineSet>,
    /// Whether any line came otherwise than as a hit of a search. Only a fresh search tells.
    #[serde(skip)]
    pub was_read: bool,
}

impl LineEvidence {
    /// Lines of which nothing is known.
    pub fn in_doubt(lines: LineSet, doubt: Doubt) -> Self {
        Self {
            doubts: BTreeSet::from_iter((!lines.is_empty()).then_some(doubt)),
            undecided: lines,
            ..Self::default()
        }
    }

    pub fn all_lines(&self) -> LineSet {
        self.shown.union(&self.not_shown).union(&self.undecided)
    }

    /// Takes in what further text shows of the same version.
    pub fn add(&mut self, other: &Self) {
        self.not_shown = self.not_shown.intersection(&other.not_shown);
        self.telling = self.telling.intersection(&other.telling);
        self.blank = self.blank.union(&other.blank);
        self.undecided = self.undecided.union(&other.undecided);
        self.written = self.written.union(&other.written);
        self.doubts.extend(&other.doubts);
        self.add_shown(&other.shown);
    }

    /// Takes lines as shown on somebody's word.
    pub fn add_shown(&mut self, lines: &LineSet) {
        self.shown = self.shown.union(lines);
        self.not_shown = self.not_shown.without(lines);
        self.telling = self.telling.without(lines);
        self.blank = self.blank.without(&self.shown);
        self.undecided = self.undecided.without(&self.shown);
        self.written = self.written.without(&self.shown);
        if self.undecided.is_empty() {
            self.doubts.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_stays_not_shown_only_if_every_text_lacks_it() {
        let lines = |first, last| LineSet::from_ranges([[first, last]]);
        let mut sum = LineEvidence {
            shown: lines(1, 2),
            not_shown: lines(3, 9),
            ..LineEvidence::default()
        };
        let other = LineEvidence {
            shown: lines(3, 4),
            not_shown: lines(7, 9),
            ..LineEvidence::in_doubt(lines(1, 2).union(&lines(5, 6)), Doubt::Media)
        };
        sum.add(&other);
        assert_eq!(
            [&sum.shown, &sum.undecided, &sum.not_shown],
            [&lines(1, 4), &lines(5, 6), &lines(7, 9)]
        );
        assert_eq!(
            (sum.all_lines(), &sum.doubts),
            (lines(1, 9), &BTreeSet::from([Doubt::Media]))
        );
        sum.add_shown(&lines(5, 7));
        assert_eq!((sum.not_shown, sum.doubts.len()), (lines(8, 9), 0));
    }
}
