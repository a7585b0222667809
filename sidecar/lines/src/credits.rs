//! Credits each received line once, to the best run that has it. A tie credits nothing.

use fixedbitset::FixedBitSet;

use crate::{
    letters,
    received::{LineId, Received},
    run::{Run, STRONG_RUN_LINES},
};

/// A named file is likelier than a copy of it that matches somewhat better, as an unedited one would.
const NAMED_FACTOR: u64 = 4;
const CONFIRMED_FACTOR: u64 = 2;

/// A run, and how good an explanation of its received lines it is.
pub struct Offer {
    pub run: Run,
    score: u64,
}

impl Offer {
    /// What a run is worth, whoever names its file.
    pub fn weight(run: &Run) -> u64 {
        if run.is_doubtful {
            return 0;
        }
        let factor = if run.is_confirmed {
            CONFIRMED_FACTOR
        } else {
            1
        };
        run.bytes as u64 * factor
    }

    /// `is_asked_for` says that the call has the number of its first line, which breaks a tie.
    pub fn named(run: Run, is_asked_for: bool) -> Self {
        let score = Self::weight(&run) * NAMED_FACTOR + u64::from(is_asked_for);
        Self { run, score }
    }

    pub fn unnamed(run: Run) -> Self {
        let score = Self::weight(&run);
        Self { run, score }
    }
}

/// The best offer for a received line. There is one for each line, so it is packed into 32 bits.
#[derive(Clone, Copy)]
struct Best(u32);

impl Best {
    const NONE: Self = Self(u32::MAX);
    const TIED: u32 = 1 << 31;

    /// The offer's place among all of them.
    fn holder(self) -> Option<usize> {
        if self.0 == Self::NONE.0 {
            return None;
        }
        Some((self.0 & !Self::TIED) as usize)
    }

    /// The same, unless another offer is as good.
    fn sole_holder(self) -> Option<usize> {
        if self.0 & Self::TIED != 0 {
            return None;
        }
        self.holder()
    }
}

pub struct Credits {
    offers: Vec<Offer>,
    best: Vec<Best>,
}

/// The runs that won, cut to the lines that they won.
pub struct Credited {
    pub runs: Vec<Run>,
    /// For each received line, whether it needs no further explanation.
    pub is_explained: FixedBitSet,
    /// For each received line, whether a run has only a part of it: its end, or a string in it.
    pub is_explained_by_part: FixedBitSet,
}

impl Credits {
    pub fn new(received: &Received) -> Self {
        Self {
            offers: Vec::new(),
            best: vec![Best::NONE; received.line_count() as usize],
        }
    }

    /// The order of offers makes no difference.
    pub fn offer(&mut self, offer: Offer) {
        let place = self.offers.len() as u32;
        let mut wins_a_line = false;
        for (line, _) in offer.run.pairs() {
            let best = &mut self.best[line as usize];
            if let Some(holder) = best.holder() {
                let rival = &self.offers[holder];
                if rival.score == offer.score && !is_same_reading(&rival.run, &offer.run) {
                    best.0 |= Best::TIED;
                }
                if rival.score >= offer.score {
                    continue;
                }
            }
            *best = Best(place);
            wins_a_line = true;
        }
        if wins_a_line {
            self.offers.push(offer);
        }
    }

    /// Whether a line is in a run so good that no other file need be tried for it.
    pub fn is_settled(&self, line: LineId) -> bool {
        let Some(holder) = self.best[line as usize].holder() else {
            return false;
        };
        let run = &self.offers[holder].run;
        (run.is_confirmed && !run.is_doubtful) || run.telling_lines >= STRONG_RUN_LINES
    }

    pub fn finish(self, received: &Received) -> Credited {
        let is_sole = |line: LineId| self.best[line as usize].sole_holder().is_some();
        // A string in a line of one file is part of that line, and shows nothing of another file.
        let mut is_quoted = FixedBitSet::with_capacity(self.best.len());
        for unescaped in received.unescaped() {
            if is_sole(unescaped.source) || is_quoted[unescaped.source as usize] {
                for line in unescaped.lines.clone() {
                    is_quoted.insert(line as usize);
                }
            }
        }
        let mut runs = Vec::new();
        let mut is_explained = is_quoted.clone();
        let mut is_explained_by_part = FixedBitSet::with_capacity(self.best.len());
        for (place, offer) in self.offers.into_iter().enumerate() {
            let mut run = offer.run;
            let is_won = |line: LineId| {
                self.best[line as usize].sole_holder() == Some(place) && !is_quoted[line as usize]
            };
            let lost_some = !run.pairs().all(|(line, _)| is_won(line));
            run.retain(|line, _| is_won(line));
            // What a better run leaves over, such as a blank line at its edge, is no evidence.
            let has_weight = || {
                run.pairs()
                    .any(|(line, _)| letters::is_telling(received.line(line)))
            };
            if run.segments.is_empty() || (lost_some && !run.is_confirmed && !has_weight()) {
                continue;
            }
            for (line, _) in run.pairs() {
                is_explained.set(line as usize, !run.is_doubtful);
                is_explained_by_part.set(line as usize, run.has_prefix);
            }
            runs.push(run);
        }
        // A line that held a file's lines as strings is accounted for by those strings, matched or not.
        for unescaped in received.unescaped().iter().rev() {
            let source = unescaped.source as usize;
            let mut strings = unescaped.lines.clone();
            if !is_explained[source] && strings.any(|line| is_explained[line as usize]) {
                is_explained.insert(source);
                is_explained_by_part.insert(source);
            }
        }
        Credited {
            runs,
            is_explained,
            is_explained_by_part,
        }
    }
}

/// One run can be found twice, from the call's name and from a heading.
fn is_same_reading(a: &Run, b: &Run) -> bool {
    a.file == b.file && a.span == b.span && a.indices == b.indices
}
