//! The shared watcher's group for one filesystem, and the events that it holds for each observer.

use std::{
    collections::{HashMap, VecDeque},
    io,
    io::Write,
    os::{
        fd::{AsFd, AsRawFd},
        unix::net::UnixStream,
    },
    path::Path,
    sync::{Arc, Mutex},
    thread,
};

use fanotify::low_level::{FAN_MARK_FLUSH, FAN_ONDIR, FAN_OPEN};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::subscription::{BatchHeader, read_bytes};
use crate::{
    observer::{
        config::{Amount, BATCH_INTERVAL},
        kernel::{keys, keys::KeySet},
    },
    os::{log::LogFailure, parallel::locked},
    sys::{
        fanotify::{Group, MAX_EVENT_BYTES, READ_SIZE, send_descriptor},
        fanotify_events, threads,
    },
};

/// An observer that falls this far behind has lost its events. That is over a million opens.
const MAX_HELD_BYTES: usize = 128 << 20;
const MAX_REMEMBERED_OPENS: usize = 1 << 20;

pub struct Feed {
    group: Group,
    state: Mutex<FeedState>,
}

struct FeedState {
    buffer: Vec<u8>,
    /// The opens that every observer has been given since it last took all, and since a name last changed.
    delivered: KeySet,
    subscribers: HashMap<u64, Subscriber>,
    next_subscriber: u64,
}

struct Subscriber {
    batches: VecDeque<Arc<Vec<u8>>>,
    held_bytes: usize,
    has_lost_events: bool,
    /// One byte is sent here when events begin to wait.
    wake_socket: UnixStream,
}

impl Feed {
    pub fn start() -> io::Result<Arc<Self>> {
        let feed = Arc::new(Self {
            group: Group::for_notification(false)?,
            state: Mutex::new(FeedState {
                buffer: vec![0; READ_SIZE],
                delivered: KeySet::default(),
                subscribers: HashMap::new(),
                next_subscriber: 0,
            }),
        });
        let reading = feed.clone();
        threads::spawn(move || reading.keep_reading())?;
        Ok(feed)
    }

    /// The kernel's queue is short, so it is emptied whether or not an observer asks.
    fn keep_reading(&self) {
        loop {
            let mut queue = [PollFd::new(self.group.as_fd(), PollFlags::POLLIN)];
            poll(&mut queue, PollTimeout::NONE).log_failure("cannot wait for events");
            locked(&self.state).read(&self.group);
            thread::sleep(BATCH_INTERVAL);
        }
    }

    /// Serves one observer until it hangs up.
    pub fn serve(&self, mut stream: UnixStream) -> io::Result<()> {
        let (wake_socket, their_wake_socket) = UnixStream::pair()?;
        wake_socket.set_nonblocking(true)?;
        let subscriber = locked(&self.state).subscribe(&self.group, wake_socket);
        let served = self.answer(subscriber, &mut stream, their_wake_socket);
        let mut state = locked(&self.state);
        state.subscribers.remove(&subscriber);
        // Nothing says which marks were whose, so they go only when the last observer does.
        if state.subscribers.is_empty() {
            self.group.mark(FAN_MARK_FLUSH, 0, Path::new("/"))?;
        }
        served
    }

    fn answer(
        &self,
        subscriber: u64,
        stream: &mut UnixStream,
        wake_socket: UnixStream,
    ) -> io::Result<()> {
        send_descriptor(stream, self.group.as_fd().as_raw_fd())?;
        send_descriptor(stream, wake_socket.as_raw_fd())?;
        drop(wake_socket);
        while let Ok([asked]) = read_bytes(stream) {
            let amount = if asked == Amount::Batch as u8 {
                Amount::Batch
            } else {
                Amount::All
            };
            let (header, batches) = locked(&self.state).take(&self.group, subscriber, amount)?;
            stream.write_all(&header.to_bytes())?;
            for batch in batches {
                stream.write_all(&batch)?;
            }
        }
        Ok(())
    }
}

/// How many batch intervals an observer waits before it asks again.
///
/// All of the runs have the same events to record, so they take turns. Many runs would still keep a core busy between
/// them, so they wait longer, for as long as that is far from losing an event.
fn pause(runs: u32, held_bytes: usize) -> u32 {
    if held_bytes > MAX_HELD_BYTES / 8 {
        return runs;
    }
    runs * (runs / 8).clamp(1, 4)
}

