//! What the readers of all forms write through: it ties results to calls, and subagents to dispatches.

use crate::listings::Listings;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    content,
    item::{AgentId, Gap, Item, ItemKind, Origin, Part, Route, Sink},
    roster::{Agent, Dispatch, Form, Presence, Roster, Session},
    tools,
};

/// How much of a session is read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Whole,
    /// One agent's file, and no other.
    OneFile,
    /// Only the end of that file.
    EndOfFile,
}

struct KnownCall {
    origin: Arc<Origin>,
    returns_message: bool,
    /// Until its result comes, how many replies the agent had begun when it made the call.
    open_since: Option<usize>,
}

#[derive(Default)]
struct AgentSoFar {
    calls: HashMap<String, KnownCall>,
    replies: usize,
    /// The words in its prompts that attach a file as `@path`, each on a line of its own.
    attached: String,
    has_prompt: bool,
}

/// Adds one session to a roster, and gives its items to a sink.
pub struct SessionBuilder<'a> {
    roster: &'a mut Roster,
    sink: &'a mut dyn Sink,
    session: usize,
    pub main: AgentId,
    pub(crate) extent: Extent,
    /// The folder and the time of the next item.
    folder: String,
    time: Option<Timestamp>,
    so_far: HashMap<AgentId, AgentSoFar>,
    dispatches: HashMap<String, AgentId>,
}

impl<'a> SessionBuilder<'a> {
    pub fn start(
        roster: &'a mut Roster,
        sink: &'a mut dyn Sink,
        form: Form,
        source: PathBuf,
    ) -> Self {
        let session = roster.sessions.len();
        let main = AgentId(roster.agents.len());
        roster.sources.insert(source.clone());
        roster.sessions.push(Session {
            form,
            id: None,
            source,
            folder: String::new(),
            main,
            branches: Vec::new(),
            commit: None,
            written_up_to: None,
        });
        roster.agents.push(Agent {
            session,
            ..Agent::default()
        });
        Self {
            roster,
            sink,
            session,
            main,
            extent: Extent::Whole,
            folder: String::new(),
            time: None,
            so_far: HashMap::new(),
            dispatches: HashMap::new(),
        }
    }

    pub fn session(&mut self) -> &mut Session {
        &mut self.roster.sessions[self.session]
    }

    pub fn agent(&mut self, id: AgentId) -> &mut Agent {
        &mut self.roster.agents[id.0]
    }

    fn so_far(&mut self, agent: AgentId) -> &mut AgentSoFar {
        self.so_far.entry(agent).or_default()
    }

    pub fn check_limits(&self) -> Result<()> {
        self.sink.check_limits()
    }

    /// Only the first id counts.
    pub fn set_session_id(&mut self, id: Option<&str>) {
        if self.session().id.is_none() {
            self.session().id = id.map(str::to_owned);
        }
    }

    pub(crate) fn set_source(&mut self, agent: AgentId, path: &Path) {
        self.roster.sources.insert(path.to_owned());
        self.agent(agent).source = Some(path.to_owned());
    }

    pub(crate) fn listings(&self) -> Listings {
        self.roster.listings.clone()
    }

    pub fn set_branch(&mut self, branch: Option<&str>) {
        let branches = &mut self.session().branches;
        // That is what a host writes where no branch is checked out.
        if let Some(branch) = branch.filter(|name| !matches!(*name, "" | "HEAD"))
            && branches.last().is_none_or(|last| last != branch)
        {
            branches.retain(|known| known != branch);
            branches.push(branch.to_owned());
        }
    }

    /// The first folder is the session's.
    pub fn set_folder(&mut self, folder: Option<&str>) {
        let Some(folder) = folder else { return };
        folder.clone_into(&mut self.folder);
        if self.session().folder.is_empty() {
            self.session().folder = folder.to_owned();
        }
    }

    /// Takes a time as RFC 3339 writes it, or in milliseconds.
    pub fn set_time(&mut self, time: &Value) {
        self.time = match time.as_i64() {
            Some(milliseconds) => Timestamp::from_millisecond(milliseconds).ok(),
            None => content::text(time).parse().ok(),
        };
        let latest = self.time.max(self.session().written_up_to);
        self.session().written_up_to = latest;
    }

    pub fn add(&mut self, agent: AgentId, kind: ItemKind) {
        let time = self.time;
        self.sink.take(Item { agent, time, kind });
    }

    pub fn note_gap(&mut self, agent: AgentId, gap: Gap) {
        self.add(agent, ItemKind::Gap(gap));
    }

    fn origin(&mut self, arguments: &str) -> Origin {
        Origin {
            arguments: arguments.to_owned(),
            folder: self.folder.clone(),
            session_folder: self.session().folder.clone(),
            read: None,
        }
    }

