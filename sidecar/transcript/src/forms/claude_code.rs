//! Claude Code's transcripts, and the stream that it prints with `--output-format json` or `stream-json`.
//!
//! Only `message` holds what the model got. `toolUseResult` can hold more, and is read for a subagent's id alone.

mod attachment;
mod chain;
mod message;

use crate::places::Places;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use message::{Record, Replies};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    builder::{Extent, SessionBuilder},
    content, files,
    item::{AgentId, Gap, ItemKind},
    reader::{Candidate, Format, Home, Reader, read_subagent},
    records,
    roster::{Agent, Form, Presence},
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "claude-code",
        name: "Claude Code",
    },
    recognises,
    reader: |agent, path| Box::new(ClaudeCode::new(agent, path)),
    allows_preamble: false,
    home: Some(Home {
        usual_folder: "~/.claude/projects",
        variables: &[("CLAUDE_CONFIG_DIR", "projects")],
        candidates,
        session_variable: Some("CLAUDE_CODE_SESSION_ID"),
        start_folder,
        subagent_files: |_, _| Vec::new(),
    }),
};

/// Claude Code cuts a longer name for a project's folder, and adds a hash.
const MAX_PROJECT_NAME: usize = 200;
/// How far into a transcript its first message must be.
const MAX_LEADING_RECORDS: usize = 100;
/// Kinds of record that hold nothing for the model, or only repeat another record.
const BOOKKEEPING: [&str; 25] = [
    "agent-name",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "bridge-session",
    "call-started",
    "cost-state",
    "custom-title",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "rate_limit_event",
    "relocated",
    "result",
    "stream_event",
    "summary",
    "tag",
    "tools-used",
    "worktree-state",
];
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProgressData {
    r#type: String,
    agent_id: Option<String>,
    message: Value,
}

fn recognises(record: &Value) -> bool {
    let is_message = matches!(record["type"].as_str(), Some("user" | "assistant"))
        && record["message"].get("content").is_some();
    is_message || record["type"] == "fork-context-ref"
}

struct ClaudeCode {
    /// The agent whose file this is.
    agent: AgentId,
    /// The subagents' own files, by their ids.
    subagent_files: Vec<(String, PathBuf)>,
    /// Whether the file's own messages are marked as a sidechain, as those of a subagent are.
    is_sidechain: Option<bool>,
    /// In the oldest versions, the subagent that each record of a sidechain belongs to.
    sidechains: HashMap<String, AgentId>,
    replies: Replies,
    chain: chain::Chain,
    /// Whether it is the stream that the host prints, which may lack the prompt and the results.
    is_printed: bool,
}

impl ClaudeCode {
    fn new(agent: AgentId, path: &Path) -> Self {
        let files = files::files_under(&own_folder(path).join("subagents"), 3);
        let id_of = |path: &PathBuf| {
            let id = files::unpacked_name(path)
                .strip_prefix("agent-")?
                .strip_suffix(".jsonl")?;
            // These only sum up or continue what the main agent had.
            let is_internal = id.starts_with("acompact-") || id.starts_with("aprompt_suggestion-");
            (!is_internal).then(|| (id.to_owned(), path.clone()))
        };
        Self {
            subagent_files: files.iter().filter_map(id_of).collect(),
            ..Self::of_subagent(agent)
        }
    }

    fn of_subagent(agent: AgentId) -> Self {
        Self {
            agent,
            subagent_files: Vec::new(),
            is_sidechain: None,
            sidechains: HashMap::new(),
            replies: Replies::default(),
            chain: chain::Chain::default(),
            is_printed: false,
        }
    }

    /// The agent that a record is about. `None` for one of a subagent that has a file of its own.
    fn agent_of(&mut self, builder: &mut SessionBuilder, record: &Record) -> Option<AgentId> {
        let is_sidechain = record.is_sidechain == Some(true);
        if *self.is_sidechain.get_or_insert(is_sidechain)
            || (!is_sidechain && record.parent_call.is_none())
        {
            return Some(self.agent);
        }
        if self
            .subagent_files
            .iter()
            .any(|(id, _)| record.agent_id.as_ref() == Some(id))
        {
            return None;
        }
        let by_chain = record
            .parent_uuid
            .as_ref()
            .and_then(|uuid| self.sidechains.get(uuid).copied());
        let prompt = content::blocks(&record.message["content"])
            .first()
            .and_then(content::text_of);
        let child = by_chain.unwrap_or_else(|| {
            find_subagent(
                builder,
                record.parent_call.as_deref(),
                record.agent_id.as_deref(),
                prompt,
            )
        });
        builder.agent(child).presence = Presence::Recorded;
        self.sidechains
            .extend(record.uuid.clone().map(|uuid| (uuid, child)));
        Some(child)
    }

