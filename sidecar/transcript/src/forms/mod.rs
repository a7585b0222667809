//! The forms of transcript. Only a form's own file knows its host's records.

pub mod atif;
mod claude_agent_sdk;
pub mod claude_code;
mod cline;
pub mod codex;
mod copilot;
pub mod gemini;
pub(crate) mod google_genai;
mod langchain;
pub(crate) mod look_alikes;
pub mod messages;
pub mod opencode;
mod pi;
mod pydantic_ai;
mod qwen;
pub(crate) mod request_folder;
mod spans;
mod vercel_ai;

pub use crate::reader::Format;

/// A file is of the first form that recognises one of its early records.
pub const ALL: [&Format; 17] = [
    &qwen::FORMAT,
    &claude_code::FORMAT,
    &codex::FORMAT,
    &copilot::FORMAT,
    &langchain::FORMAT,
    &gemini::FORMAT,
    &opencode::FORMAT,
    &opencode::KILO,
    &pi::FORMAT,
    &cline::FORMAT,
    &atif::FORMAT,
    &claude_agent_sdk::FORMAT,
    &pydantic_ai::FORMAT,
    &vercel_ai::FORMAT,
    &google_genai::FORMAT,
    &spans::FORMAT,
    &messages::FORMAT,
];

pub const ACCEPTED_FORMS: &str = "Sidelight reads the sessions of Claude Code, Codex, Copilot CLI, Gemini CLI, opencode, \
    Kilo, Pi, Qwen Code and Cline; a JSON list of messages, as OpenAI, Anthropic, Google, LangChain, Pydantic AI or the \
    Vercel AI SDK has them; ATIF trajectories; OpenTelemetry spans; and a folder of saved requests";
