//! What the reader of each form has to offer, and how it is fed.

use crate::places::Places;
use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;
use serde_json::Value;

use crate::{
    builder::{Extent, SessionBuilder},
    files,
    item::{AgentId, Gap},
    records::{self, Record},
    roster::{Form, Presence},
};

/// One row in the table of forms.
pub struct Format {
    pub form: Form,
    /// Whether a record can only be of this form.
    pub(crate) recognises: fn(&Value) -> bool,
    /// Makes the reader of the main agent's file.
    pub(crate) reader: fn(AgentId, &Path) -> Box<dyn Reader>,
    /// Whether other text may stand before its first record, with nothing lost.
    pub(crate) allows_preamble: bool,
    /// Where its host keeps sessions, if it has one.
    pub home: Option<Home>,
}

pub struct Home {
    /// The folder that holds its sessions.
    pub(crate) usual_folder: &'static str,
    /// The variables that move that folder, strongest first, each with the path from its value to the sessions.
    pub(crate) variables: &'static [(&'static str, &'static str)],
    /// The variable in which the host gives a session's id to the commands that it runs.
    pub(crate) session_variable: Option<&'static str>,
    /// Given that folder, the sessions that may be of some places, and the folders that cannot be searched.
    pub(crate) candidates: fn(&Path, &Places) -> Vec<Result<Candidate>>,
    /// The folder in which a candidate started. `None` unless it is a main agent's, and got as far as a message.
    pub(crate) start_folder: fn(&Path) -> Result<Option<String>>,
    /// The same as `candidates` for the files of subagents, where the host has no hook to tell of them.
    pub(crate) subagent_files: fn(&Path, &Path) -> Vec<PathBuf>,
}

pub struct Candidate {
    pub source: PathBuf,
    pub updated: SystemTime,
    /// The folder in which it started, if that is known without opening it.
    pub folder: Option<String>,
}

impl Candidate {
    /// The files among `paths` whose names end so, or did before they were compressed.
    pub(crate) fn files(
        paths: impl IntoIterator<Item = PathBuf>,
        ending: &str,
    ) -> Vec<Result<Self>> {
        let of_file = |source: PathBuf| {
            let updated = source.metadata().ok()?.modified().ok()?;
            Some(Ok(Self {
                source,
                updated,
                folder: None,
            }))
        };
        let wanted = paths
            .into_iter()
            .filter(|path| files::unpacked_name(path).ends_with(ending));
        wanted.filter_map(of_file).collect()
    }
}

/// Reads the records of one file, in order.
pub(crate) trait Reader {
    /// An error means that this record is damaged.
    fn take(&mut self, builder: &mut SessionBuilder, record: &[u8]) -> serde_json::Result<()>;

    /// Ends a session's own file, and reads those of its subagents.
    fn finish(&mut self, _builder: &mut SessionBuilder, _path: &Path) {}

    /// Why the file is refused, if only its last record has shown that it is not of this form.
    fn refusal(&self) -> Option<&'static str> {
        None
    }
}

/// Gives a reader the next record of the file at `path`.
pub(crate) fn feed(
    reader: &mut dyn Reader,
    builder: &mut SessionBuilder,
    agent: AgentId,
    record: Record,
    path: &Path,
) -> Result<()> {
    let is_damaged = match record {
        Record::Json(bytes) => reader.take(builder, bytes).is_err(),
        Record::Damaged => true,
        // While the session goes on, the model has not got this yet. Whoever reads one file alone knows whether it does.
        Record::Unfinished => {
            builder.agent(agent).is_unfinished = true;
            builder.extent == Extent::Whole && !files::may_be_growing(path)
        }
    };
    if is_damaged {
        builder.note_gap(agent, Gap::Damaged);
    }
    builder.check_limits()
}

/// Reads a subagent's own file. A fault in it is a gap in that agent's record, and no reason to give up the others.
pub(crate) fn read_subagent(
    reader: &mut dyn Reader,
    builder: &mut SessionBuilder,
    agent: AgentId,
    path: &Path,
) {
    let Ok(file) = files::open_unpacked(path) else {
        return;
    };
    builder.agent(agent).presence = Presence::Recorded;
    builder.set_source(agent, path);
    if records::split(file, |record| feed(reader, builder, agent, record, path)).is_err() {
        builder.note_gap(agent, Gap::Damaged);
    }
}
