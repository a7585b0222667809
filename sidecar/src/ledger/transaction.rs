//! The ledger's SQLite database: its migrations, and transactions that are durable before they are acknowledged.

use std::{
    hash::{BuildHasher, RandomState},
    io,
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, TransactionBehavior};
use serde::de::DeserializeOwned;

use crate::seal::mask;
use crate::store::Store;

/// Its place in the store.
pub const FOLDER: &str = "ledger";
const FILE: &str = "ledger.sqlite";

/// One entry for each version of the schema. An entry that has been released never changes.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY, intent TEXT NOT NULL, opened_at INTEGER NOT NULL, closed_at INTEGER
    ) STRICT;
    CREATE TABLE rules (
        job TEXT NOT NULL REFERENCES jobs, id TEXT NOT NULL, version INTEGER NOT NULL, body TEXT NOT NULL,
        question TEXT, PRIMARY KEY (job, id, version)
    ) STRICT;
    CREATE TABLE items (
        job TEXT NOT NULL REFERENCES jobs, id TEXT NOT NULL, body TEXT NOT NULL, status TEXT NOT NULL,
        task TEXT, task_digest TEXT, detail TEXT, PRIMARY KEY (job, id)
    ) STRICT;
    CREATE INDEX items_by_status ON items (status);
    CREATE TABLE questions (
        id TEXT PRIMARY KEY, job TEXT NOT NULL REFERENCES jobs, item TEXT, purpose TEXT NOT NULL, text TEXT NOT NULL,
        choices TEXT NOT NULL, status TEXT NOT NULL, answer TEXT, route TEXT, expires_at INTEGER NOT NULL,
        announced INTEGER NOT NULL DEFAULT 0
    ) STRICT;
    CREATE INDEX questions_by_status ON questions (status);
    CREATE TABLE evidence (
        job TEXT NOT NULL REFERENCES jobs, provenance TEXT NOT NULL, note TEXT NOT NULL, item TEXT, question TEXT,
        trusted INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE log (
        number INTEGER PRIMARY KEY, job TEXT NOT NULL REFERENCES jobs, at INTEGER NOT NULL, kind TEXT NOT NULL,
        text TEXT NOT NULL
    ) STRICT;
    CREATE INDEX log_by_job ON log (job);
"];

/// One open transaction.
pub struct Transaction<'a> {
    db: &'a Connection,
    pub(super) now: i64,
    pub(super) question_seconds: u32,
}

/// What a transaction may do to the store.
#[derive(Clone, Copy, PartialEq)]
pub enum LedgerAccess {
    /// It makes the ledger if there is none.
    Create,
    /// It changes a ledger that exists. With none, it sees an empty one.
    Change,
    /// The same, and it only reads, so it needs no room on the disk.
    Read,
}

fn connect(store: &Store, path: &Path, access: LedgerAccess) -> Result<Connection> {
    if access == LedgerAccess::Create {
        store.private_folder(FOLDER)?;
        return Ok(Connection::open(path)?);
    }
    // A full disk can have left a file with nothing in it.
    let size = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
        file => file?.len(),
    };
    if size == 0 {
        return Ok(Connection::open_in_memory()?);
    }
    let flags = OpenFlags::default().difference(OpenFlags::SQLITE_OPEN_CREATE);
    Ok(Connection::open_with_flags(path, flags)?)
}

/// Whether a transaction failed because the disk is full or takes no writes.
pub fn is_unwritable(error: &anyhow::Error) -> bool {
    let code = error
        .downcast_ref()
        .and_then(rusqlite::Error::sqlite_error_code);
    matches!(
        code,
        Some(ErrorCode::DiskFull | ErrorCode::CannotOpen | ErrorCode::ReadOnly)
    )
}

pub fn new_id(kind: &str) -> String {
    format!("{kind}-{:08x}", RandomState::new().hash_one(kind) as u32)
}

impl Transaction<'_> {
    /// Every transaction that may change it takes the write lock, so several servers see each other's changes whole.
    pub fn transact<T>(
        store: &Store,
        access: LedgerAccess,
        question_seconds: u32,
        work: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let path = store.path().join(FOLDER).join(FILE);
        let trouble = || format!("cannot use the ledger {}", path.display());
        let mut db = connect(store, &path, access).with_context(trouble)?;
        db.busy_timeout(Duration::from_secs(30))?;
        db.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA")
            .with_context(trouble)?;
        let behavior = match access {
            LedgerAccess::Read => TransactionBehavior::Deferred,
            LedgerAccess::Create | LedgerAccess::Change => TransactionBehavior::Immediate,
        };
        let transaction = db
            .transaction_with_behavior(behavior)
            .with_context(trouble)?;
        let version: u32 =
            transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            version as usize <= MIGRATIONS.len(),
            "{} is from a later Sidelight; upgrade this one",
            path.display()
        );
        for (next, migration) in (1..).zip(MIGRATIONS).skip(version as usize) {
            transaction
                .execute_batch(migration)
                .and_then(|()| transaction.pragma_update(None, "user_version", next))?;
        }
        let result = work(&Transaction {
            db: &transaction,
            now: Timestamp::now().as_second(),
            question_seconds,
        })?;
        transaction.commit().with_context(trouble)?;
        Ok(result)
    }

    /// Gives how many rows it changed.
    pub(super) fn change(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.execute(sql, params)?)
    }

    /// Runs a query whose one column is JSON.
    pub(super) fn select<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<T>> {
        let mut statement = self.db.prepare(sql)?;
        let rows = statement.query_map(params, |row| row.get::<_, String>(0))?;
        rows.map(|row| Ok(serde_json::from_str(&row?)?)).collect()
    }

    pub(super) fn log(&self, job: &str, kind: &str, text: &str) -> Result<()> {
        self.change(
            "INSERT INTO log (job, at, kind, text) VALUES (?, ?, ?, ?)",
            (job, self.now, kind, mask::text(text)),
        )?;
        Ok(())
    }
}
