//! Finds the text that one agent received: in its transcript, or else in what its hooks showed.

use std::{
    collections::HashMap,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sidelight_lines::{Doubt, Transcripts};
use sidelight_profile::{StoredPath, event::Gap};
use sidelight_transcript::{AgentId, SessionBuilder, forms::messages, split_source};

use super::{overflow, spool};
use crate::{
    os::{files, message::cause},
    task::gap::GapReason,
};

/// A host may write a result to its transcript a moment after it has told the hook.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Where an agent's text is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TextSource {
    /// The session's transcript.
    pub session: Option<StoredPath>,
    /// The host's id for the subagent.
    pub agent: Option<String>,
    /// The agent's own transcript, which for the main agent is the session's.
    pub own: Option<StoredPath>,
    /// Whether that only ever gains whole lines at its end.
    pub is_appended: bool,
    /// Whether the transcript was named by the user or found on disk, and not named by a hook.
    pub is_given: bool,
    /// Whether there should be a transcript. If not, the hooks show all that the agent receives.
    pub is_expected: bool,
    /// The last call whose result the transcript must have.
    pub last_call: Option<String>,
    /// The time up to which it must have been written.
    pub written_up_to: Option<jiff::Timestamp>,
    pub has_spool: bool,
    /// When a hook last told of its stop, and the size of its transcript then. It is unset once the agent goes on.
    pub stop: Option<(SystemTime, u64)>,
}

/// How far an appended transcript has been searched.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    pub bytes: u64,
    folder: String,
    has_instructions: bool,
}

pub struct AgentText {
    pub transcripts: Transcripts,
    pub agent: AgentId,
    pub is_from_transcript: bool,
    /// Where the next search can start.
    pub end: Position,
    /// How many pieces the transcript itself gave.
    pub pieces: usize,
    pub declared: spool::Declared,
    pub gaps: Vec<Gap>,
}

impl AgentText {
    fn new(transcripts: Transcripts, agent: AgentId) -> Self {
        Self {
            pieces: transcripts.pieces_of(agent).count(),
            transcripts,
            agent,
            is_from_transcript: true,
            end: Position::default(),
            declared: HashMap::new(),
            gaps: Vec::new(),
        }
    }

    fn is_unfinished(&self) -> bool {
        self.transcripts.agent(self.agent).is_unfinished
    }

    /// Text that the model has not got may yet be sent, so the next search must read it again.
    fn start_over_if_unanswered(&mut self) {
        if self
            .transcripts
            .conversations
            .has_unanswered_text(self.agent)
        {
            self.end = Position::default();
        }
    }

    fn lacks_history(&self) -> bool {
        self.transcripts.conversation(self.agent).gap == Some(Doubt::MissingHistory)
    }
}

impl TextSource {
    pub fn use_given(&mut self, transcript: &Path) {
        self.own = Some(transcript.into());
        self.session = Some(transcript.into());
        self.is_given = true;
        self.is_expected = true;
        self.is_appended = false;
        self.last_call = None;
        self.written_up_to = None;
    }

    pub fn for_subagent(&self) -> Self {
        Self {
            session: self.session.clone(),
            is_expected: self.is_expected,
            ..Self::default()
        }
    }

    fn size(&self) -> Option<u64> {
        Some(self.own.as_ref()?.metadata().ok()?.len())
    }

    pub fn note_stop(&mut self) {
        // A host that keeps a database has written its replies by now, and tells of a stop after a failure too.
        if self.is_appended || self.is_given {
            self.stop = self.size().map(|size| (SystemTime::now(), size));
        }
    }

    /// A host may write the reply that a stop follows only after it has told the hook. What it adds later is another matter.
    fn imply_reply(&self, text: &mut AgentText) {
        let Some((time, size)) = self.stop else {
            return;
        };
        if self.size() == Some(size) || time.elapsed().is_ok_and(|age| age < FLUSH_TIMEOUT) {
            text.transcripts.conversations.imply_reply(text.agent);
        }
    }

    pub fn is_there(&self) -> bool {
        self.own
            .as_ref()
            .is_some_and(|own| split_source(own).0.is_file())
    }

    /// The text after `start`, if it can be understood alone and is less than what came before.
    pub fn read_since(&self, start: &Position) -> Option<AgentText> {
        let own = self.own.as_ref()?;
        let size = own.metadata().ok()?.len();
        if !self.is_appended || size <= start.bytes || size > start.bytes * 2 {
            return None;
        }
        let mut text = read_alone(own, start).ok()?;
        if text.lacks_history() || !self.has_caught_up(&text) || text.is_unfinished() {
            return None;
        }
        self.imply_reply(&mut text);
        text.start_over_if_unanswered();
        Some(text)
    }

