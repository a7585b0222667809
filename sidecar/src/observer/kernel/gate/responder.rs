//! The gate's state, and its own threads, which answer each held open or read, and hash.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io,
    io::Write,
    os::{
        fd::{AsFd, AsRawFd},
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak, mpsc, mpsc::Sender},
    thread,
    time::{Duration, Instant},
};

use fanotify::low_level::*;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use sidelight_profile::Digest;

use super::ranges::{Ranges, in_exact_call};
use crate::{
    control::HEARTBEAT_INTERVAL,
    observer::server::Waker,
    os::{files, log::LogFailure, parallel::locked, procfs},
    seal::hash,
    sys::{
        fanotify::{DescriptorEvent, Group},
        threads::spawn,
    },
};

/// The longest that an open waits for its hash. The rest of half a second is for getting here and back.
const HOLD_TIMEOUT: Duration = Duration::from_millis(450);
/// The hash of a larger file takes long enough to be noticed, so an open waits for it only if it may find a change.
/// Otherwise it is put off until the return: beside the worker, the hasher's descriptor would refuse it a lease.
const SMALL_FILE_BYTES: u64 = 4 << 20;
/// After this many opens a file's mark is removed, since each open of it has to wait.
const MAX_OPENS: u32 = 5000;

/// Once this many outsiders have been held, their mounts are ignored for a while.
const OUTSIDER_LIMIT: u32 = 200;
/// For no longer, because a blocking group's mark on a mount, even one that ignores, slows every read there.
const IGNORE_PERIOD: Duration = Duration::from_secs(1);

/// Linux 6.14. Older headers lack it.
pub const FAN_PRE_ACCESS: u64 = 0x0010_0000;

pub enum GateEvent {
    /// Many outsiders' opens have been held. The main loop then calls `ignore_mount`.
    ManyOutsiders,
    /// The open is held until this is dropped.
    Hashed {
        due: DueHash,
        digest: Digest,
        _hold: Option<Sender<()>>,
    },
    /// The gate gave up, and holds nobody any more.
    Closed(io::Error),
}

/// A hash that an open calls for.
#[derive(Clone, Copy)]
pub struct DueHash {
    pub index: usize,
    pub is_first_open: bool,
    /// Whether it is made at the return, and not at the open.
    pub is_put_off: bool,
}

/// What the gate knows of one named file.
#[derive(Default)]
pub struct GatedFile {
    pub path: PathBuf,
    pub unopened: bool,
    /// The file's stamp when it was last hashed.
    pub hashed: Option<String>,
    /// Its stamp when its path was first marked.
    pub marked: Option<String>,
    /// The hash that is due for an open with that stamp. It is made at the return, if the stamp is the same then.
    pub put_off: Option<DueHash>,
    /// Once the worker has changed it, a digest at an open says nothing of what was supplied.
    pub is_changed_by_worker: bool,
    pub ranges: Ranges,
    pub opens: u32,
}

#[derive(Default)]
pub struct GateState {
    pub by_inode: HashMap<(u64, u64), Vec<usize>>,
    pub files: HashMap<usize, GatedFile>,
    pub programs: HashMap<(usize, i32), String>,
    pub exempt: HashSet<i32>,
    pub outsiders: u32,
    /// When the first of the mounts that are now ignored was marked.
    pub ignoring_since: Option<Instant>,
    /// Gone once the worker has returned. Each hash in progress holds a copy.
    pub events: Option<Sender<GateEvent>>,
}

/// What the gate's threads and the main loop share.
#[derive(Clone)]
pub struct Responder {
    pub state: Arc<Mutex<GateState>>,
    /// Held while descriptor numbers are given out or given back, since an answer names its event by number.
    pub numbers: Arc<Mutex<()>>,
    pub group: Weak<Group>,
    pub waker: Waker,
}

