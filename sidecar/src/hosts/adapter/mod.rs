//! Adapters: what Sidelight knows of an agent host, as a TOML file.

mod attach;
mod forbidden;
pub mod install;
mod instructions;
pub mod prompt;
pub mod scripts;

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, bail};
pub use attach::{Attachment, Dialect, HookOwner, Hooks, Wiring};
use instructions::Instructions;
use prompt::Prompt;
use serde::Deserialize;

use crate::os::{
    paths::{at_home, real_path},
    process,
    settings::{configuration_folder, parse_toml, read_toml},
};

const INTERPRETERS: [&str; 6] = ["sh", "bash", "dash", "zsh", "node", "python"];
const LAUNCHERS: [&str; 9] = [
    "env", "timeout", "nice", "nohup", "npx", "bunx", "pnpx", "stdbuf", "time",
];

const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

const GENERIC: &str = include_str!("../../../adapters/generic.toml");
const BUILT_IN: [&str; 12] = [
    include_str!("../../../adapters/claude-code.toml"),
    include_str!("../../../adapters/codex.toml"),
    include_str!("../../../adapters/cline.toml"),
    include_str!("../../../adapters/copilot.toml"),
    include_str!("../../../adapters/gemini.toml"),
    include_str!("../../../adapters/kilo.toml"),
    include_str!("../../../adapters/opencode.toml"),
    include_str!("../../../adapters/opencode-2.toml"),
    include_str!("../../../adapters/openprose.toml"),
    include_str!("../../../adapters/pi.toml"),
    include_str!("../../../adapters/qwen.toml"),
    GENERIC,
];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adapter {
    pub name: String,
    /// The names of the programs that it is chosen for.
    #[serde(default)]
    commands: Vec<String>,
    /// First arguments with which such a program runs no agent.
    #[serde(default)]
    except: Vec<String>,
    /// Whether one process holds several agents.
    #[serde(default)]
    pub subagents: bool,
    #[serde(default)]
    pub incidental: Vec<String>,
    #[serde(default)]
    leave_out: Vec<PathBuf>,
    /// The host among whose sessions the transcript is found, if no hook names it.
    pub transcripts: Option<String>,
    service: Option<Service>,
    later_version: Option<LaterVersion>,
    pub prompt: Option<Prompt>,
    #[serde(default)]
    pub instructions: Instructions,
    #[serde(default)]
    pub hooks: Hooks,
}

/// Says that the host may hand its work to a background process, which is not the worker's.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Service {
    /// The flags with which it does the work itself.
    #[serde(default)]
    unless: Vec<String>,
}

/// A version of the host that has the same command, and needs another adapter.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct LaterVersion {
    /// How the answer to `--version` starts.
    prints: String,
    adapter: String,
}

impl Adapter {
    /// The adapter that `--adapter` names, or else the one for `command`.
    ///
    /// One that a worker could have written, in `workspace`, may describe a host but not attach anything to it.
    pub fn choose(
        asked: Option<&OsStr>,
        command: &[OsString],
        workspace: &[PathBuf],
    ) -> Result<Self> {
        let (mut adapter, path) = match asked {
            Some(name) if is_file_name(name) => {
                (Self::read(name.as_ref())?, Some(PathBuf::from(name)))
            }
            _ => Self::find(asked, command)?,
        };
        if let Some(name) = &adapter.hooks.files_from {
            let other = Self::built_in(name).with_context(|| {
                format!("hooks.files_from: there is no built-in adapter {name:?}")
            })?;
            adapter.hooks.files.extend(other.hooks.files);
        }
        if let Some(path) = path
            && (adapter.hooks.attach_anything() || adapter.later_version.is_some())
            && lies_in(&path, workspace)?
        {
            bail!(
                "the adapter {} attaches hooks, and lies where a worker could rewrite it; keep it outside the workspace",
                path.display()
            );
        }
        match &adapter.later_version {
            Some(later) if adapter.version_starts_with(&later.prints, command) => {
                Self::built_in(&later.adapter).context("the later version has no adapter")
            }
            _ => Ok(adapter),
        }
    }

    /// A host that gives no answer in time may be of any version, and counts as that one.
    fn version_starts_with(&self, start: &str, command: &[OsString]) -> bool {
        // Behind another word, the host's name may be an argument of the user's own script, which must not run twice.
        let Some(host) = command.first() else {
            return false;
        };
        if !self.is_called(&file_name(host)) {
            return false;
        }
        let mut asking = Command::new(host);
        asking.arg("--version");
        match process::output_within(asking, VERSION_TIMEOUT) {
            Ok(printed) => printed.starts_with(start.as_bytes()),
            Err(error) => error.kind() == io::ErrorKind::TimedOut,
        }
    }

    /// Why the kernel cannot tell what this command's agent opens, if it cannot.
    pub fn work_elsewhere(&self, command: &[OsString]) -> Option<String> {
        let flags = &self.service.as_ref()?.unless;
        if command
            .iter()
            .any(|word| flags.iter().any(|flag| **flag == *word))
        {
            return None;
        }
        let advice = flags
            .first()
            .map(|flag| format!("; give it {flag} to have them watched"));
        Some(format!(
            "the host may work through its background service, whose opens are not the worker's{}",
            advice.unwrap_or_default()
        ))
    }

