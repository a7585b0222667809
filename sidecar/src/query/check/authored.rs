//! What a session wrote, and how much of that a review was shown.

use std::{collections::BTreeSet, path::Path};

use sidelight_lines::{Catalog, ChangeMatches, Part, Transcripts};
use sidelight_transcript::AgentId;

use super::Authored;
use crate::{
    change::Change,
    query::{coverage::CoverageRequest, sessions::Finder},
    search::{matched::Matched, workspace::Workspace},
};

/// So many of the latest sessions are asked whether they reviewed it.
const MAX_SESSIONS: usize = 20;

pub(super) fn of(
    transcripts: &Transcripts,
    agents: &[AgentId],
    finder: &Finder,
    request: &CoverageRequest,
) -> Option<Authored> {
    let root = &*request.root;
    let mut names = BTreeSet::new();
    for agent in agents {
        let folder = Path::new(&transcripts.roster.session_of(*agent).folder);
        for edit in transcripts.conversation(*agent).edits() {
            let tops = finder
                .places
                .tops
                .iter()
                .skip(1)
                .map(|top| &**top)
                .chain([root, folder]);
            let inside = tops
                .filter_map(|top| edit.path.strip_prefix(top).ok())
                .find(|name| name.is_relative() && root.join(name).is_file());
            names.extend(inside.map(Path::to_owned));
        }
    }
    let mut change = Change::of_whole_files(root, names.into_iter());
    let by_agent =
        Vec::from_iter(agents.iter().map(|agent| {
            ChangeMatches::written_by(transcripts, *agent, root, &change.file_changes())
        }));
    for (place, file) in change.files.iter_mut().enumerate() {
        file.wanted[Part::Added] = by_agent.iter().fold(Default::default(), |sum, written| {
            written[place][Part::Added].union(&sum)
        });
    }
    change
        .files
        .retain(|file| !file.wanted[Part::Added].is_empty());
    if change.files.is_empty() {
        return None;
    }
    let mut reviewed = vec![sidelight_profile::LineSet::default(); change.files.len()];
    let mut add_reviews = |transcripts: &Transcripts, main: AgentId| {
        let limits = Vec::from_iter(
            transcripts
                .reviews(main)
                .into_iter()
                .flat_map(|review| transcripts.limits_of(review)),
        );
        if !limits.is_empty() {
            let matched = Matched::new(
                transcripts,
                Workspace::new(root, &request.store),
                Catalog::new(root),
                Some(&change),
            );
            for (lines, evidence) in reviewed.iter_mut().zip(matched.judge_change(&limits, true)) {
                *lines = lines.union(&evidence.parts[Part::Added].shown);
            }
        }
    };
    add_reviews(transcripts, *agents.first()?);
    let first_message = transcripts
        .conversations
        .deliveries
        .iter()
        .find_map(|delivery| delivery.time);
    let later = finder
        .sessions(first_message.and_then(|time| time.try_into().ok()))
        .take(MAX_SESSIONS);
    for session in later
        .filter(|session| session.row.transcript != transcripts.roster.session_of(agents[0]).source)
    {
        add_reviews(&session.transcripts, session.main());
    }
    Some(Authored {
        lines: change
            .files
            .iter()
            .map(|file| file.wanted[Part::Added].count())
            .sum(),
        reviewed: reviewed.iter().map(|lines| lines.count()).sum(),
        files: change.files.into_iter().map(|file| file.name).collect(),
    })
}
