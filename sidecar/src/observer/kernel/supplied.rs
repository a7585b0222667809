//! The supplied files that the observer follows, by path and by inode. Each is known by an index.

use std::{
    collections::{BTreeMap, HashSet},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use sidelight_profile::{Digest, record::Manifest};

use super::{
    keys,
    keys::{HashKey, KeyMap, KeySet},
};

/// A file supplied by name. A member of a folder is not hashed at open, and needs none of this.
pub struct NamedFile {
    pub path: PathBuf,
    /// The latest that was sealed.
    pub digest: Digest,
    /// The inode that its path was last known to lead to.
    pub inode: Option<HashKey>,
    /// True from a replacement until the new inode has been hashed at an open.
    pub unhashed: bool,
}

/// What is kept of every file. There may be a million, so a member's path stays in its manifest.
#[derive(Default)]
struct Slot {
    manifest: u32,
    position: u32,
}

#[derive(Default)]
pub struct SuppliedFiles {
    pub named: BTreeMap<usize, NamedFile>,
    slots: Vec<Slot>,
    has_inode: Vec<bool>,
    manifests: Vec<Manifest>,
    by_path: KeyMap<u32>,
    /// Every inode that a file has had, and the further files that hard links make share one.
    by_inode: KeyMap<u32>,
    also_by_inode: KeyMap<Vec<u32>>,
    names: HashSet<u32>,
    folders: KeySet,
}

fn short(name: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(name) as u32
}

impl SuppliedFiles {
    fn add(&mut self, path: &Path, slot: Slot) -> usize {
        *self.by_path.entry(keys::of_path(path)).or_insert_with(|| {
            self.names
                .extend(path.file_name().map(|name| short(name.as_bytes())));
            let folders = path
                .ancestors()
                .skip(1)
                .take_while(|folder| self.folders.insert(keys::of_path(folder)));
            for name in folders.filter_map(Path::file_name) {
                self.names.insert(short(name.as_bytes()));
            }
            self.slots.push(slot);
            self.has_inode.push(false);
            self.slots.len() as u32 - 1
        }) as usize
    }

    /// Gives the file's index, and its digest if it had been supplied by name before.
    pub fn add_named(&mut self, path: &Path, digest: Digest) -> (usize, Option<Digest>) {
        let index = self.add(path, Slot::default());
        let before = self
            .named
            .get_mut(&index)
            .map(|named| std::mem::replace(&mut named.digest, digest));
        self.named.entry(index).or_insert_with(|| NamedFile {
            path: path.into(),
            digest,
            inode: None,
            unhashed: false,
        });
        (index, before)
    }

    /// Makes room for a folder's files, each of which is then added with `add_member`.
    pub fn add_manifest(&mut self, manifest: &Manifest) {
        self.manifests.push(manifest.clone());
        // A table that grows holds its old and its new room at once.
        let more = manifest.len().saturating_sub(self.slots.len());
        for table in [&mut self.by_path, &mut self.by_inode] {
            table.reserve(more);
        }
    }

    pub fn add_member(&mut self, path: &Path, position: usize) -> usize {
        let manifest = self.manifests.len().saturating_sub(1) as u32;
        let position = position as u32;
        self.add(path, Slot { manifest, position })
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn path(&self, index: usize) -> PathBuf {
        let Slot { manifest, position } = self.slots[index];
        let as_member = || {
            self.manifests
                .get(manifest as usize)?
                .path(position as usize)
        };
        self.named
            .get(&index)
            .map(|named| named.path.clone())
            .or_else(as_member)
            .unwrap_or_default()
    }

    pub fn has_inode(&self, index: usize) -> bool {
        self.has_inode[index]
    }

    pub fn set_inode(&mut self, index: usize, inode: HashKey) {
        self.has_inode[index] = true;
        self.named
            .entry(index)
            .and_modify(|named| named.inode = Some(inode));
        let first = *self.by_inode.entry(inode).or_insert(index as u32);
        if first as usize != index && !self.with_inode(inode).any(|known| known == index) {
            self.also_by_inode
                .entry(inode)
                .or_default()
                .push(index as u32);
        }
    }

    pub fn at(&self, path: HashKey) -> Option<usize> {
        self.by_path.get(&path).map(|index| *index as usize)
    }

    pub fn with_inode(&self, inode: HashKey) -> impl Iterator<Item = usize> {
        let others = self.also_by_inode.get(&inode).into_iter().flatten();
        self.by_inode
            .get(&inode)
            .into_iter()
            .chain(others)
            .map(|index| *index as usize)
    }

    /// Whether any of them, or a folder above one, may have this name. A wrong yes can add a gap, and never hides an open.
    pub fn has_name(&self, name: &[u8]) -> bool {
        self.names.contains(&short(name))
    }

    /// Whether any of them lies under `folder`.
    pub fn any_under(&self, folder: &Path) -> bool {
        self.folders.contains(&keys::of_path(folder))
    }

    /// Whether any of them is at `path`, or under it.
    pub fn any_from(&self, path: &Path) -> bool {
        self.any_under(path) || self.at(keys::of_path(path)).is_some()
    }
}
