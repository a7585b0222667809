//! What the hooks of one session remember between calls, in `live/ID.session`. No file's content is in it.
//!
//! Each agent has a small file under a lock of its own, so a hook's work does not grow with the session. A process holds
//! one such lock at a time. These files outlive an upgrade, so raise [`VERSION`] with any change to them.

use std::{
    fs,
    fs::{DirBuilder, File, TryLockError},
    io,
    io::{Read, Seek, SeekFrom, Write},
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sidelight_profile::{Digest, StoredPath, TaskId, event::Gap};
use sidelight_transcript::discovery::HostFolder;

use super::names::Name;
use crate::{
    control::VERSION,
    hosts::adapter::Dialect,
    os::{files, log::LogFailure},
    seal::PathToSeal,
    search::TextSource,
    store::{Store, live, relations},
    task::gap::GapReason,
};

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const SETTINGS: &str = "settings.json";

/// What is fixed when a session starts.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    version: u32,
    pub main: TaskId,
    /// With none, the host has no hooks, and only its transcript tells of its agents.
    pub dialect: Option<Dialect>,
    /// Whether `run` made the main agent's task, and will end it.
    pub is_wrapped: bool,
    /// The adapter by which `run` gave the host its hooks, if it did.
    pub attached: Option<String>,
    pub asks_for_report: bool,
    pub folder: StoredPath,
    pub instructions: Vec<PathToSeal>,
    /// A folder outside the store, for all that holds text.
    pub private: StoredPath,
    pub started: SystemTime,
    /// Where the host keeps its sessions, if no hook names its transcript.
    pub transcripts: Option<HostFolder>,
    /// Whether the main agent's run has lines that must be shown.
    pub has_demands: bool,
    /// How often the main agent may be sent back for them.
    pub send_back_limit: u32,
}

