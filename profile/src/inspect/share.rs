//! The share of lines that a task's agents were shown, from their inspections alone. It reads no file.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use super::{
    conversation::Conversation,
    output::{FileRow, Inspection, Observed},
    sum::KnownLines,
};
use crate::{LineSet, vocabulary::Role};

/// Which lines a share is of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ShareOf {
    /// Those that the task had to be shown.
    Demanded,
    /// Those of its inputs and its descendants', when none were demanded.
    Supplied,
    /// Those of the files of which any line was shown, when it has no inputs either.
    Touched,
}

/// How many lines reached the models of some tasks.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Share {
    /// Which lines are counted.
    pub of: ShareOf,
    /// Those that some model was shown.
    pub shown: u64,
    /// Those that none was shown.
    pub not_shown: u64,
    /// The rest.
    pub undecided: u64,
    /// Each file's part of those three, in that order.
    pub files: HashMap<PathBuf, [u64; 3]>,
}

impl KnownLines {
    fn counts(&self) -> [u64; 3] {
        [&self.shown, &self.not_shown, &self.undecided].map(LineSet::count)
    }

    /// Gives `None` for an entry that is no search of the agent's text.
    pub fn of(seen: &Observed) -> Option<Self> {
        Some(Self {
            shown: seen.shown.as_ref()?.into(),
            not_shown: seen.not_shown.as_ref()?.into(),
            undecided: (&seen.undecided).into(),
            ..Self::default()
        })
    }

    /// All that one task's runs were shown of the last version that was searched for, and that last entry.
    pub fn over_runs(file: &FileRow) -> Option<(Self, &Observed)> {
        let last = file.observed.iter().rfind(|seen| seen.shown.is_some())?;
        let mut sum = Self::of(last)?;
        for lines in file
            .observed
            .iter()
            .filter(|seen| seen.digest == last.digest)
            .filter_map(Self::of)
        {
            sum.add(&lines.shown, &lines.not_shown);
        }
        Some((sum, last))
    }
}

impl Share {
    /// Over all of `tasks`, the first of which says what is wanted. Gives `None` if no agent's text was searched.
    pub fn over(tasks: &[&Inspection]) -> Option<Self> {
        let ids = HashSet::<_>::from_iter(tasks.iter().map(|task| &task.task));
        let mut children = tasks.iter().flat_map(|task| &task.children);
        Self::sum(tasks, children.any(|child| !ids.contains(child)))
    }

    /// What one task's own agent was shown, whatever its children were.
    pub fn of_own_agent(task: &Inspection) -> Option<Self> {
        Self::sum(&[task], false)
    }

    fn sum(tasks: &[&Inspection], lacks_a_child: bool) -> Option<Self> {
        let head = tasks.first()?;
        if !head.must_read.is_empty() {
            let mut share = Self::empty(ShareOf::Demanded);
            for result in &head.must_read {
                share.add(
                    &result.path,
                    [&result.shown, &result.not_shown, &result.undecided].map(LineSet::count),
                );
                for lines in result
                    .change
                    .iter()
                    .flat_map(|change| [&change.removed, &change.item])
                {
                    share.add(
                        &result.path,
                        [&lines.shown, &lines.not_shown, &lines.undecided].map(LineSet::count),
                    );
                }
            }
            return Some(share);
        }
        let unknown = Conversation::default();
        let all = tasks.iter().flat_map(|task| &task.conversations);
        let mut conversations =
            Vec::from_iter(all.filter(|conversation| !conversation.may_be_script));
        let mut versions = conversations
            .iter()
            .flat_map(|conversation| conversation.files.values().flatten());
        if !versions.any(|version| version.digest.is_some()) {
            return None;
        }
        if lacks_a_child {
            conversations.push(&unknown);
        }
        Some(
            Self::of_supplied(tasks, &conversations)
                .unwrap_or_else(|| Self::of_touched(head, &conversations)),
        )
    }

    /// Gives `None` if none of the tasks has an input.
    fn of_supplied(tasks: &[&Inspection], conversations: &[&Conversation]) -> Option<Self> {
        let mut inputs = HashMap::new();
        for file in tasks.iter().flat_map(|task| &task.files) {
            if let Some(supplied) = file
                .supplied
                .iter()
                .rfind(|supplied| supplied.role == Role::Input)
            {
                inputs.entry(&*file.path).or_insert(supplied);
            }
        }
        if inputs.is_empty() {
            return None;
        }
        let mut share = Self::empty(ShareOf::Supplied);
        for (path, supplied) in inputs {
            match KnownLines::sum(conversations, path, supplied.digest, None) {
                Some(lines) => share.add(path, lines.counts()),
                None if conversations
                    .iter()
                    .any(|conversation| conversation.knows_as_binary(path)) => {}
                None => share.add(path, [0, 0, supplied.lines]),
            }
        }
        Some(share)
    }

    fn of_touched(head: &Inspection, conversations: &[&Conversation]) -> Self {
        let supplied = head.files.iter().filter(|file| !file.supplied.is_empty());
        let instructions = HashSet::<&Path>::from_iter(supplied.map(|file| &*file.path));
        let mut touched: HashMap<&Path, HashSet<_>> = HashMap::new();
        for (path, versions) in conversations
            .iter()
            .flat_map(|conversation| &conversation.files)
        {
            for version in versions.iter().filter(|version| !version.shown.is_empty()) {
                touched.entry(path).or_default().extend(version.digest);
            }
        }
        let mut share = Self::empty(ShareOf::Touched);
        for (path, digests) in touched
            .into_iter()
            .filter(|(path, _)| !instructions.contains(path))
        {
            // Of a file with several versions, the one of which most was shown counts.
            let versions = digests
                .into_iter()
                .filter_map(|digest| KnownLines::sum(conversations, path, digest, None));
            if let Some(lines) = versions.max_by_key(|lines| {
                (
                    lines.shown.count(),
                    lines.all().count(),
                    lines.not_shown.count(),
                )
            }) {
                share.add(path, lines.counts());
            }
        }
        share
    }

    fn empty(of: ShareOf) -> Self {
        Self {
            of,
            shown: 0,
            not_shown: 0,
            undecided: 0,
            files: HashMap::new(),
        }
    }

    fn add(&mut self, path: &Path, counts: [u64; 3]) {
        let of_file = self.files.entry(path.to_owned()).or_default();
        let totals = [&mut self.shown, &mut self.not_shown, &mut self.undecided];
        for ((total, own), count) in totals.into_iter().zip(of_file).zip(counts) {
            *total = total.saturating_add(count);
            *own = own.saturating_add(count);
        }
    }
}
