//! Signals by number, because `nix` has no names for the real-time ones.

use std::{io, mem::MaybeUninit, ptr};

use nix::{sys::signal::SigSet, unistd::Pid};

use super::checked;

/// Every signal number that a platform may have.
pub const NUMBERS: std::ops::RangeInclusive<i32> = 1..=64;

pub fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only fills `action`, for which all zeroes is a valid value too.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Ignores a signal, or gives it its default action.
pub fn set_ignored(signal: i32, ignored: bool) {
    let action = if ignored {
        libc::SIG_IGN
    } else {
        libc::SIG_DFL
    };
    // SAFETY: neither disposition runs any code of ours. A number that cannot be set only fails.
    unsafe { libc::signal(signal, action) };
}

/// Gives a signal a handler that does nothing. Some systems discard a blocked signal that has none.
pub fn catch(signal: i32) {
    extern "C" fn nothing(_: libc::c_int) {}
    // SAFETY: an empty handler is async-signal-safe.
    unsafe { libc::signal(signal, nothing as *const () as libc::sighandler_t) };
}

pub fn send(pid: Pid, signal: i32) -> io::Result<()> {
    // SAFETY: kill reads no memory.
    checked(unsafe { libc::kill(pid.as_raw(), signal) }).map(drop)
}

/// Sends to a process's first thread. Linux keeps that apart from what `send` sends, so the two never merge.
#[cfg(target_os = "linux")]
pub fn send_to_first_thread(pid: Pid, signal: i32) -> io::Result<()> {
    let pid = libc::c_long::from(pid.as_raw());
    // SAFETY: tgkill reads no memory.
    checked(unsafe { libc::syscall(libc::SYS_tgkill, pid, pid, libc::c_long::from(signal)) })
        .map(drop)
}

#[cfg(not(target_os = "linux"))]
pub fn send_to_first_thread(pid: Pid, signal: i32) -> io::Result<()> {
    send(pid, signal)
}

pub fn set_of(signals: &[i32]) -> SigSet {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: `set` was initialised by sigemptyset, and sigaddset only refuses a bad number.
    unsafe {
        for signal in signals {
            libc::sigaddset(&mut set, *signal);
        }
        SigSet::from_sigset_t_unchecked(set)
    }
}

pub fn members(set: &SigSet) -> Vec<i32> {
    // SAFETY: the set is initialised, and sigismember only refuses a bad number.
    NUMBERS
        .filter(|signal| unsafe { libc::sigismember(set.as_ref(), *signal) } == 1)
        .collect()
}

/// Where a signal came from.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub enum Sender {
    /// Such as the terminal, for Ctrl-C.
    Kernel,
    /// It is 0 if it is outside this PID namespace.
    Process(Pid),
    Unknown,
}

/// Waits for one of `set`, which must be blocked, and says who sent it.
#[cfg(target_os = "linux")]
pub fn wait_with_sender(set: &SigSet) -> Option<(i32, Sender)> {
    let mut info = empty_info();
    // SAFETY: both pointers are to live values.
    let signal = checked(unsafe { libc::sigwaitinfo(set.as_ref(), &mut info) }).ok()?;
    Some((signal, sender_of(&info)))
}

#[cfg(target_os = "linux")]
fn empty_info() -> libc::siginfo_t {
    // SAFETY: all zeroes is a valid siginfo_t.
    unsafe { std::mem::zeroed() }
}

#[cfg(target_os = "linux")]
fn sender_of(info: &libc::siginfo_t) -> Sender {
    // SAFETY: every field of a siginfo_t is plain data.
    let pid = unsafe { info.si_pid() };
    match info.si_code {
        libc::SI_USER | libc::SI_QUEUE | libc::SI_TKILL => Sender::Process(Pid::from_raw(pid)),
        libc::SI_KERNEL => Sender::Kernel,
        _ => Sender::Unknown,
    }
}

#[cfg(not(target_os = "linux"))]
pub fn wait_with_sender(set: &SigSet) -> Option<(i32, Sender)> {
    let mut signal = 0;
    // SAFETY: both pointers are to live, initialised values.
    if unsafe { libc::sigwait(set.as_ref(), &mut signal) } != 0 {
        return None;
    }
    Some((signal, Sender::Unknown))
}

pub fn pending() -> Vec<i32> {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: `set` was initialised by sigemptyset, and stays valid whether or not sigpending fills it.
    let set = unsafe {
        libc::sigpending(&mut set);
        SigSet::from_sigset_t_unchecked(set)
    };
    members(&set)
}

pub fn any_pending() -> bool {
    !pending().is_empty()
}

pub fn is_pending(signal: i32) -> bool {
    pending().contains(&signal)
}

/// Takes a blocked signal if it is pending, and says whether it was.
pub fn take_pending(signal: i32) -> bool {
    take_pending_with_sender(signal).is_some()
}

/// Takes a blocked signal if it is pending, and says who sent it.
#[cfg(target_os = "linux")]
pub fn take_pending_with_sender(signal: i32) -> Option<Sender> {
    // To look first and then wait could wait for ever: SIGCONT and a stop each cancel the other.
    let no_time = nix::sys::time::TimeSpec::new(0, 0);
    let set = set_of(&[signal]);
    let mut info = empty_info();
    // SAFETY: all three pointers are to live values.
    let taken = unsafe { libc::sigtimedwait(set.as_ref(), &mut info, no_time.as_ref()) };
    if taken != signal {
        return None;
    }
    Some(sender_of(&info))
}

/// macOS has no `sigtimedwait`.
#[cfg(not(target_os = "linux"))]
pub fn take_pending_with_sender(signal: i32) -> Option<Sender> {
    if !is_pending(signal) {
        return None;
    }
    let (_, sender) = wait_with_sender(&set_of(&[signal]))?;
    Some(sender)
}
