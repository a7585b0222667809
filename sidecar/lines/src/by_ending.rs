//! Received lines, sorted by their bytes from the last to the first, so that those with one ending are neighbours.

use std::ops::Range;

use crate::received::{LineId, Received};

const KEY_BYTES: usize = 16;
/// Only so much of a line's end is sorted, and of the lines that share it only so many are looked at. That keeps the work linear.
const MAX_SORTED_BYTES: usize = 256;
const MAX_FOUND: usize = 64;

pub struct ByEnding<'a> {
    received: &'a Received,
    /// Each with the key of its last bytes, which settles most comparisons with no look at the text.
    lines: Vec<(Key, LineId)>,
}

/// Some bytes of a line, backwards.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key([u32; 4]);

impl Key {
    /// Of the bytes before the last `skipped` ones.
    fn of(line: &str, skipped: usize) -> Self {
        let end = line.len().saturating_sub(skipped);
        let length = end.min(KEY_BYTES);
        let mut bytes = [0; KEY_BYTES];
        bytes[KEY_BYTES - length..].copy_from_slice(&line.as_bytes()[end - length..end]);
        let all = u128::from_le_bytes(bytes);
        Self([96, 64, 32, 0].map(|shift| (all >> shift) as u32))
    }
}

impl<'a> ByEnding<'a> {
    /// To jump about in text that has overflowed is slow. So this sorts in rounds, each of which reads the lines that are
    /// still tied in their own order, and takes their next key.
    pub fn new(received: &'a Received, lines: Vec<LineId>) -> Self {
        let with_key = |line| (Key::of(received.line(line), 0), line);
        let mut sorted = Self {
            received,
            lines: lines.into_iter().map(with_key).collect(),
        };
        let mut ties = Vec::new();
        sorted.sort(0..sorted.lines.len(), KEY_BYTES, &mut ties);
        let first_keys = Vec::from_iter(
            ties.iter()
                .map(|tie| (tie.clone(), sorted.lines[tie.start].0)),
        );
        let mut skipped = KEY_BYTES;
        while !ties.is_empty() && skipped < MAX_SORTED_BYTES {
            sorted.take_keys(&ties, skipped);
            skipped += KEY_BYTES;
            for tie in std::mem::take(&mut ties) {
                sorted.sort(tie, skipped, &mut ties);
            }
        }
        for (tie, key) in first_keys {
            for line in &mut sorted.lines[tie] {
                line.0 = key;
            }
        }
        sorted
    }

    fn take_keys(&mut self, ties: &[Range<usize>], skipped: usize) {
        let places = ties.iter().cloned().flatten();
        let mut in_order = Vec::from_iter(places.map(|place| (self.lines[place].1, place as u32)));
        in_order.sort_unstable();
        for (line, place) in in_order {
            self.lines[place as usize].0 = Key::of(self.received.line(line), skipped);
        }
    }

    /// Adds the stretches that share a key to `ties`, if they have more than the `compared` bytes.
    fn sort(&mut self, places: Range<usize>, compared: usize, ties: &mut Vec<Range<usize>>) {
        let mut start = places.start;
        let lines = &mut self.lines[places];
        lines.sort_unstable();
        for same in lines.chunk_by(|a, b| a.0 == b.0) {
            if same.len() > 1
                && same
                    .iter()
                    .any(|(_, line)| self.received.line_length(*line) > compared)
            {
                ties.push(start..start + same.len());
            }
            start += same.len();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// The first few of them.
    pub fn ending_with(&self, end: &'a str) -> impl Iterator<Item = LineId> {
        let own = Key::of(end, 0);
        let sorted_end = &end.as_bytes()[end.len().saturating_sub(MAX_SORTED_BYTES)..];
        let text = |line: &LineId| self.received.line(*line).as_bytes();
        let first = self.lines.partition_point(|(key, line)| {
            let by_text = || {
                text(line)
                    .iter()
                    .rev()
                    .take(MAX_SORTED_BYTES)
                    .cmp(sorted_end.iter().rev())
            };
            key.cmp(&own).then_with(by_text).is_lt()
        });
        let lines = self.lines[first..]
            .iter()
            .map(|(_, line)| *line)
            .take(MAX_FOUND);
        let alike = lines.take_while(move |line| text(line).ends_with(sorted_end));
        alike.filter(move |line| text(line).ends_with(end.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use sidelight_transcript::AgentId;

    use super::*;
    use crate::PieceKind;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_finds_the_lines_that_a_plain_search_does(lines in vec(vec(0..4_usize, 1..6), 1..40)) {
            let words = ["a", "é", "same for a while", &"the same for rather longer".repeat(5)];
            let lines = Vec::from_iter(lines.iter().map(|line| String::from_iter(line.iter().map(|word| words[*word]))));
            let mut received = Received::default();
            received.push(AgentId(0), PieceKind::Output, &Default::default(), &lines.join("\n"));
            let sorted = ByEnding::new(&received, (0..received.line_count()).collect());
            for end in &lines {
                let mut expected = Vec::from_iter((0..received.line_count()).filter(|line| received.line(*line).ends_with(end)));
                expected.sort_by_key(|line| Vec::from_iter(received.line(*line).bytes().rev().take(MAX_SORTED_BYTES)));
                prop_assert_eq!(Vec::from_iter(sorted.ending_with(end)), expected);
            }
        }
    }
}
