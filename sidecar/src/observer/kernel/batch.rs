//! Reads events in batches, and gives each its actor and its path.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use fanotify::low_level::*;

use super::{
    Journal, Kernel, failure,
    file_events::{Actor, FileEvent, UNKNOWN_PID},
    folders::FolderLocation,
    gate::Gate,
    keys,
    shared::Loss,
    volumes::EventSource,
};
use crate::{
    observer::config::Amount,
    os::log::LogFailure,
    sys::{fanotify_events, fanotify_events::RawEvent},
    task::gap::GapReason,
};

/// With root the queue has no limit. A backlog that lasts this long is given up, before it takes the machine's memory.
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(5);
/// This many outsiders' opens in one batch are worth a search for their mounts.
const OUTSIDER_LIMIT: usize = 32;

const MAX_READS_AHEAD: usize = 16;

/// The folder that an event names.
struct EventFolder<'a> {
    handle: Option<&'a [u8]>,
    location: FolderLocation,
    /// Whether opens there are recorded.
    is_watched: bool,
}

impl Kernel {
    /// Handles what has happened so far, and says whether anything had. A group of its own is always emptied.
    pub fn drain(&mut self, amount: Amount, journal: &mut Journal) -> bool {
        // A hash is recorded after the events that came before it, and before its open is let go.
        let gate_events = self
            .gate
            .as_ref()
            .map(Gate::take_events)
            .unwrap_or_default();
        let mut busy = false;
        for volume in 0..self.volumes.all.len() {
            busy |= match self.volumes.all[volume].source {
                EventSource::Handles | EventSource::Descriptors(_) => {
                    self.drain_own(volume, journal)
                }
                EventSource::SharedWatcher(_) => self.drain_shared(volume, amount, journal),
            };
        }
        for event in gate_events {
            self.record_gate_event(event, journal);
        }
        busy
    }

    fn drain_shared(&mut self, index: usize, amount: Amount, journal: &mut Journal) -> bool {
        let volume = &mut self.volumes.all[index];
        let EventSource::SharedWatcher(subscription) = &mut volume.source else {
            return false;
        };
        subscription.fetch(amount, &mut volume.unread);
        let loss = subscription.loss;
        let is_busy = !volume.unread.is_empty();
        if is_busy {
            self.handle_batch(index, journal);
        }
        match loss {
            Some(Loss::Events) => self.overflow(journal),
            Some(Loss::Watcher) => {
                let gap = GapReason::ObserverLost
                    .gap("the watcher that this run shared with others died or stalled");
                self.gap(None, gap, journal);
            }
            None => {}
        }
        is_busy
    }

    fn drain_own(&mut self, volume: usize, journal: &mut Journal) -> bool {
        let started = Instant::now();
        let mut busy = false;
        loop {
            let (count, emptied) = if self.volumes.all[volume].has_descriptors() {
                self.handle_descriptors(volume, journal)
            } else {
                self.handle_handles(volume, journal)
            };
            busy |= count > 0;
            if emptied {
                return busy;
            }
            if started.elapsed() > BACKLOG_TIMEOUT {
                self.overflow(journal);
                for flags in [FAN_MARK_FLUSH, FAN_MARK_FLUSH | FAN_MARK_FILESYSTEM] {
                    self.volumes.all[volume]
                        .group
                        .mark(flags, 0, Path::new("/"))
                        .log_failure("cannot remove the marks");
                }
                return true;
            }
        }
    }

    /// Handles one batch. Gives its length, and whether no more events are waiting.
    fn handle_handles(&mut self, volume: usize, journal: &mut Journal) -> (usize, bool) {
        let is_emptied = self.read(volume, journal);
        let length = self.volumes.all[volume].unread.len();
        if length > 0 {
            self.handle_batch(volume, journal);
        }
        (length, is_emptied)
    }

    fn read(&mut self, volume: usize, journal: &mut Journal) -> bool {
        self.volumes.all[volume]
            .read(&mut self.volumes.buffer)
            .unwrap_or_else(|error| {
                self.gap(None, failure(error), journal);
                true
            })
    }

    pub(super) fn overflow(&mut self, journal: &mut Journal) {
        let detail = "events came faster than they were read, and some were lost";
        self.gap(None, GapReason::QueueOverflow.gap(detail), journal);
    }

