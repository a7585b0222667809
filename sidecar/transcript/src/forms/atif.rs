//! Trajectories in the Agent Trajectory Interchange Format.

use std::{
    collections::HashMap,
    path::{Component, Path},
};

use serde_json::Value;

use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    files,
    item::{AgentId, Gap, Part},
    reader::{Format, Reader, read_subagent},
    records,
    roster::{Form, Presence},
};

pub const FORMAT: Format = Format {
    form: Form {
        code: "atif",
        name: "ATIF",
    },
    recognises,
    reader: |agent, _| Box::new(Atif::new(agent)),
    allows_preamble: false,
    home: None,
};

fn recognises(record: &Value) -> bool {
    record.get("step_id").is_some()
        && matches!(text(&record["source"]), "system" | "user" | "agent")
}

struct Atif {
    agent: AgentId,
    /// The files that the trajectory refers to, and the agent that each is about.
    references: Vec<(AgentId, String)>,
    /// The subagents that have been referred to, by their trajectory's id or else its path.
    subagents: HashMap<String, AgentId>,
}

impl Atif {
    fn new(agent: AgentId) -> Self {
        Self {
            agent,
            references: Vec::new(),
            subagents: HashMap::new(),
        }
    }

    fn take_step(&mut self, builder: &mut SessionBuilder, agent: AgentId, step: &Value) {
        builder.agent(agent).has_instructions = true;
        builder.set_time(&step["timestamp"]);
        // A step that the harness took with no call of a model has a count of 0.
        let is_reply = step["source"] == "agent"
            && step["is_copied_context"] != true
            && step["llm_call_count"] != 0;
        if is_reply {
            builder.reply(agent);
        }
        for block in content::blocks(&step["message"]) {
            match (text(&step["source"]), content::text_of(block)) {
                ("agent", Some(text)) if is_reply => builder.answer(agent, text),
                ("agent", _) => {}
                ("user", Some(text)) if step["is_copied_context"] != true => {
                    builder.prompt(agent, Some(text))
                }
                _ => {
                    builder.attachment(agent, text(&block["source"]["path"]), content::parts(block))
                }
            }
        }
        let calls = content::blocks(&step["tool_calls"]);
        for call in calls {
            builder.call(
                agent,
                text(&call["tool_call_id"]),
                text(&call["function_name"]),
                &call["arguments"],
            );
        }
        // A result that names no call answers the whole step, whose message may be the command.
        let step_id = format!("step {}", step["step_id"]);
        let results = content::blocks(&step["observation"]["results"]);
        if results
            .iter()
            .any(|result| !result["source_call_id"].is_string())
        {
            let arguments = Value::from_iter(calls.iter().map(|call| call["arguments"].clone()));
            builder.call(
                agent,
                &step_id,
                "",
                if calls.is_empty() {
                    &step["message"]
                } else {
                    &arguments
                },
            );
        }
        for result in results {
            let id = result["source_call_id"].as_str().unwrap_or(&step_id);
            builder.result(agent, id, as_sent(result));
            for reference in content::blocks(&result["subagent_trajectory_ref"]) {
                self.take_reference(builder, agent, reference);
            }
        }
    }

    fn take_reference(&mut self, builder: &mut SessionBuilder, parent: AgentId, reference: &Value) {
        let child = self.subagent(builder, parent, reference);
        if let Some(path) = reference["trajectory_path"].as_str() {
            self.references.push((child, path.to_owned()));
        }
    }

    /// The subagent that a reference or a trajectory is about. Several may have one session's id.
    fn subagent(
        &mut self,
        builder: &mut SessionBuilder,
        parent: AgentId,
        about: &Value,
    ) -> AgentId {
        let key = about["trajectory_id"]
            .as_str()
            .or(about["trajectory_path"].as_str());
        let known = match key {
            Some(key) => self.subagents.get(key).copied(),
            // An embedded trajectory is that of the first reference to its session which has none yet.
            None if about["steps"].is_array() => builder.find_agent(|agent| {
                agent.presence == Presence::Missing
                    && agent.id.is_some()
                    && agent.id.as_deref() == id_of(about)
            }),
            None => None,
        };
        if let Some(known) = known {
            return known;
        }
        let child = builder.add_subagent(parent);
        let is_shared = about["trajectory_path"].is_string()
            && builder
                .find_agent(|agent| agent.id.as_deref() == id_of(about))
                .is_some();
        builder.agent(child).id = if is_shared { key } else { id_of(about) }.map(str::to_owned);
        self.subagents
            .extend(key.map(|key| (key.to_owned(), child)));
        child
    }

    /// A whole trajectory, or what is left of one after its steps.
    fn take_trajectory(
        &mut self,
        builder: &mut SessionBuilder,
        agent: AgentId,
        trajectory: &Value,
    ) {
        builder.set_session_id(id_of(trajectory));
        if agent != builder.main {
            builder
                .agent(agent)
                .labels
                .extend(trajectory["agent"]["name"].as_str().map(str::to_owned));
        }
        for step in content::blocks(&trajectory["steps"]) {
            self.take_step(builder, agent, step);
        }
        for embedded in content::blocks(&trajectory["subagent_trajectories"]) {
            let child = self.subagent(builder, agent, embedded);
            builder.agent(child).presence = Presence::Recorded;
            self.take_trajectory(builder, child, embedded);
        }
        if let Some(path) = trajectory["continued_trajectory_ref"].as_str() {
            self.references.push((agent, path.to_owned()));
        }
    }
}

fn id_of(trajectory: &Value) -> Option<&str> {
    trajectory["trajectory_id"]
        .as_str()
        .or(trajectory["session_id"].as_str())
}

/// What the model got of a result. An exporter may append what the host kept for itself, such as a command's whole output.
fn as_sent(result: &Value) -> Vec<Part<'_>> {
    let kept = &result["extra"]["tool_result_metadata"];
    if let Some(sent) = kept["raw_tool_result"].get("content") {
        return content::parts(sent);
    }
    let written = text(&result["content"]);
    let headings = ["[stdout]\n", "[stderr]\n", "[metadata] "];
    let appended = headings
        .iter()
        .filter_map(|heading| written.find(&format!("\n\n{heading}")))
        .min();
    match appended {
        Some(end) => vec![
            Part::Text(written[..end].into()),
            Part::Uncertain(written[end..].into()),
        ],
        None => content::parts(&result["content"]),
    }
}

impl Reader for Atif {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let record: Value = records::parse(bytes)?;
        if record["steps"].is_array() {
            self.take_trajectory(builder, self.agent, &record);
        } else {
            self.take_step(builder, self.agent, &record);
        }
        Ok(())
    }

    fn finish(&mut self, builder: &mut SessionBuilder, path: &Path) {
        let mut read = vec![path.to_owned()];
        while let Some((agent, reference)) = self.references.pop() {
            // A trajectory may come from anyone, so it leads only to files beside or below it.
            let stays_below = Path::new(&reference)
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            let file = path.with_file_name(if stays_below {
                &reference
            } else {
                files::file_name(Path::new(&reference))
            });
            if read.contains(&file) {
                continue;
            }
            if file.is_file() {
                let mut reader = Self::new(agent);
                read_subagent(&mut reader, builder, agent, &file);
                self.references.append(&mut reader.references);
            } else if builder.agent(agent).presence == Presence::Recorded {
                builder.note_gap(agent, Gap::MissingHistory);
            }
            read.push(file);
        }
    }
}
