//! What hooks showed of an agent's text, where no transcript has it. It lies in a private temporary folder.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use sidelight_lines::Transcripts;
use sidelight_profile::{LineSet, StoredPath};
use sidelight_transcript::{AgentId, Gap, Item, ItemKind, Origin, Part, Route, Sink};

#[derive(Serialize, Deserialize)]
pub struct SpooledOrigin {
    /// Whatever can name the files that a text is from.
    pub arguments: String,
    pub folder: String,
}

#[derive(Serialize, Deserialize)]
pub enum SpoolEntry {
    Prompt(String),
    Reply,
    Instructions(SpooledOrigin, String),
    Command(SpooledOrigin),
    Output {
        origin: SpooledOrigin,
        text: String,
        is_uncertain: bool,
    },
    /// Files that came at no known lines.
    Unrecorded(SpooledOrigin),
    /// A plugin says that these lines came, of the version that was made at this time.
    Lines(StoredPath, LineSet, Option<SystemTime>),
    Called(String),
    Answered(String),
    /// The agent got text that no hook showed.
    Unseen(Gap),
}

pub fn append(spool: &Path, entries: &[SpoolEntry]) -> io::Result<()> {
    let mut bytes = Vec::new();
    for entry in entries {
        serde_json::to_writer(&mut bytes, entry)?;
        bytes.push(b'\n');
    }
    File::options()
        .create(true)
        .append(true)
        .open(spool)?
        .write_all(&bytes)
}

/// The lines that a plugin says came, by file and by the time at which its version was made.
pub type Declared = HashMap<PathBuf, HashMap<Option<SystemTime>, LineSet>>;

/// What a spool holds beside text.
#[derive(Default)]
pub struct Spooled {
    pub declared: Declared,
    pub has_unanswered_call: bool,
}

/// Adds a spool's text to an agent's. Beside a transcript, only its instructions are wanted.
pub fn read(
    spool: &Path,
    transcripts: &mut Transcripts,
    agent: AgentId,
    has_transcript: bool,
) -> io::Result<Spooled> {
    let mut spooled = Spooled::default();
    let mut unanswered = HashSet::new();
    let session_folder = transcripts.roster.session_of(agent).folder.clone();
    let origin = |spooled: &SpooledOrigin| {
        Arc::new(Origin {
            read: None,
            arguments: spooled.arguments.clone(),
            folder: spooled.folder.clone(),
            session_folder: session_folder.clone(),
        })
    };
    for line in BufReader::new(File::open(spool)?).split(b'\n') {
        let entry = serde_json::from_slice(&line?).unwrap_or(SpoolEntry::Unseen(Gap::Damaged));
        let command;
        let kind = match &entry {
            SpoolEntry::Instructions(paths, text) => {
                let record = &mut transcripts.roster.agents[agent.0];
                record.has_instructions = true;
                record
                    .loaded
                    .extend(paths.arguments.lines().map(|path| (path.into(), None)));
                let parts = vec![Part::Text(text.into())];
                let kind = ItemKind::Instructions {
                    parts,
                    origin: origin(paths),
                };
                transcripts.conversations.take_part_of_every_request(Item {
                    agent,
                    time: None,
                    kind,
                });
                continue;
            }
            _ if has_transcript => continue,
            SpoolEntry::Prompt(text) => ItemKind::Prompt {
                text: Some(text),
                origin: Arc::default(),
            },
            SpoolEntry::Reply => ItemKind::Reply,
            SpoolEntry::Command(call) => {
                command = call.arguments.as_str().into();
                ItemKind::Call {
                    id: "",
                    input: &command,
                    origin: origin(call),
                    writes: Vec::new(),
                }
            }
            SpoolEntry::Output {
                origin: call,
                text,
                is_uncertain,
            } => {
                let part = if *is_uncertain {
                    Part::Uncertain(text.into())
                } else {
                    Part::Text(text.into())
                };
                ItemKind::Result {
                    id: "",
                    parts: vec![part],
                    origin: origin(call),
                    route: Route::Own,
                    is_message: false,
                }
            }
            SpoolEntry::Unrecorded(paths) => ItemKind::Attachment {
                parts: vec![Part::Unrecorded],
                origin: origin(paths),
                route: Route::Own,
            },
            SpoolEntry::Unseen(gap) => ItemKind::Gap(*gap),
            SpoolEntry::Lines(path, lines, made) => {
                let versions = spooled.declared.entry(path.to_path_buf()).or_default();
                let known = versions.entry(*made).or_default();
                *known = known.union(lines);
                continue;
            }
            SpoolEntry::Called(call) => {
                unanswered.insert(call.clone());
                continue;
            }
            SpoolEntry::Answered(call) => {
                unanswered.remove(call);
                continue;
            }
        };
        transcripts.conversations.take(Item {
            agent,
            time: None,
            kind,
        });
    }
    spooled.has_unanswered_call = !unanswered.is_empty();
    Ok(spooled)
}
