//! Keeps job control working for a worker in a PID namespace, at a terminal.
//!
//! The caller's process group has no number in the namespace. A shell in there that lends the terminal to a job could
//! never give it back. So the worker gets a group that has a number, and the terminal with it, unless another
//! process could need the terminal.

use std::{
    ffi::OsString,
    fs::File,
    io,
    os::unix::{ffi::OsStrExt, fs::FileTypeExt},
    path::Path,
};

use nix::unistd::{Pid, getpgid, getpgrp, getpid, setpgid, tcgetpgrp, tcsetpgrp};

use super::inheritance::CallingProcess;
use crate::{
    os::{log::LogFailure, procfs},
    sys::{descriptors, signals},
};

const SHELLS: [&str; 9] = [
    "sh", "ash", "dash", "bash", "ksh", "mksh", "zsh", "fish", "tcsh",
];
/// These too only wait while their one child runs.
const LAUNCHERS: [&str; 4] = ["sudo", "time", "timeout", "unshare"];

pub struct JobControl {
    terminal: File,
    own_group: Option<OwnGroup>,
    has_recovered: bool,
}

/// A process group that was made for the worker.
pub struct OwnGroup {
    pub id: Pid,
    /// The callers that stay in the wrapper's group. With no wrapper, they would get what the worker's group gets.
    pub left_behind: Vec<CallingProcess>,
}

impl JobControl {
    /// Gives `None` if there is no terminal. `parent` is the worker's, and leads the new group if one is made.
    pub fn start(command: &[OsString], parent: Pid) -> Option<Self> {
        let terminal = File::open("/dev/tty").ok()?;
        let callers = Vec::from_iter(
            procfs::ancestors(getpid().as_raw())
                .take_while(|pid| *pid > 0 && getpgid(Some(Pid::from_raw(*pid))) == Ok(getpgrp())),
        );
        // A script gives a command that it runs in the background no standard input.
        let is_waited_for = callers.is_empty() || tcgetpgrp(io::stdin()).is_ok();
        let is_in_foreground = is_waited_for && tcgetpgrp(&terminal) == Ok(getpgrp());
        let is_alone = is_in_foreground
            && !is_in_pipeline()
            && callers.iter().all(|pid| only_waits(*pid))
            && !is_group_shared(&callers);
        let mut own_group = None;
        if (is_alone || is_interactive_shell(command)) && setpgid(parent, parent).is_ok() {
            own_group = Some(OwnGroup {
                id: parent,
                left_behind: callers.into_iter().map(CallingProcess::at).collect(),
            });
        }
        Some(Self {
            terminal,
            own_group,
            has_recovered: false,
        })
    }

    pub fn own_group(&self) -> Option<&OwnGroup> {
        self.own_group.as_ref()
    }

    /// Passes the terminal to the group of `process`, if the worker is apart and the wrapper has it. Says whether it did.
    pub fn give_terminal(&self, process: Pid) -> bool {
        if self.own_group.is_none() || tcgetpgrp(&self.terminal) != Ok(getpgrp()) {
            return false;
        }
        getpgid(Some(process))
            .and_then(|group| tcsetpgrp(&self.terminal, group))
            .inspect_err(|error| tracing::warn!(%error, "cannot pass on the terminal"))
            .is_ok()
    }

    /// Whether the worker shares the wrapper's group, and its shell has left the terminal with a job that has ended.
    pub fn is_terminal_lost(&self) -> bool {
        // The wrapper learns of one stop twice, in either order: by its own copy of the signal, and from the witness.
        let is_repeat = self.has_recovered && tcgetpgrp(&self.terminal) == Ok(getpgrp());
        self.own_group.is_none() && (is_repeat || self.is_with_dead_group())
    }

    /// Takes a lost terminal back, and continues the worker, which was stopped for using it.
    pub fn recover_terminal(&mut self) {
        self.has_recovered = true;
        self.take_terminal();
        signals::send(Pid::from_raw(0), libc::SIGCONT).log_failure("cannot continue the worker");
    }

    /// Once the worker has ended.
    pub fn take_terminal_back(&self) {
        let owner = tcgetpgrp(&self.terminal);
        let is_with_worker = self.own_group().is_some_and(|group| owner == Ok(group.id));
        if is_with_worker || self.is_with_dead_group() {
            self.take_terminal();
        }
    }

    fn take_terminal(&self) {
        tcsetpgrp(&self.terminal, getpgrp()).log_failure("cannot take the terminal back");
    }

    fn is_with_dead_group(&self) -> bool {
        tcgetpgrp(&self.terminal).is_ok_and(|group| {
            group.as_raw() > 1 && nix::sys::signal::killpg(group, None) == Err(nix::Error::ESRCH)
        })
    }
}

/// Another command of a pipeline, such as a pager, may need the terminal.
fn is_in_pipeline() -> bool {
    let mut streams = (0..=2).filter_map(|fd| descriptors::metadata(fd).ok());
    streams.any(|stream| stream.file_type().is_fifo() || stream.file_type().is_socket())
}

/// Whether our process group has a member besides this run and its callers. One whose parent has exited is no
/// caller's child.
fn is_group_shared(callers: &[i32]) -> bool {
    let group = getpgrp();
    let wrapper = getpid().as_raw();
    let is_of_run = |pid| pid == wrapper || procfs::ancestors(pid).any(|above| above == wrapper);
    procfs::pids(Path::new("/proc"))
        .into_iter()
        .filter(|pid| getpgid(Some(Pid::from_raw(*pid))) == Ok(group))
        .any(|pid| !callers.contains(&pid) && !is_of_run(pid) && procfs::is_left_running(pid))
}

fn only_waits(pid: i32) -> bool {
    // A script's process has the script's name.
    let program = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    let file_name = program.file_name().map(|name| name.to_string_lossy());
    let names = [file_name.map(String::from), procfs::name(pid)];
    let is_known = |name: &String| SHELLS.contains(&&**name) || LAUNCHERS.contains(&&**name);
    names.iter().flatten().any(is_known) && procfs::children(pid).len() == 1
}

/// It would make a group of its own anyway, and take the terminal.
fn is_interactive_shell(command: &[OsString]) -> bool {
    let Some((program, arguments)) = command.split_first() else {
        return false;
    };
    let name = Path::new(program).file_name().unwrap_or_default();
    let has_only_options = arguments
        .iter()
        .all(|word| word.as_bytes().starts_with(b"-"));
    SHELLS.iter().any(|shell| name == *shell) && has_only_options && tcgetpgrp(io::stdin()).is_ok()
}
