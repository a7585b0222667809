//! The records of one rollout.
//!
//! Only a `response_item` holds what the model got. An `event_msg` can hold more, and is read for a report or a stop.

use std::{collections::HashMap, path::Path};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{output, related::Header};
use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    item::{AgentId, ItemKind},
    reader::Reader,
    records,
    roster::Presence,
    tools::REPORT_TOOL,
};

/// Kinds of record that hold nothing for the model, or only repeat an item.
const BOOKKEEPING: [&str; 3] = [
    "world_state",
    "inter_agent_communication_metadata",
    "token_usage_record",
];
/// Kinds of item that hold none of a file's text.
const SILENT_ITEMS: [&str; 7] = [
    "additional_tools",
    "compaction",
    "ghost_snapshot",
    "reasoning",
    "tool_search_call",
    "tool_search_output",
    "web_search_call",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    r#type: String,
    timestamp: Value,
    payload: Option<Box<RawValue>>,
    metadata: Option<Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: Value,
    error: Value,
    invocation: Option<Box<RawValue>>,
    item: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    fallback_token_limit_override: Option<usize>,
    inherited_user_message: bool,
}

pub struct Rollout {
    pub agent: AgentId,
    pub header: Option<Header>,
    pub has_replied: bool,
    /// Whether it is a fork that has had no message from its parent yet.
    awaits_task: bool,
    /// The call that started each command which is still running, by Codex's number for it.
    running: HashMap<String, String>,
    /// The paths, such as `/root/reviewer`, of the agents that sent this one an encrypted message.
    pub encrypted_senders: Vec<String>,
}

impl Rollout {
    pub fn new(agent: AgentId) -> Self {
        Self {
            agent,
            header: None,
            has_replied: false,
            awaits_task: false,
            running: HashMap::new(),
            encrypted_senders: Vec::new(),
        }
    }

    fn take_header(&mut self, builder: &mut SessionBuilder, payload: &Value) {
        // A fork repeats its parent's header after its own.
        if self.header.is_some() {
            return;
        }
        let header = Header::new(payload);
        builder.set_session_id(Some(&header.id));
        builder.set_folder(payload["cwd"].as_str());
        builder.agent(self.agent).has_instructions = true;
        builder.agent(self.agent).is_in_review_mode = payload["source"]["subagent"] == "review";
        builder.set_branch(payload["git"]["branch"].as_str());
        if let Some(commit) = payload["git"]["commit_hash"].as_str() {
            builder
                .session()
                .commit
                .get_or_insert_with(|| commit.to_owned());
        }
        builder.instructions(self.agent, "", content::parts(&payload["instructions"]));
        builder.attachment(
            self.agent,
            "",
            content::uncertain(content::parts(&payload["base_instructions"]["text"])),
        );
        self.awaits_task = payload["forked_from_id"].is_string();
        self.header = Some(header);
    }

    fn take_item(&mut self, builder: &mut SessionBuilder, item: &Value, metadata: &Metadata) {
        let id = text(&item["call_id"]);
        let kind = text(&item["type"]);
        let is_the_models =
            item["role"] == "assistant" || kind == "reasoning" || kind.ends_with("_call");
        if is_the_models && !metadata.inherited_user_message {
            self.has_replied = true;
            builder.reply(self.agent);
        }
        match kind {
            "message" if item["role"] == "assistant" && metadata.inherited_user_message => {}
            "message" if item["role"] == "assistant" => builder.answer(
                self.agent,
                &content::plain_text(&item["content"]).unwrap_or_default(),
            ),
            "message" => self.take_message(builder, item, metadata.inherited_user_message),
            "agent_message" => {
                self.take_agent_message(builder, item, metadata.inherited_user_message)
            }
            "function_call" | "custom_tool_call" | "local_shell_call" => {
                self.take_call(builder, item, metadata)
            }
            "function_call_output" | "custom_tool_call_output" | "local_shell_call_output" => {
                if let Some(process) = output::running_process(&item["output"]) {
                    self.running.entry(process).or_insert_with(|| id.to_owned());
                }
                take_spawn_result(builder, self.agent, id, &item["output"]);
                let parts =
                    output::as_sent(&item["output"], metadata.fallback_token_limit_override);
                builder.result(self.agent, id, parts);
            }
            kind if SILENT_ITEMS.contains(&kind) => {}
            _ => builder.unknown(self.agent, item),
        }
    }

    fn take_call(&mut self, builder: &mut SessionBuilder, item: &Value, metadata: &Metadata) {
        let id = text(&item["call_id"]);
        let given = ["arguments", "input", "action"]
            .iter()
            .find_map(|key| item.get(key));
        let input = content::arguments(given.unwrap_or(&Value::Null));
        // A call in the turns that a fork inherits is its parent's, and so is any report or subagent.
        let tool = if metadata.inherited_user_message {
            ""
        } else {
            text(&item["name"])
        };
        builder.call(self.agent, id, tool, &input);
        if tool == "spawn_agent" {
            builder.dispatch(self.agent, id, &input);
        }
        if let Some(earlier) = self.running.get(&input["session_id"].to_string()) {
            builder.continue_call(self.agent, id, earlier);
        }
    }

