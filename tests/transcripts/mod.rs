//! `coverage` and `import`, on transcripts of our own writing. `hosts` has those that real hosts write.

mod check;
mod coverage;
pub mod diff;
mod discovery;
mod forms;
mod import;
mod reports;
mod sessions;
mod sums;
mod tasks;

use serde_json::{Value, json};

use crate::lab::Lab;

/// Where the sessions of these transcripts were run. The lab's folder stands for it.
const FOLDER: &str = "/elsewhere/project";

pub fn line(name: &str, number: u32) -> String {
    format!("the telling {name} line {number} of this file\n")
}

/// Lines of a file as `cat` prints them.
pub fn text(name: &str, first: u32, last: u32) -> String {
    (first..=last).map(|number| line(name, number)).collect()
}

/// A lab in which the files A to D have 100 lines, each long enough to be recognised alone.
pub fn lab() -> Lab {
    let lab = Lab::unprivileged();
    for name in ["A", "B", "C", "D"] {
        lab.write(name, text(name, 1, 100));
    }
    lab
}

/// A session of the lab's own folder, or of one that `place` leads to from there.
pub fn session(lab: &Lab, place: &str, id: &str, prompt: &str) -> Claude {
    Claude::in_folder(
        lab.sh(&format!("cd {place}; pwd -P")).trim_end(),
        id,
        prompt,
    )
}

fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// A transcript as Claude Code writes it.
#[derive(Clone)]
pub struct Claude {
    records: Vec<Value>,
    folder: String,
    session: String,
}

impl Claude {
    pub fn new(prompt: &str) -> Self {
        Self::in_folder(FOLDER, "session-1", prompt)
    }

    pub fn in_folder(folder: &str, session: &str, prompt: &str) -> Self {
        let empty = Self {
            records: Vec::new(),
            folder: folder.to_owned(),
            session: session.to_owned(),
        };
        empty.says("user", json!(prompt))
    }

    pub fn record(mut self, record: Value) -> Self {
        self.records.push(record);
        self
    }

    pub fn says(self, role: &str, content: Value) -> Self {
        let message = json!({"role": role, "content": content});
        let record = json!({"type": role, "cwd": self.folder, "sessionId": self.session, "message": message});
        self.record(record)
    }

    pub fn calls(self, tool: &str, input: Value, result: impl Into<Value>) -> Self {
        let id = format!("{}-call-{}", self.session, self.records.len());
        let call = json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]);
        let answer = json!([{"type": "tool_result", "tool_use_id": id, "content": result.into()}]);
        self.says("assistant", call).says("user", answer)
    }

    pub fn reads(self, name: &str, first: u32, last: u32) -> Self {
        let listed = |number| format!("{number:>6}→{}", line(name, number));
        let input = json!({"file_path": format!("{}/{name}", self.folder)});
        self.calls("Read", input, String::from_iter((first..=last).map(listed)))
    }

    /// Runs a command in the lab, and gives the agent all that it prints.
    pub fn runs(self, lab: &Lab, command: &str) -> Self {
        self.calls("Bash", json!({"command": command}), lab.sh(command))
    }

    /// Sets a key in each record so far, such as `timestamp` or `gitBranch`.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.records
            .iter_mut()
            .for_each(|record| record[key] = json!(value));
        self
    }

    /// Saves it where the host would, and gives that path.
    pub fn save_at_home(&self, lab: &Lab) -> String {
        let project = self
            .folder
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let path = format!("../home/.claude/projects/{project}/{}.jsonl", self.session);
        self.save(lab, &path);
        path
    }

    /// Dispatches a subagent whose id is its description.
    pub fn dispatches(self, id: &str, prompt: &str) -> Self {
        let input = json!({"description": id, "prompt": prompt, "subagent_type": "Explore"});
        let mut dispatched = self.calls("Task", input, "Done.");
        dispatched.records.last_mut().unwrap()["toolUseResult"] = json!({"agentId": id});
        dispatched
    }

    pub fn reports(self, files: Value) -> Self {
        let report = json!({"files": files});
        self.calls("mcp__sidelight__report_reading", report, "Recorded.")
    }

    pub fn answers(self, text: &str) -> Self {
        self.says("assistant", json!([{"type": "text", "text": text}]))
    }

    /// Saves it, with a last answer if it has none.
    pub fn save(&self, lab: &Lab, path: &str) {
        let last = self
            .records
            .iter()
            .rfind(|record| record["message"].is_object());
        if last.is_some_and(|record| record["type"] == "user") {
            return self.clone().answers("Done.").save_unanswered(lab, path);
        }
        self.save_unanswered(lab, path);
    }

    pub fn save_unanswered(&self, lab: &Lab, path: &str) {
        lab.write(path, jsonl(&self.records));
    }
}

/// The output of `coverage --format json`.
pub struct Covered(pub Value);

impl Covered {
    #[track_caller]
    pub fn of(lab: &Lab, arguments: &str) -> Self {
        let json = lab.sh(&format!("sidelight coverage {arguments} --format json"));
        Self(serde_json::from_str(&json).unwrap())
    }

    #[track_caller]
    pub fn file(&self, name: &str) -> &Value {
        let is_it = |file: &&Value| {
            file["path"]
                .as_str()
                .unwrap()
                .ends_with(&format!("/{name}"))
        };
        let found = self.0["files"].as_array().unwrap().iter().find(is_it);
        found.unwrap_or_else(|| panic!("no {name} in {}", self.0))
    }

    /// Each file of which a line was shown, and those lines: `A [[1,5]]`.
    pub fn shown(&self) -> Vec<String> {
        let files = self.0["files"].as_array().unwrap().iter();
        let touched = files.filter(|file| file["shown"] != json!([]));
        let row = |file: &Value| {
            let name = file["path"]
                .as_str()
                .unwrap()
                .split_once("/work/")
                .unwrap()
                .1;
            format!("{name} {}", file["shown"])
        };
        touched.map(row).collect()
    }

    /// The lines shown, not shown and undecided.
    pub fn total(&self) -> [u64; 3] {
        ["shown", "not_shown", "undecided"].map(|key| self.0["total"][key].as_u64().unwrap())
    }
}
