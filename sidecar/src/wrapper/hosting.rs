//! What an adapter adds to a run: the prompt's files, the host's instructions, and its hooks.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use sidelight_profile::{
    TaskId,
    record::{Handoff, Launch, Task},
};
use sidelight_transcript::discovery::HostFolder;

use super::request::{RunRequest, RunStart};
use crate::{
    hosts::adapter::{
        Adapter, Attachment, HookOwner, Wiring, prompt, prompt::HostCommandLine, scripts,
    },
    os::{paths, paths::real_path},
    recorder::{MainRun, Recorder, Settings, prompt_digest},
    seal::{PathToSeal, SealRequest},
    store::Store,
};

pub struct Hosting {
    pub adapter: Adapter,
    /// Where the host works, which a flag of its own may change.
    pub folder: PathBuf,
    /// Why the host's opens cannot be watched.
    pub work_elsewhere: Option<String>,
    prompt: Option<String>,
    instructions: Vec<PathToSeal>,
    ask: bool,
    /// Where the host's own command line starts.
    start: usize,
    /// Why the hooks were left off.
    obstacle: Option<String>,
    transcript: Option<PathBuf>,
    /// Whether a host that the worker starts is to get hooks too.
    reaches_scripts: bool,
}

impl Hosting {
    pub fn new(request: &RunRequest) -> Result<Self> {
        let command = &request.command;
        let here = paths::working_folder()?;
        let mut workspace = Vec::from_iter(
            request
                .watch
                .iter()
                .filter_map(|path| path.canonicalize().ok()),
        );
        workspace.push(here.clone());
        let adapter = Adapter::choose(request.adapter.as_deref(), command, &workspace)?;
        if adapter.name == crate::hosts::openprose::SYSTEM
            && request.node.is_none()
            && matches!(request.start, RunStart::New(_))
        {
            bail!("the openprose adapter needs --run-folder DIR and --node NAME");
        }
        let transcript = request
            .transcript
            .as_ref()
            .map(|path| real_path(&here.join(path)));
        if let Some(path) = &transcript
            && (path.ends_with("-") || path.metadata().is_ok_and(|found| !found.is_file()))
        {
            bail!(
                "--transcript must name the regular file that the worker will write, and {} is none",
                path.display()
            );
        }
        let start = adapter.host_word(command);
        let hosts_words = start.map(|start| &command[start..]);
        let told = match (&adapter.prompt, hosts_words) {
            (Some(prompt), Some(words)) => prompt.read(words),
            _ => HostCommandLine::default(),
        };
        let named_folder = told.folder.and_then(|folder| folder.canonicalize().ok());
        let folder = named_folder
            .filter(|folder| folder.is_dir())
            .unwrap_or(here);
        let is_plain_on_request = request.adapter.is_some() && adapter.name == "generic";
        Ok(Self {
            reaches_scripts: !is_plain_on_request,
            work_elsewhere: adapter.work_elsewhere(command),
            prompt: told.prompt,
            instructions: adapter.instructions.paths_to_seal(&folder, command),
            ask: request.asks_for_report && !adapter.hooks.counts_turns(command),
            start: start.unwrap_or(0),
            obstacle: adapter.hooks.obstacle(hosts_words),
            transcript,
            folder,
            adapter,
        })
    }

    /// The record of how the worker is started.
    pub fn launch(&self, command: &[OsString], watch: &[PathBuf], task: &Task) -> Launch {
        let words = command
            .iter()
            .map(|word| word.to_string_lossy().into_owned());
        let mut launch = Launch::new(words.collect(), watch.iter().map(Into::into).collect());
        launch.adapter = Some(self.adapter.name.clone());
        launch
            .instruction_names
            .clone_from(&self.adapter.instructions.names);
        launch
            .incidental_programs
            .clone_from(&self.adapter.incidental);
        if self.folder != *task.working_folder {
            launch.working_folder = Some(self.folder.clone().into());
        }
        launch
    }

