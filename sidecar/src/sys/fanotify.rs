//! Fanotify groups and file handles.

use std::{
    ffi::CString,
    fs::File,
    io,
    io::{Read, Write},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use fanotify::low_level::*;
use nix::sys::resource::{Resource, getrlimit};

use super::{checked, descriptors};
use crate::sys::fanotify_events;

/// Linux 5.17. With it, an event says which file was made or moved.
pub const REPORT_TARGET_FID: u32 = 0x1000;
/// Room for one read: a few thousand events.
pub const READ_SIZE: usize = 1 << 18;
/// No event is longer.
pub const MAX_EVENT_BYTES: usize = 1024;
/// The kernel's table of descriptors takes eight bytes for each number up to this.
const HIGH_DESCRIPTOR: libc::rlim_t = 4095;

/// A fanotify group. Dropping it lets every reader that it holds go on.
pub struct Group(File, u32);

/// An event that brings a descriptor. In a blocking group, its open or read waits for our answer.
pub struct DescriptorEvent {
    /// The file. Reading through it raises no event.
    pub file: File,
    pub mask: u64,
    pub thread: i32,
    pub range: Option<(u64, u64)>,
}

impl Group {
    pub fn new(flags: u32) -> io::Result<Self> {
        // No O_NONBLOCK: on a leased file it would fail our open, and the kernel would then fail the worker's.
        let open_as = libc::O_RDONLY | libc::O_LARGEFILE | libc::O_CLOEXEC | libc::O_NOATIME;
        let fd = fanotify_init(flags | FAN_CLOEXEC | FAN_NONBLOCK, open_as as u32)?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(fd) }, flags))
    }

    /// A group that holds nobody, and names files by handle. With root its queue cannot overflow.
    pub fn for_notification(privileged: bool) -> io::Result<Self> {
        let mut flags = FAN_CLASS_NOTIF | FAN_REPORT_FID | FAN_REPORT_DIR_FID | FAN_REPORT_NAME;
        if privileged {
            flags |= FAN_UNLIMITED_QUEUE | FAN_UNLIMITED_MARKS;
        }
        match Self::new(flags | REPORT_TARGET_FID) {
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Self::new(flags),
            group => group,
        }
    }

    /// A group that holds opens until it answers them. Its descriptor is numbered above any that a process needs.
    ///
    /// When a process ends, the kernel closes its highest descriptor first. The closing of any other group waits for an
    /// open that this one holds, so if this one came later, the open and the process would wait for each other for ever.
    pub fn for_permission() -> io::Result<Self> {
        let flags =
            FAN_CLASS_PRE_CONTENT | FAN_REPORT_TID | FAN_UNLIMITED_QUEUE | FAN_UNLIMITED_MARKS;
        let group = Self::new(flags)?;
        let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let number = limit.saturating_sub(1).min(HIGH_DESCRIPTOR) as RawFd;
        let moved = descriptors::copy(group.0.as_raw_fd(), number)?;
        Ok(Self(moved.into(), flags))
    }

    /// A group that came over a socket. It counts as having no flag.
    pub fn of_another_process(descriptor: OwnedFd) -> Self {
        Self(descriptor.into(), 0)
    }

    /// Whether it was made with this flag.
    pub fn has(&self, flag: u32) -> bool {
        self.1 & flag != 0
    }

    pub fn mark(&self, flags: u32, mask: u64, path: &Path) -> io::Result<()> {
        fanotify_mark(self.0.as_raw_fd(), flags, mask, libc::AT_FDCWD, path)
    }

    /// Reads whole events. An empty queue gives 0.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match (&self.0).read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            result => result,
        }
    }

    /// Reads at most two blocking events, each of which takes a descriptor.
    pub fn read_held(&self) -> io::Result<Vec<DescriptorEvent>> {
        self.read_descriptors(&mut [0; 64])
    }

    /// Reads one event that brings a descriptor. In a read of several, the kernel drops one that fails silently.
    pub fn read_one(&self) -> io::Result<Option<DescriptorEvent>> {
        let mut buffer = [0; size_of::<libc::fanotify_event_metadata>()];
        Ok(self.read_descriptors(&mut buffer)?.pop())
    }

    fn read_descriptors(&self, buffer: &mut [u8]) -> io::Result<Vec<DescriptorEvent>> {
        let length = self.read(buffer)?;
        let held = fanotify_events::events(&buffer[..length]).map(|event| {
            let event = event
                .ok()
                .filter(|event| event.fd >= 0)
                .ok_or(io::ErrorKind::InvalidData)?;
            // SAFETY: the read above made this descriptor for us, and this is its only use.
            let file = unsafe { File::from_raw_fd(event.fd) };
            Ok(DescriptorEvent {
                file,
                mask: event.mask,
                thread: event.pid,
                range: event.range,
            })
        });
        held.collect()
    }

    /// Lets the event that came with descriptor number `fd` go on.
    pub fn allow(&self, fd: i32) -> io::Result<()> {
        (&self.0).write_all([fd.to_ne_bytes(), FAN_ALLOW.to_ne_bytes()].as_flattened())
    }
}

