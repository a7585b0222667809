//! How much of some files, or of a change to them, the agents of some sessions were shown.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sidelight_lines::{
    Catalog, Doubt, FileEvidence, FileId, LineEvidence, Part, Parts, Transcripts, answers,
};
use sidelight_profile::{Digest, LineSet, StoredPath, inspect::KnownLines};

use super::tasks::{TaskAgent, Tasks};
use crate::{
    change::Change,
    seal::hash,
    search::{matched::Matched, stored, workspace::Workspace},
};

mod answer;
mod chosen;
mod of_change;
mod source;

pub use super::counts::Counts;
pub use answer::SourceText;
pub use answer::{
    AgentRow, ApartRow, BINARY, Coverage, DiffSummary, FileCoverage, FileDetail, Ranges, Removed,
    State,
};
pub use chosen::ChosenAgents;

#[derive(Serialize, Deserialize)]
pub struct CoverageRequest {
    /// The folder that stands for the sessions' own.
    pub root: StoredPath,
    pub store: StoredPath,
    /// Only the agents with one of these names. With none, all.
    pub agents: Vec<String>,
    /// The files and folders whose lines are wanted. With none, the supplied inputs, or else the files of which any
    /// line was shown.
    pub paths: Vec<StoredPath>,
    /// With one, only its lines are wanted.
    pub change: Option<Change>,
    /// Whether to give each file its [`FileDetail`].
    pub with_detail: bool,
}

/// The agents' text, once it has been held against the files.
pub struct Count<'a> {
    pub matched: Matched<'a>,
    pub chosen: ChosenAgents<'a>,
    request: &'a CoverageRequest,
    tasks: &'a Tasks,
    /// With none, the wanted files are those of which any line was shown.
    asked: Option<Vec<FileId>>,
    /// The last of the files that the folder's own ignore rules allow.
    last_listed: Option<FileId>,
}

pub fn coverage(
    mut transcripts: Transcripts,
    tasks: &Tasks,
    request: &CoverageRequest,
) -> Result<Coverage> {
    let count = Count::new(&mut transcripts, tasks, request, false)?;
    Ok(match &request.change {
        Some(change) => count.of_change(change, false).0,
        None => count.of_files(),
    })
}

impl<'a> Count<'a> {
    /// A task's transcript is read only for what its record lacks, unless it `needs_text`.
    pub fn new(
        transcripts: &'a mut Transcripts,
        tasks: &'a Tasks,
        request: &'a CoverageRequest,
        needs_text: bool,
    ) -> Result<Self> {
        let mut chosen = ChosenAgents::new(transcripts, tasks, &request.agents)?;
        let mut workspace = Workspace::new(&request.root, &request.store);
        for source in chosen.task_agents.iter().filter_map(|agent| agent.source()) {
            workspace.leave_out(source);
        }
        let mut catalog = workspace.catalog();
        let last_listed = catalog.files().last();
        let asked = asked_files(request, tasks, &workspace, &mut catalog)?;
        let of_records = asked
            .clone()
            .unwrap_or_else(|| add_touched(&chosen.task_agents, &mut catalog));
        let task_agents = chosen.task_agents.clone();
        let versions = LazyCell::new(|| {
            let paths = of_records.iter().map(|file| catalog.path(*file));
            let digests = paths.filter_map(|path| Some((path, hash::digest(path)?)));
            Vec::from_iter(digests.map(|(path, digest)| {
                (
                    path,
                    digest,
                    is_listed(request, tasks, &task_agents, path, digest),
                )
            }))
        });
        let needs_all = needs_text || request.change.is_some() || !chosen.agents.is_empty();
        let has_all = |agent: &TaskAgent| {
            versions
                .iter()
                .all(|(path, digest, is_listed)| agent.has_record_of(path, *digest, *is_listed))
        };
        chosen.find_text(transcripts, &request.root, |agent| {
            needs_all || !has_all(agent)
        });
        drop(versions);
        if needs_text {
            for path in answers::instruction_files(transcripts)
                .iter()
                .map(Path::new)
                .filter(|path| path.is_file())
            {
                catalog.add(path);
            }
        }
        let matched = Matched::new(transcripts, workspace, catalog, request.change.as_ref());
        Ok(Self {
            matched,
            chosen,
            request,
            tasks,
            asked,
            last_listed,
        })
    }

