//! A handoff as it was made, with its texts whole.

use std::{io, io::Write, path::Path};

use sidelight_profile::{
    inspect::HandoffRow,
    record::{Handoff, Item},
    vocabulary::{Delivery, Role, Timing},
};

use super::{cells, terminal, terminal::Palette};
use crate::os::message::{plural, printable};

pub fn write(out: &mut dyn Write, handoff: &Handoff, palette: Palette) -> io::Result<()> {
    let at = terminal::time(handoff.envelope.recorded_at);
    let when = match handoff.timing {
        Timing::Contemporaneous => " at",
        Timing::Retrospective => ", recorded afterwards at",
    };
    let title = format!(
        "Task {}, handoff {}: {}{when} {at}",
        handoff.envelope.task, handoff.number, handoff.kind
    );
    writeln!(out, "{}", palette.heading(&title))?;
    terminal::hanging(out, "  ", &cells::handoff(&HandoffRow::from(handoff)))?;
    if let Some(launch) = &handoff.launch {
        let words = launch
            .command
            .iter()
            .map(|word| shlex::try_quote(word).unwrap_or(word.into()));
        write_part(out, palette, "Command", &Vec::from_iter(words).join(" "))?;
    }
    if let Some(message) = &handoff.message {
        write_part(out, palette, "Message", message)?;
    }
    for item in handoff.items.iter().filter(|item| item.role != Role::Input) {
        let (initial, rest) = item.role.as_str().split_at(1);
        let title = format!("{}{rest} {}", initial.to_uppercase(), describe(item));
        let text = item
            .text
            .as_deref()
            .unwrap_or("(This file is personal, so only its digest is kept.)");
        write_part(out, palette, &title, text)?;
    }
    write_part(out, palette, "Inputs", &inputs(handoff).join("\n"))?;
    if let Some(payload) = &handoff.payload {
        write_part(out, palette, "Payload", payload.as_str())?;
    }
    Ok(())
}

/// A text is indented, so that none of its lines can pass for a title, and is never wrapped or cut.
fn write_part(out: &mut dyn Write, palette: Palette, title: &str, text: &str) -> io::Result<()> {
    if !text.is_empty() {
        writeln!(out, "\n{}", palette.heading(title))?;
    }
    for line in terminal::lines(text) {
        let indent = if line.is_empty() { "" } else { "    " };
        writeln!(out, "{indent}{line}")?;
    }
    Ok(())
}

fn inputs(handoff: &Handoff) -> Vec<String> {
    let mut lines = Vec::from_iter(
        handoff
            .items
            .iter()
            .filter(|item| item.role == Role::Input)
            .map(describe),
    );
    for folder in &handoff.folders {
        lines.push(format!(
            "{}/  {}",
            name(&folder.path),
            plural(folder.manifest.len(), "file")
        ));
    }
    for path in &handoff.not_carried {
        lines.push(format!("{}  could not be sealed again", name(path)));
    }
    lines
}

fn name(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

fn describe(item: &Item) -> String {
    let file = &item.file;
    let mut line = format!(
        "{}  {}, {}",
        name(&file.path),
        cells::version(&file.digest),
        plural(file.lines as usize, "line")
    );
    if file.delivery != Delivery::Path {
        line += &format!(", {}", file.delivery);
    }
    if let Some(kept) = item.cut_to_lines {
        line += &format!(", of which its host loads {kept}");
    }
    if item.carried {
        line += ", carried over";
    }
    line
}
