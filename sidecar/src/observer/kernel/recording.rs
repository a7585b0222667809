//! Turns what happened to one file into lines of the stream.

use std::{os::unix::ffi::OsStrExt, path::Path};

use fanotify::low_level::*;
use sidelight_profile::event::{Event, Open, Write};

use super::{
    Journal, Kernel,
    file_events::{Actor, FileEvent},
    keys,
    keys::HashKey,
};
use crate::{
    observer::config::Inherited,
    os::{files, procfs},
};

impl Kernel {
    pub(super) fn record_file_event(&mut self, event: &FileEvent, journal: &mut Journal) {
        let path = event.path.map(|path| (path, keys::of_path(path)));
        let by_name = path.and_then(|(_, key)| self.supplied.at(key));
        let renamed = if event.has(FAN_CREATE | FAN_MOVE | FAN_DELETE) {
            path
        } else {
            None
        };
        if let Some((path, _)) = renamed {
            self.check_new_name(event, path, by_name.is_some(), journal);
        }
        if let Some(index) = by_name {
            self.notice_replacement(index, event, journal);
        }
        if let Some((path, key)) = renamed {
            self.follow_name(event, path, key, journal);
        }
        if event.actor == Actor::Other {
            return;
        }
        if event.is_workers() && event.mask != FAN_OPEN {
            let followed = if event.watched || by_name.is_some() {
                event.path
            } else {
                None
            };
            self.write_tracker.note_file(
                event,
                followed,
                self.volumes.all[event.volume].is_whole(),
            );
        }
        let mut supplied = match event.inode {
            Some(inode) => self.supplied.with_inode(inode).collect(),
            None => Vec::new(),
        };
        supplied.extend(by_name.filter(|index| !supplied.contains(index)));
        if event.has(FAN_OPEN)
            && let Some(inode) = event.inode
        {
            self.history.opened.insert(inode);
            for former in self.history.former_paths.remove(&inode).unwrap_or_default() {
                self.path_change(&former, journal);
            }
        }
        for &index in &supplied {
            let path = self.supplied.path(index);
            self.record(event, &path, keys::of_path(&path), Some(index), journal);
        }
        if event.watched
            && by_name.is_none()
            && let Some((path, key)) = path
        {
            if is_nameless(path) {
                self.path_change(path, journal);
            } else {
                self.record(event, path, key, None, journal);
            }
        }
    }

    /// A new name can lead a supplied path to a file whose opens are told under another.
    fn check_new_name(
        &mut self,
        event: &FileEvent,
        path: &Path,
        is_supplied: bool,
        journal: &mut Journal,
    ) {
        if !event.has(FAN_CREATE | FAN_MOVED_TO) {
            return;
        }
        self.replaced_under_aliases(path, journal);
        // What is no longer there, and was never opened there, may have been a symlink.
        let inode_now = || self.volumes.recognise(path).map(|(_, inode)| inode);
        let is_known = |inode| {
            self.history.was_opened(inode) || self.supplied.with_inode(inode).next().is_some()
        };
        let gone = || {
            !event.has(FAN_OPEN)
                && event
                    .inode
                    .is_some_and(|inode| !is_known(inode) && inode_now() != Some(inode))
        };
        if self.supplied.any_under(path) || (is_supplied && (path.is_symlink() || gone())) {
            self.replaced_unwatched(path, journal);
        }
        // The new name may be in a folder whose own path is not known in this batch.
        if path
            .file_name()
            .is_some_and(|name| self.supplied.has_name(name.as_bytes()))
        {
            for folder in self.unsettled.clone().iter() {
                self.replaced_unwatched(folder, journal);
            }
        }
    }

    /// By moving a folder, the worker changes what the supplied paths under it lead to.
    pub(super) fn move_folder(&mut self, folder: &Path, actor: Actor, journal: &mut Journal) {
        if actor.pid().is_some() && self.supplied.any_under(folder) {
            let named = self
                .supplied
                .named
                .values()
                .filter(|file| file.path.starts_with(folder));
            for path in named.map(|file| file.path.clone()).collect::<Vec<_>>() {
                if self.first_time(keys::of_path(&path), "folder", actor) {
                    journal.add(Event::FileWrite(Write::new(path, actor.pid(), "replace")));
                }
            }
        }
    }

