//! Speaks each host's tools for the scripted model.

use serde_json::{Value, json};

use super::stage::{Host, Stage};

impl Stage {
    pub fn shell(&self, command: &str) -> Value {
        match self.host {
            Host::Codex => {
                json!([
                    "exec",
                    format!(
                        "text((await tools.exec_command({})).output)",
                        json!({"cmd": command})
                    )
                ])
            }
            Host::Opencode | Host::Kilo | Host::Copilot => {
                json!(["bash", {"command": command, "description": "look"}])
            }
            Host::Opencode2 => json!(["shell", {"command": command}]),
            Host::Pi => json!(["bash", {"command": command}]),
            Host::Cline => json!(["run_commands", {"commands": [command]}]),
            Host::Gemini => json!(["run_shell_command", {"command": command}]),
            // On a busy machine it may lose the output of a command that ends at once.
            Host::Qwen => {
                json!(["run_shell_command", {"command": format!("trap 'sleep .5' EXIT; {command}")}])
            }
            Host::Claude => json!(["Bash", {"command": command}]),
        }
    }

    pub fn read(&self, name: &str, first: u32, last: u32) -> Value {
        let path = self.lab.path(name);
        let limit = last - first + 1;
        match self.host {
            Host::Claude => json!(["Read", {"file_path": path, "offset": first, "limit": limit}]),
            Host::Codex => self.shell(&format!("sed -n '{first},{last}p' {name}")),
            Host::Gemini => {
                json!(["read_file", {"file_path": path, "start_line": first, "end_line": last}])
            }
            Host::Opencode | Host::Kilo => {
                json!(["read", {"filePath": path, "offset": first, "limit": limit}])
            }
            Host::Opencode2 | Host::Pi => {
                json!(["read", {"path": path, "offset": first, "limit": limit}])
            }
            Host::Copilot => json!(["view", {"path": path, "view_range": [first, last]}]),
            Host::Qwen => {
                json!(["read_file", {"file_path": path, "offset": first - 1, "limit": limit}])
            }
            Host::Cline => {
                json!(["read_files", {"files": [{"path": path, "start_line": first, "end_line": last}]}])
            }
        }
    }

    pub fn spawn(&self, role: &str, message: &str) -> Value {
        let message = format!("ROLE={role} {message}");
        match self.host {
            Host::Codex => {
                json!(["collaboration.spawn_agent", {"task_name": role, "message": message}])
            }
            Host::Opencode | Host::Kilo => {
                json!(["task", {"description": role, "prompt": message, "subagent_type": "general"}])
            }
            Host::Opencode2 => {
                json!(["subagent", {"description": role, "prompt": message, "agent": "general"}])
            }
            Host::Copilot => {
                json!(["task", {"name": role, "description": role, "prompt": message, "agent_type": "general-purpose"}])
            }
            Host::Qwen => {
                json!(["agent", {"description": role, "prompt": message, "subagent_type": "general-purpose", "run_in_background": false}])
            }
            Host::Pi | Host::Cline => panic!("{:?} has no subagents here", self.host),
            Host::Gemini => {
                json!(["invoke_agent", {"agent_name": "generalist", "prompt": message}])
            }
            Host::Claude => {
                json!(["Agent", {"description": role, "prompt": message, "subagent_type": "general-purpose"}])
            }
        }
    }

    /// A subagent's last turn.
    pub fn answer(&self, text: &str) -> Value {
        match self.host {
            Host::Gemini => json!([["complete_task", {"result": {"response": text}}]]),
            _ => json!(text),
        }
    }

    /// A turn that waits until a role has taken so many turns, and does nothing.
    pub fn after_turns(&self, role: &str, turns: u32) -> Value {
        json!({"after": [role, turns], "then": [self.shell("sleep 0.3")]})
    }

    pub fn message(&self, role: &str, message: &str) -> Value {
        match self.host {
            Host::Codex => {
                json!(["collaboration.followup_task", {"target": role, "message": message}])
            }
            Host::Opencode => {
                json!(["task", {"description": role, "prompt": message, "subagent_type": "general", "task_id": "<id>"}])
            }
            _ => json!(["SendMessage", {"to": "<id>", "message": message, "summary": "more"}]),
        }
    }

    pub fn own(&self, tool: &str, arguments: Value) -> Value {
        match self.host {
            Host::Codex => {
                json!([
                    "exec",
                    format!(
                        "text(JSON.stringify(await tools.mcp__sidelight__{tool}({arguments})))"
                    )
                ])
            }
            Host::Opencode | Host::Kilo => json!([format!("sidelight_{tool}"), arguments]),
            Host::Copilot => json!([format!("sidelight-{tool}"), arguments]),
            Host::Gemini => json!([format!("mcp_sidelight_{tool}"), arguments]),
            _ => json!([format!("mcp__sidelight__{tool}"), arguments]),
        }
    }

    pub fn report(&self, report: Value) -> Value {
        self.own("report_reading", report)
    }

    /// A report that claims all of each file.
    pub fn claim(&self, names: &[&str]) -> Value {
        let files = Vec::from_iter(
            names
                .iter()
                .map(|name| json!({"path": name, "scope": "full"})),
        );
        self.report(json!({"files": files}))
    }

    /// A turn that waits until the first subagent has returned. Most hosts wait by themselves.
    pub fn after_subagent(&self) -> Value {
        match self.host {
            Host::Claude | Host::Codex => self.after_return("t.1", 1),
            _ => json!([self.shell("true")]),
        }
    }

    /// A turn that waits until a task's run has returned, and does nothing.
    pub fn after_return(&self, task: &str, run: u32) -> Value {
        json!({"file": self.lab.task(&format!("{task}/returns/{run:03}.json")), "then": [self.shell("sleep 0.3")]})
    }
}
