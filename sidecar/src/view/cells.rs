//! The words for each part of an inspection.

use std::path::Path;

use sidelight_lines::Doubt;
use sidelight_profile::{
    Digest,
    event::{KERNEL, Route, TOOLS},
    inspect::{
        FileRow, Finding, FindingKind, HandoffRow, Inspection, KnownLines, Observed, Reported,
        RunRow, Supplied,
    },
    record::Outcome,
    vocabulary::{Access, Coverage, Delivery, Role, Timing, Trigger, Verdict},
};

use super::{terminal, watch};
use crate::{
    os::{message::plural, paths::relative},
    query::coverage::Counts,
};

/// The worker's own words are cut to this many characters. The JSON has them whole.
const MAX_QUOTE_CHARS: usize = 120;
const MAX_PARTS: usize = 6;

/// A path from the working folder, with bytes that are not UTF-8 as escapes.
pub fn short(path: &Path, inspection: &Inspection) -> String {
    relative(path, &inspection.working_folder)
}

/// Whether a file was supplied or reported by its own name, and not as one of a folder.
pub fn is_named(file: &FileRow) -> bool {
    file.supplied.iter().any(|supplied| !supplied.member)
        || file.reported.iter().any(|claim| claim.folder.is_none())
}

/// A finding's code and its file.
pub fn subject(finding: &Finding, inspection: &Inspection) -> String {
    finding
        .path
        .iter()
        .fold(finding.code.to_owned(), |code, path| {
            format!("{code}  {}", short(path, inspection))
        })
}

/// Whether no run of a task had a kernel's watch to lose.
pub fn is_unwrapped(task: &Inspection) -> bool {
    task.runs
        .iter()
        .all(|run| run.telemetry.first().is_some_and(watch::is_unwrapped))
}

/// The most that the kernel saw in any run. It is `not_opened` only if it is so in every one.
pub fn overall_access(file: &FileRow) -> Option<Access> {
    let runs = file
        .observed
        .iter()
        .filter(|seen| seen.source == KERNEL)
        .map(|seen| seen.access);
    runs.min_by_key(|access| (*access == Access::NotOpened, *access))
}

/// Whether a finding tells the user anything. Where nothing was supplied, every open is of an unsupplied file.
pub fn is_telling(finding: &Finding, has_inputs: bool) -> bool {
    has_inputs || finding.code != FindingKind::UNSUPPLIED_ACCESS.code
}

pub fn has_inputs(task: &Inspection) -> bool {
    task.files
        .iter()
        .flat_map(|file| &file.supplied)
        .any(|supplied| supplied.role == Role::Input)
}

/// Whether an entry is only of what the host's process opened, which may have been for any of its subagents.
pub fn is_siblings_open(seen: &Observed, task: &Inspection) -> bool {
    let is_opened = matches!(seen.access, Access::Opened | Access::OpenedUnattributed);
    let is_searched = |run: &RunRow| run.number == seen.run && has_line_evidence(run);
    // A subagent's return has no exit status, as it is no process.
    let is_subagent = task.parent.is_some()
        && task.runs.iter().all(|run| {
            run.outcome
                .as_ref()
                .is_none_or(|end| end.exit_code.is_none() && end.signal.is_none())
        });
    seen.source == KERNEL && is_opened && is_subagent && task.runs.iter().any(is_searched)
}

pub fn has_line_evidence(run: &RunRow) -> bool {
    run.telemetry
        .iter()
        .any(|source| source.source == TOOLS && source.coverage != Coverage::Unavailable)
}

/// What is to be said of a handoff, but for its number, kind and time.
pub fn handoff(handoff: &HandoffRow) -> String {
    let mut line = handoff.timing.to_string();
    if handoff.timing == Timing::Contemporaneous {
        line += &format!(" ({})", handoff.timing_basis);
    }
    line += &format!(", {}", plural(handoff.files, "file"));
    if !handoff.permitted {
        line += ", not permitted";
    }
    if handoff.masked {
        line += ", keys masked";
    }
    if let Some(why) = &handoff.message_unavailable {
        line += &format!(", message unavailable ({why})");
    }
    if let Some(reason) = &handoff.reason {
        line += &format!(": {reason}");
    }
    if let Some(node) = &handoff.node {
        line += &format!(", {} node {}", node.system, node.name);
    }
    line
}

pub fn run(run: &RunRow) -> String {
    let ending = run.outcome.as_ref().map_or("no return".into(), ending);
    let mut line = format!("worker {}, {ending}.", run.worker);
    for source in run
        .telemetry
        .iter()
        .filter(|source| !watch::is_unwrapped(source))
    {
        line += &format!(" {}", watch::sentence(source));
    }
    line
}