    /// `text` is `None` for a message that is encrypted.
    pub fn prompt(&mut self, agent: AgentId, text: Option<&str>) {
        let so_far = self.so_far(agent);
        so_far.has_prompt = true;
        let words = text.unwrap_or_default().split_whitespace();
        for word in words.filter(|word| word.starts_with('@')) {
            so_far
                .attached
                .extend([word.split('#').next().unwrap_or(word), "\n"]);
        }
        let origin = Arc::new(self.origin(""));
        self.add(agent, ItemKind::Prompt { text, origin });
    }

    /// Adds a message into which the host has put each attached file as `<file name="PATH">TEXT</file>`.
    pub fn prompt_with_files(&mut self, agent: AgentId, message: &str) {
        let mut words = String::new();
        let mut files = Vec::new();
        let mut rest = message;
        while let Some((before, tagged)) = rest.split_once("<file name=\"")
            && let Some((path, text)) = tagged.split_once("\">\n")
            && let Some((text, after)) = text.split_once("\n</file>")
        {
            words += before;
            files.push((path, text));
            rest = after;
        }
        words += rest;
        self.prompt(agent, Some(words.trim()));
        for (path, text) in files {
            self.attachment(agent, path, content::plain(text));
        }
    }

    pub fn has_prompt(&mut self, agent: AgentId) -> bool {
        self.so_far(agent).has_prompt
    }

    /// Notes the files that prompts attach as `@path`, where the transcript does not have what was sent of them.
    pub fn note_attached_files(&mut self, agent: AgentId) {
        let paths = std::mem::take(&mut self.so_far(agent).attached);
        if !paths.is_empty() {
            self.attachment(agent, &paths, vec![Part::Unrecorded]);
        }
    }

    pub fn reply(&mut self, agent: AgentId) {
        self.so_far(agent).replies += 1;
        self.add(agent, ItemKind::Reply);
    }

    pub fn answer(&mut self, agent: AgentId, text: &str) {
        if !text.trim().is_empty() {
            self.add(agent, ItemKind::Answer(text));
        }
    }

    /// Notes a compaction whose own request is not recorded. `keeps_unanswered` says that what has had no reply yet
    /// stays as it is for the next request.
    pub fn compaction(&mut self, agent: AgentId, summary: Option<&str>, keeps_unanswered: bool) {
        self.add(agent, ItemKind::PossibleReply);
        if !keeps_unanswered {
            self.add(agent, ItemKind::PossibleDrop);
        }
        self.add(agent, ItemKind::Compaction { summary });
    }

    /// Adds standing rules. `paths` are the files that they may be from, one on each line.
    pub fn instructions(&mut self, agent: AgentId, paths: &str, parts: Vec<Part>) {
        let origin = Arc::new(self.origin(paths));
        self.add(agent, ItemKind::Instructions { parts, origin });
    }

    /// The same for rules that are known to be from these files.
    pub fn loaded_instructions(&mut self, agent: AgentId, paths: &[&str], text: &str) {
        self.instructions(agent, &paths.join("\n"), content::plain(text));
        let folder = PathBuf::from(&self.folder);
        let loaded = paths.iter().map(|path| (folder.join(path), None));
        self.agent(agent).loaded.extend(loaded);
    }

    /// Adds text that no call asked for. `paths` are the files that it is said to be from, one on each line.
    pub fn attachment(&mut self, agent: AgentId, paths: &str, parts: Vec<Part>) {
        let origin = Arc::new(self.origin(paths));
        let route = Route::Own;
        self.add(
            agent,
            ItemKind::Attachment {
                parts,
                origin,
                route,
            },
        );
    }

    /// Adds a message of another agent's that is no prompt.
    pub fn relayed(&mut self, agent: AgentId, parts: Vec<Part>) {
        let origin = Arc::new(self.origin(""));
        let route = Route::Relayed;
        self.add(
            agent,
            ItemKind::Attachment {
                parts,
                origin,
                route,
            },
        );
    }

    /// Adds every string in a record that is not understood.
    pub fn unknown(&mut self, agent: AgentId, record: &Value) {
        let origin = Arc::new(self.origin(""));
        let text = &content::strings(record);
        self.add(agent, ItemKind::Unknown { text, origin });
    }

    /// Adds a tool call. `input` is an object of arguments, or one string.
    pub fn call(&mut self, agent: AgentId, id: &str, tool: &str, input: &Value) {
        let mut origin = self.origin(&tools::naming_arguments(input));
        origin.read = tools::file_read(tool, input);
        if let Some(folder) = tools::folder(input) {
            origin.folder = PathBuf::from(&origin.folder)
                .join(folder)
                .to_string_lossy()
                .into_owned();
        }
        if tool.ends_with(tools::REPORT_TOOL) {
            self.add(agent, ItemKind::Report(input));
        }
        let written = tools::files_written(tool, input).into_iter();
        let writes = written
            .map(|path| PathBuf::from(&origin.folder).join(path))
            .collect();
        let returns_message = tools::returns_message(tool, &origin.arguments);
        if returns_message {
            origin.arguments.clear();
        }
        let origin = Arc::new(origin);
        let so_far = self.so_far(agent);
        let call = KnownCall {
            origin: Arc::clone(&origin),
            returns_message,
            open_since: (!returns_message).then_some(so_far.replies),
        };
        so_far.calls.insert(id.to_owned(), call);
        self.add(
            agent,
            ItemKind::Call {
                id,
                input,
                origin,
                writes,
            },
        );
        if tool == tools::ANSWER_TOOL {
            self.answer(agent, &content::strings(input));
        }
    }

