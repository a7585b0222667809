//! The one way in which the lines that several agents were shown are added up.

use std::{collections::BTreeSet, path::Path};

use jiff::Timestamp;

use super::conversation::{Conversation, UNSEARCHED};
use crate::{Digest, LineSet};

/// What is known of one version of a file, for one agent or several. The three states divide its lines exactly.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct KnownLines {
    /// The lines that some agent was shown.
    pub shown: LineSet,
    /// The lines that none was shown.
    pub not_shown: LineSet,
    /// The rest.
    pub undecided: LineSet,
    /// The blank lines that may have been printed unnoticed. None of them is shown.
    pub blank: LineSet,
    /// Codes for why lines are undecided.
    pub reasons: BTreeSet<String>,
    /// Whether some agent may have had another version in the place of this one.
    pub may_be_other_version: bool,
}

impl KnownLines {
    /// The sum over some conversations. Gives `None` if none of them was searched for this version.
    ///
    /// A conversation that was over before `since` cannot have had it.
    pub fn sum(
        conversations: &[&Conversation],
        path: &Path,
        digest: Digest,
        since: Option<Timestamp>,
    ) -> Option<Self> {
        let first = conversations
            .iter()
            .find_map(|conversation| conversation.version(path, digest))?;
        let all = [&first.shown, &first.not_shown, &first.undecided]
            .into_iter()
            .flatten();
        let mut sum = Self {
            not_shown: LineSet::from_ranges(all.copied()),
            ..Self::default()
        };
        for conversation in conversations
            .iter()
            .filter(|conversation| !conversation.never_started)
        {
            if !conversation.is_complete() {
                sum.doubt_all(UNSEARCHED);
            }
            let doubt = conversation
                .search
                .as_ref()
                .and_then(|search| search.doubt.as_deref());
            match conversation.version(path, digest) {
                Some(found) => {
                    sum.add(&(&found.shown).into(), &(&found.not_shown).into());
                    sum.blank = sum.blank.union(&(&found.blank).into());
                    sum.reasons.extend(found.reasons.iter().cloned());
                    sum.may_be_other_version |= found.changed || found.other_version_shown;
                }
                None if conversation.last_heard < since => {}
                None if conversation.files.contains_key(path) => sum.doubt_all(UNSEARCHED),
                None => {
                    if let Some(doubt) = doubt {
                        sum.doubt_all(doubt);
                    }
                }
            }
        }
        sum.blank = sum.blank.without(&sum.shown);
        if sum.undecided.is_empty() {
            sum.reasons.clear();
        }
        Some(sum)
    }

    /// All the lines that count.
    pub fn all(&self) -> LineSet {
        self.shown.union(&self.not_shown).union(&self.undecided)
    }

    /// Takes in what one more agent had. A line stays not shown only if that agent lacks it too.
    pub(super) fn add(&mut self, shown: &LineSet, not_shown: &LineSet) {
        let all = self.all();
        self.shown = self.shown.union(shown);
        self.not_shown = self.not_shown.intersection(not_shown).without(&self.shown);
        self.undecided = all.without(&self.shown).without(&self.not_shown);
    }

    fn doubt_all(&mut self, reason: &str) {
        self.add(&LineSet::default(), &LineSet::default());
        self.reasons.insert(reason.to_owned());
    }
}
