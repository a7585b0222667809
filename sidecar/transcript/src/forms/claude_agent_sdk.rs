//! The messages of the Claude Agent SDK for Python, as `dataclasses.asdict` gives them.
//!
//! They are the stream that Claude Code prints, less the names of its kinds. The SDK for TypeScript keeps those.

use std::path::Path;

use serde_json::{Value, json};

use super::claude_code;
use crate::{
    builder::SessionBuilder,
    content,
    reader::{Format, Reader},
    records,
    roster::Form,
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "claude-agent-sdk",
        name: "the Claude Agent SDK",
    },
    recognises,
    reader: |agent, path| Box::new(Sdk((claude_code::FORMAT.reader)(agent, path))),
    allows_preamble: false,
    home: None,
};

fn recognises(record: &Value) -> bool {
    record.get("type").or(record.get("role")).is_none()
        && (record["data"]["type"] == "system" || is_message(record))
}

fn is_message(record: &Value) -> bool {
    record.get("parent_tool_use_id").is_some() && record.get("content").is_some()
}

fn with_kind(block: &Value) -> Value {
    let marks = [
        ("tool_use_id", "tool_result"),
        ("input", "tool_use"),
        ("thinking", "thinking"),
        ("text", "text"),
    ];
    let mut block = block.clone();
    if let Some(keys) = block.as_object_mut()
        && let Some((_, kind)) = marks.iter().find(|(key, _)| keys.contains_key(*key))
    {
        keys.entry("type").or_insert((*kind).into());
    }
    block
}

fn as_printed(record: Value) -> Value {
    if record["data"].is_object() {
        return record["data"].clone();
    }
    if record.get("num_turns").is_some() {
        return json!({"type": "result", "subtype": record["subtype"], "is_error": record["is_error"]});
    }
    if !is_message(&record) {
        return record;
    }
    let role = if record["model"].is_string() {
        "assistant"
    } else {
        "user"
    };
    let blocks = Value::from_iter(content::blocks(&record["content"]).iter().map(with_kind));
    json!({
        "type": role,
        "session_id": content::text(&record["session_id"]),
        "parent_tool_use_id": record["parent_tool_use_id"],
        "isApiErrorMessage": !record["error"].is_null(),
        "message": {"id": record["message_id"], "model": record["model"], "content": blocks},
    })
}

struct Sdk(Box<dyn Reader>);

impl Reader for Sdk {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        self.0.take(
            builder,
            &serde_json::to_vec(&as_printed(records::parse(bytes)?))?,
        )
    }

    fn finish(&mut self, builder: &mut SessionBuilder, path: &Path) {
        self.0.finish(builder, path);
    }
}
