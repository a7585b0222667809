//! `check` as the coverage page, led by the verdict and the findings.

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::CheckView;
use crate::{
    os::message::printable,
    query::check::Finding,
    view::{
        coverage::page::render_under,
        html::{foreign, name},
    },
};

const MAX_RANGES_WIDTH: usize = 200;
const MAX_ROWS: usize = 200;

/// As the page's address has it. A removed line has a minus sign.
fn first_line(finding: &Finding) -> String {
    match (
        finding.lines.ranges().first(),
        finding.removed.ranges().first(),
    ) {
        (Some([first, _]), _) => first.to_string(),
        (None, Some([first, _])) => format!("-{first}"),
        (None, None) => String::new(),
    }
}

pub fn render(view: &CheckView) -> String {
    let coverage = view.coverage();
    let on_page = std::collections::HashSet::<_>::from_iter(
        coverage
            .files()
            .into_iter()
            .map(|(file, _)| coverage.name(&file.path)),
    );
    // With no line, it leads to the file's first gap.
    let link = |path: &str, line: &str, words: Markup| -> Markup {
        let shown = printable(path);
        html! {
            @if on_page.contains(&shown) {
                a href={ "#" (utf8_percent_encode(&shown, NON_ALPHANUMERIC)) "&line=" (line) } { (words) }
            } @else {
                (words)
            }
        }
    };
    let lead = html! {
        table.lead {
            @for finding in view.findings().iter().take(MAX_ROWS) {
                @let words = foreign(&view.words_for(finding));
                tr { th { (finding.level) } td { @if let Some(path) = &finding.path { (link(path, &first_line(finding), words)) } @else { (words) } } }
            }
            @for row in view.files(MAX_RANGES_WIDTH).iter().take(MAX_ROWS).chain(&view.people()) {
                tr { th { (row.label) } td { @if let Some(path) = &row.path { (link(path, "", name(path))) " " } (foreign(&row.words)) } }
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
