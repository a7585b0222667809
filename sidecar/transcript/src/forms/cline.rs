//! Cline's sessions. They look like a list of Anthropic's messages, but hold each result before Cline has cut it.
//!
//! The instruction files are not written down.

mod cutting;

use std::path::{Path, PathBuf};

use anyhow::Result;
use cutting::Cutter;
use serde_json::Value;

use crate::{
    builder::{Extent, SessionBuilder},
    content,
    content::text,
    files,
    item::{AgentId, ItemKind},
    places::Places,
    reader::{Candidate, Format, Home, Reader, read_subagent},
    records,
    roster::Form,
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "cline",
        name: "Cline",
    },
    recognises,
    reader: |agent, path| Box::new(Cline::new(agent, path)),
    allows_preamble: false,
    home: Some(Home {
        usual_folder: "~/.cline/data/sessions",
        variables: &[
            ("CLINE_SESSION_DATA_DIR", ""),
            ("CLINE_DATA_DIR", "sessions"),
            ("CLINE_DIR", "data/sessions"),
        ],
        candidates,
        session_variable: None,
        start_folder: |path| Ok(manifest(path)["cwd"].as_str().map(str::to_owned)),
        subagent_files: |_, _| Vec::new(),
    }),
};

const ENDING: &str = ".messages.json";
const DISPATCH_TOOLS: [&str; 2] = ["spawn_agent", "team_spawn_teammate"];

fn recognises(record: &Value) -> bool {
    record["role"].is_string()
        && record["id"].is_string()
        && record["ts"].is_number()
        && record["content"].is_array()
}

/// The file with another ending that Cline keeps beside a session's messages.
fn beside(path: &Path, ending: &str) -> PathBuf {
    path.with_file_name(files::unpacked_name(path).replace(ENDING, ending))
}

fn manifest(path: &Path) -> Value {
    let note = files::unpacked_name(path)
        .ends_with(ENDING)
        .then(|| files::read_note(&beside(path, ".json")));
    serde_json::from_str(&note.flatten().unwrap_or_default()).unwrap_or_default()
}

struct Cline {
    agent: AgentId,
    manifest: Value,
    cutter: Cutter,
    /// Cline writes down only its latest compaction. An earlier one shows as a request that is smaller than the last.
    was_compacted: bool,
    request_tokens: u64,
    has_submitted: bool,
}

impl Cline {
    fn new(agent: AgentId, path: &Path) -> Self {
        Self {
            agent,
            manifest: manifest(path),
            cutter: Cutter::new(),
            was_compacted: files::unpacked_name(path).ends_with(ENDING)
                && beside(path, ".compaction.json").exists(),
            request_tokens: 0,
            has_submitted: false,
        }
    }

    fn take_reply(&mut self, builder: &mut SessionBuilder, message: &Value) {
        let tokens = message["metrics"]["inputTokens"].as_u64().unwrap_or(0);
        if std::mem::replace(&mut self.request_tokens, tokens) >= tokens && self.was_compacted {
            builder.compaction(self.agent, None, false);
        }
        self.has_submitted = false;
        builder.reply(self.agent);
        for block in content::blocks(&message["content"]) {
            let (id, tool, input) = (text(&block["id"]), text(&block["name"]), &block["input"]);
            if block["type"] != "tool_use" {
                builder.answer(self.agent, content::text_of(block).unwrap_or_default());
                continue;
            }
            builder.call(self.agent, id, tool, input);
            if DISPATCH_TOOLS.contains(&tool) {
                builder.dispatch(self.agent, id, input);
            } else if tool == "submit_and_exit" {
                self.has_submitted = true;
                builder.answer(self.agent, text(&input["summary"]));
            }
        }
    }

    fn take_user_message(&mut self, builder: &mut SessionBuilder, message: &Value) {
        for block in content::blocks(&message["content"]) {
            let words = content::text_of(block).unwrap_or_default();
            let typed = words
                .strip_prefix("<user_input")
                .and_then(|rest| rest.split_once('>')?.1.strip_suffix("</user_input>"));
            if block["type"] == "tool_result" {
                self.cutter.hold(block);
            } else if block["type"] == "file" {
                builder.attachment(
                    self.agent,
                    text(&block["path"]),
                    self.cutter.attached(&block["content"]),
                );
            } else if typed.is_some() || (!words.is_empty() && !builder.has_prompt(self.agent)) {
                self.cutter.note_prompt();
                builder.prompt(self.agent, typed.or(Some(words)));
            } else {
                builder.attachment(self.agent, "", content::parts(block));
            }
        }
    }

    fn end(&mut self, builder: &mut SessionBuilder) {
        self.cutter.send(builder, self.agent);
        if self.has_submitted {
            builder.add(self.agent, ItemKind::Stop);
        }
    }
}

impl Reader for Cline {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let message: Value = records::parse(bytes)?;
        builder.set_folder(self.manifest["cwd"].as_str());
        builder.set_branch(self.manifest["metadata"]["git"]["branch"].as_str());
        builder.set_time(&message["ts"]);
        if message["role"] == "assistant" {
            self.cutter.send(builder, self.agent);
        }
        match text(&message["role"]) {
            _ if message["metadata"]["displayRole"] == "error" => {
                builder.add(self.agent, ItemKind::Stop)
            }
            _ if message["metadata"]["displayOnly"] == true => {}
            "assistant" => self.take_reply(builder, &message),
            "user" => self.take_user_message(builder, &message),
            // The rest of the document that holds the list.
            _ if message["messages"].is_array() => {
                builder.set_session_id(message["sessionId"].as_str())
            }
            _ => builder.unknown(self.agent, &message),
        }
        Ok(())
    }

    fn finish(&mut self, builder: &mut SessionBuilder, path: &Path) {
        self.end(builder);
        if builder.extent != Extent::Whole || !is_main(path) {
            return;
        }
        let Some(folder) = path.parent() else {
            return;
        };
        for file in files::files_under(folder, 0)
            .into_iter()
            .filter(|file| file != path)
        {
            let Some(id) = files::unpacked_name(&file).strip_suffix(ENDING) else {
                continue;
            };
            // Nothing says which call started which, and no count depends on it.
            let dispatched =
                builder.find_agent(|agent| agent.dispatch.is_some() && agent.id.is_none());
            let subagent = dispatched.unwrap_or_else(|| builder.add_subagent(self.agent));
            builder.agent(subagent).id = Some(id.to_owned());
            builder.agent(subagent).labels.clear();
            let mut reader = Self::new(subagent, &file);
            read_subagent(&mut reader, builder, subagent, &file);
            reader.end(builder);
        }
    }
}

/// The main agent's messages have the name of their folder.
fn is_main(path: &Path) -> bool {
    files::unpacked_name(path).strip_suffix(ENDING) == path.parent().map(files::file_name)
}

fn candidates(sessions: &Path, _places: &Places) -> Vec<Result<Candidate>> {
    Candidate::files(
        files::files_under(sessions, 1)
            .into_iter()
            .filter(|path| is_main(path)),
        ENDING,
    )
}
