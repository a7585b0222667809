//! A list of messages, as a program passes it to OpenAI's or Anthropic's API. Frameworks' messages are translated to these.

mod responses;

use std::{collections::HashSet, path::Path};

use serde_json::{Value, json};

use super::look_alikes;
use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    item::{AgentId, Gap, ItemKind},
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
    reader: |agent, _| Box::new(Messages::new(agent, |message| vec![message])),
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
/// The keys under which a request has its standing rules, beside its list.
const SYSTEM_KEYS: [&str; 2] = ["system", "instructions"];

fn recognises(record: &Value) -> bool {
    let is_message = ROLES.contains(&text(&record["role"]))
        && (record.get("content").is_some() || record.get("tool_calls").is_some());
    is_message || (text(&record["type"]).ends_with("_call_output") && record["call_id"].is_string())
}

/// For a translation: a message of some role.
pub(crate) fn message(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

/// For a translation: a block of an assistant's message that calls a tool.
pub(crate) fn call(id: &Value, tool: &Value, arguments: &Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": tool, "input": arguments})
}

/// For a translation: the message that gives the model a call's result.
pub(crate) fn result(id: &Value, content: impl Into<Value>) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": content.into()})
}

/// For a translation: says that the results so far were saved after the fact, and need not have been sent.
pub(crate) fn end_of_history() -> Value {
    json!({"type": "end_of_history"})
}

pub(crate) struct Messages {
    agent: AgentId,
    translate: fn(Value) -> Vec<Value>,
    /// The calls that a program of the model's made. Their results go to that program, and not into its context.
    calls_of_programs: HashSet<String>,
    is_after_call: bool,
    /// Whether the list may be a request, which was sent up to its end.
    may_be_request: bool,
    is_of_unknown_host: bool,
}

fn is_by_program(call: &Value) -> bool {
    call["caller"]["type"]
        .as_str()
        .is_some_and(|caller| caller != "direct")
}

impl Messages {
    pub fn new(agent: AgentId, translate: fn(Value) -> Vec<Value>) -> Self {
        Self {
            agent,
            translate,
            calls_of_programs: HashSet::new(),
            is_after_call: false,
            may_be_request: true,
            is_of_unknown_host: false,
        }
    }

    pub fn take_message(&mut self, builder: &mut SessionBuilder, message: &Value) {
        let agent = self.agent;
        builder.agent(agent).has_instructions = true;
        let kind = text(&message["type"]);
        let follows_call = std::mem::replace(&mut self.is_after_call, kind.ends_with("_call"));
        match (text(&message["role"]), kind) {
            _ if message.get("parts").is_some() => builder.unknown(agent, message),
            ("system" | "developer", _) => {
                builder.attachment(agent, "", content::parts(&message["content"]))
            }
            ("user", _) => self.take_user_message(builder, message),
            ("assistant", _) => self.take_assistant_message(builder, message),
            ("tool", _) if message["content"][0]["toolCallId"].is_string() => {
                for block in content::blocks(&message["content"]) {
                    self.take_vercel_result(builder, block);
                }
            }
            ("tool", _) => self.take_result(builder, message, "tool_call_id", "content"),
            ("function", _) => self.take_result(builder, message, "name", "content"),
            (_, "function_call_output" | "custom_tool_call_output") => {
                self.take_result(builder, message, "call_id", "output")
            }
            (_, kind) if kind.ends_with("_call_output") && is_by_program(message) => {
                builder.result(agent, text(&message["call_id"]), Vec::new())
            }
            (_, kind) if kind.ends_with("_call_output") => {
                responses::take_output(builder, agent, message)
            }
            (_, kind) if kind.ends_with("_call") => {
                // Calls that follow each other are of one reply.
                if !follows_call {
                    builder.reply(agent);
                }
                if matches!(kind, "function_call" | "custom_tool_call") {
                    self.take_function_call(builder, &message["call_id"], message);
                } else {
                    responses::take_call(builder, agent, message);
                }
            }
            // A host prints such events as it works, and leaves out the text of many results.
            (_, "init" | "tool_use" | "tool_result") => {
                builder.unknown(agent, message);
                builder.note_gap(agent, Gap::MissingHistory);
            }
            // The API keeps what these stand for.
            (_, "item_reference" | "compaction") => builder.note_gap(agent, Gap::MissingHistory),
            (_, "end_of_history") => self.may_be_request = false,
            _ if records::LIST_KEYS.iter().any(|key| message[key].is_array()) => {
                self.take_rest_of_document(builder, message)
            }
            _ => builder.unknown(agent, message),
        }
    }

