//! Gemini CLI's chats: one JSON document in older versions, and in newer ones a log that repeats a message as it grows.

use crate::places::{Places, Start};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde_json::Value;
use sidelight_profile::Digest;

use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    files,
    item::{AgentId, ItemKind, Part},
    reader::{Candidate, Format, Home, Reader, read_subagent},
    records,
    roster::{Form, Presence},
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "gemini",
        name: "Gemini CLI",
    },
    recognises,
    reader: |agent, _| Box::new(Gemini::new(agent)),
    allows_preamble: false,
    home: Some(Home {
        usual_folder: "~/.gemini/tmp",
        variables: &[("GEMINI_CLI_HOME", ".gemini/tmp")],
        candidates,
        session_variable: None,
        start_folder: |_| Ok(None),
        subagent_files: subagent_chats,
    }),
};

const DISPATCH_TOOLS: [&str; 4] = [
    "invoke_agent",
    "delegate_to_agent",
    "codebase_investigator",
    "generalist",
];
/// How a part of a user message starts that no person typed.
const HOST_TEXTS: [&str; 3] = ["<session_context>", "<loaded_context>", "<hook_context>"];
const REFERENCED_FILES: &str = "--- Content from referenced files ---";

fn recognises(record: &Value) -> bool {
    let is_header = record["sessionId"].is_string() && record["projectHash"].is_string();
    let is_message =
        matches!(record["type"].as_str(), Some("user" | "gemini")) && record["id"].is_string();
    is_header || (is_message && record.get("content").is_some())
}

/// The folder that a project's chats are about, which newer versions note beside them.
fn project_root(project: &Path) -> Option<String> {
    Some(
        files::read_note(&project.join(".project_root"))?
            .trim_end()
            .to_owned(),
    )
}

struct Gemini {
    agent: AgentId,
    user_messages: HashSet<String>,
    replies: HashSet<String>,
    /// Whether a subagent has called `complete_task`. The results beside that call are never sent.
    is_complete: bool,
    answered_calls: HashSet<String>,
    /// Results as a call's own record has them. Newer versions then give what was sent, which takes their place.
    waiting: Vec<(String, Value)>,
}

impl Gemini {
    fn new(agent: AgentId) -> Self {
        Self {
            agent,
            user_messages: HashSet::new(),
            replies: HashSet::new(),
            is_complete: false,
            answered_calls: HashSet::new(),
            waiting: Vec::new(),
        }
    }

    /// `is_rewritten` says that it is part of a history that the host has set anew, as after a compression.
    fn take_record(&mut self, builder: &mut SessionBuilder, record: &Value, is_rewritten: bool) {
        builder.set_session_id(record["sessionId"].as_str());
        builder.set_time(&record["timestamp"]);
        match record["type"].as_str() {
            Some("user") => self.take_user_message(builder, record),
            Some("gemini") => {
                // The host puts replies of its own making into such a history.
                if self.replies.insert(text(&record["id"]).to_owned()) && !is_rewritten {
                    self.take_waiting_results(builder);
                    self.is_complete = false;
                    builder.reply(self.agent);
                }
                if !is_rewritten {
                    builder.answer(
                        self.agent,
                        &content::plain_text(&record["content"]).unwrap_or_default(),
                    );
                }
                for call in content::blocks(&record["toolCalls"]) {
                    self.take_call(builder, call);
                }
            }
            Some("error") => builder.add(self.agent, ItemKind::Stop),
            Some("info" | "warning") => {}
            None if record["$rewindTo"].is_string() => {
                self.take_waiting_results(builder);
                builder.add(self.agent, ItemKind::Rewind);
            }
            None if record["sessionId"].is_string() => {}
            None if record["$set"].is_object() => {
                for message in content::blocks(&record["$set"]["messages"]) {
                    self.take_record(builder, message, true);
                }
            }
            _ => builder.unknown(self.agent, record),
        }
    }