    /// Makes the results of call `id` count as those of `earlier`, as when it polls a command that is still running.
    pub fn continue_call(&mut self, agent: AgentId, id: &str, earlier: &str) {
        let calls = &mut self.so_far(agent).calls;
        if let Some(origin) = calls.get(earlier).map(|call| Arc::clone(&call.origin))
            && let Some(call) = calls.get_mut(id)
        {
            call.origin = origin;
        }
    }

    pub fn has_call(&mut self, agent: AgentId, id: &str) -> bool {
        self.so_far(agent).calls.contains_key(id)
    }

    pub fn result(&mut self, agent: AgentId, id: &str, parts: Vec<Part>) {
        let so_far = self.so_far(agent);
        let (origin, is_message) = match so_far.calls.get_mut(id) {
            Some(call) => {
                call.open_since = None;
                (Arc::clone(&call.origin), call.returns_message)
            }
            None => {
                // The call is in the part that was left unread.
                if self.extent == Extent::EndOfFile {
                    self.note_gap(agent, Gap::MissingHistory);
                }
                (Arc::new(self.origin("")), false)
            }
        };
        let route = match self.dispatched_by(id) {
            Some(_) => Route::Relayed,
            None => Route::Own,
        };
        self.add(
            agent,
            ItemKind::Result {
                id,
                parts,
                origin,
                route,
                is_message,
            },
        );
    }

    /// Puts other parts in the place of a result, unless the host has sent that.
    pub fn replace_result(&mut self, agent: AgentId, id: &str, parts: Vec<Part>) {
        self.add(agent, ItemKind::Withdrawal { id });
        self.result(agent, id, parts);
    }

    /// Notes a gap if the model went on after a call whose result the transcript lacks.
    pub fn note_missing_results(&mut self, agent: AgentId) {
        let so_far = self.so_far(agent);
        let mut open = so_far.calls.values().filter_map(|call| call.open_since);
        if open.any(|since| since < so_far.replies) {
            self.note_gap(agent, Gap::MissingHistory);
        }
    }

    /// Notes that a call starts a subagent, which is missing until its transcript is found.
    pub fn dispatch(&mut self, parent: AgentId, call: &str, input: &Value) -> AgentId {
        if let Some(known) = self.dispatched_by(call) {
            return known;
        }
        let text = |key: &&str| input[key].as_str().map(str::to_owned);
        let subagent = self.add_subagent(parent);
        let label_keys = [
            "name",
            "task_name",
            "description",
            "subagent_type",
            "agent_name",
            "agent_type",
        ];
        self.agent(subagent).labels = label_keys.iter().filter_map(text).collect();
        self.agent(subagent).dispatch = Some(Dispatch {
            message: ["prompt", "message"].iter().find_map(text),
        });
        self.dispatches.insert(call.to_owned(), subagent);
        self.add(parent, ItemKind::Dispatch { subagent });
        subagent
    }

    /// The subagent that has this id, or that this call dispatched, or else a new one. Its transcript has been found.
    pub fn recorded_subagent(&mut self, id: &str, call: Option<&str>) -> AgentId {
        let by_id = self.find_agent(|agent| agent.id.as_deref() == Some(id));
        let known = by_id.or(call.and_then(|call| self.dispatched_by(call)));
        let subagent = known.unwrap_or_else(|| self.add_subagent(self.main));
        self.agent(subagent).id = Some(id.to_owned());
        self.agent(subagent).presence = Presence::Recorded;
        subagent
    }

    pub fn add_subagent(&mut self, parent: AgentId) -> AgentId {
        self.roster.agents.push(Agent {
            session: self.session,
            parent: Some(parent),
            presence: Presence::Missing,
            ..Agent::default()
        });
        AgentId(self.roster.agents.len() - 1)
    }

    pub fn dispatched_by(&self, call: &str) -> Option<AgentId> {
        self.dispatches.get(call).copied()
    }

    /// Notes that a call started no subagent after all.
    pub fn cancel_dispatch(&mut self, call: &str) {
        if let Some(child) = self.dispatched_by(call)
            && self.agent(child).presence == Presence::Missing
        {
            self.agent(child).presence = Presence::NotAnAgent;
        }
    }

    /// The first of the session's agents that `is_it` accepts.
    pub fn find_agent(&self, is_it: impl Fn(&Agent) -> bool) -> Option<AgentId> {
        self.agents().find(|id| is_it(self.roster.agent(*id)))
    }

    pub fn agents(&self) -> impl Iterator<Item = AgentId> + use<> {
        (self.main.0..self.roster.agents.len()).map(AgentId)
    }
}
