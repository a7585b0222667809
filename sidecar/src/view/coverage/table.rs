//! Coverage as a table that fits a screen: the total, then the worst folders and files.

use std::{cmp::Reverse, collections::BTreeMap, io, io::Write, path::Path};

use super::{CoverageView, percent, words_for_missing, worst_first};
use crate::{
    os::message::plural,
    query::coverage::{Counts, FileCoverage},
    view::{
        sessions, terminal,
        terminal::{Palette, hanging},
    },
};

const MAX_FOLDERS: usize = 4;
const MAX_FILES: usize = 9;
const MAX_AGENTS: usize = 12;

const MAX_NAME_WIDTH: usize = 44;
/// The share, the lines and the undecided lines, with the spaces around them.
const NUMBERS_WIDTH: usize = 27;

pub fn write(out: &mut dyn Write, view: &CoverageView, palette: Palette) -> io::Result<()> {
    if view.is_blank() {
        let words = format!(
            "No line of any file in {} is known to have been shown. If the agent worked in another folder, run this there. Add `--path .` to see what is undecided.",
            view.root.display()
        );
        return hanging(out, "", &words);
    }
    writeln!(out, "{}", palette.heading(&view.headline()))?;
    hanging(out, "", &view.scope())?;
    write_rows(out, view, palette)?;
    write_agents(out, view, palette)?;
    let notes = view.notes();
    if !notes.is_empty() {
        writeln!(out)?;
    }
    for note in &notes {
        hanging(out, "", note)?;
    }
    Ok(())
}

fn write_rows(out: &mut dyn Write, view: &CoverageView, palette: Palette) -> io::Result<()> {
    let files = view.files();
    let folders = folders(&files);
    let folder_rows = folders.iter().take(MAX_FOLDERS).map(|(path, counts)| {
        let has_subfolder = folders
            .iter()
            .any(|(other, _)| other != path && other.starts_with(path));
        let part = if has_subfolder {
            " (its own files)"
        } else {
            ""
        };
        (format!("{}/{part}", view.name(path)), counts, None)
    });
    // Every changed path is named.
    let most = if view.coverage.diff.is_some() {
        usize::MAX
    } else {
        MAX_FILES
    };
    let file_rows = files
        .iter()
        .take(most)
        .map(|(file, counts)| (view.name(&file.path), counts, Some(*file)));
    let rows = Vec::from_iter(folder_rows.chain(file_rows));
    let Some(widest) = rows.iter().map(|(name, ..)| terminal::width(name)).max() else {
        return Ok(());
    };
    let width = widest.clamp("PATH".len(), MAX_NAME_WIDTH);
    let titles = format!("SHOWN    LINES  UNDECIDED  {:width$}  NOT SHOWN", "PATH");
    writeln!(out, "\n{}", palette.heading(&titles))?;
    for (name, counts, not_shown) in rows {
        let name = keep_end(&name, width);
        let padding = " ".repeat(width.saturating_sub(terminal::width(&name)));
        let missed = match not_shown {
            _ if counts.shown == counts.lines => "-".to_owned(),
            Some(file) => words_for_missing(file, terminal::WIDTH - NUMBERS_WIDTH - width - 2),
            None if counts.not_shown == 0 => "-".to_owned(),
            None => plural(counts.not_shown as usize, "line"),
        };
        writeln!(
            out,
            "{:>5}  {:>7}  {:>9}  {name}{padding}  {missed}",
            percent(counts),
            counts.lines,
            counts.undecided
        )?;
    }
    if files.len() > most {
        let rest = &files[most..];
        let whole = rest
            .iter()
            .filter(|(_, counts)| counts.shown == counts.lines)
            .count();
        let more = plural(rest.len(), "more file");
        writeln!(
            out,
            "{more}, {whole} of them shown whole. --path narrows the list, and --format json has all."
        )?;
    }
    Ok(())
}

/// One row for each session and subagent, if there are several.
fn write_agents(out: &mut dyn Write, view: &CoverageView, palette: Palette) -> io::Result<()> {
    let coverage = view.coverage;
    if coverage.agents.len() < 2 {
        return Ok(());
    }
    let mut agents = Vec::from_iter(&coverage.agents);
    if agents.len() > MAX_AGENTS {
        agents.sort_by_key(|agent| Reverse(agent.shown));
    }
    writeln!(out, "\n{}", palette.heading("SHOWN    LINES  AGENT"))?;
    for agent in agents.iter().take(MAX_AGENTS) {
        let counts = Counts {
            shown: agent.shown,
            ..coverage.total
        };
        let session = coverage.sessions.iter().find(|session| {
            agent.parent.is_none() && agent.source.as_deref() == session.transcript.to_str()
        });
        let about = session.map_or_else(|| format!("\"{}\"", agent.prompt), sessions::name);
        let about = if about == "\"\"" {
            String::new()
        } else {
            about
        };
        let words = terminal::keep_start(
            &format!("{}  {about}", coverage.label_of(&agent.name)),
            terminal::WIDTH - 16,
        );
        writeln!(
            out,
            "{:>5}  {:>7}  {}",
            percent(&counts),
            agent.shown,
            words.trim_end()
        )?;
    }
    if agents.len() > MAX_AGENTS {
        writeln!(
            out,
            "{}, which --format json lists.",
            plural(agents.len() - MAX_AGENTS, "more agent")
        )?;
    }
    Ok(())
}

/// The folders that hold files themselves, worst first. One folder alone would only repeat the total.
fn folders<'a>(files: &[(&'a FileCoverage, Counts)]) -> Vec<(&'a Path, Counts)> {
    let mut by_folder: BTreeMap<&Path, Counts> = BTreeMap::new();
    for (file, counts) in files {
        by_folder
            .entry(file.path.parent().unwrap_or(&file.path))
            .or_default()
            .add(*counts);
    }
    if by_folder.len() < 2 {
        return Vec::new();
    }
    let mut folders = Vec::from_iter(by_folder);
    folders.sort_by(|a, b| worst_first(&a.1, &b.1));
    folders
}

/// A path's end says more than its start.
pub fn keep_end(name: &str, width: usize) -> String {
    if terminal::width(name) <= width {
        return name.to_owned();
    }
    let mut start = name.len();
    for (at, _) in name.char_indices().rev() {
        if terminal::width(&name[at..]) >= width {
            break;
        }
        start = at;
    }
    format!("…{}", &name[start..])
}