impl Responder {
    /// The gate's thread. It writes no log, which could make it wait for a disk.
    pub fn respond(&self, mut group: Option<Arc<Group>>, mut heartbeat: UnixStream) {
        let mut last_beat = Instant::now();
        loop {
            if let Some(open_group) = &group {
                if let Err(error) = self.serve(open_group) {
                    self.send(&locked(&self.state), GateEvent::Closed(error));
                    group = None;
                }
            } else {
                thread::sleep(HEARTBEAT_INTERVAL);
            }
            if last_beat.elapsed() < HEARTBEAT_INTERVAL {
                continue;
            }
            // If init has gone, so has the whole namespace.
            let _is_sent = heartbeat.write(&[0]).is_ok();
            last_beat = Instant::now();
            let is_over = locked(&self.state)
                .ignoring_since
                .take_if(|since| since.elapsed() > IGNORE_PERIOD)
                .is_some();
            if is_over && let Some(group) = &group {
                // Marks that stay only slow outsiders' reads.
                let _is_flushed = group
                    .mark(FAN_MARK_FLUSH | FAN_MARK_MOUNT, 0, Path::new("/"))
                    .is_ok();
            }
        }
    }

    /// Does nothing once the worker has returned.
    fn send(&self, state: &GateState, event: GateEvent) {
        if let Some(events) = &state.events
            && events.send(event).is_ok()
        {
            self.waker.wake();
        }
    }

    fn serve(&self, group: &Group) -> io::Result<()> {
        let timeout = HEARTBEAT_INTERVAL.try_into().unwrap_or(PollTimeout::ZERO);
        let mut queue = [PollFd::new(group.as_fd(), PollFlags::POLLIN)];
        match poll(&mut queue, timeout) {
            Ok(0) | Err(nix::Error::EINTR) => return Ok(()),
            Ok(_) => {}
            // poll refuses more descriptors than the limit allows.
            Err(_) => return Err(io::Error::from_raw_os_error(libc::EMFILE)),
        }
        let held = {
            let _numbers = locked(&self.numbers);
            // If an event cannot be given a descriptor, the kernel fails the worker's open. Closing the gate does not.
            let spare_numbers: io::Result<Vec<_>> =
                (0..6).map(|_| group.as_fd().try_clone_to_owned()).collect();
            drop(spare_numbers?);
            group.read_held()?
        };
        for held in held {
            self.answer_event(group, held)?;
        }
        Ok(())
    }

    fn answer_event(&self, group: &Group, held: DescriptorEvent) -> io::Result<()> {
        let metadata = held.file.metadata()?;
        // In the worker's PID namespace an outsider is 0.
        if held.thread == 0 {
            self.count_outsider();
            return self.release(held.file);
        }
        let pid = procfs::process_of(held.thread).unwrap_or(held.thread);
        let mut state = locked(&self.state);
        if pid == nix::unistd::getpid().as_raw() || state.exempt.contains(&pid) {
            return self.release(held.file);
        }
        let inode = files::inode(&metadata);
        let stamp = files::stamp(&metadata);
        let mut due = Vec::new();
        for index in state.by_inode.get(&inode).cloned().unwrap_or_default() {
            let file = state.files.entry(index).or_default();
            if held.mask & FAN_OPEN_PERM == 0 {
                file.ranges
                    .add(held.range, metadata.len(), || in_exact_call(held.thread));
                if !state.is_counting_ranges(inode) {
                    unmark(group, FAN_PRE_ACCESS, &held.file);
                }
                continue;
            }
            if file.note_open(&stamp) {
                let is_as_marked = file.marked.as_ref() == Some(&stamp);
                let hash = DueHash {
                    index,
                    is_first_open: std::mem::take(&mut file.unopened),
                    is_put_off: is_as_marked && metadata.len() > SMALL_FILE_BYTES,
                };
                if hash.is_put_off {
                    file.put_off = Some(hash);
                } else {
                    due.push(hash);
                }
            }
            if file.opens >= MAX_OPENS {
                unmark(group, FAN_OPEN_PERM, &held.file);
            }
            if let Some(program) = procfs::program(format!("/proc/{pid}").as_ref()) {
                state.programs.insert((index, pid), program);
            }
        }
        match state.events.clone() {
            Some(events) if !due.is_empty() => self.hold(held.file, stamp, due, events),
            _ => self.release(held.file),
        }
    }

