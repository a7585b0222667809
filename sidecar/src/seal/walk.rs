//! Lists the files of a supplied folder that its ignore files allow, and what was left out.

use std::{
    fs, io,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use sidelight_profile::record::Exclusion;

/// In rising order of precedence.
const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];
const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    pub exclusions: Vec<Exclusion>,
}

/// The rules in force in one folder, outermost first.
type Rules = Vec<Rc<Gitignore>>;

/// Walks by itself, because the `ignore` crate's walker does not say what it skips, and hangs on a FIFO that is
/// named like an ignore file.
pub fn list(root: &Path, store: &Path) -> Result<Listing> {
    let mut listing = Listing::default();
    let mut pending = vec![(root.to_owned(), inherited_rules(root))];
    while let Some((folder, mut rules)) = pending.pop() {
        let entries = match entries(&folder) {
            Err(e) if e.kind() == io::ErrorKind::NotFound => Vec::new(),
            entries => entries.with_context(|| format!("cannot list {}", folder.display()))?,
        };
        if entries
            .iter()
            .any(|(path, _)| path.ends_with(".git") || IGNORE_FILES.iter().any(|name| path.ends_with(name)))
        {
            rules.extend(own_rules(&folder));
        }
        for (path, kind) in entries {
            let verdict = rules.iter().rev().map(|rules| rules.matched(&path, kind.is_dir())).find(|m| !m.is_none());
            let left_out = match kind {
                _ if VERSION_CONTROL.iter().any(|name| path.file_name() == Some(name.as_ref())) => "version_control",
                _ if verdict.is_some_and(|verdict| verdict.is_ignore()) => "ignored",
                _ if kind.is_dir() && path == store => "store",
                _ if kind.is_symlink() => "symlink",
                _ if kind.is_dir() => {
                    pending.push((path, rules.clone()));
                    continue;
                }
                _ if kind.is_file() => {
                    listing.files.push(path);
                    continue;
                }
                _ => "special_file",
            };
            listing.exclusions.push(Exclusion::new(path.into(), left_out));
        }
    }
    listing.files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    listing.exclusions.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(listing)
}

fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, fs::FileType)>> {
    fs::read_dir(folder)?.map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))).collect()
}

/// The rules of the folders between `root` and the top of its repository.
fn inherited_rules(root: &Path) -> Rules {
    let Some(depth) = root.ancestors().position(|folder| folder.join(".git").exists()) else { return Rules::new() };
    let mut rules: Rules = root.ancestors().skip(1).take(depth).filter_map(own_rules).collect();
    rules.reverse();
    rules
}

fn own_rules(folder: &Path) -> Option<Rc<Gitignore>> {
    let mut builder = GitignoreBuilder::new(folder);
    for path in [".git/info/exclude"].iter().chain(&IGNORE_FILES).map(|name| folder.join(name)) {
        if path.is_file() {
            // Git skips a pattern that it cannot read, too.
            builder.add(path);
        }
    }
    builder.build().ok().filter(|rules| !rules.is_empty()).map(Rc::new)
}
