//! A scratch workspace and store, and processes with a time limit.
#![cfg_attr(not(fanotify), allow(dead_code))]

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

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
    let works = |script: &str| Command::new("sh").args(["-c", script]).output().unwrap().status.success();
    match what {
        "root" => nix::unistd::geteuid().is_root() && works("unshare --mount --pid --fork true"),
        "the agent hosts" => std::env::var_os("SIDELIGHT_TEST_HOSTS").is_some(),
        "the Python packages" => std::env::var_os("SIDELIGHT_TEST_PYTHON").is_some(),
        "sshd" => Path::new("/usr/sbin/sshd").exists(),
        program => works(&format!("command -v {program}")),
    }
}

pub fn skip(missing: &str) {
    assert!(std::env::var_os("CI").is_none(), "this test needs {missing}, and in CI a skip fails");
    // Straight to the descriptor, or the test runner would hide it.
    let line = format!("skipped {}: it needs {missing}\n", thread::current().name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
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
    pub fn ordinary() -> Self {
        Self::of(if nix::unistd::geteuid().is_root() { User::Nobody } else { User::Tester })
    }

    pub fn of(user: User) -> Self {
        let open = fs::Permissions::from_mode(0o755);
        let lab = Self { root: tempfile::Builder::new().permissions(open).tempdir().unwrap(), user };
        for folder in ["work", "bin", "home", "tmp"] {
            fs::create_dir(lab.beside(folder)).unwrap();
        }
        // The build folder may be closed to other users. `cp` keeps our threads from holding the copy open.
        let (built, own) = (env!("CARGO_BIN_EXE_sidelight"), lab.beside("bin/sidelight"));
        if fs::hard_link(built, &own).is_err() {
            assert!(Command::new("cp").arg(built).arg(own).status().unwrap().success());
        }
        for name in ["A", "B", "C", "D"] {
            lab.write(name, (1..=400).map(|line| format!("{name} line {line}\n")).collect::<String>());
        }
        fs::write(lab.beside("sudoers"), "Defaults env_reset, use_pty, !fqdn\nnobody ALL=(ALL) NOPASSWD: ALL\n")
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
        assert!(Command::new("cp").arg(repository().join(from)).arg(self.beside("bin")).status().unwrap().success());
    }

    pub fn task(&self, name: &str) -> PathBuf {
        self.beside("store/tasks").join(name)
    }

    /// A shell script, to be run in the workspace by the lab's user.
    pub fn command(&self, script: &str) -> Command {
        self.command_within(&[], script)
    }

    /// The same, under a command that runs as whoever runs the tests.
    pub fn command_within(&self, outer: &[&str], script: &str) -> Command {
        let nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--groups=65534,4242"];
        let sudoers = ["unshare", "--mount", "sh", "-c", "mount --bind ../sudoers /etc/sudoers && exec \"$@\"", "sh"];
        let words = match self.user {
            User::Tester => [&["sh", "-c", script][..]].concat(),
            User::Nobody => [&nobody[..], &["sh", "-c", script]].concat(),
            User::Sudoer => [&sudoers[..], &nobody, &["sh", "-c", script]].concat(),
        };
        let words = [outer, &words].concat();
        let path = format!("{}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", self.beside("bin").display());
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.path("")).env_clear().env("PATH", path);
        command.env("HOME", self.beside("home")).env("TMPDIR", self.beside("tmp"));
        command.env("SIDELIGHT_STORE", self.beside("store"));
        command
    }

    pub fn start(&self, script: &str) -> Running {
        Running::new(self.command(script))
    }

    pub fn try_sh(&self, script: &str) -> Done {
        self.start(script).finish()
    }

    /// Runs a script that must succeed, and gives its output.
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).ok()
    }

    /// Starts `sidelight run FLAGS` on a shell script. In it, `pause` says so on standard output and waits for a line.
    pub fn launch(&self, flags: &str, worker: &str) -> Running {
        let mut command = self.command(&format!("exec sidelight run {flags} -- sh -ec \"$WORKER\""));
        let helpers = "pause() { echo paused; read -r _; }; report() { printf %s \"$1\" >\"$SIDELIGHT_REPORT\"; }";
        command.env("WORKER", format!("{helpers}; {worker}"));
        Running::new(command)
    }

    /// Runs a worker as task `t`, and inspects it.
    pub fn run(&self, flags: &str, worker: &str) -> Seen {
        self.launch(&format!("--id t {flags}"), worker).finish().ok();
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
        let json = serde_json::from_str(&self.sh(&format!("sidelight inspect {task} --format json"))).unwrap();
        Seen { json, work: self.beside("work") }
    }

    /// The lines of the first run's kernel stream.
    pub fn stream(&self, task: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.task(task).join("observations/001.kernel.jsonl")).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A report with these paths and scopes. A scope may be followed by more keys.
