//! The sessions of a repository: which they are, and what each was for.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sidelight_lines::{Transcripts, words};
use sidelight_transcript::{
    AgentId, Listings, Places, Start,
    discovery::{self, FoundSession, HostFolder, Sessions},
    split_source,
};

use super::counts::Counts;
use crate::{
    change::MAX_FILE_BYTES,
    os::{files, message, paths, progress::Progress},
    seal::{self, mask},
    search::overflow,
};

pub const LATEST: &str = "latest";
const MAX_PROMPT_CHARACTERS: usize = 200;
const MIN_ID_CHARACTERS: usize = 4;
/// A session of a folder that is gone is of this one if it was shown a file that has so many of the same lines here.
const SAME_LINES: usize = 5;
const MIN_LINE_BYTES: usize = 20;
/// A call that has had no result for longer than this is not waiting for this program.
const MAX_ASKING_SECONDS: i64 = 600;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// It was asked for a review, or one of its subagents was.
    Reviewer,
    /// It wrote files of the repository.
    Author,
    Other,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionRow {
    pub id: String,
    /// The form of its transcript, such as `claude-code`.
    pub host: String,
    /// The same for people.
    pub host_name: String,
    #[schemars(with = "String")]
    #[serde(serialize_with = "as_text")]
    pub transcript: PathBuf,
    pub role: Role,
    /// That of its last message.
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
    /// Where it started.
    pub folder: String,
    pub branch: Option<String>,
    /// Their names.
    pub subagents: Vec<String>,
    /// The start of its first message, masked.
    pub prompt: String,
    /// How much of a change it was shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Counts>,
}

fn as_text<S: serde::Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path.to_string_lossy())
}

/// The start of a text on one line, masked.
pub fn opening(text: &str) -> String {
    let masked = mask::text(
        text.get(
            ..text
                .char_indices()
                .nth(MAX_PROMPT_CHARACTERS * 40)
                .map_or(text.len(), |(at, _)| at),
        )
        .unwrap_or(text),
    );
    Vec::from_iter(masked.split_whitespace())
        .join(" ")
        .chars()
        .take(MAX_PROMPT_CHARACTERS)
        .collect()
}

pub fn first_prompt(transcripts: &Transcripts, agent: AgentId) -> String {
    let dispatched = || {
        transcripts
            .agent(agent)
            .dispatch
            .as_ref()?
            .message
            .as_deref()
            .filter(|message| !sidelight_transcript::is_encrypted(message))
    };
    let of_review = || {
        transcripts
            .reviews(agent)
            .first()
            .and_then(|review| transcripts.conversation(review.agent).prompts().next())
    };
    let prompt = transcripts
        .conversation(agent)
        .prompts()
        .next()
        .or_else(dispatched)
        .or_else(of_review)
        .unwrap_or_default();
    // Claude Code writes a slash command as tags.
    let tagged = |tag: &str| Some(prompt.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0);
    match tagged("command-name") {
        Some(command) => opening(&format!(
            "{command} {}",
            tagged("command-args").unwrap_or_default()
        )),
        None => opening(prompt),
    }
}

impl SessionRow {
    /// With no `places`, a session is an author by what it wrote in its own folder.
    pub fn of(transcripts: &Transcripts, main: AgentId, places: Option<&Places>) -> Self {
        let session = transcripts.roster.session_of(main);
        let family = transcripts.family(main);
        let is_inside = |path: &Path| match places {
            Some(places) if places.start_in(&session.folder) == Start::Above => places.hold(path),
            _ => {
                path.is_relative()
                    || path.starts_with(&session.folder)
                    || places.is_some_and(|places| places.hold(path))
            }
        };
        let has_written = |agent: &AgentId| {
            transcripts
                .conversation(*agent)
                .edits()
                .iter()
                .any(|edit| is_inside(&edit.path))
        };
        let role = if !transcripts.reviews(main).is_empty() {
            Role::Reviewer
        } else if family.iter().any(has_written) {
            Role::Author
        } else {
            Role::Other
        };
        let name = |agent: &AgentId| {
            let agent = transcripts.agent(*agent);
            opening(
                agent
                    .labels
                    .first()
                    .or(agent.id.as_ref())
                    .map_or("subagent", String::as_str),
            )
        };
        let file = split_source(&session.source).0;
        let written = || file.metadata().ok()?.modified().ok()?.try_into().ok();
        Self {
            id: session.id.clone().unwrap_or_else(|| {
                file.file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned()
            }),
            host: session.form.code.to_owned(),
            host_name: session.form.name.to_owned(),
            transcript: session.source.clone(),
            role,
            time: family
                .iter()
                .filter_map(|agent| transcripts.conversation(*agent).last_time)
                .max()
                .or_else(written),
            folder: session.folder.clone(),
            branch: session.branches.last().cloned(),
            subagents: family[1..].iter().map(name).collect(),
            prompt: first_prompt(transcripts, main),
            change: None,
        }
    }
}

