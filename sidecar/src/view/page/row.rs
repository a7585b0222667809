//! One file's row in the table: what the task's records say of it, and what those of its subagents add.

use std::path::Path;

use maud::{Markup, html};
use sidelight_profile::{
    LineSet,
    event::KERNEL,
    inspect::{FileRow, Finding, Inspection, KnownLines, Observed, Reported, Supplied},
    vocabulary::{Access, Level, Verdict},
};

use super::{foreign, strip};
use crate::{
    os::message::plural,
    view::{cells, cells::short, lead},
};

/// What one task's records say of a file.
pub struct Records<'a> {
    pub task: &'a Inspection,
    pub file: &'a FileRow,
}

pub struct Row<'a> {
    pub path: &'a Path,
    pub own: Option<Records<'a>>,
    pub of_subagents: Vec<Records<'a>>,
    pub findings: Vec<&'a Finding>,
    /// Its part of the headline's lines: those shown, not shown and undecided.
    pub lines: Option<[u64; 3]>,
    /// What the headline calls those lines.
    counted: &'static str,
}

pub fn version(supplied: &Supplied) -> String {
    let lines = plural(supplied.lines as usize, "line");
    let size = plural(supplied.size as usize, "byte");
    format!("{lines}, {size}, {}", cells::version(&supplied.digest))
}

/// Each has a sign and a shape of its own, so that colour is never needed.
pub fn access(access: Access) -> Markup {
    let sign = match access {
        Access::Opened => "●",
        Access::OpenedUnattributed => "◐",
        Access::NotOpened => "⊘",
        Access::Unknown => "?",
    };
    html! { span class={ "access " (access) } { span aria-hidden="true" { (sign) " " } (access) } }
}

fn lines(lines: impl IntoIterator<Item = String>) -> Markup {
    html! { @for line in lines { small { (foreign(&line)) } } }
}

impl<'a> Row<'a> {
    pub fn new(path: &'a Path, lines: Option<[u64; 3]>, counted: &'static str) -> Self {
        Self {
            path,
            own: None,
            of_subagents: Vec::new(),
            findings: Vec::new(),
            lines,
            counted,
        }
    }

    fn all_records(&self) -> impl Iterator<Item = &Records<'a>> {
        self.own.iter().chain(&self.of_subagents)
    }

    /// Whether it has an error or a warning of its own. The folders above a few such files start open.
    pub fn is_notable(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.level != Level::Note)
    }

    pub fn is_named(&self) -> bool {
        self.all_records()
            .any(|records| cells::is_named(records.file))
    }

    /// The words by which the table can be narrowed to it.
    pub fn tags(&self) -> Vec<&'static str> {
        let mut tags = Vec::new();
        if let Some(own) = &self.own {
            tags.extend((!own.file.supplied.is_empty()).then_some("supplied"));
            if own.entries().iter().any(|(_, seen)| seen.source == KERNEL) {
                tags.extend(cells::overall_access(own.file).map(Access::as_str));
            }
        }
        tags.extend(self.lines.map(|lines| match lines {
            [_, 0, 0] => "shown_whole",
            [0, ..] => "no_line_shown",
            _ => "shown_in_part",
        }));
        let claims = self
            .all_records()
            .flat_map(|records| &records.file.reported);
        tags.extend(claims.flat_map(|reported| ["reported", reported.verdict.as_str()]));
        tags.extend(self.findings.iter().map(|finding| finding.code));
        tags.sort_unstable();
        tags.dedup();
        tags
    }

    pub fn markup(&self, name: Markup) -> Markup {
        let none = |words| html! { span.none { (words) } };
        let mut badges = Vec::from_iter(
            self.findings
                .iter()
                .map(|finding| (finding.code, finding.level)),
        );
        badges.sort_unstable();
        badges.dedup_by_key(|(code, _)| *code);
        let supplied = self.own.as_ref().map_or(&[][..], |own| &own.file.supplied);
        // The strip is of an agent that has a claim, a false one first, or else of the one that was shown most.
        let claimant = self
            .all_records()
            .filter(|records| !records.file.reported.is_empty());
        let drawn = claimant.min_by_key(|records| !records.has_false_claim());
        let drawn = drawn.or_else(|| {
            self.all_records()
                .min_by_key(|records| std::cmp::Reverse(records.shown().count()))
        });
        html! {
            tr data-tags=(self.tags().join(" ")) data-notable[self.is_notable()] data-named[self.is_named()] {
                th scope="row" {
                    (name)
                    @for (code, level) in badges { " " span class={ "badge " (level) } { (code) } }
                    @if let Some(records) = drawn { (strip::figure(records.task, records.file, self.label(records))) }
                }
                td.supplied {
                    @if supplied.is_empty() { (none("not supplied")) }
                    @for supplied in supplied {
                        div {
                            (cells::supplied(supplied).join(", "))
                            @if supplied.member { ", in a folder" } @else { small { (version(supplied)) } }
                        }
                    }
                    @for records in &self.of_subagents {
                        @if !records.file.supplied.is_empty() { div { (self.label(records)) "supplied" } }
                    }
                }
                td.observed {
                    @if let Some([shown, not_shown, undecided]) = self.lines {
                        div { b { (shown) " of " (shown.saturating_add(not_shown).saturating_add(undecided)) " " (self.counted) " shown" } }
                    }
                    @if let Some(own) = &self.own { @for (runs, seen) in own.entries() { (observed(&runs, seen)) } }
                    @for records in &self.of_subagents {
                        @let shown = records.shown();
                        @if !shown.is_empty() { div { (self.label(records)) "shown " (cells::spans(shown.ranges())) } }
                    }
                }
                td.reported {
                    @if self.all_records().all(|records| records.file.reported.is_empty()) { (none("not in a report")) }
                    @for records in self.all_records() {
                        @for reported in &records.file.reported { (records.reported(reported, self.label(records))) }
                    }
                }
            }
        }
    }

    /// What stands before the words of a subagent's records.
    fn label(&self, records: &Records) -> Markup {
        let is_own = self
            .own
            .as_ref()
            .is_some_and(|own| own.task.task == records.task.task);
        html! { @if !is_own { a href={ "#task-" (records.task.task) } tabindex="-1" { (foreign(&lead::name(records.task))) } ": " } }
    }
}

