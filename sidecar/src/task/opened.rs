//! Hashes the unsupplied files that a worker with no transcript opened. Nothing else says what its outputs rest on.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

use anyhow::Result;
use jiff::Timestamp;
use sidelight_profile::{
    StoredPath,
    event::{Event, KERNEL, Line, Open, TOOLS},
    folder::TaskFolder,
    record::{Handoff, OpenedFile, Return},
};

use super::outputs::{MAX_BYTES, MAX_FILES};
use crate::{
    os::{files, parallel},
    seal::hash,
};

/// `returned` has the run's outputs already.
pub fn record(folder: &TaskFolder, handoffs: &[Handoff], returned: &mut Return) -> Result<()> {
    let tools = folder
        .stream(returned.run, TOOLS, 0)
        .map(|stream| stream.lines)
        .unwrap_or_default();
    if returned.outputs.is_empty() || tools.iter().any(|line| line.event == Event::WatchTools) {
        return Ok(());
    }
    let kernel = folder.stream(returned.run, KERNEL, 0)?.lines;
    let mut paths = opened_for_reading(&kernel);
    for file in handoffs.iter().flat_map(Handoff::files) {
        paths.remove(&file.path);
    }
    for output in &returned.outputs {
        paths.remove(&output.path);
    }
    let started = kernel.first().map(|line| line.at);
    let are_writes_known = kernel
        .iter()
        .any(|line| matches!(&line.event, Event::FileOpen(open) if open.pid.is_some()));
    let mut chosen = Vec::new();
    let mut bytes = 0;
    for path in paths {
        let Ok(file) = path.symlink_metadata() else {
            continue;
        };
        // The version that it opened is gone, so `trace` goes by the file's time.
        // Without root, only that time tells a file that the worker wrote.
        if changed_after(path, started) {
            returned.opened_limited |= are_writes_known;
            continue;
        }
        if chosen.len() == MAX_FILES || bytes + file.len() > MAX_BYTES {
            returned.opened_limited = true;
        } else {
            bytes += file.len();
            chosen.push(path);
        }
    }
    let hashed = parallel::map(&chosen, |path, (): &mut ()| {
        Some(OpenedFile::new((*path).clone(), hash::digest(path)?))
    });
    returned.opened = hashed.into_iter().flatten().collect();
    Ok(())
}

/// A file that is gone has changed too.
pub fn changed_after(path: &Path, time: Option<Timestamp>) -> bool {
    let changed = path
        .metadata()
        .ok()
        .and_then(|file| Timestamp::try_from(files::changed_at(&file)).ok());
    changed.is_none() || changed > time
}

/// The files that were opened by another program than git, and that the worker did not make or write.
pub fn opened_for_reading(kernel: &[Line]) -> BTreeSet<&StoredPath> {
    let mut by_process: HashMap<Option<u32>, Vec<&Open>> = HashMap::new();
    let mut own = HashSet::new();
    for line in kernel {
        match &line.event {
            Event::FileOpen(open) if open.made => {
                own.insert(&open.path);
            }
            Event::FileOpen(open) => by_process.entry(open.pid).or_default().push(open),
            Event::FileWrite(write) if write.how != "writable" => {
                own.insert(&write.path);
            }
            _ => {}
        }
    }
    let mut paths = BTreeSet::new();
    for opens in by_process.values().filter(|opens| !starts_as_git(opens)) {
        let others = opens
            .iter()
            .filter(|open| open.program.as_deref() != Some("git"));
        paths.extend(others.map(|open| &open.path));
    }
    paths.retain(|path| !own.contains(path) && !path.iter().any(|part| part == ".git"));
    paths
}

/// A short process is gone before its program can be named. Git finds its repository by these two files, in this order.
fn starts_as_git(opens: &[&Open]) -> bool {
    let [first, second, ..] = opens else {
        return false;
    };
    first.pid.is_some()
        && opens
            .iter()
            .all(|open| open.program.as_deref().is_none_or(|name| name == "git"))
        && first.path.ends_with(Path::new(".git/HEAD"))
        && second.path.ends_with(Path::new(".git/config"))
}
