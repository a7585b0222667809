//! Agent hosts: how they are started and set up, and what their hooks say.

pub mod adapter;
pub mod hook;
pub mod opencode_instructions;
pub mod openprose;
