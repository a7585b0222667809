//! Gemini CLI's hook `AfterAgent`. Its other hooks do not say which subagent acts, and are not used.

use anyhow::{Context, Result};
use serde_json::Value;

use super::event::{HookCall, HostEvent};

pub fn parse(payload: &Value) -> Result<HookCall> {
    let transcript = payload["transcript_path"]
        .as_str()
        .context("it has no `transcript_path`")?;
    let folder = payload["cwd"].as_str().unwrap_or_default();
    let mut call = HookCall::new(folder, vec![HostEvent::Stop { can_go_on: true }]);
    call.transcript = Some(transcript.into());
    Ok(call)
}
