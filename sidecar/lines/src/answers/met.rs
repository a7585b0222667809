//! Where the transcript itself numbers a file's lines. That holds for the file as it was then, whatever has become of it.

use foldhash::{HashMap, HashSet};
use sidelight_profile::LineSet;
use sidelight_transcript::{Cut, Route};

use super::{Answers, places::places_in};
use crate::{
    catalog::file_name,
    diffs::Section,
    files::Files,
    paths,
    prefix::{self, Side},
    received::{Piece, PieceKind},
    shell::Asked,
    stats::StatRow,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// These lines came.
    Shown,
    /// They came as a hunk's new side.
    InHunk,
    /// They were asked for, and may have come.
    Perhaps,
    /// A text gave their place, and not them.
    Pointed,
    Relayed,
    /// The file was only named.
    Named,
}

pub struct Meeting {
    /// From the catalog's root, or absolute.
    pub name: String,
    pub piece: usize,
    pub lines: LineSet,
    pub way: Way,
}

/// Each meeting with some files, by the last part of their names.
pub struct Met<'a> {
    file_names: HashSet<&'a str>,
    all: HashMap<String, Vec<Meeting>>,
}

impl Met<'_> {
    pub fn with(&self, path: &str) -> &[Meeting] {
        self.all.get(file_name(path)).map_or(&[], Vec::as_slice)
    }

    fn wants(&self, path: &str) -> bool {
        self.file_names.contains(file_name(path))
    }

    fn add(&mut self, name: String, piece: usize, lines: LineSet, way: Way) {
        let meetings = self.all.entry(file_name(&name).to_owned()).or_default();
        match meetings.last_mut() {
            Some(last)
                if (&last.name, last.piece, last.way) == (&name, piece, way)
                    && lines.count() == 1 =>
            {
                last.lines.push(lines.ranges()[0][0])
            }
            _ => meetings.push(Meeting {
                name,
                piece,
                lines,
                way,
            }),
        }
    }
}

/// The number at the start of a line of a listing, or of a search in one file.
fn number_of(line: &str) -> Option<u64> {
    let in_search = || line.split_once([':', '-'])?.0.parse().ok();
    prefix::split_listing_number(line).0.or_else(in_search)
}

