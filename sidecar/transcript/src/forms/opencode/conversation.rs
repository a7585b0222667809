//! One agent's messages and their parts, which are the same in opencode's database and in its export.

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    item::{AgentId, ItemKind, Part},
    roster::Form,
};

/// Kinds of part that hold nothing for the model.
const BOOKKEEPING: [&str; 8] = [
    "agent",
    "patch",
    "reasoning",
    "retry",
    "snapshot",
    "step-finish",
    "step-start",
    "subtask",
];

/// The model that sums up a conversation gets this many characters of each result.
const SUMMED_UP_CHARACTERS: usize = 2000;

/// A result that is too long for the summary, and that no step has got yet.
struct LongResult {
    message: usize,
    call: String,
    tool: String,
    start: String,
}

pub const FORM: Form = Form {
    code: "opencode",
    name: "opencode",
};

pub const KILO: Form = Form {
    code: "kilo",
    name: "Kilo",
};

pub struct Conversation {
    agent: AgentId,
    /// The place of each message, by its id.
    places: HashMap<String, usize>,
    messages: usize,
    /// The latest message.
    info: Value,
    /// Whether the model has written anything in this step.
    has_replied: bool,
    long_results: Vec<LongResult>,
    /// The place of the last message that had something for the model.
    last_input: usize,
    /// The place of the first message that the latest compaction keeps as it stands.
    tail: Option<usize>,
}

impl Conversation {
    pub fn new(agent: AgentId) -> Self {
        Self {
            agent,
            places: HashMap::new(),
            messages: 0,
            info: Value::Null,
            has_replied: false,
            long_results: Vec::new(),
            last_input: 0,
            tail: None,
        }
    }

    pub fn start_message(&mut self, builder: &mut SessionBuilder, id: &str, info: Value) {
        self.end_message(builder);
        builder.set_time(&info["time"]["created"]);
        self.messages += 1;
        self.places.insert(id.to_owned(), self.messages);
        self.info = info;
        self.has_replied = false;
    }

    pub fn end_message(&mut self, builder: &mut SessionBuilder) {
        let error = &std::mem::take(&mut self.info)["error"];
        if error.is_object() {
            builder.add(self.agent, ItemKind::Stop);
            // Later requests leave out a message that failed, unless the user broke it off.
            if error["name"] != "MessageAbortedError" && self.last_input == self.messages {
                builder.add(self.agent, ItemKind::PossibleDrop);
            }
        }
    }

    pub fn take_part(&mut self, builder: &mut SessionBuilder, part: &Value) {
        let agent = self.agent;
        let kind = text(&part["type"]);
        let is_from_user = self.info["role"] == "user";
        if kind == "step-start" {
            self.has_replied = false;
        } else if !is_from_user && matches!(kind, "text" | "reasoning" | "tool" | "step-finish") {
            self.start_reply(builder);
        }
        if kind == "tool" || (is_from_user && kind != "compaction") {
            self.last_input = self.messages;
        }
        match kind {
            "text" if part["ignored"] == true => {}
            "text" if !is_from_user && self.info["summary"] == true => {}
            "text" if !is_from_user => builder.answer(agent, text(&part["text"])),
            "text" if part["synthetic"] == true => {
                builder.attachment(agent, "", content::plain(text(&part["text"])))
            }
            "text" => builder.prompt(agent, Some(text(&part["text"]))),
            // The text of such a file follows in a part of its own.
            "file"
                if matches!(
                    text(&part["mime"]),
                    "text/plain" | "application/x-directory"
                ) => {}
            "file" => builder.attachment(agent, text(&part["source"]["path"]), vec![Part::Media]),
            "tool" => self.take_tool(builder, part),
            // The turn that was too large is left out of the summary, and its prompt is sent again.
            "compaction" if part["overflow"] == true => {
                self.long_results.clear();
                builder.add(agent, ItemKind::PossibleDrop);
            }
            "compaction" => self.tail = self.places.get(text(&part["tail_start_id"])).copied(),
            kind if BOOKKEEPING.contains(&kind) => {}
            _ => builder.unknown(agent, part),
        }
    }

    fn start_reply(&mut self, builder: &mut SessionBuilder) {
        if std::mem::replace(&mut self.has_replied, true) {
            return;
        }
        if self.info["summary"] == true {
            let is_kept = |message: usize| self.tail.is_some_and(|tail| tail <= message);
            for result in self
                .long_results
                .extract_if(.., |result| !is_kept(result.message))
            {
                builder.replace_result(
                    self.agent,
                    &result.call,
                    output_parts(&result.tool, &result.start),
                );
            }
            builder.add(self.agent, ItemKind::Compaction { summary: None });
            // What is kept as it stands goes to the next step, and not into the summary.
            if is_kept(self.last_input) {
                return;
            }
        }
        self.long_results.clear();
        builder.reply(self.agent);
    }

    fn take_tool(&mut self, builder: &mut SessionBuilder, part: &Value) {
        let agent = self.agent;
        let id = text(&part["callID"]);
        let tool = text(&part["tool"]);
        let state = &part["state"];
        builder.call(agent, id, tool, &state["input"]);
        if tool == "task" {
            take_dispatch(
                builder,
                agent,
                id,
                state,
                state["metadata"]["sessionId"].as_str(),
            );
        }
        let mut parts = match state["output"].as_str() {
            Some(output) => output_parts(tool, output),
            None => content::parts(&state["output"]),
        };
        let output = text(&state["output"]);
        if let Some((end, _)) = output.char_indices().nth(SUMMED_UP_CHARACTERS) {
            self.long_results.push(LongResult {
                message: self.messages,
                call: id.to_owned(),
                tool: tool.to_owned(),
                start: format!("{}…", &output[..end]),
            });
        }
        let loaded = content::blocks(&state["metadata"]["loaded"]).iter();
        let loaded = loaded.filter_map(|path| Some((path.as_str()?.into(), None)));
        builder.agent(agent).loaded.extend(loaded);
        parts.extend(content::parts(&state["error"]));
        // What a command had printed when it was stopped is sent by some versions.
        if state["status"] == "error" {
            builder.add(agent, ItemKind::Failure { id });
            parts.push(Part::Uncertain(text(&state["metadata"]["output"]).into()));
        }
        parts.extend(
            content::blocks(&state["attachments"])
                .iter()
                .map(|_| Part::Media),
        );
        builder.result(agent, id, parts);
        // The host ends the turn there, with the results of the whole step unsent.
        if text(&state["error"]).starts_with("The user rejected permission") {
            builder.add(agent, ItemKind::Stop);
        }
    }
}

/// Sets the read tool's numbered lines apart from the tags and the notes around them.
fn output_parts<'a>(tool: &str, output: &'a str) -> Vec<Part<'a>> {
    let ("read", Some((head, rest))) = (tool, output.split_once("<content>\n")) else {
        return vec![Part::Text(output.into())];
    };
    let (listing, notes) = rest.split_once("\n\n(").unwrap_or((rest, ""));
    vec![
        Part::Aside(head),
        Part::Text(listing.into()),
        Part::Aside(notes),
    ]
}

/// `session` is the subagent's, if it has started.
pub fn take_dispatch(
    builder: &mut SessionBuilder,
    agent: AgentId,
    call: &str,
    state: &Value,
    session: Option<&str>,
) {
    let is_known = session.is_some()
        && builder
            .find_agent(|known| known.id.as_deref() == session)
            .is_some();
    let never_started = session.is_none() && state["status"] == "error";
    if !is_known && !never_started {
        let child = builder.dispatch(agent, call, &state["input"]);
        builder.agent(child).id = session.map(str::to_owned);
    }
}
