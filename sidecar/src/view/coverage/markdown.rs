//! Coverage for a pull request's comment or a job's summary.

use super::{CoverageView, percent, words_for_lines};
use crate::{
    os::message::plural,
    query::coverage::State,
    view::markdown::{MAX_BYTES, code, escape, names},
};

const MAX_OPEN_ROWS: usize = 15;
const MAX_RANGES_WIDTH: usize = 100;
const HEADER: &str = "| File | Shown | Lines | Not shown | Undecided |\n|---|--:|--:|---|---|\n";

pub fn render(view: &CoverageView) -> String {
    let mut text = format!(
        "### Sidelight: {}\n\nLines shown {}\n",
        escape(&view.headline()),
        escape(&view.scope())
    );
    let (incomplete, whole): (Vec<_>, Vec<_>) = view
        .files()
        .into_iter()
        .partition(|(_, counts)| counts.shown < counts.lines);
    let mut listed = 0;
    for (file, counts) in &incomplete {
        if text.len() > MAX_BYTES {
            break;
        }
        if listed == 0 {
            text += &format!("\n{HEADER}");
        } else if listed == MAX_OPEN_ROWS {
            text += &format!(
                "\n<details><summary>{}</summary>\n\n{HEADER}",
                plural(incomplete.len() - listed, "more file")
            );
        }
        text += &format!(
            "| {} | {} | {} | {} | {} |\n",
            code(&view.name(&file.path)),
            escape(&percent(counts)),
            counts.lines,
            words_for_lines(file, State::NotShown, MAX_RANGES_WIDTH).join("; "),
            words_for_lines(file, State::Undecided, MAX_RANGES_WIDTH).join("; "),
        );
        listed += 1;
    }
    if listed > MAX_OPEN_ROWS {
        text += "\n</details>\n";
    }
    let mut notes = Vec::new();
    if listed < incomplete.len() {
        notes.push(format!(
            "There is no room here for {}.",
            plural(incomplete.len() - listed, "more file")
        ));
    }
    if view.coverage.diff.is_some() {
        text += &names(
            "Shown whole",
            whole.iter().map(|(file, _)| code(&view.name(&file.path))),
            MAX_BYTES.saturating_sub(text.len()),
        );
    } else if !whole.is_empty() {
        notes.push(format!("Shown whole: {}.", plural(whole.len(), "file")));
    }
    let excused = view.coverage.not_required.iter().map(|file| {
        format!(
            "{} ({})",
            code(&view.name(&file.path)),
            escape(&file.reason)
        )
    });
    text += &names(
        "Not required",
        excused,
        MAX_BYTES.saturating_sub(text.len()),
    );
    notes.extend(view.notes_on_counted());
    notes.push(
        "A line that was shown reached the model, which need not have understood it.".to_owned(),
    );
    for note in notes {
        text += &format!("\n{}\n", escape(&note));
    }
    text
}
