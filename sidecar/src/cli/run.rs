//! `run`: chooses the rights to run with, and ends as the worker did.

use std::{
    ffi::OsString,
    path::PathBuf,
    process::{ExitCode, ExitStatus},
};

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::{
    exit,
    lookup::{StoreFlag, resolve_id},
    supply::{Permits, SupplyArgs},
};
use crate::{
    os::{identity::Identity, message},
    store::Store,
    view::summary,
    wrapper,
    wrapper::{Inheritance, RunRequest, RunStart, Watching},
};

#[derive(Args)]
// A task that goes on may have demands already.
#[command(group = clap::ArgGroup::new("demand").multiple(true).args(["resume", "reassign"]))]
pub struct RunArgs {
    /// The new task's id [default: made from the time]
    #[arg(long)]
    id: Option<String>,
    /// Give a follow-up to the worker of a task that has returned
    #[arg(long, value_name = "ID", conflicts_with_all = ["id", "reassign", "no_follow_up", "no_reassign"])]
    resume: Option<String>,
    /// Give a task that has returned to a new worker
    #[arg(long, value_name = "ID", requires = "reason", conflicts_with_all = ["id", "no_follow_up", "no_reassign"])]
    reassign: Option<String>,
    /// Why the task is reassigned
    #[arg(long, value_name = "TEXT", requires = "reassign", conflicts_with_all = ["id", "resume"])]
    reason: Option<String>,
    #[command(flatten)]
    permits: Permits,
    /// A folder under which every open is recorded [default: the working folder]
    #[arg(long, value_name = "DIR")]
    watch: Vec<PathBuf>,
    /// The agent host's adapter [default: chosen by the command's name]
    #[arg(long, value_name = "NAME|FILE")]
    adapter: Option<OsString>,
    /// The file in which the worker will keep its model's messages; it is searched for files' lines at the return
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    /// Supply a file or a folder, and demand that some agent is shown all of its lines
    #[arg(long, value_name = "PATH", group = "demand")]
    must_read: Vec<PathBuf>,
    /// The same for all that a git diff adds and removes, such as main...HEAD
    #[arg(
        long,
        value_name = "REVISIONS",
        group = "demand",
        allow_hyphen_values = true
    )]
    must_read_diff: Option<String>,
    /// Do not demand the changed files that match this pattern, which is written as in .gitignore
    #[arg(long, value_name = "GLOB", requires = "must_read_diff")]
    exclude: Vec<String>,
    /// How often the agent may be sent back at its stop, for demanded lines that are left
    #[arg(long, value_name = "N", default_value = "3", requires = "demand")]
    send_back: u32,
    /// A file or a folder that the worker is to make; its digest is recorded at the return
    #[arg(long, value_name = "PATH")]
    produces: Vec<PathBuf>,
    /// Leave the agent's context untouched: no request for a report, and no tools
    #[arg(long)]
    no_ask: bool,
    /// Watch nothing; every file is `unknown`
    #[arg(long, conflicts_with_all = ["require_observer", "sudo"])]
    no_observe: bool,
    /// Run nothing unless opens can be watched this well
    #[arg(long, value_name = "ATTRIBUTION")]
    require_observer: Option<Required>,
    /// Observe as root, through sudo; the worker still runs as you
    #[arg(long)]
    sudo: bool,
    /// Print no summary after the return
    #[arg(long, short)]
    quiet: bool,
    /// The worker
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    supply: SupplyArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Required {
    /// Each open is tied to this worker, which needs root
    Worker,
    /// Opens by any process are seen
    Anyone,
}

impl RunArgs {
    fn request(&self, store: &Store) -> Result<RunRequest> {
        let start = if let Some(id) = &self.resume {
            RunStart::Resume(resolve_id(store, id)?)
        } else if let Some(id) = &self.reassign {
            RunStart::Reassign {
                id: resolve_id(store, id)?,
                reason: self.reason.clone(),
            }
        } else {
            RunStart::New(self.permits.new_task(self.id.as_deref()))
        };
        let watching = match self.require_observer {
            None if self.no_observe => Watching::Off,
            None => Watching::AsAble,
            Some(Required::Anyone) => Watching::Required,
            Some(Required::Worker) => Watching::RequiredOfWorker,
        };
        Ok(RunRequest {
            start,
            command: self.command.clone(),
            supply: self.supply.request(),
            node: self.supply.node(),
            watch: self.watch.clone(),
            watching,
            adapter: self.adapter.clone(),
            transcript: self.transcript.clone(),
            asks_for_report: !self.no_ask,
            must_read: self.must_read.clone(),
            must_read_diff: self.must_read_diff.clone(),
            exclude: self.exclude.clone(),
            send_back_limit: self.send_back,
            produces: crate::task::outputs::declared(&self.produces)?,
            is_quiet: self.quiet,
        })
    }
}

pub fn run(args: &RunArgs, store: &StoreFlag, inheritance: Inheritance) -> ExitCode {
    #[cfg(fanotify)]
    if args.sudo && !nix::unistd::geteuid().is_root() {
        return finish(wrapper::elevate::through_sudo(inheritance));
    }
    finish(
        Identity::at_start()
            .and_then(|identity| run_as(&identity, args, store, &inheritance, || ())),
    )
}

/// The half of `run --sudo` that sudo starts.
#[cfg(fanotify)]
pub fn elevated(socket: &std::path::Path) -> ExitCode {
    finish(take_over_and_run(socket))
}

#[cfg(fanotify)]
fn take_over_and_run(socket: &std::path::Path) -> Result<ExitStatus> {
    let elevated = wrapper::elevate::take_over(socket)?;
    let cli = <super::Cli as clap::Parser>::try_parse_from(elevated.arguments)?;
    let super::Command::Run(args) = cli.command else {
        anyhow::bail!("only `run` can be elevated");
    };
    let on_start = || elevated.first_wrapper.die_with_it();
    run_as(
        &elevated.identity,
        &args,
        &StoreFlag(cli.store),
        &elevated.inheritance,
        on_start,
    )
}

fn run_as(
    identity: &Identity,
    args: &RunArgs,
    store_flag: &StoreFlag,
    inheritance: &Inheritance,
    on_start: impl FnOnce(),
) -> Result<ExitStatus> {
    crate::os::log::start();
    let store = store_flag.locate()?;
    let finished = wrapper::run(
        &args.request(&store)?,
        &store,
        identity,
        inheritance,
        on_start,
    )?;
    if let Some(cause) = &finished.start_failure {
        message::say(cause);
    } else if !args.quiet
        && let Err(error) = summary::after_run(
            &finished.plan.folder,
            &finished.plan.handoff,
            &store,
            store_flag.0.as_deref(),
        )
    {
        message::warn("no summary", &error);
    }
    Ok(finished.status)
}

fn finish(result: Result<ExitStatus>) -> ExitCode {
    match result {
        Ok(status) => wrapper::exit_like(status),
        Err(error) => {
            message::say(&format!("{}. Nothing ran.", message::cause(&error)));
            exit::NOTHING_RAN.into()
        }
    }
}

/// The process that `run` starts for runs without root to share.
#[cfg(fanotify)]
pub fn shared_watcher(socket: &std::path::Path) -> ExitCode {
    crate::os::log::start();
    match crate::observer::kernel::shared::serve(socket.to_owned(), crate::query::delegated::serve)
    {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            message::warn(
                "the shared watcher cannot start, and only `run` starts it",
                &error,
            );
            exit::TROUBLE.into()
        }
    }
}
