//! Records the agents inside a host: a task for each, with its handoffs, its `tools` stream and its returns.
//!
//! `events` acts on what a hook tells, once `names` has found whose it is. `handoffs` and `runs` write the records,
//! `results` keeps what a later search will need, and `mirror` gives a subagent its part of the kernel's stream.
//! `send_back` speaks to agents under `--must-read`.
//! `afterwards` records a host with no hooks. The hooks' processes share the `state`.

mod afterwards;
mod events;
mod handoffs;
mod host_stream;
pub mod import;
mod installed_hooks;
pub mod leftovers;
mod mirror;
mod names;
mod results;
mod runs;
mod send_back;
mod state;
pub mod tickets;
pub mod unwrapped;
mod upgrade;

use std::path::Path;

use anyhow::{Context, Result};
pub use handoffs::subagent_name;
use leftovers::{forget, sweep};
use sidelight_profile::{
    Digest, TaskId,
    event::{Event, TOOLS},
    folder::{Records, TaskFolder},
    record::Handoff,
};
use state::{AgentState, LockedAgent, OpenRun, Session};
pub use state::{Settings, new_private_path, prompt_digest};

use crate::{
    control::outer_runs::OuterRuns,
    os::{message, paths::real_path},
    store::Store,
    task::{dispatch::now, gap::GapReason},
};

pub struct Recorder<'a> {
    store: &'a Store,
    session: Session,
    /// The runs that the host is in. Most hooks need no word with their observers.
    outer_runs: Option<OuterRuns>,
    /// What `end` says that a task's run was to make.
    pub declared_outputs: std::collections::HashMap<TaskId, Vec<sidelight_profile::StoredPath>>,
}

/// How the main agent's run starts, where a command and not a hook has recorded its handoff.
pub struct MainRun<'a> {
    pub handoff: &'a Handoff,
    /// The prompt on the command line, which a hook will show again.
    pub prompt: Option<Digest>,
    pub transcript: Option<&'a Path>,
    /// Why the hooks were left off.
    pub obstacle: Option<&'a str>,
}

impl<'a> Recorder<'a> {
    fn new(store: &'a Store, session: Session) -> Self {
        Self {
            store,
            session,
            outer_runs: None,
            declared_outputs: Default::default(),
        }
    }

    /// The recorder of a session that is going on.
    pub fn open(store: &'a Store, main: &TaskId) -> Result<Option<Self>> {
        let session = Session::open(store, main);
        if session.is_none() {
            upgrade::note_gaps(store, main)?;
        }
        Ok(session.map(|session| Self::new(store, session)))
    }

    /// The recorder of the session that a task's agent is in, as its main agent or a subagent.
    pub fn of_agent(store: &'a Store, task: &TaskId) -> Option<Self> {
        let mut candidate = task.clone();
        for _ in 0..64 {
            if let Ok(Some(recorder)) = Self::open(store, &candidate) {
                recorder.session.peek(task)?;
                return Some(recorder);
            }
            candidate = store.parent_of(&candidate)?;
        }
        None
    }

    /// Starts a session whose hooks will make the main agent's task.
    pub fn start_unwrapped(store: &'a Store, settings: Settings) -> Result<Self> {
        sweep(store);
        let mut main = AgentState::main(settings.main.clone());
        // A session that has ended before has lost what its hooks showed then.
        main.source.has_spool = store.folder(&main.task).exists();
        let session = Session::create(store, settings, |session| session.add_agent(&main))?;
        Ok(Self::new(store, session))
    }

    /// Starts a session for a run whose handoff is stored, and that run's `tools` stream.
    pub fn start(store: &'a Store, settings: Settings, run: &MainRun) -> Result<Self> {
        // A wrapper that was killed has left its own behind.
        forget(store, &settings.main);
        sweep(store);
        let mut main = AgentState::main(settings.main.clone());
        let mut open = OpenRun::new(run.handoff.run, run.handoff.number);
        open.turn_start = settings.started;
        main.run = Some(open);
        main.expected_prompt = run.prompt;
        main.source.is_expected = settings.dialect.is_none();
        if let Some(path) = run.transcript {
            main.source.use_given(path);
        }
        if let (Some(why), None) = (run.obstacle, run.transcript) {
            main.gaps.push(GapReason::HooksNotAttached.gap(why));
        }
        let session = Session::create(store, settings, |session| session.add_agent(&main))?;
        let mut recorder = Self::new(store, session);
        if !runs::stream_path(&store.folder(&main.task), run.handoff.run, TOOLS).exists() {
            runs::start_tools(&store.folder(&main.task).lock()?, run.handoff)?;
        }
        if recorder.session.settings.is_wrapped {
            let mut paths = handoffs::item_paths(run.handoff);
            paths.extend(
                run.handoff
                    .must_read
                    .iter()
                    .map(|demand| demand.path.clone()),
            );
            recorder.keep_versions(&main.task, paths)?;
        }
        Ok(recorder)
    }

