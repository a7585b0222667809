//! A task's handoffs, runs, first opens and reports, in the order of their times.

use jiff::Timestamp;
use maud::{Markup, html};
use sidelight_profile::{
    event::KERNEL,
    inspect::{FileRow, Inspection, Observed, ReportRow},
    vocabulary::{Access, Timing},
};

use super::{foreign, name};
use crate::{
    os::message::plural,
    query::family::Messages,
    view::{cells, cells::short, terminal},
};

/// In one run. The rest are summed up, and files that were supplied by name or reported come first.
const MAX_OPENS: usize = 20;
const UNFOLDED_LINES: usize = 10;
const UNFOLDED_CHARACTERS: usize = 1000;

struct Entry {
    from: Timestamp,
    to: Timestamp,
    /// The record that it comes from.
    record: &'static str,
    words: Markup,
}

fn moment(at: Timestamp, record: &'static str, words: Markup) -> Entry {
    Entry {
        from: at,
        to: at,
        record,
        words,
    }
}

pub fn list(task: &Inspection, messages: Option<&Messages>, is_stored: bool) -> Markup {
    let mut entries = entries(task, messages);
    entries.sort_by_key(|entry| entry.from);
    let Some((start, end)) = entries
        .first()
        .map(|first| first.from)
        .zip(entries.iter().map(|entry| entry.to).max())
    else {
        return html! {};
    };
    let seconds = |from: Timestamp, to: Timestamp| to.duration_since(from).as_secs_f64();
    let percent = |from, to| seconds(from, to) / seconds(start, end).max(1e-9) * 98.0;
    let legend = html! {
        @if messages.is_none() {
            " The messages are left out: " code { "--with-messages" } " puts them here"
            @if is_stored { ", and " code { "sidelight show " (task.task) } " prints the first" } "."
        }
    };
    if task
        .handoffs
        .iter()
        .all(|handoff| handoff.timing == Timing::Retrospective)
    {
        let told = entries
            .iter()
            .filter(|entry| matches!(entry.record, "supplied" | "reported"));
        return html! {
            p.legend { "This record was made afterwards, so it does not have the times of the work." (legend) }
            ul { @for entry in told { li { (entry.words) } } }
        };
    }
    html! {
        p.legend { "From " (terminal::time(start)) ". An open has the time at which the sidecar learned of it." (legend) }
        ol.timeline { @for Entry { from, to, record, words } in entries {
            li class=(record) {
                time datetime=(from) { (format!("+{:.3} s", seconds(start, from))) }
                svg aria-hidden="true" {
                    @let x = percent(start, from);
                        @let width = percent(from, to) + 2.0;
                    rect x=(format!("{x:.1}%")) width=(format!("{width:.1}%")) height="100%" {}
                }
                span { (words) }
            }
        } }
    }
}

/// The end of a long message is folded, under words that say how much that is.
fn quote(message: &str) -> Markup {
    let by_lines = message
        .match_indices('\n')
        .nth(UNFOLDED_LINES - 1)
        .map(|(at, _)| at);
    let by_length = message
        .char_indices()
        .nth(UNFOLDED_CHARACTERS)
        .map(|(at, _)| at);
    let (start, rest) = message.split_at(
        by_lines
            .into_iter()
            .chain(by_length)
            .min()
            .unwrap_or(message.len()),
    );
    html! {
        div { small { "Its message:" } }
        q.message { (foreign(start)) @if !rest.trim().is_empty() { " …" } }
        @if !rest.trim().is_empty() {
            details {
                summary { "The rest of the message, " (plural(rest.chars().count(), "character")) }
                q.message { (foreign(rest.trim_start_matches('\n'))) }
            }
        }
    }
}

fn entries(task: &Inspection, messages: Option<&Messages>) -> Vec<Entry> {
    let mut entries = Vec::new();
    for handoff in &task.handoffs {
        let message = messages.and_then(|all| all.get(&(task.task.clone(), handoff.number)));
        let words = html! {
            b { "Handoff " (handoff.number) } ", " (handoff.kind) ": " (foreign(&cells::handoff(handoff)))
            @if let Some(message) = message { (quote(message)) }
        };
        entries.push(moment(handoff.recorded_at, "supplied", words));
    }
    for run in &task.runs {
        if let Some(from) = task
            .handoffs
            .iter()
            .find(|handoff| handoff.run == run.number)
            .map(|first| first.recorded_at)
        {
            let words = html! { b { "Run " (run.number) } ": " (foreign(&cells::run(run))) };
            entries.push(Entry {
                from,
                to: run.returned_at.unwrap_or(from).max(from),
                record: "run",
                words,
            });
        }
        entries.extend(opens(task, run.number));
        let returned = run.returned_at.zip(run.outcome.as_ref());
        entries.extend(returned.map(|(at, outcome)| {
            moment(
                at,
                "run",
                html! { b { "Return" } " of run " (run.number) ": " (terminal::outcome(outcome)) },
            )
        }));
    }
    entries.extend(task.reports.iter().map(|ReportRow { number, recorded_at, valid, superseded, late, .. }| {
        let marks = [(!valid, ", which cannot be understood"), (*superseded, ", superseded"), (*late, ", late")];
        moment(
            *recorded_at,
            "reported",
            html! { b { "Report " (number) } @for (holds, mark) in marks { @if holds { (mark) } } },
        )
    }));
    entries
}

fn opens(task: &Inspection, run: u32) -> Vec<Entry> {
    let all = task
        .files
        .iter()
        .flat_map(|file| file.observed.iter().map(move |seen| (file, seen)));
    let mut opens: Vec<(&FileRow, &Observed, Timestamp)> = all
        .filter(|(_, seen)| seen.run == run && !cells::is_siblings_open(seen, task))
        .filter_map(|(file, seen)| Some((file, seen, seen.first_open?)))
        .collect();
    opens.sort_by_key(|(file, _, at)| (!cells::is_named(file), *at));
    let rest = opens.split_off(opens.len().min(MAX_OPENS));
    let times = || rest.iter().map(|(.., at)| *at);
    let summed = times().min().zip(times().max()).map(|(from, to)| Entry {
        from,
        to,
        record: "observed",
        words: html! { (plural(rest.len(), "more first open")) },
    });
    let one = |(file, seen, at): (&FileRow, &Observed, Timestamp)| {
        let how = match seen.access {
            // The transcript is searched when a turn ends, which may be long after the lines came.
            _ if seen.source != KERNEL => "Found in what the agent had received: ",
            Access::OpenedUnattributed => "First open, by some process: ",
            _ => "First open: ",
        };
        moment(
            at,
            "observed",
            html! { (how) (name(&short(&file.path, task))) },
        )
    };
    opens.into_iter().map(one).chain(summed).collect()
}
