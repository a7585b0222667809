//! `check` for a pull request's comment or a job's summary.

use super::CheckView;
use crate::view::markdown::{MAX_BYTES, code, escape, names};

const MAX_RANGES_WIDTH: usize = 100;
const MAX_PROMPT_CHARACTERS: usize = 80;
const MAX_MESSAGE_BYTES: usize = 4000;

pub fn render(view: &CheckView) -> String {
    let verdict = view
        .verdict()
        .map_or(String::new(), |verdict| format!("{verdict}: "));
    let mut text = format!("### Sidelight: {verdict}{}\n", escape(&view.headline()));
    add(
        &mut text,
        "",
        view.people()
            .iter()
            .map(|row| format!("- {}: {}", row.label, escape(&row.words))),
    );
    let files = view.files(MAX_RANGES_WIDTH);
    let rows = files.iter().map(|row| {
        format!(
            "| {} | {} | {} |",
            row.label,
            code(row.path.as_deref().unwrap_or_default()),
            escape(&row.words)
        )
    });
    add(&mut text, "| | File | Lines |\n|---|---|---|\n", rows);
    add(
        &mut text,
        "",
        view.findings().iter().map(|finding| {
            format!(
                "- **{}** `{}`: {}",
                finding.level,
                finding.code,
                escape(&view.words_for(finding))
            )
        }),
    );
    let cells = |row: &[String; 4]| {
        row.each_ref()
            .map(|cell| escape(&String::from_iter(cell.chars().take(MAX_PROMPT_CHARACTERS))))
            .join(" | ")
    };
    add(
        &mut text,
        "| Subagent | Asked | Shown | Findings |\n|---|---|---|---|\n",
        view.subagents()
            .iter()
            .map(|row| format!("| {} |", cells(row))),
    );
    text += &names(
        "Shown in full",
        view.reviewed_files().iter().map(|name| code(name)),
        MAX_BYTES.saturating_sub(text.len()),
    );
    for note in view.notes() {
        text += &format!("\n{}\n", escape(&note));
    }
    if let Some(message) = view
        .check
        .message
        .as_ref()
        .filter(|message| message.len() <= MAX_MESSAGE_BYTES)
    {
        // Nothing ends a block that is made by indenting, but a new line.
        text += &format!(
            "\nTo have the rest reviewed, send:\n\n    {}\n",
            crate::os::message::printable(message)
        );
    }
    text + "\nA line that was shown reached the model, which need not have understood it.\n"
}

/// Adds as many lines as there is room for, under a header.
fn add(text: &mut String, header: &str, mut lines: impl ExactSizeIterator<Item = String>) {
    if lines.len() > 0 {
        *text += &format!("\n{header}");
    }
    while text.len() < MAX_BYTES
        && let Some(line) = lines.next()
    {
        *text += &format!("{line}\n");
    }
    if lines.len() > 0 {
        *text += &format!("\nThere is no room here for {} more.\n", lines.len());
    }
}
