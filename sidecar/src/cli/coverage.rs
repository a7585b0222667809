//! `coverage`: which lines the agents of some sessions were shown.

use std::{
    io,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    time::SystemTime,
};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use sidelight_profile::folder::TaskFolder;
use sidelight_transcript::split_source;

use super::{exit, lookup::StoreFlag, percent::Percent};
use crate::{
    cli::age::Cutoff,
    control::outer_runs::OuterRuns,
    os::{message, message::plural, output_file::Readers, paths, paths::real_path},
    query::{
        coverage::{BINARY, CoverageRequest},
        diff::Diff,
        sources::Sources,
    },
    store::Store,
    view::{
        coverage::{CoverageView, lcov, markdown, page, table},
        terminal,
        terminal::Palette,
    },
};

const MAX_SESSIONS_NAMED: usize = 3;
const MAX_FILES_TO_READ: usize = 200;
const MAX_RANGES_WIDTH: usize = 1000;

#[derive(Args)]
pub struct CoverageArgs {
    /// A task, an agent host's transcript, a list of messages, or - for standard input [default: this folder's latest task or session]
    #[arg(value_name = "ID|TRANSCRIPT")]
    sources: Vec<PathBuf>,
    /// Take all of this folder's tasks and sessions that were active within this time, such as 90min, 12h or 7d
    #[arg(long, value_name = "AGE", allow_hyphen_values = true)]
    since: Option<Cutoff>,
    /// Count only this agent: main, a task, or a subagent's name, description, type or id
    #[arg(long, value_name = "NAME")]
    agent: Vec<String>,
    /// Count every line of this file or folder [default: a task's inputs, or else the files of which any line was shown]
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    /// Count only the lines that this git diff adds or changes, such as main...HEAD, HEAD~3, or HEAD for what is not committed
    #[arg(long, value_name = "REVISIONS", allow_hyphen_values = true)]
    diff: Option<String>,
    /// Exit 1 if a smaller share was shown, and list the lines that are left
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
        let ending = self
            .output()
            .and_then(Path::extension)
            .map(|ending| ending.to_string_lossy().to_lowercase());
        self.format.unwrap_or(match ending.as_deref() {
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
    let mut sources = Sources::new(store.as_ref(), &here);
    for name in &args.sources {
        add_named(&mut sources, name, store_flag, args.fail_under.is_some())?;
    }
    if args.sources.is_empty() || args.since.is_some() {
        let since = args
            .since
            .map(|cutoff| SystemTime::try_from(cutoff.0).unwrap_or(SystemTime::UNIX_EPOCH));
        let found = sources.add_found(since)?;
        if args.format() != CoverageFormat::Summary {
            tell_of_found(&found);
        }
    }
    let store_path = store.as_ref().map_or(Path::new("/dev/null"), Store::path);
    let mut request = CoverageRequest {
        root: sources.root().into(),
        store: store_path.into(),
        agents: args.agent.clone(),
        paths: args
            .path
            .iter()
            .map(|path| here.join(path).into())
            .collect(),
        diff: None,
        with_detail: args.format() == CoverageFormat::Html,
    };
    if let Some(revisions) = &args.diff {
        // These may lie untracked in the repository, and are nothing to review.
        let output = args.output().map(|path| real_path(&here.join(path)));
        let own = sources
            .transcript_files()
            .chain([store_path])
            .chain(output.as_deref());
        request.diff = Some(Diff::read(&request.root, revisions, &Vec::from_iter(own))?);
    }
    let coverage = sources.answer(&request)?;
    let view = CoverageView {
        coverage: &coverage,
        root: &request.root,
    };
    terminal::write_to(args.output(), Readers::Usual, |out| {
        Ok(write(out, &view, args)?)
    })?;
    if args.format() == CoverageFormat::Lcov && coverage.total.undecided > 0 {
        let undecided = plural(coverage.total.undecided as usize, "undecided line");
        message::say(&format!("the tracefile counts {undecided} as not hit."));
    }
    let Some(least) = args.fail_under else {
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
    match &coverage.diff {
        Some(diff) if diff.gone_lines > 0 => bail!(
            "{}. Restore them, or give one revision, which is compared with the working tree",
            diff.words_for_gone_lines()
        ),
        None if coverage.total.lines == 0 && !view.is_blank() => {
            bail!("the files have no lines of text")
        }
        _ => Ok(()),
    }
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
    if least.is_like_a_fraction() {
        message::say(&format!(
            "--fail-under takes a percentage, so this asks for only {least}."
        ));
    }
    // With no file named, an agent that was shown nothing has no lines to fall short of.
    if view.is_blank() && !least.is_reached_by(0, 1) {
        message::say(&format!(
            "no line of any file was shown, which is under {least}."
        ));
        return false;
    }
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
            message::ranges(&file.missing(), MAX_RANGES_WIDTH)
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

/// A file comes before a task whose id only starts with its name.
fn add_named(sources: &mut Sources, source: &Path, store: &StoreFlag, is_gate: bool) -> Result<()> {
    let name = source.to_string_lossy();
    let (file, _) = split_source(source);
    let is_file = source == Path::new("-") || file.metadata().is_ok_and(|found| !found.is_dir());
    let looks_like_a_file = name.starts_with('.')
        || name.contains('/')
        || name.ends_with(".json")
        || name.ends_with(".jsonl");
    let is_task = store.task_with_id(&name).is_some() || TaskFolder::at(source).exists();
    if !is_task && (is_file || looks_like_a_file) {
        return sources.add_transcript(source);
    }
    let found = if is_gate {
        store.find_task_to_check(source)
    } else {
        store.find_task(source)
    };
    let folder = found.with_context(|| format!("{name} is neither a transcript nor a task"))?;
    sources.add_task(&folder)
}

fn tell_of_found(found: &[String]) {
    for source in found.iter().take(MAX_SESSIONS_NAMED) {
        message::say(&format!("taking {source}"));
    }
    if found.len() > MAX_SESSIONS_NAMED {
        message::say(&format!(
            "and {}.",
            plural(found.len() - MAX_SESSIONS_NAMED, "more session")
        ));
    }
}
