//! `hook`: the command that an agent host calls.

use std::{ffi::OsString, io, path::Path, process::ExitCode};

use anyhow::{Context, Result, anyhow, bail};
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde_json::Value;
use strum::VariantNames;

use sidelight_profile::event::Gap;

use super::lookup::StoreFlag;
use crate::{
    control::outer_runs::OuterRuns,
    hosts::{
        adapter::{Adapter, Dialect, scripts},
        hook,
        hook::Answer,
    },
    os::{
        log::LogFailure,
        message,
        paths::{real_path, repository_top},
    },
    query::check::warnings,
    recorder::Recorder,
    view::{summary, terminal},
};

#[derive(Args)]
pub struct HookArgs {
    /// In an installed configuration: the host's adapter
    #[arg(long)]
    adapter: Option<OsString>,
    /// Under `run`: the form of the payload
    #[arg(long, value_parser = dialects())]
    dialect: Option<Dialect>,
    /// Under `run`: its task
    #[arg(long)]
    task: Option<String>,
}

fn dialects() -> impl TypedValueParser<Value = Dialect> {
    PossibleValuesParser::new(Dialect::VARIANTS).try_map(|name| name.parse::<Dialect>())
}

/// Always succeeds: a host takes other statuses as an order to block its agent.
pub fn hook(args: &HookArgs, store: &StoreFlag) -> ExitCode {
    let bytes = hook::read_payload(io::stdin()).unwrap_or_default();
    if let Err(error) = record(args, store, &bytes) {
        message::warn("this hook is not recorded", &error);
    }
    ExitCode::SUCCESS
}

fn record(args: &HookArgs, store: &StoreFlag, bytes: &[u8]) -> Result<()> {
    let store = store.locate()?;
    let payload = hook::decode(bytes);
    let (dialect, mut recorder) = match (args.dialect, &args.task, &args.adapter) {
        (Some(dialect), Some(id), _) => {
            let id = id.parse()?;
            store.open(&id)?;
            let recorder = Recorder::open(&store, &id)?;
            (dialect, recorder.context("the run has returned")?)
        }
        (.., Some(name)) => {
            let adapter = Adapter::choose(Some(name), &[], &[])?;
            let dialect = adapter
                .hooks
                .dialect
                .with_context(|| format!("{} has no hooks", adapter.name))?;
            if !dialect.records() {
                let call = hook::parse(dialect, &payload).map_err(|gap| anyhow!(gap.detail))?;
                return print(dialect, payload, &Recorder::hear_stop(&call)?);
            }
            if Recorder::is_attached_by_run(dialect) {
                tracing::debug!(
                    "this installed hook is passed over, as `run` has attached its own"
                );
                return Ok(());
            }
            let is_from_environment = args.task.is_some();
            let keys = payload.as_ref().unwrap_or(&Value::Null);
            if is_from_environment && scripts::is_heard_by_installed_hook(&adapter, keys) {
                tracing::debug!("this hook is passed over, as the host's settings have one too");
                return Ok(());
            }
            // The environment brings no tools with which to report.
            let asks = !is_from_environment;
            let recorder =
                Recorder::for_installed_hook(&adapter, dialect, &payload, bytes, &store, asks)?;
            recorder
                .note_host_process(&adapter)
                .log_failure("cannot note the host's process");
            (dialect, recorder)
        }
        _ => bail!("give --adapter, or --dialect and --task"),
    };
    let mut answer = recorder.hear(hook::parse(dialect, &payload))?;
    if let (None, Ok(payload)) = (&args.task, &payload) {
        answer.notice = notice_at_stop(payload, store.path());
    }
    print(dialect, payload, &answer)
}

/// A line for the person, if this is the main agent's stop and its turn has a warning.
fn notice_at_stop(payload: &Value, store: &Path) -> Option<String> {
    let stop = hook::main_stop(payload)?;
    let folder = real_path(stop.folder);
    let root = repository_top(&folder).unwrap_or(&folder);
    let mut outer_runs = OuterRuns::join();
    outer_runs.exempt_own_opens();
    let found = warnings::of_last_turn(stop.transcript, stop.answer, root, store);
    summary::notice(
        &found
            .inspect_err(|error| tracing::warn!(%error, "the answer is not checked"))
            .ok()?,
    )
}

fn print(dialect: Dialect, payload: Result<Value, Gap>, answer: &Answer) -> Result<()> {
    if let Some(answer) = hook::answer(dialect, &payload.unwrap_or_default(), answer) {
        terminal::print_line(answer)?;
    }
    Ok(())
}
