//! What a hook tells, in no host's terms. As JSON this is also the `sidelight` dialect, so its names must stay.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One call of the hook.
#[derive(Deserialize)]
pub struct HookCall {
    /// The host's id for the subagent that acts. The main agent has none.
    pub agent: Option<String>,
    /// Where that agent's relative paths start.
    pub folder: PathBuf,
    #[serde(rename = "moments")]
    pub events: Vec<HostEvent>,
    /// That agent's own transcript.
    pub transcript: Option<PathBuf>,
    /// Whether the host should have one, even if it names none.
    #[serde(skip)]
    pub expects_transcript: bool,
    /// A file in which the host says which dispatch started the agent.
    #[serde(skip)]
    pub dispatch_note: Option<DispatchNote>,
    /// For a host that writes its transcript late: the time of a record that must be there before it is searched.
    #[serde(skip)]
    pub written_up_to: Option<jiff::Timestamp>,
    /// For a host whose hooks come through the environment, and so reach another that its agent starts.
    #[serde(skip)]
    pub host_session: Option<HostSession>,
}

impl HookCall {
    /// One of the main agent's, with no transcript.
    pub fn new(folder: impl Into<PathBuf>, events: Vec<HostEvent>) -> Self {
        Self {
            agent: None,
            folder: folder.into(),
            events,
            transcript: None,
            expects_transcript: false,
            dispatch_note: None,
            written_up_to: None,
            host_session: None,
        }
    }

    /// The main agent's transcript, if this tells of its stop.
    pub fn transcript_at_main_stop(&self) -> Option<PathBuf> {
        let is_stop = |event: &HostEvent| matches!(event, HostEvent::Stop { .. });
        if self.agent.is_some() || !self.events.iter().any(is_stop) {
            return None;
        }
        self.transcript.clone().filter(|path| path.is_file())
    }
}

pub struct HostSession {
    pub id: String,
    /// Whether the host has only now been started.
    pub is_new_process: bool,
}

pub struct DispatchNote {
    pub file: PathBuf,
    /// Where in its first JSON value the dispatch's name is.
    pub pointer: &'static str,
}

#[derive(Deserialize, strum::IntoStaticStr)]
#[serde(tag = "moment", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HostEvent {
    Start {
        /// Whether it starts with turns that no hook of this run saw.
        #[serde(default)]
        earlier_turns: bool,
    },
    /// A person's message to the main agent, or a subagent's first one.
    Prompt {
        text: String,
    },
    Loaded {
        path: PathBuf,
    },
    /// Standing rules as they were sent, which the transcript lacks.
    Instructions {
        text: String,
    },
    /// A tool is about to run.
    Call {
        call: String,
        purpose: ToolPurpose,
    },
    /// Its result goes to the model.
    Result {
        call: String,
        #[serde(rename = "given")]
        output: ToolOutput,
    },
    /// That call started this agent.
    StartedBy {
        call: String,
        agent: String,
    },
    /// The host is about to pass a subagent's answer on, as a message of its own.
    #[serde(skip)]
    SubagentAnswered,
    Stop {
        /// Whether the host will give the agent `remind`, and let it go on.
        #[serde(default)]
        can_go_on: bool,
    },
    End,
}

#[derive(Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum ToolPurpose {
    Dispatch(Dispatch),
    Message {
        to: String,
        message: String,
    },
    /// One of Sidelight's own tools.
    Sidelight {
        tool: String,
        arguments: Value,
    },
    Other,
}

#[derive(Deserialize)]
pub struct Dispatch {
    pub message: String,
    /// The name by which later messages may address it.
    pub name: Option<String>,
    /// What people would call it, where it has no name.
    pub description: Option<String>,
    #[serde(default)]
    pub inherits_turns: bool,
    #[serde(default)]
    pub gets_instructions: bool,
    /// Whether it works on a copy of the workspace.
    #[serde(default)]
    pub isolated: bool,
}

/// What a tool returned.
#[derive(Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum ToolOutput {
    Nothing,
    /// These lines came, on the plugin's word.
    Lines {
        path: PathBuf,
        lines: Vec<[u64; 2]>,
    },
    /// Some of these files, at no known lines.
    Files {
        paths: Vec<PathBuf>,
    },
    /// Any text. `command` is whatever in the call can name a file.
    #[serde(rename = "shell")]
    Text {
        command: String,
        folder: Option<PathBuf>,
        output: OutputText,
    },
    /// Lines of the form `path:7:text`, or `7:text` when `path` is one file.
    Search {
        output: String,
        path: Option<PathBuf>,
    },
    Unknown,
}

/// A tool's text, as the model gets it.
#[derive(Default, Deserialize)]
pub struct OutputText {
    pub head: String,
    /// Present when the host left something out: what follows the cut.
    pub tail: Option<String>,
    /// Whether the model may have been given what was left out here.
    #[serde(default)]
    pub may_be_whole: bool,
    /// Whether the host may cut it further before the model gets it.
    #[serde(skip)]
    pub is_upper_bound: bool,
}

/// What the hook answers.
#[derive(Default, Serialize)]
pub struct Answer {
    /// Text for the agent's context.
    pub context: Option<String>,
    /// A reason for it not to stop yet.
    pub remind: Option<String>,
    /// A line for the person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// Whether to approve the call, which is of one of Sidelight's tools.
    pub approve: bool,
}

impl Answer {
    pub fn add_context(&mut self, text: &str) {
        match &mut self.context {
            Some(context) => *context += &format!("\n\n{text}"),
            None => self.context = Some(text.to_owned()),
        }
    }
}
