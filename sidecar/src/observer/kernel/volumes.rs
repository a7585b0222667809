//! Marks: one notification group for each filesystem, with one mark on all of it or one on each folder.

use std::{
    collections::{BTreeSet, HashMap},
    fs, io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

use fanotify::low_level::*;
use nix::sys::statfs;

use super::{
    folders::Folders, keys, keys::HashKey, mounts, names, names::NameWatcher, shared::Subscription,
};
use crate::{
    os::{identity::with_root_files, log::LogFailure},
    sys::fanotify::{
        Group, MAX_EVENT_BYTES, READ_SIZE, REPORT_TARGET_FID, handle, handle_and_mount,
    },
};

const NAMES: u64 = FAN_CREATE | FAN_MOVE | FAN_ONDIR;
const WRITES: u64 = FAN_MODIFY | FAN_CLOSE_WRITE;
/// The events that come through a mount, and so can be ignored for one.
pub const THROUGH_MOUNT: u64 = FAN_OPEN | WRITES;
/// The errors with which the kernel refuses to tell a filesystem's events by handle.
pub const CANNOT_NAME_FILES: [i32; 3] = [libc::ENODEV, libc::EOPNOTSUPP, libc::EXDEV];

/// The filesystems on which a mark is known to report every open, and the rest, on which each mark is probed.
#[derive(Clone, Copy, PartialEq)]
enum FilesystemKind {
    Ext,
    Xfs,
    Btrfs,
    Tmpfs,
    Overlay,
    Other,
}

impl FilesystemKind {
    fn of(path: &Path, device: u64) -> io::Result<Self> {
        // The mount table comes first, because on 9p `statfs` tells the kind of the server's disk.
        let kind = match mounts::kind_of(&mounts::table()?, device) {
            Some("ext2" | "ext3" | "ext4") => Self::Ext,
            Some("xfs") => Self::Xfs,
            Some("btrfs") => Self::Btrfs,
            Some("tmpfs") => Self::Tmpfs,
            Some("overlay") => Self::Overlay,
            Some(_) => Self::Other,
            None => match statfs::statfs(path)?.filesystem_type() {
                statfs::BTRFS_SUPER_MAGIC => Self::Btrfs,
                statfs::OVERLAYFS_SUPER_MAGIC => Self::Overlay,
                // In a chroot the mount that holds the root is not in the table. Only a disk has a major number.
                statfs::EXT4_SUPER_MAGIC if libc::major(device) != 0 => Self::Ext,
                _ => Self::Other,
            },
        };
        Ok(kind)
    }
}

/// How a volume's events reach the observer.
pub enum EventSource {
    /// From its own group, which names files by handle.
    Handles,
    /// The same, but the group is the shared watcher's, and only that may read it.
    SharedWatcher(Subscription),
    /// From its own group, whose events bring descriptors and tell nothing of names.
    Descriptors(Box<NameWatcher>),
}

enum Marks {
    /// One mark covers all of it.
    Filesystem,
    /// Its folders and supplied files have a mark each.
    PerFolder,
    /// The same, but a mark may be lost without an event. These are the folders that still had theirs when last probed.
    Probed(BTreeSet<PathBuf>),
}

/// One filesystem, or one btrfs subvolume.
pub struct Volume {
    pub group: Group,
    pub source: EventSource,
    marks: Marks,
    kind: FilesystemKind,
    /// What to say if the kernel refuses a mark here.
    refusal: &'static str,
    pub folders: Folders,
    /// Events that were read and not yet handled.
    pub unread: Vec<u8>,
}

impl Volume {
    pub fn is_whole(&self) -> bool {
        matches!(self.marks, Marks::Filesystem)
    }

    fn is_probed(&self) -> bool {
        matches!(self.marks, Marks::Probed(_))
    }

    pub fn has_descriptors(&self) -> bool {
        matches!(self.source, EventSource::Descriptors(_))
    }

    /// Whether a marked file is followed under any name, whatever is done to it.
    pub fn is_exact(&self) -> bool {
        !self.is_probed() && !self.has_descriptors()
    }

    /// Whether a folder's link count is two, and one more for each folder in it.
    fn counts_subfolders(&self) -> bool {
        matches!(self.kind, FilesystemKind::Ext | FilesystemKind::Tmpfs)
    }

    pub fn queues(&self) -> Vec<BorrowedFd<'_>> {
        match &self.source {
            EventSource::Handles => vec![self.group.as_fd()],
            EventSource::SharedWatcher(watcher) if watcher.is_alive() => {
                vec![watcher.wake_socket()]
            }
            EventSource::SharedWatcher(_) => Vec::new(),
            EventSource::Descriptors(names) => vec![names.as_fd(), self.group.as_fd()],
        }
    }

    /// What this volume's events know the file at `path` by.
    fn handle(&self, path: &Path) -> io::Result<Vec<u8>> {
        if self.has_descriptors() {
            return Ok(names::identity(&path.symlink_metadata()?));
        }
        handle(path).map_err(|error| self.explain(error))
    }

    fn explain(&self, error: io::Error) -> io::Error {
        if cannot_name_files(&error) {
            return io::Error::new(io::ErrorKind::Unsupported, self.refusal);
        }
        error
    }

    /// Marks one file or folder.
    fn mark(&mut self, flags: u32, mut events: u64, path: &Path) -> io::Result<()> {
        if let EventSource::Descriptors(names) = &mut self.source {
            let changes = events & (FAN_CREATE | FAN_MOVE | FAN_DELETE | FAN_MOVE_SELF);
            if changes != 0 {
                names.watch(path, changes)?;
            }
            events &= THROUGH_MOUNT | FAN_EVENT_ON_CHILD;
        }
        if events == 0 {
            return Ok(());
        }
        self.group
            .mark(FAN_MARK_ADD | flags, events, path)
            .map_err(|error| self.explain(error))
    }

    /// Fails unless `path` still leads to an inode that has this group's mark. It opens and changes nothing.
    ///
    /// An open would prove less, as a filesystem may keep an inode only for as long as it is in use.
    pub fn probe(&self, path: &Path) -> io::Result<()> {
        if !self.is_probed() {
            return Ok(());
        }
        // No mark has this event. So none is removed, and the call fails only where there is no mark.
        let flags = FAN_MARK_REMOVE | FAN_MARK_DONT_FOLLOW;
        match self.group.mark(flags, FAN_ACCESS, path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                path.symlink_metadata()?;
                let cause = "this filesystem does not keep fanotify's marks, so opens go unheard";
                Err(io::Error::new(io::ErrorKind::Unsupported, cause))
            }
            result => result,
        }
    }

    /// Reads once into `unread`, and says whether that emptied the queue.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        // Descriptors are read only when they can be handled, and the shared watcher empties its own queue.
        if !matches!(self.source, EventSource::Handles) {
            return Ok(true);
        }
        let length = self.group.read(buffer)?;
        self.unread.extend_from_slice(&buffer[..length]);
        Ok(length + MAX_EVENT_BYTES < buffer.len())
    }
}

