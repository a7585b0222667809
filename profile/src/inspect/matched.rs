//! How a claim compares with the lines that were found in the text which a model received.

use super::Observed;
use crate::{
    event::{MatchedLines, PathRoute},
    line_set::LineSet,
    report::Claim,
    vocabulary::Scope,
};

/// So many lines must be ruled out by their own text to contradict a claim, where some text is unexplained.
const TELLING_LINES: u64 = 3;
/// The reasons for undecided lines which do not suggest that any of the file came.
const TELLS_NOTHING: &str = "tells_nothing";
const ELSEWHERE: &str = "elsewhere";

/// A claim that more than was shown contradicts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Shortfall {
    pub claimed: u64,
    /// How many of the claimed lines were shown, and how many are undecided.
    pub shown: u64,
    pub undecided: u64,
    pub total: u64,
}

pub(super) fn shows_own_lines(entry: &PathRoute) -> bool {
    let has_lines = entry.matched.as_ref().is_some_and(|m| !m.shown.is_empty());
    has_lines && entry.route.task.is_none()
}

fn all_lines(matched: &MatchedLines) -> LineSet {
    let decided = matched.shown.iter().chain(&matched.not_shown);
    LineSet::from_ranges(decided.chain(&matched.undecided).copied())
}

pub(super) fn last_line(matched: &MatchedLines) -> u64 {
    all_lines(matched)
        .ranges()
        .last()
        .map_or(0, |[_, last]| *last)
}

fn count_among(lines: &LineSet, stored: impl Into<LineSet>) -> u64 {
    lines.intersection(&stored.into()).count()
}

/// The file's lines that a claim gives by number, or as `full`.
fn claimed_lines(claim: &Claim, matched: &MatchedLines) -> LineSet {
    let all = all_lines(matched);
    if claim.scope == Scope::Full {
        return all;
    }
    let numbered = LineSet::from_ranges(claim.sections.iter().filter_map(|section| section.lines));
    all.intersection(&numbered)
}

/// Fills in a `tools` entry. `first_gap` is why the stream may lack some of what the model received.
pub(super) fn describe(matched: &MatchedLines, first_gap: Option<&str>, observed: &mut Observed) {
    let first_reason = matched.reasons.first().map(String::as_str);
    if matched.digest.is_none() {
        observed.lines = None;
        observed.reason = Some(first_gap.or(first_reason).unwrap_or("no_lines").to_owned());
        return;
    }
    let not_shown = match first_gap {
        Some(_) => Vec::new(),
        None => matched.not_shown.clone(),
    };
    let all = all_lines(matched);
    if not_shown.is_empty() && LineSet::from(&matched.shown) != all {
        observed.lines = None;
        observed.reason = Some(first_gap.or(first_reason).unwrap_or("undecided").to_owned());
    } else {
        observed.lines = Some(all.without(&LineSet::from(&not_shown)).ranges().to_vec());
        observed.reason = None;
    }
    let undecided = all
        .without(&LineSet::from(&matched.shown))
        .without(&LineSet::from(&not_shown));
    if !undecided.is_empty() {
        observed.undecided = undecided.ranges().to_vec();
        observed
            .undecided_because
            .extend(first_gap.map(str::to_owned));
        observed
            .undecided_because
            .extend(matched.reasons.iter().cloned());
    }
    observed.shown = Some(matched.shown.clone());
    observed.not_shown = Some(not_shown);
    observed.digest = matched.digest;
}

/// Whether every line that a claim could be about was shown, but for blank ones that a host may have trimmed.
pub(super) fn supports(matched: &MatchedLines, claim: &Claim) -> bool {
    let is_numbered = claim.sections.iter().all(|section| section.lines.is_some());
    let mut lines = claimed_lines(claim, matched);
    if !is_numbered || lines.is_empty() {
        lines = all_lines(matched);
    }
    let lines = lines.without(&LineSet::from(&matched.blank));
    !lines.is_empty() && count_among(&lines, &matched.shown) == lines.count()
}

/// By how much a claim exceeds the lines shown, if enough is missing to be sure of that.
///
/// What `others` were shown, or may have been, is not held against it.
pub(super) fn shortfall(
    matched: &MatchedLines,
    claim: &Claim,
    others: &[&MatchedLines],
) -> Option<Shortfall> {
    let all = all_lines(matched);
    let claimed = claimed_lines(claim, matched);
    // A section with no numbers could be anywhere, so only the absence of the whole file contradicts it.
    let wanted = if claimed.is_empty() { &all } else { &claimed };
    let excused = others
        .iter()
        .flat_map(|other| [&other.shown, &other.undecided, &other.blank])
        .flatten();
    let absent = LineSet::from(&matched.not_shown).without(&LineSet::from_ranges(excused.copied()));
    let missing = wanted.intersection(&absent);
    if missing.without(&LineSet::from(&matched.blank)).is_empty() {
        return None;
    }
    let telling = count_among(&missing, &matched.telling);
    let is_all_missing = missing == *wanted;
    let has_weight = if claimed.is_empty() {
        is_all_missing && (telling > 0 || matched.conclusive)
    } else {
        matched.conclusive || telling >= TELLING_LINES || (is_all_missing && telling > 0)
    };
    if !has_weight {
        return None;
    }
    Some(Shortfall {
        claimed: claimed.count(),
        shown: count_among(&claimed, &matched.shown),
        undecided: count_among(&claimed, &matched.undecided),
        total: all.count(),
    })
}

/// Whether nothing suggests that any of the file came, as this file or as another.
pub(super) fn has_no_trace(matched: &MatchedLines) -> bool {
    matched.shown.is_empty() && matched.reasons.iter().all(|reason| reason == TELLS_NOTHING)
}

/// Whether no line came as a line of this file. Some may have come as another's.
pub(super) fn has_no_lines(matched: &MatchedLines) -> bool {
    let is_harmless = |reason: &String| [TELLS_NOTHING, ELSEWHERE].contains(&reason.as_str());
    let is_ruled_out = matched.undecided.is_empty() || !matched.not_shown.is_empty();
    matched.shown.is_empty() && matched.reasons.iter().all(is_harmless) && is_ruled_out
}

/// How many lines were shown and how many there are, if the end of the file is known to have been left off.
pub(super) fn cut(matched: &MatchedLines) -> Option<(u64, u64)> {
    let [_, last_shown] = *matched.shown.last()?;
    let [_, last_absent] = *matched.telling.last()?;
    if last_absent < last_shown {
        return None;
    }
    Some((
        LineSet::from(&matched.shown).count(),
        all_lines(matched).count(),
    ))
}
