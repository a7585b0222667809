//! One record of Claude Code's, and what the message in it gave to the model or took from it.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    item::{AgentId, ItemKind, Part},
};

/// How a user message starts that no person typed.
const HOST_TEXTS: [&str; 7] = [
    "<task-notification>",
    "<local-command",
    "<bash-",
    "<system-reminder>",
    "<ide_",
    "[Request interrupted",
    "Caveat: The messages below",
];
const SKILL_HEADING: &str = "Base directory for this skill: ";
const DISPATCH_TOOLS: [&str; 3] = ["Agent", "Task", "Workflow"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub r#type: String,
    pub cwd: Option<String>,
    pub session_id: Option<String>,
    /// The printed stream spells two keys so. A terminal session's records have both spellings of this one.
    #[serde(rename = "session_id")]
    pub printed_session_id: Option<String>,
    #[serde(rename = "parent_tool_use_id")]
    pub printed_parent_call: Option<String>,
    pub uuid: Option<String>,
    pub parent_uuid: Option<String>,
    pub is_sidechain: Option<bool>,
    pub is_meta: Option<bool>,
    /// The same, in the printed stream.
    pub is_synthetic: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub agent_id: Option<String>,
    #[serde(rename = "parentToolUseID")]
    pub parent_call: Option<String>,
    pub logical_parent_uuid: Value,
    pub timestamp: Value,
    pub git_branch: Value,
    pub request_id: Value,
    pub subtype: Value,
    pub is_api_error_message: Value,
    #[serde(rename = "is_error")]
    pub printed_is_error: Value,
    pub replacements: Value,
    pub message: Value,
    pub attachment: Value,
    pub rendered: Value,
    pub content: Value,
    pub data: Option<Box<RawValue>>,
    pub tool_use_result: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Started {
    agent_id: String,
}

/// The replies that have started. Each block of one is a record of its own, and results can come between them.
#[derive(Default)]
pub struct Replies {
    started: HashSet<String>,
    /// The subagents whose messages come as progress. That lacks the last reply, which is the dispatch's result.
    pub copied_as_progress: HashSet<AgentId>,
}

impl Replies {
    fn is_new(&mut self, record: &Record) -> bool {
        let id = record.message["id"].as_str();
        id.is_none_or(|id| self.started.insert(format!("{id} {}", record.request_id)))
    }
}

pub fn take(builder: &mut SessionBuilder, agent: AgentId, record: &Record, replies: &mut Replies) {
    let is_assistant = record.r#type == "assistant" || record.message["role"] == "assistant";
    // The host writes some messages in the model's name: an error, or that no response is wanted.
    if is_assistant
        && (record.message["model"] == "<synthetic>" || record.is_api_error_message == true)
    {
        return builder.add(agent, ItemKind::Stop);
    }
    if is_assistant && replies.is_new(record) {
        builder.reply(agent);
    }
    for block in content::blocks(&record.message["content"]) {
        match (block["type"].as_str(), content::text_of(block)) {
            (Some("tool_use"), _) => take_call(builder, agent, block),
            (Some("tool_result"), _) => {
                if let Some(child) = builder.dispatched_by(text(&block["tool_use_id"]))
                    && replies.copied_as_progress.contains(&child)
                    && block["is_error"] != true
                    && !is_launch(record)
                {
                    builder.reply(child);
                    let report = content::blocks(&block["content"])
                        .first()
                        .and_then(content::text_of);
                    builder.answer(child, report.unwrap_or_default());
                }
                take_result(builder, agent, block, record)
            }
            (Some(kind), _) if kind.ends_with("_tool_result") => builder.unknown(agent, block),
            (_, text) if is_assistant => builder.answer(agent, text.unwrap_or_default()),
            (_, Some(summary)) if record.is_compact_summary == Some(true) => {
                // The model wrote the summary in reply to all before it.
                builder.reply(agent);
                builder.add(
                    agent,
                    ItemKind::Compaction {
                        summary: Some(summary),
                    },
                );
            }
            (_, Some(text)) if text.starts_with(SKILL_HEADING) => take_skill(builder, agent, text),
            (_, Some(text))
                if record.is_meta != Some(true)
                    && record.is_synthetic != Some(true)
                    && !is_host_text(text) =>
            {
                builder.prompt(agent, Some(text))
            }
            (_, Some(text)) if text.starts_with("<task-notification>") => {
                builder.relayed(agent, content::plain(text))
            }
            _ => builder.attachment(agent, "", content::parts(block)),
        }
        if !is_assistant
            && content::text_of(block).is_some_and(|text| text.starts_with("[Request interrupted"))
        {
            builder.add(agent, ItemKind::Stop);
        }
    }
}

/// The host swaps large results for previews, to keep a message within its budget.
pub fn take_replacements(builder: &mut SessionBuilder, agent: AgentId, record: &Record) {
    for replacement in content::blocks(&record.replacements) {
        let id = text(&replacement["toolUseId"]);
        if builder.has_call(agent, id) {
            builder.replace_result(agent, id, content::parts(&replacement["replacement"]));
        } else {
            builder.unknown(agent, replacement);
        }
    }
}

fn take_skill(builder: &mut SessionBuilder, agent: AgentId, text: &str) {
    let folder = text[SKILL_HEADING.len()..]
        .lines()
        .next()
        .unwrap_or_default();
    builder.loaded_instructions(agent, &[&format!("{folder}/SKILL.md")], text);
}

/// Whether a dispatch's result only says that the subagent goes on in the background.
fn is_launch(record: &Record) -> bool {
    record
        .tool_use_result
        .as_ref()
        .is_some_and(|details| details.get().contains("async_launched"))
}

fn is_host_text(text: &str) -> bool {
    HOST_TEXTS
        .iter()
        .any(|start| text.trim_start().starts_with(start))
}

fn take_call(builder: &mut SessionBuilder, agent: AgentId, block: &Value) {
    let id = text(&block["id"]);
    let tool = text(&block["name"]);
    builder.call(agent, id, tool, &block["input"]);
    if DISPATCH_TOOLS.contains(&tool) {
        builder.dispatch(agent, id, &block["input"]);
    }
}

fn take_result(builder: &mut SessionBuilder, agent: AgentId, block: &Value, record: &Record) {
    let id = text(&block["tool_use_id"]);
    let mut parts = Vec::new();
    for part in content::blocks(&block["content"]) {
        match content::text_of(part) {
            Some(text) => split_result(text, &mut parts),
            None => parts.extend(content::parts(part)),
        }
    }
    builder.result(agent, id, parts);
    if block["is_error"] == true {
        builder.add(agent, ItemKind::Failure { id });
    }
    let details = record.tool_use_result.as_deref().map_or("", RawValue::get);
    if details.contains("\"agentId\"")
        && let Ok(started) = serde_json::from_str::<Started>(details)
    {
        // A call can also go on with a subagent that is known.
        match builder.find_agent(|known| known.id.as_ref() == Some(&started.agent_id)) {
            Some(known) if builder.dispatched_by(id) != Some(known) => builder.cancel_dispatch(id),
            _ => {
                let child = builder.dispatch(agent, id, &Value::Null);
                builder.agent(child).id = Some(started.agent_id);
            }
        }
    } else if block["is_error"] == true
        && !content::strings(&block["content"]).contains("interrupted")
    {
        builder.cancel_dispatch(id);
    }
}

/// Sets a tool's own text apart from the reminders after it, and a notebook's lines from the tags around them.
fn split_result<'a>(text: &'a str, parts: &mut Vec<Part<'a>>) {
    let reminders_start = if text.trim_end().ends_with("</system-reminder>") {
        text.find("\n<system-reminder>").unwrap_or(text.len())
    } else {
        text.len()
    };
    let (own, reminders) = text.split_at(reminders_start);
    if own.starts_with("<cell id=") {
        parts.push(Part::Text(without_cell_tags(own).into()));
    } else {
        parts.push(Part::Text(own.into()));
    }
    if !reminders.is_empty() {
        parts.push(Part::Aside(reminders));
    }
}

/// A cell comes as `<cell id="1"><cell_type>markdown</cell_type>SOURCE</cell id="1">`.
fn without_cell_tags(cells: &str) -> String {
    let mut lines = String::new();
    for line in cells.lines() {
        let mut rest = line;
        if line.starts_with("<cell id=") {
            rest = line.split_once('>').map_or(line, |(_, rest)| rest);
            for (open, close) in [
                ("<cell_type>", "</cell_type>"),
                ("<language>", "</language>"),
            ] {
                if let Some((_, after)) = rest
                    .strip_prefix(open)
                    .and_then(|inside| inside.split_once(close))
                {
                    rest = after;
                }
            }
        }
        match rest.rsplit_once("</cell id=") {
            Some(("", _)) => continue,
            Some((source, _)) => lines.push_str(source),
            None => lines.push_str(rest),
        }
        lines.push('\n');
    }
    lines
}
