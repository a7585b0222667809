//! System calls that have no safe wrapper. All of the program's unsafe code is in this module.
#![allow(unsafe_code)]

pub mod descriptors;
#[cfg(fanotify)]
pub mod fanotify;
#[cfg(fanotify)]
pub mod fanotify_events;
#[cfg(all(test, fanotify))]
mod fanotify_events_tests;
pub mod process;
pub mod signals;
pub mod startup;
pub mod text_file;
pub mod threads;

use std::io;

/// Turns a system call's -1 into the error in `errno`.
fn checked<T: PartialEq + From<i8>>(result: T) -> io::Result<T> {
    if result == T::from(-1) {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
