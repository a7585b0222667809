//! Searches the text that one agent has received for files' lines, and gives the events that say what was found.

mod arrivals;
mod cache;
pub mod demanded_diff;
mod entries;
mod kept;
pub mod matched;
pub mod must_read;
mod named;
pub mod overflow;
mod pass;
mod source;
pub mod spool;
pub mod stored;
mod versions;
mod withheld;
pub mod work;
pub mod workspace;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;
pub use cache::Cache;
use cache::CachedFile;
pub use kept::KeptVersions;
use named::NamedFiles;
use pass::Pass;
use serde::{Deserialize, Serialize};
use sidelight_lines::{Catalog, Doubt};
use sidelight_profile::{Digest, StoredPath, TaskId, event::Event};
use sidelight_transcript::split_source;

use crate::{
    change::MAX_FILE_BYTES,
    os::{files, paths::real_path},
    search::workspace::Workspace,
    store::Store,
};

use source::AgentText;
pub use source::TextSource;
use versions::{FileHistory, Times};

/// It is plain data, because the observer sometimes does the search.
#[derive(Serialize, Deserialize)]
pub struct SearchRequest {
    pub store: StoredPath,
    pub task: TaskId,
    pub run: u32,
    /// The handoff that started the run.
    pub first_handoff: u32,
    pub root: StoredPath,
    /// The folder that holds the spool and the kept versions.
    pub private: StoredPath,
    pub source: TextSource,
    pub spool: StoredPath,
    pub kept: KeptVersions,
    pub cache: Cache,
    /// The files that hooks said were loaded as instructions.
    pub loaded: Vec<StoredPath>,
    /// Whether hooks record the agent's messages. If not, no message that only the transcript has makes up for a handoff.
    pub has_hooks: bool,
    pub session_start: SystemTime,
    pub turn_start: SystemTime,
    /// True while the agent is still at work.
    pub so_far: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SearchResult {
    pub events: Vec<Event>,
    pub cache: Cache,
    /// The messages that a subagent's transcript has.
    pub prompts: Vec<String>,
}

type Files = BTreeMap<PathBuf, CachedFile>;
/// With a doubt that falls on every other file too.
type Found = (Files, Option<Doubt>);

impl SearchRequest {
    pub fn search(&self) -> Result<SearchResult> {
        let store = Store::locate(Some(&self.store))?;
        let first_handoff = self.first_handoff.max(self.cache.handoff + 1);
        let mut named = NamedFiles::read(
            &store.folder(&self.task),
            self.run,
            first_handoff,
            self.cache.report,
        )?;
        named.add_those_of_relatives(&store, &self.task);
        let known = self.cache.files_by_path();
        let withheld = withheld::WithheldFiles::read(&store.folder(&self.task), self.run)?;
        let changes = demanded_diff::kept_for(&store, &self.task);
        // Lines of a withheld file or of a change add up over turns, so all the text is needed.
        let of_new_text = if withheld.is_some() || !changes.is_empty() {
            None
        } else {
            self.search_new_text(&named, &known)
        };
        let earlier_writes = if of_new_text.is_some() {
            self.cache.writes
        } else {
            0
        };
        let mut doubt = if of_new_text.is_some() {
            self.cache.doubt
        } else {
            None
        };
        let (text, (mut files, new_doubt), pieces) = match of_new_text {
            Some((text, files)) => {
                let pieces = self.cache.pieces + text.pieces as u64;
                (text, files, pieces)
            }
            None => {
                let text = self.source.read_all(&self.root, &self.spool, !self.so_far);
                let files = self.search_all_text(&text, &named, &known);
                let pieces = text.pieces as u64;
                (text, files, pieces)
            }
        };
        doubt = doubt.or(new_doubt);
        for (path, file) in &mut files {
            file.was_named |= named.contains(path) || text.declared.contains_key(path);
        }
        let diffs = Vec::from_iter(
            changes
                .iter()
                .map(|change| demanded_diff::search(change, &text, self.workspace(), &files)),
        );
        let entries = entries::Entries {
            doubt,
            request: self,
            text: &text,
            named: &named,
            known: &known,
            files: &files,
            withheld_through: withheld.as_ref().map(|withheld| withheld.last_handoff),
        };
        let mut events = entries.events(&store, pieces, diffs);
        if let Some(withheld) = &withheld {
            events.extend(withheld.search(self, &text));
        }
        events.extend(self.new_writes(&text, self.cache.writes.saturating_sub(earlier_writes)));
        let mut prompts = Vec::new();
        if self.source.agent.is_some() && text.is_from_transcript {
            prompts.extend(
                text.transcripts
                    .conversation(text.agent)
                    .prompts()
                    .map(str::to_owned),
            );
        }
        let cache = Cache {
            writes: earlier_writes + text.transcripts.conversation(text.agent).writes.len(),
            doubt,
            position: text.end,
            pieces,
            handoff: named.last_handoff,
            report: named.last_report.unwrap_or(self.cache.report),
            files: files
                .into_iter()
                .map(|(path, file)| (path.into(), file))
                .collect(),
        };
        Ok(SearchResult {
            events,
            cache,
            prompts,
        })
    }

