//! Hooks for a host that the worker starts, as a script does. They reach it through the environment.
//!
//! Only Claude Code has a variable that adds hooks. It lists folders of plugins, as PATH lists folders of programs.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use sidelight_profile::TaskId;

use super::{Adapter, Dialect, HookOwner, Wiring, install};
use crate::{os::paths::variable, store::Store};

const HOST: &str = "claude-code";
/// In a run's private folder. By this name an inner run knows an outer run's entry in the variable.
const FOLDER: &str = "sidelight-for-scripts";
/// The host gives its hooks this variable. The payload's `cwd` follows the agent's `cd`.
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";
const PROJECT_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForScripts {
    variable: String,
    /// The folder among the adapter's files that the variable is to list.
    folder: PathBuf,
}

/// Whether the user's or the project's settings have a hook that hears this payload too.
pub fn is_heard_by_installed_hook(adapter: &Adapter, payload: &Value) -> bool {
    let working_folder = PathBuf::from(payload["cwd"].as_str().unwrap_or("."));
    let project = variable(PROJECT_VARIABLE).unwrap_or(working_folder);
    let files = PROJECT_FILES.map(|file| project.join(file));
    install::is_installed(adapter, &files, payload["hook_event_name"].as_str())
}

/// The variable to set for the worker, if any.
///
/// `attached` is the dialect of the hooks that the worker itself has got. `run` is the task and its private folder, or
/// `None` if no hooks are wanted.
pub fn attach(
    attached: Option<Dialect>,
    store: &Store,
    run: Option<(&TaskId, &Path)>,
) -> Result<Option<(String, OsString)>> {
    let hooks = Adapter::built_in(HOST).context("no such adapter")?.hooks;
    let Some(for_scripts) = &hooks.for_scripts else {
        return Ok(None);
    };
    let inherited = env::var_os(&for_scripts.variable).unwrap_or_default();
    let mut before = Vec::from_iter(env::split_paths(&inherited));
    before.retain(|folder| !folder.as_os_str().is_empty());
    let mut folders = before.clone();
    // A session belongs to the innermost run.
    folders.retain(|folder| !folder.iter().any(|part| part == FOLDER));
    if let Some((id, private)) = run
        && attached != hooks.dialect
    {
        let own = private.join(FOLDER);
        hooks.write_files(&Wiring {
            adapter: HOST,
            store,
            owner: HookOwner::Script(id, &own),
        })?;
        folders.push(own.join(&for_scripts.folder));
    }
    if folders == before {
        return Ok(None);
    }
    let value = env::join_paths(folders)?;
    Ok(Some((for_scripts.variable.clone(), value)))
}
