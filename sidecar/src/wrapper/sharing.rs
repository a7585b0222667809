//! Joins the watcher that the store's runs without root share, or starts it.

use std::{
    fs::{File, TryLockError},
    io,
    io::Read,
    net::Shutdown,
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use nix::unistd::{geteuid, getuid};

use crate::{
    control::{STALL_TIMEOUT, outer_runs::OuterRuns, shared_watcher, shared_watcher::Purpose},
    observer::kernel::FanotifyAccess,
    os::{files, log::LogFailure, procfs},
    store::{Store, live},
};

/// The hidden command that is the shared watcher.
pub const COMMAND: &str = "shared-watcher";
const CAP_SYS_ADMIN: u64 = 1 << 21;

/// The watcher lives for as long as some wrapper holds one of these.
pub struct Membership {
    pub socket: PathBuf,
    connection: UnixStream,
    /// The run that starts the watcher holds this while it seals. Others wait for it, so its opens are not recorded as theirs.
    starting_lock: Option<File>,
}

impl Membership {
    /// Gives `None` where the run has or may get the right to attribute opens, or cannot share. It then watches by itself.
    pub fn join(store: &Store, outer_runs: &OuterRuns) -> Option<Self> {
        // Inside a run with root, the watcher's reading would be taken for that worker's.
        if !cfg!(fanotify) || may_have_root() || outer_runs.has_root() {
            return None;
        }
        Self::join_or_start(store)
            .inspect_err(|error| tracing::info!(%error, "this run shares no watcher"))
            .ok()
    }

    fn join_or_start(store: &Store) -> Result<Self> {
        let socket = shared_watcher::socket(store.path())?;
        let lock = await_lock(&store.private_folder("live")?)?;
        if let Ok(mut connection) = shared_watcher::connect(&socket, Purpose::Membership)
            && connection.read_exact(&mut [0]).is_ok()
        {
            return Ok(Self {
                socket,
                connection,
                starting_lock: None,
            });
        }
        // It would have nothing to watch, and would be left for a container's first process to reap.
        FanotifyAccess::unprivileged().map_err(|gap| anyhow!(gap.detail))?;
        let connection = start_watcher(&socket)?;
        Ok(Self {
            socket,
            connection,
            starting_lock: lock,
        })
    }

    /// Whether no other run is being watched, until [`Self::admit_others`].
    pub fn is_only_run(&self) -> bool {
        self.starting_lock.is_some()
    }

    pub fn admit_others(&mut self) {
        self.starting_lock = None;
    }
}

impl Drop for Membership {
    /// Waits for the watcher to hang up. By then the last run has left no socket behind.
    fn drop(&mut self) {
        let left = self
            .connection
            .shutdown(Shutdown::Write)
            .and_then(|()| self.connection.read(&mut [0]));
        left.log_failure("the shared watcher did not hang up");
    }
}

fn may_have_root() -> bool {
    let permitted = procfs::status_field(Path::new("/proc/self"), "CapPrm");
    let permitted = permitted.and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    getuid() != geteuid() || permitted.is_none_or(|mask| mask & CAP_SYS_ADMIN != 0)
}

/// Gives `None` if another run holds the lock for long, as when it seals a large input.
fn await_lock(folder: &Path) -> io::Result<Option<File>> {
    let lock = File::open(folder)?;
    let started = Instant::now();
    while started.elapsed() < STALL_TIMEOUT {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(None)
}

/// It is a new program, so that it keeps nothing of this run's command line or environment.
fn start_watcher(socket: &Path) -> io::Result<UnixStream> {
    files::remove_if_present(socket)?;
    let listener = live::listen(socket)?;
    let (connection, theirs) = UnixStream::pair()?;
    connection.set_read_timeout(Some(STALL_TIMEOUT))?;
    let mut watcher = Command::new("/proc/self/exe");
    watcher
        .arg0("sidelight")
        .arg(COMMAND)
        .arg(socket)
        .current_dir("/");
    watcher.env_clear().envs(shared_watcher::environment());
    watcher
        .stdin(OwnedFd::from(listener))
        .stdout(OwnedFd::from(theirs))
        .stderr(Stdio::null());
    // It goes on in a child of its own. If the caller ignores SIGCHLD, there is no status to wait for.
    watcher
        .spawn()?
        .wait()
        .log_failure("cannot wait for the shared watcher to start");
    Ok(connection)
}
