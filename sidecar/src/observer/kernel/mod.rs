//! Observation through fanotify.
//!
//! `marks` sets the watches, `batch` reads the events, and `recording` turns them into lines of the stream.
//! With root, `gate` holds opens of named inputs to hash them, and `foreign_mounts` keeps outsiders' events away.
//! `by_descriptor` serves root where fanotify cannot name files, and `unsure` checks the watches that can fail with no event.

mod aliases;
mod batch;
mod by_descriptor;
mod file_events;
mod folders;
mod foreign_mounts;
mod gate;
mod keys;
mod letter_case;
mod marks;
mod mounts;
mod names;
mod recording;
pub mod shared;
mod supplied;
mod unsure;
mod volumes;
mod writes;

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, RawFd},
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
};

use file_events::RunHistory;
use foreign_mounts::ForeignMounts;
use gate::Gate;
use keys::{HashKey, KeySet};
use nix::time::ClockId;
use sidelight_profile::{
    StoredPath,
    event::{ByteRanges, Event, Gap, HashCheck, HashVerify, Mark, PathGap, Place},
    record::Handoff,
    vocabulary::{Attribution, Trigger},
};
use supplied::SuppliedFiles;
use volumes::{EventSource, Volume, Volumes};

use super::{
    config::{Amount, WatchScope},
    journal::Journal,
    server::Waker,
};
use crate::{
    os::{message, procfs},
    sys::fanotify::Group,
    task::gap::GapReason,
};

/// What the observer may use.
pub struct FanotifyAccess {
    group: Group,
    gate_group: Option<Group>,
    /// Present when the worker has namespaces of its own, and the observer is inside them with root's rights.
    pub host_links: Option<HostLinks>,
}

/// The observer's links to what lies outside the worker's namespaces.
pub struct HostLinks {
    pub host_root: File,
    pub host_proc: File,
    /// To the namespace's init, which kills an observer whose heartbeat stops.
    pub heartbeat: UnixStream,
}

impl FanotifyAccess {
    /// Fails without CAP_SYS_ADMIN.
    pub fn privileged() -> io::Result<Self> {
        Ok(Self {
            group: Group::for_notification(true)?,
            gate_group: None,
            host_links: None,
        })
    }

    pub fn unprivileged() -> Result<Self, Gap> {
        match Group::for_notification(false) {
            Ok(group) => Ok(Self {
                group,
                gate_group: None,
                host_links: None,
            }),
            Err(error) if error.raw_os_error() == Some(libc::EMFILE) => Err(failure(error)),
            Err(error) => Err(GapReason::FanotifyRefused.gap(format!(
                "the kernel refused fanotify: {}",
                message::cause(&error.into())
            ))),
        }
    }

    /// Call this before a thread starts. With threads, the kernel takes milliseconds to make room for a high descriptor.
    pub fn open_gate_group(&mut self) {
        if self.is_in_namespaces() {
            self.gate_group = Group::for_permission().ok();
        }
    }

    pub fn is_in_namespaces(&self) -> bool {
        self.host_links.is_some()
    }

    pub fn descriptors(&self) -> Vec<RawFd> {
        let links = self.host_links.iter().flat_map(|links| {
            [
                links.host_root.as_fd(),
                links.host_proc.as_fd(),
                links.heartbeat.as_fd(),
            ]
        });
        links
            .chain([self.group.as_fd()])
            .map(|fd| fd.as_raw_fd())
            .collect()
    }
}

/// The gap that a refused call leaves.
fn failure(error: io::Error) -> Gap {
    let (reason, detail) = match error.raw_os_error() {
        Some(libc::ENOSPC) => (
            GapReason::OutOfMarks,
            "fanotify marks ran out; raise fs.fanotify.max_user_marks (with root, fs.inotify.max_user_watches)",
        ),
        Some(libc::EMFILE | libc::ENFILE) => (
            GapReason::OutOfDescriptors,
            "descriptors or fanotify groups ran out; see `ulimit -n` and fs.fanotify.max_user_groups",
        ),
        Some(errno) if volumes::CANNOT_NAME_FILES.contains(&errno) => (
            GapReason::UnsupportedFilesystem,
            "fanotify cannot name files on this filesystem",
        ),
        None if error.kind() == io::ErrorKind::Unsupported => {
            return GapReason::UnsupportedFilesystem.gap(error.to_string());
        }
        _ => return GapReason::CannotWatch.gap(message::cause(&error.into())),
    };
    reason.gap(detail)
}

