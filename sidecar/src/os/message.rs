//! One-line messages for people. Text from a worker is data, so nothing passes that could move the cursor or end a line.

use std::{io, io::Write};

use crate::os::log::LogFailure;

/// `text` as it is safe to print, at a terminal or in a CI system's log.
pub fn printable(text: &str) -> String {
    without_ci_commands(visible(text))
}

/// GitHub Actions obeys a line that starts with `::`. It and other systems obey `##[` or `##vso[` anywhere in a line.
pub fn without_ci_commands(mut line: String) -> String {
    if line.trim_start().starts_with("::") {
        line = line.replacen(':', "\\u{3a}", 1);
    }
    if line.contains("##") {
        for name in ["", "vso", "teamcity"] {
            line = line.replace(&format!("##{name}["), &format!("##{name}\\u{{5b}}"));
        }
    }
    line
}

/// `text` with each control, direction or invisible character written as an escape.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || is_invisible(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
    )
}

/// An error and its causes, on one line.
pub fn cause(error: &anyhow::Error) -> String {
    let causes = error
        .chain()
        .map(|cause| without_error_number(cause.to_string()));
    Vec::from_iter(causes).join(": ")
}

fn without_error_number(cause: String) -> String {
    match cause.split_once(" (os error") {
        Some(("No such file or directory", _)) => "no such file".to_owned(),
        Some((words, _)) => words.to_lowercase(),
        None => cause,
    }
}

/// Writes one line to standard error.
pub fn say(message: &str) {
    let line = format!("sidelight: {}\n", printable(message));
    io::stderr()
        .write_all(line.as_bytes())
        .log_failure("cannot write to standard error");
}

/// Tells of a failure that does not end the command. A hook's standard error is seldom seen, so the log gets it too.
pub fn warn(consequence: &str, error: &anyhow::Error) {
    let cause = cause(error);
    tracing::warn!(?cause, "{consequence}");
    say(&format!("{consequence}: {cause}."));
}

pub fn plural(count: usize, noun: &str) -> String {
    if count == 1 {
        return format!("1 {noun}");
    }
    format!("{count} {noun}s")
}
