//! The demo's second half: the kernel watches a worker that is given A, B and C, and later D.

use std::{
    io,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use sidelight_profile::{
    event::KERNEL,
    inspect::inspect,
    vocabulary::{Attribution, Coverage},
};

use super::stage::{Stage, tell, this_program};
use crate::os::identity::Identity;

const WORKER: &str = include_str!("../../../demo/worker.sh");
const FILES: [(&str, &str); 4] = [
    (
        "study/A.md",
        "# Study\n\n## Methods\nTwo groups of 40.\nSix weeks each.\n\n## Results\nNo difference.\n",
    ),
    ("study/B.csv", "group,score\none,7.1\ntwo,7.2\n"),
    ("study/C.md", "# Budget\n\nNot part of the review.\n"),
    (
        "study/D.md",
        "# Correction\n\nThe second group had 38 members.\n",
    ),
];

#[derive(PartialEq)]
enum FollowUp {
    Recorded,
    Unrecorded,
}

pub fn show(stage: &mut Stage, identity: &Identity) -> Result<()> {
    stage.enter("study")?;
    stage.write("worker.sh", WORKER)?;
    for (name, text) in FILES {
        stage.write(name, text)?;
    }

    tell(
        "On Linux the kernel adds which files a worker opened, with no transcript. A script is given \
         A, B and C. While it runs, it is given D in a follow-up that is recorded.",
    )?;
    play(stage, identity, "recorded", FollowUp::Recorded)?;
    stage.show(&["inspect", "recorded"])?;

    tell("The same again, but this time nobody records that the script was given D.")?;
    play(stage, identity, "unrecorded", FollowUp::Unrecorded)?;
    stage.show(&["inspect", "unrecorded"])?;

    tell_what_is_missing(stage, "recorded")
}

/// Sidelight delivers nothing, so D's name goes over the worker's standard input.
fn play(stage: &Stage, identity: &Identity, id: &str, follow_up: FollowUp) -> Result<()> {
    let mut command = stage.command(this_program()?);
    command
        .args(["run", "--quiet", "--id", id])
        .args(["--input=A.md", "--input=B.csv", "--input=C.md"])
        .arg("--message=Review the methods in A.md, and check that B.csv is intact.")
        .args(["--", "sh", "../worker.sh"])
        .env("SIDELIGHT", this_program()?)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut run = start(identity, &mut command)?.context("cannot start this program again")?;
    let handed = hand_over_d(stage, &mut run, id, follow_up);
    let status = run.wait().context("cannot wait for the demo's worker")?;
    handed?;
    ensure!(
        status.success(),
        "the demo's worker failed; see `sidelight doctor`"
    );
    Ok(())
}

fn hand_over_d(stage: &Stage, run: &mut Child, id: &str, follow_up: FollowUp) -> Result<()> {
    let pipes = run.stdin.take().zip(run.stdout.take());
    let (mut to_worker, from_worker) = pipes.context("the demo's worker has no pipes")?;
    ensure!(
        BufReader::new(from_worker).read_line(&mut String::new())? > 0,
        "the demo's worker ended early; see `sidelight doctor`"
    );
    if follow_up == FollowUp::Recorded {
        stage.call(&["handoff", id, "--input=D.md", "--message=Also check D.md."])?;
    }
    writeln!(to_worker, "D.md").context("cannot write to the demo's worker")
}

#[cfg(fanotify)]
fn start(identity: &Identity, run: &mut Command) -> Result<io::Result<Child>> {
    identity.as_root(|| run.spawn())
}

#[cfg(not(fanotify))]
fn start(_: &Identity, run: &mut Command) -> Result<io::Result<Child>> {
    Ok(run.spawn())
}

fn tell_what_is_missing(stage: &Stage, id: &str) -> Result<()> {
    let inspection = inspect(&stage.store.open(&id.parse()?)?.read()?);
    let mut sources = inspection.runs.iter().flat_map(|run| &run.telemetry);
    let kernel = sources.find(|source| source.source == KERNEL);
    match kernel.map(|kernel| (kernel.coverage, kernel.attribution)) {
        Some((Coverage::Complete, Some(Attribution::Worker))) => Ok(()),
        Some((Coverage::Complete, _)) => tell(
            "Without root, the last two tasks show which files were never opened, but cannot show who opened \
             the others. `sidelight doctor` says how to get that. The review above needs no root.",
        ),
        _ => tell(
            "Opens cannot all be watched here, so the last two tasks cannot show that C was never opened. \
             `sidelight doctor` says why. The review above does not need the kernel.",
        ),
    }
}
