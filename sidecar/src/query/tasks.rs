//! What some tasks' records hold of the lines that their agents were shown, and where the rest can be found.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use sidelight_lines::Transcripts;
use sidelight_profile::{
    Digest, TaskId,
    event::Event,
    folder::{Records, TaskFolder},
    inspect::{Conversation, conversations, demanded_diff},
    vocabulary::Role,
};
use sidelight_transcript::{AgentId, Places, discovery::FoundSession, split_source};

use crate::{
    os::progress::Progress,
    recorder,
    store::{Store, live, relations},
};

const CLOSING_TIME: Duration = Duration::from_millis(500);

/// One conversation of one task.
pub struct TaskAgent {
    pub task: TaskId,
    pub name: Option<String>,
    pub parent: Option<TaskId>,
    pub conversation: Conversation,
    /// The files that its task is known to have written.
    pub written: HashSet<PathBuf>,
}

#[derive(Default)]
pub struct Tasks {
    /// Each task before its children.
    pub agents: Vec<TaskAgent>,
    /// The files that were supplied as inputs.
    pub inputs: BTreeSet<PathBuf>,
    /// The working folder of the first.
    pub folder: Option<PathBuf>,
    /// The folders of those that were asked for.
    pub added: Vec<PathBuf>,
    pub has_demanded_diff: bool,
    known: HashSet<TaskId>,
}

impl Tasks {
    /// Adds a task and all below it, each once.
    pub fn add(&mut self, store: Option<&Store>, folder: &TaskFolder) -> Result<()> {
        self.added.push(std::path::absolute(folder.path())?);
        let mut pending = vec![folder.clone()];
        while let Some(folder) = pending.pop() {
            let records = recorder::read_with_lines_so_far(store, &folder)
                .with_context(|| format!("cannot read the task in {}", folder.path().display()))?;
            if self.known.insert(records.task.envelope.task.clone()) {
                for child in records.children.iter().rev() {
                    pending.push(
                        relations::child_folder(&folder, child)
                            .with_context(|| format!("cannot read the child task {child}"))?,
                    );
                }
                self.add_records(&records);
            }
        }
        Ok(())
    }

    fn add_records(&mut self, records: &Records) {
        self.folder
            .get_or_insert_with(|| records.task.working_folder.to_path_buf());
        for handoff in &records.handoffs {
            let items = handoff.items.iter().filter(|item| item.role == Role::Input);
            self.inputs
                .extend(items.map(|item| item.file.path.to_path_buf()));
            let members = handoff
                .folders
                .iter()
                .flat_map(|folder| folder.manifest.iter());
            self.inputs
                .extend(members.map(|file| file.path.to_path_buf()));
        }
        self.has_demanded_diff |= demanded_diff(&records.handoffs).is_some();
        let lines = records.streams.iter().flat_map(|stream| &stream.lines);
        let written = HashSet::from_iter(lines.filter_map(|line| match &line.event {
            Event::FileWrite(write) => Some(write.path.to_path_buf()),
            _ => None,
        }));
        let mut conversations = conversations(records);
        conversations.retain(|conversation| !conversation.may_be_script);
        self.agents
            .extend(conversations.into_iter().map(|conversation| TaskAgent {
                task: records.task.envelope.task.clone(),
                name: records.task.name.clone(),
                parent: records.task.parent.clone(),
                conversation,
                written: written.clone(),
            }));
    }
}

impl TaskAgent {
    pub fn source(&self) -> Option<&Path> {
        self.conversation
            .search
            .as_ref()?
            .source
            .as_ref()
            .map(Path::new)
    }

    /// The files of which it was shown any line, in any version.
    pub fn touched_files(&self) -> impl Iterator<Item = &PathBuf> {
        let files = self.conversation.files.iter();
        let touched =
            files.filter(|(_, versions)| versions.iter().any(|version| !version.shown.is_empty()));
        touched.map(|(path, _)| path)
    }

    /// Whether its record says all that can be known of one version of a file. With `is_listed`, its silence does so.
    pub fn has_record_of(&self, path: &Path, digest: Digest, is_listed: bool) -> bool {
        let conversation = &self.conversation;
        let lists_traces = conversation
            .search
            .as_ref()
            .is_some_and(|search| search.lists_traces);
        conversation.never_started
            || conversation.version(path, digest).is_some()
            || (is_listed && lists_traces && !conversation.files.contains_key(path))
    }

