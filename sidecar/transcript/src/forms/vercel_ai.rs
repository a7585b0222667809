//! The Vercel AI SDK's UI messages. Its model messages are a plain list of messages.

use serde_json::Value;

use super::messages::{Messages, call, end_of_history, message, result};
use crate::{content, content::text, reader::Format, roster::Form};

pub const FORMAT: Format = Format {
    form: Form {
        code: "vercel-ai",
        name: "the Vercel AI SDK",
    },
    recognises,
    reader: |agent, _| Box::new(Messages::new(agent, translate)),
    allows_preamble: false,
    home: None,
};

fn recognises(record: &Value) -> bool {
    let first = &record["parts"][0];
    let is_own_part = match text(&first["type"]) {
        "text" => first["text"].is_string(),
        kind => matches!(kind, "step-start" | "file"),
    };
    record["role"].is_string() && record["id"].is_string() && is_own_part
}

fn translate(record: Value) -> Vec<Value> {
    let Some(parts) = record["parts"].as_array() else {
        return vec![record];
    };
    // The app writes these for its own screen.
    let mut parts = parts.clone();
    parts.retain(|part| !text(&part["type"]).starts_with("data-"));
    if record["role"] != "assistant" {
        return vec![message(text(&record["role"]), parts)];
    }
    let mut messages = Vec::new();
    // One message holds all the steps of a turn, and a step's results go to the next.
    for step in parts
        .split(|part| part["type"] == "step-start")
        .filter(|step| !step.is_empty())
    {
        let mut blocks = Vec::new();
        let mut results = Vec::new();
        for part in step {
            let id = &part["toolCallId"];
            let Some(tool) = part["toolName"]
                .as_str()
                .or(text(&part["type"]).strip_prefix("tool-"))
            else {
                blocks.push(part.clone());
                continue;
            };
            blocks.push(call(id, &tool.into(), &part["input"]));
            let output = part.get("output").or(part.get("errorText"));
            results.extend(output.map(|output| result(id, content::strings(output))));
        }
        messages.push(message("assistant", blocks));
        messages.extend(results);
    }
    messages.push(end_of_history());
    messages
}
