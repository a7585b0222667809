//! Opens and ends an agent's runs, and writes its `tools` streams.
//!
//! A hook may be killed between any two steps, so each step of an ending is safe to take again.

use std::{path::PathBuf, time::SystemTime};

use anyhow::{Context, Result};
use sidelight_profile::{
    StoredPath, TaskId,
    event::{Event, Gap, KERNEL, Mark, Route, TOOLS},
    folder::{TaskFolder, Writer},
    record::{Handoff, Observation, Outcome, Return, Task},
    vocabulary::Attribution,
};

use super::{
    AgentState, LockedAgent, OpenRun, Recorder,
    state::{read_json, write_json},
};
use crate::{
    control::outer_runs::OuterRuns,
    os::{files, message},
    search::{Cache, SearchRequest, SearchResult, spool::SpoolEntry, work::Work},
    store::{Store, envelope, relations},
    task::{dispatch, dispatch::now, gap::GapReason},
};

/// Starts a run's `tools` stream. Its route keeps any reader from taking silence about a file for "no lines".
pub fn start_tools(writer: &Writer, handoff: &Handoff) -> Result<()> {
    let first = Observation::new(
        handoff.envelope.clone(),
        handoff.run,
        TOOLS,
        Some(Attribution::Worker),
    );
    let lines = [
        Event::Route(Route::new(Route::TRANSCRIPT)),
        Event::Handoff(Mark::new(handoff.number)),
    ];
    Ok(writer.start_stream(first, &lines.map(now))?)
}

pub fn stream_path(folder: &TaskFolder, run: u32, source: &str) -> PathBuf {
    folder
        .path()
        .join(format!("observations/{run:03}.{source}.jsonl"))
}

/// Whether a stream is there, has no terminator, and has no torn last line.
fn can_continue(folder: &TaskFolder, run: u32, source: &str) -> bool {
    let Ok(stream) = folder.stream(run, source, usize::MAX) else {
        return false;
    };
    let is_ended = stream
        .lines
        .last()
        .is_some_and(|last| last.event == Event::End);
    !is_ended && folder.continue_stream(run, source).is_ok()
}

fn has_returned(folder: &TaskFolder, run: u32) -> bool {
    folder
        .path()
        .join(format!("returns/{run:03}.json"))
        .exists()
}

