//! One event on a file, who caused it, and what is remembered of those before it.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::keys::{HashKey, KeyMap, KeySet};

/// The pid of an event that inotify told.
pub const UNKNOWN_PID: i32 = -1;

#[derive(Clone, Copy, PartialEq)]
pub enum Actor {
    Worker(i32),
    /// Without root the kernel does not say who.
    Anyone,
    /// An outsider, or Sidelight itself. Nothing that it does is stored.
    Other,
}

impl Actor {
    pub fn pid(self) -> Option<u32> {
        if let Self::Worker(pid) = self {
            pid.try_into().ok()
        } else {
            None
        }
    }
}

/// One event on a file. The kernel merges events, so `mask` may hold several, in no order.
pub struct FileEvent<'a> {
    pub volume: usize,
    pub mask: u64,
    pub actor: Actor,
    pub inode: Option<HashKey>,
    pub path: Option<&'a Path>,
    /// Whether `path` is under a watched folder.
    pub watched: bool,
}

impl FileEvent<'_> {
    /// Whether it holds any of these kinds of event.
    pub fn has(&self, kinds: u64) -> bool {
        self.mask & kinds != 0
    }

    pub fn is_workers(&self) -> bool {
        matches!(self.actor, Actor::Worker(_))
    }
}

/// What the observer remembers of the run so far.
#[derive(Default)]
pub struct RunHistory {
    /// The inodes opened, anywhere on a watched filesystem, and the paths under which an open is recorded.
    pub opened: KeySet,
    /// The lines written, so that each is written once.
    pub written: KeySet,
    /// The paths and inodes that the worker made.
    pub made: KeySet,
    /// The watched paths that an inode had before it was moved.
    pub former_paths: KeyMap<Vec<PathBuf>>,
    pub programs: HashMap<i32, Option<String>>,
}

impl RunHistory {
    pub fn was_opened(&self, key: HashKey) -> bool {
        self.opened.contains(&key)
    }

    /// Makes room for this many files to be opened. It costs nothing until they are, and spares the tables growing.
    pub fn expect(&mut self, files: usize) {
        self.opened
            .reserve((files * 2).saturating_sub(self.opened.len()));
        self.written
            .reserve(files.saturating_sub(self.written.len()));
    }

    /// A process may run another program by the next batch.
    pub fn end_batch(&mut self) {
        self.programs.clear();
    }
}
