//! Codex's hooks.

use anyhow::Result;
use serde_json::Value;

use super::{
    Dispatch, DispatchNote, HookCall, HostEvent, ToolPurpose, shared_call, shared_event,
    shared_result, string_at,
};

pub fn parse(payload: &Value) -> Result<HookCall> {
    let mut call = shared_call(payload, events(payload)?)?;
    call.dispatch_note = call.transcript.clone().map(|file| DispatchNote {
        file,
        pointer: "/payload/agent_path",
    });
    Ok(call)
}

fn events(payload: &Value) -> Result<Vec<HostEvent>> {
    if payload["hook_event_name"] != "PostToolUse" {
        return Ok(Vec::from_iter(shared_event(payload, purpose)?));
    }
    // The hook has a command's output before the script that ran it, which may drop any of it.
    let mut events = vec![shared_result(payload, true)?];
    if string_at(payload, "tool_name")?.ends_with("spawn_agent")
        && let Ok(agent) = string_at(
            &sidelight_transcript::arguments(&payload["tool_response"]),
            "agent_id",
        )
    {
        let call = string_at(payload, "tool_use_id")?;
        events.push(HostEvent::StartedBy { call, agent });
    }
    Ok(events)
}

fn purpose(tool: &str, input: &Value) -> Result<ToolPurpose> {
    // The older tools also take a list of items.
    let message = || match input.get("items") {
        Some(items) if input["message"].is_null() => {
            Ok(sidelight_transcript::plain_text(items).unwrap_or_default())
        }
        _ => string_at(input, "message"),
    };
    let name = tool
        .trim_start_matches("collaboration")
        .trim_start_matches("multi_agent_v1");
    Ok(match name {
        "spawn_agent" => ToolPurpose::Dispatch(Dispatch {
            message: message()?,
            name: string_at(input, "task_name").ok(),
            description: None,
            inherits_turns: match input.get("task_name") {
                Some(_) => input["fork_turns"] != "none",
                None => input["fork_context"] == true,
            },
            gets_instructions: true,
            isolated: false,
        }),
        "followup_task" | "send_message" | "send_input" => ToolPurpose::Message {
            to: string_at(input, "target")?,
            message: message()?,
        },
        _ => ToolPurpose::Other,
    })
}
