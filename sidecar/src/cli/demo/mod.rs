//! `demo`: a made-up review, and with `--all` three small tasks. None needs an agent or touches the user's store.

mod opens;
mod review;
mod stage;

use std::{env, process::ExitCode};

use anyhow::Result;
use stage::Stage;

use crate::{
    os::{identity::Identity, process},
    view::terminal,
};

pub fn demo(all: bool) -> Result<ExitCode> {
    // Under sudo the tasks and the files are the caller's, and only `run` gets root.
    let identity = Identity::at_start()?;
    let program = program_to_type()?;
    let mut stage = Stage::new()?;
    let lines = review::show_check(&stage)?;
    let mut closing = vec![
        "To see each line marked, open this page in a browser:".to_owned(),
        format!("  {}", lines.display()),
    ];
    if all {
        let record = review::show_claim(&stage)?;
        opens::show(&mut stage, &identity)?;
        let store = quoted(&stage.store.path().to_string_lossy())?;
        closing.extend([
            "This page has the review's task:".to_owned(),
            format!("  {}", record.display()),
            "The three tasks are in a store of the demo's own:".to_owned(),
            format!("  {program} list --store {store}"),
        ]);
    }
    stage.keep();
    closing.extend([
        "Next, in a repository where a coding agent has worked, try:".to_owned(),
        format!("  {program} check"),
    ]);
    terminal::print_lines(closing)?;
    Ok(ExitCode::SUCCESS)
}

/// How to call this program from any folder. After `cargo run` or `uvx` it is not on the PATH.
fn program_to_type() -> Result<String> {
    let is_called_by_name = env::args_os()
        .next()
        .is_some_and(|name| name == "sidelight");
    if is_called_by_name && !process::is_under_uv() {
        return Ok("sidelight".to_owned());
    }
    quoted(&stage::this_program()?.to_string_lossy())
}

fn quoted(word: &str) -> Result<String> {
    Ok(shlex::try_quote(word)?.into_owned())
}
