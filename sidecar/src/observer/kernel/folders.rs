//! Gives a path to the folder handle that an event carries.

use std::{
    ffi::{OsStr, OsString},
    fs,
    fs::File,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{
    keys,
    keys::{HashKey, KeyMap},
};
use crate::{
    os::{identity::with_root_files, procfs},
    sys::{fanotify, fanotify_events::RawEvent},
};

/// Past this many, what was learned from lookups is forgotten. Other processes' folders pile up here too.
const MAX_REMEMBERED: usize = 250_000;
/// No path that fits in PATH_MAX is deeper.
const MAX_DEPTH: usize = 2048;

enum FolderNode {
    At(PathBuf),
    /// A folder is kept by its parent and name, so one change follows the rename of a whole tree.
    In(HashKey, OsString),
    Elsewhere,
}

/// One step of finding a folder's path.
enum Lookup {
    /// Its parent's handle, and its name.
    In(Vec<u8>, OsString),
    /// On no watched mount.
    Elsewhere,
}

/// Where a folder is.
#[derive(Clone, PartialEq)]
pub enum FolderLocation {
    At(PathBuf),
    /// On no watched mount.
    Elsewhere,
    Lost,
}

/// The folders of one volume.
pub struct Folders {
    volume: usize,
    nodes: KeyMap<FolderNode>,
    /// The mounts on which a handle can be looked up. With none, only the pinned folders have names.
    pub mounts: Vec<PathBuf>,
    /// Where folders were before this batch removed or moved them: the parent's handle, and the name.
    former: KeyMap<(Vec<u8>, OsString)>,
    /// Open only during a batch, because an open mount cannot be unmounted.
    opened: Option<Vec<File>>,
}

impl Folders {
    pub fn new(volume: usize) -> Self {
        Self {
            volume,
            nodes: KeyMap::default(),
            mounts: Vec::new(),
            former: KeyMap::default(),
            opened: None,
        }
    }

    fn key(&self, handle: &[u8]) -> HashKey {
        keys::of_handle(self.volume, handle)
    }

    pub fn pin(&mut self, handle: &[u8], path: &Path) {
        self.nodes
            .insert(self.key(handle), FolderNode::At(path.to_owned()));
    }

    /// Notes where a folder was when `event` removed or moved it. By now a lookup would find it gone or renamed.
    pub fn note_departure(&mut self, event: &RawEvent) {
        if !self.mounts.is_empty()
            && let Some(parent) = event.folder
            && let Some(folder) = event.file
        {
            let place = || (parent.to_vec(), OsStr::from_bytes(event.name).to_owned());
            self.former.entry(self.key(folder)).or_insert_with(place);
        }
    }

    /// Makes sure that a folder and those above it are known. Says whether that worked.
    pub fn learn(&mut self, handle: &[u8]) -> bool {
        let mut chain = Vec::new();
        let mut handle = handle.to_vec();
        while !self.nodes.contains_key(&self.key(&handle)) && !self.mounts.is_empty() {
            let key = self.key(&handle);
            let found = match self.former.get(&key) {
                Some((parent, name)) => Some(Lookup::In(parent.clone(), name.clone())),
                None => self.look_up(&handle),
            };
            match found {
                Some(Lookup::In(parent, name)) if chain.len() < MAX_DEPTH => {
                    chain.push((key, FolderNode::In(self.key(&parent), name)));
                    handle = parent;
                }
                Some(Lookup::Elsewhere) => {
                    self.nodes.insert(key, FolderNode::Elsewhere);
                }
                _ => return false,
            }
        }
        self.nodes.extend(chain);
        true
    }

    /// Asks the filesystem where a folder is. One that has gone, or is moving, gives `None`.
    fn look_up(&mut self, handle: &[u8]) -> Option<Lookup> {
        with_root_files(|| {
            let open = || {
                self.mounts
                    .iter()
                    .filter_map(|mount| File::open(mount).ok())
                    .collect()
            };
            let mounts = self.opened.get_or_insert_with(open);
            let mut elsewhere = mounts.len() == self.mounts.len();
            for mount in mounts {
                let located = fanotify::locate(mount, handle).ok()?;
                let path = fs::read_link(procfs::through(&located)).ok()?;
                let parent = path
                    .parent()
                    .and_then(|parent| fanotify::handle(parent).ok());
                // The path may be stale already, or may belong to a folder that another mount hides.
                if let (Some(parent), Some(name)) = (parent, path.file_name())
                    && fanotify::handle(&path).is_ok_and(|found| found == handle)
                {
                    return Some(Lookup::In(parent, name.to_owned()));
                }
                let steady =
                    fs::read_link(procfs::through(&located)).is_ok_and(|again| again == path);
                elsewhere &= steady && !path.as_os_str().as_bytes().ends_with(b" (deleted)");
            }
            if elsewhere {
                Some(Lookup::Elsewhere)
            } else {
                None
            }
        })
    }

    pub fn location(&self, handle: &[u8]) -> FolderLocation {
        let mut key = self.key(handle);
        let mut names = Vec::new();
        while names.len() < MAX_DEPTH {
            match self.nodes.get(&key) {
                Some(FolderNode::At(path)) => {
                    return FolderLocation::At(
                        names.iter().rev().fold(path.clone(), |p, n| p.join(n)),
                    );
                }
                Some(FolderNode::In(parent, name)) => {
                    names.push(name);
                    key = *parent;
                }
                Some(FolderNode::Elsewhere) => return FolderLocation::Elsewhere,
                None if self.mounts.is_empty() => return FolderLocation::Elsewhere,
                None => break,
            }
        }
        FolderLocation::Lost
    }

    /// Follows a folder to where `event` moved it.
    pub fn note_arrival(&mut self, event: &RawEvent) {
        let (Some(parent), Some(folder)) = (event.folder, event.file) else {
            return;
        };
        let moved = FolderNode::In(self.key(parent), OsStr::from_bytes(event.name).to_owned());
        if let Some(node @ FolderNode::In(..)) =
            self.nodes.get_mut(&keys::of_handle(self.volume, folder))
        {
            *node = moved;
        }
    }

    /// `moved` says whether the batch moved any folder. Merged events can hide the order of two moves, so
    /// everything is then looked up afresh.
    pub fn end_batch(&mut self, moved: bool) {
        if !self.mounts.is_empty() && (moved || self.nodes.len() > MAX_REMEMBERED) {
            self.nodes
                .retain(|_, node| matches!(node, FolderNode::At(_)));
        }
        self.former.clear();
        self.opened = None;
    }
}
