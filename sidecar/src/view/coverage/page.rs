//! Coverage as one page: the total, a tree of the files, and each file's source. The script builds what is in view.

use maud::{Markup, html};
use serde::Serialize;
use sidelight_profile::LineSet;

use super::{CoverageView, percent, words_for_missing};
use crate::{
    os::{message, message::printable},
    query::coverage::{Counts, FileCoverage, Removed, SourceText, State},
    view::html,
};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(include_str!("source.js"), include_str!("page.js"));
const MAX_WITHOUT_SCRIPT: usize = 200;

/// One file, as the script gets it.
#[derive(Serialize)]
struct PageFile<'a> {
    path: String,
    shown: &'a LineSet,
    not_shown: &'a LineSet,
    undecided: &'a LineSet,
    reasons: Vec<&'static str>,
    agents: Vec<(String, &'a LineSet)>,
    source: Option<String>,
    left_out: Option<&'static str>,
    counts: Counts,
    removed: Option<&'a Removed>,
    /// The text of each removed line.
    removed_texts: Vec<String>,
    /// Words for a change that has no lines.
    item: Option<String>,
}

pub fn render(view: &CoverageView) -> String {
    render_under(view, &view.headline(), html! {})
}

/// The same page with another title, and `lead` before the files.
pub fn render_under(view: &CoverageView, title: &str, lead: Markup) -> String {
    let files = view.files();
    let listed = Vec::from_iter(files.iter().map(|(file, _)| page_file(view, file)));
    let body = html! {
        header {
            h1 { (title) }
            (html::theme_button())
            (lead)
            (html::share_bar(&view.coverage.total))
            p { "Lines shown " (html::foreign(&view.scope())) " In " (html::name(&view.root.to_string_lossy())) "." }
            @for note in view.notes() { p { (html::foreign(&note)) } }
            p.notice {
                strong { "This page holds source code." }
                " What looks like a secret is masked, by a guess. Credential files, ignored files and those outside the folder have no source here."
            }
        }
        @if files.is_empty() {
            p.empty { @if view.coverage.diff.is_some() { "This diff has no line that must be shown." } @else { "There is no file to list." } }
        } @else {
            main hidden data-diff[view.coverage.diff.is_some()] {
                nav #files aria-label="Files" data-folder=(printable(&view.root.to_string_lossy())) {
                    (html::tree_controls("all files", [("gap", "those with a gap".to_owned())].into_iter()))
                    ul #tree .rows {}
                }
                section #file aria-label="Source" {}
            }
        }
        noscript { (plain_table(view, &files)) }
        footer { "A line that was shown reached the model, which need not have understood it." }
        (html::data(&listed))
    };
    html::document(title, STYLE, SCRIPT, body)
}

fn page_file<'a>(view: &CoverageView, file: &'a FileCoverage) -> PageFile<'a> {
    let mut listed = PageFile {
        path: view.name(&file.path),
        shown: &file.shown,
        not_shown: &file.not_shown,
        undecided: &file.undecided,
        reasons: file
            .reasons
            .iter()
            .map(|doubt| doubt.code_and_words().1)
            .collect(),
        agents: Vec::new(),
        source: None,
        left_out: None,
        counts: file.counts(),
        removed: file.removed.as_deref(),
        removed_texts: Vec::new(),
        item: file.item.map(|item| {
            let state = match item.state {
                State::Shown => "Git's line for it was shown",
                State::NotShown => "It was not shown",
                State::Undecided => "It is undecided",
            };
            let from = file
                .renamed_from
                .as_ref()
                .map_or(String::new(), |name| format!(", from {}", printable(name)));
            format!("{}{from}. {state}.", <&str>::from(item.kind))
        }),
    };
    if let Some(detail) = &file.detail {
        listed.agents = detail
            .by_agent
            .iter()
            .map(|(name, lines)| (printable(&view.agent_name(name)), lines))
            .collect();
        match &detail.source {
            SourceText::Masked(text) => {
                let line =
                    |line: &str| Vec::from_iter(line.split('\t').map(message::visible)).join("\t");
                listed.removed_texts = detail.removed.iter().map(|text| line(text)).collect();
                listed.source = Some(Vec::from_iter(text.lines().map(line)).join("\n"))
            }
            SourceText::LeftOut(reason) => listed.left_out = Some(reason.words()),
        }
    }
    listed
}

fn plain_table(view: &CoverageView, files: &[(&FileCoverage, Counts)]) -> Markup {
    html! {
        p { "The source needs JavaScript. These files have the smallest share." }
        table {
            tr { th { "File" } th { "Shown" } th { "Lines not shown" } }
            @for (file, counts) in files.iter().take(MAX_WITHOUT_SCRIPT) {
                tr { td { (html::name(&view.name(&file.path))) } td { (percent(counts)) } td { (words_for_missing(file, 200)) } }
            }
        }
    }
}
