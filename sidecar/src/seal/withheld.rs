//! Seals what a worker is not meant to see, and keeps it out of what is supplied.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sidelight_profile::{
    StoredPath,
    folder::TaskFolder,
    record::{Exposure, Manifest, Sealed, Withheld},
};

use super::{SealRequest, Supply, hash, walk::Walk};
use crate::{
    os::{files, parallel, paths::real_path},
    store::relations,
};

/// Each is sealed at every handoff, and searched for at every stop.
pub const MAX_FILES: usize = 10_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct PathToWithhold {
    /// The real path.
    pub path: StoredPath,
    /// Whether an earlier handoff or the parent's task withheld it. Then it need not be there any more.
    pub is_carried: bool,
    /// Whether it was a folder then.
    pub was_folder: bool,
    /// When it was first withheld.
    pub since: Option<Timestamp>,
}

impl SealRequest {
    /// Adds a path that the dispatcher names now, and whatever the symlinks in it lead to.
    pub fn withhold(&mut self, path: &Path) {
        let mut pending = vec![real_path(&self.base.join(path))];
        while let Some(path) = pending.pop() {
            self.withheld.push(PathToWithhold {
                path: path.as_path().into(),
                is_carried: false,
                was_folder: false,
                since: Some(Timestamp::now()),
            });
            if path.is_dir() {
                let targets = link_targets(&path, &self.store).into_iter();
                pending.extend(targets.filter(|target| self.withheld_at(target).is_none()));
            }
        }
    }

    /// Adds what a task withholds, and those above it. The task is this handoff's own, or its parent.
    pub fn keep_withholding(&mut self, task: &TaskFolder) -> Result<()> {
        let tasks = Vec::from_iter(relations::with_ancestors(task));
        for task in &tasks {
            for place in task.withheld()? {
                self.withheld.push(PathToWithhold {
                    path: place.path,
                    is_carried: true,
                    was_folder: place.folder,
                    since: place.since,
                });
            }
        }
        if self.withheld.is_empty() {
            return Ok(());
        }
        for task in &tasks {
            for handoff in task.handoffs()? {
                let files = handoff.items.into_iter().map(|item| item.file.path);
                let folders = handoff.folders.into_iter().map(|folder| folder.path);
                self.supplied_before.extend(files.chain(folders));
            }
        }
        Ok(())
    }

    /// The withheld file or folder that a real path is, or lies in.
    pub(super) fn withheld_at(&self, path: &Path) -> Option<&PathToWithhold> {
        self.withheld
            .iter()
            .find(|place| path.starts_with(&*place.path))
    }

    /// Comes after the supplied files are sealed, since their lines are no secret.
    pub(super) fn seal_withheld(&self, supply: &mut Supply) -> Result<()> {
        let mut places = Vec::from_iter(&self.withheld);
        places.sort_by_key(|place| (&place.path, !place.is_carried, place.since));
        places.dedup_by(|inner, outer| inner.path.starts_with(&*outer.path));
        let mut withheld = Vec::new();
        for place in places {
            let sealed = self
                .seal_place(place)
                .with_context(|| format!("cannot withhold {}", place.path.display()))?;
            withheld.push(sealed);
        }
        self.note_quotes(&mut withheld, supply);
        supply.withheld = withheld;
        Ok(())
    }

    /// What was withheld before must not fail a later handoff. A file that is not sealed can only be `unknown`.
    fn seal_place(&self, place: &PathToWithhold) -> Result<Withheld> {
        let mut withheld = Withheld::new(place.path.clone(), Manifest::default());
        withheld.carried = place.is_carried;
        withheld.since = place.since;
        withheld.folder =
            fs::metadata(&*place.path).map_or(place.was_folder, |found| found.is_dir());
        let mut paths = Vec::new();
        if withheld.folder {
            for path in Walk::with_ignored(&place.path, &self.store).take(MAX_FILES + 1) {
                match path {
                    Ok(path) => paths.push(path),
                    Err(error) if !place.is_carried => return Err(error),
                    Err(error) => tracing::debug!(%error, "a withheld folder is not sealed whole"),
                }
            }
            ensure!(
                paths.len() <= MAX_FILES || place.is_carried,
                "it has more than the limit of {MAX_FILES} files"
            );
        } else {
            paths.push(place.path.to_path_buf());
        }
        for (path, sealed) in paths.iter().zip(parallel::map(&paths, seal_file)) {
            match sealed {
                Ok(file) => withheld.manifest.push(&file),
                Err(error) if place.is_carried => {
                    tracing::debug!(?path, %error, "a withheld file is not sealed again")
                }
                Err(error) if withheld.folder => bail!("cannot read {}: {error}", path.display()),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(withheld)
    }
}

/// The files and folders that the symlinks in a folder lead to. A link back up would take in all beside the folder.
fn link_targets(folder: &Path, store: &Path) -> Vec<PathBuf> {
    let mut walk = Walk::with_ignored(folder, store);
    walk.by_ref().take(MAX_FILES + 1).for_each(drop);
    let links = walk
        .exclusions
        .iter()
        .filter(|excluded| excluded.reason == "symlink");
    let targets = links.filter_map(|link| link.path.canonicalize().ok());
    targets
        .filter(|target| (target.is_file() || target.is_dir()) && !folder.starts_with(target))
        .collect()
}

/// The record of a file of which some lines came.
pub fn exposure(tally: &sidelight_lines::Tally) -> Exposure {
    let doubt = if tally.is_shown {
        None
    } else {
        Some("few_lines".to_owned())
    };
    Exposure::new(tally.own as u64, doubt)
}

fn seal_file(path: &PathBuf, buffer: &mut hash::Buffer) -> std::io::Result<Sealed> {
    let (file, metadata) = files::open_regular(path)?;
    let stamp = files::settled_stamp(&metadata);
    let measure = hash::measure(&file, buffer, |_| Ok(()))?;
    let mut sealed = Sealed::new(path.into(), measure.digest, measure.size, measure.lines);
    sealed.linked = std::os::unix::fs::MetadataExt::nlink(&metadata) > 1;
    sealed.stamp = stamp;
    Ok(sealed)
}
