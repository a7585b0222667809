//! A scratch workspace and store, and the users who work in it.
#![cfg_attr(not(fanotify), allow(dead_code, unused_imports))]

mod running;
mod seen;

use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

pub use running::{Done, Running};
pub use seen::Seen;
use serde_json::Value;

const LIMIT: Duration = Duration::from_secs(60);
pub const NOBODY: u32 = 65534;

/// Skips the test unless this machine has `root` and each program named. In CI a skip fails.
macro_rules! needs {
    ($($what:expr),+) => {
        if let Some(missing) = [$($what),+].into_iter().find(|what| !$crate::lab::has(what)) {
            return $crate::lab::skip(missing);
        }
    };
}

pub fn has(what: &str) -> bool {
    let works = |script: &str| {
        Command::new("sh")
            .args(["-c", script])
            .output()
            .unwrap()
            .status
            .success()
    };
    match what {
        "root" => nix::unistd::geteuid().is_root() && works("unshare --mount --pid --fork true"),
        "the agent hosts" => std::env::var_os("SIDELIGHT_TEST_HOSTS").is_some(),
        "the Python packages" => std::env::var_os("SIDELIGHT_TEST_PYTHON").is_some(),
        "the frameworks" => std::env::var_os("SIDELIGHT_TEST_FRAMEWORKS").is_some(),
        "the local model" => std::env::var_os("SIDELIGHT_TEST_MODEL").is_some(),
        "sshd" => Path::new("/usr/sbin/sshd").exists(),
        program => works(&format!("command -v {program}")),
    }
}

pub fn skip(missing: &str) {
    assert!(
        std::env::var_os("CI").is_none(),
        "this test needs {missing}, and in CI a skip fails"
    );
    note_skip(&format!("it needs {missing}"));
}

/// Tells `tests/run`, or else the terminal, that all or the rest of this test was left out.
pub fn note_skip(reason: &str) {
    let line = format!(
        "skipped {}: {reason}\n",
        thread::current().name().unwrap_or("a test")
    );
    match std::env::var_os("SIDELIGHT_TEST_SKIPS") {
        Some(list) => fs::File::options()
            .append(true)
            .open(list)
            .unwrap()
            .write_all(line.as_bytes()),
        // Straight to the descriptor, or the test runner would hide it.
        None => std::io::stderr().write_all(line.as_bytes()),
    }
    .unwrap();
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .to_owned()
}

/// Who runs Sidelight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    /// Whoever runs the tests.
    Tester,
    Nobody,
    /// Nobody, with a sudoers file that exists only in a mount namespace of the test's own.
    Sudoer,
}

pub struct Lab {
    root: tempfile::TempDir,
    user: User,
}

impl Lab {
    /// A workspace that holds the files A to D, each of 400 different lines.
    pub fn new() -> Self {
        Self::of(User::Tester)
    }

    /// The same, for a user who is not root.
    pub fn unprivileged() -> Self {
        Self::of(if nix::unistd::geteuid().is_root() {
            User::Nobody
        } else {
            User::Tester
        })
    }

