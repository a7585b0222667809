//! A session whose state another version of Sidelight wrote. That state is not read: its runs get a gap, and the host goes on.

use anyhow::Result;
use sidelight_profile::{
    TaskId,
    event::{Event, TOOLS},
    folder::TaskFolder,
};

use super::{leftovers, runs, state::Session};
use crate::{
    control::outer_runs::OuterRuns,
    store::{Store, live, relations},
    task::{dispatch::now, gap::GapReason},
};

/// Does nothing unless there is such a state. A wrapper that is still running keeps it, and ends its own runs.
pub fn note_gaps(store: &Store, main: &TaskId) -> Result<()> {
    let has_state = live::session(store, main).exists() || live::agents(store, main).exists();
    if !has_state || Session::open(store, main).is_some() {
        return Ok(());
    }
    let children = relations::listed_children(&store.folder(main));
    for task in children.iter().chain([main]) {
        note_gap(&store.folder(task))?;
    }
    if live::running(store, main).is_none() {
        for task in children.iter().chain([main]) {
            if let Ok((run, None)) = store.folder(task).latest_run() {
                runs::close(store, task, run, Vec::new(), &[], &mut OuterRuns::join())?;
            }
        }
        leftovers::forget(store, main);
    }
    Ok(())
}

fn note_gap(folder: &TaskFolder) -> Result<()> {
    let Ok((run, None)) = folder.latest_run() else {
        return Ok(());
    };
    let _writer = folder.lock()?;
    let Ok(stream) = folder.stream(run, TOOLS, usize::MAX) else {
        return Ok(());
    };
    let gap = Event::Gap(GapReason::Upgraded.gap("Sidelight was upgraded during this run"));
    if stream
        .lines
        .iter()
        .all(|line| line.event != gap && line.event != Event::End)
    {
        let mut stream = folder.continue_stream(run, TOOLS)?;
        stream.push(&now(gap));
        stream.flush()?;
    }
    Ok(())
}
