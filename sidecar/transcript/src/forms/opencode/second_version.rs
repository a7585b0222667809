//! One agent's messages in the tables of opencode 2.

use super::conversation::take_dispatch;
use std::collections::HashMap;

use anyhow::Result;
use rusqlite::Connection;
use serde_json::Value;

use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    item::{AgentId, Gap, ItemKind, Part},
    records,
};

pub fn read_messages(
    connection: &Connection,
    builder: &mut SessionBuilder,
    agent: AgentId,
    session: &str,
) -> Result<()> {
    let has_parts = connection.table_exists(None, "session_part")?;
    let mut statement = connection
        .prepare("SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq")?;
    let mut rows = statement.query([session])?;
    // The place of each message by its id, and that of the last reply, which holds its results too.
    let mut places = HashMap::new();
    let mut last_reply = 0;
    while let Some(row) = rows.next()? {
        let (id, kind): (String, String) = (row.get(0)?, row.get(1)?);
        let Ok(mut message @ Value::Object(_)) = records::parse(row.get_ref(2)?.as_bytes()?) else {
            builder.note_gap(agent, Gap::Damaged);
            continue;
        };
        builder.set_time(&message["time"]["created"]);
        match kind.as_str() {
            "user" => take_prompt(builder, agent, &message),
            "assistant" => {
                if has_parts && let Some(parts) = parts_in_progress(connection, &id)? {
                    message["content"] = parts;
                }
                if take_reply(builder, agent, &message) {
                    last_reply = places.len();
                }
            }
            "synthetic" | "skill" | "system" => {
                builder.attachment(agent, "", content::parts(&message["text"]))
            }
            "shell" if message["metadata"]["background"] == true => {}
            "shell" => builder.attachment(
                agent,
                text(&message["command"]),
                content::parts(&message["output"]["output"]),
            ),
            "compaction" if message["status"] == "completed" => {
                let first_kept = places.get(text(&message["metadata"]["keepID"]));
                builder.compaction(
                    agent,
                    message["summary"].as_str(),
                    first_kept.is_some_and(|first| *first <= last_reply),
                );
                builder.unknown(agent, &message["metadata"]["recent"]);
            }
            "compaction" => builder.add(agent, ItemKind::PossibleReply),
            "idle" if message["outcome"] != "succeeded" => builder.add(agent, ItemKind::Stop),
            "location-switched" => builder.set_folder(message["location"]["directory"].as_str()),
            "idle" | "agent-switched" | "model-switched" => {}
            _ => builder.unknown(agent, &message),
        }
        places.insert(id, places.len());
        builder.check_limits()?;
    }
    if places.is_empty() {
        builder.note_gap(agent, Gap::MissingHistory);
    }
    Ok(())
}

/// Until a reply has ended, its content is in a table of its own.
fn parts_in_progress(connection: &Connection, message: &str) -> Result<Option<Value>> {
    let mut statement = connection
        .prepare_cached("SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal")?;
    let mut rows = statement.query([message])?;
    let mut parts: Vec<Value> = Vec::new();
    while let Some(row) = rows.next()? {
        parts.push(records::parse(row.get_ref(0)?.as_bytes()?)?);
    }
    Ok((!parts.is_empty()).then_some(parts.into()))
}

fn take_prompt(builder: &mut SessionBuilder, agent: AgentId, message: &Value) {
    builder.prompt_with_files(agent, text(&message["text"]));
    for skill in content::blocks(&message["skills"]) {
        builder.attachment(agent, "", content::parts(&skill["text"]));
    }
    for file in content::blocks(&message["files"]) {
        let uri = text(&file["source"]["uri"]).trim_start_matches("file://");
        builder.attachment(
            agent,
            &format!("{}\n{uri}", text(&file["name"])),
            vec![Part::Unrecorded],
        );
    }
}

/// Says whether the model wrote anything. The host makes the message when it sends the request.
fn take_reply(builder: &mut SessionBuilder, agent: AgentId, message: &Value) -> bool {
    let parts = content::blocks(&message["content"]);
    let has_replied =
        !parts.is_empty() || (message["finish"].is_string() && message["error"].is_null());
    if has_replied {
        builder.reply(agent);
    }
    for part in parts {
        match text(&part["type"]) {
            "text" => builder.answer(agent, text(&part["text"])),
            "tool" => take_tool(builder, agent, part),
            _ => builder.unknown(agent, part),
        }
    }
    has_replied
}

fn take_tool(builder: &mut SessionBuilder, agent: AgentId, part: &Value) {
    let (id, state) = (text(&part["id"]), &part["state"]);
    builder.call(agent, id, text(&part["name"]), &state["input"]);
    if part["name"] == "subagent" {
        take_dispatch(
            builder,
            agent,
            id,
            state,
            state["metadata"]["sessionID"].as_str(),
        );
    }
    match text(&state["status"]) {
        "completed" => builder.result(agent, id, content::parts(&state["content"])),
        "error" => {
            let sent = [&state["error"]["message"], &state["content"]];
            builder.result(
                agent,
                id,
                sent.into_iter().flat_map(content::parts).collect(),
            );
            builder.add(agent, ItemKind::Failure { id });
        }
        _ => {}
    }
}