impl Settings {
    pub fn new(main: TaskId, dialect: Option<Dialect>, folder: &Path, private: &Path) -> Self {
        Self {
            version: VERSION,
            main,
            dialect,
            is_wrapped: false,
            attached: None,
            asks_for_report: true,
            folder: folder.into(),
            instructions: Vec::new(),
            private: private.into(),
            started: SystemTime::now(),
            transcripts: None,
            has_demands: false,
            send_back_limit: 0,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct AgentState {
    pub task: TaskId,
    pub parent: Option<TaskId>,
    /// The path of names that addresses it, such as `/root/reviewer`.
    pub address: String,
    /// Where it was when it last called one of Sidelight's tools.
    pub folder: Option<StoredPath>,
    pub source: TextSource,
    pub run: Option<OpenRun>,
    /// How many subagents it has dispatched.
    pub children: u32,
    /// The digest of the first message that was recorded for it, by which a hook knows that message again.
    pub expected_prompt: Option<Digest>,
    /// The same for the message that has sent it back, which some hosts show to a hook as a prompt.
    pub sent_back_with: Option<Digest>,
    pub is_prompted: bool,
    pub is_asked: bool,
    pub is_reminded: bool,
    /// Whether it has turns that its task has yet to note as unwatched.
    pub has_earlier_turns: bool,
    pub loaded: Vec<StoredPath>,
    /// Gaps that its stream has yet to get, and how much of the session's list it has got.
    pub gaps: Vec<Gap>,
    pub shared_gaps_seen: u64,
    /// What its parent called it.
    pub name: Option<String>,
    /// What it is still to be told of its subagents.
    pub notes: Vec<String>,
    /// Set while a hook works on it. One that finds it set knows that the last was killed.
    is_busy: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OpenRun {
    pub number: u32,
    pub first_handoff: u32,
    pub turn_start: SystemTime,
    /// Whether any hook has fired for it.
    pub is_heard: bool,
    /// How many lines the host's kernel stream had at its start.
    pub kernel_start: Option<usize>,
    /// Set before the first step of its ending, so that no later hook adds to it.
    pub is_ending: bool,
    pub times_sent_back: u32,
    /// How many demanded lines were left the last time.
    pub lines_left: Option<u64>,
}

impl OpenRun {
    pub fn new(number: u32, first_handoff: u32) -> Self {
        Self {
            number,
            first_handoff,
            turn_start: SystemTime::now(),
            is_heard: false,
            kernel_start: None,
            is_ending: false,
            times_sent_back: 0,
            lines_left: None,
        }
    }
}

impl AgentState {
    pub fn new(task: TaskId, parent: Option<TaskId>, address: String) -> Self {
        Self {
            task,
            parent,
            address,
            folder: None,
            source: TextSource::default(),
            run: None,
            children: 0,
            expected_prompt: None,
            sent_back_with: None,
            is_prompted: false,
            is_asked: false,
            is_reminded: false,
            has_earlier_turns: false,
            loaded: Vec::new(),
            gaps: Vec::new(),
            shared_gaps_seen: 0,
            name: None,
            notes: Vec::new(),
            is_busy: false,
        }
    }

    pub fn main(task: TaskId) -> Self {
        Self::new(task, None, "/root".to_owned())
    }
}

pub struct LockedAgent {
    pub state: AgentState,
    file: File,
}

impl LockedAgent {
    /// One write that never shortens the file, so a kill leaves the old state or the new.
    pub fn save(&self) -> Result<()> {
        let mut bytes = serde_json::to_vec(&self.state)?;
        bytes.resize(bytes.len().max(self.file.metadata()?.len() as usize), b' ');
        Ok(self.file.write_all_at(&bytes, 0)?)
    }

    pub fn release(mut self) -> Result<()> {
        self.state.is_busy = false;
        self.save()
    }
}

/// The digest by which a prompt is known again. A host may trim it, or put it in quotes.
pub fn prompt_digest(text: &str) -> Digest {
    Digest::of(bare_prompt(text).as_bytes())
}

pub fn bare_prompt(text: &str) -> String {
    text.split(['"', '\\'])
        .flat_map(str::split_whitespace)
        .collect()
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Replaces a file in one step.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(&serde_json::to_vec(value)?)?;
    draft.persist(path)?;
    Ok(())
}

/// A symlink's target holds a short text, which is written and read in one step.
pub fn replace_link(link: &Path, task: &TaskId) -> Result<()> {
    let draft = link.with_extension(std::process::id().to_string());
    std::os::unix::fs::symlink(task.as_str(), &draft)?;
    Ok(fs::rename(draft, link)?)
}

/// The task that [`replace_link`] last gave a link.
pub fn read_link(link: &Path) -> Option<TaskId> {
    fs::read_link(link).ok()?.to_str()?.parse().ok()
}

pub struct Session {
    path: PathBuf,
    pub settings: Settings,
}

impl Session {
    pub fn open(store: &Store, main: &TaskId) -> Option<Self> {
        let path = live::session(store, main);
        let settings: Settings = read_json(&path.join(SETTINGS))?;
        (settings.version == VERSION).then_some(Self { path, settings })
    }

    /// Makes it whole or not at all. If another hook has just done so, that one's stands.
    pub fn create(
        store: &Store,
        settings: Settings,
        fill: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        let draft = builder
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(store.private_folder("live")?)?;
        for folder in ["agents", "caches", "names", "reports", "waiting"] {
            fs::create_dir(draft.path().join(folder))?;
        }
        write_json(&draft.path().join(SETTINGS), &settings)?;
        let session = Self {
            path: draft.path().to_owned(),
            settings,
        };
        fill(&session)?;
        let main = &session.settings.main;
        let renamed = fs::rename(draft.path(), live::session(store, main));
        match Self::open(store, main) {
            Some(session) => Ok(session),
            None => Err(renamed.err().unwrap_or(io::ErrorKind::NotFound.into()))
                .context("cannot store the hooks' state"),
        }
    }

    /// A hook that comes later finds no session, wherever this is cut short.
    pub fn discard(&self) -> Result<()> {
        self.remove_private_folder()?;
        let bin = tempfile::tempdir_in(self.path.parent().unwrap_or(&self.path))?;
        fs::rename(&self.path, bin.path().join("session"))?;
        Ok(bin.close()?)
    }

    pub fn remove_private_folder(&self) -> Result<()> {
        if self.owns_private_folder() {
            fs::remove_dir_all(&*self.settings.private)?;
        }
        Ok(())
    }

    pub fn part(&self, folder: &str) -> PathBuf {
        self.path.join(folder)
    }

    fn agent_path(&self, task: &TaskId) -> PathBuf {
        self.part("agents").join(format!("{task}.json"))
    }

    pub fn cache_path(&self, task: &TaskId) -> PathBuf {
        self.part("caches").join(format!("{task}.json"))
    }

    pub fn add_agent(&self, state: &AgentState) -> Result<()> {
        write_json(&self.agent_path(&state.task), state)
    }

    /// An agent's state as it stands, without its lock.
    pub fn peek(&self, task: &TaskId) -> Option<AgentState> {
        read_json(&self.agent_path(task))
    }

    /// Each agent's task but the main one's. A subagent comes before its parent.
    pub fn subagents(&self) -> Vec<TaskId> {
        let mut tasks = relations::ids_in(&self.part("agents"), ".json");
        tasks.retain(|task| *task != self.settings.main);
        tasks.reverse();
        tasks
    }

    pub fn lock(&self, task: &TaskId) -> Result<LockedAgent> {
        let mut file = File::options()
            .read(true)
            .write(true)
            .open(self.agent_path(task))?;
        let started = Instant::now();
        while let Err(error) = file.try_lock() {
            if !matches!(error, TryLockError::WouldBlock) || started.elapsed() > LOCK_TIMEOUT {
                bail!("cannot lock the hooks' state: {error}");
            }
            thread::sleep(Duration::from_millis(1));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut state: AgentState =
            serde_json::from_slice(&bytes).context("the hooks' state is damaged")?;
        if state.is_busy {
            state
                .gaps
                .push(GapReason::HookKilled.gap("a hook was killed before it had finished"));
        }
        state.is_busy = true;
        let agent = LockedAgent { state, file };
        agent.save()?;
        Ok(agent)
    }

    pub fn name_path(&self, name: &Name) -> PathBuf {
        let key = match name {
            Name::Call(call) => format!("call {call}"),
            Name::Agent(id) => format!("agent {id}"),
            Name::Session(id) => format!("session {id}"),
            Name::Address(address) => format!("address {address}"),
        };
        self.part("names").join(Digest::of(key.as_bytes()).hex())
    }

    /// A name that is used again means its latest bearer.
    pub fn add_name(&self, name: &Name, task: &TaskId) -> Result<()> {
        replace_link(&self.name_path(name), task)
    }

    /// Notes that a subagent is dispatched, and that the host's id for it is not yet known.
    pub fn start_waiting(&self, task: &TaskId) -> Result<()> {
        Ok(fs::write(self.part("waiting").join(task.as_str()), "")?)
    }

    pub fn stop_waiting(&self, task: &TaskId) {
        files::remove_if_present(&self.part("waiting").join(task.as_str()))
            .log_failure("cannot note that a subagent has started");
    }

    pub fn waiting(&self) -> Vec<TaskId> {
        relations::ids_in(&self.part("waiting"), "")
    }

    fn gaps_path(&self) -> PathBuf {
        self.path.join("gaps.jsonl")
    }

    /// Notes a gap that may be any agent's.
    pub fn add_shared_gap(&self, gap: &Gap) -> Result<()> {
        let mut line = serde_json::to_vec(gap)?;
        line.push(b'\n');
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(self.gaps_path())?;
        Ok(file.write_all(&line)?)
    }

    pub fn shared_gaps_end(&self) -> u64 {
        self.gaps_path().metadata().map_or(0, |file| file.len())
    }

    /// Moves the gaps that an agent has not yet seen into its own list.
    pub fn collect_shared_gaps(&self, agent: &mut AgentState) -> Result<()> {
        if self.shared_gaps_end() == agent.shared_gaps_seen {
            return Ok(());
        }
        let mut file = File::open(self.gaps_path())?;
        file.seek(SeekFrom::Start(agent.shared_gaps_seen))?;
        let mut bytes = Vec::new();
        agent.shared_gaps_seen += file.read_to_end(&mut bytes)? as u64;
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            let gap =
                serde_json::from_slice(line).unwrap_or_else(|_| GapReason::HookFailed.gap(""));
            if agent.gaps.iter().all(|known| known.reason != gap.reason) {
                agent.gaps.push(gap);
            }
        }
        Ok(())
    }

    fn owns_private_folder(&self) -> bool {
        let folder = self.settings.private.symlink_metadata();
        folder
            .is_ok_and(|folder| folder.is_dir() && folder.uid() == nix::unistd::geteuid().as_raw())
    }

    /// Makes the private folder if it is not there, as after a reboot.
    pub fn make_private_folder(&self) -> Result<()> {
        let private = &self.settings.private;
        match DirBuilder::new().mode(0o700).create(&**private) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(error).with_context(|| format!("cannot make {}", private.display()));
            }
            _ => {}
        }
        ensure!(
            self.owns_private_folder(),
            "{} is another user's",
            private.display()
        );
        Ok(())
    }
}

/// A name for a private folder that nobody can guess.
pub fn new_private_path() -> Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    let folder = builder
        .prefix("sidelight-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    Ok(folder.path().canonicalize()?)
}
