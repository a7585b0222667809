//! Turns a past session into retrospective tasks, one for each of its agents.
//!
//! Nothing is sealed, because today's files are not those that the agents were given.

mod cut_run;

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    path::Path,
};

use anyhow::{Context, Result};
use cut_run::CutRun;
use sidelight_lines::{
    Catalog, EventKind, FileEvidence, FileId, Files, Judge, Matches, Transcripts,
};
use sidelight_profile::{
    Digest, StoredPath, TaskId,
    event::{Event, Gap, KERNEL, Line, PathRoute, Route, Search, TOOLS},
    folder,
    folder::{TaskFolder, Writer},
    limits,
    record::{Arrival, Child, Handoff, Observation, Outcome, Resolved, Return, Task},
    report::Report,
    vocabulary::{Attribution, Kind, Timing, TimingBasis},
};
use sidelight_transcript::{AgentId, Presence};

use crate::{
    seal::mask,
    search::{stored, workspace::Workspace},
    store::{Store, drafts::Draft, envelope, relations},
    task::{arrival, arrival::Channel, dispatch::now, gap::GapReason, report_paths},
};

pub struct Imported {
    /// The main agent's task.
    pub id: TaskId,
    /// How many tasks were made or added to.
    pub changed: usize,
}

/// The part of an agent's transcript that becomes one run. It ends with a turn in which the agent reported.
struct Turns<'a> {
    events: &'a [sidelight_lines::Event],
    /// How many events and pieces of text there are by its end.
    events_end: usize,
    pieces_end: usize,
}

/// Everything that one run stores.
struct RunRecords {
    number: u32,
    steps: Vec<Step>,
    tools: Vec<Line>,
}

enum Step {
    Handoff(Box<Handoff>),
    Report(Box<Arrival>, Option<Vec<u8>>),
}

struct Importer<'a> {
    store: &'a Store,
    root: &'a Path,
    transcripts: &'a Transcripts,
    workspace: &'a Workspace<'a>,
    catalog: &'a Catalog,
    matches: &'a Matches<'a>,
}

/// Imports the one session in `transcripts`. `root` stands for its folder.
pub fn import(transcripts: &Transcripts, root: &Path, store: &Store) -> Result<Imported> {
    let workspace = Workspace::new(root, store.path());
    let mut catalog = workspace.catalog();
    let matches = Matches::find(transcripts.received(), &mut catalog, &workspace);
    // A reported file may be one that the ignore rules leave out.
    for agent in transcripts.roster.agent_ids() {
        for bytes in transcripts.conversation(agent).reports() {
            for resolved in resolve_report(bytes, transcripts, root) {
                if let Some(real) = workspace.locate(&resolved.path) {
                    catalog.add(&real);
                }
            }
        }
    }
    let importer = Importer {
        store,
        root,
        transcripts,
        workspace: &workspace,
        catalog: &catalog,
        matches: &matches,
    };
    // Two imports of one growing transcript must not both add its new turns.
    let lock = File::create(store.private_folder("live")?.join("import.lock"))
        .with_context(|| store.unwritable())?;
    lock.lock()?;
    importer.import_agents()
}

