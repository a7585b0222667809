//! Reads the session of any agent host as one conversation. This API is not yet promised to stay as it is.
//!
//! A reader notes the session and its agents in a [`Roster`], and hands each [`Item`] to a [`Sink`], in order. It never
//! reads a model's reasoning. To add a form of transcript, write one file in `forms`, and one row in [`forms::ALL`].

#![forbid(unsafe_code)]

mod builder;
mod content;
mod cuts;
pub mod discovery;
mod files;
pub mod forms;
mod item;
mod listings;
mod places;
mod read;
mod reader;
mod records;
mod requests;
mod roster;
mod tools;

pub use builder::SessionBuilder;
pub use content::{arguments, plain_text, strings};
pub use cuts::Cut;
pub use files::{files_under, split_source};
pub use forms::{ACCEPTED_FORMS, codex::is_encrypted};
pub use item::{AgentId, FileRead, Gap, Item, ItemKind, Origin, Part, Route, Sink};
pub use listings::Listings;
pub use places::{Places, Start};
pub use read::{Progress, could_start_with, read, read_alone, read_stream};
pub use records::parse as parse_record;
pub use roster::{Agent, Dispatch, Form, Presence, Roster, Session};
pub use tools::naming_arguments;

#[cfg(test)]
mod tests;
