//! `setup`: prints, installs or removes the settings with which a host calls Sidelight in every session.

use std::{ffi::OsString, process::ExitCode};

use anyhow::{Context, Result};
use clap::Args;

use crate::{
    hosts::adapter::{
        Adapter, HookOwner, Wiring, install,
        install::{Change, Goal},
    },
    os::{message, process},
    store::Store,
    view::terminal,
};

#[derive(Args)]
pub struct SetupArgs {
    /// claude-code, codex, copilot, gemini, kilo, opencode, pi, qwen, or an adapter of your own
    host: OsString,
    /// Add Sidelight to the host's own settings, and keep all else in them
    #[arg(long, conflicts_with = "remove")]
    install: bool,
    /// Take out what --install has added
    #[arg(long)]
    remove: bool,
}

pub fn setup(args: &SetupArgs, store: &Store) -> Result<ExitCode> {
    let adapter = Adapter::choose(Some(&args.host), &[], &[])?;
    let wiring = Wiring {
        adapter: &adapter.word_for_hook(&args.host)?,
        store,
        owner: HookOwner::Installed,
    };
    if args.install {
        edit(&adapter, &wiring, Goal::Install)?;
    } else if args.remove {
        edit(&adapter, &wiring, Goal::Remove)?;
    } else {
        print(&adapter, &wiring)?;
    }
    if !args.remove && process::is_under_uv() {
        message::say(
            "the hooks name this copy of the program, which uv may keep only in its cache. \
             To keep them working, install Sidelight with `uv tool install` or `pipx`, and run this again.",
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn print(adapter: &Adapter, wiring: &Wiring) -> Result<()> {
    let template = adapter.hooks.setup.as_ref();
    let template =
        template.with_context(|| format!("{} has no installed configuration", adapter.name))?;
    let filled = adapter.hooks.fill(template, wiring)?;
    terminal::print(|out| out.write_all(filled.as_bytes()))?;
    if !adapter.hooks.install.is_empty() {
        message::say("with --install, Sidelight makes these changes itself.");
    }
    Ok(())
}

fn edit(adapter: &Adapter, wiring: &Wiring, goal: Goal) -> Result<()> {
    let changes = install::plan(adapter, wiring, goal)?;
    // All are made before any is told, so that a closed pipe cannot leave half of them.
    changes.iter().try_for_each(Change::make)?;
    for change in &changes {
        let path = message::printable(&change.path.to_string_lossy());
        for entry in &change.users_entries {
            let advice = match goal {
                Goal::Install => " To get Sidelight's too, rename yours and run this again.",
                Goal::Remove => "",
            };
            terminal::print_line(format!(
                "Left `{entry}` in {path} as it is, because Sidelight did not write it.{advice}"
            ))?;
        }
        if !change.users_entries.is_empty() && !change.is_needed() {
            continue;
        }
        terminal::print_line(match (goal, change.is_needed()) {
            (Goal::Install, true) => format!("Added Sidelight to {path}"),
            (Goal::Install, false) => format!("Sidelight is already in {path}"),
            (Goal::Remove, true) => format!("Removed Sidelight from {path}"),
            (Goal::Remove, false) => format!("Sidelight is not in {path}"),
        })?;
    }
    if let (Goal::Install, Some(advice)) = (goal, &adapter.hooks.after_install) {
        terminal::print_line(advice)?;
    }
    Ok(())
}
