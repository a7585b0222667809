//! What earlier searches of one conversation found, so that the next need only look at new text. It holds no content.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use sidelight_lines::{Doubt, LineEvidence};
use sidelight_profile::{Digest, StoredPath, event::MatchedLines};

use super::source::Position;
use crate::search::stored;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cache {
    pub position: Position,
    pub pieces: u64,
    /// A doubt that falls on every file.
    pub doubt: Option<Doubt>,
    /// The last handoff and report whose files have entries.
    pub handoff: u32,
    pub report: u32,
    pub files: Vec<(StoredPath, CachedFile)>,
    /// How many of the agent's writes have been recorded.
    pub writes: usize,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CachedFile {
    /// The stamp of the last version, if that was the file on disk.
    pub stamp: Option<String>,
    /// The oldest comes first.
    pub versions: Vec<Version>,
    pub is_loaded: bool,
    pub came_unasked: bool,
    /// Whether the task's records have ever named it.
    pub was_named: bool,
}

impl CachedFile {
    /// A fresh search knows more than the cache keeps, so the versions themselves may differ though nothing is new.
    pub fn has_same_entries(&self, other: &Self) -> bool {
        let own = self.versions.iter().map(Version::to_stream);
        own.eq(other.versions.iter().map(Version::to_stream))
    }

    /// Whether it is anything to this task, and not only to a sum over several.
    pub fn is_its_own(&self) -> bool {
        self.was_named
            || self.is_loaded
            || self
                .versions
                .iter()
                .any(|version| !version.lines.shown.is_empty())
    }
}

/// The evidence on one version. [`MatchedLines`] says what each field means.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub digest: Option<Digest>,
    pub lines: LineEvidence,
    pub conclusive: bool,
    pub changed: bool,
    pub other_version_shown: bool,
    pub other_version_possible: bool,
}

impl Cache {
    /// Nothing that was found in one conversation counts in the next.
    pub fn for_new_conversation(&self) -> Self {
        Self {
            handoff: self.handoff,
            report: self.report,
            ..Self::default()
        }
    }

    pub fn files_by_path(&self) -> BTreeMap<PathBuf, CachedFile> {
        self.files
            .iter()
            .map(|(path, file)| (path.to_path_buf(), file.clone()))
            .collect()
    }
}

impl Version {
    /// Takes in what later text shows of it.
    pub fn add(&mut self, later: &Self) {
        self.lines.add(&later.lines);
        if self.digest.is_none() {
            self.lines.doubts.extend(&later.lines.doubts);
        }
        self.conclusive &= later.conclusive;
        self.other_version_shown |= later.other_version_shown;
        self.other_version_possible |= later.other_version_possible;
    }

    pub fn to_stream(&self) -> MatchedLines {
        let mut matched = stored::to_stream(self.digest, &self.lines);
        matched.conclusive = self.conclusive;
        matched.changed = self.changed;
        matched.other_version_shown = self.other_version_shown;
        matched.other_version_possible = self.other_version_possible;
        matched
    }
}

#[cfg(test)]
mod tests {
    use sidelight_profile::LineSet;

    use super::*;

    #[test]
    fn a_file_that_is_searched_again_with_the_same_result_needs_no_new_entry() {
        let mut fresh = CachedFile::default();
        fresh.versions.push(Version::default());
        fresh.versions[0].lines.resembling = LineSet::from_ranges([[1, 9]]);
        let cached: CachedFile =
            serde_json::from_value(serde_json::to_value(&fresh).unwrap()).unwrap();
        assert!(cached.has_same_entries(&fresh));
        fresh.versions[0].lines.shown = LineSet::from_ranges([[1, 1]]);
        assert!(!cached.has_same_entries(&fresh));
    }
}
