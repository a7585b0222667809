//! OpenTelemetry spans, by the GenAI or the OpenInference conventions: as OTLP JSON, or one span to a record.
//!
//! Only the spans of calls of a model are read. What a tool's span says that it returned need not have been sent.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Map, Value, json};

use super::messages::{call, message, result};
use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    item::{AgentId, Gap},
    reader::{Format, Reader},
    records,
    requests::{Requests, messages_in},
    roster::Form,
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "spans",
        name: "OpenTelemetry spans",
    },
    recognises,
    reader: |agent, _| {
        Box::new(Spans {
            agent,
            requests: Requests::new(agent),
            has_model_span: false,
        })
    },
    allows_preamble: false,
    home: None,
};

const MODEL_OPERATIONS: [&str; 3] = ["chat", "generate_content", "text_completion"];
/// OpenInference puts this in the place of what it was told to hide.
const HIDDEN: &str = "__REDACTED__";

fn recognises(record: &Value) -> bool {
    let ids = [
        &record["traceId"],
        &record["trace_id"],
        &record["context"]["trace_id"],
    ];
    record["resourceSpans"].is_array()
        || (record.get("attributes").is_some() && ids.iter().any(|id| id.is_string()))
}

struct Spans {
    agent: AgentId,
    requests: Requests,
    has_model_span: bool,
}

impl Spans {
    fn take_span(&mut self, builder: &mut SessionBuilder, span: &Value) {
        let attributes = match &span["attributes"] {
            Value::Array(pairs) => &of_pairs(pairs),
            plain => plain,
        };
        let (sent, replies) =
            if MODEL_OPERATIONS.contains(&text(&attributes["gen_ai.operation.name"])) {
                (
                    gen_ai_input(attributes),
                    gen_ai_messages(&attributes["gen_ai.output.messages"]),
                )
            } else if attributes["openinference.span.kind"] == "LLM" {
                (
                    open_inference_input(span, attributes),
                    flattened(attributes, "llm.output_messages."),
                )
            } else {
                return;
            };
        self.has_model_span = true;
        let milliseconds = text(&span["startTimeUnixNano"])
            .parse::<i64>()
            .map(|time| time / 1_000_000);
        builder.set_time(&milliseconds.map_or(span["start_time"].clone(), Value::from));
        builder.set_session_id(
            attributes["gen_ai.conversation.id"]
                .as_str()
                .or(attributes["session.id"].as_str()),
        );
        let Some(sent) = sent else {
            builder.unknown(self.agent, attributes);
            return builder.note_gap(self.agent, Gap::MissingHistory);
        };
        let statuses = [
            &span["status"]["code"],
            &span["status"]["status_code"],
            &span["status_code"],
        ];
        let is_error = |status: &Value| *status == 2 || text(status).ends_with("ERROR");
        if statuses.into_iter().any(is_error) || attributes["error.type"].is_string() {
            return self.requests.take_unanswered(builder, &sent);
        }
        self.requests.take_request(builder, &sent);
        self.requests
            .take_new(builder, &replies.unwrap_or_default());
    }
}

impl Reader for Spans {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let record: Value = records::parse(bytes)?;
        self.take_span(builder, &record);
        let resources = content::blocks(&record["resourceSpans"]).iter();
        let scopes = resources.flat_map(|resource| content::blocks(&resource["scopeSpans"]));
        let mut spans = Vec::from_iter(scopes.flat_map(|scope| content::blocks(&scope["spans"])));
        spans.sort_by_key(|span| text(&span["startTimeUnixNano"]));
        for span in spans {
            self.take_span(builder, span);
        }
        Ok(())
    }

    fn finish(&mut self, builder: &mut SessionBuilder, _path: &Path) {
        builder.note_missing_results(self.agent);
    }

    fn refusal(&self) -> Option<&'static str> {
        (!self.has_model_span).then_some("none of its spans is of a call of a model, by the GenAI or the OpenInference conventions")
    }
}

fn of_pairs(pairs: &[Value]) -> Value {
    Value::from_iter(
        pairs
            .iter()
            .map(|pair| (text(&pair["key"]), of_otlp(&pair["value"]))),
    )
}

