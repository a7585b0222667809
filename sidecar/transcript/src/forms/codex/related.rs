//! Finds the rollouts that belong with one: those of its subagents, and the one whose history it starts with.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use jiff::Timestamp;
use serde_json::Value;

use crate::{content::text, files};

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

    pub fn read(rollout: &Path) -> Option<Self> {
        files::find_early(rollout, 1, |record| {
            (record["type"] == "session_meta").then(|| Self::new(&record["payload"]))
        })
    }
}

/// The subagents' rollouts that were written since `started`, in Codex's own folder or else beside `path`.
pub fn later_rollouts(path: &Path, started: Option<Timestamp>) -> Vec<(PathBuf, Header)> {
    let sessions = sessions_folder(path);
    let mut rollouts = match (sessions, path.parent()) {
        (Some(sessions), _) => files::files_under(sessions, 3),
        (None, Some(beside)) if path.is_file() => files::files_under(beside, 0),
        (None, _) => Vec::new(),
    };
    let started = started
        .and_then(|time| SystemTime::try_from(time).ok())
        .unwrap_or(SystemTime::UNIX_EPOCH);
    // Only among Codex's own files are there so many that their times must narrow the search.
    let is_later = |rollout: &Path| {
        sessions.is_none()
            || rollout
                .metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|time| time >= started)
    };
    rollouts.retain(|rollout| {
        rollout != path && files::file_name(rollout).ends_with(".jsonl") && is_later(rollout)
    });
    let with_header = |rollout: PathBuf| Header::read(&rollout).map(|header| (rollout, header));
    let found = rollouts.into_iter().filter_map(with_header);
    found
        .filter(|(_, header)| header.parent.is_some() && !header.is_guardian)
        .collect()
}

fn sessions_folder(rollout: &Path) -> Option<&Path> {
    let mut above = rollout.ancestors().take(5);
    above.find(|folder| folder.ends_with("sessions") || folder.ends_with("archived_sessions"))
}

/// The rollout of the session with this id: in Codex's own folders, or else beside `path`.
pub fn rollout_of(id: &str, path: &Path) -> Option<PathBuf> {
    let mut rollouts = Vec::new();
    match sessions_folder(path) {
        Some(sessions) => {
            for name in ["sessions", "archived_sessions"] {
                rollouts.extend(files::files_under(&sessions.with_file_name(name), 3));
            }
        }
        None => rollouts.extend(files::files_under(path.parent()?, 0)),
    }
    // Codex puts the id in the file's name, and a copy may have any name.
    rollouts.sort_by_key(|rollout| !files::file_name(rollout).contains(id));
    let mut likely = rollouts.into_iter().take(MAX_TRIED_ROLLOUTS);
    likely.find(|rollout| Header::read(rollout).is_some_and(|header| header.id == id))
}

const MAX_TRIED_ROLLOUTS: usize = 100;
