//! Credits a change with what came of it as a diff, or as git's summary of one.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use sidelight_profile::LineSet;
use sidelight_transcript::AgentId;

use super::{ByText, Changed, FileChange, Names, Part, align::Stretch};
use crate::{
    diffs::{self, Hunk, Section},
    letters,
    prefix::{self, Side},
    received::{LineId, PieceKind, Received},
    stats::StatRow,
};

const SIDES: [(Side, Part); 2] = [(Side::Old, Part::Removed), (Side::New, Part::Added)];
/// How many files are tried for lines whose file's header did not come.
const MAX_TRIED_FILES: usize = 16;
/// A diff that is asked for with one of these words has no signs, so what it removes cannot be told.
const OTHER_LAYOUTS: [&str; 5] = [
    "--word-diff",
    "--color-words",
    "--side-by-side",
    "difft",
    "| delta",
];

#[derive(Default)]
pub struct Found {
    /// The pieces that have some of the change.
    pub pieces: HashSet<usize>,
    /// The received lines that stand behind a `-`.
    pub removed_lines: HashSet<LineId>,
}

/// Where a page of a diff left off: a file, and the next index on each side.
type Bookmark = (usize, [Option<usize>; 2]);

struct Reader<'a, 'b> {
    received: &'a Received,
    files: &'a mut [Changed<'b>],
    /// For each side, the files that have a telling changed line, by its text.
    holders: [HashMap<String, Vec<usize>>; 2],
    bookmarks: HashMap<AgentId, Bookmark>,
    found: Found,
}

/// `is_file` tells whether the repository has a file of some name.
pub fn find(
    received: &Received,
    files: &mut [Changed],
    names: &Names,
    is_file: &dyn Fn(&str) -> bool,
) -> Found {
    let holders = SIDES.map(|(_, part)| holders_of(files, part));
    let mut reader = Reader {
        received,
        files,
        holders,
        bookmarks: HashMap::default(),
        found: Found::default(),
    };
    for section in diffs::sections(received) {
        let removed = section
            .hunks
            .iter()
            .flat_map(|hunk| hunk.side(received, Side::Old))
            .filter(|(_, is_signed, _)| *is_signed);
        reader
            .found
            .removed_lines
            .extend(removed.map(|(id, ..)| id));
        let Some([old, new]) = &section.names else {
            reader.take_unnamed(&section);
            continue;
        };
        reader
            .bookmarks
            .remove(&received.pieces()[section.piece].agent);
        if let Some(file) = names.places.get(new)
            && is_header_of(received, &section, &reader.files[*file].change)
        {
            reader.files[*file].add(
                section.piece,
                Part::Item,
                LineSet::from_ranges([[1, 1]]),
                false,
            );
        }
        let exact = names.places.get(new).or(names.places.get(old)).copied();
        let file = if exact.is_none() && !is_file(new) {
            by_ending(names, new)
        } else {
            exact
        };
        if let Some(file) = file {
            reader.take_named(&section, file);
        }
    }
    if reader
        .files
        .iter()
        .any(|file| !file.change.wanted[Part::Item].is_empty())
    {
        reader.take_stat_rows(names);
    }
    reader.found
}

/// Whether nothing in a section's header says that it is of another change to the file, or of the opposite one.
fn is_header_of(received: &Received, section: &Section, change: &FileChange) -> bool {
    let end = section
        .hunks
        .first()
        .map_or(section.lines.end, |hunk| hunk.lines.start);
    let mut header =
        (section.lines.start..end).map(|id| prefix::split_listing_number(received.line(id)).1);
    let id = header.clone().find_map(|line| {
        line.strip_prefix("index ")?
            .split_once("..")?
            .1
            .split(' ')
            .next()
    });
    let has_same_id = id.is_none_or(|id| {
        change.facts.object_id.is_empty() || change.facts.object_id.starts_with(id)
    });
    let has_same_mode = change
        .facts
        .new_mode
        .as_ref()
        .is_none_or(|mode| header.any(|line| line.starts_with("new ") && line.ends_with(mode)));
    has_same_id
        && has_same_mode
        && section
            .names
            .as_ref()
            .is_some_and(|[_, new]| new == change.name)
}

