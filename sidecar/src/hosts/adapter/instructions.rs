//! Finds the instruction files that a host will load without being asked.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use sidelight_profile::{limits, vocabulary::Role};

use super::prompt;
use crate::{
    os::{
        files, paths,
        paths::{at_home, variable},
        settings::read_toml,
    },
    seal::{PathToSeal, SupplyReason},
};

const MAX_FILES: usize = 500;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Instructions {
    /// Paths from a folder. One that ends in `/` is a folder of Markdown files.
    pub names: Vec<String>,
    /// How far above the working folder the host looks. With none, the names only tell an instruction file.
    up_to: Option<Reach>,
    /// Whether it takes only the first of the names that a folder has.
    first_only: bool,
    home: Option<PathBuf>,
    home_variable: Option<String>,
    home_names: Vec<String>,
    /// Whether `@path` in one loads another.
    imports: bool,
    off_flags: Vec<String>,
    /// Flags whose value is one more instruction file.
    file_flags: Vec<String>,
    limit: Option<Limit>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reach {
    Folder,
    Repository,
    Root,
}

/// How many bytes the host loads from the project's files together, and where a user changes that.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Limit {
    bytes: u64,
    setting: Option<String>,
    file: Option<PathBuf>,
}

impl Instructions {
    /// What a host that works in `folder` will load, in the order in which it does.
    pub fn paths_to_seal(&self, folder: &Path, command: &[OsString]) -> Vec<PathToSeal> {
        if command
            .iter()
            .any(|word| self.off_flags.iter().any(|flag| **flag == *word))
        {
            return Vec::new();
        }
        let home = self
            .home_variable
            .as_deref()
            .and_then(variable)
            .or_else(|| self.home.as_deref().map(at_home));
        let mut all = Vec::new();
        if let Some(home) = &home {
            all.extend(
                self.present(home, &self.home_names)
                    .iter()
                    .map(|path| instruction(path)),
            );
        }
        let words = Vec::from_iter(
            command
                .iter()
                .filter_map(|word| word.to_str())
                .flat_map(|word| word.splitn(2, '=')),
        );
        for pair in words.windows(2) {
            if self.file_flags.iter().any(|flag| flag == pair[0]) {
                all.push(instruction(&folder.join(pair[1])));
            }
        }
        let mut bytes_left = self
            .limit
            .as_ref()
            .map(|limit| limit.in_force(home.as_deref(), command));
        for path in self.of_project(folder) {
            all.push(PathToSeal {
                loaded_bytes: bytes_left,
                ..instruction(&path)
            });
            let size = path.metadata().map_or(0, |file| file.len());
            bytes_left = bytes_left.map(|left| left.saturating_sub(size));
        }
        if self.imports {
            add_imports(&mut all, folder);
        }
        all
    }

    /// The outermost folder's come first.
    fn of_project(&self, folder: &Path) -> Vec<PathBuf> {
        let levels = match self.up_to {
            None => 0,
            Some(Reach::Folder) => 1,
            Some(Reach::Repository) => paths::levels_to_repository(folder).unwrap_or(0) + 1,
            Some(Reach::Root) => usize::MAX,
        };
        let folders = Vec::from_iter(folder.ancestors().take(levels));
        folders
            .into_iter()
            .rev()
            .flat_map(|folder| self.present(folder, &self.names))
            .collect()
    }

    /// Whether a file has an instruction file's name. The host loads one in a subfolder when the agent goes there.
    pub fn names_file(&self, path: &Path) -> bool {
        self.names.iter().any(|name| match name.strip_suffix('/') {
            Some(folder) => path
                .ancestors()
                .skip(1)
                .any(|parent| parent.ends_with(folder)),
            None => path.ends_with(name),
        })
    }

    fn present(&self, folder: &Path, names: &[String]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for name in names {
            if name.ends_with('/') {
                paths.extend(rules_in(&folder.join(name)));
            } else {
                paths.push(folder.join(name));
            }
        }
        paths.retain(|path| path.is_file());
        paths.truncate(if self.first_only { 1 } else { MAX_FILES });
        paths
    }
}

impl Limit {
    fn in_force(&self, home: Option<&Path>, command: &[OsString]) -> u64 {
        let Some(setting) = &self.setting else {
            return self.bytes;
        };
        let on_line = |word: &OsString| {
            word.to_str()?
                .split_once(setting.as_str())?
                .1
                .trim_start_matches([' ', '='])
                .parse()
                .ok()
        };
        let in_file = || {
            read_toml::<toml::Table>(&home?.join(self.file.as_ref()?))
                .ok()?
                .get(setting)?
                .as_integer()?
                .try_into()
                .ok()
        };
        command
            .iter()
            .rev()
            .find_map(on_line)
            .or_else(in_file)
            .unwrap_or(self.bytes)
    }
}

fn instruction(path: &Path) -> PathToSeal {
    PathToSeal::new(path, Role::Instructions, SupplyReason::ByAdapter)
}

/// Adds the files that `@path` names in those of `all`, and in those that they name.
fn add_imports(all: &mut Vec<PathToSeal>, folder: &Path) {
    let mut next = 0;
    while next < all.len().min(MAX_FILES) {
        let path = all[next].path.clone();
        for mention in prompt::attached_files(&text_of(&path), path.parent().unwrap_or(folder)) {
            if let Ok(import) = mention.path.canonicalize()
                && all.iter().all(|known| *known.path != *import)
            {
                all.push(instruction(&import));
            }
        }
        next += 1;
    }
}

/// The Markdown files under a folder whose path ends in a slash, but for those that are loaded only on demand.
fn rules_in(folder: &Path) -> Vec<PathBuf> {
    let pattern = format!(
        "{}**/*.md",
        glob::Pattern::escape(&folder.to_string_lossy())
    );
    let paths = glob::glob(&pattern)
        .into_iter()
        .flatten()
        .flatten()
        .take(MAX_FILES);
    paths
        .filter(|path| !is_for_some_paths(&text_of(path)))
        .collect()
}

/// A rule whose front matter names paths is loaded only when one of them is read.
fn is_for_some_paths(rule: &str) -> bool {
    let front_matter = rule
        .strip_prefix("---")
        .and_then(|rest| rest.split("\n---").next());
    front_matter.is_some_and(|front| front.contains("\npaths:"))
}

fn text_of(path: &Path) -> String {
    let bytes = files::read_followed(path, limits::TEXT_BYTES);
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}