    pub fn of_files(&self) -> Coverage {
        self.of_files_and(&[])
    }

    /// The same, with some more files among them, which are named from the root.
    pub fn of_files_and(&self, more: &[&str]) -> Coverage {
        let catalog = &self.matched.catalog;
        let judge = self.matched.judge(&self.chosen.limits);
        let mut files = self.asked.clone().unwrap_or_else(|| {
            let of_tasks = self
                .chosen
                .task_agents
                .iter()
                .flat_map(|agent| agent.touched_files());
            of_tasks
                .filter_map(|path| catalog.find(&path.to_string_lossy()))
                .chain(judge.touched_files())
                .collect()
        });
        let more = HashSet::<FileId>::from_iter(
            more.iter()
                .filter_map(|path| catalog.find(&self.request.root.join(path).to_string_lossy())),
        );
        files.extend(&more);
        files.sort_unstable();
        files.dedup();
        let mut rows = Rows::new(self);
        rows.coverage.is_of_touched_files = self.asked.is_none();
        rows.coverage.files.reserve_exact(files.len());
        let add_row = |file: FileId, evidence: FileEvidence| {
            let path = catalog.path(file);
            let FileEvidence::Text {
                digest, mut lines, ..
            } = evidence
            else {
                rows.coverage
                    .counted_apart
                    .push(self.apart_row(path, evidence));
                return;
            };
            let only_searched = self.asked.is_none()
                && !more.contains(&file)
                && !lines.was_read
                && !lines.shown_to.is_empty();
            let mut by_agent: HashMap<String, Parts<LineSet>> = HashMap::new();
            let searched = lines
                .shown_to
                .iter()
                .map(|(agent, lines)| (self.chosen.name_of(*agent), lines.clone()));
            for (name, own) in Vec::from_iter(searched)
                .into_iter()
                .chain(self.add_stored_lines(&mut lines, path, digest))
            {
                let known = &mut by_agent.entry(name).or_default()[Part::Added];
                *known = known.union(&own.intersection(&lines.shown));
            }
            rows.add(
                FileCoverage {
                    only_searched,
                    ..FileCoverage::new(path, digest, &lines)
                },
                by_agent,
            );
        };
        self.matched
            .judge_files(&judge, &self.chosen.limits, &files, add_row);
        rows.coverage
            .files
            .sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        rows.coverage
            .counted_apart
            .sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        rows.finish()
    }

    fn apart_row(&self, path: &Path, evidence: FileEvidence) -> ApartRow {
        let (state, reason) = match evidence {
            FileEvidence::Unreadable(error) => (State::Undecided, error.to_string()),
            FileEvidence::Binary { doubt: None } if self.chosen.unsearched.is_empty() => {
                (State::NotShown, BINARY.to_owned())
            }
            _ => (State::Undecided, BINARY.to_owned()),
        };
        ApartRow {
            path: path.into(),
            state,
            reason,
        }
    }

    /// Adds what the tasks' records hold of a file, and gives each task's lines. Of an agent whose text was not searched
    /// here, nothing else is known.
    fn add_stored_lines(
        &self,
        lines: &mut LineEvidence,
        path: &Path,
        digest: Digest,
    ) -> Vec<(String, LineSet)> {
        let ChosenAgents {
            task_agents,
            unsearched,
            ..
        } = &self.chosen;
        let is_listed = is_listed(self.request, self.tasks, task_agents, path, digest);
        if !unsearched
            .iter()
            .all(|agent| agent.has_record_of(path, digest, is_listed))
        {
            lines.add(&LineEvidence::in_doubt(
                lines.all_lines(),
                Doubt::Unsearched,
            ));
        }
        let conversations = Vec::from_iter(unsearched.iter().map(|agent| &agent.conversation));
        if let Some(sum) = KnownLines::sum(&conversations, path, digest, None) {
            lines.add(&stored::from_sum(sum));
        }
        let stored = task_agents.iter().filter_map(|agent| {
            Some((
                agent.task.to_string(),
                LineSet::from(&agent.conversation.version(path, digest)?.shown),
            ))
        });
        stored
            .inspect(|(_, shown)| lines.add_shown(shown))
            .collect()
    }
}

