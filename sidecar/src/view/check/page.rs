//! `check` as the coverage page, led by the verdict and the findings.

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::CheckView;
use crate::{
    os::message::printable,
    view::{
        coverage::page::render_under,
        html::{foreign, name},
    },
};

const MAX_RANGES_WIDTH: usize = 200;
const MAX_ROWS: usize = 200;

pub fn render(view: &CheckView) -> String {
    let coverage = view.coverage();
    let on_page = std::collections::HashSet::<_>::from_iter(
        coverage
            .files()
            .into_iter()
            .map(|(file, _)| coverage.name(&file.path)),
    );
    let link = |path: &str| -> Markup {
        let shown = printable(path);
        html! {
            @if on_page.contains(&shown) { a href={ "#" (utf8_percent_encode(&shown, NON_ALPHANUMERIC)) } { (name(path)) } } @else { (name(path)) }
        }
    };
    let lead = html! {
        table.lead {
            @for row in view.people().iter().chain(&view.files(MAX_RANGES_WIDTH)).take(MAX_ROWS) {
                tr { th { (row.label) } td { @if let Some(path) = &row.path { (link(path)) " " } (foreign(&row.words)) } }
            }
            @for finding in view.findings().iter().take(MAX_ROWS) {
                tr { th { (finding.level) } td { (foreign(&view.words_for(finding))) @if let Some(path) = &finding.path { " " (link(path)) } } }
            }
            @for [agent, asked, shown, found] in view.subagents().iter().take(MAX_ROWS) {
                tr { th { "Subagent" } td { (foreign(&format!("{agent}: asked \"{asked}\"; shown {shown}; {found}"))) } }
            }
            @for note in view.notes() { tr { th {} td { (foreign(&note)) } } }
            @if let Some(message) = &view.check.message { tr { th { "To have the rest reviewed, send" } td { (name(message)) } } }
        }
    };
    let verdict = view
        .verdict()
        .map_or(String::new(), |verdict| format!("{verdict}: "));
    render_under(
        &coverage,
        &printable(&format!("{verdict}{}", view.headline())),
        lead,
    )
}
