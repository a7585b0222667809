//! `hash-verify` and `report`: the two commands that a worker calls.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use sidelight_profile::{
    TaskId,
    event::{Event, HashVerify},
    limits,
    vocabulary::HashResult,
};

use crate::{
    arrival::{self, Inbox},
    control::{Client, Reply, Request, enclosing::Enclosing},
    dispatch, files, live,
    seal::recheck,
    store::{Store, TASK_VARIABLE, variable},
    view::text,
};

fn own_task(flag: Option<String>) -> Result<TaskId> {
    let id = flag.or_else(|| Some(variable(TASK_VARIABLE)?.to_string_lossy().into_owned()));
    Ok(id.context("SIDELIGHT_TASK is not set, so this is no worker; name the task with --task ID")?.parse()?)
}

pub fn hash_verify(path: &Path, task: Option<String>, store: &Store) -> Result<ExitCode> {
    let HashVerify { check, .. } = request_hash(store, &own_task(task)?, &std::path::absolute(path)?)?;
    let digest = check.digest.map_or_else(|| "-".to_owned(), |digest| digest.to_string());
    text::print(|out| writeln!(out, "{digest}  {}  {}", check.result, text::printable(&path.to_string_lossy())))?;
    Ok(if check.result == HashResult::Match { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn request_hash(store: &Store, id: &TaskId, path: &Path) -> Result<HashVerify> {
    let folder = store.open(id)?;
    let observer = Client::greet(&live::socket(store, id));
    if let Some(Ok(Reply::Hashed(verified))) = observer.map(|(mut o, _)| o.ask(&Request::HashVerify(path.into()))) {
        return Ok(verified);
    }
    // With no observer to ask, this process is the sidecar.
    let verified = recheck::on_request(recheck::find(&folder.handoffs()?, path)?);
    let recorded = folder.lock().map_err(Into::into).and_then(|_lock| match folder.latest_run()? {
        (run, None) => dispatch::append(&folder, run, Event::HashVerify(verified.clone())),
        _ => bail!("task {id} has returned"),
    });
    if let Err(e) = recorded {
        text::warn("this check is not recorded", &e);
    }
    Ok(verified)
}

pub fn report(file: Option<&Path>, task: Option<String>, store: &Store) -> Result<ExitCode> {
    let id = own_task(task)?;
    let folder = store.open(&id)?;
    let bytes = match file.filter(|path| !["-", "/dev/stdin"].map(Path::new).contains(path)) {
        Some(path) => arrival::read(path).with_context(|| format!("cannot take the report in {}", path.display()))?,
        None if file.is_none() && io::stdin().is_terminal() => bail!("give the report as a file, or on standard input"),
        None => files::read_limited(io::stdin(), limits::REPORT_BYTES).context("cannot take the report")?,
    };
    let writer = folder.lock()?;
    let inbox = Inbox { store, task: &folder.task()?, writer: &writer, run: folder.latest_run()?.0 };
    if let Some(earlier) = live::running(store, &id) {
        inbox.collect_early(&earlier, Some(&bytes))?;
    }
    let (number, Some(fault)) = inbox.accept(&bytes, "command")? else { return Ok(ExitCode::SUCCESS) };
    text::say(&format!("report {number} is kept as given, but cannot be understood: {fault}."));
    Ok(ExitCode::FAILURE)
}
