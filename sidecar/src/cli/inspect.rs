//! `inspect`: shows a task, and gives a verdict for scripts.

use crate::query::check::{Finding, warnings};
use std::{
    io,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use sidelight_profile::{
    forms::summary,
    inspect::Inspection,
    vocabulary::{Level, Verdict},
};

use super::{exit, lookup::StoreFlag, subject::Subject};
use crate::os::output_file::Readers;
use crate::{
    os::{message, message::plural},
    query::{
        family::{Family, Messages},
        requirements,
    },
    store::relations,
    view::{page, table::Table, terminal, terminal::Palette},
};

#[derive(Args)]
pub struct InspectArgs {
    /// A task's id or folder, or a past session's id or transcript [default: the latest task]
    #[arg(value_name = "ID|FOLDER")]
    task: Option<PathBuf>,
    /// How to show it [default: html or json if --output ends so, else table]
    #[arg(long)]
    format: Option<Format>,
    /// The file to write, or - for standard output [default: -]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show every file, finding, run and range in the table, however many
    #[arg(long)]
    all: bool,
    /// Put each handoff's message on the page
    #[arg(long)]
    with_messages: bool,
    /// Exit 1 on any error finding, and 3 unless --must-read and --withhold are known to hold
    #[arg(long, requires = "task")]
    check: bool,
    /// With --check, exit 3 unless each of these holds
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "check", value_parser = requirement)]
    require: Vec<Requirement>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
    /// One page that needs no network
    Html,
    /// SIDELIGHT_*=value lines, safe to eval
    Summary,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Requirement {
    /// Each run has a report
    Report,
    /// Every named input is in the report
    Accounted,
    /// No supplied file is `unknown`
    Observed,
    /// Every demanded line is known to have been shown
    MustRead,
    /// Every withheld file is `unseen`
    Withheld,
}

fn requirement(word: &str) -> Result<Requirement, String> {
    Requirement::from_str(&word.trim().replace('_', "-"), true)
        .map_err(|_| "expected report, accounted, observed, must-read or withheld".to_owned())
}

impl InspectArgs {
    fn output(&self) -> Option<&Path> {
        super::output::file(self.output.as_deref())
    }

    fn format(&self) -> Format {
        self.format
            .unwrap_or(match super::output::ending(self.output()).as_deref() {
                Some("html" | "htm") => Format::Html,
                Some("json") => Format::Json,
                _ => Format::Table,
            })
    }
}

pub fn inspect(args: &InspectArgs, store: &StoreFlag) -> Result<ExitCode> {
    let subject = match &args.task {
        Some(name) => Subject::find(name, store, args.check)?,
        None => Subject::of_task(store.locate()?.latest()?, store),
    };
    let (folder, store) = (&subject.folder, subject.store.as_ref());
    let mut family = Family::read_so_far(folder, store)?;
    if args.check {
        let beside = relations::ids_in(&folder.path().join(".."), "");
        family.add_unlisted(folder, &beside);
    }
    let mut messages = None;
    if args.with_messages {
        ensure!(
            matches!(args.format(), Format::Html),
            "--with-messages is for --format html; `sidelight show` prints a message"
        );
        messages = Some(family.messages(folder)?);
    }
    let readers = if args.with_messages {
        Readers::Owner
    } else {
        Readers::Usual
    };
    let warnings = match args.format() {
        Format::Table | Format::Html => warnings::of_family(store, folder, &family),
        _ => Vec::new(),
    };
    terminal::write_to(args.output(), readers, |out| {
        Ok(write(
            out,
            &subject,
            &family,
            messages.as_ref(),
            &warnings,
            args,
        )?)
    })?;
    let mut status = ExitCode::SUCCESS;
    if args.check {
        status = check(&family, &args.require);
    }
    // Freeing a large task piece by piece takes longer than the exit does.
    std::mem::forget(family);
    Ok(status)
}

fn write(
    out: &mut dyn Write,
    subject: &Subject,
    family: &Family,
    messages: Option<&Messages>,
    warnings: &[Finding],
    args: &InspectArgs,
) -> io::Result<()> {
    match args.format() {
        Format::Table => {
            let palette = Palette::for_output(args.output());
            Table {
                inspection: &family.head,
                palette,
                all: args.all,
                warnings,
                transcript: subject.transcript(),
            }
            .write(out, family)
        }
        Format::Html => {
            let is_stored = subject.transcript().is_none();
            out.write_all(page::render(family, messages, warnings, is_stored).as_bytes())
        }
        Format::Summary => {
            let descendants = Vec::from_iter(family.members().skip(1));
            out.write_all(summary::write(&family.head, &descendants).as_bytes())
        }
        Format::Json => terminal::write_json(out, &family.head),
    }
}

/// A check covers the task's descendants too.
fn check(family: &Family, required: &[Requirement]) -> ExitCode {
    let errors = family.count(Level::Error);
    let unchecked = family.claims(Verdict::Unchecked);
    message::say(&format!(
        "{}; {} unchecked.",
        plural(errors, "error finding"),
        plural(unchecked, "claim")
    ));
    let mut is_all_met = true;
    for task in family.members() {
        let parent = family.parent_of(task);
        for requirement in Requirement::value_variants() {
            let is_asked = required.contains(requirement);
            if requirement.applies_to(task, parent, is_asked)
                && let Some(cause) = requirement.why_unmet(task, parent)
            {
                let flag = if is_asked { "--require " } else { "" };
                message::say(&format!("task {}: {flag}{cause}.", task.task));
                is_all_met = false;
            }
        }
    }
    let mut is_all_read = true;
    for (id, cause) in family.unread() {
        message::say(&format!("its child {id} is not checked: {cause}."));
        is_all_read = false;
    }
    if errors > 0 {
        exit::NO.into()
    } else if !is_all_read {
        exit::TROUBLE.into()
    } else if !is_all_met {
        exit::UNMET.into()
    } else {
        ExitCode::SUCCESS
    }
}

impl Requirement {
    /// What a dispatcher demanded of a task is required without being asked for again.
    fn applies_to(self, task: &Inspection, parent: Option<&Inspection>, is_asked: bool) -> bool {
        match self {
            Self::Report | Self::Accounted | Self::Observed => is_asked,
            Self::MustRead => task.has_demands || (is_asked && parent.is_none()),
            Self::Withheld => {
                is_asked
                    || [task]
                        .into_iter()
                        .chain(parent)
                        .any(|task| !task.withheld.is_empty())
            }
        }
    }

    fn why_unmet(self, task: &Inspection, parent: Option<&Inspection>) -> Option<String> {
        match self {
            Self::Report => requirements::lacks_report(task),
            Self::Accounted => requirements::leaves_out_inputs(task),
            Self::Observed => requirements::has_unknown_access(task),
            Self::MustRead => requirements::leaves_demanded_lines(task),
            Self::Withheld => requirements::may_have_seen_withheld(task, parent),
        }
    }
}
