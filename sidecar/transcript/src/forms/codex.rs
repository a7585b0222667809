//! Codex's sessions: a rollout for each agent, and for a fork the rollouts that hold its history.

mod output;
mod related;
mod rollout;

use crate::places::Places;
use std::{io::Read, path::Path};

use anyhow::Result;
use related::Header;
use rollout::Rollout;
pub use rollout::is_encrypted;
use serde_json::Value;

use crate::{
    builder::{Extent, SessionBuilder},
    files,
    item::Gap,
    reader::{Candidate, Format, Home, Reader, feed, read_subagent},
    records,
    roster::{Form, Presence},
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "codex",
        name: "Codex",
    },
    recognises,
    reader: |agent, _| Box::new(Codex(Rollout::new(agent))),
    allows_preamble: false,
    home: Some(Home {
        usual_folder: "~/.codex/sessions",
        variables: &[("CODEX_HOME", "sessions")],
        candidates,
        session_variable: Some("CODEX_THREAD_ID"),
        start_folder,
        subagent_files: |_, _| Vec::new(),
    }),
};

const MAIN_PATH: &str = "/root";
/// How many forks of forks are followed. It also ends a circle.
const MAX_FORKS: usize = 64;

fn recognises(record: &Value) -> bool {
    let is_wrapped = matches!(
        record["type"].as_str(),
        Some("session_meta" | "response_item")
    ) && record["payload"].is_object();
    // The oldest rollouts start with a bare header, and their items are not wrapped.
    let is_oldest_header = record["id"].is_string()
        && record["timestamp"].is_string()
        && record.get("instructions").is_some();
    is_wrapped || is_oldest_header
}

struct Codex(Rollout);

impl Reader for Codex {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        self.0.take(builder, bytes)
    }

    fn finish(&mut self, builder: &mut SessionBuilder, path: &Path) {
        let top = &mut self.0;
        let is_fork = top
            .header
            .as_ref()
            .is_some_and(|header| header.base.is_some());
        if builder.extent == Extent::Whole {
            read_history(builder, top, path, 0);
            read_subagents(builder, top, path);
        } else if is_fork || !top.encrypted_senders.is_empty() {
            builder.note_gap(top.agent, Gap::MissingHistory);
        }
    }
}

/// Reads the history that a fork only points to, as that of an agent which did no work in this session.
fn read_history(builder: &mut SessionBuilder, fork: &Rollout, path: &Path, depth: usize) {
    let Some((id, bytes)) = fork.header.as_ref().and_then(|header| header.base.as_ref()) else {
        return;
    };
    let base = if depth < MAX_FORKS {
        related::rollout_of(id, path)
    } else {
        None
    };
    let file = base
        .as_ref()
        .and_then(|base| files::open_unpacked(base).ok());
    let (Some(base), Some(file), Some(bytes)) = (base, file, *bytes) else {
        return builder.note_gap(fork.agent, Gap::MissingHistory);
    };
    let history = builder.add_subagent(fork.agent);
    builder.agent(fork.agent).forked_from = Some(history);
    let mut reader = Rollout::new(history);
    let mut part = file.take(bytes);
    let read = records::split(&mut part, |record| {
        feed(&mut reader, builder, history, record, Path::new(""))
    });
    if read.is_err() || part.limit() > 0 {
        builder.note_gap(history, Gap::MissingHistory);
    }
    // The fork's first request holds all of it, even what the other session never sent.
    if fork.has_replied {
        reader.has_replied = true;
        builder.reply(history);
    }
    // What the history's own subagents did came to it in their reports.
    for agent in builder.agents().filter(|agent| *agent >= history) {
        builder.agent(agent).presence = Presence::NotAnAgent;
    }
    if !reader.encrypted_senders.is_empty() {
        builder.note_gap(history, Gap::MissingHistory);
    }
    read_history(builder, &reader, &base, depth + 1);
}

/// Reads the rollouts of all the agents below the one that `top` has read from `path`.
fn read_subagents(builder: &mut SessionBuilder, top: &mut Rollout, path: &Path) {
    let Some(header) = top.header.take() else {
        return;
    };
    let mut candidates =
        related::later_subagents(&builder.listings(), path, &header.id, header.started);
    let mut senders = vec![(top.agent, std::mem::take(&mut top.encrypted_senders))];
    let top_path = header.path.unwrap_or(MAIN_PATH.to_owned());
    builder.agent(top.agent).labels.push(top_path);
    let mut parents = vec![(top.agent, header.id)];
    while let Some((parent, parent_id)) = parents.pop() {
        let children =
            candidates.extract_if(.., |(_, child)| child.parent.as_ref() == Some(&parent_id));
        for (rollout, header) in Vec::from_iter(children) {
            let spawned = builder.find_agent(|agent| {
                let has_path = header
                    .path
                    .as_ref()
                    .is_some_and(|path| agent.labels.contains(path));
                agent.presence == Presence::Missing
                    && (agent.id.as_ref() == Some(&header.id) || has_path)
            });
            let child = spawned.unwrap_or_else(|| builder.add_subagent(parent));
            builder.agent(child).id = Some(header.id.clone());
            builder
                .agent(child)
                .labels
                .extend(header.nickname.into_iter().chain(header.path));
            let mut reader = Rollout::new(child);
            read_subagent(&mut reader, builder, child, &rollout);
            read_history(builder, &reader, &rollout, 0);
            senders.push((child, reader.encrypted_senders));
            parents.push((child, header.id));
        }
    }
    for (agent, paths) in senders {
        for path in paths {
            match builder.find_agent(|sender| sender.labels.contains(&path)) {
                Some(sender) => builder.agent(agent).encrypted_senders.push(sender),
                None => builder.note_gap(agent, Gap::MissingHistory),
            }
        }
    }
}

fn candidates(sessions: &Path, _places: &Places) -> Vec<Result<Candidate>> {
    Candidate::files(related::all_rollouts(sessions), ".jsonl")
}

fn start_folder(rollout: &Path) -> Result<Option<String>> {
    let of_main_agent =
        Header::read(rollout)?.filter(|header| header.parent.is_none() && !header.is_guardian);
    Ok(of_main_agent
        .map(|header| header.folder)
        .filter(|folder| !folder.is_empty()))
}
