//! New PID and mount namespaces for the worker, and their init.
//!
//! An observer inside them gets pid 0 for every outsider and a real pid for every process of the worker, even one
//! that has exited. Looking pids up afterwards would miss nearly every short-lived reader.

use std::{
    fs,
    fs::File,
    io,
    io::{Read, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::{fs::OpenOptionsExt, net::UnixStream},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use nix::{
    mount::{MsFlags, mount},
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sched::{CloneFlags, setns, unshare},
    sys::{signal::SigSet, wait::waitpid},
    unistd,
    unistd::Pid,
};

use crate::{
    control::HEARTBEAT_INTERVAL,
    observer,
    observer::{ObserverConfig, kernel, kernel::FanotifyAccess},
    os,
    os::{identity::Identity, log::LogFailure, procfs},
    sys::{process, signals},
};

/// After this many missed heartbeats the observer is killed. Ticks are counted, not time, so a frozen container or a
/// suspended machine costs none.
const MISSED_BEATS: u32 = 7;

/// The namespaces and folders that the wrapper came from.
struct HostNamespaces {
    pids: File,
    mounts: File,
    root: File,
    working_folder: File,
}

/// Holds a place in the filesystem without opening it.
pub fn pin(path: &str) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_PATH)
        .open(path)
}

impl HostNamespaces {
    fn note() -> io::Result<Self> {
        Ok(Self {
            pids: File::open("/proc/self/ns/pid")?,
            mounts: File::open("/proc/self/ns/mnt")?,
            root: pin("/")?,
            working_folder: pin(".")?,
        })
    }

    fn go_back(&self) -> Result<()> {
        let go = || {
            // A thread that has just been joined may still share our root and working folder, which setns refuses.
            unshare(CloneFlags::CLONE_FS)?;
            setns(&self.pids, CloneFlags::CLONE_NEWPID)?;
            setns(&self.mounts, CloneFlags::CLONE_NEWNS)?;
            // Joining a mount namespace resets both.
            unistd::fchdir(&self.root)?;
            unistd::chroot(".")?;
            unistd::fchdir(&self.working_folder)
        };
        go().map_err(io::Error::from)
            .context("cannot leave the worker's namespaces")
    }
}

pub struct Namespaces {
    origin: HostNamespaces,
    init: UnixStream,
}

impl Namespaces {
    /// Moves the wrapper into new namespaces, with an init and an observer. The next process it forks is inside.
    ///
    /// Gives `None`, with nothing changed, where the kernel refuses any part of that.
    pub fn enter(config: &ObserverConfig, identity: &Identity) -> Result<Option<Self>> {
        let Ok(mut access) = FanotifyAccess::privileged() else {
            return Ok(None);
        };
        let (Ok(host), Ok(host_root), Ok(host_proc)) =
            (HostNamespaces::note(), pin("/"), pin("/proc"))
        else {
            tracing::info!("this root cannot use /proc, so opens are not tied to the worker");
            return Ok(None);
        };
        let (mut to_init, to_wrapper) = UnixStream::pair()?;
        let (heartbeat, from_observer) = UnixStream::pair()?;
        access.host_links = Some(kernel::HostLinks {
            host_root,
            host_proc,
            heartbeat,
        });
        // Check first that this root may do what `go_back` needs.
        let entered = setns(&host.pids, CloneFlags::CLONE_NEWPID)
            .and_then(|()| unistd::chroot("/"))
            .and_then(|()| unshare(CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWNS));
        if let Err(error) = entered {
            tracing::info!(%error, "this root cannot make namespaces, so opens are not tied to the worker");
            return Ok(None);
        }
        let seed = std::process::id();
        let forked = process::fork(|| {
            let observe = || match identity.become_observer() {
                Ok(()) => observer::serve(config, Ok(access)),
                Err(_) => 1,
            };
            i32::from(run_init(observe, seed, &to_wrapper, &from_observer).is_err())
        });
        drop(to_wrapper);
        if let Err(error) = forked.and_then(|_| to_init.read_exact(&mut [0])) {
            tracing::info!(%error, "the namespaces' init did not start, so opens are not tied to the worker");
            host.go_back()?;
            return Ok(None);
        }
        Ok(Some(Self {
            origin: host,
            init: to_init,
        }))
    }

    pub fn leave(&self) -> Result<()> {
        self.origin.go_back()
    }

