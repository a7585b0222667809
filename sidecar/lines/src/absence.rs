//! Looks for any trace of a line in the received text, however it was printed. Only letters and digits are compared.
//!
//! Text that no run explains could be anything, so a piece of the line there is a trace. Text that a run explains is
//! known to be other lines, so only the whole line inside one of them is. That tells look-alike lines apart.

use std::hash::BuildHasher;

use foldhash::{HashMap, quality::FixedState};

use crate::{
    doubt::Doubt,
    escapes,
    filter::Filter,
    letters,
    letters::{MIN_NEEDLE_LETTERS, TELLING_LETTERS},
    matches::Matches,
    prefix,
    received::Piece,
};

/// This many letters of a line in a row are a trace of it.
const TRACE_LETTERS: usize = 24;
/// The filter of unexplained text holds every stretch of this many letters. A telling line has at least one.
const GRAM: usize = TELLING_LETTERS;
/// The filter of explained text, which is most of it, holds only a sample at every few letters. A telling line inside
/// that text takes in at least one.
const SAMPLE: usize = 8;
const SAMPLE_STEP: usize = TELLING_LETTERS - SAMPLE + 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Haystack {
    Explained,
    UnexplainedOutput,
}

/// Letters to look for.
#[derive(Clone, Copy)]
pub struct Needle {
    haystack: Haystack,
    length: u32,
    /// A hash of its first letters, by which the search finds where to look, and one of all of them.
    start: u64,
    hash: u64,
}

impl Needle {
    fn new(haystack: Haystack, letters: &[u8]) -> Self {
        let start = match (
            letters.first_chunk::<GRAM>(),
            letters.first_chunk::<MIN_NEEDLE_LETTERS>(),
        ) {
            (Some(gram), _) => Filter::hash(gram),
            (None, Some(short)) => Filter::hash(short),
            (None, None) => 0,
        };
        Self {
            haystack,
            length: letters.len() as u32,
            start,
            hash: hash(haystack, letters),
        }
    }

    /// What finding it makes of its line.
    pub fn doubt(&self) -> Doubt {
        match self.haystack {
            Haystack::Explained => Doubt::Elsewhere,
            Haystack::UnexplainedOutput => Doubt::Resembles,
        }
    }

    fn is_short(&self) -> bool {
        (self.length as usize) < GRAM
    }
}

fn hash(haystack: Haystack, letters: &[u8]) -> u64 {
    FixedState::with_seed(haystack as u64).hash_one(letters)
}

fn grams<const N: usize>(letters: &[u8]) -> impl Iterator<Item = u64> {
    letters
        .windows(N)
        .filter_map(<[u8]>::first_chunk::<N>)
        .map(Filter::hash)
}

fn samples(letters: &[u8]) -> impl Iterator<Item = u64> {
    let windows = letters.windows(SAMPLE).step_by(SAMPLE_STEP);
    windows
        .filter_map(<[u8]>::first_chunk::<SAMPLE>)
        .map(Filter::hash)
}

/// The text that some agents received.
pub struct Haystacks<'a> {
    matches: &'a Matches<'a>,
    pieces: Vec<&'a Piece>,
    explained: Filter,
    unexplained: Filter,
}

impl<'a> Haystacks<'a> {
    pub fn new(matches: &'a Matches<'a>, pieces: Vec<&'a Piece>) -> Self {
        let mut explained_bytes = 0;
        let mut unexplained_bytes = 0;
        for line in pieces.iter().flat_map(|piece| piece.lines.clone()) {
            if matches.is_explained[line as usize] {
                explained_bytes += matches.received.line_length(line);
            } else {
                unexplained_bytes += matches.received.line_length(line);
            }
        }
        let mut explained = Filter::with_capacity(explained_bytes / SAMPLE_STEP);
        let mut unexplained = Filter::with_capacity(unexplained_bytes);
        each_stretch(matches, &pieces, |haystack, letters| match haystack {
            Haystack::Explained => {
                for sample in samples(letters) {
                    explained.insert(sample);
                }
            }
            Haystack::UnexplainedOutput => {
                for gram in grams::<GRAM>(letters) {
                    unexplained.insert(gram);
                }
            }
        });
        Self {
            matches,
            pieces,
            explained,
            unexplained,
        }
    }

    /// Gives `add` the traces that a line with these letters may have left. Most lines have none.
    pub fn needles(&self, letters: &[u8], mut add: impl FnMut(Needle)) {
        let is_sampled_from = |start: usize| {
            samples(&letters[start..]).all(|sample| self.explained.may_contain(sample))
        };
        if letters.len() < GRAM || (0..SAMPLE_STEP).any(is_sampled_from) {
            add(Needle::new(Haystack::Explained, letters));
        }
        if letters.len() < GRAM {
            return add(Needle::new(Haystack::UnexplainedOutput, letters));
        }
        // Any trace takes in one of the aligned grams.
        let (aligned, _) = letters.as_chunks::<GRAM>();
        if !aligned
            .iter()
            .any(|gram| self.unexplained.may_contain(Filter::hash(gram)))
        {
            return;
        }
        let length = letters.len().min(TRACE_LETTERS);
        let mut hits_in_a_row = 0;
        for (start, gram) in grams::<GRAM>(letters).enumerate() {
            hits_in_a_row = if self.unexplained.may_contain(gram) {
                hits_in_a_row + 1
            } else {
                0
            };
            if hits_in_a_row > length - GRAM {
                let end = start + GRAM;
                add(Needle::new(
                    Haystack::UnexplainedOutput,
                    &letters[end - length..end],
                ));
            }
        }
    }

