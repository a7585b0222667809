//! Finds where the lines on one side of a hunk stand in a version of its file, which may have changed since.

use std::{hash::BuildHasher, ops::Range, sync::OnceLock};

use foldhash::{HashMap, quality::FixedState};

use crate::{file_text, file_text::FileText, letters};

/// A line that its file has more often than this is not looked for by itself.
const MAX_REPEATS: usize = 32;
/// So many lines in a row do not agree by chance.
const SURE_LINES: usize = 3;

/// One end of a file's change, with its lines as a diff prints them.
pub struct Version<'a> {
    pub text: FileText<'a>,
    indices: OnceLock<HashMap<u64, Vec<usize>>>,
}

/// Some of a hunk's lines, which are the version's from `index` on.
#[derive(Clone)]
pub struct Stretch {
    pub places: Range<usize>,
    pub index: usize,
}

impl Stretch {
    pub fn indices(&self) -> Range<usize> {
        self.index..self.index + self.places.len()
    }
}

fn key(line: &str) -> u64 {
    FixedState::default().hash_one(line)
}

impl<'a> Version<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            text: FileText::plain(bytes),
            indices: OnceLock::new(),
        }
    }

    fn indices_of(&self, line: &str) -> &[usize] {
        let all = self.indices.get_or_init(|| {
            let mut all: HashMap<u64, Vec<usize>> = HashMap::default();
            for index in 0..self.text.line_count() {
                all.entry(key(self.text.line(index)))
                    .or_default()
                    .push(index);
            }
            all
        });
        all.get(&key(line))
            .filter(|found| found.len() <= MAX_REPEATS)
            .map_or(&[], Vec::as_slice)
    }

    pub fn has_at(&self, index: usize, line: &str) -> bool {
        if index >= self.text.line_count() {
            return false;
        }
        let own = self.text.line(index);
        own == line
            || (file_text::is_garbled(own)
                && own
                    .chars()
                    .filter(char::is_ascii)
                    .eq(line.chars().filter(char::is_ascii)))
    }

    /// The longest stretch from `floor` on in which `lines[place]` is the line at `index`.
    fn stretch_through(
        &self,
        lines: &[&str],
        floor: usize,
        place: usize,
        index: usize,
    ) -> Option<Stretch> {
        let after = (0..lines.len() - place)
            .take_while(|step| self.has_at(index + step, lines[place + step]))
            .count();
        if after == 0 {
            return None;
        }
        let before = (1..=(place - floor).min(index))
            .take_while(|step| self.has_at(index - step, lines[place - step]))
            .count();
        Some(Stretch {
            places: place - before..place + after,
            index: index - before,
        })
    }

    /// `start` is the index at which a header, or the page before, puts the first of `lines`.
    pub fn align(&self, lines: &[&str], start: Option<usize>) -> Vec<Stretch> {
        let mut stretches: Vec<Stretch> = Vec::new();
        let mut place = 0;
        while place < lines.len() {
            let floor = stretches.last().map_or(0, |last| last.places.end);
            let expected = stretches
                .last()
                .map(|last| last.indices().end)
                .or(start)
                .map(|index| index + place - floor);
            let in_place =
                expected.and_then(|index| self.stretch_through(lines, floor, place, index));
            let best = match &in_place {
                Some(stretch) if stretch.places.end == lines.len() => in_place.clone(),
                _ => self
                    .longest(lines, floor, place, expected)
                    .or(in_place.clone()),
            };
            let Some(best) = best else {
                place += 1;
                continue;
            };
            let is_in_place = in_place.is_some_and(|stretch| stretch.indices() == best.indices());
            let is_all = best.places.len() == lines.len();
            let is_long = best.places.len() >= SURE_LINES;
            let mut telling = lines[best.places.clone()]
                .iter()
                .filter(|line| letters::is_telling(line));
            let is_told =
                telling.any(|line| is_long || is_in_place || self.indices_of(line).len() == 1);
            place = best.places.end;
            if is_told || (is_all && is_long) || (is_in_place && (is_all || !stretches.is_empty()))
            {
                stretches.push(best);
            }
        }
        stretches
    }

    /// Of equally long ones it takes the nearest to `expected`, and none if nothing is expected.
    fn longest(
        &self,
        lines: &[&str],
        floor: usize,
        place: usize,
        expected: Option<usize>,
    ) -> Option<Stretch> {
        let mut indices = self.indices_of(lines[place]).to_vec();
        indices.extend(expected.filter(|index| !indices.contains(index)));
        indices.sort_by_key(|index| index.abs_diff(expected.unwrap_or(0)));
        let all = Vec::from_iter(
            indices
                .into_iter()
                .filter_map(|index| self.stretch_through(lines, floor, place, index)),
        );
        let most = all.iter().map(|stretch| stretch.places.len()).max()?;
        let mut longest = all
            .into_iter()
            .filter(|stretch| stretch.places.len() == most);
        match [longest.next(), longest.next()] {
            [_, Some(_)] if expected.is_none() => None,
            [nearest, _] => nearest,
        }
    }
}