pub struct Volumes {
    pub all: Vec<Volume>,
    by_device: HashMap<u64, usize>,
    /// The group that showed that fanotify works here.
    spare: Option<Group>,
    privileged: bool,
    shared_watcher: Option<PathBuf>,
    pub buffer: Vec<u8>,
}

impl Volumes {
    pub fn new(spare: Group, privileged: bool, shared_watcher: Option<PathBuf>) -> Self {
        Self {
            all: Vec::new(),
            by_device: HashMap::new(),
            spare: Some(spare),
            privileged,
            shared_watcher,
            buffer: vec![0; READ_SIZE],
        }
    }

    fn file_events(&self) -> u64 {
        // A write by anyone says nothing about the worker, and would only fill the queue.
        if self.privileged {
            THROUGH_MOUNT
        } else {
            FAN_OPEN
        }
    }

    /// The volume that `path` is on. The first path on a volume starts its watch.
    pub fn of(&mut self, path: &Path) -> io::Result<usize> {
        let device = fs::symlink_metadata(path)?.dev();
        if let Some(index) = self.by_device.get(&device) {
            return Ok(*index);
        }
        let kind = FilesystemKind::of(path, device)?;
        let filesystem = if kind == FilesystemKind::Overlay {
            overlay_device(path)?
        } else {
            device
        };
        let index = match self.by_device.get(&filesystem) {
            Some(index) => *index,
            None => self.add(path, kind, filesystem)?,
        };
        self.by_device.insert(filesystem, index);
        self.by_device.insert(device, index);
        Ok(index)
    }

    /// The shared watcher's group if there is one to be had, and else one of this run's own.
    fn new_group(
        &mut self,
        kind: FilesystemKind,
        filesystem: u64,
    ) -> io::Result<(EventSource, Group)> {
        // In a shared group, a probe would take another run's new mark for the one that this run has lost.
        if kind != FilesystemKind::Other
            && let Some(socket) = &self.shared_watcher
        {
            match Subscription::open(socket, filesystem) {
                Ok((subscription, group)) => {
                    // A user may have only so many groups.
                    self.spare = None;
                    return Ok((EventSource::SharedWatcher(subscription), group));
                }
                Err(error) => tracing::info!(%error, "this run watches by itself"),
            }
        }
        let group = match self.spare.take() {
            Some(group) => group,
            None => Group::for_notification(self.privileged)?,
        };
        Ok((EventSource::Handles, group))
    }

