//! Which of a change's added and removed lines reached which agents.
//!
//! An added line counts from any text that the matcher credits, or from a diff. A removed one counts only from a diff,
//! or if it moved. Each such showing is kept with its piece, so that any agents and moments can be asked about.

mod align;
mod authors;
mod from_diffs;
mod moved;

use crate::{
    run::STRONG_RUN_LINES,
    shell::{Asked, Print},
};
use std::{
    collections::BTreeMap,
    ops::{Index, IndexMut},
    path::Path,
    sync::{Mutex, PoisonError},
};

use align::Version;
use authors::Authors;
use foldhash::{HashMap, HashSet};
use sidelight_profile::LineSet;
use sidelight_transcript::AgentId;

use crate::{
    catalog::{Catalog, FileId},
    doubt::Doubt,
    file_text::FileText,
    judge::Judge,
    line_evidence::LineEvidence,
    matches::Matches,
    prefix::{Prefix, Side},
    received::{LineId, PieceKind},
    recipients::Reach,
    transcripts::Transcripts,
};

/// Between two runs in one result, more lines than this are no edit of a few lines.
const MAX_REPLACED_LINES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Part {
    /// Numbered as the change's end has them.
    Added,
    /// Numbered as its base has them.
    Removed,
    /// A change that has no lines counts as one, numbered 1.
    Item,
}

impl Part {
    pub const ALL: [Self; 3] = [Self::Added, Self::Removed, Self::Item];
}

/// One value for each [`Part`].
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Parts<T>(pub [T; 3]);

impl<T> Index<Part> for Parts<T> {
    type Output = T;

    fn index(&self, part: Part) -> &T {
        &self.0[part as usize]
    }
}

impl<T> IndexMut<Part> for Parts<T> {
    fn index_mut(&mut self, part: Part) -> &mut T {
        &mut self.0[part as usize]
    }
}

/// The change to one file.
#[derive(Clone, Copy)]
pub struct FileChange<'a> {
    /// From the top of the repository.
    pub name: &'a str,
    pub old_name: &'a str,
    pub old: &'a [u8],
    pub new: &'a [u8],
    pub wanted: &'a Parts<LineSet>,
    pub facts: &'a Facts,
}

/// What git's header says of a file's new version, by which a header of another change is told apart.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Facts {
    /// Empty if it is not known.
    pub object_id: String,
    /// Present if nothing but the mode changed.
    pub new_mode: Option<String>,
    /// Present for a binary file.
    pub bytes: Option<usize>,
}

/// What some agents had of one file's change.
#[derive(Default)]
pub struct ChangeEvidence {
    /// Each is of the wanted lines alone. Its `blank` ones are not shown, and stand beside a line that is.
    pub parts: Parts<LineEvidence>,
    /// How many of the lines were shown to an agent that had written or removed them.
    pub shown_to_author: u64,
    /// The added lines in whose place they were shown other text.
    pub replaced: LineSet,
    /// Whether they were shown all of some diff of the file.
    pub had_whole_diff: bool,
}

/// Lines that one piece has, whether or not they are wanted.
struct Showing {
    piece: usize,
    part: Part,
    lines: LineSet,
    /// Whether it only keeps them from being ruled out.
    is_doubtful: bool,
    /// Where only its text gives its place: all the lines that agree there, changed or not.
    by_text: Option<ByText>,
}

#[derive(Clone, Copy)]
struct ByText {
    span: [u64; 2],
    /// Whether its call or its header names the file.
    is_named: bool,
}

/// One file, and all that any piece has of it.
struct Changed<'a> {
    change: FileChange<'a>,
    /// By [`Side`].
    versions: [Version<'a>; 2],
    showings: Vec<Showing>,
    /// Each with its piece.
    replaced: Vec<(usize, [u64; 2])>,
    whole_diffs: Vec<usize>,
    /// The added lines that stand in an agent's own call, each with that piece.
    typed: Vec<(usize, LineSet)>,
}

