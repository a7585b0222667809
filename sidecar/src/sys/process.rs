//! Forking, waiting and the environment. What needs a process with one thread fails in any other.

use std::{
    ffi::OsStr,
    io,
    os::unix::process::ExitStatusExt,
    panic::{AssertUnwindSafe, catch_unwind},
    process::ExitStatus,
};

use nix::unistd::{ForkResult, Pid};

use super::threads;

/// Runs `child` in a new process, which exits with its result and drops nothing of its parent's.
pub fn fork(child: impl FnOnce() -> i32) -> io::Result<Pid> {
    threads::require_none()?;
    // SAFETY: with no other thread, no lock is held at the fork, so the child may allocate and do anything else.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let code = catch_unwind(AssertUnwindSafe(child)).unwrap_or(125);
            // SAFETY: _exit only ends the process.
            unsafe { libc::_exit(code) }
        }
    }
}

/// Goes on in a new process, while this one exits.
#[cfg(fanotify)]
pub fn leave_parent() -> io::Result<()> {
    threads::require_none()?;
    // SAFETY: with no other thread the child may do anything, and _exit only ends the parent.
    unsafe {
        if nix::unistd::fork()?.is_parent() {
            libc::_exit(0);
        }
    }
    Ok(())
}

/// The next child that has ended or stopped, without waiting.
pub fn reap() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` is a live integer.
    let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED) };
    if pid <= 0 {
        return None;
    }
    Some((Pid::from_raw(pid), ExitStatus::from_raw(status)))
}

pub enum ChildChange {
    /// By this signal.
    Stopped(i32),
    Continued,
    Ended(ExitStatus),
}

/// What has become of one child since it was last asked, without waiting.
pub fn next_change(child: Pid) -> Option<ChildChange> {
    let mut status = 0;
    let flags = libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED;
    // SAFETY: `status` is a live integer.
    if unsafe { libc::waitpid(child.as_raw(), &mut status, flags) } <= 0 {
        return None;
    }
    let status = ExitStatus::from_raw(status);
    if status.continued() {
        return Some(ChildChange::Continued);
    }
    match status.stopped_signal() {
        Some(signal) => Some(ChildChange::Stopped(signal)),
        None => Some(ChildChange::Ended(status)),
    }
}

/// Sets or removes a variable. One that no environment can hold is passed over.
pub fn set_variable(name: &OsStr, value: Option<&OsStr>) -> io::Result<()> {
    threads::require_none()?;
    let bytes = name.as_encoded_bytes();
    let holds_nul =
        bytes.contains(&0) || value.is_some_and(|value| value.as_encoded_bytes().contains(&0));
    if bytes.is_empty() || bytes.contains(&b'=') || holds_nul {
        return Ok(());
    }
    // SAFETY: with no other thread, nothing reads the environment meanwhile.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
    Ok(())
}
