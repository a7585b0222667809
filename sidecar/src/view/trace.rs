//! A trace as text, and as a Mermaid diagram.

use std::{collections::HashMap, io, io::Write, path::Path};

use sidelight_profile::{Digest, TaskId};

use super::terminal::hanging;
use crate::{
    os::{
        message::{plural, printable},
        paths,
    },
    query::trace::{Input, InputState, ResultState, Step, Trace},
};

/// A step's inputs that are current and that no task made are summed up past this many.
const MAX_PLAIN_INPUTS: usize = 8;

/// Paths are given from `here`.
pub fn table(out: &mut dyn Write, trace: &Trace, here: &Path) -> io::Result<()> {
    hanging(out, "", &verdict(trace, here))?;
    if !trace.also_made_by.is_empty() {
        let others = Vec::from_iter(
            trace
                .also_made_by
                .iter()
                .take(MAX_PLAIN_INPUTS)
                .map(TaskId::as_str),
        );
        hanging(
            out,
            "",
            &format!(
                "{} made the same bytes, such as {}.",
                plural(trace.also_made_by.len(), "other task"),
                others.join(", ")
            ),
        )?;
    }
    for step in &trace.tasks {
        writeln!(out)?;
        hanging(
            out,
            "Task ",
            &format!("{}: {}.", step.task, standing(step).join("; ")),
        )?;
        let (inputs, others) = inputs_to_list(step);
        for input in inputs {
            hanging(
                out,
                &format!("  {:12}", <&str>::from(input.state)),
                &describe(input, here),
            )?;
        }
        if others > 0 {
            writeln!(out, "  {:12}{}", "current", plural(others, "other file"))?;
        }
        for (state, paths) in [("added", &step.added), ("touched", &step.touched)] {
            for path in paths.iter().take(MAX_PLAIN_INPUTS) {
                hanging(out, &format!("  {state:12}"), &paths::relative(path, here))?;
            }
            if paths.len() > MAX_PLAIN_INPUTS {
                writeln!(
                    out,
                    "  {state:12}{}",
                    plural(paths.len() - MAX_PLAIN_INPUTS, "other file")
                )?;
            }
        }
        for prior in &step.priors {
            let note = if prior.found {
                ""
            } else {
                ", which is not in the store"
            };
            writeln!(out, "  {:12}task {}{note}", "relies on", prior.task)?;
        }
        for task in &step.unread {
            writeln!(
                out,
                "  {:12}task {task}, which it may rest on",
                "cannot read"
            )?;
        }
        if step.unsupplied_opens > 0 {
            hanging(
                out,
                "  ",
                &format!(
                    "It also opened {} that nobody supplied. A change there would not show here.",
                    plural(step.unsupplied_opens, "file")
                ),
            )?;
        } else if step.inputs.is_empty() && step.priors.is_empty() {
            writeln!(out, "  No input is on record.")?;
        }
    }
    Ok(())
}

fn verdict(trace: &Trace, here: &Path) -> String {
    let name = paths::relative(&trace.path, here);
    let inputs = || trace.tasks.iter().flat_map(|step| &step.inputs);
    let stale = std::collections::BTreeSet::from_iter(
        inputs()
            .filter(|input| input.state.makes_stale())
            .map(|input| &input.path)
            .chain(trace.tasks.iter().flat_map(|step| &step.touched)),
    );
    let added = trace.tasks.iter().flat_map(|step| &step.added).next();
    if let (Some(added), true) = (added, stale.is_empty()) {
        return format!(
            "{name} is stale: it rests on a folder that has gained {} since.",
            paths::relative(added, here)
        );
    }
    match (trace.state, stale.first(), &trace.other_version_by) {
        (ResultState::Untraced, _, Some(task)) => {
            format!("{name} is untraced: task {task} made it, and it has changed since.")
        }
        (ResultState::Untraced, _, None) => format!(
            "{name} is untraced: no task in the store made this version. `run --produces` records a maker."
        ),
        (_, Some(only), _) if stale.len() == 1 => format!(
            "{name} is stale: it rests on {}, which has changed or gone since.",
            paths::relative(only, here)
        ),
        (_, Some(first), _) => format!(
            "{name} is stale: it rests on {} files that have changed or gone since, such as {}.",
            stale.len(),
            paths::relative(first, here)
        ),
        _ if trace.tasks.iter().any(|step| !step.unread.is_empty()) => format!(
            "{name} is current as far as the records go. A task that it rests on cannot be read."
        ),
        _ if inputs().any(|input| input.pruned_maker.is_some()) => format!(
            "{name} is current as far as the records go. A task that it rests on has been pruned."
        ),
        _ => format!(
            "{name} is current: each recorded input is as it was, or a later step replaced it."
        ),
    }
}