fn ending(outcome: &Outcome) -> String {
    let mut line = terminal::outcome(outcome);
    if let Some(error) = &outcome.error {
        line += &format!(" ({error})");
    }
    if let Some(count) = outcome.left_running {
        line += &format!(", {count} left running");
    }
    if let Some(receipt) = &outcome.receipt {
        let status = receipt.status.as_deref().unwrap_or("not written by then");
        line += &format!(", receipt {} ({status})", receipt.number);
        if receipt.status.is_some() && receipt.content_hash.is_none() {
            line += ", unchained";
        }
    }
    line
}

fn quoted(text: &str) -> String {
    let cut: String = text.chars().take(MAX_QUOTE_CHARS).collect();
    format!("\"{cut}{}\"", if cut.len() < text.len() { "…" } else { "" })
}

fn few(parts: impl Iterator<Item = String>) -> String {
    let mut parts: Vec<String> = parts.take(MAX_PARTS + 1).collect();
    if let Some(last) = parts.get_mut(MAX_PARTS) {
        *last = "…".to_owned();
    }
    parts.join(", ")
}

/// Every range.
pub fn all_spans(ranges: &[[u64; 2]]) -> String {
    if ranges.is_empty() {
        return "none".to_owned();
    }
    Vec::from_iter(ranges.iter().map(|[from, to]| format!("{from}-{to}"))).join(", ")
}

/// The first few ranges.
pub fn spans(ranges: &[[u64; 2]]) -> String {
    if ranges.is_empty() {
        "none".to_owned()
    } else {
        few(ranges.iter().map(|[from, to]| format!("{from}-{to}")))
    }
}

/// Enough of a digest to tell versions apart.
pub fn version(digest: &Digest) -> String {
    format!("sha256:{}", &digest.hex()[..12])
}

pub fn supplied(supplied: &Supplied) -> Vec<String> {
    let mut lines = vec![format!("{}, handoff {}", supplied.role, supplied.handoff)];
    if let Some(place) = &supplied.found_in {
        lines.push(format!("from the {place}"));
    }
    if let Some(kept) = supplied.cut_to_lines {
        lines.push(format!("cut to {kept} lines"));
    }
    if supplied.delivery != Delivery::Path {
        lines.push(supplied.delivery.to_string());
    }
    if supplied.timing == Timing::Retrospective {
        lines.push(supplied.timing.to_string());
    }
    lines
}

pub fn when(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Open => "at open",
        Trigger::WorkerRequest => "on request",
        Trigger::Return => "at return",
    }
}

/// A file's observations, each with the runs that it stands for if the task has `several`.
///
/// Runs in a row that say the same are given once. A search that has no news of a file is left out.
pub fn observed_by_runs(all: &[Observed], several: bool) -> Vec<(String, &Observed)> {
    if !several {
        return all.iter().map(|seen| (String::new(), seen)).collect();
    }
    let is_searched = all.iter().any(|seen| seen.shown.is_some());
    let mut groups: Vec<(&Observed, Vec<String>, u32)> = Vec::new();
    for seen in all {
        if is_searched && seen.shown.is_none() && seen.reason.as_deref() == Some(Route::TRANSCRIPT)
        {
            continue;
        }
        let words = observed(seen, all_spans);
        match groups
            .iter_mut()
            .rfind(|(first, ..)| first.source == seen.source)
        {
            Some((_, same, last_run)) if *same == words && *last_run + 1 == seen.run => {
                *last_run = seen.run
            }
            _ => groups.push((seen, words, seen.run)),
        }
    }
    let label = |first: u32, last: u32| {
        if first == last {
            format!("run {first}: ")
        } else {
            format!("runs {first}-{last}: ")
        }
    };
    groups
        .into_iter()
        .map(|(seen, _, last)| (label(seen.run, last), seen))
        .collect()
}

/// [`spans`] or [`all_spans`].
pub type ListRanges = fn(&[[u64; 2]]) -> String;

