//! Answers `coverage` inside the observer of a running task.
//!
//! Without root, an observer can tell only its own opens from its worker's. If `coverage` opened the files itself, none
//! of them could be `not_opened` any more.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sidelight_profile::{StoredPath, folder::TaskFolder};

use super::{
    coverage,
    coverage::{Coverage, CoverageRequest},
    tasks::Tasks,
};
use crate::{
    control::outer_runs::OuterRuns,
    search::{overflow, work::Work},
    store::{Store, live},
};

/// All that an observer does for other processes.
#[derive(Serialize, Deserialize)]
enum Delegated<Question> {
    Coverage(Vec<StoredPath>, Question),
    #[serde(untagged)]
    Search(Work),
}

/// Gives `None` unless one of the tasks is in a run whose observer has answered.
pub fn ask_observer(store: &Store, tasks: &Tasks, question: &CoverageRequest) -> Option<Coverage> {
    let mut ids = tasks
        .agents
        .iter()
        .flat_map(|agent| [Some(&agent.task), agent.parent.as_ref()])
        .flatten();
    let running = ids.find(|id| live::running(store, id).is_some())?;
    let folders = Vec::from_iter(
        tasks
            .added
            .iter()
            .map(|folder| StoredPath::from(folder.as_path())),
    );
    let work = Delegated::Coverage(folders, question);
    let answer = OuterRuns::join_task(store.clone(), running.clone()).delegate(&work)?;
    let (mut coverage, is_of_touched_files): (Coverage, bool) =
        serde_json::from_value(answer).ok()?;
    coverage.is_of_touched_files = is_of_touched_files;
    Some(coverage)
}

/// Does any such work, in the observer.
pub fn serve(work: Value) -> Result<Value> {
    let (folders, question) = match serde_json::from_value::<Delegated<CoverageRequest>>(work)? {
        Delegated::Coverage(folders, question) => (folders, question),
        Delegated::Search(work) => return work.run_here(),
    };
    let store = Store::locate(Some(&question.store))?;
    let mut tasks = Tasks::default();
    for folder in &folders {
        tasks.add(Some(&store), &TaskFolder::at(&**folder))?;
    }
    let coverage = coverage::coverage(overflow::new_transcripts(), &tasks, &question)?;
    Ok(serde_json::to_value((
        &coverage,
        coverage.is_of_touched_files,
    ))?)
}
