//! Attaches Sidelight's hook and tools to a host for one run, and leaves the user's configuration alone.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs, io,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use sidelight_profile::{Digest, TaskId};

use super::{install::SettingsFile, scripts::ForScripts};
use crate::{os::paths::variable, store::Store};

const MERGED_SETTINGS: &str = "settings-with-sidelight.json";

/// The form of the payloads that a host gives its hooks.
#[derive(
    Clone, Copy, PartialEq, Deserialize, serde::Serialize, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    ClaudeCode,
    Codex,
    /// Sidelight's own, for a plugin to speak.
    Sidelight,
    Gemini,
    Copilot,
    Qwen,
}

impl Dialect {
    /// Whether its hooks tell of each agent's messages and calls. If not, they only tell of the main agent's stop.
    pub fn records(self) -> bool {
        self != Self::Gemini
    }

    /// Whether its hooks know each call by the id that its transcript has.
    pub fn shares_call_ids(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Qwen)
    }

    /// Whether a hook can give the person a line that the model does not get.
    pub fn shows_notices(self) -> bool {
        !matches!(self, Self::Copilot | Self::Gemini)
    }
}

/// A text whose `${placeholders}` are known ones. They are checked as the file is read, while its line can be told.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(String);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const KNOWN: [&str; 10] = [
            "adapter}",
            "folder}",
            "hook}",
            "program}",
            "mcp}",
            "mcp_words}",
            "mcp_command}",
            "url:",
            "file:",
            "trust:",
        ];
        for part in text.split("${").skip(1) {
            if !part.contains('}') || !KNOWN.iter().any(|known| part.starts_with(known)) {
                let name = part.split('}').next().unwrap_or_default();
                return Err(format!("unknown placeholder ${{{name}}}"));
            }
        }
        Ok(Self(text))
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    pub dialect: Option<Dialect>,
    /// Files to write in a private folder.
    pub(super) files: BTreeMap<String, Template>,
    /// A built-in adapter whose files are wanted too.
    pub(super) files_from: Option<String>,
    settings: Option<SettingsForRun>,
    arguments: Vec<Template>,
    environment: BTreeMap<String, Template>,
    /// The same for the tools, which `--no-ask` leaves out.
    ask_arguments: Vec<Template>,
    ask_environment: BTreeMap<String, Template>,
    /// The arguments go before the first of these flags, or else after the program.
    beside: Vec<String>,
    /// An argument that starts so is the user's own setting for hooks, which ours would replace.
    yields_to: Vec<String>,
    /// Flags that mean `--no-ask`, because a report would use up a turn that they count.
    no_ask_with: Vec<String>,
    pub for_scripts: Option<ForScripts>,
    pub setup: Option<Template>,
    /// What `setup --install` edits, and what it then tells the user.
    pub install: Vec<SettingsFile>,
    pub after_install: Option<String>,
}

/// Settings for a host that reads them from a file which a variable names.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct SettingsForRun {
    variable: String,
    /// The file that it reads without the variable.
    usual: PathBuf,
    merge: Template,
    /// The same for the tools, which `--no-ask` leaves out.
    ask_merge: Option<Template>,
}

impl SettingsForRun {
    /// What the host would have read, which its copy must keep.
    fn of_user(&self) -> Result<Value> {
        // An outer run's copy has that run's hooks and server.
        let named = variable(&self.variable).filter(|path| !path.ends_with(MERGED_SETTINGS));
        let path = named.unwrap_or(self.usual.clone());
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::Null),
            read => serde_json::from_slice(&read?)
                .with_context(|| format!("{} is not plain JSON", path.display())),
        }
    }
}

/// What the placeholders stand for.
pub struct Wiring<'a> {
    pub adapter: &'a str,
    pub store: &'a Store,
    pub owner: HookOwner<'a>,
}

/// What a hook is attached for. The path is a private folder.
#[derive(Clone, Copy)]
pub enum HookOwner<'a> {
    /// The host is the worker of this task's run.
    Run(&'a TaskId, &'a Path),
    /// This task's worker may start hosts, whose sessions become its child tasks.
    Script(&'a TaskId, &'a Path),
    /// It stays in the host's settings.
    Installed,
}

/// The worker's command and variables, with the hooks attached.
pub struct Attachment {
    pub command: Vec<OsString>,
    pub variables: Vec<(String, OsString)>,
}

