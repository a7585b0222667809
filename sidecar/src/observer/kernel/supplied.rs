//! The supplied files that the observer follows, by path and by inode.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use sidelight_profile::Digest;

use super::keys::{self, Key, KeyMap, KeySet};

pub struct File {
    pub path: PathBuf,
    /// The latest sealed digest, for a file supplied by name. A member of a folder is not hashed at open.
    pub named: Option<Digest>,
    /// The inode that its path was last known to lead to.
    pub inode: Option<Key>,
    /// True from a replacement until the new inode has been hashed at an open.
    pub unhashed: bool,
}

#[derive(Default)]
pub struct Supplied {
    pub files: Vec<File>,
    by_path: KeyMap<usize>,
    /// Every inode that a file has had. Hard links make several files share one.
    by_inode: KeyMap<Vec<usize>>,
    names: KeySet,
    folders: KeySet,
}

impl Supplied {
    /// The index of the file at `path`, which is added if it is new.
    pub fn add(&mut self, path: &Path) -> usize {
        *self.by_path.entry(keys::of_path(path)).or_insert_with(|| {
            self.names.extend(path.file_name().map(|name| keys::of_path(name.as_ref())));
            let folders = path.ancestors().skip(1).take_while(|folder| self.folders.insert(keys::of_path(folder)));
            self.names.extend(folders.filter_map(Path::file_name).map(|name| keys::of_path(name.as_ref())));
            self.files.push(File { path: path.to_owned(), named: None, inode: None, unhashed: false });
            self.files.len() - 1
        })
    }

    pub fn set_inode(&mut self, index: usize, inode: Key) {
        self.files[index].inode = Some(inode);
        let sharing = self.by_inode.entry(inode).or_insert_with(|| Vec::with_capacity(1));
        if !sharing.contains(&index) {
            sharing.push(index);
        }
    }

    pub fn at(&self, path: Key) -> Option<usize> {
        self.by_path.get(&path).copied()
    }

    pub fn with_inode(&self, inode: Key) -> &[usize] {
        self.by_inode.get(&inode).map_or(&[], Vec::as_slice)
    }

    /// Whether any of them, or a folder above one, has this name.
    pub fn has_name(&self, name: &[u8]) -> bool {
        self.names.contains(&keys::of_path(OsStr::from_bytes(name).as_ref()))
    }

    /// Whether any of them lies under `folder`.
    pub fn any_under(&self, folder: &Path) -> bool {
        self.folders.contains(&keys::of_path(folder))
    }
}
