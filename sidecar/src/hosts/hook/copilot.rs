//! Copilot CLI's hooks, under the names that it shares with Claude Code. It gives those in `.claude/settings.json` the same.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use sidelight_profile::Digest;
use sidelight_transcript::discovery::HostFolder;

use super::{Dispatch, HookCall, HostEvent, OutputText, ToolOutput, ToolPurpose, string_at};

const OWN_TOOLS: &str = "sidelight-";

/// Whether a payload for a hook of Claude Code's comes from Copilot CLI. Claude Code's have no time.
pub fn is_sender(payload: &Value) -> bool {
    payload.get("timestamp").is_some() && std::env::var_os("COPILOT_PROJECT_DIR").is_some()
}

/// A subagent's start has other spellings than the rest.
fn either<'a>(payload: &'a Value, keys: [&str; 2]) -> Option<&'a str> {
    keys.iter().find_map(|key| payload[key].as_str())
}

/// A subagent's hooks give its own id as the session's, so this is its parent's.
pub fn session(payload: &Value) -> Option<&str> {
    either(payload, ["parent_agent_id", "parentAgentId"])
        .or(either(payload, ["session_id", "sessionId"]))
}

pub fn parse(payload: &Value) -> Result<HookCall> {
    let agent = either(payload, ["agent_id", "agentId"]).map(str::to_owned);
    let time = &payload["timestamp"];
    let mut call = HookCall::new(
        string_at(payload, "cwd")?,
        Vec::from_iter(event(payload, agent.is_some())?),
    );
    call.transcript = transcript(payload, agent.is_some());
    call.expects_transcript = true;
    call.written_up_to = match time.as_i64() {
        Some(milliseconds) => Some(jiff::Timestamp::from_millisecond(milliseconds)?),
        None => Some(string_at(payload, "timestamp")?.parse()?),
    };
    call.agent = agent;
    Ok(call)
}

/// All of a session's agents share one, and only some hooks name it.
fn transcript(payload: &Value, is_subagent: bool) -> Option<PathBuf> {
    if let Some(named) = either(payload, ["transcript_path", "transcriptPath"]) {
        return Some(named.into());
    }
    let folder = HostFolder::of_form("copilot")?.path.join(session(payload)?);
    (!is_subagent || folder.is_dir()).then(|| folder.join("events.jsonl"))
}

fn event(payload: &Value, is_subagent: bool) -> Result<Option<HostEvent>> {
    if payload.get("hook_event_name").is_none() && is_subagent {
        return Ok(Some(HostEvent::Start {
            earlier_turns: false,
        }));
    }
    let input = &payload["tool_input"];
    // A call has no id, but its two hooks have the same tool and input.
    let call = || {
        Digest::of(format!("{}{}{input}", payload["session_id"], payload["tool_name"]).as_bytes())
            .hex()
    };
    Ok(Some(
        match string_at(payload, "hook_event_name")?.as_str() {
            "SessionStart" => HostEvent::Start {
                earlier_turns: payload["source"] == "resume",
            },
            "UserPromptSubmit" => match string_at(payload, "prompt")? {
                text if text.starts_with("<system_notification>") => HostEvent::SubagentAnswered,
                text => HostEvent::Prompt { text },
            },
            "PreToolUse" => match purpose(&string_at(payload, "tool_name")?, input)? {
                Some(purpose) => HostEvent::Call {
                    call: call(),
                    purpose,
                },
                None => return Ok(None),
            },
            "PostToolUse" if string_at(payload, "tool_name")?.starts_with(OWN_TOOLS) => {
                HostEvent::Result {
                    call: call(),
                    output: ToolOutput::Nothing,
                }
            }
            "PostToolUse" => HostEvent::Result {
                call: call(),
                output: ToolOutput::Text {
                    command: sidelight_transcript::naming_arguments(input),
                    folder: None,
                    output: OutputText {
                        head: string_at(&payload["tool_result"], "text_result_for_llm")?,
                        is_upper_bound: true,
                        ..OutputText::default()
                    },
                },
            },
            // A subagent has this hook too, before `SubagentStop`.
            "Stop" => HostEvent::Stop { can_go_on: true },
            "SessionEnd" => HostEvent::End,
            _ => return Ok(None),
        },
    ))
}

fn purpose(tool: &str, input: &Value) -> Result<Option<ToolPurpose>> {
    if let Some(tool) = tool.strip_prefix(OWN_TOOLS) {
        return Ok(Some(ToolPurpose::Sidelight {
            tool: tool.to_owned(),
            arguments: input.clone(),
        }));
    }
    Ok(match tool {
        "Agent" => Some(ToolPurpose::Dispatch(Dispatch {
            message: string_at(input, "prompt")?,
            name: string_at(input, "name").ok(),
            description: string_at(input, "description").ok(),
            inherits_turns: false,
            gets_instructions: input["agent_type"] == "general-purpose",
            isolated: false,
        })),
        "write_agent" if input["agent_id"].is_string() => Some(ToolPurpose::Message {
            to: string_at(input, "agent_id")?,
            message: string_at(input, "message")?,
        }),
        _ => None,
    })
}
