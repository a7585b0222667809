//! The table of files. The script builds the rows that are in view, from templates that alike files share.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use maud::{Markup, PreEscaped, html};
use sidelight_profile::{
    inspect::{Finding, Inspection, Share, ShareOf},
    vocabulary::Access,
};

use super::{
    name,
    row::{Records, Row, access, version},
    strip,
};
use crate::{
    os::message::printable,
    view::{cells, cells::short, html, lead},
};

const MAX_WITHOUT_SCRIPT: usize = 200;

/// The files of the first of `tasks`, with what the others add. So its shares add up to the headline of them all.
pub fn table(tasks: &[&Inspection]) -> Markup {
    let share = Share::over(tasks);
    let counted = match share.as_ref().map(|share| share.of) {
        Some(ShareOf::Demanded) => "demanded lines",
        _ => "lines",
    };
    let rows = rows(tasks, share.as_ref(), counted);
    let (Some(task), Some(_)) = (tasks.first(), rows.first()) else {
        return html! { p { "No record names a file." } };
    };
    let mut templates = HashMap::new();
    let mut tags = BTreeMap::new();
    let listed = Vec::from_iter(rows.iter().map(|row| {
        for tag in row.tags() {
            *tags.entry(tag).or_insert(0) += 1;
        }
        let next = templates.len();
        let template = *templates
            .entry(row.markup(html! {}).into_string())
            .or_insert(next);
        let supplied = row.own.iter().flat_map(|own| &own.file.supplied);
        let versions = supplied.filter(|supplied| supplied.member).map(version);
        let [shown, not_shown, undecided] = row.lines.unwrap_or_default();
        (
            printable(&short(row.path, task)),
            template,
            Vec::from_iter(versions).join("\n"),
            [
                shown,
                undecided,
                shown.saturating_add(not_shown).saturating_add(undecided),
            ],
        )
    }));
    let templates = BTreeMap::from_iter(
        templates
            .into_iter()
            .map(|(markup, number)| (number, markup)),
    );
    let options = tags
        .into_iter()
        .map(|(tag, count)| (tag, format!("{tag} ({count})")));

    html! {
        div.files id={ "files-" (task.task) } data-folder=(printable(&task.working_folder.to_string_lossy())) data-counted=(counted) {
            p.supply { (lead::supplied(task)) "." }
            p.legend {
                (access(Access::NotOpened)) " means watched throughout the run, and never opened in it. "
                (access(Access::Unknown)) " means that nobody can say. "
                (strip::legend())
            }
            (html::tree_controls(&format!("all files ({})", rows.len()), options))
            table hidden { (heads()) tbody.rows {} }
            noscript {
                table { (heads()) @for row in rows.iter().take(MAX_WITHOUT_SCRIPT) { (row.markup(name(&short(row.path, task)))) } }
                @if rows.len() > MAX_WITHOUT_SCRIPT { p { "The other files need JavaScript." } }
            }
            template { @for markup in templates.into_values() { (PreEscaped(markup)) } }
            (html::data(&listed))
        }
    }
}

/// Those with a finding come first, and then those that were given or reported by name.
fn rows<'a>(
    tasks: &[&'a Inspection],
    share: Option<&'a Share>,
    counted: &'static str,
) -> Vec<Row<'a>> {
    let mut rows: BTreeMap<&Path, Row> = BTreeMap::new();
    for (path, lines) in share.iter().flat_map(|share| &share.files) {
        rows.insert(path, Row::new(path, Some(*lines), counted));
    }
    for (place, task) in tasks.iter().enumerate() {
        let has_inputs = cells::has_inputs(task);
        let mut findings: HashMap<&Path, Vec<&Finding>> = HashMap::new();
        for finding in task
            .findings
            .iter()
            .filter(|finding| cells::is_telling(finding, has_inputs))
        {
            if let Some(path) = &finding.path {
                findings.entry(path).or_default().push(finding);
            }
        }
        for file in &task.files {
            let records = Records { task, file };
            let own_findings = findings.remove(&*file.path).unwrap_or_default();
            if place > 0 && !records.adds_anything() {
                continue;
            }
            let row = rows
                .entry(&file.path)
                .or_insert_with(|| Row::new(&file.path, None, counted));
            row.findings.extend(own_findings);
            if place == 0 {
                row.own = Some(records);
            } else {
                row.of_subagents.push(records);
            }
        }
    }
    let mut rows = Vec::from_iter(rows.into_values());
    rows.sort_by_cached_key(|row| (!row.is_notable(), !row.is_named()));
    rows
}

fn heads() -> Markup {
    html! {
        thead { tr {
            th scope="col" { "File" small { "with its claim laid over what was seen" } }
            th.supplied scope="col" { "Supplied" small { "what the dispatcher sealed" } }
            th.observed scope="col" { "Observed" small { "what the sidecar saw" } }
            th.reported scope="col" { "Reported" small { "what the worker says" } }
        } }
    }
}
