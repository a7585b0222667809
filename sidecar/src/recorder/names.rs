//! Finds which task a host means by a call's id, an agent's id or a name, and which task had a conversation before.

use std::{
    fs,
    io::{BufReader, Read},
};

use anyhow::Result;
use sidelight_profile::{
    Digest, TaskId,
    event::{Event, Route},
};

use super::{
    LockedAgent, Recorder, prompt_digest,
    state::{read_link, replace_link},
};
use crate::{
    hosts::hook::{DispatchNote, HookCall, HostEvent},
    os::files,
    search::spool::SpoolEntry,
    task::gap::GapReason,
};

/// A file in the session that says that some subagent has acted with no task.
pub const UNKNOWN_SUBAGENT: &str = "unknown_subagent";
const MAX_ADDED_PARAGRAPHS: usize = 8;
const MAX_NOTE_BYTES: u64 = 4 << 20;

pub enum Name<'a> {
    /// The call that dispatched a subagent.
    Call(&'a str),
    /// The host's id for it.
    Agent(&'a str),
    /// Its own name, or the path of names down to it.
    Address(&'a str),
    /// The host's id for one of the main agent's conversations.
    Session(&'a str),
}

impl Recorder<'_> {
    pub(super) fn named(&self, name: &Name) -> Option<TaskId> {
        read_link(&self.session.name_path(name))
    }

    pub(super) fn addressee(&self, sender: &str, to: &str) -> Option<TaskId> {
        let below = format!("{sender}/{to}");
        let names = [Name::Agent(to), Name::Address(&below), Name::Address(to)];
        names.iter().find_map(|name| self.named(name))
    }

    /// Gives a subagent the host's id for it, unless it has one.
    pub(super) fn bind(&mut self, task: &TaskId, id: &str) -> Result<()> {
        if self.named(&Name::Agent(id)).is_some() {
            return Ok(());
        }
        self.with_agent(task, |recorder, agent| {
            if agent.state.source.agent.is_none() {
                agent.state.source.agent = Some(id.to_owned());
                recorder.session.add_name(&Name::Agent(id), task)?;
                recorder.session.stop_waiting(task);
            }
            Ok(())
        })
    }

    /// Whether a call is of another process of the host, which has inherited the hooks from an agent's command.
    pub(super) fn is_of_inner_host(&self, call: &HookCall) -> Result<bool> {
        let (Some(session), Some(_)) = (&call.host_session, &self.session.settings.attached) else {
            return Ok(false);
        };
        if self.named(&Name::Session(&session.id)).is_some() {
            return Ok(false);
        }
        let is_first = self.named(&Name::Session("")).is_none();
        let goes_on =
            !session.is_new_process && matches!(call.events[..], [HostEvent::Start { .. }]);
        if is_first || goes_on {
            for id in ["", &session.id] {
                self.session
                    .add_name(&Name::Session(id), &self.session.settings.main)?;
            }
        }
        Ok(!is_first && !goes_on)
    }

    /// The task of the agent that acts, if that can be told.
    pub(super) fn identify(&mut self, call: &HookCall) -> Result<Option<TaskId>> {
        let Some(id) = &call.agent else {
            return Ok(Some(self.session.settings.main.clone()));
        };
        if let Some(known) = self.named(&Name::Agent(id)) {
            return Ok(Some(known));
        }
        let waiting = self.session.waiting();
        let dispatch = call.dispatch_note.as_ref().and_then(dispatch_name);
        let candidate = match (&dispatch, &call.events[..]) {
            (Some(name), _) => self
                .named(&Name::Call(name))
                .or_else(|| self.named(&Name::Address(name))),
            // The host may not have written the file yet, and nothing needs the answer.
            (None, [HostEvent::Start { .. }]) => None,
            (None, [HostEvent::Prompt { text }]) => {
                // A host may put what hooks have added in paragraphs before the message.
                let starts = text
                    .match_indices("\n\n")
                    .map(|(at, _)| at)
                    .take(MAX_ADDED_PARAGRAPHS);
                let digests = Vec::from_iter(
                    starts
                        .chain([0])
                        .map(|start| Some(prompt_digest(&text[start..]))),
                );
                let is_its = |task: &&TaskId| {
                    self.session
                        .peek(task)
                        .is_some_and(|agent| digests.contains(&agent.expected_prompt))
                };
                only(waiting.iter().filter(is_its))
            }
            (None, _) => only(waiting.iter()),
        };
        if let Some(task) = candidate {
            self.bind(&task, id)?;
        } else if acts(call)
            && call.transcript.is_some()
            && (dispatch.is_some() || waiting.is_empty())
        {
            self.adopt(id, call)?;
        }
        Ok(self.named(&Name::Agent(id)))
    }

    /// With no transcript, what an unknown subagent received may belong to any agent that has not been recognised.
    pub(super) fn note_unknown_subagent(&mut self, call: &HookCall) -> Result<()> {
        fs::write(self.session.part(UNKNOWN_SUBAGENT), "")?;
        if !acts(call) || call.transcript.is_some() {
            return Ok(());
        }
        let mut tasks = self.session.waiting();
        tasks.push(self.session.settings.main.clone());
        for task in tasks {
            self.with_agent(&task, |_, agent| {
                let gap =
                    GapReason::Unassigned.gap("a subagent could not be matched to its dispatch");
                if !agent.state.gaps.contains(&gap) {
                    agent.state.gaps.push(gap);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub(super) fn note_earlier_turns(&mut self, agent: &mut LockedAgent) -> Result<()> {
        agent.state.has_earlier_turns = true;
        self.spool(
            agent,
            vec![SpoolEntry::Unseen(
                sidelight_transcript::Gap::MissingHistory,
            )],
        )
    }

    /// Links a conversation that goes on to the task that had it last, and makes this task the one for the next.
    pub(super) fn link_conversation(&mut self, agent: &mut LockedAgent) -> Result<()> {
        let task = agent.state.task.clone();
        let mut route = Route::new(Route::EARLIER_TURNS);
        if let Some(transcript) = &agent.state.source.session {
            let name = Digest::of(transcript.as_os_str().as_encoded_bytes()).hex();
            let link = self.store.private_folder("live/conversations")?.join(name);
            let last = read_link(&link);
            if last.as_ref() == Some(&task) {
                agent.state.has_earlier_turns = false;
                return Ok(());
            }
            route.task = last.filter(|last| self.store.folder(last).exists());
            agent.state.has_earlier_turns |= route.task.is_some();
            replace_link(&link, &task)?;
        }
        if std::mem::take(&mut agent.state.has_earlier_turns) {
            self.append(agent, vec![Event::Route(route)])?;
        }
        Ok(())
    }
}

fn acts(call: &HookCall) -> bool {
    let is_act =
        |event: &HostEvent| matches!(event, HostEvent::Call { .. } | HostEvent::Result { .. });
    call.events.iter().any(is_act)
}

fn only<'a>(mut tasks: impl Iterator<Item = &'a TaskId>) -> Option<TaskId> {
    match (tasks.next(), tasks.next()) {
        (Some(task), None) => Some(task.clone()),
        _ => None,
    }
}

/// The name that the host keeps for the dispatch that started an agent. It is empty if no call of a tool did.
fn dispatch_name(dispatch_note: &DispatchNote) -> Option<String> {
    let (file, _) = files::open_regular(&dispatch_note.file).ok()?;
    let mut values =
        serde_json::Deserializer::from_reader(BufReader::new(file.take(MAX_NOTE_BYTES)))
            .into_iter();
    let first: serde_json::Value = values.next()?.ok()?;
    match first
        .pointer(dispatch_note.pointer)
        .and_then(|name| name.as_str())
    {
        Some(name) => Some(name.to_owned()),
        // Codex's older tools give their subagents no name.
        None if first
            .pointer("/payload/source/subagent/thread_spawn")
            .is_some() =>
        {
            None
        }
        None => Some(String::new()),
    }
}