impl AsFd for Group {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

const HANDLE_HEADER: usize = 8;
const HANDLE_MAX: usize = 128;

/// Room for any `struct file_handle`.
#[repr(C, align(8))]
struct HandleBuffer([u8; HANDLE_HEADER + HANDLE_MAX]);

impl HandleBuffer {
    fn with_length(length: usize) -> Self {
        let mut buffer = Self([0; HANDLE_HEADER + HANDLE_MAX]);
        buffer.0[..4].copy_from_slice(&(length.min(HANDLE_MAX) as u32).to_ne_bytes());
        buffer
    }
}

/// The handle of `path` itself, as events give it: a whole `struct file_handle`.
pub fn handle(path: &Path) -> io::Result<Vec<u8>> {
    Ok(handle_and_mount(path)?.0)
}

/// The same, with the number of the mount that `path` lies on.
pub fn handle_and_mount(path: &Path) -> io::Result<(Vec<u8>, i32)> {
    const AT_HANDLE_FID: i32 = 0x200;
    let path = CString::new(path.as_os_str().as_bytes())?;
    let ask = |flags: i32| {
        let mut buffer = HandleBuffer::with_length(HANDLE_MAX);
        let mut mount = 0_i32;
        let handle = buffer.0.as_mut_ptr();
        // SAFETY: the path ends in NUL, and the buffer's first field tells the kernel how much room follows.
        checked(unsafe {
            libc::syscall(
                libc::SYS_name_to_handle_at,
                libc::AT_FDCWD,
                path.as_ptr(),
                handle,
                &raw mut mount,
                flags,
            )
        })?;
        let length =
            u32::from_ne_bytes([buffer.0[0], buffer.0[1], buffer.0[2], buffer.0[3]]) as usize;
        Ok((
            buffer.0[..HANDLE_HEADER + length.min(HANDLE_MAX)].to_vec(),
            mount,
        ))
    };
    // Kernels before 6.5 do not know the flag.
    ask(AT_HANDLE_FID).or_else(|error: io::Error| {
        if error.raw_os_error() == Some(libc::EINVAL) {
            ask(0)
        } else {
            Err(error)
        }
    })
}

/// Finds a handle's file on the mount that `mount` lies on, without opening it.
pub fn locate(mount: &File, handle: &[u8]) -> io::Result<OwnedFd> {
    let length = handle
        .len()
        .checked_sub(HANDLE_HEADER)
        .filter(|length| *length <= HANDLE_MAX);
    let mut buffer = HandleBuffer::with_length(length.ok_or(io::ErrorKind::InvalidInput)?);
    buffer.0[4..handle.len()].copy_from_slice(&handle[4..]);
    let flags = libc::O_PATH | libc::O_CLOEXEC;
    // SAFETY: the length in the buffer is at most its room, and the result is a new descriptor that nothing owns.
    unsafe {
        let fd = checked(libc::syscall(
            libc::SYS_open_by_handle_at,
            mount.as_raw_fd(),
            buffer.0.as_ptr(),
            flags,
        ))?;
        Ok(OwnedFd::from_raw_fd(fd as i32))
    }
}

/// Sends one descriptor over a socket.
pub fn send_descriptor(socket: &impl AsRawFd, descriptor: RawFd) -> io::Result<()> {
    use nix::sys::socket::{ControlMessage::ScmRights, MsgFlags, sendmsg};

    sendmsg::<()>(
        socket.as_raw_fd(),
        &[io::IoSlice::new(&[0])],
        &[ScmRights(&[descriptor])],
        MsgFlags::empty(),
        None,
    )?;
    Ok(())
}

/// Receives one descriptor over a socket.
pub fn receive_descriptor(socket: &impl AsRawFd) -> io::Result<OwnedFd> {
    use nix::sys::socket::{ControlMessageOwned::ScmRights, MsgFlags, recvmsg};
    let mut byte = [0];
    let mut space = nix::cmsg_space!([i32; 1]);
    let mut data = [io::IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(
        socket.as_raw_fd(),
        &mut data,
        Some(&mut space),
        MsgFlags::MSG_CMSG_CLOEXEC,
    )?;
    match message.cmsgs()?.next() {
        // SAFETY: the kernel made this descriptor for us, and this is its only use.
        Some(ScmRights(fds)) if fds.len() == 1 => Ok(unsafe { OwnedFd::from_raw_fd(fds[0]) }),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
