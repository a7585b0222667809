//! `hash-verify`, `report` and `mcp`: the commands that a worker calls.

use std::{
    io,
    io::IsTerminal,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use clap::Args;
use sidelight_profile::{TaskId, limits, vocabulary::HashResult};

use super::{
    exit,
    lookup::{resolve_id, whole_id},
};
use crate::{
    ledger::{Ledger, Policy},
    mcp::{Coordinator, Server},
    os::{files, message, paths::variable},
    store::{Store, TASK_VARIABLE},
    task::{arrival, arrival::Channel, verify},
    view::terminal,
};

#[derive(Args)]
pub struct McpArgs {
    /// The task that reports go to [default: $SIDELIGHT_TASK]
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Serve only the worker's tools
    #[arg(long)]
    no_ledger: bool,
    /// What the ledger may run [default: ~/.config/sidelight/policy.toml]
    #[arg(long, value_name = "FILE", conflicts_with = "no_ledger")]
    policy: Option<PathBuf>,
}

/// The task that `--task` names, or else this worker's.
fn addressee(
    flag: Option<String>,
    store: &Store,
    resolve: fn(&Store, &str) -> Result<TaskId>,
) -> Result<TaskId> {
    match flag {
        Some(id) => resolve(store, &id),
        None => task_in_environment()?.context(
            "SIDELIGHT_TASK is not set, so this is no worker; name the task with --task ID",
        ),
    }
}

fn task_in_environment() -> Result<Option<TaskId>> {
    match variable(TASK_VARIABLE) {
        Some(id) => Ok(Some(id.to_string_lossy().parse()?)),
        None => Ok(None),
    }
}

pub fn hash_verify(path: &Path, task: Option<String>, store: &Store) -> Result<ExitCode> {
    let id = addressee(task, store, whole_id)?;
    let check = verify::on_request(store, &id, &id, &std::path::absolute(path)?)?.check;
    let digest = check
        .digest
        .map_or_else(|| "-".to_owned(), |digest| digest.to_string());
    terminal::print_line(format!(
        "{digest}  {}  {}",
        check.result,
        message::printable(&path.to_string_lossy())
    ))?;
    Ok(exit::answer(check.result == HashResult::Match))
}

pub fn report(file: Option<&Path>, task: Option<String>, store: &Store) -> Result<ExitCode> {
    let id = addressee(task, store, resolve_id)?;
    store.open(&id)?;
    let accepted = arrival::hand_in(store, &id, &read_report(file)?, Channel::Command)?;
    if let Some(fault) = &accepted.fault {
        message::say(&format!(
            "report {} is kept as given, but cannot be understood: {fault}.",
            accepted.number
        ));
    }
    Ok(exit::answer(accepted.fault.is_none()))
}

fn read_report(file: Option<&Path>) -> Result<Vec<u8>> {
    match file {
        Some(path) if path != Path::new("-") && path != Path::new("/dev/stdin") => {
            arrival::read(path)
                .with_context(|| format!("cannot take the report in {}", path.display()))
        }
        None if io::stdin().is_terminal() => {
            bail!("give the report as a file, or on standard input")
        }
        _ => {
            files::read_limited(io::stdin(), limits::REPORT_BYTES).context("cannot take the report")
        }
    }
}

pub fn mcp(args: McpArgs, store: Store) -> Result<ExitCode> {
    let mut coordinator = None;
    if !args.no_ledger {
        let policy = Policy::load(args.policy.as_deref())?;
        coordinator = Some(Coordinator::new(Ledger {
            store: store.clone(),
            policy,
        })?);
    }
    // A program gives this id, so it is never short.
    let task = match args.task {
        Some(id) => Some(id.parse()?),
        None => task_in_environment()?,
    };
    Server {
        store,
        task,
        coordinator,
    }
    .run()?;
    Ok(ExitCode::SUCCESS)
}
