//! opencode's SQLite database, which is opened so that nothing in it or beside it changes.

use crate::places::{Places, Start};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::conversation::{Conversation, FORM};
use crate::{
    builder::SessionBuilder,
    files::{self, split_source},
    item::{AgentId, Gap, Sink},
    reader::Candidate,
    records,
    roster::{Presence, Roster},
};

/// A session that no other one started.
struct TopSession {
    /// The database's path, `#` and the session's id.
    source: PathBuf,
    folder: String,
    updated: SystemTime,
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn open(path: &Path) -> Result<Connection> {
    // SQLite makes a log and an index beside the database even to read it, unless told that nobody is writing.
    let mode = if with_suffix(path, "-wal").exists() {
        "mode=ro"
    } else {
        "immutable=1"
    };
    let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(format!("file:{encoded}?{mode}"), flags)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    Ok(connection)
}

/// The latest comes first.
fn sessions(path: &Path) -> Result<Vec<TopSession>> {
    let connection = open(path)?;
    let query = "SELECT id, directory, time_updated FROM session WHERE parent_id IS NULL ORDER BY time_updated DESC";
    let mut statement = connection
        .prepare(query)
        .context("it is a database, but not opencode's")?;
    let rows = statement.query_map([], |row| {
        let milliseconds = row.get::<_, i64>(2)?.clamp(0, 1 << 50).unsigned_abs();
        Ok(TopSession {
            source: with_suffix(path, &format!("#{}", row.get::<_, String>(0)?)),
            folder: row.get(1)?,
            updated: SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds),
        })
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

/// Adds one session and its subagents. Unless `session` names it, it is the latest of `folder`, or else of any folder.
pub fn read(
    roster: &mut Roster,
    sink: &mut dyn Sink,
    path: &Path,
    session: Option<&str>,
    folder: &Path,
) -> Result<()> {
    let source = match session {
        Some(id) => with_suffix(path, &format!("#{id}")),
        None => {
            let sessions = sessions(path)?;
            let here = sessions
                .iter()
                .find(|session| Path::new(&session.folder) == folder);
            here.or(sessions.first())
                .context("it holds no session")?
                .source
                .clone()
        }
    };
    if roster.sources.contains(&source) {
        return Ok(());
    }
    let id = split_source(&source).1.unwrap_or_default().to_owned();
    let connection = open(path)?;
    let directory: String = connection
        .query_row("SELECT directory FROM session WHERE id = ?", [&id], |row| {
            row.get(0)
        })
        .with_context(|| format!("cannot find session {id}"))?;
    let mut builder = SessionBuilder::start(roster, sink, FORM, source);
    builder.set_session_id(Some(&id));
    builder.set_folder(Some(&directory));
    let mut seen = HashSet::from([id.clone()]);
    let mut pending = vec![(builder.main, id)];
    while let Some((agent, id)) = pending.pop() {
        read_parts(&connection, &mut builder, agent, &id)?;
        let mut children = connection
            .prepare("SELECT id FROM session WHERE parent_id = ? ORDER BY time_created, id")?;
        for child_id in children.query_map([&id], |row| row.get::<_, String>(0))? {
            let child_id = child_id?;
            if seen.insert(child_id.clone()) {
                pending.push((subagent(&mut builder, agent, &child_id), child_id));
            }
        }
    }
    Ok(())
}

fn subagent(builder: &mut SessionBuilder, parent: AgentId, id: &str) -> AgentId {
    let by_id = builder.find_agent(|agent| agent.id.as_deref() == Some(id));
    let by_order =
        || builder.find_agent(|agent| agent.parent == Some(parent) && agent.id.is_none());
    let child = by_id
        .or_else(by_order)
        .unwrap_or_else(|| builder.add_subagent(parent));
    builder.agent(child).id = Some(id.to_owned());
    builder.agent(child).presence = Presence::Recorded;
    child
}

fn read_parts(
    connection: &Connection,
    builder: &mut SessionBuilder,
    agent: AgentId,
    session: &str,
) -> Result<()> {
    let mut statement = connection.prepare(
        "SELECT message.id, message.data, part.data FROM message LEFT JOIN part ON part.message_id = message.id \
         WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id",
    )?;
    let mut rows = statement.query([session])?;
    let mut conversation = Conversation::new(agent);
    let mut message = None;
    let mut has_parts = false;
    while let Some(row) = rows.next()? {
        let id: String = row.get(0)?;
        if message.as_ref() != Some(&id) {
            let info = records::parse(row.get_ref(1)?.as_bytes()?);
            if info.is_err() {
                builder.note_gap(agent, Gap::Damaged);
            }
            conversation.start_message(builder, &id, info.unwrap_or_default());
            message = Some(id);
        }
        let Some(part) = row.get_ref(2)?.as_bytes_or_null()? else {
            continue;
        };
        has_parts = true;
        match records::parse::<Value>(part) {
            Ok(part) => conversation.take_part(builder, &part),
            Err(_) => builder.note_gap(agent, Gap::Damaged),
        }
        builder.check_limits()?;
    }
    conversation.end_message(builder);
    // A later version may keep a session's messages in other tables.
    if !has_parts {
        builder.note_gap(agent, Gap::MissingHistory);
    }
    Ok(())
}

/// The sessions that may be of `places`, in each database that `databases` holds, and in the one that OPENCODE_DB names.
pub fn candidates(databases: &Path, places: &Places) -> Vec<Result<Candidate>> {
    let mut paths = files::files_under(databases, 0);
    paths.retain(|path| {
        files::file_name(path).starts_with("opencode") && files::file_name(path).ends_with(".db")
    });
    let named = std::env::var_os("OPENCODE_DB").map(|name| databases.join(name));
    paths.extend(named.filter(|path| path.is_file() && !paths.contains(path)));
    let mut found = Vec::new();
    for database in paths {
        match sessions(&database).with_context(|| format!("cannot read {}", database.display())) {
            Ok(mut sessions) => {
                sessions.retain(|session| {
                    !session.folder.is_empty()
                        && places.start_in(&session.folder) != Start::Elsewhere
                });
                for TopSession {
                    source,
                    folder,
                    updated,
                } in sessions
                {
                    found.push(Ok(Candidate {
                        source,
                        updated,
                        folder: Some(folder),
                    }));
                }
            }
            Err(error) => found.push(Err(error)),
        }
    }
    found
}
