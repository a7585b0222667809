//! Makes one conversation of many requests to a model, each of which repeats the messages before it.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

use crate::{
    builder::SessionBuilder,
    content,
    forms::{
        google_genai,
        messages::{Messages, message},
    },
    item::AgentId,
    records::LIST_KEYS,
};

pub struct Requests {
    agent: AgentId,
    messages: Messages,
    /// The hash of each message so far, and how often it had stood in its request by then.
    known: HashSet<(u64, usize)>,
}

/// The messages in a request's body, with the rest of the body last. `None` if it is no request.
pub fn messages_in(body: &Value) -> Option<Vec<Value>> {
    let key = LIST_KEYS
        .iter()
        .find(|key| body[key].is_array() || body[key].is_string())?;
    let mut messages = match &body[key] {
        Value::String(prompt) => vec![message("user", prompt.as_str())],
        list => Vec::from_iter(
            content::blocks(list)
                .iter()
                .cloned()
                .flat_map(google_genai::translate),
        ),
    };
    if !messages.iter().all(Value::is_object) {
        return None;
    }
    let others = body
        .as_object()?
        .iter()
        .filter(|(name, _)| name != key && *name != "tools");
    let mut rest = Value::from_iter(others.map(|(name, value)| (name.clone(), value.clone())));
    rest[key] = Value::Array(Vec::new());
    messages.push(rest);
    Some(messages)
}

/// Hosts move their marks for the cache from message to message, and write one text as a string or as a block.
fn hash_texts(value: &Value, hasher: &mut DefaultHasher) {
    match value {
        Value::String(text) => text.hash(hasher),
        Value::Array(items) => items.iter().for_each(|item| hash_texts(item, hasher)),
        Value::Object(entries) => {
            for (key, item) in entries {
                if key != "cache_control" && key != "type" {
                    hash_texts(item, hasher);
                }
            }
        }
        _ => {}
    }
}

impl Requests {
    pub fn new(agent: AgentId) -> Self {
        Self {
            agent,
            messages: Messages::new(agent, |message| vec![message]),
            known: HashSet::new(),
        }
    }

    /// Adds a request that was answered.
    pub fn take_request(&mut self, builder: &mut SessionBuilder, messages: &[Value]) {
        self.take_new(builder, messages);
        builder.reply(self.agent);
    }

    /// Adds a request that failed, or that has had no answer yet.
    pub fn take_unanswered(&mut self, builder: &mut SessionBuilder, messages: &[Value]) {
        for (key, message) in keyed(messages) {
            if !self.known.contains(&key) {
                builder.unknown(self.agent, message);
            }
        }
    }

    pub fn take_new(&mut self, builder: &mut SessionBuilder, messages: &[Value]) {
        for (key, message) in keyed(messages) {
            if self.known.insert(key) {
                self.messages.take_message(builder, message);
            }
        }
    }
}

fn keyed(messages: &[Value]) -> impl Iterator<Item = ((u64, usize), &Value)> {
    let mut counts = HashMap::new();
    messages.iter().map(move |message| {
        let mut hasher = DefaultHasher::new();
        hash_texts(message, &mut hasher);
        let count = counts.entry(hasher.finish()).or_insert(0);
        *count += 1;
        ((hasher.finish(), *count), message)
    })
}
