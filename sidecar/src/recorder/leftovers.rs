//! Tells which sessions are over, and removes what their hooks have left.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use sidelight_profile::TaskId;

use super::{
    Recorder,
    state::{Session, read_json, read_link, write_json},
    tickets,
};
use crate::{
    hosts::adapter::Adapter,
    os::{files, log::LogFailure, procfs},
    store::{Store, live, relations},
};

const MAX_IDLE_TIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// The file in a session that has the id and the start time of its host's process.
const HOST: &str = "host.json";
/// A host may start its hooks through a shell or two.
const MAX_PROCESSES_ABOVE: usize = 4;

impl Recorder<'_> {
    /// In a hook of a host that no `run` wraps. A session that is resumed has another process.
    pub fn note_host_process(&self, adapter: &Adapter) -> Result<()> {
        if is_host_alive(&self.session) {
            return Ok(());
        }
        let mut above = procfs::ancestors(std::process::id() as i32).take(MAX_PROCESSES_ABOVE);
        let Some(host) = above.find(|pid| adapter.is_host_process(&procfs::command_line(*pid)))
        else {
            return Ok(());
        };
        write_json(&self.session.part(HOST), &(host, procfs::start_time(host)))
    }
}

fn is_host_alive(session: &Session) -> bool {
    match read_json::<(i32, u64)>(&session.part(HOST)) {
        Some((pid, started)) => {
            procfs::start_time(pid) == Some(started) && procfs::state(pid) != Some('Z')
        }
        None => false,
    }
}

/// Whether the process is known to be there that last called the hooks of this main agent's session.
pub fn has_living_host(store: &Store, task: &TaskId) -> bool {
    Session::open(store, task).is_some_and(|session| is_host_alive(&session))
}

/// When a hook last worked on any agent in this main agent's session.
pub fn last_hook(store: &Store, task: &TaskId) -> Option<SystemTime> {
    let agents = fs::read_dir(live::session(store, task).join("agents")).ok()?;
    agents
        .flatten()
        .filter_map(|agent| agent.metadata().ok()?.modified().ok())
        .max()
}

/// Removes what belongs to no task: sessions that ended before `cutoff` with no prompt, and the traces of pruned tasks.
pub fn clear(store: &Store, cutoff: SystemTime) {
    let is_gone = |task: &TaskId| !store.folder(task).exists();
    for task in relations::ids_in(&store.path().join("live"), ".session") {
        let is_old = last_hook(store, &task).is_none_or(|time| time < cutoff);
        if is_gone(&task) && is_old && !has_living_host(store, &task) {
            forget(store, &task);
        }
    }
    for link in fs::read_dir(store.path().join("live/conversations"))
        .into_iter()
        .flatten()
        .flatten()
    {
        if read_link(&link.path()).is_none_or(|task| is_gone(&task)) {
            files::remove_if_present(&link.path())
                .log_failure("cannot remove a conversation's link");
        }
    }
    tickets::remove_those_of(store, is_gone);
}

/// Removes the text that other sessions have left in their private folders: a wrapper that was killed, or a host that
/// never says that it has ended.
pub(super) fn sweep(store: &Store) {
    for task in relations::ids_in(&store.path().join("live"), ".session") {
        let Some(session) = Session::open(store, &task) else {
            continue;
        };
        let changed = session
            .settings
            .private
            .metadata()
            .and_then(|folder| folder.modified());
        if session.settings.is_wrapped && live::running(store, &task).is_none() {
            forget(store, &task);
        } else if changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_IDLE_TIME))
            && !session.settings.is_wrapped
        {
            session
                .remove_private_folder()
                .log_failure("cannot remove an idle session's text");
        }
    }
}

/// Removes whatever a task's hooks have left.
pub fn forget(store: &Store, task: &TaskId) {
    if let Some(session) = Session::open(store, task) {
        session.discard().log_failure("cannot discard a session");
    }
    files::remove_folder_if_present(&live::session(store, task))
        .log_failure("cannot remove a session's state");
    files::remove_if_present(&live::agents(store, task))
        .log_failure("cannot remove a session's state");
}