    fn take_call(&mut self, builder: &mut SessionBuilder, call: &Value) {
        let id = text(&call["id"]);
        let tool = text(&call["name"]);
        if !builder.has_call(self.agent, id) {
            builder.call(self.agent, id, tool, &call["args"]);
            if tool == "complete_task" {
                self.is_complete = true;
                builder.answer(self.agent, &content::strings(&call["args"]));
            }
        }
        if call["status"] == "error" || call["status"] == "cancelled" {
            builder.add(self.agent, ItemKind::Failure { id });
        }
        if DISPATCH_TOOLS.contains(&tool) || call["agentId"].is_string() {
            let child = builder.dispatch(self.agent, id, &call["args"]);
            if let Some(child_id) = call["agentId"].as_str() {
                builder.agent(child).id = Some(child_id.to_owned());
            } else if call["status"] == "error" {
                builder.cancel_dispatch(id);
            }
        }
        if !call["result"].is_null() {
            self.waiting.retain(|(known, _)| known != id);
            self.waiting.push((id.to_owned(), call["result"].clone()));
        }
        // A call that is no longer the latest will get no other record.
        if self.waiting.len() > 64 {
            let (id, result) = self.waiting.remove(0);
            self.take_result(builder, &id, content::blocks(&result));
        }
    }

    fn take_result(&mut self, builder: &mut SessionBuilder, id: &str, blocks: &[Value]) {
        if !self.answered_calls.insert(id.to_owned()) {
            return;
        }
        let mut parts = Vec::new();
        for block in blocks {
            match block.get("functionResponse") {
                Some(function) => {
                    let response = content::strings(&function["response"]);
                    parts.push(Part::Text(shell_output(&response).to_owned().into()));
                    parts.extend(content::parts(&function["parts"]));
                }
                None => parts.extend(content::parts(block)),
            }
        }
        builder.result(self.agent, id, parts);
    }

    fn take_waiting_results(&mut self, builder: &mut SessionBuilder) {
        for (id, result) in std::mem::take(&mut self.waiting) {
            self.take_result(builder, &id, content::blocks(&result));
        }
    }

    fn end(&mut self, builder: &mut SessionBuilder) {
        self.take_waiting_results(builder);
        if self.is_complete {
            builder.add(self.agent, ItemKind::Stop);
        }
    }

    fn take_user_message(&mut self, builder: &mut SessionBuilder, message: &Value) {
        if !self.user_messages.insert(text(&message["id"]).to_owned()) {
            return;
        }
        let blocks = content::blocks(&message["content"]);
        // Each response is followed by the images and texts that belong to it.
        for group in blocks.chunk_by(|_, next| next.get("functionResponse").is_none()) {
            match group[0]["functionResponse"]["id"].as_str() {
                Some(id) => self.take_result(builder, id, group),
                None => {
                    self.take_waiting_results(builder);
                    self.take_prompt(builder, group);
                }
            }
        }
        self.take_waiting_results(builder);
    }

    fn take_prompt(&mut self, builder: &mut SessionBuilder, blocks: &[Value]) {
        // After the prompt come the files that it attaches, each behind a part that names it.
        let mut attached: Option<&str> = None;
        for block in blocks {
            let text = content::text_of(block).unwrap_or_default().trim();
            if text.starts_with(REFERENCED_FILES) && text.len() == REFERENCED_FILES.len() {
                attached = Some("");
            } else if let Some(path) = text
                .strip_prefix("Content from @")
                .and_then(|rest| rest.strip_suffix(':'))
            {
                attached = Some(path);
            } else if HOST_TEXTS.iter().any(|start| text.starts_with(start)) {
                builder.agent(self.agent).has_instructions = true;
                builder.loaded_instructions(self.agent, &context_paths(text), text);
            } else if attached.is_none() && !text.is_empty() {
                builder.prompt(self.agent, Some(text));
            } else {
                builder.attachment(
                    self.agent,
                    attached.unwrap_or_default(),
                    content::parts(block),
                );
            }
        }
    }
}

/// The instruction files that a host's text is made of.
fn context_paths(text: &str) -> Vec<&str> {
    let headings = text
        .lines()
        .filter_map(|line| line.strip_prefix("--- Context from: "));
    headings
        .filter_map(|rest| rest.strip_suffix(" ---"))
        .collect()
}

