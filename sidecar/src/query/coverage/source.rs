//! The files' text, for the page. Only what would be committed is taken, and what looks like a secret is masked.

use std::{collections::HashMap, path::Path};

use sidelight_profile::{Digest, text};

use super::answer::{FileCoverage, LeftOut, SourceText};
use crate::{
    change::{self, Change, ChangedFile},
    os::{files, parallel},
    seal::mask,
};

const MAX_FILE_BYTES: usize = 2 << 20;
/// A browser opens a page of this size in a second or two.
const MAX_TOTAL_BYTES: usize = 48 << 20;

/// Gives each file with a `detail` its text. `is_listed` says whether the folder's own ignore files allow a file.
pub fn add(
    files: &mut [FileCoverage],
    root: &Path,
    change: Option<&Change>,
    is_listed: impl Fn(&Path) -> bool,
) {
    let root = change.map_or(root, |change| &change.top);
    let changed = HashMap::<_, _>::from_iter(
        change
            .iter()
            .flat_map(|change| &change.files)
            .map(|file| (&*file.path, file)),
    );
    let inside = files
        .iter()
        .map(|file| &*file.path)
        .filter(|path| path.starts_with(root));
    // Git knows more rules, such as those of the folders above. Without it, the others must do.
    let ignored_by_git = change::ignored(root, inside).unwrap_or_default();
    let mut bytes_left = MAX_TOTAL_BYTES;
    let mut chosen = Vec::new();
    // If not all fit, those with lines still to see matter most.
    let mut in_order = Vec::from_iter(files);
    in_order.sort_by_key(|file| file.shown == file.wanted);
    for file in in_order {
        let of_change = changed.get(&*file.path).copied();
        let on_disk = || {
            file.path
                .metadata()
                .map_or(0, |metadata| metadata.len() as usize)
        };
        let size =
            of_change.map_or_else(on_disk, |changed| changed.new.len().max(changed.old.len()));
        let was_credentials =
            of_change.is_some_and(|changed| mask::is_credential_file(changed.old_name.as_ref()));
        let reason = match file.path.strip_prefix(root) {
            Err(_) => LeftOut::Outside,
            Ok(inside) if was_credentials || mask::is_credential_file(inside) => {
                LeftOut::Credentials
            }
            Ok(_)
                if (of_change.is_none() && !is_listed(&file.path))
                    || ignored_by_git.contains(&*file.path) =>
            {
                LeftOut::Ignored
            }
            Ok(_) if size > MAX_FILE_BYTES => LeftOut::TooLarge,
            Ok(_) if size > bytes_left => LeftOut::PageIsFull,
            Ok(_) => {
                bytes_left -= size;
                chosen.push((file, of_change));
                continue;
            }
        };
        set_source(file, SourceText::LeftOut(reason));
    }
    parallel::each(
        chosen.into_iter(),
        |(file, of_change), (): &mut ()| match of_change {
            Some(changed) => add_both_versions(file, changed),
            None => set_source(file, read(file)),
        },
        |()| (),
    );
}

fn set_source(file: &mut FileCoverage, source: SourceText) {
    if let Some(detail) = &mut file.detail {
        detail.source = source;
    }
}

fn read(file: &FileCoverage) -> SourceText {
    match files::read_followed(&file.path, MAX_FILE_BYTES) {
        Ok(bytes) if Digest::of(&bytes) == file.digest => SourceText::Masked(masked(&bytes)),
        _ => SourceText::LeftOut(LeftOut::Changed),
    }
}

fn masked(bytes: &[u8]) -> String {
    let text = text::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
    mask::text(&text).into_owned()
}

fn add_both_versions(file: &mut FileCoverage, changed: &ChangedFile) {
    let (Some(detail), Some(removed)) = (&mut file.detail, &file.removed) else {
        return;
    };
    detail.source = SourceText::Masked(masked(&changed.new));
    // A secret is told by the lines around it too, so all of the old version is masked.
    let old = if removed.wanted.is_empty() {
        String::new()
    } else {
        masked(&changed.old)
    };
    detail.removed = old
        .lines()
        .zip(1..)
        .filter(|(_, number)| removed.wanted.contains(*number))
        .map(|(line, _)| line.to_owned())
        .collect();
}