fn standing(step: &Step) -> Vec<String> {
    let mut parts = Vec::new();
    parts.extend(step.failure.as_ref().map(|how| format!("ended with {how}")));
    match &step.lines {
        Some(counts) if counts.lines > 0 => parts.push(format!(
            "{} of {} lines shown ({})",
            counts.shown,
            counts.lines,
            super::coverage::percent(counts)
        )),
        Some(_) => parts.push("no lines shown".to_owned()),
        None => parts.push("lines not recorded".to_owned()),
    }
    parts.extend(
        step.withheld
            .map(|result| format!("withheld files {result}")),
    );
    if !step.added.is_empty() {
        parts.push(format!("{} added since", plural(step.added.len(), "file")));
    }
    let mut errors = plural(step.errors.len(), "error");
    if !step.errors.is_empty() {
        let codes = std::collections::BTreeSet::from_iter(step.errors.iter().copied());
        errors += &format!(" ({})", Vec::from_iter(codes).join(", "));
    }
    parts.push(errors);
    parts
}

/// Also gives the number of those that are left out.
fn inputs_to_list(step: &Step) -> (Vec<&Input>, usize) {
    let is_plain = |input: &Input| {
        input.state == InputState::Current
            && input.made_by.is_none()
            && input.pruned_maker.is_none()
    };
    let plain = step.inputs.iter().filter(|input| is_plain(input)).count();
    if plain <= MAX_PLAIN_INPUTS {
        return (step.inputs.iter().collect(), 0);
    }
    (
        step.inputs
            .iter()
            .filter(|input| !is_plain(input))
            .collect(),
        plain,
    )
}

fn describe(input: &Input, here: &Path) -> String {
    let mut words = paths::relative(&input.path, here);
    if let Some(task) = &input.made_by {
        words += &format!(", made by {task}");
    }
    if let Some(task) = &input.pruned_maker {
        words += &format!(", made by {task}, which has been pruned");
    }
    if let Some(task) = &input.superseded_by {
        words += &format!(", then replaced by {task}");
    }
    words
}

/// Files are boxes, tasks have round ends, and arrows go the way that the work did.
pub fn mermaid(out: &mut dyn Write, trace: &Trace, here: &Path) -> io::Result<()> {
    writeln!(out, "flowchart TD")?;
    writeln!(
        out,
        "  result[\"{}<br>{}\"]",
        label(&paths::relative(&trace.path, here)),
        <&str>::from(trace.state)
    )?;
    let numbers: HashMap<&TaskId, usize> = trace
        .tasks
        .iter()
        .enumerate()
        .map(|(number, step)| (&step.task, number))
        .collect();
    let mut files: HashMap<(&Path, Digest, Option<&TaskId>), usize> = HashMap::new();
    let mut marked = Vec::new();
    for (number, step) in trace.tasks.iter().enumerate() {
        let lines = Vec::from_iter(standing(step).iter().map(|part| label(part)));
        writeln!(
            out,
            "  t{number}([\"{}<br>{}\"])",
            label(step.task.as_str()),
            lines.join("<br>")
        )?;
        if number == 0 {
            writeln!(out, "  t0 --> result")?;
        }
        let (inputs, others) = inputs_to_list(step);
        for input in inputs {
            let next = files.len();
            let file = *files
                .entry((&input.path, input.digest, input.made_by.as_ref()))
                .or_insert(next);
            if file == next {
                write_file_node(out, file, input, here)?;
                if let Some(maker) = input.made_by.as_ref().and_then(|maker| numbers.get(maker)) {
                    writeln!(out, "  t{maker} --> f{file}")?;
                }
                if input.state.makes_stale() {
                    marked.push(format!("f{file}"));
                }
            }
            writeln!(out, "  f{file} --> t{number}")?;
        }
        if others > 0 {
            writeln!(
                out,
                "  o{number}[\"{}\"] --> t{number}",
                plural(others, "other file")
            )?;
        }
        for prior in step
            .priors
            .iter()
            .filter(|prior| prior.found)
            .filter_map(|prior| numbers.get(&prior.task))
        {
            writeln!(out, "  t{prior} -. prior .-> t{number}")?;
        }
    }
    if !marked.is_empty() {
        writeln!(
            out,
            "  classDef stale stroke:#c00,stroke-width:3px\n  class result,{} stale",
            marked.join(",")
        )?;
    }
    Ok(())
}

fn write_file_node(
    out: &mut dyn Write,
    number: usize,
    input: &Input,
    here: &Path,
) -> io::Result<()> {
    let mut words = label(&paths::relative(&input.path, here));
    if input.state != InputState::Current {
        words += &format!("<br>{}", <&str>::from(input.state));
    }
    if let Some(task) = &input.pruned_maker {
        words += &format!(
            "<br>made by {}, which has been pruned",
            label(task.as_str())
        );
    }
    writeln!(out, "  f{number}[\"{words}\"]")
}

/// Mermaid reads quotes, HTML and Markdown in a label, so all but plain characters are written as its entities.
fn label(text: &str) -> String {
    let mut label = String::new();
    for character in printable(text).chars() {
        if character.is_alphanumeric() || " ./,-()%".contains(character) {
            label.push(character);
        } else {
            label += &format!("#{};", u32::from(character));
        }
    }
    label
}
