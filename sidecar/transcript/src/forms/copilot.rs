//! GitHub Copilot CLI's log of events, which holds its subagents too.
//!
//! Of a result only `content` is sent. `detailedContent` is for the screen.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use anyhow::Result;
use serde_json::Value;

use crate::{
    builder::{Extent, SessionBuilder},
    content,
    content::text,
    files,
    item::{AgentId, Gap, ItemKind, Part},
    places::Places,
    reader::{Candidate, Format, Home, Reader},
    records,
    roster::Form,
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "copilot",
        name: "Copilot CLI",
    },
    recognises,
    reader: |_, _| Box::new(Copilot::default()),
    allows_preamble: false,
    home: Some(Home {
        usual_folder: "~/.copilot/session-state",
        variables: &[("COPILOT_HOME", "session-state")],
        candidates,
        session_variable: Some("COPILOT_AGENT_SESSION_ID"),
        start_folder,
        subagent_files: |_, _| Vec::new(),
    }),
};

/// How the kinds of event start that hold nothing for the model.
const BOOKKEEPING: [&str; 11] = [
    "assistant.reasoning",
    "assistant.turn_",
    "hook.start",
    "permission.",
    "session.info",
    "session.model_",
    "session.resume",
    "session.shutdown",
    "session.usage_",
    "subagent.",
    "tool.user_requested",
];

fn recognises(record: &Value) -> bool {
    text(&record["type"]).contains('.')
        && record["data"].is_object()
        && record.get("parentId").is_some()
}

#[derive(Default)]
struct Copilot {
    has_start: bool,
    subagents: HashMap<String, AgentId>,
    /// A long reply can be several events, and results can come between them.
    replies: HashSet<String>,
    /// The agents that have not replied since their compaction began.
    compacting: HashSet<AgentId>,
}

impl Copilot {
    /// Older versions mark a subagent's events only with the call that started it.
    fn agent_of(&mut self, builder: &mut SessionBuilder, event: &Value) -> AgentId {
        let data = &event["data"];
        let mut call = data["parentToolCallId"].as_str();
        if event["type"] == "subagent.started" {
            call = data["toolCallId"].as_str();
        }
        let Some(id) = event["agentId"].as_str().or(call) else {
            return builder.main;
        };
        *self.subagents.entry(id.to_owned()).or_insert_with(|| {
            let known = call.and_then(|call| builder.dispatched_by(call));
            match known.filter(|known| builder.agent(*known).id.is_some()) {
                Some(known) => known,
                None => builder.recorded_subagent(id, call),
            }
        })
    }

    fn take_reply(&mut self, builder: &mut SessionBuilder, agent: AgentId, data: &Value) {
        let is_later_chunk = data["chunkIndex"].as_u64().is_some_and(|index| index > 0)
            && self.replies.contains(text(&data["apiCallId"]));
        self.replies
            .extend(data["apiCallId"].as_str().map(str::to_owned));
        if !is_later_chunk {
            self.compacting.remove(&agent);
            builder.reply(agent);
        }
        builder.answer(agent, text(&data["content"]));
    }
}