impl Hooks {
    pub fn attach_anything(&self) -> bool {
        let variables =
            self.environment.len() + self.ask_environment.len() + self.settings.iter().len();
        self.files.len() + self.arguments.len() + self.ask_arguments.len() + variables > 0
    }

    /// Whether the command line limits the agent's turns.
    pub fn counts_turns(&self, command: &[OsString]) -> bool {
        command
            .iter()
            .any(|word| is_one_of_flags(word, &self.no_ask_with))
    }

    /// Why attaching would disturb what the user has set, if it would.
    pub fn obstacle(&self, command: Option<&[OsString]>) -> Option<String> {
        if command.is_none() && !self.arguments.is_empty() {
            return Some("the command is a script, so the host's arguments cannot be added to; its sessions are child tasks if it is Claude Code, or after `sidelight setup`".into());
        }
        if command
            .unwrap_or_default()
            .iter()
            .skip(1)
            .any(|word| self.is_users_own_setting(&word.to_string_lossy()))
        {
            return Some("the command line sets hooks of its own".into());
        }
        for name in self.environment.keys() {
            if variable(name).is_some() && json_variable(name).is_none() {
                return Some(format!("{name} is set, and is not plain JSON"));
            }
        }
        let unreadable = self.settings.as_ref()?.of_user().err()?;
        Some(unreadable.to_string())
    }

    fn is_users_own_setting(&self, word: &str) -> bool {
        let after_flag = self
            .beside
            .iter()
            .find_map(|flag| word.strip_prefix(flag.as_str()));
        let value = after_flag.unwrap_or(word).trim_start_matches('=');
        self.yields_to
            .iter()
            .any(|start| value.starts_with(start.as_str()))
    }

    /// `with_tools` adds the worker's tools to the hooks.
    pub fn attach(
        &self,
        command: &[OsString],
        with_tools: bool,
        wiring: &Wiring,
    ) -> Result<Attachment> {
        self.write_files(wiring)?;
        let mut arguments = Vec::from_iter(&self.arguments);
        let mut environment = Vec::from_iter(&self.environment);
        if with_tools {
            arguments.extend(&self.ask_arguments);
            environment.extend(&self.ask_environment);
        }

        let (before, after) = command.split_at(self.place_for_arguments(command));
        let mut command = before.to_vec();
        for word in arguments {
            command.push(self.fill(word, wiring)?.into());
        }
        command.extend_from_slice(after);

        let mut values: BTreeMap<&String, Value> = BTreeMap::new();
        for (name, text) in environment {
            let ours = serde_json::from_str(&self.fill(text, wiring)?)
                .with_context(|| format!("hooks.environment: {name} is not JSON"))?;
            let theirs = values
                .entry(name)
                .or_insert_with(|| json_variable(name).unwrap_or_default());
            merge(theirs, ours);
        }
        let mut variables = Vec::from_iter(
            values
                .into_iter()
                .map(|(name, value)| (name.clone(), value.to_string().into())),
        );
        if let Some(settings) = &self.settings {
            let mut merged = settings.of_user()?;
            let mut texts = vec![&settings.merge];
            if with_tools {
                texts.extend(&settings.ask_merge);
            }
            for text in texts {
                let ours = serde_json::from_str(&self.fill(text, wiring)?);
                merge(
                    &mut merged,
                    ours.context("hooks.settings: what is to be merged is not JSON")?,
                );
            }
            let path = wiring.folder()?.join(MERGED_SETTINGS);
            fs::write(&path, merged.to_string())?;
            variables.push((settings.variable.clone(), path.into()));
        }
        Ok(Attachment { command, variables })
    }

