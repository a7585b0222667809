//! Finds mounts that are known not to be the worker's, so that the kernel can drop their events.
//!
//! Without this each run would get the events of every other. An outsider's event does not show that its mount is foreign, as the
//! worker may share or join that mount's namespace. So only two kinds count: the wrapper's own, and those of runs
//! that are not inside this one.

use std::{
    collections::HashSet,
    fs,
    fs::File,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use fanotify::low_level::{
    FAN_MARK_ADD, FAN_MARK_IGNORED_MASK, FAN_MARK_IGNORED_SURV_MODIFY, FAN_MARK_MOUNT,
};
use nix::{
    fcntl::{OFlag, OpenHow, ResolveFlag, open, openat, openat2},
    sys::stat::Mode,
};

use crate::os::{identity::with_root_files, procfs};

pub const IGNORE_MOUNT: u32 =
    FAN_MARK_ADD | FAN_MARK_MOUNT | FAN_MARK_IGNORED_MASK | FAN_MARK_IGNORED_SURV_MODIFY;

const MIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_secs(2);
const FULL_SEARCH_PAUSE: Duration = Duration::from_millis(100);

/// Other runs' first processes, by pid and mount namespace.
type Inits = HashSet<(i32, PathBuf)>;

pub struct ForeignMounts {
    host_root: Option<File>,
    host_proc: File,
    /// The watched mounts, and the volume of each.
    points: Vec<(PathBuf, usize)>,
    /// The inits whose mounts are ignored.
    known: Inits,
    pause: Duration,
    next_search: Instant,
    last_full_search: Option<Instant>,
}

impl ForeignMounts {
    pub fn new(host_root: Option<File>, host_proc: File) -> Self {
        Self {
            host_root,
            host_proc,
            points: Vec::new(),
            known: HashSet::new(),
            pause: MIN_PAUSE,
            next_search: Instant::now(),
            last_full_search: None,
        }
    }

    /// Adds a watched mount.
    pub fn cover(&mut self, point: &Path, volume: usize) {
        let mount = (point.to_owned(), volume);
        if !self.points.contains(&mount) {
            self.points.push(mount);
            self.known.clear();
        }
    }

    pub fn ignore_hosts_mounts(&self, ignore: &dyn Fn(usize, &Path)) {
        if let Some(root) = &self.host_root {
            with_root_files(|| self.ignore_mounts_of(root, ignore));
        }
    }

    /// Looks through the host's processes, less and less often while that finds nothing.
    pub fn ignore_other_runs_mounts(&mut self, ignore: &dyn Fn(usize, &Path)) {
        if Instant::now() < self.next_search {
            return;
        }
        let mut known = std::mem::take(&mut self.known);
        let before = known.len();
        self.search(&mut known, ignore);
        self.pause = if known.len() > before {
            MIN_PAUSE
        } else {
            (self.pause * 2).min(MAX_PAUSE)
        };
        self.known = known;
        self.next_search = Instant::now() + self.pause;
    }

    /// Shows `ignore` every foreign mount, whether or not it is known. Some outsiders have none, so this is not
    /// repeated at once.
    pub fn ignore_all_again(&mut self, ignore: &dyn Fn(usize, &Path)) {
        if self
            .last_full_search
            .is_none_or(|last| last.elapsed() > FULL_SEARCH_PAUSE)
        {
            self.ignore_hosts_mounts(ignore);
            self.search(&mut Inits::new(), ignore);
            self.last_full_search = Some(Instant::now());
        }
    }

    fn search(&self, known: &mut Inits, ignore: &dyn Fn(usize, &Path)) {
        let proc = procfs::through(&self.host_proc);
        with_root_files(|| {
            for pid in procfs::pids(&proc) {
                if let Some(root) = root_of_another_run(&proc, pid, known) {
                    self.ignore_mounts_of(&root, ignore);
                }
            }
        });
    }

    fn ignore_mounts_of(&self, root: &impl AsFd, ignore: &dyn Fn(usize, &Path)) {
        for (point, volume) in &self.points {
            // A symlink could lead from their mounts back to the worker's.
            let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC);
            let how = how.resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_SYMLINKS);
            if let Ok(theirs) = openat2(root, point, how) {
                ignore(*volume, &procfs::through(&theirs));
            }
        }
    }
}

/// The root of process `pid`, if it is the init of a run beside this one and is not `known` yet.
fn root_of_another_run(proc: &Path, pid: i32, known: &mut Inits) -> Option<OwnedFd> {
    let flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
    // Through a descriptor, every question goes to one process even if its pid is reused.
    let held = open(&proc.join(pid.to_string()), flags, Mode::empty()).ok()?;
    let other = procfs::through(&held);
    let this = proc.join("self");
    if procfs::program(&other)?.as_bytes() != procfs::INIT_NAME.to_bytes() {
        return None;
    }
    let namespace = |process: &Path, kind| fs::read_link(process.join("ns").join(kind)).ok();
    let depth = |process| {
        procfs::status_field(process, "NSpid").map(|pids| pids.split_whitespace().count())
    };
    // Another PID namespace of the same depth cannot be inside this one.
    let is_beside =
        depth(&other)? == depth(&this)? && namespace(&other, "pid")? != namespace(&this, "pid")?;
    let mounts = namespace(&other, "mnt")?;
    if !is_beside || mounts == namespace(&this, "mnt")? || !known.insert((pid, mounts)) {
        return None;
    }
    openat(&held, "root", flags, Mode::empty()).ok()
}
