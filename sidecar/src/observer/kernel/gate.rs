//! The gate: holds each open of a named file for a moment, to learn its program, its digest and the bytes requested.
//!
//! Its thread never waits on the main loop or the disk. If it does stall, its heartbeat stops and init kills the
//! observer, because only closing the group frees a held reader.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{self, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::{fs::OpenOptionsExt, net::UnixStream},
    },
    path::Path,
    sync::{
        Arc, Mutex, Weak,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use fanotify::low_level::*;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use sidelight_profile::Digest;

use super::{
    ranges::{Ranges, in_exact_call},
    strangers::IGNORE_MOUNT,
};
use crate::{
    control::{LONGEST_ANSWER, PULSE},
    files,
    observer::server::{Bell, spawn},
    parallel::locked,
    procfs,
    seal::hash,
    sys::fanotify::{Group, Held},
};

/// Linux 6.14. Older headers lack it.
const FAN_PRE_ACCESS: u64 = 0x0010_0000;
/// The longest that an open waits for its hash. The rest of half a second is for getting here and back.
const LONGEST_HOLD: Duration = Duration::from_millis(450);
/// A file that is opened this often has no more to tell that is worth the wait.
const MOST_OPENS: u32 = 5000;

/// Once this many outsiders have been held, their mounts are ignored for a while.
const CROWD: u32 = 200;
/// For no longer, because a blocking group's mark on a mount, even one that ignores, slows every read there.
const RESPITE: Duration = Duration::from_secs(1);

pub enum News {
    /// Outsiders keep coming. The answer is `ignore_mount`.
    Crowded,
    /// The open is held until this is dropped.
    Hashed { index: usize, digest: Digest, first: bool, _hold: Option<Sender<()>> },
    /// The gate gave up, and holds nobody any more.
    Closed(io::Error),
}

/// What the gate knows of one named file.
#[derive(Default)]
struct Named {
    unopened: bool,
    /// The file's stamp when it was last hashed.
    hashed: Option<String>,
    ranges: Ranges,
    opens: u32,
}

#[derive(Default)]
struct State {
    by_inode: HashMap<(u64, u64), Vec<usize>>,
    files: HashMap<usize, Named>,
    programs: HashMap<(usize, i32), String>,
    excused: HashSet<i32>,
    outsiders: u32,
    /// When the first of the mounts that are now ignored was marked.
    ignoring_since: Option<Instant>,
    /// Gone once the worker has returned. Each hash in progress holds a copy.
    news: Option<Sender<News>>,
}

/// What the gate's threads and the main loop share.
#[derive(Clone)]
struct Shared {
    state: Arc<Mutex<State>>,
    /// Held while descriptor numbers are given out or given back, since an answer names its event by number.
    numbers: Arc<Mutex<()>>,
    group: Weak<Group>,
    bell: Bell,
}

pub struct Gate {
    shared: Shared,
    news: Receiver<News>,
}

impl Gate {
    /// Where the kernel gives no blocking group, the gate only beats.
    pub fn open(heartbeat: UnixStream, bell: Bell) -> io::Result<Self> {
        let flags = FAN_CLASS_PRE_CONTENT | FAN_REPORT_TID | FAN_UNLIMITED_QUEUE | FAN_UNLIMITED_MARKS;
        let (group, (sender, news)) = (Group::new(flags).ok().map(Arc::new), mpsc::channel());
        let state = Arc::new(Mutex::new(State { news: Some(sender), ..State::default() }));
        let shared = Shared {
            state,
            numbers: Arc::default(),
            group: group.as_ref().map_or_else(Weak::new, Arc::downgrade),
            bell,
        };
        let keeper = shared.clone();
        // The first beat arms the watchdog, and must come before the first mark.
        (&heartbeat).write_all(&[0])?;
        spawn(move || keeper.keep(group, heartbeat))?;
        Ok(Self { shared, news })
    }

    /// Marks the file that is at `path` now. Ranges are counted only if no descriptor for it can be open.
    pub fn arm(&self, index: usize, path: &Path, unopened: bool, count_ranges: bool) {
        let mut named = Named { unopened, ..Named::default() };
        // O_PATH pins the inode, raises no event, and cannot be led elsewhere by a symlink.
        let pinned = File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path).ok();
        let target = pinned.as_ref().and_then(|file| Some((procfs::through(file), file.metadata().ok()?)));
        let (Some(group), Some((through, metadata))) = (self.shared.group.upgrade(), target.filter(|t| t.1.is_file()))
        else {
            return drop(locked(&self.shared.state).files.insert(index, named));
        };
        let mut state = locked(&self.shared.state);
        named.unopened &= state.files.get(&index).is_none_or(|before| before.unopened);
        // Apart from the open mark, because where ranges are not supported both would fail.
        if count_ranges && group.mark(FAN_MARK_ADD, FAN_PRE_ACCESS, &through).is_ok() {
            named.ranges = Ranges::Counting(Vec::new(), 0);
        }
        if group.mark(FAN_MARK_ADD, FAN_OPEN_PERM, &through).is_err() {
            named.unopened = false;
        }
        state.files.insert(index, named);
        let sharing = state.by_inode.entry(files::inode(&metadata)).or_default();
        if !sharing.contains(&index) {
            sharing.push(index);
        }
    }

    /// The worker has a descriptor for this file that the gate never saw.
    pub fn opened_already(&self, index: usize) {
        locked(&self.shared.state).files.insert(index, Named::default());
    }

    /// The file has a new version, to which the ranges so far say nothing.
    pub fn forget_ranges(&self, index: usize) {
        locked(&self.shared.state).files.entry(index).or_default().ranges = Ranges::Unknown;
    }

    pub fn ignore_mount(&self, path: &Path) {
        if let Some(group) = self.shared.group.upgrade() {
            drop(group.mark(IGNORE_MOUNT, FAN_OPEN_PERM, path));
            drop(group.mark(IGNORE_MOUNT, FAN_PRE_ACCESS, path));
            locked(&self.shared.state).ignoring_since.get_or_insert_with(Instant::now);
        }
    }

    pub fn set_excused(&self, excused: &HashSet<i32>) {
        locked(&self.shared.state).excused.clone_from(excused);
    }

    pub fn take_program(&self, index: usize, pid: i32) -> Option<String> {
        locked(&self.shared.state).programs.remove(&(index, pid))
    }

    /// Hashes a file that the worker opened before its mark was set.
    pub fn hash_afterwards(&self, index: usize, path: &Path) {
        let mut state = locked(&self.shared.state);
        let (Some(news), Some(named)) = (state.news.clone(), state.files.get_mut(&index)) else { return };
        named.hashed = path.symlink_metadata().ok().as_ref().map(files::stamp);
        let (due, stamp) =
            (vec![(index, std::mem::take(&mut named.unopened))], named.hashed.clone().unwrap_or_default());
        let (shared, path) = (self.shared.clone(), path.to_owned());
        drop(spawn(move || {
            if let Ok((file, _)) = files::open_regular(&path) {
                shared.hash(file, &stamp, &due, &news, None);
            }
        }));
    }

    pub fn news(&self) -> Vec<News> {
        self.news.try_iter().collect()
    }

    /// Starts no more hashes, and waits a while for those in progress.
    pub fn last_news(&mut self) -> Vec<News> {
        locked(&self.shared.state).news = None;
        let deadline = Instant::now() + LONGEST_ANSWER * 2 / 3;
        std::iter::from_fn(|| self.news.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()).collect()
    }

    /// The ranges of each file that was opened, where they are known.
    pub fn ranges(&self) -> Vec<(usize, Vec<[u64; 2]>)> {
        let state = locked(&self.shared.state);
        let opened = state.files.iter().filter(|(_, named)| named.opens > 0 && self.shared.group.strong_count() > 0);
        let mut all: Vec<_> = opened.filter_map(|(index, named)| Some((*index, named.ranges.known()?))).collect();
        all.sort();
        all
    }
}