impl Importer<'_> {
    fn import_agents(&self) -> Result<Imported> {
        let mut ids: HashMap<AgentId, TaskId> = HashMap::new();
        let main = self.transcripts.roster.sessions[0].main;
        let mut imported = Imported {
            id: self.session_id(main)?,
            changed: 0,
        };
        for agent in self.transcripts.roster.agent_ids() {
            let mut above = std::iter::successors(self.transcripts.agent(agent).parent, |id| {
                self.transcripts.agent(*id).parent
            });
            let parent = above.find_map(|id| ids.get(&id));
            let id = match parent {
                Some(parent) => self.child_id(parent, agent)?,
                None => imported.id.clone(),
            };
            imported.changed += usize::from(self.import_agent(agent, &id, parent)?);
            ids.insert(agent, id);
        }
        Ok(imported)
    }

    /// The same session always gets the same id.
    fn session_id(&self, main: AgentId) -> Result<TaskId> {
        let session = &self.transcripts.roster.sessions[0];
        let id_for = |key: &str| {
            format!(
                "past-{}-{}",
                session.form.code,
                &Digest::of(key.as_bytes()).hex()[..12]
            )
        };
        if let Some(id) = &session.id {
            return Ok(id_for(id).parse()?);
        }
        // With no id of its own it is known by how it starts. Another conversation may start the same way.
        let start = self.transcripts.digest_of_pieces(main, 1);
        let all = self.transcripts.digest_of_pieces(main, usize::MAX);
        for attempt in 0..u32::MAX {
            let id: TaskId = id_for(&format!("{start} {attempt}")).parse()?;
            let parts = imported_parts(&self.store.folder(&id))?;
            let is_continued = parts.last().is_none_or(|last| {
                Some(
                    self.transcripts
                        .digest_of_pieces(main, last.pieces as usize),
                ) == last.digest
            });
            if is_continued || parts.iter().any(|part| part.digest == Some(all)) {
                return Ok(id);
            }
        }
        anyhow::bail!("no id is left for it")
    }

    /// A subagent is numbered by its dispatch, which a longer transcript does not change.
    fn child_id(&self, parent: &TaskId, child: AgentId) -> Result<TaskId> {
        let agent = self.transcripts.agent(child);
        let siblings = self.transcripts.roster.agents[..=child.0]
            .iter()
            .filter(|other| other.parent == agent.parent);
        let suffix = match (&agent.dispatch, &agent.id) {
            (None, Some(id)) => format!("x{}", &Digest::of(id.as_bytes()).hex()[..6]),
            (Some(_), _) => siblings
                .filter(|other| other.dispatch.is_some())
                .count()
                .to_string(),
            (None, None) => format!("x{}", siblings.count()),
        };
        let id = format!("{parent}.{suffix}");
        let shortened =
            || format!("{}.x{}", &id[..40], &Digest::of(id.as_bytes()).hex()[..12]).parse();
        Ok(id.parse().or_else(|_| shortened())?)
    }

    /// Stores what the store lacks of one agent. Says whether there was any.
    fn import_agent(&self, agent: AgentId, id: &TaskId, parent: Option<&TaskId>) -> Result<bool> {
        let folder = self.store.folder(id);
        let mut cut = CutRun::find(&folder)?;
        let known = imported_parts(&folder)?.pop();
        let events = &self.transcripts.conversation(agent).events;
        let is_new = |known: &Search| {
            self.transcripts.pieces_of(agent).count() > known.pieces as usize
                || events.len() as u64 > known.events.unwrap_or(0)
        };
        let is_changed = known.as_ref().is_none_or(is_new);
        if is_changed {
            let first_run = if let Some(cut) = &cut {
                cut.number
            } else if folder.exists() {
                folder.latest_run()?.0 + 1
            } else {
                1
            };
            let turns = split_turns(
                events,
                known.and_then(|known| known.events).unwrap_or(0) as usize,
            );
            let runs = (first_run..)
                .zip(turns)
                .map(|(number, turns)| self.run_records(agent, id, number, &turns));
            if folder.exists() {
                let writer = folder.lock()?;
                for run in runs {
                    store_run(&writer, id, run, cut.take().unwrap_or_default())?;
                }
            } else {
                let mut task = Task::new(envelope(id), self.root.into());
                relations::introduce(
                    &mut task,
                    parent.map(|id| (self.store.clone(), id.clone())).as_ref(),
                );
                if parent.is_some() {
                    task.name = self
                        .transcripts
                        .agent(agent)
                        .labels
                        .first()
                        .map(|name| super::subagent_name(name));
                }
                self.store.private_folder("tasks")?;
                folder.create(Draft::new(self.store)?.path(), task, |writer| {
                    for run in runs {
                        store_run(writer, id, run, CutRun::default())?;
                    }
                    Ok(())
                })?;
            }
        }
        if let Some(parent) = parent {
            let parent_folder = self.store.folder(parent);
            if !parent_folder
                .files()?
                .contains(&format!("children/{id}.json"))
            {
                parent_folder.add_child(Child::new(envelope(parent), id.clone()))?;
            }
        }
        Ok(is_changed)
    }

    fn run_records(&self, agent: AgentId, id: &TaskId, number: u32, turns: &Turns) -> RunRecords {
        let mut steps = Vec::new();
        let mut reported = Vec::new();
        let add_handoff = |steps: &mut Vec<Step>, message: Result<&str, &str>| {
            let kind = if number == 1 && steps.is_empty() {
                Kind::Dispatch
            } else {
                Kind::FollowUp
            };
            steps.push(Step::Handoff(Box::new(handoff(id, number, kind, message))));
        };
        if !turns
            .events
            .first()
            .is_some_and(|first| matches!(first.kind, EventKind::Prompt(_)))
        {
            let dispatch = self.transcripts.agent(agent).dispatch.as_ref();
            let message = dispatch.and_then(|dispatch| dispatch.message.as_deref());
            add_handoff(
                &mut steps,
                if number == 1 {
                    message.ok_or("not_recorded")
                } else {
                    Ok("")
                },
            );
        }
        for event in turns.events {
            match &event.kind {
                EventKind::Prompt(text) => {
                    add_handoff(&mut steps, text.as_deref().ok_or("encrypted"))
                }
                EventKind::Report(bytes) => {
                    let (mut arrival, bytes) =
                        arrival::masked(id, number, Channel::Transcript, bytes);
                    arrival.paths = resolve_report(&bytes, self.transcripts, self.root);
                    reported.extend(
                        arrival
                            .paths
                            .iter()
                            .filter_map(|found| self.catalog.find(&found.path.to_string_lossy())),
                    );
                    let fits = bytes.len() <= limits::REPORT_BYTES;
                    arrival.refused = (!fits)
                        .then(|| crate::os::files::too_large(limits::REPORT_BYTES).to_string());
                    steps.push(Step::Report(
                        Box::new(arrival),
                        fits.then(|| bytes.into_owned()),
                    ));
                }
            }
        }
        RunRecords {
            number,
            steps,
            tools: self.tools_stream(agent, turns, reported),
        }
    }

    /// The lines that the agent had been shown by the end of these turns, of the files that it touched or reported.
    fn tools_stream(&self, agent: AgentId, turns: &Turns, reported: Vec<FileId>) -> Vec<Line> {
        let record = self.transcripts.agent(agent);
        let recipients = self.transcripts.recipient(agent, turns.pieces_end);
        let mut events =
            Vec::from_iter((record.presence == Presence::Recorded).then_some(Event::WatchTools));
        if let Some(gap) = recipients.gap {
            let (code, words) = gap.code_and_words();
            events.push(Event::Gap(Gap::new(code, words)));
        }
        events.push(Event::Route(self.transcript_route(agent, turns)));
        let judge = Judge::new(self.matches, recipients);
        let files = Vec::from_iter(BTreeSet::from_iter(
            judge.touched_files().into_iter().chain(reported),
        ));
        let instructions =
            self.workspace
                .unrecorded_instructions(self.transcripts, &[agent], self.catalog);
        self.workspace.judge(
            self.catalog,
            &judge,
            &files,
            &instructions,
            |file, evidence| {
                if let FileEvidence::Text { digest, lines, .. } = evidence {
                    let mut event =
                        PathRoute::new(self.catalog.path(file), Route::new(Route::TRANSCRIPT));
                    event.matched = Some(Box::new(stored::to_stream(Some(digest), &lines)));
                    events.push(Event::PathRoute(event));
                }
            },
        );
        events.push(Event::End);
        events.into_iter().map(now).collect()
    }

    /// Says that any file which the stream does not list may have come, and where the transcript is.
    fn transcript_route(&self, agent: AgentId, turns: &Turns) -> Route {
        let source = self.transcripts.agent(agent).source.as_ref();
        let source = source.unwrap_or(&self.transcripts.roster.sessions[0].source);
        let own = self.transcripts.pieces_of(agent);
        let pieces = own.take_while(|place| *place < turns.pieces_end).count();
        let mut route = Route::new(Route::TRANSCRIPT);
        let mut search = Search::default();
        search.source = Some(source.to_string_lossy().into_owned());
        search.events = Some(turns.events_end as u64);
        search.pieces = pieces as u64;
        search.digest = Some(self.transcripts.digest_of_pieces(agent, pieces));
        route.search = Some(Box::new(search));
        route
    }
}

