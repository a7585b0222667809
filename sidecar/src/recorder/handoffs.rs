//! Seals and stores the messages that a host's agents get.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};
use sidelight_profile::{
    StoredPath, TaskId,
    event::{Event, Place, Route},
    limits,
    record::Handoff,
    vocabulary::{Kind, Timing, TimingBasis},
};
use sidelight_transcript::is_encrypted;

use super::{AgentState, LockedAgent, Recorder, names::Name, prompt_digest, state::bare_prompt};
use crate::{
    hosts::{
        adapter::prompt::mentions,
        hook::{Dispatch, HookCall},
    },
    os::files,
    seal::{PathToSeal, SealRequest, mask},
    search::{TextSource, spool::SpoolEntry},
    store::envelope,
    task::follow_up,
};

const MAX_NAME_CHARS: usize = 80;

/// What starts a run, or adds to one.
#[derive(Clone, Copy)]
pub enum Message<'a> {
    /// A hook has it before the agent does.
    Sent(&'a str),
    /// Sidelight's own, at the main agent's stop. The files that it names are supplied already.
    SentBack(&'a str),
    /// Only the transcript has it, if anything does.
    Past(Option<&'a str>),
    /// The agent acts after its return, with no message.
    WentOn,
}

pub fn item_paths(handoff: &Handoff) -> Vec<StoredPath> {
    handoff
        .items
        .iter()
        .map(|item| item.file.path.clone())
        .collect()
}

/// A subagent's name as it is stored. A model chose it.
pub fn subagent_name(chosen: &str) -> String {
    mask::text(chosen.trim())
        .chars()
        .take(MAX_NAME_CHARS)
        .collect()
}

fn new_handoff(task: &TaskId, kind: Kind, message: Message) -> Handoff {
    let (timing, basis) = match message {
        Message::Past(_) => (Timing::Retrospective, TimingBasis::Declared),
        Message::Sent(_) | Message::SentBack(_) | Message::WentOn => {
            (Timing::Contemporaneous, TimingBasis::Enforced)
        }
    };
    let mut handoff = Handoff::new(envelope(task), kind, timing, basis);
    handoff.scanned = true;
    match message {
        Message::WentOn => handoff.reason = Some("the agent went on after its return".into()),
        Message::SentBack(text) => {
            handoff.reason = Some("Sidelight sent the agent back for demanded lines".into());
            handoff.message = Some(text.to_owned());
        }
        Message::Past(None) => handoff.message_unavailable = Some("not_recorded".into()),
        Message::Sent(text) | Message::Past(Some(text)) => {
            if is_encrypted(text) {
                handoff.message_unavailable = Some("encrypted".into());
            } else if text.len() > limits::TEXT_BYTES {
                handoff.message_unavailable = Some("too_large".into());
            } else {
                handoff.message = Some(text.to_owned());
            }
        }
    }
    handoff
}

/// Leaves out the files that are still as they were last sealed. To seal those again at each prompt would say nothing new.
fn drop_unchanged(request: &mut SealRequest, earlier: &[Handoff]) {
    let items = earlier.iter().flat_map(|handoff| &handoff.items);
    let stamps: HashMap<&StoredPath, &Option<String>> = items
        .map(|item| {
            (
                item.given.as_ref().unwrap_or(&item.file.path),
                &item.file.stamp,
            )
        })
        .collect();
    request.paths.retain(|asked| {
        let now = files::stamp_at(&asked.path);
        !asked.is_carried() || now.is_none() || stamps.get(&asked.path) != Some(&&now)
    });
}

impl Recorder<'_> {
    /// Gives a parent's next subagent its state, and an id made of the parent's and a number.
    pub(super) fn add_subagent(
        &mut self,
        parent: &TaskId,
        name: &str,
        source: TextSource,
    ) -> Result<AgentState> {
        self.with_agent(parent, |recorder, agent| {
            let stem = String::from_iter(parent.as_str().chars().take(56));
            let task = loop {
                agent.state.children += 1;
                let id = format!("{stem}.{}", agent.state.children);
                let id: TaskId = id.parse().ok().context("no id is left for a subagent")?;
                if !recorder.store.folder(&id).path().exists()
                    && recorder.session.peek(&id).is_none()
                {
                    break id;
                }
            };
            let address = format!("{}/{name}", agent.state.address);
            let mut child = AgentState::new(task, Some(parent.clone()), address);
            child.source = source;
            child.shared_gaps_seen = recorder.session.shared_gaps_end();
            recorder.session.add_agent(&child)?;
            Ok(child)
        })
    }

    /// Seals a subagent's task, before it starts.
    pub(super) fn dispatch(
        &mut self,
        parent: &TaskId,
        call: &str,
        dispatch: &Dispatch,
        folder: &Path,
        parents_source: &TextSource,
    ) -> Result<()> {
        let name = dispatch.name.as_deref().unwrap_or(call);
        let child = self.add_subagent(parent, name, parents_source.for_subagent())?;
        for name in [
            Name::Call(call),
            Name::Address(name),
            Name::Address(&child.address),
        ] {
            self.session.add_name(&name, &child.task)?;
        }
        self.session.start_waiting(&child.task)?;
        self.with_agent(&child.task, |recorder, agent| {
            agent.state.expected_prompt = Some(prompt_digest(&dispatch.message));
            agent.state.name = dispatch
                .name
                .as_ref()
                .or(dispatch.description.as_ref())
                .map(|name| subagent_name(name));
            let instructions = if dispatch.gets_instructions {
                recorder.session.settings.instructions.clone()
            } else {
                Vec::new()
            };
            recorder.record(
                agent,
                Message::Sent(&dispatch.message),
                folder,
                instructions,
            )?;
            if dispatch.inherits_turns {
                recorder.note_inherited_turns(agent, parent)?;
            }
            if dispatch.isolated {
                recorder.spool(
                    agent,
                    vec![SpoolEntry::Unseen(sidelight_transcript::Gap::OtherCopy)],
                )?;
            }
            Ok(())
        })
    }

    /// A fork has read its parent's messages too, and may take their files for its own.
    fn note_inherited_turns(&mut self, agent: &mut LockedAgent, parent: &TaskId) -> Result<()> {
        let mut paths = Vec::from_iter(
            self.store
                .folder(parent)
                .handoffs()?
                .iter()
                .flat_map(item_paths),
        );
        paths.sort_unstable();
        paths.dedup();
        let mut events = Vec::from_iter(
            paths
                .into_iter()
                .map(|path| Event::NamedInParent(Place::new(path))),
        );
        events.push(Event::Route(Route::new(Route::PARENT)));
        self.append(agent, events)?;
        self.spool(
            agent,
            vec![SpoolEntry::Unseen(
                sidelight_transcript::Gap::MissingHistory,
            )],
        )
    }

    /// Gives a task to a subagent that no hooked call dispatched, such as one of a workflow or a skill.
    pub(super) fn adopt(&mut self, id: &str, call: &HookCall) -> Result<()> {
        // Its parallel calls must not each make a task.
        let lock = std::fs::File::create(self.session.part("adopting"))?;
        lock.lock()?;
        if self.named(&Name::Agent(id)).is_some() {
            return Ok(());
        }
        let main = self.session.settings.main.clone();
        let source = self
            .session
            .peek(&main)
            .map(|main| main.source.for_subagent());
        let child = self.add_subagent(&main, id, source.unwrap_or_default())?;
        self.with_agent(&child.task, |recorder, agent| {
            recorder.record(agent, Message::Past(None), &call.folder, Vec::new())
        })?;
        self.bind(&child.task, id)
    }

    pub(super) fn hand_over(
        &mut self,
        agent: &mut LockedAgent,
        message: Message,
        folder: &Path,
    ) -> Result<()> {
        let mut instructions = Vec::new();
        if self.is_main(&agent.state) && !self.store.folder(&agent.state.task).exists() {
            instructions.clone_from(&self.session.settings.instructions);
        }
        self.record(agent, message, folder, instructions)
    }

    fn record(
        &mut self,
        agent: &mut LockedAgent,
        message: Message,
        base: &Path,
        instructions: Vec<PathToSeal>,
    ) -> Result<()> {
        let folder = self.store.folder(&agent.state.task);
        // A prompt that came on standard input completes the dispatch.
        let is_own = matches!(message, Message::SentBack(_));
        let completes_dispatch =
            self.is_the_wrappers(&agent.state) && !agent.state.is_prompted && !is_own;
        let kind = if !folder.exists() || completes_dispatch {
            Kind::Dispatch
        } else {
            Kind::FollowUp
        };
        let mut handoff = new_handoff(&agent.state.task, kind, message);
        let mut request = SealRequest::new(&handoff, base, self.store);
        if folder.exists() {
            request.keep_withholding(&folder)?;
        }
        if agent.state.run.is_none()
            && let Some((store, parent)) = self.parent_of(&agent.state)
        {
            request.keep_withholding(&store.folder(&parent))?;
        }
        let supplies_files = handoff.timing == Timing::Contemporaneous && !is_own;
        if supplies_files {
            request.paths = instructions;
            let mentioned = mentions(handoff.message.as_deref().unwrap_or_default(), base);
            request
                .paths
                .extend(mentioned.iter().map(|mention| mention.path_to_seal()));
            if agent.state.run.is_none() && folder.exists() {
                let earlier = folder.handoffs()?;
                request.carry(&earlier);
                drop_unchanged(&mut request, &earlier);
            }
        }
        if supplies_files || !request.withheld.is_empty() {
            self.outer_runs()
                .seal(&request, None)?
                .into_handoff(&mut handoff);
        }
        if agent.state.run.is_none() {
            self.open_run(agent, &mut handoff)?;
        } else if self.is_the_wrappers(&agent.state) {
            let store = self.store;
            follow_up::record(store, &mut handoff, self.outer_runs().observer())?;
        } else {
            follow_up::record(self.store, &mut handoff, None)?;
        }
        self.keep_versions(&agent.state.task, item_paths(&handoff))?;
        if let Message::Sent(text) = message {
            self.spool_message(agent, text, base)?;
        }
        Ok(())
    }

    /// Adds the messages that a subagent's transcript has and its task lacks, as when the user's own hook rewrote one.
    pub(super) fn record_unseen_prompts(
        &mut self,
        agent: &AgentState,
        first_run: bool,
        prompts: &[String],
    ) -> Result<()> {
        if prompts.is_empty() {
            return Ok(());
        }
        let handoffs = self.store.folder(&agent.task).handoffs()?;
        let recorded = Vec::from_iter(
            handoffs
                .iter()
                .filter_map(|handoff| handoff.message.as_deref())
                .map(bare_prompt),
        );
        for (place, prompt) in prompts
            .iter()
            .enumerate()
            .filter(|(_, prompt)| !is_encrypted(prompt))
        {
            let sent = bare_prompt(&mask::text(prompt));
            let is_dispatch = place == 0 && first_run;
            // A host puts words of its own around a later message, and around a fork's first.
            let is_wrapped = !is_dispatch || prompt.starts_with('<');
            let is_recorded = recorded
                .iter()
                .any(|known| *known == sent || (is_wrapped && sent.contains(known.as_str())));
            if !is_recorded {
                let kind = if is_dispatch {
                    Kind::Dispatch
                } else {
                    Kind::FollowUp
                };
                let mut handoff = new_handoff(&agent.task, kind, Message::Past(Some(prompt)));
                handoff.reason = Some("this is the message that the agent's transcript has".into());
                follow_up::record(self.store, &mut handoff, None)?;
            }
        }
        Ok(())
    }
}
