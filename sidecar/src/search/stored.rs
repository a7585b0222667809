//! What tasks' `tools` streams hold of the lines that were found, and the form in which they hold it.

use std::collections::HashSet;

use sidelight_lines::{Doubt, LineEvidence, MAX_BLANK_STRETCHES};
use sidelight_profile::{
    Digest, LineSet, TaskId,
    event::MatchedLines,
    inspect::{Conversation, KnownLines, conversations},
};

use crate::store::{Store, relations};

/// More ranges than this in one list would not fit a line of a stream.
const MAX_RANGES: usize = 10_000;

fn first_ranges(lines: &LineSet, most: usize) -> LineSet {
    LineSet::from_ranges(lines.ranges().iter().copied().take(most))
}

/// Lines in a stream's form. Those past the limit on ranges count as undecided.
pub fn to_stream(digest: Option<Digest>, lines: &LineEvidence) -> MatchedLines {
    let kept = |set: &LineSet| first_ranges(set, MAX_RANGES);
    let shown = kept(&lines.shown);
    let blank = first_ranges(&lines.blank, MAX_BLANK_STRETCHES);
    let blank_past_limit = lines.blank.without(&blank);
    let not_shown = kept(&lines.not_shown.without(&blank_past_limit));
    let undecided = lines.all_lines().without(&shown).without(&not_shown);
    let mut matched = MatchedLines::default();
    matched.digest = digest;
    matched.telling = kept(&lines.telling.intersection(&not_shown))
        .ranges()
        .to_vec();
    matched.blank = blank.ranges().to_vec();
    matched.shown = shown.ranges().to_vec();
    matched.not_shown = not_shown.ranges().to_vec();
    matched.undecided = undecided.ranges().to_vec();
    matched.reasons = Vec::from_iter(
        lines
            .doubts
            .iter()
            .map(|doubt| doubt.code_and_words().0.to_owned()),
    );
    matched
}

pub fn from_sum(sum: KnownLines) -> LineEvidence {
    let doubt = |code: &String| Doubt::from_code(code).unwrap_or(Doubt::UnknownRecord);
    LineEvidence {
        doubts: sum.reasons.iter().map(doubt).collect(),
        shown: sum.shown,
        not_shown: sum.not_shown,
        undecided: sum.undecided,
        blank: sum.blank,
        ..LineEvidence::default()
    }
}

/// The conversations of all the tasks below this one. A task that cannot be found or read may have had anything.
pub fn descendants(store: &Store, task: &TaskId) -> Vec<(TaskId, Conversation)> {
    let mut found = Vec::new();
    let mut seen = HashSet::from([task.clone()]);
    let mut parents = vec![store.folder(task)];
    while let Some(parent) = parents.pop() {
        for id in relations::listed_children(&parent) {
            if !seen.insert(id.clone()) {
                continue;
            }
            let folder = relations::child_folder(&parent, &id).ok();
            let of_task = match folder
                .as_ref()
                .and_then(|folder| folder.read_briefly().ok())
            {
                Some(records) => conversations(&records),
                None => vec![Conversation::default()],
            };
            found.extend(
                of_task
                    .into_iter()
                    .map(|conversation| (id.clone(), conversation)),
            );
            parents.extend(folder);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_line_that_has_no_room_in_its_list_is_undecided() {
        let every_other =
            |first: u64| LineSet::from_ranges((first..=2002).step_by(2).map(|line| [line; 2]));
        let lines = LineEvidence {
            shown: every_other(1),
            not_shown: every_other(2),
            blank: every_other(2),
            ..LineEvidence::default()
        };
        let matched = to_stream(None, &lines);
        assert_eq!(matched.blank, matched.not_shown);
        assert_eq!(matched.undecided, [[2002, 2002]]);
    }
}
