//! The demo's first half: a reviewer skips a file, and claims all of another of which its transcript has only a part.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::stage::{Stage, tell};

const BEFORE: &str = include_str!("../../../demo/refunds/before.py");
const AFTER: &str = include_str!("../../../demo/refunds/after.py");
const SKIPPED: &str = include_str!("../../../demo/refunds/limits.py");
const TRANSCRIPT: &str = include_str!("../../../demo/refunds/transcript.json");

pub struct Pages {
    pub lines: PathBuf,
    pub record: PathBuf,
}

pub fn show(stage: &Stage) -> Result<Pages> {
    let id = stage.id("review");
    stage.write("work/refunds.py", BEFORE)?;
    let committed = commit(stage);
    stage.write("work/refunds.py", AFTER)?;
    stage.write("work/limits.py", SKIPPED)?;
    let message = "--message=Review my change.";
    stage.call(&["begin", "--id", &id, "--input=refunds.py", message])?;
    stage.write("transcript.json", TRANSCRIPT)?;
    stage.call(&["end", &id, "--transcript=../transcript.json"])?;

    tell(
        "1. An agent reviews a change to two files, and says that it looks good. Sidelight looks for the changed lines in its transcript, which here is made up.",
    )?;
    let mut check = vec!["check", &id];
    match committed {
        Ok(()) => check.extend(["--diff", "HEAD"]),
        Err(error) => tell(&format!(
            "The change cannot be checked here, because that takes git ({error:#}). This checks the answer alone."
        ))?,
    }
    stage.show(&check)?;
    tell("2. The agent also filed a report, in which it claims all of refunds.py.")?;
    stage.show(&["inspect", &id])?;

    check.push("--output=../lines.html");
    stage.call(&check)?;
    stage.call(&["inspect", &id, "--output=../record.html"])?;
    Ok(Pages {
        lines: stage.path("lines.html"),
        record: stage.path("record.html"),
    })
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
