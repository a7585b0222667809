//! `check` as a table that fits a screen, with the verdict first.

use std::{io, io::Write};

use sidelight_profile::vocabulary::Level;

use super::{CheckView, Row};
use crate::{
    os::message::{plural, printable},
    view::{
        coverage::table::keep_end,
        terminal::{self, Palette, WIDTH, hanging, keep_start},
    },
};

const MAX_PEOPLE: usize = 2;
/// The rows of files share these lines, and each label gets at least one.
const MAX_FILE_ROWS: usize = 10;
const MAX_FINDINGS: usize = 6;
const MAX_SUBAGENTS: usize = 8;
const MAX_NAME_WIDTH: usize = 40;
const MAX_RANGES_WIDTH: usize = 30;
/// A longer message asks for all of the change again.
const MAX_MESSAGE_BYTES: usize = 400;

pub fn write(out: &mut dyn Write, view: &CheckView, palette: Palette) -> io::Result<()> {
    let lead = match view.verdict() {
        Some("FAIL") => format!("{}  ", palette.level(Level::Error, "FAIL")),
        Some(other) => format!("{}  ", palette.heading(other)),
        None => String::new(),
    };
    let (people, findings, subagents, notes) = (
        view.people(),
        view.findings(),
        view.subagents(),
        view.notes(),
    );
    if view.verdict().is_none() && findings.is_empty() && subagents.is_empty() && notes.is_empty() {
        people
            .iter()
            .for_each(|row| crate::os::message::say(&format!("checking {}", row.words)));
        return writeln!(out, "{}", printable(&view.headline()));
    }
    hanging(out, &lead, &view.headline())?;
    write_rows(out, &people, MAX_PEOPLE)?;
    let files = view.files(MAX_RANGES_WIDTH);
    let labels = files.chunk_by(|a, b| a.label == b.label).count();
    write_rows(
        out,
        &files,
        if files.len() <= MAX_FILE_ROWS {
            MAX_FILE_ROWS
        } else {
            (MAX_FILE_ROWS / labels).saturating_sub(1).max(1)
        },
    )?;
    let reviewed = view.reviewed_files();
    if !reviewed.is_empty() {
        writeln!(
            out,
            "{}  Shown in full: {}",
            if files.is_empty() { "\n" } else { "" },
            first_names(&reviewed, WIDTH - 18)
        )?;
    }
    if !findings.is_empty() {
        writeln!(out)?;
    }
    let most = if view.verdict().is_some() {
        MAX_FINDINGS / 3
    } else {
        MAX_FINDINGS
    };
    for finding in findings.iter().take(most) {
        hanging(
            out,
            &format!(
                "  {}  ",
                palette.level(finding.level, &format!("{:7}", finding.level))
            ),
            &view.words_for(finding),
        )?;
    }
    if findings.len() > most {
        writeln!(
            out,
            "  and {}; --format markdown has all",
            plural(findings.len() - most, "more finding")
        )?;
    }
    write_subagents(out, &subagents, palette)?;
    if !notes.is_empty() || view.check.message.is_some() {
        writeln!(out)?;
    }
    for note in &notes {
        hanging(out, "", note)?;
    }
    if let Some(message) = &view.check.message {
        let message = match &view.check.coverage.diff {
            Some(diff) if message.len() > MAX_MESSAGE_BYTES => format!(
                "Review all of this change, one file at a time: git diff {}",
                diff.revisions
            ),
            _ => message.clone(),
        };
        // It stays on one line, so that it can be copied.
        writeln!(
            out,
            "To have the rest reviewed, send:\n  {}",
            printable(&message)
        )?;
    }
    Ok(())
}

/// At most `most` rows of each label.
fn write_rows(out: &mut dyn Write, rows: &[Row], most: usize) -> io::Result<()> {
    let Some(label_width) = rows.iter().map(|row| row.label.len()).max() else {
        return Ok(());
    };
    let groups = || rows.chunk_by(|a, b| a.label == b.label);
    let paths = groups()
        .flat_map(|group| group.iter().take(most))
        .filter_map(|row| row.path.as_deref());
    let name_width = paths
        .map(|path| terminal::width(&printable(path)))
        .max()
        .unwrap_or(0)
        .min(MAX_NAME_WIDTH);
    writeln!(out)?;
    for group in groups() {
        for (place, row) in group.iter().take(most).enumerate() {
            let name = row
                .path
                .as_deref()
                .map(|path| keep_end(&printable(path), name_width));
            let name = name.map_or(String::new(), |name| {
                format!(
                    "{name}{}  ",
                    " ".repeat(name_width.saturating_sub(terminal::width(&name)))
                )
            });
            let line = format!(
                "  {:label_width$}  {name}{}",
                if place == 0 { row.label } else { "" },
                row.words
            );
            writeln!(out, "{}", keep_start(&line, WIDTH))?;
        }
        if group.len() > most {
            let names = Vec::from_iter(group[most..].iter().filter_map(|row| row.path.clone()));
            let rest = if names.is_empty() {
                format!("and {} more", group.len() - most)
            } else {
                first_names(&names, WIDTH - label_width - 4)
            };
            writeln!(out, "  {:label_width$}  {rest}", "")?;
        }
    }
    Ok(())
}

/// As many as fit in `width` columns, and how many more there are.
fn first_names(names: &[String], width: usize) -> String {
    let list = |count: usize| {
        let mut parts = Vec::from_iter(names[..count].iter().map(|name| printable(name)));
        parts.extend((count < names.len()).then(|| {
            format!(
                "{} (--format markdown lists all)",
                plural(names.len() - count, "more file")
            )
        }));
        parts.join(", ")
    };
    (0..=names.len().min(width / 3))
        .rev()
        .map(list)
        .find(|listed| terminal::width(listed) <= width)
        .unwrap_or_else(|| list(0))
}

fn write_subagents(out: &mut dyn Write, rows: &[[String; 4]], palette: Palette) -> io::Result<()> {
    let line = |cells: [&str; 4]| {
        let cell = |(text, width): (&str, usize)| {
            let text = keep_start(text, width);
            format!(
                "{text}{}",
                " ".repeat(width.saturating_sub(terminal::width(&text)))
            )
        };
        Vec::from_iter(cells.into_iter().zip([24, 31, 25, 11]).map(cell))
            .join("  ")
            .trim_end()
            .to_owned()
    };
    if !rows.is_empty() {
        writeln!(
            out,
            "\n  {}",
            palette.heading(&line(["SUBAGENT", "ASKED", "SHOWN", "FINDINGS"]))
        )?;
    }
    for row in rows.iter().take(MAX_SUBAGENTS) {
        writeln!(out, "  {}", line(row.each_ref().map(String::as_str)))?;
    }
    if rows.len() > MAX_SUBAGENTS {
        writeln!(
            out,
            "  and {}; --format markdown has all",
            plural(rows.len() - MAX_SUBAGENTS, "more subagent")
        )?;
    }
    Ok(())
}
