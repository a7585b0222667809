//! The sink that keeps what each agent received, and when the host really sent it.

use std::{
    collections::HashSet,
    ops::Range,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use sidelight_transcript::{AgentId, Item, ItemKind, Origin, Part, Route, Sink};

use crate::{
    doubt::Doubt,
    edits::Edit,
    received::{MAX_RECEIVED_BYTES, PieceKind, Received},
    recipients::Reach,
};

pub use crate::{edits::Call, received::Moment};

#[derive(Default)]
pub struct Conversations {
    pub received: Received,
    /// One for each piece.
    pub deliveries: Vec<Delivery>,
    by_agent: Vec<Conversation>,
    nothing: Conversation,
}

/// When and how one piece came.
pub struct Delivery {
    pub time: Option<Timestamp>,
    pub route: Route,
    /// When the model's reply to it began.
    answered: Option<Moment>,
    is_withdrawn: bool,
    /// Whether a request that the transcript does not have may have held it.
    may_be_sent: bool,
}

/// What is known of one agent, beside its text.
#[derive(Default)]
pub struct Conversation {
    pub events: Vec<Event>,
    /// The last text of each turn.
    pub answers: Vec<Answer>,
    pub dispatched: Option<Moment>,
    /// Why it may have received more than the transcript has.
    pub gap: Option<Doubt>,
    /// The ids of the calls that have results.
    pub answered: HashSet<String>,
    /// Each file that a call of a write tool named.
    pub writes: Vec<Write>,
    /// Each call, in order.
    pub calls: Vec<Call>,
    /// What those calls of write tools put in and took out.
    pub(crate) edits: Vec<Edit>,
    /// The same with those of its commands, once they have been asked for.
    all_edits: OnceLock<Vec<Edit>>,
    /// The time of its last message.
    pub last_time: Option<Timestamp>,
    /// Whether the last that is known of it is a reply that the transcript does not have.
    ends_in_reply: bool,
    /// The ids of the calls that the host says failed.
    pub failed: HashSet<String>,
    has_replied: bool,
    /// The pieces that no reply has followed yet. Those of a result have their call's id.
    unanswered: Vec<(Range<usize>, Option<String>)>,
    /// When the host said that it had stopped, and when a reply or a prompt came after that.
    stops: Vec<(Moment, Option<Moment>)>,
}

/// A step in an agent's dealings with whoever gave it the work.
pub struct Event {
    pub kind: EventKind,
    pub moment: Moment,
}

pub enum EventKind {
    /// A message to it. One that is encrypted has no text.
    Prompt(Option<String>),
    /// The arguments of its call of `report_reading`.
    Report(Vec<u8>),
}

pub struct Answer {
    pub text: String,
    pub moment: Moment,
    pub time: Option<Timestamp>,
}

pub struct Turn<'a> {
    pub prompts: Vec<&'a str>,
    pub moments: Range<Moment>,
    pub answer: Option<&'a Answer>,
}

pub struct Write {
    pub call: String,
    pub path: PathBuf,
    /// The pieces that hold what it wrote.
    pub pieces: Range<usize>,
}

