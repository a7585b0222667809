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
        adapter::{Adapter, Dialect, install, scripts},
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
            let mut adapter = Adapter::choose(Some(name), &[], &[])?;
            let keys = payload.as_ref().unwrap_or(&Value::Null);
            // Neither the environment nor another host's settings bring the tools with which to report.
            let mut asks = args.task.is_none();
            if let Some(sender) = hook::other_sender(adapter.hooks.dialect, keys) {
                adapter = Adapter::built_in(sender).context("the host has no adapter")?;
                if install::is_installed(&adapter, &[], None) {
                    tracing::debug!("this hook is passed over, as the host has its own");
                    return Ok(());
                }
                asks = false;
            }
            let dialect = adapter
                .hooks
                .dialect
                .with_context(|| format!("{} has no hooks", adapter.name))?;
            if !dialect.records() {
                let call = hook::parse(dialect, &payload).map_err(|gap| anyhow!(gap.detail))?;
                return print(dialect, payload, &Recorder::hear_stop(&call)?);
            }
            if Recorder::is_attached_by_run(&adapter) {
                tracing::debug!(
                    "this installed hook is passed over, as `run` has attached its own"
                );
                return Ok(());
            }
            if args.task.is_some() && scripts::is_heard_by_installed_hook(&adapter, keys) {
                tracing::debug!("this hook is passed over, as the host's settings have one too");
                return Ok(());
            }
            let recorder =
                Recorder::for_installed_hook(&adapter, dialect, &payload, bytes, &store, asks)?;
            recorder
                .note_host_process(&adapter)
                .log_failure("cannot note the host's process");
            (dialect, recorder)
        }
        _ => bail!("give --adapter, or --dialect and --task"),
    };
    let call = hook::parse(dialect, &payload);
    let stop = call
        .as_ref()
        .ok()
        .and_then(|call| Some((call.transcript_at_main_stop()?, real_path(&call.folder))));
    let mut answer = recorder.hear(call)?;
    if let (None, Some((transcript, folder)), Ok(payload)) = (&args.task, stop, &payload)
        && dialect.shows_notices()
    {
        let last_answer = payload["last_assistant_message"].as_str();
        answer.notice = notice_at_stop(&transcript, last_answer, &folder, store.path());
    }
    print(dialect, payload, &answer)
}

/// A line for the person, if the main agent's last turn has a warning.
fn notice_at_stop(
    transcript: &Path,
    answer: Option<&str>,
    folder: &Path,
    store: &Path,
) -> Option<String> {
    let root = repository_top(folder).unwrap_or(folder);
    let mut outer_runs = OuterRuns::join();
    outer_runs.exempt_own_opens();
    let found = warnings::of_last_turn(transcript, answer, root, store);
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