/// It gives ranges and no count, since the row's one share is the headline's.
fn observed(runs: &str, seen: &Observed) -> Markup {
    let short = cells::observed_ranges(seen, cells::spans);
    let mut whole = cells::observed_ranges(seen, cells::all_spans);
    whole.retain(|line| !short.contains(line));
    let mut words = short.into_iter();
    let first = words.next().unwrap_or_default();
    html! {
        div {
            (runs)
            @if seen.source == KERNEL && let Some(rest) = first.strip_prefix(seen.access.as_str()) {
                (access(seen.access)) (foreign(rest))
            } @else {
                (foreign(&first))
            }
            (lines(words))
            @if !whole.is_empty() { details { summary { "All ranges" } (lines(whole)) } }
        }
    }
}

impl<'a> Records<'a> {
    /// Whether a subagent's records say anything that its parent's do not.
    pub fn adds_anything(&self) -> bool {
        !self.file.reported.is_empty() || !self.shown().is_empty() || cells::is_named(self.file)
    }

    fn shown(&self) -> LineSet {
        KnownLines::over_runs(self.file)
            .map(|(lines, _)| lines.shown)
            .unwrap_or_default()
    }

    fn has_false_claim(&self) -> bool {
        self.file
            .reported
            .iter()
            .any(|reported| reported.verdict == Verdict::Contradicted)
    }

    /// What was observed, each entry with its runs. An open that may be a sibling's gives way to this agent's lines.
    fn entries(&self) -> Vec<(String, &'a Observed)> {
        let mut entries = cells::observed_by_runs(&self.file.observed, self.task.runs.len() > 1);
        if self.file.observed.iter().any(|seen| seen.source != KERNEL) {
            let is_unwrapped = cells::is_unwrapped(self.task);
            entries.retain(|(_, seen)| {
                !(cells::is_siblings_open(seen, self.task)
                    || (is_unwrapped && seen.source == KERNEL))
            });
        }
        entries
    }

    fn reported(&self, reported: &Reported, label: Markup) -> Markup {
        let claim = &reported.claim;
        let sections = claim.sections.iter().map(|section| {
            let numbers = section.lines.map(|[from, to]| format!("lines {from}-{to}"));
            Vec::from_iter(
                numbers.into_iter().chain(
                    section
                        .heading
                        .as_ref()
                        .map(|heading| format!("“{heading}”")),
                ),
            )
            .join(" ")
        });
        let keys = [
            ("via", claim.via.clone()),
            (
                "subagent",
                reported.subagent.as_ref().map(ToString::to_string),
            ),
            ("prior", claim.prior.clone()),
            ("of", claim.digest.as_ref().map(cells::version)),
        ];
        let folder = reported
            .folder
            .as_ref()
            .map(|folder| format!("for all of {}", short(folder, self.task)));
        let keys = keys
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key} {}", value?)));
        let sign = match reported.verdict {
            Verdict::Consistent => "✓",
            Verdict::Contradicted => "✕",
            Verdict::Unchecked => "–",
        };
        html! {
            div {
                div.claim {
                    (label)
                    @if self.task.reports.len() > 1 { "report " (reported.report) " " }
                    "says " b { (claim.scope) }
                    @if let Some(origin) = claim.origin { ", " (origin) }
                    (lines(sections.chain(keys).chain(folder)))
                    @if let Some(reason) = &claim.reason { q { (foreign(reason)) } }
                }
                span class={ "verdict " (reported.verdict) } { span aria-hidden="true" { (sign) " " } (reported.verdict) }
                @if reported.verdict != Verdict::Unchecked { " by " (reported.basis) }
                @if strip::is_before_any_open(reported) && cells::overall_access(self.file) != Some(Access::NotOpened) { ", when the report came" }
            }
        }
    }
}
