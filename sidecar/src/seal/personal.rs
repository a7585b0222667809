//! Keeps by their digest alone the instruction files that are one person's, and not the project's.

use std::{env, path::Path};

use sidelight_profile::{record::Item, vocabulary::Role};

use super::Ignored;
use crate::os::paths::{levels_to_repository, real_path};

/// Drops the text of each that lies outside the repository of `project`, or that git ignores.
pub fn drop_texts(items: &mut [Item], project: &Path) {
    let project = real_path(project);
    let levels = levels_to_repository(&project).unwrap_or(0);
    let top = project.ancestors().nth(levels).unwrap_or(&project);
    let home = env::home_dir().map(|home| real_path(&home));
    let mut ignored = Ignored::under(top);
    for item in items
        .iter_mut()
        .filter(|item| item.role == Role::Instructions)
    {
        let path = &*item.file.path;
        // The work may be done in the home folder itself, which holds each host's own settings.
        let is_in_settings = home.as_ref().is_some_and(|home| {
            let below = path.strip_prefix(home).unwrap_or(path);
            home.starts_with(top) && below.as_os_str().as_encoded_bytes().starts_with(b".")
        });
        if !path.starts_with(top) || is_in_settings || ignored.contains(path) {
            item.text = None;
            item.text_base64 = None;
        }
    }
}
