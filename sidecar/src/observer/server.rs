//! The observer's connections. Each has a thread, which passes requests to the main loop and waits for the answer.

use std::{
    io,
    io::{Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::{UnixListener, UnixStream},
    },
    sync::{
        Arc, mpsc,
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use sidelight_profile::event::HashVerify;

use super::config::BATCH_INTERVAL;
use crate::{
    control::{HEARTBEAT_INTERVAL, Reply, Request, Wire},
    os::{log::LogFailure, message},
    sys::threads::spawn,
};

#[derive(Clone, Copy)]
pub enum Peer {
    Wrapper,
    /// Another process, by its pid as the observer sees it.
    Process(i32),
}

pub enum Mail {
    Ask(Peer, Request, Sender<Reply>),
    Gone(Peer),
    /// A requested hash is ready.
    Record(HashVerify, Sender<Reply>),
}

/// Wakes the main loop.
#[derive(Clone)]
pub struct Waker(Arc<UnixStream>);

impl Waker {
    pub fn wake(&self) {
        // A full socket will wake it anyway.
        let _is_full = (&*self.0).write(&[0]).is_err();
    }
}

#[derive(Clone)]
struct MailboxSender(Sender<Mail>, Waker);

impl MailboxSender {
    fn send(&self, incoming: Mail) {
        self.0
            .send(incoming)
            .log_failure("the observer's main loop has ended");
        self.1.wake();
    }
}

pub struct Mailbox {
    incoming: Receiver<Mail>,
    woken: UnixStream,
    sender: MailboxSender,
}

impl Mailbox {
    pub fn open(wrapper: &UnixStream) -> io::Result<Self> {
        let (channel, incoming) = mpsc::channel();
        let (waker, woken) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        woken.set_nonblocking(true)?;
        let sender = MailboxSender(channel, Waker(Arc::new(waker)));
        serve_connection(Peer::Wrapper, wrapper.try_clone()?, sender.clone())?;
        Ok(Self {
            incoming,
            woken,
            sender,
        })
    }

    pub fn waker(&self) -> Waker {
        self.sender.1.clone()
    }

    pub fn listen(&self, listener: &UnixListener) -> io::Result<()> {
        let listener = listener.try_clone()?;
        let sender = self.sender.clone();
        spawn(move || {
            for stream in listener.incoming() {
                let started = stream.and_then(|stream| {
                    serve_connection(Peer::Process(pid_of(&stream)), stream, sender.clone())
                });
                if started.is_err() {
                    // Out of descriptors or threads. Callers time out meanwhile.
                    thread::sleep(HEARTBEAT_INTERVAL);
                }
            }
        })
    }

    /// Does slow work on a thread, and posts its result.
    pub fn work(&self, work: impl FnOnce() -> Mail + Send + 'static) -> io::Result<()> {
        let sender = self.sender.clone();
        spawn(move || sender.send(work()))
    }

    /// Waits for a job, for one of `others` to be readable, or for `timeout`.
    pub fn wait(&self, others: &[BorrowedFd], timeout: Option<Duration>) -> Vec<Mail> {
        let all = [self.woken.as_fd()]
            .into_iter()
            .chain(others.iter().copied());
        let mut fds: Vec<_> = all.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let timeout = timeout
            .and_then(|timeout| timeout.try_into().ok())
            .unwrap_or(PollTimeout::NONE);
        if poll(&mut fds, timeout).is_err() {
            // poll refuses more descriptors than the limit allows.
            thread::sleep(BATCH_INTERVAL);
        }
        // This only empties the socket, which holds nothing after a timeout or an event.
        let _was_woken = (&self.woken).read(&mut [0; 256]).is_ok();
        self.incoming.try_iter().collect()
    }
}

fn serve_connection(peer: Peer, stream: UnixStream, sender: MailboxSender) -> io::Result<()> {
    spawn(move || {
        let mut wire = Wire::new(stream);
        while let Ok(request) = wire.receive() {
            let (reply, answer) = mpsc::channel();
            sender.send(Mail::Ask(peer, request, reply));
            if relay(&mut wire, &answer).is_err() {
                break;
            }
        }
        sender.send(Mail::Gone(peer));
    })
}

/// Sends the answer when it comes, and a sign of life until then.
pub(super) fn relay(wire: &mut Wire, answer: &Receiver<Reply>) -> io::Result<()> {
    loop {
        match answer.recv_timeout(HEARTBEAT_INTERVAL) {
            Ok(reply) => return wire.send(&reply),
            Err(RecvTimeoutError::Timeout) => wire.send(&Reply::Busy)?,
            Err(RecvTimeoutError::Disconnected) => return Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

pub fn send(reply: &Sender<Reply>, answer: Result<Reply>) {
    let answer = answer.unwrap_or_else(|error| Reply::Failed(message::cause(&error)));
    reply
        .send(answer)
        .log_failure("a peer has gone before its answer");
}

/// If no thread can be started, the peer sees the connection close.
pub fn answer_on_thread(
    reply: Sender<Reply>,
    work: impl FnOnce() -> Result<Reply> + Send + 'static,
) {
    spawn(move || send(&reply, work())).log_failure("cannot start a thread for a request");
}

/// The peer's pid, or 0 where it cannot be told.
fn pid_of(stream: &UnixStream) -> i32 {
    #[cfg(target_os = "linux")]
    let pid = nix::sys::socket::getsockopt(stream, nix::sys::socket::sockopt::PeerCredentials)
        .map(|peer| peer.pid());
    #[cfg(not(target_os = "linux"))]
    let pid = stream.peer_addr().map(|_| 0);
    pid.unwrap_or(0)
}
