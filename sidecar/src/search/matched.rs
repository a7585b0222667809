//! Some sessions' text, once it has been held against a folder's files and a change to them.

use std::collections::HashMap;

use sidelight_lines::{
    Catalog, ChangeEvidence, ChangeMatches, Doubt, FileEvidence, FileId, Judge, LineEvidence,
    Matches, Moment, Part, Transcripts,
};
use sidelight_transcript::AgentId;

use super::workspace::Workspace;
use crate::change::Change;

/// Some agents, each with the moment up to which its text counts.
pub type Limits = [(AgentId, Moment)];

pub struct Matched<'a> {
    pub transcripts: &'a Transcripts,
    pub workspace: Workspace<'a>,
    pub catalog: Catalog,
    pub matches: Matches<'a>,
    pub change: Option<(&'a Change, ChangeMatches<'a>)>,
}

impl<'a> Matched<'a> {
    pub fn new(
        transcripts: &'a Transcripts,
        mut workspace: Workspace<'a>,
        mut catalog: Catalog,
        change: Option<&'a Change>,
    ) -> Self {
        workspace.add_worktrees(&mut catalog);
        if let Some(change) = change {
            workspace.take_end_of(change, &mut catalog);
        }
        let matches = Matches::find(transcripts.received(), &mut catalog, &workspace);
        let change = change.map(|change| {
            (
                change,
                ChangeMatches::find(
                    transcripts,
                    &matches,
                    &catalog,
                    &change.top,
                    &change.file_changes(),
                ),
            )
        });
        Self {
            transcripts,
            workspace,
            catalog,
            matches,
            change,
        }
    }

    pub fn judge(&self, limits: &Limits) -> Judge<'_> {
        Judge::new(&self.matches, self.transcripts.recipients(limits))
    }

    /// Gives each of `files` to `take`, in any order. `judge` is that of `limits`.
    pub fn judge_files(
        &self,
        judge: &Judge,
        limits: &Limits,
        files: &[FileId],
        take: impl FnMut(FileId, FileEvidence) + Send,
    ) {
        let agents = Vec::from_iter(limits.iter().map(|(agent, _)| *agent));
        let instructions =
            self.workspace
                .unrecorded_instructions(self.transcripts, &agents, &self.catalog);
        self.workspace
            .judge(&self.catalog, judge, files, &instructions, take);
    }

    /// What some agents had of each of the change's files. With `is_review`, no line counts for the agent that wrote it.
    pub fn judge_change(&self, limits: &Limits, is_review: bool) -> Vec<ChangeEvidence> {
        let Some((change, in_change)) = &self.change else {
            return Vec::new();
        };
        let judge = self.judge(limits);
        let with_added = change
            .files
            .iter()
            .filter(|file| !file.wanted[Part::Added].is_empty());
        let ids = Vec::from_iter(
            with_added.filter_map(|file| self.catalog.find(&file.path.to_string_lossy())),
        );
        let mut added = HashMap::new();
        let catalog = &self.catalog;
        self.judge_files(&judge, limits, &ids, |file, evidence| {
            if let FileEvidence::Text { lines, .. } = evidence {
                added.insert(catalog.path(file), lines);
            }
        });
        let mut all = Vec::new();
        for (place, file) in change.files.iter().enumerate() {
            let mut evidence = in_change.judge(
                place,
                &added.remove(&*file.path).unwrap_or_default(),
                &judge,
                is_review,
            );
            if file.fault.is_some() {
                evidence.parts[Part::Item] =
                    LineEvidence::in_doubt(file.wanted[Part::Item].clone(), Doubt::Unsearched);
            }
            all.push(evidence);
        }
        all
    }
}
