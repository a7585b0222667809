//! Facts about processes, from /proc. Where there is none, nothing is known.

use std::{ffi::CStr, fs, path::Path};

use procfs_core::{FromRead, process::Stat};

use super::files;
#[cfg(target_os = "linux")]
use crate::os::log::LogFailure;

/// The value of one field of a process's `status` file. `process` is its folder in some /proc.
pub fn status_field(process: &Path, name: &str) -> Option<String> {
    let status = fs::read(process.join("status")).ok()?;
    for line in String::from_utf8_lossy(&status).lines() {
        if let Some((key, value)) = line.split_once(':')
            && key == name
        {
            return Some(value.trim().to_owned());
        }
    }
    None
}

fn field(pid: i32, name: &str) -> Option<String> {
    status_field(Path::new(&format!("/proc/{pid}")), name)
}

/// The letter for a process's state, such as `T` for stopped.
pub fn state(pid: i32) -> Option<char> {
    // The /proc of another PID namespace, as under `unshare --pid`, has other processes under these numbers.
    if fs::read_link("/proc/self").ok()? != Path::new(&std::process::id().to_string()) {
        return None;
    }
    field(pid, "State")?.chars().next()
}

/// Whether a process is known to be neither stopped nor dead.
pub fn is_runnable(pid: i32) -> bool {
    matches!(state(pid), Some('R' | 'S' | 'D'))
}

/// The names of the processes that a run leaves to wind up by themselves.
pub const INIT_NAME: &CStr = c"sidelight-init";
pub const OBSERVER_NAME: &CStr = c"sidelight-watch";
pub const SHARED_WATCHER_NAME: &CStr = c"sidelight-share";

/// Whether a process lives on, and is not just a nested run winding up.
pub fn is_left_running(pid: i32) -> bool {
    let Some((state, name)) = state(pid).zip(name(pid)) else {
        return false;
    };
    let is_dead = matches!(state, 'Z' | 'X');
    let is_helper = [INIT_NAME, OBSERVER_NAME, SHARED_WATCHER_NAME]
        .map(CStr::to_bytes)
        .contains(&name.as_bytes());
    !is_dead && !is_helper
}

pub fn name(pid: i32) -> Option<String> {
    field(pid, "Name")
}

/// A process's parent, its parent's parent, and so on.
pub fn ancestors(pid: i32) -> impl Iterator<Item = i32> {
    let parent = |pid: &i32| field(*pid, "PPid")?.parse().ok();
    std::iter::successors(parent(&pid), parent).take(1000)
}

/// The crate's parsers of `status` and `mountinfo` would not do: they refuse a name that is not UTF-8.
fn stat(pid: i32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

/// When a process started, in ticks since boot.
pub fn start_time(pid: i32) -> Option<u64> {
    Some(stat(pid)?.starttime)
}

pub fn niceness(pid: i32) -> Option<i32> {
    stat(pid)?.nice.try_into().ok()
}

pub fn children(pid: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let listed: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    listed
        .split_whitespace()
        .filter_map(|pid| pid.parse().ok())
        .collect()
}

pub fn descendants(pid: i32) -> Vec<i32> {
    let mut all = children(pid);
    let mut next = 0;
    while let Some(&parent) = all.get(next) {
        all.extend(children(parent));
        next += 1;
    }
    all
}

/// Whether a process runs the same executable as this one.
pub fn is_this_program(pid: i32) -> bool {
    let inode = |path: &str| Some(files::inode(&fs::metadata(path).ok()?));
    inode(&format!("/proc/{pid}/exe")).is_some_and(|theirs| Some(theirs) == inode("/proc/self/exe"))
}

/// The processes that a /proc lists.
pub fn pids(proc: &Path) -> Vec<i32> {
    let entries = fs::read_dir(proc).into_iter().flatten();
    entries
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect()
}

/// The process that a thread belongs to.
#[cfg(fanotify)]
pub fn process_of(thread: i32) -> Option<i32> {
    field(thread, "Tgid")?.parse().ok()
}

/// The name of the program that a process runs. `process` is its folder in some /proc.
#[cfg(fanotify)]
pub fn program(process: &Path) -> Option<String> {
    let name = fs::read(process.join("comm")).ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into_owned())
}

/// The path by which this process reaches one of its descriptors.
#[cfg(fanotify)]
pub fn through(fd: &impl std::os::fd::AsRawFd) -> std::path::PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
/// Names this process, for `ps`.
pub fn set_name(name: &CStr) {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(name).log_failure("cannot name this process");
}

/// The texts in one of a process's files that end each with a NUL.
fn texts(pid: i32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let all = String::from_utf8_lossy(&bytes);
    all.split_terminator('\0').map(String::from).collect()
}

pub fn command_line(pid: i32) -> Vec<String> {
    texts(pid, "cmdline")
}

/// The names and values of the variables that a process started with.
pub fn environment(pid: i32) -> Vec<(String, String)> {
    let variables = texts(pid, "environ");
    let pairs = variables
        .iter()
        .filter_map(|variable| variable.split_once('='));
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}