impl Recorder<'_> {
    pub(super) fn append(&self, agent: &LockedAgent, events: Vec<Event>) -> Result<()> {
        let Some(run) = &agent.state.run else {
            return Ok(());
        };
        let mut stream = self
            .store
            .folder(&agent.state.task)
            .continue_stream(run.number, TOOLS)?;
        for event in events {
            stream.push(&now(event));
        }
        Ok(stream.flush()?)
    }

    pub(super) fn note_heard(&self, agent: &mut LockedAgent) -> Result<()> {
        match &mut agent.state.run {
            Some(run) if !run.is_heard => run.is_heard = true,
            _ => return Ok(()),
        }
        self.append(agent, vec![Event::WatchTools])
    }

    /// Brings an agent's state in line with its task, which `end` or a killed hook may have moved on.
    pub(super) fn recover(&mut self, agent: &mut LockedAgent) -> Result<()> {
        let Some(run) = agent.state.run.clone() else {
            return Ok(());
        };
        if has_returned(&self.store.folder(&agent.state.task), run.number) {
            agent.state.run = None;
        } else if run.is_ending && !self.is_the_wrappers(&agent.state) {
            let gaps = std::mem::take(&mut agent.state.gaps);
            self.close_run(&agent.state.task, run.number, gaps)?;
            agent.state.run = None;
        }
        Ok(())
    }

    pub(super) fn open_run(
        &mut self,
        agent: &mut LockedAgent,
        handoff: &mut Handoff,
    ) -> Result<()> {
        let id = agent.state.task.clone();
        let folder = self.store.folder(&id);
        let (watch, kernel_start) = self.start_mirror();
        if folder.exists() {
            let (latest, returned) = folder.latest_run()?;
            if returned.is_none() {
                self.close_run(
                    &id,
                    latest,
                    vec![GapReason::HookKilled.gap("the run's hooks never ended it")],
                )?;
            }
            handoff.run = latest + 1;
            dispatch::open_run(&folder.lock()?, handoff, &watch)?;
        } else {
            let parent = self.parent_of(&agent.state);
            let mut task = Task::new(
                handoff.envelope.clone(),
                self.session.settings.folder.clone(),
            );
            relations::introduce(&mut task, parent.as_ref());
            task.name.clone_from(&agent.state.name);
            dispatch::create(self.store, &task, handoff, &watch, parent.as_ref())?;
        }
        start_tools(&folder.lock()?, handoff)?;
        let mut run = OpenRun::new(handoff.run, handoff.number);
        run.kernel_start = kernel_start;
        agent.state.run = Some(run);
        agent.save()
    }

    /// A main agent's parent is the worker that started its host, if there is one.
    pub(super) fn parent_of(&mut self, agent: &AgentState) -> Option<(Store, TaskId)> {
        match &agent.parent {
            Some(parent) => Some((self.store.clone(), parent.clone())),
            None => self.outer_runs().task.clone(),
        }
    }

    pub(super) fn search(&mut self, agent: &AgentState, so_far: bool) -> Result<SearchResult> {
        let run = agent.run.as_ref().context("the agent has no run")?;
        let settings = &self.session.settings;
        let request = SearchRequest {
            store: self.store.path().into(),
            task: agent.task.clone(),
            run: run.number,
            first_handoff: run.first_handoff,
            root: settings.folder.clone(),
            private: settings.private.clone(),
            source: agent.source.clone(),
            spool: self.spool_path(&agent.task).into(),
            kept: self.kept(&agent.task),
            cache: read_json(&self.session.cache_path(&agent.task)).unwrap_or_default(),
            loaded: agent.loaded.clone(),
            has_hooks: settings.dialect.is_some(),
            session_start: settings.started,
            turn_start: run.turn_start,
            so_far,
        };
        Work::Search(Box::new(request)).run(self.outer_runs())
    }

    pub(super) fn flush_gaps(&mut self, agent: &mut LockedAgent) -> Result<()> {
        self.session.collect_shared_gaps(&mut agent.state)?;
        if agent.state.gaps.is_empty() {
            return Ok(());
        }
        // Text that a hook lost is lost to every later run too, unless a transcript has it.
        if !agent.state.source.is_expected && !self.is_the_wrappers(&agent.state) {
            self.spool(
                agent,
                vec![SpoolEntry::Unseen(
                    sidelight_transcript::Gap::MissingHistory,
                )],
            )?;
        }
        let gaps = std::mem::take(&mut agent.state.gaps);
        self.append(agent, gaps.into_iter().map(Event::Gap).collect())
    }

    /// Searches what an agent has received so far, and stores what was found.
    fn store_search(&mut self, agent: &mut LockedAgent) -> Result<()> {
        let started = SystemTime::now();
        let cache_path = self.session.cache_path(&agent.state.task);
        let is_first = !cache_path.exists();
        let found = match self.search(&agent.state, false) {
            Ok(found) => found,
            Err(error) => {
                return self.append(
                    agent,
                    vec![Event::Gap(
                        GapReason::HookFailed.gap(message::cause(&error)),
                    )],
                );
            }
        };
        self.append(agent, found.events)?;
        write_json(&cache_path, &found.cache)?;
        agent.state.source.last_call = None;
        if let Some(run) = &mut agent.state.run {
            run.turn_start = started;
        }
        self.record_unseen_prompts(&agent.state, is_first, &found.prompts)?;
        self.drop_kept_versions(&agent.state.task)
    }

    /// Ends the turn of an agent whose run goes on, so that its report is held to what it had by then.
    pub(super) fn end_turn(&mut self, agent: &mut LockedAgent) -> Result<()> {
        if agent.state.run.is_none() || !agent.state.is_prompted {
            return Ok(());
        }
        self.flush_gaps(agent)?;
        self.store_search(agent)
    }

    pub(super) fn forget_conversation(&mut self, agent: &mut LockedAgent) -> Result<()> {
        let cache_path = self.session.cache_path(&agent.state.task);
        let cache: Cache = read_json(&cache_path).unwrap_or_default();
        write_json(&cache_path, &cache.for_new_conversation())?;
        agent.state.source.has_spool = false;
        agent.state.is_reminded = false;
        agent.state.loaded.clear();
        Ok(files::remove_if_present(
            &self.spool_path(&agent.state.task),
        )?)
    }

    pub(super) fn end_tools_stream(&mut self, agent: &mut LockedAgent) -> Result<()> {
        let Some(run) = &mut agent.state.run else {
            return Ok(());
        };
        run.is_ending = true;
        let mut is_heard = run.is_heard;
        agent.save()?;
        if self.needs_no_hook(&agent.state) {
            is_heard = agent.state.source.is_there();
        }
        if is_heard {
            self.note_heard(agent)?;
        } else if agent.state.gaps.is_empty() {
            agent.state.gaps.push(self.silence(&agent.state));
        }
        self.flush_gaps(agent)?;
        if is_heard {
            self.store_search(agent)?;
        }
        self.append(agent, vec![Event::End])
    }

    fn silence(&self, agent: &AgentState) -> Gap {
        match (&agent.source.own, self.session.settings.dialect) {
            (Some(path), _) if agent.source.is_given => {
                GapReason::TranscriptMissing.gap(format!("there is no file {}", path.display()))
            }
            (_, None) => GapReason::TranscriptMissing.gap("no transcript of this agent was found"),
            (_, Some(_)) => {
                GapReason::HooksSilent.gap("the host ran none of Sidelight's hooks for this agent")
            }
        }
    }

    pub(super) fn end_run(&mut self, agent: &mut LockedAgent) -> Result<()> {
        let Some(run) = agent.state.run.clone() else {
            return Ok(());
        };
        self.session.stop_waiting(&agent.state.task);
        let ended = self
            .end_tools_stream(agent)
            .and_then(|()| self.mirror(&agent.state.task, &run));
        let gaps = Vec::from_iter(
            ended
                .err()
                .map(|error| GapReason::HookFailed.gap(message::cause(&error))),
        );
        self.close_run(&agent.state.task, run.number, gaps)?;
        agent.state.run = None;
        Ok(())
    }

    fn close_run(&mut self, task: &TaskId, run: u32, gaps: Vec<Gap>) -> Result<()> {
        let declared = self.declared_outputs.remove(task).unwrap_or_default();
        close(self.store, task, run, gaps, &declared, self.outer_runs())
    }
}

/// Takes whichever of the last steps of a run are still to be taken. A stream that is torn stays unfinished.
pub fn close(
    store: &Store,
    task: &TaskId,
    run: u32,
    gaps: Vec<Gap>,
    declared: &[StoredPath],
    outer_runs: &mut OuterRuns,
) -> Result<()> {
    let folder = store.folder(task);
    let writer = folder.lock()?;
    if has_returned(&folder, run) {
        return Ok(());
    }
    if can_continue(&folder, run, TOOLS) {
        let mut stream = folder.continue_stream(run, TOOLS)?;
        let unsearched = GapReason::HookKilled.gap("the agent's text was not searched");
        let gaps = if gaps.is_empty() {
            vec![unsearched]
        } else {
            gaps
        };
        for event in gaps.into_iter().map(Event::Gap).chain([Event::End]) {
            stream.push(&now(event));
        }
        stream.flush()?;
    }
    let handoffs = folder.handoffs()?;
    if can_continue(&folder, run, KERNEL) {
        outer_runs.exempt_own_opens();
        dispatch::end_stream(&folder, run, &handoffs, None)?;
    }
    dispatch::record_return(
        &writer,
        store,
        Return::new(envelope(task), run, Outcome::default()),
        declared,
    )
}
