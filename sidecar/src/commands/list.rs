//! `list`: one line for each task.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use sidelight_profile::TaskId;

use crate::{
    live, parallel,
    store::Store,
    view::text::{self, printable},
};

struct Row {
    started: Option<Timestamp>,
    id: TaskId,
    state: String,
    folder: String,
}

pub fn list(store: &Store) -> Result<ExitCode> {
    let mut rows = parallel::map(&store.ids()?, |id, (): &mut ()| {
        // One damaged task must not hide the others.
        row(store, id).unwrap_or_else(|e| Row {
            started: None,
            id: id.clone(),
            state: "unreadable".into(),
            folder: text::cause(&e),
        })
    });
    if rows.is_empty() {
        text::say(&format!("there is no task in {}.", store.path().display()));
        return Ok(ExitCode::SUCCESS);
    }
    rows.sort_by(|a, b| (a.started, &a.id).cmp(&(b.started, &b.id)));
    let width = rows.iter().map(|row| row.id.as_str().len()).max().unwrap_or(0).max(4);
    text::print(|out| {
        writeln!(out, "{:width$}  {:20}  {:10}  FOLDER", "TASK", "STARTED", "STATE")?;
        rows.iter().try_for_each(|Row { started, id, state, folder }| {
            writeln!(
                out,
                "{id:width$}  {:20}  {state:10}  {}",
                started.map(text::time).unwrap_or_default(),
                printable(folder)
            )
        })
    })?;
    Ok(ExitCode::SUCCESS)
}

fn row(store: &Store, id: &TaskId) -> Result<Row> {
    let folder = store.folder(id);
    let task = folder.task()?;
    let state = match folder.latest_run()?.1 {
        Some(end) => text::outcome(&end.outcome),
        None if live::running(store, id).is_some() => "running".into(),
        None => "unfinished".into(),
    };
    Ok(Row {
        started: Some(task.envelope.recorded_at),
        id: id.clone(),
        state,
        folder: task.working_folder.display().to_string(),
    })
}