    fn take_rest_of_document(&mut self, builder: &mut SessionBuilder, document: &Value) {
        let has_any = |keys: &[&str]| keys.iter().any(|key| !document[key].is_null());
        // A program of the user's may well keep a `session_id` and a `version`.
        self.is_of_unknown_host |= (has_any(&["sessionId"]) && has_any(&["version"]))
            || (has_any(&["sessionId", "session_id"]) && has_any(&["origin", "platform"]));
        if has_any(&["previous_response_id", "conversation", "cachedContent"]) {
            builder.note_gap(self.agent, Gap::MissingHistory);
        }
        let rules = SYSTEM_KEYS.iter().map(|key| &document[key]);
        let rules = rules.chain([&document["systemInstruction"]["parts"]]);
        builder.attachment(self.agent, "", rules.flat_map(content::parts).collect());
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

    /// The Vercel AI SDK ends its list with the results of the last step, which it has not sent.
    fn take_vercel_result(&mut self, builder: &mut SessionBuilder, block: &Value) {
        self.may_be_request = false;
        let id = text(&block["toolCallId"]);
        let output = &block["output"];
        let parts = match text(&output["type"]) {
            "content" => content::parts(&output["value"]),
            "" => content::uncertain(content::as_json(block)),
            _ => content::as_json(&output["value"]),
        };
        builder.result(self.agent, id, parts);
        if text(&output["type"]).starts_with("error") {
            builder.add(self.agent, ItemKind::Failure { id });
        }
    }

    fn take_function_call(&mut self, builder: &mut SessionBuilder, id: &Value, function: &Value) {
        if is_by_program(function) {
            self.calls_of_programs.insert(text(id).to_owned());
        }
        let given = function.get("arguments").unwrap_or(&function["input"]);
        let tool = function.get("toolName").unwrap_or(&function["name"]);
        builder.call(self.agent, text(id), text(tool), &content::arguments(given));
    }

    fn take_assistant_message(&mut self, builder: &mut SessionBuilder, message: &Value) {
        builder.reply(self.agent);
        for call in content::blocks(&message["tool_calls"]) {
            let function = call.get("function").or(call.get("custom")).unwrap_or(call);
            self.take_function_call(builder, &call["id"], function);
        }
        // The oldest form has no ids, and its results give the function's name.
        let oldest = &message["function_call"];
        if oldest.is_object() {
            self.take_function_call(builder, &oldest["name"], oldest);
        }
        for block in content::blocks(&message["content"]) {
            match text(&block["type"]) {
                "tool-call" => self.take_function_call(builder, &block["toolCallId"], block),
                kind if kind.ends_with("tool_use") => {
                    self.take_function_call(builder, &block["id"], block)
                }
                // The API ran these tools itself.
                "tool-result" => {
                    self.take_vercel_result(builder, block);
                    builder.reply(self.agent);
                }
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
                let names = [
                    &block["file"]["filename"],
                    &block["filename"],
                    &block["title"],
                ];
                let name = names.into_iter().find_map(Value::as_str);
                builder.attachment(self.agent, name.unwrap_or_default(), content::parts(block));
            }
        }
    }
}

impl Reader for Messages {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        for message in (self.translate)(records::parse(bytes)?) {
            self.take_message(builder, &message);
        }
        Ok(())
    }

    /// A list may end on a prompt or a result, as a saved request does.
    fn finish(&mut self, builder: &mut SessionBuilder, _path: &Path) {
        if self.may_be_request {
            builder.reply(self.agent);
        }
        builder.note_missing_results(self.agent);
    }

    fn refusal(&self) -> Option<&'static str> {
        self.is_of_unknown_host.then_some(look_alikes::UNKNOWN_HOST)
    }
}
