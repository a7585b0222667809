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
                explained_bytes += matches.received.line(line).len();
            } else {
                unexplained_bytes += matches.received.line(line).len();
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
        let mut traces = Traces(HashMap::default());
        let mut tables: HashMap<(Haystack, bool), Starts> = HashMap::default();
        for needle in needles {
            traces.0.insert(needle.hash, false);
            let starts = tables
                .entry((needle.haystack, needle.is_short()))
                .or_default();
            let lengths = starts.entry(needle.start).or_default();
            if !lengths.contains(&needle.length) {
                lengths.push(needle.length);
            }
        }
        if tables.is_empty() {
            return traces;
        }
        each_stretch(self.matches, &self.pieces, |haystack, letters| {
            if let Some(starts) = tables.get(&(haystack, false)) {
                traces.find::<GRAM>(haystack, letters, starts);
            }
            if let Some(starts) = tables.get(&(haystack, true)) {
                traces.find::<MIN_NEEDLE_LETTERS>(haystack, letters, starts);
            }
        });
        traces
    }
}

/// The lengths of the needles that start with each gram.
type Starts = HashMap<u64, Vec<u32>>;

/// For each needle's hash, whether it was found.
pub struct Traces(HashMap<u64, bool>);

impl Traces {
    fn find<const START: usize>(&mut self, haystack: Haystack, letters: &[u8], starts: &Starts) {
        // A short line is inside many a longer one. It is a trace only as the whole of a line, after its prefix.
        let must_end = haystack == Haystack::Explained && START < GRAM;
        for (start, gram) in grams::<START>(letters).enumerate() {
            for length in starts.get(&gram).into_iter().flatten() {
                let end = start + *length as usize;
                if end > letters.len() || (must_end && end < letters.len()) {
                    continue;
                }
                if let Some(is_found) = self.0.get_mut(&hash(haystack, &letters[start..end])) {
                    *is_found = true;
                }
            }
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