    /// What a hook must give `--adapter` to find, from any folder, the adapter that `asked` has found.
    pub fn word_for_hook(&self, asked: &OsStr) -> Result<String> {
        if is_file_name(asked) {
            return attach::utf8(&real_path(&std::path::absolute(asked)?));
        }
        Ok(self.name.clone())
    }

    /// The adapter of this name that comes with Sidelight.
    pub fn built_in(name: &str) -> Option<Self> {
        let declaration = format!("name = \"{name}\"");
        parse_toml(BUILT_IN.iter().find(|text| text.contains(&declaration))?).ok()
    }

    fn read(path: &Path) -> Result<Self> {
        read_toml(path).with_context(|| format!("cannot use the adapter {}", path.display()))
    }

    /// The user's adapters come before the built-in ones.
    fn find(name: Option<&OsStr>, command: &[OsString]) -> Result<(Self, Option<PathBuf>)> {
        let is_wanted = |adapter: &Self| match name {
            Some(name) => adapter.is_called(&name.to_string_lossy()),
            None => adapter.runs_agent(command),
        };
        let mut passed_over = Vec::new();
        for path in users_adapters()? {
            let adapter = Self::read(&path)?;
            if is_wanted(&adapter) {
                return Ok((adapter, Some(path)));
            }
            passed_over.push(adapter.name);
        }
        let declaration = format!("commands = [\"{}\"", program_name(command));
        // Parsing them all would add to the start of every run.
        for text in BUILT_IN
            .iter()
            .filter(|text| name.is_some() || text.contains(&declaration))
        {
            let adapter: Self = parse_toml(text)?;
            if is_wanted(&adapter) {
                return Ok((adapter, None));
            }
            passed_over.push(adapter.name);
        }
        match name {
            Some(name) => bail!(
                "there is no adapter {name:?}; the adapters are {}",
                passed_over.join(", ")
            ),
            None => Ok((parse_toml(GENERIC)?, None)),
        }
    }

    fn is_called(&self, name: &str) -> bool {
        self.name == name || self.commands.iter().any(|command| command == name)
    }

    /// Whether a running process is this host, or an interpreter that runs it. A program's file may be `claude.exe`.
    pub fn is_host_process(&self, command: &[String]) -> bool {
        let mut stems = command
            .iter()
            .take(2)
            .filter_map(|word| Path::new(word).file_stem()?.to_str());
        stems.any(|stem| self.is_called(stem))
    }

    fn runs_agent(&self, command: &[OsString]) -> bool {
        let is_excepted = command
            .get(1)
            .is_some_and(|word| self.except.iter().any(|other| **other == *word));
        !is_excepted && self.commands.contains(&program_name(command))
    }

    /// Where the host's own command line starts, behind any `env`, `timeout` or `npx`. A script that an interpreter
    /// runs has none that can be added to.
    pub fn host_word(&self, command: &[OsString]) -> Option<usize> {
        let program = file_name(command.first()?);
        let without_version = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_interpreter = INTERPRETERS.contains(&without_version);
        // `npx` takes a package with its version, as in `codex@1.2`.
        let is_host = |word: &OsString| {
            file_name(word)
                .split('@')
                .next()
                .is_some_and(|name| self.is_called(name))
        };
        if (is_interpreter || LAUNCHERS.contains(&&*program))
            && let Some(at) = command.iter().position(is_host)
        {
            return Some(at);
        }
        if is_interpreter { None } else { Some(0) }
    }

    /// The folders whose opens are not recorded.
    pub fn left_out(&self, watch: &[PathBuf]) -> Vec<PathBuf> {
        let places = self
            .leave_out
            .iter()
            .flat_map(|path| watch.iter().map(|root| root.join(at_home(path))));
        places
            .map(|path| real_path(&path))
            .filter(|path| !watch.iter().any(|root| root.starts_with(path)))
            .collect()
    }
}

fn is_file_name(name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    bytes.contains(&b'/') || bytes.ends_with(b".toml")
}

fn file_name(word: &OsString) -> String {
    Path::new(word)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn program_name(command: &[OsString]) -> String {
    command.first().map(file_name).unwrap_or_default()
}

/// Whether a file, or the symlink that leads to it, is under one of `folders`.
fn lies_in(path: &Path, folders: &[PathBuf]) -> io::Result<bool> {
    let places = [
        path.canonicalize()?,
        real_path(std::path::absolute(path)?.parent().unwrap_or(path)),
    ];
    Ok(places
        .iter()
        .any(|place| folders.iter().any(|folder| place.starts_with(folder))))
}

fn users_adapters() -> Result<Vec<PathBuf>> {
    let folder = configuration_folder().join("adapters");
    let entries = match fs::read_dir(&folder) {
        Ok(entries) => entries,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && folder.exists() => {
            return Err(error).context(format!("cannot list {}", folder.display()));
        }
        Err(_) => return Ok(Vec::new()),
    };
    let mut paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    paths.retain(|path| path.extension() == Some("toml".as_ref()));
    paths.sort();
    Ok(paths)
}
