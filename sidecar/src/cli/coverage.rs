//! `coverage`: which lines the agents of some sessions were shown.

use std::{
    io,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use sidelight_profile::Percent;

use super::{
    exit,
    lookup::StoreFlag,
    question::{ChangeArgs, Question},
};
use crate::{
    change::Change,
    cli::age::Cutoff,
    control::outer_runs::OuterRuns,
    os::{message, message::plural, output_file::Readers, paths},
    query::{
        coverage::{BINARY, CoverageRequest},
        sources::Taken,
    },
    view::{
        coverage::{CoverageView, lcov, markdown, page, table, words_for_missing},
        sessions, terminal,
        terminal::Palette,
    },
};

const MAX_SESSIONS_NAMED: usize = 3;
const MAX_FILES_TO_READ: usize = 200;
const MAX_RANGES_WIDTH: usize = 1000;

#[derive(Args)]
pub struct CoverageArgs {
    /// A task, a session's id, a transcript, or - for standard input [default: this repository's latest task or session]
    #[arg(value_name = "ID|TRANSCRIPT")]
    sources: Vec<PathBuf>,
    /// Take all of this repository's tasks and sessions that were active within this time, such as 90min, 12h or 7d
    #[arg(long, value_name = "AGE", allow_hyphen_values = true)]
    since: Option<Cutoff>,
    /// Count only this agent: main, a task, or a subagent's name, description, type or id
    #[arg(long, value_name = "NAME")]
    agent: Vec<String>,
    /// Count every line of this file or folder [default: a task's inputs, or else the files of which any line was shown]
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    #[command(flatten)]
    change: ChangeArgs,
    /// Exit 1 if a smaller share was shown, and list the lines that are left [default: with --diff, fail-under in .sidelight.toml]
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    fail_under: Option<Percent>,
    /// How to show it [default: by the ending of --output, else table]
    #[arg(long, ignore_case = true)]
    format: Option<CoverageFormat>,
    /// The file to write, or - for standard output [default: -]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum CoverageFormat {
    Table,
    Json,
    /// For a pull request's comment or a job's summary
    #[value(alias = "md")]
    Markdown,
    /// For genhtml, diff-cover and editors
    Lcov,
    /// One page with the files' source
    Html,
    /// One line, for a status line
    Summary,
}

impl CoverageArgs {
    fn output(&self) -> Option<&Path> {
        super::output::file(self.output.as_deref())
    }

    fn format(&self) -> CoverageFormat {
        self.format
            .unwrap_or(match super::output::ending(self.output()).as_deref() {
                Some("html" | "htm") => CoverageFormat::Html,
                Some("json") => CoverageFormat::Json,
                Some("md") => CoverageFormat::Markdown,
                Some("info" | "lcov") => CoverageFormat::Lcov,
                _ => CoverageFormat::Table,
            })
    }
}

pub fn coverage(args: &CoverageArgs, store_flag: &StoreFlag) -> Result<ExitCode> {
    let here = paths::working_folder()?;
    // With no store, the command still works on transcripts.
    let store = store_flag.locate().ok();
    // Inside a run, the files that this opens are not the worker's doing.
    let mut outer_runs = OuterRuns::join();
    outer_runs.exempt_own_opens();
    let mut question = Question::new(
        &args.sources,
        &args.change,
        &here,
        store.as_ref(),
        store_flag,
        args.fail_under.is_some(),
    )?;
    let mut taken = Vec::new();
    if !question.has_sources() || args.since.is_some() {
        taken = question
            .sources
            .add_found(args.since.map(Cutoff::system_time))?;
        if args.format() != CoverageFormat::Summary {
            tell_of_found(&taken, args.since.is_some());
        }
    }
    let change = question.change(&args.path, args.output())?;
    // A change is narrowed to them as it is read.
    let paths = if change.is_some() {
        &[][..]
    } else {
        &args.path
    };
    let request = CoverageRequest {
        root: question.sources.root().into(),
        store: question.store_path().into(),
        agents: args.agent.clone(),
        paths: paths.iter().map(|path| here.join(path).into()).collect(),
        with_detail: args.format() == CoverageFormat::Html,
        change,
    };
    let least = args
        .fail_under
        .or(request.change.as_ref().and_then(|change| change.fail_under));
    if let (Some(change), Some(_)) = (&request.change, least) {
        let unasked = if args.since.is_none() {
            taken.first()
        } else {
            None
        };
        change
            .require_not_empty()
            .and_then(|()| require_fresh(unasked, change))
            .context("--fail-under cannot be checked")?;
    }
    let coverage = question.sources.answer(&request)?;
    let view = CoverageView {
        coverage: &coverage,
        root: request
            .change
            .as_ref()
            .map_or(&request.root, |change| &change.top),
    };
    terminal::write_to(args.output(), Readers::Usual, |out| {
        Ok(write(out, &view, args)?)
    })?;
    if args.format() == CoverageFormat::Lcov && coverage.total.undecided > 0 {
        let undecided = plural(coverage.total.undecided as usize, "undecided line");
        message::say(&format!("the tracefile counts {undecided} as not hit."));
    }
    let Some(least) = least else {
        return Ok(ExitCode::SUCCESS);
    };
    require_all_counted(&view).context("--fail-under cannot be checked")?;
    Ok(exit::answer(check(&view, least)))
}

/// Lines that could not be counted must not pass for lines that were shown.
fn require_all_counted(view: &CoverageView) -> Result<()> {
    let coverage = view.coverage;
    if let Some(file) = coverage
        .counted_apart
        .iter()
        .find(|file| file.reason != BINARY)
    {
        bail!("cannot read {}: {}", view.name(&file.path), file.reason);
    }
    ensure!(
        !coverage.is_of_touched_files,
        "nothing is named to count, and any agent has seen the files that it has seen. Add --diff or --path"
    );
    ensure!(
        coverage.diff.is_some() || coverage.total.lines > 0,
        "the files have no lines of text"
    );
    Ok(())
}

/// If the reviewer never started, the latest session is somebody else's.
fn require_fresh(latest: Option<&Taken>, change: &Change) -> Result<()> {
    let Some((latest, begun)) = latest.zip(change.first_commit_time) else {
        return Ok(());
    };
    let is_stale = !latest.is_review() && latest.time().is_some_and(|ended| ended < begun);
    ensure!(
        !is_stale,
        "the latest session is no review, and it ended before the change's first commit. Name the reviewer's; `sidelight sessions` lists them"
    );
    Ok(())
}

fn write(out: &mut dyn Write, view: &CoverageView, args: &CoverageArgs) -> io::Result<()> {
    match args.format() {
        CoverageFormat::Table => table::write(out, view, Palette::for_output(args.output())),
        CoverageFormat::Json => terminal::write_json(out, view.coverage),
        CoverageFormat::Markdown => out.write_all(markdown::render(view).as_bytes()),
        CoverageFormat::Lcov => lcov::write(out, view),
        CoverageFormat::Html => out.write_all(page::render(view).as_bytes()),
        CoverageFormat::Summary => writeln!(out, "{}", view.summary()),
    }
}

/// Says whether enough was shown, and if not lists what is left.
fn check(view: &CoverageView, least: Percent) -> bool {
    let total = &view.coverage.total;
    if least.is_reached_by(total.shown, total.lines) {
        return true;
    }
    message::say(&format!(
        "{} of {} shown, which is under {least}. These are left to read:",
        total.shown,
        plural(total.lines as usize, "line")
    ));
    let mut files = view.files();
    files.retain(|(_, counts)| counts.shown < counts.lines);
    for (file, _) in files.iter().take(MAX_FILES_TO_READ) {
        message::say(&format!(
            "  {}: {}",
            view.name(&file.path),
            words_for_missing(file, MAX_RANGES_WIDTH)
        ));
    }
    if files.len() > MAX_FILES_TO_READ {
        message::say(&format!(
            "  and {}; --format json has all.",
            plural(files.len() - MAX_FILES_TO_READ, "more file")
        ));
    }
    false
}

fn tell_of_found(found: &[Taken], takes_all: bool) {
    for taken in found.iter().take(MAX_SESSIONS_NAMED) {
        message::say(&format!(
            "taking {}",
            sessions::words_for_taken(taken, takes_all)
        ));
    }
    if found.len() > MAX_SESSIONS_NAMED {
        message::say(&format!(
            "and {}.",
            plural(found.len() - MAX_SESSIONS_NAMED, "more session")
        ));
    }
}
