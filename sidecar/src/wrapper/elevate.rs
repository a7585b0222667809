//! `--sudo`: starts a second wrapper as root, and gives it back all that sudo takes from a process.
//!
//! The first wrapper stays, as the caller, so that the caller can still signal and kill the run. The environment and
//! the descriptors travel over a private socket, never through sudo's arguments or its log.

use std::{
    env,
    ffi::OsString,
    io,
    io::{IsTerminal, Read},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd, RawFd},
        unix::{
            fs::PermissionsExt,
            net::{UnixListener, UnixStream},
            process::CommandExt,
        },
    },
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::SigSet,
        socket::{getsockopt, sockopt::PeerCredentials},
        stat::{Mode, umask},
    },
    unistd,
    unistd::{Gid, Pid, Uid},
};
use serde::{Deserialize, Serialize};

use super::{inheritance::Inheritance, namespaces::pin, relay::Relay};
use crate::{
    control::Wire,
    os,
    os::{
        identity::{Caller, Identity},
        log::LogFailure,
    },
    store::live,
    sys::{
        descriptors,
        fanotify::{receive_descriptor, send_descriptor},
        process, signals, threads,
    },
};

/// The hidden command that the second wrapper is started with.
pub const COMMAND: &str = "elevated";

const LIMITS: [Resource; 15] = {
    use Resource::*;
    [
        RLIMIT_AS,
        RLIMIT_CORE,
        RLIMIT_CPU,
        RLIMIT_DATA,
        RLIMIT_FSIZE,
        RLIMIT_LOCKS,
        RLIMIT_MEMLOCK,
        RLIMIT_MSGQUEUE,
        RLIMIT_NICE,
        RLIMIT_NOFILE,
        RLIMIT_NPROC,
        RLIMIT_RTPRIO,
        RLIMIT_RTTIME,
        RLIMIT_SIGPENDING,
        RLIMIT_STACK,
    ]
};

/// The first wrapper's process, but for its descriptors.
#[derive(Serialize, Deserialize)]
struct CallerProcess {
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    groups: Vec<u32>,
    umask: u32,
    limits: Vec<Option<(libc::rlim_t, libc::rlim_t)>>,
    session: i32,
    inheritance: Inheritance,
    /// The descriptors that follow, after the working folder's.
    sent: Vec<RawFd>,
}

/// In the first wrapper: has sudo run the same command line, and stands in for it.
pub fn through_sudo(inheritance: Inheritance) -> Result<ExitStatus> {
    let private = std::fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("sidelight-")
        .permissions(private)
        .tempdir()
        .context("cannot use TMPDIR")?;
    let socket = std::path::absolute(folder.path().join("sudo"))?;
    let listener = live::listen(&socket).context("cannot make a socket for --sudo")?;
    signals::catch(libc::SIGCHLD);
    nix::sys::prctl::set_child_subreaper(true)?;
    let mut sudo = start_sudo(&socket).context("cannot run sudo")?;
    let connection = accept(&listener, &mut sudo)?;
    drop(folder);
    ensure!(
        getsockopt(&connection, PeerCredentials)?.uid() == 0,
        "sudo did not give root"
    );

    let caller = CallerProcess::of_this(inheritance)?;
    let mut wire = Wire::new(connection.try_clone()?);
    wire.send(&caller)?;
    // Wait, or a buffered read of the line above could swallow a descriptor.
    wire.receive::<()>()?;
    let here = pin(".")?;
    for fd in [here.as_raw_fd()].iter().chain(&caller.sent) {
        send_descriptor(&connection, *fd)?;
    }

    // Until it has become the caller, we could not signal it.
    let (second, has_left_sudo): (i32, bool) = wire
        .receive()
        .context("the wrapper under sudo did not start")?;
    let mut child = sudo.id() as i32;
    if has_left_sudo {
        sudo.wait()?;
        child = second;
    }
    SigSet::all().thread_block()?;
    let relay = Relay::to_wrapper(Pid::from_raw(child), Pid::from_raw(second))?;
    caller.inheritance.release();
    wire.send(&())?;
    Ok(relay.wait())
}

fn is_terminal_stream(fd: RawFd) -> bool {
    match fd {
        libc::STDIN_FILENO => io::stdin().is_terminal(),
        libc::STDOUT_FILENO => io::stdout().is_terminal(),
        libc::STDERR_FILENO => io::stderr().is_terminal(),
        _ => false,
    }
}

fn start_sudo(socket: &Path) -> io::Result<Child> {
    // Sudo may put a terminal of its own in place of ours. It would relay other streams through pipes, so it gets none.
    let stream = |fd| {
        if is_terminal_stream(fd) {
            Stdio::inherit()
        } else {
            Stdio::null()
        }
    };
    let mut sudo = Command::new("sudo");
    // Naming a group avoids posix_spawn, which would leave glibc's own two signals ignored.
    sudo.gid(unistd::getgid().as_raw());
    sudo.arg("--")
        .arg(os::process::this_program()?)
        .arg(COMMAND)
        .arg(socket);
    sudo.stdin(stream(libc::STDIN_FILENO))
        .stdout(stream(libc::STDOUT_FILENO))
        .spawn()
}

