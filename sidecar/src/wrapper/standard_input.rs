//! Tells whether anything can have reached the worker on its standard input, without reading it or holding it open.

use std::{
    io,
    io::IsTerminal,
    os::{fd::AsFd, unix::fs::FileTypeExt},
};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use sidelight_profile::{record::Handoff, vocabulary::Delivery};

use crate::sys::descriptors;

pub enum StandardInput {
    /// Nothing can come, or only a supplied file.
    Closed,
    /// Something has come, or may come unnoticed.
    Open,
    /// It is empty so far, and the kernel will tell of any use.
    #[cfg(target_os = "linux")]
    Watched(nix::sys::inotify::Inotify),
}

impl StandardInput {
    /// `handoff` has been sealed.
    pub fn look(handoff: &Handoff) -> Self {
        let Ok(file) = descriptors::metadata(libc::STDIN_FILENO) else {
            return Self::Closed;
        };
        let kind = file.file_type();
        if kind.is_file() {
            let is_supplied = handoff
                .files()
                .any(|file| file.delivery == Delivery::Inherited);
            return if file.len() == 0 || is_supplied {
                Self::Closed
            } else {
                Self::Open
            };
        }
        let is_terminal = io::stdin().is_terminal();
        if !kind.is_fifo() && !kind.is_socket() && !is_terminal {
            return Self::Closed;
        }
        // The watch comes first, so that nothing arrives between the look and it. A socket gives no events.
        let watched = if kind.is_socket() {
            Self::Open
        } else {
            Self::watch(is_terminal)
        };
        // The order matters: nothing is added to a pipe that has ended.
        let has_ended = has_no_writer();
        match descriptors::waiting_bytes(libc::STDIN_FILENO) {
            Ok(0) if has_ended => Self::Closed,
            Ok(0) => watched,
            _ if is_terminal => watched,
            _ => Self::Open,
        }
    }

    #[cfg(target_os = "linux")]
    fn watch(is_terminal: bool) -> Self {
        use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
        // A terminal is written to by whatever prints.
        let mut uses = AddWatchFlags::IN_ACCESS;
        uses.set(AddWatchFlags::IN_MODIFY, !is_terminal);
        let watch =
            Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).and_then(|watch| {
                watch.add_watch("/proc/self/fd/0", uses)?;
                Ok(watch)
            });
        watch.map_or(Self::Open, Self::Watched)
    }

    #[cfg(not(target_os = "linux"))]
    fn watch(_is_terminal: bool) -> Self {
        Self::Open
    }

    pub fn is_open(&self) -> bool {
        !matches!(self, Self::Closed)
    }

    /// Once the worker has ended.
    pub fn stayed_empty(&self) -> bool {
        match self {
            Self::Closed | Self::Open => false,
            #[cfg(target_os = "linux")]
            Self::Watched(watch) => {
                use nix::sys::inotify::AddWatchFlags;
                match watch.read_events() {
                    // The watch ends by itself when the pipe does.
                    Ok(events) => events
                        .iter()
                        .all(|event| event.mask == AddWatchFlags::IN_IGNORED),
                    Err(error) => error == nix::Error::EAGAIN,
                }
            }
        }
    }
}

fn has_no_writer() -> bool {
    let input = io::stdin();
    let mut polled = [PollFd::new(input.as_fd(), PollFlags::POLLIN)];
    // With no bytes waiting, either event means the end.
    poll(&mut polled, PollTimeout::ZERO).is_ok_and(|ready| ready > 0)
}