    pub(super) fn actor(&self, pid: i32) -> Actor {
        if pid == self.pid {
            return Actor::Other;
        }
        if self.gate.is_none() || pid == UNKNOWN_PID {
            return Actor::Anyone;
        }
        // In the worker's PID namespace an outsider is 0, and our init is 1.
        if pid <= 1 || self.exempt.contains(&pid) {
            return Actor::Other;
        }
        Actor::Worker(pid)
    }

    /// Whether an event could matter. Most are other processes' work, or opens of folders.
    fn matters(&self, event: &RawEvent) -> bool {
        if event.mask & (FAN_MOVE | FAN_MOVE_SELF) != 0 {
            return true;
        }
        let is_creation = event.mask & FAN_CREATE != 0;
        if event.mask & FAN_ONDIR != 0 {
            return is_creation;
        }
        self.actor(event.pid) != Actor::Other || (is_creation && self.supplied.has_name(event.name))
    }

    /// Finds the folders that the first `length` unread bytes name. Says whether all were found.
    fn learn_folders(&mut self, volume: usize, length: usize) -> bool {
        let bytes = std::mem::take(&mut self.volumes.all[volume].unread);
        let departure = |event: &RawEvent| {
            event.mask & FAN_ONDIR != 0 && event.mask & (FAN_DELETE | FAN_MOVED_FROM) != 0
        };
        for event in fanotify_events::events(&bytes).flatten().filter(departure) {
            self.volumes.all[volume].folders.note_departure(&event);
        }
        let mut are_all_found = true;
        let mut last = None;
        for event in fanotify_events::events(&bytes[..length]).flatten() {
            if event.folder != last
                && self.matters(&event)
                && let Some(folder) = event.folder
            {
                are_all_found &= self.volumes.all[volume].folders.learn(folder);
                last = event.folder;
            }
        }
        self.volumes.all[volume].unread = bytes;
        are_all_found
    }

    /// Takes the events that have been read so far, once their folders are known or cannot be.
    fn take_batch(&mut self, volume: usize, journal: &mut Journal) -> Vec<u8> {
        // A folder that has gone is named by the event of its removal, which is further on in the queue.
        // What is read ahead for that waits for the next batch, or a busy worker would always be one folder ahead.
        let length = self.volumes.all[volume].unread.len();
        for pause in [0, 1, 10, 0] {
            if !self.volumes.all[volume].is_whole() || self.learn_folders(volume, length) {
                break;
            }
            thread::sleep(Duration::from_millis(pause));
            for _ in 0..MAX_READS_AHEAD {
                let is_emptied = self.read(volume, journal);
                if is_emptied {
                    break;
                }
            }
        }
        let ahead = self.volumes.all[volume].unread.split_off(length);
        std::mem::replace(&mut self.volumes.all[volume].unread, ahead)
    }

    fn handle_batch(&mut self, volume: usize, journal: &mut Journal) {
        let bytes = self.take_batch(volume, journal);
        let mut outsiders = 0;
        let mut has_moved_folder = false;
        // Events come in runs from one folder.
        let mut last: Option<EventFolder> = None;
        for event in fanotify_events::events(&bytes) {
            let Ok(event) = event else {
                let detail = "the kernel gave an event in an unknown form";
                self.gap(None, GapReason::UnreadableEvent.gap(detail), journal);
                break;
            };
            if event.pid == 0 && event.mask & (FAN_OPEN | FAN_MODIFY) != 0 {
                outsiders += 1;
            }
            if event.mask & FAN_Q_OVERFLOW != 0 {
                self.overflow(journal);
                continue;
            }
            if !self.matters(&event) {
                continue;
            }
            last.take_if(|folder| folder.handle != event.folder);
            let folder = last.get_or_insert_with(|| self.locate(volume, &event));
            if folder.location == FolderLocation::Lost {
                self.record_lost_folder(&event, journal);
            }
            let mut path = None;
            if let FolderLocation::At(place) = &folder.location {
                if event.mask & FAN_MOVE_SELF != 0 {
                    self.folder_left(place, journal);
                    continue;
                }
                path = Some(place.join(OsStr::from_bytes(event.name)));
            }
            if event.mask & FAN_ONDIR == 0 {
                self.handle_file(volume, &event, path.as_deref(), folder.is_watched, journal);
            } else {
                has_moved_folder |= event.mask & FAN_MOVE != 0;
                self.handle_folder(volume, &event, path.as_deref(), journal);
                last = None;
            }
        }
        self.volumes.all[volume].folders.end_batch(has_moved_folder);
        self.end_batch(outsiders);
    }