/// Splits the events from `start` on into runs, so that no report takes the place of an earlier turn's.
fn split_turns(events: &[sidelight_lines::Event], start: usize) -> Vec<Turns<'_>> {
    let mut all = Vec::new();
    let mut start = start.min(events.len());
    let mut has_report = false;
    for (index, event) in events.iter().enumerate().skip(start) {
        match event.kind {
            EventKind::Report(_) => has_report = true,
            EventKind::Prompt(_) if has_report => {
                all.push(Turns {
                    events: &events[start..index],
                    events_end: index,
                    pieces_end: event.moment,
                });
                start = index;
                has_report = false;
            }
            EventKind::Prompt(_) => {}
        }
    }
    all.push(Turns {
        events: &events[start..],
        events_end: events.len(),
        pieces_end: usize::MAX,
    });
    all
}

/// `message` is the text, or why there is none. An empty one means that the agent only went on.
fn handoff(id: &TaskId, run: u32, kind: Kind, message: Result<&str, &str>) -> Handoff {
    let mut handoff = Handoff::new(
        envelope(id),
        kind,
        Timing::Retrospective,
        TimingBasis::Declared,
    );
    handoff.run = run;
    match message {
        Err(why) => handoff.message_unavailable = Some(why.to_owned()),
        Ok("") => handoff.reason = Some("the agent went on after the last import".to_owned()),
        Ok(text) if text.len() > limits::TEXT_BYTES => {
            handoff.message_unavailable = Some("too_large".to_owned())
        }
        Ok(text) if sidelight_transcript::is_encrypted(text) => {
            handoff.message_unavailable = Some("encrypted".to_owned())
        }
        Ok(text) => {
            handoff.message = Some(text.to_owned());
            // A killed import is known again by its messages as they were stored.
            mask::handoff(&mut handoff);
        }
    }
    handoff
}

