//! A list of messages, as a program passes it to OpenAI's or Anthropic's API.

use std::{collections::HashSet, path::Path};

use serde_json::Value;

use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    item::{AgentId, Gap},
    reader::{Format, Reader},
    records,
    roster::Form,
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "messages",
        name: "a list of messages",
    },
    recognises,
    reader: |agent, _| Box::new(Messages::new(agent)),
    allows_preamble: false,
    home: None,
};

const ROLES: [&str; 6] = [
    "system",
    "developer",
    "user",
    "assistant",
    "tool",
    "function",
];

fn recognises(record: &Value) -> bool {
    ROLES.contains(&text(&record["role"]))
        && (record.get("content").is_some() || record.get("tool_calls").is_some())
}

struct Messages {
    agent: AgentId,
    /// The calls that a program of the model's made. Their results go to that program, and not into its context.
    calls_of_programs: HashSet<String>,
    is_after_call: bool,
}

fn is_by_program(call: &Value) -> bool {
    call["caller"]["type"]
        .as_str()
        .is_some_and(|caller| caller != "direct")
}

impl Messages {
    fn new(agent: AgentId) -> Self {
        Self {
            agent,
            calls_of_programs: HashSet::new(),
            is_after_call: false,
        }
    }

    fn take_result(
        &self,
        builder: &mut SessionBuilder,
        result: &Value,
        id_key: &str,
        content_key: &str,
    ) {
        let id = text(&result[id_key]);
        if is_by_program(result) || self.calls_of_programs.contains(id) {
            return builder.result(self.agent, id, Vec::new());
        }
        builder.result(self.agent, id, content::parts(&result[content_key]));
    }

    fn take_function_call(&mut self, builder: &mut SessionBuilder, id: &Value, function: &Value) {
        if is_by_program(function) {
            self.calls_of_programs.insert(text(id).to_owned());
        }
        let given = function.get("arguments").unwrap_or(&function["input"]);
        builder.call(
            self.agent,
            text(id),
            text(&function["name"]),
            &content::arguments(given),
        );
    }

    fn take_assistant_message(&mut self, builder: &mut SessionBuilder, message: &Value) {
        builder.reply(self.agent);
        for call in content::blocks(&message["tool_calls"]) {
            let function = call.get("function").or(call.get("custom")).unwrap_or(call);
            self.take_function_call(builder, &call["id"], function);
        }
        // The oldest form has no ids, and its results give the function's name.
        if message["function_call"].is_object() {
            self.take_function_call(
                builder,
                &message["function_call"]["name"],
                &message["function_call"],
            );
        }
        for block in content::blocks(&message["content"]) {
            match text(&block["type"]) {
                kind if kind.ends_with("tool_use") => {
                    self.take_function_call(builder, &block["id"], block)
                }
                // The API ran these tools itself.
                kind if kind.ends_with("tool_result") => {
                    self.take_result(builder, block, "tool_use_id", "content");
                    builder.reply(self.agent);
                }
                _ => builder.answer(self.agent, content::text_of(block).unwrap_or_default()),
            }
        }
    }

    fn take_user_message(&self, builder: &mut SessionBuilder, message: &Value) {
        for block in content::blocks(&message["content"]) {
            if block["type"] == "tool_result" {
                self.take_result(builder, block, "tool_use_id", "content");
            } else if let Some(text) = content::text_of(block) {
                builder.prompt(self.agent, Some(text));
            } else {
                let name = block["file"]["filename"]
                    .as_str()
                    .or(block["title"].as_str());
                builder.attachment(self.agent, name.unwrap_or_default(), content::parts(block));
            }
        }
    }
}

impl Reader for Messages {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let message: Value = records::parse(bytes)?;
        let agent = self.agent;
        builder.agent(agent).has_instructions = true;
        let follows_call = std::mem::replace(
            &mut self.is_after_call,
            text(&message["type"]).ends_with("_call"),
        );
        match (text(&message["role"]), text(&message["type"])) {
            _ if message.get("parts").is_some() => builder.unknown(agent, &message),
            ("system" | "developer", _) => {
                builder.attachment(agent, "", content::parts(&message["content"]))
            }
            ("user", _) => self.take_user_message(builder, &message),
            ("assistant", _) => self.take_assistant_message(builder, &message),
            ("tool", _) => self.take_result(builder, &message, "tool_call_id", "content"),
            ("function", _) => self.take_result(builder, &message, "name", "content"),
            (_, "function_call" | "custom_tool_call") => {
                // Calls that follow each other are of one reply.
                if !follows_call {
                    builder.reply(agent);
                }
                self.take_function_call(builder, &message["call_id"], &message);
            }
            // A host prints such events as it works, and leaves out the text of many results.
            (_, "init" | "tool_use" | "tool_result") => {
                builder.unknown(agent, &message);
                builder.note_gap(agent, Gap::MissingHistory);
            }
            (_, "function_call_output" | "custom_tool_call_output") => {
                self.take_result(builder, &message, "call_id", "output")
            }
            // The rest of the document that holds the list.
            _ if message["messages"].is_array() => {
                builder.attachment(agent, "", content::parts(&message["system"]))
            }
            _ => builder.unknown(agent, &message),
        }
        Ok(())
    }

    /// A list may end on a prompt or a result, as a saved request does.
    fn finish(&mut self, builder: &mut SessionBuilder, _path: &Path) {
        builder.reply(self.agent);
        builder.note_missing_results(self.agent);
    }
}
