//! Adds Sidelight to a host's own settings files, and takes it out again.
//!
//! `edits` works out what must change in a file's data. `json` and `toml` make those edits in its text, and leave the
//! user's comments and layout as they are. `commands` tells Sidelight's entries from the user's.

mod commands;
mod edits;
mod json;
mod toml;

use std::{
    fs, io,
    io::Write,
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use commands::OwnCommands;
use edits::{Edit, Planner};
use nix::unistd::{AccessFlags, access};
use serde::Deserialize;
use serde_json::Value;

use super::{Adapter, Wiring, attach::Template};
use crate::os::{
    files,
    log::LogFailure,
    paths::{at_home, real_path, variable},
};

/// Claude Code keeps its history of projects in one of these files.
const MAX_FILE_BYTES: usize = 64 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// One of `[[hooks.install]]`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettingsFile {
    folder: PathBuf,
    /// A variable that names another folder.
    folder_variable: Option<String>,
    file: PathBuf,
    /// Entries to put among the user's, in the file's own language.
    merge: Option<Template>,
    /// The whole text of a file that is Sidelight's alone.
    write: Option<Template>,
}

impl SettingsFile {
    fn path(&self) -> Result<PathBuf> {
        let chosen = self.folder_variable.as_deref().and_then(variable);
        let folder = at_home(chosen.as_deref().unwrap_or(&self.folder));
        ensure!(
            !folder.starts_with("~"),
            "there is no home folder; set HOME"
        );
        Ok(std::path::absolute(folder.join(&self.file))?)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Install,
    Remove,
}

/// A file's text before and after. It is `None` where there is no file.
pub struct Change {
    pub path: PathBuf,
    /// The user's own entries that have the name of one of Sidelight's, and are left alone.
    pub users_entries: Vec<String>,
    before: Option<String>,
    after: Option<String>,
}

/// A settings file that can be edited without loss.
trait Document: Sized + ToString {
    fn parse(text: &str) -> Result<Self>;
    fn data(&self) -> Result<Value>;
    /// Gives `None` if the edit's place is not there.
    fn apply(&mut self, edit: &Edit) -> Option<()>;
}

/// Works out the change to each of the host's files, and makes none. So a file that cannot be used stops them all.
pub fn plan(adapter: &Adapter, wiring: &Wiring, goal: Goal) -> Result<Vec<Change>> {
    ensure!(
        !adapter.hooks.install.is_empty(),
        "the adapter {} names no settings to edit",
        adapter.name
    );
    let mut changes = Vec::new();
    for file in &adapter.hooks.install {
        let path = file.path()?;
        let change = plan_file(&path, file, adapter, wiring, goal);
        changes.push(change.with_context(|| {
            format!(
                "nothing was changed, as {} cannot be edited",
                path.display()
            )
        })?);
    }
    Ok(changes)
}

/// Whether the host's JSON settings have a working hook for `event`, or for any event if that is not known.
///
/// They are the adapter's first file, as this process finds it, and `project_files`.
pub fn is_installed(adapter: &Adapter, project_files: &[PathBuf], event: Option<&str>) -> bool {
    let own = OwnCommands {
        adapter_name: &adapter.name,
        adapter_word: &adapter.name,
    };
    let users_file = adapter
        .hooks
        .install
        .first()
        .and_then(|file| file.path().ok());
    users_file.iter().chain(project_files).any(|path| {
        let Some(settings) = read_json(path) else {
            return false;
        };
        let hooks = &settings["hooks"];
        has_live_hook(event.map_or(hooks, |event| &hooks[event]), &own)
    })
}

fn read_json(path: &Path) -> Option<Value> {
    let text = read(path).ok()??;
    let document = json::Json::parse(text.trim_start_matches(BYTE_ORDER_MARK)).ok()?;
    document.data().ok()
}

fn has_live_hook(value: &Value, own: &OwnCommands) -> bool {
    match value {
        Value::String(command) => own.is_live_hook(command),
        Value::Array(items) => items.iter().any(|item| has_live_hook(item, own)),
        Value::Object(entries) => entries.values().any(|entry| has_live_hook(entry, own)),
        _ => false,
    }
}

fn plan_file(
    path: &Path,
    file: &SettingsFile,
    adapter: &Adapter,
    wiring: &Wiring,
    goal: Goal,
) -> Result<Change> {
    let before = read(path)?;
    let own = OwnCommands {
        adapter_name: &adapter.name,
        adapter_word: wiring.adapter,
    };
    let mut users_entries = Vec::new();
    let after = match (&file.merge, &file.write) {
        (Some(template), None) => {
            let ours = adapter.hooks.fill(template, wiring)?;
            let theirs = before.as_deref().unwrap_or_default();
            let hook = wiring.installed_hook()?;
            let planner = Planner { goal, own, hook };
            let merged = if path.extension() == Some("toml".as_ref()) {
                merge::<toml::Toml>(theirs, &ours, &planner)?
            } else {
                merge::<json::Json>(theirs, &ours, &planner)?
            };
            users_entries = merged.users_entries;
            merged.text.or(before.clone())
        }
        (None, Some(template)) => {
            let ours = adapter.hooks.fill(template, wiring)?;
            let is_users = |text: &String| *text != ours && !own.are_quoted_in(text);
            match (goal, before.as_ref().is_some_and(is_users)) {
                (Goal::Install, true) => bail!("Sidelight did not write it; move it away"),
                (Goal::Install, false) => Some(ours),
                (Goal::Remove, true) => before.clone(),
                (Goal::Remove, false) => None,
            }
        }
        _ => bail!("hooks.install needs either `merge` or `write`"),
    };
    if before.is_some() && before != after {
        // A rename would replace a file that the user has made read-only.
        access(path, AccessFlags::W_OK).map_err(io::Error::from)?;
    }
    Ok(Change {
        path: path.to_owned(),
        users_entries,
        before,
        after,
    })
}

struct Merged {
    /// It is `None` if the file needs no edit.
    text: Option<String>,
    users_entries: Vec<String>,
}

fn merge<D: Document>(theirs: &str, ours: &str, planner: &Planner) -> Result<Merged> {
    let wanted = D::parse(ours).context("hooks.install")?.data()?;
    let body = theirs.trim_start_matches(BYTE_ORDER_MARK);
    let mut document = D::parse(body)?;
    let found = document.data()?;
    let users_entries = planner.users_entries(&found, &wanted);
    let edits = planner.edits(&found, &wanted)?;
    if edits.is_empty() {
        return Ok(Merged {
            text: None,
            users_entries,
        });
    }
    let failure = "it has a form that Sidelight cannot edit, such as a key that is there twice";
    for edit in &edits {
        document.apply(edit).context(failure)?;
    }
    let mut edited = document.to_string();
    let left = planner.edits(&D::parse(&edited).context(failure)?.data()?, &wanted)?;
    ensure!(left.is_empty(), failure);
    if body.contains("\r\n") && !edited.contains("\r\n") {
        edited = edited.replace('\n', "\r\n");
    }
    if theirs.starts_with(BYTE_ORDER_MARK) {
        edited.insert(0, BYTE_ORDER_MARK);
    }
    Ok(Merged {
        text: Some(edited),
        users_entries,
    })
}

fn read(path: &Path) -> Result<Option<String>> {
    match files::read_followed(path, MAX_FILE_BYTES) {
        Ok(bytes) => {
            Ok(Some(String::from_utf8(bytes).ok().context(
                "it is not UTF-8; save it as that, and try again",
            )?))
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        Err(_) if path.is_symlink() => bail!("it is a symlink that leads nowhere"),
        Err(_) => Ok(None),
    }
}

impl Change {
    pub fn is_needed(&self) -> bool {
        self.before != self.after
    }

    pub fn make(&self) -> Result<()> {
        if !self.is_needed() {
            return Ok(());
        }
        let made = match &self.after {
            Some(text) => self.replace(text),
            None => fs::remove_file(&self.path).map_err(Into::into),
        };
        made.with_context(|| format!("cannot change {}", self.path.display()))
    }

    /// A reader sees the old text or the new, and never a part.
    fn replace(&self, text: &str) -> Result<()> {
        // A symlink, as into a repository of dotfiles, stays one.
        let target = real_path(&self.path);
        let folder = target.parent().context("it is no file")?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        if let Ok(old) = target.metadata() {
            fchown(draft.as_file(), Some(old.uid()), Some(old.gid()))
                .log_failure("cannot keep the owner of a settings file");
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        // A host that is running may write its own settings.
        ensure!(
            read(&self.path)? == self.before,
            "something else has just changed it; try again"
        );
        draft.persist(&target).map_err(|failure| failure.error)?;
        Ok(())
    }
}
