//! Which of a change's lines an agent wrote or removed itself.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use sidelight_profile::LineSet;
use sidelight_transcript::AgentId;

use super::{Changed, FileChange, Names, Part, Parts, Showing, wanted_lines};
use crate::{
    conversations::Moment, edits::Edit, file_text::FileText, letters, transcripts::Transcripts,
};

/// An edit may give only a part of its first line and of its last. So many of those are looked for in each file.
const MAX_FRAGMENTS: usize = 200;

/// Lines, each with the moment from which it is the agent's own, and whether an edit gave all of its text.
type Own = HashMap<u64, (Moment, bool)>;

pub struct Authors {
    names: Names,
    top: PathBuf,
    /// Each agent's edits, by the place of their file.
    edits: HashMap<AgentId, HashMap<usize, Vec<Edit>>>,
    own: HashMap<(AgentId, usize, usize), Own>,
}

impl Authors {
    pub fn new(names: Names, top: &Path) -> Self {
        Self {
            names,
            top: top.to_owned(),
            edits: HashMap::default(),
            own: HashMap::default(),
        }
    }

    fn edits_of(&self, transcripts: &Transcripts, agent: AgentId) -> HashMap<usize, Vec<Edit>> {
        let session_folder = Path::new(&transcripts.roster.session_of(agent).folder);
        let mut by_file: HashMap<usize, Vec<Edit>> = HashMap::default();
        for id in with_history(transcripts, agent) {
            for edit in transcripts.conversation(id).edits() {
                let path = edit.path.to_string_lossy().replace('\\', "/");
                let Some((name, place)) = self.names.ending(&path) else {
                    continue;
                };
                let folder = Path::new(&path[..path.len().saturating_sub(name.len())]);
                // A file of the same name in a scratch copy is another file.
                let is_top = [&self.top, Path::new("."), Path::new("")].contains(&folder)
                    || folder.to_string_lossy().contains("worktree");
                let is_top_there = session_folder.as_os_str().is_empty()
                    || (session_folder.starts_with(folder)
                        && folder
                            .parent()
                            .is_some_and(|above| above.parent().is_some())
                        || folder == session_folder)
                    || (folder.starts_with(session_folder)
                        && folder.file_name() == self.top.file_name());
                if is_top || is_top_there {
                    let mut edit = edit.clone();
                    // A fork's history is read after the fork.
                    if id != agent {
                        edit.moment = 0;
                    }
                    by_file.entry(*place).or_default().push(edit);
                }
            }
        }
        by_file
    }

    /// The lines of a showing that the agent of its piece had written or removed.
    pub fn own_lines(
        &mut self,
        transcripts: &Transcripts,
        files: &[Changed],
        place: usize,
        showing: &Showing,
    ) -> LineSet {
        let agent = transcripts.received().pieces()[showing.piece].agent;
        if !self.edits.contains_key(&agent) {
            self.edits.insert(agent, self.edits_of(transcripts, agent));
        }
        let (file, part) = (&files[place], showing.part);
        let edits = self
            .edits
            .get(&agent)
            .and_then(|by_file| by_file.get(&place));
        let own = self
            .own
            .entry((agent, place, part as usize))
            .or_insert_with(|| {
                let mut own = edits
                    .map(|edits| own_of(edits, &file.change, part, file.text(part)))
                    .unwrap_or_default();
                if part == Part::Added {
                    add_typed(&mut own, file, transcripts, agent);
                }
                own
            });
        if own.is_empty() {
            return LineSet::default();
        }
        let numbers = showing
            .lines
            .ranges()
            .iter()
            .flat_map(|[first, last]| *first..=*last);
        LineSet::from_ranges(
            numbers
                .filter(|number| {
                    own.get(number)
                        .is_some_and(|(since, _)| *since <= showing.piece)
                })
                .map(|number| [number; 2]),
        )
    }

    /// For each file, the lines that an agent's edits account for. Short lines are in any edit, so only telling ones are given.
    pub fn written(
        &self,
        transcripts: &Transcripts,
        agent: AgentId,
        changes: &[FileChange],
    ) -> Vec<Parts<LineSet>> {
        let mut written = vec![Parts::default(); changes.len()];
        for (place, edits) in self.edits_of(transcripts, agent) {
            let change = &changes[place];
            for (part, bytes) in [(Part::Added, change.new), (Part::Removed, change.old)] {
                let text = FileText::plain(bytes);
                let own = own_of(&edits, change, part, &text);
                let is_told = |(number, line): &(u64, &str)| {
                    own.get(number).is_some_and(|(_, is_given)| *is_given)
                        && letters::is_telling(line)
                };
                written[place][part] = LineSet::from_ranges(
                    wanted_lines(&change.wanted[part], &text)
                        .filter(is_told)
                        .map(|(number, _)| [number; 2]),
                );
            }
        }
        written
    }
}

/// An agent and those that it is a fork of. A subagent is another agent than its parent.
fn with_history(transcripts: &Transcripts, agent: AgentId) -> impl Iterator<Item = AgentId> {
    let earlier = |id: &AgentId| {
        transcripts
            .agent(*id)
            .forked_from
            .filter(|from| transcripts.agent(*id).parent != Some(*from))
    };
    std::iter::successors(Some(agent), earlier)
}

/// Text that stood in an agent's own call before it was shown is its own, by whatever way that got into the file.
fn add_typed(own: &mut Own, file: &Changed, transcripts: &Transcripts, agent: AgentId) {
    for (piece, lines) in &file.typed {
        let typist = transcripts.received().pieces()[*piece].agent;
        if with_history(transcripts, agent).any(|id| id == typist) {
            let moment = if typist == agent { *piece } else { 0 };
            for number in lines
                .ranges()
                .iter()
                .flat_map(|[first, last]| *first..=*last)
            {
                let known = own.entry(number).or_insert((moment, true));
                known.0 = moment.min(known.0);
            }
        }
    }
}

fn own_of(edits: &[Edit], change: &FileChange, part: Part, text: &FileText) -> Own {
    if part == Part::Item {
        return Own::from_iter(
            edits
                .iter()
                .map(|edit| edit.moment)
                .min()
                .map(|first| (1, (first, false))),
        );
    }
    let mut lines: HashMap<&str, Moment> = HashMap::default();
    let mut fragments = Vec::new();
    let mut untold: Option<Moment> = None;
    for edit in edits {
        let Some(own) = (if part == Part::Added {
            &edit.added
        } else {
            &edit.removed
        }) else {
            untold = Some(untold.map_or(edit.moment, |known| known.min(edit.moment)));
            continue;
        };
        for line in own {
            lines.entry(line).or_insert(edit.moment);
        }
        fragments.extend(
            [own.first(), own.last()]
                .into_iter()
                .flatten()
                .map(|line| (line.as_str(), edit.moment)),
        );
    }
    let whole_lines = HashSet::from_iter(text.cores());
    fragments.retain(|(line, _)| letters::count(line) > 0 && !whole_lines.contains(line));
    fragments.truncate(MAX_FRAGMENTS);
    let mut own = Own::default();
    for (number, line) in wanted_lines(&change.wanted[part], text) {
        let whole = lines.get(line.trim()).copied();
        let in_part = || {
            fragments
                .iter()
                .find(|(fragment, _)| line.contains(fragment))
                .map(|(_, since)| *since)
        };
        own.extend(
            whole
                .or_else(in_part)
                .into_iter()
                .chain(untold)
                .min()
                .map(|since| (number, (since, whole.is_some()))),
        );
    }
    own
}
