//! A message's or a result's content, in the shapes of Anthropic's, OpenAI's and Google's APIs.

use std::borrow::Cow;

use serde_json::Value;

use crate::item::Part;

/// Keys whose values are a model's reasoning, which Sidelight never looks at.
const REASONING_KEYS: [&str; 7] = [
    "thinking",
    "thoughts",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "encrypted_content",
    "signature",
];

pub fn plain(text: &str) -> Vec<Part<'_>> {
    vec![Part::Text(text.into())]
}

/// The text of a value that is sent as JSON, or as it stands if it is a string.
pub fn as_json(value: &Value) -> Vec<Part<'_>> {
    match value {
        Value::String(text) => plain(text),
        other => vec![Part::Text(strings(other).into())],
    }
}

/// The same parts, as text that may not have reached the model.
pub fn uncertain(parts: Vec<Part>) -> Vec<Part> {
    let in_doubt = parts.into_iter().map(|part| match part {
        Part::Text(text) => Part::Uncertain(text),
        other => other,
    });
    in_doubt.collect()
}

/// The parts of a string, a block or a list of blocks.
pub fn parts(content: &Value) -> Vec<Part<'_>> {
    match content {
        Value::Null => Vec::new(),
        Value::String(text) => vec![Part::Text(text.into())],
        Value::Array(blocks) => blocks.iter().flat_map(parts).collect(),
        block => parts_of_block(block),
    }
}

/// All the text of a content, unless it has an image or a block that is not known.
pub fn plain_text(content: &Value) -> Option<String> {
    let texts = parts(content).into_iter().map(|part| match part {
        Part::Text(text) => Some(text),
        _ => None,
    });
    Some(texts.collect::<Option<Vec<_>>>()?.join("\n"))
}

fn parts_of_block(block: &Value) -> Vec<Part<'_>> {
    if is_reasoning(block) {
        return Vec::new();
    }
    match (block["type"].as_str(), block["text"].as_str()) {
        (None | Some("text" | "input_text" | "output_text"), Some(text)) => {
            vec![Part::Text(text.into())]
        }
        (Some("document"), _) if block["source"]["type"] == "text" => {
            parts(&block["source"]["data"])
        }
        (Some("document"), _) if block["source"]["type"] == "content" => {
            parts(&block["source"]["content"])
        }
        (Some("search_result"), _) => parts(&block["content"]),
        (Some("resource"), _) if block["resource"]["text"].is_string() => {
            parts(&block["resource"]["text"])
        }
        (Some(_), _) if block["stdout"].is_string() => ["stdout", "stderr"]
            .iter()
            .flat_map(|key| parts(&block[key]))
            .collect(),
        (
            Some(
                "image" | "image_url" | "input_image" | "document" | "file" | "input_file"
                | "input_audio",
            ),
            _,
        ) => {
            vec![Part::Media]
        }
        (Some(_), _) => vec![Part::Uncertain(strings(block).into())],
        (None, _) if block.get("inlineData").or(block.get("fileData")).is_some() => {
            vec![Part::Media]
        }
        // A harness that keeps a result as an object sends it as JSON.
        (None, _) => vec![Part::Text(strings(block).into())],
    }
}

fn is_reasoning(block: &Value) -> bool {
    matches!(
        block["type"].as_str(),
        Some("thinking" | "redacted_thinking" | "reasoning")
    ) || block["thought"] == true
}

/// Every string in a value but for reasoning, each ending its line.
pub fn strings(value: &Value) -> String {
    let mut text = String::new();
    append_strings(value, &mut text);
    text
}

fn append_strings(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => {
            text.push_str(string);
            if !string.ends_with('\n') {
                text.push('\n');
            }
        }
        Value::Array(list) => {
            for item in list {
                append_strings(item, text);
            }
        }
        Value::Object(object) if !is_reasoning(value) => {
            for (key, item) in object {
                if !REASONING_KEYS.contains(&key.as_str()) {
                    append_strings(item, text);
                }
            }
        }
        _ => {}
    }
}

/// The blocks of a content, which may be a list or a single one.
pub fn blocks(content: &Value) -> &[Value] {
    match content {
        Value::Array(blocks) => blocks,
        Value::Null => &[],
        single => std::slice::from_ref(single),
    }
}

/// The text of a string, or of a text block.
pub fn text_of(block: &Value) -> Option<&str> {
    if is_reasoning(block) {
        return None;
    }
    block.as_str().or(block["text"].as_str())
}

/// A string's text, or none for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A call's arguments, which OpenAI's APIs give as JSON in a string.
pub fn arguments(value: &Value) -> Cow<'_, Value> {
    let parsed = value
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok());
    parsed.map_or(Cow::Borrowed(value), Cow::Owned)
}
