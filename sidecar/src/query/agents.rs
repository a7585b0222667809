//! The names by which `coverage` knows agents, and which of them a question is about.

use crate::seal::mask;
use std::collections::HashMap;

use anyhow::{Result, bail};

use sidelight_lines::Transcripts;
use sidelight_transcript::AgentId;

use super::tasks::{TaskAgent, Tasks};

const MAIN: &str = "main";
const MAX_NAMES_IN_A_MESSAGE: usize = 12;

/// A different name for each agent: `main`, or what its parent called it, behind its session's number if there are several.
pub fn agent_names(transcripts: &Transcripts) -> HashMap<AgentId, String> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    let mut names = HashMap::new();
    for id in transcripts.roster.agent_ids() {
        let agent = transcripts.agent(id);
        let label = agent
            .labels
            .first()
            .or(agent.id.as_ref())
            .map_or("subagent", String::as_str);
        let mut name = mask::text(if agent.parent.is_none() { MAIN } else { label }).into_owned();
        if transcripts.roster.sessions.len() > 1 {
            name = format!("{}/{name}", agent.session + 1);
        }
        let count = uses.entry(name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            name = format!("{name} ({count})");
        }
        names.insert(id, name);
    }
    names
}

/// The agents of the transcripts and of the tasks that have one of the `asked` names. With none, all.
pub fn chosen_agents<'a>(
    transcripts: &Transcripts,
    names: &HashMap<AgentId, String>,
    tasks: &'a Tasks,
    asked: &[String],
) -> Result<(Vec<AgentId>, Vec<&'a TaskAgent>)> {
    let mut of_transcripts = Vec::from_iter(transcripts.roster.agent_ids());
    let mut of_tasks = Vec::from_iter(&tasks.agents);
    if asked.is_empty() {
        return Ok((of_transcripts, of_tasks));
    }
    let is_called =
        |id: AgentId, name: &str| is_one_of(name, &aliases_in_transcript(transcripts, names, id));
    let is_task_called =
        |agent: &TaskAgent, name: &str| is_one_of(name, &aliases_in_task(tasks, agent));
    for name in asked {
        if !of_transcripts.iter().any(|id| is_called(*id, name))
            && !of_tasks.iter().any(|agent| is_task_called(agent, name))
        {
            let mut known = Vec::from_iter(
                of_transcripts
                    .iter()
                    .filter_map(|id| names.get(id))
                    .map(String::as_str),
            );
            known.extend(of_tasks.iter().map(|agent| agent.task.as_str()));
            bail!(
                "there is no agent {name:?}; the agents are {}",
                list_some(known)
            );
        }
    }
    of_transcripts.retain(|id| asked.iter().any(|name| is_called(*id, name)));
    of_tasks.retain(|agent| asked.iter().any(|name| is_task_called(agent, name)));
    Ok((of_transcripts, of_tasks))
}

fn is_one_of(typed: &str, aliases: &[&str]) -> bool {
    aliases
        .iter()
        .any(|alias| alias.eq_ignore_ascii_case(typed.trim()))
}

fn aliases_in_transcript<'a>(
    transcripts: &'a Transcripts,
    names: &'a HashMap<AgentId, String>,
    id: AgentId,
) -> Vec<&'a str> {
    let agent = transcripts.agent(id);
    let own = names
        .get(&id)
        .into_iter()
        .chain(&agent.labels)
        .chain(&agent.id);
    let mut aliases = Vec::from_iter(own.map(String::as_str));
    if agent.parent.is_none() {
        aliases.push(MAIN);
    }
    aliases
}

fn aliases_in_task<'a>(tasks: &Tasks, agent: &'a TaskAgent) -> Vec<&'a str> {
    let mut aliases = vec![agent.task.as_str()];
    aliases.extend(agent.name.as_deref());
    if let Some(search) = &agent.conversation.search {
        aliases.extend(search.agent.as_deref());
    }
    if !tasks
        .agents
        .iter()
        .any(|other| Some(&other.task) == agent.parent.as_ref())
    {
        aliases.push(MAIN);
    }
    aliases
}

fn list_some(mut names: Vec<&str>) -> String {
    names.dedup();
    let quoted = names
        .iter()
        .take(MAX_NAMES_IN_A_MESSAGE)
        .map(|name| format!("{name:?}"));
    let mut list = Vec::from_iter(quoted).join(", ");
    if names.len() > MAX_NAMES_IN_A_MESSAGE {
        list += " and more, which --format json lists";
    }
    list
}
