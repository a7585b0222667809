//! What a caller asks of one run.

use std::{ffi::OsString, path::PathBuf};

use sidelight_profile::TaskId;

use crate::{
    hosts::openprose::node::NodeName,
    task::{dispatch::NewTask, supply::SupplyRequest},
};

pub struct RunRequest {
    pub start: RunStart,
    pub command: Vec<OsString>,
    pub supply: SupplyRequest,
    pub node: Option<NodeName>,
    /// The folders under which every open is recorded, besides the working folder if there is none.
    pub watch: Vec<PathBuf>,
    pub watching: Watching,
    /// An adapter's name or file. With none, it is chosen by the command.
    pub adapter: Option<OsString>,
    pub transcript: Option<PathBuf>,
    pub asks_for_report: bool,
    /// Files and folders whose lines some agent must be shown.
    pub must_read: Vec<PathBuf>,
    /// Revisions whose added and changed lines some agent must be shown.
    pub must_read_diff: Option<String>,
    /// Patterns of the changed files that are not demanded.
    pub exclude: Vec<String>,
    /// How often the main agent may be sent back for those.
    pub send_back_limit: u32,
    /// The files and folders that the worker is to make.
    pub produces: Vec<sidelight_profile::StoredPath>,
    pub is_quiet: bool,
}

/// Whose run it is.
pub enum RunStart {
    New(NewTask),
    /// The worker of a task that has returned goes on.
    Resume(TaskId),
    Reassign {
        id: TaskId,
        reason: Option<String>,
    },
}

/// How well opens must be watched for the worker to run at all.
#[derive(Clone, Copy, PartialEq)]
pub enum Watching {
    Off,
    AsAble,
    /// With no gap.
    Required,
    /// With no gap, and each open tied to this worker.
    RequiredOfWorker,
}
