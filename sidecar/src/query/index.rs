//! An index of the store's tasks, by the files, digests and findings that they have.
//!
//! It holds only hashes and ids, and is brought up to date before each question. It may be deleted at any time.

use std::{
    collections::{HashMap, HashSet},
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result};
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};
use sidelight_profile::{Digest, TaskId, folder::TaskFolder, inspect::inspect, vocabulary::Level};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::file_history;
use crate::{
    os::{files, log::LogFailure, parallel, progress::Progress},
    store::Store,
};

const FILE_NAME: &str = "index.sqlite";
/// How long to wait for another process that is bringing it up to date.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE IF NOT EXISTS tasks (number INTEGER PRIMARY KEY, id TEXT UNIQUE, folder_stamp TEXT, files_stamp TEXT, is_open INTEGER);
    CREATE INDEX IF NOT EXISTS open_tasks ON tasks (is_open) WHERE is_open;
    CREATE TABLE IF NOT EXISTS keys (key INTEGER, task INTEGER, PRIMARY KEY (key, task)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS keys_by_task ON keys (task);";

/// Something by which a task can be found.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// A file that it has to do with, or a folder above one.
    Path(&'a Path),
    Made(Digest),
    /// The task that it names as its parent, whether that agrees or not.
    Parent(&'a TaskId),
    Finding(&'a str, Level),
    Unreadable,
}

impl Key<'_> {
    fn hashed(self) -> i64 {
        let hash = match self {
            Self::Path(path) => xxh3_64_with_seed(path.as_os_str().as_encoded_bytes(), 0),
            Self::Made(digest) => xxh3_64_with_seed(&digest.bytes(), 1),
            Self::Finding(code, level) => {
                xxh3_64_with_seed(format!("{code} {level}").as_bytes(), 2)
            }
            Self::Parent(id) => xxh3_64_with_seed(id.as_str().as_bytes(), 3),
            Self::Unreadable => 0,
        };
        hash.cast_signed()
    }
}

/// How hard to look for tasks that have changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// Finds what any recorder added, and tasks that came or went.
    Records,
    /// Also finds a record that was edited in place.
    EveryFile,
}

pub struct Index(Connection);

/// A task as it was when it was indexed.
struct Indexed {
    folder_stamp: Option<String>,
    files_stamp: Option<String>,
    /// Whether its streams can still grow, which its folder's time does not show.
    is_open: bool,
}

impl Index {
    /// Where the index cannot be stored, as on a full or read-only disk, it is made in memory.
    pub fn open(store: &Store, freshness: Freshness) -> Result<Self> {
        let path = store.path().join(FILE_NAME);
        if store.path().join("tasks").exists() {
            let on_disk = || Self::refreshed(Connection::open(&path)?, store, freshness);
            let mut opened = on_disk();
            if opened.as_ref().is_err_and(is_damage) {
                files::remove_if_present(&path).log_failure("cannot remove a damaged index");
                opened = on_disk();
            }
            match opened {
                Ok(index) => return Ok(index),
                Err(error) => tracing::info!(%error, "the index is made in memory"),
            }
            // A full disk can leave a file with nothing in it.
            if path.metadata().is_ok_and(|file| file.len() == 0) {
                files::remove_if_present(&path).log_failure("cannot remove an empty index");
            }
        }
        Self::refreshed(Connection::open_in_memory()?, store, freshness)
    }

    pub fn tasks_with(&self, key: Key) -> Result<Vec<TaskId>> {
        let ask = || {
            let mut query = self
                .0
                .prepare_cached("SELECT id FROM keys JOIN tasks ON task = number WHERE key = ?")?;
            query
                .query_map([key.hashed()], |row| row.get::<_, String>(0))?
                .collect::<rusqlite::Result<Vec<_>>>()
        };
        let ids = ask()
            .with_context(|| format!("cannot read the store's {FILE_NAME}; it may be deleted"))?;
        Ok(ids.iter().filter_map(|id| id.parse().ok()).collect())
    }

    fn refreshed(mut database: Connection, store: &Store, freshness: Freshness) -> Result<Self> {
        database.busy_timeout(BUSY_TIMEOUT)?;
        let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(SCHEMA)?;
        // Another build may have other findings.
        if replace_state(&transaction, "build", Some(build()))? {
            transaction.execute_batch(
                "DELETE FROM keys; DELETE FROM tasks; DELETE FROM state WHERE name != 'build'",
            )?;
        }
        // Every record that is added moves the time of `tasks`. A run that starts or ends moves that of `live`.
        let stamps = ["tasks", "live"].map(|name| match store.path().join(name).metadata() {
            Ok(folder) => files::settled_stamp(&folder),
            Err(_) => Some(String::new()),
        });
        let stamp = stamps.into_iter().collect::<Option<String>>();
        let looks_at_all =
            replace_state(&transaction, "store", stamp)? || freshness == Freshness::EveryFile;
        let known = known_tasks(&transaction, looks_at_all)?;
        let ids = if looks_at_all {
            store.ids()?
        } else {
            known.keys().cloned().collect()
        };
        let present = HashSet::<_>::from_iter(&ids);
        for id in known.keys().filter(|id| !present.contains(id)) {
            forget(&transaction, id)?;
        }
        let is_outdated = parallel::map(&ids, |id, (): &mut ()| {
            !known
                .get(id)
                .is_some_and(|indexed| indexed.is_current(&store.folder(id), freshness))
        });
        let outdated = Vec::from_iter(
            ids.iter()
                .zip(is_outdated)
                .filter(|(_, is_outdated)| *is_outdated)
                .map(|(id, _)| id),
        );
        let progress = Progress::of_files("indexing tasks", outdated.len());
        for batch in outdated.chunks(64) {
            for (id, (indexed, keys)) in
                batch.iter().zip(parallel::map(batch, |id, (): &mut ()| {
                    describe(&store.folder(id))
                }))
            {
                store_task(&transaction, id, &indexed, &keys)?;
            }
            progress.advance(batch.len());
        }
        transaction.commit()?;
        Ok(Self(database))
    }
}

fn is_damage(error: &anyhow::Error) -> bool {
    let code = error
        .downcast_ref::<rusqlite::Error>()
        .and_then(rusqlite::Error::sqlite_error_code);
    matches!(
        code,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
    )
}

fn build() -> String {
    let program = std::env::current_exe().and_then(fs::metadata);
    let version = env!("CARGO_PKG_VERSION");
    program.map_or_else(
        |_| version.to_owned(),
        |program| format!("{version} {} {}", program.len(), program.mtime()),
    )
}

/// Says whether the value is new. One that is not known always is.
fn replace_state(database: &Connection, name: &str, value: Option<String>) -> Result<bool> {
    let old: Option<Option<String>> = database
        .query_row("SELECT value FROM state WHERE name = ?", [name], |row| {
            row.get(0)
        })
        .optional()?;
    if old.flatten() == value {
        return Ok(value.is_none());
    }
    database.execute("REPLACE INTO state VALUES (?, ?)", params![name, value])?;
    Ok(true)
}

/// All of them, or only those that are open.
fn known_tasks(database: &Connection, all: bool) -> Result<HashMap<TaskId, Indexed>> {
    let condition = if all { "" } else { "WHERE is_open" };
    let mut query = database.prepare(&format!(
        "SELECT id, folder_stamp, files_stamp, is_open FROM tasks {condition}"
    ))?;
    let mut rows = query.query([])?;
    let mut known = HashMap::new();
    while let Some(row) = rows.next()? {
        known.insert(
            row.get::<_, String>(0)?.parse()?,
            Indexed {
                folder_stamp: row.get(1)?,
                files_stamp: row.get(2)?,
                is_open: row.get(3)?,
            },
        );
    }
    Ok(known)
}

fn forget(database: &Connection, id: &TaskId) -> Result<()> {
    database
        .prepare_cached("DELETE FROM keys WHERE task = (SELECT number FROM tasks WHERE id = ?)")?
        .execute([id.as_str()])?;
    database
        .prepare_cached("DELETE FROM tasks WHERE id = ?")?
        .execute([id.as_str()])?;
    Ok(())
}

fn store_task(database: &Connection, id: &TaskId, indexed: &Indexed, keys: &[i64]) -> Result<()> {
    forget(database, id)?;
    let row = params![
        id.as_str(),
        indexed.folder_stamp,
        indexed.files_stamp,
        indexed.is_open
    ];
    let number = database
        .prepare_cached("INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?)")?
        .insert(row)?;
    let mut insert = database.prepare_cached("INSERT INTO keys VALUES (?, ?)")?;
    for key in keys {
        insert.execute([*key, number])?;
    }
    Ok(())
}

impl Indexed {
    fn is_current(&self, folder: &TaskFolder, freshness: Freshness) -> bool {
        if self.is_open || freshness == Freshness::EveryFile {
            return self.files_stamp.is_some() && self.files_stamp == files_stamp(folder);
        }
        self.folder_stamp.is_some() && self.folder_stamp == files::stamp_at(folder.path())
    }
}

fn files_stamp(folder: &TaskFolder) -> Option<String> {
    let stamp = |name: &String| files::settled_stamp(&folder.path().join(name).metadata().ok()?);
    let stamps: String = folder
        .files()
        .ok()?
        .iter()
        .map(stamp)
        .collect::<Option<_>>()?;
    Some(format!("{:016x}", xxh3_64_with_seed(stamps.as_bytes(), 0)))
}

/// The stamps are taken first, so that a change during the reading shows the next time.
fn describe(folder: &TaskFolder) -> (Indexed, Vec<i64>) {
    let folder_stamp = folder
        .path()
        .metadata()
        .ok()
        .and_then(|found| files::settled_stamp(&found));
    let mut indexed = Indexed {
        folder_stamp,
        files_stamp: files_stamp(folder),
        is_open: true,
    };
    let Ok(records) = folder.read() else {
        return (indexed, vec![Key::Unreadable.hashed()]);
    };
    let task = inspect(&records);
    indexed.is_open = task.runs.last().is_none_or(|run| run.returned_at.is_none());
    let mut keys = HashSet::new();
    keys.extend(task.parent.iter().map(|id| Key::Parent(id).hashed()));
    for (file, _) in file_history::files_with_a_part(&task) {
        for place in file_history::names(file).flat_map(Path::ancestors) {
            keys.insert(Key::Path(place).hashed());
        }
    }
    keys.extend(
        task.outputs
            .iter()
            .map(|output| Key::Made(output.file.digest).hashed()),
    );
    keys.extend(
        task.findings
            .iter()
            .map(|finding| Key::Finding(finding.code, finding.level).hashed()),
    );
    let mut keys = Vec::from_iter(keys);
    keys.sort_unstable();
    (indexed, keys)
}
