//! Finds the recorder for a hook of an installed configuration, which no `run` has told of its task.

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use sidelight_profile::{Digest, TaskId, event::Gap};

use super::{Recorder, Settings, new_private_path};
use crate::{
    hosts::{
        adapter::{Adapter, Dialect},
        hook,
    },
    os::paths::real_path,
    store::{Store, task_of_this_worker},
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
                let named = payload["session_id"]
                    .as_str()
                    .or(payload["session"].as_str());
                named.context("the payload names no session")?
            }
            Err(gap) => hook::session_in(bytes).context(gap.detail.clone())?,
        };
        let hash = Digest::of(session.as_bytes()).hex();
        let id: TaskId = format!("{}-{}", adapter.name, &hash[..12]).parse()?;
        if let Some(recorder) = Self::open(store, &id)? {
            return Ok(recorder);
        }
        let call = hook::parse(dialect, payload).map_err(|gap| anyhow!("{}", gap.detail))?;
        let folder = real_path(&call.folder);
        let mut settings = Settings::new(id, Some(dialect), &folder, &new_private_path()?);
        settings.instructions = adapter.instructions.paths_to_seal(&folder, &[]);
        settings.asks_for_report = asks_for_report;
        Self::start_unwrapped(store, settings)
    }

    /// Whether `run` has attached the same hooks to this host, so that the installed ones would record everything twice.
    pub fn is_attached_by_run(dialect: Dialect) -> bool {
        let Some((store, id)) = task_of_this_worker() else {
            return false;
        };
        let Ok(Some(recorder)) = Recorder::open(&store, &id) else {
            return false;
        };
        let settings = &recorder.session.settings;
        settings.is_attached && settings.dialect == Some(dialect)
    }
}
