//! A run: received lines that are consecutive lines of one file, behind prefixes of one shape.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use crate::{
    catalog::FileId,
    file_text::FileText,
    letters,
    letters::TELLING_LETTERS,
    prefix,
    prefix::{Prefix, Side},
    received::{LineId, Received},
};

/// A run with this many telling lines needs nothing else to speak for it.
pub const STRONG_RUN_LINES: usize = 3;

/// Received lines from `received` on are the file's lines from `index` on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Segment {
    pub received: LineId,
    pub index: u32,
    pub length: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    pub file: FileId,
    /// One, unless the other side of a diff or a line that has changed comes between.
    pub segments: Vec<Segment>,
    /// From its first received line to its last.
    pub span: Range<LineId>,
    /// The indices of the file's lines.
    pub indices: Range<usize>,
    pub bytes: usize,
    pub letters: usize,
    pub telling_lines: usize,
    /// Whether anything but white space and a diff's sign stands before one of its lines.
    pub has_prefix: bool,
    /// Whether its prefixes, or a hunk's header, give the line numbers that it has.
    pub is_confirmed: bool,
    /// Whether its prefixes give other line numbers.
    pub is_renumbered: bool,
    /// Whether it has lines that a diff removes.
    pub has_removed_lines: bool,
    /// Whether it may agree by chance. Then it only keeps its lines from being ruled out.
    pub is_doubtful: bool,
}

impl Run {
    /// Each received line, and the index of the file's line that it is.
    pub fn pairs(&self) -> impl Iterator<Item = (LineId, u32)> {
        self.segments
            .iter()
            .flat_map(|part| (0..part.length).map(|step| (part.received + step, part.index + step)))
    }

    /// Keeps the pairs that `is_kept` accepts.
    pub fn retain(&mut self, is_kept: impl Fn(LineId, u32) -> bool) {
        self.segments = segments(self.pairs().filter(|(line, index)| is_kept(*line, *index)));
        if let (Some(first), Some(last)) = (self.segments.first(), self.segments.last()) {
            self.span = first.received..last.received + last.length;
            self.indices = first.index as usize..(last.index + last.length) as usize;
        }
    }
}

fn segments(pairs: impl Iterator<Item = (LineId, u32)>) -> Vec<Segment> {
    let mut segments: Vec<Segment> = Vec::new();
    for (received, index) in pairs {
        match segments.last_mut() {
            Some(last)
                if (last.received + last.length, last.index + last.length) == (received, index) =>
            {
                last.length += 1;
            }
            _ => segments.push(Segment {
                received,
                index,
                length: 1,
            }),
        }
    }
    segments
}

/// A received line that ends with one of the file's.
#[derive(Clone, Copy)]
struct Pair<'a> {
    received: LineId,
    index: usize,
    prefix: Prefix<'a>,
}

/// Grows runs of one file within some lines of one piece.
pub struct Aligner<'a> {
    pub received: &'a Received,
    pub scope: Range<LineId>,
    pub in_diff: bool,
    pub file: FileId,
    pub text: &'a FileText<'a>,
}