/// A shell's own output. Its first line stands behind a label, and older versions repeat the command before that.
fn shell_output(response: &str) -> &str {
    let is_shell = [
        "Command: ",
        "<untrusted_context>\nOutput: ",
        "Output too large",
        "<untrusted_context>\nOutput too large",
    ]
    .iter()
    .any(|start| response.starts_with(start));
    match response.split_once("\nOutput: ") {
        Some((_, output)) if is_shell => output,
        _ => response.strip_prefix("Output: ").unwrap_or(response),
    }
}

impl Reader for Gemini {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        if self.agent == builder.main && self.user_messages.is_empty() {
            let root = builder
                .session()
                .source
                .ancestors()
                .skip(2)
                .take(2)
                .find_map(project_root);
            builder.set_folder(root.as_deref());
        }
        self.take_record(builder, &records::parse(bytes)?, false);
        Ok(())
    }

    fn finish(&mut self, builder: &mut SessionBuilder, path: &Path) {
        self.end(builder);
        if !builder.agent(self.agent).has_instructions {
            builder.note_attached_files(self.agent);
        }
        let Some(session) = builder
            .session()
            .id
            .clone()
            .filter(|id| !id.contains(['/', '.']))
        else {
            return;
        };
        for file in files::files_under(&path.with_file_name(session), 1) {
            let name = files::file_name(&file);
            let Some(id) = name.strip_suffix(".jsonl").or(name.strip_suffix(".json")) else {
                continue;
            };
            let dispatched = builder.find_agent(|agent| agent.id.as_deref() == Some(id));
            // The id is noted only when the subagent returns.
            let running = || {
                builder
                    .find_agent(|agent| agent.presence == Presence::Missing && agent.id.is_none())
            };
            let child = dispatched
                .or_else(running)
                .unwrap_or_else(|| builder.add_subagent(self.agent));
            builder.agent(child).id = Some(id.to_owned());
            let mut reader = Self::new(child);
            read_subagent(&mut reader, builder, child, &file);
            reader.end(builder);
        }
    }
}

/// Each folder of chats that may be of `places`, and the folder that they are about. `projects` holds those of every project.
fn chat_folders(projects: &Path, places: &Places) -> Vec<(PathBuf, String)> {
    // Older versions name a project by a hash of its path.
    let by_hash = |project: &Path| {
        let is_its = |top: &&PathBuf| {
            files::file_name(project) == Digest::of(top.as_os_str().as_encoded_bytes()).hex()
        };
        Some(
            places
                .tops
                .iter()
                .find(is_its)?
                .to_string_lossy()
                .into_owned(),
        )
    };
    // In its sandbox on macOS, the host has its own folder under `.cache`.
    let sandboxed = projects
        .ancestors()
        .nth(2)
        .map(|home| home.join(".cache/.gemini/tmp"));
    let mut found = Vec::new();
    for project in files::entries_of(projects)
        .chain(sandboxed.iter().flat_map(|other| files::entries_of(other)))
    {
        if let Some(root) = by_hash(&project).or_else(|| project_root(&project))
            && !root.is_empty()
            && places.start_in(&root) != Start::Elsewhere
        {
            found.push((project.join("chats"), root));
        }
    }
    found
}

fn candidates(projects: &Path, places: &Places) -> Vec<Result<Candidate>> {
    let mut found = Vec::new();
    for (chats, root) in chat_folders(projects, places) {
        let sessions = files::files_under(&chats, 0)
            .into_iter()
            .filter(|path| files::file_name(path).starts_with("session-"));
        for candidate in Candidate::files(sessions, "").into_iter().flatten() {
            found.push(Ok(Candidate {
                folder: Some(root.clone()),
                ..candidate
            }));
        }
    }
    found
}

fn subagent_chats(projects: &Path, folder: &Path) -> Vec<PathBuf> {
    let folders = chat_folders(projects, &Places::only(folder));
    let sessions = folders
        .iter()
        .flat_map(|(chats, _)| files::entries_of(chats))
        .filter(|path| path.is_dir());
    sessions
        .flat_map(|session| files::files_under(&session, 0))
        .collect()
}