/// One session, read by itself.
pub struct Session {
    pub row: SessionRow,
    pub found: FoundSession,
    pub transcripts: Transcripts,
    /// Whether its agent has started this program.
    pub is_asking: bool,
}

impl Session {
    pub fn main(&self) -> AgentId {
        AgentId(0)
    }
}

/// Where a repository's sessions are.
pub struct Finder {
    pub places: Places,
    pub hosts: Vec<HostFolder>,
    pub listings: Listings,
}

impl Finder {
    /// For the repository that `here` is in, or else for that folder.
    pub fn new(here: &Path) -> Self {
        let tops = seal::worktrees(paths::repository_top(here).unwrap_or(here));
        Self {
            places: Places::new(tops),
            hosts: HostFolder::all(),
            listings: Listings::default(),
        }
    }

    pub fn top(&self) -> &Path {
        &self.places.tops[0]
    }

    /// With the latest message first. Each that cannot be read is named on standard error.
    pub fn sessions(&self, since: Option<SystemTime>) -> impl Iterator<Item = Session> {
        self.read_all(Sessions::new(&self.hosts, &self.places, since))
    }

    fn read_all(&self, found: Sessions) -> impl Iterator<Item = Session> {
        let progress = Progress::of_sessions();
        let read = found.map(move |found| {
            progress.advance(1);
            self.read(found?)
        });
        read.filter_map(|session| {
            session
                .inspect_err(|error| message::warn("a session is left out", error))
                .ok()?
        })
    }

    /// Gives `None` for a session that is not the repository's after all.
    fn read(&self, found: FoundSession) -> Result<Option<Session>> {
        let mut transcripts = overflow::new_transcripts();
        transcripts.roster.listings = self.listings.clone();
        transcripts
            .read(&found.source, self.top(), &())
            .with_context(|| format!("cannot read {}", found.source.display()))?;
        let is_its = match found.start {
            Start::Inside => true,
            Start::Above => self.has_used_files(&transcripts),
            Start::Gone => self.was_shown_files(&transcripts) || self.was_shown_diff(&transcripts),
            Start::Elsewhere => false,
        };
        Ok(is_its.then(|| {
            let row = SessionRow::of(&transcripts, AgentId(0), Some(&self.places));
            Session {
                is_asking: is_asking(&transcripts, &row),
                row,
                found,
                transcripts,
            }
        }))
    }

    fn has_used_files(&self, transcripts: &Transcripts) -> bool {
        let mut calls = transcripts
            .roster
            .agent_ids()
            .flat_map(|agent| &transcripts.conversation(agent).calls);
        calls.any(|call| {
            let folder = Path::new(&call.origin.folder);
            let read = call.origin.read.iter().map(|read| read.path.as_str());
            self.places.hold(folder)
                || words(&call.origin.arguments)
                    .chain(read)
                    .any(|word| self.places.hold(&folder.join(word)))
        })
    }

    fn was_shown_files(&self, transcripts: &Transcripts) -> bool {
        let received = transcripts.received();
        let old_top = &transcripts.roster.sessions[0].folder;
        let mut tried = HashSet::new();
        received
            .pieces()
            .iter()
            .filter(|piece| piece.lines.len() >= SAME_LINES)
            .any(|piece| {
                let named = words(&piece.origin.arguments).filter_map(|word| {
                    Some(
                        self.top().join(
                            Path::new(&piece.origin.folder)
                                .join(word)
                                .strip_prefix(old_top)
                                .ok()?,
                        ),
                    )
                });
                // Many projects have the same license.
                let own = named.filter(|path| {
                    path.extension().is_some()
                        && !path.to_string_lossy().contains("LICENSE")
                        && tried.insert((path.clone(), piece.lines.len()))
                });
                own.filter_map(|path| files::read_followed(&path, MAX_FILE_BYTES).ok())
                    .any(|bytes| {
                        let came =
                            String::from_iter(piece.lines.clone().map(|id| received.line(id)));
                        has_same_lines(
                            String::from_utf8_lossy(&bytes).lines().map(str::trim),
                            &came,
                        )
                    })
            })
    }