impl Shared {
    /// The gate's thread.
    fn keep(&self, mut group: Option<Arc<Group>>, mut heartbeat: UnixStream) {
        let mut last_beat = Instant::now();
        loop {
            match group.as_deref().map(|group| self.serve(group)) {
                Some(Ok(())) => {}
                Some(Err(e)) => {
                    locked(&self.state).news.iter().zip([e]).for_each(|(news, e)| drop(news.send(News::Closed(e))));
                    self.bell.ring();
                    group = None;
                }
                None => thread::sleep(PULSE),
            }
            if last_beat.elapsed() >= PULSE {
                let _ = heartbeat.write(&[0]);
                last_beat = Instant::now();
                let is_over = locked(&self.state).ignoring_since.take_if(|since| since.elapsed() > RESPITE).is_some();
                if let Some(group) = group.as_ref().filter(|_| is_over) {
                    drop(group.mark(FAN_MARK_FLUSH | FAN_MARK_MOUNT, 0, Path::new("/")));
                }
            }
        }
    }

    fn serve(&self, group: &Group) -> io::Result<()> {
        match poll(&mut [PollFd::new(group.as_fd(), PollFlags::POLLIN)], PULSE.try_into().unwrap_or(PollTimeout::ZERO))
        {
            Ok(0) | Err(nix::Error::EINTR) => return Ok(()),
            Ok(_) => {}
            // poll refuses more descriptors than the limit allows.
            Err(_) => return Err(io::Error::from_raw_os_error(libc::EMFILE)),
        }
        let held = {
            let _numbers = locked(&self.numbers);
            // If an event cannot be given a descriptor, the kernel fails the worker's open. Closing the gate does not.
            drop((0..6).map(|_| group.as_fd().try_clone_to_owned()).collect::<io::Result<Vec<_>>>()?);
            group.read_held()?
        };
        held.into_iter().try_for_each(|held| self.meet(group, held))
    }

