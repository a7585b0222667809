//! Descriptors by number: the ones that the caller passed, which no Rust value owns.

use std::{
    fs,
    fs::File,
    io,
    mem::ManuallyDrop,
    os::fd::{AsRawFd, FromRawFd, RawFd},
};

use nix::sys::resource::{Resource, getrlimit};

use super::checked;

/// A descriptor's own flags, if it is open.
pub fn flags(fd: RawFd) -> Option<i32> {
    // SAFETY: F_GETFD reads no memory, and fails on a number that is not open.
    checked(unsafe { libc::fcntl(fd, libc::F_GETFD) }).ok()
}

pub fn is_write_only(fd: RawFd) -> bool {
    // SAFETY: F_GETFL reads no memory, and fails on a number that is not open.
    let mode = checked(unsafe { libc::fcntl(fd, libc::F_GETFL) });
    mode.is_ok_and(|mode| mode & libc::O_ACCMODE == libc::O_WRONLY)
}

/// How many bytes a pipe, a socket or a terminal has ready to be read.
pub fn waiting_bytes(fd: RawFd) -> io::Result<i32> {
    let mut count: libc::c_int = 0;
    // SAFETY: FIONREAD writes one int, to a place that lives through the call.
    checked(unsafe { libc::ioctl(fd, libc::FIONREAD, &raw mut count) })?;
    Ok(count)
}

/// Describes an open descriptor's file. It makes no copy, since to close one drops the POSIX locks on the file.
pub fn metadata(fd: RawFd) -> io::Result<fs::Metadata> {
    if flags(fd).is_none() {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: the number is open, and the File is never dropped, so it stays open.
    ManuallyDrop::new(unsafe { File::from_raw_fd(fd) }).metadata()
}

/// With no folder that lists them, every number is tried up to the limit on descriptors, but no further than this.
const MOST_NUMBERS_TRIED: RawFd = 1 << 14;

fn numbers_to_try() -> std::ops::Range<RawFd> {
    let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft);
    0..RawFd::try_from(limit)
        .unwrap_or(RawFd::MAX)
        .clamp(1024, MOST_NUMBERS_TRIED)
}

/// Every open descriptor.
pub fn list() -> Vec<RawFd> {
    let listed: Vec<RawFd> =
        match fs::read_dir("/proc/self/fd").or_else(|_| fs::read_dir("/dev/fd")) {
            Ok(entries) => entries
                .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
                .collect(),
            Err(_) => numbers_to_try().collect(),
        };
    listed
        .into_iter()
        .filter(|fd| flags(*fd).is_some())
        .collect()
}

/// The descriptors that a program started from here would inherit.
pub fn inheritable() -> Vec<RawFd> {
    list()
        .into_iter()
        .filter(|fd| flags(*fd).is_some_and(|flags| flags & libc::FD_CLOEXEC == 0))
        .collect()
}

/// A copy of `fd` that is numbered `lowest` or more, and closes on exec.
#[cfg(fanotify)]
pub fn copy(fd: RawFd, lowest: RawFd) -> io::Result<std::os::fd::OwnedFd> {
    use std::os::fd::OwnedFd;
    // SAFETY: F_DUPFD_CLOEXEC reads no memory, and what it returns is a new descriptor that nothing else owns.
    unsafe {
        checked(libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, lowest)).map(|new| OwnedFd::from_raw_fd(new))
    }
}

/// Makes `number` an inheritable copy of `fd`. No value that is used again may own `number`.
pub fn place(fd: &impl AsRawFd, number: RawFd) -> io::Result<()> {
    // SAFETY: dup2 reads no memory, and by this function's contract it closes nothing that is in use.
    checked(unsafe { libc::dup2(fd.as_raw_fd(), number) }).map(drop)
}

/// Closes a descriptor. No value that is used or dropped again may own it.
pub fn close(fd: RawFd) {
    // SAFETY: close reads no memory, and by this function's contract the number is not in use.
    unsafe { libc::close(fd) };
}

/// Lets go of descriptors, so that their peers see EOF. A standard stream becomes /dev/null.
pub fn release(fds: &[RawFd]) -> io::Result<()> {
    let (streams, others): (Vec<RawFd>, Vec<RawFd>) = fds.iter().partition(|fd| **fd <= 2);
    // The others go first, so that there is a free number for /dev/null.
    for fd in others {
        close(fd);
    }
    let null = File::options().read(true).write(true).open("/dev/null")?;
    for fd in streams {
        place(&null, fd)?;
    }
    Ok(())
}
