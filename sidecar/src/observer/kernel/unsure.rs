//! Where a watch can fail with no event, checks afterwards that it held.
//!
//! A mark lies on the kernel's inode. A network or FUSE filesystem may give a path a new inode at any lookup, and
//! may give each hard link its own. Overlayfs gives a file a new identity when it copies it to the upper layer. And
//! before Linux 5.17, an event does not say which file took a name.

use std::path::Path;

use super::{Journal, Kernel, failure, keys};
use crate::{
    os::{files, log::LogFailure},
    task::gap::GapReason,
};

fn stamp(path: &Path) -> Option<String> {
    refresh(path);
    path.symlink_metadata().ok().as_ref().map(files::stamp)
}

/// Has the kernel ask a filesystem's server for a file's times, which it may else remember for a while.
pub fn refresh(path: &Path) {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::STATX_FORCE_SYNC;
    statx(CWD, path, flags, StatxFlags::BASIC_STATS).log_failure("cannot refresh a file's times");
}

impl Kernel {
    /// Notes a supplied file's stamp, if its volume cannot follow it everywhere.
    pub(super) fn note_if_unsure(&mut self, index: usize, path: &Path) {
        if self.volumes.are_all_exact() {
            return;
        }
        let volume = self.volumes.recognise(path);
        if volume.is_none_or(|(volume, _)| !self.volumes.all[volume].is_exact()) {
            self.unsure.entry(index).or_insert_with(|| stamp(path));
        }
    }

    /// Records a gap for each folder that has lost its mark, and each unopened file that may have been opened with no event.
    pub(super) fn check_unsure(&mut self, journal: &mut Journal) {
        for folder in self.volumes.take_folders_that_lost_marks() {
            self.replaced_unwatched(&folder, journal);
        }
        for (index, before) in std::mem::take(&mut self.unsure) {
            let path = self.supplied.path(index);
            let now = self.volumes.recognise(&path);
            if let Some((_, inode)) = now {
                self.open_by_another_name(&path, inode, journal);
                self.supplied.set_inode(index, inode);
            }
            if self.history.was_opened(keys::of_path(&path)) {
                continue;
            }
            if before.is_none() || before != stamp(&path) {
                let gap = GapReason::Replaced.gap(
                    "a supplied file was changed, moved or linked, and here the kernel cannot follow it",
                );
                self.gap(Some(&path), gap, journal);
            } else if let Some((volume, _)) = now
                && let Err(error) = self.volumes.all[volume].probe(&path)
            {
                self.gap(Some(&path), failure(error), journal);
            } else {
                self.unsure.insert(index, before);
            }
        }
    }
}
