//! Follows the names on one volume through inotify, and finds the path of a file that an event brings open.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    fs,
    fs::{File, Metadata},
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::{ffi::OsStrExt, fs::MetadataExt},
    },
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, InotifyEvent, WatchDescriptor};

use super::{
    folders::{FolderLocation, Folders},
    keys,
    keys::{KeyMap, KeySet},
};
use crate::os::procfs;

/// How many folders may be searched with no match in one run. Events wait meanwhile, and too long a wait loses them all.
const MAX_FAILED_LOOKUPS: usize = 50_000;

/// Stands in for a file's handle. The time of birth tells it from a later file that gets its inode number.
pub fn identity(file: &Metadata) -> Vec<u8> {
    // On overlayfs a folder is born again at the first write in it. The end of its watch tells of its removal.
    let mut born = Duration::ZERO;
    if !file.is_dir() {
        born = birth(file).unwrap_or_default();
    }
    let parts = [
        file.dev(),
        file.ino(),
        born.as_secs(),
        born.subsec_nanos().into(),
    ];
    parts.map(u64::to_ne_bytes).as_flattened().to_vec()
}

pub fn birth(file: &Metadata) -> Option<Duration> {
    file.created().ok()?.duration_since(UNIX_EPOCH).ok()
}

pub fn identity_at(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().as_ref().map(identity)
}

/// Where an open file is.
pub enum FileLocation {
    At(PathBuf),
    /// In no watched folder.
    Elsewhere,
    /// It may be in any.
    NotSearched,
}

/// The names on one volume.
pub struct NameWatcher {
    inotify: Inotify,
    pub folders: HashMap<WatchDescriptor, PathBuf>,
    is_watched: HashSet<PathBuf>,
    /// For a folder as a sandbox names it, the one in which a search last found a file of it.
    found_in: HashMap<PathBuf, PathBuf>,
    failed_lookups: usize,
    /// The paths that were made, and have had no open yet.
    pub new: KeySet,
    /// The rename that is taking one of those to another path.
    moving: Option<u32>,
    /// The worker's process that last wrote each inode.
    pub writers: KeyMap<i32>,
}

impl NameWatcher {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            inotify: Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK)?,
            folders: HashMap::new(),
            is_watched: HashSet::new(),
            found_in: HashMap::new(),
            failed_lookups: 0,
            new: KeySet::default(),
            moving: None,
            writers: KeyMap::default(),
        })
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }

    /// `events` are fanotify's, which inotify numbers alike.
    pub fn watch(&mut self, folder: &Path, events: u64) -> io::Result<()> {
        let flags = events as u32 | libc::IN_ONLYDIR | libc::IN_MASK_ADD;
        let watch = self
            .inotify
            .add_watch(folder, AddWatchFlags::from_bits_retain(flags))?;
        self.folders.insert(watch, folder.to_owned());
        self.is_watched.insert(folder.to_owned());
        Ok(())
    }

    /// An empty queue gives no events.
    pub fn read(&self) -> io::Result<Vec<InotifyEvent>> {
        match self.inotify.read_events() {
            Err(nix::Error::EAGAIN) => Ok(Vec::new()),
            events => Ok(events?),
        }
    }

    /// Keeps track of which paths are new.
    pub fn follow(&mut self, event: &InotifyEvent, path: &Path) {
        let key = keys::of_path(path);
        let was_new = self.new.remove(&key);
        if event.mask.contains(AddWatchFlags::IN_MOVED_FROM) {
            self.moving = was_new.then_some(event.cookie);
            return;
        }
        let is_new = if event.mask.contains(AddWatchFlags::IN_MOVED_TO) {
            self.moving == Some(event.cookie)
        } else {
            // The open that made a file may be read after the file has gone.
            was_new || event.mask.contains(AddWatchFlags::IN_CREATE)
        };
        if is_new {
            self.new.insert(key);
        }
    }

    /// The path that an open file has in a watched folder, or had until it was removed.
    pub fn locate(&mut self, file: &File, identity: &[u8], marked: &Folders) -> FileLocation {
        let reported = fs::read_link(procfs::through(file)).unwrap_or_default();
        let (Some(folder), Some(name)) = (reported.parent(), reported.file_name()) else {
            return FileLocation::Elsewhere;
        };
        let is_it = |path: &Path| identity_at(path).as_deref() == Some(identity);
        let is_watched = self.is_watched.contains(folder);
        if is_it(&reported) {
            if is_watched {
                return FileLocation::At(reported);
            }
            // Its folder is at hand, so no search is needed. A bind mount may have given that a watched path too.
            return match identity_at(folder).map(|folder| marked.location(&folder)) {
                Some(FolderLocation::At(other)) if is_it(&other.join(name)) => {
                    FileLocation::At(other.join(name))
                }
                _ => FileLocation::Elsewhere,
            };
        }
        if let Some(name) = name.as_bytes().strip_suffix(b" (deleted)") {
            if is_watched {
                return FileLocation::At(folder.join(OsStr::from_bytes(name)));
            }
            return FileLocation::Elsewhere;
        }
        match self.search(folder, name, is_it) {
            // It has been moved or removed since the kernel told its path.
            FileLocation::Elsewhere if is_watched => FileLocation::At(reported),
            searched => searched,
        }
    }

    /// A sandbox may have mounted a watched folder elsewhere, and the kernel tells the path that it has there.
    fn search(
        &mut self,
        reported: &Path,
        name: &OsStr,
        is_it: impl Fn(&Path) -> bool,
    ) -> FileLocation {
        if let Some(known) = self.found_in.get(reported)
            && is_it(&known.join(name))
        {
            return FileLocation::At(known.join(name));
        }
        if self.failed_lookups >= MAX_FAILED_LOOKUPS {
            return FileLocation::NotSearched;
        }
        let same_name = self
            .folders
            .values()
            .filter(|other| other.file_name() == reported.file_name());
        let mut likeliest_first = same_name.chain(self.folders.values());
        let Some(found) = likeliest_first.find(|other| is_it(&other.join(name))) else {
            self.failed_lookups += self.folders.len();
            return FileLocation::Elsewhere;
        };
        self.found_in.insert(reported.to_owned(), found.clone());
        FileLocation::At(found.join(name))
    }
}