    pub fn kill_observer(&mut self) {
        self.init
            .write(&[0])
            .log_failure("cannot ask init to kill the observer");
    }
}

/// Runs as pid 1. Its death would kill the namespace, so it stays until the last process there has gone.
fn run_init(
    observe: impl FnOnce() -> i32,
    seed: u32,
    mut wrapper: &UnixStream,
    heartbeat: &UnixStream,
) -> io::Result<()> {
    SigSet::all().thread_block()?;
    unistd::setsid()?;
    unistd::chdir("/")?;
    // Out of reach of a worker that runs as the caller.
    unistd::setresuid(unistd::geteuid(), unistd::geteuid(), unistd::geteuid())?;
    let host_pids = pid_limit();
    // Only this mount stops propagating, or the new /proc would appear on the host.
    let flags = MsFlags::MS_SLAVE | MsFlags::MS_REC;
    mount::<str, _, str, str>(None, "/proc", None, flags, None)?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount::<_, _, _, str>(Some("proc"), "/proc", Some("proc"), flags, None)?;
    procfs::set_name(procfs::INIT_NAME);
    // The kernel then reaps every orphan at once.
    signals::set_ignored(libc::SIGCHLD, true);
    let observer = process::fork(observe)?;
    os::process::keep_only_descriptors(&[wrapper.as_raw_fd(), heartbeat.as_raw_fd()]);
    spread_pids(seed, host_pids);
    wrapper.write_all(&[0])?;

    guard(observer, wrapper, heartbeat);
    // The worker descends from the wrapper, so waiting does not cover it.
    io::copy(&mut wrapper, &mut io::sink()).log_failure("cannot wait for the wrapper");
    let mut pause = Duration::from_millis(1);
    while waitpid(None, None) != Err(nix::Error::ECHILD)
        || signals::send(Pid::from_raw(-1), 0).is_ok()
    {
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_secs(1));
    }
    Ok(())
}

/// Kills the observer if its heartbeat stops or the wrapper asks. Returns once the observer has gone.
fn guard(observer: Pid, mut wrapper: &UnixStream, mut heartbeat: &UnixStream) {
    // Nothing is counted until the first beat.
    let mut missed_beats = None;
    let mut is_wrapper_there = true;
    loop {
        let mut fds =
            [heartbeat.as_fd(), wrapper.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let watched = if is_wrapper_there {
            &mut fds[..]
        } else {
            &mut fds[..1]
        };
        // A wait that fails counts as a missed beat. It is not logged, as nothing here may wait for a disk.
        let timeout = HEARTBEAT_INTERVAL.try_into().unwrap_or(PollTimeout::ZERO);
        let _woken = poll(watched, timeout);
        let [has_beat, has_request] = fds.map(|fd| fd.any() == Some(true));
        if has_beat {
            if matches!(heartbeat.read(&mut [0; 64]), Ok(0) | Err(_)) {
                return;
            }
            missed_beats = Some(0);
        } else if let Some(count) = &mut missed_beats {
            *count += 1;
        }
        let mut is_asked = false;
        if has_request {
            is_asked = matches!(wrapper.read(&mut [0]), Ok(1));
            is_wrapper_there = is_asked;
        }
        if is_asked || missed_beats >= Some(MISSED_BEATS) {
            signals::send(observer, libc::SIGKILL).log_failure("cannot kill the observer");
            tracing::warn!(is_asked, "the observer does not answer, and is killed");
            return;
        }
    }
}

fn pid_limit() -> u64 {
    let limit = fs::read_to_string("/proc/sys/kernel/pid_max")
        .ok()
        .and_then(|text| text.trim().parse().ok());
    limit.unwrap_or(32_768)
}

/// Every namespace counts pids from 1, so `/tmp/x.$$` would collide between workers. This starts each at its own place.
fn spread_pids(seed: u32, host_limit: u64) {
    // Since Linux 6.14 a namespace has its own limit, which leaves room above all of the host's pids.
    let limit = pid_limit();
    let lowest = if limit >= host_limit * 2 {
        host_limit
    } else {
        limit / 32
    };
    // Multiples of the golden ratio keep neighbouring seeds far apart.
    let place = (u64::from(seed.wrapping_mul(0x9e37_79b9)) * (limit - limit / 32 - lowest)) >> 32;
    fs::write("/proc/sys/kernel/ns_last_pid", (lowest + place).to_string())
        .log_failure("cannot choose the namespace's first pid");
}
