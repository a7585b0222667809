//! The worker's process, from the fork to its program.

use std::{
    ffi::{CString, OsStr, OsString},
    io,
    io::{Read, Write},
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, net::UnixStream},
    },
    path::Path,
};

use anyhow::{Context, Result};
#[cfg(target_os = "linux")]
use nix::sys::socket;
use nix::{sys::signal::SigSet, unistd, unistd::Pid};

use super::{inheritance::Inheritance, parent::Parent};
use crate::{
    os::{identity::Identity, log::LogFailure, message},
    seal::mask,
    sys::{descriptors, process},
};

/// The statuses of a worker whose program never started, as `env` and `timeout` give them.
const NOT_RELEASED: i32 = 125;
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// The bytes that release a worker.
const GO: u8 = 0;
const GO_IN_PARENTS_GROUP: u8 = 1;

/// A forked worker that waits for `release`. If this is dropped first, it exits without running anything.
pub struct Worker {
    pub pid: Pid,
    /// The wrapper's child, which ends as the worker does.
    pub parent: Pid,
    /// Carries the worker's pid, the byte that releases it, and then the cause if the program cannot be started.
    connection: UnixStream,
}

impl Worker {
    /// From here on the wrapper has every signal blocked, and takes them as `Relay` does.
    ///
    /// The worker's parent writes each `ParentEvent` to `events`.
    pub fn fork(
        command: &[OsString],
        variables: &[(&str, &OsStr)],
        inheritance: &Inheritance,
        identity: &Identity,
        events: UnixStream,
    ) -> Result<Self> {
        let words = command
            .iter()
            .map(|word| CString::new(word.as_bytes()))
            .collect::<Result<Vec<_>, _>>()?;
        let program = words.first().context("there is no command to run")?;
        let (connection, theirs) = UnixStream::pair()?;
        #[cfg(target_os = "linux")]
        socket::setsockopt(&connection, socket::sockopt::PassCred, &true)?;
        SigSet::all().thread_block()?;
        let run_worker = || {
            if wait_for_release(&theirs, variables).is_err() {
                return NOT_RELEASED;
            }
            inheritance.restore();
            let Err(errno) = unistd::execvp(program, &words);
            let cause = why_it_cannot_run(&program.to_string_lossy(), errno);
            (&theirs)
                .write_all(cause.as_bytes())
                .log_failure("cannot tell the wrapper why its worker did not start");
            if errno == nix::Error::ENOENT {
                NOT_FOUND
            } else {
                NOT_EXECUTABLE
            }
        };
        let parent = process::fork(|| {
            descriptors::close(connection.as_raw_fd());
            if identity.drop_root().is_err() {
                return NOT_RELEASED;
            }
            die_with_parent();
            let wrapper = unistd::getppid();
            let Ok(worker) = process::fork(run_worker) else {
                return NOT_RELEASED;
            };
            let parent = Parent {
                worker,
                wrapper,
                inheritance,
                witness: &events,
            };
            parent.serve()
        });
        drop(theirs);
        let failure = "cannot start a process for the worker";
        Ok(Self {
            parent: parent.context(failure)?,
            pid: receive_pid(&connection).context(failure)?,
            connection,
        })
    }

    /// `is_apart` says that its parent leads a new process group, which it is to join.
    pub fn release(&mut self, is_apart: bool) {
        let word = if is_apart { GO_IN_PARENTS_GROUP } else { GO };
        // A worker that a signal has ended already is found by the wait.
        self.connection
            .write(&[word])
            .log_failure("cannot release the worker");
    }

    /// Once the worker has ended: why its program never started.
    pub fn failure(&mut self) -> Option<String> {
        let mut cause = String::new();
        let read = self
            .connection
            .set_nonblocking(true)
            .and_then(|()| self.connection.read_to_string(&mut cause));
        read.log_failure("cannot ask the worker why it did not start");
        if cause.is_empty() { None } else { Some(cause) }
    }
}

/// The worker's pid as the wrapper must name it. The kernel translates a sender's pid between namespaces.
#[cfg(target_os = "linux")]
fn receive_pid(worker: &UnixStream) -> Result<Pid> {
    let mut own_number = [0; 4];
    let mut parts = [io::IoSliceMut::new(&mut own_number)];
    let mut room = nix::cmsg_space!(libc::ucred);
    let flags = socket::MsgFlags::empty();
    let message = socket::recvmsg::<()>(worker.as_raw_fd(), &mut parts, Some(&mut room), flags)?;
    match message.cmsgs()?.next() {
        Some(socket::ControlMessageOwned::ScmCredentials(sender)) if sender.pid() > 0 => {
            Ok(Pid::from_raw(sender.pid()))
        }
        _ => anyhow::bail!("it ended at once"),
    }
}

#[cfg(not(target_os = "linux"))]
fn receive_pid(mut worker: &UnixStream) -> Result<Pid> {
    let mut number = [0; 4];
    worker.read_exact(&mut number)?;
    Ok(Pid::from_raw(i32::from_ne_bytes(number)))
}

/// Whoever kills `run` means to kill the worker. If `run` is dead already, the worker is never released.
fn die_with_parent() {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)
        .log_failure("cannot tie the worker's life to the wrapper's");
}

/// In the forked worker.
fn wait_for_release(mut wrapper: &UnixStream, variables: &[(&str, &OsStr)]) -> Result<()> {
    die_with_parent();
    wrapper.write_all(&unistd::getpid().as_raw().to_ne_bytes())?;
    let mut word = [GO];
    wrapper.read_exact(&mut word)?;
    if word == [GO_IN_PARENTS_GROUP] {
        unistd::setpgid(unistd::getpid(), unistd::getppid())
            .log_failure("the worker cannot join its process group");
    }
    for (name, value) in variables {
        process::set_variable(name.as_ref(), Some(value))?;
    }
    Ok(())
}

fn why_it_cannot_run(program: &str, errno: nix::Error) -> String {
    let masked = mask::command(&[program.to_owned()]).concat();
    let cause = message::cause(&io::Error::from(errno).into());
    let mut words = format!("cannot run {masked}: {cause}");
    // As after `--input *.md`.
    if errno == nix::Error::ENOENT && !program.contains('/') && Path::new(program).is_file() {
        words += " on the PATH; to run it add ./, and to supply it give it an --input of its own";
    }
    words
}