pub fn observed(seen: &Observed, list: ListRanges) -> Vec<String> {
    if let Some(lines) = KnownLines::of(seen) {
        return searched(&lines, &seen.undecided_because, list);
    }
    if seen.source != KERNEL {
        return vec![match &seen.lines {
            Some(lines) if lines.is_empty() => "not shown to this agent".to_owned(),
            Some(lines) => format!("at most lines {} shown", list(lines)),
            None if seen.reason.as_deref() == Some(Route::TRANSCRIPT) => {
                "no line known to be shown".to_owned()
            }
            None => format!(
                "lines undecided ({})",
                seen.reason.as_deref().unwrap_or_default()
            ),
        }];
    }
    let mut first = seen.access.as_str().to_owned();
    if let Some(reason) = &seen.reason {
        first += &format!(" ({reason})");
    }
    if !seen.programs.is_empty() {
        first += &format!(" by {}", few(seen.programs.iter().cloned()));
    }
    let mut lines = vec![first];
    if seen.written {
        lines.push("written".to_owned());
    }
    if let Some(ranges) = &seen.byte_ranges {
        lines.push(format!("bytes {}", list(ranges)));
    }
    for check in &seen.hash_checks {
        let line = format!("hash {}: {}", when(check.trigger), check.result);
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines
}

/// The same, but with a search's ranges in the place of its count.
pub fn observed_ranges(seen: &Observed, list: ListRanges) -> Vec<String> {
    let mut words = observed(seen, list);
    match KnownLines::of(seen) {
        Some(lines) if !lines.shown.is_empty() && lines.shown == lines.all() => {
            words[0] = format!("shown: {}", list(lines.shown.ranges()))
        }
        Some(_) if words.len() > 1 => drop(words.remove(0)),
        _ => {}
    }
    words
}

fn searched(lines: &KnownLines, reasons: &[String], list: ListRanges) -> Vec<String> {
    let counts = Counts::from(lines);
    if counts.shown + counts.undecided == 0 {
        return vec!["not shown to this agent".to_owned()];
    }
    let mut words = vec![format!(
        "{} of {} shown",
        counts.shown,
        plural(counts.lines as usize, "line")
    )];
    if counts.shown > 0 && counts.shown < counts.lines {
        words.push(format!("shown: {}", list(lines.shown.ranges())));
    }
    if counts.not_shown > 0 {
        words.push(format!("not shown: {}", list(lines.not_shown.ranges())));
    }
    if counts.undecided > 0 {
        let because = reasons
            .first()
            .map_or(String::new(), |code| match Doubt::from_code(code) {
                Some(doubt) => format!(", because {}", doubt.code_and_words().1),
                None => format!(" ({code})"),
            });
        words.push(format!("{} undecided{because}", counts.undecided));
    }
    words
}

/// What says most of a file, whatever the number of runs: the kernel's entry, and its lines over all runs.
pub fn observed_in_short(file: &FileRow, task: &Inspection) -> Vec<String> {
    let mut words = Vec::new();
    let access = overall_access(file);
    let kernel = file
        .observed
        .iter()
        .rfind(|seen| seen.source == KERNEL && Some(seen.access) == access);
    let others = || file.observed.iter().filter(|seen| seen.source != KERNEL);
    let tools = others()
        .rfind(|seen| seen.lines.is_some())
        .or_else(|| others().next_back());
    if let Some(seen) = kernel
        && !is_unwrapped(task)
        && !(tools.is_some() && is_siblings_open(seen, task))
    {
        words.extend(observed(seen, spans));
    }
    if let Some((lines, last)) = KnownLines::over_runs(file) {
        words.extend(searched(&lines, &last.undecided_because, spans));
    } else if let Some(seen) = tools {
        words.extend(observed(seen, spans));
    }
    words
}

/// `several` says whether the task has more than one report.
pub fn reported(reported: &Reported, several: bool, list: ListRanges) -> Vec<String> {
    let claim = &reported.claim;
    let mut first = if several {
        format!("report {}: {}", reported.report, claim.scope)
    } else {
        claim.scope.to_string()
    };
    first.extend(claim.origin.map(|origin| format!(", {origin}")));
    let mut lines = vec![first];
    let numbered = Vec::from_iter(claim.sections.iter().filter_map(|section| section.lines));
    if !numbered.is_empty() {
        lines.push(format!("lines {}", list(&numbered)));
    }
    let unnumbered = claim
        .sections
        .iter()
        .filter(|section| section.lines.is_none());
    let headings = few(unnumbered.filter_map(|section| section.heading.as_deref().map(quoted)));
    if !headings.is_empty() {
        lines.push(headings);
    }
    for (label, words) in [
        ("via ", &claim.via),
        ("prior ", &claim.prior),
        ("", &claim.reason),
    ] {
        lines.extend(
            words
                .as_deref()
                .map(|words| format!("{label}{}", quoted(words))),
        );
    }
    lines.push(match reported.verdict {
        Verdict::Unchecked => match (&reported.subagent, reported.basis) {
            (Some(subagent), _) => format!("-> unchecked (subagent {subagent})"),
            (None, basis @ ("other_version" | "other_folder" | "instructions")) => {
                format!("-> unchecked ({basis})")
            }
            (None, _) => "-> unchecked".to_owned(),
        },
        verdict => format!("-> {verdict} ({})", reported.basis),
    });
    lines
}