impl Conversation {
    /// The messages to it that can be read.
    pub fn prompts(&self) -> impl Iterator<Item = &str> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::Prompt(text) => text.as_deref(),
            EventKind::Report(_) => None,
        })
    }

    pub fn reports(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::Report(bytes) => Some(&bytes[..]),
            EventKind::Prompt(_) => None,
        })
    }

    /// When its latest turn began.
    pub fn last_prompt(&self) -> Moment {
        let last = self
            .events
            .iter()
            .rfind(|event| matches!(event.kind, EventKind::Prompt(_)));
        last.map_or(0, |event| event.moment)
    }

    /// The moment of its last answer. A reply that is only implied, as at a stop or in a saved request, comes after all.
    pub fn last_answer(&self) -> Option<Moment> {
        if self.ends_in_reply {
            return Some(Moment::MAX);
        }
        self.answers.last().map(|answer| answer.moment)
    }

    /// Each of its turns: the messages that began it, and the moments from those to the next turn's.
    pub fn turns(&self) -> Vec<Turn<'_>> {
        let mut turns: Vec<Turn> = Vec::new();
        let mut answers = self.answers.iter().peekable();
        for event in &self.events {
            let EventKind::Prompt(text) = &event.kind else {
                continue;
            };
            if let Some(last) = turns.last_mut() {
                while let Some(answer) = answers.next_if(|answer| answer.moment <= event.moment) {
                    last.answer = Some(answer);
                }
                last.moments.end = event.moment;
            }
            match turns.last_mut() {
                // It came before the model had answered the one before, which still holds.
                Some(last) if last.answer.is_none() => {
                    last.moments.end = Moment::MAX;
                    last.prompts.extend(text.as_deref());
                }
                last => {
                    let start = if last.is_some() { event.moment } else { 0 };
                    turns.push(Turn {
                        prompts: Vec::from_iter(text.as_deref()),
                        moments: start..Moment::MAX,
                        answer: None,
                    });
                }
            }
        }
        if turns.is_empty() {
            turns.push(Turn {
                prompts: Vec::new(),
                moments: 0..Moment::MAX,
                answer: None,
            });
        }
        if let Some(last) = turns.last_mut() {
            last.answer = answers.last();
        }
        turns
    }

    /// All that its tools and commands are known to have written. A command that fails may have written first.
    pub fn edits(&self) -> &[Edit] {
        self.all_edits.get_or_init(|| self.find_edits())
    }

    fn find_edits(&self) -> Vec<Edit> {
        let by_tools = self
            .edits
            .iter()
            .filter(|edit| !self.failed.contains(&edit.call))
            .cloned();
        let mut edits =
            Vec::from_iter(by_tools.chain(self.calls.iter().flat_map(Edit::of_commands)));
        for call in &self.calls {
            Edit::follow_copies(&mut edits, call);
        }
        edits
    }

    /// The writes that the host does not say failed.
    pub fn successful_writes(&self) -> impl Iterator<Item = &Write> {
        self.writes
            .iter()
            .filter(|write| !self.failed.contains(&write.call))
    }

    /// Whether the host had said by then why it sent nothing more.
    fn is_stopped_at(&self, moment: Moment) -> bool {
        let last = self.stops.iter().rfind(|(stop, _)| *stop <= moment);
        last.is_some_and(|(_, resumed)| resumed.is_none_or(|resumed| resumed >= moment))
    }

    fn go_on(&mut self, now: Moment) {
        if let Some((_, resumed)) = self.stops.last_mut() {
            resumed.get_or_insert(now);
        }
    }
}

impl Conversations {
    pub fn of(&self, agent: AgentId) -> &Conversation {
        self.by_agent.get(agent.0).unwrap_or(&self.nothing)
    }

    pub fn of_mut(&mut self, agent: AgentId) -> &mut Conversation {
        if self.by_agent.len() <= agent.0 {
            self.by_agent
                .resize_with(agent.0 + 1, Conversation::default);
        }
        &mut self.by_agent[agent.0]
    }

    fn now(&self) -> Moment {
        self.deliveries.len()
    }

    /// Whether a piece had reached its own agent's model by some moment.
    pub fn reach(&self, piece: usize, moment: Moment) -> Reach {
        let delivery = &self.deliveries[piece];
        if piece >= moment || delivery.is_withdrawn {
            return Reach::No;
        }
        if delivery.answered.is_some_and(|answered| answered <= moment) {
            return Reach::Yes;
        }
        let conversation = self.of(self.received.pieces()[piece].agent);
        if !delivery.may_be_sent && conversation.is_stopped_at(moment) {
            return Reach::No;
        }
        Reach::Perhaps(Doubt::Unanswered)
    }

    /// Whether an agent has text that a later reply could still show.
    pub fn has_unanswered_text(&self, agent: AgentId) -> bool {
        let unanswered = self.of(agent).unanswered.iter();
        let mut pieces = unanswered.flat_map(|(pieces, _)| &self.received.pieces()[pieces.clone()]);
        pieces.any(|piece| piece.kind != PieceKind::Possible)
    }

    /// Takes a hook's word that the model replied, which the transcript may not have yet. A host's own word is better.
    pub fn imply_reply(&mut self, agent: AgentId) {
        if !self.of(agent).is_stopped_at(Moment::MAX) {
            self.take_reply(agent);
        }
    }

    /// Takes a hook's word for the last answer, which the transcript may not have yet.
    pub fn imply_answer(&mut self, agent: AgentId, text: &str) {
        self.imply_reply(agent);
        self.add_answer(agent, text, None);
    }