impl<'a> Aligner<'a> {
    pub fn prefix(&self, received: LineId, index: usize) -> Option<Prefix<'a>> {
        let line = self.received.line(received);
        let prefix = Prefix::before(line, self.text.core(index), self.in_diff)?;
        // A hunk's header ends with a line from somewhere above the hunk, which may be cut short.
        if self.in_diff && prefix.is_hunk_header() {
            return None;
        }
        Some(prefix)
    }

    /// The longest run in which this received line is the file's line at `index`.
    pub fn grow(&self, received: LineId, index: usize) -> Option<Run> {
        let prefix = self.prefix(received, index)?;
        let seed = Pair {
            received,
            index,
            prefix,
        };
        if let Some(side) = prefix.sign {
            return Some(self.grow_side(seed, side));
        }
        let new = self.grow_side(seed, Side::New);
        if !self.in_diff {
            return Some(new);
        }
        let old = self.grow_side(seed, Side::Old);
        Some(if old.bytes > new.bytes { old } else { new })
    }

    fn grow_side(&self, seed: Pair<'a>, side: Side) -> Run {
        let mut pairs = self.follow(seed, side, -1);
        pairs.reverse();
        pairs.push(seed);
        pairs.extend(self.follow(seed, side, 1));
        self.measure(&pairs, seed, side)
    }

    /// The pairs after `seed`, or before it if `step` is -1, nearest first.
    fn follow(&self, seed: Pair<'a>, side: Side, step: i8) -> Vec<Pair<'a>> {
        let mut pairs = Vec::new();
        let mut shape = seed;
        let mut last = seed;
        while let Some(pair) = self.next_pair(last, shape, side, step) {
            if !pair.prefix.is_empty() {
                shape = pair;
            }
            last = pair;
            pairs.push(pair);
        }
        pairs
    }

    fn next_pair(&self, last: Pair<'a>, shape: Pair<'a>, side: Side, step: i8) -> Option<Pair<'a>> {
        let index = last.index.checked_add_signed(step.into())?;
        if index >= self.text.line_count() {
            return None;
        }
        let mut received = last.received;
        loop {
            received = received.checked_add_signed(step.into())?;
            if !self.scope.contains(&received) {
                return None;
            }
            let line = self.received.line(received);
            let distance = i64::from(received) - i64::from(shape.received);
            if let Some(prefix) = self.prefix(received, index)
                && prefix.sign.is_none_or(|sign| sign == side)
                && (line.is_empty() || prefix.continues(&shape.prefix, distance))
            {
                return Some(Pair {
                    received,
                    index,
                    prefix,
                });
            }
            let is_of_other_side =
                self.in_diff && prefix::diff_side(line).is_some_and(|other| other != side);
            if !is_of_other_side {
                return None;
            }
        }
    }

    fn measure(&self, pairs: &[Pair<'a>], seed: Pair<'a>, side: Side) -> Run {
        let first = pairs.first().unwrap_or(&seed);
        let last = pairs.last().unwrap_or(&seed);
        let has_own_number = seed.prefix.gives_number(self.text.number(seed.index));
        let is_confirmed = has_own_number || self.follows_its_hunk_header(first, side);
        let usual_shift = self.usual_shift(pairs);
        // A host may trim the start of an output, and with it the first line's indentation.
        let is_unchanged = |pair: &&Pair| {
            let is_trimmed = pair.received == first.received && pair.prefix.padding == 0;
            is_trimmed
                || usual_shift
                    .is_none_or(|usual| self.shift(pair).is_none_or(|shift| shift == usual))
        };
        let unchanged = pairs.iter().filter(is_unchanged);
        let mut run = Run {
            file: self.file,
            segments: segments(unchanged.map(|pair| (pair.received, pair.index as u32))),
            span: first.received..last.received + 1,
            indices: first.index..last.index + 1,
            bytes: 0,
            letters: 0,
            telling_lines: 0,
            has_prefix: pairs.iter().any(|pair| !pair.prefix.is_empty()),
            is_confirmed,
            is_renumbered: !is_confirmed && seed.prefix.line_number().is_some(),
            has_removed_lines: pairs.iter().any(|pair| pair.prefix.sign == Some(Side::Old)),
            is_doubtful: self.was_part_of_lines(seed),
        };
        for pair in pairs {
            let core = self.text.core(pair.index);
            let letters = letters::count(core);
            // A line that is not UTF-8 can match less text than it has, and weighs only what came.
            run.bytes += core.len().min(self.received.line(pair.received).len()) + 1;
            run.letters += letters;
            run.telling_lines += usize::from(letters >= TELLING_LETTERS);
        }
        run
    }

    /// Whether the prefix is likelier to be text that the lines had then, such as `//` or `export`, than a printer's.
    fn was_part_of_lines(&self, seed: Pair) -> bool {
        let Some(start) = seed.prefix.as_start_of_line() else {
            return false;
        };
        let piece = &self.received.pieces()[self.received.piece_index(seed.received)];
        !piece.origin.arguments.contains(start)
    }

    fn follows_its_hunk_header(&self, first: &Pair, side: Side) -> bool {
        self.number_in_hunk(first.received, side) == Some(self.text.number(first.index))
    }

    /// The number of a line that is the first on its side of a hunk.
    pub fn number_in_hunk(&self, line: LineId, side: Side) -> Option<u64> {
        if !self.in_diff {
            return None;
        }
        let mut above = (self.scope.start..line)
            .rev()
            .map(|id| self.received.line(id));
        let header =
            above.find(|line| prefix::diff_side(line).is_none_or(|other| other == side))?;
        prefix::hunk_start(header, side)
    }

    /// How much more white space came before a line than it has now. A blank line has none to compare.
    fn shift(&self, pair: &Pair) -> Option<isize> {
        let core = self.text.core(pair.index);
        let indentation = self.text.line(pair.index).len() - core.len();
        (!core.is_empty()).then_some(pair.prefix.padding as isize - indentation as isize)
    }

    /// The shift of most lines. One with another has had its indentation changed since.
    ///
    /// Gives `None` where the printer did not keep indentation, because it trims lines or expands tabs.
    fn usual_shift(&self, pairs: &[Pair]) -> Option<isize> {
        let shifts = || pairs.iter().filter_map(|pair| self.shift(pair));
        let first = shifts().next()?;
        if shifts().all(|shift| shift == first) {
            return Some(first);
        }
        let mut counts: HashMap<isize, usize> = HashMap::new();
        for shift in shifts() {
            *counts.entry(shift).or_default() += 1;
        }
        // A printer adds no space, or one after a number or a sign. More means that a block was dedented since.
        let (usual, count) = counts.into_iter().max_by_key(|(shift, count)| {
            let is_natural = matches!(shift, 0 | 1) && *count > 1;
            (is_natural, *count, *shift)
        })?;
        let mut paddings = pairs
            .iter()
            .filter(|pair| self.shift(pair).is_some())
            .map(|pair| pair.prefix.padding);
        let padding = paddings.next();
        let is_trimmed =
            paddings.all(|other| Some(other) == padding) && count * 5 < shifts().count() * 4;
        let has_tab = |pair: &Pair| self.text.line(pair.index).starts_with('\t');
        let lost_tab = |pair: &Pair| {
            !self
                .received
                .line(pair.received)
                .ends_with(self.text.line(pair.index))
        };
        let is_expanded =
            pairs.iter().any(has_tab) && pairs.iter().filter(|pair| has_tab(pair)).all(lost_tab);
        if is_trimmed || is_expanded {
            return None;
        }
        Some(usual)
    }
}