    /// Follows a supplied path to the inode that now stands there.
    fn notice_replacement(&mut self, index: usize, event: &FileEvent, journal: &mut Journal) {
        let is_new_inode = event
            .inode
            .is_some_and(|inode| !self.supplied.with_inode(inode).any(|known| known == index));
        if !is_new_inode && !event.has(FAN_CREATE | FAN_MOVED_TO) {
            return;
        }
        let volume = &self.volumes.all[event.volume];
        if event.inode.is_none() || !volume.is_exact() {
            self.unsure.insert(index, None);
        }
        let sees_every_write = !volume.has_descriptors();
        let path = self.supplied.path(index);
        let now = self.volumes.mark_file(&path).ok();
        for inode in event.inode.into_iter().chain(now) {
            self.open_by_another_name(&path, inode, journal);
            self.supplied.set_inode(index, inode);
        }
        if let (Some(gate), Some(file)) = (&self.gate, self.supplied.named.get_mut(&index)) {
            file.unhashed = true;
            let is_unopened = !self.history.was_opened(keys::of_path(&path));
            gate.arm(index, &path, sees_every_write && is_unopened, false);
        }
    }

    /// A name was made, removed, or moved from or to.
    fn follow_name(&mut self, event: &FileEvent, path: &Path, key: HashKey, journal: &mut Journal) {
        if !event.watched && self.supplied.at(key).is_none() {
            if event.is_workers() && event.has(FAN_CREATE) && event.has(FAN_OPEN) {
                self.history.made.extend(event.inode);
            }
            return;
        }
        if event.is_workers() && event.has(FAN_CREATE) {
            self.history.made.insert(key);
        }
        if !event.has(FAN_MOVE | FAN_DELETE)
            || !event.watched
            || (event.has(FAN_OPEN) && event.actor != Actor::Other)
        {
            return;
        }
        // Under a mark on the whole filesystem a move matters only once the worker opens that inode. So the names
        // that an outsider moves about stay out of the record.
        let whole = self.volumes.all[event.volume].is_whole();
        match event
            .inode
            .filter(|inode| whole && !self.history.was_opened(*inode))
        {
            Some(inode) => {
                let former = self.history.former_paths.entry(inode).or_default();
                if event.has(FAN_MOVED_FROM | FAN_DELETE)
                    && !former.iter().any(|known| known == path)
                {
                    former.push(path.to_owned());
                }
            }
            None if self.history.was_opened(key) => {}
            None => self.path_change(path, journal),
        }
    }

    fn first_time(&mut self, path: HashKey, what: &str, actor: Actor) -> bool {
        self.history.written.insert(self.fact(path, what, actor))
    }

    /// The key under which a line is written once for each process and period.
    fn fact(&self, path: HashKey, what: &str, actor: Actor) -> HashKey {
        keys::of_fact(path, what, [actor.pid().unwrap_or(0), self.period])
    }

    fn record(
        &mut self,
        event: &FileEvent,
        path: &Path,
        key: HashKey,
        supplied: Option<usize>,
        journal: &mut Journal,
    ) {
        if event.has(FAN_OPEN) {
            self.record_open(event, path, key, supplied, journal);
        }
        if event.is_workers()
            && let Some(how) = self.how_written(event, path, key, supplied.is_some())
        {
            if let (Some(gate), Some(index), "modify") = (&self.gate, supplied, how) {
                gate.changed_by_worker(index);
            }
            let fact = if how == "writable" { how } else { "write" };
            if self.first_time(key, fact, event.actor) {
                journal.add(Event::FileWrite(Write::new(path, event.actor.pid(), how)));
            }
        }
    }

    fn record_open(
        &mut self,
        event: &FileEvent,
        path: &Path,
        key: HashKey,
        supplied: Option<usize>,
        journal: &mut Journal,
    ) {
        let program_at_gate =
            supplied.and_then(|index| self.program_seen_by_gate(index, event.actor));
        self.history.opened.insert(key);
        if !self.first_time(key, "open", event.actor) {
            return;
        }
        let mut open = Open::new(path);
        open.pid = event.actor.pid();
        open.program = program_at_gate.or_else(|| self.program(event.actor));
        open.made = self.history.made.contains(&key)
            || event
                .inode
                .is_some_and(|inode| self.history.made.contains(&inode));
        if open.made {
            self.history.made.extend(event.inode);
        }
        journal.add(Event::FileOpen(open));
    }