impl FeedState {
    fn subscribe(&mut self, group: &Group, wake_socket: UnixStream) -> u64 {
        // What is in the queue happened before this observer's run.
        self.read(group);
        self.forget_opens();
        self.next_subscriber += 1;
        let subscriber = Subscriber {
            batches: VecDeque::new(),
            held_bytes: 0,
            has_lost_events: false,
            wake_socket,
        };
        self.subscribers.insert(self.next_subscriber, subscriber);
        self.next_subscriber
    }

    fn take(
        &mut self,
        group: &Group,
        subscriber: u64,
        amount: Amount,
    ) -> io::Result<(BatchHeader, Vec<Arc<Vec<u8>>>)> {
        if amount == Amount::All {
            self.read(group);
            self.forget_opens();
        }
        let runs = self.subscribers.len() as u32;
        let subscriber = self
            .subscribers
            .get_mut(&subscriber)
            .ok_or(io::ErrorKind::NotFound)?;
        let mut batches = Vec::new();
        let mut length = 0;
        while (amount == Amount::All || length < READ_SIZE)
            && let Some(batch) = subscriber.batches.pop_front()
        {
            length += batch.len();
            batches.push(batch);
        }
        subscriber.held_bytes -= length;
        let header = BatchHeader {
            length: length as u32,
            pause: pause(runs, subscriber.held_bytes),
            has_lost_events: std::mem::take(&mut subscriber.has_lost_events),
        };
        Ok((header, batches))
    }

    /// Empties the kernel's queue into each observer's.
    fn read(&mut self, group: &Group) {
        loop {
            let Ok(length) = group.read(&mut self.buffer) else {
                for subscriber in self.subscribers.values_mut() {
                    subscriber.has_lost_events = true;
                }
                return;
            };
            let batch = Arc::new(self.new_events(length));
            if !batch.is_empty() {
                for subscriber in self.subscribers.values_mut() {
                    subscriber.hold(&batch);
                }
            }
            if length + MAX_EVENT_BYTES < self.buffer.len() {
                return;
            }
        }
    }

    /// The events in the buffer, without this process's own opens, opens of folders, and opens that were delivered before.
    fn new_events(&mut self, length: usize) -> Vec<u8> {
        let own_pid = std::process::id() as i32;
        let buffer = std::mem::take(&mut self.buffer);
        let mut rest = &buffer[..length];
        let mut kept = Vec::new();
        while let Some((event, after)) = fanotify_events::event(rest) {
            let bytes = &rest[..rest.len() - after.len()];
            rest = after;
            if event.mask & !FAN_ONDIR != FAN_OPEN {
                self.forget_opens();
                kept.extend_from_slice(bytes);
            } else if event.mask == FAN_OPEN
                && event.pid != own_pid
                && self.delivered.insert(keys::of_handle(0, bytes))
            {
                kept.extend_from_slice(bytes);
            }
        }
        // Each observer records a gap for what cannot be decoded.
        kept.extend_from_slice(rest);
        self.buffer = buffer;
        if self.delivered.len() > MAX_REMEMBERED_OPENS {
            self.forget_opens();
        }
        kept
    }

    /// A new set, as to clear one takes as long as it once was large.
    fn forget_opens(&mut self) {
        self.delivered = KeySet::default();
    }
}

impl Subscriber {
    fn hold(&mut self, batch: &Arc<Vec<u8>>) {
        if self.held_bytes + batch.len() > MAX_HELD_BYTES {
            self.has_lost_events = true;
            return;
        }
        if self.batches.is_empty() {
            self.wake();
        }
        self.held_bytes += batch.len();
        self.batches.push_back(batch.clone());
    }

    fn wake(&mut self) {
        // A full socket will wake it anyway, and one that is closed has nobody to wake.
        let _is_full_or_closed = self.wake_socket.write(&[0]).is_err();
    }
}

#[cfg(test)]
mod tests {
    use super::{MAX_HELD_BYTES, pause};

    #[test]
    fn only_many_runs_with_a_short_backlog_wait_longer_than_their_turn() {
        assert_eq!(
            [1, 15, 32, 160].map(|runs| pause(runs, 0)),
            [1, 15, 128, 640]
        );
        assert_eq!(pause(32, MAX_HELD_BYTES / 4), 32);
    }
}
