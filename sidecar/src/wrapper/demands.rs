//! Turns `--must-read` and `--must-read-diff` into the demands of a handoff.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use anyhow::Result;
use sidelight_lines::Part;
use sidelight_profile::{
    LineSet,
    inspect::demanded_diff,
    record::{Demand, DemandedChange, DemandedDiff, Handoff},
    vocabulary::Role,
};

use super::request::RunRequest;
use crate::{
    change::{Change, ChangeRequest},
    os::paths::real_path,
    seal::{PathToSeal, SealRequest, SupplyReason},
    search::must_read,
    sys::signals,
};

/// The lines that a caller asks for, before their files are sealed.
pub struct AskedLines {
    /// Real paths of files and folders, all of whose lines are demanded.
    whole: Vec<PathBuf>,
    pub change: Option<Change>,
    exclude: Vec<String>,
}

impl AskedLines {
    /// Adds their files to `to_seal`. A diff is of the repository that `folder` is in. One of `earlier` handoffs is taken again.
    pub fn supply(
        request: &RunRequest,
        earlier: &[Handoff],
        folder: &Path,
        to_seal: &mut SealRequest,
    ) -> Result<Self> {
        let mut whole = Vec::new();
        for path in &request.must_read {
            to_seal
                .paths
                .push(PathToSeal::new(path, Role::Input, SupplyReason::Listed));
            whole.push(real_path(&to_seal.base.join(path)));
        }
        let (revisions, exclude) = match (&request.must_read_diff, demanded_diff(earlier)) {
            (Some(revisions), _) => (revisions, &request.exclude),
            (None, Some(standing)) => (&standing.revisions, &standing.exclude),
            (None, None) => {
                return Ok(Self {
                    whole,
                    change: None,
                    exclude: Vec::new(),
                });
            }
        };
        // If the caller ignored SIGCHLD, git's status would be thrown away.
        signals::catch(libc::SIGCHLD);
        let change = Change::read(
            folder,
            &ChangeRequest {
                revisions,
                exclude,
                store: Some(&to_seal.store),
                ..ChangeRequest::default()
            },
        )?;
        for file in &change.files {
            if !file.wanted[Part::Added].is_empty()
                && file
                    .path
                    .symlink_metadata()
                    .is_ok_and(|found| found.is_file())
            {
                to_seal.paths.push(PathToSeal::new(
                    &file.path,
                    Role::Input,
                    SupplyReason::Listed,
                ));
            }
        }
        Ok(Self {
            whole,
            change: Some(change),
            exclude: exclude.clone(),
        })
    }

    /// Gives a handoff whose files are sealed its demands. Those of `earlier` handoffs still hold.
    pub fn add_demands(&self, handoff: &mut Handoff, earlier: &[Handoff]) {
        let mut of_files = self.of_files(handoff, earlier);
        let mut of_change = Vec::new();
        for file in self.change.iter().flat_map(|change| &change.files) {
            // A line is demanded once, and by the stricter rule.
            if let Some(whole) = of_files
                .get_mut(&*file.path)
                .filter(|demand| demand.digest == file.digest())
            {
                whole.lines = whole.lines.without(&file.wanted[Part::Added]);
            }
            let mut demand = Demand::new(
                file.path.clone(),
                file.digest(),
                file.wanted[Part::Added].clone(),
            );
            demand.change = Some(DemandedChange::new(
                file.wanted[Part::Removed].clone(),
                file.wanted[Part::Item].clone(),
            ));
            of_change.push(demand);
        }
        handoff.must_read = of_files
            .into_values()
            .filter(|demand| !demand.lines.is_empty())
            .chain(of_change)
            .collect();
        let Some(change) = &self.change else { return };
        let revisions = change.fixed_revisions.clone();
        let not_required = if change.is_empty() {
            Vec::new()
        } else {
            change.not_required.clone()
        };
        handoff.must_read_diff = Some(DemandedDiff::new(
            revisions,
            change.digest(),
            self.exclude.clone(),
            not_required,
            change.fail_under,
        ));
    }

    fn of_files(&self, handoff: &Handoff, earlier: &[Handoff]) -> BTreeMap<PathBuf, Demand> {
        let standing = must_read::demands(earlier)
            .iter()
            .filter(|demand| demand.change.is_none());
        let standing = HashMap::<_, _>::from_iter(
            standing.map(|demand| (demand.path.to_path_buf(), demand.clone())),
        );
        // One whose file has gone stays as it was.
        let mut demands = BTreeMap::from_iter(standing.clone());
        for file in handoff.files() {
            // The numbers of another version say nothing of this one.
            let is_outdated = standing
                .get(&*file.path)
                .is_some_and(|before| before.digest != file.digest);
            if file.lines > 0
                && (is_outdated || self.whole.iter().any(|place| file.path.starts_with(place)))
            {
                demands.insert(
                    file.path.to_path_buf(),
                    Demand::new(
                        file.path.clone(),
                        file.digest,
                        LineSet::from_ranges([[1, file.lines]]),
                    ),
                );
            }
        }
        demands
    }
}
