//! Pydantic AI's messages, as `all_messages_json` gives them.

use serde_json::{Value, json};

use super::messages::{Messages, call, end_of_history, message, result};
use crate::{content, content::text, reader::Format, roster::Form};

pub const FORMAT: Format = Format {
    form: Form {
        code: "pydantic-ai",
        name: "Pydantic AI",
    },
    recognises,
    reader: |agent, _| Box::new(Messages::new(agent, translate)),
    allows_preamble: false,
    home: None,
};

fn recognises(record: &Value) -> bool {
    matches!(text(&record["kind"]), "request" | "response")
        && record["parts"][0]["part_kind"].is_string()
}

fn translate(record: Value) -> Vec<Value> {
    if !record["parts"].is_array() {
        return vec![record];
    }
    let mut messages = Vec::new();
    if record["kind"] == "response" {
        messages.push(message("assistant", Value::Null));
    } else if record["instructions"].is_string() {
        messages.push(message("system", record["instructions"].clone()));
    }
    messages.extend(
        content::blocks(&record["parts"])
            .iter()
            .filter_map(translate_part),
    );
    // A run adds each response to its history. So a request that ends one was not answered, and mostly not sent.
    if record["run_id"].is_string() {
        messages.push(end_of_history());
    }
    messages
}

fn translate_part(part: &Value) -> Option<Value> {
    let (id, given) = (&part["tool_call_id"], &part["content"]);
    Some(match text(&part["part_kind"]) {
        "thinking" => return None,
        "system-prompt" => message("system", given.clone()),
        "user-prompt" => message(
            "user",
            Value::from_iter(content::blocks(given).iter().map(block)),
        ),
        "text" => message("assistant", given.clone()),
        "tool-call" | "builtin-tool-call" => {
            message("assistant", call(id, &part["tool_name"], &part["args"]))
        }
        "tool-return" | "builtin-tool-return" | "retry-prompt" => result(
            id,
            Value::from_iter(content::blocks(given).iter().map(block)),
        ),
        _ => part.clone(),
    })
}

fn block(value: &Value) -> Value {
    let kind = text(&value["kind"]);
    if kind == "binary" || kind.ends_with("-url") {
        return json!({"type": "file"});
    }
    value
        .as_str()
        .map_or_else(|| content::strings(value), str::to_owned)
        .into()
}
