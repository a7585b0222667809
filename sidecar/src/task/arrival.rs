//! Takes in a worker's report: keeps its bytes, and notes what its paths lead to while they still do.

use std::{borrow::Cow, io, path::Path};

use anyhow::Result;
use sidelight_profile::{
    Digest, Invalid, TaskId,
    folder::Writer,
    limits,
    record::{Arrival, Task},
    report::Report,
};
use strum::IntoStaticStr;

use super::report_paths;
use crate::{
    os::{files, message},
    seal::mask,
    store::{Store, envelope, live},
};

/// How a report came.
#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    File,
    Command,
    Mcp,
    Transcript,
    /// Over MCP, from an agent that no hook had named.
    Unassigned,
}

impl Channel {
    pub fn code(self) -> &'static str {
        self.into()
    }
}

/// A report that has been stored.
pub struct Accepted {
    pub number: u32,
    /// Where it is wrong, if it is.
    pub fault: Option<Invalid>,
}

/// Reads a report file. A FIFO would hang the return, and a symlink could lead anywhere, so both are refused.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (file, metadata) = files::open_regular(path)?;
    if metadata.len() > limits::REPORT_BYTES as u64 {
        return Err(files::too_large(limits::REPORT_BYTES));
    }
    files::read_limited(file, limits::REPORT_BYTES)
}

/// A report's bytes as they are to be stored, and the start of their receipt. No report enters the store another way.
pub fn masked<'a>(
    id: &TaskId,
    run: u32,
    channel: Channel,
    bytes: &'a [u8],
) -> (Arrival, Cow<'a, [u8]>) {
    let mut arrival = Arrival::new(envelope(id), run, channel.code());
    let stored = mask::report(bytes);
    arrival.masked = stored != bytes;
    (arrival, stored)
}

/// Takes in the report file of a run whose wrapper was killed, and removes its temporary folder.
pub fn collect_from_killed_run(store: &Store, id: &TaskId) -> Result<()> {
    let Some((_lock, report_file)) = live::RunLock::of_killed_run(store, id) else {
        return Ok(());
    };
    let folder = store.folder(id);
    if folder.exists()
        && let (run, None) = folder.latest_run()?
    {
        let inbox = Inbox {
            store,
            task: &folder.task()?,
            writer: &folder.lock()?,
            run,
        };
        inbox.collect_early(&report_file, None)?;
    }
    Ok(live::remove_temporary_folder(&report_file)?)
}

/// Stores a report for a task's latest run.
pub fn hand_in(store: &Store, id: &TaskId, bytes: &[u8], channel: Channel) -> Result<Accepted> {
    hand_in_from(None, store, id, bytes, channel)
}

/// The same for an agent that has gone to `current_folder`. A path that leads nowhere else is taken from there.
pub fn hand_in_from(
    current_folder: Option<&Path>,
    store: &Store,
    id: &TaskId,
    bytes: &[u8],
    channel: Channel,
) -> Result<Accepted> {
    let folder = store.open(id)?;
    let writer = folder.lock()?;
    let task = folder.task()?;
    let (run, _) = folder.latest_run()?;
    let inbox = Inbox {
        store,
        task: &task,
        writer: &writer,
        run,
    };
    if let Some(report_file) = live::running(store, id) {
        inbox.collect_early(&report_file, Some(bytes))?;
    }
    inbox.accept(bytes, channel, current_folder)
}

/// Where reports for one run arrive. It needs the task's lock.
pub struct Inbox<'a> {
    pub store: &'a Store,
    pub task: &'a Task,
    pub writer: &'a Writer,
    pub run: u32,
}

impl Inbox<'_> {
    /// Takes in the report file of a worker that still runs, so that it stands before whatever is recorded next.
    ///
    /// `arriving` is a report that is about to be stored anyway.
    pub fn collect_early(&self, path: &Path, arriving: Option<&[u8]>) -> Result<()> {
        // The worker may be in the middle of writing it.
        if let Ok(bytes) = read(path)
            && arriving != Some(&bytes)
            && Report::read(&bytes).is_ok()
        {
            self.accept_file_if_new(&bytes)?;
        }
        Ok(())
    }

    /// Takes in the report file of a worker that has returned.
    pub fn collect(&self, path: &Path) -> Result<()> {
        match read(path) {
            Ok(bytes) => self.accept_file_if_new(&bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => {
                let mut arrival = Arrival::new(
                    envelope(&self.task.envelope.task),
                    self.run,
                    Channel::File.code(),
                );
                arrival.refused = Some(message::cause(&error.into()));
                Ok(self.writer.add_report(&mut arrival, None)?)
            }
        }
    }

    fn accept(
        &self,
        bytes: &[u8],
        channel: Channel,
        current_folder: Option<&Path>,
    ) -> Result<Accepted> {
        let (mut arrival, bytes) = masked(&self.task.envelope.task, self.run, channel, bytes);
        let report = Report::read(&bytes);
        if let Ok(report) = &report {
            arrival.paths = report_paths::resolve(self, report, current_folder);
        }
        arrival.checks_unsupplied = true;
        self.writer.add_report(&mut arrival, Some(&bytes))?;
        Ok(Accepted {
            number: arrival.number,
            fault: report.err(),
        })
    }

    /// The file is read several times in a run, and the worker may hand in the same bytes by command too.
    fn accept_file_if_new(&self, bytes: &[u8]) -> Result<()> {
        let mut arrivals = self.store.folder(&self.task.envelope.task).arrivals()?;
        arrivals.retain(|arrival| arrival.run == self.run);
        let digest = Digest::of(&mask::report(bytes));
        let is_same = |arrival: &Arrival| arrival.digest == Some(digest);
        let last_from_file = arrivals
            .iter()
            .rfind(|arrival| arrival.channel == Channel::File.code());
        if arrivals.last().is_some_and(is_same) || last_from_file.is_some_and(is_same) {
            return Ok(());
        }
        self.accept(bytes, Channel::File, None)?;
        Ok(())
    }
}
