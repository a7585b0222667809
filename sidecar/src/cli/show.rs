//! `show`: a handoff as it was made.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use sidelight_profile::inspect::{FindingKind, inspect};

use super::{lookup::StoreFlag, subject::Subject};
use crate::{
    os::{message, message::plural},
    seal::mask,
    view,
    view::{terminal, terminal::Palette},
};

#[derive(Args)]
pub struct ShowArgs {
    /// A task's id or folder, or a past session's id or transcript
    #[arg(value_name = "ID|FOLDER")]
    task: PathBuf,
    /// The handoff's number; the first is the dispatch
    #[arg(default_value = "1")]
    handoff: u32,
    /// How to show it; json gives the record
    #[arg(long, default_value = "text")]
    format: ShowFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ShowFormat {
    Text,
    Json,
}

pub fn show(args: &ShowArgs, store: &StoreFlag) -> Result<ExitCode> {
    let subject = Subject::find(&args.task, store, false)?;
    let mut records = subject.folder.read_briefly()?;
    for finding in inspect(&records).findings {
        if finding.code == FindingKind::RECORD_ALTERED.code {
            message::say(&format!(
                "this may not be the handoff as it was made: {}.",
                finding.message
            ));
        }
    }
    let has = plural(records.handoffs.len(), "handoff");
    let Some(handoff) = records
        .handoffs
        .iter_mut()
        .find(|handoff| handoff.number == args.handoff)
    else {
        bail!(
            "task {} has {has}, and none is number {}",
            records.task.envelope.task,
            args.handoff
        );
    };
    mask::handoff(handoff);
    match args.format {
        ShowFormat::Json => terminal::print_json(handoff)?,
        ShowFormat::Text => {
            terminal::print(|out| view::handoff::write(out, handoff, Palette::for_output(None)))?
        }
    }
    Ok(ExitCode::SUCCESS)
}