impl Changed<'_> {
    fn text(&self, part: Part) -> &FileText<'_> {
        let side = if part == Part::Removed {
            Side::Old
        } else {
            Side::New
        };
        &self.versions[side as usize].text
    }

    fn add(&mut self, piece: usize, part: Part, lines: LineSet, is_doubtful: bool) {
        if !lines.is_empty() {
            self.showings.push(Showing {
                piece,
                part,
                lines,
                is_doubtful,
                by_text: None,
            });
        }
    }

    fn add_stretch(&mut self, piece: usize, part: Part, lines: LineSet, by_text: Option<ByText>) {
        self.showings.push(Showing {
            piece,
            part,
            lines,
            is_doubtful: false,
            by_text,
        });
    }
}

pub struct ChangeMatches<'a> {
    transcripts: &'a Transcripts,
    files: Vec<Changed<'a>>,
    /// The pieces that have some of the change as a diff.
    diff_pieces: HashSet<usize>,
    authors: Mutex<Authors>,
}

impl<'a> ChangeMatches<'a> {
    /// The catalog has each file that has added lines under `top`, and `matches` were found in its new version.
    pub fn find(
        transcripts: &'a Transcripts,
        matches: &Matches,
        catalog: &Catalog,
        top: &Path,
        changes: &[FileChange<'a>],
    ) -> Self {
        let mut files = Vec::from_iter(changes.iter().map(|change| Changed {
            change: *change,
            versions: [Version::new(change.old), Version::new(change.new)],
            showings: Vec::new(),
            replaced: Vec::new(),
            whole_diffs: Vec::new(),
            typed: Vec::new(),
        }));
        let id_of = |name: &str| catalog.find(&top.join(name).to_string_lossy());
        let names = Names::new(changes);
        let found = from_diffs::find(transcripts.received(), &mut files, &names, &|name| {
            id_of(name).is_some()
        });
        for file in &mut files {
            if let Some(id) = id_of(file.change.name) {
                add_runs(file, id, matches, &found.removed_lines);
            }
        }
        moved::add(&mut files);
        let authors = Mutex::new(Authors::new(names, top));
        Self {
            transcripts,
            files,
            diff_pieces: found.pieces,
            authors,
        }
    }

    /// Whether some of the change came to these agents as a diff.
    pub fn came_as_diff(&self, limits: &[(AgentId, usize)]) -> bool {
        let limits = HashMap::from_iter(limits.iter().copied());
        let pieces = self.transcripts.received().pieces();
        self.diff_pieces.iter().any(|piece| {
            limits
                .get(&pieces[*piece].agent)
                .is_some_and(|limit| piece < limit)
        })
    }

    /// `added` is what `judge` says of the file's new version. With `is_review`, a line does not count for the agent that
    /// wrote or removed it.
    pub fn judge(
        &self,
        place: usize,
        added: &LineEvidence,
        judge: &Judge,
        is_review: bool,
    ) -> ChangeEvidence {
        let (recipients, doubt) = (&judge.recipients, judge.doubt_of_every_file());
        let file = &self.files[place];
        let mut sorted: Parts<Sorted> = Parts::default();
        for showing in &file.showings {
            let piece = &self.transcripts.received().pieces()[showing.piece];
            let sorted = &mut sorted[showing.part];
            let doubt = match (recipients.pieces[showing.piece], piece.kind) {
                (Reach::No, _) => continue,
                (Reach::Perhaps(doubt), _) => doubt,
                _ if showing.is_doubtful => Doubt::Resembles,
                (_, PieceKind::Possible) => Doubt::UnknownRecord,
                _ => {
                    let own = self
                        .authors
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .own_lines(self.transcripts, &self.files, place, showing);
                    let counted = if is_review {
                        showing.lines.without(&own)
                    } else {
                        showing.lines.clone()
                    };
                    sorted
                        .by_agent
                        .entry(piece.agent)
                        .or_default()
                        .extend(counted.ranges());
                    sorted.own.extend(own.ranges());
                    continue;
                }
            };
            sorted
                .in_doubt
                .entry(doubt)
                .or_default()
                .extend(showing.lines.ranges());
        }
        let has_come = |piece: &usize| recipients.pieces[*piece] == Reach::Yes;
        let mut evidence = ChangeEvidence {
            replaced: LineSet::from_ranges(
                file.replaced
                    .iter()
                    .filter(|(piece, _)| has_come(piece))
                    .map(|(_, lines)| *lines),
            ),
            had_whole_diff: file.whole_diffs.iter().any(has_come),
            ..ChangeEvidence::default()
        };
        for part in Part::ALL {
            let wanted = &file.change.wanted[part];
            let otherwise = match (part, doubt) {
                (Part::Added, _) => added.clone(),
                (_, Some(doubt)) => LineEvidence::in_doubt(wanted.clone(), doubt),
                (_, None) => LineEvidence {
                    not_shown: wanted.clone(),
                    ..LineEvidence::default()
                },
            };
            evidence.shown_to_author += LineSet::from(&sorted[part].own)
                .intersection(wanted)
                .count();
            evidence.parts[part] = sorted[part].conclude(wanted, otherwise, file.text(part));
        }
        evidence.parts[Part::Item].blank = LineSet::default();
        evidence
    }

    /// For each file, the telling lines of its change that an agent's edits account for. It needs no matches.
    pub fn written_by(
        transcripts: &Transcripts,
        agent: AgentId,
        top: &Path,
        changes: &[FileChange],
    ) -> Vec<Parts<LineSet>> {
        Authors::new(Names::new(changes), top).written(transcripts, agent, changes)
    }
}

/// The ranges of one part, by what came of them.
#[derive(Default)]
struct Sorted {
    by_agent: BTreeMap<AgentId, Vec<[u64; 2]>>,
    own: Vec<[u64; 2]>,
    in_doubt: BTreeMap<Doubt, Vec<[u64; 2]>>,
}

impl Sorted {
    /// `otherwise` tells which lines can be ruled out.
    fn conclude(&self, wanted: &LineSet, otherwise: LineEvidence, text: &FileText) -> LineEvidence {
        let all_shown = LineSet::from_ranges(self.by_agent.values().flatten().copied());
        let missing = wanted.without(&all_shown);
        let only_own = LineSet::from(&self.own).intersection(&missing);
        let mut evidence = LineEvidence {
            shown: wanted.intersection(&all_shown),
            not_shown: otherwise
                .not_shown
                .intersection(&missing)
                .without(&only_own),
            written: otherwise.written.intersection(&missing).union(&only_own),
            blank: blank_beside(&missing, &all_shown, text),
            ..LineEvidence::default()
        };
        let others = missing.without(&only_own);
        for (doubt, lines) in &self.in_doubt {
            let lines = LineSet::from(lines).intersection(&others);
            evidence.not_shown = evidence.not_shown.without(&lines);
            evidence
                .doubts
                .extend((!lines.is_empty()).then_some(*doubt));
        }
        if !only_own.is_empty() {
            evidence.doubts.insert(Doubt::OnlyAuthor);
        }
        if !otherwise.undecided.intersection(&others).is_empty() {
            evidence.doubts.extend(&otherwise.doubts);
        }
        // The matcher also credits a line that a diff removes.
        if !otherwise.shown.intersection(&others).is_empty() {
            evidence.doubts.insert(Doubt::Elsewhere);
        }
        evidence.undecided = missing.without(&evidence.not_shown);
        evidence.telling = otherwise.telling.intersection(&evidence.not_shown);
        for (agent, lines) in &self.by_agent {
            let lines = LineSet::from(lines).intersection(wanted);
            evidence
                .shown_to
                .extend((!lines.is_empty()).then_some((*agent, lines)));
        }
        evidence
    }
}

/// The `missing` lines that are blank, with only blank ones between them and a shown line.
fn blank_beside(missing: &LineSet, shown: &LineSet, text: &FileText) -> LineSet {
    let is_blank = |number: &u64| {
        (1..=text.line_count() as u64).contains(number) && text.is_blank(*number as usize - 1)
    };
    let mut beside = Vec::new();
    for [first, last] in shown.ranges() {
        beside.extend(
            (1..*first)
                .rev()
                .take_while(is_blank)
                .last()
                .map(|top| [top, *first]),
        );
        beside.extend(
            (last + 1..)
                .take_while(is_blank)
                .last()
                .map(|bottom| [*last, bottom]),
        );
    }
    LineSet::from(beside).intersection(missing)
}

/// Adds what the matcher credits to the file's new version, but for the lines that came behind a diff's `-`.
fn add_runs(file: &mut Changed, id: FileId, matches: &Matches, removed_lines: &HashSet<LineId>) {
    let Some(text) =
        FileText::new(file.change.name, file.change.new).filter(|text| matches.is_about(id, text))
    else {
        return;
    };
    let received = matches.received;
    let mut runs = Vec::from_iter(
        matches
            .runs
            .get(&id)
            .into_iter()
            .flatten()
            .filter(|run| !run.is_doubtful),
    );
    runs.sort_by_key(|run| run.span.start);
    for (place, run) in runs.iter().enumerate() {
        let piece = received.piece_index(run.span.start);
        let is_removed = |line: LineId, index: u32| {
            let prefix = || Prefix::before(received.line(line), text.core(index as usize), true);
            let has_sign = || prefix().is_some_and(|prefix| prefix.sign == Some(Side::Old));
            (run.has_removed_lines || removed_lines.contains(&line)) && has_sign()
        };
        let counted = run.pairs().filter(|(line, index)| {
            !is_removed(*line, *index) && !text.is_illegible(*index as usize, received.line(*line))
        });
        let lines =
            LineSet::from_ranges(counted.map(|(_, index)| [text.number(index as usize); 2]));
        if received.pieces()[piece].kind == PieceKind::Input {
            file.typed
                .extend((run.telling_lines >= STRONG_RUN_LINES).then_some((piece, lines)));
            continue;
        }
        let span = [run.indices.start, run.indices.end - 1].map(|index| text.number(index));
        let starts_as_asked = |print: &Print| {
            print.lines.as_ref().is_some_and(|asked| {
                asked
                    .ranges()
                    .iter()
                    .any(|[first, _]| *first == span[0] && *first > 1)
            })
        };
        let origin = &received.pieces()[piece].origin;
        let is_placed = run.is_confirmed
            || matches.names.by_call[piece].len() == 1
                && !origin.has_offset()
                && Asked::by(origin).prints.iter().any(starts_as_asked);
        let is_named = matches.names.by_call[piece].contains(&id);
        file.add_stretch(
            piece,
            Part::Added,
            lines,
            (!is_placed).then_some(ByText { span, is_named }),
        );
        // A listing that goes on without a break had other lines here.
        if let Some(next) = runs.get(place + 1)
            && !received.pieces()[piece].has_diff
            && received.piece_index(next.span.start) == piece
            && (1..=MAX_REPLACED_LINES).contains(&(run.span.end..next.span.start).len())
            && (1..=MAX_REPLACED_LINES).contains(&(run.indices.end..next.indices.start).len())
            && received.pieces()[piece].origin.read.is_some()
        {
            file.replaced.push((
                piece,
                [
                    text.number(run.indices.end),
                    text.number(next.indices.start - 1),
                ],
            ));
        }
    }
}

/// The place of each changed file, by its old name and its new one.
struct Names {
    places: HashMap<String, usize>,
    by_file_name: HashMap<String, Vec<(String, usize)>>,
}

impl Names {
    fn new(changes: &[FileChange]) -> Self {
        let old = changes.iter().map(|change| change.old_name).zip(0..);
        let new = changes.iter().map(|change| change.name).zip(0..);
        let places =
            HashMap::from_iter(old.chain(new).map(|(name, place)| (name.to_owned(), place)));
        let mut by_file_name: HashMap<String, Vec<_>> = HashMap::default();
        for (name, place) in &places {
            by_file_name
                .entry(crate::catalog::file_name(name).to_owned())
                .or_default()
                .push((name.clone(), *place));
        }
        Self {
            places,
            by_file_name,
        }
    }

    fn with_file_name_of(&self, path: &str) -> impl Iterator<Item = &(String, usize)> {
        self.by_file_name
            .get(crate::catalog::file_name(path))
            .into_iter()
            .flatten()
    }

    /// The file with the longest name that `path` ends with.
    fn ending(&self, path: &str) -> Option<&(String, usize)> {
        let fitting = self
            .with_file_name_of(path)
            .filter(|(name, _)| Path::new(path).ends_with(name));
        fitting.max_by_key(|(name, _)| name.len())
    }
}

/// The text of each of these lines that a version has, with its number.
fn wanted_lines<'a>(
    lines: &'a LineSet,
    text: &'a FileText,
) -> impl Iterator<Item = (u64, &'a str)> {
    let numbers = lines
        .ranges()
        .iter()
        .flat_map(|[first, last]| *first.max(&1)..=*last.min(&(text.line_count() as u64)));
    numbers.map(|number| (number, text.line(number as usize - 1)))
}
