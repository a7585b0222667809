//! Finds a file's runs in the received lines that are said to be about it.

use std::{cell::OnceCell, ops::Range, path::Path};

use foldhash::{HashMap, HashMapExt, HashSet};

use crate::{
    catalog::FileId,
    credits::Offer,
    file_text::FileText,
    letters,
    letters::{MIN_NEEDLE_LETTERS, TELLING_LETTERS},
    names::{Basis, Names, Scope},
    prefix,
    received::{LineId, Received},
    run::{Aligner, Run, STRONG_RUN_LINES},
};

/// A line that its file has more often than this starts no run. It can still be part of one.
const MAX_REPEATS: usize = 32;
const MAX_PREFIX_BYTES: usize = 400;
const MAX_NUMBERS: usize = 100;
/// How far a run may reach back into the one before. It keeps the work linear in a file that repeats itself.
const MAX_OVERLAP: LineId = 64;
/// How many lines that tell nothing may have joined a run's edge by chance.
const MAX_CHANCE_LINES: usize = 3;
/// Two texts that end differently are told apart by this many bytes, with no hashing of the rest.
const TAIL_BYTES: usize = 4;

/// One file's lines, by their text.
struct LineTable<'a> {
    indices: HashMap<&'a str, Vec<usize>>,
    tails: HashSet<&'a [u8]>,
    has_telling_line: bool,
}

impl<'a> LineTable<'a> {
    fn new(text: &'a FileText) -> Self {
        let mut table = Self {
            indices: HashMap::with_capacity(text.line_count()),
            tails: HashSet::default(),
            has_telling_line: text.cores().any(letters::is_telling),
        };
        for (index, core) in text.cores().enumerate() {
            if let Some(tail) = core.as_bytes().last_chunk::<TAIL_BYTES>() {
                table.indices.entry(core).or_default().push(index);
                table.tails.insert(tail);
            }
        }
        table
    }

    /// The indices of the longest line that `received` ends with.
    fn lines_ending(&self, received: &str) -> &[usize] {
        let bytes = received.as_bytes();
        if !bytes
            .last_chunk::<TAIL_BYTES>()
            .is_some_and(|tail| self.tails.contains(&tail[..]))
        {
            return &[];
        }
        for start in 0..bytes.len().min(MAX_PREFIX_BYTES) {
            let is_inside_word = start > 0 && bytes[start - 1].is_ascii_alphabetic();
            if is_inside_word || bytes[start].is_ascii_whitespace() {
                continue;
            }
            if let Some(indices) = received
                .get(start..)
                .and_then(|rest| self.indices.get(rest))
            {
                return indices;
            }
        }
        &[]
    }
}

pub struct NamedSearch<'a> {
    received: &'a Received,
    names: &'a Names,
    file: FileId,
    path: &'a Path,
    text: &'a FileText<'a>,
    trimmed: Range<usize>,
    /// Many a named file is only listed, or is read with numbers, and needs none.
    table: OnceCell<LineTable<'a>>,
}

impl<'a> NamedSearch<'a> {
    pub fn offers(
        received: &'a Received,
        names: &'a Names,
        file: FileId,
        path: &'a Path,
        text: &'a FileText<'a>,
    ) -> Vec<Offer> {
        let search = Self {
            received,
            names,
            file,
            path,
            text,
            trimmed: text.trimmed(),
            table: OnceCell::new(),
        };
        let scopes = names.scopes.get(&file).into_iter().flatten();
        scopes.flat_map(|scope| search.offers_in(scope)).collect()
    }

