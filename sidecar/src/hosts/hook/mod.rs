//! Hosts' hook payloads, and the answers that they understand.

mod claude_code;
mod codex;
mod copilot;
mod event;
mod gemini;
mod qwen;

use std::io::Read;

use anyhow::{Context, Result};
pub use event::{
    Answer, Dispatch, DispatchNote, HookCall, HostEvent, HostSession, OutputText, ToolOutput,
    ToolPurpose,
};
use serde::Deserialize;
use serde_json::{Value, json};
use sidelight_profile::event::Gap;

use crate::{
    hosts::adapter::Dialect,
    os::{files, message::cause},
    task::gap::GapReason,
};

const MAX_PAYLOAD_BYTES: usize = 64 << 20;
/// It bounds the memory that parsing takes, as each value costs far more than its text.
const MAX_PAYLOAD_VALUES: usize = 2_000_000;
const OWN_TOOLS: &str = "mcp__sidelight__";

/// The bytes of a payload, up to one past the limit.
pub fn read_payload(mut input: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input
        .by_ref()
        .take(MAX_PAYLOAD_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    // A host may take a pipe that is closed early for a fault of its own.
    std::io::copy(&mut input.take(1 << 30), &mut std::io::sink())?;
    Ok(bytes)
}

/// The session that a payload names, even if it is too large or too damaged to parse.
pub fn session_in(bytes: &[u8]) -> Option<&str> {
    let at = ["\"session_id\"", "\"session\""]
        .iter()
        .find_map(|key| Some(memchr::memmem::find(bytes, key.as_bytes())? + key.len()))?;
    let id = bytes[at..].split(|byte| *byte == b'"').nth(1)?;
    std::str::from_utf8(id).ok()
}

/// The host's id for the session that a payload is of.
pub fn session_of(dialect: Dialect, payload: &Value) -> Option<&str> {
    match dialect {
        Dialect::Copilot => copilot::session(payload),
        _ => payload["session_id"]
            .as_str()
            .or(payload["session"].as_str()),
    }
}

/// The adapter of the host that has sent a payload, if that is not the host in whose settings the hook stands.
pub fn other_sender(dialect: Option<Dialect>, payload: &Value) -> Option<&'static str> {
    (dialect == Some(Dialect::ClaudeCode) && copilot::is_sender(payload)).then_some("copilot")
}

/// A payload's JSON, or the gap that its loss leaves.
pub fn decode(bytes: &[u8]) -> Result<Value, Gap> {
    let refused =
        |why: String| GapReason::PayloadRefused.gap(format!("a hook's payload was refused: {why}"));
    if bytes.len() > MAX_PAYLOAD_BYTES {
        return Err(refused(files::too_large(MAX_PAYLOAD_BYTES).to_string()));
    }
    if bytes.len() > MAX_PAYLOAD_VALUES && count_values(bytes) > MAX_PAYLOAD_VALUES {
        return Err(refused(format!(
            "it has more than the limit of {MAX_PAYLOAD_VALUES} values"
        )));
    }
    sidelight_transcript::parse_record(bytes).map_err(|_| changed("it is not JSON"))
}

/// Counts the commas and opening brackets outside strings. An object takes as much room as several plain values.
fn count_values(json: &[u8]) -> usize {
    let mut count = 0;
    let mut is_in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => {
                bytes.next();
            }
            (b',' | b'[', false) => count += 1,
            (b'{', false) => count += 8,
            _ => {}
        }
    }
    count
}

fn changed(why: &str) -> Gap {
    GapReason::PayloadChanged.gap(format!("a hook's payload has an unknown shape: {why}"))
}

/// A payload that lacks what its dialect is known to give is a gap, never a default.
pub fn parse(dialect: Dialect, payload: &Result<Value, Gap>) -> Result<HookCall, Gap> {
    let payload = payload.as_ref().map_err(Gap::clone)?;
    let call = match dialect {
        Dialect::ClaudeCode => claude_code::parse(payload),
        Dialect::Codex => codex::parse(payload),
        Dialect::Copilot => copilot::parse(payload),
        Dialect::Qwen => qwen::parse(payload),
        Dialect::Gemini => gemini::parse(payload),
        // The cause could quote the payload, and so a file's content.
        Dialect::Sidelight => HookCall::deserialize(payload)
            .ok()
            .context("it is not in the sidelight dialect"),
    };
    let mut call = call.map_err(|error| changed(&cause(&error)))?;
    call.expects_transcript |= call.transcript.is_some();
    Ok(call)
}

