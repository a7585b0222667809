//! `export` and `import`.

use std::{
    io,
    io::IsTerminal,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};

use super::lookup::StoreFlag;
use crate::{
    exchange::{
        bundle, import,
        import::{ImportSource, Sameness},
        in_toto, openprose, otlp, otlp_endpoint,
    },
    os::{message, message::plural, output_file::Readers, paths},
    query::family::Family,
    recorder,
    recorder::import::Imported,
    store::Store,
    view::terminal,
};

#[derive(Args)]
pub struct ExportArgs {
    /// A task's id, or its folder
    #[arg(value_name = "ID|FOLDER")]
    task: PathBuf,
    /// What to write
    #[arg(long)]
    format: ExportFormat,
    /// The file or folder to write, or - for standard output [default: standard output, or OTLP's endpoint]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    /// The task and its children as one tar stream
    Bundle,
    /// An unsigned in-toto Statement v1
    InToto,
    /// Spans, sent to OTEL_EXPORTER_OTLP_ENDPOINT if that is set and --output is not
    Otlp,
    /// OpenProse's draft provenance format, as a folder
    Openprose,
}

pub fn export(args: &ExportArgs, store: &StoreFlag) -> Result<ExitCode> {
    let folder = store.find_task(&args.task)?;
    let family = Family::read(&folder)?;
    let output = super::output::file(args.output.as_deref());
    let holds_children = matches!(args.format, ExportFormat::Bundle | ExportFormat::Otlp);
    if holds_children && let Some((id, cause)) = family.unread().next() {
        bail!("cannot export its child {id}: {cause}");
    }
    match args.format {
        ExportFormat::Bundle => {
            ensure!(
                output.is_some() || !io::stdout().is_terminal(),
                "a bundle is not text; give --output FILE, or a pipe"
            );
            terminal::write_to(output, Readers::Owner, |out| {
                bundle::write(&folder, &family, out)
            })?;
        }
        ExportFormat::InToto => {
            let statement = in_toto::statement(&folder, &family.head)?;
            terminal::write_to(output, Readers::Usual, |out| {
                Ok(terminal::write_json(out, &statement)?)
            })?;
        }
        ExportFormat::Otlp => {
            let spans = otlp::request(&folder, &family);
            if args.output.is_none()
                && let Some(address) = otlp_endpoint::address()
            {
                otlp_endpoint::send(&address, &spans)?;
            } else {
                terminal::write_to(output, Readers::Usual, |out| {
                    Ok(terminal::write_json(out, &spans)?)
                })?;
            }
        }
        ExportFormat::Openprose => {
            let flag = args.output.as_deref();
            let flag = flag.context("this format is a folder; name one with --output")?;
            super::output::folder(flag, Readers::Owner, |to| {
                openprose::export::write(&folder.read()?, &family.head, to)
            })?;
            message::say(openprose::export::LOSSES);
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn import(path: &Path, store: &Store) -> Result<ExitCode> {
    let refusal = |error| {
        anyhow!(
            "cannot import {}: {}. The store is as it was",
            path.display(),
            message::cause(&error)
        )
    };
    let here = paths::working_folder()?;
    let path = &super::question::transcript_named(path, &here)?;
    let mut unchained = 0;
    let admitted = match import::recognise(path, &here).map_err(refusal)? {
        ImportSource::Transcript(transcripts) => {
            let imported = recorder::import::import(&transcripts, &here, store);
            return tell_of_transcript(
                &imported.with_context(|| format!("cannot import {}", path.display()))?,
            );
        }
        ImportSource::Bundle(source) => import::admit(store, Sameness::Bytes, |staging| {
            bundle::stage(source, staging)
        }),
        ImportSource::OpenProseRun => import::admit(store, Sameness::Id, |staging| {
            let staged = openprose::import::stage(path, staging, store)?;
            unchained = staged.unchained;
            Ok(staged.ids)
        }),
    };
    let ids = admitted.map_err(refusal)?;
    message::say(&format!("imported {}.", plural(ids.len(), "task")));
    if unchained > 0 {
        message::say(&format!(
            "the run is unchained: with no content_hash in {}, a changed or missing receipt would not show.",
            plural(unchained, "receipt")
        ));
    }
    terminal::print_lines(ids)?;
    Ok(ExitCode::SUCCESS)
}

fn tell_of_transcript(imported: &Imported) -> Result<ExitCode> {
    match imported.changed {
        0 => message::say("the store has all of this transcript already."),
        count => message::say(&format!(
            "imported {}, matched against the files as they are now.",
            plural(count, "task")
        )),
    }
    // Its subagents' tasks are its children.
    terminal::print_line(&imported.id)?;
    Ok(ExitCode::SUCCESS)
}
