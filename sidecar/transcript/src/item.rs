//! The steps of a conversation, in no host's terms.

use std::{borrow::Cow, path::PathBuf, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

/// One model's conversation: a main agent or a subagent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentId(pub usize);

/// What tells which files a text may be about.
#[derive(Debug, Default)]
pub struct Origin {
    /// The arguments of its call that can name a file, or the paths that the host gives. Each is on a line of its own.
    pub arguments: String,
    /// The folder that the agent was in, as the host wrote it. Empty if it is not known.
    pub folder: String,
    /// The folder that the session started in, likewise.
    pub session_folder: String,
    /// Present if its call is of a tool that lists one file.
    pub read: Option<FileRead>,
}

impl Origin {
    /// Whether its call leaves open at which line its text starts.
    pub fn has_offset(&self) -> bool {
        self.read.as_ref().is_some_and(|read| read.has_offset)
    }
}

#[derive(Debug)]
pub struct FileRead {
    /// As the call wrote it.
    pub path: String,
    /// The first and the last line that it may have asked for. With none, it asked for all.
    pub lines: Option<[u64; 2]>,
    /// Hosts count an offset from 0 or from 1, so the text may then start a line later.
    pub has_offset: bool,
}

/// One part of a message or a result.
#[derive(Debug)]
pub enum Part<'a> {
    Text(Cow<'a, str>),
    /// What the host added to a tool's result.
    Aside(&'a str),
    /// Text that may not have reached the model as it stands.
    Uncertain(Cow<'a, str>),
    /// An image, a PDF or the like.
    Media,
    /// Files that the host sent along, and did not write down. Only the origin says which.
    Unrecorded,
}

/// By what way a text came.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    /// From a tool, a person or the host.
    Own,
    /// In the words of a model: a subagent's report, or a summary.
    Relayed,
}

/// Why an agent may have received more than its transcript has.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Gap {
    Damaged,
    MissingHistory,
    /// It got text in a form that is not understood.
    UnknownRecord,
    /// It works on a copy of the files, which may differ.
    OtherCopy,
}

#[derive(Debug)]
pub struct Item<'a> {
    pub agent: AgentId,
    pub time: Option<Timestamp>,
    pub kind: ItemKind<'a>,
}

#[derive(Debug)]
pub enum ItemKind<'a> {
    /// A message from whoever gave the agent its work. One that is encrypted has no text.
    Prompt {
        text: Option<&'a str>,
        origin: Arc<Origin>,
    },
    /// The model starts a reply, so it has received all that came before. A host's own error message is no reply.
    Reply,
    /// Text that the model wrote for whoever gave it the work.
    Answer(&'a str),
    /// Standing rules that the host loaded.
    Instructions {
        parts: Vec<Part<'a>>,
        origin: Arc<Origin>,
    },
    /// Anything else that the host put before the model with no call.
    Attachment {
        parts: Vec<Part<'a>>,
        origin: Arc<Origin>,
        route: Route,
    },
    Call {
        id: &'a str,
        input: &'a Value,
        origin: Arc<Origin>,
        /// The files that it writes, if it is of a write tool.
        writes: Vec<PathBuf>,
    },
    Result {
        id: &'a str,
        parts: Vec<Part<'a>>,
        origin: Arc<Origin>,
        route: Route,
        /// Whether its tool returns a message or a list of names, and never a file in any form.
        is_message: bool,
    },
    /// The host says that this call failed.
    Failure {
        id: &'a str,
    },
    /// The host drops this call's result, unless it has sent it. What takes its place follows as another result.
    Withdrawal {
        id: &'a str,
    },
    /// The conversation goes on from an earlier point, without the results that have had no reply yet.
    Rewind,
    /// The host may leave out all that has had no reply yet, so no later reply shows it.
    PossibleDrop,
    /// A request that the transcript does not have, such as one for a summary, may have held all that has had no reply yet.
    PossibleReply,
    /// The arguments of a call of `report_reading`.
    Report(&'a Value),
    Dispatch {
        subagent: AgentId,
    },
    /// A summary takes the place of the conversation so far. Some readers do not give its text.
    Compaction {
        summary: Option<&'a str>,
    },
    /// The host says why it sends nothing more, until another prompt comes.
    Stop,
    /// All so far was a copy of the turns of the agent's parent.
    EndOfInheritance,
    /// The strings in a record that is not understood.
    Unknown {
        text: &'a str,
        origin: Arc<Origin>,
    },
    Gap(Gap),
}

/// Takes the items of each agent in their order. A subagent's may come long after its dispatch.
pub trait Sink {
    fn take(&mut self, item: Item);

    /// An error ends the reading.
    fn check_limits(&self) -> anyhow::Result<()> {
        Ok(())
    }
}
