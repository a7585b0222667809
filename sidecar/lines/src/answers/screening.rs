//! Tells from a transcript alone that there is nothing to warn of, which is so for most turns.

use std::path::{Path, PathBuf};

use super::{Answers, CitationState, Outside, claims::has_claim, instructions::printed_by};
use crate::{
    catalog::{Catalog, FileId},
    files::{FileContent, Files},
    matches::Matches,
    transcripts::Transcripts,
};

struct NoFiles;

impl Files for NoFiles {
    fn locate(&self, _path: &Path) -> Option<PathBuf> {
        None
    }

    fn each<R: Send>(
        &self,
        _: &Catalog,
        _: impl Iterator<Item = FileId> + Send,
        _: impl Fn(FileId, FileContent) -> R + Sync,
        _: impl FnMut(R) + Send,
    ) {
    }
}

/// It opens no file. With less of a conversation it may only be true more often.
pub fn may_warn(transcripts: &Transcripts, root: &Path) -> bool {
    let agents = Vec::from_iter(transcripts.roster.agent_ids());
    let needs_files = |agent: &_| {
        let conversation = transcripts.conversation(*agent);
        transcripts.agent(*agent).presence == sidelight_transcript::Presence::Missing
            || conversation
                .answers
                .iter()
                .any(|answer| has_claim(&answer.text))
            || conversation
                .calls
                .iter()
                .flat_map(|call| printed_by(&call.origin))
                .any(|print| print.lines.is_some())
    };
    if agents.iter().any(needs_files) {
        return true;
    }
    let catalog = Catalog::new(root);
    let matches = Matches::of_no_files(transcripts.received());
    let outside = Outside {
        instructions: &Default::default(),
        is_excused: &|_| false,
        is_newer: &|_| false,
        rebuild: &|_| None,
    };
    let answers = Answers::new(transcripts, &matches, &catalog, &NoFiles, outside);
    let is_settled = |state| {
        matches!(
            state,
            CitationState::Shown
                | CitationState::Written
                | CitationState::Pointed
                | CitationState::Relayed
        )
    };
    !answers.cuts().is_empty()
        || answers.has_review_of_change(&agents)
        || !answers
            .check(&agents)
            .citations
            .iter()
            .all(|citation| is_settled(citation.state))
}
