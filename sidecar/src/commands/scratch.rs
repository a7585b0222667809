//! A folder in which `demo` and `doctor` run this program, away from the user's store.

use std::{env, ffi::OsStr, fs, os::unix::fs::chown, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::store::{REPORT_VARIABLE, STORE_VARIABLE, TASK_VARIABLE};

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder =
            tempfile::tempdir().context("cannot make a scratch folder; set TMPDIR to one that can be written")?;
        let scratch = Self(folder);
        scratch.give_to_caller(scratch.0.path().to_owned())?;
        Ok(scratch)
    }

    /// Under sudo, `run` acts as the caller.
    fn give_to_caller(&self, path: PathBuf) -> Result<PathBuf> {
        let caller = env::var("SUDO_UID").ok().and_then(|uid| uid.parse().ok());
        chown(&path, caller.filter(|_| nix::unistd::geteuid().is_root()), None)?;
        Ok(path)
    }

    pub fn store(&self) -> PathBuf {
        self.0.path().join("store")
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.0.path().join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        self.give_to_caller(path)
    }

    /// A command whose Sidelight is this one, with the scratch store.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = Command::new(program);
        command.env(STORE_VARIABLE, self.store()).env_remove(TASK_VARIABLE).env_remove(REPORT_VARIABLE);
        command.env("SIDELIGHT", env::current_exe().context("cannot find this program")?);
        Ok(command)
    }
}
