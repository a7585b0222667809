//! `handoff`: records a follow-up, and has its files watched.

use std::process::ExitCode;

use anyhow::{Result, bail};
use sidelight_profile::{
    TaskId,
    event::{Event, Mark},
    folder::TaskFolder,
    record::Handoff,
    vocabulary::{Kind, TimingBasis},
};

use crate::{
    arrival::Inbox,
    cli::{HandoffArgs, SupplyArgs},
    control::{Client, Request, enclosing::Enclosing},
    dispatch, live,
    store::{Store, envelope},
    view::text,
};

pub fn handoff(args: &HandoffArgs, store: &Store) -> Result<ExitCode> {
    let id: TaskId = args.id.parse()?;
    let (folder, socket, mut enclosing) = (store.open(&id)?, live::socket(store, &id), Enclosing::join());
    if args.supply == SupplyArgs::default() {
        bail!("the handoff supplies nothing; give at least --message or --input");
    }
    // Those runs have been greeted, and one that has stalled must not be waited for twice.
    let mut observer = if enclosing.sockets.contains(&socket) { None } else { Client::greet(&socket) };
    let is_running = live::running(store, &id).is_some();
    if (is_running && enclosing.sockets.contains(&socket))
        || enclosing.task == Some((store.clone(), id.clone()))
        || observer.as_ref().is_some_and(|(_, hello)| hello.inside)
    {
        bail!("a worker cannot record a handoff to itself; it lists what it was handed in its report");
    }
    let task = folder.task()?;
    let timing = dispatch::timing(args.retrospective);
    let mut handoff = Handoff::new(envelope(&id), Kind::FollowUp, timing, TimingBasis::Declared);
    check_open(&folder, store, &id, args.retrospective)?;
    let mut order = dispatch::order(&args.supply, store, &mut handoff)?;
    if handoff.message.as_ref().is_some_and(|message| message.len() >= 32) {
        order.look_for_quotes(&folder.handoffs()?);
    }
    enclosing.seal(&order, observer.as_mut())?.into_handoff(&mut handoff);

    // The lock is held until the observer has the handoff, so the stream's marks keep the order of the chain.
    let writer = folder.lock()?;
    check_open(&folder, store, &id, args.retrospective)?;
    let last = folder.handoff(writer.next_handoff()?.saturating_sub(1))?;
    (handoff.run, handoff.worker, handoff.permitted) = (last.run, last.worker, task.permits_follow_up);
    let report = live::running(store, &id);
    if let Some(report) = &report {
        Inbox { store, task: &task, writer: &writer, run: handoff.run }.collect_early(report, None)?;
    }
    writer.add_handoff(&mut handoff)?;
    let number = handoff.number;
    let watched = match &mut observer {
        _ if args.retrospective => Ok(()),
        Some((observer, _)) => observer.ask(&Request::Handoff(number)).map(drop),
        None if report.is_some() => Err(anyhow::anyhow!("the observer does not answer")),
        None => dispatch::append(&folder, handoff.run, Event::Handoff(Mark::new(number))),
    };
    if let Err(e) = watched {
        text::warn(&format!("handoff {number} is recorded, but its files may not be watched"), &e);
    }
    if !handoff.permitted {
        text::say(&format!("task {id} does not permit a follow-up; handoff {number} is recorded as not permitted."));
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// Refuses a contemporaneous handoff to a worker that can no longer act on it.
fn check_open(folder: &TaskFolder, store: &Store, id: &TaskId, retrospective: bool) -> Result<()> {
    let recorder_died =
        || Ok::<_, anyhow::Error>(live::running(store, id).is_none() && dispatch::is_wrapped(&folder.handoffs()?));
    if !retrospective && (folder.latest_run()?.1.is_some() || recorder_died()?) {
        bail!("task {id} has returned; continue it with `run --resume {id}`, or record the past with --retrospective");
    }
    Ok(())
}
