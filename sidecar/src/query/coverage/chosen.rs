//! The agents that a question is about, and where the text of each is.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use sidelight_lines::{Moment, Transcripts};
use sidelight_transcript::{AgentId, Presence};

use super::{AgentRow, Coverage};
use crate::query::{
    agents::{agent_names, chosen_agents},
    sessions::{self, SessionRow},
    tasks::{TaskAgent, Tasks},
};

pub struct ChosenAgents<'a> {
    pub names: HashMap<AgentId, String>,
    /// Those of the transcripts that were given.
    pub agents: Vec<AgentId>,
    pub task_agents: Vec<&'a TaskAgent>,
    /// Each agent whose text is searched, and the moment up to which it counts.
    pub limits: Vec<(AgentId, Moment)>,
    /// The tasks' agents of which only their record is known.
    pub unsearched: Vec<&'a TaskAgent>,
}

impl<'a> ChosenAgents<'a> {
    /// Only the agents with one of the `asked` names, or with none all. No task's transcript is read yet.
    pub fn new(transcripts: &Transcripts, tasks: &'a Tasks, asked: &[String]) -> Result<Self> {
        let names = agent_names(transcripts);
        let (agents, task_agents) = chosen_agents(transcripts, &names, tasks, asked)?;
        let limits = agents.iter().map(|agent| (*agent, Moment::MAX)).collect();
        Ok(Self {
            names,
            agents,
            task_agents,
            limits,
            unsearched: Vec::new(),
        })
    }

    /// Reads the transcripts of the tasks' agents that `is_needed` accepts, where they are still there.
    pub fn find_text(
        &mut self,
        transcripts: &mut Transcripts,
        root: &std::path::Path,
        is_needed: impl Fn(&TaskAgent) -> bool,
    ) {
        for agent in &self.task_agents {
            if is_needed(agent)
                && let Some((id, limit)) = agent.find_in(transcripts, root)
            {
                self.names.insert(id, agent.task.to_string());
                self.limits.push((id, limit));
            } else {
                self.unsearched.push(agent);
            }
        }
        // What a fork inherits was shown to that fork.
        for (agent, _) in &self.limits {
            let earlier = |id: &AgentId| transcripts.agent(*id).forked_from;
            for history in std::iter::successors(earlier(agent), earlier) {
                self.names.insert(
                    history,
                    self.name_of(if self.names.contains_key(&history) {
                        history
                    } else {
                        *agent
                    }),
                );
            }
        }
    }

    pub fn name_of(&self, agent: AgentId) -> String {
        self.names.get(&agent).cloned().unwrap_or_default()
    }

    /// An answer that has its sources and agents, and no files yet.
    pub fn empty_answer(&self, transcripts: &Transcripts) -> Coverage {
        let mut coverage = Coverage::default();
        let by_name = HashMap::<_, _>::from_iter(
            self.limits
                .iter()
                .map(|(agent, _)| (self.name_of(*agent), *agent)),
        );
        for agent in &self.task_agents {
            let name = agent.task.to_string();
            if coverage.sources.last() == Some(&name) {
                continue;
            }
            let search = agent.conversation.search.as_ref();
            coverage.sources.push(name.clone());
            coverage.agents.push(AgentRow {
                label: agent.name.clone(),
                id: search.and_then(|search| search.agent.clone()),
                parent: agent.parent.as_ref().map(ToString::to_string),
                source: search.map(|search| search.source.clone().unwrap_or(name.clone())),
                shown: 0,
                prompt: by_name
                    .get(&name)
                    .map(|id| sessions::first_prompt(transcripts, *id))
                    .unwrap_or_default(),
                name,
            });
        }
        for agent in &self.agents {
            let row = self.row_of(transcripts, *agent);
            coverage.sources.extend(row.source.clone());
            coverage.agents.push(row);
        }
        let mut listed = BTreeSet::new();
        coverage
            .sources
            .retain(|source| listed.insert(source.clone()));
        let mains = BTreeSet::from_iter(
            self.limits
                .iter()
                .map(|(agent, _)| transcripts.roster.session_of(*agent).main),
        );
        coverage.sessions = mains
            .into_iter()
            .map(|main| SessionRow::of(transcripts, main, None))
            .collect();
        coverage
    }

    fn row_of(&self, transcripts: &Transcripts, id: AgentId) -> AgentRow {
        let agent = transcripts.agent(id);
        let session = transcripts.roster.session_of(id);
        let source = agent.source.as_ref().unwrap_or(&session.source);
        AgentRow {
            name: self.name_of(id),
            label: None,
            id: if agent.parent.is_none() {
                session.id.clone()
            } else {
                agent.id.clone()
            },
            parent: agent
                .parent
                .and_then(|parent| self.names.get(&parent).cloned()),
            source: (agent.presence == Presence::Recorded).then(|| source.display().to_string()),
            shown: 0,
            prompt: sessions::first_prompt(transcripts, id),
        }
    }
}
