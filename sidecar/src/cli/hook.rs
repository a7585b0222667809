//! `hook`: the command that an agent host calls.

use std::{ffi::OsString, io, process::ExitCode};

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
    hosts::{
        adapter::{Adapter, Dialect, scripts},
        hook,
        hook::Answer,
    },
    os::{log::LogFailure, message},
    recorder::Recorder,
    view::terminal,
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
                tracing::debug!("this installed hook is passed over, as `run` has attached its own");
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
    let answer = recorder.hear(hook::parse(dialect, &payload))?;
    print(dialect, payload, &answer)
}

fn print(dialect: Dialect, payload: Result<Value, Gap>, answer: &Answer) -> Result<()> {
    if let Some(answer) = hook::answer(dialect, &payload.unwrap_or_default(), answer) {
        terminal::print_line(answer)?;
    }
    Ok(())
}