    /// Looks for all these needles in one pass.
    pub fn search<'n>(&self, needles: impl Iterator<Item = &'n Needle>) -> Traces {
        let needles = Vec::from_iter(needles);
        let starts = |haystack: Haystack, is_short: bool| {
            let own = needles
                .iter()
                .filter(|needle| needle.haystack == haystack && needle.is_short() == is_short);
            Starts::new(own.copied())
        };
        let explained = starts(Haystack::Explained, false);
        let unexplained = starts(Haystack::UnexplainedOutput, false);
        let short_unexplained = starts(Haystack::UnexplainedOutput, true);
        let has_short = needles.iter().any(|needle| needle.is_short());
        let mut traces = Traces(needles.iter().map(|needle| (needle.hash, false)).collect());
        each_stretch(
            self.matches,
            &self.pieces,
            |haystack, letters| match haystack {
                Haystack::Explained => {
                    traces.find::<GRAM>(haystack, letters, &explained);
                    if has_short {
                        traces.find_short_ends(letters);
                    }
                }
                Haystack::UnexplainedOutput => {
                    traces.find::<GRAM>(haystack, letters, &unexplained);
                    traces.find::<MIN_NEEDLE_LETTERS>(haystack, letters, &short_unexplained);
                }
            },
        );
        traces
    }
}

/// The grams that some needles start with.
struct Starts {
    filter: Filter,
    /// The lengths of the needles that start with each.
    lengths: HashMap<u64, Vec<u32>>,
}

impl Starts {
    fn new<'n>(needles: impl Iterator<Item = &'n Needle>) -> Self {
        let mut lengths: HashMap<u64, Vec<u32>> = HashMap::default();
        for needle in needles {
            let known = lengths.entry(needle.start).or_default();
            if !known.contains(&needle.length) {
                known.push(needle.length);
            }
        }
        // It is asked about every letter there is, so it should seldom say yes wrongly.
        let mut filter = Filter::with_capacity(lengths.len() * 8);
        for start in lengths.keys() {
            filter.insert(*start);
        }
        Self { filter, lengths }
    }
}

/// For each needle's hash, whether it was found.
pub struct Traces(HashMap<u64, bool>);

impl Traces {
    fn find<const START: usize>(&mut self, haystack: Haystack, letters: &[u8], starts: &Starts) {
        if starts.lengths.is_empty() {
            return;
        }
        for (start, gram) in grams::<START>(letters).enumerate() {
            if !starts.filter.may_contain(gram) {
                continue;
            }
            for length in starts.lengths.get(&gram).into_iter().flatten() {
                if let Some(stretch) = letters.get(start..start + *length as usize) {
                    self.note(haystack, stretch);
                }
            }
        }
    }

    /// A short line is inside many a longer one. In explained text it is a trace only as the whole of a line, after its prefix.
    fn find_short_ends(&mut self, line: &[u8]) {
        for length in MIN_NEEDLE_LETTERS..GRAM.min(line.len() + 1) {
            self.note(Haystack::Explained, &line[line.len() - length..]);
        }
    }

    fn note(&mut self, haystack: Haystack, letters: &[u8]) {
        if let Some(is_found) = self.0.get_mut(&hash(haystack, letters)) {
            *is_found = true;
        }
    }

    pub fn has(&self, needle: &Needle) -> bool {
        self.0.get(&needle.hash) == Some(&true)
    }
}

/// Gives `visit` the letters of each explained line, and of each stretch of unexplained ones.
///
/// Those are joined, because a line may have been folded over several, and those numbered.
fn each_stretch(matches: &Matches, pieces: &[&Piece], mut visit: impl FnMut(Haystack, &[u8])) {
    let mut explained = Vec::new();
    let mut unexplained = Vec::new();
    let mut decoded = String::new();
    let mut unnumbered = Vec::new();
    for piece in pieces {
        for id in piece.lines.clone() {
            let line = matches.received.line(id);
            if matches.is_explained[id as usize] {
                explained.clear();
                letters::append(line, &mut explained);
                visit(Haystack::Explained, &explained);
            } else {
                letters::append(line, &mut unexplained);
                escapes::append_other_readings(line, &mut decoded);
                if let (Some(_), rest) = prefix::split_listing_number(line) {
                    letters::append(rest, &mut unnumbered);
                }
            }
        }
        letters::append(&decoded, &mut unexplained);
        unexplained.append(&mut unnumbered);
        visit(Haystack::UnexplainedOutput, &unexplained);
        unexplained.clear();
        decoded.clear();
    }
}
