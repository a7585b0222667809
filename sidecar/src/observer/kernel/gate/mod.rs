//! The gate: holds each open of a named file for a moment, to learn its program, its digest and the bytes requested.
//!
//! Its thread never waits on the main loop or the disk. If it does stall, its heartbeat stops and init kills the
//! observer, because only closing the group frees a held reader.

mod ranges;
mod responder;

use std::{
    collections::HashSet,
    fs::File,
    io,
    io::Write,
    os::unix::{fs::OpenOptionsExt, net::UnixStream},
    path::Path,
    sync::{
        Arc, Mutex, Weak, mpsc,
        mpsc::{Receiver, Sender},
    },
    time::Instant,
};

use fanotify::low_level::*;
use ranges::Ranges;
pub use responder::GateEvent;
use responder::{DueHash, FAN_PRE_ACCESS, GateState, GatedFile, Responder};

use super::foreign_mounts::IGNORE_MOUNT;
use crate::{
    control::ANSWER_TIMEOUT,
    observer::server::Waker,
    os::{files, log::LogFailure, parallel::locked, procfs},
    sys::{fanotify::Group, threads::spawn},
};

pub struct Gate {
    shared: Responder,
    events: Receiver<GateEvent>,
}

impl Gate {
    /// Where the kernel gives no blocking group, the gate only sends its heartbeat.
    pub fn open(group: Option<Group>, heartbeat: UnixStream, waker: Waker) -> io::Result<Self> {
        let group = group.map(Arc::new);
        let (sender, events) = mpsc::channel();
        let state = Arc::new(Mutex::new(GateState {
            events: Some(sender),
            ..GateState::default()
        }));
        let shared = Responder {
            state,
            numbers: Arc::default(),
            group: group.as_ref().map_or_else(Weak::new, Arc::downgrade),
            waker,
        };
        let responder = shared.clone();
        // The first beat arms the watchdog, and must come before the first mark.
        (&heartbeat).write_all(&[0])?;
        spawn(move || responder.respond(group, heartbeat))?;
        Ok(Self { shared, events })
    }

    /// Marks the file that is at `path` now. Ranges are counted only if no descriptor for it can be open.
    pub fn arm(&self, index: usize, path: &Path, unopened: bool, count_ranges: bool) {
        let mut named = GatedFile {
            path: path.to_owned(),
            unopened,
            ..GatedFile::default()
        };
        // O_PATH pins the inode, raises no event, and cannot be led elsewhere by a symlink.
        let pinned = File::options()
            .read(true)
            .custom_flags(libc::O_PATH | libc::O_NOFOLLOW)
            .open(path)
            .ok();
        let target = pinned
            .as_ref()
            .and_then(|file| Some((procfs::through(file), file.metadata().ok()?)));
        let target = target.filter(|(_, metadata)| metadata.is_file());
        let (Some(group), Some((through, metadata))) = (self.shared.group.upgrade(), target) else {
            locked(&self.shared.state).files.insert(index, named);
            return;
        };
        let mut state = locked(&self.shared.state);
        named.marked = match state.files.get(&index) {
            Some(before) => before.marked.clone(),
            None => Some(files::stamp(&metadata)),
        };
        named.unopened &= state.files.get(&index).is_none_or(|before| before.unopened);
        // Apart from the open mark, because where ranges are not supported both would fail.
        if count_ranges && group.mark(FAN_MARK_ADD, FAN_PRE_ACCESS, &through).is_ok() {
            named.ranges = Ranges::Counting(Vec::new(), 0);
        }
        if group.mark(FAN_MARK_ADD, FAN_OPEN_PERM, &through).is_err() {
            named.unopened = false;
        }
        state.files.insert(index, named);
        let sharing = state.by_inode.entry(files::inode(&metadata)).or_default();
        if !sharing.contains(&index) {
            sharing.push(index);
        }
    }

    /// The worker has a descriptor for this file that the gate never saw.
    pub fn opened_already(&self, index: usize) {
        locked(&self.shared.state)
            .files
            .insert(index, GatedFile::default());
    }

    pub fn changed_by_worker(&self, index: usize) {
        if let Some(file) = locked(&self.shared.state).files.get_mut(&index) {
            file.is_changed_by_worker = true;
        }
    }

    /// The file has a new version, to which the ranges so far do not apply.
    pub fn forget_ranges(&self, index: usize) {
        let mut state = locked(&self.shared.state);
        state.files.entry(index).or_default().ranges = Ranges::Unknown;
    }

    pub fn ignore_mount(&self, path: &Path) {
        if let Some(group) = self.shared.group.upgrade() {
            for mask in [FAN_OPEN_PERM, FAN_PRE_ACCESS] {
                group
                    .mark(IGNORE_MOUNT, mask, path)
                    .log_failure("the gate cannot ignore a mount");
            }
            locked(&self.shared.state)
                .ignoring_since
                .get_or_insert_with(Instant::now);
        }
    }

    pub fn set_exempt(&self, exempt: &HashSet<i32>) {
        locked(&self.shared.state).exempt.clone_from(exempt);
    }

    pub fn take_program(&self, index: usize, pid: i32) -> Option<String> {
        locked(&self.shared.state).programs.remove(&(index, pid))
    }

    /// Hashes a file that the worker opened before its mark was set.
    pub fn hash_afterwards(&self, index: usize, path: &Path) {
        let mut state = locked(&self.shared.state);
        let (Some(events), Some(named)) = (state.events.clone(), state.files.get_mut(&index))
        else {
            return;
        };
        named.hashed = path.symlink_metadata().ok().as_ref().map(files::stamp);
        let due = DueHash {
            index,
            is_first_open: std::mem::take(&mut named.unopened),
            is_put_off: false,
        };
        let stamp = named.hashed.clone().unwrap_or_default();
        // Neither the start of a thread nor the log may keep the gate's thread from this lock.
        drop(state);
        self.shared.hash_path(path.to_owned(), stamp, due, events);
    }

    fn start_put_off_hashes(&self, events: &Sender<GateEvent>) {
        let mut put_off = Vec::new();
        for file in locked(&self.shared.state).files.values() {
            if let Some(due) = file.put_off
                && !file.is_changed_by_worker
                && let Some(stamp) = &file.marked
            {
                put_off.push((due, file.path.clone(), stamp.clone()));
            }
        }
        for (due, path, stamp) in put_off {
            self.shared.hash_path(path, stamp, due, events.clone());
        }
    }

    pub fn take_events(&self) -> Vec<GateEvent> {
        self.events.try_iter().collect()
    }

    /// Starts the last hashes, and waits a while for those in progress.
    pub fn last_events(&mut self) -> Vec<GateEvent> {
        let events = locked(&self.shared.state).events.take();
        if let Some(events) = events {
            self.start_put_off_hashes(&events);
        }
        let deadline = Instant::now() + ANSWER_TIMEOUT * 2 / 3;
        let time_left = || deadline.saturating_duration_since(Instant::now());
        std::iter::from_fn(|| self.events.recv_timeout(time_left()).ok()).collect()
    }

    /// The ranges of each file that was opened, where they are known.
    pub fn ranges(&self) -> Vec<(usize, Vec<[u64; 2]>)> {
        let state = locked(&self.shared.state);
        let opened = state
            .files
            .iter()
            .filter(|(_, named)| named.opens > 0 && self.shared.group.strong_count() > 0);
        let mut all: Vec<_> = opened
            .filter_map(|(index, named)| Some((*index, named.ranges.known()?)))
            .collect();
        all.sort();
        all
    }
}
