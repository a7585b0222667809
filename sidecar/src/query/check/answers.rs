//! Holds the answers of some sessions or tasks against what had been shown.

use std::path::Path;

use anyhow::{Result, ensure};
use sidelight_lines::{
    Catalog, Part, Transcripts,
    answers::{self, Answers, ChangeShown, Checked, Gap, Outside, ReviewedDiff},
};
use sidelight_profile::vocabulary::Level;
use sidelight_transcript::{AgentId, Presence, split_source};

use super::{Check, Citation, Finding, authored};
use crate::{
    change::{self, Change, ChangeRequest},
    os::paths,
    query::{
        coverage::{Count, CoverageRequest},
        sessions::Role,
        sources::Sources,
    },
    seal::mask,
    search::{matched::Matched, workspace::Workspace},
};

/// With `is_gate`, a session that has no answer is refused, since it would pass with nothing checked.
pub fn check_answers(sources: Sources, request: &CoverageRequest, is_gate: bool) -> Result<Check> {
    let (mut transcripts, tasks, finder) = sources.into_parts();
    let count = Count::new(&mut transcripts, &tasks, request, true)?;
    let agents = Vec::from_iter(count.chosen.limits.iter().map(|(agent, _)| *agent));
    ensure!(
        !agents.is_empty(),
        "the task has no transcript, or it is gone, so there is no answer to check. `sidelight inspect` shows its record"
    );
    let transcripts = count.matched.transcripts;
    let has_answer = |agent: &AgentId| transcripts.conversation(*agent).last_answer().is_some();
    ensure!(
        !is_gate || agents.iter().any(has_answer),
        "the agent has not answered, so there is nothing to check"
    );
    let checked = with_answers(&count.matched, &agents, &request.store, |answers| {
        answers.check(&agents)
    });
    // A page has the file of each finding, even if none of its lines was shown.
    let mut named = Vec::new();
    if request.with_detail {
        named.extend(
            checked
                .findings
                .iter()
                .filter_map(|found| found.path.as_deref()),
        );
    }
    let coverage = count.of_files_and(&named);
    let mut check = check_of(&count, checked, coverage);
    if tasks.has_demanded_diff {
        check
            .coverage
            .sessions
            .iter_mut()
            .for_each(|session| session.role = Role::Reviewer);
    }
    check.authored = authored::of(count.matched.transcripts, &agents, &finder, request);
    Ok(check)
}

/// A check with no verdict.
pub(super) fn check_of(
    count: &Count,
    checked: Checked,
    coverage: crate::query::coverage::Coverage,
) -> Check {
    let Count {
        chosen, matched, ..
    } = count;
    let is_incomplete = |agent: &AgentId| {
        matched.transcripts.conversation(*agent).gap.is_some()
            || matched.transcripts.agent(*agent).presence == Presence::Missing
    };
    let searched = chosen
        .limits
        .iter()
        .map(|(agent, _)| *agent)
        .filter(is_incomplete)
        .map(|agent| chosen.name_of(agent));
    let unsearched = chosen
        .unsearched
        .iter()
        .filter(|agent| !agent.conversation.never_started)
        .map(|agent| agent.task.to_string());
    let citation = |cited: answers::Citation| Citation {
        agent: chosen.name_of(cited.agent),
        path: mask::text(&cited.path).into_owned(),
        lines: cited.lines,
        state: cited.state.name(),
    };
    Check {
        verdict: None,
        coverage,
        findings: checked
            .findings
            .into_iter()
            .map(|found| finding_of(chosen.name_of(found.agent), found))
            .collect(),
        citations: checked.citations.into_iter().map(citation).collect(),
        message: None,
        review: None,
        authored: None,
        reviewed: checked.reviewed,
        incomplete: searched.chain(unsearched).collect(),
    }
}

