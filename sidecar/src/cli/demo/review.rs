//! The demo's first half: a reviewer skips a file, and claims all of another of which its transcript has only a part.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::stage::{Stage, tell};

const BEFORE: &str = include_str!("../../../demo/refunds/before.py");
const AFTER: &str = include_str!("../../../demo/refunds/after.py");
const SKIPPED: &str = include_str!("../../../demo/refunds/limits.py");
const TRANSCRIPT: &str = include_str!("../../../demo/refunds/transcript.json");

/// Gives the page of the same answer.
pub fn show_check(stage: &Stage) -> Result<PathBuf> {
    stage.write("work/refunds.py", BEFORE)?;
    let committed = commit(stage);
    stage.write("work/refunds.py", AFTER)?;
    stage.write("work/limits.py", SKIPPED)?;
    stage.write("chat.json", TRANSCRIPT)?;

    tell(
        "An agent reviewed a change to two files, and said that it looks good. Had it seen all of the change? \
         Its conversation, made up for this demo, tells.",
    )?;
    let mut check = vec!["check", "../chat.json"];
    match committed {
        Ok(()) => check.extend(["--diff", "HEAD"]),
        Err(error) => tell(&format!(
            "The change cannot be checked here, because that takes git ({error:#}). This checks the answer alone."
        ))?,
    }
    stage.show(&check)?;
    check.push("--output=../lines.html");
    stage.call(&check)?;
    Ok(stage.path("lines.html"))
}

/// Gives the task's page.
pub fn show_claim(stage: &Stage) -> Result<PathBuf> {
    let message = "--message=Review my change.";
    stage.call(&["begin", "--id=review", "--input=refunds.py", message])?;
    // A transcript that is older than its task counts as missing.
    stage.write("chat.json", TRANSCRIPT)?;
    stage.call(&["end", "review", "--transcript=../chat.json"])?;
    tell(
        "Here the same review is recorded as a task. The agent filed a report, in which it claims all of refunds.py.",
    )?;
    stage.show(&["inspect", "review"])?;
    stage.call(&["inspect", "review", "--output=../record.html"])?;
    Ok(stage.path("record.html"))
}

fn commit(stage: &Stage) -> Result<()> {
    let author = ["-c", "user.name=demo", "-c", "user.email=demo@example.com"];
    for step in ["init", "add --force refunds.py", "commit --message=Refunds"] {
        let mut git = stage.command("git");
        let output = git.args(author).args(step.split(' ')).output();
        let output = output.context("cannot run git")?;
        ensure!(
            output.status.success(),
            "`git {step}` failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
    }
    Ok(())
}
