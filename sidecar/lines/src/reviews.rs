//! Which agents reviewed, and how much of their text can count for that.

use sidelight_transcript::{AgentId, Presence, forms::messages};

use crate::{
    conversations::{Moment, Turn},
    prompts::{asks_for_more, asks_for_review},
    transcripts::Transcripts,
};

/// A longer answer that ends on a question is a review, with an offer of more work.
const MAX_QUESTION_BYTES: usize = 300;

/// One agent's review, which takes in its subagents.
#[derive(Clone, Copy)]
pub struct Review {
    pub agent: AgentId,
    /// The moment of its last answer.
    pub end: Moment,
}

impl Transcripts {
    /// The agents of an agent's session that come after it, which its subagents are among.
    fn later_agents(&self, agent: AgentId) -> impl Iterator<Item = AgentId> {
        let session = self.agent(agent).session;
        let later = (agent.0 + 1..self.roster.agents.len())
            .map(AgentId)
            .take_while(move |id| self.agent(*id).session == session);
        later.filter(|id| self.agent(*id).presence != Presence::NotAnAgent)
    }

    /// An agent and all below it.
    pub fn family(&self, agent: AgentId) -> Vec<AgentId> {
        let mut family = vec![agent];
        for id in self.later_agents(agent) {
            if self
                .agent(id)
                .parent
                .is_some_and(|parent| family.binary_search(&parent).is_ok())
            {
                family.push(id);
            }
        }
        family
    }

    /// Nothing counts for a review that came after its last answer. A list of messages that has none counts whole.
    pub fn end_of_review(&self, agent: AgentId) -> Moment {
        let is_list = self.roster.session_of(agent).form == messages::FORMAT.form;
        let only_delegates = self
            .later_agents(agent)
            .any(|id| self.agent(id).is_in_review_mode)
            && self.conversation(agent).calls.is_empty();
        let all = if is_list || only_delegates {
            Moment::MAX
        } else {
            0
        };
        self.conversation(agent).last_answer().unwrap_or(all)
    }

    pub fn is_review(&self, agent: AgentId, turn: &Turn) -> bool {
        self.agent(agent).is_in_review_mode
            || turn.prompts.iter().any(|prompt| asks_for_review(prompt))
    }

    /// The reviews by an agent or by those below it. Each ends with its last turn that is one, or that goes on with one.
    pub fn reviews(&self, top: AgentId) -> Vec<Review> {
        let mut reviews = Vec::new();
        for agent in self.family(top) {
            let turns = self.conversation(agent).turns();
            let Some(mut place) = turns.iter().rposition(|turn| self.is_review(agent, turn)) else {
                continue;
            };
            while turns
                .get(place + 1)
                .is_some_and(|next| goes_on(&turns[place], next))
            {
                place += 1;
            }
            let last = &turns[place];
            let end = match last.answer {
                Some(answer) if last.moments.end != Moment::MAX => answer.moment,
                _ => self.end_of_review(agent),
            };
            reviews.push(Review { agent, end });
        }
        reviews
    }

    /// Each agent that works for a review, and the moment up to which its text counts.
    pub fn limits_of(&self, review: Review) -> Vec<(AgentId, Moment)> {
        let answers = &self.conversation(review.agent).answers;
        let end_time = answers
            .iter()
            .find(|answer| answer.moment == review.end)
            .and_then(|answer| answer.time);
        let mut limits = vec![(review.agent, review.end)];
        for agent in self.family(review.agent).into_iter().skip(1) {
            let Some((_, of_parent)) = limits
                .iter()
                .find(|(id, _)| Some(*id) == self.agent(agent).parent)
            else {
                continue;
            };
            let conversation = self.conversation(agent);
            if conversation
                .dispatched
                .is_some_and(|moment| moment > *of_parent)
            {
                continue;
            }
            // One that works in the background, or is asked again, may go on after the review has ended.
            let is_late = end_time.is_some()
                && conversation.last_time > end_time
                && !self.agent(agent).is_in_review_mode;
            let in_time = || {
                conversation
                    .answers
                    .iter()
                    .rfind(|answer| answer.time <= end_time)
                    .map_or(0, |answer| answer.moment)
            };
            limits.push((
                agent,
                if is_late {
                    in_time()
                } else {
                    self.end_of_review(agent)
                },
            ));
        }
        limits
    }
}

/// Whether a turn answers the reviewer's question, or sends it back.
fn goes_on(review: &Turn, next: &Turn) -> bool {
    let has_asked = review.answer.is_some_and(|answer| {
        answer.text.trim_end().ends_with('?') && answer.text.len() < MAX_QUESTION_BYTES
    });
    has_asked || next.prompts.iter().any(|prompt| asks_for_more(prompt))
}
