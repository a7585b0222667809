//! Paths: where they really lead, where the environment puts them, and how they are written for people.

use std::{
    env,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sidelight_profile::StoredPath;

/// An environment variable that is set and not empty.
pub fn variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    if value.is_empty() {
        return None;
    }
    Some(value.into())
}

pub fn working_folder() -> Result<PathBuf> {
    env::current_dir().context("cannot find the working folder")
}

/// A path with a leading `~` taken from the home folder.
pub fn at_home(path: &Path) -> PathBuf {
    if let Ok(rest) = path.strip_prefix("~")
        && let Some(home) = env::home_dir()
    {
        return home.join(rest);
    }
    path.to_owned()
}

/// The real path of as much of an absolute `path` as exists, and the rest as it is written.
pub fn real_path(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    // By halves, because a worker can name a path of thousands of parts.
    let ancestors = Vec::from_iter(path.ancestors().skip(1));
    let missing = ancestors.partition_point(|ancestor| !ancestor.exists());
    for ancestor in &ancestors[missing..] {
        if let Ok(real) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return StoredPath::from(rest).lexical(&real);
        }
    }
    path.to_owned()
}

const STICKY_BIT: u32 = 0o1000;

/// How many folders up from `folder` the top of its git repository is.
pub fn levels_to_repository(folder: &Path) -> Option<usize> {
    folder.ancestors().position(is_repository_top)
}

/// Codex's sandbox leaves an empty `.git` in `/tmp`, which must not make all that lies there one repository.
fn is_repository_top(folder: &Path) -> bool {
    let git = folder.join(".git");
    let is_shared = || {
        folder
            .metadata()
            .is_ok_and(|found| found.mode() & STICKY_BIT != 0)
    };
    git.exists() && (git.join("HEAD").exists() || !is_shared())
}

pub fn repository_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().nth(levels_to_repository(folder)?)
}

/// A path from `folder`, with bytes that are not UTF-8 as escapes.
pub fn relative(path: &Path, folder: &Path) -> String {
    let path = path.strip_prefix(folder).unwrap_or(path);
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            text.push_str(&format!("\\x{byte:02x}"));
        }
    }
    if text.is_empty() {
        text.push('.');
    }
    text
}