/// The same for a line of a summary.
fn is_row_of(line: &str, row: &StatRow, change: &FileChange) -> bool {
    let size = line
        .strip_suffix(" bytes")
        .and_then(|rest| rest.rsplit_once(" -> ")?.1.parse::<usize>().ok());
    let has_same_size = size
        .zip(change.facts.bytes)
        .is_none_or(|(listed, own)| listed == own);
    let is_of_mode = |mode: &String| {
        row.lines.unwrap_or(0) == 0
            && (!line.starts_with(" mode change ") || line.contains(&format!("=> {mode} ")))
    };
    has_same_size
        && change.facts.new_mode.as_ref().is_none_or(is_of_mode)
        && row.may_name(change.name)
}

/// A diff that is made in a subfolder or a submodule may have shorter names, and one of two folders longer ones.
fn by_ending(names: &Names, name: &str) -> Option<usize> {
    let mut longer = names
        .with_file_name_of(name)
        .filter(|(own, _)| Path::new(own).ends_with(name));
    let only = match [longer.next(), longer.next()] {
        [only, None] => only,
        _ => None,
    };
    only.or(names.ending(name)).map(|(_, place)| *place)
}

fn holders_of(files: &[Changed], part: Part) -> HashMap<String, Vec<usize>> {
    let mut holders: HashMap<String, Vec<usize>> = HashMap::default();
    for (place, file) in files.iter().enumerate() {
        for (_, line) in file
            .wanted_lines(part)
            .filter(|(_, line)| letters::is_telling(line))
        {
            let known = holders.entry(line.to_owned()).or_default();
            if known.last() != Some(&place) {
                known.push(place);
            }
        }
    }
    holders
}

impl Changed<'_> {
    /// Each with its number.
    pub(super) fn wanted_lines(&self, part: Part) -> impl Iterator<Item = (u64, &str)> {
        super::wanted_lines(&self.change.wanted[part], self.text(part))
    }
}

impl Reader<'_, '_> {
    fn take_named(&mut self, section: &Section, file: usize) {
        let piece = &self.received.pieces()[section.piece];
        if OTHER_LAYOUTS
            .iter()
            .any(|word| piece.origin.arguments.contains(word))
        {
            let all = self.files[file].change.wanted[Part::Removed].clone();
            self.files[file].add(section.piece, Part::Removed, all, true);
        }
        let is_whole = !section.is_cut
            && !section.hunks.is_empty()
            && section.hunks.iter().all(|hunk| hunk.is_whole());
        if is_whole {
            self.files[file].whole_diffs.push(section.piece);
        }
        // Two programs may draw one change differently, as when either of two equal lines can be the new one.
        if is_whole && self.is_all_of_change(section, file) {
            for (_, part) in SIDES {
                let changed = &self.files[file];
                let illegible = changed.wanted_lines(part).filter(|(number, line)| {
                    changed.text(part).is_illegible(*number as usize - 1, line)
                });
                let all = changed.change.wanted[part].without(&LineSet::from_ranges(
                    illegible.map(|(number, _)| [number; 2]),
                ));
                self.files[file].add(section.piece, part, all, false);
            }
            self.found.pieces.insert(section.piece);
        }
        for hunk in &section.hunks {
            self.take_hunk(section.piece, hunk, &[file], None);
        }
    }