    /// The host can trim a transcript at a compaction. Its first record then follows one that is gone.
    fn check_start(&mut self, builder: &mut SessionBuilder, record: &Record) {
        if record.uuid.is_none() || !self.chain.is_empty() {
            return;
        }
        let follows_another = record.parent_uuid.is_some()
            || record.logical_parent_uuid.is_string()
            || record.is_compact_summary == Some(true);
        if follows_another
            && builder.extent != Extent::EndOfFile
            && builder.agent(self.agent).forked_from.is_none()
        {
            builder.note_gap(self.agent, Gap::MissingHistory);
        }
    }

    /// Older versions copy a subagent's messages into its parent's file, as progress.
    fn take_progress(
        &mut self,
        builder: &mut SessionBuilder,
        record: Record,
    ) -> serde_json::Result<()> {
        let Some(data) = &record.data else {
            return Ok(());
        };
        let mut progress: ProgressData = records::parse(data.get().as_bytes())?;
        if progress.r#type != "agent_progress" || !progress.message.is_object() {
            return Ok(());
        }
        let inner = Record {
            is_sidechain: Some(true),
            agent_id: progress.agent_id,
            parent_call: record.parent_call,
            message: progress.message["message"].take(),
            ..Record::default()
        };
        // Progress in a subagent's own file is of a further subagent.
        let own_marking = self.is_sidechain.replace(false);
        if let Some(child) = self.agent_of(builder, &inner) {
            self.replies.copied_as_progress.insert(child);
            message::take(builder, child, &inner, &mut self.replies);
        }
        self.is_sidechain = own_marking;
        Ok(())
    }

    fn read_subagents(&mut self, builder: &mut SessionBuilder, path: &Path) {
        // Some versions keep them beside the sessions.
        for child in builder.agents().skip(1) {
            if let Some(id) = builder.agent(child).id.clone()
                && builder.agent(child).presence != Presence::Recorded
                && !id.contains('/')
            {
                let beside = path.with_file_name(format!("agent-{id}.jsonl"));
                self.subagent_files
                    .extend(beside.exists().then_some((id, beside)));
            }
        }
        let mut unread = Vec::from_iter(
            self.subagent_files
                .iter()
                .map(|(id, path)| SubagentFile::new(id, path)),
        );
        while !unread.is_empty() {
            // One that another subagent dispatched must wait until that one has been read.
            let is_dispatched = |file: &SubagentFile| {
                file.call
                    .as_ref()
                    .is_none_or(|call| builder.dispatched_by(call).is_some())
            };
            let file = unread.remove(unread.iter().position(is_dispatched).unwrap_or(0));
            let child = find_subagent(
                builder,
                file.call.as_deref(),
                Some(&file.id),
                file.prompt.as_deref(),
            );
            let mut reader = Self {
                subagent_files: self.subagent_files.clone(),
                ..Self::of_subagent(child)
            };
            read_subagent(&mut reader, builder, child, &file.path);
        }
    }
}

struct SubagentFile {
    id: String,
    path: PathBuf,
    /// The call that dispatched it, which newer versions note in a file beside it.
    call: Option<String>,
    prompt: Option<String>,
}

impl SubagentFile {
    fn new(id: &str, path: &Path) -> Self {
        let meta = files::read_note(&path.with_file_name(format!("agent-{id}.meta.json")))
            .unwrap_or_default();
        let meta: Value = serde_json::from_str(&meta).unwrap_or_default();
        let first_text = |record: &Value| {
            let first = content::blocks(&record["message"]["content"]).first()?;
            content::text_of(first).map(str::to_owned)
        };
        Self {
            id: id.to_owned(),
            path: path.to_owned(),
            call: meta["toolUseId"].as_str().map(str::to_owned),
            prompt: files::find_early(path, 1, first_text).unwrap_or_default(),
        }
    }
}

/// The subagent with this dispatch, id or first message, or else a new one.
fn find_subagent(
    builder: &mut SessionBuilder,
    call: Option<&str>,
    id: Option<&str>,
    prompt: Option<&str>,
) -> AgentId {
    let by_id = || builder.find_agent(|agent| id.is_some() && agent.id.as_deref() == id);
    let by_prompt = || {
        builder.find_agent(|agent| {
            let message = agent
                .dispatch
                .as_ref()
                .and_then(|dispatch| dispatch.message.as_deref());
            agent.presence != Presence::Recorded
                && agent.id.is_none()
                && prompt.is_some()
                && message == prompt
        })
    };
    let known = by_id()
        .or(call.and_then(|call| builder.dispatched_by(call)))
        .or_else(by_prompt);
    let child = known.unwrap_or_else(|| builder.add_subagent(builder.main));
    if let Some(id) = id {
        builder.agent(child).id = Some(id.to_owned());
    }
    child
}

