//! The tools for a worker: `report_reading` and `hash_verify`.

use anyhow::{Context, Result, bail};
use rmcp::model::Tool;
use serde_json::{Value, json};
use sidelight_profile::{
    TaskId, limits,
    report::Report,
    vocabulary::{Origin, Scope},
};

use super::{Server, tool};
use crate::{
    os::files,
    recorder::{Recorder, tickets, tickets::WORKER_TOOLS},
    task::{arrival, arrival::Channel, report_paths, verify},
};

pub fn tools() -> Vec<Tool> {
    let about = |description: &str| json!({"type": "string", "description": description});
    let lines = json!({"type": "array", "items": {"type": "integer"}, "description": "The first and the last line"});
    let entry = json!({"type": "object", "required": ["path", "scope"], "properties": {
        "path": about("A file or a folder: absolute, or from the folder that the session started in"),
        "scope": {"type": "string", "enum": Scope::ALL, "description": "`full` only if you saw every line"},
        "sections": {"type": "array", "items": {"type": "object", "properties": {"lines": lines, "heading": {"type": "string"}}}},
        "origin": {"type": "string", "enum": Origin::ALL, "description": "Whether you were given it, or looked for it"},
        "via": about("How its content came, if not by reading the file: `git show`, say"),
        "digest": about("What hash_verify gave"),
        "reason": about("Why you read no more of it"),
        "prior": about("For reused_prior, the earlier task"),
    }});
    let follow_ups = json!({
        "type": "array",
        "description": "Later instructions from whoever gave you the task. Not the first message, tool results, reminders or subagents' answers.",
        "items": {"type": "object", "properties": {"summary": {"type": "string"}, "files": {"type": "array", "items": {"type": "string"}}}},
    });
    vec![
        tool(
            WORKER_TOOLS[0],
            "Report which files you were given or read in this task, and how much of each you really read. Call it just before your final answer. A later call replaces an earlier one.",
            json!({"type": "object", "required": ["files"], "properties": {"files": {"type": "array", "items": entry}, "follow_ups": follow_ups}}),
        ),
        tool(
            WORKER_TOOLS[1],
            "Check that a file you were given is unchanged, without reading it. Gives its SHA-256 digest, and match, mismatch or missing.",
            json!({"type": "object", "required": ["path"], "properties": {"path": {"type": "string"}}}),
        ),
    ]
}

/// The agent that a call comes from.
struct CallingAgent {
    task: TaskId,
    /// The task of its host's main agent.
    main_task: TaskId,
    /// Whether a hook has said so. If not, it may be any of the host's agents.
    is_certain: bool,
}

impl Server {
    /// `call` is the host's id for the call, where it gives one.
    pub(super) fn call_as_worker(
        &self,
        tool: &str,
        arguments: &Value,
        call: Option<&str>,
    ) -> Result<Value> {
        let agent = if let Some([task, main_task]) =
            tickets::redeem(&self.store, tool, arguments, call, self.task.as_ref())
        {
            CallingAgent {
                task,
                main_task,
                is_certain: true,
            }
        } else {
            let task = self
                .task
                .clone()
                .context("this agent has no Sidelight task, so there is nothing to record")?;
            CallingAgent {
                task: task.clone(),
                main_task: task,
                is_certain: false,
            }
        };
        if tool == WORKER_TOOLS[1] {
            self.hash_verify(&agent, arguments)
        } else {
            self.report_reading(&agent, arguments)
        }
    }

    fn hash_verify(&self, agent: &CallingAgent, arguments: &Value) -> Result<Value> {
        let written = arguments["path"]
            .as_str()
            .context("hash_verify needs `path`")?;
        if written.len() > limits::PATH_BYTES {
            bail!(
                "`path` is {} bytes long; the limit for a path is {}",
                written.len(),
                limits::PATH_BYTES
            );
        }
        let task = self.store.open(&agent.task)?.task()?;
        let path = report_paths::locate(written.as_ref(), &task.working_folder);
        Ok(json!(verify::on_request(
            &self.store,
            &agent.task,
            &agent.main_task,
            &path
        )?))
    }

    fn report_reading(&self, agent: &CallingAgent, arguments: &Value) -> Result<Value> {
        let bytes = serde_json::to_vec(arguments)?;
        if bytes.len() > limits::REPORT_BYTES {
            return Err(files::too_large(limits::REPORT_BYTES)).context("cannot take the report");
        }
        let recorder = Recorder::open(&self.store, &agent.main_task).ok().flatten();
        let mut channel = Channel::Mcp;
        if !agent.is_certain
            && let Some(recorder) = &recorder
        {
            if Report::read(&bytes).is_ok() && recorder.defer_report(&bytes)? {
                return Ok(json!({"task": agent.task, "report": null}));
            }
            if recorder.has_subagents() {
                channel = Channel::Unassigned;
            }
        }
        let folder = recorder.and_then(|recorder| recorder.folder_of(&agent.task));
        let accepted =
            arrival::hand_in_from(folder.as_deref(), &self.store, &agent.task, &bytes, channel)?;
        if let Some(fault) = accepted.fault {
            bail!("the report cannot be understood: {fault}. Call again with that mended");
        }
        Ok(json!({"task": agent.task, "report": accepted.number}))
    }
}
