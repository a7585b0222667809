//! Finds the changes of input that no recorded digest can show.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use jiff::Timestamp;
use sidelight_profile::{
    event::KERNEL,
    folder::{Records, TaskFolder},
    record::Folder,
};

use crate::{seal::Walk, store::Store, task::opened};

/// What has happened around one task's inputs, by the places where the files are now.
#[derive(Default)]
pub struct Unrecorded {
    /// The files that its supplied folders have gained.
    pub added: BTreeSet<PathBuf>,
    /// The files that it opened and did not hash, and that have been touched or removed since.
    pub touched: BTreeSet<PathBuf>,
}

impl Unrecorded {
    /// Adds those of the runs that had started by `until`. `place_now` says where a recorded path is today.
    pub fn add(
        &mut self,
        task: &TaskFolder,
        until: Timestamp,
        store: &Store,
        place_now: impl Fn(&Path) -> PathBuf,
    ) -> Result<()> {
        let records = task.read()?;
        for folder in latest_folders(&records, until) {
            let known = folder.manifest.iter().map(|file| place_now(&file.path));
            let known = HashSet::<PathBuf>::from_iter(known);
            let left_out = folder
                .exclusions
                .iter()
                .filter(|left_out| left_out.reason == "withheld");
            let withheld =
                HashSet::<PathBuf>::from_iter(left_out.map(|left_out| place_now(&left_out.path)));
            for path in Walk::new(&place_now(&folder.path), store.path()) {
                let path = path?;
                if !known.contains(&path) && !withheld.contains(&path) {
                    self.added.insert(path);
                }
            }
        }
        for end in records
            .returns
            .iter()
            .filter(|end| end.opened_limited && end.envelope.recorded_at <= until)
        {
            let kernel = records
                .streams
                .iter()
                .find(|stream| stream.run == end.run && stream.source == KERNEL);
            let kernel = kernel.map_or(&[][..], |stream| &stream.lines);
            let started = kernel.first().map(|line| line.at);
            let mut paths = opened::opened_for_reading(kernel);
            for hashed in end
                .opened
                .iter()
                .map(|file| &file.path)
                .chain(end.outputs.iter().map(|file| &file.path))
            {
                paths.remove(hashed);
            }
            for file in records.handoffs.iter().flat_map(|handoff| handoff.files()) {
                paths.remove(&file.path);
            }
            for path in paths.into_iter().map(|path| place_now(path)) {
                if opened::changed_after(&path, started) {
                    self.touched.insert(path);
                }
            }
        }
        Ok(())
    }
}

/// Each folder as it was last supplied.
fn latest_folders(records: &Records, until: Timestamp) -> impl Iterator<Item = &Folder> {
    let mut latest = BTreeMap::new();
    for handoff in &records.handoffs {
        if handoff.permitted && handoff.envelope.recorded_at <= until {
            latest.extend(handoff.folders.iter().map(|folder| (&folder.path, folder)));
        }
    }
    latest.into_values().filter(|folder| folder.lists_all)
}