/// What to print, if anything.
pub fn answer(dialect: Dialect, payload: &Value, answer: &Answer) -> Option<Value> {
    let event = &payload["hook_event_name"];
    let specific = |key: &str, value: &str| match dialect {
        Dialect::Copilot => json!({key: value}),
        _ => json!({"hookSpecificOutput": {"hookEventName": event, key: value}}),
    };
    if dialect == Dialect::Sidelight {
        return Some(json!(answer));
    }
    if let Some(reason) = &answer.remind {
        let decision = if dialect == Dialect::Gemini {
            "deny"
        } else {
            "block"
        };
        return Some(json!({"decision": decision, "reason": reason}));
    }
    if let Some(context) = &answer.context {
        return Some(specific("additionalContext", context));
    }
    // The person sees this, and the model does not.
    if let Some(notice) = &answer.notice {
        return Some(json!({"systemMessage": notice}));
    }
    // Codex is told in its configuration.
    if answer.approve && dialect != Dialect::Codex {
        return Some(specific("permissionDecision", "allow"));
    }
    None
}

fn string_at(object: &Value, key: &str) -> Result<String> {
    let text = object[key]
        .as_str()
        .with_context(|| format!("it has no `{key}`"))?;
    Ok(text.to_owned())
}

/// The keys that Claude Code, Codex and Qwen Code spell alike.
fn shared_call(payload: &Value, events: Vec<HostEvent>) -> Result<HookCall> {
    let own_transcript = payload["agent_transcript_path"].as_str();
    let mut call = HookCall::new(string_at(payload, "cwd")?, events);
    call.agent = payload["agent_id"].as_str().map(str::to_owned);
    call.transcript = own_transcript
        .or(payload["transcript_path"].as_str())
        .map(Into::into);
    call.expects_transcript = payload.get("transcript_path").is_some();
    Ok(call)
}

/// The events that they spell alike.
fn shared_event(
    payload: &Value,
    purpose: fn(&str, &Value) -> Result<ToolPurpose>,
) -> Result<Option<HostEvent>> {
    let name = string_at(payload, "hook_event_name")?;
    if name.starts_with("Subagent") {
        string_at(payload, "agent_id")?;
    }
    let event = match name.as_str() {
        "SessionStart" => HostEvent::Start {
            earlier_turns: !["startup", "clear", "compact"]
                .contains(&&*string_at(payload, "source")?),
        },
        "SubagentStart" => HostEvent::Start {
            earlier_turns: false,
        },
        "UserPromptSubmit" => HostEvent::Prompt {
            text: string_at(payload, "prompt")?,
        },
        "PreToolUse" => {
            let tool = string_at(payload, "tool_name")?;
            let input = &payload["tool_input"];
            let purpose = match tool.strip_prefix(OWN_TOOLS) {
                Some(tool) => ToolPurpose::Sidelight {
                    tool: tool.to_owned(),
                    arguments: input.clone(),
                },
                None => purpose(&tool, input)?,
            };
            HostEvent::Call {
                call: string_at(payload, "tool_use_id")?,
                purpose,
            }
        }
        "Stop" | "SubagentStop" => HostEvent::Stop { can_go_on: true },
        "SessionEnd" => HostEvent::End,
        _ => return Ok(None),
    };
    Ok(Some(event))
}

/// The result in an object that has a call's id, tool, input and response.
fn shared_result(call: &Value, is_upper_bound: bool) -> Result<HostEvent> {
    let tool = string_at(call, "tool_name")?;
    let response = call
        .get("tool_response")
        .context("it has no `tool_response`")?;
    let input = &call["tool_input"];
    let output = if tool.starts_with(OWN_TOOLS) {
        ToolOutput::Nothing
    } else if let Some(head) = sidelight_transcript::plain_text(response) {
        ToolOutput::Text {
            command: sidelight_transcript::naming_arguments(input),
            folder: None,
            output: OutputText {
                head,
                is_upper_bound,
                ..OutputText::default()
            },
        }
    } else if let Some(path) = input["file_path"].as_str() {
        ToolOutput::Files {
            paths: vec![path.into()],
        }
    } else {
        ToolOutput::Unknown
    };
    Ok(HostEvent::Result {
        call: string_at(call, "tool_use_id")?,
        output,
    })
}
