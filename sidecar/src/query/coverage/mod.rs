//! How much of some files, as they are now, the agents of some sessions were shown.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sidelight_lines::{
    Catalog, Doubt, FileEvidence, FileId, Judge, LineEvidence, Matches, Transcripts,
};
use sidelight_profile::{Digest, LineSet, StoredPath, inspect::KnownLines};
use sidelight_transcript::{AgentId, Presence};

use super::{
    agents::{agent_names, chosen_agents},
    diff::Diff,
    tasks::{TaskAgent, Tasks},
};
use crate::{
    seal::hash,
    search::{stored, workspace::Workspace},
};

mod answer;
mod source;

pub use answer::{
    AgentRow, ApartRow, ApartState, BINARY, Counts, Coverage, FileCoverage, FileDetail,
};
pub use source::SourceText;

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
    /// Only these lines, and of those only the ones under `paths` if there are any.
    pub diff: Option<Diff>,
    /// Whether to give each file its [`FileDetail`].
    pub with_detail: bool,
}

/// The files whose lines are wanted, each with those lines if they are not all.
type WantedFiles = HashMap<FileId, Option<LineSet>>;

pub fn coverage(
    mut transcripts: Transcripts,
    tasks: &Tasks,
    request: &CoverageRequest,
) -> Result<Coverage> {
    let mut names = agent_names(&transcripts);
    let (agents, task_agents) = chosen_agents(&transcripts, &names, tasks, &request.agents)?;
    let mut coverage = Coverage::of_agents(&transcripts, &names, &agents, &task_agents);
    let mut workspace = Workspace::new(&request.root, &request.store);
    for source in task_agents.iter().filter_map(|agent| agent.source()) {
        workspace.leave_out(source);
    }
    let mut catalog = workspace.catalog();
    let last_listed = catalog.files().last();
    let asked = asked_files(request, tasks, &workspace, &mut catalog)?;
    coverage.is_of_touched_files = asked.is_none();
    let mut wanted = asked.unwrap_or_else(|| {
        let touched = task_agents.iter().flat_map(|agent| agent.touched_files());
        touched
            .filter(|path| path.is_file())
            .map(|path| (catalog.add(path), None))
            .collect()
    });

    // A task's transcript is needed only for what its record lacks.
    let mut limits = Vec::from_iter(agents.iter().map(|agent| (*agent, usize::MAX)));
    let mut unsearched = Vec::new();
    let digests = LazyCell::new(|| digests_of(&wanted, &catalog));
    let is_default = request.paths.is_empty() && request.diff.is_none();
    let is_listed = |path: &Path, digest: Digest| {
        (is_default || tasks.inputs.contains(path))
            && task_agents
                .iter()
                .any(|agent| agent.conversation.version(path, digest).is_some())
    };
    let listed = LazyCell::new(|| {
        Vec::from_iter(
            digests
                .iter()
                .map(|(path, digest)| is_listed(path, *digest)),
        )
    });
    for agent in &task_agents {
        let has_all = || {
            let mut files = digests.iter().zip(listed.iter());
            files.all(|((path, digest), is_listed)| agent.has_record_of(path, *digest, *is_listed))
        };
        let is_needed = !agents.is_empty() || !has_all();
        if is_needed && let Some((id, limit)) = agent.find_in(&mut transcripts, &request.root) {
            names.insert(id, agent.task.to_string());
            limits.push((id, limit));
        } else {
            unsearched.push(*agent);
        }
    }

    // What a fork inherits was shown to that fork.
    for (agent, _) in &limits {
        let histories = std::iter::successors(transcripts.agent(*agent).forked_from, |id| {
            transcripts.agent(*id).forked_from
        });
        for history in histories {
            let name = names.get(agent).cloned().unwrap_or_default();
            names.entry(history).or_insert(name);
        }
    }
    let matches = Matches::find(transcripts.received(), &mut catalog, &workspace);
    let judge = Judge::new(&matches, transcripts.recipients(&limits));
    if coverage.is_of_touched_files {
        wanted.extend(judge.touched_files().into_iter().map(|file| (file, None)));
    }
    let search = Search {
        transcripts: &transcripts,
        names: &names,
        workspace: &workspace,
        catalog: &catalog,
        matches: &matches,
        limits: &limits,
        task_agents: &task_agents,
        unsearched: &unsearched,
        is_listed: &is_listed,
    };
    search.add_rows(&judge, &wanted, request, &mut coverage);
    coverage.diff = request.diff.as_ref().map(|diff| diff.summary.clone());
    if request.with_detail {
        let listed = catalog
            .files()
            .take_while(|file| Some(*file) <= last_listed);
        let listed: HashSet<&Path> = listed.map(|file| catalog.path(file)).collect();
        source::add(&mut coverage.files, &request.root, |path| {
            listed.contains(path)
        });
    }
    Ok(coverage)
}

