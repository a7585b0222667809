//! Tells the MCP server which agent calls it. A host shares one server among its agents, and only its hooks say who acts.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::Result;
use serde_json::Value;
use sidelight_profile::{Digest, TaskId};

use super::state::read_json;
use crate::{
    os::{files, log::LogFailure},
    store::Store,
};

/// The tools that the server gives a worker, and that a hook approves.
pub const WORKER_TOOLS: [&str; 2] = ["report_reading", "hash_verify"];

/// A ticket this old is for a call that was refused.
const STALE: Duration = Duration::from_secs(600);

/// The start of the names of the tickets for one tool with one set of arguments.
fn stem(tool: &str, arguments: &Value) -> String {
    let mut arguments = arguments.clone();
    arguments.sort_all_objects();
    Digest::of(format!("{tool} {arguments}").as_bytes()).hex()
}

/// In the hook, before the call. `tasks` are the agent's own, and the main agent's.
pub fn issue(
    store: &Store,
    tool: &str,
    arguments: &Value,
    call: &str,
    tasks: [&TaskId; 2],
) -> Result<()> {
    let name = format!(
        "{}.{}",
        stem(tool, arguments),
        Digest::of(call.as_bytes()).hex()
    );
    Ok(fs::write(
        store.private_folder("live/calls")?.join(name),
        serde_json::to_vec(&tasks)?,
    )?)
}

/// In the server. Of two calls that are alike and have no id, it does not matter which gets which ticket.
pub fn redeem(
    store: &Store,
    tool: &str,
    arguments: &Value,
    call: Option<&str>,
    main: Option<&TaskId>,
) -> Option<[TaskId; 2]> {
    let start = format!(
        "{}.{}",
        stem(tool, arguments),
        call.map(|call| Digest::of(call.as_bytes()).hex())
            .unwrap_or_default()
    );
    let mut tickets: Vec<(SystemTime, PathBuf)> = Vec::new();
    for entry in fs::read_dir(store.path().join("live/calls"))
        .ok()?
        .flatten()
    {
        let Ok(made) = entry.metadata().and_then(|ticket| ticket.modified()) else {
            continue;
        };
        if made.elapsed().is_ok_and(|age| age > STALE) {
            files::remove_if_present(&entry.path()).log_failure("cannot remove a stale ticket");
        } else if entry.file_name().to_string_lossy().starts_with(&start) {
            tickets.push((made, entry.path()));
        }
    }
    tickets.sort();
    tickets.iter().rev().find_map(|(_, path)| take(path, main))
}

/// Whoever removes a ticket has it. One of another session is left for that session's server.
fn take(ticket: &Path, main: Option<&TaskId>) -> Option<[TaskId; 2]> {
    let [own, its_main]: [TaskId; 2] = read_json(ticket)?;
    if main.is_some_and(|main| *main != its_main) {
        return None;
    }
    fs::remove_file(ticket).ok()?;
    Some([own, its_main])
}

/// Removes the tickets of the agents whose tasks are gone.
pub fn remove_those_of(store: &Store, is_gone: impl Fn(&TaskId) -> bool) {
    for entry in fs::read_dir(store.path().join("live/calls"))
        .into_iter()
        .flatten()
        .flatten()
    {
        if read_json::<[TaskId; 2]>(&entry.path()).is_some_and(|[own, _]| is_gone(&own)) {
            files::remove_if_present(&entry.path()).log_failure("cannot remove a ticket");
        }
    }
}
