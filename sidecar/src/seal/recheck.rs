//! Hashes sealed files again, and compares.

use std::{collections::HashMap, ffi::OsStr, fs, path::Path};

use anyhow::{Context, Result};
use sidelight_profile::{
    event::{HashCheck, HashVerify},
    record::{Handoff, Sealed},
    vocabulary::{HashResult, Timing, Trigger},
};

use super::{hash, progress::Progress};
use crate::{files, parallel, store::real_path};

fn contemporaneous(handoffs: &[Handoff]) -> impl DoubleEndedIterator<Item = &Handoff> {
    handoffs.iter().filter(|handoff| handoff.timing == Timing::Contemporaneous)
}

/// The latest sealed version of the file that the absolute `path` names, or named when it was sealed.
pub fn find<'a>(handoffs: &'a [Handoff], path: &Path) -> Result<&'a Sealed> {
    let in_real_folder = path.parent().zip(path.file_name()).map(|(folder, name)| real_path(folder).join(name));
    let found = in_real_folder.into_iter().chain([real_path(path)]).find_map(|path| {
        contemporaneous(handoffs).rev().find_map(|handoff| {
            let by_given = || handoff.items.iter().find(|item| item.given.as_deref() == Some(&path));
            handoff.files().find(|file| *file.path == *path).or_else(|| Some(&by_given()?.file))
        })
    });
    found.with_context(|| format!("{} was not supplied to this task, so it has no sealed digest", path.display()))
}

/// The check that a worker asks for.
pub fn on_request(sealed: &Sealed) -> HashVerify {
    let check = HashCheck::new(Trigger::WorkerRequest, hash::digest(&sealed.path), sealed.digest);
    HashVerify::new(sealed.path.clone(), check)
}

/// A check for each supplied file that looks changed.
pub fn at_return(handoffs: &[Handoff]) -> Vec<HashVerify> {
    let files = contemporaneous(handoffs).flat_map(Handoff::files);
    let latest: HashMap<&OsStr, &Sealed> = files.map(|file| (file.path.as_os_str(), file)).collect();
    let mut latest: Vec<_> = latest.into_values().collect();
    latest.sort_unstable_by_key(|file| file.path.as_os_str());
    let items = contemporaneous(handoffs).flat_map(|handoff| &handoff.items);
    // The name that the worker was given may lead to another file by now.
    let given: HashMap<_, _> =
        items.filter_map(|item| Some((&item.file.path, real_path(item.given.as_ref()?)))).collect();
    let progress = Progress::new();
    let checks = parallel::map(&latest, |sealed, buffer| {
        let path = given.get(&sealed.path).filter(|now| now.exists()).map_or(&*sealed.path, |now| now);
        if fs::symlink_metadata(path).is_ok_and(|now| Some(files::stamp(&now)) == sealed.stamp) {
            return None;
        }
        let found = files::open_regular(path).and_then(|(file, metadata)| {
            progress.expect(metadata.len());
            hash::measure(&file, buffer, |piece| {
                progress.advance(piece.len());
                Ok(())
            })
        });
        let check = HashCheck::new(Trigger::Return, found.ok().map(|measure| measure.digest), sealed.digest);
        let news = sealed.stamp.is_some() || check.result != HashResult::Match;
        news.then(|| Box::new(HashVerify::new(sealed.path.clone(), check)))
    });
    checks.into_iter().flatten().map(|check| *check).collect()
}
