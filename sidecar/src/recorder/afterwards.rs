//! Records the subagents and reports of a host that has no hooks, from its transcript, once it has returned.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::Result;
use serde_json::Value;
use sidelight_lines::Transcripts;
use sidelight_profile::{TaskId, inspect};
use sidelight_transcript::{AgentId, Presence, split_source};

use super::{AgentState, Recorder, handoffs::Message, state::bare_prompt};
use crate::{
    seal::mask,
    search::overflow,
    store::relations,
    task::{arrival, arrival::Channel, gap::GapReason},
};

/// A file's time can lag the clock by so much.
const TICK: Duration = Duration::from_millis(20);

/// SQLite writes to a log beside its database.
fn is_written_since(path: &Path, time: SystemTime) -> bool {
    let file = split_source(path).0;
    let log = file.with_extension("db-wal");
    let mut times = [file, &log]
        .into_iter()
        .flat_map(|path| path.metadata()?.modified());
    times.any(|modified| modified + TICK >= time)
}

impl Recorder<'_> {
    /// Looks for the transcript of a host that names it to nobody. Of several that could be its, it takes none.
    pub(super) fn find_transcript(&self, agent: &mut AgentState) {
        let settings = &self.session.settings;
        let (Some(sessions), None) = (&settings.transcripts, &agent.source.own) else {
            return;
        };
        let handoff = agent.run.as_ref().and_then(|run| {
            self.store
                .folder(&agent.task)
                .handoff(run.first_handoff)
                .ok()
        });
        let prompt = agent
            .expected_prompt
            .and(handoff)
            .filter(|handoff| !handoff.masked)
            .and_then(|handoff| handoff.message);
        let is_ours = |path: &PathBuf| {
            let Ok(transcripts) = overflow::read_transcripts(path, &settings.folder) else {
                return false;
            };
            let mut prompts = transcripts
                .conversation(transcripts.roster.sessions[0].main)
                .prompts();
            prompts.any(|sent| {
                let is_expected = agent
                    .expected_prompt
                    .is_none_or(|digest| digest == super::prompt_digest(sent));
                is_expected
                    || prompt
                        .as_ref()
                        .is_some_and(|prompt| bare_prompt(sent).contains(&bare_prompt(prompt)))
            })
        };
        let mut candidates = sessions.transcripts(&settings.folder, settings.started - TICK);
        candidates.retain(is_ours);
        if let [path] = &candidates[..] {
            agent.source.use_given(path);
        }
    }

    /// What such a subagent did is not recorded until the return.
    pub(super) fn has_had_unannounced_subagent(&self) -> bool {
        let settings = &self.session.settings;
        let Some(sessions) = &settings.transcripts else {
            return false;
        };
        let chats = sessions.subagent_transcripts(&settings.folder);
        chats
            .iter()
            .any(|chat| is_written_since(chat, settings.started))
    }

    /// Holds a report back if it may be a subagent's, and only the transcript will tell. Says whether it did.
    pub fn defer_report(&self, bytes: &[u8]) -> Result<bool> {
        if !self.has_had_unannounced_subagent() {
            return Ok(false);
        }
        let name = format!("{:020}.json", jiff::Timestamp::now().as_nanosecond());
        fs::write(self.session.part("reports").join(name), mask::report(bytes))?;
        Ok(true)
    }

    pub(super) fn record_afterwards(&mut self) -> Result<()> {
        if self.session.settings.dialect.is_some() {
            return Ok(());
        }
        let main = self.session.settings.main.clone();
        let source = self.with_agent(&main, |recorder, agent| {
            recorder.find_transcript(&mut agent.state);
            let settings = &recorder.session.settings;
            if let Some(path) = &agent.state.source.own
                && settings.is_wrapped
                && agent.state.source.is_there()
                && !is_written_since(path, settings.started)
            {
                let detail = format!("{} was not written during this run", path.display());
                agent
                    .state
                    .gaps
                    .push(GapReason::TranscriptMissing.gap(detail));
                agent.state.source = Default::default();
            }
            Ok(agent.state.source.clone())
        })?;
        let transcripts = source
            .own
            .as_ref()
            .and_then(|path| overflow::read_transcripts(path, &self.session.settings.folder).ok());
        self.hand_in_main_reports(transcripts.as_ref())?;
        let Some(transcripts) = transcripts else {
            return Ok(());
        };
        let mut tasks = HashMap::from([(transcripts.roster.sessions[0].main, main.clone())]);
        let recorded = self.subagents_of_earlier_runs();
        for id in transcripts.roster.agent_ids().skip(1) {
            let agent = transcripts.agent(id);
            let is_old = agent
                .source
                .as_ref()
                .is_some_and(|own| !is_written_since(own, self.session.settings.started));
            if is_old || (agent.id.is_some() && recorded.contains(&agent.id)) {
                continue;
            }
            let parent = agent
                .parent
                .and_then(|parent: AgentId| tasks.get(&parent))
                .unwrap_or(&main)
                .clone();
            let mut own = source.for_subagent();
            own.agent.clone_from(&agent.id);
            if agent.presence == Presence::Recorded && agent.id.is_some() {
                own.own.clone_from(&source.own);
            }
            let child = self.add_subagent(&parent, "", own)?;
            self.record_subagent(&child.task, &transcripts, id)?;
            tasks.insert(id, child.task);
        }
        Ok(())
    }

    fn subagents_of_earlier_runs(&self) -> Vec<Option<String>> {
        let children = relations::listed_children(&self.store.folder(&self.session.settings.main));
        let records = children
            .iter()
            .filter_map(|child| self.store.folder(child).read_briefly().ok());
        let conversations = records.flat_map(|records| inspect::conversations(&records));
        conversations
            .filter_map(|conversation| Some(conversation.search?.agent))
            .collect()
    }

    fn record_subagent(
        &mut self,
        task: &TaskId,
        transcripts: &Transcripts,
        id: AgentId,
    ) -> Result<()> {
        let subagent = transcripts.agent(id);
        let dispatched = subagent
            .dispatch
            .as_ref()
            .and_then(|dispatch| dispatch.message.as_deref());
        let message = Message::Past(transcripts.conversation(id).prompts().next().or(dispatched));
        let folder = self.session.settings.folder.clone();
        let started = self.session.settings.started;
        self.with_agent(task, |recorder, agent| {
            agent.state.name = subagent
                .labels
                .first()
                .map(|name| super::subagent_name(name));
            recorder.hand_over(agent, message, &folder)?;
            // When it started is not known, so all of the host's run counts.
            if let Some(run) = &mut agent.state.run {
                run.turn_start = started;
                run.kernel_start = run.kernel_start.and(Some(0));
            }
            Ok(())
        })?;
        for report in transcripts.conversation(id).reports() {
            arrival::hand_in(self.store, task, report, Channel::Transcript)?;
        }
        Ok(())
    }

    /// Hands in the reports that were held back and are no subagent's, or else the last one in the transcript.
    fn hand_in_main_reports(&self, transcripts: Option<&Transcripts>) -> Result<()> {
        let main = &self.session.settings.main;
        let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(&mask::report(bytes)).ok();
        let mut deferred = Vec::from_iter(
            fs::read_dir(self.session.part("reports"))?
                .flatten()
                .map(|entry| entry.path()),
        );
        deferred.sort_unstable();
        for path in deferred {
            let bytes = fs::read(path)?;
            let author = transcripts.and_then(|transcripts| {
                let is_author = |id: &AgentId| {
                    transcripts
                        .conversation(*id)
                        .reports()
                        .any(|report| parse(report) == parse(&bytes))
                };
                Some(transcripts.agent(transcripts.roster.agent_ids().find(is_author)?))
            });
            match author {
                Some(author) if author.parent.is_some() => {}
                Some(_) => {
                    arrival::hand_in(self.store, main, &bytes, Channel::Mcp)?;
                }
                None => {
                    arrival::hand_in(self.store, main, &bytes, Channel::Unassigned)?;
                }
            }
        }
        let folder = self.store.folder(main);
        let (run, _) = folder.latest_run()?;
        let Some(transcripts) = transcripts else {
            return Ok(());
        };
        // In a later run, a report in the transcript may be an earlier run's.
        if let Some(last) = transcripts
            .conversation(transcripts.roster.sessions[0].main)
            .reports()
            .next_back()
            && run == 1
            && self.session.settings.transcripts.is_none()
            && folder.last_report(run)?.is_none()
        {
            arrival::hand_in(self.store, main, last, Channel::Transcript)?;
        }
        Ok(())
    }
}
