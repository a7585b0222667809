//! The traces of a run in progress, in the store's `live` folder: a lock, the observer's socket and the hooks' state.

use std::{
    ffi::OsString,
    fs,
    fs::{File, TryLockError},
    io,
    io::{Read, Write},
    os::{
        fd::AsRawFd,
        unix::{
            ffi::{OsStrExt, OsStringExt},
            fs::{MetadataExt, PermissionsExt, symlink},
            net::{UnixListener, UnixStream},
        },
    },
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use sidelight_profile::TaskId;

use crate::{
    os::{files, log::LogFailure},
    store::{Store, relations},
};

fn trace(store: &Store, id: &TaskId, kind: &str) -> PathBuf {
    store.path().join("live").join(format!("{id}.{kind}"))
}

pub fn socket(store: &Store, id: &TaskId) -> PathBuf {
    trace(store, id, "sock")
}

/// No task's id starts as this name does.
pub fn shared_watcher_socket(store: &Path, key: u64) -> PathBuf {
    store.join("live").join(format!("_{key:016x}.sock"))
}

/// What an agent host's hooks remember between calls.
pub fn session(store: &Store, id: &TaskId) -> PathBuf {
    trace(store, id, "session")
}

/// Where an earlier version keeps that. It is only ever looked for, to give such a session its gap, and removed.
pub fn agents(store: &Store, id: &TaskId) -> PathBuf {
    trace(store, id, "agents")
}

/// The sole right to run a task. The kernel takes it back if the holder dies.
pub struct RunLock {
    _lock: File,
    lock_path: PathBuf,
    socket: PathBuf,
}

impl RunLock {
    /// Claims a task, and tells others where its worker may write a report.
    pub fn take(store: &Store, id: &TaskId, report: &Path) -> Result<Self> {
        store.private_folder("live")?;
        let lock_path = trace(store, id, "lock");
        // `running` holds the lock for an instant to test it.
        for _ in 0..10 {
            if let Some(lock) = try_lock(&lock_path, report).with_context(|| store.unwritable())? {
                return Ok(Self {
                    _lock: lock,
                    socket: socket(store, id),
                    lock_path,
                });
            }
            thread::sleep(Duration::from_millis(10));
        }
        bail!("task {id} is running; give it more with `sidelight handoff {id}`")
    }

    /// Claims a task whose wrapper died with its lock, and gives the path where its worker could write a report.
    pub fn of_killed_run(store: &Store, id: &TaskId) -> Option<(Self, PathBuf)> {
        let report = fs::read(trace(store, id, "lock")).ok()?;
        let report = PathBuf::from(OsString::from_vec(report));
        if running(store, id).is_some() {
            return None;
        }
        Some((Self::take(store, id, &report).ok()?, report))
    }

    pub fn listen(&self) -> io::Result<UnixListener> {
        files::remove_if_present(&self.socket)?;
        listen(&self.socket)
    }
}

impl Drop for RunLock {
    fn drop(&mut self) {
        files::remove_if_present(&self.socket).log_failure("cannot remove a run's socket");
        files::remove_if_present(&self.lock_path).log_failure("cannot remove a run's lock");
    }
}

/// Gives `None` if another process holds the lock.
fn try_lock(path: &Path, report: &Path) -> io::Result<Option<File>> {
    let mut lock = File::options().create(true).append(true).open(path)?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    // The last holder may have removed the file between our open and our lock.
    let ours = files::inode(&lock.metadata()?);
    if !fs::metadata(path).is_ok_and(|now| files::inode(&now) == ours) {
        return Ok(None);
    }
    lock.set_len(0)?;
    lock.write_all(report.as_os_str().as_bytes())?;
    Ok(Some(lock))
}

/// If the task is running under a wrapper: the path where its worker may write a report.
pub fn running(store: &Store, id: &TaskId) -> Option<PathBuf> {
    let mut lock = File::open(trace(store, id, "lock")).ok()?;
    let is_held = matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
    if !is_held {
        return None;
    }
    let mut report = Vec::new();
    lock.read_to_end(&mut report).ok()?;
    Some(OsString::from_vec(report).into())
}

/// How the name of a run's temporary folder starts.
pub const TEMPORARY_PREFIX: &str = "sidelight-";

/// Removes the temporary folder of a run, which holds its `report`. The path was stored, so it is not trusted.
pub fn remove_temporary_folder(report: &Path) -> io::Result<()> {
    let Some(folder) = report.parent() else {
        return Ok(());
    };
    let name = folder.file_name().unwrap_or_default();
    let is_ours = folder.symlink_metadata().is_ok_and(|found| {
        found.is_dir()
            && found.uid() == nix::unistd::geteuid().as_raw()
            && found.mode() & 0o077 == 0
    });
    if is_ours && name.as_bytes().starts_with(TEMPORARY_PREFIX.as_bytes()) {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}

/// The tasks that have a run's lock or socket, whether or not that run still lives.
pub fn runs(store: &Store) -> Vec<TaskId> {
    let folder = store.path().join("live");
    let mut ids = [".lock", ".sock"]
        .map(|ending| relations::ids_in(&folder, ending))
        .concat();
    // `import.lock` is no run's, and an import that waits for it would not see its removal.
    ids.retain(|id| id.as_str() != "import");
    ids
}

/// Removes the locks and sockets of the runs and shared watchers that have died.
pub fn sweep(store: &Store) {
    for id in runs(store).iter().filter(|id| running(store, id).is_none()) {
        // Letting go of a lock removes both.
        RunLock::take(store, id, Path::new("")).log_failure("cannot clear a dead run's lock");
    }
    remove_dead_watchers_sockets(&store.path().join("live"))
        .log_failure("cannot clear a dead watcher's socket");
}

fn remove_dead_watchers_sockets(folder: &Path) -> io::Result<()> {
    // A run holds this lock while it puts a new watcher's socket in a dead one's place.
    let lock = File::open(folder)?;
    lock.try_lock()?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name.as_bytes().starts_with(b"_")
            && name.as_bytes().ends_with(b".sock")
            && connect(&entry.path())
                .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
        {
            files::remove_if_present(&entry.path())?;
        }
    }
    Ok(())
}

pub fn listen(socket: &Path) -> io::Result<UnixListener> {
    through_folder(socket, |path| UnixListener::bind(path))
}

pub fn connect(socket: &Path) -> io::Result<UnixStream> {
    through_folder(socket, |path| UnixStream::connect(path))
}

/// A socket's address holds about 100 bytes, so a long path is reached through a short name for its folder.
fn through_folder<T>(socket: &Path, act: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let (Some(folder), Some(name)) = (socket.parent(), socket.file_name()) else {
        return act(socket);
    };
    if socket.as_os_str().len() <= 100 {
        return act(socket);
    }
    let held = File::open(folder)?;
    let by_descriptor = PathBuf::from(format!("/proc/self/fd/{}", held.as_raw_fd()));
    if by_descriptor.is_dir() {
        return act(&by_descriptor.join(name));
    }
    // TMPDIR may be long too.
    let private = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in("/tmp")?;
    let link = private.path().join("s");
    symlink(std::path::absolute(folder)?, &link)?;
    act(&link.join(name))
}