impl Reader for ClaudeCode {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let mut record: Record = records::parse(bytes)?;
        record.parent_call = record.parent_call.or(record.printed_parent_call.take());
        builder.set_session_id(record.session_id.as_deref());
        builder.set_session_id(record.printed_session_id.as_deref());
        builder.set_folder(record.cwd.as_deref());
        builder.set_branch(record.git_branch.as_str());
        builder.set_time(&record.timestamp);
        self.check_start(builder, &record);
        if self.chain.add(&record) {
            builder.add(self.agent, ItemKind::Rewind);
        }
        match record.r#type.as_str() {
            "user" | "assistant" => {
                self.is_printed |=
                    record.session_id.is_none() && record.printed_session_id.is_some();
                if let Some(agent) = self.agent_of(builder, &record) {
                    message::take(builder, agent, &record, &mut self.replies);
                }
            }
            "attachment" => {
                attachment::take(builder, self.agent, &record.attachment, &record.rendered)
            }
            "progress" => self.take_progress(builder, record)?,
            "content-replacement" => {
                let is_its = |agent: &Agent| agent.id.is_some() && agent.id == record.agent_id;
                let agent = builder.find_agent(is_its).unwrap_or(self.agent);
                message::take_replacements(builder, agent, &record);
            }
            "result"
                if record.printed_is_error == true
                    || content::text(&record.subtype).starts_with("error") =>
            {
                builder.add(self.agent, ItemKind::Stop)
            }
            "system" if record.content.is_null() => {}
            "system" => builder.unknown(self.agent, &record.content),
            "fork-context-ref" if builder.agent(self.agent).dispatch.is_some() => {
                let agent = builder.agent(self.agent);
                agent.forked_from = agent.parent;
            }
            "fork-context-ref" => builder.note_gap(self.agent, Gap::MissingHistory),
            kind if BOOKKEEPING.contains(&kind) => {}
            _ => builder.unknown(self.agent, &records::parse(bytes)?),
        }
        Ok(())
    }

    fn finish(&mut self, builder: &mut SessionBuilder, path: &Path) {
        // A subagent's file, read alone, carries the id of its parent's session.
        if self.is_sidechain == Some(true) {
            let id = files::file_name(path)
                .strip_prefix("agent-")
                .and_then(|name| name.strip_suffix(".jsonl"));
            builder.session().id = id.map(str::to_owned);
        }
        if builder.extent == Extent::Whole {
            self.read_subagents(builder, path);
        }
        let has_workflow_files = own_folder(path).join("subagents/workflows").is_dir();
        let has_attachments = builder.agent(builder.main).has_instructions;
        for id in builder.agents() {
            let agent = builder.agent(id);
            agent.has_instructions |= agent.forked_from.is_some() && has_attachments;
            let is_workflow = agent
                .dispatch
                .as_ref()
                .is_some_and(|dispatch| dispatch.message.is_none());
            if is_workflow && has_workflow_files && agent.presence == Presence::Missing {
                agent.presence = Presence::NotAnAgent;
            }
        }
        if self.chain.is_broken {
            builder.note_missing_results(self.agent);
        }
        if self.is_printed {
            for agent in builder.agents() {
                builder.note_missing_results(agent);
            }
            if !builder.has_prompt(self.agent) {
                builder.note_gap(self.agent, Gap::MissingHistory);
            }
        }
        if !has_attachments && builder.extent != Extent::EndOfFile {
            builder.note_attached_files(builder.main);
        }
    }
}

/// The folder beside a transcript that holds its subagents'.
fn own_folder(transcript: &Path) -> PathBuf {
    transcript
        .with_file_name(files::unpacked_name(transcript))
        .with_extension("")
}

/// The name under which the host files a folder's sessions. It replaces each UTF-16 unit, as JavaScript does.
fn project_name(folder: &Path) -> String {
    let plain = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii_alphanumeric)
            .map_or('-', char::from)
    };
    folder
        .to_string_lossy()
        .encode_utf16()
        .map(plain)
        .take(MAX_PROJECT_NAME)
        .collect()
}

fn candidates(projects: &Path, places: &Places) -> Vec<Result<Candidate>> {
    let names = Vec::from_iter(places.tops.iter().map(|top| {
        let last_part = Path::new("/").join(top.file_name().unwrap_or_default());
        [top.as_path(), top.parent().unwrap_or(top), &last_part].map(project_name)
    }));
    let mut found = Vec::new();
    for project in files::entries_of(projects) {
        let name = files::file_name(&project);
        let is_its_own = names
            .iter()
            .any(|[own, ..]| name.get(..MAX_PROJECT_NAME).unwrap_or(name) == own);
        let is_near = names.iter().any(|[own, parent, last_part]| {
            name.starts_with(parent) || own.starts_with(name) || name.ends_with(last_part)
        });
        // CLAUDE_CODE_PROJECT_DIR_NAME can give a project any name.
        if is_its_own || (places.is_wide && (is_near || !name.starts_with('-'))) {
            found.extend(Candidate::files(files::entries_of(&project), ".jsonl"));
        }
    }
    found
}

fn start_folder(transcript: &Path) -> Result<Option<String>> {
    let first_message = |record: &Value| {
        let folder =
            (record["isSidechain"] != true).then(|| content::text(&record["cwd"]).to_owned());
        recognises(record).then_some(folder)
    };
    Ok(files::find_early(transcript, MAX_LEADING_RECORDS, first_message)?.flatten())
}