    /// An event for each file that the agent's write tools named, after the `known` ones.
    fn new_writes(&self, text: &AgentText, known: usize) -> Vec<Event> {
        let conversation = text.transcripts.conversation(text.agent);
        let session_folder = &text.transcripts.roster.session_of(text.agent).folder;
        let mut paths = BTreeSet::new();
        let writes = conversation.writes.iter().skip(known);
        for write in writes.filter(|write| !conversation.failed.contains(&write.call)) {
            let mut path = self.root.join(&write.path);
            // The working folder stands for the session's, wherever that was.
            if !path.exists()
                && let Ok(inside) = path.strip_prefix(session_folder)
            {
                path = self.root.join(inside);
            }
            paths.extend(path.canonicalize());
        }
        paths
            .into_iter()
            .map(|path| Event::FileWrite(sidelight_profile::event::Write::new(path, None, "tool")))
            .collect()
    }

    fn workspace<'a>(&self) -> Workspace<'a> {
        let mut workspace = Workspace::new(&self.root, &self.store);
        workspace.leave_out(&self.private);
        if let Some(transcript) = &self.source.session {
            workspace.leave_out(transcript);
        }
        workspace
    }

    /// The files that the host is said to have loaded, by its hooks or in its transcript.
    fn loaded(&self, text: &AgentText) -> BTreeSet<PathBuf> {
        let in_transcript = text.transcripts.agent(text.agent).loaded.iter();
        let mut loaded = BTreeSet::from_iter(in_transcript.map(|(path, _)| real_path(path)));
        if !text.transcripts.agent(text.agent).has_instructions {
            loaded.extend(self.loaded.iter().map(|path| path.to_path_buf()));
        }
        loaded
    }

    /// Gives `None` if a file is new or has changed, so that the old text must be read again.
    fn search_new_text(&self, named: &NamedFiles, known: &Files) -> Option<(AgentText, Found)> {
        let is_unchanged = known
            .iter()
            .all(|(path, file)| files::stamp_at(path) == file.stamp);
        let has_new_name = named
            .all()
            .any(|path| !known.contains_key(path) && path.is_file());
        if !is_unchanged || has_new_name || !self.kept.outdated().is_empty() {
            return None;
        }
        let text = self.source.read_since(&self.cache.position)?;
        let loaded = self.loaded(&text);
        let is_open = |file: &CachedFile| {
            let last = file.versions.last();
            last.is_some_and(|last| {
                last.digest.is_none() || last.lines.shown != last.lines.all_lines()
            })
        };
        let open = known.iter().filter(|(_, file)| is_open(file));
        let wanted = BTreeSet::from_iter(open.map(|(path, _)| path).chain(&loaded).cloned());
        let workspace = self.workspace();
        let pass = Pass {
            text: &text,
            workspace: &workspace,
            named,
            loaded: &loaded,
        };
        let mut files = known.clone();
        let (judged, doubt) = pass.run(workspace.catalog(), &wanted);
        for (path, judged) in judged {
            let file = files.get_mut(&path)?;
            let version = file.versions.last_mut()?;
            if version.digest != judged.version.digest {
                return None;
            }
            version.add(&judged.version);
            file.came_unasked |= judged.sightings.came_unasked;
            file.is_loaded |= judged.sightings.came_as_instructions || loaded.contains(&path);
        }
        Some((text, (files, doubt)))
    }

