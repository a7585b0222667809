//! Finds the rollouts that belong with one: those of its subagents, and the one whose history it starts with.

use anyhow::Result;
use std::{
    cmp::Reverse,
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::SystemTime,
};

use jiff::Timestamp;
use serde_json::Value;

use crate::{content::text, files};

/// What a rollout's first record says.
#[derive(Clone)]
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

/// The rollouts in each folder that has been listed, with the latest first.
#[derive(Clone, Default)]
pub struct RolloutIndex(Arc<Mutex<HashMap<PathBuf, Vec<Listed>>>>);

struct Listed {
    path: PathBuf,
    modified: SystemTime,
    /// Present for a subagent's.
    header: OnceLock<Option<Header>>,
}

impl RolloutIndex {
    /// The subagents' rollouts that were written since `started`, in Codex's own folders or else beside `path`.
    pub(crate) fn later_subagents(
        &self,
        path: &Path,
        started: Option<Timestamp>,
    ) -> Vec<(PathBuf, Header)> {
        let sessions = sessions_folder(path);
        let folder = match (sessions, path.parent()) {
            (Some(sessions), _) => sessions,
            (None, Some(beside)) if path.is_file() => beside,
            (None, _) => return Vec::new(),
        };
        let mut folders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let listed = folders
            .entry(folder.to_owned())
            .or_insert_with(|| list(rollouts_near(path)));
        // Only among Codex's own files are there so many that their times must narrow the search.
        let started = sessions
            .and(started)
            .and_then(|time| SystemTime::try_from(time).ok());
        let mut found = Vec::new();
        for rollout in listed
            .iter()
            .take_while(|rollout| Some(rollout.modified) >= started)
        {
            let read = || {
                Header::read(&rollout.path)
                    .ok()?
                    .filter(|header| header.parent.is_some() && !header.is_guardian)
            };
            if let Some(header) = rollout.header.get_or_init(read)
                && rollout.path != path
            {
                found.push((rollout.path.clone(), header.clone()));
            }
        }
        found.sort_by(|(a, _), (b, _)| a.cmp(b));
        found
    }
}

fn list(paths: Vec<PathBuf>) -> Vec<Listed> {
    let rollouts = paths
        .into_iter()
        .filter(|path| files::unpacked_name(path).ends_with(".jsonl"));
    let mut listed = Vec::from_iter(rollouts.filter_map(|path| {
        let modified = path.metadata().ok()?.modified().ok()?;
        Some(Listed {
            path,
            modified,
            header: OnceLock::new(),
        })
    }));
    listed.sort_by_key(|rollout| Reverse(rollout.modified));
    listed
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
