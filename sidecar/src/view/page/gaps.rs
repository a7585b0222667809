//! The top of the page: the findings, and what the workers said for themselves.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
};

use maud::{Markup, html};
use sidelight_profile::{
    inspect::{Finding, FindingKind, Inspection},
    vocabulary::{Coverage, Level, Scope, Verdict},
};

use super::{foreign, name};
use crate::{
    os::message::plural,
    query::family::Family,
    view::{cells, cells::short, lead},
};

/// Of one code. The table of files can show the rest.
const MAX_SHOWN: usize = 5;
const MAX_FOLDED: usize = 200;

pub fn findings(family: &Family) -> Markup {
    let mut all: Vec<(&Inspection, &Finding)> = family
        .members()
        .flat_map(|task| task.findings.iter().map(move |finding| (task, finding)))
        .collect();
    let with_inputs: HashSet<_> = family
        .members()
        .filter(|task| cells::has_inputs(task))
        .map(|task| &task.task)
        .collect();
    all.retain(|(task, finding)| cells::is_telling(finding, with_inputs.contains(&task.task)));
    all.sort_by_key(|(_, finding)| (finding.level, finding.code));
    let count = |level: &Level| {
        plural(
            all.iter()
                .filter(|(_, finding)| finding.level == *level)
                .count(),
            level.as_str(),
        )
    };

    let coverage = |task: &Inspection| {
        task.runs
            .iter()
            .flat_map(|run| &run.telemetry)
            .all(|source| {
                source.coverage == Coverage::Complete || crate::view::watch::is_unwrapped(source)
            })
    };
    html! {
        p.tally {
            strong { (Vec::from_iter(Level::ALL.iter().map(count)).join(", ")) "." }
            " Claims: " (family.claims(Verdict::Contradicted)) " contradicted, " (family.claims(Verdict::Consistent)) " consistent, "
            (family.claims(Verdict::Unchecked)) " unchecked."
            @if let Some(task) = family.members().find(|task| !coverage(task)) {
                " Not everything was watched, as in task " (task.task) ", so a finding may be missing."
            }
            @for (id, _) in family.unread() { " Its child " (id) " cannot be read, and is not checked." }
        }
        @for group in all.chunk_by(|a, b| (a.1.level, a.1.code) == (b.1.level, b.1.code)) { (card(family, group)) }
    }
}

/// The findings that have one code and level.
fn card(family: &Family, group: &[(&Inspection, &Finding)]) -> Markup {
    let Some((_, Finding { level, code, .. })) = group.first() else {
        return html! {};
    };
    let kind = FindingKind::ALL.iter().find(|kind| kind.code == *code);
    let meaning = kind.map_or(*code, |kind| kind.meaning);
    let advice = kind.map_or("", |kind| kind.advice);
    let (shown, rest) = group.split_at(group.len().min(MAX_SHOWN));
    let items = |some: &[(&Inspection, &Finding)]| {
        html! {
            ul { @for (task, finding) in some { li {
                (whose(family, task))
                @if let Some(path) = &finding.path { (name(&short(path, task))) ": " }
                (foreign(&finding.message))
                @if task.runs.len() > 1 && let Some(run) = finding.run { " (run " (run) ")" }
            } } }
        }
    };
    html! {
        article class={ "finding " (level) } {
            h3 { span.level { (level) } " " (meaning) " " small { (code) } }
            (items(shown))
            @if !rest.is_empty() {
                details {
                    summary { (rest.len()) " more" }
                    (items(&rest[..rest.len().min(MAX_FOLDED)]))
                    @if rest.len() > MAX_FOLDED { p { "The table of files can show all that have " (code) "." } }
                }
            }
            p.advice { (advice) }
        }
    }
}

fn whose(family: &Family, task: &Inspection) -> Markup {
    html! { @if task.task != family.head.task { a href={ "#task-" (task.task) } { (foreign(&lead::name(task))) } ", " } }
}

/// Each reason and follow-up in the reports, whole. A reason that several entries give is said once.
pub fn own_words(family: &Family) -> Markup {
    let mut said = Vec::new();
    for task in family.members() {
        for ((scope, reason), paths) in paths_by_reason(task) {
            said.push(reason_item(
                whose(family, task),
                task,
                scope,
                reason,
                &paths,
            ));
        }
        let follow_ups = task
            .reports
            .iter()
            .filter(|report| !report.superseded)
            .flat_map(|report| &report.follow_ups);
        for summary in follow_ups.filter_map(|follow_up| follow_up.summary.as_ref()) {
            said.push(html! { li { (whose(family, task)) "A follow-up that it says it got: " q { (foreign(summary)) } } });
        }
    }
    let (first, rest) = said.split_at(said.len().min(MAX_SHOWN));
    html! {
        @if !said.is_empty() {
            section #words {
                h2 { "In the worker's words" }
                ul { @for item in first { (item) } }
                @if !rest.is_empty() {
                    details { summary { (rest.len()) " more" } ul { @for item in rest { (item) } } }
                }
            }
        }
    }
}

fn paths_by_reason(task: &Inspection) -> BTreeMap<(Scope, &String), BTreeSet<&Path>> {
    let mut groups: BTreeMap<_, BTreeSet<&Path>> = BTreeMap::new();
    for file in &task.files {
        for reported in &file.reported {
            if let Some(reason) = &reported.claim.reason {
                let path = reported.folder.as_ref().unwrap_or(&file.path);
                groups
                    .entry((reported.claim.scope, reason))
                    .or_default()
                    .insert(path);
            }
        }
    }
    groups
}

fn reason_item(
    whose: Markup,
    task: &Inspection,
    scope: Scope,
    reason: &str,
    paths: &BTreeSet<&Path>,
) -> Markup {
    let names = Vec::from_iter(paths.iter().map(|path| name(&short(path, task))));
    html! {
        li {
            (whose)
            @if let [only] = &names[..] { (only) } @else { (names.len()) " entries" }
            ", " (scope) ": " q { (foreign(reason)) }
            @if names.len() > 1 {
                details { summary { "Which" } ul { @for name in &names { li { (name) } } } }
            }
        }
    }
}