    /// `filesystem` is the same number in every run.
    fn add(&mut self, path: &Path, kind: FilesystemKind, filesystem: u64) -> io::Result<usize> {
        let (mut source, mut group) = self.new_group(kind, filesystem)?;
        let is_known_to_work = kind != FilesystemKind::Other;
        // One mark on btrfs would mix its subvolumes, whose files are keyed apart. And before Linux 5.17 no event
        // tells which folder was removed, so an open in one could have been an open of any file.
        let may_be_whole =
            self.privileged && kind != FilesystemKind::Btrfs && group.has(REPORT_TARGET_FID);
        let flags = FAN_MARK_ADD | FAN_MARK_FILESYSTEM;
        let mark_whole = || group.mark(flags, THROUGH_MOUNT | NAMES | FAN_DELETE, path);
        let marks = if !is_known_to_work {
            Marks::Probed(BTreeSet::new())
        } else if may_be_whole && with_root_files(mark_whole).is_ok() {
            Marks::Filesystem
        } else {
            Marks::PerFolder
        };
        // Elsewhere an event's descriptor is an open on a server, which can make the worker's own calls fail.
        if self.privileged && matches!(marks, Marks::PerFolder) && lacks_handles(&group, path) {
            source = EventSource::Descriptors(Box::new(NameWatcher::new()?));
            let flags = FAN_CLASS_NOTIF | FAN_UNLIMITED_QUEUE | FAN_UNLIMITED_MARKS;
            self.spare = Some(std::mem::replace(&mut group, Group::new(flags)?));
        }
        let refusal = if is_known_to_work && !self.privileged {
            "this kernel can watch this filesystem only with CAP_SYS_ADMIN; Linux 6.8 and later need no rights"
        } else {
            "this kernel's fanotify cannot name files on this filesystem; from Linux 6.8 it can on most"
        };
        self.all.push(Volume {
            group,
            source,
            marks,
            kind,
            refusal,
            folders: Folders::new(self.all.len()),
            unread: Vec::new(),
        });
        Ok(self.all.len() - 1)
    }

    pub fn are_all_exact(&self) -> bool {
        self.all.iter().all(Volume::is_exact)
    }

    /// Whether `path` is on a watched filesystem whose marks are probed.
    pub fn is_probed(&self, path: &Path) -> bool {
        if !self.all.iter().any(Volume::is_probed) {
            return false;
        }
        self.recognise(path)
            .is_some_and(|(volume, _)| self.all[volume].is_probed())
    }

    /// Whether each hard link of the file at `path` may have an inode of its own.
    pub fn may_split_links(&self, path: &Path) -> bool {
        self.recognise(path).is_some_and(|(volume, _)| {
            matches!(
                self.all[volume].kind,
                FilesystemKind::Overlay | FilesystemKind::Other
            )
        })
    }

    pub fn take_folders_that_lost_marks(&mut self) -> Vec<PathBuf> {
        let mut lost = Vec::new();
        for volume in &mut self.all {
            if let Marks::Probed(folders) = &mut volume.marks {
                let all = std::mem::take(folders).into_iter();
                let (kept, gone) = all.partition(|folder| volume.probe(folder).is_ok());
                volume.marks = Marks::Probed(kept);
                lost.extend(gone);
            }
        }
        lost
    }

    /// Lets folders under the mount at `point` be looked up by handle.
    pub fn add_mount(&mut self, volume: usize, point: &Path) -> io::Result<()> {
        let folders = &mut self.all[volume].folders;
        if point.is_dir() && !folders.mounts.iter().any(|known| known == point) {
            folders.pin(&handle(point)?, point);
            folders.mounts.push(point.to_owned());
        }
        Ok(())
    }

    /// The volume and the key of the file that is at `path` now.
    pub fn identify(&mut self, path: &Path) -> io::Result<(usize, HashKey)> {
        let volume = self.of(path)?;
        let handle = self.all[volume].handle(path)?;
        Ok((volume, keys::of_handle(volume, &handle)))
    }

    /// Like `identify`, but starts no watch.
    pub fn recognise(&self, path: &Path) -> Option<(usize, HashKey)> {
        let device = fs::symlink_metadata(path).ok()?.dev();
        let volume = *self.by_device.get(&device)?;
        let handle = self.all[volume].handle(path).ok()?;
        Some((volume, keys::of_handle(volume, &handle)))
    }

    /// Watches one file, by whatever name it is opened.
    pub fn mark_file(&mut self, path: &Path) -> io::Result<HashKey> {
        let (volume, key) = self.identify(path)?;
        let events = self.file_events();
        let volume = &mut self.all[volume];
        if !volume.is_whole() {
            volume.mark(FAN_MARK_DONT_FOLLOW, events, path)?;
            volume.probe(path)?;
        }
        Ok(key)
    }

