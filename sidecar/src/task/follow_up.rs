//! Stores a handoff to a run that is going on, and marks it in the run's streams.

use anyhow::{Result, anyhow, bail};
use sidelight_profile::{
    TaskId,
    event::{Event, KERNEL, Mark, TOOLS},
    folder::TaskFolder,
    record::Handoff,
    vocabulary::{Kind, Timing},
};

use crate::{
    control::{Client, Request},
    os::{log::LogFailure, message},
    store::{Store, live},
    task::{arrival::Inbox, dispatch},
};

/// Refuses a contemporaneous handoff to a worker that can no longer act on it.
pub fn check_open(store: &Store, id: &TaskId, timing: Timing) -> Result<()> {
    if timing == Timing::Contemporaneous && has_ended(store, id)? {
        bail!(
            "task {id} has returned; continue it with `run --resume {id}`, or record the past with --retrospective"
        );
    }
    Ok(())
}

/// Whether the latest run has returned, or its wrapper has died.
fn has_ended(store: &Store, id: &TaskId) -> Result<bool> {
    let folder = store.folder(id);
    let (_, returned) = folder.latest_run()?;
    if returned.is_some() {
        return Ok(true);
    }
    Ok(live::running(store, id).is_none() && dispatch::is_wrapped(&folder.handoffs()?))
}

/// Fills in the handoff's run, worker and permission, and returns once it is durable and its files are watched.
pub fn record(store: &Store, handoff: &mut Handoff, observer: Option<&mut Client>) -> Result<()> {
    let id = handoff.envelope.task.clone();
    let folder = store.folder(&id);
    let task = folder.task()?;
    // The lock is held until the observer has the handoff, so the stream's marks keep the order of the chain.
    let writer = folder.lock()?;
    check_open(store, &id, handoff.timing)?;
    let last = folder.handoff(writer.next_handoff()?.saturating_sub(1))?;
    handoff.run = last.run;
    handoff.worker = last.worker;
    handoff.permitted = task.permits_follow_up || handoff.kind == Kind::Dispatch;
    let report_path = live::running(store, &id);
    if let Some(path) = &report_path {
        let inbox = Inbox {
            store,
            task: &task,
            writer: &writer,
            run: handoff.run,
        };
        inbox.collect_early(path, None)?;
    }
    dispatch::store_handoff(&writer, handoff)?;
    if handoff.timing == Timing::Retrospective {
        return Ok(());
    }
    if has_open_tools_stream(&folder, handoff.run) {
        mark(&folder, handoff, TOOLS).log_failure("cannot mark a handoff in the tools stream");
    }
    let watched = match observer {
        Some(observer) => observer.ask(&Request::Handoff(handoff.number)).map(drop),
        None if report_path.is_some() => Err(anyhow!("the observer does not answer")),
        None => mark(&folder, handoff, KERNEL),
    };
    if let Err(error) = watched {
        message::warn(
            &format!(
                "handoff {} is recorded, but its files may not be watched",
                handoff.number
            ),
            &error,
        );
    }
    Ok(())
}

fn mark(folder: &TaskFolder, handoff: &Handoff, source: &str) -> Result<()> {
    dispatch::append(
        folder,
        handoff.run,
        source,
        Event::Handoff(Mark::new(handoff.number)),
    )
}

/// Only a run with hooks has this stream, and it ends before the return.
fn has_open_tools_stream(folder: &TaskFolder, run: u32) -> bool {
    let Ok(tools) = folder.stream(run, TOOLS, 0) else {
        return false;
    };
    tools
        .lines
        .last()
        .is_none_or(|last| last.event != Event::End)
}