    fn count_outsider(&self) {
        let mut state = locked(&self.state);
        state.outsiders += 1;
        if state.outsiders == OUTSIDER_LIMIT {
            state.outsiders = 0;
            self.send(&state, GateEvent::ManyOutsiders);
        }
    }

    /// Lets a held reader go on. Our descriptor is closed first, or it would refuse the reader a lease.
    fn release(&self, file: File) -> io::Result<()> {
        let _numbers = locked(&self.numbers);
        let number = file.as_raw_fd();
        drop(file);
        match self.group.upgrade().map(|group| group.allow(number)) {
            // The reader was killed while it waited.
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Hashes through the event's descriptor, and lets the open go when the hash is recorded or the time is up.
    fn hold(
        &self,
        file: File,
        stamp: String,
        due: Vec<DueHash>,
        events: Sender<GateEvent>,
    ) -> io::Result<()> {
        let (hold, released) = mpsc::channel::<()>();
        let hasher = self.clone();
        let waiter = self.clone();
        let copy = file.try_clone()?;
        spawn(move || hasher.hash(copy, &stamp, &due, &events, Some(hold)))?;
        spawn(move || {
            let _hashed_in_time = released.recv_timeout(HOLD_TIMEOUT);
            waiter
                .release(file)
                .log_failure("cannot let a held open go on");
        })
    }

    /// Starts to hash the file that is at `path`, with no open held.
    pub fn hash_path(&self, path: PathBuf, stamp: String, due: DueHash, events: Sender<GateEvent>) {
        let hasher = self.clone();
        let started = spawn(move || {
            if let Ok((file, _)) = files::open_regular(&path) {
                hasher.hash(file, &stamp, &[due], &events, None);
            }
        });
        started.log_failure("cannot hash a file that was opened");
    }

    fn is_changed_by_worker(&self, due: &[DueHash]) -> bool {
        let state = locked(&self.state);
        due.iter()
            .filter_map(|hash| state.files.get(&hash.index))
            .any(|file| file.is_changed_by_worker)
    }

    /// A digest counts only if the file stayed the same from the open until the end of the hash.
    fn hash(
        &self,
        file: File,
        stamp: &str,
        due: &[DueHash],
        events: &Sender<GateEvent>,
        hold: Option<Sender<()>>,
    ) {
        let is_steady = || file.metadata().is_ok_and(|now| files::stamp(&now) == stamp);
        let measured = hash::measure(&file, &mut hash::Buffer::default(), |_| {
            // The event of the worker's own write can come after its next open, which need wait no longer.
            if is_steady() && !self.is_changed_by_worker(due) {
                Ok(())
            } else {
                Err(io::Error::other("the file has changed"))
            }
        });
        let steady = is_steady();
        drop(file);
        if steady && let Ok(measure) = measured {
            for &due in due {
                let hashed = GateEvent::Hashed {
                    due,
                    digest: measure.digest,
                    _hold: hold.clone(),
                };
                events
                    .send(hashed)
                    .log_failure("a hash came after the return");
            }
            self.waker.wake();
        }
    }
}

impl GateState {
    /// Hard links can make several named files share an inode, and so a mark.
    fn is_counting_ranges(&self, inode: (u64, u64)) -> bool {
        let sharing = self.by_inode.get(&inode).into_iter().flatten();
        sharing
            .filter_map(|index| self.files.get(index))
            .any(|file| file.ranges.is_counting())
    }
}

impl GatedFile {
    /// Says whether it must be hashed, because it has not been with this stamp and the change is not the worker's.
    fn note_open(&mut self, stamp: &str) -> bool {
        self.opens += 1;
        let before = self.hashed.replace(stamp.to_owned());
        if before.as_deref() == Some(stamp) {
            return false;
        }
        // The mark may be off, and a file that has changed may have grown.
        if before.is_some() && !self.ranges.is_counting() {
            self.ranges = Ranges::Unknown;
        }
        !self.is_changed_by_worker
    }
}

fn unmark(group: &Group, mask: u64, file: &File) {
    // It fails if an earlier event has removed the mark already.
    let _was_marked = group
        .mark(FAN_MARK_REMOVE, mask, &procfs::through(file))
        .is_ok();
}