    /// The same, for one of many files in a row. `last` remembers the volume of a mount whose files need no mark.
    pub fn mark_neighbour(
        &mut self,
        path: &Path,
        last: &mut Option<(i32, Option<usize>)>,
    ) -> io::Result<HashKey> {
        if last.is_none_or(|(_, whole)| whole.is_some())
            && let Ok((handle, mount)) = handle_and_mount(path)
        {
            if last.is_none_or(|(known, _)| known != mount) {
                let volume = self.of(path)?;
                *last = Some((mount, self.all[volume].is_whole().then_some(volume)));
            }
            if let Some((_, Some(volume))) = *last {
                return Ok(keys::of_handle(volume, &handle));
            }
        }
        self.mark_file(path)
    }

    /// Watches the names in one folder. Says whether that needed a mark.
    pub fn mark_folder(&mut self, path: &Path) -> io::Result<bool> {
        let index = self.of(path)?;
        let events = self.file_events() | NAMES | FAN_EVENT_ON_CHILD;
        let volume = &mut self.all[index];
        let removals = if self.privileged { FAN_DELETE } else { 0 };
        if !volume.is_whole() {
            let flags = FAN_MARK_DONT_FOLLOW | FAN_MARK_ONLYDIR;
            volume.mark(flags, events | removals, path)?;
            volume.folders.pin(&volume.handle(path)?, path);
        }
        volume.probe(path)?;
        if let Marks::Probed(folders) = &mut volume.marks {
            folders.insert(path.to_owned());
        }
        Ok(!volume.is_whole())
    }

    /// Watches for a folder itself to be moved, on a volume that is watched already.
    pub fn mark_moves(&mut self, path: &Path) -> io::Result<()> {
        let volume = match self.recognise(path) {
            Some((index, _)) if !self.all[index].is_whole() => &mut self.all[index],
            _ => return Ok(()),
        };
        volume.folders.pin(&volume.handle(path)?, path);
        volume.mark(FAN_MARK_ONLYDIR, FAN_MOVE_SELF | FAN_ONDIR, path)
    }

    /// Whether a folder is known to hold no other. Most hold none, and asking costs far less than listing.
    fn is_leaf(&self, folder: &Path) -> bool {
        let counts = |device| {
            self.by_device
                .get(&device)
                .is_some_and(|volume| self.all[*volume].counts_subfolders())
        };
        fs::symlink_metadata(folder).is_ok_and(|folder| folder.nlink() == 2 && counts(folder.dev()))
    }

    /// Watches every folder under `root` that `enter` accepts. Gives the ones that failed.
    pub fn mark_tree(
        &mut self,
        root: &Path,
        enter: impl Fn(&Path) -> bool,
    ) -> Vec<(PathBuf, io::Error)> {
        let mut pending = vec![root.to_owned()];
        let mut failed = Vec::new();
        for count in 1_u32.. {
            let Some(folder) = pending.pop() else { break };
            // Mark, then list: a folder made in between is then seen one way or the other.
            let listed = self.mark_folder(&folder).and_then(|marked| {
                if marked && !self.is_leaf(&folder) {
                    subfolders(&folder)
                } else {
                    Ok(vec![])
                }
            });
            match listed {
                Ok(subfolders) => pending.extend(subfolders.into_iter().filter(|path| enter(path))),
                Err(error) if error.raw_os_error() == Some(libc::ENOSPC) => {
                    return vec![(root.to_owned(), error)];
                }
                Err(error) => failed.push((folder, error)),
            }
            if count % 512 == 0 {
                // Each listing is an event, and enough of them would overflow the queue.
                for volume in &mut self.all {
                    volume
                        .read(&mut self.buffer)
                        .log_failure("cannot read events while marking");
                }
            }
        }
        failed
    }
}

/// The device number of an overlay itself, which its folders have. Its files can have one for each layer.
///
/// The filesystem id would not do: two overlays can have the same, and the same handles too.
fn overlay_device(path: &Path) -> io::Result<u64> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() {
        return Ok(metadata.dev());
    }
    if let Some(mount) = mounts::holding(&mounts::table()?, path)
        && mount.point == path
    {
        return Ok(mount.device);
    }
    Ok(path.parent().unwrap_or(path).metadata()?.dev())
}

fn cannot_name_files(error: &io::Error) -> bool {
    error
        .raw_os_error()
        .is_some_and(|errno| CANNOT_NAME_FILES.contains(&errno))
}

/// Whether the kernel refuses to tell events at `path` by handle. The trial's mark is taken off again.
fn lacks_handles(group: &Group, path: &Path) -> bool {
    let trial = |action| group.mark(action | FAN_MARK_DONT_FOLLOW, FAN_DELETE_SELF, path);
    with_root_files(|| trial(FAN_MARK_ADD).and_then(|()| trial(FAN_MARK_REMOVE)))
        .is_err_and(|error| cannot_name_files(&error))
}

fn subfolders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            found.push(entry.path());
        }
    }
    Ok(found)
}