    fn how_written(
        &self,
        event: &FileEvent,
        path: &Path,
        key: HashKey,
        is_supplied: bool,
    ) -> Option<&'static str> {
        if event.has(FAN_MODIFY) && (is_supplied || self.history.was_opened(key)) {
            return Some("modify");
        }
        if !is_supplied {
            return None;
        }
        let is_at_its_path = event.path == Some(path);
        if is_at_its_path && event.has(FAN_CREATE | FAN_MOVED_TO) {
            return Some("replace");
        }
        if is_at_its_path && event.has(FAN_DELETE | FAN_MOVED_FROM) {
            return Some("remove");
        }
        // The close that follows a write adds nothing to it.
        let write = self.fact(key, "write", event.actor);
        if event.has(FAN_CLOSE_WRITE) && !self.history.written.contains(&write) {
            return Some("writable");
        }
        None
    }

    /// The program that the gate saw open a named file. If a replacement slipped past the gate, it is hashed now.
    fn program_seen_by_gate(&mut self, index: usize, actor: Actor) -> Option<String> {
        let file = self.supplied.named.get_mut(&index)?;
        let (Some(gate), Actor::Worker(pid)) = (&self.gate, actor) else {
            return None;
        };
        let program = gate.take_program(index, pid);
        if std::mem::take(&mut file.unhashed) && program.is_none() {
            gate.hash_afterwards(index, &file.path);
        }
        program
    }

    /// The program that a process runs now. One that has exited has none.
    fn program(&mut self, actor: Actor) -> Option<String> {
        let Actor::Worker(pid) = actor else {
            return None;
        };
        self.history
            .programs
            .entry(pid)
            .or_insert_with(|| procfs::program(format!("/proc/{pid}").as_ref()))
            .clone()
    }

    /// Records an open of `path` if its inode has been opened under some other name.
    pub(super) fn open_by_another_name(
        &mut self,
        path: &Path,
        inode: HashKey,
        journal: &mut Journal,
    ) {
        if self.history.was_opened(inode) && self.history.opened.insert(keys::of_path(path)) {
            let mut open = Open::new(path);
            open.made = self.history.made.contains(&inode);
            journal.add(Event::FileOpen(open));
        }
    }

    /// An inherited descriptor counts as an open.
    pub(super) fn inherit(&mut self, file: &Inherited, journal: &mut Journal) {
        let is_it = |path: &Path| {
            path.metadata()
                .is_ok_and(|found| files::inode(&found) == files::inode(&file.metadata))
        };
        let mut inode = None;
        if is_it(&file.path) {
            inode = self.volumes.recognise(&file.path).map(|(_, inode)| inode);
        }
        let supplied: Vec<usize> = match inode {
            Some(inode) => self.supplied.with_inode(inode).collect(),
            // The name that it was opened by has gone, so look for it under the others.
            None => (0..self.supplied.len())
                .filter(|index| is_it(&self.supplied.path(*index)))
                .collect(),
        };
        self.history.opened.extend(inode);
        let mut paths = Vec::from_iter(supplied.iter().map(|index| self.supplied.path(*index)));
        if inode.is_some() && self.is_watched(&file.path) {
            paths.push(file.path.clone());
        }
        for path in paths {
            if self.history.opened.insert(keys::of_path(&path)) {
                let mut open = Open::new(path);
                open.inherited = true;
                open.made = file.write_only;
                journal.add(Event::FileOpen(open));
            }
        }
        if let Some(gate) = &self.gate {
            for index in supplied {
                gate.opened_already(index);
            }
        }
    }
}

/// Whether this is the name that the kernel gives a file made with O_TMPFILE, which is in no folder.
fn is_nameless(path: &Path) -> bool {
    let number = path
        .file_name()
        .and_then(|name| name.as_bytes().strip_prefix(b"#"));
    number.is_some_and(|number| number.iter().all(u8::is_ascii_digit))
        && path.symlink_metadata().is_err()
}
