//! `sessions`: the repository's past sessions.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Args;

use super::{
    ListFormat,
    age::Cutoff,
    lookup::StoreFlag,
    question::{ChangeArgs, Question},
};
use crate::{
    control::outer_runs::OuterRuns,
    os::{message, paths},
    query::session_list,
    view::{sessions, terminal},
};

#[derive(Args)]
pub struct SessionsArgs {
    /// The second revision, as in `--diff main HEAD`
    #[arg(hide = true, requires = "diff")]
    end: Option<PathBuf>,
    /// List all that were active within this time, such as 90min, 12h or 7d [default: the latest 20]
    #[arg(long, value_name = "AGE", allow_hyphen_values = true)]
    since: Option<Cutoff>,
    #[command(flatten)]
    change: ChangeArgs,
    /// How to show them
    #[arg(long, default_value = "table", ignore_case = true)]
    format: ListFormat,
}

pub fn sessions(args: &SessionsArgs, store_flag: &StoreFlag) -> Result<ExitCode> {
    let here = paths::working_folder()?;
    let store = store_flag.locate().ok();
    let mut outer_runs = OuterRuns::join();
    outer_runs.exempt_own_opens();
    let question = Question::new(
        args.end.as_slice(),
        &args.change,
        &here,
        store.as_ref(),
        store_flag,
        true,
    )?;
    ensure!(
        !question.has_sources(),
        "`sessions` takes no session; `sidelight check` does"
    );
    let since = args.since.map(Cutoff::system_time);
    let rows = session_list::list(
        &question.sources,
        since,
        question.change(&[], None)?.as_ref(),
        question.store_path(),
    );
    if rows.is_empty() {
        message::say(&format!(
            "{}.",
            question.sources.finder.words_for_none(since)
        ));
    }
    match args.format {
        ListFormat::Json => terminal::print_json(&serde_json::json!({"sessions": rows}))?,
        ListFormat::Table if rows.is_empty() => {}
        ListFormat::Table => terminal::print(|out| sessions::write(out, &rows))?,
    }
    Ok(ExitCode::SUCCESS)
}