    /// Whether a call of the MCP server that no hook announced may be a subagent's.
    pub fn has_subagents(&self) -> bool {
        !self.session.subagents().is_empty() || self.session.part(names::UNKNOWN_SUBAGENT).exists()
    }

    /// Where an agent was when it last called one of Sidelight's tools.
    pub fn folder_of(&self, task: &TaskId) -> Option<sidelight_profile::StoredPath> {
        self.session.peek(task)?.folder
    }

    fn outer_runs(&mut self) -> &mut OuterRuns {
        let settings = &self.session.settings;
        self.outer_runs.get_or_insert_with(|| {
            if settings.is_wrapped {
                OuterRuns::join_task(self.store.clone(), settings.main.clone())
            } else {
                OuterRuns::join()
            }
        })
    }

    fn is_main(&self, agent: &AgentState) -> bool {
        agent.task == self.session.settings.main
    }

    /// Whether the wrapper, and no hook, opens and ends this agent's runs.
    fn is_the_wrappers(&self, agent: &AgentState) -> bool {
        self.is_main(agent) && self.session.settings.is_wrapped
    }

    /// Whether its transcript alone says that an agent has text, as no hook need fire for it.
    fn needs_no_hook(&self, agent: &AgentState) -> bool {
        agent.source.is_given || self.session.settings.dialect.is_none()
    }

    /// Works on one agent under its lock. A run that a killed hook left half ended is ended first.
    fn with_agent<T>(
        &mut self,
        task: &TaskId,
        work: impl FnOnce(&mut Self, &mut LockedAgent) -> Result<T>,
    ) -> Result<T> {
        let _in_task = tracing::info_span!("agent", %task).entered();
        let mut agent = self.session.lock(task)?;
        let result = self
            .recover(&mut agent)
            .and_then(|()| work(self, &mut agent));
        agent.release()?;
        result
    }

    /// Ends the runs of all the subagents.
    pub fn end_subagents(&mut self) -> Result<()> {
        let adopted = self.record_afterwards();
        let mut results = vec![adopted];
        for task in self.session.subagents() {
            results.push(self.with_agent(&task, Self::end_run));
        }
        results.into_iter().collect()
    }

    /// Once the main agent's last report is in: searches its text, ends its `tools` stream, and ends the session.
    pub fn end_main_stream(mut self) -> Result<()> {
        // Its own observer has finished, so only those of the outer runs are left.
        self.outer_runs = Some(OuterRuns::join());
        let main = self.session.settings.main.clone();
        let ended = self.with_agent(&main, Self::end_tools_stream);
        ended.and(self.session.discard())
    }

    /// For `end`: ends the run of an agent whose host will not, and those of its subagents.
    pub fn end_abandoned(&mut self, task: &TaskId, transcript: Option<&Path>) -> Result<()> {
        if *task == self.session.settings.main {
            self.end_subagents()?;
        }
        self.with_agent(task, |recorder, agent| {
            if let Some(path) = transcript {
                agent.state.source.use_given(path);
            }
            recorder.end_run(agent)
        })?;
        if *task == self.session.settings.main {
            self.session.remove_private_folder()?;
        }
        Ok(())
    }
}

/// Reads a task. If it is one of `store` whose run is going on, the lines so far are added, and not stored.
pub fn read_with_lines_so_far(store: Option<&Store>, folder: &TaskFolder) -> Result<Records> {
    let mut records = folder.read()?;
    if let Some(store) = store
        && records.streams.iter().any(|stream| stream.source == TOOLS)
        && real_path(folder.path()) == store.folder(&records.task.envelope.task).path()
        && let Err(error) = add_lines_so_far(store, &mut records)
    {
        message::warn("the lines so far are left out", &error);
    }
    Ok(records)
}

fn add_lines_so_far(store: &Store, records: &mut Records) -> Result<()> {
    let task = records.task.envelope.task.clone();
    let has_returned = |run: u32| records.returns.iter().any(|end| end.run == run);
    let mut streams = records.streams.iter_mut();
    let Some(stream) = streams.rfind(|stream| stream.source == TOOLS && !has_returned(stream.run))
    else {
        return Ok(());
    };
    let Some(mut recorder) = Recorder::of_agent(store, &task) else {
        return Ok(());
    };
    let mut agent = recorder
        .session
        .peek(&task)
        .context("the hooks' state is being written")?;
    if agent
        .run
        .as_ref()
        .is_none_or(|run| run.number != stream.run || run.is_ending)
    {
        return Ok(());
    }
    recorder.find_transcript(&mut agent);
    if recorder.needs_no_hook(&agent) {
        if !agent.source.is_there() {
            return Ok(());
        }
        stream.lines.push(now(Event::WatchTools));
    } else if !agent.run.as_ref().is_some_and(|run| run.is_heard) {
        return Ok(());
    }
    recorder.session.collect_shared_gaps(&mut agent)?;
    let found = recorder.search(&agent, true)?;
    let gaps = agent.gaps.into_iter().map(Event::Gap);
    stream.lines.extend(gaps.chain(found.events).map(now));
    Ok(())
}