/// What each path in a report leads to here.
fn resolve_report(bytes: &[u8], transcripts: &Transcripts, root: &Path) -> Vec<Resolved> {
    let session_folder = &transcripts.roster.sessions[0].folder;
    let entries = Report::read(bytes)
        .map(|report| report.files)
        .unwrap_or_default();
    let resolve = |written: StoredPath| {
        let relative = written.strip_prefix(session_folder).unwrap_or(&written);
        let mut resolved = Resolved::new(report_paths::locate(relative, root).into(), written);
        resolved.folder = resolved.path.is_dir();
        resolved.missing = !resolved.path.exists();
        resolved
    };
    entries
        .into_iter()
        .map(|entry| resolve(entry.path))
        .collect()
}

/// How far each of a task's finished runs got in its transcript.
fn imported_parts(folder: &TaskFolder) -> Result<Vec<Search>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let records = folder.read()?;
    let finished = records
        .streams
        .into_iter()
        .filter(|stream| records.returns.iter().any(|end| end.run == stream.run));
    let parts = finished
        .flat_map(|stream| stream.lines)
        .filter_map(|line| match line.event {
            Event::Route(route) => route.search.map(|search| *search),
            _ => None,
        });
    let parts = Vec::from_iter(parts.filter(|search| search.digest.is_some()));
    anyhow::ensure!(
        !parts.is_empty(),
        "task {} exists, and was not imported from a transcript",
        records.task.envelope.task
    );
    Ok(parts)
}

fn store_run(
    writer: &Writer,
    id: &TaskId,
    run: RunRecords,
    mut stored: CutRun,
) -> Result<(), folder::Error> {
    for step in run.steps {
        match step {
            Step::Handoff(handoff) if stored.take_handoff(&handoff) => {}
            Step::Report(_, bytes) if stored.take_report(bytes.as_deref()) => {}
            Step::Handoff(mut handoff) => writer.add_handoff(&mut handoff)?,
            Step::Report(mut arrival, bytes) => {
                writer.add_report(&mut arrival, bytes.as_deref())?
            }
        }
    }
    let unwatched = GapReason::Imported.gap("the task was made afterwards, from a transcript");
    let kernel = [now(Event::Gap(unwatched)), now(Event::End)];
    if !stored.has_kernel_stream {
        writer.start_stream(
            Observation::new(envelope(id), run.number, KERNEL, None),
            &kernel,
        )?;
    }
    writer.start_stream(
        Observation::new(envelope(id), run.number, TOOLS, Some(Attribution::Worker)),
        &run.tools,
    )?;
    writer.add_return(&mut Return::new(
        envelope(id),
        run.number,
        Outcome::default(),
    ))
}