    /// Reads its transcript, if that is still there. Gives its agent, and the place of the first piece that came later.
    pub fn find_in(&self, transcripts: &mut Transcripts, root: &Path) -> Option<(AgentId, usize)> {
        let search = self.conversation.search.as_ref()?;
        let (file, session) = split_source(self.source()?);
        let mut source = file.canonicalize().ok()?.into_os_string();
        if let Some(session) = session {
            source.push(format!("#{session}"));
        }
        let source = PathBuf::from(source);
        transcripts
            .read(&source, root, &Progress::of_bytes("reading transcripts"))
            .ok()?;
        let agent = match transcripts
            .roster
            .sessions
            .iter()
            .position(|session| session.source == source)
        {
            Some(place) => transcripts
                .roster
                .find_agent(place, search.agent.as_deref())?,
            None => transcripts
                .roster
                .agent_ids()
                .find(|id| transcripts.agent(*id).source.as_ref() == Some(&source))?,
        };
        let pieces = search.pieces as usize;
        if search
            .digest
            .is_some_and(|digest| digest != transcripts.digest_of_pieces(agent, pieces))
        {
            return None;
        }
        Some((
            agent,
            transcripts
                .pieces_of(agent)
                .nth(pieces)
                .unwrap_or(usize::MAX),
        ))
    }
}

/// A task in which an agent's text was searched.
pub struct FoundTask {
    pub id: TaskId,
    pub folder: TaskFolder,
    /// With none, it is still running.
    pub returned: Option<SystemTime>,
}

impl FoundTask {
    /// The digest of the diff that was demanded of it.
    pub fn demanded_diff(&self) -> Option<Digest> {
        Some(demanded_diff(&self.folder.handoffs().ok()?)?.digest)
    }

    /// The transcripts of its own agent.
    pub fn sources(&self) -> Vec<PathBuf> {
        let all = self
            .folder
            .read_briefly()
            .map(|records| conversations(&records))
            .unwrap_or_default();
        all.into_iter()
            .filter_map(|conversation| Some(conversation.search?.source?.into()))
            .collect()
    }

    /// Whether a session has not gone on since this task's return. A host adds a few last records after its stop.
    pub fn covers(&self, session: &FoundSession) -> bool {
        self.returned
            .is_none_or(|returned| returned + CLOSING_TIME >= session.updated)
    }
}

/// The tasks of some places that were active since `since` and are no host's subagent, latest first.
pub fn of_places(store: &Store, places: &Places, since: Option<SystemTime>) -> Vec<FoundTask> {
    let has_tools = |task: &TaskFolder| {
        let mut streams = fs::read_dir(task.path().join("observations"))
            .into_iter()
            .flatten()
            .flatten();
        streams.any(|stream| {
            stream
                .file_name()
                .to_string_lossy()
                .ends_with(".tools.jsonl")
        })
    };
    let mut found = Vec::new();
    for id in store.ids().unwrap_or_default() {
        let task = store.folder(&id);
        let Ok(record) = task.task() else { continue };
        let is_subagent = || {
            record
                .parent
                .as_ref()
                .is_some_and(|parent| has_tools(&store.folder(parent)))
                && relations::has_parent_beside(&record, &task)
        };
        // An imported task is as new as its import, and not as its session.
        if !places.hold(&record.working_folder)
            || id.as_str().starts_with("past-")
            || !has_tools(&task)
            || is_subagent()
        {
            continue;
        }
        let Ok((_, end)) = task.latest_run() else {
            continue;
        };
        let returned = match end {
            Some(end) => end.envelope.recorded_at.try_into().ok(),
            None if live::running(store, &id).is_some() => None,
            None => task
                .path()
                .join("handoffs")
                .metadata()
                .and_then(|handoffs| handoffs.modified())
                .ok(),
        };
        if since.is_none_or(|since| returned.is_none_or(|returned| returned >= since)) {
            found.push(FoundTask {
                id,
                folder: task,
                returned,
            });
        }
    }
    found.sort_by_key(|task| Reverse(task.returned.unwrap_or(SystemTime::now())));
    found
}
