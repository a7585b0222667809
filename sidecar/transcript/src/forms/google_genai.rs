//! The contents that Google's API takes, as its SDKs for Python and JavaScript save them.

use serde_json::{Value, json};

use super::messages::{Messages, call, message, result};
use crate::{content, content::text, reader::Format, roster::Form};

pub const FORMAT: Format = Format {
    form: Form {
        code: "google-genai",
        name: "google-genai",
    },
    recognises,
    reader: |agent, _| Box::new(Messages::new(agent, translate)),
    allows_preamble: false,
    home: None,
};

const PART_KEYS: [&str; 7] = [
    "text",
    "function_call",
    "functionCall",
    "function_response",
    "functionResponse",
    "inline_data",
    "inlineData",
];

fn recognises(record: &Value) -> bool {
    let first = &record["parts"][0];
    matches!(text(&record["role"]), "user" | "model")
        && first.get("type").is_none()
        && PART_KEYS.iter().any(|key| first.get(key).is_some())
}

/// Python spells a key in one way, and the API in the other. `model_dump` writes every key, most of them as null.
fn field<'a>(part: &'a Value, keys: [&str; 2]) -> Option<&'a Value> {
    keys.iter()
        .map(|key| &part[key])
        .find(|value| !value.is_null())
}

pub(crate) fn translate(record: Value) -> Vec<Value> {
    let Some(parts) = record["parts"].as_array() else {
        return vec![record];
    };
    let mut blocks = Vec::new();
    let mut messages = Vec::new();
    let mut functions = 0;
    // Calls mostly have no ids. Their responses come in the same order.
    let mut id_of = |function: &Value| {
        functions += 1;
        let by_place = || format!("{} {functions}", function["name"]);
        Value::from(function["id"].as_str().map_or_else(by_place, str::to_owned))
    };
    for part in parts.iter().filter(|part| part["thought"] != true) {
        if let Some(function) = field(part, ["function_call", "functionCall"]) {
            blocks.push(call(&id_of(function), &function["name"], &function["args"]));
        } else if let Some(function) = field(part, ["function_response", "functionResponse"]) {
            messages.push(result(
                &id_of(function),
                content::strings(&function["response"]),
            ));
        } else if part["text"].is_string() {
            blocks.push(part["text"].clone());
        } else if field(part, ["inline_data", "inlineData"])
            .or(field(part, ["file_data", "fileData"]))
            .is_some()
        {
            blocks.push(json!({"type": "file"}));
        } else {
            messages.push(json!({"unknown": part}));
        }
    }
    if record["role"] == "model" {
        messages.insert(0, message("assistant", blocks));
    } else {
        messages.push(message("user", blocks));
    }
    messages
}
