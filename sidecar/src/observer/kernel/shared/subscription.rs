//! An observer's connection to the shared watcher, for the events of one filesystem.

use std::{
    io,
    io::{Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    path::Path,
};

use crate::{
    control::{shared_watcher, shared_watcher::Purpose},
    observer::config::Amount,
    sys::fanotify::{Group, receive_descriptor},
};

/// What comes before the events in each answer.
pub(super) struct BatchHeader {
    pub length: u32,
    /// How many batch intervals to wait before asking again.
    pub pause: u32,
    pub has_lost_events: bool,
}

impl BatchHeader {
    pub fn to_bytes(&self) -> Vec<u8> {
        let fields = [self.length, self.pause, self.has_lost_events.into()];
        fields.map(u32::to_ne_bytes).concat()
    }

    fn read(stream: &mut UnixStream) -> io::Result<Self> {
        let mut fields: &[u8] = &read_bytes::<12>(stream)?;
        let mut next = || read_bytes(&mut fields).map(u32::from_ne_bytes);
        Ok(Self {
            length: next()?,
            pause: next()?,
            has_lost_events: next()? != 0,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    /// The watcher could not hold all of this observer's events.
    Events,
    /// It died, or did not answer in time. Nothing more comes.
    Watcher,
}

pub struct Subscription {
    stream: UnixStream,
    wake_socket: UnixStream,
    pub pause: u32,
    pub loss: Option<Loss>,
}

impl Subscription {
    /// Also gives the watcher's group. It is for setting marks: a read of it would take events from every run.
    pub fn open(socket: &Path, filesystem: u64) -> io::Result<(Self, Group)> {
        let mut stream = shared_watcher::connect(socket, Purpose::Events)?;
        stream.write_all(&filesystem.to_ne_bytes())?;
        let group = Group::of_another_process(receive_descriptor(&stream)?);
        let wake_socket = UnixStream::from(receive_descriptor(&stream)?);
        wake_socket.set_nonblocking(true)?;
        let subscription = Self {
            stream,
            wake_socket,
            pause: 1,
            loss: None,
        };
        Ok((subscription, group))
    }

    pub fn is_alive(&self) -> bool {
        self.loss != Some(Loss::Watcher)
    }

    /// It becomes readable when events begin to wait.
    pub fn wake_socket(&self) -> BorrowedFd<'_> {
        self.wake_socket.as_fd()
    }

    /// Adds whole events to `events`. A failure is kept in `loss`.
    pub fn fetch(&mut self, amount: Amount, events: &mut Vec<u8>) {
        if !self.is_alive() {
            return;
        }
        let length = events.len();
        if let Err(error) = self.try_fetch(amount, events) {
            tracing::info!(%error, "the shared watcher does not answer");
            events.truncate(length);
            self.loss = Some(Loss::Watcher);
        }
    }

    fn try_fetch(&mut self, amount: Amount, events: &mut Vec<u8>) -> io::Result<()> {
        let _was_woken = self.wake_socket.read(&mut [0; 64]).is_ok();
        self.stream.write_all(&[amount as u8])?;
        let header = BatchHeader::read(&mut self.stream)?;
        self.pause = header.pause;
        if header.has_lost_events {
            self.loss = Some(Loss::Events);
        }
        let start = events.len();
        events.resize(start + header.length as usize, 0);
        self.stream.read_exact(&mut events[start..])
    }
}

pub fn read_bytes<const N: usize>(stream: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}
