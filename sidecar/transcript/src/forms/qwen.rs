//! Qwen Code's chats. Their records look like Claude Code's, but each message is in Google's form.
//!
//! Only `message` holds what the model got. `toolCallResult` is for the screen. The instruction files are not written down.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::{
    builder::{Extent, SessionBuilder},
    content,
    content::text,
    files,
    item::{AgentId, Gap, ItemKind, Part},
    places::Places,
    reader::{Candidate, Format, Home, Reader, read_subagent},
    records,
    roster::Form,
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "qwen",
        name: "Qwen Code",
    },
    recognises,
    reader: |agent, _| Box::new(Qwen::new(agent)),
    allows_preamble: false,
    home: Some(Home {
        usual_folder: "~/.qwen/projects",
        variables: &[("QWEN_RUNTIME_DIR", "projects"), ("QWEN_HOME", "projects")],
        candidates,
        session_variable: Some("QWEN_CODE_SESSION_ID"),
        start_folder,
        subagent_files: |_, _| Vec::new(),
    }),
};

const DISPATCH_TOOLS: [&str; 2] = ["agent", "task"];
const REFERENCED_FILES: &str = "--- Content from referenced files ---";
/// Kinds of system record that hold nothing for the model.
const BOOKKEEPING: [&str; 5] = [
    "at_command",
    "attribution_snapshot",
    "custom_title",
    "file_history_snapshot",
    "ui_telemetry",
];

fn recognises(record: &Value) -> bool {
    record["uuid"].is_string()
        && record["type"].is_string()
        && record["message"]["parts"].is_array()
}

struct Qwen {
    agent: AgentId,
    has_records: bool,
}

impl Qwen {
    fn new(agent: AgentId) -> Self {
        Self {
            agent,
            has_records: false,
        }
    }

    fn take_user_message(&self, builder: &mut SessionBuilder, record: &Value) {
        let is_typed = record["provenance"]
            .as_str()
            .is_none_or(|source| source == "real_user");
        // After the prompt come the files that it attaches, each behind a part that names it.
        let mut attached = (!is_typed).then_some("");
        for part in content::blocks(&record["message"]["parts"]) {
            let words = content::text_of(part).unwrap_or_default().trim();
            let named = words
                .strip_prefix("Content from ")
                .and_then(|rest| rest.strip_suffix(':'));
            if let Some(function) = part.get("functionResponse") {
                self.take_result(builder, function);
            } else if words == REFERENCED_FILES {
                attached = Some("");
            } else if attached.is_some() && named.is_some_and(|path| !path.contains('\n')) {
                attached = named;
            } else if words.starts_with("<task-notification>") {
                builder.relayed(self.agent, content::plain(words));
            } else if attached.is_none()
                && !words.is_empty()
                && !words.starts_with("<system-reminder>")
                && !words.starts_with("<qwen:")
            {
                builder.prompt(self.agent, Some(words));
            } else {
                builder.attachment(
                    self.agent,
                    attached.unwrap_or_default(),
                    content::parts(part),
                );
            }
        }
    }

    fn take_result(&self, builder: &mut SessionBuilder, function: &Value) {
        let id = text(&function["id"]);
        let response = content::strings(&function["response"]);
        // A shell's first line stands behind a label, and the command is repeated before that.
        let output = match response.split_once("\nOutput: ") {
            Some((head, output)) if function["name"] == "run_shell_command" => {
                vec![
                    Part::Aside(head.split("Command: ").next().unwrap_or_default()),
                    Part::Text(output.into()),
                ]
            }
            _ => content::plain(&response),
        };
        builder.result(
            self.agent,
            id,
            output
                .into_iter()
                .chain(content::parts(&function["parts"]))
                .collect(),
        );
        if function["response"].get("error").is_some() {
            builder.add(self.agent, ItemKind::Failure { id });
            builder.cancel_dispatch(id);
        }
    }

