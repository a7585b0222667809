//! Finds the rollouts that belong with one: those of its subagents, and the one whose history it starts with.

use anyhow::Result;
use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use jiff::Timestamp;
use serde_json::Value;

use crate::{content::text, files, listings::Listings};

/// What a rollout's first record says.
pub struct Header {
    pub id: String,
    pub folder: String,
    pub parent: Option<String>,
    /// Whether it only judges another agent's requests for permission.
    pub is_guardian: bool,
    /// Its name among the session's agents, such as `/root/reviewer`.
    pub path: Option<String>,
    pub nickname: Option<String>,
    pub started: Option<Timestamp>,
    /// For a fork that does not repeat its history: the session that has it, and how many of its bytes.
    pub base: Option<(String, Option<u64>)>,
}

impl Header {
    pub fn new(payload: &Value) -> Self {
        let subagent = &payload["source"]["subagent"];
        let base = &payload["history_base"];
        let field = |key: &str| {
            payload[key]
                .as_str()
                .or(subagent["thread_spawn"][key].as_str())
                .map(str::to_owned)
        };
        Self {
            id: text(&payload["id"]).to_owned(),
            folder: text(&payload["cwd"]).to_owned(),
            parent: field("parent_thread_id"),
            is_guardian: subagent["other"] == "guardian",
            path: field("agent_path"),
            nickname: field("agent_nickname").or(subagent.as_str().map(str::to_owned)),
            started: text(&payload["timestamp"]).parse().ok(),
            base: base.is_object().then(|| {
                (
                    text(&base["thread_id"]).to_owned(),
                    base["end_byte_offset"].as_u64(),
                )
            }),
        }
    }

    pub fn read(rollout: &Path) -> Result<Option<Self>> {
        files::find_early(rollout, 1, |record| {
            (record["type"] == "session_meta").then(|| Self::new(&record["payload"]))
        })
    }
}

/// The rollouts of the agents below the one with this id that were written since `started`, in Codex's own folders or else beside `path`.
pub fn later_subagents(
    listings: &Listings,
    path: &Path,
    id: &str,
    started: Option<Timestamp>,
) -> Vec<(PathBuf, Header)> {
    let sessions = sessions_folder(path);
    let folder = match (sessions, path.parent()) {
        (Some(sessions), _) => sessions,
        (None, Some(beside)) if path.is_file() => beside,
        (None, _) => return Vec::new(),
    };
    // Only among Codex's own files are there so many that their times must narrow the search.
    let started = sessions
        .and(started)
        .and_then(|time| SystemTime::try_from(time).ok());
    let list = || {
        rollouts_near(path)
            .into_iter()
            .filter(|path| files::unpacked_name(path).ends_with(".jsonl"))
            .collect()
    };
    let of_subagent = |rollout: &Path| {
        Header::read(rollout)
            .ok()?
            .filter(|header| header.parent.is_some() && !header.is_guardian)
    };
    let later = listings.written_since(folder, started, list, |rollout| {
        of_subagent(rollout)?.parent
    });
    let mut family = vec![id.to_owned()];
    let mut found = Vec::new();
    while let Some(parent) = family.pop() {
        for (rollout, _) in later
            .iter()
            .filter(|(rollout, own)| *own == parent && rollout != path)
        {
            if let Some(header) = of_subagent(rollout).filter(|header| {
                found
                    .iter()
                    .all(|(_, known): &(PathBuf, Header)| known.id != header.id)
            }) {
                family.push(header.id.clone());
                found.push((rollout.clone(), header));
            }
        }
    }
    found.sort_by(|(a, _), (b, _)| a.cmp(b));
    found
}

/// The files in one of Codex's two folders for sessions, and in the other.
pub fn all_rollouts(sessions: &Path) -> Vec<PathBuf> {
    let folders = ["sessions", "archived_sessions"].map(|name| sessions.with_file_name(name));
    folders
        .iter()
        .flat_map(|folder| files::files_under(folder, 3))
        .collect()
}

fn rollouts_near(path: &Path) -> Vec<PathBuf> {
    match (sessions_folder(path), path.parent()) {
        (Some(sessions), _) => all_rollouts(sessions),
        (None, Some(beside)) => files::files_under(beside, 0),
        (None, None) => Vec::new(),
    }
}

fn sessions_folder(rollout: &Path) -> Option<&Path> {
    let mut above = rollout.ancestors().take(5);
    above.find(|folder| folder.ends_with("sessions") || folder.ends_with("archived_sessions"))
}

/// The rollout of the session with this id: in Codex's own folders, or else beside `path`.
pub fn rollout_of(id: &str, path: &Path) -> Option<PathBuf> {
    let mut rollouts = rollouts_near(path);
    // Codex puts the id in the file's name, and a copy may have any name.
    rollouts.sort_by_key(|rollout| !files::file_name(rollout).contains(id));
    let mut likely = rollouts.into_iter().take(MAX_TRIED_ROLLOUTS);
    likely.find(|rollout| matches!(Header::read(rollout), Ok(Some(header)) if header.id == id))
}

const MAX_TRIED_ROLLOUTS: usize = 100;
