//! What an observer is to watch, and at what pace it takes the events.

use std::{
    os::unix::net::{UnixListener, UnixStream},
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use sidelight_profile::{folder::TaskFolder, record::Handoff};

/// Events are left to gather for this long, because one read of many costs little more than a read of one.
pub const BATCH_INTERVAL: Duration = Duration::from_millis(5);

/// How much to take of the events that a shared watcher holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Amount {
    Batch,
    /// Everything so far. From then on, a repeated open is told again.
    All,
}

/// What an observer is to watch.
pub struct ObserverConfig<'a> {
    pub folder: &'a TaskFolder,
    /// The handoff that starts the run. It is not on disk yet.
    pub handoff: &'a Handoff,
    pub scope: WatchScope,
    pub outer_runs: &'a [PathBuf],
    pub wrapper: UnixStream,
    /// Absent where the store's filesystem has no sockets.
    pub listener: Option<UnixListener>,
    pub run_delegated: fn(serde_json::Value) -> Result<serde_json::Value>,
}

/// Where to look, and what the worker starts with.
#[derive(Default)]
#[cfg_attr(not(fanotify), expect(dead_code))]
pub struct WatchScope {
    pub watch: Vec<PathBuf>,
    /// What is left out: Sidelight's own folders and its log, and the adapter's folders.
    pub own: Vec<PathBuf>,
    pub inherited: Vec<Inherited>,
    /// The socket of the watcher that this run shares with others.
    pub shared_watcher: Option<PathBuf>,
}

/// A file that the worker starts with open.
pub struct Inherited {
    pub path: PathBuf,
    pub metadata: std::fs::Metadata,
    pub write_only: bool,
}
