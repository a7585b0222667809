//! A file as a strip, with the sections that were claimed laid over the lines or bytes that were observed.

use maud::{Markup, html};
use sidelight_profile::{
    LineSet,
    event::{KERNEL, TOOLS},
    inspect::{FileRow, Inspection, Observed, Reported, Supplied, merge_ranges},
    vocabulary::{Access, Scope, Verdict},
};

use crate::view::cells::spans;

const NOT_OPENED: &str = "not opened";

/// Parts of a file, from 0 to 1.
type Parts = Vec<[f64; 2]>;

/// What one record says of a file's extent. Nothing is drawn where `parts` is unknown.
struct Lane {
    parts: Option<Parts>,
    words: String,
    in_bytes: bool,
}

fn lane(parts: Option<Parts>, words: impl Into<String>) -> Lane {
    Lane {
        parts,
        words: words.into(),
        in_bytes: false,
    }
}

fn scaled(ranges: &[[u64; 2]], total: u64) -> Parts {
    let within = ranges.iter().filter(|[start, _]| *start < total);
    within
        .map(|range| range.map(|at| at.min(total) as f64 / total as f64))
        .collect()
}

fn scaled_lines(lines: &LineSet, total: u64) -> Parts {
    let from_zero = lines
        .ranges()
        .iter()
        .map(|[first, last]| [first.saturating_sub(1), *last]);
    scaled(&Vec::from_iter(from_zero), total)
}

/// The latest claim, over what the same worker was seen to get by then.
pub fn figure(task: &Inspection, file: &FileRow, label: Markup) -> Markup {
    let reported = file.reported.last();
    let last = reported
        .map(|reported| reported.run)
        .or(task.runs.last().map(|run| run.number))
        .unwrap_or(1);
    let worker = |number| {
        task.runs
            .iter()
            .find(|run| run.number == number)
            .map(|run| run.worker)
    };
    let counts = |run| run <= last && worker(run) == worker(last);
    let of = |source| {
        Vec::from_iter(
            file.observed
                .iter()
                .filter(|seen| seen.source == source && counts(seen.run)),
        )
    };
    let supplied = version(task, file, reported);
    let lines = supplied.map(|supplied| supplied.lines);
    let size = supplied.map(|supplied| supplied.size);

    let claim = claimed(reported, lines);
    let mut seen = observed(&of(KERNEL), &of(TOOLS), lines, size);
    if task.runs.len() > 1 {
        seen.words += &format!(
            ", for worker {} up to run {last}",
            worker(last).unwrap_or(1)
        );
    }
    // A claim over an empty strip is the picture of a lie, so it is drawn only where the inspector has found one.
    if let Some(route) = reported.and_then(other_route) {
        seen = lane(
            None,
            format!(
                "{}; its content may have come another way ({route})",
                seen.words
            ),
        );
    }
    // What happened after the report has no bearing on it.
    let is_refuted = reported.is_some_and(|reported| reported.verdict == Verdict::Contradicted);
    if reported.is_some_and(is_before_any_open) && !seen.words.starts_with(NOT_OPENED) {
        seen = lane(Some(Parts::new()), "not opened when the report came");
    }
    let mixed = seen.in_bytes
        && claim
            .parts
            .as_ref()
            .is_some_and(|parts| !parts.is_empty() && *parts != [[0.0, 1.0]]);
    html! {
        figure.refuted[is_refuted] {
            (drawing(claim.parts.as_deref().unwrap_or_default(), seen.parts.as_deref()))
            figcaption { (label) (claim.words) "; " (seen.words) @if mixed { " (lines and bytes line up only roughly)" } }
        }
    }
}

/// Whether a claim was judged by there having been no open until then.
pub fn is_before_any_open(reported: &Reported) -> bool {
    reported.basis == Access::NotOpened.as_str()
}

/// The version that a claim is about, or with no claim the latest.
fn version<'a>(
    task: &Inspection,
    file: &'a FileRow,
    reported: Option<&Reported>,
) -> Option<&'a Supplied> {
    let Some(reported) = reported else {
        return file.supplied.last();
    };
    let arrived = task
        .reports
        .iter()
        .find(|report| report.number == reported.report)?
        .recorded_at;
    let in_time = |number| {
        task.handoffs
            .iter()
            .any(|one| one.number == number && one.recorded_at <= arrived)
    };
    file.supplied.iter().rfind(|one| {
        in_time(one.handoff)
            && reported
                .claim
                .digest
                .is_none_or(|digest| digest == one.digest)
    })
}

/// Why a claim of reading stands, if that is for another reason than what was observed.
fn other_route(reported: &Reported) -> Option<&'static str> {
    let is_reading = matches!(reported.claim.scope, Scope::Full | Scope::SelectedSections);
    let by_observation = ["lines", "not_supplied"].contains(&reported.basis)
        || Access::ALL
            .iter()
            .any(|access| access.as_str() == reported.basis);
    (is_reading && reported.verdict != Verdict::Contradicted && !by_observation)
        .then_some(reported.basis)
}

