//! The result of a call that names very many files. Each of them is looked for only where one of its rare lines stands.

use std::ops::Range;

use foldhash::HashMap;

use crate::{
    file_text::FileText,
    filter::Filter,
    letters::TELLING_LETTERS,
    received::{LineId, Received},
};

/// With more files than this, to go through the whole result for each would take time as their square.
pub const MAX_UNCROWDED_FILES: usize = 64;
/// With more than this, even a file that has no rare line is not looked for line by line.
const MAX_SCANNED_FILES: usize = 256;
/// A line whose ending stands in more places than this is not rare.
const MAX_PLACES: usize = 16;

pub struct Crowded {
    pub lines: Range<LineId>,
    files: usize,
    by_ending: HashMap<u64, Vec<LineId>>,
}

fn ending(line: &str) -> Option<u64> {
    line.as_bytes()
        .last_chunk::<TELLING_LETTERS>()
        .map(Filter::hash)
}

impl Crowded {
    pub fn new(received: &Received, lines: Range<LineId>, files: usize) -> Self {
        let mut by_ending: HashMap<u64, Vec<LineId>> = HashMap::default();
        for line in lines.clone() {
            if let Some(hash) = ending(received.line(line)) {
                by_ending.entry(hash).or_default().push(line);
            }
        }
        Self {
            lines,
            files,
            by_ending,
        }
    }

    /// The lines from which a run of this file may be grown, in order.
    pub fn starts(&self, text: &FileText) -> Vec<LineId> {
        let places = text
            .cores()
            .filter_map(|core| self.by_ending.get(&ending(core)?));
        let mut starts = Vec::from_iter(
            places
                .filter(|places| places.len() <= MAX_PLACES)
                .flatten()
                .copied(),
        );
        if starts.is_empty() && self.files <= MAX_SCANNED_FILES {
            starts.extend(self.lines.clone());
        }
        starts.sort_unstable();
        starts.dedup();
        starts
    }
}
