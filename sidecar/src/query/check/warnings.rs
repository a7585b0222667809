//! The warnings of `check` alone, for where people meet them unasked: after a run, and at a stop. It must cost little.

use std::{
    collections::HashMap,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use anyhow::Result;
use sidelight_lines::{Catalog, Transcripts, answers};
use sidelight_profile::folder::TaskFolder;
use sidelight_transcript::AgentId;

use super::{
    Finding,
    answers::{finding_of, with_answers},
};
use crate::{
    control::outer_runs::OuterRuns,
    os::files,
    query::{coverage::ChosenAgents, family::Family, tasks::Tasks},
    search::{matched::Matched, overflow, workspace::Workspace},
    store::Store,
};

/// How much of a transcript's end is first tried for its last turn.
const FIRST_TAIL_BYTES: u64 = 32 << 10;

fn open_warnings(
    transcripts: &Transcripts,
    agents: &[AgentId],
    root: &Path,
    store: &Path,
) -> Vec<answers::Finding> {
    let workspace = Workspace::new(root, store);
    let mut catalog: Catalog = workspace.catalog();
    for path in answers::instruction_files(transcripts)
        .iter()
        .map(Path::new)
        .filter(|path| path.is_file())
    {
        catalog.add(path);
    }
    let matched = Matched::new(transcripts, workspace, catalog, None);
    let mut findings = with_answers(&matched, agents, store, |answers| {
        answers.check(agents).findings
    });
    findings.retain(|finding| finding.is_warning && finding.is_open);
    findings
}

/// Those of a task and of all below it. Each one's agent is its task's id.
///
/// One that is still running has none yet: to open its files here would keep them from being `not_opened`.
pub fn of_family(store: Option<&Store>, folder: &TaskFolder, family: &Family) -> Vec<Finding> {
    let mut searches = family
        .members()
        .flat_map(|task| &task.conversations)
        .filter_map(|conversation| conversation.search.as_ref());
    let has_returned = family
        .head
        .runs
        .last()
        .is_some_and(|run| run.returned_at.is_some());
    if !has_returned || !searches.any(|search| search.source.is_some()) {
        return Vec::new();
    }
    // Inside another run, the files that this opens are not that worker's doing.
    let mut outer_runs = OuterRuns::join();
    outer_runs.exempt_own_opens();
    of_task(store, folder)
        .inspect_err(|error| tracing::warn!(%error, "the answers are not checked"))
        .unwrap_or_default()
}

fn of_task(store: Option<&Store>, folder: &TaskFolder) -> Result<Vec<Finding>> {
    let mut tasks = Tasks::default();
    tasks.add(store, folder)?;
    let Some(root) = tasks.folder.as_deref().filter(|root| root.is_dir()) else {
        return Ok(Vec::new());
    };
    let mut transcripts = overflow::new_transcripts();
    let mut chosen = ChosenAgents::new(&transcripts, &tasks, &[])?;
    chosen.find_text(&mut transcripts, root, |_| true);
    if !answers::may_warn(&transcripts, root) {
        return Ok(Vec::new());
    }
    let limits = HashMap::<_, _>::from_iter(chosen.limits.iter().copied());
    let agents = Vec::from_iter(chosen.limits.iter().map(|(agent, _)| *agent));
    let found = open_warnings(
        &transcripts,
        &agents,
        root,
        store.map_or("/dev/null".as_ref(), Store::path),
    );
    let own = found.into_iter().filter(|finding| {
        limits
            .get(&finding.agent)
            .is_some_and(|limit| finding.moment <= *limit)
    });
    Ok(own
        .map(|finding| finding_of(chosen.name_of(finding.agent), finding))
        .collect())
}

/// Those of a session's last turn. `answer` is that turn's, which the transcript may not have yet.
pub fn of_last_turn(
    transcript: &Path,
    answer: Option<&str>,
    root: &Path,
    store: &Path,
) -> Result<Vec<Finding>> {
    let main = AgentId(0);
    let add_answer = |transcripts: &mut Transcripts| {
        if let Some(answer) = answer {
            transcripts.conversations.imply_answer(main, answer);
        }
    };
    let mut tail = last_turn(transcript, root)?;
    add_answer(&mut tail);
    // An earlier answer rests on text that the tail may lack.
    let answers = &mut tail.conversations.of_mut(main).answers;
    answers.drain(..answers.len().saturating_sub(1));
    if !answers::may_warn(&tail, root) {
        return Ok(Vec::new());
    }
    let mut transcripts = overflow::read_transcripts(transcript, root)?;
    add_answer(&mut transcripts);
    let start = transcripts
        .conversation(main)
        .turns()
        .last()
        .map_or(0, |turn| turn.moments.start);
    let is_of_turn =
        |finding: &answers::Finding| match transcripts.conversation(finding.agent).dispatched {
            Some(dispatched) => {
                dispatched >= start && transcripts.agent(finding.agent).parent == Some(main)
            }
            None => finding.moment > start,
        };
    let found = open_warnings(&transcripts, &transcripts.family(main), root, store);
    Ok(found
        .into_iter()
        .filter(is_of_turn)
        .map(|finding| finding_of(String::new(), finding))
        .collect())
}

/// Enough of a transcript's end to have its last prompt.
fn last_turn(transcript: &Path, root: &Path) -> Result<Transcripts> {
    let (mut file, metadata) = files::open_regular(&transcript.canonicalize()?)?;
    let mut length = FIRST_TAIL_BYTES;
    loop {
        let start = metadata.len().saturating_sub(length);
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut bytes)?;
        let first_whole = if start == 0 {
            0
        } else {
            memchr::memchr(b'\n', &bytes).unwrap_or(bytes.len())
        };
        let mut tail = overflow::new_transcripts();
        let folder = if start > 0 { root.to_str() } else { None };
        let read = sidelight_transcript::read_alone(
            &mut tail.roster,
            &mut tail.conversations,
            &bytes[first_whole..],
            transcript,
            folder,
        );
        if start == 0 || tail.conversation(AgentId(0)).prompts().next().is_some() {
            return read.map(|()| tail);
        }
        length = length.saturating_mul(4);
    }
}