    pub fn read_all(&self, root: &Path, spool: &Path, may_wait: bool) -> AgentText {
        let mut text = match self.await_transcript(root, may_wait) {
            Ok(text) => text,
            Err(error) => self.without_transcript(root, &error),
        };
        if text.is_from_transcript {
            self.imply_reply(&mut text);
            text.start_over_if_unanswered();
        }
        if !self.has_spool {
            return text;
        }
        match spool::read(
            spool,
            &mut text.transcripts,
            text.agent,
            text.is_from_transcript,
        ) {
            Ok(spooled) => {
                text.declared = spooled.declared;
                if spooled.has_unanswered_call && may_wait {
                    let detail = "a tool was called, and no hook showed its result";
                    text.gaps.push(GapReason::ResultMissed.gap(detail));
                }
            }
            Err(_) if text.is_from_transcript => {}
            Err(error) => {
                let detail = format!("what the hooks showed is lost: {error}");
                text.gaps.push(GapReason::HookFailed.gap(detail));
            }
        }
        text
    }

    fn without_transcript(&self, root: &Path, error: &anyhow::Error) -> AgentText {
        let mut transcripts = overflow::new_transcripts();
        let mut builder = SessionBuilder::start(
            &mut transcripts.roster,
            &mut transcripts.conversations,
            messages::FORMAT.form,
            PathBuf::new(),
        );
        builder.set_folder(root.to_str());
        let agent = builder.main;
        let mut text = AgentText::new(transcripts, agent);
        text.is_from_transcript = false;
        if self.is_expected {
            text.gaps
                .push(GapReason::TranscriptMissing.gap(cause(error)));
        }
        text
    }

    fn has_caught_up(&self, text: &AgentText) -> bool {
        let answered = &text.transcripts.conversation(text.agent).answered;
        let has_last_call = self
            .last_call
            .as_ref()
            .is_none_or(|call| answered.contains(call));
        has_last_call && text.transcripts.roster.sessions[0].written_up_to >= self.written_up_to
    }

    fn await_transcript(&self, root: &Path, may_wait: bool) -> Result<AgentText> {
        let started = Instant::now();
        loop {
            let mut text = match self.read_transcript(root) {
                Err(_)
                    if may_wait
                        && self.written_up_to.is_some()
                        && started.elapsed() < FLUSH_TIMEOUT =>
                {
                    thread::sleep(POLL_INTERVAL);
                    continue;
                }
                text => text?,
            };
            if !may_wait || (self.has_caught_up(&text) && !text.is_unfinished()) {
                return Ok(text);
            }
            if started.elapsed() > FLUSH_TIMEOUT {
                let detail = if text.is_unfinished() {
                    "the transcript ends within a record"
                } else {
                    "the transcript lacks the last result that a hook showed"
                };
                text.gaps.push(GapReason::TranscriptBehind.gap(detail));
                return Ok(text);
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn read_transcript(&self, root: &Path) -> Result<AgentText> {
        let unreadable = |path: &Path| format!("cannot read the transcript {}", path.display());
        let mut alone = None;
        if let Some(own) = &self.own
            && (self.agent.is_none() || self.own != self.session)
        {
            let text = if self.is_appended {
                read_alone(own, &Position::default())
            } else {
                read_session(own, None, root)
            };
            match text {
                Ok(text) if !text.lacks_history() || !self.is_appended => return Ok(text),
                Err(error) if self.agent.is_none() => return Err(error.context(unreadable(own))),
                text => alone = text.ok(),
            }
        }
        // A fork or an encrypted message needs the other agents' text, and an older host keeps all in one file.
        let session = self
            .session
            .as_ref()
            .context("the host keeps no transcript")?;
        let text = read_session(session, self.agent.as_deref(), root);
        text.or_else(|error| alone.ok_or(error))
            .with_context(|| unreadable(session))
    }
}

fn read_session(path: &Path, agent: Option<&str>, root: &Path) -> Result<AgentText> {
    let transcripts = overflow::read_transcripts(path, root)?;
    let agent = transcripts
        .roster
        .find_agent(0, agent)
        .context("it lacks this subagent")?;
    Ok(AgentText::new(transcripts, agent))
}

fn read_alone(path: &Path, start: &Position) -> Result<AgentText> {
    let (mut file, metadata) = files::open_regular(&path.canonicalize()?)?;
    let mut last = [0];
    file.seek(SeekFrom::Start(metadata.len().saturating_sub(1)))?;
    ensure!(file.read(&mut last)? == 1, "it is empty");
    file.seek(SeekFrom::Start(start.bytes))?;
    let part = file.take(metadata.len().saturating_sub(start.bytes));
    let earlier_folder = (start.bytes > 0).then_some(start.folder.as_str());
    let mut transcripts = overflow::new_transcripts();
    sidelight_transcript::read_alone(
        &mut transcripts.roster,
        &mut transcripts.conversations,
        part,
        path,
        earlier_folder,
    )?;
    let agent = transcripts.roster.sessions[0].main;
    transcripts.roster.agents[agent.0].has_instructions |= start.has_instructions;
    let end = Position {
        // The host is in the middle of a record, so the next search starts over.
        bytes: if last == *b"\n" { metadata.len() } else { 0 },
        folder: transcripts.roster.sessions[0].folder.clone(),
        has_instructions: transcripts.agent(agent).has_instructions,
    };
    Ok(AgentText {
        end,
        ..AgentText::new(transcripts, agent)
    })
}