    /// Takes an item that was sent with each request, and that is told out of its order.
    pub fn take_part_of_every_request(&mut self, item: Item) {
        let (first, has_replied) = (self.now(), self.of(item.agent).has_replied);
        self.take(item);
        if has_replied {
            for delivery in &mut self.deliveries[first..] {
                delivery.answered = Some(first);
            }
        }
    }

    fn take_reply(&mut self, agent: AgentId) {
        let now = self.now();
        self.of_mut(agent).go_on(now);
        self.of_mut(agent).has_replied = true;
        self.of_mut(agent).ends_in_reply = true;
        let unanswered = std::mem::take(&mut self.of_mut(agent).unanswered);
        for piece in unanswered.into_iter().flat_map(|(pieces, _)| pieces) {
            self.deliveries[piece].answered = Some(now);
        }
    }

    fn add_event(&mut self, agent: AgentId, kind: EventKind) {
        let moment = self.now();
        self.of_mut(agent).events.push(Event { kind, moment });
    }

    fn add_answer(&mut self, agent: AgentId, text: &str, time: Option<Timestamp>) {
        let moment = self.now();
        let conversation = self.of_mut(agent);
        let turn_start = conversation.last_prompt();
        conversation
            .answers
            .pop_if(|earlier| earlier.moment > turn_start || conversation.events.is_empty());
        conversation.answers.push(Answer {
            text: text.to_owned(),
            moment,
            time,
        });
    }

    fn add_text(&mut self, text: Text, parts: &[Part]) {
        let first = self.now();
        for part in parts {
            let (kind, lines) = match part {
                Part::Text(lines) => (text.kind, &**lines),
                Part::Aside(lines) => (PieceKind::Message, *lines),
                Part::Uncertain(lines) => (PieceKind::Possible, &**lines),
                Part::Media => (PieceKind::Media, ""),
                Part::Unrecorded => (PieceKind::Unrecorded, ""),
            };
            self.received.push(text.agent, kind, text.origin, lines);
            // The model has what it wrote itself, and nothing is known of when unrecorded files came.
            let is_had = matches!(kind, PieceKind::Input | PieceKind::Unrecorded);
            self.deliveries
                .resize_with(self.received.pieces().len(), || Delivery {
                    time: text.time,
                    route: text.route,
                    answered: is_had.then_some(first),
                    is_withdrawn: false,
                    may_be_sent: false,
                });
        }
        let pieces = first..self.now();
        if self.deliveries[pieces.clone()]
            .iter()
            .any(|delivery| delivery.answered.is_none())
        {
            self.of_mut(text.agent)
                .unanswered
                .push((pieces, text.call.map(str::to_owned)));
        }
    }

    /// Withdraws a call's unanswered results, or with none those of every call.
    fn withdraw(&mut self, agent: AgentId, call: Option<&str>) {
        let unanswered = &mut self.of_mut(agent).unanswered;
        let withdrawn = Vec::from_iter(unanswered.extract_if(.., |(_, id)| {
            id.is_some() && (call.is_none() || id.as_deref() == call)
        }));
        for piece in withdrawn.into_iter().flat_map(|(pieces, _)| pieces) {
            self.deliveries[piece].is_withdrawn = true;
        }
    }
}

/// What the parts of one item have in common.
struct Text<'a> {
    agent: AgentId,
    time: Option<Timestamp>,
    kind: PieceKind,
    origin: &'a Arc<Origin>,
    route: Route,
    call: Option<&'a str>,
}

