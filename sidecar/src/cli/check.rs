//! `check`: whether a change has been reviewed, and what an answer rests on.

use std::{
    io,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use clap::{Args, ValueEnum};
use sidelight_profile::Percent;

use super::{
    age::Cutoff,
    exit,
    lookup::StoreFlag,
    question::{ChangeArgs, Question},
};
use crate::{
    control::outer_runs::OuterRuns,
    os::{message, output_file::Readers, paths},
    query::{
        check::{self, NoReview, Verdict},
        coverage::CoverageRequest,
    },
    view::{
        check::{CheckView, github, markdown, page, table},
        sessions, terminal,
        terminal::Palette,
    },
};

const USUAL_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Args)]
pub struct CheckArgs {
    /// A session's id, a transcript or a task [default: the latest session, or with --diff this repository's reviews]
    #[arg(value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    #[command(flatten)]
    change: ChangeArgs,
    /// Require only the change to this file or folder, even if it is a lock file or excluded
    #[arg(long, value_name = "PATH", requires = "diff")]
    path: Vec<PathBuf>,
    /// Take the reviews, or with no --diff all the sessions, of this time, such as 12h or 7d [default: 30d of reviews]
    #[arg(long, value_name = "AGE", allow_hyphen_values = true)]
    since: Option<Cutoff>,
    /// Settle for this share of the change, if some of each file was shown [default: fail-under in .sidelight.toml, else every line]
    #[arg(
        long,
        value_name = "PERCENT",
        allow_negative_numbers = true,
        requires = "diff"
    )]
    fail_under: Option<Percent>,
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// How to show it [default: by the ending of --output, else table]
    #[arg(long, ignore_case = true)]
    format: Option<CheckFormat>,
    /// The file to write, or - for standard output [default: -]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum CheckFormat {
    Table,
    Json,
    /// For a pull request's comment or a job's summary
    #[value(alias = "md")]
    Markdown,
    /// One page with the files' source
    Html,
    /// Annotations for a GitHub Actions log
    Github,
}

impl CheckArgs {
    fn output(&self) -> Option<&Path> {
        super::output::file(self.output.as_deref())
    }

    fn format(&self) -> CheckFormat {
        self.format
            .unwrap_or(match super::output::ending(self.output()).as_deref() {
                Some("html" | "htm") => CheckFormat::Html,
                Some("json") => CheckFormat::Json,
                Some("md") => CheckFormat::Markdown,
                _ => CheckFormat::Table,
            })
    }
}

pub fn check(args: &CheckArgs, store_flag: &StoreFlag) -> Result<ExitCode> {
    let here = paths::working_folder()?;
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
        args.change.diff.is_some() || args.strict,
    )?;
    let since = args.since.map(Cutoff::system_time);
    let change = question.change(&args.path, args.output())?;
    if change.is_none() && !question.has_sources() {
        question.sources.add_found(since)?;
    }
    let root = match &change {
        Some(change) if !question.has_sources() => &change.top,
        Some(_) => question.sources.root(),
        None => question.sources.root_of_answers(),
    };
    let request = CoverageRequest {
        root: root.into(),
        store: question.store_path().into(),
        agents: Vec::new(),
        paths: Vec::new(),
        change,
        with_detail: args.format() == CheckFormat::Html,
    };
    let check = match &request.change {
        None => check::check_answers(question.sources, &request, args.strict)?,
        Some(change) => {
            change.require_not_empty()?;
            let since = since.unwrap_or(SystemTime::now() - USUAL_AGE);
            match check::check_review(
                question.sources,
                &request,
                change,
                since,
                args.fail_under.or(change.fail_under),
            )? {
                Ok(check) => check,
                Err(no_review) => {
                    return tell_of_no_review(&no_review, &change.revisions, args.since.is_some());
                }
            }
        }
    };
    let view = CheckView {
        check: &check,
        root: request
            .change
            .as_ref()
            .map_or(&request.root, |change| &change.top),
    };
    // The page has the agents' own words beside the source.
    let readers = if args.format() == CheckFormat::Html {
        Readers::Owner
    } else {
        Readers::Usual
    };
    terminal::write_to(args.output(), readers, |out| Ok(write(out, &view, args)?))?;
    if args.output().is_some() {
        message::say(&view.headline());
    }
    let has_failed = check.verdict == Some(Verdict::Fail)
        || (args.strict && check.open_warnings().next().is_some());
    Ok(exit::answer(!has_failed))
}

fn write(out: &mut dyn Write, view: &CheckView, args: &CheckArgs) -> io::Result<()> {
    match args.format() {
        CheckFormat::Table => table::write(out, view, Palette::for_output(args.output())),
        CheckFormat::Json => terminal::write_json(out, view.check),
        CheckFormat::Markdown => out.write_all(markdown::render(view).as_bytes()),
        CheckFormat::Html => out.write_all(page::render(view).as_bytes()),
        CheckFormat::Github => github::write(out, view),
    }
}

fn tell_of_no_review(
    NoReview(latest): &NoReview,
    revisions: &str,
    is_time_given: bool,
) -> Result<ExitCode> {
    let when = if is_time_given {
        "in that time".to_owned()
    } else {
        format!("in the last {} days", USUAL_AGE.as_secs() / (24 * 3600))
    };
    message::say(&format!(
        "found no review of {revisions} {when} that was on its branch or was shown its diff. Ask an agent that did not write it: \"Review this change: git diff {revisions}\""
    ));
    if !latest.is_empty() {
        message::say(&format!(
            "or, if one of these sessions was a review, name it: `sidelight check ID --diff {revisions}`"
        ));
        sessions::write(&mut io::stderr(), latest)?;
    }
    Ok(exit::TROUBLE.into())
}
