//! A store that lasts for one command, away from the user's own.

use std::{ffi::OsStr, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::store::{REPORT_VARIABLE, STORE_VARIABLE, TASK_VARIABLE};

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir()
            .context("cannot make a scratch folder; set TMPDIR to one that can be written")?;
        Ok(Self(folder))
    }

    pub fn store(&self) -> PathBuf {
        self.0.path().join("store")
    }

    /// A command that uses the scratch store.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env(STORE_VARIABLE, self.store())
            .env_remove(TASK_VARIABLE)
            .env_remove(REPORT_VARIABLE);
        // Under sudo all of it stays root's: root must not run or write anything in a folder of the caller's.
        command.env_remove("SUDO_UID");
        command
    }
}