    /// Whether the section's hunks make the file's new version of its old one.
    fn is_all_of_change(&self, section: &Section, file: usize) -> bool {
        let [old, new] = &self.files[file].versions;
        let mut next = [0, 0];
        let is_same_up_to = |next: [usize; 2], ends: [usize; 2]| {
            let (in_old, in_new) = (next[0]..ends[0], next[1]..ends[1]);
            let is_within = next[0] <= ends[0] && ends[0] <= old.text.line_count();
            is_within
                && in_old.len() == in_new.len()
                && in_old
                    .zip(in_new)
                    .all(|(a, b)| new.has_at(b, old.text.line(a)))
        };
        for hunk in &section.hunks {
            let starts = hunk
                .starts
                .unwrap_or_default()
                .map(|number| (number as usize).saturating_sub(1));
            if !is_same_up_to(next, starts) {
                return false;
            }
            next = starts;
            for (side, version) in [(Side::Old, old), (Side::New, new)] {
                for (_, _, line) in hunk.side(self.received, side) {
                    if !version.has_at(next[side as usize], line) {
                        return false;
                    }
                    next[side as usize] += 1;
                }
            }
        }
        // A change of line ends alone leaves all lines equal here, and any hunk would pass for all of it.
        let signed = |side| {
            section
                .hunks
                .iter()
                .flat_map(|hunk| hunk.side(self.received, side))
                .filter(|(_, is_signed, _)| *is_signed)
                .count()
        };
        is_same_up_to(next, [old.text.line_count(), new.text.line_count()])
            && signed(Side::New) as u64 * 10
                >= self.files[file].change.wanted[Part::Added].count() * 9
    }

    fn take_unnamed(&mut self, section: &Section) {
        let agent = self.received.pieces()[section.piece].agent;
        for (place, hunk) in section.hunks.iter().enumerate() {
            let bookmark = self.bookmarks.get(&agent).copied();
            let mut tried = Vec::from_iter(bookmark.map(|(file, _)| file));
            for (side, _) in SIDES {
                for (_, _, line) in hunk
                    .side(self.received, side)
                    .filter(|(_, is_signed, _)| *is_signed)
                {
                    for file in self.holders[side as usize]
                        .get(line)
                        .into_iter()
                        .flatten()
                        .take(MAX_TRIED_FILES)
                    {
                        if tried.len() < MAX_TRIED_FILES && !tried.contains(file) {
                            tried.push(*file);
                        }
                    }
                }
            }
            let goes_on = place > 0 || !section.follows_cut;
            self.take_hunk(
                section.piece,
                hunk,
                &tried,
                if goes_on { bookmark } else { None },
            );
        }
    }

    /// Gives each of a hunk's lines to the file in which it is part of the longest stretch.
    fn take_hunk(
        &mut self,
        piece: usize,
        hunk: &Hunk,
        tried: &[usize],
        bookmark: Option<Bookmark>,
    ) {
        let mut ends: Option<Bookmark> = None;
        for (side, part) in SIDES {
            let lines = Vec::from_iter(hunk.side(self.received, side));
            let texts = Vec::from_iter(lines.iter().map(|(.., text)| *text));
            let mut offers: Vec<(usize, Stretch)> = Vec::new();
            let start_in = |file: usize| {
                let by_header = hunk
                    .starts
                    .map(|starts| (starts[side as usize] as usize).saturating_sub(1));
                by_header.or(bookmark
                    .filter(|(marked, _)| *marked == file)
                    .and_then(|(_, next)| next[side as usize]))
            };
            for file in tried {
                let stretches =
                    self.files[*file].versions[side as usize].align(&texts, start_in(*file));
                offers.extend(stretches.into_iter().map(|stretch| (*file, stretch)));
            }
            let rank = |(file, stretch): &(usize, Stretch)| {
                (
                    stretch.places.len(),
                    bookmark.is_some_and(|(marked, _)| marked == *file),
                )
            };
            let overlap = |a: &Stretch, b: &Stretch| {
                a.places.start < b.places.end && b.places.start < a.places.end
            };
            let is_best = |offer: &&(usize, Stretch)| {
                tried.len() == 1
                    || !offers.iter().any(|rival| {
                        rival.0 != offer.0
                            && overlap(&rival.1, &offer.1)
                            && rank(rival) >= rank(offer)
                    })
            };
            let mut is_placed = vec![false; lines.len()];
            let mut previous: Option<&(usize, Stretch)> = None;
            for offer in offers.iter().filter(is_best) {
                let (file, stretch) = offer;
                is_placed[stretch.places.clone()].fill(true);
                let is_placed_by_number = start_in(*file)
                    .is_some_and(|start| start + stretch.places.start == stretch.index);
                let span = [stretch.index as u64 + 1, stretch.indices().end as u64];
                let by_text = (!is_placed_by_number).then_some(ByText {
                    span,
                    is_named: bookmark.is_none() && tried.len() == 1 && hunk.starts.is_some(),
                });
                self.credit((piece, *file, part), stretch, &lines, by_text);
                if let Some((_, before)) = previous
                    .replace(offer)
                    .filter(|(same, _)| same == file && part == Part::Added)
                {
                    self.files[*file].replaced.push((
                        piece,
                        [before.indices().end as u64 + 1, stretch.index as u64],
                    ));
                }
                if stretch.places.end == lines.len() {
                    ends.take_if(|(other, _)| other != file);
                    ends.get_or_insert((*file, [None; 2])).1[side as usize] =
                        Some(stretch.indices().end);
                }
            }
            if side == Side::Old {
                let unplaced = lines
                    .iter()
                    .zip(is_placed)
                    .filter(|((_, is_signed, _), is_placed)| *is_signed && !is_placed);
                self.doubt_removed(
                    piece,
                    tried,
                    &unplaced.map(|((.., text), _)| *text).collect(),
                );
            }
        }
        // A page can also end on a header, or among the lines of the other side.
        if let [only] = tried
            && (ends.is_some() || bookmark.is_none())
        {
            let earlier = hunk
                .starts
                .map(|starts| starts.map(|number| Some((number as usize).saturating_sub(1))));
            let earlier = earlier
                .or(bookmark.map(|(_, next)| next))
                .unwrap_or_default();
            let (_, next) = ends.get_or_insert((*only, [None; 2]));
            *next = [next[0].or(earlier[0]), next[1].or(earlier[1])];
        }
        self.bookmarks
            .extend(ends.map(|ends| (self.received.pieces()[piece].agent, ends)));
    }

