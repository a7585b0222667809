//! Each of Claude Code's records names the one that it follows. That tells of a rewind, and of records that are gone.

use std::collections::HashSet;

use super::message::Record;
use crate::content;

#[derive(Default)]
pub struct Chain {
    known: HashSet<String>,
    /// The records from the first result on that no reply has followed.
    unanswered: HashSet<String>,
    /// Whether a record follows one that the file lacks.
    pub is_broken: bool,
}

impl Chain {
    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    /// Says whether the record is a message of the user's that goes on from before the unanswered results.
    pub fn add(&mut self, record: &Record) -> bool {
        let Some(uuid) = &record.uuid else {
            return false;
        };
        let is_result = content::blocks(&record.message["content"])
            .iter()
            .any(|block| block["type"] == "tool_result");
        let is_prompt = record.r#type == "user"
            && !is_result
            && record.is_compact_summary != Some(true)
            && record.is_sidechain != Some(true);
        let goes_back =
            |parent: &String| self.known.contains(parent) && !self.unanswered.contains(parent);
        let is_rewind = is_prompt
            && !self.unanswered.is_empty()
            && record.parent_uuid.as_ref().is_some_and(goes_back);
        self.is_broken |= !self.known.is_empty()
            && record
                .parent_uuid
                .as_ref()
                .is_some_and(|parent| !self.known.contains(parent));
        self.known.insert(uuid.clone());
        let is_reply = record.r#type == "assistant"
            && record.message["model"] != "<synthetic>"
            && record.is_api_error_message != true;
        if is_reply || is_rewind {
            self.unanswered.clear();
        } else if is_result || !self.unanswered.is_empty() {
            self.unanswered.insert(uuid.clone());
        }
        is_rewind
    }
}
