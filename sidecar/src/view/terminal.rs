//! Text on a terminal. Whatever came from a worker is data, so nothing passes that could move the cursor or end a line.

use std::{
    env,
    fmt::Display,
    io,
    io::{IsTerminal, Write},
    path::Path,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use sidelight_profile::{record::Outcome, vocabulary::Level};

use crate::os::{
    message::{printable, without_ci_commands},
    output_file,
    output_file::Readers,
    paths,
};

pub const WIDTH: usize = 100;

/// The lines of a text that is shown whole. Its tabs stay.
pub fn lines(text: &str) -> impl Iterator<Item = String> {
    text.lines()
        .map(|line| Vec::from_iter(line.split('\t').map(printable)).join("\t"))
}

pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    write_to(None, Readers::Usual, |out| Ok(write(out)?))
}

pub fn print_line(line: impl Display) -> Result<()> {
    print_lines([line])
}

pub fn print_lines(lines: impl IntoIterator<Item = impl Display>) -> Result<()> {
    print(|out| {
        for line in lines {
            writeln!(out, "{line}")?;
        }
        Ok(())
    })
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(|out| write_json(out, value))
}

pub fn write_json(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out,
        JsonForLogs,
    ))?;
    writeln!(out)
}

/// JSON of the same value, in which no text can be taken for a CI system's command. It is all one line.
struct JsonForLogs;

impl serde_json::ser::Formatter for JsonForLogs {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.contains("##") {
            return out.write_all(text.replace("##", "#\\u0023").as_bytes());
        }
        out.write_all(text.as_bytes())
    }

    fn write_raw_fragment<W: Write + ?Sized>(&mut self, out: &mut W, json: &str) -> io::Result<()> {
        self.write_string_fragment(out, json)
    }
}

/// Writes to a file, or else to standard output. A reader that has had enough, like `head`, is no error.
pub fn write_to(
    file: Option<&Path>,
    readers: Readers,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let place = || {
        format!(
            "cannot write to {}",
            file.unwrap_or("standard output".as_ref()).display()
        )
    };
    let written = match file {
        Some(path) => output_file::write(path, readers, write),
        None => output_file::write_standard_output(readers, write),
    };
    match written {
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        written => written.with_context(place),
    }
}

/// The lines of `text` at `width` columns.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let options =
        textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options)
        .into_iter()
        .map(|line| without_ci_commands(line.into_owned()))
        .collect()
}

pub fn width(text: &str) -> usize {
    textwrap::core::display_width(text)
}

/// The start of a text that is safe to print, in at most `most` columns.
pub fn keep_start(text: &str, most: usize) -> String {
    let text = printable(text);
    if width(&text) <= most {
        return text;
    }
    let ends = text
        .char_indices()
        .map(|(at, _)| at)
        .take_while(|end| width(&text[..*end]) < most);
    format!("{}…", text[..ends.last().unwrap_or(0)].trim_end())
}

/// Writes `text` after `lead`, with its later lines under its first.
pub fn hanging(out: &mut dyn Write, lead: &str, text: &str) -> io::Result<()> {
    let indent = width(lead);
    for (number, line) in wrap(text, WIDTH.saturating_sub(indent).max(20))
        .iter()
        .enumerate()
    {
        let lead = if number == 0 {
            lead.to_owned()
        } else {
            " ".repeat(indent)
        };
        writeln!(out, "{}", format!("{lead}{line}").trim_end())?;
    }
    Ok(())
}

pub fn time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub fn outcome(outcome: &Outcome) -> String {
    match (outcome.exit_code, outcome.signal) {
        (Some(code), _) => format!("exit {code}"),
        (_, Some(signal)) => format!("signal {signal}"),
        _ if outcome.error.is_some() => "no start".to_owned(),
        _ => "returned".to_owned(),
    }
}

/// Whether to use colour.
#[derive(Clone, Copy)]
pub struct Palette(bool);

impl Palette {
    /// `file` is where the text goes, if that is not standard output.
    pub fn for_output(file: Option<&Path>) -> Self {
        let is_declined = paths::variable("NO_COLOR").is_some()
            || env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self(file.is_none() && io::stdout().is_terminal() && !is_declined)
    }

    fn paint(self, code: &str, text: &str) -> String {
        if self.0 {
            format!("\x1b[{code}m{text}\x1b[0m")
        } else {
            text.to_owned()
        }
    }

    pub fn heading(self, text: &str) -> String {
        self.paint("1", text)
    }

    pub fn level(self, level: Level, text: &str) -> String {
        match level {
            Level::Error => self.paint("1;31", text),
            Level::Warning => self.paint("33", text),
            Level::Note => self.paint("36", text),
        }
    }
}