    fn table(&self) -> &LineTable<'a> {
        self.table.get_or_init(|| LineTable::new(self.text))
    }

    fn offers_in(&self, scope: &Scope) -> Vec<Offer> {
        let piece = &self.received.pieces()[self.received.piece_index(scope.lines.start)];
        let mut aligner = Aligner {
            received: self.received,
            scope: piece.lines.clone(),
            in_diff: piece.has_diff,
            file: self.file,
            text: self.text,
        };
        let mut runs: Vec<Run> = Vec::new();
        let starts = match scope.basis {
            Basis::CrowdedCall(place) => Some(self.names.crowded[place].starts(self.text)),
            _ => None,
        };
        let next_start = |from: LineId| match &starts {
            Some(starts) => starts
                .get(starts.partition_point(|start| *start < from))
                .copied(),
            None => (from < scope.lines.end).then_some(from),
        };
        let mut from = scope.lines.start;
        while let Some(line) = next_start(from) {
            aligner.scope.start = line.saturating_sub(MAX_OVERLAP).max(piece.lines.start);
            if runs
                .last()
                .is_none_or(|last| last.span.end < aligner.scope.start)
            {
                aligner.scope.start = runs.last().map_or(piece.lines.start, |last| last.span.end);
            }
            let is_cut = runs
                .last()
                .is_some_and(|last| self.is_start_of_next_line(last, line));
            let is_anothers = scope.basis != Basis::LineStart && self.names.starts_with_path(line);
            let found = if is_cut || is_anothers {
                Vec::new()
            } else {
                self.runs_through(&aligner, line, scope)
            };
            from = found
                .iter()
                .map(|run| run.span.end)
                .max()
                .unwrap_or(line + 1);
            runs.extend(found);
        }
        // Among so many names, a number is no sign of which lines were asked for.
        let numbers = if starts.is_some() {
            Vec::new()
        } else {
            self.numbers_in_call(&piece.origin.arguments)
        };
        for run in &mut runs {
            self.trim_to_call(run, &numbers);
        }
        let is_asked_for = |run: &Run| numbers.contains(&self.text.number(run.indices.start));
        let strong = Vec::from_iter(
            runs.iter()
                .filter(|run| run.telling_lines >= STRONG_RUN_LINES),
        );
        let offered = runs
            .iter()
            .filter(|run| is_asked_for(run) || is_in_order(run, &strong));
        offered
            .map(|run| Offer::named(run.clone(), is_asked_for(run)))
            .collect()
    }

    /// The numbers that may be lines that the call asked for. Those in the file's own path are not.
    fn numbers_in_call(&self, arguments: &str) -> Vec<u64> {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let is_in_word = |c: char| !c.is_whitespace() && !matches!(c, '"' | '\'');
        let mut numbers = Vec::new();
        for mut part in arguments.split(&*name) {
            if part.ends_with('/') {
                part = part.trim_end_matches(is_in_word);
            }
            numbers.extend(prefix::integers(part.as_bytes()).take(MAX_NUMBERS - numbers.len()));
        }
        numbers
    }

    /// Whether a host cut the output in the line after `run`. What is left of that line may look like a shorter one.
    fn is_start_of_next_line(&self, run: &Run, line: LineId) -> bool {
        if run.span.end != line
            || run.indices.end == self.text.line_count()
            || run.indices.len() < 2
        {
            return false;
        }
        let start = self.received.line(line).trim_ascii_start();
        let next = self.text.core(run.indices.end);
        start.len() < next.len() && next.starts_with(start)
    }

    /// The best runs that have this received line. There are several if the file repeats itself.
    fn runs_through(&self, aligner: &Aligner, line: LineId, scope: &Scope) -> Vec<Run> {
        let received = self.received.line(line);
        let mut runs: Vec<Run> = Vec::new();
        let head = &received.as_bytes()[..received.len().min(MAX_PREFIX_BYTES)];
        for number in prefix::integers(head) {
            let index = (number as usize).wrapping_sub(1);
            if index < self.text.line_count()
                && aligner
                    .prefix(line, index)
                    .is_some_and(|p| p.gives_number(number))
            {
                runs.extend(aligner.grow(line, index));
            }
        }
        // A line's number and its telling text agree by chance too seldom to look further.
        if !runs.iter().any(|run| run.telling_lines > 0) {
            let indices = self.table().lines_ending(received);
            if indices.len() <= MAX_REPEATS {
                runs.extend(
                    indices
                        .iter()
                        .filter_map(|index| aligner.grow(line, *index)),
                );
            }
            runs.extend(self.whole_file_from(aligner, line, scope));
            if runs.is_empty() {
                runs.extend(self.hunk_from(aligner, line, scope));
            }
        }
        runs.retain(|run| self.is_credible(aligner, run, scope));
        for run in &mut runs {
            // What follows a heading may be the lines of a file that is not here.
            let is_slight = run.letters < MIN_NEEDLE_LETTERS && scope.basis == Basis::Heading;
            run.is_doubtful |= is_slight || self.is_amid_other_version(aligner, run);
        }
        let best = runs.iter().map(Offer::weight).max();
        runs.retain(|run| Some(Offer::weight(run)) == best);
        runs.dedup();
        runs
    }

    /// A hunk of `git diff -U0` may add only a `}`, which starts no run and would be ruled out with its neighbours.
    fn hunk_from(&self, aligner: &Aligner, line: LineId, scope: &Scope) -> Option<Run> {
        if scope.basis != Basis::Heading
            || prefix::diff_side(self.received.line(line)) != Some(prefix::Side::New)
        {
            return None;
        }
        let index = (aligner.number_in_hunk(line, prefix::Side::New)? as usize).checked_sub(1)?;
        if index >= self.text.line_count() {
            return None;
        }
        aligner.grow(line, index)
    }

    /// A file may have no line that can start a run, because all are very short or the same. A host may trim its ends.
    fn whole_file_from(&self, aligner: &Aligner, line: LineId, scope: &Scope) -> Option<Run> {
        let count = self.trimmed.len();
        let above = line
            .checked_sub(1)
            .filter(|above| scope.lines.contains(above));
        let is_repeat =
            above.is_some_and(|above| self.received.line(above) == self.received.line(line));
        if count == 0 || count > (scope.lines.end - line) as usize || is_repeat {
            return None;
        }
        aligner
            .grow(line, self.trimmed.start)
            .filter(|run| run.indices.end >= self.trimmed.end)
    }

    fn is_credible(&self, aligner: &Aligner, run: &Run, scope: &Scope) -> bool {
        if run.telling_lines >= STRONG_RUN_LINES {
            return true;
        }
        let Some(prefix) = aligner.prefix(run.span.start, run.indices.start) else {
            return false;
        };
        if run.is_confirmed {
            let is_only_a_number = run.bytes == 1 && prefix.could_be_prose();
            return !is_only_a_number;
        }
        if !prefix.is_usual(scope.basis == Basis::LineStart) || run.has_removed_lines {
            return false;
        }
        if run.telling_lines > 0 || run.letters >= 2 * TELLING_LETTERS {
            return true;
        }
        let is_exact = !run.is_renumbered && scope.basis != Basis::Heading;
        is_exact && !self.table().has_telling_line
    }

    /// Whether a listing goes on around a run with lines that the file no longer has. A `}` there agrees by chance.
    fn is_amid_other_version(&self, aligner: &Aligner, run: &Run) -> bool {
        let is_listed_as = |line: Option<LineId>, number: usize| {
            let listed = line
                .filter(|line| aligner.scope.contains(line))
                .map(|line| self.received.line(line));
            listed.and_then(|line| prefix::split_listing_number(line).0) == Some(number as u64)
        };
        run.is_confirmed
            && run.telling_lines == 0
            && run.letters < 2 * TELLING_LETTERS
            && (is_listed_as(run.span.start.checked_sub(1), run.indices.start)
                || is_listed_as(Some(run.span.end), run.indices.end + 1))
    }

    /// In `sed -n 1,9p A; echo`, the blank line may equal line 10. The call's own numbers tell where the run ends.
    fn trim_to_call(&self, run: &mut Run, numbers: &[u64]) {
        let whole_file = 0..self.text.line_count();
        if run.is_confirmed || run.is_renumbered || run.indices == whole_file {
            return;
        }
        let is_asked_for = |index: &usize| numbers.contains(&self.text.number(*index));
        let edge = |inward: &mut dyn Iterator<Item = usize>| {
            for index in inward.take(MAX_CHANCE_LINES + 1) {
                if is_asked_for(&index) {
                    return Some(index);
                }
                if letters::count(self.text.core(index)) > 0 {
                    break;
                }
            }
            None
        };
        let mut kept = run.indices.clone();
        if kept.start > 0 {
            kept.start = edge(&mut kept.clone()).unwrap_or(kept.start);
        }
        kept.end = edge(&mut kept.clone().rev()).map_or(kept.end, |last| last + 1);
        if kept != run.indices {
            run.retain(|_, index| kept.contains(&(index as usize)));
        }
    }
}

/// Whether a short run lies where the strong runs around it say that it should.
///
/// In a listing of an older version, a line that is gone may have a twin elsewhere in the file.
fn is_in_order(run: &Run, strong: &[&Run]) -> bool {
    if run.is_confirmed || run.telling_lines >= STRONG_RUN_LINES {
        return true;
    }
    let next = strong.partition_point(|other| other.span.start < run.span.start);
    let is_after_previous = next == 0 || strong[next - 1].indices.end <= run.indices.start;
    let is_before_next = strong
        .get(next)
        .is_none_or(|next| run.indices.end <= next.indices.start);
    is_after_previous && is_before_next
}