pub fn report(entries: &[(&str, &str)]) -> String {
    let entry = |(path, claim): &(&str, &str)| {
        let (scope, more) = claim.split_once(' ').map_or((*claim, String::new()), |(s, more)| (s, format!(", {more}")));
        format!(r#"{{"path": "{path}", "scope": "{scope}"{more}}}"#)
    };
    format!(r#"report '{{"files": [{}]}}'"#, entries.iter().map(entry).collect::<Vec<_>>().join(", "))
}

/// Waits for something that gives no event to wait on.
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < LIMIT, "waited too long for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A process that is killed if the test ends first.
pub struct Running {
    child: Child,
    lines: Receiver<Vec<u8>>,
    errors: Receiver<Vec<u8>>,
    pub limit: Duration,
}

impl Running {
    pub fn new(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (lines, errors) = (lines(child.stdout.take().unwrap()), lines(child.stderr.take().unwrap()));
        Self { child, lines, errors, limit: LIMIT }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn line(&mut self) -> String {
        let line = self.lines.recv_timeout(self.limit);
        let errors = || String::from_utf8_lossy(&self.errors.try_iter().flatten().collect::<Vec<_>>()).into_owned();
        String::from_utf8(line.unwrap_or_else(|e| panic!("no line came ({e}): {}", errors())))
            .unwrap()
            .trim_end()
            .into()
    }

    pub fn await_pause(&mut self) {
        assert_eq!(self.line(), "paused");
    }

    pub fn send(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn go_on(mut self) -> Self {
        self.send("");
        self
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    /// The descendant of this process that has this name.
    pub fn descendant(&self, name: &str) -> nix::unistd::Pid {
        let mut pending = vec![self.pid()];
        while let Some(pid) = pending.pop() {
            let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/task/{pid}/{file}")).unwrap_or_default();
            if read("comm").trim() == name {
                return nix::unistd::Pid::from_raw(pid);
            }
            pending.extend(read("children").split_whitespace().map(|pid| pid.parse::<i32>().unwrap()));
        }
        panic!("no descendant is named {name}")
    }

    /// Closes its standard input, and waits for its exit and the end of its output.
    pub fn finish(mut self) -> Done {
        drop(self.child.stdin.take());
        let collect = |lines: &Receiver<Vec<u8>>| {
            let next = || match lines.recv_timeout(self.limit) {
                Err(mpsc::RecvTimeoutError::Timeout) => panic!("the output never ended"),
                line => line.ok(),
            };
            String::from_utf8_lossy(&std::iter::from_fn(next).flatten().collect::<Vec<_>>()).into_owned()
        };
        let (out, err) = (collect(&self.lines), collect(&self.errors));
        until("the exit", || self.child.try_wait().unwrap().is_some());
        Done { status: self.child.wait().unwrap(), out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

fn lines(from: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        let (mut from, mut line) = (BufReader::new(from), Vec::new());
        while from.read_until(b'\n', &mut line).unwrap() > 0 && sender.send(std::mem::take(&mut line)).is_ok() {}
    });
    lines
}

#[derive(Debug)]
pub struct Done {
    pub status: ExitStatus,
    pub out: String,
    pub err: String,
}

impl Done {
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.out, self.err);
        self.out
    }

    /// Asserts the exit code, and words on standard error.
    #[track_caller]
    pub fn fails(self, code: i32, words: &str) -> Self {
        assert!(self.status.code() == Some(code) && self.err.contains(words), "wanted {code} and {words:?}: {self:?}");
        self
    }
}

/// The inspector's JSON.
pub struct Seen {
    pub json: Value,
    work: PathBuf,
}

impl Seen {
    fn name(&self, of: &Value) -> String {
        let path = Path::new(of["path"].as_str().unwrap_or_default());
        path.strip_prefix(&self.work).unwrap_or(path).display().to_string()
    }

    fn files(&self) -> impl Iterator<Item = &Value> {
        self.json["files"].as_array().unwrap().iter()
    }

    #[track_caller]
    pub fn file(&self, name: &str) -> &Value {
        let outside = |file: &Value| name.strip_prefix("..").is_some_and(|end| self.name(file).ends_with(end));
        self.files()
            .find(|file| self.name(file) == name || outside(file))
            .unwrap_or_else(|| panic!("no {name}: {}", self.json))
    }

    /// The kernel's entry for a file in the latest run.
    #[track_caller]
    pub fn observed(&self, name: &str) -> &Value {
        self.file(name)["observed"].as_array().unwrap().iter().rfind(|seen| seen["source"] == "kernel").unwrap()
    }

    /// The lines of a file that tools returned in the latest run.
    #[track_caller]
    pub fn lines(&self, name: &str) -> &Value {
        let observed = self.file(name)["observed"].as_array().unwrap();
        &observed
            .iter()
            .rfind(|seen| seen["source"] == "tools")
            .unwrap_or_else(|| panic!("no tools for {name}: {}", self.json))["lines"]
    }

    pub fn tools(&self) -> &Value {
        &self.json["runs"].as_array().unwrap().last().unwrap()["telemetry"][1]
    }

    #[track_caller]
    pub fn access<const N: usize>(&self, names: [&str; N]) -> [&str; N] {
        names.map(|name| self.observed(name)["access"].as_str().unwrap())
    }

    #[track_caller]
    pub fn verdict(&self, name: &str) -> &str {
        self.file(name)["reported"].as_array().unwrap().last().unwrap()["verdict"].as_str().unwrap()
    }

    /// The files that the kernel saw the worker open in the first run.
    pub fn opened(&self) -> Vec<String> {
        self.files().filter(|file| file["observed"][0]["access"] == "opened").map(|file| self.name(file)).collect()
    }

    pub fn telemetry(&self) -> &Value {
        &self.json["runs"].as_array().unwrap().last().unwrap()["telemetry"][0]
    }

    /// Each finding as its code and its file, but for the `no_report` of a test that is not about reports.
    pub fn findings(&self) -> Vec<String> {
        self.all_findings().into_iter().filter(|finding| finding != "no_report").collect()
    }

    pub fn all_findings(&self) -> Vec<String> {
        let line = |finding: &Value| format!("{} {}", finding["code"].as_str().unwrap(), self.name(finding));
        self.json["findings"].as_array().unwrap().iter().map(|finding| line(finding).trim().to_owned()).collect()
    }

    #[track_caller]
    pub fn finding(&self, code: &str) -> &Value {
        let found = self.json["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code);
        found.unwrap_or_else(|| panic!("no {code} in {:?}", self.all_findings()))
    }

    #[track_caller]
    pub fn message(&self, code: &str) -> &str {
        self.finding(code)["message"].as_str().unwrap()
    }
}

pub const NONE: [&str; 0] = [];
