//! Gathers the patches of a diff: those that git gives, those of untracked files, and those within submodules.

use std::{
    collections::HashMap,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::Result;
use sidelight_profile::LineSet;

use super::{
    file::Visibility,
    git::{End, Ends, Repository},
    patch::{FilePatch, MAX_FILE_BYTES, PatchSide, SUBMODULE, SYMLINK},
};
use crate::os::{files, message};

pub struct Collected {
    pub patch: FilePatch,
    pub visibility: Visibility,
    pub is_untracked: bool,
    pub fault: Option<io::Error>,
}

/// Untracked files under `store` are passed over.
pub fn collect(repository: &Repository, ends: &Ends, store: &Path) -> Result<Vec<Collected>> {
    let mut all = Vec::new();
    for patch in repository.patches(ends)? {
        let inner = within_submodule(repository, &patch, &ends.end, store)
            .inspect_err(|error| message::warn("only a submodule's pointer is counted", error));
        let is_only_dirty = patch.old.name == patch.new.name
            && commit_in(&patch.old).is_some()
            && commit_in(&patch.old) == commit_in(&patch.new);
        let inner = inner.unwrap_or_default();
        if !is_only_dirty || inner.is_empty() {
            all.push(Collected {
                patch,
                visibility: Visibility::InDiff,
                is_untracked: false,
                fault: None,
            });
        }
        all.extend(inner);
    }
    if ends.end == End::WorkingTree {
        let names = repository
            .untracked()?
            .into_iter()
            .filter(|name| !repository.top.join(name).starts_with(store));
        all.extend(names.map(|name| untracked(&repository.top, name)));
    }
    Ok(one_for_each_name(all))
}

/// Git gives a removal and an addition for a file that became a link, or that is no longer tracked.
fn one_for_each_name(all: Vec<Collected>) -> Vec<Collected> {
    let mut places: HashMap<PathBuf, usize> = HashMap::new();
    let mut joined: Vec<Collected> = Vec::new();
    for next in all {
        match places.get(&next.patch.new.name) {
            Some(place) => joined[*place].patch.new = next.patch.new,
            None => {
                places.insert(next.patch.new.name.clone(), joined.len());
                joined.push(next);
            }
        }
    }
    joined
}

fn commit_in(side: &PatchSide) -> Option<String> {
    if side.mode != SUBMODULE {
        return None;
    }
    let line = str::from_utf8(&side.bytes).ok()?;
    Some(
        line.strip_prefix("Subproject commit ")?
            .trim_end()
            .trim_end_matches("-dirty")
            .to_owned(),
    )
}

/// It has none unless the submodule is checked out.
fn within_submodule(
    outer: &Repository,
    patch: &FilePatch,
    end: &End,
    store: &Path,
) -> Result<Vec<Collected>> {
    let name = &patch.new.name;
    let commit = match commit_in(&patch.new) {
        Some(commit) if outer.top.join(name).join(".git").exists() => commit,
        _ => return Ok(Vec::new()),
    };
    let inner = Repository {
        top: outer.top.join(name),
    };
    let ends = Ends {
        base: commit_in(&patch.old).map_or_else(|| inner.empty_tree(), Ok)?,
        end: if *end == End::WorkingTree {
            End::WorkingTree
        } else {
            End::Commit(commit)
        },
    };
    let mut all = collect(&inner, &ends, store)?;
    for file in &mut all {
        file.patch.old.name = name.join(&file.patch.old.name);
        file.patch.new.name = name.join(&file.patch.new.name);
        if !file.is_untracked {
            file.visibility = Visibility::InSubmodule(name.to_string_lossy().into_owned());
        }
    }
    Ok(all)
}

pub fn untracked(top: &Path, name: PathBuf) -> Collected {
    let name = PathBuf::from_iter(name.components());
    let path = top.join(&name);
    let mut new = PatchSide {
        name: name.clone(),
        ..PatchSide::default()
    };
    let mut fault = None;
    if path.is_symlink() || path.is_dir() {
        SYMLINK.clone_into(&mut new.mode);
    } else {
        let read = files::open_regular(&path).and_then(|(file, _)| {
            file.take(MAX_FILE_BYTES as u64 + 1)
                .read_to_end(&mut new.bytes)
        });
        fault = read.err();
        new.line_count = new.bytes.split_inclusive(|byte| *byte == b'\n').count() as u64;
        new.changed = LineSet::from_ranges([[1, new.line_count]]);
    }
    let patch = FilePatch {
        old: PatchSide {
            name,
            ..PatchSide::default()
        },
        new,
    };
    Collected {
        patch,
        visibility: Visibility::OnlyAsFile,
        is_untracked: true,
        fault,
    }
}