    pub fn of(user: User) -> Self {
        let open = fs::Permissions::from_mode(0o755);
        let lab = Self {
            root: tempfile::Builder::new()
                .permissions(open)
                .tempdir()
                .unwrap(),
            user,
        };
        for folder in ["work", "bin", "home", "tmp"] {
            fs::create_dir(lab.beside(folder)).unwrap();
        }
        // The build folder may be closed to other users. `cp` keeps our threads from holding the copy open.
        let built = env!("CARGO_BIN_EXE_sidelight");
        let own = lab.beside("bin/sidelight");
        if fs::hard_link(built, &own).is_err() {
            assert!(
                Command::new("cp")
                    .arg(built)
                    .arg(own)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        for name in ["A", "B", "C", "D"] {
            lab.write(
                name,
                (1..=400)
                    .map(|line| format!("{name} line {line}\n"))
                    .collect::<String>(),
            );
        }
        fs::write(
            lab.beside("sudoers"),
            "Defaults env_reset, use_pty, !fqdn\nnobody ALL=(ALL) NOPASSWD: ALL\n",
        )
        .unwrap();
        for folder in ["", "work", "home", "tmp"] {
            lab.give(&lab.beside(folder));
        }
        lab
    }

    fn give(&self, path: &Path) {
        if self.user != User::Tester {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    /// A path beside the workspace, where nothing is watched.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.beside("work").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self.give(&self.path(name));
    }

    /// Copies a file of the repository to a folder on the PATH.
    pub fn install(&self, from: &str) {
        assert!(
            Command::new("cp")
                .arg(repository().join(from))
                .arg(self.beside("bin"))
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn task(&self, name: &str) -> PathBuf {
        self.beside("store/tasks").join(name)
    }

    /// Moves a task's records back to the year 2001, which breaks their chain.
    pub fn backdate(&self, task: &str) {
        let edit = r#"s/"recorded_at": "[0-9]*/"recorded_at": "2001/"#;
        self.sh(&format!(
            "find {} -name '*.json' | xargs sed -i '{edit}'",
            self.task(task).display()
        ));
    }

    /// A shell script, to be run in the workspace by the lab's user.
    pub fn command(&self, script: &str) -> Command {
        self.command_within(&[], script)
    }

    /// The same, under a command that runs as whoever runs the tests.
    pub fn command_within(&self, outer: &[&str], script: &str) -> Command {
        let nobody = [
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--groups=65534,4242",
        ];
        let sudoers = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            "mount --bind ../sudoers /etc/sudoers && exec \"$@\"",
            "sh",
        ];
        let words = match self.user {
            User::Tester => [&["sh", "-c", script][..]].concat(),
            User::Nobody => [&nobody[..], &["sh", "-c", script]].concat(),
            User::Sudoer => [&sudoers[..], &nobody, &["sh", "-c", script]].concat(),
        };
        let words = [outer, &words].concat();
        let path = format!(
            "{}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            self.beside("bin").display()
        );
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", path);
        command
            .env("HOME", self.beside("home"))
            .env("TMPDIR", self.beside("tmp"));
        command.env("SIDELIGHT_STORE", self.beside("store"));
        command
    }

    pub fn start(&self, script: &str) -> Running {
        Running::new(self.command(script))
    }

    pub fn try_sh(&self, script: &str) -> Done {
        self.start(script).finish()
    }

    /// Runs a script in which every step must succeed, those of a pipeline too, and gives its output.
    ///
    /// No shell stops at a failing `! command`, so write `not command`, which needs the status 1.
    pub fn sh(&self, script: &str) -> String {
        let has_bare_negation = script
            .split([';', '\n'])
            .any(|step| step.trim_start().starts_with("! "));
        assert!(!has_bare_negation, "write `not` for `!` in: {script}");
        let script = format!(r#"not() {{ "$@" && return 1; [ $? = 1 ]; }}; {script}"#);
        let quoted = shlex::try_quote(&script).unwrap();
        self.try_sh(&format!(
            "exec bash --posix -O xpg_echo -e -o pipefail -c {quoted} sh"
        ))
        .ok()
    }

    /// Starts `sidelight run FLAGS` on a shell script. In it, `pause` says so on standard output and waits for a line.
    pub fn launch(&self, flags: &str, worker: &str) -> Running {
        // What comes on standard input may be any file, so the line comes another way.
        let input = if flags.contains('<') {
            ""
        } else {
            "</dev/null"
        };
        let mut command = self.command(&format!(
            "exec sidelight run {flags} -- sh -ec \"$WORKER\" 9<&0 {input}"
        ));
        let helpers = "pause() { echo paused; read -r _ <&9; }; report() { printf %s \"$1\" >\"$SIDELIGHT_REPORT\"; }";
        command.env("WORKER", format!("{helpers}; {worker}"));
        Running::new(command)
    }

    /// Runs a worker as task `t`, and inspects it.
    pub fn run(&self, flags: &str, worker: &str) -> Seen {
        self.launch(&format!("--id t {flags}"), worker)
            .finish()
            .ok();
        self.inspect("t")
    }

    /// Runs a worker as task `t`, and runs `meanwhile` outside it when it pauses.
    pub fn run_with(&self, flags: &str, worker: &str, meanwhile: &str) -> Seen {
        let mut run = self.launch(&format!("--id t {flags}"), worker);
        run.await_pause();
        self.sh(meanwhile);
        run.go_on().finish().ok();
        self.inspect("t")
    }

    pub fn inspect(&self, task: &str) -> Seen {
        let json =
            serde_json::from_str(&self.sh(&format!("sidelight inspect {task} --format json")))
                .unwrap();
        Seen {
            json,
            work: self.beside("work"),
        }
    }

    /// The lines of the first run's kernel stream.
    pub fn stream(&self, task: &str) -> Vec<Value> {
        let text =
            fs::read_to_string(self.task(task).join("observations/001.kernel.jsonl")).unwrap();
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// A report with these paths and scopes. A scope may be followed by more keys.
pub fn report(entries: &[(&str, &str)]) -> String {
    let entry = |(path, claim): &(&str, &str)| {
        let (scope, more) = claim
            .split_once(' ')
            .map_or((*claim, String::new()), |(s, more)| {
                (s, format!(", {more}"))
            });
        format!(r#"{{"path": "{path}", "scope": "{scope}"{more}}}"#)
    };
    format!(
        r#"report '{{"files": [{}]}}'"#,
        entries.iter().map(entry).collect::<Vec<_>>().join(", ")
    )
}

/// Waits for something that gives no event to wait on.
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < LIMIT, "waited too long for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub const NONE: [&str; 0] = [];

#[test]
fn a_script_fails_at_any_failing_step() {
    for script in [
        "false; true",
        "false | true",
        "not true; true",
        "not grep x missing; true",
        "! true; true",
    ] {
        assert!(
            std::panic::catch_unwind(|| Lab::new().sh(script)).is_err(),
            "{script}"
        );
    }
}
