//! Codex's hooks.

use anyhow::Result;
use serde_json::Value;

use super::{OWN_TOOLS, shared_moment, text};
use crate::agents::moment::{Dispatch, Given, Moment, Origin, Output, Purpose};

pub fn moments(payload: &Value) -> Result<Vec<Moment>> {
    if payload["hook_event_name"] != "PostToolUse" {
        return Ok(shared_moment(payload, purpose)?.into_iter().collect());
    }
    Ok(vec![Moment::Result { call: text(payload, "tool_use_id")?, given: given(payload)? }])
}

pub fn origin(payload: &Value) -> Option<Origin> {
    let file = payload["agent_transcript_path"].as_str().or(payload["transcript_path"].as_str())?.into();
    Some(Origin { file, pointer: "/payload/agent_path" })
}

fn purpose(tool: &str, input: &Value) -> Result<Purpose> {
    Ok(match tool.trim_start_matches("collaboration") {
        "spawn_agent" => Purpose::Dispatch(Dispatch {
            message: text(input, "message")?,
            name: text(input, "task_name").ok(),
            inherits_turns: input["fork_turns"] != "none",
            gets_instructions: true,
        }),
        "followup_task" | "send_message" | "send_input" => {
            Purpose::Message { to: text(input, "target")?, message: text(input, "message")? }
        }
        _ => Purpose::Other,
    })
}

fn given(payload: &Value) -> Result<Given> {
    let (tool, input) = (text(payload, "tool_name")?, &payload["tool_input"]);
    Ok(match tool.as_str() {
        "Bash" => Given::Shell {
            command: text(input, "command")?,
            folder: None,
            output: output(text(payload, "tool_response")?),
        },
        "apply_patch" => {
            let patch = text(input, "command")?;
            let named = patch.lines().filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(": ")?.1.into()));
            Given::Files { paths: named.collect() }
        }
        "update_plan" => Given::Nothing,
        tool if ["collaboration", "clock", OWN_TOOLS].iter().any(|start| tool.starts_with(start)) => Given::Nothing,
        _ => Given::Unknown,
    })
}

/// Long output loses its middle, and gains two lines of warning.
fn output(output: String) -> Output {
    let body =
        output.strip_prefix("Warning: truncated output").and_then(|rest| rest.split_once("\n\n")).map(|parts| parts.1);
    match body.and_then(|body| body.split_once(" truncated…")) {
        Some((head, tail)) => Output {
            head: head.rsplit_once('…').map_or(head, |parts| parts.0).to_owned(),
            tail: Some(tail.to_owned()),
        },
        None => Output { head: output, tail: None },
    }
}
