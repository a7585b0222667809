//! The matcher's tests. Real programs print the text wherever one can.

mod answers;
mod changes;
mod chat;
mod delivery;
mod disguises;
mod look_alikes;
mod memory;
mod overflow;
mod printers;
mod properties;
mod questions;
mod short_lines;
mod whole_files;

use std::{collections::BTreeMap, fs, process::Command, sync::Arc};

use memory::{Memory, ROOT};
use sidelight_profile::LineSet;

use sidelight_transcript::{AgentId, Origin};

use super::{LineEvidence, PieceKind, Received};

/// A line of prose that no other file or number has.
fn sentence(file: &str, number: u64) -> String {
    let hash = sidelight_profile::Digest::of(format!("{file} {number}").as_bytes()).hex();
    let letters = hash.bytes().map(|digit| char::from(b'a' + digit % 26));
    let letters = String::from_iter(letters);
    format!("{} {} {}", &letters[..7], &letters[7..13], &letters[13..21])
}

/// Source code of 100 lines: 20 functions, each of three telling lines, a `}` and a blank line.
fn source(file: &str) -> String {
    let line = |number: u64| match number % 5 {
        1 => format!("fn {}() {{\n", sentence(file, number).replace(' ', "_")),
        2 => format!("    let {} = \"<a & b>\";\n", sentence(file, number)),
        3 => format!("    call({});\n", sentence(file, number)),
        4 => "}\n".to_owned(),
        _ => "\n".to_owned(),
    };
    (1..=100).map(line).collect()
}

/// Ranges as the table prints them: `1-4 9`.
fn written(lines: &LineSet) -> String {
    let range = |[first, last]: &[u64; 2]| {
        if first == last {
            return first.to_string();
        }
        format!("{first}-{last}")
    };
    Vec::from_iter(lines.ranges().iter().map(range)).join(" ")
}

/// One agent's work in a real folder.
struct Session {
    folder: tempfile::TempDir,
    received: Received,
}

impl Session {
    /// The folder holds `a.rs` and `b.rs`.
    fn new() -> Self {
        let session = Self {
            folder: tempfile::tempdir().unwrap(),
            received: Received::default(),
        };
        session.write("a.rs", source("a"));
        session.write("b.rs", source("b"));
        session
    }

    fn after(command: &str) -> Self {
        let mut session = Self::new();
        session.run(command);
        session
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Runs a command that the agent knows nothing of, and gives its output.
    fn quietly(&self, command: &str) -> String {
        let script = format!("commit() {{ git init -q; git add .; git commit -qm a; }}; {command}");
        let mut shell = Command::new("bash");
        shell.args(["-ec", &script]).current_dir(self.folder.path());
        shell.env_clear().env("PATH", env!("PATH"));
        shell.envs(["AUTHOR", "COMMITTER"].map(|who| (format!("GIT_{who}_NAME"), "t")));
        let done = shell.env("EMAIL", "t@t").output().unwrap();
        let errors = String::from_utf8_lossy(&done.stderr);
        assert!(done.status.success(), "{command}: {errors}");
        String::from_utf8_lossy(&done.stdout).into_owned()
    }

    fn run(&mut self, command: &str) {
        let output = self.quietly(command);
        self.receive(PieceKind::Input, command, command);
        self.receive(PieceKind::Output, command, &output);
    }

    fn receive(&mut self, kind: PieceKind, arguments: &str, text: &str) {
        let call = Origin {
            read: None,
            arguments: arguments.to_owned(),
            folder: ROOT.to_owned(),
            session_folder: ROOT.to_owned(),
        };
        self.received.push(AgentId(0), kind, &Arc::new(call), text);
    }

    fn all_lines(&self) -> BTreeMap<String, LineEvidence> {
        self.files().judge(&self.received)
    }

    fn files(&self) -> Memory {
        let mut memory = Memory::default();
        for path in sidelight_transcript::files_under(self.folder.path(), 9) {
            let name = path
                .strip_prefix(self.folder.path())
                .unwrap()
                .display()
                .to_string();
            if let (Ok(bytes), false) = (fs::read(&path), name.starts_with('.')) {
                memory.0.insert(name, bytes);
            }
        }
        memory
    }

    fn lines(&self, name: &str) -> LineEvidence {
        self.all_lines().remove(name).unwrap()
    }

    fn shown(&self, name: &str) -> String {
        written(&self.lines(name).shown)
    }

    fn not_shown(&self, name: &str) -> String {
        written(&self.lines(name).not_shown)
    }

    /// The lines shown, and those not shown.
    fn decided(&self, name: &str) -> [String; 2] {
        [self.shown(name), self.not_shown(name)]
    }
}
