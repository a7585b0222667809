//! Pi's sessions: a tree of entries in one file. Of a result only `content` is sent, and never `details`.

use std::{collections::HashMap, path::Path};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    builder::{Extent, SessionBuilder},
    content,
    content::text,
    files,
    item::{AgentId, Gap, ItemKind},
    places::Places,
    reader::{Candidate, Format, Home, Reader},
    records,
    roster::Form,
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "pi",
        name: "Pi",
    },
    recognises,
    reader: |_, _| Box::new(Pi::default()),
    allows_preamble: false,
    home: Some(Home {
        usual_folder: "~/.pi/agent/sessions",
        variables: &[
            ("PI_CODING_AGENT_SESSION_DIR", ""),
            ("PI_CODING_AGENT_DIR", "sessions"),
        ],
        candidates,
        session_variable: Some("PI_SESSION_ID"),
        start_folder,
        subagent_files: |_, _| Vec::new(),
    }),
};

/// Kinds of entry that hold nothing for the model.
const BOOKKEEPING: [&str; 6] = [
    "custom",
    "label",
    "model_change",
    "session_info",
    "thinking_level_change",
    "usage",
];

fn is_header(record: &Value) -> bool {
    record["type"] == "session" && record["cwd"].is_string() && record["id"].is_string()
}

fn recognises(record: &Value) -> bool {
    is_header(record)
        || (record["type"] == "message"
            && record.get("parentId").is_some()
            && record["message"]["timestamp"].is_number())
}

#[derive(Default)]
struct Pi {
    has_header: bool,
    /// The place of each entry, by its id.
    places: HashMap<String, usize>,
    /// The place of the last reply. The entries after it have had none.
    last_reply: usize,
}

impl Pi {
    fn place_of(&self, id: &Value) -> Option<usize> {
        self.places.get(id.as_str()?).copied()
    }

    fn take_message(&mut self, builder: &mut SessionBuilder, agent: AgentId, message: &Value) {
        let sent = &message["content"];
        match text(&message["role"]) {
            "system" => {
                let rules = content::strings(&json!([sent, message["sections"]]));
                let tags = rules
                    .lines()
                    .filter_map(|line| line.strip_prefix("<project_instructions path=\""));
                let paths = Vec::from_iter(tags.filter_map(|rest| rest.strip_suffix("\">")));
                builder.agent(agent).has_instructions = true;
                builder.loaded_instructions(agent, &paths, &rules);
            }
            "user" => {
                for block in content::blocks(sent) {
                    match content::text_of(block) {
                        Some(words) => builder.prompt_with_files(agent, words),
                        None => builder.attachment(agent, "", content::parts(block)),
                    }
                }
            }
            "assistant" => self.take_reply(builder, agent, message),
            "toolResult" => {
                let id = text(&message["toolCallId"]);
                builder.result(agent, id, content::parts(sent));
                if message["isError"] == true {
                    builder.add(agent, ItemKind::Failure { id });
                }
            }
            "bashExecution" if message["excludeFromContext"] == true => {}
            "bashExecution" => builder.attachment(
                agent,
                text(&message["command"]),
                content::parts(&message["output"]),
            ),
            "custom" | "hookMessage" => builder.attachment(agent, "", content::parts(sent)),
            _ => builder.unknown(agent, message),
        }
    }

    /// The host writes a message in the model's name for a request that failed too.
    fn take_reply(&mut self, builder: &mut SessionBuilder, agent: AgentId, message: &Value) {
        let blocks = content::blocks(&message["content"]);
        let has_failed = matches!(text(&message["stopReason"]), "error" | "aborted");
        let is_written = |block: &Value| block["text"] != "" && block["thinking"] != "";
        if !has_failed || blocks.iter().any(is_written) {
            self.last_reply = self.places.len();
            builder.reply(agent);
        }
        if has_failed {
            return builder.add(agent, ItemKind::Stop);
        }
        for block in blocks {
            if block["type"] == "toolCall" {
                builder.call(
                    agent,
                    text(&block["id"]),
                    text(&block["name"]),
                    &block["arguments"],
                );
            } else {
                builder.answer(agent, content::text_of(block).unwrap_or_default());
            }
        }
    }
}

impl Reader for Pi {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let entry: Value = records::parse(bytes)?;
        let agent = builder.main;
        builder.set_time(&entry["timestamp"]);
        if is_header(&entry) {
            self.has_header = true;
            builder.set_session_id(entry["id"].as_str());
            builder.set_folder(entry["cwd"].as_str());
            return Ok(());
        }
        // An entry that does not follow the one before it starts another branch.
        if entry.get("parentId").is_some()
            && self.place_of(&entry["parentId"]).unwrap_or(0) != self.places.len()
        {
            builder.add(agent, ItemKind::PossibleDrop);
        }
        if let Some(id) = entry["id"].as_str() {
            self.places.insert(id.to_owned(), self.places.len() + 1);
        }
        match text(&entry["type"]) {
            "message" => self.take_message(builder, agent, &entry["message"]),
            "custom_message" => builder.attachment(agent, "", content::parts(&entry["content"])),
            "compaction" => {
                let first_kept = self.place_of(&entry["firstKeptEntryId"]);
                let keeps_unanswered = first_kept
                    .is_some_and(|first| first <= self.last_reply + 1 && first < self.places.len());
                builder.compaction(agent, entry["summary"].as_str(), keeps_unanswered);
            }
            "context_edit" => {
                if self
                    .place_of(&entry["targetId"])
                    .is_none_or(|target| target > self.last_reply)
                {
                    builder.add(agent, ItemKind::PossibleDrop);
                }
                builder.unknown(agent, &entry["replacement"]);
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            _ => builder.unknown(agent, &entry),
        }
        Ok(())
    }

    fn finish(&mut self, builder: &mut SessionBuilder, _path: &Path) {
        if !self.has_header && builder.extent != Extent::EndOfFile {
            builder.note_gap(builder.main, Gap::MissingHistory);
        }
        builder.note_missing_results(builder.main);
    }
}

fn candidates(sessions: &Path, _places: &Places) -> Vec<Result<Candidate>> {
    Candidate::files(files::files_under(sessions, 1), ".jsonl")
}

fn start_folder(session: &Path) -> Result<Option<String>> {
    files::find_early(session, 1, |header| {
        is_header(header).then(|| text(&header["cwd"]).to_owned())
    })
}