    fn take_message(&mut self, builder: &mut SessionBuilder, item: &Value, is_inherited: bool) {
        let blocks = content::blocks(&item["content"]);
        // An image stands between tags that give its path.
        let mut paths = "";
        for block in blocks {
            let Some(text) = content::text_of(block) else {
                builder.attachment(self.agent, paths, content::parts(block));
                continue;
            };
            paths = if text.starts_with("<image") { text } else { "" };
            let is_instructions = text.starts_with("# AGENTS.md instructions")
                || text.starts_with("<user_instructions>");
            let is_tagged = text.starts_with('<') && text.trim_end().ends_with('>');
            if is_instructions {
                builder.instructions(
                    self.agent,
                    "AGENTS.md\nAGENTS.override.md",
                    content::plain(text),
                );
            } else if let Some(path) = skill_path(text) {
                builder.loaded_instructions(self.agent, &[path], text);
            } else if item["role"] == "user" && !is_tagged && !is_inherited {
                builder.prompt(self.agent, Some(text));
            } else if text.starts_with("<subagent_notification>") {
                builder.relayed(self.agent, content::plain(text));
            } else {
                builder.attachment(self.agent, "", content::plain(text));
            }
        }
    }

    /// A message from another agent. The real service encrypts its text.
    fn take_agent_message(
        &mut self,
        builder: &mut SessionBuilder,
        item: &Value,
        is_inherited: bool,
    ) {
        let author = text(&item["author"]);
        let is_from_above =
            text(&item["recipient"]).starts_with(&format!("{author}/")) && !is_inherited;
        // In some versions nothing marks the parent's answers that a fork starts with, and its task comes after them.
        if is_from_above && std::mem::take(&mut self.awaits_task) && self.has_replied {
            builder.add(self.agent, ItemKind::EndOfInheritance);
        }
        for block in content::blocks(&item["content"]) {
            match block["encrypted_content"].as_str() {
                Some(token) if is_encrypted(token) => {
                    self.encrypted_senders.push(author.to_owned());
                    if is_from_above {
                        builder.prompt(self.agent, None);
                    }
                }
                Some(plain) if is_from_above => builder.prompt(self.agent, Some(plain)),
                Some(plain) => builder.relayed(self.agent, content::plain(plain)),
                None => {
                    match content::text_of(block).and_then(|text| text.split_once("\nPayload:\n")) {
                        Some((_, plain)) if is_from_above && !plain.is_empty() => {
                            builder.prompt(self.agent, Some(plain))
                        }
                        _ => builder.relayed(self.agent, content::parts(block)),
                    }
                }
            }
        }
    }

    fn take_event(&mut self, builder: &mut SessionBuilder, event: &[u8]) -> serde_json::Result<()> {
        let event: Event = records::parse(event)?;
        let has_failed = event.r#type == "task_complete" && !event.error.is_null();
        if has_failed || event.r#type == "error" || event.r#type == "turn_aborted" {
            builder.add(self.agent, ItemKind::Stop);
        }
        if event.r#type == "thread_rolled_back" {
            builder.add(self.agent, ItemKind::Rewind);
        }
        // A script's call of an MCP tool is in no item, so its arguments come from the event.
        for call in [event.invocation, event.item].into_iter().flatten() {
            if call.get().contains(REPORT_TOOL) {
                let call: Value = records::parse(call.get().as_bytes())?;
                if call["tool"] == REPORT_TOOL {
                    builder.add(self.agent, ItemKind::Report(&call["arguments"]));
                }
            }
        }
        Ok(())
    }
}

fn skill_path(message: &str) -> Option<&str> {
    let (_, rest) = message.strip_prefix("<skill>")?.split_once("<path>")?;
    Some(rest.split_once("</path>")?.0)
}

/// Whether a message is a token that only the model's service can read.
pub fn is_encrypted(message: &str) -> bool {
    let is_token = message
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_=+/".contains(&byte));
    is_token
        && (message.starts_with("gAAAA") || (message.len() >= 100 && !Path::new(message).exists()))
}

impl Reader for Rollout {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let record: Record = records::parse(bytes)?;
        builder.set_time(&record.timestamp);
        let metadata = record.metadata.unwrap_or_default();
        let Some(payload) = record.payload else {
            let bare: Value = records::parse(bytes)?;
            if !record.r#type.is_empty() {
                self.take_item(builder, &bare, &metadata);
            } else if bare["id"].is_string() {
                self.take_header(builder, &bare);
            }
            return Ok(());
        };
        let parsed = || records::parse::<Value>(payload.get().as_bytes());
        match record.r#type.as_str() {
            "session_meta" => self.take_header(builder, &parsed()?),
            "turn_context" => builder.set_folder(parsed()?["cwd"].as_str()),
            "response_item" => self.take_item(builder, &parsed()?, &metadata),
            "event_msg" => self.take_event(builder, payload.get().as_bytes())?,
            "compacted" => {
                builder.reply(self.agent);
                let summary = &content::strings(&parsed()?["message"]);
                builder.add(
                    self.agent,
                    ItemKind::Compaction {
                        summary: Some(summary),
                    },
                );
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            _ => builder.unknown(self.agent, &parsed()?),
        }
        Ok(())
    }
}

/// Takes a subagent's id or path from what `spawn_agent` returned.
fn take_spawn_result(builder: &mut SessionBuilder, agent: AgentId, call: &str, output: &Value) {
    let Some(child) = builder.dispatched_by(call) else {
        return;
    };
    // In an older fork nothing marks the inherited turns, but they end with the call that spawned it.
    if text(output).starts_with("You are the newly spawned agent") {
        for other in builder.agents() {
            if builder.agent(other).parent == Some(agent) {
                builder.agent(other).presence = Presence::NotAnAgent;
            }
        }
        builder.add(agent, ItemKind::EndOfInheritance);
        return;
    }
    if builder.agent(child).parent != Some(agent) {
        return;
    }
    let result = content::arguments(output);
    match (result["agent_id"].as_str(), result["task_name"].as_str()) {
        (None, None) => builder.cancel_dispatch(call),
        (id, path) => {
            builder.agent(child).id = id.map(str::to_owned);
            builder.agent(child).labels.extend(path.map(str::to_owned));
        }
    }
}
