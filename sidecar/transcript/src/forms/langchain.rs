//! LangChain's and LangGraph's messages, as `messages_to_dict`, `dumpd` or `model_dump` gives them.

use serde_json::Value;

use super::messages::{Messages, call, end_of_history, message, result};
use crate::{content, content::text, reader::Format, roster::Form};

pub const FORMAT: Format = Format {
    form: Form {
        code: "langchain",
        name: "LangChain",
    },
    recognises,
    reader: |agent, _| Box::new(Messages::new(agent, translate)),
    allows_preamble: false,
    home: None,
};

/// The message's own fields, and its kind. Its `artifact` is not sent.
fn fields(record: &Value) -> (&Value, &str) {
    let fields = record
        .get("kwargs")
        .or(record.get("data"))
        .unwrap_or(record);
    (
        fields,
        fields["type"].as_str().unwrap_or(text(&record["type"])),
    )
}

fn recognises(record: &Value) -> bool {
    let (fields, kind) = fields(record);
    let is_plain_kind = matches!(kind, "human" | "ai");
    let is_shared_kind = matches!(kind, "system" | "tool")
        && (record.get("lc").is_some() || fields.get("additional_kwargs").is_some());
    fields.get("content").is_some() && (is_plain_kind || is_shared_kind)
}

fn translate(record: Value) -> Vec<Value> {
    let (fields, kind) = fields(&record);
    let content = fields["content"].clone();
    vec![match kind {
        "human" | "HumanMessageChunk" => message("user", content),
        "system" => message("system", content),
        // LangGraph numbers the messages of its state, which ends on a result if the graph was stopped.
        "tool" if fields["id"].is_string() => {
            return vec![result(&fields["tool_call_id"], content), end_of_history()];
        }
        "tool" => result(&fields["tool_call_id"], content),
        "ai" | "AIMessageChunk" => {
            // Some providers' calls stand among the blocks too.
            let mut blocks = content::blocks(&content).to_vec();
            blocks.retain(|block| block["type"] != "tool_use");
            let calls = content::blocks(&fields["tool_calls"]).iter();
            blocks.extend(calls.map(|made| call(&made["id"], &made["name"], &made["args"])));
            message("assistant", blocks)
        }
        _ => record.clone(),
    }]
}
