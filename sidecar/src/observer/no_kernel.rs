//! The kernel observer's place in a build without fanotify. Its types have no values, so none of it can run.

use std::{
    collections::HashSet,
    os::fd::{BorrowedFd, RawFd},
};

use sidelight_profile::{StoredPath, event::Gap, record::Handoff, vocabulary::Attribution};

use super::{
    config::{Amount, WatchScope},
    journal::Journal,
    server::Waker,
};
use crate::task::gap::GapReason;

pub enum FanotifyAccess {}
pub enum Kernel {}

impl FanotifyAccess {
    pub fn unprivileged() -> Result<Self, Gap> {
        Err(GapReason::NotBuilt.gap("this build of Sidelight has no fanotify support"))
    }

    pub fn open_gate_group(&mut self) {
        match *self {}
    }

    pub fn is_in_namespaces(&self) -> bool {
        match *self {}
    }

    pub fn descriptors(&self) -> Vec<RawFd> {
        match *self {}
    }
}

impl Kernel {
    pub fn start(
        access: FanotifyAccess,
        _: &WatchScope,
        _: &Handoff,
        _: Waker,
        _: &mut Journal,
    ) -> Result<Self, Gap> {
        match access {}
    }

    pub fn groups(&self) -> Vec<BorrowedFd<'_>> {
        match *self {}
    }

    pub fn attribution(&self) -> Attribution {
        match *self {}
    }

    pub fn take_writes(&mut self) -> crate::control::Writes {
        match *self {}
    }

    pub fn left_running(&self) -> Option<u32> {
        match *self {}
    }

    pub fn pause(&self) -> u32 {
        match *self {}
    }

    pub fn has_shared_watcher(&self) -> bool {
        match *self {}
    }

    pub fn drain(&mut self, _: Amount, _: &mut Journal) -> bool {
        match *self {}
    }

    pub fn set_exempt(&mut self, _: &HashSet<i32>) {
        match *self {}
    }

    pub fn follow_up(&mut self, _: &Handoff, _: &mut Journal) {
        match *self {}
    }

    pub fn checkpoint(&mut self, _: &[StoredPath], _: &mut Journal) {
        match *self {}
    }

    pub fn finish(&mut self, _: &[StoredPath], _: &mut Journal) {
        match *self {}
    }
}
