//! Hashes sealed files again, and compares.

use std::{collections::HashMap, fs, path::Path};

use anyhow::{Context, Result};
use sidelight_profile::{
    event::{HashCheck, HashVerify},
    record::{Handoff, Sealed},
    vocabulary::{HashResult, Timing, Trigger},
};

use super::{hash, progress::Progress};
use crate::{files, parallel};

/// On a kernel with a coarse clock, a write just after sealing can leave a file's times as they were.
/// So a named file up to this size is hashed at the return whatever it looks like.
const ALWAYS_HASHED: u64 = 1 << 20;

fn contemporaneous(handoffs: &[Handoff]) -> impl DoubleEndedIterator<Item = &Handoff> {
    handoffs.iter().filter(|handoff| handoff.timing == Timing::Contemporaneous)
}

/// The latest sealed version of the file whose real path is `path`.
pub fn find<'a>(handoffs: &'a [Handoff], path: &Path) -> Result<&'a Sealed> {
    let found = contemporaneous(handoffs).rev().find_map(|handoff| {
        let by_given = || handoff.items.iter().find(|item| item.given.as_deref() == Some(path)).map(|item| &item.file);
        handoff.files().find(|file| *file.path == *path).or_else(by_given)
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
    let mut latest: HashMap<&Path, (&Sealed, bool)> = HashMap::new();
    for handoff in contemporaneous(handoffs) {
        latest.extend(handoff.files().map(|file| (&*file.path, (file, false))));
        latest
            .extend(handoff.items.iter().map(|item| (&*item.file.path, (&item.file, item.file.size <= ALWAYS_HASHED))));
    }
    let mut latest: Vec<_> = latest.into_values().collect();
    latest.sort_unstable_by_key(|(file, _)| file.path.as_os_str());
    let progress = Progress::new();
    let checks = parallel::map(&latest, |&(sealed, always), buffer| {
        let looks_same = fs::symlink_metadata(&*sealed.path).is_ok_and(|now| Some(files::stamp(&now)) == sealed.stamp);
        if looks_same && !always {
            return None;
        }
        let found = files::open_regular(&sealed.path).and_then(|(file, metadata)| {
            progress.expect(metadata.len());
            hash::measure(&file, buffer, |piece| {
                progress.advance(piece.len());
                Ok(())
            })
        });
        let check = HashCheck::new(Trigger::Return, found.ok().map(|measure| measure.digest), sealed.digest);
        let news = !looks_same || check.result == HashResult::Mismatch;
        news.then(|| Box::new(HashVerify::new(sealed.path.clone(), check)))
    });
    checks.into_iter().flatten().map(|check| *check).collect()
}
