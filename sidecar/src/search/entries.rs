//! The events by which one search enters a `tools` stream.

use std::{collections::HashSet, path::Path};

use sidelight_lines::Doubt;
use sidelight_profile::{
    TaskId,
    event::{Event, MatchedLines, PathRoute, Place, Route, Search, SearchedDiff},
    inspect::Conversation,
};

use super::{Files, SearchRequest, named::NamedFiles, source::AgentText};
use crate::{hosts::adapter::prompt::mentions, os::paths::real_path, search::stored, store::Store};

pub struct Entries<'a> {
    pub request: &'a SearchRequest,
    pub text: &'a AgentText,
    pub named: &'a NamedFiles,
    /// What was known before this search, and what is known now.
    pub known: &'a Files,
    pub files: &'a Files,
    pub withheld_through: Option<u32>,
    pub doubt: Option<Doubt>,
}

fn entry(path: &Path, route: Route, matched: Option<MatchedLines>) -> Event {
    let mut entry = PathRoute::new(path, route);
    entry.matched = matched.map(Box::new);
    Event::PathRoute(entry)
}

impl Entries<'_> {
    /// A file gets entries if it is newly named, or more is known of it. So a stream grows no faster than its session.
    pub fn events(&self, store: &Store, pieces: u64, diffs: Vec<SearchedDiff>) -> Vec<Event> {
        let mut events = Vec::from_iter(self.text.gaps.iter().cloned().map(Event::Gap));
        events.push(self.heading(pieces, diffs));
        for (path, file) in self.files {
            let known = self.known.get(path);
            let is_named = self.named.contains(path);
            if file.is_loaded && (is_named || !known.is_some_and(|known| known.is_loaded)) {
                events.push(Event::InstructionsLoaded(Place::new(path)));
            }
            if file.came_unasked && self.trusts_prompts() && self.named.reported.contains(path) {
                events.push(entry(path, Route::new(Route::PROMPT), None));
            }
            if !is_named && known.is_some_and(|known| known.has_same_entries(file)) {
                continue;
            }
            let is_its_own = file.is_its_own();
            // Where a doubt falls on every file, the heading says so once.
            let has_trace = self.doubt.is_none()
                && file
                    .versions
                    .iter()
                    .any(|version| !version.lines.doubts.is_empty());
            if is_its_own || has_trace || known.is_some() {
                for version in &file.versions {
                    let mut matched = version.to_stream();
                    matched.only_for_sums = !is_its_own;
                    events.push(entry(path, Route::new(Route::TRANSCRIPT), Some(matched)));
                }
            }
        }
        if !self.named.reported.is_empty() {
            if self.trusts_prompts() {
                events.extend(self.named_in_prompts());
            }
            for (task, conversation) in stored::descendants(store, &self.request.task) {
                // Hooks that name this agent's transcript would have fired for a subagent that ran.
                if conversation.is_recorded
                    && !(conversation.never_started && self.text.is_from_transcript)
                {
                    events.extend(self.through_subagent(&task, &conversation));
                }
            }
        }
        events
    }

    /// Whoever dispatches a worker with no hooks answers for recording its messages. A subagent has no such dispatcher.
    fn trusts_prompts(&self) -> bool {
        self.request.has_hooks || self.request.source.agent.is_some()
    }

    fn heading(&self, pieces: u64, diffs: Vec<SearchedDiff>) -> Event {
        let source = &self.request.source;
        let mut search = Search::default();
        if self.text.is_from_transcript {
            let transcript = source.session.as_ref().or(source.own.as_ref());
            search.source = transcript.map(|path| path.to_string_lossy().into_owned());
            search.agent.clone_from(&source.agent);
            // A file that is rewritten may come to hold another conversation.
            if !source.is_appended {
                search.digest = Some(
                    self.text
                        .transcripts
                        .digest_of_pieces(self.text.agent, pieces as usize),
                );
            }
        }
        search.pieces = pieces;
        search.diffs = diffs;
        search.lists_traces = true;
        search.doubt = self.doubt.map(|doubt| doubt.code_and_words().0.to_owned());
        search.report = self.named.last_report;
        search.so_far = self.request.so_far;
        search.withheld_through = self.withheld_through;
        if source.agent.is_some()
            && self
                .text
                .transcripts
                .agent(self.text.agent)
                .lacks_report_tool
        {
            let reason = "its `tools:` list leaves out mcp__sidelight__report_reading";
            search.cannot_report = Some(reason.to_owned());
        }
        let mut route = Route::new(Route::TRANSCRIPT);
        route.search = Some(Box::new(search));
        Event::Route(route)
    }

    /// The reported files that the agent's messages name. No handoff need hold those: they may be of its parent's turns.
    fn named_in_prompts(&self) -> Vec<Event> {
        let transcripts = &self.text.transcripts;
        let agent = self.text.agent;
        let mut prompts = Vec::from_iter(transcripts.conversation(agent).prompts());
        if let Some(earlier) = transcripts.agent(agent).forked_from {
            prompts.extend(transcripts.conversation(earlier).prompts());
        }
        let mentioned = prompts
            .into_iter()
            .flat_map(|prompt| mentions(prompt, &self.request.root));
        let mentioned = HashSet::<_>::from_iter(mentioned.map(|mention| real_path(&mention.path)));
        let is_mentioned =
            |path: &&std::path::PathBuf| path.ancestors().any(|place| mentioned.contains(place));
        let unsupplied = self
            .named
            .reported
            .iter()
            .filter(|path| !self.named.supplied.contains_key(*path));
        unsupplied
            .filter(is_mentioned)
            .map(|path| Event::NamedInParent(Place::new(path)))
            .collect()
    }

    /// The reported files of which a subagent had some, or may have had.
    fn through_subagent(&self, task: &TaskId, conversation: &Conversation) -> Vec<Event> {
        let mut route = Route::new(Route::SUBAGENT);
        route.task = Some(task.clone());
        let mut events = Vec::new();
        for path in &self.named.reported {
            if conversation.has_gap || conversation.search.is_none() {
                events.push(entry(path, route.clone(), None));
                continue;
            }
            let own = self.files.get(path).and_then(|file| file.versions.first());
            for theirs in conversation.files.get(path).into_iter().flatten() {
                if theirs.shown.is_empty()
                    && theirs.reasons.is_empty()
                    && !theirs.other_version_shown
                {
                    continue;
                }
                let is_comparable = theirs.digest.is_some()
                    && !theirs.other_version_shown
                    && own.is_some_and(|own| own.digest == theirs.digest);
                events.push(entry(
                    path,
                    route.clone(),
                    is_comparable.then(|| theirs.clone()),
                ));
            }
        }
        events
    }
}
