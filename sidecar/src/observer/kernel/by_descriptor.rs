//! Serves root where fanotify cannot name files, as on overlayfs and btrfs subvolumes before Linux 6.8.
//!
//! There an event brings a descriptor and a pid, and tells only of opens and writes. So inotify tells of names that
//! come and go, though not who changed them.

use std::{io, path::Path};

use fanotify::low_level::*;
use nix::sys::inotify::{AddWatchFlags, InotifyEvent};

use super::{
    Journal, Kernel, failure,
    file_events::{Actor, UNKNOWN_PID},
    keys,
    names::{FileLocation, birth, identity, identity_at},
    volumes::EventSource,
};
use crate::sys::{fanotify::DescriptorEvent, fanotify_events::RawEvent};

/// Each event in a batch holds a descriptor.
const BATCH_SIZE: usize = 64;
/// A worker that changes names without a pause must not keep those descriptors open for ever.
const MAX_NAME_READS: usize = 256;

impl Kernel {
    /// Handles one batch of a volume whose events bring descriptors. Gives the number of events, and whether no more are waiting.
    pub(super) fn handle_descriptors(
        &mut self,
        volume: usize,
        journal: &mut Journal,
    ) -> (usize, bool) {
        let mut opens = Vec::new();
        let mut is_emptied = false;
        for _ in 0..BATCH_SIZE {
            match self.volumes.all[volume].group.read_one() {
                Ok(Some(open)) => opens.push(open),
                Ok(None) => {
                    is_emptied = true;
                    break;
                }
                // The kernel could not open the file for us, and has dropped the event.
                Err(error) => self.gap(None, failure(error), journal),
            }
        }
        // Names come first, since a file is made before it is opened.
        let mut count = opens.len();
        for _ in 0..MAX_NAME_READS {
            let EventSource::Descriptors(names) = &self.volumes.all[volume].source else {
                break;
            };
            let changes = names.read().unwrap_or_else(|error| {
                self.gap(None, failure(error), journal);
                Vec::new()
            });
            if changes.is_empty() {
                break;
            }
            count += changes.len();
            for change in changes {
                self.handle_name(volume, &change, journal);
            }
        }
        let outsiders = opens.iter().filter(|open| open.thread == 0).count();
        for open in opens {
            if let Err(error) = self.handle_descriptor(volume, &open, journal) {
                self.gap(None, failure(error), journal);
            }
        }
        self.end_batch(outsiders);
        (count, is_emptied)
    }

    fn handle_name(&mut self, volume: usize, change: &InotifyEvent, journal: &mut Journal) {
        let mask = u64::from(change.mask.bits());
        if mask & FAN_Q_OVERFLOW != 0 {
            return self.overflow(journal);
        }
        let EventSource::Descriptors(names) = &mut self.volumes.all[volume].source else {
            return;
        };
        let Some(folder) = names.folders.get(&change.wd).cloned() else {
            return;
        };
        let has_gone = change.mask.contains(AddWatchFlags::IN_IGNORED);
        if has_gone {
            names.folders.remove(&change.wd);
        }
        if has_gone || mask & FAN_MOVE_SELF != 0 {
            return self.folder_left(&folder, journal);
        }
        let Some(name) = &change.name else { return };
        let path = folder.join(name);
        let mut event = RawEvent {
            mask,
            pid: UNKNOWN_PID,
            ..RawEvent::default()
        };
        if mask & FAN_ONDIR != 0 {
            return self.handle_folder(volume, &event, Some(&path), journal);
        }
        names.follow(change, &path);
        let mut arrived = None;
        if mask & (FAN_CREATE | FAN_MOVED_TO) != 0 {
            arrived = identity_at(&path);
        }
        event.file = arrived.as_deref();
        // What the worker wrote is its work under a new name too, whoever gave it that name.
        if let Some(identity) = event.file
            && let Some(writer) = names.writers.get(&keys::of_handle(volume, identity))
        {
            event.pid = *writer;
        }
        let is_watched = self.is_watched(&folder);
        self.handle_file(volume, &event, Some(&path), is_watched, journal);
    }

    fn handle_descriptor(
        &mut self,
        volume: usize,
        open: &DescriptorEvent,
        journal: &mut Journal,
    ) -> io::Result<()> {
        let is_workers = matches!(self.actor(open.thread), Actor::Worker(_));
        let watched = &mut self.volumes.all[volume];
        let EventSource::Descriptors(names) = &mut watched.source else {
            return Ok(());
        };
        if !is_workers && (open.mask == FAN_OPEN || names.new.is_empty()) {
            return Ok(());
        }
        let metadata = open.file.metadata()?;
        let identity = identity(&metadata);
        let location = names.locate(&open.file, &identity, &watched.folders);
        let path = match &location {
            FileLocation::At(path) => Some(path.as_path()),
            FileLocation::Elsewhere | FileLocation::NotSearched => None,
        };
        let mut event = RawEvent {
            mask: open.mask,
            pid: open.thread,
            file: Some(&identity),
            ..RawEvent::default()
        };
        // The first process to use a new file is the one that made it. An older file only had its path.
        let is_older = birth(&metadata)
            .is_some_and(|born| (born.as_secs() as i64, born.subsec_nanos().into()) < self.started);
        if let Some(path) = path
            && !is_older
            && names.new.remove(&keys::of_path(path))
        {
            event.mask |= FAN_CREATE;
        }
        if !is_workers {
            return Ok(());
        }
        if open.mask & (FAN_MODIFY | FAN_CLOSE_WRITE) != 0 {
            names
                .writers
                .insert(keys::of_handle(volume, &identity), open.thread);
        }
        // A supplied file is still known by its inode.
        if matches!(location, FileLocation::NotSearched) {
            self.path_change(Path::new("/"), journal);
        }
        let is_watched = path.is_some_and(|path| self.is_watched(path));
        self.handle_file(volume, &event, path, is_watched, journal);
        Ok(())
    }
}
