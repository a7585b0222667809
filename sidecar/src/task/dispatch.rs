//! The steps of a task's life that `run`, `begin`, `handoff` and `end` share.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use sidelight_profile::{
    StoredPath, TaskId,
    event::{Event, Gap, KERNEL, Line},
    folder::{Error, TaskFolder, Writer},
    record::{Child, Handoff, Observation, Return, Task},
};

use super::{gap, outputs, outputs::OutputLeads};
use crate::{
    control::{Prepared, outer_runs::OuterRuns},
    os::{message, paths},
    seal::{mask, recheck},
    store::{Store, drafts::Draft, envelope, relations},
};

/// Dates an event that is about to enter a stream.
pub fn now(event: Event) -> Line {
    gap::log_if_gap(&event);
    Line::new(event, Timestamp::now())
}

impl Prepared {
    /// The start of a stream that watches nothing.
    pub fn blind(gap: Gap) -> Self {
        Self {
            attribution: None,
            lines: vec![now(Event::Gap(gap))],
        }
    }
}

/// What a dispatcher asks of a new task.
pub struct NewTask {
    /// With none, it is made from the time.
    pub id: Option<String>,
    pub permits_follow_up: bool,
    pub permits_reassignment: bool,
}

impl NewTask {
    pub fn record(&self, id: &TaskId, outer_runs: &OuterRuns) -> Result<Task> {
        let mut task = Task::new(envelope(id), paths::working_folder()?.into());
        relations::introduce(&mut task, outer_runs.task.as_ref());
        task.permits_follow_up = self.permits_follow_up;
        task.permits_reassignment = self.permits_reassignment;
        Ok(task)
    }
}

/// The one way by which a handoff enters the store, so that none does unmasked.
pub fn store_handoff(writer: &Writer, handoff: &mut Handoff) -> Result<(), Error> {
    mask::handoff(handoff);
    writer.add_handoff(handoff)
}

/// Stores the handoff that starts a run, and the start of the run's stream.
pub fn open_run(writer: &Writer, handoff: &mut Handoff, watch: &Prepared) -> Result<(), Error> {
    store_handoff(writer, handoff)?;
    let first = Observation::new(
        handoff.envelope.clone(),
        handoff.run,
        KERNEL,
        watch.attribution,
    );
    writer.start_stream(first, &watch.lines)
}

/// Stores a new task with its dispatch, and tells its parent.
pub fn create(
    store: &Store,
    task: &Task,
    dispatch: &mut Handoff,
    watch: &Prepared,
    parent: Option<&(Store, TaskId)>,
) -> Result<()> {
    let id = &task.envelope.task;
    store.private_folder("tasks")?;
    let draft = Draft::new(store)?;
    let created = store
        .folder(id)
        .create(draft.path(), task.clone(), |writer| {
            open_run(writer, dispatch, watch)
        });
    if let Err(Error::Exists(_)) = created {
        bail!("task {id} already exists; choose another --id");
    }
    created.with_context(|| store.unwritable())?;
    tracing::info!(task = %id, files = dispatch.file_count(), "a task is sealed");
    if let Some((parents_store, parent)) = parent {
        let mut child = Child::new(envelope(parent), id.clone());
        if parents_store != store {
            child.folder = Some(store.folder(id).path().into());
        }
        if let Err(error) = parents_store.folder(parent).add_child(child) {
            message::warn(
                &format!("task {parent} will not list {id} as its child"),
                &error.into(),
            );
        }
    }
    Ok(())
}

/// Ends a run's stream: a check of each supplied file that looks changed, then the terminator.
pub fn end_stream(
    folder: &TaskFolder,
    run: u32,
    handoffs: &[Handoff],
    gap: Option<Gap>,
) -> Result<()> {
    let mut stream = folder.continue_stream(run, KERNEL)?;
    let checks = recheck::at_return(handoffs);
    if let Some(gap) = gap {
        stream.push(&now(Event::Gap(gap)));
    }
    for check in checks {
        stream.push(&now(Event::HashVerify(check)));
    }
    stream.push(&now(Event::End));
    // The return makes it durable.
    Ok(stream.flush()?)
}

/// Records the return of a run that no wrapper watched. `declared` is what it was to make.
pub fn record_return(
    writer: &Writer,
    store: &Store,
    mut returned: Return,
    declared: &[StoredPath],
) -> Result<()> {
    let folder = store.folder(&returned.envelope.task);
    let leads = OutputLeads {
        declared: declared.to_vec(),
        ..OutputLeads::default()
    };
    outputs::record(
        &leads,
        &folder,
        &folder.task()?.working_folder,
        store,
        &mut returned,
    );
    store_return(writer, returned)
}

pub fn store_return(writer: &Writer, mut returned: Return) -> Result<()> {
    writer.add_return(&mut returned)?;
    tracing::info!(task = %returned.envelope.task, run = returned.run, "a return is recorded");
    Ok(())
}

/// Adds one event to a stream that no observer writes.
pub fn append(folder: &TaskFolder, run: u32, source: &str, event: Event) -> Result<()> {
    let mut stream = folder.continue_stream(run, source)?;
    stream.push(&now(event));
    Ok(stream.sync()?)
}

/// Whether the latest run was started by `run`, as opposed to `begin`.
pub fn is_wrapped(handoffs: &[Handoff]) -> bool {
    let latest = handoffs.last().map(|handoff| handoff.run);
    handoffs
        .iter()
        .any(|handoff| Some(handoff.run) == latest && handoff.launch.is_some())
}
