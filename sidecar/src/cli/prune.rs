//! `prune`: removes old tasks, and says why any old one stays.

use std::{collections::HashSet, process::ExitCode};

use anyhow::{Context, Result};
use clap::Args;

use super::{age::Cutoff, exit};
use crate::{
    ledger::Ledger,
    os::{
        files, message,
        message::{plural, printable},
    },
    query::{
        retention,
        retention::{Hold, Member},
        trace::pruned,
    },
    store::Store,
    view::terminal,
};

#[derive(Args)]
pub struct PruneArgs {
    /// Remove the tasks in which nothing has been recorded for this long, such as 12h, 30d or 6mo
    #[arg(long, value_name = "AGE", allow_hyphen_values = true)]
    older_than: Cutoff,
    /// Say what would be removed, and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

pub fn prune(args: &PruneArgs, store: &Store) -> Result<ExitCode> {
    let cutoff = args.older_than.0;
    let removed = if args.dry_run {
        "would remove"
    } else {
        "removed"
    };
    let left_over = if args.dry_run {
        HashSet::new()
    } else {
        retention::clear_leftovers(store)
    };
    let families = retention::survey(store, cutoff, || Ledger::open_jobs(store))?;
    let going = families
        .iter()
        .filter(|family| !args.dry_run && family.iter().all(|member| member.hold.is_none()));
    let made = pruned::made_by(store, going.flatten().map(|member| &member.id));
    let mut gone = Vec::new();
    let mut staying = Vec::new();
    let mut status = ExitCode::SUCCESS;
    for family in &families {
        if let Some(holder) = family.iter().find(|member| member.hold.is_some()) {
            print_reasons(family, holder)?;
            staying.extend(family);
        } else if !args.dry_run
            && let Err(error) = retention::set_aside(store, family)
        {
            message::warn(&format!("task {} is not pruned", family[0].id), &error);
            staying.extend(family);
            status = exit::TROUBLE.into();
        } else {
            terminal::print_lines(
                family
                    .iter()
                    .map(|member| format!("{removed} {}", member.id)),
            )?;
            gone.extend(family);
        }
    }
    let inputs = retention::spare_inputs(store, &left_over, &gone, &staying, cutoff);
    if !args.dry_run {
        for path in &inputs {
            files::remove_if_present(path)
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        retention::delete_set_aside(store)?;
        retention::clear_live(store, cutoff);
    }
    if !args.dry_run
        && !gone.is_empty()
        && let Err(error) = pruned::remember(store, made)
    {
        message::warn("a trace will not say where a task was pruned", &error);
    }
    let mut what = plural(gone.len(), "task");
    if !inputs.is_empty() {
        what += &format!(" and {}", plural(inputs.len(), "kept input"));
    }
    message::say(&format!(
        "{removed} {what} from before {}, leaving {}.",
        terminal::time(cutoff),
        staying.len()
    ));
    Ok(status)
}

/// Says why each old task of a family stays. `holder` is one that has a reason of its own.
fn print_reasons(family: &[Member], holder: &Member) -> Result<()> {
    for member in family {
        let reason = match &member.hold {
            Some(Hold::Recent) => continue,
            Some(Hold::Because(reason)) => printable(reason),
            None => format!("its relative {} stays", holder.id),
        };
        terminal::print_line(format!("kept {}: {reason}", member.id))?;
    }
    Ok(())
}