impl CallerProcess {
    fn of_this(inheritance: Inheritance) -> Result<Self> {
        // The mask can be read only by setting it.
        let mask = umask(Mode::empty());
        umask(mask);
        let mut sent = inheritance.descriptors.clone();
        sent.retain(|fd| !is_terminal_stream(*fd));
        Ok(Self {
            arguments: env::args_os().collect(),
            environment: env::vars_os().collect(),
            groups: unistd::getgroups()?.into_iter().map(Gid::as_raw).collect(),
            umask: mask.bits(),
            limits: LIMITS.map(|limit| getrlimit(limit).ok()).into(),
            session: unistd::getsid(None)?.as_raw(),
            sent,
            inheritance,
        })
    }

    /// Gives this process the caller's environment, umask and limits.
    fn imitate(&self) -> io::Result<()> {
        for (name, _) in env::vars_os() {
            process::set_variable(&name, None)?;
        }
        for (name, value) in &self.environment {
            process::set_variable(name, Some(value))?;
        }
        umask(Mode::from_bits_truncate(self.umask));
        for (resource, limit) in LIMITS.into_iter().zip(&self.limits) {
            if let Some((soft, hard)) = *limit {
                setrlimit(resource, soft, hard)
                    .log_failure("cannot take on one of the caller's limits");
            }
        }
        Ok(())
    }
}

fn accept(listener: &UnixListener, sudo: &mut Child) -> Result<UnixStream> {
    while !os::process::is_readable(listener, 50) {
        if sudo.try_wait()?.is_some() {
            bail!(
                "sudo did not start the observer; without --sudo, opens are watched but not tied to the worker"
            );
        }
    }
    Ok(listener.accept()?.0)
}

/// The second wrapper, once it is like the first.
pub struct Elevated {
    pub arguments: Vec<OsString>,
    pub identity: Identity,
    pub inheritance: Inheritance,
    pub first_wrapper: FirstWrapper,
}

/// The second wrapper's connection to the first.
pub struct FirstWrapper(UnixStream);

impl FirstWrapper {
    /// SIGKILL cannot be passed on, so the second wrapper dies when the first does, and the worker with it.
    pub fn die_with_it(mut self) {
        let die = || {
            signals::send(unistd::getpid(), libc::SIGKILL)
                .log_failure("cannot end with the first wrapper")
        };
        if os::process::is_readable(&self.0, 0) {
            die();
        }
        let started = threads::spawn(move || {
            // It sends nothing more, so the read ends only when it does.
            self.0
                .read(&mut [0])
                .log_failure("the first wrapper's socket has broken");
            die();
        });
        started.log_failure("cannot wait for the first wrapper's end");
    }
}

/// In the second wrapper: becomes like the process that listens at `socket`.
pub fn take_over(socket: &Path) -> Result<Elevated> {
    ensure!(
        unistd::geteuid().is_root(),
        "`{COMMAND}` is for `run --sudo` to call"
    );
    let connection = live::connect(socket).context("cannot reach the wrapper that called sudo")?;
    let credentials = getsockopt(&connection, PeerCredentials)?;
    let uid = Uid::from_raw(credentials.uid());
    let gid = Gid::from_raw(credentials.gid());
    let mut wire = Wire::new(connection.try_clone()?);
    let caller: CallerProcess = wire.receive()?;
    wire.send(&())?;
    drop(wire);

    // Everything moves above the numbers that are to be filled.
    let above = caller.sent.iter().max().map_or(0, |fd| fd + 1).max(3);
    os::process::raise_descriptor_limit();
    let lift = |fd: OwnedFd| descriptors::copy(fd.as_raw_fd(), above);
    let connection = UnixStream::from(lift(connection.into())?);
    unistd::fchdir(receive_descriptor(&connection)?)?;
    let mut received = Vec::new();
    for number in &caller.sent {
        received.push((lift(receive_descriptor(&connection)?)?, *number));
    }

    let leaves_sudo = unistd::getsid(None)?.as_raw() == caller.session;
    if leaves_sudo {
        // Sudo would pass on signals that the worker's group has had already. Once it exits, the first wrapper is
        // our parent.
        process::leave_parent()?;
    } else {
        give_terminal_to(uid);
    }
    for (fd, number) in received {
        descriptors::place(&fd, number)?;
    }
    caller.imitate()?;
    let groups = caller.groups.into_iter().map(Gid::from_raw).collect();
    let identity = Identity::act_as(Caller { uid, gid, groups })?;

    let mut wire = Wire::new(connection.try_clone()?);
    wire.send(&(unistd::getpid().as_raw(), leaves_sudo))?;
    wire.receive::<()>()?;
    Ok(Elevated {
        arguments: caller.arguments,
        identity,
        inheritance: caller.inheritance,
        first_wrapper: FirstWrapper(connection),
    })
}

/// Sudo has made a terminal, for root. The worker must be able to open it by name.
fn give_terminal_to(user: Uid) {
    for stream in [
        io::stdin().as_fd(),
        io::stdout().as_fd(),
        io::stderr().as_fd(),
    ] {
        if unistd::tcgetpgrp(stream).is_ok() {
            unistd::fchown(stream, Some(user), None)
                .log_failure("cannot give the caller sudo's terminal");
        }
    }
}
