//! What a killed import of a transcript had stored of its last run, so that the next import can finish that run.

use std::collections::VecDeque;

use anyhow::Result;
use sidelight_profile::{
    Digest,
    event::{KERNEL, TOOLS},
    folder::TaskFolder,
    record::{Handoff, Outcome, Return},
    vocabulary::Timing,
};

use crate::{store::envelope, task::dispatch};

#[derive(Default)]
pub struct CutRun {
    pub number: u32,
    messages: VecDeque<Option<String>>,
    reports: VecDeque<Option<Digest>>,
    pub has_kernel_stream: bool,
}

impl CutRun {
    /// The caller holds the lock of all imports. A run that lacks only its return is given it here.
    pub fn find(folder: &TaskFolder) -> Result<Option<Self>> {
        if !folder.exists() {
            return Ok(None);
        }
        let (number, returned) = folder.latest_run()?;
        // An import stores a task's first run whole or not at all.
        if returned.is_some() || number == 1 {
            return Ok(None);
        }
        let records = folder.read()?;
        let handoffs = records
            .handoffs
            .iter()
            .filter(|handoff| handoff.run == number);
        let is_imported =
            |handoff: &Handoff| handoff.timing == Timing::Retrospective && handoff.launch.is_none();
        if !handoffs.clone().all(is_imported) {
            return Ok(None);
        }
        let has_stream = |source| {
            records
                .streams
                .iter()
                .any(|stream| stream.run == number && stream.source == source)
        };
        if has_stream(TOOLS) {
            let end = Return::new(
                envelope(&records.task.envelope.task),
                number,
                Outcome::default(),
            );
            dispatch::store_return(&folder.lock()?, end)?;
            return Ok(None);
        }
        let arrivals = records.reports.iter().map(|report| &report.arrival);
        Ok(Some(Self {
            number,
            messages: handoffs.map(|handoff| handoff.message.clone()).collect(),
            reports: arrivals
                .filter(|arrival| arrival.run == number)
                .map(|arrival| arrival.digest)
                .collect(),
            has_kernel_stream: has_stream(KERNEL),
        }))
    }

    /// Whether the run's next handoff is stored already.
    pub fn take_handoff(&mut self, handoff: &Handoff) -> bool {
        self.messages.pop_front().as_ref() == Some(&handoff.message)
    }

    /// The same for its next report.
    pub fn take_report(&mut self, bytes: Option<&[u8]>) -> bool {
        self.reports.pop_front() == Some(bytes.map(Digest::of))
    }
}