pub(super) fn finding_of(agent: String, found: answers::Finding) -> Finding {
    Finding {
        code: found.code.name(),
        level: if found.is_warning {
            Level::Warning
        } else {
            Level::Note
        },
        agent,
        path: found.path.map(|path| mask::text(&path).into_owned()),
        lines: found.lines,
        removed: found.removed,
        message: mask::text(&found.message).into_owned(),
        open: found.is_open,
    }
}

pub(super) fn with_answers<T>(
    matched: &Matched,
    agents: &[AgentId],
    store: &Path,
    work: impl FnOnce(&Answers<Workspace>) -> T,
) -> T {
    let root = Path::new(matched.catalog.root());
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let last_written = matched
        .transcripts
        .roster
        .sessions
        .iter()
        .filter_map(|session| modified(split_source(&session.source).0))
        .max();
    let outside = Outside {
        instructions: &matched.workspace.unrecorded_instructions(
            matched.transcripts,
            agents,
            &matched.catalog,
        ),
        is_excused: &|name| change::is_lock_file(name.as_ref()),
        is_newer: &|name| modified(&root.join(name)) > last_written,
        // With a change that was asked about, no other is of interest.
        rebuild: &|diff| {
            matched
                .change
                .is_none()
                .then(|| rebuild(matched.transcripts, diff, root, store))?
        },
    };
    work(&Answers::new(
        matched.transcripts,
        &matched.matches,
        &matched.catalog,
        &matched.workspace,
        outside,
    ))
}

fn rebuild(
    transcripts: &Transcripts,
    diff: &ReviewedDiff,
    root: &Path,
    store: &Path,
) -> Option<ChangeShown> {
    paths::repository_top(root)?;
    let mut change = Change::read(
        root,
        &ChangeRequest {
            revisions: diff.revisions,
            store: Some(store),
            ..ChangeRequest::default()
        },
    )
    .ok()?;
    let size_of = |file: &change::ChangedFile| {
        file.wanted[Part::Added].count() + file.wanted[Part::Removed].count()
    };
    if !diff.rows.is_empty() {
        // `git diff` does not list what is untracked.
        change
            .files
            .retain(|file| file.visibility == change::Visibility::InDiff && file.item.is_none());
        let is_excused = |row: &&sidelight_lines::StatRow| {
            change
                .not_required
                .iter()
                .any(|file| row.may_name(&paths::relative(&file.path, &change.top)))
        };
        let rows = Vec::from_iter(
            diff.rows
                .iter()
                .filter(|row| row.lines != Some(0) && !is_excused(row)),
        );
        let is_same = |(row, file): (&&sidelight_lines::StatRow, _)| {
            row.lines == Some(size_of(file)) && row.may_name(&file.name)
        };
        if rows.len() != change.files.len() || !rows.iter().zip(&change.files).all(is_same) {
            return None;
        }
    }
    if change.files.is_empty() {
        return None;
    }
    let matched = Matched::new(
        transcripts,
        Workspace::new(root, store),
        Catalog::new(root),
        Some(&change),
    );
    let mut shown = ChangeShown {
        shown: 0,
        lines: 0,
        gaps: Vec::new(),
    };
    for (file, evidence) in change
        .files
        .iter()
        .zip(matched.judge_change(diff.limits, false))
    {
        let [added, removed, _] = &evidence.parts.0;
        let [lines, removed_lines] =
            [added, removed].map(|lines| lines.not_shown.without(&lines.blank));
        let came = added.shown.count() + removed.shown.count();
        let excused = added.blank.count() + removed.blank.count();
        shown.shown += came + excused;
        shown.lines += size_of(file);
        let missing = lines.count() + removed_lines.count();
        // A few lines of any file resemble those of another.
        let is_unseen = came == 0 && missing * 2 > size_of(file);
        if missing > 0 {
            let perhaps_shown = if is_unseen {
                0
            } else {
                size_of(file) - missing
            };
            shown.gaps.push(Gap {
                name: file.name.clone(),
                changed: size_of(file),
                perhaps_shown,
                lines,
                removed: removed_lines,
            });
        }
    }
    Some(shown)
}
