//! Where the observer's events go: to memory until the stream exists, then to the stream, and nowhere after the return.

use anyhow::{Result, bail};
use sidelight_profile::{
    event::{Event, KERNEL, Line},
    folder::{StreamWriter, TaskFolder},
};

use crate::dispatch::now;

pub enum Journal {
    Waiting(Vec<Line>),
    Writing(StreamWriter),
    Closed,
}

impl Default for Journal {
    fn default() -> Self {
        Self::Waiting(Vec::new())
    }
}

impl Journal {
    pub fn add(&mut self, event: Event) {
        match self {
            Self::Waiting(lines) => lines.push(now(event)),
            Self::Writing(stream) => stream.push(&now(event)),
            Self::Closed => {}
        }
    }

    /// The lines so far, for the wrapper to start the stream with.
    pub fn hand_over(&mut self) -> Vec<Line> {
        match self {
            Self::Waiting(lines) => std::mem::take(lines),
            _ => Vec::new(),
        }
    }

    pub fn continue_in(&mut self, folder: &TaskFolder, run: u32) -> Result<()> {
        let mut stream = folder.continue_stream(run, KERNEL)?;
        self.hand_over().iter().for_each(|line| stream.push(line));
        *self = Self::Writing(stream);
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        match self {
            Self::Waiting(_) => Ok(()),
            Self::Writing(stream) => Ok(stream.flush()?),
            Self::Closed => bail!("the worker has returned"),
        }
    }

    /// Succeeds only if every event reached the stream.
    pub fn close(&mut self) -> Result<()> {
        match std::mem::replace(self, Self::Closed) {
            Self::Writing(mut stream) => Ok(stream.flush()?),
            _ => bail!("the stream could not be opened"),
        }
    }
}
