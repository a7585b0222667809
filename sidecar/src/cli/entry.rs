//! Reads the command line, and calls the command that it names.

use std::{env, ffi::OsString, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};

use super::{
    Cli, Command, completions, conform, coverage, demo, doctor, exchange, exit, help, hook,
    inspect, jobs, list, log, lookup::StoreFlag, manual, prune, run, schema, setup, show,
    unwrapped, which, worker,
};
use crate::{
    os,
    os::{identity::Identity, log::LogFailure, message},
    wrapper::Inheritance,
};

pub fn main(inheritance: Inheritance) -> ExitCode {
    let arguments = Vec::from_iter(env::args_os());
    #[cfg(fanotify)]
    if let [_, command, socket] = &arguments[..]
        && command == crate::wrapper::elevate::COMMAND
    {
        return run::elevated(socket.as_ref());
    }
    #[cfg(fanotify)]
    if let [_, command, socket] = &arguments[..]
        && command == crate::wrapper::sharing::COMMAND
    {
        return run::shared_watcher(socket.as_ref());
    }
    let matches = help::command().try_get_matches_from(&arguments);
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => return refuse(&error, &arguments),
    };
    match call(cli, inheritance) {
        Ok(code) => code,
        Err(error) => {
            message::say(&format!("{}.", message::cause(&error)));
            exit::TROUBLE.into()
        }
    }
}

/// Tells of a wrong command line, or prints the help.
fn refuse(error: &clap::Error, arguments: &[OsString]) -> ExitCode {
    if !error.use_stderr() {
        error.exit();
    }
    error.print().log_failure("cannot write to standard error");
    let loosely = Cli::command()
        .ignore_errors(true)
        .try_get_matches_from(arguments)
        .ok();
    match loosely
        .as_ref()
        .and_then(|matches| matches.subcommand_name())
    {
        // Any other status could be taken for the worker's.
        Some("run") => {
            message::say("Nothing ran.");
            exit::NOTHING_RAN.into()
        }
        // To a host, status 2 is an order to block its agent.
        Some("hook") => {
            if Identity::at_start()
                .and_then(|identity| identity.drop_root())
                .is_ok()
            {
                os::log::start();
                tracing::warn!(fault = %error.kind(), "a hook's command line is wrong");
            }
            ExitCode::FAILURE
        }
        _ => exit::TROUBLE.into(),
    }
}

fn call(cli: Cli, inheritance: Inheritance) -> Result<ExitCode> {
    let store = StoreFlag(cli.store);
    // `run` sees to its own rights, and the other two only call it.
    if !matches!(
        cli.command,
        Command::Run(_) | Command::Demo { .. } | Command::Doctor
    ) {
        Identity::at_start()?.drop_root()?;
        os::log::start();
    }
    match cli.command {
        Command::Run(args) => Ok(run::run(&args, &store, inheritance)),
        Command::Demo { all } => demo::demo(all),
        Command::Doctor => doctor::doctor(&store),
        Command::Begin(args) => unwrapped::begin(&args, &store.locate()?),
        Command::End(args) => unwrapped::end(&args, &store.locate()?),
        Command::Handoff(args) => unwrapped::handoff(&args, &store.locate()?),
        Command::HashVerify { path, task } => worker::hash_verify(&path, task, &store.locate()?),
        Command::Report { file, task } => worker::report(file.as_deref(), task, &store.locate()?),
        Command::Mcp(args) => worker::mcp(args, store.locate()?),
        Command::Hook(args) => Ok(hook::hook(&args, &store)),
        Command::Setup(args) => setup::setup(&args, &store.locate()?),
        Command::Inspect(args) => inspect::inspect(&args, &store),
        Command::Check(args) => super::check::check(&args, &store),
        Command::Sessions(args) => super::sessions::sessions(&args, &store),
        Command::Coverage(args) => coverage::coverage(&args, &store),
        Command::Trace(args) => super::trace::trace(&args, &store.locate()?),
        Command::List(args) => list::list(&args, &store.locate()?),
        Command::Which(args) => which::which(&args, &store.locate()?),
        Command::Show(args) => show::show(&args, &store),
        Command::Log { task, follow } => log::log(&task, follow, &store),
        Command::Prune(args) => prune::prune(&args, &store.locate()?),
        Command::Export(args) => exchange::export(&args, &store),
        Command::Import { path } => exchange::import(&path, &store.locate()?),
        Command::Schema { output } => schema::schema(&output),
        Command::Validate { folder } => schema::validate(&folder, &store),
        Command::Conform { recorder } => conform::conform(&recorder),
        Command::Jobs(args) => jobs::jobs(&args, store.locate()?),
        Command::Questions { format } => jobs::questions(format, store.locate()?),
        Command::Answer { question, answer } => jobs::answer(&question, &answer, store.locate()?),
        Command::Completions(args) => completions::completions(&args),
        Command::Man { output } => manual::man(&output),
    }
}
