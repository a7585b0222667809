//! Where the observer's events go: to memory until the stream exists, then to the stream, and nowhere after the return.

use anyhow::{Result, bail};
use sidelight_profile::{
    event::{Event, KERNEL, Line},
    folder::{StreamWriter, TaskFolder},
};

use crate::task::dispatch::now;

#[derive(Default)]
pub struct Journal {
    destination: Destination,
    /// How many events it has been given.
    pub count: usize,
}

enum Destination {
    Waiting(Vec<Line>),
    Writing(StreamWriter),
    Closed,
}

impl Default for Destination {
    fn default() -> Self {
        Self::Waiting(Vec::new())
    }
}

impl Journal {
    pub fn add(&mut self, event: Event) {
        self.count += 1;
        match &mut self.destination {
            Destination::Waiting(lines) => lines.push(now(event)),
            Destination::Writing(stream) => stream.push(&now(event)),
            Destination::Closed => {}
        }
    }

    /// The lines so far, for the wrapper to start the stream with.
    pub fn hand_over(&mut self) -> Vec<Line> {
        match &mut self.destination {
            Destination::Waiting(lines) => std::mem::take(lines),
            _ => Vec::new(),
        }
    }

    pub fn continue_in(&mut self, folder: &TaskFolder, run: u32) -> Result<()> {
        let mut stream = folder.continue_stream(run, KERNEL)?;
        for line in self.hand_over().iter() {
            stream.push(line);
        }
        self.destination = Destination::Writing(stream);
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        match &mut self.destination {
            Destination::Waiting(_) => Ok(()),
            Destination::Writing(stream) => Ok(stream.flush()?),
            Destination::Closed => bail!("the worker has returned"),
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.destination, Destination::Closed)
    }

    /// Succeeds only if every event reached the stream.
    pub fn close(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.destination, Destination::Closed) {
            Destination::Writing(mut stream) => Ok(stream.flush()?),
            _ => bail!("the stream could not be opened"),
        }
    }
}
