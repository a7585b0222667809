//! The files that a task's records have named since its last search. Each gets an entry, shown or not.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use sidelight_profile::{
    Digest, TaskId,
    folder::TaskFolder,
    record::{Arrival, Demand, Handoff},
    vocabulary::Role,
};

use super::must_read;
use crate::store::{Store, relations};

#[derive(Default)]
pub struct NamedFiles {
    /// Each with its sealed digest.
    pub supplied: BTreeMap<PathBuf, Digest>,
    /// Those of them that were named one by one.
    pub items: BTreeSet<PathBuf>,
    pub instructions: BTreeSet<PathBuf>,
    pub reported: BTreeSet<PathBuf>,
    /// The inputs of the tasks above and below it. They get entries only if they left a trace.
    pub of_relatives: BTreeSet<PathBuf>,
    pub last_handoff: u32,
    pub last_report: Option<u32>,
}

impl NamedFiles {
    /// Looks at the handoffs from `first_handoff` on, and the reports of `run` after `known_report`.
    pub fn read(
        folder: &TaskFolder,
        run: u32,
        first_handoff: u32,
        known_report: u32,
    ) -> Result<Self> {
        let mut named = Self {
            last_handoff: first_handoff.saturating_sub(1),
            ..Self::default()
        };
        while let Ok(handoff) = folder.handoff(named.last_handoff + 1) {
            named.last_handoff += 1;
            for item in &handoff.items {
                named.items.insert(item.file.path.to_path_buf());
                named
                    .supplied
                    .insert(item.file.path.to_path_buf(), item.file.digest);
                if item.role == Role::Instructions {
                    named.instructions.insert(item.file.path.to_path_buf());
                }
            }
            named.supplied.extend(
                handoff
                    .files()
                    .map(|file| (file.path.to_path_buf(), file.digest)),
            );
        }
        let mut folders = Vec::new();
        for arrival in folder.arrivals()? {
            if arrival.run != run
                || arrival.number <= known_report
                || arrival.channel == Arrival::UNASSIGNED
            {
                continue;
            }
            named.last_report = Some(arrival.number);
            for resolved in arrival.paths {
                if resolved.folder {
                    folders.push(resolved.path);
                } else {
                    named.reported.insert(resolved.path.to_path_buf());
                }
            }
        }
        if !folders.is_empty() {
            let is_claimed = |path: &Path| folders.iter().any(|folder| path.starts_with(&**folder));
            for handoff in folder.handoffs()? {
                let members = handoff.files().filter(|file| is_claimed(&file.path));
                named
                    .reported
                    .extend(members.map(|file| file.path.to_path_buf()));
            }
        }
        Ok(named)
    }

    /// Adds what a sum over a whole family of tasks needs of each of them.
    pub fn add_those_of_relatives(&mut self, store: &Store, task: &TaskId) {
        let own = store.folder(task);
        // A relative that cannot be read leaves its own lines undecided in every sum.
        for (place, relative) in relations::with_ancestors(&own).enumerate() {
            let handoffs = relative.handoffs().unwrap_or_default();
            self.add_demands(must_read::demands(&handoffs));
            if place > 0 {
                self.add_inputs(&handoffs);
            }
        }
        for child in relations::listed_children(&own) {
            self.add_inputs(&store.folder(&child).handoffs().unwrap_or_default());
        }
    }

    fn add_inputs(&mut self, handoffs: &[Handoff]) {
        let files = handoffs.iter().flat_map(Handoff::files);
        self.of_relatives
            .extend(files.map(|file| file.path.to_path_buf()));
    }

    /// Any agent may meet a demand, so each must say what it had of those files.
    fn add_demands(&mut self, demands: &[Demand]) {
        for demand in demands.iter().filter(|demand| !demand.lines.is_empty()) {
            self.items.insert(demand.path.to_path_buf());
            self.supplied
                .entry(demand.path.to_path_buf())
                .or_insert(demand.digest);
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.supplied
            .keys()
            .chain(&self.reported)
            .chain(&self.of_relatives)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.supplied.contains_key(path) || self.reported.contains(path)
    }
}