pub struct Kernel {
    volumes: Volumes,
    supplied: SuppliedFiles,
    /// The files that `unsure` checks, each with its stamp at the start of its watch. One whose name was taken has none.
    unsure: BTreeMap<usize, Option<String>>,
    history: RunHistory,
    write_tracker: writes::WriteTracker,
    /// Present when opens are attributed to the worker.
    gate: Option<Gate>,
    foreign_mounts: Option<ForeignMounts>,
    mounts: Vec<mounts::Mount>,
    aliases: Vec<mounts::Alias>,
    /// The folders under which every open is recorded, and those under them that are left out.
    roots: Vec<PathBuf>,
    own: Vec<PathBuf>,
    /// The tops of the trees whose folders are marked one by one. Nothing tells when one of these is swapped.
    tops: Vec<(PathBuf, HashKey)>,
    /// Each symlink that leads to a supplied file, its stamp, and that file.
    links: Vec<(PathBuf, Option<String>, PathBuf)>,
    /// The supplied folders.
    trees: Vec<PathBuf>,
    /// The paths that a folder may or may not have for the rest of this batch.
    unsettled: Vec<PathBuf>,
    exempt: HashSet<i32>,
    /// Counts handoffs and checkpoints. An open is recorded once in each period.
    period: u32,
    /// The gaps and path changes written so far.
    gaps_written: KeySet,
    /// The watched paths from which a file or a symlink was removed or moved away, in any letter case.
    removed: KeySet,
    /// The folders for which it is known what a name in another letter case leads to.
    case_checked: KeySet,
    pid: i32,
    /// Seconds and nanoseconds, by the clock that dates files.
    started: (i64, i64),
}

impl Kernel {
    pub fn start(
        access: FanotifyAccess,
        scope: &WatchScope,
        handoff: &Handoff,
        waker: Waker,
        journal: &mut Journal,
    ) -> Result<Self, Gap> {
        let mut gate = None;
        let mut foreign_mounts = None;
        let privileged = access.host_links.is_some();
        if let Some(links) = access.host_links {
            gate = Some(Gate::open(access.gate_group, links.heartbeat, waker).map_err(failure)?);
            // An inherited folder leads the worker back to the host's mounts.
            let host_is_foreign = !scope.inherited.iter().any(|file| file.metadata.is_dir());
            let host_root = host_is_foreign.then_some(links.host_root);
            foreign_mounts = Some(ForeignMounts::new(host_root, links.host_proc));
        }
        let mut kernel = Self {
            volumes: Volumes::new(access.group, privileged, scope.shared_watcher.clone()),
            supplied: SuppliedFiles::default(),
            unsure: Default::default(),
            history: RunHistory::default(),
            write_tracker: Default::default(),
            gate,
            foreign_mounts,
            mounts: mounts::table().map_err(failure)?,
            aliases: Vec::new(),
            roots: scope.watch.clone(),
            own: scope.own.clone(),
            tops: Vec::new(),
            links: Vec::new(),
            trees: Vec::new(),
            unsettled: Vec::new(),
            exempt: HashSet::new(),
            period: 0,
            gaps_written: KeySet::default(),
            removed: KeySet::default(),
            case_checked: KeySet::default(),
            pid: nix::unistd::getpid().as_raw(),
            started: ClockId::CLOCK_REALTIME_COARSE
                .now()
                .map_or((0, 0), |now| (now.tv_sec() as _, now.tv_nsec() as _)),
        };
        // Supplied files come first, in case marks run out.
        kernel.watch_handoff(handoff, false, journal);
        kernel.watch_roots(journal);
        kernel.check_aliases(journal);
        kernel.ignore_hosts_mounts();
        journal.add(Event::Handoff(Mark::new(handoff.number)));
        journal.add(Event::Start);
        for file in &scope.inherited {
            if file.metadata.is_file() {
                kernel.inherit(file, journal);
            }
        }
        Ok(kernel)
    }

    pub fn attribution(&self) -> Attribution {
        if self.gate.is_some() {
            Attribution::Worker
        } else {
            Attribution::Anyone
        }
    }

