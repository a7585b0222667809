//! The diff of `--must-read-diff`: keeps it for the run, searches one agent's text for it, and adds up what agents had.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use sidelight_lines::{LineEvidence, Part, Parts};
use sidelight_profile::{
    Digest, TaskId,
    event::SearchedDiff,
    inspect::{Conversation, demanded_diff},
    limits,
    record::{ChangeResult, DemandResult, LineStates},
};

use super::{cache::CachedFile, matched::Matched, source::AgentText, workspace::Workspace};
use crate::{
    change::Change,
    store::{Store, live, relations},
};

/// It leaves room for the rest of a stream's line.
const MAX_STORED_BYTES: usize = limits::LINE_BYTES / 8 * 7;

fn kept_beside(report: &Path) -> PathBuf {
    report.with_file_name("change.json")
}

/// The worker may edit its files or move a branch, so the change is kept beside the run's report, and goes with it.
pub fn keep(change: &Change, report: &Path) -> Result<()> {
    Ok(fs::write(kept_beside(report), serde_json::to_vec(change)?)?)
}

/// The change that is demanded of a task that is running.
pub fn kept(store: &Store, task: &TaskId) -> Option<Change> {
    let bytes = fs::read(kept_beside(&live::running(store, task)?)).ok()?;
    let digest = demanded_diff(&store.folder(task).handoffs().ok()?)?.digest;
    serde_json::from_slice(&bytes)
        .ok()
        .filter(|change: &Change| change.digest() == digest)
}

/// Those that are demanded of a task and of the tasks above it.
pub fn kept_for(store: &Store, task: &TaskId) -> Vec<Change> {
    let own = store.folder(task);
    let tasks = relations::with_ancestors(&own).filter_map(|folder| folder.task().ok());
    Vec::from_iter(tasks.filter_map(|record| kept(store, &record.envelope.task)))
}

/// `files` is what the same search found of the files on disk.
pub fn search(
    change: &Change,
    text: &AgentText,
    workspace: Workspace,
    files: &BTreeMap<PathBuf, CachedFile>,
) -> SearchedDiff {
    let transcripts = &text.transcripts;
    let catalog = workspace.catalog();
    let matched = Matched::new(transcripts, workspace, catalog, Some(change));
    let limits = [(text.agent, transcripts.end_of_review(text.agent))];
    let mut results = Vec::new();
    let mut bytes = 0;
    for (file, mut evidence) in change.files.iter().zip(matched.judge_change(&limits, true)) {
        // A plugin may say which lines it gave, and give no text.
        if text.declared.contains_key(&*file.path) {
            let versions = files
                .get(&*file.path)
                .into_iter()
                .flat_map(|found| &found.versions);
            for version in versions.filter(|version| version.digest == Some(file.digest())) {
                evidence.parts[Part::Added]
                    .add_shown(&version.lines.shown.intersection(&file.wanted[Part::Added]));
            }
        }
        let result = result_of(&file.path, &evidence.parts);
        bytes += serde_json::json!(result).to_string().len();
        if bytes > MAX_STORED_BYTES {
            break;
        }
        results.push(result);
    }
    SearchedDiff::new(change.digest(), results)
}

/// Blank lines beside shown ones do not count.
pub fn result_of(path: &Path, parts: &Parts<LineEvidence>) -> DemandResult {
    let [added, removed, item] = Part::ALL.map(|part| {
        let lines = &parts[part];
        LineStates::new(
            lines.shown.clone(),
            lines.not_shown.without(&lines.blank),
            lines.undecided.without(&lines.blank),
        )
    });
    let mut result = DemandResult::new(path.into(), added.shown, added.not_shown, added.undecided);
    result.change = Some(ChangeResult::new(removed, item));
    result
}

/// What one conversation's record has of each file of the diff with this digest.
pub fn stored(
    conversation: &Conversation,
    digest: Digest,
) -> Option<HashMap<&Path, &DemandResult>> {
    let diff = conversation
        .search
        .as_ref()?
        .diffs
        .iter()
        .find(|diff| diff.digest == digest)?;
    Some(
        diff.files
            .iter()
            .map(|result| (&*result.path, result))
            .collect(),
    )
}

/// Takes in what one more agent had of a file.
pub fn add(sum: &mut Parts<LineEvidence>, result: Option<&DemandResult>, is_complete: bool) {
    let change = result
        .and_then(|result| result.change.clone())
        .unwrap_or_default();
    let added = result.map(|result| {
        LineStates::new(
            result.shown.clone(),
            result.not_shown.clone(),
            result.undecided.clone(),
        )
    });
    for (part, lines) in
        Part::ALL
            .into_iter()
            .zip([added.unwrap_or_default(), change.removed, change.item])
    {
        let all = sum[part].all_lines();
        let not_shown = if is_complete {
            lines.not_shown.clone()
        } else {
            Default::default()
        };
        let mut own = LineEvidence::in_doubt(
            all.without(&lines.shown).without(&not_shown),
            sidelight_lines::Doubt::Unsearched,
        );
        own.blank = if result.is_some() {
            all.without(&lines.all())
        } else {
            Default::default()
        };
        own.shown = lines.shown.intersection(&all);
        own.not_shown = not_shown;
        sum[part].add(&own);
    }
}
