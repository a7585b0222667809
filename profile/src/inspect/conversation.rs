//! What a task's `tools` streams hold of each of its agent's conversations.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::searches::Searches;
use crate::{
    Digest,
    event::{Event, MatchedLines, Search, TOOLS},
    folder::{Records, Stream},
};

/// The reason for lines of which some agent's record says nothing.
pub(super) const UNSEARCHED: &str = "unsearched";

/// What one task's searches found in one conversation. The default is one of which nothing is known.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Conversation {
    /// The latest search. With none, the agent's text is not known.
    pub search: Option<Search>,
    /// Whether it has a `tools` stream at all.
    pub is_recorded: bool,
    /// Whether the agent may have received more than was searched.
    pub has_gap: bool,
    /// Whether it is a subagent's for which no hook fired, as when the host refused its dispatch.
    pub never_started: bool,
    /// Whether nothing is recorded of its worker but that it ran other tasks, as a script does.
    pub may_be_script: bool,
    /// What the latest search of each file found, with the oldest version first.
    pub files: HashMap<PathBuf, Vec<MatchedLines>>,
    /// The time of the last line in its streams.
    pub last_heard: Option<Timestamp>,
}

impl Conversation {
    /// Whether all that the agent received was searched.
    pub fn is_complete(&self) -> bool {
        self.search.is_some() && !self.has_gap
    }

    /// What was found of one version of a file.
    pub fn version(&self, path: &Path, digest: Digest) -> Option<&MatchedLines> {
        self.files
            .get(path)?
            .iter()
            .rfind(|version| version.digest == Some(digest))
    }

    /// Whether a search found that a file has no lines. One that could not be read has no digest either.
    pub fn knows_as_binary(&self, path: &Path) -> bool {
        let mut versions = self.files.get(path).into_iter().flatten();
        versions.any(|version| {
            version.digest.is_none() && !version.reasons.iter().any(|reason| reason == UNSEARCHED)
        })
    }

    fn add_stream(&mut self, stream: &Stream, searches: &Searches) {
        let has_gap = stream
            .lines
            .iter()
            .any(|line| matches!(line.event, Event::Gap(_) | Event::Unknown));
        self.is_recorded = true;
        self.has_gap |=
            has_gap || stream.damage.is_some() || !(stream.finished || searches.is_so_far());
        self.last_heard = stream.lines.last().map(|line| line.at);
    }
}

/// The conversations of a task, oldest first. Its runs that have no `tools` stream count as one more.
pub fn conversations(records: &Records) -> Vec<Conversation> {
    let mut all: Vec<Conversation> = Vec::new();
    let streams = || {
        records
            .streams
            .iter()
            .filter(|stream| stream.source == TOOLS)
    };
    for stream in streams() {
        let is_new_process = records
            .handoffs
            .iter()
            .any(|handoff| handoff.run == stream.run && handoff.launch.is_some());
        let mut current = if is_new_process {
            Conversation::default()
        } else {
            all.pop().unwrap_or_default()
        };
        let searches = Searches::read(stream);
        for (search, span) in searches.conversations() {
            if current
                .search
                .as_ref()
                .is_some_and(|last| last.source != search.source)
            {
                if span.start > 0 {
                    current.add_stream(stream, &searches);
                }
                all.push(std::mem::take(&mut current));
            }
            current.search = Some(search.clone());
            for path in searches.paths() {
                let versions = searches.last_within(path, span.clone()).versions;
                if !versions.is_empty() {
                    current
                        .files
                        .insert(path.to_owned(), versions.into_iter().cloned().collect());
                }
            }
        }
        current.add_stream(stream, &searches);
        // A process that was launched has started, whatever its hooks did.
        let is_silent = stream
            .lines
            .iter()
            .any(|line| matches!(&line.event, Event::Gap(gap) if gap.reason == "hooks_silent"));
        current.never_started = is_silent && current.search.is_none() && !is_new_process;
        all.push(current);
    }
    if !records
        .handoffs
        .iter()
        .all(|handoff| streams().any(|stream| stream.run == handoff.run))
    {
        all.push(Conversation {
            may_be_script: all.is_empty() && !records.children.is_empty(),
            ..Conversation::default()
        });
    }
    all
}