fn claimed(reported: Option<&Reported>, lines: Option<u64>) -> Lane {
    let Some(claim) = reported.map(|reported| &reported.claim) else {
        return lane(None, "no claim");
    };
    let numbered = Vec::from_iter(claim.sections.iter().filter_map(|section| section.lines));
    let ranges = LineSet::from(&numbered);
    let others = if numbered.len() < claim.sections.len() {
        " and headings"
    } else {
        ""
    };
    match (claim.scope, lines) {
        (Scope::Full, _) => lane(Some(vec![[0.0, 1.0]]), "claims all"),
        (Scope::SelectedSections, _) if ranges.is_empty() => {
            lane(None, "claims parts, with no line numbers")
        }
        (Scope::SelectedSections, Some(total)) => lane(
            Some(scaled_lines(&ranges, total)),
            format!("claims lines {} of {total}{others}", spans(ranges.ranges())),
        ),
        (Scope::SelectedSections, None) => lane(
            None,
            format!("claims lines {}{others}", spans(ranges.ranges())),
        ),
        (Scope::IntegrityCheckOnly | Scope::NotRead | Scope::ReusedPrior, _) => {
            lane(None, "claims no reading here")
        }
    }
}

fn observed(
    kernel: &[&Observed],
    tools: &[&Observed],
    lines: Option<u64>,
    size: Option<u64>,
) -> Lane {
    let union = |of: &[&Observed], ranges: fn(&Observed) -> Option<Vec<[u64; 2]>>| {
        of.iter()
            .map(|seen| ranges(seen))
            .collect::<Option<Vec<_>>>()
            .map(|all| all.concat())
    };
    // A search covers all the turns before it.
    if let Some(seen) = tools.iter().rfind(|seen| seen.shown.is_some()) {
        let shown = LineSet::from(seen.shown.clone().unwrap_or_default());
        let known = [&seen.shown, &seen.not_shown, &seen.lines]
            .into_iter()
            .flatten()
            .flatten();
        let lines = lines.or(known.map(|[_, last]| *last).max());
        let of = lines
            .map(|total| format!(" of {total}"))
            .unwrap_or_default();
        let words = if shown.is_empty() {
            "no line shown to this agent".into()
        } else {
            format!("was shown lines {}{of}", spans(shown.ranges()))
        };
        return lane(lines.map(|total| scaled_lines(&shown, total)), words);
    }
    // A bound holds only if every run has one.
    if !tools.is_empty()
        && tools.len() == kernel.len()
        && let Some(returned) = union(tools, |seen| seen.lines.clone())
    {
        let returned = LineSet::from(returned);
        let of = lines
            .map(|total| format!(" of {total}"))
            .unwrap_or_default();
        let words = if returned.is_empty() {
            "was returned no line".into()
        } else {
            format!("was returned lines {}{of}", spans(returned.ranges()))
        };
        if returned.is_empty() {
            return lane(Some(Parts::new()), words);
        }
        return lane(lines.map(|total| scaled_lines(&returned, total)), words);
    }
    let opened = Vec::from_iter(
        kernel
            .iter()
            .copied()
            .filter(|seen| seen.access != Access::NotOpened),
    );
    match (
        union(&opened, |seen| seen.byte_ranges.clone()).map(merge_ranges),
        size,
    ) {
        _ if opened.is_empty() => lane(Some(Parts::new()), NOT_OPENED),
        _ if opened.iter().all(|seen| seen.access == Access::Unknown) => {
            lane(None, "unknown whether it was opened")
        }
        (Some(bytes), Some(size)) => Lane {
            in_bytes: true,
            ..lane(
                Some(scaled(&bytes, size)),
                format!("requested bytes {} of {size}", spans(&bytes)),
            )
        },
        _ => lane(None, "opened, and which parts is unknown"),
    }
}

fn drawing(claimed: &[[f64; 2]], observed: Option<&[[f64; 2]]>) -> Markup {
    let bar = |class: &str, top: u8, height: u8, [start, end]: [f64; 2]| {
        // One line of a long file must still show.
        let width = (end - start).max(0.006);
        let percent = |part: f64| format!("{:.2}%", part * 100.0);
        html! { rect class=(class) x=(percent(start.min(1.0 - width))) width=(percent(width)) y=(top) height=(height) {} }
    };
    html! {
        svg.strip.untold[observed.is_none()] aria-hidden="true" {
            @for part in observed.unwrap_or_default() { (bar("seen", 5, 10, *part)) }
            @for part in claimed { (bar("claimed", 1, 18, *part)) }
        }
    }
}

pub fn legend() -> Markup {
    html! {
        "In a strip, " (drawing(&[[0.1, 0.9]], Some(&[]))) " is claimed, " (drawing(&[], Some(&[[0.1, 0.9]])))
        " is the most that was observed, and " (drawing(&[], None)) " is unknown."
    }
}