impl<F: Files> Answers<'_, F> {
    pub(super) fn meetings<'b>(&self, file_names: HashSet<&'b str>) -> Met<'b> {
        let mut met = Met {
            file_names,
            all: HashMap::default(),
        };
        for (place, piece) in self.transcripts.received().pieces().iter().enumerate() {
            if piece.kind == PieceKind::Input {
                continue;
            }
            let is_relayed =
                self.transcripts.conversations.deliveries[place].route == Route::Relayed;
            self.add_places(&mut met, place, piece, is_relayed);
            if !is_relayed && piece.kind != PieceKind::Possible {
                self.add_listing(&mut met, place, piece);
                for section in self.sections_of(place) {
                    self.add_hunks(&mut met, piece, section);
                }
            }
        }
        met
    }

    fn add_places(&self, met: &mut Met, place: usize, piece: &Piece, is_relayed: bool) {
        let name = |path: &str| self.name_in_call(piece.agent, &piece.origin, path);
        let is_of_git = piece.origin.arguments.contains("git ");
        for line in piece
            .lines
            .clone()
            .map(|id| self.transcripts.received().line(id))
        {
            for found in places_in(line, true)
                .into_iter()
                .filter(|found| met.wants(found.path))
                .collect::<Vec<_>>()
            {
                // A compiler puts a space or a column after the number, and a search the line's own text.
                let is_hit = found.start == 0
                    && line[found.end..].starts_with(':')
                    && paths::words(&piece.origin.arguments)
                        .any(|word| matches!(word, "grep" | "rg" | "content"));
                let way = match (is_relayed, is_hit) {
                    (true, _) => Way::Relayed,
                    (false, true) => Way::Shown,
                    (false, false) => Way::Pointed,
                };
                met.add(
                    name(found.path),
                    place,
                    LineSet::from_ranges([found.lines]),
                    way,
                );
            }
            if let Some((path, number)) =
                context_of_hit(line).filter(|(path, _)| met.wants(path) && !is_relayed)
            {
                met.add(
                    name(path),
                    place,
                    LineSet::from_ranges([[number; 2]]),
                    Way::Shown,
                );
            }
            if let Some(row) = StatRow::parse(line)
                .filter(|row| is_of_git && met.wants(&row.name) && !row.name.starts_with("..."))
            {
                met.add(row.name, place, LineSet::default(), Way::Named);
            }
        }
    }

    fn add_listing(&self, met: &mut Met, place: usize, piece: &Piece) {
        let origin = &piece.origin;
        let mut named = Vec::from_iter(
            paths::words(&origin.arguments)
                .chain(origin.read.as_ref().map(|read| &*read.path))
                .filter(|word| super::places::is_file_name(word) || met.wants(word)),
        );
        named.sort_unstable();
        named.dedup();
        if !named.iter().any(|word| met.wants(word)) {
            return;
        }
        let lines = || {
            piece
                .lines
                .clone()
                .map(|id| self.transcripts.received().line(id))
        };
        let numbered =
            LineSet::from_ranges(lines().filter_map(number_of).map(|number| [number; 2]));
        let asked = Asked::by(origin);
        let is_alone = origin.read.is_some() || named.len() == 1;
        let is_cut = lines().any(|line| Cut::marked_by(line).is_some());
        for word in named
            .iter()
            .filter(|word| met.wants(word))
            .collect::<Vec<_>>()
        {
            let all = LineSet::from_ranges([[1, u64::MAX]]);
            let printed = |own: bool| {
                let prints = asked
                    .prints
                    .iter()
                    .filter(|print| (print.path == *word) == own);
                LineSet::from_ranges(
                    prints.flat_map(|print| print.lines.as_ref().unwrap_or(&all).ranges().to_vec()),
                )
            };
            let (own, of_others) = (printed(true), printed(false));
            let name = self.name_in_call(piece.agent, origin, word);
            // Without numbers, the lines of one range follow each other from its start.
            let in_order = own.ranges().first().map(|[first, _]| {
                LineSet::from_ranges([[
                    *first,
                    first
                        .saturating_add(piece.lines.len() as u64)
                        .saturating_sub(1),
                ]])
            });
            let is_plain = asked.prints.len() == 1
                && !asked.has_other_output
                && asked.diffs.is_empty()
                && !is_cut
                && own.ranges().len() == 1
                && !origin.has_offset()
                && piece.lines.len() > 2;
            let is_numbered = numbered.count() * 2 > piece.lines.len() as u64;
            let (shown, perhaps) = match in_order {
                _ if is_alone && (is_numbered || origin.read.is_some() && !numbered.is_empty()) => {
                    (numbered.clone(), LineSet::default())
                }
                Some(in_order) if is_plain && piece.kind == PieceKind::Output => {
                    (own.intersection(&in_order), LineSet::default())
                }
                _ if is_numbered && !asked.has_other_output => (
                    numbered.intersection(&own).without(&of_others),
                    numbered.intersection(&own),
                ),
                _ if is_cut => (LineSet::default(), numbered.clone()),
                _ => (
                    LineSet::default(),
                    numbered.union(
                        &own.intersection(&LineSet::from_ranges([[1, u64::from(u32::MAX)]])),
                    ),
                ),
            };
            met.add(name.clone(), place, shown, Way::Shown);
            met.add(name, place, perhaps, Way::Perhaps);
        }
    }

    fn add_hunks(&self, met: &mut Met, piece: &Piece, section: &Section) {
        let Some([old, new]) = &section.names else {
            return;
        };
        for (name, side, way) in [(old, Side::Old, Way::Shown), (new, Side::New, Way::InHunk)] {
            if met.wants(name) {
                // Only a removed line is known by its old number.
                let has_removed = |hunk: &&crate::diffs::Hunk| {
                    side == Side::New
                        || hunk
                            .side(self.transcripts.received(), side)
                            .any(|(_, is_signed, _)| is_signed)
                };
                let ranges = section
                    .hunks
                    .iter()
                    .filter(has_removed)
                    .filter_map(|hunk| hunk.numbers(self.transcripts.received(), side));
                let name = if self.file_of(name).is_some() {
                    name.clone()
                } else {
                    self.name_of(piece.agent, "", name)
                };
                met.add(name, section.piece, LineSet::from_ranges(ranges), way);
            }
        }
    }
}

/// The path and the number in a line around a search's hit: `path-12-text`.
fn context_of_hit(line: &str) -> Option<(&str, u64)> {
    let word = line.split([' ', '\t']).next()?;
    word.match_indices('-').take(8).find_map(|(at, _)| {
        let number = word[at + 1..].split_once('-')?.0.parse().ok()?;
        super::places::is_file_name(&word[..at]).then_some((&word[..at], number))
    })
}
