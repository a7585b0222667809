//! The demo's folder and store, and the way it calls programs.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::PathBuf,
    process::{Command, ExitStatus},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::{
    os::process,
    store::{REPORT_VARIABLE, STORE_VARIABLE, Store, TASK_VARIABLE},
    view::terminal,
};

const SCREEN_WIDTH: usize = 79;

pub struct Stage {
    pub store: Store,
    folder: TempDir,
    /// The name of the folder in it where commands run.
    working: &'static str,
}

pub fn this_program() -> Result<PathBuf> {
    process::this_program().context("cannot find this program")
}

impl Stage {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("sidelight-demo-")
            .tempdir()
            .context("cannot make a folder for the demo; set TMPDIR to one that can be written")?;
        let mut stage = Self {
            store: Store::locate(Some(&folder.path().join("store")))?,
            folder,
            working: "",
        };
        stage.enter("work")?;
        Ok(stage)
    }

    /// Makes a working folder for the commands that follow.
    pub fn enter(&mut self, name: &'static str) -> Result<()> {
        self.working = name;
        fs::create_dir(self.path(name)).context("cannot make the demo's working folder")
    }

    /// Until this is called, a failure takes the folder away again.
    pub fn keep(&mut self) {
        self.folder.disable_cleanup(true);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    }

    /// A command in the working folder, cut off from any task or git repository that the demo was started in.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(self.working))
            .env(STORE_VARIABLE, self.store.path())
            .env_remove(TASK_VARIABLE)
            .env_remove(REPORT_VARIABLE);
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_") {
                command.env_remove(name);
            }
        }
        command
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    /// Calls Sidelight, and prints nothing.
    pub fn call(&self, arguments: &[&str]) -> Result<()> {
        let output = self.command(this_program()?).args(arguments).output();
        let output = output.context("cannot start this program again")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let cause = complaint.trim().trim_start_matches("sidelight: ");
        ensure!(
            has_answered(output.status, arguments),
            "the demo stopped: {}",
            cause.trim_end_matches('.')
        );
        Ok(())
    }

    /// Calls Sidelight as a person would, with the command above its output.
    pub fn show(&self, arguments: &[&str]) -> Result<()> {
        let typed = format!("sidelight {}", arguments.join(" "));
        terminal::print_line(format!("$ {typed}"))?;
        let status = self.command(this_program()?).args(arguments).status();
        let status = status.context("cannot start this program again")?;
        ensure!(
            has_answered(status, arguments),
            "the demo stopped at `{typed}`"
        );
        terminal::print_line("")
    }
}

/// The review that the demo checks is meant to fail.
fn has_answered(status: ExitStatus, arguments: &[&str]) -> bool {
    status.success() || (arguments.first() == Some(&"check") && status.code() == Some(1))
}

/// Prints a paragraph of the story.
pub fn tell(text: &str) -> Result<()> {
    terminal::print_lines(terminal::wrap(text, SCREEN_WIDTH))?;
    terminal::print_line("")
}
