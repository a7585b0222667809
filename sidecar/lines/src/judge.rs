//! Sorts a file's lines into shown, not shown and undecided.

use std::{collections::BTreeMap, ops::Range, sync::OnceLock};

use sidelight_profile::LineSet;
use sidelight_transcript::AgentId;

use crate::{
    absence::{Haystacks, Needle},
    catalog::FileId,
    doubt::Doubt,
    file_text,
    file_text::FileText,
    letters,
    letters::{MIN_NEEDLE_LETTERS, TELLING_LETTERS},
    line_evidence::LineEvidence,
    lone_lines::LoneLines,
    matches::Matches,
    names::Basis,
    received::{Piece, PieceKind},
    recipients::{Reach, Recipients},
    run::Run,
    unexplained::Unexplained,
};

/// A stream has room for this many stretches of a file's blank lines. A file with more has only those listed that stand
/// beside shown lines.
pub const MAX_BLANK_STRETCHES: usize = 1_000;

/// A search gives a hit with at most this many lines around it.
const MAX_HIT_LINES: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
enum LineState {
    Shown,
    /// There is no trace of its text.
    NotShown,
    /// It has too few letters to be looked for, and the lines around it are not shown.
    AmongNotShown,
    Undecided(Doubt),
    /// It has too few letters to be looked for, and will follow its neighbours.
    Open,
}

/// A file's lines, before the search for their traces.
pub struct Draft {
    states: Vec<LineState>,
    /// For each line that was looked for, whether it has enough letters to be recognised alone.
    is_telling: Vec<bool>,
    /// Each line's number, where that is not its place.
    numbers: Option<Vec<u64>>,
    /// Each needle, and the index of the line that it would be a trace of.
    needles: Vec<(usize, Needle)>,
    blank: LineSet,
    shown_to: BTreeMap<AgentId, Vec<[u64; 2]>>,
    was_read: bool,
}

impl Draft {
    fn number(&self, index: usize) -> u64 {
        self.numbers
            .as_ref()
            .map_or(index as u64 + 1, |numbers| numbers[index])
    }

    /// Many hosts trim the white space around a result, so the blank lines beside shown ones may have been printed too.
    ///
    /// They are listed, and with `lists_all` the others too. Where they have only shown neighbours, or none, nothing
    /// rules them out, and they are undecided.
    fn set_blank_lines_apart(&mut self, text: &FileText, lists_all: bool) {
        let is_missing_blank =
            |index: usize| text.is_blank(index) && self.states[index] != LineState::Shown;
        let is_shown = |state: LineState| state == LineState::Shown;
        let blank_stretches = stretches(self.states.len(), is_missing_blank);
        let lists_all = lists_all && blank_stretches.len() <= MAX_BLANK_STRETCHES;
        for stretch in blank_stretches {
            let is_enclosed = neighbours(&self.states, &stretch).all(is_shown);
            if is_enclosed {
                let undecided = LineState::Undecided(Doubt::TellsNothing);
                replace_open(&mut self.states[stretch.clone()], undecided);
            }
            if lists_all || is_enclosed || neighbours(&self.states, &stretch).any(is_shown) {
                for index in stretch {
                    self.blank.push(self.number(index));
                }
            }
        }
    }

    pub fn has_needles(&self) -> bool {
        !self.needles.is_empty()
    }

    /// Roughly the memory that its lines take until they are searched, in bytes. The search needs some for each needle too.
    pub fn size(&self) -> usize {
        size_of_val(&self.states[..]) + self.is_telling.len() + 3 * size_of_val(&self.needles[..])
    }
}

pub struct Judge<'a> {
    pub(crate) matches: &'a Matches<'a>,
    pub(crate) recipients: Recipients,
    pub(crate) unexplained: Unexplained<'a>,
    /// Not needed while every line asked about is shown.
    haystacks: OnceLock<Haystacks<'a>>,
    /// Needed only for a file in UTF-16.
    has_raw_bytes: OnceLock<bool>,
    /// For each call that names very many files, what all of them share.
    crowded_lone_lines: Vec<OnceLock<LoneLines<'a>>>,
}

impl<'a> Judge<'a> {
    pub fn new(matches: &'a Matches<'a>, recipients: Recipients) -> Self {
        let heard =
            (0..recipients.pieces.len()).filter(|piece| recipients.pieces[*piece] != Reach::No);
        let unexplained = Unexplained::new(matches, heard);
        Self {
            matches,
            recipients,
            unexplained,
            haystacks: OnceLock::new(),
            has_raw_bytes: OnceLock::new(),
            crowded_lone_lines: matches
                .names
                .crowded
                .iter()
                .map(|_| OnceLock::new())
                .collect(),
        }
    }

