//! The watcher that a store's runs without root share.
//!
//! The kernel makes an event for each group that marks a folder, so with a group for each run, every open would cost
//! as many events as there are runs. This process holds one group for each filesystem. An observer sets its own marks
//! in that group, and takes the events from here: `feed` is this end of that, and `subscription` is the observer's.

mod feed;
mod subscription;

use std::{
    collections::{HashMap, hash_map::Entry},
    io,
    io::Write,
    os::{
        fd::{AsFd, AsRawFd},
        unix::net::{UnixListener, UnixStream},
    },
    path::PathBuf,
    sync::{Arc, Mutex, atomic::Ordering::SeqCst, mpsc},
    thread,
};

use anyhow::{Context, Result};
use feed::Feed;
use nix::sys::signal::SigSet;
use serde_json::Value;
use subscription::read_bytes;
pub use subscription::{Loss, Subscription};

use crate::{
    control::{HEARTBEAT_INTERVAL, Request, Wire, shared_watcher::Purpose},
    observer::{reading::FileOpener, server},
    os,
    os::{files, log::LogFailure, parallel::locked, procfs},
    sys::{process, threads},
};

struct Watcher {
    socket: PathBuf,
    socket_inode: (u64, u64),
    opener: FileOpener,
    /// How many wrappers are connected.
    members: Mutex<usize>,
    /// By the number that observers give a filesystem.
    feeds: Mutex<HashMap<u64, Arc<Feed>>>,
}

/// Runs as the shared watcher. Its standard input listens at `socket`, and its standard output leads to the first wrapper.
pub fn serve(socket: PathBuf, run_delegated: fn(Value) -> Result<Value>) -> Result<()> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let first_member = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let socket_inode = files::inode(&socket.metadata()?);
    // Other runs rely on it, so it must not end with the first run's terminal or its tree of processes.
    SigSet::all().thread_block()?;
    nix::unistd::setsid()?;
    procfs::set_name(procfs::SHARED_WATCHER_NAME);
    process::leave_parent()?;
    os::process::keep_only_descriptors(&[listener.as_raw_fd(), first_member.as_raw_fd()]);
    os::process::raise_descriptor_limit();

    let watcher = Arc::new(Watcher {
        socket,
        socket_inode,
        opener: FileOpener {
            run_delegated,
            shared_watcher: None,
        },
        members: Mutex::new(1),
        feeds: Mutex::default(),
    });
    let for_first = watcher.clone();
    threads::spawn(move || for_first.await_departure(first_member))?;
    for stream in listener.incoming() {
        let watcher = watcher.clone();
        let started = stream.and_then(|stream| {
            threads::spawn(move || {
                watcher
                    .serve_connection(stream)
                    .log_failure("a connection to the shared watcher failed")
            })
        });
        if started.is_err() {
            // Out of descriptors or threads. Callers time out meanwhile, and then watch by themselves.
            thread::sleep(HEARTBEAT_INTERVAL);
        }
    }
    Ok(())
}

impl Watcher {
    fn serve_connection(&self, mut stream: UnixStream) -> Result<()> {
        let [purpose] = read_bytes(&mut stream)?;
        match Purpose::from_repr(purpose).context("its purpose is unknown")? {
            Purpose::Membership => {
                *locked(&self.members) += 1;
                stream
                    .write_all(&[0])
                    .log_failure("a wrapper has gone before its welcome");
                self.await_departure(stream);
            }
            Purpose::Events => {
                let filesystem = u64::from_ne_bytes(read_bytes(&mut stream)?);
                self.feed(filesystem)?.serve(stream)?;
            }
            Purpose::Reading => self.read_for(Wire::new(stream))?,
        }
        Ok(())
    }

    fn read_for(&self, mut peer: Wire) -> io::Result<()> {
        let request = peer.receive()?;
        let is_cancelled = match &request {
            Request::Seal(seal) => seal.is_cancelled.clone(),
            _ => Arc::default(),
        };
        let (reply, answer) = mpsc::channel();
        let opener = self.opener.clone();
        server::answer_on_thread(reply, move || opener.answer(request));
        let relayed = server::relay(&mut peer, &answer);
        is_cancelled.store(relayed.is_err(), SeqCst);
        relayed
    }

    fn feed(&self, filesystem: u64) -> io::Result<Arc<Feed>> {
        match locked(&self.feeds).entry(filesystem) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(place) => Ok(place.insert(Feed::start()?).clone()),
        }
    }

    /// When the last wrapper hangs up or dies, this process ends.
    fn await_departure(&self, mut member: UnixStream) {
        io::copy(&mut member, &mut io::sink()).log_failure("a wrapper's connection broke");
        // The lock is held to the end, so that no wrapper is welcomed in between.
        let mut members = locked(&self.members);
        *members -= 1;
        if *members > 0 {
            return;
        }
        // A wrapper that got no answer in time may have put another watcher's socket there.
        if self
            .socket
            .metadata()
            .is_ok_and(|now| files::inode(&now) == self.socket_inode)
        {
            files::remove_if_present(&self.socket)
                .log_failure("cannot remove the shared watcher's socket");
        }
        // The wrapper need not wait while the kernel frees the marks.
        drop(member);
        std::process::exit(0);
    }
}