    fn meet(&self, group: &Group, held: Held) -> io::Result<()> {
        let pid =
            Some(held.thread).filter(|thread| *thread != 0).map(|thread| procfs::process_of(thread).unwrap_or(thread));
        let (metadata, mut state) = (held.file.metadata()?, locked(&self.state));
        let worker = pid.filter(|pid| *pid != nix::unistd::getpid().as_raw() && !state.excused.contains(pid));
        let indices = worker.and_then(|_| state.by_inode.get(&files::inode(&metadata)).cloned()).unwrap_or_default();
        state.outsiders += u32::from(pid.is_none());
        if state.outsiders == CROWD {
            state.outsiders = 0;
            state.news.iter().for_each(|news| drop(news.send(News::Crowded)));
            self.bell.ring();
        }
        let (stamp, mut due) = (files::stamp(&metadata), Vec::new());
        for index in indices {
            let named = state.files.entry(index).or_default();
            let spent = if held.mask & FAN_OPEN_PERM == 0 {
                named.ranges.add(held.range, metadata.len(), || in_exact_call(held.thread));
                (!named.ranges.is_counting()).then_some(FAN_PRE_ACCESS)
            } else {
                named.opens += 1;
                let before = named.hashed.replace(stamp.clone());
                if before.as_ref() != Some(&stamp) {
                    // The mark may be off, and a file that has changed may have grown.
                    if before.is_some() && !named.ranges.is_counting() {
                        named.ranges = Ranges::Unknown;
                    }
                    due.push((index, std::mem::take(&mut named.unopened)));
                }
                let spent = (named.opens >= MOST_OPENS).then_some(FAN_OPEN_PERM);
                let program = |pid| Some(((index, pid), procfs::program(format!("/proc/{pid}").as_ref())?));
                state.programs.extend(worker.and_then(program));
                spent
            };
            if let Some(mask) = spent {
                self.unmark(group, mask, &held.file, &mut state, files::inode(&metadata));
            }
        }
        match state.news.clone().filter(|_| !due.is_empty()) {
            Some(news) => self.hold(held.file, stamp, due, news),
            None => self.release(held.file),
        }
    }

    fn unmark(&self, group: &Group, mask: u64, file: &File, state: &mut State, inode: (u64, u64)) {
        let sharing = state.by_inode.get(&inode).into_iter().flatten();
        let counting = sharing.filter_map(|index| state.files.get(index)).any(|named| named.ranges.is_counting());
        if mask != FAN_PRE_ACCESS || !counting {
            drop(group.mark(FAN_MARK_REMOVE, mask, &procfs::through(file)));
        }
    }

    /// Lets a held reader go on. Our descriptor is closed first, or it would refuse the reader a lease.
    fn release(&self, file: File) -> io::Result<()> {
        let (_numbers, number) = (locked(&self.numbers), file.as_raw_fd());
        drop(file);
        match self.group.upgrade().map(|group| group.allow(number)) {
            // The reader was killed while it waited.
            Some(Err(e)) if e.kind() != io::ErrorKind::NotFound => Err(e),
            _ => Ok(()),
        }
    }

    /// Hashes through the event's descriptor, and lets the open go when the hash is recorded or the time is up.
    fn hold(&self, file: File, stamp: String, due: Vec<(usize, bool)>, news: Sender<News>) -> io::Result<()> {
        let (hold, released) = mpsc::channel::<()>();
        let (hasher, waiter, copy) = (self.clone(), self.clone(), file.try_clone()?);
        spawn(move || hasher.hash(copy, &stamp, &due, &news, Some(hold)))?;
        spawn(move || {
            let _ = released.recv_timeout(LONGEST_HOLD);
            drop(waiter.release(file));
        })
    }

    /// A digest counts only if the file stayed the same from the open until the end of the hash.
    fn hash(&self, file: File, stamp: &str, due: &[(usize, bool)], news: &Sender<News>, hold: Option<Sender<()>>) {
        let measured = hash::measure(&file, &mut hash::Buffer::default(), |_| Ok(()));
        let steady = file.metadata().is_ok_and(|now| files::stamp(&now) == stamp);
        drop(file);
        if let (Ok(measure), true) = (measured, steady) {
            for &(index, first) in due {
                drop(news.send(News::Hashed { index, digest: measure.digest, first, _hold: hold.clone() }));
            }
            self.bell.ring();
        }
    }
}
