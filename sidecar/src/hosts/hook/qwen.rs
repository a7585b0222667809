//! Qwen Code's hooks, which are mostly Claude Code's.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Dispatch, DispatchNote, HookCall, HostEvent, HostSession, ToolPurpose, shared_call,
    shared_event, shared_result, string_at,
};

pub fn parse(payload: &Value) -> Result<HookCall> {
    let mut call = shared_call(payload, Vec::from_iter(event(payload)?))?;
    let id = string_at(payload, "session_id")?;
    // A subagent's hooks name the session's transcript, even at its stop.
    if let (Some(agent), Some(chat)) = (&call.agent, payload["transcript_path"].as_str()) {
        let project = Path::new(chat).ancestors().nth(2).unwrap_or(Path::new(""));
        let own = |ending: &str| project.join(format!("subagents/{id}/agent-{agent}.{ending}"));
        call.dispatch_note = Some(DispatchNote {
            file: own("meta.json"),
            pointer: "/toolUseId",
        });
        call.transcript = Some(own("jsonl"));
    }
    call.host_session = Some(HostSession {
        id,
        is_new_process: payload["source"] == "startup",
    });
    Ok(call)
}

fn event(payload: &Value) -> Result<Option<HostEvent>> {
    // The transcript knows a call by the model's id for it, and `tool_use_id` is another.
    let call = |response: &Value| {
        json!({
            "hook_event_name": payload["hook_event_name"],
            "tool_use_id": payload.get("tool_call_id").unwrap_or(&payload["tool_use_id"]),
            "tool_name": payload["tool_name"],
            "tool_input": payload["tool_input"],
            "tool_response": response,
        })
    };
    match payload["hook_event_name"].as_str() {
        Some("InstructionsLoaded") => Ok(Some(HostEvent::Loaded {
            path: string_at(payload, "file_path")?.into(),
        })),
        Some("UserPromptSubmit") => {
            // This hook comes before every request. `prompt` is empty for one of results, and has any attached files.
            let sent = string_at(payload, "prompt")?;
            let typed = sent
                .split("\n--- Content from referenced files ---")
                .next()
                .unwrap_or_default();
            Ok(
                match payload["submitted_prompt"].as_str().unwrap_or(typed) {
                    "" => None,
                    text if text.contains("<task-notification>") => {
                        Some(HostEvent::SubagentAnswered)
                    }
                    text => Some(HostEvent::Prompt {
                        text: text.to_owned(),
                    }),
                },
            )
        }
        Some("PreToolUse") => shared_event(&call(&Value::Null), purpose),
        Some("PostToolUse") => {
            shared_result(&call(&payload["tool_response"]["llmContent"]), true).map(Some)
        }
        _ => shared_event(payload, purpose),
    }
}

fn purpose(tool: &str, input: &Value) -> Result<ToolPurpose> {
    Ok(match tool {
        "agent" => ToolPurpose::Dispatch(Dispatch {
            message: string_at(input, "prompt")?,
            name: None,
            description: string_at(input, "description").ok(),
            inherits_turns: input["subagent_type"] == "fork",
            gets_instructions: true,
            isolated: !input["isolation"].is_null(),
        }),
        "send_message" if input["task_id"].is_string() => ToolPurpose::Message {
            to: string_at(input, "task_id")?,
            message: string_at(input, "message")?,
        },
        _ => ToolPurpose::Other,
    })
}
