//! Housekeeping for this process and the children that it forks.

use std::{
    env, io,
    os::fd::RawFd,
    path::{Path, PathBuf},
};
use std::{
    io::{Read, Seek},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use nix::{
    sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit},
    unistd::{AccessFlags, Pid, access},
};

use super::{log, log::LogFailure};
use crate::sys::descriptors;

/// In a forked child, which never returns to the values that own them: lets go of all descriptors but `keep` and the log's.
pub fn keep_only_descriptors(keep: &[RawFd]) {
    let mut others = descriptors::list();
    others.retain(|fd| !keep.contains(fd) && Some(*fd) != log::descriptor());
    descriptors::release(&others).log_failure("cannot let go of a standard stream");
}

/// Waits up to `milliseconds` for something to read, or for the other end to close.
#[cfg(target_os = "linux")]
pub fn is_readable(fd: impl std::os::fd::AsFd, milliseconds: u8) -> bool {
    use nix::poll::{PollFd, PollFlags, poll};

    let mut fds = [PollFd::new(fd.as_fd(), PollFlags::POLLIN)];
    poll(&mut fds, milliseconds) == Ok(1)
}

/// Whether a process is known to have ended, reaped or not. This needs no /proc.
#[cfg(target_os = "linux")]
pub fn has_ended(pid: Pid) -> bool {
    use rustix::process::{PidfdFlags, pidfd_open};

    let Some(pid) = rustix::process::Pid::from_raw(pid.as_raw()) else {
        return false;
    };
    match pidfd_open(pid, PidfdFlags::empty()) {
        Ok(process) => is_readable(process, 0),
        Err(error) => error == rustix::io::Errno::SRCH,
    }
}

/// Whether a process has ended and been reaped.
#[cfg(not(target_os = "linux"))]
pub fn has_ended(pid: Pid) -> bool {
    nix::sys::signal::kill(pid, None) == Err(nix::Error::ESRCH)
}

/// Whether a child has been continued since its last stop. This needs no /proc.
#[cfg(target_os = "linux")]
pub fn was_continued(child: Pid) -> bool {
    use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};

    let flags = WaitPidFlag::WCONTINUED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    waitid(Id::Pid(child), flags) == Ok(WaitStatus::Continued(child))
}

/// Only `--sudo` asks, and that needs Linux.
#[cfg(not(target_os = "linux"))]
pub fn was_continued(_child: Pid) -> bool {
    false
}

/// Allows this process as many descriptors as its hard limit does.
pub fn raise_descriptor_limit() {
    let raised =
        getrlimit(RLIMIT_NOFILE).and_then(|(_, hard)| setrlimit(RLIMIT_NOFILE, hard, hard));
    raised.log_failure("cannot raise the limit on descriptors");
}

/// What a command prints, with nothing on its standard input. It is killed at the timeout.
pub fn output_within(mut command: Command, timeout: Duration) -> io::Result<Vec<u8>> {
    let mut printed = tempfile::tempfile()?;
    command
        .stdin(Stdio::null())
        .stdout(printed.try_clone()?)
        .stderr(Stdio::null());
    let mut child = command.spawn()?;
    let started = Instant::now();
    // Where SIGCHLD is ignored, the child's end shows as an error.
    while matches!(child.try_wait(), Ok(None)) {
        if started.elapsed() > timeout {
            child.kill()?;
            child.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let mut bytes = Vec::new();
    printed.rewind()?;
    printed.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The path of this program. On Linux with no /proc, it is found as the shell that started it found it.
pub fn this_program() -> io::Result<PathBuf> {
    let failure = match env::current_exe() {
        Ok(path) => return Ok(path),
        Err(failure) => failure,
    };
    let name = PathBuf::from(env::args_os().next().unwrap_or_default());
    if name.components().count() > 1 {
        return name.canonicalize();
    }
    find_on_path(&name).ok_or(failure)?.canonicalize()
}

/// Whether `uv` or `uvx` is above this process. Each puts a program on the PATH only for the command that it runs.
pub fn is_under_uv() -> bool {
    env::var_os("UV").is_some()
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

/// The program that a shell would start for this name.
pub fn find_on_path(name: &Path) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(|path| is_program(path))
}