    fn search_all_text(&self, text: &AgentText, named: &NamedFiles, known: &Files) -> Found {
        let loaded = self.loaded(text);
        let outdated = self.kept.outdated();
        let mut wanted =
            BTreeSet::from_iter(named.all().chain(known.keys()).chain(&loaded).cloned());
        wanted.extend(text.declared.keys().cloned());
        let mut workspace = self.workspace();
        let catalog = workspace.catalog();
        let pass = Pass {
            text,
            workspace: &workspace,
            named,
            loaded: &loaded,
        };
        let (mut current, doubt) = pass.run(catalog, &wanted);

        let mut earlier = BTreeMap::new();
        if !outdated.is_empty() {
            let mut catalog = Catalog::new(&self.root);
            for path in current.keys() {
                catalog.add(path);
            }
            let paths = BTreeSet::from_iter(outdated.iter().map(|kept| kept.path.clone()));
            for kept in &outdated {
                workspace.substitute(&kept.path, &kept.copy);
            }
            let pass = Pass {
                text,
                workspace: &workspace,
                named,
                loaded: &loaded,
            };
            (earlier, _) = pass.run(catalog, &paths);
        }
        let mut kept = HashMap::new();
        for version in outdated {
            if let Some(judged) = earlier.remove(&version.path)
                && (!judged.version.lines.shown.is_empty()
                    || wanted.contains(&version.path)
                    || current.contains_key(&version.path))
            {
                kept.insert(version.path, (judged, version.changed_at));
            }
        }

        let times = self.times();
        let paths = BTreeSet::from_iter(
            current
                .keys()
                .chain(kept.keys())
                .chain(known.keys())
                .cloned(),
        );
        let mut files = Files::new();
        for path in paths {
            let mut history = FileHistory {
                path: &path,
                cached: known.get(&path),
                kept: kept.remove(&path),
                current: current.remove(&path),
                sealed: named.supplied.get(&path).copied(),
            };
            self.note_other_version(&mut history, text, &times);
            let has_lost_version = history.add_declared(text.declared.get(&path));
            let mut file = history.settle(&times);
            for version in &mut file.versions {
                version.changed |= has_lost_version;
            }
            file.is_loaded |= loaded.contains(&path);
            files.insert(path, file);
        }
        (files, doubt)
    }

    fn times(&self) -> Times {
        let transcript = self
            .source
            .session
            .as_ref()
            .map(|session| split_source(session).0);
        let born = transcript
            .and_then(|path| path.metadata().ok())
            .map(|file| file.created());
        Times {
            conversation_start: match born {
                Some(born) => born
                    .unwrap_or(SystemTime::UNIX_EPOCH)
                    .min(self.session_start),
                None => self.session_start,
            },
            turn_start: self.turn_start,
        }
    }

    /// Adds the signs that the agent had another version which the text alone does not give.
    fn note_other_version(&self, history: &mut FileHistory, text: &AgentText, times: &Times) {
        let path = history.path;
        let (None, Some(first)) = (&history.kept, &mut history.current) else {
            return;
        };
        if first.sightings.first_piece.is_none() {
            return;
        }
        let version = &mut first.version;
        version.other_version_shown |= self
            .digest_in_worktree(path, text)
            .is_some_and(|twin| Some(twin) != version.digest);
        // A host reads instructions once, and gives a subagent that text however the file has changed since.
        let is_edited = path
            .metadata()
            .is_ok_and(|file| files::changed_at(&file) >= times.conversation_start);
        if first.sightings.is_named_as_instructions && is_edited {
            let all = version.lines.all_lines();
            let mut loaded = text.transcripts.agent(text.agent).loaded.iter();
            let was_longer = loaded.any(|(sent, lines)| {
                real_path(sent) == path && lines.is_some_and(|lines| lines as u64 > all.count())
            });
            version.other_version_shown |= was_longer || !version.lines.telling.is_empty();
        }
    }

    /// The digest of a file's twin, if the agent works in a git worktree of its own.
    fn digest_in_worktree(&self, path: &Path, text: &AgentText) -> Option<Digest> {
        let worktree = real_path(text.transcripts.roster.sessions[0].folder.as_ref());
        if worktree == *self.root || !worktree.join(".git").is_file() {
            return None;
        }
        let twin = worktree.join(path.strip_prefix(&*self.root).ok()?);
        Some(Digest::of(
            &files::read_followed(&twin, MAX_FILE_BYTES).ok()?,
        ))
    }
}
