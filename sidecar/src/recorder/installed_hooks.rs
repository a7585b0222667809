//! Finds the recorder for a hook of an installed configuration, which no `run` has told of its task.

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use sidelight_profile::{Digest, TaskId, event::Gap};

use super::{Recorder, Session, Settings, names::Name, new_private_path};
use crate::{
    hosts::{
        adapter::{Adapter, Dialect},
        hook,
    },
    os::paths::real_path,
    store::{Store, relations, task_of_this_worker},
};

impl<'a> Recorder<'a> {
    /// The recorder of the session that a payload names. The same session always has the same task.
    pub fn for_installed_hook(
        adapter: &Adapter,
        dialect: Dialect,
        payload: &Result<Value, Gap>,
        bytes: &[u8],
        store: &'a Store,
        asks_for_report: bool,
    ) -> Result<Self> {
        let session = match payload {
            Ok(payload) => {
                hook::session_of(dialect, payload).context("the payload names no session")?
            }
            Err(gap) => hook::session_in(bytes).context(gap.detail.clone())?,
        };
        let hash = Digest::of(session.as_bytes()).hex();
        let id: TaskId = format!("{}-{}", adapter.name, &hash[..12]).parse()?;
        if let Some(recorder) = Self::open(store, &id)? {
            return Ok(recorder);
        }
        let call = hook::parse(dialect, payload).map_err(|gap| anyhow!("{}", gap.detail))?;
        // A subagent's subagent may name only its parent.
        if call.agent.is_some() {
            let live = relations::ids_in(&store.path().join("live"), ".session");
            let mut recorders = live
                .iter()
                .filter_map(|main| Some(Self::new(store, Session::open(store, main)?)));
            if let Some(recorder) =
                recorders.find(|recorder| recorder.named(&Name::Agent(session)).is_some())
            {
                return Ok(recorder);
            }
        }
        let folder = real_path(&call.folder);
        let mut settings = Settings::new(id, Some(dialect), &folder, &new_private_path()?);
        settings.instructions = adapter.instructions.paths_to_seal(&folder, &[]);
        settings.asks_for_report = asks_for_report;
        Self::start_unwrapped(store, settings)
    }

    /// Whether `run` has attached the same hooks to this host, so that the installed ones would record everything twice.
    pub fn is_attached_by_run(adapter: &Adapter) -> bool {
        let Some((store, id)) = task_of_this_worker() else {
            return false;
        };
        let Ok(Some(recorder)) = Recorder::open(&store, &id) else {
            return false;
        };
        let settings = &recorder.session.settings;
        // Several hosts' plugins speak Sidelight's own dialect.
        let is_same_host =
            |name: &String| *name == adapter.name || settings.dialect != Some(Dialect::Sidelight);
        settings.dialect == adapter.hooks.dialect
            && settings.attached.as_ref().is_some_and(is_same_host)
    }
}
