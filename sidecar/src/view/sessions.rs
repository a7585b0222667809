//! Sessions as people know them: by host, time and prompt.

use sidelight_transcript::forms::messages;
use std::{io, io::Write};

use jiff::{Timestamp, tz::TimeZone};

use super::{coverage::percent, terminal};
use crate::{
    os::message::{plural, printable},
    query::{sessions::SessionRow, sources::Taken},
};

const MAX_PROMPT_WIDTH: usize = 48;
const MAX_BRANCH_WIDTH: usize = 24;
const DAYS_WITH_A_NAME: i64 = 6;

/// In the local time zone. Within a week the day has its name.
pub fn time(at: Option<Timestamp>) -> String {
    let Some(at) = at else {
        return "no time".to_owned();
    };
    let days_ago = (Timestamp::now().as_second() - at.as_second()) / (24 * 3600);
    let form = if (0..DAYS_WITH_A_NAME).contains(&days_ago) {
        "%a %H:%M"
    } else {
        "%Y-%m-%d %H:%M"
    };
    at.to_zoned_datetime(TimeZone::system())
        .strftime(form)
        .to_string()
}

/// Such as `Codex, Tue 15:10`.
pub fn host_and_time(row: &SessionRow) -> String {
    // A list of messages has no host, and is known by its file.
    let host = match row.transcript.file_name() {
        Some(name) if row.host == messages::FORMAT.form.code => name.to_string_lossy(),
        _ => row.host_name.as_str().into(),
    };
    format!("{host}, {}", time(row.time))
}

pub fn quoted(text: &str, width: usize) -> String {
    format!("\"{}\"", terminal::keep_start(text, width))
}

/// Such as `Codex, Tue 15:10, "Review my branch"`.
pub fn name(row: &SessionRow) -> String {
    match &*row.prompt {
        "" => host_and_time(row),
        prompt => format!(
            "{}, {}",
            host_and_time(row),
            quoted(prompt, MAX_PROMPT_WIDTH)
        ),
    }
}

pub fn words_for_taken(taken: &Taken, takes_all: bool) -> String {
    let which = if takes_all { "a" } else { "the latest" };
    match taken {
        Taken::Session(row) => format!(
            "{which} session of this repository, from {}: {}",
            name(row),
            row.transcript.display()
        ),
        Taken::Task(task, row) => {
            let about = row.as_ref().map_or_else(|| time(taken.time()), name);
            format!(
                "{which} task of this repository that has a transcript: {} ({about})",
                task.id
            )
        }
    }
}

/// Each has two lines, so that its whole id can be copied.
pub fn write(out: &mut dyn Write, rows: &[SessionRow]) -> io::Result<()> {
    for row in rows {
        let mut facts = vec![
            printable(&row.id),
            time(row.time),
            row.host_name.clone(),
            <&str>::from(row.role).to_owned(),
        ];
        facts.extend(
            row.branch
                .as_deref()
                .map(|branch| terminal::keep_start(branch, MAX_BRANCH_WIDTH)),
        );
        writeln!(out, "{}", facts.join("  "))?;
        let mut more = Vec::from_iter(
            row.change
                .map(|counts| format!("{} of the change", percent(&counts))),
        );
        more.push(quoted(
            &row.prompt,
            if row.subagents.is_empty() {
                terminal::WIDTH - 28
            } else {
                MAX_PROMPT_WIDTH - 8
            },
        ));
        if !row.subagents.is_empty() {
            more.push(format!(
                "{}: {}",
                plural(row.subagents.len(), "subagent"),
                row.subagents.join(", ")
            ));
        }
        writeln!(
            out,
            "    {}",
            terminal::keep_start(&more.join("  "), terminal::WIDTH - 4)
        )?;
    }
    Ok(())
}
