//! `demo`: three small tasks that need no agent, left in the store to look at.

mod opens;
mod review;
mod stage;

use std::{env, process::ExitCode};

use anyhow::Result;
use stage::Stage;

use super::lookup::StoreFlag;
use crate::{
    os::{identity::Identity, process},
    view::terminal,
};

pub fn demo(flag: &StoreFlag) -> Result<ExitCode> {
    // Under sudo the tasks and the files are the caller's, and only `run` gets root.
    let identity = Identity::at_start()?;
    let mut stage = Stage::new(flag.locate()?)?;
    let pages = review::show(&stage)?;
    opens::show(&mut stage, &identity)?;
    stage.keep();

    let program = program_to_type()?;
    let mut list = format!("{program} list");
    if flag.0.is_some() {
        list += &format!(
            " --store {}",
            quoted(&stage.store.path().to_string_lossy())?
        );
    }
    terminal::print_lines([
        "Open these pages in a browser:".to_owned(),
        format!("  {}  (the review's lines)", pages.lines.display()),
        format!("  {}  (the review's record)", pages.record.display()),
        "The three tasks stay in the store:".to_owned(),
        format!("  {list}"),
        "Next, in a folder where Claude Code, Codex, Gemini CLI or opencode has worked, try:"
            .to_owned(),
        format!("  {program} check"),
    ])?;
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