    fn received_pieces(&self) -> impl Iterator<Item = &'a Piece> {
        let pieces = self.matches.received.pieces().iter();
        let reaches = pieces.zip(&self.recipients.pieces);
        let heard = reaches.filter(|(_, reach)| **reach != Reach::No);
        heard.map(|(piece, _)| piece)
    }

    fn haystacks(&self) -> &Haystacks<'a> {
        self.haystacks
            .get_or_init(|| Haystacks::new(self.matches, self.received_pieces().collect()))
    }

    fn has_raw_bytes(&self) -> bool {
        *self.has_raw_bytes.get_or_init(|| {
            let mut lines = self.received_pieces().flat_map(|piece| piece.lines.clone());
            lines.any(|id| file_text::has_raw_bytes(self.matches.received.line(id)))
        })
    }

    /// What a run makes of its lines, and whose piece it is in. `None` if the recipients never got it.
    fn state_of(&self, run: &Run) -> Option<(LineState, AgentId)> {
        let index = self.matches.received.piece_index(run.span.start);
        let piece = &self.matches.received.pieces()[index];
        let state = match (self.recipients.pieces[index], piece.kind) {
            (Reach::No, _) => return None,
            _ if run.is_doubtful => LineState::Undecided(Doubt::TellsNothing),
            (Reach::Perhaps(doubt), _) => LineState::Undecided(doubt),
            (Reach::Yes, PieceKind::Output | PieceKind::Message | PieceKind::Instructions) => {
                LineState::Shown
            }
            (Reach::Yes, PieceKind::Input) => LineState::Undecided(Doubt::Written),
            (Reach::Yes, _) => LineState::Undecided(Doubt::UnknownRecord),
        };
        Some((state, piece.agent))
    }

    /// The files of which the recipients were shown any line.
    pub fn touched_files(&self) -> Vec<FileId> {
        let shows = |run: &Run| matches!(self.state_of(run), Some((LineState::Shown, _)));
        let touched = self
            .matches
            .runs
            .iter()
            .filter(|(_, runs)| runs.iter().any(shows));
        touched.map(|(file, _)| *file).collect()
    }

    /// The files of which they may have got a line: in text that was perhaps not sent, or from a call that names the file.
    pub fn files_in_doubt(&self) -> impl Iterator<Item = FileId> {
        let is_unsent = |run: &Run| {
            matches!(
                self.recipients.pieces[self.matches.received.piece_index(run.span.start)],
                Reach::Perhaps(_)
            )
        };
        let unsent = self
            .matches
            .runs
            .iter()
            .filter(move |(_, runs)| runs.iter().any(is_unsent));
        unsent
            .map(|(file, _)| *file)
            .chain(self.unexplained.named_files())
    }

    pub fn doubt_of_every_file(&self) -> Option<Doubt> {
        self.recipients.gap.or(self.unexplained.everywhere)
    }

    /// Whether all that the recipients' tools returned is known to be the lines of some file.
    pub fn is_conclusive(&self) -> bool {
        self.unexplained.is_all_explained && self.recipients.gap.is_none()
    }

    /// Why a binary file may have reached the recipients. `None` means that no call returned it.
    pub fn doubt_of_binary(&self, file: FileId) -> Option<Doubt> {
        self.unexplained.of_binary(file).or(self.recipients.gap)
    }

    /// The first step for one file. `known_doubt` is one that the caller has about it.
    pub fn draft(&self, file: FileId, text: &FileText, known_doubt: Option<Doubt>) -> Draft {
        let mut draft = Draft {
            states: vec![LineState::Open; text.line_count()],
            is_telling: vec![false; text.line_count()],
            numbers: text.numbers().map(<[u64]>::to_vec),
            needles: Vec::new(),
            blank: LineSet::default(),
            shown_to: BTreeMap::new(),
            was_read: false,
        };
        if !self.matches.is_about(file, text) {
            draft.states.fill(LineState::Undecided(Doubt::Changed));
            return draft;
        }
        self.apply_runs(file, text, &mut draft);
        // In a conclusive search one line is weight enough, and a call may have printed nothing but blank ones.
        let lists_all = self.is_conclusive() && self.unexplained.is_named(file);
        draft.set_blank_lines_apart(text, lists_all);
        if !draft.states.contains(&LineState::Open) {
            return draft;
        }
        let doubt = self.recipients.gap.or(known_doubt);
        match doubt.or_else(|| self.unexplained.of_text(file, text)) {
            Some(doubt) => replace_open(&mut draft.states, LineState::Undecided(doubt)),
            None => {
                self.doubt_raw_utf16(text, &mut draft);
                self.add_needles(file, text, &mut draft);
                self.doubt_lone_lines(file, text, &mut draft);
            }
        }
        draft
    }

    /// Of UTF-16 that `cat` printed, only the letters of ASCII can be traced.
    fn doubt_raw_utf16(&self, text: &FileText, draft: &mut Draft) {
        if !text.is_utf16() || !self.has_raw_bytes() {
            return;
        }
        for (index, state) in draft.states.iter_mut().enumerate() {
            if *state == LineState::Open && !text.line(index).is_ascii() {
                *state = LineState::Undecided(Doubt::Encoded);
            }
        }
    }

    fn doubt_lone_lines(&self, file: FileId, text: &FileText, draft: &mut Draft) {
        let was_received =
            |line| self.recipients.pieces[self.matches.received.piece_index(line)] != Reach::No;
        let names = &self.matches.names;
        let mut lines = Vec::new();
        let mut all = Vec::new();
        for scope in names.scopes.get(&file).into_iter().flatten() {
            match scope.basis {
                Basis::CrowdedCall(place) => {
                    let find = || {
                        LoneLines::find(
                            self.matches,
                            names.crowded[place].lines.clone(),
                            was_received,
                        )
                    };
                    all.push(self.crowded_lone_lines[place].get_or_init(find));
                }
                _ => lines.push(scope.lines.clone()),
            }
        }
        let own = LoneLines::find(self.matches, lines.into_iter().flatten(), was_received);
        all.push(&own);
        for index in 0..text.line_count() {
            let is_open = draft.states[index] == LineState::Open;
            if is_open
                && all
                    .iter()
                    .any(|lone| lone.may_be(draft.number(index), text.line(index)))
            {
                draft.states[index] = LineState::Undecided(Doubt::TellsNothing);
            }
        }
    }

    fn is_hit_of_search(&self, run: &Run, text: &FileText) -> bool {
        let received = self.matches.received;
        let origin = &received.pieces()[received.piece_index(run.span.start)].origin;
        let is_of_search = || {
            origin.read.is_none()
                && crate::paths::words(&origin.arguments)
                    .any(|word| matches!(word, "grep" | "rg" | "content"))
        };
        let is_few = run.indices.len() <= MAX_HIT_LINES && run.indices.len() < text.line_count();
        self.matches.names.starts_with_path(run.span.start) || (is_few && is_of_search())
    }

    fn apply_runs(&self, file: FileId, text: &FileText, draft: &mut Draft) {
        for run in self.matches.runs.get(&file).into_iter().flatten() {
            let Some((state, agent)) = self.state_of(run) else {
                continue;
            };
            if state == LineState::Shown {
                let numbers = run
                    .pairs()
                    .map(|(_, index)| [text.number(index as usize); 2]);
                draft
                    .shown_to
                    .entry(agent)
                    .or_default()
                    .extend(LineSet::from_ranges(numbers).ranges());
                draft.was_read |= !self.is_hit_of_search(run, text);
            }
            for (line, index) in run.pairs() {
                let known = &mut draft.states[index as usize];
                if *known == LineState::Shown {
                    continue;
                }
                *known = state;
                if text.is_illegible(index as usize, self.matches.received.line(line)) {
                    *known = LineState::Undecided(Doubt::Encoded);
                }
            }
        }
    }

    /// Takes each line that can be looked for as not shown, until a trace of it is found.
    fn add_needles(&self, file: FileId, text: &FileText, draft: &mut Draft) {
        let haystacks = self.haystacks();
        let rearranged = Vec::from_iter(self.unexplained.rearranged(file));
        let mut letters = Vec::new();
        let mut look_for = |index: usize, min_letters: usize, draft: &mut Draft| {
            if draft.states[index] != LineState::Open {
                return;
            }
            letters.clear();
            letters::append(text.line(index), &mut letters);
            draft.is_telling[index] = letters.len() >= TELLING_LETTERS;
            if letters.len() < min_letters {
                return;
            }
            if rearranged
                .iter()
                .any(|output| output.may_hold(text.line(index)))
            {
                draft.states[index] = LineState::Undecided(Doubt::Resembles);
                return;
            }
            // A line that is not UTF-8 may have come with other letters. With no trace, it only follows its neighbours.
            if !file_text::is_garbled(text.line(index)) {
                draft.states[index] = LineState::NotShown;
            }
            haystacks.needles(&letters, |needle| draft.needles.push((index, needle)));
        };
        for index in 0..text.line_count() {
            look_for(index, TELLING_LETTERS, draft);
        }
        // Short lines with no telling neighbour to follow have to speak for themselves.
        for stretch in open_stretches(&draft.states) {
            if neighbours(&draft.states, &stretch).all(|state| state == LineState::Shown) {
                for index in stretch {
                    look_for(index, MIN_NEEDLE_LETTERS, draft);
                }
            }
        }
    }

    /// The second step, for many files at once: it takes one pass over the received text.
    pub fn search(&self, drafts: &mut [&mut Draft]) {
        if !drafts.iter().any(|draft| draft.has_needles()) {
            return;
        }
        let needles = drafts.iter().flat_map(|draft| &draft.needles);
        let traces = self.haystacks().search(needles.map(|(_, needle)| needle));
        for draft in drafts {
            for (index, needle) in std::mem::take(&mut draft.needles) {
                let resembles = LineState::Undecided(Doubt::Resembles);
                if traces.has(&needle) && draft.states[index] != resembles {
                    draft.states[index] = LineState::Undecided(needle.doubt());
                }
            }
        }
    }

    /// The last step for one file.
    pub fn conclude(&self, mut draft: Draft) -> LineEvidence {
        self.search(&mut [&mut draft]);
        let mut resembling = LineSet::default();
        for (index, state) in draft.states.iter().enumerate() {
            if *state == LineState::Undecided(Doubt::Resembles) && draft.is_telling[index] {
                resembling.push(draft.number(index));
            }
        }
        for stretch in open_stretches(&draft.states) {
            let doubt = neighbours(&draft.states, &stretch).find_map(|state| match state {
                LineState::Undecided(Doubt::Written) => Some(Doubt::TellsNothing),
                LineState::Undecided(doubt) => Some(doubt),
                _ => None,
            });
            let has_absent_neighbour =
                neighbours(&draft.states, &stretch).any(|state| state == LineState::NotShown);
            let state = match doubt {
                Some(doubt) => LineState::Undecided(doubt),
                None if has_absent_neighbour || self.unexplained.is_all_explained => {
                    LineState::AmongNotShown
                }
                None => LineState::Undecided(Doubt::TellsNothing),
            };
            draft.states[stretch].fill(state);
        }
        let mut evidence = LineEvidence {
            shown_to: draft
                .shown_to
                .iter()
                .map(|(agent, lines)| (*agent, lines.into()))
                .collect(),
            was_read: draft.was_read,
            blank: std::mem::take(&mut draft.blank),
            resembling,
            ..LineEvidence::default()
        };
        for (index, state) in draft.states.iter().enumerate() {
            let number = draft.number(index);
            match *state {
                LineState::Shown => evidence.shown.push(number),
                LineState::NotShown => {
                    evidence.not_shown.push(number);
                    evidence.telling.push(number);
                }
                LineState::AmongNotShown => evidence.not_shown.push(number),
                LineState::Open => evidence.undecided.push(number),
                LineState::Undecided(doubt) => {
                    evidence.undecided.push(number);
                    evidence.doubts.insert(doubt);
                    if doubt == Doubt::Written {
                        evidence.written.push(number);
                    }
                }
            }
        }
        evidence
    }
}

fn replace_open(states: &mut [LineState], with: LineState) {
    for state in states.iter_mut().filter(|state| **state == LineState::Open) {
        *state = with;
    }
}

fn open_stretches(states: &[LineState]) -> Vec<Range<usize>> {
    stretches(states.len(), |index| states[index] == LineState::Open)
}

/// The longest stretches of the indices below `count` that `is_member` accepts.
fn stretches(count: usize, is_member: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for index in (0..count).filter(|index| is_member(*index)) {
        match stretches.last_mut() {
            Some(last) if last.end == index => last.end += 1,
            _ => stretches.push(index..index + 1),
        }
    }
    stretches
}

/// The states of the lines just before and after a stretch. There is none beyond the edge of the file.
fn neighbours(states: &[LineState], stretch: &Range<usize>) -> impl Iterator<Item = LineState> {
    let before = stretch.start.checked_sub(1).map(|index| states[index]);
    before.into_iter().chain(states.get(stretch.end).copied())
}