    pub(super) fn write_files(&self, wiring: &Wiring) -> Result<()> {
        for (name, text) in &self.files {
            let stays_inside = Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)));
            ensure!(stays_inside, "hooks.files: {name} leaves its folder");
            let path = wiring.folder()?.join(name);
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder)?;
            }
            fs::write(&path, self.fill(text, wiring)?)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    fn place_for_arguments(&self, command: &[OsString]) -> usize {
        let mut flags = command.iter().take_while(|word| *word != "--").skip(1);
        let among_flags = flags.position(|word| is_one_of_flags(word, &self.beside));
        (among_flags.unwrap_or(0) + 1).min(command.len())
    }

    pub fn fill(&self, template: &Template, wiring: &Wiring) -> Result<String> {
        self.fill_from(template, wiring, true)
    }

    fn fill_from(&self, template: &Template, wiring: &Wiring, may_include: bool) -> Result<String> {
        let mut parts = template.0.split("${");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part
                .split_once('}')
                .context("a `${` in [hooks] is never closed")?;
            if may_include
                && let Some(file) = name
                    .strip_prefix("file:")
                    .and_then(|name| self.files.get(name))
            {
                filled += &self.fill_from(file, wiring, false)?;
            } else {
                filled += &self.value(name, wiring)?;
            }
            filled += rest;
        }
        Ok(filled)
    }

    fn value(&self, name: &str, wiring: &Wiring) -> Result<String> {
        let dialect = json!(self.dialect);
        let hook = || match wiring.owner {
            HookOwner::Run(..) => shell(&wiring.words(&[
                "hook",
                "--dialect",
                dialect.as_str().context("hooks.dialect is not set")?,
            ])?),
            HookOwner::Script(..) | HookOwner::Installed => wiring.installed_hook(),
        };
        let mcp = wiring.words(&["mcp", "--no-ledger"])?;
        Ok(match name.split_once(':').unwrap_or((name, "")) {
            ("folder", "") => utf8(wiring.folder()?)?,
            ("url", file) => {
                json!(format!("file://{}", utf8(&wiring.folder()?.join(file))?)).to_string()
            }
            ("adapter", "") => json!(wiring.adapter).to_string(),
            ("hook", "") => json!(hook()?).to_string(),
            ("program", "") => json!(mcp[0]).to_string(),
            ("mcp", "") => json!(mcp[1..]).to_string(),
            ("mcp_words", "") => json!(mcp).to_string(),
            ("mcp_command", "") => shell(&mcp)?,
            // Codex hashes this form, with its keys sorted.
            ("trust", event) => {
                let hooks =
                    [json!({"async": false, "command": hook()?, "timeout": 30, "type": "command"})];
                Digest::of(
                    json!({"event_name": event, "hooks": hooks})
                        .to_string()
                        .as_bytes(),
                )
                .to_string()
            }
            _ => bail!("[hooks] has an unknown placeholder, ${{{name}}}"),
        })
    }
}

impl Wiring<'_> {
    pub(super) fn installed_hook(&self) -> Result<String> {
        shell(&self.words(&["hook", "--adapter", self.adapter])?)
    }

    fn folder(&self) -> Result<&Path> {
        match self.owner {
            HookOwner::Run(_, folder) | HookOwner::Script(_, folder) => Ok(folder),
            HookOwner::Installed => bail!("an installed configuration has no ${{folder}}"),
        }
    }

    /// A command line of this program. Some hosts give their servers no environment, so it names the store and task.
    fn words(&self, words: &[&str]) -> Result<Vec<String>> {
        let mut all = vec![utf8(&crate::os::process::this_program()?)?];
        all.extend(words.iter().map(|word| (*word).to_owned()));
        all.extend(["--store".to_owned(), utf8(self.store.path())?]);
        if let HookOwner::Run(id, _) | HookOwner::Script(id, _) = self.owner {
            all.extend(["--task".to_owned(), id.to_string()]);
        }
        Ok(all)
    }
}

/// Whether `word` is one of `flags`, with or without a value after `=`.
fn is_one_of_flags(word: &OsString, flags: &[String]) -> bool {
    let word = word.to_string_lossy();
    flags
        .iter()
        .any(|flag| word.split('=').next() == Some(flag))
}

pub(super) fn utf8(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| {
        format!(
            "a host cannot be given {}, which is not UTF-8",
            path.display()
        )
    })?;
    Ok(text.to_owned())
}

fn shell(words: &[String]) -> Result<String> {
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}

fn json_variable(name: &str) -> Option<Value> {
    serde_json::from_str(&env::var(name).ok()?)
        .ok()
        .filter(Value::is_object)
}

/// Adds `ours` to what the user has set, and replaces none of it.
fn merge(theirs: &mut Value, ours: Value) {
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => {
            for (key, value) in ours {
                merge(theirs.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(theirs), Value::Array(ours)) if !theirs.iter().any(|word| *word == "mcp") => {
            theirs.extend(ours)
        }
        (theirs @ Value::Null, ours) => *theirs = ours,
        _ => {}
    }
}
