//! Finds a file's runs in the received lines that no named file explains.

use std::path::Path;

use foldhash::{HashMap, HashMapExt, HashSet};

use crate::{
    by_ending::ByEnding,
    catalog::{Catalog, FileId},
    credits::{Credits, Offer},
    file_text::FileText,
    filter::Filter,
    letters,
    names::Names,
    received::{LineId, PieceKind, Received},
    run::{Aligner, Run, STRONG_RUN_LINES},
};

/// Lines are looked up by this many of their last bytes. A telling line has as many.
const TAIL_BYTES: usize = letters::TELLING_LETTERS;
/// How many places a line is tried in, and how often one file may try the same text. They keep the work linear.
const MAX_PLACES: usize = 8;
const MAX_REPEATS: usize = 4;
/// Where the text seems to be another file's, a run needs this many telling lines, or to be all of its file.
pub const LONG_RUN_LINES: usize = 20;

/// The lines that are left.
pub struct Leftovers<'a> {
    received: &'a Received,
    names: &'a Names,
    catalog: &'a Catalog,
    sorted: ByEnding<'a>,
    tails: Filter,
    /// For each piece, whether a named file explains some of it.
    has_named_run: Vec<bool>,
}

/// The hashes of a line's tail, and of twice as much if it has that.
fn tail_hashes(line: &str) -> Option<[u64; 2]> {
    let (start, tail) = line.as_bytes().split_last_chunk::<TAIL_BYTES>()?;
    let before = start.last_chunk::<TAIL_BYTES>().map_or(0, Filter::hash);
    let hash = Filter::hash(tail);
    Some([hash, hash ^ before.rotate_left(32)])
}

impl<'a> Leftovers<'a> {
    pub fn new(
        received: &'a Received,
        names: &'a Names,
        catalog: &'a Catalog,
        credits: &Credits,
    ) -> Self {
        Self::unless(received, names, catalog, |line| credits.is_settled(line))
    }

    /// Takes in the lines that other files explain too.
    pub fn all(received: &'a Received, names: &'a Names, catalog: &'a Catalog) -> Self {
        Self::unless(received, names, catalog, |_| false)
    }

    fn unless(
        received: &'a Received,
        names: &'a Names,
        catalog: &'a Catalog,
        is_settled: impl Fn(LineId) -> bool,
    ) -> Self {
        let mut left = Vec::new();
        let mut has_named_run = Vec::new();
        for piece in received.pieces() {
            has_named_run.push(piece.lines.clone().any(&is_settled));
            if piece.kind != PieceKind::Input {
                let is_left = |line: &LineId| {
                    !is_settled(*line)
                        && !names.starts_with_path(*line)
                        && received.line_length(*line) >= TAIL_BYTES
                };
                left.extend(piece.lines.clone().filter(is_left));
            }
        }
        let mut tails = Filter::with_capacity(left.len() * 3);
        for line in &left {
            for hash in tail_hashes(received.line(*line)).into_iter().flatten() {
                tails.insert(hash);
            }
        }
        Self {
            received,
            names,
            catalog,
            sorted: ByEnding::new(received, left),
            tails,
            has_named_run,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }

    fn lines_ending_with(&self, core: &'a str) -> impl Iterator<Item = LineId> {
        let is_likely =
            tail_hashes(core).is_some_and(|[_, longest]| self.tails.may_contain(longest));
        is_likely
            .then(|| self.sorted.ending_with(core))
            .into_iter()
            .flatten()
    }

    pub fn offers(&self, file: FileId, text: &FileText) -> Vec<Offer> {
        let mut offers = Vec::new();
        let mut tries: HashMap<&str, usize> = HashMap::new();
        // The pairs of the runs that were tried: a received line, and the index of the file's line.
        let mut tried: HashSet<(LineId, u32)> = HashSet::default();
        for (index, core) in text.cores().enumerate() {
            let mut places = self.lines_ending_with(core).take(MAX_PLACES).peekable();
            if places.peek().is_none() || !letters::is_telling(core) {
                continue;
            }
            let count = tries.entry(core).or_default();
            *count += 1;
            if *count > MAX_REPEATS {
                continue;
            }
            for line in places {
                if tried.contains(&(line, index as u32)) {
                    continue;
                }
                let piece_index = self.received.piece_index(line);
                let piece = &self.received.pieces()[piece_index];
                let aligner = Aligner {
                    received: self.received,
                    scope: piece.lines.clone(),
                    in_diff: piece.has_diff,
                    file,
                    text,
                };
                let Some(run) = aligner.grow(line, index) else {
                    continue;
                };
                if run.telling_lines > 1 {
                    tried.extend(run.pairs());
                }
                if self.is_credible(&run, text, piece_index) {
                    offers.push(Offer::unnamed(run));
                }
            }
        }
        offers
    }

    fn is_credible(&self, run: &Run, text: &FileText, piece: usize) -> bool {
        if run.telling_lines < STRONG_RUN_LINES || (run.has_removed_lines && !run.is_confirmed) {
            return false;
        }
        let is_whole = run.indices.len() == text.line_count();
        if self.may_have_moved(run, piece, is_whole) {
            return false;
        }
        if is_whole || run.telling_lines >= LONG_RUN_LINES {
            return true;
        }
        // Files of one project share stretches: imports, or the set-up of their tests.
        let lines = &self.received.pieces()[piece].lines;
        let is_cut_from_more = run.span.start > lines.start || run.span.end < lines.end;
        let seems_anothers = self.has_named_run[piece]
            || self.received.pieces()[piece].has_diff && !run.is_confirmed
            || run.is_renumbered
            || (run.is_confirmed && is_cut_from_more && self.is_amid_listing(run));
        !seems_anothers
    }

    /// Whether the call asked for another file of the same kind. Then the run is likely to be code that has moved
    /// out of that file since. A script that is still there may well print all of another.
    fn may_have_moved(&self, run: &Run, piece: usize, is_whole: bool) -> bool {
        let path = self.catalog.path(run.file);
        let spelled = &self.names.spelled[piece];
        let is_named = spelled.iter().any(|other| path.ends_with(&*other.name));
        let is_in_hunk = run.is_confirmed && self.received.pieces()[piece].has_diff;
        if is_named || is_in_hunk {
            return false;
        }
        // Files of every kind may start with the same licence.
        let is_header = run.indices.start == 0 && !is_whole && run.telling_lines < LONG_RUN_LINES;
        if is_header && !spelled.is_empty() {
            return true;
        }
        spelled.iter().any(|other| {
            let is_same_kind = Path::new(&*other.name).extension() == path.extension();
            is_same_kind && !(other.is_present && is_whole)
        })
    }

    /// Whether the numbers of a listing go on after a run, with lines that its file does not have.
    fn is_amid_listing(&self, run: &Run) -> bool {
        run.span.end < self.received.line_count()
            && crate::prefix::split_listing_number(self.received.line(run.span.end)).0
                == Some(run.indices.end as u64 + 1)
    }
}