    /// Adds the prompt, the files that it names, and the instruction files.
    pub fn supply(&self, handoff: &mut Handoff, request: &mut SealRequest) {
        handoff.scanned = self.adapter.prompt.is_some();
        if handoff.message.is_none() {
            handoff.message.clone_from(&self.prompt);
        }
        request.scanned = handoff.scanned;
        request.project = self.folder.as_path().into();
        request.paths.extend(self.instructions.iter().cloned());
        let mut texts = Vec::from_iter(&self.prompt);
        if handoff.scanned && handoff.message != self.prompt {
            texts.extend(&handoff.message);
        }
        for text in texts {
            request.paths.extend(
                prompt::mentions(text, &self.folder)
                    .iter()
                    .map(prompt::Mention::path_to_seal),
            );
        }
    }

    /// `private` is a folder for the files that the host is pointed to.
    pub fn attach(
        &self,
        command: &[OsString],
        store: &Store,
        id: &TaskId,
        private: &Path,
    ) -> Result<Attachment> {
        let mut attachment = self.attach_to_worker(command, store, id, private)?;
        let mut attached = None;
        if self.obstacle.is_none() {
            attached = self.adapter.hooks.dialect;
        }
        let owner = self.reaches_scripts.then_some((id, private));
        match scripts::attach(attached, store, owner) {
            Ok(variable) => attachment.variables.extend(variable),
            Err(error) => tracing::warn!(%error, "a host that the worker starts will get no hooks"),
        }
        Ok(attachment)
    }

    fn attach_to_worker(
        &self,
        command: &[OsString],
        store: &Store,
        id: &TaskId,
        private: &Path,
    ) -> Result<Attachment> {
        if self.obstacle.is_some() || !self.adapter.hooks.attach_anything() {
            return Ok(Attachment {
                command: command.to_vec(),
                variables: Vec::new(),
            });
        }
        let wiring = Wiring {
            adapter: &self.adapter.name,
            store,
            owner: HookOwner::Run(id, private),
        };
        let (launcher, line) = command.split_at(self.start);
        let attached = self.adapter.hooks.attach(line, self.ask, &wiring);
        let attached =
            attached.with_context(|| format!("cannot use the adapter {}", self.adapter.name))?;
        Ok(Attachment {
            command: [launcher, &attached.command].concat(),
            ..attached
        })
    }

    /// Once the handoff is stored: starts the `tools` stream and the recorder's state, if anything will show the agent's text.
    pub fn open(
        &self,
        store: &Store,
        handoff: &Handoff,
        private: &Path,
        send_back_limit: u32,
    ) -> Result<()> {
        let mut dialect = self
            .adapter
            .hooks
            .dialect
            .filter(|dialect| dialect.records());
        let transcripts = match &self.adapter.transcripts {
            Some(host) => Some(HostFolder::of_form(host).with_context(|| {
                format!("the adapter's `transcripts` names no known host: {host:?}")
            })?),
            None => None,
        };
        if dialect.is_none() && transcripts.is_none() && self.transcript.is_none() {
            return Ok(());
        }
        if self.obstacle.is_some() && self.transcript.is_some() {
            dialect = None;
        }
        let mut settings = Settings::new(
            handoff.envelope.task.clone(),
            dialect,
            &self.folder,
            &private.join("text"),
        );
        settings.is_wrapped = true;
        settings.attached = self.obstacle.is_none().then(|| self.adapter.name.clone());
        settings.asks_for_report = self.ask;
        settings.has_demands = !handoff.must_read.is_empty();
        settings.send_back_limit = send_back_limit;
        settings.instructions.clone_from(&self.instructions);
        if dialect.is_none() {
            settings.transcripts = transcripts;
        }
        let run = MainRun {
            handoff,
            prompt: self.prompt.as_deref().map(prompt_digest),
            transcript: self.transcript.as_deref(),
            obstacle: self.obstacle.as_deref(),
        };
        Recorder::start(store, settings, &run)?;
        Ok(())
    }
}
