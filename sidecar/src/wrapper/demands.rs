//! Turns `--must-read` and `--must-read-diff` into the demands of a handoff.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use anyhow::Result;
use sidelight_profile::{
    LineSet, StoredPath,
    record::{Demand, Handoff},
    vocabulary::Role,
};

use super::request::RunRequest;
use crate::{
    os::{message, paths::real_path},
    query::diff::Diff,
    seal::{PathToSeal, SealRequest, SupplyReason},
    search::must_read,
    sys::signals,
};

/// The lines that a caller asks for, before their files are sealed.
pub struct AskedLines {
    /// Real paths of files and folders, all of whose lines are demanded.
    whole: Vec<PathBuf>,
    changed: HashMap<StoredPath, LineSet>,
    has_diff: bool,
}

impl AskedLines {
    /// Adds their files to `to_seal`. A diff is of the repository that `folder` is in.
    pub fn supply(request: &RunRequest, folder: &Path, to_seal: &mut SealRequest) -> Result<Self> {
        let mut asked = Self {
            whole: Vec::new(),
            changed: HashMap::new(),
            has_diff: request.must_read_diff.is_some(),
        };
        for path in &request.must_read {
            to_seal
                .paths
                .push(PathToSeal::new(path, Role::Input, SupplyReason::Listed));
            asked.whole.push(real_path(&to_seal.base.join(path)));
        }
        if let Some(revisions) = &request.must_read_diff {
            // If the caller ignored SIGCHLD, git's status would be thrown away.
            signals::catch(libc::SIGCHLD);
            let diff = Diff::read(folder, revisions, &[&to_seal.store])?;
            if diff.summary.gone_lines > 0 && !request.is_quiet {
                message::say(&format!(
                    "{}, so they are not demanded.",
                    diff.summary.words_for_gone_lines()
                ));
            }
            for (path, lines) in diff.files {
                to_seal
                    .paths
                    .push(PathToSeal::new(&path, Role::Input, SupplyReason::Listed));
                asked.changed.insert(path, lines);
            }
        }
        Ok(asked)
    }

    /// The demands on the files that `handoff` has sealed. Those of `earlier` handoffs still hold.
    pub fn demands(&self, handoff: &Handoff, earlier: &[Handoff]) -> Vec<Demand> {
        let standing: HashMap<_, _> = must_read::demands(earlier)
            .iter()
            .map(|demand| (&demand.path, demand))
            .collect();
        if self.whole.is_empty() && self.changed.is_empty() && standing.is_empty() {
            return Vec::new();
        }
        // One whose file has gone stays as it was, unless a new diff says what the change is now.
        let mut demands = BTreeMap::new();
        if !self.has_diff {
            demands.extend(
                standing
                    .values()
                    .map(|demand| (demand.path.clone(), (*demand).clone())),
            );
        }
        for file in handoff.files() {
            let all = LineSet::from_ranges([[1, file.lines]]);
            let changed = self.changed.get(&file.path);
            let mut lines = changed
                .map(|lines| lines.intersection(&all))
                .unwrap_or_default();
            match standing.get(&file.path) {
                Some(before) if before.digest == file.digest => lines = lines.union(&before.lines),
                // The numbers of another version say nothing of this one.
                Some(_) if !self.has_diff => lines.clone_from(&all),
                _ => {}
            }
            if self.whole.iter().any(|place| file.path.starts_with(place)) {
                lines = all;
            }
            if !lines.is_empty() {
                demands.insert(
                    file.path.clone(),
                    Demand::new(file.path.clone(), file.digest, lines),
                );
            }
        }
        demands.into_values().collect()
    }
}