impl Reader for Copilot {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let event: Value = records::parse(bytes)?;
        let data = &event["data"];
        builder.set_time(&event["timestamp"]);
        let kind = text(&event["type"]);
        let agent = if kind.starts_with("hook.") {
            builder.main
        } else {
            self.agent_of(builder, &event)
        };
        let call = text(&data["toolCallId"]);
        match kind {
            "session.start" | "session.context_changed" => {
                let context = data.get("context").unwrap_or(data);
                self.has_start |= kind == "session.start";
                builder.set_session_id(data["sessionId"].as_str());
                builder.set_folder(context["cwd"].as_str());
                builder.set_branch(context["branch"].as_str());
                if let Some(commit) = context["headCommit"].as_str() {
                    builder.session().commit.get_or_insert(commit.to_owned());
                }
            }
            "system.message" => {
                builder.agent(agent).has_instructions = true;
                builder.instructions(agent, "", content::parts(&data["content"]));
            }
            "skill.invoked" => {
                builder.loaded_instructions(agent, &[text(&data["path"])], text(&data["content"]))
            }
            "user.message" => take_user_message(builder, agent, data),
            "assistant.message" => self.take_reply(builder, agent, data),
            "tool.execution_start" => {
                builder.call(agent, call, text(&data["toolName"]), &data["arguments"]);
                if data["toolName"] == "task" {
                    builder.dispatch(agent, call, &data["arguments"]);
                }
            }
            "tool.execution_complete" => take_result(builder, agent, call, data),
            "session.task_complete" => builder.answer(agent, text(&data["summary"])),
            "session.compaction_start" => {
                self.compacting.insert(agent);
                builder.add(agent, ItemKind::PossibleReply);
            }
            "session.compaction_complete" if data["success"] == true => {
                let has_replied = !self.compacting.remove(&agent);
                builder.compaction(agent, data["summaryContent"].as_str(), has_replied);
            }
            "session.truncation" | "session.context_cleared" => {
                builder.add(agent, ItemKind::PossibleDrop)
            }
            "session.error" | "abort" => builder.add(agent, ItemKind::Stop),
            "hook.end" => builder.unknown(agent, &data["output"]["additionalContext"]),
            kind if BOOKKEEPING.iter().any(|start| kind.starts_with(start)) => {}
            _ => builder.unknown(agent, data),
        }
        Ok(())
    }

    fn finish(&mut self, builder: &mut SessionBuilder, _path: &Path) {
        if !self.has_start && builder.extent != Extent::EndOfFile {
            builder.note_gap(builder.main, Gap::MissingHistory);
        }
    }
}

fn take_user_message(builder: &mut SessionBuilder, agent: AgentId, data: &Value) {
    let typed = text(&data["content"]);
    let sent = data["transformedContent"].as_str().unwrap_or(typed);
    match sent.split_once(typed) {
        Some((before, after)) if !typed.is_empty() => {
            builder.prompt(agent, Some(typed));
            let around = [before, after]
                .into_iter()
                .filter(|words| !words.is_empty());
            builder.attachment(
                agent,
                "",
                around.map(|words| Part::Text(words.into())).collect(),
            );
        }
        _ => builder.prompt(agent, Some(sent)),
    }
    for attached in content::blocks(&data["attachments"]) {
        builder.attachment(
            agent,
            text(attached.get("path").unwrap_or(&attached["filePath"])),
            vec![Part::Media],
        );
    }
}

fn take_result(builder: &mut SessionBuilder, agent: AgentId, call: &str, data: &Value) {
    let mut parts = content::parts(&data["result"]["content"]);
    if data["isUserRequested"] == true {
        parts = content::uncertain(parts);
    }
    // The model is told of a failure in other words than the log has.
    parts.extend(content::uncertain(content::parts(
        &data["error"]["message"],
    )));
    parts.extend(
        content::blocks(&data["result"]["binaryResultsForLlm"])
            .iter()
            .map(|_| Part::Media),
    );
    builder.result(agent, call, parts);
    if data["success"] == false {
        builder.add(agent, ItemKind::Failure { id: call });
        builder.cancel_dispatch(call);
    }
}

fn candidates(sessions: &Path, _places: &Places) -> Vec<Result<Candidate>> {
    let logs = files::entries_of(sessions).map(|entry| {
        if entry.is_dir() {
            entry.join("events.jsonl")
        } else {
            entry
        }
    });
    Candidate::files(logs, ".jsonl")
}

fn start_folder(log: &Path) -> Result<Option<String>> {
    if files::find_early(log, 100, |event| {
        (event["type"] == "user.message").then_some(())
    })?
    .is_none()
    {
        return Ok(None);
    }
    files::find_early(log, 1, |event| {
        event["data"]["context"]["cwd"].as_str().map(str::to_owned)
    })
}
