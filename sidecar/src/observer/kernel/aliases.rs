//! Records a path change for the folders that a bind mount gives two paths, when the run has a use for both.
//!
//! An event names its folder by a handle, which is the same under both paths, and so it is recorded under only one.

use std::path::{Path, PathBuf};

use super::{Journal, Kernel, mounts, mounts::Alias};
use crate::os::files;

impl Kernel {
    /// Under an alias, a watch by name may miss opens of either path.
    pub(super) fn check_aliases(&mut self, journal: &mut Journal) {
        self.aliases = self.find_aliases();
        for Alias { point, other } in self.aliases.clone() {
            self.path_change(&point, journal);
            self.path_change(&other, journal);
        }
    }

    fn find_aliases(&self) -> Vec<Alias> {
        let mut used = Vec::from_iter(&self.mounts);
        used.retain(|mount| self.is_used(&mount.point));
        let mut aliases = Vec::new();
        for inner in &used {
            for other in used.iter().filter_map(|outer| outer.path_to_top_of(inner)) {
                if other != inner.point
                    && self.is_used(&other)
                    && is_same_folder(&other, &inner.point)
                {
                    let point = inner.point.clone();
                    aliases.push(Alias { point, other });
                }
            }
        }
        aliases
    }

    /// Whether anything under `folder` is watched or supplied.
    fn is_used(&self, folder: &Path) -> bool {
        let overlaps = |root: &PathBuf| root.starts_with(folder) || folder.starts_with(root);
        self.roots.iter().chain(&self.trees).any(overlaps) || self.supplied.any_under(folder)
    }

    /// No event tells what stands at a folder's path once the folder has gone, nor at its other paths.
    pub(super) fn folder_left(&mut self, folder: &Path, journal: &mut Journal) {
        self.replaced_unwatched(folder, journal);
        self.replaced_under_aliases(folder, journal);
    }

    /// Something new stands at `path`, and so at its other paths, where no event tells of it.
    pub(super) fn replaced_under_aliases(&mut self, path: &Path, journal: &mut Journal) {
        let mut others = Vec::new();
        for Alias { point, other } in &self.aliases {
            others.extend(mounts::with_other_start(path, point, other));
            others.extend(mounts::with_other_start(path, other, point));
        }
        for other in others {
            self.replaced_unwatched(&other, journal);
        }
    }
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    match (one.symlink_metadata(), other.symlink_metadata()) {
        (Ok(one), Ok(other)) => one.is_dir() && files::inode(&one) == files::inode(&other),
        _ => false,
    }
}