/// OTLP wraps each value in an object whose one key names its type.
fn of_otlp(value: &Value) -> Value {
    match value.as_object().and_then(|wrapped| wrapped.iter().next()) {
        Some((kind, list)) if kind == "arrayValue" => content::blocks(&list["values"])
            .iter()
            .map(of_otlp)
            .collect(),
        Some((kind, list)) if kind == "kvlistValue" => of_pairs(content::blocks(&list["values"])),
        Some((_, plain)) => plain.clone(),
        None => Value::Null,
    }
}

/// `None` unless the span has the messages' text. Instrumentations leave that out until they are asked for it.
fn gen_ai_input(attributes: &Value) -> Option<Vec<Value>> {
    let rules = content::arguments(&attributes["gen_ai.system_instructions"]);
    let mut messages = vec![message(
        "system",
        Value::from_iter(
            content::blocks(&rules)
                .iter()
                .map(|part| part.get("content").unwrap_or(part).clone()),
        ),
    )];
    messages.extend(gen_ai_messages(&attributes["gen_ai.input.messages"])?);
    Some(messages)
}

fn gen_ai_messages(attribute: &Value) -> Option<Vec<Value>> {
    let mut messages = Vec::new();
    for sent in content::arguments(attribute).as_array()? {
        let mut blocks = Vec::new();
        for part in sent["parts"].as_array()? {
            match text(&part["type"]) {
                "text" => blocks.push(part.get("content")?.clone()),
                "tool_call" => blocks.push(call(&part["id"], &part["name"], &part["arguments"])),
                "tool_call_response" => {
                    let response = part.get("response").or(part.get("result"))?;
                    messages.push(result(&part["id"], content::strings(response)));
                }
                _ => blocks.push(part.clone()),
            }
        }
        if !blocks.is_empty() {
            messages.push(message(text(&sent["role"]), blocks));
        }
    }
    Some(messages)
}

/// `None` unless the span has all of the request.
fn open_inference_input(span: &Value, attributes: &Value) -> Option<Vec<Value>> {
    let body = &attributes["input.value"];
    if !text(body).contains(HIDDEN)
        && let Some(messages) = messages_in(&content::arguments(body))
    {
        return Some(messages);
    }
    // An SDK keeps 128 attributes of a span, and drops the oldest.
    let dropped = [
        &span["droppedAttributesCount"],
        &span["dropped_attributes_count"],
    ];
    if dropped.iter().any(|count| count.as_u64() > Some(0)) {
        return None;
    }
    flattened(attributes, "llm.input_messages.")
}

/// OpenInference's messages, each field of which is an attribute of its own. `None` if some are missing or hidden.
fn flattened(attributes: &Value, prefix: &str) -> Option<Vec<Value>> {
    let mut messages = Vec::new();
    for fields in numbered(attributes.as_object()?, prefix)? {
        let field = |name: &str| fields.get(name).unwrap_or(&Value::Null);
        let mut blocks = content::blocks(field("message.content")).to_vec();
        for part in numbered(&fields, "message.contents.").unwrap_or_default() {
            if part
                .get("message_content.type")
                .is_none_or(|kind| kind != "reasoning")
            {
                blocks.push(
                    part.get("message_content.text")
                        .cloned()
                        .unwrap_or(json!({"type": "image"})),
                );
            }
        }
        if blocks.iter().any(|block| block == HIDDEN) {
            return None;
        }
        for made in numbered(&fields, "message.tool_calls.").unwrap_or_default() {
            let made = Value::Object(made);
            blocks.push(call(
                &made["tool_call.id"],
                &made["tool_call.function.name"],
                &made["tool_call.function.arguments"],
            ));
        }
        messages.push(match field("message.role").as_str()? {
            "tool" => result(field("message.tool_call_id"), blocks),
            "model" => message("assistant", blocks),
            role => message(role, blocks),
        });
    }
    Some(messages)
}

/// The list whose keys are `PREFIX0.name`, `PREFIX1.name` and so on. `None` if it is empty, or a number is left out.
fn numbered(attributes: &Map<String, Value>, prefix: &str) -> Option<Vec<Map<String, Value>>> {
    let mut items: BTreeMap<usize, Map<String, Value>> = BTreeMap::new();
    for (key, value) in attributes {
        if let Some((number, name)) = key
            .strip_prefix(prefix)
            .and_then(|rest| rest.split_once('.'))
        {
            items
                .entry(number.parse().ok()?)
                .or_default()
                .insert(name.to_owned(), value.clone());
        }
    }
    (*items.last_key_value()?.0 == items.len() - 1).then(|| items.into_values().collect())
}