    pub(super) fn end_batch(&mut self, outsiders: usize) {
        self.history.end_batch();
        self.unsettled.clear();
        if outsiders >= OUTSIDER_LIMIT {
            self.ignore_other_runs_mounts();
        }
    }

    pub(super) fn handle_file(
        &mut self,
        volume: usize,
        event: &RawEvent,
        path: Option<&Path>,
        watched: bool,
        journal: &mut Journal,
    ) {
        // Of what is left out, only the log is a single file.
        let watched = watched
            && !self
                .own
                .iter()
                .any(|own| path.is_some_and(|path| path.as_os_str() == own.as_os_str()));
        if watched && event.mask & (FAN_DELETE | FAN_MOVED_FROM) != 0 {
            self.removed.extend(path.map(keys::of_path_in_any_case));
        }
        let inode = event.file.map(|handle| keys::of_handle(volume, handle));
        let event = FileEvent {
            volume,
            mask: event.mask,
            actor: self.actor(event.pid),
            inode,
            path,
            watched,
        };
        self.record_file_event(&event, journal);
    }

    fn locate<'a>(&mut self, volume: usize, event: &RawEvent<'a>) -> EventFolder<'a> {
        let folders = &mut self.volumes.all[volume].folders;
        let mut location = FolderLocation::Elsewhere;
        if let Some(handle) = event.folder {
            folders.learn(handle);
            location = folders.location(handle);
        }
        let is_watched = matches!(&location, FolderLocation::At(folder) if self.is_watched(folder));
        EventFolder {
            handle: event.folder,
            location,
            is_watched,
        }
    }

    /// An open in a folder with no name may have been of any file that is watched by name alone.
    fn record_lost_folder(&mut self, event: &RawEvent, journal: &mut Journal) {
        if event.mask & FAN_OPEN != 0 && self.actor(event.pid) != Actor::Other {
            self.path_change(Path::new("/"), journal);
            if self.supplied.has_name(event.name) {
                let gap = GapReason::UnnamedOpen
                    .gap("a file was opened in a folder that could not be found");
                self.gap(None, gap, journal);
            }
        }
    }

    /// A folder was made or moved.
    pub(super) fn handle_folder(
        &mut self,
        volume: usize,
        event: &RawEvent,
        path: Option<&Path>,
        journal: &mut Journal,
    ) {
        let whole = self.volumes.all[volume].is_whole();
        // Merged into one event, a move there and a move away no longer say which came last.
        let there_and_away = event.mask & FAN_MOVE == FAN_MOVE;
        if whole && event.mask & FAN_MOVED_TO != 0 && !there_and_away {
            self.volumes.all[volume].folders.note_arrival(event);
        }
        let Some(path) = path else { return };
        if event.mask & (FAN_CREATE | FAN_MOVED_TO) != 0 {
            self.replaced_under_aliases(path, journal);
        }
        if event.mask & FAN_MOVE != 0 {
            self.path_change(path, journal);
            self.move_folder(path, self.actor(event.pid), journal);
        }
        // Files in a new folder may be written before it has a mark.
        let arrivals = if whole {
            FAN_MOVED_TO
        } else {
            FAN_MOVED_TO | FAN_CREATE
        };
        if event.mask & arrivals != 0
            && matches!(self.actor(event.pid), Actor::Worker(_))
            && self.is_watched(path)
        {
            self.write_tracker.note_touched(path);
        }
        if there_and_away {
            self.unsettled.push(path.to_owned());
        }
        if !whole && event.mask & (FAN_CREATE | FAN_MOVED_TO) != 0 {
            self.replaced_unwatched(path, journal);
            if self.is_watched(path) || self.trees.iter().any(|tree| path.starts_with(tree)) {
                self.mark_folders(path, journal);
            }
        }
    }
}
