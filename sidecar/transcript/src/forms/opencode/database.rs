//! The SQLite database of opencode or Kilo, which is opened so that nothing in it or beside it changes.

use crate::places::{Places, Start};
use std::{
    cmp::Reverse,
    collections::HashSet,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use serde_json::Value;

use super::{
    conversation::{Conversation, FORM, KILO},
    second_version,
};
use crate::{
    builder::SessionBuilder,
    files::{self, split_source},
    forms::look_alikes,
    item::{AgentId, Gap, Sink},
    reader::Candidate,
    records,
    roster::{Presence, Roster},
};

/// How one version keeps its sessions. After an upgrade, a database has those of both.
struct Version {
    table: &'static str,
    read: fn(&Connection, &mut SessionBuilder, AgentId, &str) -> Result<()>,
}

const VERSIONS: [Version; 2] = [
    Version {
        table: "session",
        read: read_parts,
    },
    Version {
        table: "session_v2",
        read: second_version::read_messages,
    },
];

fn versions_in(connection: &Connection) -> Result<Vec<&'static Version>> {
    let mut found = Vec::new();
    for version in &VERSIONS {
        if connection.table_exists(None, version.table)? {
            found.push(version);
        }
    }
    if found.is_empty() {
        let mut known = look_alikes::DATABASES.iter();
        let like = known.find(|(table, _)| connection.table_exists(None, *table) == Ok(true));
        bail!(like.map_or(
            "it is a database, but not opencode's or Kilo's",
            |(_, reason)| reason
        ));
    }
    Ok(found)
}

/// The version that wrote to a session last, and the session's folder. An upgrade copies the first version's sessions.
fn find_session(connection: &Connection, id: &str) -> Result<(&'static Version, String)> {
    let mut found = Vec::new();
    for version in versions_in(connection)? {
        let query = format!(
            "SELECT time_updated, directory FROM {} WHERE id = ?",
            version.table
        );
        let row = connection.query_row(&query, [id], |row| {
            Ok((row.get::<_, i64>(0)?, version, row.get(1)?))
        });
        found.extend(row.optional()?);
    }
    let latest = found
        .into_iter()
        .min_by_key(|(updated, ..)| Reverse(*updated));
    let (_, version, folder) = latest.with_context(|| format!("cannot find session {id}"))?;
    Ok((version, folder))
}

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
    let of_version = |version: &Version| {
        format!(
            "SELECT id, directory, time_updated FROM {} WHERE parent_id IS NULL",
            version.table
        )
    };
    let all =
        Vec::from_iter(versions_in(&connection)?.into_iter().map(of_version)).join(" UNION ALL ");
    let query =
        format!("SELECT id, directory, max(time_updated) FROM ({all}) GROUP BY id ORDER BY 3 DESC");
    let mut statement = connection
        .prepare(&query)
        .context("it is a database, but not opencode's or Kilo's")?;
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
    let (version, directory) = find_session(&connection, &id)?;
    let form = if files::file_name(path).starts_with(KILO.code) {
        KILO
    } else {
        FORM
    };
    let mut builder = SessionBuilder::start(roster, sink, form, source);
    builder.set_session_id(Some(&id));
    builder.set_folder(Some(&directory));
    let mut seen = HashSet::from([id.clone()]);
    let mut pending = vec![(builder.main, id)];
    while let Some((agent, id)) = pending.pop() {
        (version.read)(&connection, &mut builder, agent, &id)?;
        let query = format!(
            "SELECT id FROM {} WHERE parent_id = ? ORDER BY time_created, id",
            version.table
        );
        let mut children = connection.prepare(&query)?;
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

/// The sessions that may be of `places`, in each database that `databases` holds, and in the one that OPENCODE_DB or KILO_DB names.
pub fn candidates(databases: &Path, places: &Places) -> Vec<Result<Candidate>> {
    let host = files::file_name(databases);
    let mut paths = files::files_under(databases, 0);
    paths.retain(|path| {
        files::file_name(path).starts_with(host) && files::file_name(path).ends_with(".db")
    });
    let named =
        std::env::var_os(format!("{}_DB", host.to_uppercase())).map(|name| databases.join(name));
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
