//! A conversation in Claude Code's form, about files in a real folder whose commands really run.

use serde_json::{Value, json};
use sidelight_transcript::AgentId;

use super::{
    Session,
    memory::{Memory, ROOT},
    written,
};
use crate::{FileEvidence, Judge, Matches, Transcripts};

pub const MAIN: AgentId = AgentId(0);

pub struct Chat {
    pub session: Session,
    /// Whether the files' dates are later than the transcript's.
    pub has_newer_files: bool,
    records: Vec<Value>,
}

impl Chat {
    pub fn new(prompt: &str) -> Self {
        let empty = Self {
            session: Session::new(),
            has_newer_files: false,
            records: Vec::new(),
        };
        empty.says("user", json!(prompt))
    }

    pub fn record(mut self, record: Value) -> Self {
        self.records.push(record);
        self
    }

    pub fn says(self, role: &str, content: Value) -> Self {
        self.record(json!({"type": role, "cwd": ROOT, "sessionId": "s", "message": {"role": role, "content": content}}))
    }

    pub fn calls(self, tool: &str, input: Value, result: &str) -> Self {
        let id = self.records.len().to_string();
        self.says(
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]),
        )
        .says(
            "user",
            json!([{"type": "tool_result", "tool_use_id": id, "content": result}]),
        )
    }

    pub fn runs(self, command: &str) -> Self {
        let output = self.session.quietly(command);
        self.calls("Bash", json!({"command": command}), &output)
    }

    pub fn answers(self, text: &str) -> Self {
        self.says("assistant", json!([{"type": "text", "text": text}]))
    }

    pub fn transcripts(&self) -> Transcripts {
        let text = String::from_iter(self.records.iter().map(|record| format!("{record}\n")));
        let mut transcripts = Transcripts::default();
        transcripts
            .read_stream(text.as_bytes(), "-".as_ref(), &())
            .unwrap();
        transcripts
    }

    /// The lines of a file that are shown, not shown and undecided for the main agent.
    pub fn states(&self, name: &str) -> [String; 3] {
        let transcripts = self.transcripts();
        let files: Memory = self.session.files();
        let mut catalog = files.catalog();
        let file = catalog.find(&format!("{ROOT}/{name}")).unwrap();
        let matches = Matches::find(transcripts.received(), &mut catalog, &files);
        let judge = Judge::new(&matches, transcripts.recipient(MAIN, usize::MAX));
        let mut states = None;
        judge.judge_files(
            &files,
            &catalog,
            &[file],
            &Default::default(),
            |_, evidence| {
                if let FileEvidence::Text { lines, .. } = evidence {
                    states = Some(
                        [lines.shown, lines.not_shown, lines.undecided].map(|set| written(&set)),
                    );
                }
            },
        );
        states.unwrap()
    }
}
