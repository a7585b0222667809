//! The Sidelight record format, and the rules that lay a task's three records side by side.
//!
//! [`folder::TaskFolder`] reads and writes one task. [`inspect::inspect`] turns what it read into findings.
//! `SPEC.md` describes the same format for programs in other languages.
#![forbid(unsafe_code)]

mod digest;
pub mod event;
pub mod folder;
pub mod forms;
mod id;
pub mod inspect;
mod instruction_names;
pub mod limits;
mod line_set;
mod path;
mod percent;
pub mod record;
pub mod report;
pub mod schema;
pub mod text;
pub mod vocabulary;

pub use digest::{Digest, Hasher};
pub use id::TaskId;
pub use line_set::LineSet;
pub use path::StoredPath;
pub use percent::Percent;

/// The value of `profile` in every record of this format version.
pub const PROFILE: &str = "sidelight/1";

/// Input that does not have the form it should. The message names the place and the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub(crate) String);
