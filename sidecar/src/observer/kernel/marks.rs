//! Sets the watches, and records a gap for each place where one could not be set or did not hold.

use std::{
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use sidelight_profile::{
    event::{Event, Mark, Place},
    record::{Handoff, Item, Manifest, Sealed},
};

use super::{
    Journal, Kernel, failure, foreign_mounts::IGNORE_MOUNT, keys, keys::HashKey, mounts,
    volumes::THROUGH_MOUNT, within,
};
use crate::{os::log::LogFailure, task::gap::GapReason};

impl Kernel {
    /// `late` says that the worker is running already.
    pub(super) fn watch_handoff(&mut self, handoff: &Handoff, late: bool, journal: &mut Journal) {
        for item in &handoff.items {
            self.watch_named_file(item, late, journal);
        }
        for folder in &handoff.folders {
            self.watch_folder(&folder.path, &folder.manifest, late, journal);
        }
        for place in &handoff.withheld {
            if place.folder {
                self.watch_folder(&place.path, &place.manifest, late, journal);
            } else {
                self.watch_folder_of(&place.path, journal);
                self.watch_members(&place.manifest, late, journal);
            }
        }
        journal.add(Event::WatchHandoff(Mark::new(handoff.number)));
    }

    fn watch_folder(
        &mut self,
        folder: &Path,
        manifest: &Manifest,
        late: bool,
        journal: &mut Journal,
    ) {
        self.watch_members(manifest, late, journal);
        if self.trees.iter().any(|known| known == folder) {
            return;
        }
        self.trees.push(folder.to_owned());
        // The tree of a watched folder is marked with it.
        if !self.is_watched(folder) {
            self.watch_tree(folder, journal);
        }
    }

    fn watch_members(&mut self, manifest: &Manifest, late: bool, journal: &mut Journal) {
        self.supplied.add_manifest(manifest);
        self.history.expect(manifest.len());
        let mut last = None;
        for (position, file) in manifest.iter().enumerate() {
            let index = self.supplied.add_member(&file.path, position);
            let marked = self.volumes.mark_neighbour(&file.path, &mut last);
            self.follow_file(index, &file, marked, late, journal);
        }
    }

    /// Watches for something else to take a file's name.
    fn watch_folder_of(&mut self, path: &Path, journal: &mut Journal) {
        let placed = path
            .parent()
            .map_or(Ok(()), |folder| self.watch_top(folder))
            .and_then(|()| self.name_folders_on_mount(path));
        // Without a watch on its folder only a replacement can be missed, and the return looks for one.
        if let Err(error) = placed
            && error.kind() != io::ErrorKind::PermissionDenied
        {
            self.gap(Some(path), failure(error), journal);
        }
    }

    fn watch_named_file(&mut self, item: &Item, late: bool, journal: &mut Journal) {
        let path = &*item.file.path;
        let (index, sealed_before) = self.supplied.add_named(path, item.file.digest);
        let is_newly_named = sealed_before.is_none();
        if sealed_before.is_some_and(|digest| digest != item.file.digest)
            && let Some(gate) = &self.gate
        {
            gate.forget_ranges(index);
        }
        self.note_links(item.given.as_deref(), path);
        self.watch_folder_of(path, journal);
        let inode = |kernel: &Self| kernel.supplied.named.get(&index)?.inode;
        let inode_before = inode(self);
        let marked = self.volumes.mark_file(path);
        self.follow_file(index, &item.file, marked, late, journal);
        if (is_newly_named || inode_before != inode(self))
            && let Some(gate) = &self.gate
        {
            // A descriptor from before the mark reads with no event.
            let is_unopened = !self.history.was_opened(keys::of_path(path));
            let has_no_descriptor =
                !late || (is_unopened && self.is_watched(path) && self.is_whole(path));
            // A change found at the first open is another process's only if a write by the worker would have been seen.
            let volume = self.volumes.recognise(path);
            let sees_every_write =
                volume.is_none_or(|(volume, _)| !self.volumes.all[volume].has_descriptors());
            let count_ranges = is_newly_named && has_no_descriptor;
            gate.arm(index, path, is_unopened && sees_every_write, count_ranges);
        }
    }

    /// Notes each symlink on the way from the name that was given to the file.
    fn note_links(&mut self, given: Option<&Path>, path: &Path) {
        let mut pending: Vec<PathBuf> = given.map(Path::to_owned).into_iter().collect();
        // The kernel follows no more than 40.
        for _ in 0..40 {
            let Some(name) = pending.pop() else { break };
            for (link, target) in name
                .ancestors()
                .filter_map(|link| Some((link, link.read_link().ok()?)))
            {
                self.links
                    .push((link.to_owned(), link_stamp(link), path.to_owned()));
                pending.extend(link.parent().map(|folder| folder.join(target)));
            }
        }
    }

    fn is_whole(&self, path: &Path) -> bool {
        self.volumes
            .recognise(path)
            .is_some_and(|(volume, _)| self.volumes.all[volume].is_whole())
    }

    /// Follows a supplied file by the inode that was marked, or records why none was.
    fn follow_file(
        &mut self,
        index: usize,
        file: &Sealed,
        marked: io::Result<HashKey>,
        late: bool,
        journal: &mut Journal,
    ) {
        let path = &*file.path;
        let linked = file.linked;
        match marked {
            Ok(_) if linked && self.volumes.may_split_links(path) => {
                let gap = GapReason::HardLink
                    .gap("this filesystem hides opens through a file's other hard links");
                self.gap(Some(path), gap, journal);
            }
            Ok(inode) => {
                if late && !self.supplied.has_inode(index) && self.is_watched(path) {
                    self.account_for_other_names(path, journal);
                }
                self.supplied.set_inode(index, inode);
                self.note_if_unsure(index, path);
                self.check_case_of(path, journal);
            }
            // Whatever comes to stand there is seen by its name.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) if error.raw_os_error() == Some(libc::ENOSPC) => {
                self.gap(None, failure(error), journal)
            }
            Err(error) => self.gap(Some(path), failure(error), journal),
        }
    }

    pub(super) fn watch_roots(&mut self, journal: &mut Journal) {
        for root in self.roots.clone() {
            self.watch_tree(&root, journal);
            journal.add(Event::WatchFolder(Place::new(root)));
        }
        for own in self.own.clone() {
            self.path_change(&own, journal);
        }
    }

    /// Watches everything under `root`, on each of the mounts there.
    fn watch_tree(&mut self, root: &Path, journal: &mut Journal) {
        let mut tops = vec![root.to_owned()];
        let points = self.mounts.iter().map(|mount| &mount.point);
        tops.extend(points.filter(|point| within(point, root)).cloned());
        let mut seen_volumes = Vec::new();
        for top in tops {
            if top != root && !top.is_dir() {
                // A single mounted file has no name on its own filesystem that lies under `root`.
                self.path_change(&top, journal);
                continue;
            }
            match self
                .name_folders_on_mount(&top)
                .and_then(|()| self.watch_top(&top))
                .and_then(|()| self.volumes.of(&top))
            {
                // One folder may then have two watched names, and an open is recorded under only one.
                Ok(volume) if seen_volumes.contains(&volume) => self.path_change(root, journal),
                Ok(volume) => seen_volumes.push(volume),
                Err(error) => {
                    self.cannot_watch(&top, error, journal);
                    continue;
                }
            }
            self.mark_folders(&top, journal);
            self.check_case_in(&top, journal);
        }
    }

    /// Where a filesystem has no mark of its own, marks each folder from `top` down to the next mount.
    pub(super) fn mark_folders(&mut self, top: &Path, journal: &mut Journal) {
        let points = self
            .mounts
            .iter()
            .map(|mount| &mount.point)
            .chain(&self.own);
        let stops: Vec<&PathBuf> = points.filter(|point| within(point, top)).collect();
        for (folder, error) in self
            .volumes
            .mark_tree(top, |folder| stops.iter().all(|stop| *stop != folder))
        {
            self.cannot_watch(&folder, error, journal);
        }
    }

    fn cannot_watch(&mut self, folder: &Path, error: io::Error, journal: &mut Journal) {
        use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
        if matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) {
            self.path_change(folder, journal);
        } else {
            self.gap(Some(folder), failure(error), journal);
        }
    }

    /// Lets events on the mount that holds `path` be given their paths.
    fn name_folders_on_mount(&mut self, path: &Path) -> io::Result<()> {
        // In a chroot the mount that holds the root is not in the table.
        let point = match mounts::holding(&self.mounts, path) {
            Some(mount) if !mount.is_watchable() => {
                return Err(io::Error::from_raw_os_error(libc::EOPNOTSUPP));
            }
            Some(mount) => mount.point.clone(),
            None => PathBuf::from("/"),
        };
        let volume = self.volumes.of(path)?;
        if let Some(foreign_mounts) = &mut self.foreign_mounts {
            foreign_mounts.cover(&point, volume);
        }
        if self.volumes.all[volume].is_whole() {
            self.volumes.add_mount(volume, &point)
        } else {
            Ok(())
        }
    }

    fn watch_top(&mut self, folder: &Path) -> io::Result<()> {
        if self.tops.last().is_none_or(|(last, _)| last != folder)
            && self.volumes.mark_folder(folder)?
        {
            self.tops
                .push((folder.to_owned(), self.volumes.identify(folder)?.1));
            // One that may not be read has no mark, and only a swap that lasts until the return is seen.
            for above in folder.ancestors() {
                self.volumes
                    .mark_moves(above)
                    .log_failure("cannot watch for a folder to be moved");
            }
        }
        Ok(())
    }

    /// At the return: a folder or named file that was swapped with no event had no watch on it.
    pub(super) fn check_tops(&mut self, journal: &mut Journal) {
        for (link, stamp, path) in self.links.clone() {
            if link_stamp(&link) != stamp {
                self.replaced_unwatched(&path, journal);
            }
        }
        let named = self
            .supplied
            .named
            .values()
            .filter_map(|file| Some((file.path.clone(), file.inode?)));
        for (path, key) in self.tops.iter().cloned().chain(named).collect::<Vec<_>>() {
            let is_file = self.supplied.at(keys::of_path(&path)).is_some();
            let swapped = match self.volumes.recognise(&path) {
                Some((volume, now)) => !self.volumes.all[volume].is_whole() && now != key,
                None => !is_file,
            };
            if swapped {
                self.replaced_unwatched(&path, journal);
            }
        }
    }

    /// Something new stood at `path` for a time before it had a mark.
    pub(super) fn replaced_unwatched(&mut self, path: &Path, journal: &mut Journal) {
        self.path_change(path, journal);
        if self.supplied.any_from(path) {
            let gap = GapReason::Replaced
                .gap("a folder or symlink on the way to a supplied file was replaced");
            self.gap(Some(path), gap, journal);
        }
    }

    /// A mount made during the run hides what was watched behind what was not.
    pub(super) fn check_mounts(&mut self, table: Vec<mounts::Mount>, journal: &mut Journal) {
        let before = std::mem::replace(&mut self.mounts, table.clone());
        let came = table.iter().filter(|mount| !before.contains(mount));
        for point in came
            .chain(before.iter().filter(|mount| !table.contains(mount)))
            .map(|mount| &mount.point)
        {
            self.path_change(point, journal);
            if self.supplied.any_from(point) {
                let gap = GapReason::MountChanged.gap("a mount came or went during the run");
                self.gap(Some(point), gap, journal);
            }
        }
    }

    /// A file that is watched only by its name may have been opened by another.
    pub(super) fn account_for_other_names(&mut self, path: &Path, journal: &mut Journal) {
        if !self.volumes.are_all_exact() {
            super::unsure::refresh(path);
            self.check_case_of(path, journal);
        }
        let (Some((volume, inode)), Ok(metadata)) =
            (self.volumes.recognise(path), path.symlink_metadata())
        else {
            if !self.was_always_absent(path) {
                self.path_change(path, journal);
            }
            return;
        };
        self.open_by_another_name(path, inode, journal);
        if self.volumes.all[volume].is_whole() {
            return;
        }
        // A filesystem may find a folder by a name that it does not list, and that has no mark.
        if let Some(folder) = path.parent()
            && self.is_watched(folder)
            && self.volumes.all[volume].probe(folder).is_err()
        {
            self.path_change(path, journal);
        }
        // Making or removing a link moves a file's ctime, and not its mtime.
        let ctime = (metadata.ctime(), metadata.ctime_nsec());
        // Some filesystems keep only whole seconds.
        let nanoseconds = if ctime.1 == 0 { 0 } else { self.started.1 };
        let in_this_run = ctime >= (self.started.0, nanoseconds);
        if metadata.is_file() && in_this_run && ctime != (metadata.mtime(), metadata.mtime_nsec()) {
            self.path_change(path, journal);
        }
    }

    /// Whether nothing has stood at `path` in this run. A link that has gone may have led to a file that was opened.
    fn was_always_absent(&self, path: &Path) -> bool {
        if !path
            .symlink_metadata()
            .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        {
            return false;
        }
        // Only root is told of removals.
        if self.gate.is_some() {
            return path
                .ancestors()
                .all(|place| !self.removed.contains(&keys::of_path_in_any_case(place)));
        }
        let nearest = path
            .ancestors()
            .find_map(|place| place.symlink_metadata().ok());
        nearest.is_some_and(|folder| {
            folder.is_dir()
                && folder.ctime_nsec() != 0
                && (folder.ctime(), folder.ctime_nsec()) < self.started
        })
    }

    /// Keeps events away that come through the mounts of the namespace that the wrapper is in.
    pub(super) fn ignore_hosts_mounts(&mut self) {
        if let Some(foreign_mounts) = &self.foreign_mounts {
            foreign_mounts.ignore_hosts_mounts(&ignore(&self.volumes));
        }
    }

    /// The same for the namespaces of other runs.
    pub(super) fn ignore_other_runs_mounts(&mut self) {
        if let Some(foreign_mounts) = &mut self.foreign_mounts {
            foreign_mounts.ignore_other_runs_mounts(&ignore(&self.volumes));
        }
    }

    pub(super) fn let_outsiders_past_the_gate(&mut self) {
        if let (Some(foreign_mounts), Some(gate)) = (&mut self.foreign_mounts, &self.gate) {
            foreign_mounts.ignore_all_again(&|_, path| gate.ignore_mount(path));
        }
    }
}

fn link_stamp(link: &Path) -> Option<String> {
    Some(crate::os::files::stamp(&link.symlink_metadata().ok()?))
}

/// Ignores the mount that a path lies on, in a volume's group.
fn ignore(volumes: &super::Volumes) -> impl Fn(usize, &Path) {
    // A mark that fails only lets through events that are dropped by their pid.
    |volume, path| {
        let volume = &volumes.all[volume];
        // Where inotify tells of new files, only an outsider's write shows that the worker did not make one.
        let events = if volume.has_descriptors() {
            fanotify::low_level::FAN_OPEN
        } else {
            THROUGH_MOUNT
        };
        let marked = volume.group.mark(IGNORE_MOUNT, events, path);
        marked.log_failure("cannot ignore a foreign mount");
    }
}