/// Gives `None` if neither the request nor a task names any file.
fn asked_files(
    request: &CoverageRequest,
    tasks: &Tasks,
    workspace: &Workspace,
    catalog: &mut Catalog,
) -> Result<Option<WantedFiles>> {
    let mut wanted = WantedFiles::new();
    if let Some(diff) = &request.diff {
        // A file that git tracks is in a diff even if it is ignored, so a path is no more than a prefix here.
        let mut places = Vec::new();
        for path in &request.paths {
            places.push(
                path.canonicalize()
                    .with_context(|| format!("cannot find {}", path.display()))?,
            );
        }
        for (path, lines) in &diff.files {
            if places.is_empty() || places.iter().any(|place| path.starts_with(place)) {
                wanted.insert(catalog.add(path), Some(lines.clone()));
            }
        }
        return Ok(Some(wanted));
    }
    for path in &request.paths {
        wanted.extend(
            workspace
                .add_path(catalog, path)?
                .into_iter()
                .map(|file| (file, None)),
        );
    }
    if !request.paths.is_empty() {
        return Ok(Some(wanted));
    }
    for path in tasks.inputs.iter().filter(|path| path.is_file()) {
        wanted.insert(catalog.add(path), None);
    }
    if wanted.is_empty() {
        Ok(None)
    } else {
        Ok(Some(wanted))
    }
}

/// All that is known of the agents' text, once it has been held against the files.
struct Search<'a> {
    transcripts: &'a Transcripts,
    names: &'a HashMap<AgentId, String>,
    workspace: &'a Workspace,
    catalog: &'a Catalog,
    matches: &'a Matches<'a>,
    /// Each agent whose text was searched, and the place of its first piece that does not count.
    limits: &'a [(AgentId, usize)],
    task_agents: &'a [&'a TaskAgent],
    /// Those of them of which only their record is known.
    unsearched: &'a [&'a TaskAgent],
    /// Whether each agent's search would have listed a version of a file, had it left a trace.
    is_listed: &'a (dyn Fn(&Path, Digest) -> bool + Sync),
}

