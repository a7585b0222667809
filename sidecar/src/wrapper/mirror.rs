//! Makes this process stop or end as the worker did.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

use nix::{
    sys::resource::{Resource, setrlimit},
    unistd::getpid,
};

use crate::{os::log::LogFailure, sys::signals};

/// Sends this process `signal`, which does nothing until `accept`, unless it cannot be blocked.
pub fn raise(signal: i32) {
    signals::set_ignored(signal, false);
    signals::send(getpid(), signal).log_failure("cannot signal the wrapper");
}

/// Lets a pending `signal` do to this process what it did to the worker.
pub fn accept(signal: i32) {
    let only = signals::set_of(&[signal]);
    only.thread_unblock().log_failure("cannot unblock a signal");
    only.thread_block().log_failure("cannot block a signal");
}

/// Ends this process as `status` says that the worker ended.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // The core that matters is the worker's, and ours could overwrite it.
        setrlimit(Resource::RLIMIT_CORE, 0, 0).log_failure("cannot forbid a core dump");
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_dumpable(false).log_failure("cannot forbid a core dump");
        raise(signal);
        accept(signal);
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}