    /// Whether nearly all that a diff in the session adds to a file is in that file here.
    fn was_shown_diff(&self, transcripts: &Transcripts) -> bool {
        let received = transcripts.received();
        let diffs = received.pieces().iter().filter(|piece| piece.has_diff);
        let lines = Vec::from_iter(
            diffs
                .flat_map(|piece| piece.lines.clone())
                .map(|id| received.line(id)),
        );
        lines
            .chunk_by(|_, next| !next.starts_with("+++ b/"))
            .any(|section| {
                let Some(name) = section[0]
                    .strip_prefix("+++ b/")
                    .filter(|name| !name.contains("LICENSE"))
                else {
                    return false;
                };
                let bytes = files::read_followed(&self.top().join(name), MAX_FILE_BYTES)
                    .unwrap_or_default();
                let added = section[1..]
                    .iter()
                    .filter_map(|line| line.strip_prefix('+'))
                    .map(str::trim);
                has_same_lines(added, &String::from_utf8_lossy(&bytes))
            })
    }

    /// The session with this id, or with only the start of one, or of the latest.
    pub fn find(&self, typed: &str) -> Result<Option<SessionRow>> {
        let typed = typed.trim().to_lowercase();
        if typed == LATEST {
            let latest = self.sessions(None).find(|session| !session.is_asking);
            return latest
                .map(|session| Some(session.row))
                .with_context(|| self.words_for_none(None));
        }
        let fits = |session: &Session| {
            let id = session.row.id.to_lowercase();
            id == typed || (typed.len() >= MIN_ID_CHARACTERS && id.starts_with(&typed))
        };
        // Every host has at least the start of the id in its transcript's name, but a copy may have any name.
        let by_name = Sessions::new(&self.hosts, &self.places, None)
            .with_name(typed.get(..8).unwrap_or(&typed));
        let mut fitting = Vec::from_iter(
            self.read_all(by_name)
                .filter(fits)
                .map(|session| session.row),
        );
        if fitting.is_empty() {
            fitting.extend(self.sessions(None).filter(fits).map(|session| session.row));
        }
        if let Some(whole) = fitting
            .iter()
            .find(|row| row.id.eq_ignore_ascii_case(&typed))
        {
            return Ok(Some(whole.clone()));
        }
        if let [one, other, ..] = &fitting[..] {
            bail!(
                "the ids of {} sessions start with {typed}, such as {} and {}",
                fitting.len(),
                one.id,
                other.id
            );
        }
        Ok(fitting.pop())
    }

    pub fn words_for_none(&self, since: Option<SystemTime>) -> String {
        if let Some(own) = self
            .sessions(since)
            .next()
            .filter(|session| session.is_asking)
        {
            return format!(
                "found no agent session but this session, which is asking. To ask about it, give its id: {}",
                own.row.id
            );
        }
        let folders = Vec::from_iter(
            self.hosts
                .iter()
                .map(|host| host.path.display().to_string()),
        )
        .join(", ");
        let when = if since.is_some() { " in that time" } else { "" };
        format!(
            "found no agent session of {}{when}. It looked in the store, and in {folders}. Name a transcript that is elsewhere, or an imported task",
            self.top().display()
        )
    }
}

/// Whether most of the first long `lines` are in a text.
fn has_same_lines<'a>(lines: impl Iterator<Item = &'a str>, text: &str) -> bool {
    let long = lines
        .filter(|line| line.len() >= MIN_LINE_BYTES)
        .take(SAME_LINES * 4);
    let (same, other): (Vec<&str>, Vec<&str>) = long.partition(|line| text.contains(line));
    same.len() >= SAME_LINES && same.len() >= other.len() * 3
}

fn is_asking(transcripts: &Transcripts, row: &SessionRow) -> bool {
    let is_recent = row
        .time
        .is_some_and(|time| Timestamp::now().as_second() - time.as_second() < MAX_ASKING_SECONDS);
    let told = discovery::asking_ids();
    transcripts.roster.agent_ids().any(|agent| {
        let conversation = transcripts.conversation(agent);
        let waiting = conversation
            .calls
            .last()
            .filter(|call| !conversation.answered.contains(&call.id));
        let runs_this = waiting.is_some_and(|call| {
            words(&call.origin.arguments).any(|word| Path::new(word).ends_with("sidelight"))
        });
        (is_recent && runs_this)
            || told.contains(transcripts.agent(agent).id.as_ref().unwrap_or(&row.id))
    })
}
