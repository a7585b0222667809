//! The answer of `sessions`.

use std::{collections::HashSet, path::Path, time::SystemTime};

use sidelight_lines::{Catalog, Moment};

use super::{
    coverage::{Counts, FileCoverage},
    sessions::{Role, Session, SessionRow},
    sources::Sources,
};
use crate::{
    change::Change,
    search::{matched::Matched, workspace::Workspace},
};

const USUAL_COUNT: usize = 20;

pub fn list(
    sources: &Sources,
    since: Option<SystemTime>,
    change: Option<&Change>,
    store: &Path,
) -> Vec<SessionRow> {
    let others = sources
        .finder
        .sessions(since)
        .filter(|session| !session.is_asking);
    let with_share = |session: Session| SessionRow {
        change: change.map(|change| share(&session, change, store)),
        ..session.row
    };
    let mut rows = Vec::from_iter(
        others
            .take(if since.is_some() {
                usize::MAX
            } else {
                USUAL_COUNT
            })
            .map(with_share),
    );
    let Some(oldest) = rows.iter().map(|row| row.time).min() else {
        return rows;
    };
    let tasks = sources.found_tasks(oldest.and_then(|time| time.try_into().ok()));
    let of_reviews = HashSet::<_>::from_iter(
        tasks
            .iter()
            .filter(|task| task.demanded_diff().is_some())
            .flat_map(|task| task.sources()),
    );
    for row in rows
        .iter_mut()
        .filter(|row| of_reviews.contains(&row.transcript))
    {
        row.role = Role::Reviewer;
    }
    rows
}

/// Only the change's own files are searched for, so that a long list costs no pass over the repository for each row.
fn share(session: &Session, change: &Change, store: &Path) -> Counts {
    let matched = Matched::new(
        &session.transcripts,
        Workspace::new(&change.top, store),
        Catalog::new(&change.top),
        Some(change),
    );
    let limits = Vec::from_iter(
        session
            .transcripts
            .family(session.main())
            .into_iter()
            .map(|agent| (agent, Moment::MAX)),
    );
    let mut counts = Counts::default();
    for (file, evidence) in change
        .files
        .iter()
        .zip(matched.judge_change(&limits, false))
    {
        counts.add(FileCoverage::of_change(file, &evidence.parts).counts());
    }
    counts
}
