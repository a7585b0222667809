//! The forms of transcript. Only a form's own file knows its host's records.

pub mod atif;
pub mod claude_code;
pub mod codex;
pub mod gemini;
pub mod messages;
pub mod opencode;

pub use crate::reader::Format;

/// A file is of the first form that recognises one of its early records.
pub const ALL: [&Format; 6] = [
    &claude_code::FORMAT,
    &codex::FORMAT,
    &gemini::FORMAT,
    &opencode::FORMAT,
    &atif::FORMAT,
    &messages::FORMAT,
];

pub const ACCEPTED_FORMS: &str = "Sidelight reads the transcripts of Claude Code, Codex, Gemini CLI and opencode (its \
    database, or exported JSON), a JSON list of OpenAI or Anthropic messages, and ATIF trajectories";