    fn take_reply(&self, builder: &mut SessionBuilder, record: &Value) {
        let parts = content::blocks(&record["message"]["parts"]);
        // In a subagent's file, each call of a reply follows as a record of its own.
        let is_lone_call = record["isSidechain"] == true
            && matches!(parts, [only] if only.get("functionCall").is_some());
        if !is_lone_call {
            builder.reply(self.agent);
        }
        for part in parts {
            let Some(function) = part.get("functionCall") else {
                builder.answer(self.agent, content::text_of(part).unwrap_or_default());
                continue;
            };
            let id = text(&function["id"]);
            let (tool, input) = match (text(&function["name"]), &function["args"]) {
                // The model reaches a tool that is not loaded through this one.
                ("tool_call", wrapped) => (text(&wrapped["name"]), &wrapped["arguments"]),
                plain => plain,
            };
            builder.call(self.agent, id, tool, input);
            if DISPATCH_TOOLS.contains(&tool) {
                builder.dispatch(self.agent, id, input);
            }
        }
    }

    fn take_system_record(&self, builder: &mut SessionBuilder, record: &Value) {
        let payload = &record["systemPayload"];
        let event = &payload["uiEvent"];
        match text(&record["subtype"]) {
            // The main agent's file has its subagents' failures too, under other ids.
            "ui_telemetry"
                if event["event.name"] == "qwen-code.api_error"
                    && text(&event["prompt_id"]).contains("########")
                    && event["subagent_name"].is_null() =>
            {
                builder.add(self.agent, ItemKind::Stop)
            }
            // The results that wait are added to the new history.
            "chat_compression" => {
                builder.compaction(self.agent, None, true);
                builder.unknown(self.agent, &payload["compressedHistory"]);
            }
            "rewind" => builder.add(self.agent, ItemKind::PossibleDrop),
            kind if BOOKKEEPING.contains(&kind) => {}
            _ => builder.unknown(self.agent, record),
        }
    }
}

impl Reader for Qwen {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let record: Value = records::parse(bytes)?;
        builder.set_session_id(record["agentId"].as_str().or(record["sessionId"].as_str()));
        builder.set_folder(record["cwd"].as_str());
        builder.set_branch(record["gitBranch"].as_str());
        builder.set_time(&record["timestamp"]);
        if !std::mem::replace(&mut self.has_records, true)
            && record["parentUuid"].is_string()
            && builder.extent != Extent::EndOfFile
        {
            builder.note_gap(self.agent, Gap::MissingHistory);
        }
        match text(&record["type"]) {
            "user" | "tool_result" => self.take_user_message(builder, &record),
            "assistant" => self.take_reply(builder, &record),
            "system" => self.take_system_record(builder, &record),
            _ => builder.unknown(self.agent, &record),
        }
        Ok(())
    }

    fn finish(&mut self, builder: &mut SessionBuilder, path: &Path) {
        let (Extent::Whole, Some(project), Some(session)) = (
            builder.extent,
            path.ancestors().nth(2),
            files::unpacked_name(path).strip_suffix(".jsonl"),
        ) else {
            return;
        };
        let mut unread = Vec::new();
        for file in files::files_under(&project.join("subagents").join(session), 0) {
            let name = files::unpacked_name(&file);
            if let Some(id) = name
                .strip_prefix("agent-")
                .and_then(|rest| rest.strip_suffix(".jsonl"))
            {
                let note = files::read_note(&file.with_file_name(format!("agent-{id}.meta.json")));
                let note: Value =
                    serde_json::from_str(&note.unwrap_or_default()).unwrap_or_default();
                unread.push((id.to_owned(), note, file.clone()));
            }
        }
        // A subagent is made after the one that dispatched it.
        unread.sort_by_key(|(_, note, _)| text(&note["createdAt"]).to_owned());
        for (id, note, file) in unread {
            let subagent = builder.recorded_subagent(&id, note["toolUseId"].as_str());
            read_subagent(&mut Self::new(subagent), builder, subagent, &file);
        }
    }
}

fn candidates(projects: &Path, _places: &Places) -> Vec<Result<Candidate>> {
    let chats =
        files::entries_of(projects).flat_map(|project| files::entries_of(&project.join("chats")));
    Candidate::files(chats, ".jsonl")
}

fn start_folder(chat: &Path) -> Result<Option<String>> {
    files::find_early(chat, 100, |record| {
        recognises(record).then(|| text(&record["cwd"]).to_owned())
    })
}