    fn credit(
        &mut self,
        (piece, file, part): (usize, usize, Part),
        stretch: &Stretch,
        lines: &[(LineId, bool, &str)],
        by_text: Option<ByText>,
    ) {
        let changed = &mut self.files[file];
        let mut shown = LineSet::default();
        let mut signed = LineSet::default();
        for (index, (_, is_signed, text)) in stretch.indices().zip(&lines[stretch.places.clone()]) {
            if (*is_signed || part == Part::Added) && !changed.text(part).is_illegible(index, text)
            {
                shown.push(index as u64 + 1);
            }
            if *is_signed && letters::is_telling(text) {
                signed.push(index as u64 + 1);
            }
        }
        if !signed.intersection(&changed.change.wanted[part]).is_empty() {
            self.found.pieces.insert(piece);
        }
        changed.add_stretch(piece, part, shown, by_text);
    }

    /// Removed lines that came, and not clearly as those of any place, cannot be ruled out.
    fn doubt_removed(&mut self, piece: usize, tried: &[usize], texts: &HashSet<&str>) {
        if texts.is_empty() {
            return;
        }
        for file in tried {
            let same = self.files[*file]
                .wanted_lines(Part::Removed)
                .filter(|(_, line)| texts.contains(line));
            let lines = LineSet::from_ranges(same.map(|(number, _)| [number; 2]));
            self.files[*file].add(piece, Part::Removed, lines, true);
        }
    }

    fn take_stat_rows(&mut self, names: &Names) {
        let pieces = self.received.pieces().iter().enumerate();
        for (place, piece) in pieces
            .filter(|(_, piece)| piece.kind != PieceKind::Input && piece.origin.read.is_none())
        {
            for line in piece.lines.clone().map(|id| self.received.line(id)) {
                let Some(row) = StatRow::parse_numstat(line).or_else(|| StatRow::parse(line))
                else {
                    continue;
                };
                let mut fitting = names
                    .with_file_name_of(&row.name)
                    .filter(|(name, _)| row.may_name(name));
                if let (Some((_, file)), None) = (fitting.next(), fitting.next())
                    && is_row_of(line, &row, &self.files[*file].change)
                {
                    self.files[*file].add(place, Part::Item, LineSet::from_ranges([[1, 1]]), false);
                }
            }
        }
    }
}