    pub fn groups(&self) -> Vec<BorrowedFd<'_>> {
        self.volumes.all.iter().flat_map(Volume::queues).collect()
    }

    fn subscriptions(&self) -> impl Iterator<Item = &shared::Subscription> {
        let volumes = self.volumes.all.iter();
        volumes.filter_map(|volume| match &volume.source {
            EventSource::SharedWatcher(watcher) if watcher.is_alive() => Some(watcher),
            _ => None,
        })
    }

    pub fn has_shared_watcher(&self) -> bool {
        self.subscriptions().next().is_some()
    }

    /// How many batch intervals to wait between batches. It is 1 unless other runs get the same events.
    pub fn pause(&self) -> u32 {
        let pauses = self.subscriptions().map(|subscription| subscription.pause);
        pauses.max().unwrap_or(1)
    }

    pub fn set_exempt(&mut self, exempt: &HashSet<i32>) {
        self.exempt.clone_from(exempt);
        if let Some(gate) = &self.gate {
            gate.set_exempt(exempt);
        }
    }

    pub fn follow_up(&mut self, handoff: &Handoff, journal: &mut Journal) {
        if let Ok(table) = mounts::table() {
            self.check_mounts(table, journal);
        }
        // A mark that is set again would hide that it had been lost.
        self.check_unsure(journal);
        let is_named = |key| {
            self.supplied
                .at(key)
                .is_some_and(|index| self.supplied.named.contains_key(&index))
        };
        let keys = handoff
            .items
            .iter()
            .map(|item| keys::of_path(&item.file.path));
        let newly_named: Vec<HashKey> = keys.filter(|key| !is_named(*key)).collect();
        self.watch_handoff(handoff, true, journal);
        self.check_aliases(journal);
        self.ignore_hosts_mounts();
        self.drain(Amount::All, journal);
        // An open that slipped in ahead of its mark gave a descriptor whose reads raise no event.
        let opened = newly_named
            .into_iter()
            .filter(|key| self.history.was_opened(*key));
        for index in opened.filter_map(|key| self.supplied.at(key)) {
            if let Some(gate) = &self.gate {
                gate.opened_already(index);
            }
        }
        journal.add(Event::Handoff(Mark::new(handoff.number)));
        self.period += 1;
    }

    /// The processes in the worker's namespace, other than init and the observer.
    pub fn left_running(&self) -> Option<u32> {
        // With no gate there is no namespace, and /proc lists the whole machine.
        self.gate.as_ref()?;
        let mut pids = procfs::pids("/proc".as_ref());
        pids.retain(|pid| ![1, self.pid].contains(pid) && procfs::is_left_running(*pid));
        Some(pids.len() as u32)
    }

    pub fn finish(&mut self, reported: &[StoredPath], journal: &mut Journal) {
        for event in self
            .gate
            .as_mut()
            .map(Gate::last_events)
            .unwrap_or_default()
        {
            self.record_gate_event(event, journal);
        }
        for (index, ranges) in self.gate.as_ref().map(Gate::ranges).unwrap_or_default() {
            let path = self.supplied.path(index);
            journal.add(Event::ByteRanges(ByteRanges::new(path, ranges)));
        }
        self.checkpoint(reported, journal);
    }

    pub fn take_writes(&mut self) -> crate::control::Writes {
        std::mem::take(&mut self.write_tracker.writes)
    }

    /// Records a gap for all that may have been missed so far. Each open is recorded anew after this.
    pub fn checkpoint(&mut self, reported: &[StoredPath], journal: &mut Journal) {
        self.period += 1;
        self.check_unsure(journal);
        for path in reported {
            if self.is_watched(path) && self.supplied.at(keys::of_path(path)).is_none() {
                self.account_for_other_names(path, journal);
            }
        }
        self.check_tops(journal);
        match mounts::table() {
            Ok(table) => self.check_mounts(table, journal),
            Err(error) => self.gap(None, failure(error), journal),
        }
    }

    fn record_gate_event(&mut self, event: gate::GateEvent, journal: &mut Journal) {
        match event {
            gate::GateEvent::Hashed { due, digest, .. } => {
                if let Some(file) = self.supplied.named.get(&due.index) {
                    // A write through a mapping need not move the file's times, so it may have come after the open.
                    let trigger = if due.is_put_off && digest != file.digest {
                        Trigger::Return
                    } else {
                        Trigger::Open
                    };
                    let check = HashCheck::new(trigger, Some(digest), file.digest);
                    let mut verify = HashVerify::new(&file.path, check);
                    verify.first_open = due.is_first_open && trigger == Trigger::Open;
                    journal.add(Event::HashVerify(verify));
                }
            }
            gate::GateEvent::ManyOutsiders => self.let_outsiders_past_the_gate(),
            gate::GateEvent::Closed(error) => self.gap(None, failure(error), journal),
        }
    }

    fn is_watched(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
            && !self.own.iter().any(|own| path.starts_with(own))
    }

    /// Records, once, that `path` or everything was not watched.
    fn gap(&mut self, path: Option<&Path>, gap: Gap, journal: &mut Journal) {
        let place = path.map(keys::of_path).unwrap_or_default();
        if self
            .gaps_written
            .insert(keys::of_fact(place, &gap.reason, [0, 0]))
        {
            journal.add(match path {
                Some(path) => Event::PathGap(PathGap::new(path, gap)),
                None => Event::Gap(gap),
            });
        }
    }

    /// Records, once, that a watch by name may miss opens of `path`. Supplied files are followed by inode too.
    fn path_change(&mut self, path: &Path, journal: &mut Journal) {
        let is_inside = self.roots.iter().any(|root| path.starts_with(root))
            && !self.own.iter().any(|own| within(path, own));
        let mut affected = vec![path];
        if !is_inside {
            affected = self.roots.iter().map(PathBuf::as_path).collect();
            affected.retain(|root| root.starts_with(path));
        }
        for path in affected {
            if self.gaps_written.insert(keys::of_path(path)) {
                journal.add(Event::PathChange(Place::new(path)));
            }
        }
    }
}

/// Whether `path` lies under `folder`, and is not the folder itself.
fn within(path: &Path, folder: &Path) -> bool {
    path != folder && path.starts_with(folder)
}
