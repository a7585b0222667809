//! Any number of sessions as they were read. Their text is kept together, so that the files are read once for all.

use std::{io::Read, path::Path};

use anyhow::Result;
use sidelight_profile::{Digest, Hasher};
use sidelight_transcript::{Agent, AgentId, Presence, Progress, Roster};

use crate::{
    conversations::{Conversation, Conversations, Moment},
    doubt::Doubt,
    received::{Overflow, PieceKind, Received},
    recipients::{Reach, Recipients},
};

#[derive(Default)]
pub struct Transcripts {
    pub roster: Roster,
    pub conversations: Conversations,
}

impl Transcripts {
    pub fn with_overflow(overflow: Box<dyn Overflow>) -> Self {
        let mut transcripts = Self::default();
        transcripts.conversations.received.set_overflow(overflow);
        transcripts
    }

    /// See [`sidelight_transcript::read`].
    pub fn read(&mut self, source: &Path, folder: &Path, progress: &dyn Progress) -> Result<()> {
        sidelight_transcript::read(
            &mut self.roster,
            &mut self.conversations,
            source,
            folder,
            progress,
        )
    }

    /// See [`sidelight_transcript::read_stream`].
    pub fn read_stream(
        &mut self,
        source: impl Read,
        path: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        sidelight_transcript::read_stream(
            &mut self.roster,
            &mut self.conversations,
            source,
            path,
            progress,
        )
    }

    pub fn received(&self) -> &Received {
        &self.conversations.received
    }

    pub fn agent(&self, id: AgentId) -> &Agent {
        self.roster.agent(id)
    }

    pub fn conversation(&self, id: AgentId) -> &Conversation {
        self.conversations.of(id)
    }

    /// The places of an agent's own pieces of text.
    pub fn pieces_of(&self, agent: AgentId) -> impl Iterator<Item = usize> {
        let pieces = self.received().pieces().iter().enumerate();
        let own = pieces
            .filter(move |(_, piece)| piece.agent == agent && piece.kind != PieceKind::Unrecorded);
        own.map(|(place, _)| place)
    }

    /// A digest of an agent's first pieces, by which its conversation is known again.
    pub fn digest_of_pieces(&self, agent: AgentId, count: usize) -> Digest {
        let mut hasher = Hasher::default();
        for place in self.pieces_of(agent).take(count) {
            for line in self.received().pieces()[place].lines.clone() {
                hasher.update(self.received().line(line).as_bytes());
                hasher.update(b"\n");
            }
        }
        hasher.finish()
    }

    /// What one agent's model had received by some moment.
    pub fn recipient(&self, agent: AgentId, moment: Moment) -> Recipients {
        self.recipients(&[(agent, moment)])
    }

    /// The same for several agents together.
    pub fn recipients(&self, limits: &[(AgentId, Moment)]) -> Recipients {
        // For each agent, up to when its text surely counts, and up to when it perhaps does.
        let mut sure = vec![0; self.roster.agents.len()];
        let mut perhaps = vec![0; self.roster.agents.len()];
        let mut gap = None;
        let mut pending =
            Vec::from_iter(limits.iter().map(|(agent, moment)| (*agent, *moment, true)));
        while let Some((id, moment, is_sure)) = pending.pop() {
            let agent = self.agent(id);
            let known = if is_sure {
                &mut sure[id.0]
            } else {
                &mut perhaps[id.0]
            };
            if agent.presence == Presence::Missing {
                gap = gap.or(Some(Doubt::MissingSubagent));
            }
            gap = gap.or(self.conversation(id).gap);
            if *known >= moment {
                continue;
            }
            *known = moment;
            if let Some(earlier) = agent.forked_from {
                let forked = if agent.parent == Some(earlier) {
                    self.conversation(id).dispatched
                } else {
                    None
                };
                pending.push((earlier, forked.unwrap_or(Moment::MAX), is_sure));
            }
            // An agent may have passed on anything in a message that cannot be read.
            let senders = agent.encrypted_senders.iter();
            pending.extend(senders.map(|sender| (*sender, Moment::MAX, false)));
        }
        let reach = |(place, agent): (usize, AgentId)| {
            let passed_on = self
                .conversations
                .reach(place, perhaps[agent.0])
                .min(Reach::Perhaps(Doubt::MissingHistory));
            self.conversations
                .reach(place, sure[agent.0])
                .max(passed_on)
        };
        let owners = self.received().pieces().iter().map(|piece| piece.agent);
        Recipients {
            pieces: owners.enumerate().map(reach).collect(),
            gap,
        }
    }
}
