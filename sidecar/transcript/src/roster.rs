//! The sessions that have been read, and their agents.

use std::{collections::HashSet, path::PathBuf};

use crate::{item::AgentId, listings::Listings};

#[derive(Default)]
pub struct Roster {
    pub sessions: Vec<Session>,
    /// By [`AgentId`]. A parent comes before its subagents.
    pub agents: Vec<Agent>,
    /// The transcripts of all those sessions and agents.
    pub(crate) sources: HashSet<PathBuf>,
    /// Rosters that share it list a host's folder only once.
    pub listings: Listings,
}

/// A form of transcript.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Form {
    /// For a host, this is also the name of its adapter.
    pub code: &'static str,
    /// For people.
    pub name: &'static str,
}

pub struct Session {
    pub form: Form,
    /// The host's id for it.
    pub id: Option<String>,
    /// The transcript, and after a `#` the session's id if that is a database.
    pub source: PathBuf,
    /// The folder that it started in, as the host wrote it. Empty if it is not known.
    pub folder: String,
    pub main: AgentId,
    /// Each git branch that it is said to have been on, with the latest last.
    pub branches: Vec<String>,
    /// The commit that was checked out when it started.
    pub commit: Option<String>,
    /// The time of its latest record, of any kind.
    pub written_up_to: Option<jiff::Timestamp>,
}

#[derive(Default)]
pub struct Agent {
    /// Its place in [`Roster::sessions`].
    pub session: usize,
    pub parent: Option<AgentId>,
    /// The host's id for it.
    pub id: Option<String>,
    /// What its parent called it, best first: a name, a description, a type.
    pub labels: Vec<String>,
    pub dispatch: Option<Dispatch>,
    pub presence: Presence,
    /// The file that holds its own transcript, if that is not its session's.
    pub source: Option<PathBuf>,
    /// The agent whose turns it starts with, where its own transcript does not repeat them.
    pub forked_from: Option<AgentId>,
    /// The agents that sent it a message which cannot be read.
    pub encrypted_senders: Vec<AgentId>,
    /// Whether the transcript has the instruction files that the host loaded for it.
    pub has_instructions: bool,
    /// The files that the host says it loaded, each with the number of lines that it sent if that is known.
    pub loaded: Vec<(PathBuf, Option<usize>)>,
    /// Whether the host ran it in its mode for reviews.
    pub is_in_review_mode: bool,
    /// Whether it is known to have had no tool to report with.
    pub lacks_report_tool: bool,
    /// Whether its transcript ends within a record.
    pub is_unfinished: bool,
}

/// The call that started a subagent.
pub struct Dispatch {
    pub message: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Presence {
    #[default]
    Recorded,
    /// It was dispatched, and its transcript was not found.
    Missing,
    /// Its dispatch failed, its transcript is that of another of the sessions, or it only holds a fork's history.
    NotAnAgent,
}

impl Roster {
    pub fn agent(&self, id: AgentId) -> &Agent {
        &self.agents[id.0]
    }

    pub fn session_of(&self, id: AgentId) -> &Session {
        &self.sessions[self.agent(id).session]
    }

    /// Every agent that ran, whether or not its transcript was found.
    pub fn agent_ids(&self) -> impl Iterator<Item = AgentId> {
        let all = (0..self.agents.len()).map(AgentId);
        all.filter(|id| self.agent(*id).presence != Presence::NotAnAgent)
    }

    /// The subagent with this id, or with none the main agent, of the session at `place`.
    pub fn find_agent(&self, place: usize, id: Option<&str>) -> Option<AgentId> {
        if id.is_none() {
            return Some(self.sessions.get(place)?.main);
        }
        let is_it = |agent: &Agent| agent.session == place && agent.id.as_deref() == id;
        self.agents.iter().position(is_it).map(AgentId)
    }
}
