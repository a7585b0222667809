//! `begin`, `handoff` and `end`: for a worker that something else runs, or that is running already.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, anyhow};
use clap::Args;
use sidelight_profile::vocabulary::Timing;

use super::{
    exit,
    lookup::resolve_id,
    supply::{Permits, SupplyArgs},
};
use crate::{
    os::message,
    recorder::{unwrapped, unwrapped::DeclaredHandoff},
    store::Store,
    task::outputs,
    view::terminal,
};

#[derive(Args)]
pub struct BeginArgs {
    /// The new task's id [default: made from the time]
    #[arg(long)]
    id: Option<String>,
    /// The worker has been dispatched already
    #[arg(long, conflicts_with = "withhold")]
    retrospective: bool,
    #[command(flatten)]
    permits: Permits,
    #[command(flatten)]
    supply: SupplyArgs,
}

#[derive(Args)]
pub struct HandoffArgs {
    /// The task
    id: String,
    /// The worker has been told already; such a record never closes a gap
    #[arg(long, conflicts_with = "withhold")]
    retrospective: bool,
    #[command(flatten)]
    supply: SupplyArgs,
}

fn declared(supply: &SupplyArgs, is_retrospective: bool) -> DeclaredHandoff {
    let timing = if is_retrospective {
        Timing::Retrospective
    } else {
        Timing::Contemporaneous
    };
    DeclaredHandoff {
        supply: supply.request(),
        node: supply.node(),
        timing,
    }
}

pub fn begin(args: &BeginArgs, store: &Store) -> Result<ExitCode> {
    let new_task = args.permits.new_task(args.id.as_deref());
    let id = unwrapped::begin(
        &new_task,
        &declared(&args.supply, args.retrospective),
        store,
    )
    .map_err(|error| anyhow!("{}. Nothing ran", message::cause(&error)))?;
    terminal::print_line(&id)?;
    Ok(ExitCode::SUCCESS)
}

pub fn handoff(args: &HandoffArgs, store: &Store) -> Result<ExitCode> {
    let id = resolve_id(store, &args.id)?;
    let handoff = unwrapped::hand_more(&id, &declared(&args.supply, args.retrospective), store)?;
    if !handoff.permitted {
        message::say(&format!(
            "task {id} does not permit a follow-up; handoff {} is recorded as not permitted.",
            handoff.number
        ));
    }
    Ok(exit::answer(handoff.permitted))
}

pub fn end(args: &EndArgs, store: &Store) -> Result<ExitCode> {
    let declared = outputs::declared(&args.produces)?;
    let id = resolve_id(store, &args.id)?;
    let here = crate::os::paths::working_folder()?;
    let transcript = args
        .transcript
        .as_deref()
        .map(|name| super::question::transcript_named(name, &here))
        .transpose()?;
    unwrapped::end(&id, transcript.as_deref(), &declared, store)?;
    if let (_, Some(returned)) = store.folder(&id).latest_run()? {
        for unmade in &returned.outputs_unmade {
            message::say(&format!(
                "{} is not recorded as an output: it is {}.",
                unmade.path.display(),
                unmade.reason
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(Args)]
pub struct EndArgs {
    /// The task
    id: String,
    /// The messages of the worker's model, or its host's transcript, to search for files' lines
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    /// A file or a folder that the worker was to make; its digest is recorded
    #[arg(long, value_name = "PATH")]
    produces: Vec<PathBuf>,
}
