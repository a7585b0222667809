//! How other processes talk to a run's observer: one JSON value a line, over a Unix socket.

pub mod outer_runs;
pub mod shared_watcher;

use std::{
    io,
    io::{BufRead, BufReader, Read, Write},
    net::Shutdown,
    os::{
        fd::{AsRawFd, RawFd},
        unix::net::UnixStream,
    },
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sidelight_profile::{
    StoredPath,
    event::{HashVerify, Line},
    limits,
    vocabulary::Attribution,
};

use crate::{
    seal::{SealRequest, Supply},
    store::live,
};

/// An observer that says nothing for this long has stalled.
pub const STALL_TIMEOUT: Duration = Duration::from_millis(800);
/// An observer whose main loop takes this long over a request is stuck in a filesystem, whatever it says.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// How often a working observer says so.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(100);

/// A run outlives an upgrade. Raise this with any change to a message, or to the hooks' state.
pub const VERSION: u32 = 3;

/// Between two versions only the greeting and the exemption are used, so their serialized forms must stay.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Hello,
    /// The peer is Sidelight, so its opens are not the worker's until it hangs up.
    #[serde(rename = "Excuse")]
    Exempt,
    /// This handoff is on disk. Watch its files.
    Handoff(u32),
    HashVerify(StoredPath),
    /// A subagent starts, is told more or stops. Account for these files, and record each open anew from here.
    Checkpoint(Vec<StoredPath>),
    /// Without root, only the observer's own opens can be told from the worker's.
    Seal(SealRequest),
    /// Other work that opens files, for the same reason. The wrapper has told the observer how to do it.
    Delegate(serde_json::Value),
    /// To the shared watcher: the digest that this file has now.
    Digest(StoredPath),
    /// From the wrapper: what can be watched?
    Prepare,
    /// From the wrapper: the stream exists.
    Begin,
    /// From the wrapper: the worker has returned, and its reports name these files.
    Finish(Vec<StoredPath>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Busy,
    Done,
    Failed(String),
    Hello(Hello),
    Hashed(HashVerify),
    /// How many events the stream holds.
    Checkpoint(usize),
    Sealed(Supply),
    DelegateDone(serde_json::Value),
    Digest(Option<sidelight_profile::Digest>),
    Prepared(Prepared),
    /// How many of the worker's processes live on and what they wrote, where the observer can tell.
    Finished(Option<u32>, Writes),
}

#[derive(Serialize, Deserialize)]
pub struct Hello {
    #[serde(default)]
    pub version: u32,
    /// Whether the peer is one of the worker's processes.
    pub inside: bool,
    pub attribution: Option<Attribution>,
    /// The sockets of the runs that this one is nested in.
    #[serde(rename = "enclosing")]
    pub outer_runs: Vec<StoredPath>,
}

impl Hello {
    pub fn is_of_this_version(&self) -> bool {
        self.version == VERSION
    }

    /// Whether other processes must have it open files for them, as it cannot tell their opens from its worker's.
    fn must_open_for_others(&self) -> bool {
        self.is_of_this_version() && self.attribution == Some(Attribution::Anyone)
    }
}

/// What the observer can see, as the first lines of its stream.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    pub attribution: Option<Attribution>,
    pub lines: Vec<Line>,
}

/// The watched paths at which the worker's processes put something.
#[derive(Default, Serialize, Deserialize)]
pub struct Writes {
    /// The worker wrote these files, under this name or an earlier one.
    pub written: std::collections::BTreeSet<StoredPath>,
    /// It had these files open for writing, or moved these files or folders here. Only their times tell whether they are new.
    pub touched: std::collections::BTreeSet<StoredPath>,
    /// Whether there were too many to remember.
    pub is_cut_short: bool,
}

/// One end of a connection.
pub struct Wire(BufReader<UnixStream>);

impl Wire {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.get_mut().write_all(&line)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        let mut limited = self.0.by_ref().take(limits::RECORD_BYTES as u64);
        if limited.read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(serde_json::from_slice(&line)?)
    }
}

impl AsRawFd for Wire {
    fn as_raw_fd(&self) -> RawFd {
        self.0.get_ref().as_raw_fd()
    }
}

/// A connection to an observer. No call waits on one that has stalled.
pub struct Client(Wire);

impl Client {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(STALL_TIMEOUT))?;
        stream.set_write_timeout(Some(STALL_TIMEOUT))?;
        Ok(Self(Wire::new(stream)))
    }

    /// Greets the observer at `socket`, if one answers there.
    pub fn greet(socket: &Path) -> Option<(Self, Hello)> {
        let mut client = Self::new(live::connect(socket).ok()?).ok()?;
        let Ok(Reply::Hello(hello)) = client.ask(&Request::Hello) else {
            tracing::warn!(?socket, "an observer is there, and does not answer");
            return None;
        };
        Some((client, hello))
    }

    /// Ends the connection, even if a child of this process has a copy of it.
    pub fn hang_up(&self) -> io::Result<()> {
        self.0.0.get_ref().shutdown(Shutdown::Both)
    }

    pub fn ask(&mut self, request: &Request) -> Result<Reply> {
        const LOST: &str = "the observer does not answer";
        self.0.send(request).ok().context(LOST)?;
        let asked_at = Instant::now();
        // These take as long as the files are large.
        let has_no_timeout = matches!(
            request,
            Request::Prepare
                | Request::Seal(_)
                | Request::Delegate(_)
                | Request::HashVerify(_)
                | Request::Digest(_)
        );
        loop {
            match self.0.receive().ok().context(LOST)? {
                Reply::Busy => ensure!(has_no_timeout || asked_at.elapsed() < ANSWER_TIMEOUT, LOST),
                Reply::Failed(cause) => bail!(cause),
                reply => return Ok(reply),
            }
        }
    }
}