/// An answer that is being filled in.
struct Rows<'a> {
    count: &'a Count<'a>,
    coverage: Coverage,
    /// The place of each agent's row, by its name.
    places: HashMap<String, usize>,
}

impl<'a> Rows<'a> {
    fn new(count: &'a Count<'a>) -> Self {
        let coverage = count.chosen.empty_answer(count.matched.transcripts);
        let places = coverage
            .agents
            .iter()
            .map(|agent| agent.name.clone())
            .zip(0..)
            .collect();
        Self {
            count,
            coverage,
            places,
        }
    }

    fn add(&mut self, mut row: FileCoverage, by_agent: HashMap<String, Parts<LineSet>>) {
        let mut by_agent = Vec::from_iter(
            by_agent
                .into_iter()
                .filter(|(_, lines)| *lines != Parts::default()),
        );
        by_agent.sort_by_key(|(name, _)| self.places.get(name));
        row.shown_to.reserve_exact(by_agent.len());
        for (name, lines) in &by_agent {
            if let Some(place) = self.places.get(name) {
                self.coverage.agents[*place].shown +=
                    lines.0.iter().map(LineSet::count).sum::<u64>();
            }
            row.shown_to.push(name.clone());
        }
        if self.count.request.with_detail {
            let added = by_agent
                .into_iter()
                .map(|(name, Parts([added, ..]))| (name, added))
                .filter(|(_, lines)| !lines.is_empty());
            row.detail = Some(Box::new(FileDetail {
                by_agent: added.collect(),
                source: SourceText::LeftOut(answer::LeftOut::Changed),
                removed: Vec::new(),
            }));
        }
        self.coverage.total.add(row.counts());
        self.coverage.files.push(row);
    }

    fn finish(mut self) -> Coverage {
        let Count {
            request,
            matched,
            last_listed,
            ..
        } = self.count;
        if request.with_detail {
            let listed = matched
                .catalog
                .files()
                .take_while(|file| Some(*file) <= *last_listed);
            let listed: HashSet<&Path> = listed.map(|file| matched.catalog.path(file)).collect();
            source::add(
                &mut self.coverage.files,
                &request.root,
                request.change.as_ref(),
                |path| listed.contains(path),
            );
        }
        self.coverage
    }
}

/// Whether each task's search would have listed a version of a file, had it left a trace.
fn is_listed(
    request: &CoverageRequest,
    tasks: &Tasks,
    agents: &[&TaskAgent],
    path: &Path,
    digest: Digest,
) -> bool {
    (request.paths.is_empty() || tasks.inputs.contains(path))
        && agents
            .iter()
            .any(|agent| agent.conversation.version(path, digest).is_some())
}

fn add_touched(agents: &[&TaskAgent], catalog: &mut Catalog) -> Vec<FileId> {
    let touched: BTreeSet<&PathBuf> = agents
        .iter()
        .flat_map(|agent| agent.touched_files())
        .collect();
    touched
        .into_iter()
        .filter(|path| path.is_file())
        .map(|path| catalog.add(path))
        .collect()
}

/// Gives `None` if neither the request nor a task names any file.
fn asked_files(
    request: &CoverageRequest,
    tasks: &Tasks,
    workspace: &Workspace,
    catalog: &mut Catalog,
) -> Result<Option<Vec<FileId>>> {
    let mut wanted = Vec::new();
    for path in &request.paths {
        wanted.extend(workspace.add_path(catalog, path)?);
    }
    if request.change.is_some() || !request.paths.is_empty() {
        return Ok(Some(wanted));
    }
    wanted.extend(
        tasks
            .inputs
            .iter()
            .filter(|path| path.is_file())
            .map(|path| catalog.add(path)),
    );
    Ok((!wanted.is_empty()).then_some(wanted))
}
