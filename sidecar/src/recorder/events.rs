//! Acts on what a hook tells.

use std::path::Path;

use anyhow::Result;
use sidelight_profile::{TaskId, event::Gap};

use super::{LockedAgent, Recorder, handoffs::Message, names, prompt_digest, tickets};
use crate::{
    hosts::{
        adapter::Dialect,
        hook::{Answer, HookCall, HostEvent, ToolPurpose},
    },
    os::{message, paths::real_path},
    search::spool::SpoolEntry,
    task::gap::GapReason,
};

const ASK: &str = "Sidelight keeps a record of this task. Just before your final answer, call its `report_reading` tool \
    once, if you have it. List each file that you were given or that you read, and how much of it you really read. \
    Then give your final answer as you would have.";
const REMINDER: &str =
    "Reminder: call Sidelight's `report_reading` tool just before your final answer.";

impl Recorder<'_> {
    /// A failure becomes a gap, so that no silence is taken for proof.
    pub fn hear(&mut self, call: Result<HookCall, Gap>) -> Result<Answer> {
        let mut answer = Answer::default();
        let followed = call.and_then(|call| {
            let followed = self.follow(call, &mut answer);
            followed.map_err(|error| GapReason::HookFailed.gap(message::cause(&error)))
        });
        if let Err(gap) = followed {
            tracing::warn!(
                reason = gap.reason,
                detail = gap.detail,
                "this hook is not recorded"
            );
            message::say(&format!("this hook is not recorded: {}", gap.detail));
            self.session.add_shared_gap(&gap)?;
        }
        Ok(answer)
    }

    fn follow(&mut self, mut call: HookCall, answer: &mut Answer) -> Result<()> {
        let kinds = call.events.iter().map(<&str>::from);
        tracing::debug!(session = %self.session.settings.main, agent = call.agent, events = ?Vec::from_iter(kinds), "a hook is called");
        if self.is_of_inner_host(&call)? {
            tracing::debug!(
                "this hook is passed over, as it is of a host that an agent has started"
            );
            return Ok(());
        }
        for event in &call.events {
            if let HostEvent::Call {
                purpose: ToolPurpose::Sidelight { tool, .. },
                ..
            } = event
            {
                answer.approve = self.session.settings.asks_for_report
                    && tickets::WORKER_TOOLS.contains(&tool.as_str());
            }
        }
        let Some(task) = self.identify(&call)? else {
            tracing::debug!("no task is known for this subagent yet");
            let is_start = matches!(call.events[..], [HostEvent::Start { .. }]);
            if is_start && self.session.settings.asks_for_report {
                answer.add_context(ASK);
            }
            return self.note_unknown_subagent(&call);
        };
        for event in std::mem::take(&mut call.events) {
            self.act(&task, event, &call, answer)?;
        }
        Ok(())
    }

    /// The steps that concern another agent come after this one's lock is released.
    fn act(
        &mut self,
        task: &TaskId,
        event: HostEvent,
        call: &HookCall,
        answer: &mut Answer,
    ) -> Result<()> {
        let (address, source) = self.with_agent(task, |recorder, agent| {
            recorder.follow_transcript(agent, call, &event)?;
            recorder.act_on_own_state(agent, &event, &call.folder, answer)?;
            Ok((agent.state.address.clone(), agent.state.source.clone()))
        })?;
        match event {
            HostEvent::Call {
                call: id,
                purpose: ToolPurpose::Dispatch(dispatch),
            } => self.dispatch(task, &id, &dispatch, &call.folder, &source),
            HostEvent::Call {
                purpose: ToolPurpose::Message { to, message },
                ..
            } => {
                let Some(addressee) = self.addressee(&address, &to).filter(|found| found != task)
                else {
                    return Ok(());
                };
                self.with_agent(&addressee, |recorder, agent| {
                    recorder.hand_over(agent, Message::Sent(&message), &call.folder)
                })
            }
            HostEvent::StartedBy { call, agent } => match self.named(&names::Name::Call(&call)) {
                Some(child) => self.bind(&child, &agent),
                None => Ok(()),
            },
            // Claude Code names a subagent before it gives the result of its dispatch, so this one never started.
            HostEvent::Result { call, .. }
                if self.session.settings.dialect == Some(Dialect::ClaudeCode) =>
            {
                if let Some(child) = self.named(&names::Name::Call(&call)) {
                    self.session.stop_waiting(&child);
                }
                Ok(())
            }
            HostEvent::Stop { .. }
                if self.session.settings.has_demands && *task != self.session.settings.main =>
            {
                self.note_for_parent(task)
            }
            HostEvent::End if !self.session.settings.is_wrapped => {
                let main = self.session.settings.main.clone();
                let ended = self.end_abandoned(&main, None);
                ended.and(self.session.discard())
            }
            _ => Ok(()),
        }
    }

    fn act_on_own_state(
        &mut self,
        agent: &mut LockedAgent,
        event: &HostEvent,
        folder: &Path,
        answer: &mut Answer,
    ) -> Result<()> {
        let is_main = self.is_main(&agent.state);
        if matches!(event, HostEvent::Call { .. } | HostEvent::Result { .. })
            && agent.state.run.is_none()
        {
            self.hand_over(agent, Message::WentOn, folder)?;
        }
        self.note_heard(agent)?;
        self.note_reply(agent, event)?;
        match event {
            HostEvent::Start { earlier_turns } => {
                if *earlier_turns {
                    self.note_earlier_turns(agent)?;
                }
                // The main agent starts again when its context is cleared or compacted.
                if self.session.settings.asks_for_report && (is_main || !agent.state.is_asked) {
                    answer.add_context(ASK);
                }
                agent.state.is_asked = true;
            }
            HostEvent::Prompt { text } if is_main => self.take_prompt(agent, text, folder)?,
            HostEvent::Loaded { path } => {
                let path = real_path(&folder.join(path)).into();
                if !agent.state.loaded.contains(&path) {
                    agent.state.loaded.push(path);
                }
            }
            HostEvent::Instructions { text } => self.take_instructions(agent, text)?,
            HostEvent::Call {
                call,
                purpose: ToolPurpose::Sidelight { tool, arguments },
            } => {
                agent.state.folder = Some(folder.into());
                let tasks = [&agent.state.task, &self.session.settings.main];
                tickets::issue(self.store, tool, arguments, call, tasks)?;
            }
            // A result that never comes would otherwise look like one that held nothing.
            HostEvent::Call {
                call,
                purpose: ToolPurpose::Other,
            } => self.spool(agent, vec![SpoolEntry::Called(call.clone())])?,
            HostEvent::Result { call, output } => {
                let is_read = self.take_result(agent, call, output, folder)?;
                if is_read && self.is_reminder_due(agent)? {
                    answer.add_context(REMINDER);
                }
                deliver_notes(agent, answer);
            }
            HostEvent::SubagentAnswered => deliver_notes(agent, answer),
            HostEvent::Stop { .. } if !self.is_the_wrappers(&agent.state) => self.end_run(agent)?,
            HostEvent::Stop { can_go_on: true } if self.session.settings.has_demands => {
                answer.remind = self.send_back(agent, folder)?
            }
            _ => {}
        }
        Ok(())
    }

    /// A stop follows a reply of the model. So does a call, where a host gives the results of each reply together.
    fn note_reply(&mut self, agent: &mut LockedAgent, event: &HostEvent) -> Result<()> {
        let has_replied = match event {
            HostEvent::Stop { .. } => {
                agent.state.source.note_stop();
                true
            }
            HostEvent::Call { .. } | HostEvent::Result { .. } => {
                agent.state.source.stop = None;
                matches!(event, HostEvent::Call { .. })
                    && self.session.settings.dialect == Some(Dialect::ClaudeCode)
            }
            _ => false,
        };
        if has_replied && agent.state.source.has_spool {
            self.spool(agent, vec![SpoolEntry::Reply])?;
        }
        Ok(())
    }

    /// Notes which transcript the agent has. A new one is a new conversation, as after `/clear`.
    fn follow_transcript(
        &mut self,
        agent: &mut LockedAgent,
        call: &HookCall,
        event: &HostEvent,
    ) -> Result<()> {
        let is_main = self.is_main(&agent.state);
        let source = &mut agent.state.source;
        if source.is_given {
            return Ok(());
        }
        source.is_expected |= call.expects_transcript;
        // A prompt may start another transcript, and the one before has had its stop.
        if !matches!(
            event,
            HostEvent::Start { .. } | HostEvent::Prompt { .. } | HostEvent::End
        ) {
            source.written_up_to = call.written_up_to;
        }
        let Some(path) = &call.transcript else {
            return Ok(());
        };
        let path = call.folder.join(path);
        if source.own.as_deref() == Some(&path) {
            return Ok(());
        }
        // A host may move a transcript, as when its agent enters a worktree.
        let is_moved = source
            .own
            .as_ref()
            .is_some_and(|own| own.file_name() == path.file_name() && !source.is_there());
        if is_main && source.own.is_some() && !is_moved {
            if !matches!(event, HostEvent::Start { .. } | HostEvent::Prompt { .. }) {
                return Ok(());
            }
            self.end_turn(agent)?;
            self.forget_conversation(agent)?;
        }
        let source = &mut agent.state.source;
        source.own = Some(path.into());
        source.is_appended = self.session.settings.dialect != Some(Dialect::Sidelight);
        if is_main {
            source.session.clone_from(&source.own);
        }
        Ok(())
    }

    fn take_prompt(&mut self, agent: &mut LockedAgent, text: &str, folder: &Path) -> Result<()> {
        if agent.state.sent_back_with.take() == Some(prompt_digest(text)) {
            return Ok(());
        }
        self.end_turn(agent)?;
        agent.state.source.stop = None;
        if agent.state.expected_prompt.take() == Some(prompt_digest(text)) {
            self.spool_message(agent, text, folder)?;
        } else {
            self.hand_over(agent, Message::Sent(text), folder)?;
        }
        agent.state.is_prompted = true;
        self.note_heard(agent)?;
        self.link_conversation(agent)
    }

    /// A reminder at its stop would take the place of the agent's answer, so it comes with the first read.
    fn is_reminder_due(&self, agent: &mut LockedAgent) -> Result<bool> {
        let Some(run) = &agent.state.run else {
            return Ok(false);
        };
        if agent.state.is_reminded || !self.session.settings.asks_for_report {
            return Ok(false);
        }
        agent.state.is_reminded = true;
        Ok(self
            .store
            .folder(&agent.state.task)
            .last_report(run.number)?
            .is_none())
    }
}

fn deliver_notes(agent: &mut LockedAgent, answer: &mut Answer) {
    for note in std::mem::take(&mut agent.state.notes) {
        answer.add_context(&note);
    }
}