impl Search<'_> {
    fn add_rows(
        &self,
        judge: &Judge,
        wanted: &WantedFiles,
        request: &CoverageRequest,
        coverage: &mut Coverage,
    ) {
        let mut files = Vec::from_iter(wanted.keys().copied());
        files.sort_unstable_by_key(|file| self.catalog.path(*file).as_os_str());
        let searched = Vec::from_iter(self.limits.iter().map(|(agent, _)| *agent));
        let instructions =
            self.workspace
                .unrecorded_instructions(self.transcripts, &searched, self.catalog);
        let mut lines_by_agent = HashMap::new();
        if self.limits.len() > 1 && (request.with_detail || request.diff.is_some()) {
            lines_by_agent = self.lines_by_agent(wanted);
        }
        self.workspace.judge(
            self.catalog,
            judge,
            &files,
            &instructions,
            |file, evidence| {
                let path = self.catalog.path(file);
                let FileEvidence::Text { digest, lines, .. } = evidence else {
                    coverage.counted_apart.push(self.apart_row(path, evidence));
                    return;
                };
                let mut by_agent = Vec::new();
                for agent in &lines.shown_to {
                    let own = lines_by_agent
                        .remove(&(file, *agent))
                        .unwrap_or_else(|| lines.shown.clone());
                    by_agent.extend(self.names.get(agent).map(|name| (name.clone(), own)));
                }
                let mut row = FileCoverage::new(
                    path,
                    digest,
                    self.with_stored_lines(lines, &mut by_agent, path, digest),
                );
                if let Some(Some(lines)) = wanted.get(&file) {
                    row.narrow_to(lines);
                }
                for (_, lines) in &mut by_agent {
                    *lines = lines.intersection(&row.shown);
                }
                by_agent.retain(|(_, lines)| !lines.is_empty());
                by_agent.dedup_by(|(later, lines), (name, known)| {
                    if later == name {
                        *known = known.union(lines);
                    }
                    later == name
                });
                row.shown_to = by_agent.iter().map(|(name, _)| name.clone()).collect();
                if request.with_detail {
                    row.detail = Some(FileDetail {
                        by_agent,
                        source: SourceText::LeftOut(source::LeftOut::Changed),
                    });
                }
                coverage.total.add(row.counts());
                coverage.files.push(row);
            },
        );
    }

    /// Judges each agent alone, on the wanted files of which it was shown any line.
    fn lines_by_agent(&self, wanted: &WantedFiles) -> HashMap<(FileId, AgentId), LineSet> {
        let mut found = HashMap::new();
        for &(agent, limit) in self.limits {
            let judge = Judge::new(self.matches, self.transcripts.recipients(&[(agent, limit)]));
            let files = Vec::from_iter(
                judge
                    .touched_files()
                    .into_iter()
                    .filter(|file| wanted.contains_key(file)),
            );
            self.workspace.judge(
                self.catalog,
                &judge,
                &files,
                &HashSet::new(),
                |file, evidence| {
                    if let FileEvidence::Text { lines, .. } = evidence {
                        found.insert((file, agent), lines.shown);
                    }
                },
            );
        }
        found
    }

    fn apart_row(&self, path: &Path, evidence: FileEvidence) -> ApartRow {
        let (state, reason) = match evidence {
            FileEvidence::Unreadable(error) => (ApartState::Undecided, error.to_string()),
            FileEvidence::Binary { doubt: None } if self.unsearched.is_empty() => {
                (ApartState::NotShown, BINARY.to_owned())
            }
            _ => (ApartState::Undecided, BINARY.to_owned()),
        };
        ApartRow {
            path: path.into(),
            state,
            reason,
        }
    }

    /// Adds what the tasks' records hold of a file. Of an agent whose text was not searched here, nothing else is known.
    fn with_stored_lines(
        &self,
        mut lines: LineEvidence,
        by_agent: &mut Vec<(String, LineSet)>,
        path: &Path,
        digest: Digest,
    ) -> LineEvidence {
        let is_listed = (self.is_listed)(path, digest);
        if !self
            .unsearched
            .iter()
            .all(|agent| agent.has_record_of(path, digest, is_listed))
        {
            lines.add(&LineEvidence::in_doubt(
                lines.all_lines(),
                Doubt::Unsearched,
            ));
        }
        let conversations = Vec::from_iter(self.unsearched.iter().map(|agent| &agent.conversation));
        if let Some(sum) = KnownLines::sum(&conversations, path, digest, None) {
            lines.add(&stored::from_sum(sum));
        }
        for agent in self.task_agents {
            let Some(stored) = agent.conversation.version(path, digest) else {
                continue;
            };
            let shown = LineSet::from(&stored.shown);
            lines.add_shown(&shown);
            match by_agent
                .iter_mut()
                .find(|(name, _)| name == agent.task.as_str())
            {
                Some((_, known)) => *known = known.union(&shown),
                None => by_agent.push((agent.task.to_string(), shown)),
            }
        }
        lines
    }
}

fn digests_of(files: &WantedFiles, catalog: &Catalog) -> Vec<(PathBuf, Digest)> {
    let paths = files.keys().map(|file| catalog.path(*file));
    paths
        .filter_map(|path| Some((path.to_owned(), hash::digest(path)?)))
        .collect()
}

impl Coverage {
    fn of_agents(
        transcripts: &Transcripts,
        names: &HashMap<AgentId, String>,
        agents: &[AgentId],
        tasks: &[&TaskAgent],
    ) -> Self {
        let mut coverage = Self::default();
        for agent in tasks {
            let name = agent.task.to_string();
            if coverage.sources.last() != Some(&name) {
                coverage.sources.push(name.clone());
                coverage.agents.push(AgentRow {
                    name,
                    label: agent.name.clone(),
                    id: agent
                        .conversation
                        .search
                        .as_ref()
                        .and_then(|search| search.agent.clone()),
                    parent: agent.parent.as_ref().map(ToString::to_string),
                    source: agent
                        .conversation
                        .search
                        .as_ref()
                        .map(|search| search.source.clone().unwrap_or(agent.task.to_string())),
                });
            }
        }
        for agent in agents {
            let row = agent_row(transcripts, names, *agent);
            coverage.sources.extend(row.source.clone());
            coverage.agents.push(row);
        }
        let mut listed = BTreeSet::new();
        coverage
            .sources
            .retain(|source| listed.insert(source.clone()));
        coverage
    }
}

fn agent_row(transcripts: &Transcripts, names: &HashMap<AgentId, String>, id: AgentId) -> AgentRow {
    let agent = transcripts.agent(id);
    let session = &transcripts.roster.sessions[agent.session];
    let source = agent.source.as_ref().unwrap_or(&session.source);
    AgentRow {
        name: names.get(&id).cloned().unwrap_or_default(),
        label: None,
        id: if agent.parent.is_none() {
            session.id.clone()
        } else {
            agent.id.clone()
        },
        parent: agent.parent.and_then(|parent| names.get(&parent).cloned()),
        source: (agent.presence == Presence::Recorded).then(|| source.display().to_string()),
    }
}
