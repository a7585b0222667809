//! A task and its descendants as one page that needs no network.

mod files;
mod gaps;
mod row;
mod strip;
mod timeline;

use std::collections::BTreeSet;

use maud::{Markup, PreEscaped, html};
use sidelight_profile::{
    inspect::{Inspection, Share},
    vocabulary::{Access, Level},
};

use super::{
    cells, html,
    html::{foreign, name},
    lead,
};
use crate::os::message::plural;
use crate::query::{
    check,
    coverage::Counts,
    family::{Descendant, Family, Messages},
};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

const GLOSSARY: [(&str, &str); 8] = [
    ("worker", "the program or AI agent that did the task"),
    ("sidecar", "the part of Sidelight that watched it"),
    ("handoff", "what the worker was given at one moment"),
    (
        "contemporaneous",
        "recorded before the worker could act; enforced if Sidelight held it back, else declared",
    ),
    ("retrospective", "recorded after the fact"),
    (
        "shown",
        "the line's text reached the agent's model, which need not have understood it",
    ),
    (
        "opened_unattributed",
        "some process opened the file, and without root it is not known which",
    ),
    (
        "unchecked",
        "nothing on record speaks for the claim or against it",
    ),
];

/// Only their codes, since a warning quotes the agent's answer.
fn answers(warnings: &[check::Finding]) -> Markup {
    let codes = BTreeSet::from_iter(warnings.iter().map(|warning| warning.code));
    html! {
        @if !warnings.is_empty() {
            p #answers {
                code { "sidelight check" } " has " (plural(warnings.len(), "warning")) " on the answers:"
                @for code in codes { " " span.badge.warning { (code) } }
            }
        }
    }
}

/// With no `messages`, the page says how to get them. A past session is not stored, so no command takes its tasks' ids.
pub fn render(
    family: &Family,
    messages: Option<&Messages>,
    warnings: &[check::Finding],
    is_stored: bool,
) -> String {
    let task = &family.head;
    let body = html! {
        (header(family, warnings.len()))
        main {
            section #findings { h2 { "Findings" } (gaps::findings(family)) (answers(warnings)) }
            (gaps::own_words(family))
            section #files { h2 { "Files" } (files::table(&Vec::from_iter(family.members()))) }
            (short_list("Withheld", &super::outputs::withheld(task)))
            (short_list("Outputs", &super::outputs::made(task)))
            section #timeline { h2 { "Timeline" } (timeline::list(task, messages, is_stored)) }
            @if !family.descendants.is_empty() {
                section #subagents { h2 { "Subagents" } (tree(family)) (children(family, messages, is_stored)) }
            }
        }
        footer {
            details {
                summary { "The words on this page" }
                ul { @for (word, meaning) in GLOSSARY { li { b { (word) } ": " (meaning) } } }
            }
            "This record is unsigned, and a report is the worker's claim. An open is not reading."
        }
    };
    html::document(task.task.as_str(), STYLE, SCRIPT, body)
}

fn header(family: &Family, warnings: usize) -> Markup {
    let task = &family.head;
    let tasks = Vec::from_iter(family.members());
    let share = Share::over(&tasks);
    let lines = share
        .as_ref()
        .map(Counts::from)
        .filter(|counts| counts.lines > 0);
    let opened = if lines.is_none() {
        opened_files(task)
    } else {
        None
    };
    html! {
        header {
            h1 { "Task " (foreign(&lead::name(task))) }
            nav aria-label="Parts of this page" {
                a href="#findings" { "Findings" }
                a href="#files" { "Files" }
                a href="#timeline" { "Timeline" }
                @if !family.descendants.is_empty() { a href="#subagents" { "Subagents" } }
                (html::theme_button())
            }
            p.lead {
                @if let Some(files) = &opened {
                    (files.shown) " of " (files.lines) " supplied files opened (" (super::coverage::percent(files)) ")"
                    @if files.undecided > 0 { ", " (files.undecided) " unknown" } "; "
                }
                (lead::of(&tasks, share.as_ref())) "." (lead::of_answers(warnings))
            }
            @if let Some(counts) = lines.or(opened) { (html::share_bar(&counts)) }
            p {
                "In " (name(&task.working_folder.to_string_lossy()))
                @if let Some(parent) = &task.parent { ", a child of task " (parent) }
                "."
                @if let Some(run) = task.runs.last() { " Run " (run.number) ": " (foreign(&cells::run(run))) }
            }
        }
    }
}

/// Where no lines are known, the share is of the supplied files that were opened. `None` if none of them was watched.
fn opened_files(task: &Inspection) -> Option<Counts> {
    let mut counts = Counts::default();
    for file in task.files.iter().filter(|file| !file.supplied.is_empty()) {
        counts.lines += 1;
        match cells::overall_access(file) {
            Some(Access::Opened | Access::OpenedUnattributed) => counts.shown += 1,
            Some(Access::NotOpened) => counts.not_shown += 1,
            Some(Access::Unknown) | None => counts.undecided += 1,
        }
    }
    (counts.undecided < counts.lines).then_some(counts)
}

/// A list with no lines gets no section.
fn short_list(title: &str, lines: &[String]) -> Markup {
    const MAX_UNFOLDED: usize = 12;
    let (first, rest) = lines.split_at(lines.len().min(MAX_UNFOLDED));
    html! {
        @if !lines.is_empty() {
            section {
                h2 { (title) }
                ul { @for line in first { li { (foreign(line)) } } }
                @if !rest.is_empty() {
                    details { summary { (rest.len()) " more" } ul { @for line in rest { li { (foreign(line)) } } } }
                }
            }
        }
    }
}

fn standing(task: &Inspection) -> Markup {
    html! { span.error[task.count(Level::Error) > 0] { (lead::of_one(task)) } }
}

/// Nested lists, built without recursion, since an imported family may be of any depth.
fn tree(family: &Family) -> Markup {
    let mut list = html! { (family.head.task) ": " (standing(&family.head)) }.into_string();
    let mut open = 0;
    for Descendant {
        id,
        depth,
        inspection,
        ..
    } in &family.descendants
    {
        list += &if *depth > open {
            "<ul><li>".to_owned()
        } else {
            "</li></ul>".repeat(open - depth) + "</li><li>"
        };
        let entry = match inspection {
            Ok(task) => {
                html! { a href={ "#task-" (id) } { (foreign(&lead::name(task))) } ": " (standing(task)) }
            }
            Err(cause) => {
                html! { (id) ": " span.error { "cannot be read" } " (" (foreign(cause)) ")" }
            }
        };
        list += &entry.into_string();
        open = *depth;
    }
    html! { ul.tree { li { (PreEscaped(list + &"</li></ul>".repeat(open))) } } }
}

fn children(family: &Family, messages: Option<&Messages>, is_stored: bool) -> Markup {
    html! {
        @for task in family.members().skip(1) {
            details.child id={ "task-" (task.task) } open[task.count(Level::Error) > 0] {
                summary { h3 { (foreign(&lead::name(task))) } " " (standing(task)) }
                (files::table(&[task]))
                (timeline::list(task, messages, is_stored))
            }
        }
    }
}
