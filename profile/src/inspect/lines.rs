//! The lines of a file that reached a model, as far as `tools` streams bound them.

use std::path::Path;

use super::{coverage::StreamIndex, supply::Supply};
use crate::{
    line_set::LineSet,
    report::Claim,
    vocabulary::{Delivery, Role, Scope, Timing},
};

/// An upper bound on the lines returned.
pub(super) struct Returned {
    pub lines: LineSet,
    /// The file's line count, if it is known and never changed.
    pub total: Option<u64>,
}

/// How a claim compares with the lines returned.
pub(super) enum Fit {
    Covered,
    /// Of this many lines claimed, only so many were returned.
    Short {
        claimed: u64,
        returned: u64,
    },
    Untold,
}

/// The bound, or the reason why there is none. `streams` are those of one worker.
pub(super) fn returned<'a, 's>(
    streams: &[&StreamIndex<'a>],
    path: &Path,
    supplies: impl Iterator<Item = &'s Supply<'s>>,
) -> Result<Returned, &'a str> {
    let supplies =
        Vec::from_iter(supplies.filter(|supply| supply.handoff.timing == Timing::Contemporaneous));
    let events = Vec::from_iter(
        streams
            .iter()
            .filter_map(|stream| stream.seen(path))
            .flat_map(|seen| &seen.returned),
    );
    let mut totals = supplies
        .iter()
        .map(|supply| supply.file.lines)
        .chain(events.iter().filter_map(|event| event.total));
    let total = totals
        .next()
        .filter(|first| totals.all(|total| total == *first));
    let last_line = total.unwrap_or(u64::MAX);
    let ranges = events.iter().flat_map(|event| &event.lines);
    let lines = LineSet::from_ranges(ranges.map(|[first, last]| [*first, last_line.min(*last)]));
    // No other route can add to all of a file.
    if lines.ranges() == [[1, last_line]] {
        return Ok(Returned { lines, total });
    }
    let first_gap = streams.iter().find_map(|stream| stream.first_gap());
    let in_prompt = supplies.iter().find_map(|supply| route_by_delivery(supply));
    match first_gap.or_else(|| route(streams, path)).or(in_prompt) {
        Some(reason) => Err(reason),
        None => Ok(Returned { lines, total }),
    }
}

/// A way for a supplied file's content to have come without any tool.
fn route_by_delivery(supply: &Supply) -> Option<&'static str> {
    if supply
        .item
        .is_some_and(|item| item.role == Role::Instructions)
    {
        return Some("instructions");
    }
    if supply.item.is_some_and(|item| item.quoted) || supply.file.delivery != Delivery::Path {
        return Some("prompt");
    }
    None
}

/// A way for a file's content to have come that no stream could follow.
pub(super) fn route<'a>(streams: &[&StreamIndex<'a>], path: &Path) -> Option<&'a str> {
    streams.iter().find_map(|stream| {
        stream
            .seen(path)
            .and_then(|seen| seen.routes.first().copied())
            .or(stream.route)
    })
}

impl Returned {
    pub fn fit(&self, claim: &Claim) -> Fit {
        let Some(total @ 1..) = self.total else {
            return Fit::Untold;
        };
        let whole_file = LineSet::from_ranges([[1, total]]);
        let mut wanted = whole_file.clone();
        let mut is_exact = true;
        if claim.scope != Scope::Full {
            let numbered = claim.sections.iter().filter_map(|section| section.lines);
            wanted = LineSet::from_ranges(numbered.map(|[first, last]| [first, last.min(total)]));
            is_exact = claim.sections.iter().all(|section| section.lines.is_some());
        }
        let claimed = wanted.count();
        let returned = wanted.intersection(&self.lines).count();
        if returned < claimed || self.lines.is_empty() {
            Fit::Short { claimed, returned }
        } else if (is_exact && claimed > 0) || self.lines == whole_file {
            Fit::Covered
        } else {
            Fit::Untold
        }
    }
}