impl Sink for Conversations {
    fn take(&mut self, Item { agent, time, kind }: Item) {
        let now = self.now();
        let conversation = self.of_mut(agent);
        conversation.all_edits.take();
        if matches!(
            kind,
            ItemKind::Prompt { .. } | ItemKind::Answer(_) | ItemKind::Call { .. } | ItemKind::Stop
        ) {
            conversation.ends_in_reply = false;
            conversation.last_time = time.or(conversation.last_time);
        }
        let text = |kind, origin| Text {
            agent,
            time,
            kind,
            origin,
            route: Route::Own,
            call: None,
        };
        match &kind {
            ItemKind::Prompt {
                text: prompt,
                origin,
            } => {
                self.of_mut(agent).go_on(now);
                self.add_event(agent, EventKind::Prompt(prompt.map(str::to_owned)));
                if let Some(prompt) = prompt {
                    self.add_text(
                        text(PieceKind::Message, origin),
                        &[Part::Text((*prompt).into())],
                    );
                }
            }
            ItemKind::Reply => self.take_reply(agent),
            ItemKind::Answer(answer) => self.add_answer(agent, answer, time),
            ItemKind::Instructions { parts, origin } => {
                self.add_text(text(PieceKind::Instructions, origin), parts)
            }
            ItemKind::Attachment {
                parts,
                origin,
                route,
            } => {
                self.add_text(
                    Text {
                        route: *route,
                        ..text(PieceKind::Message, origin)
                    },
                    parts,
                );
            }
            ItemKind::Call {
                id,
                input,
                origin,
                writes,
            } => {
                let written = sidelight_transcript::strings(input);
                self.add_text(
                    text(PieceKind::Input, origin),
                    &[Part::Text(written.as_str().into())],
                );
                let pieces = now..self.now();
                let write = |path: &PathBuf| Write {
                    call: (*id).to_owned(),
                    path: path.clone(),
                    pieces: pieces.clone(),
                };
                let conversation = self.of_mut(agent);
                conversation.writes.extend(writes.iter().map(write));
                let call = Call {
                    id: (*id).to_owned(),
                    origin: Arc::clone(origin),
                    moment: now,
                };
                conversation
                    .edits
                    .extend(Edit::of_tool(&call, input, writes, &written));
                conversation.calls.push(call);
            }
            ItemKind::Result {
                id,
                parts,
                origin,
                route,
                is_message,
            } => {
                let kind = if *is_message {
                    PieceKind::Message
                } else {
                    PieceKind::Output
                };
                self.of_mut(agent).answered.insert((*id).to_owned());
                self.add_text(
                    Text {
                        route: *route,
                        call: Some(id),
                        ..text(kind, origin)
                    },
                    parts,
                );
            }
            ItemKind::Failure { id } => {
                self.of_mut(agent).failed.insert((*id).to_owned());
            }
            ItemKind::Withdrawal { id } => self.withdraw(agent, Some(id)),
            ItemKind::Rewind => self.withdraw(agent, None),
            ItemKind::PossibleDrop => self.of_mut(agent).unanswered.clear(),
            ItemKind::PossibleReply => {
                for (pieces, _) in &self.by_agent[agent.0].unanswered {
                    for delivery in &mut self.deliveries[pieces.clone()] {
                        delivery.may_be_sent = true;
                    }
                }
            }
            ItemKind::Report(arguments) => {
                let bytes = arguments.to_string().into_bytes();
                // A host may record one call twice.
                let last = self.of(agent).events.last().map(|event| &event.kind);
                if !matches!(last, Some(EventKind::Report(known)) if *known == bytes) {
                    self.add_event(agent, EventKind::Report(bytes));
                }
            }
            ItemKind::Dispatch { subagent } => self.of_mut(*subagent).dispatched = Some(now),
            ItemKind::Compaction { summary: None } => {}
            // The model wrote the summary, and may quote its own code there. So it shows no line.
            ItemKind::Compaction {
                summary: Some(summary),
            } => {
                let origin = &Arc::default();
                let summed_up = Text {
                    agent,
                    time,
                    kind: PieceKind::Possible,
                    origin,
                    route: Route::Relayed,
                    call: None,
                };
                self.add_text(summed_up, &[Part::Text((*summary).into())]);
            }
            ItemKind::Stop => self.of_mut(agent).stops.push((now, None)),
            ItemKind::EndOfInheritance => {
                let conversation = self.of_mut(agent);
                conversation.events.clear();
                conversation.answers.clear();
            }
            ItemKind::Unknown {
                text: strings,
                origin,
            } => {
                self.add_text(
                    text(PieceKind::Possible, origin),
                    &[Part::Text((*strings).into())],
                );
            }
            ItemKind::Gap(gap) => {
                self.of_mut(agent).gap.get_or_insert((*gap).into());
            }
        }
    }

    fn check_limits(&self) -> Result<()> {
        ensure!(
            !self.received.is_over_limit(),
            "the models received more text than the limit of {} GiB",
            MAX_RECEIVED_BYTES >> 30
        );
        Ok(())
    }
}
